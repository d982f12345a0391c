"""What the contract promises, for every built-in eraser."""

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

NAMES = [offer.name for offer in Registry().all("eraser") if offer.built_in]
X, LABELS = blobs(rows=120)
X = X.astype(np.float32)
TASK = X[:, 0] > X[:, 0].mean()


def cheap(name, **parameters):
    eraser = erasebench.eraser(name, **parameters)
    seed = {"random_state": 0} if "random_state" in eraser.get_params() else {}
    return eraser.set_params(**eraser.check_parameters, **seed)


@pytest.fixture(params=NAMES)
def eraser(request):
    return cheap(request.param)


def erased(eraser, X, concept=LABELS):
    return clone(eraser).fit_transform(X, TASK[: len(X)], concept=concept)


@cache
def first_fit(name):
    """The cheap eraser fitted on X, and its output. Tests share them, and must change neither."""
    eraser = cheap(name)
    torch.manual_seed(0)  # Not the state that a test gives its own fit.
    return eraser, eraser.fit_transform(X, TASK, concept=LABELS)


def transform(eraser, rows):
    return eraser.transform(X[rows], **({"concept": LABELS[rows]} if eraser.needs_concept else {}))


def test_same_seed_gives_the_same_output_and_leaves_global_generators_alone(eraser):
    first = first_fit(eraser.name)[1]
    state = torch.manual_seed(123).get_state()
    assert_array_equal(erased(eraser, X), first)
    assert torch.equal(state, torch.get_rng_state())
    # On these rows drop-in takes one step, in closed form. Its seed only drives its tests.
    if "random_state" in eraser.get_params() and not eraser.name.startswith("drop-in"):
        other = erased(eraser.set_params(random_state=1), X)
        assert other.shape != first.shape or not np.allclose(other, first)


def test_a_row_does_not_depend_on_its_batch(eraser):
    eraser, Z = first_fit(eraser.name)
    assert len(Z) == len(X)
    for rows in (slice(7, 8), slice(None, None, -3), slice(0)):
        assert_allclose(transform(eraser, rows), Z[rows], atol=1e-4, strict=True)


def test_other_array_types_give_the_float32_result(eraser):
    whole = np.round(4 * X)  # Exact in bfloat16.
    expected = erased(eraser, whole)
    locked = whole.copy()
    locked.flags.writeable = False
    tensors = [torch.tensor(whole).bfloat16(), torch.tensor(whole, requires_grad=True)]
    for form in (whole.astype(int), locked, pd.DataFrame(whole), *tensors):
        assert_allclose(erased(eraser, form), expected, atol=1e-4)


@pytest.mark.parametrize(
    "awkward",
    [
        np.full_like(X, 0.1),
        np.zeros_like(X),
        np.column_stack([X, np.ones(len(X)), X[:, 0]]),
        np.where(LABELS[:, None] == 0, X[0], X),
        X * np.geomspace(1e-3, 1e3, X.shape[1]),
        X[:, :1],
        blobs(rows=20, width=100)[0],
    ],
    ids=["equal rows", "zeros", "redundant", "point class", "scales", "one column", "wide"],
)
def test_awkward_data_gives_finite_output(eraser, awkward):
    if eraser.name == "splince" and awkward.shape[1] == 1:
        with pytest.raises(erasebench.Unavailable, match="shared direction"):
            erased(eraser, awkward)
        return
    assert np.isfinite(erased(eraser, awkward, LABELS[: len(awkward)])).all()


def test_stub_batches_and_one_class_batches_do_not_stop_training(eraser):
    if "batch_size" in eraser.get_params():
        eraser.set_params(batch_size=2)
    assert np.isfinite(erased(eraser, X[:21], np.arange(21) < 2)).all()


def test_every_declared_kind_works_and_others_are_refused(eraser):
    concepts = {"categorical": np.arange(len(X)) % 3, "continuous": X[:, 0], "vector": X[:, :3]}
    for kind, labels in concepts.items():
        if kind in eraser.concept_kinds:
            assert np.isfinite(erased(eraser, X, labels)).all()
        else:
            with pytest.raises(erasebench.InputError, match=f"this one is {kind}"):
                erased(eraser, X, labels)


def test_misuse_is_named(eraser):
    with pytest.raises(NotFittedError):
        eraser.transform(X)
    with pytest.raises(erasebench.InputError, match="concept"):
        eraser.fit(X, LABELS)
    with pytest.raises(erasebench.InputError, match=r"120 rows.* 119"):
        eraser.fit(X, TASK, concept=LABELS[1:])
    with pytest.raises(erasebench.InputError, match="does not vary"):
        eraser.fit(X, TASK, concept=["F"] * len(X))
    holed = X.copy()
    holed[5, 2] = np.nan
    with pytest.raises(erasebench.InputError, match="row 5, column 2"):
        eraser.fit(holed, concept=LABELS)
    with pytest.raises(erasebench.InputError, match=r"3 columns.* 8"):
        first_fit(eraser.name)[0].transform(X[:, :3])


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_erases_the_concept_and_not_its_task(eraser, routing):
    pipeline = Pipeline([("erase", clone(eraser)), ("model", LogisticRegression())])
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline.fit(X, TASK, **{"concept" if routing else "erase__concept": LABELS})
    assert_array_equal(transform(pipeline["erase"], slice(None)), first_fit(eraser.name)[1])
    if not eraser.needs_concept:
        assert pipeline.predict(X).shape == TASK.shape


def test_a_search_space_holds_the_defaults_and_its_ends_can_be_fitted(eraser):
    space, defaults = eraser.search_space, type(eraser)().get_params()
    assert len(space) <= 4
    assert bool(space) == bool(defaults.keys() - {"random_state", "of"})
    assert not space.keys() & {"epochs", "steps", "game_steps", "random_state", "device"}
    assert eraser.tradeoff is None or eraser.tradeoff in space
    wide = blobs(rows=120, width=40)[0]
    for name, values in space.items():
        if isinstance(values, list):
            assert defaults[name] in values
        else:
            assert values[0] < values[1]
            assert defaults[name] is None or values[0] <= defaults[name] <= values[1]
    for end in (0, 1):
        ends = {name: values[end] for name, values in space.items()}
        assert np.isfinite(erased(eraser.set_params(**ends), wide)).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", [name for name in NAMES if "device" in cheap(name).get_params()])
def test_training_on_a_gpu(name):
    eraser = cheap(name, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    assert np.isfinite(erased(eraser, X)).all()
    assert torch.cuda.max_memory_allocated() > 0
