"""Check which datasets' classes vary along the same axes: python scripts/shared_axes.py [NAME ...]

Retention looks for a row's neighbours in other classes, which makes sense only if they do. The
exit status is 1 if a dataset's `classes_share_axes` disagrees with what is measured here.
"""

import sys
from itertools import combinations

import numpy as np
from sklearn.preprocessing import normalize

import erasebench
from erasebench.contracts.parameters import defaults
from erasebench.registry import Registry
from erasebench_plugins.metrics.retention import SMALLEST_GROUP, concept_groups
from erasebench_plugins.types import Array

#: Below this mean overlap, most of a class's variance lies where the others have none.
MIN_OVERLAP = 0.5
_MAX_ROWS = 2500


def axis_overlap(X: Array, concept: erasebench.Concept) -> float:
    """Return how far the concept's groups vary along the same axes, from 0 to about 1.

    The groups are those that retention uses, such as the classes. For two groups, the overlap is
    the mean squared cosine between their centred rows, as a share of that within the groups. The
    result is the mean over all pairs of groups.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(concept.known))[:_MAX_ROWS]
    X = X[rows].astype(np.float64)
    group_of_row = concept_groups(concept[rows], 0)

    unit_rows = []
    within_group = []
    for group in np.flatnonzero(np.bincount(group_of_row) >= SMALLEST_GROUP):
        members = X[group_of_row == group]
        units = normalize(members - members.mean(axis=0))
        # A row's cosine with itself says nothing of the axes, so the diagonal is left out.
        cosines = (units @ units.T)[np.triu_indices(len(units), 1)]
        unit_rows.append(units)
        within_group.append(np.square(cosines).mean())

    overlaps = []
    for first, second in combinations(range(len(unit_rows)), 2):
        between_groups = np.square(unit_rows[first] @ unit_rows[second].T).mean()
        overlaps.append(between_groups / np.sqrt(within_group[first] * within_group[second]))
    return float(np.mean(overlaps))


def main(names: list[str]) -> int:
    """Print the overlap of the named datasets, or of all, and return the exit status."""
    registry = Registry()
    status = 0
    for name in names or [offer.name for offer in registry.all("dataset")]:
        dataset_class = registry.get("dataset", name).item
        parameters = {"rows": 2 * _MAX_ROWS} if "rows" in defaults(dataset_class) else {}
        try:
            data = dataset_class(**parameters).load()
        except erasebench.Unavailable:
            print(f"{name}: not at hand")
            continue
        for concept_name, concept in data.concepts.items():
            overlap = axis_overlap(data.X, concept)
            shares_axes = overlap >= MIN_OVERLAP
            line = f"{name}, {concept_name}: {overlap:.2f}."
            if shares_axes != dataset_class.classes_share_axes:
                line += f" Set classes_share_axes = {shares_axes}."
                status = 1
            print(line)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
