"""Users' files of vectors and labels, read and written in batches of Arrow tables."""
