"""`study`: analyses that end in a table and a figure."""
