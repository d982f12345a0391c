"""The base class of attackers: models that try to predict the concept from erased vectors."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from erasebench.arrays import Array
from erasebench.contracts.concept import KINDS, Concept


@dataclass(frozen=True, kw_only=True, eq=False)
class Attack:
    """An attacker's input: labelled rows to learn from, and rows whose concept it must guess.

    The rows come in several forms, called views. Each view is a pair of read-only matrices:
    `labelled, unlabelled = attack.whitened`. The standardised and the whitened view are float32,
    are free of the eraser's units, and are fitted on the labelled rows alone.
    """

    #: The concept of the labelled rows, which are in random order.
    concept: Concept
    #: Each column is centred and scaled on its own, and extreme outliers ("wild values") are
    #: clipped. In the audit's attacks on the output "in its own axes" or at unit length, all
    #: columns share one scale instead, so that faint columns of noise stay faint.
    standardised: tuple[Array, Array]
    #: Uncorrelated principal components, largest first. For every row without a wild value, they
    #: are a linear map of the row.
    whitened: tuple[Array, Array]
    #: The number by which each whitened column was divided.
    spreads: Array
    #: The columns before any scaling, in their own dtype. The default is `standardised`.
    raw: tuple[Array, Array] = ()  # type: ignore[assignment]
    seed: int
    device: str
    #: An attacker that trains on a sample to save time should take at least this many rows.
    many_rows: int = 10_000

    def __post_init__(self) -> None:
        if not self.raw:
            object.__setattr__(self, "raw", self.standardised)  # The dataclass is frozen.


class Attacker:
    """A model that tries to read the concept. Constructor arguments are its parameters.

    Set `name`, and write `guess`. An attacker runs only if it is named by `--attacker` or in a
    suite, which is a list of datasets, erasers and metrics that are run together.
    """

    name: ClassVar[str]
    #: Increase the revision when the attacker's numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    concept_kinds: ClassVar[Collection[str]] = KINDS
    #: True if the guesses come from a linear function of the whitened view.
    is_linear: ClassVar[bool] = False
    #: True if the attacker reads single columns well. It then also attacks, one at a time, the
    #: columns that a user's file has beside the vectors.
    is_for_tables: ClassVar[bool] = False
    citation: ClassVar[str] = ""

    def guess(self, attack: Attack) -> Array:
        """Return a guess for each unlabelled row, in the form of `attack.concept.values`.

        Classes count equally in the score, however rare they are, so weight them equally.
        """
        raise NotImplementedError
