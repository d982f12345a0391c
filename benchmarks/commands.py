"""Time whole commands: python -m benchmarks.commands [NAME ...]"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import print_ratio, run_benchmarks, time_call
from erasebench.results.packs import read_results

_PUBLISHED_RESULTS = Path(__file__).parents[1] / "leaderboards" / "categorical"
_FAST_ERASERS = ("random", "leace", "inlp", "pca", "noise")
_REPEATS = 7


def _run_python(*arguments: object) -> None:
    """Run Python in a new process, and discard its output."""
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def _run_erasebench(*arguments: object) -> None:
    """Run an erasebench command in a new process, and discard its output."""
    _run_python("-m", "erasebench", *arguments)


def time_start_up() -> None:
    """Compare the times of `--help` and of two leaderboards with the time to import torch."""
    torch_seconds, _ = time_call(lambda: _run_python("-c", "import torch"), _REPEATS)
    help_seconds, _ = time_call(lambda: _run_erasebench("--help"), _REPEATS)
    print_ratio("Importing torch and --help", torch_seconds, help_seconds)

    with tempfile.TemporaryDirectory() as out:
        eraser_flags = [f"--eraser={name}" for name in _FAST_ERASERS]
        run = ["run", "--suite=vector", "--dataset=synthetic-vector:rows=600", *eraser_flags]
        _run_erasebench(*run, "--out", out)
        for folder in (Path(out), _PUBLISHED_RESULTS):
            seconds, _ = time_call(partial(_run_erasebench, "leaderboard", folder), _REPEATS)
            n_cells = len(read_results([folder]))
            title = f"Importing torch and a leaderboard of {n_cells} cells"
            print_ratio(title, torch_seconds, seconds)


def time_jobs() -> None:
    """Time the same run with one job and with two, and say whether the scores are equal."""
    run = ["run", "--suite=continuous", "--dataset=crimes"]
    seconds = {}
    values: dict[int, list[float | None]] = {1: [], 2: []}
    for jobs in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            command = partial(_run_erasebench, *run, "--jobs", jobs, "--out", out)
            seconds[jobs], _ = time_call(command)
            results = read_results([Path(out)])
        for result in results:
            values[jobs] += [score.value for score in result.scores if score.name != "fit-seconds"]

    comparison = "equal" if values[1] == values[2] else "NOT equal"
    detail = f"The {len(values[1])} scores are {comparison}."
    print_ratio(f"One job and two, {len(results)} cells", seconds[1], seconds[2], detail)


def time_first_runs() -> None:
    """Time each suite in an empty folder, and then again with its results in place.

    Downloads and encodings count only if the cache lacks them.
    """
    for suite in ("categorical", "continuous", "vector", "confounders", "inside"):
        with tempfile.TemporaryDirectory() as out:
            command = partial(_run_erasebench, "run", "--suite", suite, "--out", out)
            first_seconds, _ = time_call(command)
            second_seconds, _ = time_call(command)
            print(f"{suite}: {first_seconds:.0f} s, and {second_seconds:.1f} s when run again.")


if __name__ == "__main__":
    run_benchmarks({"start_up": time_start_up, "jobs": time_jobs, "first_runs": time_first_runs})
