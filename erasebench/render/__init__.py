"""Standings as tables, and tables in each output format. It loads no plugin and no torch.

`table.py` defines the one kind of table, `builders/` makes such tables from standings, and each
format has a module that renders them.
"""
