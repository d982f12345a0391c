"""Time whole commands: python -m benchmarks.commands [NAME ...]"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import print_ratio, run_chosen, timed
from erasebench.results.packs import read_results

_PUBLISHED = Path(__file__).parents[1] / "leaderboards" / "categorical"


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


_erasebench = partial(_python, "-m", "erasebench")


def start_up() -> None:
    torch, _ = timed(lambda: _python("-c", "import torch"), 7)
    print_ratio("Importing torch and --help", torch, timed(lambda: _erasebench("--help"), 7)[0])
    with tempfile.TemporaryDirectory() as out:
        fast = [f"--eraser={each}" for each in ("random", "leace", "inlp", "pca", "noise")]
        _erasebench(
            "run", "--suite=vector", "--dataset=synthetic-vector:rows=600", *fast, "--out", out
        )
        for folder in (Path(out), _PUBLISHED):
            seconds, _ = timed(partial(_erasebench, "leaderboard", folder), 7)
            cells = len(read_results([folder]))
            print_ratio(f"Importing torch and a leaderboard of {cells} cells", torch, seconds)


def jobs() -> None:
    suite = ["run", "--suite=continuous", "--dataset=crimes"]
    seconds, scores = [], []
    for count in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            seconds.append(timed(partial(_erasebench, *suite, "--jobs", count, "--out", out))[0])
            results = read_results([Path(out)])
        scores.append([s.value for each in results for s in each.scores if s.name != "fit-seconds"])
    same = "equal" if scores[0] == scores[1] else "NOT equal"
    detail = f"The {len(scores[0])} scores are {same}."
    print_ratio(f"One job and two, {len(results)} cells", seconds[0], seconds[1], detail)


def first_runs() -> None:
    """Downloads and encodings count only if the cache lacks them."""
    for suite in ("categorical", "continuous", "vector", "confounders", "inside"):
        with tempfile.TemporaryDirectory() as out:
            run = partial(_erasebench, "run", "--suite", suite, "--out", out)
            print(f"{suite}: {timed(run)[0]:.0f} s, and {timed(run)[0]:.1f} s when run again.")


if __name__ == "__main__":
    run_chosen({"start_up": start_up, "jobs": jobs, "first_runs": first_runs})
