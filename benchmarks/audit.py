"""Time leakage and retention for one cell: python benchmarks/audit.py [ROWS WIDTH]"""

import resource
import sys
import time

import numpy as np

import erasebench
from erasebench.contracts.metric import Part
from erasebench.evaluation.machine import limited_threads, warm_up
from erasebench.registry import Registry


def main(rows: int = 10_000, width: int = 300) -> None:
    registry, rng = Registry(), np.random.default_rng(0)
    causes = rng.uniform(size=(rows, 4))
    concepts = {
        "two classes": causes[:, 0] > 0.5,
        "four classes": (4 * causes[:, 0]).astype(int),
        "continuous": causes[:, 0],
        "vector of four": causes,
    }
    # Like the output of a linear eraser: the concept is left in the spread of some directions.
    Z = rng.normal(size=(rows, width))
    Z[:, :40] *= 0.7 + 0.6 * causes.repeat(10, axis=1)
    Z = (Z @ np.linalg.qr(rng.normal(size=(width, width))).Q).astype(np.float32)
    X = Z + (causes @ rng.normal(size=(4, width))).astype(np.float32)
    warm_up()
    for name, labels in concepts.items():
        concept = erasebench.Concept(labels)
        train, holdout, test = (
            Part(X=X[part], Z=Z[part], concept=concept[part], task=None)
            for part in np.split(np.arange(rows), [rows // 2, 3 * rows // 4])
        )
        evaluation = erasebench.Evaluation(
            train=train,
            holdout=holdout,
            test=test,
            transform=np.copy,
            vocabulary=None,
            fit_seconds=0,
            seed=0,
            device="cpu",
            attackers={
                each.name: each.item() for each in registry.all("attacker") if each.built_in
            },
        )
        times = (_timed(registry, metric, evaluation) for metric in ("leakage", "retention"))
        print(f"{name}: {', '.join(times)}")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


def _timed(registry: Registry, metric: str, evaluation: erasebench.Evaluation) -> str:
    with limited_threads(1):
        start = time.perf_counter()
        value = registry.get("metric", metric).item().score(evaluation).value
    return f"{metric} {value:.2f} in {time.perf_counter() - start:.1f} s"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
