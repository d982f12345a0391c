"""Time our methods beside plain ones: python -m benchmarks.speed [NAME ...]

A plain method is a baseline in `benchmarks/plain/`, which follows the published recipe. The
quality of both results is printed too, to show whether the speed costs any.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import erasebench
from benchmarks.plain import alignment as plain_alignment
from benchmarks.plain import inlp as plain_inlp
from benchmarks.plain import kram as plain_kram
from benchmarks.plain import rlace as plain_rlace
from benchmarks.timing import print_ratio, run_benchmarks, time_call
from erasebench.protocol.split import split_rows
from erasebench_plugins.datasets.glove_spacy import Glove840B
from erasebench_plugins.datasets.minilm_words import MiniLMWords
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.numerics.scaling import standardise_jointly
from erasebench_plugins.types import Array

#: A function from rows to erased rows.
Erase = Callable[[Array], Array]
#: Chosen on validation rows, as a short schedule that does as well as the authors' 50 epochs.
SHORT_KRAM = {"epochs": 12, "learning_rate": 1.5e-3, "lam": 0.7}
#: RLACE's authors stop once a new classifier's accuracy is this close to the majority's share.
_RLACE_TOLERANCE = 0.0015


class KRaMFigures(NamedTuple):
    """The time that a fit of KRaM took, and the quality of its output on the test rows."""

    seconds: float
    probe_accuracy: float
    a_k: float


def time_a_k() -> None:
    """Time the metric A_k beside a version with a k-d tree."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8000, 300), dtype=np.float32)
    Z = X + rng.standard_normal(X.shape, dtype=np.float32)
    plain_seconds, plain_value = time_call(lambda: plain_alignment.alignment(X, Z, 4000))
    our_seconds, our_value = time_call(lambda: alignment(X, Z, 4000), repeats=5)
    values = f"Values: {plain_value:.10f} and {our_value:.10f}."
    print_ratio("A_k, 8,000 x 300", plain_seconds, our_seconds, values)


def time_kram() -> None:
    """Time our default and short schedules of KRaM beside the authors', over three seeds."""
    data = MiniLMWords().load()
    runs = [_fit_kram_schedules(data, seed) for seed in range(3)]
    means = {name: KRaMFigures(*np.mean([run[name] for run in runs], axis=0)) for name in runs[0]}
    plain = means.pop("plain")
    for name, ours in means.items():
        quality = (
            f"Probe: {plain.probe_accuracy:.1%}, {ours.probe_accuracy:.1%}. "
            f"A_k: {plain.a_k:.3f}, {ours.a_k:.3f}."
        )
        title = f"KRaM's {name} schedule, minilm-words, mean of 3 seeds"
        print_ratio(title, plain.seconds, ours.seconds, quality)


def _fit_kram_schedules(data: erasebench.Data, seed: int) -> dict[str, KRaMFigures]:
    """Fit the "plain", "default" and "short" KRaM on one split, and return the figures of each."""
    concept = data.concepts["gender"]
    split = split_rows(data, concept, MiniLMWords.name, seed)
    X_train = data.X[split.train]
    X_test = data.X[split.test]
    train_labels = concept.values[split.train]
    test_labels = concept.values[split.test]

    torch.manual_seed(seed)
    fits = {"plain": time_call(partial(plain_kram.fit, X_train, train_labels, lam=0.5, epochs=50))}
    for name, settings in (("default", {}), ("short", SHORT_KRAM)):
        eraser = erasebench.eraser("kram", **settings, random_state=seed)
        seconds, _ = time_call(partial(eraser.fit, X_train, concept=concept[split.train]))
        fits[name] = (seconds, eraser.transform)

    figures = {}
    for name, (seconds, erase) in fits.items():
        Z_test = erase(X_test)
        probe = MLPClassifier(max_iter=20, random_state=seed).fit(erase(X_train), train_labels)
        accuracy = probe.score(Z_test, test_labels)
        figures[name] = KRaMFigures(seconds, accuracy, alignment(X_test, Z_test, len(Z_test) // 2))
    return figures


def time_inlp() -> None:
    """Time 35 rounds of INLP beside a version that trains a LinearSVC in each round."""
    words = GenderedWords(MiniLMWords(per_class=6250))
    plain_seconds, P = time_call(lambda: plain_inlp.projection(words.X, words.labels, rounds=35))
    eraser = erasebench.eraser("inlp", rounds=35)
    our_seconds, _ = time_call(lambda: eraser.fit(words.X, concept=words.concept), repeats=5)
    quality = words.compare_quality(P, eraser.transform)
    print_ratio("INLP, 35 rounds, 10,000 x 300", plain_seconds, our_seconds, quality)


def time_rlace() -> None:
    """Time both of our RLACE solvers beside one that decomposes a whole matrix in each step.

    The baseline stops by its authors' rule, or else after 5,000 steps, which is where their code
    stops on such rows.
    """
    words = GenderedWords(Glove840B())
    start = time.perf_counter()
    torch.manual_seed(0)
    for best in plain_rlace.train(words.X, words.labels, steps=5000):
        if best.accuracy <= words.majority_share + _RLACE_TOLERANCE:
            break
    plain_seconds = time.perf_counter() - start
    print(f"The baseline took {best.steps_taken:,} steps.")

    for name in ("rlace", "rlace-sgd"):
        eraser = erasebench.eraser(name, random_state=0)
        our_seconds, _ = time_call(partial(eraser.fit, words.X, concept=words.concept))
        quality = words.compare_quality(best.projection, eraser.transform)
        print_ratio(f"{name}, 10,000 x 300", plain_seconds, our_seconds, quality)


class GenderedWords:
    """The first 300 columns of a dataset's male and female words.

    `X`, `labels` and `concept` are 10,000 train rows. Another 2,500 rows are kept for testing.
    """

    def __init__(self, dataset: erasebench.Dataset) -> None:
        data = dataset.load()
        codes = data.concepts["gender"].values
        gendered_rows = np.flatnonzero(codes < 2)  # Neutral words have the last code.
        rows = np.random.default_rng(0).permutation(gendered_rows)[:12_500]
        # At the scale that our erasers choose for themselves, so both solve the same problem.
        self.X, self._X_test = np.split(standardise_jointly(data.X[rows, :300]), [10_000])
        self.labels, self._test_labels = np.split(codes[rows], [10_000])
        self.concept = erasebench.Concept(self.labels)
        self.majority_share = np.bincount(self.labels).max() / len(self.labels)

    def compare_quality(self, P: Array, ours: Erase) -> str:
        """Describe the quality of the baseline's projection `P`, and that of our eraser."""
        plain_quality = self._describe_quality(lambda rows: rows @ P)
        return f"Plain: {plain_quality}. Ours: {self._describe_quality(ours)}."

    def _describe_quality(self, erase: Erase) -> str:
        """Describe a linear probe's accuracy on the erased rows, and their matrix rank."""
        Z = erase(self.X)
        probe = LogisticRegression(max_iter=1000).fit(Z, self.labels)
        train_accuracy = probe.score(Z, self.labels)
        test_accuracy = probe.score(erase(self._X_test), self._test_labels)
        matrix_rank = np.linalg.matrix_rank(Z, rtol=1e-5)
        return (
            f"linear probe {train_accuracy:.1%} on train rows and {test_accuracy:.1%} on test "
            f"rows, matrix rank {matrix_rank}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # The paper's probe stops at 20 epochs.
    run_benchmarks(
        {
            "a_k": time_a_k,
            "kram": time_kram,
            "inlp": time_inlp,
            "rlace": time_rlace,
        }
    )
