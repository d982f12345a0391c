"""Measure the peak memory of the largest jobs: python -m benchmarks.memory [NAME ...]

All rows are made up.
"""

import multiprocessing
import resource
import tempfile
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np

import erasebench
from benchmarks.interfaces.inputs import embeddings, table
from benchmarks.timing import run_benchmarks, time_call
from erasebench.contracts.metric import Part
from erasebench.evaluation.machine import limited_threads
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.metrics.match import Match, RecallAcross
from erasebench_plugins.metrics.mixing import Mixing
from erasebench_plugins.metrics.task_ari import TaskARI

_CLOSED_FORM_ERASERS = (
    "leace",
    "oracle-leace",
    "quadratic-leace",
    "mean-projection",
    "splince",
    "pca",
)
_LARGEST_SUITE = """
concept_kind: vector
datasets: [synthetic-vector]
erasers: [kram]
metrics: [leakage, retention]
"""


def compute_a_k() -> str:
    """Compute the exact A_k of 100,000 rows on all cores, and describe the result."""
    rng = np.random.default_rng(0)
    X, Z = rng.standard_normal((2, 100_000, 300), dtype=np.float32)
    Z += X
    with limited_threads(joblib.cpu_count()):
        return f"Exact A_k, 100,000 x 300: {alignment(X, Z, 50_000):.4f}"


def compute_matching() -> str:
    """Score 100,000 test rows by the metrics that compare across classes, and describe that."""
    rng = np.random.default_rng(0)
    n_rows = 100_000
    concept = erasebench.Concept(rng.integers(4, size=n_rows))
    task = erasebench.Concept(rng.integers(20, size=n_rows))
    Z = rng.standard_normal((n_rows, 384), dtype=np.float32)
    test = Part(X=Z, Z=Z, concept=concept, task=task)
    evaluation = erasebench.Evaluation(
        train=test,
        holdout=test,
        test=test,
        transform=np.copy,
        vocabulary=None,
        fit_seconds=0,
        seed=0,
        device="cpu",
    )
    with limited_threads(1):
        values = [metric.score(evaluation).value for metric in (Match(), Mixing(), RecallAcross())]
        TaskARI().score(evaluation)
    return f"Match, mixing, recall@1 and ARI, 100,000 x 384 test rows: {np.round(values, 2)}"


def run_largest_job() -> str:
    """Fit and audit KRaM on data the size of the KRaM paper's Jigsaw, and describe the result.

    It trains for one epoch. Further epochs would take time, and no memory.
    """
    rng = np.random.default_rng(0)
    ratings = rng.uniform(size=(106_000, 8))
    X = rng.standard_normal((len(ratings), 1536), dtype=np.float32)
    X[:, :8] += 5 * ratings
    with tempfile.TemporaryDirectory() as out:
        suite = Path(out, "largest.yaml")
        suite.write_text(_LARGEST_SUITE)
        [row] = erasebench.run(
            suite,
            data=X,
            concept=ratings,
            erasers=["kram:epochs=1"],
            # This profile puts no cap on the rows. The attackers keep their default sizes.
            profile="full",
            seeds=1,
            threads=joblib.cpu_count(),
            out=out,
        ).itertuples()
    return f"KRaM for one epoch and the audit, 106,000 x 1,536, 8 ratings: {row.status}"


def fit_on_mapped_file() -> None:
    """Print how much each closed-form eraser allocates when it fits on a memory-mapped file.

    Pages of the file do not count, since the system drops them when it needs the room.
    """
    rng = np.random.default_rng(0)
    labels, task = rng.integers(2, size=(2, 400_000))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.npy")
        np.save(path, rng.standard_normal((len(labels), 256), dtype=np.float32))
        X = np.load(path, mmap_mode="r")
        for name in _CLOSED_FORM_ERASERS:
            eraser = erasebench.eraser(name)
            tracemalloc.start()
            eraser.fit(X, task, concept=erasebench.Concept(labels))
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            print(f"{name} on a file of {X.nbytes / 1e6:.0f} MB: {peak / 1e6:.0f} MB allocated.")


def apply_to_csv(n_rows: int) -> str:
    """Erase a CSV file of 128 columns with LEACE. The file repeats 10,000 rows."""
    frame = table(*embeddings(10_000, 128, seed=0))
    eraser = erasebench.eraser("leace").fit(frame, concept="label")  # type: ignore[arg-type]
    header, rows = frame.to_csv(index=False).split("\n", maxsplit=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        with path.open("w", encoding="utf-8") as file:
            file.writelines([header, "\n", *[rows] * (n_rows // len(frame))])
        count = erasebench.apply(eraser, path, Path(folder, "erased.csv"))
    return f"apply on {count:,} x 128"


def fit_transport(n_rows: int) -> str:
    """Fit `transport` on rows of 384 columns, and erase them."""
    X, concept = embeddings(n_rows, 384, seed=0)
    erasebench.eraser("transport", random_state=0).fit_transform(X, concept=concept)
    return f"transport on {n_rows:,} x 384"


def _measure_tenfold(work: Callable[[int], str], n_rows: int) -> None:
    """Print the cost of some work on so many rows, and on ten times as many."""
    for count in (n_rows, 10 * n_rows):
        _measure_in_new_process(partial(work, count))


def _measure_in_new_process(work: Callable[[], str]) -> None:
    """Run `work` in a process of its own, so that no earlier peak counts, and print its cost."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(pool.submit(_measure, work).result())


def _measure(work: Callable[[], str]) -> str:
    """Run `work`, and return its description with the process's peak memory and the time."""
    seconds, description = time_call(work)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{description}. {peak_bytes / 1e9:.2f} GB for the whole process, {seconds:.0f} s."


if __name__ == "__main__":
    run_benchmarks(
        {
            "a_k": partial(_measure_in_new_process, compute_a_k),
            "matching": partial(_measure_in_new_process, compute_matching),
            "largest_job": partial(_measure_in_new_process, run_largest_job),
            "apply": partial(_measure_tenfold, apply_to_csv, 100_000),
            "transport": partial(_measure_tenfold, fit_transport, 13_500),
            "mapped": fit_on_mapped_file,
        }
    )
