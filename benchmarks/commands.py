"""Time whole commands by the clock, on all cores: python -m benchmarks.commands [NAME ...]"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks.interfaces.inputs import embeddings, table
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


def time_first_command() -> None:
    """Time the README's first command offline, with an empty cache and no data."""
    with tempfile.TemporaryDirectory() as folder:
        offline = {"ERASEBENCH_OFFLINE": "1", "ERASEBENCH_CACHE": folder, "ERASEBENCH_DATA": ""}
        command = partial(_run_erasebench, "run", "--suite=categorical", "--out", f"{folder}/out")
        with mock.patch.dict(os.environ, offline):
            seconds, _ = time_call(command)
    print(f"The first command, offline: {seconds:.0f} s.")


def time_search() -> None:
    """Time `fit --max-leakage 0.1` on 30,000 made-up rows of 384 columns."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "rows.parquet")
        table(*embeddings(30_000, 384, seed=0)).to_parquet(data)
        flags = ["--concept=label", "--max-leakage=0.1", "--out", Path(folder, "eraser")]
        seconds, _ = time_call(partial(_run_erasebench, "fit", "--data", data, *flags))
    print(f"The search on 30,000 x 384, with its last audit: {seconds:.0f} s.")


if __name__ == "__main__":
    run_benchmarks(
        {
            "jobs": time_jobs,
            "first_runs": time_first_runs,
            "first_command": time_first_command,
            "search": time_search,
        }
    )
