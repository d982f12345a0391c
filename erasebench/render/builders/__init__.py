"""Build tables from standings: of a dataset, of an overall ranking, of a paper, and of finders."""
