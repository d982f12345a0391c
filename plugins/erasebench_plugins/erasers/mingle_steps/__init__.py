"""The parts of the eraser `mingle`.

It makes a *point* of length 1 of each row, as `certified` does, and predicts the row's concept.

1. `flow.py` moves the points a little, again and again, so that the classes overlap more. It shares
   those moves with `transport`.
2. `decoder.py` maps the moved points back to the input's space.

Saved erasers store the names of the torch modules in these files, and of their attributes. So those
names cannot change.
"""
