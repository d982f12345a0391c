"""Files that released versions wrote. tests/own/test_python.py applies the saved erasers."""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors import safe_open

from auditing import REGISTRY, made
from erasebench.results.packs import read_results
from toys import ROOT, flowed, values

STORED = ROOT / "tests/stored"


def test_every_built_in_eraser_has_a_stored_sample():
    stored = set()
    for path in STORED.glob("erasers-v*/*.safetensors"):
        with safe_open(path, "np") as file:
            stored.add(json.loads(file.metadata()["erasebench"])["eraser"])
    assert {offer.name for offer in REGISTRY.all("eraser") if offer.built_in} <= stored


def test_a_released_export_is_scored_on_test_rows_that_it_never_trained_on(cli):
    """erased.csv holds the first six columns of the exported rows, rounded and in reverse order."""
    export = STORED / "export-v1"
    done = cli("score", export, "--erased", export / "erased.csv", "--name=mine")
    assert "in a table of its own" in flowed(done.stderr)
    scores = {key[3]: value for key, value in values().items() if key[1] == "mine (file)"}
    assert scores["rank"] == 6

    data = made("dataset", "synthetic", rows=160).load()
    trained_on = {row.tobytes() for row in np.load(export / "train.npz")["X"]}
    unseen = sum(row.tobytes() not in trained_on for row in data.X[data.splits == "test"])
    [result] = (e for e in read_results([Path("erasebench-out")]) if e.eraser.is_from_file)
    assert (result.protocol, result.data.rows) == (3, (80, 80 - unseen, unseen))

    shutil.copytree(export, "bare", ignore=shutil.ignore_patterns("*.npz"))
    refused = cli("score", "bare", "--erased=bare/erased.csv", "--name=mine", status=2)
    assert "lacks its file named erase" in flowed(refused.stderr)
