"""Check that more rows make no eraser worse: python -m benchmarks.more_rows [DATASET [ERASER ...]]

Each eraser of the suite `categorical` is fitted twice: as if the dataset had 6,000 rows, and at the
size of the profile `standard`. The test rows and the attackers' rows are the same both times. So a
stronger attack cannot pass for a worse eraser, as it can with a probe that trains on the eraser's
own rows. The run resumes, and the exit status is 1 if any score is clearly lower with more rows.
"""

import argparse
import sys
from pathlib import Path

from tabulate import tabulate

import erasebench
from erasebench.ranking.datasets import rank_datasets
from erasebench.ranking.standings import MethodResults
from erasebench.ranking.uncertainty import Sampled, is_clear_lead
from erasebench.results.packs import read_results

_FEW_ROWS = 6000
_METRICS = ["leakage", "retention"]


def run_erasers(
    dataset: str, erasers: list[str], max_rows: int | None, out: Path, seeds: int
) -> dict[str, MethodResults]:
    """Run the erasers with this limit on their rows, and return those with a score by label."""
    erasebench.run(
        "categorical",
        profile="standard",
        datasets=[dataset],
        erasers=erasers,
        metrics=_METRICS,
        max_rows=max_rows,
        seeds=seeds,
        out=out,
    )
    [ranking] = rank_datasets(read_results([out]))
    return {
        method.label: method
        for method in ranking.entrants
        if method.standing and method.standing.merits
    }


def main() -> int:
    """Print each eraser's figures at both sizes, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="glove-840b")
    parser.add_argument("erasers", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("erasebench-out/more-rows"))
    arguments = parser.parse_args()

    out = arguments.out / arguments.dataset
    few = run_erasers(arguments.dataset, arguments.erasers, _FEW_ROWS, out / "few", arguments.seeds)
    many = run_erasers(arguments.dataset, arguments.erasers, None, out / "many", arguments.seeds)

    rows = []
    worse = []
    for label in sorted(few.keys() & many.keys()):
        gain = _score_of(many[label]).lead_over(_score_of(few[label]))
        assert gain is not None  # Both runs have the same seeds.
        changes = [
            f"{few[label].estimate(metric).mean:.2f} → {many[label].estimate(metric).mean:.2f}"
            for metric in _METRICS
        ]
        rows.append([label, *changes, f"{gain.mean:+.3f} ± {gain.margin:.3f}"])
        if is_clear_lead(-gain.mean, gain.margin):
            worse.append(label)
    print(tabulate(rows, headers=["Eraser", "Leakage", "Retention", "Change of score"]))
    print(f"Clearly worse with more rows: {', '.join(worse) or 'none'}.")
    return 1 if worse else 0


def _score_of(method: MethodResults) -> Sampled:
    """Return the method's score on the test rows and on their resamples."""
    assert method.standing is not None
    return method.standing.merits[0]


if __name__ == "__main__":
    sys.exit(main())
