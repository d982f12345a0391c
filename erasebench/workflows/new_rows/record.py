"""What a saved eraser remembers of its fit, and the request that follows from that and the flags.

A *role* is what a column is for: the concept, the task, the groups, or the subgroups of `--by`.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

from erasebench.contracts.concept import Kind
from erasebench.contracts.model_file import Recipe, Roles
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import InputError
from erasebench.formats.names import normalise_column_name
from erasebench.planning.argument_types import as_tuple
from erasebench.planning.data_source import Columns, Labels
from erasebench.planning.request import Selection
from erasebench.results.audit import Audit
from erasebench.results.migrations import migrated_audit
from erasebench.results.protocols import PROTOCOL, with_protocol


@dataclass(frozen=True)
class FitRecord:
    """A saved eraser, with the columns, the audit and the limit of its fit."""

    #: What messages call the eraser.
    name: str
    eraser: SavedEraser
    recipe: Recipe
    #: None unless `erasebench fit` made the eraser.
    audit: Audit | None
    limit: float | None
    #: The limit was met by an upper bound.
    is_proven: bool

    @classmethod
    def of(cls, eraser: SavedEraser, model: Path | SavedEraser) -> Self:
        """Return the record of an eraser, which the user gave as `model`."""
        name = model.name if isinstance(model, Path) else eraser.eraser.name
        stored: dict[str, Any] = dict(eraser.audit_ or {})
        protocol = with_protocol(stored)["protocol"]
        if protocol > PROTOCOL:
            raise InputError(f"{name} was fitted under protocol {protocol}. Upgrade erasebench.")
        return cls(
            name=name,
            eraser=eraser,
            recipe=eraser.recipe_or_default(),
            audit=Audit.model_validate(migrated_audit(stored)) if stored else None,
            limit=stored.get("limit"),
            is_proven=stored.get("basis") == "proof",
        )

    @property
    def roles(self) -> Roles:
        """The roles that the recipe records, which are none in a file of an earlier release."""
        return self.recipe.roles or Roles()

    def selection_for(self, selection: Selection, prove: bool | None) -> Selection:
        """Return the selection with the fit's limit and its basis, unless flags give others."""
        limit = self.limit if selection.max_leakage is None else selection.max_leakage
        return replace(
            selection, max_leakage=limit, prove=self.is_proven if prove is None else prove
        )

    def is_its_concept(self, concept: Labels) -> bool:
        """Return whether a concept is that of the fit, as far as its name shows."""
        return _may_be_columns(concept, self.recipe.concept)

    def is_its_task(self, task: Labels) -> bool:
        """Return whether a task is that of the fit, as far as its name shows."""
        return _may_be_columns(task, self.recipe.task)

    def kind_for(self, columns: Columns) -> Kind | None:
        """Return the kind to read the concept as, so that new rows cannot change what is inferred.

        Several columns that form a vector keep a kind each, which to state "vector" would undo.
        """
        if columns.kind or not self.is_its_concept(columns.concept):
            return columns.kind
        if self.roles.kind or self.audit is None or self.audit.kind == "vector":
            return self.roles.kind
        return cast(Kind, self.audit.kind)


def is_given_by_name(labels: Labels) -> bool:
    """Return whether labels are given as the names of columns, and not as a value for each row.

    A list of texts could be either. The names of columns all differ, and labels that all differ
    could not be audited.
    """
    if isinstance(labels, str):
        return True
    if not isinstance(labels, list | tuple):
        return False
    return all(isinstance(name, str) for name in labels) and len(set(labels)) == len(labels)


def _may_be_columns(labels: Labels, remembered: list[str]) -> bool:
    """Return whether labels may be the remembered columns. Only two names can show otherwise."""
    if not (remembered and is_given_by_name(labels)):
        return True
    names: tuple[str, ...] = as_tuple(labels)
    return list(map(normalise_column_name, names)) == list(map(normalise_column_name, remembered))
