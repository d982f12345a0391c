"""The rivals' defaults, on few rows of many columns."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

import erasebench
from erasebench_plugins.numerics import training


def shifted(rows, width, classes=2, size=2):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, width)) + size * rng.normal(size=(classes, width))[labels], labels


def linear_accuracy(Z, labels):
    return cross_val_score(LogisticRegression(max_iter=500), scale(Z), labels, cv=3).mean()


@pytest.mark.parametrize(
    ("name", "authors"), [("mimic", {"ridge": 1e-5}), ("mute", {"step": 1, "whiten": True})]
)
def test_defaults_do_not_write_the_samples_noise_into_new_rows(name, authors):
    X, labels = shifted(1300, 100)
    X *= np.geomspace(3, 0.3, 100)

    def kept(**settings):
        eraser = erasebench.eraser(name, random_state=0, **settings)
        Z = eraser.fit(X[:300], concept=labels[:300]).transform(X[300:])
        rows = [each[labels[300:] == 0] for each in (X[300:], Z)]
        before, after = (np.corrcoef(each - each.mean(0))[np.triu_indices(99, 1)] for each in rows)
        return np.corrcoef(before, after)[0, 1]

    assert kept() > 0.97 > kept(**authors)


def test_rlace_finds_all_the_directions_of_many_classes():
    X, labels = shifted(600, 60, classes=8)
    Z = erasebench.eraser("rlace", random_state=0).fit_transform(X, concept=labels)
    assert linear_accuracy(Z, labels) < 0.2


@pytest.mark.parametrize("name", ["inlp", "rlace", "kce", "drop-in"])
def test_a_column_with_only_a_trace_of_the_concept_comes_out_constant(name):
    X, labels = shifted(200, 10)
    X[:, 4] = 1e-30 * (1 + labels)
    eraser = erasebench.eraser(name)
    assert (
        np.ptp(eraser.set_params(**eraser.check_parameters).fit_transform(X, concept=labels)[:, 4])
        < 1e-35
    )


def test_adversarial_hides_a_shift_from_a_linear_probe():
    X, labels = shifted(1600, 12, size=0.7)
    assert linear_accuracy(X, labels) > 0.9
    eraser = erasebench.eraser("adversarial", lam=2, hidden=32, epochs=60, learning_rate=5e-3)
    eraser.set_params(random_state=0).fit(X[:1000], concept=labels[:1000])
    assert linear_accuracy(eraser.transform(X[1000:]), labels[1000:]) < 0.62


class OnAppleGPU(torch.Tensor):
    """A stand-in. It and what is computed from it refuse float64, until moved to the CPU."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), named=None):
        found = super().__torch_function__(function, types, arguments, named or {})
        if function is torch.Tensor.cpu:
            return found.as_subclass(torch.Tensor)
        assert getattr(found, "dtype", None) != torch.float64
        return found


@pytest.mark.parametrize("name", ["obliviator", "obliviator-task", "leopard", "mimic", "igbp"])
def test_no_float64_is_asked_of_the_device(name, monkeypatch):
    plain = training.as_tensor

    def on_device(values, device):
        return plain(values, "cpu").as_subclass(torch.Tensor if device == "cpu" else OnAppleGPU)

    monkeypatch.setattr(training, "as_tensor", on_device)
    (X, labels), eraser = shifted(60, 6), erasebench.eraser(name, device="cpu:0")
    eraser.set_params(**eraser.check_parameters)
    assert np.isfinite(eraser.fit_transform(X, X[:, 0], concept=labels)).all()
