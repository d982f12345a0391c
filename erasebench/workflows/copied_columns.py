"""Audit the columns that stand beside the erased vectors in the file that is handed on."""

import shlex
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from erasebench.arrays import Array
from erasebench.formats.batch import Batch, folded
from erasebench.formats.categories import cells_of, readable
from erasebench.formats.numbers import holds_single_values
from erasebench.formats.own.sources import Own
from erasebench.planning.components import Component
from erasebench.protocol.split import Split
from erasebench.ranking.gate import Gate, gives_away
from erasebench.results.result import Outcome


def copied_by_apply(own: Own) -> Batch | None:
    """For the rows of `own.data`."""
    if own.rest is None or own.rows is None:
        return None
    gone = {*own.recipe.dropped, *own.recipe.categories}
    table = own.rest.table.select([name for name in own.rest.names if name not in gone])
    return replace(own.rest, table=table).take(own.rows)


def concept_warnings(own: Own, copied: Batch) -> list[str]:
    names = copied.matching(own.recipe.concept, may_miss=True) if own.is_file else []
    flags = " ".join(f"--drop {shlex.quote(name)}" for name in names)
    text = f"The file still has the concept's own column. `apply {flags}` leaves it out."
    return [text] if names else []


def audit_columns(
    own: Own,
    copied: Batch,
    Z: Array,
    split: Split,
    leakage: Component,
    measure: Callable[[Array, Component], Outcome | None],
    gate: Gate,
) -> None:
    """Each column alone, and then all together with `Z`, which is in the split's order."""
    aside = {*map(folded, own.recipe.concept), folded(own.choices.task or "")}
    # One column is coded so that a linear attacker reads all of it.
    linear = tuple(each for each in leakage.panel if each.cls.is_linear)
    quick, parts = replace(leakage, panel=linear or leakage.panel), []
    for name in (each for each in copied.names if folded(each) not in aside):
        matrix = readable(copied, name, split.train)
        if matrix is None or not matrix.size or not np.ptp(matrix, axis=0).any():
            continue
        found = measure(matrix[split.rows], quick)
        if found and (gives_away(found) or not _names_each_row(copied, name)):
            gate.columns[name] = found
            parts.append(matrix[split.rows])
    if parts:
        gate.whole = measure(np.hstack([Z, *parts]), leakage)


def _names_each_row(batch: Batch, name: str) -> bool:
    """An id, and no sentence or measurement."""
    if not holds_single_values(batch, name):
        return False
    cells = cells_of(batch, name)
    return len({*cells}) == len(cells) and not any(" " in each or "." in each for each in cells)
