"""`study`: run one of the papers' analyses, and write its table and figure."""
