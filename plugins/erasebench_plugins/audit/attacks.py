"""The fixed list of attacks: which attacker meets which view, and on which rows it trains.

No score decides who trains, so that a tiny change of the input cannot change the audit. The list
was chosen on train and validation rows. docs/protocol.md prints it.
"""

from collections.abc import Mapping
from typing import Literal

import erasebench

View = Literal["standardised", "decoded", "own axes"]
#: All labelled rows; those that the eraser has not seen; and a quarter of the latter.
Rows = Literal["both", "fresh", "few"]
AttackList = Mapping[tuple[Rows, View], tuple[str, ...]]

#: These read the output's columns as they are, so the view's scaling does not touch them.
ON_RAW_COLUMNS = ("boosting", "forest", "lookup", "neighbours")
#: The scores of these are also blended, on each set of rows. Trees stay out, since they would make
#: the blend change with the last digits of its input.
BLENDED = ("linear", "quadratic", "kernel", "vote", "mlp")

ATTACKS: AttackList = {
    ("both", "standardised"): (
        *("linear", "quadratic", "kernel", "vote", "trees", "mlp"),
        *ON_RAW_COLUMNS,
    ),
    ("both", "decoded"): ("kernel", "vote", "trees", "mlp"),
    ("both", "own axes"): ("kernel",),
    # An eraser can spoil or bait its own rows, but not these.
    ("fresh", "standardised"): ("linear", "quadratic", "vote", "trees", "lookup"),
    ("fresh", "decoded"): ("kernel",),
    # These show how leakage grows with the rows.
    ("few", "standardised"): ("linear", "quadratic", "kernel", "vote", "lookup"),
}

#: These also learn to pick out the rows in a number's top, bottom and middle ranges.
ATTACKS_ON_RANGES: AttackList = {("both", "standardised"): ("quadratic", "vote", "trees", "lookup")}
#: These also train on a number with its wild values, if it has any, as a stock model would.
ATTACKS_ON_UNCLIPPED_LABELS: AttackList = {("both", "standardised"): ("linear", *ON_RAW_COLUMNS)}

_LISTED = {name for names in ATTACKS.values() for name in names}


def attackers_in(
    attacks: AttackList, rows: Rows, view: View, panel: Mapping[str, erasebench.Attacker]
) -> dict[str, erasebench.Attacker]:
    """Return, by label, the panel's attackers that take part in one line of a list.

    An attacker that is not listed joins every line of the main list, but that of the own axes.
    """
    takes_others = attacks is ATTACKS and view != "own axes"
    return {
        label: attacker
        for label, attacker in panel.items()
        if attacker.name in attacks[rows, view] or (takes_others and attacker.name not in _LISTED)
    }
