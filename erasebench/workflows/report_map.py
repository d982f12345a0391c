"""The report's picture of the test rows, before and after erasure."""

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.errors import Unavailable, needs_extra
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.stages import Fit
from erasebench.formats.own.user_data import UserData
from erasebench.log import warn

_MOST_ROWS = 1000
_FEWEST_ROWS = 10


def draw_map(user_data: UserData, stages: EraserStages, fit: Fit | None) -> bytes | None:
    """Return an SVG of the test rows in two dimensions, coloured by the concept and by the task.

    Return None where the goal is to hide the concept, since a picture cannot show that it is
    hidden. Also return None if the task has no classes, or there are too few test rows.
    """
    ranking = stages.cell.settings.ranking
    task = user_data.data.task
    if ranking is None or ranking.rule.hides_concept or not (task and task.classes):
        return None
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.neighbour_map import neighbour_map
    except Unavailable as error:
        warn(f"The report has no map. {error}")
        return None

    split = stages.split
    chosen = _choose_test_rows(user_data, split.test)
    if len(chosen) < _FEWEST_ROWS:
        return None
    rows = split.test[chosen]
    if fit:
        # A fit's output holds the train rows, then the validation rows, and then the test rows.
        erased = fit.output[ERASED][len(split.train) + len(split.validation) + chosen]
        positions = {"Before": _embed(user_data.data.X[rows]), "After": _embed(erased)}
    else:
        positions = {"The data": _embed(user_data.data.X[rows])}
    task_name = user_data.columns.task if isinstance(user_data.columns.task, str) else "the task"
    labels = {
        user_data.concept_name: _class_names(user_data.concept, rows),
        task_name: _class_names(task, rows),
    }
    return neighbour_map(positions, labels)


def _choose_test_rows(user_data: UserData, test_rows: Array) -> Array:
    """Return the indices within `test_rows` of the rows to draw.

    If the data's groups are counterparts, such as translations of one sentence, groups are taken
    whole and in a fixed random order, until the limit is reached.
    """
    if not user_data.data.whole_groups or user_data.data.groups is None:
        return np.arange(len(test_rows))[:_MOST_ROWS]
    _, groups = np.unique(user_data.data.groups[test_rows], return_inverse=True)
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
    perplexity = min(30, len(vectors) / 4)  # The default, 30, is too large for few rows.
    model = TSNE(perplexity=perplexity, max_iter=500, metric="cosine", random_state=0)
    return np.asarray(model.fit_transform(centred / np.abs(centred).max()))
