"""A small table of made-up people, and helpers that read and audit a user's file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from erasebench.formats.own.reader import read_data
from erasebench.log import divert_notes
from erasebench.planning.arguments import data_source

FEATURES = [f"x{column}" for column in range(6)]
# A suite with a few cheap erasers, and one linear attacker.
FAST_SUITE = """
concept_kind: categorical
control: original
datasets: [minilm-words]
erasers: [random, leace, inlp]
metrics: [leakage, retention]
attackers: [linear]
ranking: {leakage: leakage, retention: retention}
task_metric: task-score
"""


def people(rows=400, seed=0):
    """Return a frame with a shuffled id, the features x0 to x5, and a gender of "F" or "M".

    The features are standard normal noise, except that x0 is higher by 4 for men.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    gender = rng.choice(["F", "M"], rows)
    X[:, 0] += 4 * (gender == "M")
    frame = pd.DataFrame(X.round(4), columns=FEATURES)
    frame.insert(0, "id", [f"{row:04d}" for row in rng.permutation(rows)])
    return frame.assign(gender=gender)


def matrix(frame):
    """Return the frame's features as a float32 array."""
    return frame[FEATURES].to_numpy(np.float32)


def read(path, *concept, **choices):
    """Read a file as the commands do. Return the loaded data, and the notes that a user would see.

    `concept` names the concept's columns, by default "gender". `choices` are further options for
    reading, such as `ignore` or `labels`.
    """
    notes = []
    with divert_notes(notes.append):
        loaded = read_data(data_source(Path(path), concept or ("gender",), choices))
    return loaded, " ".join(notes)


def labels_of(loaded):
    """Return the name of each row's class, for data that `read` has loaded."""
    return [loaded.concept.classes[code] for code in loaded.concept.values]


def audit_as_json(cli, *arguments, status=0):
    """Run `erasebench audit --json`, check its exit status, and return the parsed JSON."""
    return json.loads(cli("audit", "--json", *arguments, status=status).stdout)
