"""The parts of the eraser `transport`. The eraser `drop-in` uses some of them too.

`groups.py` divides the concept into groups, and `group_classifier.py` predicts a row's group. A row
then goes through up to five steps:

1. `projection.py` removes the directions that covary with the concept.
2. `column_scaling.py` removes the concept's effect on each column's variance.
3. `axis_selection.py` drops the axes that are least worth keeping.
4. `moment_matching.py` moves each group to the common mean and covariance.
5. `cluster_flow.py` evens out the groups' clusters, by the moves of `moves.py`.

`bottleneck.py` is an alternative to all five. `recipes.py` chains steps into a map, and
`model_selection.py` chooses among the maps by the scores from `map_scorer.py`.

Saved erasers store the names of the torch modules in these files, and of their attributes. So those
names cannot change. In some of them a group is called a cell.
"""
