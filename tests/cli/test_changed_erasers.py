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
    """Return a function that makes LEACE erase nothing, as a faulty edit of its code might."""
    leace_class = Registry().get("eraser", "leace").item

    def change_leace():
        monkeypatch.setattr(leace_class, "transform", lambda self, X: X)

    return change_leace


def test_a_stored_edit_is_applied_as_it_was_saved(cli, table, fast, change_leace):
    cli("fit", "--data=people.csv", "--concept=gender", "--eraser=leace", fast, "--out=model")
    cli("apply", "model", "--data=people.csv", "--out=before.csv")

    change_leace()

    cli("apply", "model", "--data=people.csv", "--out=after.csv")
    assert Path("after.csv").read_bytes() == Path("before.csv").read_bytes()


def test_a_changed_eraser_is_refused_by_load_apply_and_ship(
    cli, table, fast, change_leace, monkeypatch
):
    monkeypatch.setattr(Registry().get("eraser", "leace").item, "low_rank_edit", lambda self: None)
    cli("fit", "--data=people.csv", "--concept=gender", "--eraser=leace", fast, "--out=model")

    change_leace()

    with pytest.raises(erasebench.InputError, match=REFUSAL):
        erasebench.load("model")
    for command in (["apply", "model", "--data=people.csv"], ["ship", "model", "--to=onnx"]):
        assert REFUSAL in cli(*command, "--out=out.csv", status=2).stderr
    assert not Path("out.csv").exists()


def test_a_scrubber_whose_eraser_has_changed_is_refused(change_leace):
    """A scrubber holds one eraser, by default LEACE, for each layer of a model that it edits."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Identity())
    inputs = torch.randn(40, 2)
    scrubber = erasebench.scrub(model, None, inputs, concept=np.arange(40) % 2, layers=1)
    scrubber.save("scrubber")
    erasebench.load("scrubber")  # It opens as long as LEACE is unchanged.

    change_leace()

    with pytest.raises(erasebench.InputError, match=REFUSAL):
        erasebench.load("scrubber")
