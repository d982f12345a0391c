"""The parts of the erasers `certified` and `certified-task`.

Both replace a row with one of a few *codes*, which every class of the concept uses equally often.

1. `labellings.py` turns a concept or a task of any kind into classes. `rows.py` samples them.
2. `predictor.py` predicts those classes, for each train row by a network that did not see it.
   `features.py` makes that network's inputs.
3. `spaces.py` makes a point of each row, which holds what is to be kept.
4. `codebook.py` places the codes among those points, in turn with `prices.py`, which finds the
   prices that balance the codes.
5. `coder.py` is the fitted map.

Saved erasers store the names of the torch modules in these files, and of their attributes. So those
names cannot change.
"""
