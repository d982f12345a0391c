"""Test what `erasebench.load` returns, and how a plain eraser keeps the record of its input.

`load` returns a SavedEraser. That wraps the plain eraser together with the names of its columns,
its audit, and whether its output is scaled to unit length.
"""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import erasebench
from erasebench.contracts.model_file import Recipe
from toys import blobs

# Two Gaussian classes in eight dimensions. X is the same rows, scaled to unit length.
ROWS, LABELS = blobs(rows=400)
X = (ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)).astype(np.float32)
COLUMNS = [f"x{column}" for column in range(X.shape[1])]
FRAME = pd.DataFrame(X, columns=COLUMNS, index=np.arange(len(X)) + 7)
# The keys under which a saved file records what an eraser was fitted on.
RECORD_KEYS = [
    "_concept_column",
    "_columns",
    "_scales",
    "_keeps_space",
    "n_features_in_",
    "concept_kind_",
    "concept_classes_",
    "_output_shape",
]


class Shift(erasebench.Eraser):
    """An eraser that centres the rows and adds `by`. Its fit fails halfway if `by` is negative."""

    name = "shift"
    concept_kinds = ("categorical",)

    def __init__(self, by=1.0):
        self.by = by

    def fit(self, X, y=None, *, concept):
        self.mean_ = X.mean(axis=0)
        if self.by < 0:
            raise RuntimeError("The fit failed.")
        return self

    def transform(self, X):
        return X - self.mean_ + self.by


def save_and_load(eraser):
    """Fit the eraser on X, save it to e.st as `erasebench fit` would, and return it loaded."""
    saved = erasebench.SavedEraser(eraser.fit(X, concept=LABELS), unit_length=True)
    audit = {"leakage": 0.0312, "retention": 0.9}
    saved.with_recipe(Recipe(features=COLUMNS), audit, keeps_space=True).save("e.st")
    return erasebench.load("e.st", plugins=[Shift])


def read_header(path):
    """Return the JSON header of a saved eraser's file."""
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["erasebench"])


def assert_unit_length(Z):
    """Assert that every row has length 1."""
    assert_allclose(np.linalg.norm(Z, axis=1), 1, atol=1e-6)


@pytest.fixture
def loaded():
    """Return LEACE, fitted on X, saved as e.st and loaded again."""
    return save_and_load(erasebench.eraser("leace"))


def test_the_command_saves_the_scaling_the_names_and_the_audit(cli, fast):
    FRAME.assign(g=LABELS.astype(str)).to_parquet("in.parquet", index=False)
    cli("fit", "--data=in.parquet", "--concept=g", fast, "--eraser=leace", "--out=e.st")
    loaded = erasebench.load("e.st")
    assert loaded.feature_names_in_.tolist() == loaded.recipe.features == COLUMNS
    assert f"retention {loaded.audit_['retention']:.3f}" in repr(loaded)
    assert_unit_length(loaded.transform(X))
    assert_array_equal(loaded.transform(FRAME[COLUMNS[::-1]]), loaded.transform(X))
    # The scaling is the wrapper's: the plain eraser's rows differ in length.
    assert np.ptp(np.linalg.norm(loaded.eraser.transform(X), axis=1)) > 0.01


def test_apply_takes_a_saved_eraser_and_also_a_plain_one(loaded):
    FRAME.to_parquet("in.parquet", index=False)
    for eraser in (loaded, loaded.eraser):
        erasebench.apply(eraser, "in.parquet", "out.parquet")
        assert_array_equal(pd.read_parquet("out.parquet"), eraser.transform(X))


def test_the_repr_is_short_also_in_a_notebook(loaded):
    expected = "<SavedEraser leace: 8 dimensions, unit length, leakage 0.031, retention 0.900>"
    assert repr(loaded) == str(loaded) == expected
    assert not hasattr(loaded, "_repr_mimebundle_")
    loaded.eraser.save("plain.st")
    assert repr(erasebench.load("plain.st")) == "<SavedEraser leace: 8 dimensions>"


def test_a_saved_eraser_stands_in_for_the_eraser_that_it_wraps():
    loaded = save_and_load(Shift(by=2.0))
    assert isinstance(loaded, erasebench.Eraser)
    assert isinstance(loaded, Shift)
    assert loaded.name == "shift"
    assert loaded.by == 2.0
    assert loaded.get_params() == {"by": 2.0}
    assert_array_equal(loaded.mean_, X.mean(axis=0))
    assert {"mean_", "audit_", "recipe"} <= set(dir(loaded))
    check_is_fitted(loaded)
    with pytest.raises(AttributeError, match="'Shift' object has no attribute 'other_'"):
        _ = loaded.other_

    loaded.by = 3.0
    assert loaded.eraser.by == 3.0
    assert loaded.set_params(by=4.0) is loaded
    with sklearn.config_context(enable_metadata_routing=True):
        assert loaded.set_fit_request(concept="gender") is loaded
    unfitted = clone(loaded)
    assert type(unfitted) is Shift
    assert unfitted.by == 4.0
    assert not hasattr(unfitted, "mean_")


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda eraser: pickle.loads(pickle.dumps(eraser))]
)
def test_a_copy_keeps_everything_until_it_is_fitted_anew(loaded, duplicate):
    Z = loaded.transform(X)
    other = duplicate(loaded)
    assert (other.audit_, other.recipe) == (loaded.audit_, loaded.recipe)
    assert_array_equal(other.transform(X), Z)

    plain = erasebench.eraser("leace").fit_transform(ROWS[:, :5], concept=LABELS)
    assert_array_equal(other.fit_transform(ROWS[:, :5], concept=LABELS), plain)
    assert other.audit_ is None
    assert other.recipe is None
    assert not hasattr(other, "feature_names_in_")
    assert_array_equal(loaded.transform(X), Z)


def test_data_frames_and_the_torch_module_are_scaled_too(loaded):
    Z = loaded.transform(X)
    assert_allclose(loaded.to_torch()(torch.tensor(X)), Z, atol=1e-5)
    with sklearn.config_context(transform_output="pandas"):
        assert loaded.transform(X).columns[0] == "leace0"
    erased = loaded.set_output(transform="pandas", keep_names=True).transform(FRAME)
    pd.testing.assert_frame_equal(erased, pd.DataFrame(Z, FRAME.index, COLUMNS))


def test_a_saved_eraser_is_a_step_of_a_pipeline_as_it_is_or_fitted_anew(loaded):
    task = X[:, 3] > 0
    assert_unit_length(Pipeline([("erase", loaded)]).transform(X))
    frozen = Pipeline([("erase", FrozenEstimator(loaded)), ("model", LogisticRegression())])
    assert_unit_length(frozen.fit(X, task)[:-1].transform(X))

    pipeline = Pipeline([("erase", loaded), ("model", LogisticRegression())])
    assert "leace" in pipeline._repr_html_()
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline.fit(X, task, concept=LABELS)
    assert loaded.audit_ is None
    assert erasebench.leakage_scorer(pipeline, X, task, concept=LABELS) > -0.5


def test_run_takes_a_saved_eraser_as_its_class_and_parameters(fast):
    loaded = save_and_load(Shift(by=2.0))
    ranks = erasebench.run("fast.yaml", data=ROWS, concept=LABELS, erasers=[loaded])
    assert "shift:by=2.0" in ranks.eraser.tolist()


def test_a_saved_eraser_edits_a_model_and_is_a_template_for_scrub(loaded):
    model = torch.nn.Sequential(torch.nn.Identity())
    with erasebench.Scrubber(model, {"0": loaded}):
        assert_allclose(model(torch.tensor(X)), loaded.transform(X), atol=1e-5)
    scrubber = erasebench.scrub(
        model, None, torch.tensor(X), concept=LABELS, layers="0", eraser=loaded
    )
    [fitted] = scrubber.erasers.values()
    assert type(fitted) is type(loaded.eraser)


def test_saving_again_changes_nothing_and_keeps_the_keys_of_format_1(loaded):
    loaded.save("again.st")
    header = read_header("e.st")
    assert read_header("again.st") == header
    assert [key for key, _ in header["fitted"]["dict"]] == [*RECORD_KEYS, "_unit_length"]


def test_an_eraser_within_another_is_saved_under_the_same_keys():
    outer = erasebench.eraser("shuffled-labels", random_state=0).fit(X, concept=LABELS)
    outer.save("e.st")
    inner = dict(read_header("e.st")["state"]["dict"])["eraser_"]
    assert set(RECORD_KEYS) <= dict(inner["state"]["dict"]).keys()
    assert_array_equal(erasebench.load("e.st").transform(X), outer.transform(X))


def test_get_state_may_return_all_attributes(monkeypatch):
    monkeypatch.setattr(Shift, "get_state", lambda self: vars(self))
    assert_unit_length(save_and_load(Shift()).transform(X))


def test_refused_input_leaves_the_earlier_fit_whole():
    uneven = FRAME * [1000, *np.ones(7)]  # So that the eraser also has column scales to keep.
    eraser = erasebench.eraser("leace").fit(uneven, concept=LABELS)
    Z = eraser.transform(uneven)
    with pytest.raises(erasebench.InputError, match="Give one per row"):
        eraser.fit(X, concept=LABELS[1:])
    assert_array_equal(eraser.transform(uneven[COLUMNS[::-1]]), Z)


def test_a_fit_that_fails_leaves_the_eraser_unfitted():
    eraser = Shift().fit(X, concept=LABELS)
    with pytest.raises(RuntimeError, match="The fit failed"):
        eraser.set_params(by=-1.0).fit(X, concept=LABELS)
    with pytest.raises(NotFittedError):
        eraser.transform(X)


def test_the_warning_of_missing_labels_points_at_the_caller():
    with pytest.warns(UserWarning, match="1 rows have no concept") as caught:
        Shift().fit(X, concept=[None, *LABELS[1:]])
    assert caught[0].filename == __file__
