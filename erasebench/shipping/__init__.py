"""Export a saved eraser to the form in which it is served. Each form needs an optional extra."""
