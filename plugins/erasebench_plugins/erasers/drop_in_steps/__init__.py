"""The parts of the eraser `drop-in`.

The concept is divided into groups: its classes, or clusters of its values. Up to four steps then
remove the differences between the groups:

1. `means.py` removes the differences between their means.
2. `covariances.py` moves them towards the common covariance.
3. `rotations.py` rotates them onto each other.
4. `clusters.py` evens out their clusters.

Each step is fitted only if the train rows show a difference that chance cannot explain.
`correction.py` chains the steps. With `full_independence=false`, `subpopulations.py` first splits
the rows into parts that are corrected on their own.

Saved erasers store the names of the torch modules in these files, and of their attributes. So those
names cannot change. In one of them a group is called a cell.
"""
