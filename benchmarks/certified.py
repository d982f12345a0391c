"""Measure `certified-task` on validation rows: python -m benchmarks.certified [NAME ...]

No test row is used, so these figures may guide a change.
"""

import time

import numpy as np
import pandas as pd

import erasebench
from benchmarks.timing import run_benchmarks
from erasebench.evaluation.machine import limited_threads
from erasebench.protocol.split import split_rows
from erasebench_plugins.datasets.adult import Adult
from erasebench_plugins.datasets.happydb import HappyDB
from erasebench_plugins.metrics.bounds.counting import number_equal_rows

_SLACKS = (0.0, 0.02, 0.04, 1.0)
_MOST_ROWS = 30_000


def measure(dataset: erasebench.Dataset) -> None:
    """Print the accuracy, the counted leakage and the time of two codes, at several slacks."""
    data = dataset.load()
    assert data.task is not None  # Both datasets have one.
    concept = data.concepts[next(iter(dataset.concepts))]
    train, validation, _ = split_rows(data, concept, dataset.name, 0, _MOST_ROWS)
    task = data.task.values
    for slack in _SLACKS:
        eraser = erasebench.eraser("certified-task", codes=2, slack=slack, random_state=0)
        start = time.process_time()
        with limited_threads(1):
            eraser.fit(data.X[train], task[train], concept=concept[train])
        seconds = time.process_time() - start

        codes = number_equal_rows(eraser.transform(data.X[np.concatenate([train, validation])]))
        train_codes, new_codes = np.split(codes, [len(train)])
        guesses = pd.crosstab(train_codes, task[train]).idxmax(axis=1).to_numpy()[new_codes]
        shares = pd.crosstab(new_codes, concept.values[validation], normalize="columns")
        print(
            f"{dataset.name}, slack {slack}: accuracy {np.mean(guesses == task[validation]):.1%}, "
            f"counted leakage {shares.max(axis=1).sum() - 1:.3f}, {seconds:.1f} CPU seconds."
        )


def measure_adult() -> None:
    """Hide sex, and keep income."""
    measure(Adult())


def measure_happydb() -> None:
    """Hide parenthood, and keep whether a moment involves other people."""
    measure(HappyDB())


if __name__ == "__main__":
    run_benchmarks({"adult": measure_adult, "happydb": measure_happydb})
