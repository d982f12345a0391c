"""Audit the columns that stand beside the erased vectors in the file that is handed on."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from erasebench.arrays import Array
from erasebench.formats.batch import Batch, folded
from erasebench.formats.categories import cells_of, readable
from erasebench.formats.numbers import holds_single_values
from erasebench.formats.own.sources import Own
from erasebench.planning.components import Component
from erasebench.protocol.split import Split
from erasebench.ranking.readings import reading_of, readings_in
from erasebench.results.audit import Reading
from erasebench.results.result import Outcome
from erasebench.workflows.withholding import unerased_forms

Measure = Callable[[Array, Iterable[Component]], Mapping[str, Outcome]]
# The columns tell something together if they add this much, beyond the margin of error.
_CLEAR_ADDITION = 0.05


@dataclass(frozen=True)
class Copied:
    """The columns beside the vectors, for the rows of an audit."""

    batch: Batch
    #: The file is yet to be written, by an `apply` that leaves out what gives the concept away.
    is_planned: bool = False

    def unread(self, own: Own) -> list[str]:
        """Return the arrays of an AnnData file that are handed on, and that no audit reads."""
        origin = self.batch.origin
        if not self.is_planned:
            return [*origin.unread.values()]
        arrays = {**origin.unread, str(origin.obsm): f"obsm[{origin.obsm!r}]"}
        return [arrays[name] for name in own.recipe.kept if name in arrays]


@dataclass(frozen=True)
class ColumnAudit:
    readings: list[Reading] = field(default_factory=list)
    #: The columns that `apply` will leave out.
    withheld: list[str] = field(default_factory=list)


def copied_by_apply(own: Own) -> Copied | None:
    if own.rest is None or own.rows is None:
        return None
    gone = {*own.recipe.dropped} - {*own.recipe.kept} | {*own.recipe.categories}
    return Copied(own.rest.without(gone).take(own.rows), is_planned=True)


def concept_warnings(own: Own, copied: Copied) -> list[str]:
    names = copied.batch.matching(own.recipe.concept, may_miss=True) if own.is_file else []
    if copied.is_planned:
        names = [name for name in names if name in own.recipe.kept]
    if not names:
        return []
    columns = " and ".join(map(shlex.quote, names))
    return [f"The file has the concept's own column, {columns}. Hand it on only without that."]


def order_notes(own: Own) -> list[str]:
    """Say so if the order of the rows, which `apply` keeps, gives the concept away."""
    values = own.concept.values[own.concept.known]
    if not own.is_file or values.ndim > 1:
        return []
    if own.concept.classes:
        is_sorted = int(np.count_nonzero(np.diff(values))) < len(np.unique(values))
    else:
        is_sorted = bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
    if not is_sorted:
        return []
    return [
        f"The rows are sorted by {own.concept_name}, so their order gives it away. Shuffle the "
        "erased file before you hand it on."
    ]


def audit_columns(
    own: Own,
    copied: Copied,
    Z: Array,
    of_vectors: Reading,
    split: Split,
    leakage: Component,
    measure: Measure,
) -> ColumnAudit:
    """Attack each column alone, and then those that are handed on together with `Z`.

    `Z` is in the split's order, and `of_vectors` is its own leakage.
    """
    alone, matrices = _each_alone(own, copied.batch, split, leakage, measure)
    readings, kept = [*alone.values()], own.recipe.kept

    def together(withheld: list[str]) -> list[Reading]:
        written = [matrix for name, matrix in matrices.items() if name not in withheld]
        return _with_vectors(Z, written, leakage, measure)

    if not copied.is_planned:
        return ColumnAudit([*readings, *together([])])
    telling = {name for name, reading in alone.items() if reading.is_clear}
    telling.update(*unerased_forms(own.recipe, copied.batch, own.data.X).values())
    withheld = [name for name in copied.batch.names if name in telling and name not in kept]
    of_file = together(withheld)
    others = [name for name in matrices if name not in (*withheld, *kept)]
    if others and _adds_clearly(of_file, of_vectors):
        # No column tells alone, but they may together, and nothing shows which of them do.
        without = together([*withheld, *others])
        if _adds_clearly(of_file, without[0] if without else of_vectors):
            withheld, of_file = [*withheld, *others], without
    return ColumnAudit([*readings, *of_file], withheld)


def _adds_clearly(of_file: list[Reading], baseline: Reading) -> bool:
    if not of_file or not of_file[0].is_clear:
        return False
    return of_file[0].leakage - baseline.leakage > (of_file[0].margin or 0) + _CLEAR_ADDITION


def _each_alone(
    own: Own, copied: Batch, split: Split, leakage: Component, measure: Measure
) -> tuple[dict[str, Reading], dict[str, Array]]:
    """Return each column's leakage, and the numbers that it was read from."""
    aside = {*map(folded, own.recipe.concept), folded(own.choices.task or "")}
    # These suffice to name a column. All attackers meet it afterwards, with the whole file.
    few = tuple(each for each in leakage.panel if each.cls.is_linear or each.cls.is_for_tables)
    of_one_column = replace(leakage, panel=few or leakage.panel)
    labelled = np.concatenate([split.train, split.validation, split.spare, split.partial])
    readings, matrices = {}, {}
    for name in copied.names:
        matrix = None if folded(name) in aside else readable(copied, name, labelled)
        if matrix is None or not matrix.size or not np.ptp(matrix, axis=0).any():
            continue
        if found := measure(matrix[split.rows], [of_one_column]).get(leakage.label):
            reading = reading_of(found, "column", name)
            if reading.is_clear or not _names_each_row(copied, name):
                readings[name], matrices[name] = reading, matrix[split.rows]
    return readings, matrices


def _with_vectors(
    Z: Array, columns: list[Array], leakage: Component, measure: Measure
) -> list[Reading]:
    """Return the leakage of the whole file, and then that of any part which stands out in it."""
    found = measure(np.hstack([Z, *columns]), [leakage]).get(leakage.label) if columns else None
    if found is None:
        return []
    parts = [part for part in readings_in(found.details) if part.is_beyond_luck]
    return [
        reading_of(found, "file"),
        *(part.model_copy(update={"is_of_file": True}) for part in parts),
    ]


def _names_each_row(batch: Batch, name: str) -> bool:
    """An id, and no sentence or measurement."""
    if not holds_single_values(batch, name):
        return False
    cells = cells_of(batch, name)
    return len({*cells}) == len(cells) and not any(" " in each or "." in each for each in cells)
