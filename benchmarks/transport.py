"""Measure the eraser `transport` where no suite does: python -m benchmarks.transport [NAME ...]"""

import tempfile

import numpy as np

import erasebench
from benchmarks.timing import run_benchmarks
from erasebench_plugins.datasets.synthetic import Synthetic
from erasebench_plugins.types import Array


def score_after_affine_maps() -> None:
    """Print the mean leakage and retention on `synthetic` after three random affine maps.

    Without such a map, standardising each row would be enough to erase that dataset's concept.
    """
    data = Synthetic().load()
    width = data.X.shape[1]
    scores = []
    for seed in (1, 2, 3):
        rng = np.random.default_rng(seed)
        X: Array = data.X @ rng.normal(size=(width, width)) + 5 * rng.normal(size=width)
        with tempfile.TemporaryDirectory() as out:
            frame = erasebench.run(
                data=X,
                concept=data.concepts["a"],
                erasers=["transport"],
                metrics=["leakage", "retention"],
                out=out,
            )
        scores.append(frame.set_index("eraser").loc[["transport"], ["leakage", "retention"]])
    leakage, retention = np.mean(scores, axis=(0, 1))
    print(f"Mean of three maps: leakage {leakage:.3f}, retention {retention:.3f}.")


if __name__ == "__main__":
    run_benchmarks({"affine": score_after_affine_maps})
