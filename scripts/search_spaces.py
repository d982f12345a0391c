"""Show where a search space may hold an eraser back: python scripts/search_spaces.py [FILE...]

For each of the published searches, or those in the given files, this prints the scores of the
defaults and of the best trial, and whatever deserves a look: a best value at the edge of its range,
a score near 0, or trials that failed. All scores are on validation rows.
"""

import math
import sys
from pathlib import Path
from typing import Any

from erasebench.results.packs import published_files
from erasebench.results.searches import SEARCHES_FILE, SearchRecord, read_searches

# A value in the outer so much of its range is at the edge.
EDGE = 0.05
NEAR_ZERO = 0.02


def place_in_range(value: float, declared: dict[str, Any]) -> float:
    """Return where a value lies in a parameter's range, from 0 to 1 on that range's scale."""
    low, high = declared["low"], declared["high"]
    if declared["is_log"]:
        return math.log(value / low) / math.log(high / low)
    return float((value - low) / (high - low))


def findings(search: SearchRecord) -> list[str]:
    """Return a phrase for each thing about a search that deserves a look."""
    best = search.best
    if best is None:
        return ["no trial has a score"]
    found = []
    for name, value in best.parameters.items():
        declared = search.space[name]
        if "choices" not in declared and not EDGE < place_in_range(value, declared) < 1 - EDGE:
            found.append(f"{name}={value} in {declared['low']} to {declared['high']}")
    if (best.score or 0) < NEAR_ZERO:
        found.append("a score near 0")
    failed = [trial for trial in search.trials if trial.score is None]
    if failed:
        found.append(f"{len(failed)} trials without a score: {failed[0].reason}")
    return found


if __name__ == "__main__":
    for search in read_searches(list(map(Path, sys.argv[1:])) or published_files(SEARCHES_FILE)):
        before = search.trials[0].score or 0
        after = (search.best.score or 0) if search.best else 0
        scores = f"{before:.2f} -> {after:.2f}"
        print(f"{search.dataset:20} {search.eraser:20} {scores}  {'; '.join(findings(search))}")
