"""Made-up data, plugins and suites that several test files use, and readers of a run's output.

Plugins and suites are given as text, which tests write to files. Many tests first edit that text
with `str.replace`, so they depend on its exact wording.
"""

import csv
import io
import sys
from pathlib import Path

import numpy as np

import erasebench
from erasebench.contracts.metric import Part

#: The repository's root folder.
ROOT = Path(__file__).parents[1]
#: The words that start `erasebench` in a process of its own.
COMMAND = [sys.executable, "-m", "erasebench"]

#: A plugin with the dataset `blobs`. Of its six columns, the first shows the concept `side`, and
#: the sign of the second is the task.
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

#: A suite of four cells (the control and three erasers), with no audit and so no ranking.
TOY_SUITE = """
concept_kind: categorical
control: original
datasets: [blobs]
erasers: [random, leace, inlp]
metrics: [alignment, rank, fit-seconds]
"""

#: An eraser's name that HTML, Markdown and LaTeX must each escape.
ODD = "<img src=x onerror=alert(1)> $a$ & 5%"

#: A suite that ranks its erasers on two variants of `blobs`.
RANKED_SUITE = """
concept_kind: categorical
control: original
datasets: [blobs, blobs: {shift: 3}]
erasers: [random, leace, inlp, pca, oracle-leace, "kram:epochs=2"]
metrics: [leakage, retention, rank]
attackers: [linear]
ranking: {leakage: leakage, retention: retention}
"""

#: A suite that mirrors two tables of a made-up paper. A test must provide the datasets `absent`
#: and `twin`. Where `absent` cannot be loaded, `blobs` stands in for it.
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

#: A plugin with the eraser `centre`, which is the design's example of the plugin contract.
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
    """Return the source of a plugin with one eraser, which logs each of its fits to `fits.log`.

    Args:
        name: The eraser's name. Its class is always called `Mine`.
        fit: Code that runs in `fit`, after the name has been logged.
        transform: The body of `transform`.
        members: Further code for the body of the class.

    Each piece of code is a string, or a list of lines. It may use `os`, `sys`, `time` and `np`.
    """
    fit = _join_lines(fit, indent=8)
    transform = _join_lines(transform, indent=8)
    members = _join_lines(members, indent=4)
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


def _join_lines(code, indent):
    """Return a list of lines as one string, with all but the first indented. Keep a string."""
    if isinstance(code, str):
        return code
    return ("\n" + " " * indent).join(code)


def fits():
    """Return the name of the eraser for each fit so far of an `eraser_plugin`, in order."""
    log = Path("fits.log")
    if not log.exists():
        return []
    return log.read_text(encoding="utf-8").splitlines()


def score_rows(folder="erasebench-out"):
    """Return the rows of `scores.csv` in a run's output folder, each as a dict of strings."""
    with Path(folder, "scores.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def values(folder="erasebench-out"):
    """Return a run's successful scores by (dataset, eraser, seed, metric), without timings."""
    return {
        (row["dataset"], row["eraser"], int(row["seed"]), row["metric"]): float(row["value"])
        for row in score_rows(folder)
        if row["status"] == "ok" and row["metric"] != "fit-seconds"
    }


def sheet(cli, *arguments):
    """Run `erasebench leaderboard --format=csv`, and return its rows, each as a dict."""
    text = cli("leaderboard", *arguments, "--format=csv").stdout
    return list(csv.DictReader(io.StringIO(text)))


def column(rows, name):
    """Return the named column of a leaderboard's CSV rows, as a dict by eraser."""
    return {row["eraser"]: row[name] for row in rows}


def flowed(output):
    """Return terminal output on one line with single spaces, so that wrapping does not matter."""
    return " ".join(output.split())


def blobs(rows=400, width=8, classes=2, shift=3.0, seed=0):
    """Return vectors and their class codes. The classes are Gaussians that differ in their means.

    The classes are equally large, their means lie along orthogonal directions, and the columns are
    slightly correlated.
    """
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % classes)
    means = shift * np.linalg.qr(rng.normal(size=(width, width))).Q[:classes]
    mixing = np.eye(width) + 0.3 * rng.normal(size=(width, width)) / np.sqrt(width)
    return (rng.normal(size=(rows, width)) + means[labels]) @ mixing + 1, labels


def evaluation(X, Z, labels, **overrides):
    """Return the `Evaluation` that a metric is given, for vectors X and their erased form Z.

    The first half of the rows is for training. The second half serves both as the validation rows
    (`holdout`) and as the test rows. `overrides` set any other field.
    """
    concept = erasebench.Concept(labels)
    train_rows, test_rows = np.array_split(np.arange(len(X)), 2)
    train = Part(X=X[train_rows], Z=Z[train_rows], concept=concept[train_rows], task=None)
    test = Part(X=X[test_rows], Z=Z[test_rows], concept=concept[test_rows], task=None)
    defaults = {
        "transform": np.copy,
        "vocabulary": None,
        "fit_seconds": 0,
        "seed": 0,
        "device": "cpu",
    }
    return erasebench.Evaluation(train=train, holdout=test, test=test, **(defaults | overrides))
