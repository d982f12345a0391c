"""`apply` erases with a file's low-rank edit, and so starts without torch or scikit-learn."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import erasebench
from erasebench.contracts.model_file import read_model
from erasebench.contracts.stored_edit import StoredEdit
from erasebench_plugins.erasers.leace import LEACE
from people import FAST_SUITE, people
from toys import blobs

X, LABELS = blobs(rows=300)
MODEL = Path("eraser.safetensors")


@pytest.mark.parametrize(
    "name", ["leace", "leace-within-task", "splince", "inlp", "rlace:steps=20"]
)
@pytest.mark.parametrize("units", [1, 10.0 ** np.arange(8)], ids=["even", "uneven"])
def test_the_stored_edit_gives_the_erasers_output(name, units):
    rows = (X * units).astype(np.float32)
    eraser = erasebench.eraser(name).fit(rows, X[:, 1] > 0, concept=LABELS)

    eraser.save(MODEL)

    assert StoredEdit.from_file(*read_model(MODEL)) is not None
    assert_array_equal(erasebench.apply(MODEL, rows), eraser.transform(rows))


def test_an_edit_is_not_stored_if_a_subclass_does_more():
    class Rounded(LEACE):
        name = "rounded"

        def transform(self, X):
            return super().transform(X).round(1)

    eraser = Rounded().fit(X, concept=LABELS)

    eraser.save(MODEL)

    assert StoredEdit.from_file(*read_model(MODEL)) is None
    assert_array_equal(erasebench.apply(MODEL, X, plugins=[Rounded]), eraser.transform(X))


def test_the_command_imports_no_slow_library(write):
    frame = people().assign(job=["a", "b"] * 200)
    frame.to_csv("people.csv", index=False)
    suite = write("fast.yaml", FAST_SUITE)
    erasebench.fit(
        "people.csv", "gender", eraser="leace", encode_categories=True, suite=suite, out=MODEL
    )
    arguments = ["apply", MODEL, "--data=people.csv", "--out=erased.csv"]

    command = [sys.executable, "-X", "importtime", "-m", "erasebench", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()

    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "pyarrow" in imported
    assert not imported & {"torch", "sklearn", "scipy", "requests", "erasebench_plugins"}
