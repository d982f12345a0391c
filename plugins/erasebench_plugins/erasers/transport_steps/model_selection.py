"""Choose which map `transport` fits, by trying several on a part of the train rows.

A *recipe* says which steps a map takes, and how wide its output is. Each candidate is fitted on
about two thirds of the train rows, and scored on the others: by the share of their nearest
neighbours that it keeps, and by the share of the concept that it removes. The *kernel flow* is an
optional last step, which evens out the clusters of different classes.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.erasers.transport_steps.map_scorer import MapScorer
from erasebench_plugins.erasers.transport_steps.recipes import MapBuilder, MapRecipe
from erasebench_plugins.types import Array

# The candidates keep these shares of the axes, or are networks with these numbers of outputs.
_SHARES_OF_AXES = (1.0, 0.65, 0.3, 0.1)
_NETWORK_WIDTHS = (18, 10, 7)

_SHARE_OF_SCORED_ROWS = 1 / 3
_MOST_SCORED_ROWS = 1500
_FEWEST_SCORED_ROWS = 20
_MOST_FITTED_ROWS = 6000
# A later candidate must beat the best score by a factor of 1 + _MARGIN / √(number of scored rows).
_MARGIN = 1.5

# A map has two aims: a share of the concept to remove, and a share of the neighbours to keep. They
# add up to this, so asking to remove more means asking to keep less.
_SUM_OF_AIMS = 1.35
# The higher this power is, the more a map loses by falling short of an aim.
_SHORTFALL_POWER = 4


def trade_off_score(kept: float, removed: float, strength: float) -> float:
    """Return kept × removed, lowered sharply if either falls short of its aim.

    Weighing `removed` by a power would be simpler than aims, but then only the widest or the
    narrowest map tends to win.

    Args:
        kept: the share of the neighbours that a map keeps. Its aim is 1.35 − strength, up to 1.
        removed: the share of the concept that the map removes. Its aim is `strength`.
        strength: the eraser's parameter, from 0 to 1.
    """
    kept_aim = min(_SUM_OF_AIMS - strength, 1)
    share_of_kept_aim = min(kept / kept_aim, 1)
    share_of_removed_aim = removed / strength if removed < strength else 1
    return kept * removed * (share_of_kept_aim * share_of_removed_aim) ** _SHORTFALL_POWER


def choose_recipe(
    x: Tensor, concept: erasebench.Concept, strength: float, network_steps: int
) -> MapRecipe:
    """Return the recipe whose map has the best trade-off on rows that it was not fitted on.

    If there are too few rows to tell, return the default recipe, which changes the rows least.

    Args:
        x: the centred train rows in float64, whose typical entry is 1.
        concept: their concept.
        strength: the share of the concept that a map should remove.
        network_steps: the number of batches on which a candidate network trains.
    """
    order = torch.randperm(len(x)).numpy()
    n_scored = min(int(len(x) * _SHARE_OF_SCORED_ROWS), _MOST_SCORED_ROWS)
    scored_rows = order[:n_scored]
    fitted_rows = order[n_scored:][:_MOST_FITTED_ROWS]
    if n_scored < _FEWEST_SCORED_ROWS:
        return MapRecipe()
    if not (_varies(concept, scored_rows) and _varies(concept, fitted_rows)):
        return MapRecipe()

    builder = MapBuilder(x[fitted_rows], concept[fitted_rows], network_steps)
    scorer = MapScorer(x[order], concept[order], n_scored, builder.concept_directions)
    # Each candidate costs more than those before it, so it must beat them by more than noise.
    margin = 1 + _MARGIN / n_scored**0.5
    best_recipe = MapRecipe()
    score_to_beat = 0.0
    for candidate in _candidate_recipes(builder):
        # A map keeps hardly more neighbours than a projection on as many principal axes as it has
        # outputs. If even that share could not win with all of the concept removed, the map need
        # not be fitted.
        principal_axes = builder.axes[:, : builder.output_width(candidate)]
        most_kept = scorer.neighbours_kept(scorer.x @ principal_axes)
        if trade_off_score(most_kept, removed=1, strength=strength) < score_to_beat:
            continue
        recipe, score = _best_variant(candidate, builder, scorer, strength)
        if score > score_to_beat:
            best_recipe = recipe
            score_to_beat = margin * score
    return best_recipe


def _varies(concept: erasebench.Concept, rows: Array) -> bool:
    """Return whether these rows have at least two different values of the concept."""
    return bool(np.ptp(concept.values[rows], axis=0).any())


def _candidate_recipes(builder: MapBuilder) -> Iterator[MapRecipe]:
    """Yield the recipes to try, from the gentlest on. None of them has the kernel flow."""
    for share in _SHARES_OF_AXES:
        yield MapRecipe(start="axes", size=share)
    if builder.rescaling is not None:
        yield MapRecipe(start="rescaled")
    for width in _NETWORK_WIDTHS:
        if width < builder.axes.shape[1]:
            yield MapRecipe(start="network", size=width)


def _best_variant(
    recipe: MapRecipe, builder: MapBuilder, scorer: MapScorer, strength: float
) -> tuple[MapRecipe, float]:
    """Fit the recipe without and with the kernel flow, and return the better one and its score.

    A network is only fitted without the flow.
    """
    mapping = builder.build(recipe)
    kept, removed = scorer.kept_and_removed(mapping)
    score = trade_off_score(kept, removed, strength)
    if recipe.start == "network":
        return recipe, score

    kept, removed = scorer.kept_and_removed(builder.add_flow(mapping))
    score_with_flow = trade_off_score(kept, removed, strength)
    if score_with_flow > score:
        return recipe._replace(flows=True), score_with_flow
    return recipe, score
