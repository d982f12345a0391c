"""The attacker contract."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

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
    seed: int
    device: str
    #: An attacker that caps its rows to save time should take at least so many, if there are.
    many_rows: int = 0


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
    #: It reads columns as they are: once, with all rows, in the standardised view. A built-in one
    #: joins the panel only where the user's table has categories.
    is_for_tables: ClassVar[bool] = False
    #: Parameters that it gets in an audit of two rounds, unless a suite or a flag gives others.
    two_round_defaults: ClassVar[Mapping[str, Any]] = {}
    citation: ClassVar[str] = ""

    def guess(self, attack: Attack) -> Array:
        """For each unlabelled row, a guess in the form of `attack.concept.values`.

        Classes count equally in the score, however rare they are, so weight them equally.
        """
        raise NotImplementedError
