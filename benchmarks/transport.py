"""Measure the eraser `transport` where no suite does: python -m benchmarks.transport [NAME ...]"""

import tempfile

import numpy as np

import erasebench
from benchmarks.timing import run_benchmarks, time_call
from erasebench.evaluation.machine import limited_threads
from erasebench_plugins.datasets.minilm_words import MiniLMWords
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


def time_fit() -> None:
    """Time fitting on 10,000 word vectors and erasing them, with two threads."""
    data = MiniLMWords(per_class=5000).load()
    X = data.X[:, :300]
    eraser = erasebench.eraser("transport", random_state=0)
    with limited_threads(2):
        fit_seconds, _ = time_call(lambda: eraser.fit(X, concept=data.concepts["gender"]))
        transform_seconds, _ = time_call(lambda: eraser.transform(X))
    print(
        f"10,000 x 300, two threads: fit {fit_seconds:.0f} s, transform {transform_seconds:.0f} s."
    )


if __name__ == "__main__":
    run_benchmarks({"affine": score_after_affine_maps, "fit": time_fit})
