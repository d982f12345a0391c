"""Check which datasets' classes vary along the same axes: python scripts/shared_axes.py [NAME ...]

Retention across classes needs that. It exits with 1 if a dataset declares otherwise than it is.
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
SHARED = 0.5
_ROWS = 2500


def overlap(X: Array, concept: erasebench.Concept) -> float:
    """The mean squared cosine between two groups' rows, as a share of that within them."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(concept.known))[:_ROWS]
    X, groups = X[rows].astype(np.float64), concept_groups(concept[rows], 0)
    members = [X[groups == each] for each in np.flatnonzero(np.bincount(groups) >= SMALLEST_GROUP)]
    units = [normalize(each - each.mean(axis=0)) for each in members]
    # A row's cosine with itself says nothing of the axes.
    own = [np.square((each @ each.T)[np.triu_indices(len(each), 1)]).mean() for each in units]
    pairs = combinations(zip(units, own, strict=True), 2)
    return float(np.mean([np.square(a @ b.T).mean() / np.sqrt(x * y) for (a, x), (b, y) in pairs]))


def main(names: list[str]) -> int:
    registry, status = Registry(), 0
    for name in names or [offer.name for offer in registry.all("dataset")]:
        cls = registry.get("dataset", name).item
        try:
            data = cls(**({"rows": 2 * _ROWS} if "rows" in defaults(cls) else {})).load()
        except erasebench.Unavailable:
            print(f"{name}: not at hand")
            continue
        for title, concept in data.concepts.items():
            found = overlap(data.X, concept)
            is_wrong = (found >= SHARED) != cls.classes_share_axes
            fix = f" Set classes_share_axes = {found >= SHARED}." if is_wrong else ""
            print(f"{name}, {title}: {found:.2f}.{fix}")
            status |= is_wrong
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
