"""The steps of the eraser drop-in. Each is fitted only if its rows give evidence for it."""
