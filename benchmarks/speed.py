"""Time our methods beside plain ones: python -m benchmarks.speed [NAME ...]"""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from concept_erasure import LeaceEraser
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import erasebench
from benchmarks.plain import alignment as plain_alignment
from benchmarks.plain import inlp as plain_inlp
from benchmarks.plain import kram as plain_kram
from benchmarks.plain import rlace as plain_rlace
from benchmarks.timing import print_ratio, run_chosen, timed
from erasebench.protocol.split import split_rows
from erasebench_plugins.datasets.glove import Glove840B
from erasebench_plugins.datasets.minilm_words import MiniLMWords
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.numerics.scaling import standardised
from erasebench_plugins.types import Array

Erase = Callable[[Array], Array]
# Chosen on holdout rows, as a short schedule that does as well as the authors' 50 epochs.
SHORT_KRAM = {"epochs": 12, "learning_rate": 1.5e-3, "lam": 0.7}


def a_k() -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8000, 300), dtype=np.float32)
    Z = X + rng.standard_normal(X.shape, dtype=np.float32)
    slow, expected = timed(lambda: plain_alignment.alignment(X, Z, 4000))
    fast, value = timed(lambda: alignment(X, Z, 4000), 5)
    print_ratio("A_k, 8,000 x 300", slow, fast, f"Values: {expected:.10f} and {value:.10f}.")


def kram() -> None:
    data = MiniLMWords().load()
    concept = data.concepts["gender"]
    found: dict[str, list[tuple[float, ...]]] = {"plain": [], "default": [], "short": []}
    for seed in range(3):
        split = split_rows(data, concept, MiniLMWords.name, seed)
        X, labels = data.X[split.train], concept.values[split.train]
        tests, truth = data.X[split.test], concept.values[split.test]
        torch.manual_seed(seed)
        fits = {"plain": timed(partial(plain_kram.fit, X, labels, lam=0.5, epochs=50))}
        for name, settings in (("default", {}), ("short", SHORT_KRAM)):
            eraser = erasebench.eraser("kram", **settings, random_state=seed)
            seconds, _ = timed(partial(eraser.fit, X, concept=concept[split.train]))
            fits[name] = seconds, eraser.transform
        for name, (seconds, erase) in fits.items():
            probe, Z = MLPClassifier(max_iter=20, random_state=seed), erase(tests)
            accuracy = probe.fit(erase(X), labels).score(Z, truth)
            found[name].append((seconds, accuracy, alignment(tests, Z, len(Z) // 2)))
    slow, *before = np.mean(found.pop("plain"), axis=0)
    for name, runs in found.items():
        fast, *after = np.mean(runs, axis=0)
        quality = f"Probe: {before[0]:.1%}, {after[0]:.1%}. A_k: {before[1]:.3f}, {after[1]:.3f}."
        print_ratio(f"KRaM's {name} schedule, minilm-words, mean of 3 seeds", slow, fast, quality)


def inlp() -> None:
    words = _Words(MiniLMWords(per_class=6250))
    slow, P = timed(lambda: plain_inlp.projection(words.X, words.labels, rounds=35))
    eraser = erasebench.eraser("inlp", rounds=35)
    fast, _ = timed(lambda: eraser.fit(words.X, concept=words.concept), 5)
    print_ratio("INLP, 35 rounds, 10,000 x 300", slow, fast, words.compare(P, eraser.transform))


def rlace() -> None:
    """The baseline stops by its authors' rule, or where their code does on such rows."""
    words, start = _Words(Glove840B()), time.perf_counter()
    torch.manual_seed(0)
    for step, P, accuracy in plain_rlace.best_so_far(words.X, words.labels, steps=5000):  # noqa: B007
        if accuracy <= words.majority + 0.0015:
            break
    slow = time.perf_counter() - start
    print(f"The baseline took {step:,} steps.")
    for name in ("rlace", "rlace-sgd"):
        eraser = erasebench.eraser(name, random_state=0)
        fast, _ = timed(partial(eraser.fit, words.X, concept=words.concept))
        print_ratio(f"{name}, 10,000 x 300", slow, fast, words.compare(P, eraser.transform))


def drop_in() -> None:
    data = MiniLMWords().load()
    eraser = erasebench.eraser("drop-in", random_state=0)
    fit, _ = timed(lambda: eraser.fit(data.X, concept=data.concepts["gender"]))
    rows = np.tile(data.X, (20, 1))
    seconds, _ = timed(lambda: eraser.transform(rows), 3)
    print(f"drop-in, {len(data.X):,} x 384: {fit:.1f} s, then {len(rows) / seconds:,.0f} rows/s.")


def leace() -> None:
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=100_000)
    X = rng.standard_normal((len(labels), 768), dtype=np.float32)
    X[labels == 1] += 0.1
    x, eraser = torch.from_numpy(X), erasebench.eraser("leace")
    slow, theirs = timed(lambda: LeaceEraser.fit(x, torch.from_numpy(labels)), 5)
    fast, _ = timed(lambda: eraser.fit(X, concept=erasebench.Concept(labels)), 5)
    gap = np.abs(theirs(x[:1000]).numpy() - eraser.transform(X[:1000])).max()
    print_ratio("LEACE, 100,000 x 768", slow, fast, f"Outputs differ by at most {gap:.0e}.")


class _Words:
    """300 columns of male and female words: 10,000 rows to fit on, and 2,500 new ones."""

    def __init__(self, dataset: erasebench.Dataset) -> None:
        data = dataset.load()
        gendered = np.flatnonzero(data.concepts["gender"].values < 2)  # Neutral words come last.
        order = np.random.default_rng(0).permutation(gendered)[:12_500]
        # At the scale that our erasers choose for themselves, so both solve the same problem.
        self.X, self._new = np.split(standardised(data.X[order, :300]), [10_000])
        self.labels, self._truth = np.split(data.concepts["gender"].values[order], [10_000])
        self.concept = erasebench.Concept(self.labels)
        self.majority = np.bincount(self.labels).max() / len(self.labels)

    def compare(self, P: Array, ours: Erase) -> str:
        return f"Plain: {self._quality(lambda rows: rows @ P)}. Ours: {self._quality(ours)}."

    def _quality(self, erase: Erase) -> str:
        Z = erase(self.X)
        probe = LogisticRegression(max_iter=1000).fit(Z, self.labels)
        seen, new = probe.score(Z, self.labels), probe.score(erase(self._new), self._truth)
        rank = np.linalg.matrix_rank(Z, rtol=1e-5)
        return f"linear probe {seen:.1%} on these rows and {new:.1%} on new ones, rank {rank}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # The paper's probe stops at 20 epochs.
    run_chosen({each.__name__: each for each in (a_k, kram, inlp, leace, rlace, drop_in)})
