"""Number the protocols, which are the rules by which rows are split and erasers are audited.

docs/protocol.md explains the rules. A change to splits, seeds or any value of the audit needs a
new number. Only the newest protocol runs. Results of earlier ones still open, and stand in tables
of their own.
"""

from typing import Any

#: The protocol that this release runs.
PROTOCOL = 3
#: From this protocol on, a dataset has the same test rows for every seed.
FIXED_TEST_ROWS_SINCE = 3

#: What readers of an earlier protocol's tables must know.
CAVEATS = {
    1: (
        "Protocol 1 has a hole: faint columns of noise, added to any output, blind its attackers "
        "and raise the score. It also gives them few rows, and so understates leakage. Do not "
        "take a low leakage here as safe."
    ),
    2: (
        "Protocol 2 can understate leakage: it chose its attackers by a trial on few rows, and "
        "had no stock model among them. Do not take a low leakage here as safe."
    ),
}


def with_protocol(stored: Any) -> Any:
    """Return a result, study, export, tuning or audit with protocol 1, if it names no protocol."""
    return {"protocol": 1, **stored}
