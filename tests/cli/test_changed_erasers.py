"""However it is opened, a saved eraser must give the output that it gave when it was saved."""

from pathlib import Path

import numpy as np
import pytest
import torch

import erasebench
from erasebench.registry import Registry

REFUSAL = "gives another output than when it was saved"


@pytest.fixture
def change_leace(monkeypatch):
    cls = Registry().get("eraser", "leace").item
    return lambda: monkeypatch.setattr(cls, "transform", lambda self, X: X)


def test_an_eraser_is_refused_by_load_apply_and_ship(cli, table, fast, change_leace):
    cli("fit", "--data=people.csv", "--concept=gender", "--eraser=leace", fast, "--out=model")
    change_leace()
    with pytest.raises(erasebench.InputError, match=REFUSAL):
        erasebench.load("model")
    for command in (["apply", "model", "--data=people.csv"], ["ship", "model", "--to=onnx"]):
        assert REFUSAL in cli(*command, "--out=out.csv", status=2).stderr
    assert not Path("out.csv").exists()


def test_a_scrubber_is_refused(change_leace):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Identity())
    scrubber = erasebench.scrub(
        model, None, torch.randn(40, 2), concept=np.arange(40) % 2, layers=1
    )
    scrubber.save("scrubber")
    erasebench.load("scrubber")
    change_leace()
    with pytest.raises(erasebench.InputError, match=REFUSAL):
        erasebench.load("scrubber")
