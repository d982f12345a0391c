"""The command that computes a row again."""

import shlex

from erasebench.ranking.table import Row, Table
from erasebench.text.entries import Entry


def command(table: Table, row: Row) -> str:
    """Empty where the result cannot tell: for a user's own files, or with a finder's help."""
    sample, eraser, seeds = table.sample, row.eraser, sorted(row.scores)
    if sample.data is None or sample.is_on_own_data or eraser.is_from_file or eraser.guide:
        return ""
    flags = {
        "suite": sample.suite,
        "profile": sample.profile,
        "dataset": sample.dataset.label,
        "eraser": Entry(eraser.name, eraser.parameters).label,
        "max-rows": sample.data.max_rows,
        "first-seed": seeds[0],
        "seeds": seeds[-1] - seeds[0] + 1,
        "threads": row.threads if row.threads != 1 else None,
    }
    scores = row.scores[seeds[0]].values()
    attackers = dict.fromkeys(attacker.label for score in scores for attacker in score.panel)
    pairs = [*flags.items(), *(("metric", score.label) for score in scores)]
    pairs += [("attacker", label) for label in attackers]
    words = (f"--{name}={shlex.quote(str(value))}" for name, value in pairs if value)
    return f"erasebench run {' '.join(words)}"
