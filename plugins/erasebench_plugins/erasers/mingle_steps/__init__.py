"""The parts of the eraser `mingle`.

It makes a *point* of length 1 of each row, as `certified` does, and predicts the row's concept.

1. `moves.py` moves the points a little, so that the classes overlap more. That is repeated.
2. `flow.py` joins the prediction and all moves into one module.
3. `decoder.py` maps the moved points back to the input's space.

Saved erasers store the names of the torch modules in these files, and of their attributes. So those
names cannot change.
"""
