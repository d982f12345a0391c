"""The command that computes a row of a table again."""

import shlex

from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.results.protocols import PROTOCOL
from erasebench.text.entries import Entry


def rerun_command(dataset: DatasetRanking, method: MethodResults) -> str:
    """Return the command that computes a method's results on a dataset, or "" if none can.

    There is no such command for a user's own files, for an eraser that was fitted on a finder's
    guesses, or for results under an earlier protocol (the rules for splitting and auditing).
    """
    result = dataset.newest
    record = method.record
    if result.data is None or result.is_on_own_data or result.protocol != PROTOCOL:
        return ""
    if record.is_from_file or record.guide:
        return ""
    # `method.scores` holds the scores by seed.
    first_seed = min(method.scores)
    flags: list[tuple[str, object]] = [
        ("suite", result.suite),
        ("profile", result.profile),
        ("dataset", result.dataset_entry),
        ("eraser", Entry(record.name, record.parameters).label),
    ]
    if result.data.max_rows:
        flags.append(("max-rows", result.data.max_rows))
    if first_seed:
        flags.append(("first-seed", first_seed))
    flags.append(("seeds", max(method.scores) - first_seed + 1))
    if method.threads != 1:
        flags.append(("threads", method.threads))
    scores = method.scores[first_seed].values()
    flags += [("metric", score.label) for score in scores]
    attackers = dict.fromkeys(attacker.label for score in scores for attacker in score.panel)
    flags += [("attacker", label) for label in attackers]
    words = (f"--{name}={shlex.quote(str(value))}" for name, value in flags)
    return f"erasebench run {' '.join(words)}"
