"""The built-in studies: analyses that each end in a table and a figure."""
