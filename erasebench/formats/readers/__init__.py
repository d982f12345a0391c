"""A reader for each file format. `dispatch.read_batches` chooses among them."""
