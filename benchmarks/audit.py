"""Time the metrics leakage and retention: python benchmarks/audit.py [ROWS WIDTH]

They score one made-up output of an eraser, once for each of four concepts.
"""

import resource
import sys
import time

import numpy as np

import erasebench
from erasebench.contracts.metric import Part
from erasebench.evaluation.machine import limited_threads, warm_up
from erasebench.registry import Registry
from erasebench_plugins.types import Array


def main(n_rows: int = 10_000, width: int = 300) -> None:
    """Print both metrics' values and times for each concept, and then the peak memory."""
    registry = Registry()
    rng = np.random.default_rng(0)
    causes = rng.uniform(size=(n_rows, 4))
    concepts = {
        "two classes": causes[:, 0] > 0.5,
        "four classes": (4 * causes[:, 0]).astype(int),
        "continuous": causes[:, 0],
        "vector of four": causes,
    }
    # Like the output of a linear eraser: the concept is left in the spread of some directions.
    Z = rng.normal(size=(n_rows, width))
    Z[:, :40] *= 0.7 + 0.6 * causes.repeat(10, axis=1)
    rotation = np.linalg.qr(rng.normal(size=(width, width))).Q
    Z = (Z @ rotation).astype(np.float32)
    X = Z + (causes @ rng.normal(size=(4, width))).astype(np.float32)

    warm_up()
    for name, labels in concepts.items():
        evaluation = _build_evaluation(registry, X, Z, erasebench.Concept(labels))
        timings = [
            _time_metric(registry, metric, evaluation) for metric in ("leakage", "retention")
        ]
        print(f"{name}: {', '.join(timings)}")
    peak_kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory: {peak_kibibytes / 2**20:.1f} GB")


def _build_evaluation(
    registry: Registry, X: Array, Z: Array, concept: erasebench.Concept
) -> erasebench.Evaluation:
    """Return what a metric is given, with the rows split 50/25/25 and every built-in attacker."""
    n_rows = len(X)
    train, validation, test = (
        Part(X=X[rows], Z=Z[rows], concept=concept[rows], task=None)
        for rows in np.split(np.arange(n_rows), [n_rows // 2, 3 * n_rows // 4])
    )
    attackers = {offer.name: offer.item() for offer in registry.all("attacker") if offer.built_in}
    return erasebench.Evaluation(
        train=train,
        holdout=validation,
        test=test,
        transform=np.copy,
        vocabulary=None,
        fit_seconds=0,
        seed=0,
        device="cpu",
        attackers=attackers,
    )


def _time_metric(registry: Registry, metric: str, evaluation: erasebench.Evaluation) -> str:
    """Run the named metric on one thread, and return its value and time as text."""
    with limited_threads(1):
        start = time.perf_counter()
        value = registry.get("metric", metric).item().score(evaluation).value
    return f"{metric} {value:.2f} in {time.perf_counter() - start:.1f} s"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
