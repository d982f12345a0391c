"""Every built-in eraser keeps the promises of the `Eraser` contract."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

import erasebench
from erasebench.registry import Registry
from toys import blobs

ERASER_NAMES = [offer.name for offer in Registry().all("eraser") if offer.built_in]
X, LABELS = blobs(rows=120)  # Two Gaussian classes in 8 columns.
X = X.astype(np.float32)
TASK = X[:, 0] > X[:, 0].mean()


def make_cheap_eraser(name, **parameters):
    """Return the named eraser with the seed 0, and the quick settings it declares for checks."""
    eraser = erasebench.eraser(name, **parameters)
    eraser.set_params(**eraser.check_parameters)
    if "random_state" in eraser.get_params():
        eraser.set_params(random_state=0)
    return eraser


@pytest.fixture(params=ERASER_NAMES)
def eraser(request):
    """Return each built-in eraser in turn, unfitted and with quick settings."""
    return make_cheap_eraser(request.param)


def erase_with_clone(eraser, X, concept=LABELS):
    """Fit a clone of the eraser on X, and return its output for X."""
    return clone(eraser).fit_transform(X, TASK[: len(X)], concept=concept)


@cache
def shared_fit(name):
    """Return the named eraser fitted on X, and its output for X.

    Tests share both to save time, and must change neither.
    """
    eraser = make_cheap_eraser(name)
    torch.manual_seed(0)  # The test of seeds fits again under another global seed.
    return eraser, eraser.fit_transform(X, TASK, concept=LABELS)


def transform_rows(eraser, rows):
    """Return a fitted eraser's output for X[rows]. An oracle is also given their labels."""
    if eraser.needs_concept:
        return eraser.transform(X[rows], concept=LABELS[rows])
    return eraser.transform(X[rows])


def test_same_seed_gives_the_same_output_and_leaves_global_generators_alone(eraser):
    _, Z = shared_fit(eraser.name)
    global_state = torch.manual_seed(123).get_state()

    assert_array_equal(erase_with_clone(eraser, X), Z)
    assert torch.equal(global_state, torch.get_rng_state())

    # Another seed gives another output. One exception is drop-in, which on these rows takes one
    # step in closed form. The other is INLP, whose default classifier is not random.
    if "random_state" in eraser.get_params() and not eraser.name.startswith(("drop-in", "inlp")):
        other_Z = erase_with_clone(eraser.set_params(random_state=1), X)
        assert other_Z.shape != Z.shape or not np.allclose(other_Z, Z)


def test_a_row_does_not_depend_on_its_batch(eraser):
    fitted_eraser, Z = shared_fit(eraser.name)
    one_row = slice(7, 8)
    every_third_row_backwards = slice(None, None, -3)
    no_rows = slice(0)

    assert len(Z) == len(X)
    for rows in (one_row, every_third_row_backwards, no_rows):
        assert_allclose(transform_rows(fitted_eraser, rows), Z[rows], atol=1e-4, strict=True)


def test_other_array_types_give_the_float32_result(eraser):
    whole_numbers = np.round(4 * X)  # These are exact in bfloat16.
    expected = erase_with_clone(eraser, whole_numbers)
    read_only = whole_numbers.copy()
    read_only.flags.writeable = False
    other_arrays = [
        whole_numbers.astype(int),
        read_only,
        pd.DataFrame(whole_numbers),
        torch.tensor(whole_numbers).bfloat16(),
        torch.tensor(whole_numbers, requires_grad=True),
    ]

    for array in other_arrays:
        assert_allclose(erase_with_clone(eraser, array), expected, atol=1e-4)


@pytest.mark.parametrize(
    "awkward_X",
    [
        pytest.param(np.full_like(X, 0.1), id="equal rows"),
        pytest.param(np.zeros_like(X), id="zeros"),
        pytest.param(np.column_stack([X, np.ones(len(X)), X[:, 0]]), id="redundant"),
        pytest.param(np.where(LABELS[:, None] == 0, X[0], X), id="point class"),
        pytest.param(X * np.geomspace(1e-3, 1e3, X.shape[1]), id="scales"),
        pytest.param(X[:, :1], id="one column"),
        pytest.param(blobs(rows=20, width=100)[0], id="wide"),
    ],
)
def test_awkward_data_gives_finite_output(eraser, awkward_X):
    n_rows, width = awkward_X.shape
    # SPLINCE must keep the task, which it cannot do if the concept lies in the same one column.
    if eraser.name == "splince" and width == 1:
        with pytest.raises(erasebench.Unavailable, match="shared direction"):
            erase_with_clone(eraser, awkward_X)
        return

    Z = erase_with_clone(eraser, awkward_X, LABELS[:n_rows])

    assert np.isfinite(Z).all()


def test_batches_of_one_row_or_one_class_do_not_stop_training(eraser):
    # Batches of 2 leave one of the 21 rows over, and most of them lack the class of two rows.
    if "batch_size" in eraser.get_params():
        eraser.set_params(batch_size=2)
    labels = np.arange(21) < 2

    Z = erase_with_clone(eraser, X[:21], labels)

    assert np.isfinite(Z).all()


def test_every_declared_kind_of_concept_works_and_others_are_refused(eraser):
    concept_by_kind = {
        "categorical": np.arange(len(X)) % 3,
        "continuous": X[:, 0],
        "vector": X[:, :3],
    }
    for kind, concept in concept_by_kind.items():
        if kind in eraser.concept_kinds:
            assert np.isfinite(erase_with_clone(eraser, X, concept)).all()
        else:
            with pytest.raises(erasebench.InputError, match=f"this one is {kind}"):
                erase_with_clone(eraser, X, concept)


def test_each_misuse_raises_an_error_that_names_it(eraser):
    with pytest.raises(NotFittedError):
        eraser.transform(X)
    with pytest.raises(erasebench.InputError, match="concept"):
        eraser.fit(X, LABELS)  # The second argument is the task, so the concept is missing.
    with pytest.raises(erasebench.InputError, match=r"120 rows.* 119"):
        eraser.fit(X, TASK, concept=LABELS[1:])
    with pytest.raises(erasebench.InputError, match="does not vary"):
        eraser.fit(X, TASK, concept=["F"] * len(X))

    X_with_nan = X.copy()
    X_with_nan[5, 2] = np.nan
    with pytest.raises(erasebench.InputError, match="row 5, column 2"):
        eraser.fit(X_with_nan, concept=LABELS)

    fitted_eraser, _ = shared_fit(eraser.name)
    with pytest.raises(erasebench.InputError, match=r"3 columns.* 8"):
        fitted_eraser.transform(X[:, :3])


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_erases_the_concept_and_not_its_task(eraser, routing):
    pipeline = Pipeline([("erase", clone(eraser)), ("model", LogisticRegression())])
    # With scikit-learn's metadata routing, the keyword need not name the step.
    keyword = "concept" if routing else "erase__concept"

    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline.fit(X, TASK, **{keyword: LABELS})

    _, expected = shared_fit(eraser.name)
    assert_array_equal(transform_rows(pipeline["erase"], slice(None)), expected)
    if not eraser.needs_concept:
        assert pipeline.predict(X).shape == TASK.shape


def test_a_search_space_is_small_and_holds_the_defaults(eraser):
    """A search space maps each tuned parameter to a list of choices, or to a (low, high) range."""
    space = eraser.search_space
    defaults = type(eraser)().get_params()
    tunable_parameters = defaults.keys() - {"random_state", "of"}

    assert len(space) <= 4
    assert bool(space) == bool(tunable_parameters)
    assert not space.keys() & {"epochs", "steps", "game_steps", "random_state", "device"}
    assert eraser.tradeoff is None or eraser.tradeoff in space
    for name, values in space.items():
        default = defaults[name]
        if isinstance(values, list):
            assert default in values
        else:
            low, high = values[:2]
            assert low < high
            assert default is None or low <= default <= high


def test_the_ends_of_a_search_space_can_be_fitted(eraser):
    wide_X, _ = blobs(rows=120, width=40)
    space = eraser.search_space

    # These are the low and the high end of a range, or the first two choices of a list.
    for end in (0, 1):
        parameters = {name: values[end] for name, values in space.items()}
        Z = erase_with_clone(eraser.set_params(**parameters), wide_X)
        assert np.isfinite(Z).all()
