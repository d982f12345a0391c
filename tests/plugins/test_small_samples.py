"""The published erasers cope with few rows of many columns, and with a GPU that lacks float64."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

import erasebench
from erasebench_plugins.numerics import training


def shifted_classes(rows, width, classes=2, shift=2):
    """Return X and labels for Gaussian classes, whose random means have the scale `shift`."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    noise = rng.normal(size=(rows, width))
    means = shift * rng.normal(size=(classes, width))
    return noise + means[labels], labels


def linear_accuracy(Z, labels):
    """Return the cross-validated accuracy of a logistic regression on the standardised Z."""
    return cross_val_score(LogisticRegression(max_iter=500), scale(Z), labels, cv=3).mean()


def pairwise_similarities(rows):
    """Centre the rows, and return the correlation of each pair among the first 99."""
    correlations = np.corrcoef(rows - rows.mean(0))
    return correlations[np.triu_indices(99, 1)]


@pytest.mark.parametrize(
    ("name", "authors_settings"),
    [("mimic", {"ridge": 1e-5}), ("mute", {"step": 1, "whiten": True})],
)
def test_defaults_do_not_write_the_samples_noise_into_new_rows(name, authors_settings):
    X, labels = shifted_classes(1300, 100)
    X *= np.geomspace(3, 0.3, 100)
    new_X = X[300:]
    in_first_class = labels[300:] == 0

    def similarity_kept(**settings):
        """Fit on 300 rows, and return how well new rows of one class keep their similarities."""
        eraser = erasebench.eraser(name, random_state=0, **settings)
        Z = eraser.fit(X[:300], concept=labels[:300]).transform(new_X)
        before = pairwise_similarities(new_X[in_first_class])
        after = pairwise_similarities(Z[in_first_class])
        return np.corrcoef(before, after)[0, 1]

    assert similarity_kept() > 0.97
    assert similarity_kept(**authors_settings) < 0.97


def test_rlace_finds_all_the_directions_of_many_classes():
    X, labels = shifted_classes(600, 60, classes=8)

    Z = erasebench.eraser("rlace", random_state=0).fit_transform(X, concept=labels)

    assert linear_accuracy(Z, labels) < 0.2  # Chance is 0.125.


@pytest.mark.parametrize("name", ["inlp", "rlace", "kce", "drop-in"])
def test_a_column_with_only_a_trace_of_the_concept_comes_out_constant(name):
    X, labels = shifted_classes(200, 10)
    X[:, 4] = 1e-30 * (1 + labels)
    eraser = erasebench.eraser(name)
    eraser.set_params(**eraser.check_parameters)

    Z = eraser.fit_transform(X, concept=labels)

    assert np.ptp(Z[:, 4]) < 1e-35


def test_adversarial_hides_a_shift_from_a_linear_probe():
    X, labels = shifted_classes(1600, 12, shift=0.7)
    assert linear_accuracy(X, labels) > 0.9
    eraser = erasebench.eraser(
        "adversarial", lam=2, hidden=32, epochs=60, learning_rate=5e-3, random_state=0
    )

    Z = eraser.fit(X[:1000], concept=labels[:1000]).transform(X[1000:])

    assert linear_accuracy(Z, labels[1000:]) < 0.62


class AppleGPUTensor(torch.Tensor):
    """A tensor that acts as if it were on an Apple GPU, which has no float64.

    Whatever is computed from it is of this class too, until it is moved to the CPU.
    """

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs or {})
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        assert getattr(result, "dtype", None) != torch.float64
        return result


@pytest.mark.parametrize("name", ["obliviator", "obliviator-task", "leopard", "mimic", "igbp"])
def test_no_float64_is_asked_of_the_device(name, monkeypatch):
    real_as_tensor = training.as_tensor

    def as_tensor(values, device):
        """Make a tensor on the CPU. For any device but "cpu", let it act as on an Apple GPU."""
        tensor_class = torch.Tensor if device == "cpu" else AppleGPUTensor
        return real_as_tensor(values, "cpu").as_subclass(tensor_class)

    monkeypatch.setattr(training, "as_tensor", as_tensor)
    X, labels = shifted_classes(60, 6)
    task = X[:, 0]
    eraser = erasebench.eraser(name, device="cpu:0")
    eraser.set_params(**eraser.check_parameters)

    Z = eraser.fit_transform(X, task, concept=labels)

    assert np.isfinite(Z).all()
