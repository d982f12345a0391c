"""Made-up data and plugins that several test files use."""

import csv
import io
import sys
from pathlib import Path

import numpy as np

import erasebench
from erasebench.contracts.metric import Part

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "erasebench"]

TOY_PLUGIN = """
import numpy as np
import erasebench

class Blobs(erasebench.Dataset):
    name = "blobs"
    concepts = {"side": "categorical"}

    def __init__(self, rows: int = 200, shift: float = 4.0):
        self.rows, self.shift = rows, shift

    def load(self):
        X = np.random.default_rng(0).normal(size=(self.rows, 6))
        right = np.arange(self.rows) >= self.rows // 2
        X[:, 0] += self.shift * right
        return erasebench.Data(X, {"side": np.where(right, "right", "left")}, task=X[:, 1] > 0)

@erasebench.hookimpl
def erasebench_datasets():
    return [Blobs]
"""

TOY_SUITE = """
concept_kind: categorical
control: original
datasets: [blobs]
erasers: [random, leace, inlp]
metrics: [alignment, rank, fit-seconds]
"""

ODD = "<img src=x onerror=alert(1)> $a$ & 5%"
RANKED_SUITE = """
concept_kind: categorical
control: original
datasets: [blobs, blobs: {shift: 3}]
erasers: [random, leace, inlp, pca, oracle-leace, "kram:epochs=2"]
metrics: [leakage, retention, rank]
attackers: [linear]
ranking: {leakage: leakage, retention: retention}
"""

PAPER_SUITE = """
name: toy
concept_kind: categorical
control: original
datasets: [absent, blobs, twin]
erasers: [random, leace, inlp]
metrics: [leakage, retention, alignment, rank, fit-seconds]
attackers: [linear]
ranking: {leakage: leakage, retention: retention}
paper:
  name: a made-up paper
  citation: A. Writer 2020. Made Up. Nowhere.
  tables:
    - name: Table 1
      caption: the main one
      columns: {absent: [alignment, rank], twin: [alignment]}
      rows: {original: Raw, inlp: Nullspace, kram: Unrun, leace: Closed form}
    - {name: Table 2, caption: a further one, columns: {absent: [rank]}, rows: {leace: Closed form}}
  metrics:
    alignment: {heading: Near, best: highest}
    rank: {heading: Dim, best: highest, format: .0f}
  datasets:
    twin: {heading: Other}
    absent:
      heading: Real
      stand_ins: [blobs]
      metrics: [alignment, rank]
      erasers: {original: [1, 9], inlp: [0.5, ~], leace: [0.11, 7]}
"""

# The example of the plugin contract, as the design gives it.
CENTRE = '''
import numpy as np
import erasebench


class Centre(erasebench.Eraser):
    """Project out the direction in which the concept shifts the mean."""

    name = "centre"
    concept_kinds = {"categorical", "continuous"}

    def __init__(self, strength: float = 1.0):
        self.strength = strength

    def fit(self, X, y=None, *, concept):
        a = concept.values.astype(float)
        direction = (a - a.mean()) @ X
        self.direction_ = direction / np.linalg.norm(direction)
        return self

    def transform(self, X):
        return X - self.strength * np.outer(X @ self.direction_, self.direction_)


@erasebench.hookimpl
def erasebench_erasers():
    return [Centre]
'''


def eraser_plugin(name, *, fit="pass", transform="return X", members="pass"):
    """The source of a plugin whose eraser adds its name to `fits.log` whenever it fits."""
    return f"""
import os, sys, time
import numpy as np
import erasebench

class Mine(erasebench.Eraser):
    name = {name!r}
    concept_kinds = {{"categorical"}}
    {members}

    def fit(self, X, y=None, *, concept):
        with open("fits.log", "a", encoding="utf-8") as log:
            print(self.name, file=log)
        {fit}
        return self

    def transform(self, X, concept=None):
        {transform}

@erasebench.hookimpl
def erasebench_erasers():
    return [Mine]
"""


def fits():
    log = Path("fits.log")
    return log.read_text(encoding="utf-8").splitlines() if log.exists() else []


def score_rows(folder="erasebench-out"):
    with Path(folder, "scores.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def values(folder="erasebench-out"):
    """Every score but the timings, by dataset, eraser, seed and metric."""
    return {
        (row["dataset"], row["eraser"], int(row["seed"]), row["metric"]): float(row["value"])
        for row in score_rows(folder)
        if row["status"] == "ok" and row["metric"] != "fit-seconds"
    }


def sheet(cli, *arguments):
    """The rows of `leaderboard --format csv`."""
    text = cli("leaderboard", *arguments, "--format=csv").stdout
    return list(csv.DictReader(io.StringIO(text)))


def column(rows, name):
    return {row["eraser"]: row[name] for row in rows}


def flowed(output):
    """Terminal output with its wrapped lines joined."""
    return " ".join(output.split())


def blobs(rows=400, width=8, classes=2, shift=3.0, seed=0):
    """Correlated Gaussian classes that differ in their means."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % classes)
    means = shift * np.linalg.qr(rng.normal(size=(width, width))).Q[:classes]
    mixing = np.eye(width) + 0.3 * rng.normal(size=(width, width)) / np.sqrt(width)
    return (rng.normal(size=(rows, width)) + means[labels]) @ mixing + 1, labels


def evaluation(X, Z, labels, **overrides):
    """The first half of the rows is for training, and the second for holdout and test."""
    concept = erasebench.Concept(labels)
    train, test = (
        Part(X=X[rows], Z=Z[rows], concept=concept[rows], task=None)
        for rows in np.array_split(np.arange(len(X)), 2)
    )
    rest = {"transform": np.copy, "vocabulary": None, "fit_seconds": 0, "seed": 0, "device": "cpu"}
    return erasebench.Evaluation(train=train, holdout=test, test=test, **rest | overrides)
