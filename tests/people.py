"""A small table of made-up people, and ways to read it back."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from erasebench.formats.own.reader import read_data
from erasebench.log import diverted
from erasebench.planning.arguments import data_source

FEATURES = [f"x{column}" for column in range(6)]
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
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    gender = rng.choice(["F", "M"], rows)
    X[:, 0] += 4 * (gender == "M")
    frame = pd.DataFrame(X.round(4), columns=FEATURES)
    frame.insert(0, "id", [f"{row:04d}" for row in rng.permutation(rows)])
    return frame.assign(gender=gender)


def matrix(frame):
    return frame[FEATURES].to_numpy(np.float32)


def read(path, *concept, **choices):
    """What was read, and what the user was told."""
    notes = []
    with diverted(notes.append):
        own = read_data(data_source(Path(path), concept or ("gender",), choices))
    return own, " ".join(notes)


def labels_of(own):
    return [own.concept.classes[code] for code in own.concept.values]


def audited(cli, *arguments, status=0):
    return json.loads(cli("audit", "--json", *arguments, status=status).stdout)
