"""Turn a request and its suite into cells: one method on one dataset with one seed."""
