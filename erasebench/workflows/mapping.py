"""The report's picture of the test rows, before and after erasure."""

from collections.abc import Mapping

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.errors import Unavailable, needs_extra
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.stages import Fit
from erasebench.formats.own.sources import Own
from erasebench.log import warn

_MOST_ROWS, _FEWEST_ROWS = 1000, 10


def picture(own: Own, stages: EraserStages, fit: Fit | None) -> bytes | None:
    """Only where rows are matched by their task."""
    ranking, task, split = stages.cell.settings.ranking, own.data.task, stages.split
    if not (ranking and ranking.product and task and task.classes):
        return None
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.neighbour_map import neighbour_map
    except Unavailable as error:
        warn(f"The report has no map. {error}")
        return None
    chosen = np.arange(len(split.test))
    if own.data.whole_groups and own.data.groups is not None:
        groups = np.unique(own.data.groups[split.test], return_inverse=True)[1]
        turns = np.random.default_rng(0).permutation(groups.max() + 1)
        chosen = np.argsort(turns[groups], kind="stable")
    if len(rows := split.test[chosen := chosen[:_MOST_ROWS]]) < _FEWEST_ROWS:
        return None
    vectors = {"Before" if fit else "The data": own.data.X[rows]}
    if fit:
        vectors["After"] = fit.output[ERASED][len(split.train) + len(split.validation) + chosen]
    labels: Mapping[str, Concept] = {
        own.concept_name: own.concept,
        own.choices.task if isinstance(own.choices.task, str) else "the task": task,
    }
    return neighbour_map(
        {stage: _placed(each) for stage, each in vectors.items()},
        {name: np.array([*map(str, e.classes), ""])[e.values[rows]] for name, e in labels.items()},
    )


def _placed(vectors: Array) -> Array:
    """By t-SNE, which keeps the neighbours that the score goes by."""
    from sklearn.manifold import TSNE

    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    if not np.ptp(vectors, axis=0).any() or vectors.shape[1] < 2:
        return np.column_stack([centred[:, 0], np.zeros(len(centred))])
    perplexity = min(30, len(vectors) / 4)
    model = TSNE(perplexity=perplexity, max_iter=500, metric="cosine", random_state=0)
    return np.asarray(model.fit_transform(centred / np.abs(centred).max()))
