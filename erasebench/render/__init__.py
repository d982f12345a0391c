"""Turn rankings into tables, and tables into each output format, without any plugin or torch.

`table.py` defines the one kind of table, `builders/` makes such tables from standings, and each
format has a module that renders them.
"""
