"""The attacker contract."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from erasebench.arrays import Array
from erasebench.contracts.concept import KINDS, Concept


@dataclass(frozen=True, kw_only=True, eq=False)
class Attack:
    """Labelled rows to learn from, and rows whose concept is to be guessed.

    Each view is a pair of read-only float32 matrices: `labelled, unlabelled = attack.whitened`.
    Both views are free of the eraser's units, and are fitted on the labelled rows alone.
    """

    #: Of the labelled rows, which are in random order.
    concept: Concept
    #: Each column is centred and scaled on its own, and wild values are clipped. For the output in
    #: its own axes or at unit length, all columns share one scale.
    standardised: tuple[Array, Array]
    #: Uncorrelated principal components, largest first: a linear map of all but wild rows.
    whitened: tuple[Array, Array]
    #: What each whitened column was divided by.
    spreads: Array
    #: The view's columns as they are, in their own type. The default is `standardised`.
    raw: tuple[Array, Array] = ()  # type: ignore[assignment]
    seed: int
    device: str
    #: An attacker that caps its rows to save time should take at least so many, if there are.
    many_rows: int = 10_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "raw", self.raw or self.standardised)


class Attacker:
    """A model that tries to read the concept. Constructor arguments are its parameters.

    Set `name`, and write `guess`. It attacks only where a suite or `--attacker` names it.
    """

    name: ClassVar[str]
    #: Raise it when its numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    concept_kinds: ClassVar[Collection[str]] = KINDS
    #: Its guesses come from a linear function of the whitened view.
    is_linear: ClassVar[bool] = False
    #: It reads single columns well, so it also attacks each of a file's other columns alone.
    is_for_tables: ClassVar[bool] = False
    citation: ClassVar[str] = ""

    def guess(self, attack: Attack) -> Array:
        """For each unlabelled row, a guess in the form of `attack.concept.values`.

        Classes count equally in the score, however rare they are, so weight them equally.
        """
        raise NotImplementedError
