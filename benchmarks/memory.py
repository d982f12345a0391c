"""Peak memory of the largest jobs, on made-up rows: python -m benchmarks.memory [NAME ...]"""

import multiprocessing
import resource
import tempfile
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import erasebench
from benchmarks.timing import run_chosen, timed
from erasebench.contracts.metric import Part
from erasebench.evaluation.machine import limited_threads
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.metrics.match import Match, RecallAcross
from erasebench_plugins.metrics.mixing import Mixing
from erasebench_plugins.metrics.task_ari import TaskARI

_CLOSED_FORM = ("leace", "oracle-leace", "quadratic-leace", "mean-projection", "splince", "pca")
_SUITE = """
concept_kind: vector
datasets: [synthetic-vector]
erasers: [kram]
metrics: [leakage, retention]
"""


def a_k() -> str:
    rng = np.random.default_rng(0)
    X, Z = rng.standard_normal((2, 100_000, 300), dtype=np.float32)
    Z += X
    with limited_threads(joblib.cpu_count()):
        return f"Exact A_k, 100,000 x 300: {alignment(X, Z, 50_000):.4f}"


def matching() -> str:
    rng, rows = np.random.default_rng(0), 100_000
    classes, labels = (erasebench.Concept(rng.integers(n, size=rows)) for n in (4, 20))
    Z = rng.standard_normal((rows, 384), dtype=np.float32)
    test = Part(X=Z, Z=Z, concept=classes, task=labels)
    facts: Any = {"transform": np.copy, "vocabulary": None, "fit_seconds": 0, "device": "cpu"}
    evaluation = erasebench.Evaluation(train=test, holdout=test, test=test, seed=0, **facts)
    with limited_threads(1):
        found = [each().score(evaluation).value for each in (Match, Mixing, RecallAcross)]
        TaskARI().score(evaluation)
    return f"Match, mixing, recall@1 and ARI, 100,000 x 384 test rows: {np.round(found, 2)}"


def largest_job() -> str:
    """The size of the KRaM paper's Jigsaw. Further epochs would take time, and no memory."""
    rng = np.random.default_rng(0)
    ratings = rng.uniform(size=(106_000, 8))
    X = rng.standard_normal((len(ratings), 1536), dtype=np.float32)
    X[:, :8] += 5 * ratings
    with tempfile.TemporaryDirectory() as out:
        suite = Path(out, "largest.yaml")
        # The profile is for its uncapped rows. The attackers keep their default sizes.
        suite.write_text(_SUITE)
        [row] = erasebench.run(
            suite,
            data=X,
            concept=ratings,
            erasers=["kram:epochs=1"],
            profile="full",
            seeds=1,
            threads=joblib.cpu_count(),
            out=out,
        ).itertuples()
    return f"KRaM for one epoch and the audit, 106,000 x 1,536, 8 ratings: {row.status}"


def mapped() -> None:
    """Pages of the file do not count, since the system drops them when it needs the room."""
    rng = np.random.default_rng(0)
    labels, task = rng.integers(2, size=(2, 400_000))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.npy")
        np.save(path, rng.standard_normal((len(labels), 256), dtype=np.float32))
        X = np.load(path, mmap_mode="r")
        for name in _CLOSED_FORM:
            eraser = erasebench.eraser(name)
            tracemalloc.start()
            eraser.fit(X, task, concept=erasebench.Concept(labels))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{name} on a file of {X.nbytes / 1e6:.0f} MB: {peak / 1e6:.0f} MB allocated.")


def _alone(work: Callable[[], str]) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(pool.submit(_measured, work).result())


def _measured(work: Callable[[], str]) -> str:
    seconds, outcome = timed(work)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{outcome}. {peak / 1e9:.2f} GB for the whole process, {seconds:.0f} s."


if __name__ == "__main__":
    run_chosen(
        {f.__name__: partial(_alone, f) for f in (a_k, matching, largest_job)} | {"mapped": mapped}
    )
