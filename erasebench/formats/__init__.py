"""Read and write users' files as batches of Arrow tables.

`readers` turns a file into batches, `columns` interprets their columns as numbers, vectors or
labels, `own` makes a dataset of those columns, and `writers` saves erased vectors in a file that
is laid out like the input.
"""
