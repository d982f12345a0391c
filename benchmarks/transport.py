"""Two figures of `transport` that no suite gives: python -m benchmarks.transport [NAME ...]"""

import tempfile

import numpy as np

import erasebench
from benchmarks.timing import run_chosen, timed
from erasebench.evaluation.machine import limited_threads
from erasebench_plugins.datasets.minilm_words import MiniLMWords
from erasebench_plugins.datasets.synthetic import Synthetic
from erasebench_plugins.types import Array


def affine() -> None:
    """`synthetic` after a random affine map, which defeats standardising each row."""
    data, found = Synthetic().load(), []
    for seed in (1, 2, 3):
        rng, width = np.random.default_rng(seed), data.X.shape[1]
        X: Array = data.X @ rng.normal(size=(width, width)) + 5 * rng.normal(size=width)
        with tempfile.TemporaryDirectory() as out:
            frame = erasebench.run(
                data=X,
                concept=data.concepts["a"],
                erasers=["transport"],
                metrics=["leakage", "retention"],
                out=out,
            )
        found.append(frame.set_index("eraser").loc[["transport"], ["leakage", "retention"]])
    leakage, retention = np.mean(found, axis=(0, 1))
    print(f"Mean of three maps: leakage {leakage:.3f}, retention {retention:.3f}.")


def fit() -> None:
    data = MiniLMWords(per_class=5000).load()
    X, eraser = data.X[:, :300], erasebench.eraser("transport", random_state=0)
    with limited_threads(2):
        seconds, _ = timed(lambda: eraser.fit(X, concept=data.concepts["gender"]))
        print(f"10,000 x 300, two threads: fit {seconds:.0f} s, ", end="")
        print(f"transform {timed(lambda: eraser.transform(X))[0]:.0f} s.")


if __name__ == "__main__":
    run_chosen({"affine": affine, "fit": fit})
