"""One use case in each file or folder. The command line and the Python API both call these."""
