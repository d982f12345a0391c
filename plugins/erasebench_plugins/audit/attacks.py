"""The fixed list of attacks: which attacker meets which view, and on which rows it trains.

No score decides who trains, so that a tiny change of the input cannot change the audit. The list
was chosen on train and validation rows. docs/protocol.md prints it.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

import erasebench

View = Literal["standardised", "decoded", "own axes"]
#: All labelled rows; those that the eraser has not seen; and a quarter of the latter.
Rows = Literal["both", "fresh", "few"]
AttackList = Mapping[tuple[Rows, View], tuple[str, ...]]

#: These read the output's columns as they are, so the view's scaling does not touch them.
ON_RAW_COLUMNS = ("boosting", "forest", "lookup", "neighbours")

ATTACKS: AttackList = {
    ("both", "standardised"): (
        *("linear", "quadratic", "kernel", "vote", "trees", "mlp"),
        *ON_RAW_COLUMNS,
    ),
    ("both", "decoded"): ("kernel", "vote", "mlp"),
    ("both", "own axes"): ("kernel",),
    # An eraser can spoil or bait its own rows, but not these.
    ("fresh", "standardised"): ("linear", "quadratic", "vote", "trees", "lookup"),
    ("fresh", "decoded"): ("kernel",),
    # These show how leakage grows with the rows.
    ("few", "standardised"): ("linear", "quadratic", "kernel", "vote", "lookup"),
}

#: These also learn to pick out a number's top and bottom rows.
ATTACKS_ON_TAILS: AttackList = {("both", "standardised"): ("quadratic", "vote", "trees", "lookup")}
#: These also train on a number with its wild values, if it has any, as a stock model would.
ATTACKS_ON_UNCLIPPED_LABELS: AttackList = {("both", "standardised"): ("linear", *ON_RAW_COLUMNS)}

_LISTED = {name for names in ATTACKS.values() for name in names}


def attackers_in(
    names: tuple[str, ...], view: View, panel: Mapping[str, erasebench.Attacker]
) -> Iterator[tuple[str, erasebench.Attacker]]:
    """Yield the label of each of the panel's attackers that takes part in one line of the list.

    An attacker that the list does not know joins every line but that of the output's own axes.
    """
    for label, attacker in panel.items():
        if attacker.name in names or (attacker.name not in _LISTED and view != "own axes"):
            yield label, attacker
