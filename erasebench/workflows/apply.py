"""`apply`: erase a file batch by batch, and keep its order, its shape and its harmless columns.

A saved eraser's *recipe* records how its fit read a file: which columns were the features, the
concept and the others. An *oracle* is an eraser that must be told each row's concept when it
erases.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.batches import erase
from erasebench.contracts.concept import Concept
from erasebench.contracts.model_file import read_model
from erasebench.contracts.saved_eraser import SavedEraser, as_saved
from erasebench.contracts.serialisation import matches_witness
from erasebench.contracts.stored_edit import StoredEdit
from erasebench.encoders.settings import encoding_cores, encoding_on, set_within_block
from erasebench.evaluation.devices import resolve_device
from erasebench.files import require_not_input
from erasebench.formats.batch import Batch
from erasebench.formats.columns.vectors import holds_vectors
from erasebench.formats.names import VECTORS
from erasebench.formats.readers.dispatch import read_batches
from erasebench.formats.writers.dispatch import needs_one_vector_column, require_output_format
from erasebench.formats.writers.erased_file import ErasedFile
from erasebench.log import log, warn
from erasebench.planning.data_source import DataSource
from erasebench.results.protocols import PROTOCOL, with_protocol
from erasebench.workflows.eraser_input import (
    concept_for_oracle,
    encoder_of,
    feature_columns,
    input_matrix,
    options_as_at_fit,
    require_fitted_width,
)
from erasebench.workflows.wild_values import warn_of_wild_values_in_new_rows
from erasebench.workflows.withheld_columns import choose_unwritten_columns, log_withheld_columns

# This module and all that it imports load neither torch nor scikit-learn, which take seconds.
if TYPE_CHECKING:
    from erasebench.contracts.eraser import Eraser
    from erasebench.registry import Plugin


def apply(
    model: "Path | Eraser | SavedEraser",
    source: DataSource,
    out: Path,
    device: str,
    plugins: "Sequence[Plugin]" = (),
) -> int:
    """Erase the source's file into `out`, and return the number of rows.

    `model` is a saved eraser's file, or a fitted eraser.
    """
    require_not_input(out, [source.data, model, *plugins])
    device = resolve_device(device)
    eraser = _load(model, plugins, device) if isinstance(model, Path) else as_saved(model)
    _log_if_audit_is_old(eraser, str(model) if isinstance(model, Path) else eraser.name)
    require_output_format(out)
    with encoding_on(device), set_within_block(encoding_cores, None):
        return _FileErasure(eraser, source).write(out)


def _load(path: Path, plugins: "Sequence[Plugin]", device: str) -> SavedEraser:
    """Open a saved eraser. For a low-rank edit no plugin is imported, unless some are given."""
    header, arrays = read_model(path)
    edit = StoredEdit.from_file(header, arrays)
    if edit and not plugins and matches_witness(edit, header, arrays):
        return SavedEraser(cast("Eraser", edit), header.unit_length, header.recipe, header.audit)

    from erasebench.registry import Registry, restore_eraser

    return restore_eraser(header, arrays, path, Registry(plugins).warn_of_problems(), device)


def _log_if_audit_is_old(eraser: SavedEraser, name: str) -> None:
    """Tell the user if the eraser was audited under earlier rules, with weaker attackers."""
    if not eraser.audit_:
        return
    protocol = with_protocol(eraser.audit_)["protocol"]
    if protocol < PROTOCOL:
        log.info(
            f"{name} was audited under protocol {protocol}, which can understate leakage. "
            "`erasebench audit` checks the erased file with today's attackers."
        )


class _FileErasure:
    """The erasure of one file. Its first batch decides which columns are erased and written."""

    def __init__(self, eraser: SavedEraser, source: DataSource) -> None:
        self._eraser = eraser
        self._source = source
        recipe = eraser.recipe_or_default()
        self._recipe = recipe
        self._encoder = encoder_of(recipe, source.text_encoding)
        self._options = options_as_at_fit(source.data, source.file_format, recipe)
        self._later_batches = read_batches(source.data, self._options)
        self._first = next(self._later_batches)
        self._features = feature_columns(self._first, recipe, source.columns)
        #: The columns of categories that the fit turned into features of 0 and 1.
        self._categorical = self._first.find(recipe.categories)
        #: The columns whose place the erased vectors take. A column of texts is not among them.
        self._replaced = [] if self._encoder else [*self._features, *self._categorical]
        self._first_input = input_matrix(self._first, recipe, self._features, self._encoder)
        self._row_count = 0
        self._reported_classes: set[object] = set()

    def write(self, out: Path) -> int:
        """Write the erased file, and return the number of its rows."""
        erased_file = ErasedFile(
            source=self._source.data,
            read_options=self._options,
            out=out,
            replaced=self._replaced,
            left_out=self._left_out(),
            concept=self._first.matching(self._recipe.concept, may_miss=True),
            vectors=self._vector_column(out),
            dimensions=self._dimension_names(),
        )
        erased_file.write(self._erased_batches())
        return self._row_count

    def _vector_column(self, out: Path) -> str | None:
        """Return the name of the one column for the erased vectors.

        Return None if each dimension is to get a column of its own.
        """
        if self._encoder:
            return VECTORS
        if self._reads_one_vector_column():
            changes_format = self._source.data.suffix != out.suffix
            if not (changes_format and needs_one_vector_column(out)):
                return self._features[0]
        return VECTORS if needs_one_vector_column(out) else None

    def _reads_one_vector_column(self) -> bool:
        """Return whether the input is one column in which each field holds a whole vector."""
        if len(self._features) != 1 or self._categorical:
            return False
        return holds_vectors(self._first, self._features[0]) or self._eraser.n_features_in_ > 1

    def _dimension_names(self) -> list[str]:
        """Return the names that the erased dimensions may keep, or none if they need new ones."""
        if not self._categorical:
            return self._features
        # The erased features of 0 and 1 keep their names only while they keep their meaning.
        if not self._eraser.input_record.keeps_space:
            return []
        return [*self._features, *self._recipe.columns[len(self._features) :]]

    def _left_out(self) -> set[str]:
        """Return the columns that are not written, and tell the user of those that would leak."""
        unwritten = choose_unwritten_columns(
            self._eraser, self._first, self._replaced, self._first_input, self._source.columns
        )
        log_withheld_columns(unwritten.withheld, unwritten.unaudited)
        return unwritten.names

    def _erased_batches(self) -> Iterator[tuple[Batch, Array]]:
        """Yield each batch of the file with the erased vectors of its rows."""
        for batch in chain([self._first], self._later_batches):
            if batch is self._first:
                X = self._first_input
            else:
                X = input_matrix(batch, self._recipe, self._features, self._encoder)
            concept = None
            if self._eraser.needs_concept and len(X):
                concept = concept_for_oracle(batch, self._eraser, self._recipe)
                self._warn_of_new_classes(concept)
            warn_of_wild_values_in_new_rows(batch, X, self._features, self._recipe)
            self._row_count += len(X)
            yield batch, self._erase(X, concept, batch.origin.file)

    def _warn_of_new_classes(self, concept: Concept) -> None:
        """Warn once of each class that an oracle never saw, if it takes such rows at all."""
        eraser = self._eraser
        if not eraser.new_class:  # This says what it does with such a row. Empty means it refuses.
            return
        new = set(concept.classes) - set(eraser.concept_classes_) - self._reported_classes
        self._reported_classes |= new
        for name in sorted(new, key=str):
            warn(f"{eraser.name} never saw the class {name!r}: a row of it {eraser.new_class}.")

    def _erase(self, X: Array, concept: Concept | None, file: str) -> Array:
        """Return the erased rows, computed in the precision of the fit."""
        eraser = self._eraser
        if not len(X):
            return np.empty((0, eraser.input_record.output_width), np.float32)
        require_fitted_width(eraser, X, file)
        if eraser.recipe:
            X = X.astype(eraser.recipe.dtype, copy=False)
        return erase(eraser, X, concept)
