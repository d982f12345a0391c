"""`audit --model`: split the rows as they were split for a saved eraser's fit.

An audit is valid only if its test rows are rows that the eraser never saw. A saved eraser stores
its seed and a hash of its train rows, from which the split can be repeated and then checked.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import recode_by_first_occurrence
from erasebench.contracts.model_file import Recipe, read_model
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import InputError
from erasebench.formats.own.user_data import UserData
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.results.protocols import PROTOCOL, with_protocol
from erasebench.workflows.setup import train_rows


@dataclass(frozen=True)
class SavedSplit:
    """What a saved eraser records of the rows that it was fitted on."""

    #: What messages call the eraser.
    name: str
    #: The version of the rules by which the rows were split.
    protocol: int
    seed: int
    #: How the fit read its file. `recipe.split` is the hash that `split_key` gave.
    recipe: Recipe

    @classmethod
    def of(cls, model: Path | SavedEraser) -> Self:
        """Return the record of an eraser or its file, and refuse one that `fit` did not make."""
        if isinstance(model, Path):
            header, _ = read_model(model)
            name = model.name
            stored_audit = header.audit
            recipe = header.recipe
        else:
            name = model.eraser.name
            stored_audit = model.audit_
            recipe = model.recipe
        if not (stored_audit and recipe):
            raise InputError(
                f"{name} was not made by `erasebench fit`, so its train rows are unknown. Leave "
                "out --model, and mark them in a --split column."
            )
        audit = with_protocol(stored_audit)
        if audit["protocol"] > PROTOCOL:
            raise InputError(
                f"{name} was fitted under protocol {audit['protocol']}. Upgrade erasebench."
            )
        return cls(name, audit["protocol"], audit.get("seed") or 0, recipe)

    def require_same(self, user_data: UserData) -> None:
        """Raise an `InputError` unless splitting this data gives exactly the fit's train rows."""
        if self.recipe.split == split_key(user_data, train_rows(user_data, self.seed)):
            return
        if self.protocol < PROTOCOL:
            raise InputError(
                f"{self.name} was fitted under protocol {self.protocol}, and today's split of "
                "these rows cannot be shown to be that of its fit. Leave out --model, and audit "
                "rows that it has never seen; or fit it again."
            )
        raise InputError(
            f"{self.name} was not fitted on these rows in this order, or it had another "
            "--concept, --group or --split. Give the same as to `fit`. If it has seen none of "
            "these rows, leave out --model."
        )


def split_key(user_data: UserData, train_rows: Array) -> str:
    """Return a hash of the concept's labels, in their order, and of the train rows' numbers."""
    # Classes are coded in the order in which they occur, so that their names do not matter.
    labels = recode_by_first_occurrence(user_data.concept).values.astype(np.float32)
    return fingerprint(array_fingerprint(labels), array_fingerprint(train_rows.astype(np.int64)))
