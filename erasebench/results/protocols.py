"""The protocols: the rules by which rows are split and audited. docs/protocol.md explains them.

A change to splits, seeds or any number of the audit needs a new one, and never an edit to these.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How far a profile takes an audit in two rounds."""

    #: The whole panel trains on so many rows.
    few_rows: int
    #: So many attackers go on to train on all rows.
    finalists: int = 3
    #: Those that cap their rows to save time then take at least so many.
    many_rows: int
    #: The panel attacks every view, and the second round tries more views and sets of rows.
    is_thorough: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Protocol:
    number: int
    name: str
    #: Classes are taken in the order of their first rows, and not of their names.
    ignores_class_names: bool = False
    #: So many of the rows that a cap leaves out go to the attackers.
    spare_rows: int = 0
    #: The forms in which attackers see the output, the most trusted first.
    views: tuple[str, ...] = ("standardised",)
    #: By profile. Without it, every attacker trains once on own rows and once on fresh ones.
    efforts: Mapping[str, Effort] = field(default_factory=dict)
    #: Retention also counts the neighbours in other classes.
    looks_across: bool = False
    #: What readers of its tables must know.
    caveat: str = ""


FIRST = Protocol(
    number=1,
    name="one round, rescaled views",
    caveat=(
        "Protocol 1 has a hole: faint columns of noise, added to any output, blind its attackers "
        "and raise the score. It also gives them few rows, and so understates leakage. Protocol 2, "
        "the default, mends both."
    ),
)
LATEST = Protocol(
    number=2,
    name="two rounds, four views",
    ignores_class_names=True,
    spare_rows=10_000,
    views=("decoded", "standardised", "own axes", "unit length"),
    efforts={
        "quick": Effort(few_rows=1000, many_rows=3750, is_thorough=False),
        "standard": Effort(few_rows=1500, many_rows=10_000),
        "full": Effort(few_rows=10_000, many_rows=10_000),
    },
    looks_across=True,
)
PROTOCOLS = {each.number: each for each in (FIRST, LATEST)}
