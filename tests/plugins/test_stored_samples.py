"""Files that released versions wrote. tests/own/test_python.py applies the saved erasers."""

import json

import pytest
from safetensors import safe_open

from auditing import REGISTRY
from toys import ROOT, values

STORED = ROOT / "tests/stored"


def test_every_built_in_eraser_has_a_stored_sample():
    stored = set()
    for path in STORED.glob("erasers-v*/*.safetensors"):
        with safe_open(path, "np") as file:
            stored.add(json.loads(file.metadata()["erasebench"])["eraser"])
    assert {offer.name for offer in REGISTRY.all("eraser") if offer.built_in} <= stored


def test_a_released_export_is_scored_as_it_was(cli):
    """erased.csv holds the first six columns of the exported rows, rounded and in reverse order."""
    export = STORED / "export-v1"
    cli("score", export, "--erased", export / "erased.csv", "--name=mine")
    scores = {key[3]: value for key, value in values().items() if key[1] == "mine (file)"}
    released = {
        "leakage": 0.66601,
        "linear-leakage": 0.52865,
        "retention": 0.09882,
        "probe-mse": 0.03451,
        "alignment": 0.6975,
        "alignment-10": 0.48,
        "dcor": 0.63434,
        "rank": 6,
    }
    assert {metric: scores[metric] for metric in released} == pytest.approx(released, abs=1e-4)
