"""The attacker that reads a fine pattern in a single column, such as weekdays in a date."""

import numpy as np

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.columns import ranks
from erasebench_plugins.audit.targets import Scores, blended, fitting_rows, targets
from erasebench_plugins.types import Array

# So many of the nearest labelled rows are averaged.
_COUNTS = (1, 4, 16)


class Lookup(Scorer):
    """The mean label of the rows that are nearest in one column.

    It takes the column in whose order neighbouring rows most often have like labels.
    """

    name = "lookup"
    is_for_tables = True

    def scores(self, attack: erasebench.Attack) -> Scores:
        Y, count = targets(attack), fitting_rows(len(attack.concept))
        labelled, unlabelled = attack.raw
        agreement = [_agreement(column[:count], Y[:count]) for column in ranks(attack)[0].T]
        candidates = []
        for best in np.unique(np.argmax(agreement, axis=0)):
            known = labelled[:, best].astype(np.float64)
            rehearsed = _nearest_labels(known[count:], known[:count], Y[:count])
            predicted = _nearest_labels(unlabelled[:, best].astype(np.float64), known, Y)
            candidates += [
                Scores(rehearsed[:, :k].mean(axis=1), predicted[:, :k].mean(axis=1))
                for k in _COUNTS
            ]
        return blended(attack, candidates)


def _agreement(column: Array, Y: Array) -> Array:
    # Ties go by row number, which is random. Sorting integers is faster than a stable sort.
    keys = (column * 2**31).astype(np.int64) * len(column) + np.arange(len(column))
    ordered = Y[np.sort(keys) % len(column)]
    return np.asarray((ordered[1:] * ordered[:-1]).sum(axis=0))


def _nearest_labels(queries: Array, known: Array, Y: Array) -> Array:
    """Return, for each query, the targets of the nearest known values, the nearest first."""
    order = np.argsort(known, kind="stable")
    known, reach = known[order], _COUNTS[-1]
    places = np.searchsorted(known, queries)[:, None] + np.arange(-reach, reach)
    places = places.clip(0, len(known) - 1)
    nearest = np.argsort(np.abs(known[places] - queries[:, None]), axis=1, kind="stable")
    return np.asarray(Y[order[np.take_along_axis(places, nearest[:, :reach], axis=1)]])
