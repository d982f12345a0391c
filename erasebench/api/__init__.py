"""The Python API. Its functions turn arguments into requests, and call a workflow."""
