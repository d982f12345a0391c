"""Audit the columns that stand beside the erased vectors in the file that a user hands on.

`apply` erases the feature columns and copies the others. A copied column can give the concept
away, however well the vectors are erased. So attackers try each column alone, and then all copied
columns together with the vectors.

Throughout, `user_data` is the user's file as it was read. Its `recipe` says which columns are
the features and the concept, and which ones the user named with `--keep` and `--drop`.

A *reading* is one measured leakage. It *is clear* if it is too large to be merely the luckiest of
many. A metric's *panel* is its list of attackers.
"""

import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from erasebench.arrays import Array
from erasebench.formats.batch import Batch
from erasebench.formats.columns.attacker_input import encode_for_attackers
from erasebench.formats.columns.values import column_as_strings, holds_single_values
from erasebench.formats.names import normalise_text
from erasebench.formats.own.user_data import UserData
from erasebench.planning.components import Component
from erasebench.protocol.split import Split
from erasebench.ranking.readings import reading_of, readings_in
from erasebench.results.audit import Reading
from erasebench.results.result import Outcome
from erasebench.workflows.withheld_columns import unerased_forms

#: A function that runs metrics on a matrix, and returns by label the outcomes that have a value.
Measure = Callable[[Array, Iterable[Component]], Mapping[str, Outcome]]

# Columns leak together if they add this much to the leakage, beyond its margin of error.
_CLEAR_ADDITION = 0.05


@dataclass(frozen=True)
class CopiedColumns:
    """The columns that stand beside the vectors, for the rows of an audit."""

    batch: Batch
    #: True if the file is yet to be written, by an `apply` that leaves out whatever gives the
    #: concept away. False if the file is handed on with all of these columns.
    is_planned: bool = False

    def unaudited_arrays(self, user_data: UserData) -> list[str]:
        """Return the names of an AnnData file's arrays that are handed on without being audited."""
        origin = self.batch.origin
        if not self.is_planned:
            return list(origin.unread_arrays.values())
        # `apply` writes such an array, or the unerased vectors, only if `--keep` names it.
        titles = {**origin.unread_arrays, str(origin.obsm): f"obsm[{origin.obsm!r}]"}
        return [titles[name] for name in user_data.recipe.kept if name in titles]


@dataclass(frozen=True)
class ColumnAudit:
    """What attackers found in the columns beside the vectors."""

    #: The leakage of each column alone, and then that of the whole file and its parts.
    readings: list[Reading] = field(default_factory=list)
    #: The columns that `apply` will leave out.
    withheld: list[str] = field(default_factory=list)


class _AuditedColumn(NamedTuple):
    """The leakage of one column, and the column as the numbers that attackers were given."""

    reading: Reading
    matrix: Array


def columns_that_apply_copies(user_data: UserData) -> CopiedColumns | None:
    """Return the columns that `apply` would copy if none leaked, or None if the data has none."""
    if user_data.other_columns is None or user_data.rows is None:
        return None
    recipe = user_data.recipe
    dropped = set(recipe.dropped) - set(recipe.kept)
    # Columns of categories have become features, so they are erased and not copied.
    columns = user_data.other_columns.without(dropped | set(recipe.categories))
    return CopiedColumns(columns.take(user_data.rows), is_planned=True)


def concept_warnings(user_data: UserData, copied: CopiedColumns) -> list[str]:
    """Return one warning if the file is handed on with the concept's own column, else none."""
    names = copied.batch.matching(user_data.recipe.concept, may_miss=True)
    if copied.is_planned:
        names = [name for name in names if name in user_data.recipe.kept]
    if not names:
        return []
    columns = " and ".join(shlex.quote(name) for name in names)
    return [f"The file has the concept's own column, {columns}. Hand it on only without that."]


def order_notes(user_data: UserData) -> list[str]:
    """Return one note if the file's rows are sorted by the concept, else none.

    `apply` keeps the order of the rows, which then gives the concept away.
    """
    concept = user_data.concept
    values = concept.values[concept.known]
    if values.ndim > 1:
        return []
    steps = np.diff(values)
    if concept.classes:
        # If the rows of each class stand together, there are fewer changes of class than classes.
        is_sorted = int(np.count_nonzero(steps)) < len(np.unique(values))
    else:
        is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
    if not is_sorted:
        return []
    return [
        f"The rows are sorted by {user_data.concept_name}, so their order gives it away. Shuffle "
        "the erased file before you hand it on."
    ]


def audit_columns(
    user_data: UserData,
    copied: CopiedColumns,
    Z: Array,
    vectors_reading: Reading,
    split: Split,
    leakage_metric: Component,
    measure: Measure,
) -> ColumnAudit:
    """Attack each copied column alone, and then the whole file as it is handed on.

    If the file is yet to be written, this also decides which columns `apply` leaves out. `Z` holds
    the vectors in the order of `split.rows`, and `vectors_reading` is their leakage alone.
    """
    columns = _audit_each_column(user_data, copied.batch, split, leakage_metric, measure)
    column_readings = [column.reading for column in columns.values()]

    def audit_file_without(left_out: Collection[str]) -> list[Reading]:
        """Return the readings of the vectors together with all audited columns but these."""
        matrices = [column.matrix for name, column in columns.items() if name not in left_out]
        return _audit_whole_file(Z, matrices, leakage_metric, measure)

    if not copied.is_planned:
        return ColumnAudit(column_readings + audit_file_without(left_out=[]))

    kept = user_data.recipe.kept
    leaking = {name for name, column in columns.items() if column.reading.is_clear}
    for names in unerased_forms(user_data.recipe, copied.batch, user_data.data.X).values():
        leaking.update(names)
    withheld = [name for name in copied.batch.names if name in leaking and name not in kept]
    file_readings = audit_file_without(withheld)

    # None of the remaining columns leaks alone, but they may leak together. Nothing then shows
    # which of them do, so all are left out, provided that this clearly lowers the leakage.
    remaining = [name for name in columns if name not in withheld and name not in kept]
    if remaining and _file_leaks_clearly_more(file_readings, vectors_reading):
        reduced_readings = audit_file_without(withheld + remaining)
        baseline = reduced_readings[0] if reduced_readings else vectors_reading
        if _file_leaks_clearly_more(file_readings, baseline):
            withheld += remaining
            file_readings = reduced_readings
    return ColumnAudit(column_readings + file_readings, withheld)


def _audit_each_column(
    user_data: UserData, batch: Batch, split: Split, leakage_metric: Component, measure: Measure
) -> dict[str, _AuditedColumn]:
    """Attack each column of the batch alone, and return the results by the column's name.

    The concept, the task, constant columns, and ids that do not leak get no entry.
    """
    label_columns = {normalise_text(name) for name in user_data.recipe.concept}
    label_columns.add(normalise_text(user_data.columns.task or ""))
    # These attackers suffice to name a column that leaks. All of them attack the whole file later.
    column_attackers = tuple(
        attacker
        for attacker in leakage_metric.panel
        if attacker.cls.is_linear or attacker.cls.is_for_tables
    )
    column_metric = replace(leakage_metric, panel=column_attackers or leakage_metric.panel)
    labelled_rows = np.concatenate([split.train, split.validation, split.spare, split.partial])

    columns = {}
    for name in batch.names:
        if normalise_text(name) in label_columns:
            continue
        matrix = encode_for_attackers(batch, name, labelled_rows)
        if matrix is None or not matrix.size or not np.ptp(matrix, axis=0).any():
            continue
        outcome = measure(matrix[split.rows], [column_metric]).get(leakage_metric.label)
        if outcome is None:
            continue
        reading = reading_of(outcome, scope="column", name=name)
        if reading.is_clear or not _is_id_column(batch, name):
            columns[name] = _AuditedColumn(reading, matrix[split.rows])
    return columns


def _audit_whole_file(
    Z: Array, column_matrices: list[Array], leakage_metric: Component, measure: Measure
) -> list[Reading]:
    """Attack the vectors `Z` together with some columns, and return the readings.

    The first reading is that of the whole concept. Those of its parts, such as single classes,
    follow if they are above their noise floors. Without columns or a leakage, the list is empty.
    """
    if not column_matrices:
        return []
    outcome = measure(np.hstack([Z, *column_matrices]), [leakage_metric]).get(leakage_metric.label)
    if outcome is None:
        return []
    readings = [reading_of(outcome, scope="file")]
    for part in readings_in(outcome.details):
        if part.is_beyond_luck:
            readings.append(part.model_copy(update={"is_of_file": True}))
    return readings


def _file_leaks_clearly_more(file_readings: list[Reading], baseline: Reading) -> bool:
    """Return whether the first reading, which is the whole file's, is clearly above a baseline."""
    if not file_readings:
        return False
    file = file_readings[0]
    return file.is_clear and file.leakage - baseline.leakage > (file.margin or 0) + _CLEAR_ADDITION


def _is_id_column(batch: Batch, name: str) -> bool:
    """Return whether a column's values all differ, and are neither sentences nor decimals."""
    if not holds_single_values(batch, name):
        return False
    values = column_as_strings(batch, name)
    if len(set(values)) < len(values):
        return False
    return not any(" " in value or "." in value for value in values)
