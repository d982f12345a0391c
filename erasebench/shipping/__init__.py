"""A saved eraser in the form in which it is served. Each file here needs an extra."""
