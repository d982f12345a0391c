"""A conditional autoencoder, whose code is made independent of the concept by an HSIC penalty."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.conditional_networks import (
    ConditionalDecoder,
    ResidualEncoder,
    fit_linear_start,
)
from erasebench_plugins.erasers.neural.hsic import gaussian_kernel, normalised_hsic
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.erasers.neural.whitening import whiten
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed

# A batch has too few rows to whiten a wider code than this, so such a code gets a fixed length.
_WIDEST_WHITENED_CODE = 64
# The ridge of the whitening, as a share of the code's mean variance.
_WHITENING_RIDGE = 0.01
_BROAD_SHARPNESS = 4.0
# A sharp kernel also sees small clusters. In a wider code than this, it sees only a few pairs.
_SHARP_SHARPNESS = 16.0
_WIDEST_CODE_FOR_SHARP_KERNEL = 32
_LEAST_STEPS_PER_EPOCH = 7


class ConditionalAE(NetworkEraser):
    """An autoencoder whose decoder is given the concept, and whose code must not depend on it.

    The encoder sees only the row, and its code is the output. The loss is the mean squared error of
    the rebuilt row, plus a weight times the kernel dependence (HSIC) between code and concept. We
    had only a description of the paper, and no code. Ours follows that description, but the
    networks, the kernels and all defaults are our own.

    Decoding a row's code with another value of the concept steers the row: see `steer`.

    Args:
        weight: the weight of HSIC, which is normalised to at most 1.
        code: the output's width, which is at most the input's. The default is from 12 to 512, and
            is larger the more evenly the rows' variance is spread over directions.
        hidden: the width of the encoder's hidden layer.
        epochs: passes over the rows. With few rows, each counts as seven steps.
        steps: the most steps to take, however many rows there are.
        batch_size: rows per step.
        learning_rate: Adam's learning rate at the start. Most weights get only a share of it.
    """

    name = "conditional-ae"
    method_family = "kernel"
    concept_kinds = ("categorical", "continuous", "vector")
    check_parameters: ClassVar = {"steps": 3, "hidden": 8}
    search_space: ClassVar = {
        "weight": (0.3, 300.0, "log"),
        "code": (4, 512, "log"),
        "learning_rate": (2e-3, 3e-2, "log"),
    }
    tradeoff = "weight"
    citation = "Simai, Ravfogel and Shaham 2026, arXiv:2610.32516."

    def __init__(
        self,
        weight: NonNegative = 20.0,
        code: Count | None = None,
        hidden: Count = 128,
        epochs: Count = 40,
        steps: Count = 1000,
        batch_size: BatchSize = 256,
        learning_rate: Positive = 1e-2,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.weight = weight
        self.code = code
        self.hidden = hidden
        self.epochs = epochs
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train both networks, store the decoder as `decoder_`, and return the encoder."""
        labels = self._fit_concept_columns(concept)
        a = training.as_tensor(labels, self.device)
        start = fit_linear_start(x.cpu().numpy(), labels, self.code)
        fixes_length = start.axes.shape[1] > _WIDEST_WHITENED_CODE
        encoder = ResidualEncoder(start, self.hidden, fixes_length=fixes_length).to(self.device)
        decoder = ConditionalDecoder(start, encoder).to(self.device)

        def batch_loss(rows: Tensor) -> Tensor:
            """Return the batch's mean squared error, plus its weighted dependence."""
            z = encoder(x[rows])
            rebuilt = decoder(torch.cat([z, a[rows]], dim=1))
            return nn.functional.mse_loss(rebuilt, x[rows]) + self.weight * dependence(z, a[rows])

        groups = [{"params": decoder.unshared_weights(), "lr": self.learning_rate}]
        for weights, factor in encoder.learning_rate_factors(len(x)):
            groups.append({"params": weights, "lr": factor * self.learning_rate})
        training.minimise(
            batch_loss,
            torch.optim.Adam(groups, fused=True),
            rows=len(x),
            batch_size=self.batch_size,
            steps=self._count_steps(len(x)),
        )
        self.decoder_ = training.frozen_copy(decoder)
        return encoder

    def _count_steps(self, n_rows: int) -> int:
        """Return the number of training steps. Too many passes would overfit the encoder."""
        steps_per_epoch = training.steps_per_epoch(n_rows, self.batch_size)
        return min(self.steps, self.epochs * max(steps_per_epoch, _LEAST_STEPS_PER_EPOCH))

    def _fit_concept_columns(self, concept: erasebench.Concept) -> Array:
        """Return the concept as centred columns, and store the means and scales that give them.

        Classes become one-hot columns. A number or a vector is also scaled to variance 1.
        """
        if concept.kind == "categorical":
            columns = np.eye(len(concept.classes))[concept.values]
            self.concept_scale_ = np.ones(columns.shape[1])
        else:
            columns = concept.values.reshape(len(concept), -1)
            self.concept_scale_ = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)
        self.concept_mean_ = columns.mean(axis=0)
        return np.asarray((columns - self.concept_mean_) / self.concept_scale_)

    def steer(self, X: Array, *, to: object) -> Array:
        """Return the rows as the decoder rebuilds them, if it is told that their concept is `to`.

        `to` is one class's label, one number or one vector, and holds for all rows. The result has
        the columns and units of X. It lacks whatever the code is too narrow to hold.
        """
        z = np.asarray(self.transform(X)) / self.output_gain_ + self.output_mean_
        a = (self._columns_of_label(to) - self.concept_mean_) / self.concept_scale_
        codes_and_concepts = np.hstack([z, np.tile(a, (len(z), 1))])
        rebuilt = training.run_network(self.decoder_, codes_and_concepts, self.device)
        steered: Array = rebuilt * self.scale_ + self.mean_
        if self.input_scales is not None:
            steered = steered * self.input_scales
        return steered

    def _columns_of_label(self, label: object) -> Array:
        """Return one label as one-hot columns or as numbers, or raise `InputError`."""
        if self.concept_kind_ == "categorical":
            classes = self.concept_classes_
            if np.ndim(np.asarray(label)) > 0 or label not in classes:
                raise erasebench.InputError(f"`to` must be one of the classes {classes}.")
            return np.asarray(np.eye(len(classes))[classes.index(label)])
        numbers = np.atleast_1d(np.asarray(label))
        is_numeric = numbers.dtype.kind in "biuf" and np.isfinite(numbers).all()
        if not is_numeric or numbers.shape != self.concept_mean_.shape:
            raise erasebench.InputError(
                "`to` must hold one finite number for each of the concept's dimensions, of which "
                f"there are {len(self.concept_mean_)}."
            )
        return numbers

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds that `fit` takes on one core."""
        batch_size = min(rows, self.batch_size)
        code_width = min(self.code or width // 2, width, 512)
        step_seconds = 2e-3 + 4e-8 * batch_size**2 + 5e-10 * batch_size * width * code_width
        return self._count_steps(rows) * step_seconds + 1e-10 * width**2 * (rows + 5 * width)


def dependence(z: Tensor, a: Tensor) -> Tensor:
    """Return the normalised HSIC between a batch's codes z and the columns a of its concept.

    The concept's kernel is linear, which for classes says whether two labels agree. The codes'
    kernel is Gaussian. Narrow codes are whitened first, and the narrowest get the mean HSIC of a
    broad kernel and a sharp one.
    """
    code_width = z.shape[1]
    if code_width <= _WIDEST_WHITENED_CODE:
        z = whiten(z, ridge_share=_WHITENING_RIDGE / code_width)
    concept_kernel = a @ a.T
    broad_hsic = normalised_hsic(gaussian_kernel(z, _BROAD_SHARPNESS), concept_kernel)
    if code_width > _WIDEST_CODE_FOR_SHARP_KERNEL:
        return broad_hsic
    sharp_hsic = normalised_hsic(gaussian_kernel(z, _SHARP_SHARPNESS), concept_kernel)
    return (broad_hsic + sharp_hsic) / 2
