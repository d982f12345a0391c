"""The report's picture of the test rows, before and after erasure."""

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.errors import Unavailable, needs_extra
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.stages import Fit
from erasebench.formats.own.sources import Own
from erasebench.log import warn

_MOST_ROWS = 1000
_FEWEST_ROWS = 10


def draw_map(own: Own, stages: EraserStages, fit: Fit | None) -> bytes | None:
    """Return an SVG of the test rows in two dimensions, coloured by the concept and by the task.

    Return None where the goal is to hide the concept, since a picture cannot show that it is
    hidden. Also return None if the task has no classes, or there are too few test rows.
    """
    ranking = stages.cell.settings.ranking
    task = own.data.task
    if ranking is None or ranking.rule.hides_concept or not (task and task.classes):
        return None
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.neighbour_map import neighbour_map
    except Unavailable as error:
        warn(f"The report has no map. {error}")
        return None

    split = stages.split
    chosen = _choose_test_rows(own, split.test)
    if len(chosen) < _FEWEST_ROWS:
        return None
    rows = split.test[chosen]
    if fit:
        # A fit's output holds the train rows, then the validation rows, and then the test rows.
        erased = fit.output[ERASED][len(split.train) + len(split.validation) + chosen]
        positions = {"Before": _embed(own.data.X[rows]), "After": _embed(erased)}
    else:
        positions = {"The data": _embed(own.data.X[rows])}
    task_name = own.choices.task if isinstance(own.choices.task, str) else "the task"
    labels = {
        own.concept_name: _class_names(own.concept, rows),
        task_name: _class_names(task, rows),
    }
    return neighbour_map(positions, labels)


def _choose_test_rows(own: Own, test_rows: Array) -> Array:
    """Return the indices within `test_rows` of those to draw. Groups of counterparts stay whole."""
    if not own.data.whole_groups or own.data.groups is None:
        return np.arange(len(test_rows))[:_MOST_ROWS]
    _, groups = np.unique(own.data.groups[test_rows], return_inverse=True)
    turn_of_group = np.random.default_rng(0).permutation(groups.max() + 1)
    return np.argsort(turn_of_group[groups], kind="stable")[:_MOST_ROWS]


def _class_names(labels: Concept, rows: Array) -> Array:
    """Return the name of each of these rows' class, with "" for a row whose class is unknown."""
    # An unknown class has the code −1, which picks the last name.
    names = np.array([*map(str, labels.classes), ""])
    return np.asarray(names[labels.values[rows]])


def _embed(vectors: Array) -> Array:
    """Return an x and a y for each row by t-SNE, which keeps the neighbours that the score uses."""
    from sklearn.manifold import TSNE

    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    if not np.ptp(vectors, axis=0).any() or vectors.shape[1] < 2:  # t-SNE would fail.
        return np.column_stack([centred[:, 0], np.zeros(len(centred))])
    perplexity = min(30, len(vectors) / 4)
    model = TSNE(perplexity=perplexity, max_iter=500, metric="cosine", random_state=0)
    return np.asarray(model.fit_transform(centred / np.abs(centred).max()))
