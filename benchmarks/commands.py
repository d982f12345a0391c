"""Time whole commands: python -m benchmarks.commands [NAME ...]"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import print_ratio, run_benchmarks, time_call
from erasebench.results.packs import read_results


def _run_erasebench(*arguments: object) -> None:
    """Run an erasebench command in a new process, and discard its output."""
    command = [sys.executable, "-m", "erasebench", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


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
    run_benchmarks({"jobs": time_jobs, "first_runs": time_first_runs})
