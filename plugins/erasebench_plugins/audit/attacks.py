"""The fixed list of attacks: which attacker gets which view, and on which rows it trains.

A *view* is a form of the eraser's output, chosen so that a disguise of the output cannot hide the
concept. The list is fixed, and no score decides which attackers train, so a tiny change of the
input cannot change the audit. The list was chosen on train and validation rows, and
docs/protocol.md prints it.
"""

from collections.abc import Mapping
from typing import Literal

import erasebench

#: The views, by the names that results store:
#:   standardised: each column is centred and scaled on its own;
#:   decoded: the eraser's input, as far as a regression recovers it from the output;
#:   own axes: the output is centred, and all columns share one scale.
View = Literal["standardised", "decoded", "own axes"]

#: The sets of rows that attackers train on, by the names that results store:
#:   fresh: the rows that the eraser never saw, which are the validation rows and the spare rows
#:     (those that a cap on the splits kept from the eraser);
#:   both: the "fresh" rows and the train rows;
#:   few: a quarter of the rows that the eraser never saw.
TrainingSet = Literal["both", "fresh", "few"]

#: For each training set and view, the names of the attackers that train on them.
AttackList = Mapping[tuple[TrainingSet, View], tuple[str, ...]]

#: These attackers read the output's columns as they are, so the view's scaling has no effect.
ON_RAW_COLUMNS = ("boosting", "forest", "lookup", "neighbours")
#: The predictions of these attackers are also averaged into a blend, on each training set. Trees
#: stay out, since they would make the blend change with the last digits of its input.
BLENDED = ("linear", "quadratic", "kernel", "vote", "mlp")

#: The main list, which attacks the concept itself.
ATTACKS: AttackList = {
    ("both", "standardised"): (
        "linear",
        "quadratic",
        "kernel",
        "vote",
        "trees",
        "mlp",
        *ON_RAW_COLUMNS,
    ),
    ("both", "decoded"): ("kernel", "vote", "trees", "mlp"),
    ("both", "own axes"): ("kernel",),
    # An eraser can give misleading output for its train rows, but not for rows that it never saw.
    ("fresh", "standardised"): ("linear", "quadratic", "vote", "trees", "lookup"),
    ("fresh", "decoded"): ("kernel",),
    # The smallest training set shows how leakage grows with the number of rows.
    ("few", "standardised"): ("linear", "quadratic", "kernel", "vote", "lookup"),
}

#: The attacks that learn to pick out the rows in a number's top, bottom and middle ranges.
ATTACKS_ON_RANGES: AttackList = {("both", "standardised"): ("quadratic", "vote", "trees", "lookup")}
#: The attacks that train on a number as it is, like a stock model, without clipping outliers.
ATTACKS_ON_UNCLIPPED_LABELS: AttackList = {("both", "standardised"): ("linear", *ON_RAW_COLUMNS)}

_LISTED_ATTACKERS = {name for names in ATTACKS.values() for name in names}


def select_attackers(
    attacks: AttackList,
    training_set: TrainingSet,
    view: View,
    attackers: Mapping[str, erasebench.Attacker],
) -> dict[str, erasebench.Attacker]:
    """Return those of `attackers` that the list `attacks` names for one training set and view.

    The keys are labels: an attacker's name with its parameters. An attacker that the main list does
    not name, such as a third party's, joins the main list in every view but "own axes".
    """
    names = attacks[training_set, view]
    admits_unlisted = attacks is ATTACKS and view != "own axes"
    return {
        label: attacker
        for label, attacker in attackers.items()
        if attacker.name in names or (admits_unlisted and attacker.name not in _LISTED_ATTACKERS)
    }
