"""Add a table's categories to its features, or say that they could be."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.errors import InputError
from erasebench.formats.batch import folded
from erasebench.formats.categories import fitted_categories, indicators, is_categorical
from erasebench.formats.own.sources import Own
from erasebench.limits import require_size
from erasebench.log import log, warn
from erasebench.text.wording import listed


def categorical_columns(own: Own) -> list[str]:
    """Those that have no other role. Beside vectors or a text there are none."""
    rest, choices = own.rest, own.choices
    if rest is None or own.recipe.encoder or len(own.recipe.features) != own.data.X.shape[1]:
        return []
    taken: Collection[str] = {
        *map(folded, (*choices.named, *rest.matching(choices.left_out, may_miss=True)))
    }
    free = [name for name in rest.names if folded(name) not in taken]
    if choices.features:
        return rest.matching(choices.features, among=free, may_miss=True)
    return [name for name in free if is_categorical(rest, name)]


def with_categories(own: Own, train: Array) -> Own:
    """They are those of the training rows, which are numbered as in `own.data`."""
    names, recipe, data = categorical_columns(own), own.recipe, own.data
    if not (names and own.choices.encode_categories):
        if not data.X.shape[1]:
            raise InputError(f"{own.name} has no column of numbers or categories to use.")
        if names:
            log.info(
                f"These columns hold categories, and are not erased: {listed(names)}. Give "
                "--encode-categories to make features of them."
            )
        elif own.choices.encode_categories:
            warn("--encode-categories has no effect, since no column of features holds categories.")
        return own
    assert own.rest is not None
    assert own.rows is not None
    recipe.categories = {name: fitted_categories(own.rest, name, own.rows[train]) for name in names}
    recipe.others = [name for name in recipe.others if name not in names]
    require_size(own.name, len(data.X), len(recipe.columns))
    data.X = read_only(np.hstack([data.X, indicators(own.rest, recipe.categories)[own.rows]]))
    counts = (f"{name} ({len(each)})" for name, each in recipe.categories.items())
    log.info(f"Each of these categories becomes a feature of 0 and 1: {listed([*counts], 20)}.")
    return replace(own, recipe=recipe)
