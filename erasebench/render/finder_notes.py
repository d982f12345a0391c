"""What the reader of the finders' tables must know of their data and their gaps."""

from collections import defaultdict
from collections.abc import Sequence

from erasebench.results.result import Result


def finding_notes(results: Sequence[Result], outdated: int) -> list[str]:
    about: dict[str, dict[str, None]] = defaultdict(dict)
    # For each outcome and reason: the finders and the datasets that it struck.
    troubles: dict[tuple[str, str, str], dict[str, dict[str, None]]] = defaultdict(dict)
    encoders: dict[str, None] = {}
    for result in results:
        finding, data = result.finding, result.data
        assert finding is not None
        if data:
            sizes = f"{data.rows[0]:,} train and {data.rows[-1]:,} test rows."
            notes = [note for note in data.notes if not note.startswith("Encoder: ")]
            about[finding.dataset] |= dict.fromkeys(
                notes if about[finding.dataset] else [sizes, *notes]
            )
            encoders |= dict.fromkeys(note for note in data.notes if note not in notes)
        for score in result.scores:
            if score.status != "ok":
                metric = "" if result.status != "ok" else f"{score.label} of "
                struck = troubles[score.status, score.reason, metric]
                finder = result.eraser.label if data else "all"
                struck.setdefault(finding.dataset, {})[finder] = None
    notes = [*encoders, *(f"{name}: {' '.join(each)}" for name, each in about.items())]
    for (status, reason, metric), struck in troubles.items():
        by_finders = defaultdict(list)
        for dataset, finders in struck.items():
            by_finders[", ".join(finders)].append(dataset)
        who = "; ".join(f"{names} on {', '.join(each)}" for names, each in by_finders.items())
        notes.append(f"{metric}{who} {status}: {reason}")
    if any(status == "failed" for status, _, _ in troubles):
        notes.append("Means leave out the cells that failed, so those finders are not comparable.")
    if outdated:
        notes.append(f"{outdated} results from older code or other data are left out.")
    return notes
