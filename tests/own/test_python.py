"""Test the Python API on a user's own data: `run`, `audit`, `load`, `save` and `to_torch`.

The `table` fixture is 400 made-up people, also saved as people.csv. Of their features x0 to x5,
only x0 shows their gender. The `fast` fixture writes the small suite fast.yaml.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.exceptions import NotFittedError

import erasebench
from erasebench.registry import Registry
from people import FEATURES, audit_as_json, matrix, people
from toys import ROOT, blobs

BUILT_IN = {offer.name: offer.item for offer in Registry().all("eraser") if offer.built_in}
# These erasers are neither affine nor a plain network, so `to_torch` refuses them.
NO_MODULE = ("random", "noise", "mimic", "mute", "igbp", "mance", "mance+", "mance++")
# Two Gaussian classes in eight dimensions.
X, LABELS = blobs(rows=120)
X = X.astype(np.float32)


def fit_built_in(name):
    """Fit the built-in eraser on X with its cheap settings. Column 0 serves as the task."""
    eraser = erasebench.eraser(name, **BUILT_IN[name].check_parameters)
    return eraser.fit(X, X[:, 0], concept=LABELS)


def transform_all_rows(eraser):
    """Return the erased X. An oracle is also given the labels."""
    if eraser.needs_concept:
        return eraser.transform(X, concept=LABELS)
    return eraser.transform(X)


class DropFirst(erasebench.Eraser):
    """An eraser that drops the first `count` columns, and that no plugin registers."""

    name = "drop-first"
    concept_kinds = ("categorical",)

    def __init__(self, count=1):
        self.count = count

    def fit(self, X, y=None, *, concept):
        self.kept_ = np.arange(self.count, X.shape[1])
        return self

    def transform(self, X):
        return X[:, self.kept_]


def test_run_returns_the_same_ranked_rows_twice_and_for_every_sort_of_input(table, fast):
    def run(**data):
        """Run three erasers on the data, and return their ranked rows."""
        return erasebench.run("fast.yaml", erasers=["leace", DropFirst(2), DropFirst], **data)

    first = run(data=matrix(table), concept=table.gender)
    assert first.eraser.tolist()[-2:] == ["drop-first:count=2", "original"]
    assert first.place.isna().tolist() == [False, False, False, True]
    pd.testing.assert_frame_equal(run(data=matrix(table), concept=table.gender), first)

    for data in (
        {"data": torch.tensor(matrix(table), requires_grad=True), "concept": list(table.gender)},
        {"data": table, "concept": "gender"},
        {"data": Path("people.csv"), "concept": "gender"},
    ):
        assert_array_equal(run(**data, out="again").score, first.score)


def test_run_takes_a_suite_and_reports_what_did_not_run():
    scores = erasebench.run(
        "continuous", datasets=["synthetic:rows=600"], erasers=["leace", "kce"], metrics="rank"
    ).set_index("eraser")

    # The metric "rank" is the rank of the output matrix, of which LEACE removes one direction.
    assert scores["rank"]["leace"] == scores["rank"]["original"] - 1
    assert scores.status["kce"] == "skipped"
    assert scores.reason["kce"] == "It takes no continuous concept."


def test_run_refuses_wrong_arguments():
    for wrong in ({"profile": "fast"}, {"seeds": 0}, {"max_leakage": 2}, {"erasers": ["leec"]}):
        with pytest.raises(erasebench.InputError):
            erasebench.run("continuous", **wrong)


def test_audit_agrees_with_the_command(table, cli):
    audit = erasebench.audit(torch.tensor(matrix(table)), table.gender)
    assert dict(audit) == audit_as_json(cli, "--data=people.csv", "--concept=gender")

    after = erasebench.audit(table, "gender", erased=table[FEATURES[1:]])
    assert after.original_leakage == audit.leakage > 0.85
    assert after.leakage <= after.noise_floor
    assert after.retention > 0.6

    with pytest.raises(erasebench.InputError, match=r"400 rows.* 399"):
        erasebench.audit(matrix(table), table.gender[1:])


def test_pandas_objects_are_aligned_and_text_is_read_as_in_a_file(table):
    vectors = pd.Series(list(matrix(table)))
    # Every ninth label is spelt " f" or " m", and the labels come in another order.
    labels = table.gender.where(table.index % 9 > 0, " " + table.gender.str.lower())
    labels = labels.sample(frac=1, random_state=0)

    with pytest.warns(UserWarning, match="one class"):
        audit = erasebench.audit(vectors, labels)

    assert audit.classes == ["F", "M"]
    assert audit.leakage > 0.85


def test_every_built_in_gives_the_same_output_in_a_new_process():
    np.savez("rows.npz", X=X, labels=LABELS)
    expected = {}
    for name in BUILT_IN:
        eraser = fit_built_in(name)
        eraser.save(name)
        expected[name] = transform_all_rows(eraser)
    script = f"""
import pickle
import numpy as np
import erasebench

pickle.loads = pickle.load = None  # Loading must not need them.
X, labels = np.load("rows.npz").values()
erasers = {{name: erasebench.load(name) for name in {list(BUILT_IN)}}}
outputs = {{}}
for name, eraser in erasers.items():
    if eraser.needs_concept:
        outputs[name] = eraser.transform(X, concept=labels)
    else:
        outputs[name] = eraser.transform(X)
np.savez("out.npz", **outputs)
"""

    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script], check=True)

    outputs = np.load("out.npz")
    assert set(outputs) == set(expected)
    for name, output in outputs.items():
        assert_allclose(output, expected[name], atol=1e-5)


@pytest.mark.parametrize("path", sorted((ROOT / "tests/stored/erasers-v1").glob("*.safetensors")))
def test_released_files_give_the_output_that_they_gave(path, cli):
    cli("apply", path, "--data", path.with_name("input.csv"), "--out=out.npy")
    assert_allclose(np.load("out.npy"), np.loadtxt(path.with_suffix(".txt"), ndmin=2), atol=1e-4)
    assert "Leakage" in cli("info", path).stdout


def cut_off_the_end(path):
    """Remove the file's last eight bytes."""
    path.write_bytes(path.read_bytes()[:-8])


def cut_within_the_header(path):
    """Keep only the file's first 20 bytes."""
    path.write_bytes(path.read_bytes()[:20])


def flip_the_last_bit(path):
    """Change one bit of the file's last array."""
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def claim_format_2(path):
    """Rewrite the saved eraser's header, as if a later release had written it."""
    with safe_open(path, "np") as file:
        metadata = file.metadata()
    metadata["erasebench"] = json.dumps(json.loads(metadata["erasebench"]) | {"format": 2})
    save_file(load_file(path), path, metadata)


def replace_by_plain_arrays(path):
    """Overwrite the file with a safetensors file that holds no eraser."""
    save_file({"X": X}, path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_off_the_end, "cut short"),
        (cut_within_the_header, "cut short"),
        (flip_the_last_bit, "damaged"),
        (claim_format_2, "format 2.*Upgrade"),
        (replace_by_plain_arrays, "no saved eraser"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, message):
    fit_built_in("leace").save("model")
    damage(Path("model"))

    with pytest.raises(erasebench.InputError, match=message):
        erasebench.load("model")


def test_classes_come_only_from_the_registry_and_a_changed_one_is_noticed(monkeypatch):
    DropFirst(2).fit(X, concept=LABELS).save("model")
    with pytest.raises(erasebench.InputError, match="needs the eraser 'drop-first'"):
        erasebench.load("model")
    assert_array_equal(erasebench.load("model", plugins=[DropFirst]).transform(X), X[:, 2:])

    monkeypatch.setattr(DropFirst, "transform", lambda self, X: -X[:, self.kept_])
    with pytest.raises(erasebench.InputError, match="another output"):
        erasebench.load("model", plugins=[DropFirst])


def test_state_of_every_sort_survives_and_other_state_is_refused():
    eraser = DropFirst().fit(X, concept=LABELS)
    eraser.more_ = {1: (np.float32(2), float("inf"), {"a"}), "b": [np.array(["x"]), None]}
    eraser.tensor_ = torch.ones(2, dtype=torch.bfloat16)
    eraser.save("model")
    loaded = erasebench.load("model", plugins=[DropFirst])
    assert repr((loaded.more_, loaded.tensor_)) == repr((eraser.more_, eraser.tensor_))

    eraser.function_ = print
    with pytest.raises(erasebench.InputError, match=r"self\.function_ holds"):
        eraser.save("other")
    assert not Path("other").exists()


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_a_module_gives_the_same_output_and_passes_gradients(name):
    eraser = fit_built_in(name)
    is_oracle_without_rule_for_new_classes = eraser.needs_concept and not eraser.new_class
    if is_oracle_without_rule_for_new_classes or name in NO_MODULE:
        with pytest.raises(erasebench.InputError, match=r"not affine|needs each row"):
            eraser.to_torch()
        return

    module = eraser.to_torch()
    x = torch.tensor(X, requires_grad=True)
    if eraser.needs_concept:
        labels = np.zeros(len(X), int)
        z = module(x, torch.tensor(labels))
        expected = eraser.transform(X, concept=labels)
    else:
        z = module(x)
        expected = eraser.transform(X)
    assert_allclose(z.detach(), expected, atol=2e-4)

    z.square().sum().backward()
    assert x.grad.abs().sum() > 0
    assert not any(weight.requires_grad for weight in module.parameters())

    with pytest.raises(NotFittedError):
        erasebench.eraser(name).to_torch()


def test_an_eraser_fitted_on_a_frame_is_applied_by_name(cli):
    table = people()
    eraser = erasebench.eraser("leace").fit(table[FEATURES], concept=table.gender)
    eraser.save("model")
    table.iloc[:, ::-1].to_parquet("in.parquet")
    cli("apply", "model", "--data=in.parquet", "--out=out.parquet")
    assert_allclose(pd.read_parquet("out.parquet")[FEATURES], eraser.transform(table[FEATURES]))


def test_an_oracle_that_has_changed_is_refused(monkeypatch):
    eraser = erasebench.eraser("centring").fit(X, concept=LABELS)
    eraser.save("model")
    erasebench.load("model")
    monkeypatch.setattr(type(eraser), "transform", lambda self, X, concept: X)
    with pytest.raises(erasebench.InputError, match="another output"):
        erasebench.load("model")
