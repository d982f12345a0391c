"""Tables as figures. Importing any module here but `files` needs the `plots` extra."""
