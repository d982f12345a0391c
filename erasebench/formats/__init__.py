"""Users' files, read and written as batches of Arrow tables."""
