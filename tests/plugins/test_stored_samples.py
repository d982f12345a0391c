"""Every eraser has a saved sample, and an export that a released version wrote is still scored.

The samples lie in tests/stored. It is tests/own/test_python.py that applies the saved erasers.
"""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors import safe_open

from auditing import REGISTRY, make_built_in
from erasebench.results.packs import read_results
from toys import ROOT, flowed, values

STORED = ROOT / "tests/stored"
# This is an export of the dataset `synthetic` with 160 rows. Its erased.csv holds the first six
# columns of the exported rows, rounded and in reverse order.
RELEASED_EXPORT = STORED / "export-v1"


def test_every_built_in_eraser_has_a_stored_sample():
    stored_names = set()
    for path in STORED.glob("erasers-v*/*.safetensors"):
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["erasebench"])
        stored_names.add(header["eraser"])

    built_in_names = {offer.name for offer in REGISTRY.all("eraser") if offer.built_in}
    assert built_in_names <= stored_names


def test_a_released_export_is_scored_on_test_rows_that_it_never_trained_on(cli):
    output = cli(
        "score", RELEASED_EXPORT, "--erased", RELEASED_EXPORT / "erased.csv", "--name=mine"
    )

    assert "in a table of its own" in flowed(output.stderr)
    score_by_metric = {
        metric: value
        for (_, eraser, _, metric), value in values().items()
        if eraser == "mine (file)"
    }
    assert score_by_metric["rank"] == 6

    # The export was split in an older way. Of today's test rows, only those count that were not
    # among its 80 train rows. Its other rows become validation rows.
    data = make_built_in("dataset", "synthetic", rows=160).load()
    exported_train_rows = {row.tobytes() for row in np.load(RELEASED_EXPORT / "train.npz")["X"]}
    n_test = sum(row.tobytes() not in exported_train_rows for row in data.X[data.splits == "test"])
    results = read_results([Path("erasebench-out")])
    [result] = [result for result in results if result.eraser.is_from_file]
    assert result.protocol == 3
    assert result.data.rows == (80, 80 - n_test, n_test)


def test_a_released_export_without_its_arrays_is_refused(cli):
    shutil.copytree(RELEASED_EXPORT, "bare", ignore=shutil.ignore_patterns("*.npz"))

    output = cli("score", "bare", "--erased=bare/erased.csv", "--name=mine", status=2)

    assert "lacks its file named erase" in flowed(output.stderr)
