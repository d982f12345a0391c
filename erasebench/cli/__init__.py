"""The command line. Its commands turn flags into requests, call a workflow, and print."""
