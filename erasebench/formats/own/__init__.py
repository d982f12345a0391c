"""The user's own vectors and labels, from a file or from Python, as `Data`."""
