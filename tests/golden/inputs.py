"""The made-up inputs on which the built-ins are measured.

No other plugin has touched them, so a change to one built-in moves only its own numbers. A case's
name says nothing about these inputs. If you change one, delete the entries that it feeds from
scores.json, and record them again.
"""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

import erasebench

WIDTH = 12


class MadeUpData(NamedTuple):
    """Rows, with a concept and a task of each kind. Both dictionaries have the kinds as keys."""

    X: np.ndarray
    concepts: dict[str, erasebench.Concept]
    tasks: dict[str, erasebench.Concept]


def make_data(n_rows):
    """Return rows whose mean and spread follow three hidden causes, and labels made from those."""
    rng = np.random.RandomState(0)  # NumPy promises that this generator's stream never changes.
    causes = rng.uniform(size=(n_rows, 3))
    X = rng.normal(size=(n_rows, WIDTH)) * np.linspace(1.5, 0.6, WIDTH)
    X[:, 3:6] *= 0.2 + 2 * causes[:, :1]
    X += 2 * causes @ rng.normal(size=(3, WIDTH))
    # Rounding gives the same bits on every machine. The erasers `random` and `noise` hash them.
    X = (np.round(X * 256) / 256).astype(np.float32)

    concepts = {
        "categorical": erasebench.Concept(np.digitize(causes[:, 0], [0.4, 0.75])),
        "binary": erasebench.Concept(causes[:, 0] > 0.6),
        "continuous": erasebench.Concept(causes[:, 0]),
        "vector": erasebench.Concept(pd.DataFrame(causes[:, :2], columns=["first", "second"])),
    }
    tasks = {
        "categorical": erasebench.Concept(causes[:, 2] + 0.3 * causes[:, 0] > 0.6),
        "continuous": erasebench.Concept(causes[:, 2]),
    }
    return MadeUpData(X, concepts, tasks)


def made_up_eraser(X):
    """Return a nonlinear function of the rows, with two columns fewer and a few wild values."""
    Z = np.tanh(X[:, 2:] / 4) * 3 + 0.3 * X[:, :-2]
    Z[::37, 1] *= 30
    return Z.astype(np.float64)


def with_twins(part):
    """Return the part with every second row moved towards the row before, as that row's twin."""
    X = part.X.copy()
    X[1::2] = (X[1::2] + X[::2]) / 2
    items = np.arange(len(X)) // 2
    return replace(part, X=X, Z=made_up_eraser(X), groups=items // 2, twins=items)


def made_up_behaviour(edit):
    """Return how a made-up model does on ten tests, with `edit` or None applied to its states.

    Each test reads the sign of one state. The model is right on an item if the edit keeps that
    sign, except that it is always wrong on very low states.
    """
    X = make_data(300).X
    states = X[:, 2:]  # There are as many as `made_up_eraser` gives.
    edited_states = states if edit is None else edit(X)
    is_right = (states > -3) & (np.sign(edited_states) == np.sign(states))
    tests = [(f"test {number}", answers) for number, answers in enumerate(is_right.T)]
    return {"targeted": dict(tests[:5]), "others": dict(tests[5:]), "losses": is_right.mean(axis=1)}


def embed_at_random(texts):
    """Return a random vector for each text, which depends on that text alone."""
    seeds = [zlib.crc32(text.encode()) for text in texts]
    return np.array([np.random.RandomState(seed).normal(size=WIDTH) for seed in seeds])


class LeastSquaresAttacker(erasebench.Attacker):
    """An attacker that fits a polynomial of each column by least squares.

    Metrics are measured with this, so that a change to a built-in attacker does not move the
    numbers of `leakage`.

    Args:
        view: the form of the rows that it reads, "whitened" or "standardised". It is also its name.
        degree: the highest power of each column.
    """

    def __init__(self, view, degree):
        self.name = view
        self.view = view
        self.degree = degree
        self.is_linear = degree == 1

    def guess(self, attack):
        """Fit the rows whose concept is known, and return a guess for each of the others."""
        known_rows, unknown_rows = getattr(attack, self.view)
        values = attack.concept.values
        has_classes = attack.concept.kind == "categorical"
        targets = np.eye(values.max() + 1)[values] if has_classes else values
        # The decoded view lacks some directions, and only rounding would be fitted there.
        weights = np.linalg.lstsq(self._powers(known_rows), targets, rcond=1e-5)[0]
        scores = self._powers(unknown_rows) @ weights
        return scores.argmax(axis=1) if has_classes else scores

    def _powers(self, rows):
        """Return a column of ones, and then the powers of the columns up to the degree."""
        powers = [rows**power for power in range(1, self.degree + 1)]
        return np.column_stack([np.ones(len(rows)), *powers])
