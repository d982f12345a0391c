"""The steps of the `transport` eraser."""
