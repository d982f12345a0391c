"""Turn a table's columns of categories into features of 0 and 1, or log how to ask for that.

The data's `recipe` records how the table's columns became the features, so that a
saved eraser can read other files in the same way.
"""

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.errors import InputError
from erasebench.formats.columns.categories import fit_categories, is_categorical
from erasebench.formats.columns.one_hot import one_hot_encode
from erasebench.formats.names import normalise_text
from erasebench.formats.own.user_data import UserData
from erasebench.limits import require_size
from erasebench.log import log, warn
from erasebench.text.wording import format_list


def categorical_columns(user_data: UserData) -> list[str]:
    """Return the columns of categories that the user has not named for another use, or left out.

    There are none unless the features are a table's columns of numbers, as opposed to a column of
    vectors or of texts.
    """
    others = user_data.other_columns
    columns = user_data.columns
    if (
        others is None
        or user_data.recipe.encoder
        or len(user_data.recipe.features) != user_data.data.X.shape[1]
    ):
        return []
    left_out = others.matching(columns.left_out, may_miss=True)
    taken = {normalise_text(name) for name in (*columns.with_a_role, *left_out)}
    taken |= {normalise_text(name) for name in others.origin.index_columns - set(columns.features)}
    free = [name for name in others.names if normalise_text(name) not in taken]
    if columns.features:
        return others.matching(columns.features, among=free, may_miss=True)
    return [name for name in free if is_categorical(others, name)]


def add_categories(user_data: UserData, train: Array) -> None:
    """Append to the vectors a feature of 0 and 1 for each category, if the user asked for that.

    The categories are those that occur in the `train` rows, which are indices into the vectors.
    They are recorded in the recipe. Raise an InputError if the data would have no features.
    """
    names = categorical_columns(user_data)
    data = user_data.data
    if not (names and user_data.columns.encode_categories):
        if not data.X.shape[1]:
            raise InputError(f"{user_data.name} has no column of numbers or categories to use.")
        if names:
            log.info(
                f"These columns hold categories, and are not erased: {format_list(names)}. Give "
                "--encode-categories to make features of them."
            )
        elif user_data.columns.encode_categories:
            warn("--encode-categories has no effect, since no column of features holds categories.")
        return

    assert user_data.other_columns is not None
    assert user_data.rows is not None
    categories = {
        name: fit_categories(user_data.other_columns, name, user_data.rows[train]) for name in names
    }
    encode_categories(user_data, categories)
    counts = [f"{name} ({len(values)})" for name, values in categories.items()]
    log.info(f"Each of these categories becomes a feature of 0 and 1: {format_list(counts, 20)}.")


def encode_categories(user_data: UserData, categories: dict[str, list[str]]) -> None:
    """Append to the vectors a feature of 0 and 1 for each of these values of these columns."""
    if not categories:
        return
    assert user_data.other_columns is not None
    data = user_data.data
    recipe = user_data.recipe
    recipe.categories = categories
    recipe.others = [name for name in recipe.others if name not in categories]
    require_size(user_data.name, len(data.X), len(recipe.columns))
    indicators = one_hot_encode(user_data.other_columns, categories)[user_data.rows]
    data.X = read_only(np.hstack([data.X, indicators]))
