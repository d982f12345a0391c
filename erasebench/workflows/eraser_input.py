"""Turn the rows of a file into a saved eraser's input, in the way that its fit did.

The eraser's recipe records that way: which columns were features, which encoder embedded the
texts, and which categories became features of 0 and 1. A `Batch` is a table of some rows of a file.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.contracts.model_file import Recipe
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, ReadOptions
from erasebench.formats.columns.features import choose_features, feature_matrix
from erasebench.formats.columns.labels import read_labels
from erasebench.formats.columns.one_hot import one_hot_encode
from erasebench.formats.columns.values import column_as_text
from erasebench.formats.names import normalise_text
from erasebench.formats.own.vectors import read_options
from erasebench.formats.readers.anndata_files import ANNDATA_SUFFIX
from erasebench.log import divert_notes
from erasebench.planning.data_source import Columns, FileFormat, TextEncoding
from erasebench.text.wording import format_list

if TYPE_CHECKING:
    from erasebench.encoders.encoder import Encoder


def options_as_at_fit(
    data: Path | pd.DataFrame, file_format: FileFormat, recipe: Recipe
) -> ReadOptions:
    """Return how to read the file: as the flags say, or else as at the fit."""
    options = read_options(file_format, [*recipe.features, *recipe.categories, *recipe.concept])
    if recipe.names and not file_format.names and file_format.header is None:
        options = replace(options, names=tuple(recipe.names), from_other_file=True)
    is_anndata = isinstance(data, Path) and data.suffix.lower() == ANNDATA_SUFFIX
    if recipe.obsm and not file_format.obsm and is_anndata:
        options = replace(options, obsm=recipe.obsm)
    return options


def encoder_of(recipe: Recipe, requested: TextEncoding) -> "Encoder | None":
    """Return the encoder that the eraser was fitted with, or None if it was fitted on vectors.

    The user may name the encoder if it has moved, but it must be the same model.
    """
    if recipe.encoder is None:
        if requested.encoder:
            raise InputError("This eraser was fitted on vectors, not on text. Leave out --encoder.")
        return None

    # Late, since they load libraries for the web.
    from erasebench.encoders.encoder import Encoder
    from erasebench.encoders.endpoint import is_endpoint

    # A saved eraser may be someone else's file, and must not choose where texts and keys are sent.
    if is_endpoint(recipe.encoder) and not requested.encoder:
        raise InputError(
            f"This eraser's texts were sent to {recipe.encoder}. To send these there, name it with "
            "--encoder."
        )
    encoder = Encoder(
        requested.encoder or recipe.encoder,
        recipe.pooling,
        layer=recipe.layer,
        prompt=recipe.prompt,
        batch_size=requested.batch_size,
    )
    if encoder.checksum != recipe.encoder_checksum:
        raise InputError(
            f"The encoder {encoder.model} is not the one that the eraser was fitted with. Name "
            f"that version of {recipe.encoder} with --encoder, or fit again."
        )
    return encoder


def feature_columns(batch: Batch, recipe: Recipe, columns: Columns) -> list[str]:
    """Return the names of the batch's columns that hold the eraser's input.

    Named features are found by their names. Vectors have no names within them, and so may come in
    another column or form than at the fit.
    """
    origin = batch.origin
    if recipe.obsm_columns and origin.obsm_columns not in ((), recipe.obsm_columns):
        raise InputError(
            f"{origin.file}: obsm[{origin.obsm!r}] has other columns than at the fit, "
            f"or another order. Give it these: {format_list(recipe.obsm_columns)}."
        )
    present = {normalise_text(name) for name in batch.names}
    has_a_feature = any(normalise_text(name) in present for name in recipe.features)
    if recipe.encoder or recipe.categories or has_a_feature:
        return batch.find(recipe.features)

    others_at_fit = {normalise_text(name) for name in recipe.others}
    not_features = set(batch.matching(columns.left_out))
    not_features |= {name for name in batch.names if normalise_text(name) in others_at_fit}
    chosen = choose_features(batch, not_features)
    has_real_names = len(chosen) > 1 and not all(name.isdecimal() for name in chosen)
    if has_real_names and len(recipe.features) > 1:
        return batch.find(recipe.features)  # This raises, and names the missing column.
    return chosen


def input_matrix(
    batch: Batch, recipe: Recipe, features: list[str], encoder: "Encoder | None"
) -> Array:
    """Return the eraser's input for the rows of the batch."""
    if not batch.n_rows:
        return np.empty((0, 0))
    if encoder:
        return encoder.texts(column_as_text(batch, features[0]).to_pylist())
    X = feature_matrix(batch, features)
    if recipe.categories:
        return np.hstack([X, one_hot_encode(batch, recipe.categories)])
    return X


def require_fitted_width(eraser: SavedEraser, X: Array, file: str) -> None:
    """Refuse vectors from this file unless they are as wide as those of the eraser's fit."""
    if X.shape[1] != eraser.n_features_in_:
        raise InputError(
            f"{file} has {X.shape[1]} dimensions, but the eraser was fitted on "
            f"{eraser.n_features_in_}. Give the same sort of vectors, or --ignore the columns "
            "that are no features."
        )


def concept_for_oracle(batch: Batch, eraser: SavedEraser, recipe: Recipe) -> Concept:
    """Return the concept of each row of the batch, with its classes spelt as at the fit.

    An oracle is an eraser that must be told each row's concept when it erases.
    """
    if not recipe.concept:
        raise InputError(f"{eraser.name} needs each row's concept. Fit it with `erasebench fit`.")
    need = f"{eraser.name} needs each row's {' & '.join(recipe.concept)}"
    try:
        names = batch.find(recipe.concept)
    except InputError as error:
        raise InputError(f"{need}. {error} Add it, or fit an eraser that is no oracle.") from None

    fitted_classes = eraser.concept_classes_
    if fitted_classes and all(isinstance(name, str) for name in fitted_classes):
        # Classes such as "3,1" and "3,10" were text at the fit, and must not become numbers now.
        origin = replace(batch.origin, is_untyped=False, mixed_columns=frozenset())
        batch = replace(batch, origin=origin)
    with divert_notes():  # The reader's notes on the labels are not shown again for every batch.
        concept = read_labels(batch, names, eraser.concept_kind_)
    if not concept.known.all():
        first_unlabelled_row = int(concept.known.argmin())
        where = batch.where(first_unlabelled_row, names[0])
        raise InputError(f"{where}: it is empty, and {need}. Fill it in, or remove the row.")
    return spelt_as_at_fit(concept, eraser)


def spelt_as_at_fit(concept: Concept, eraser: SavedEraser) -> Concept:
    """Return a copy of the concept whose classes are spelt as the eraser knows them."""
    by_text = {str(name): name for name in eraser.concept_classes_}
    by_normalised_text = {normalise_text(text): name for text, name in by_text.items()}
    classes = []
    for name in concept.classes:
        similar = by_normalised_text.get(normalise_text(str(name)), name)
        classes.append(by_text.get(str(name), similar))
    respelt = concept[:]
    respelt.classes = tuple(classes)
    return respelt
