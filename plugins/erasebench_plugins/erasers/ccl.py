"""CCL: contrastive learning among rows of the same class, where the concept cannot help."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.numerics import training
from erasebench_plugins.types import BatchSize, Count, Positive, Seed

_WIDEST_DEFAULT_OUTPUT = 32
_LEAST_HIDDEN_WIDTH = 256


class CCL(NetworkEraser):
    """Conditional contrastive learning: a network learns to tell apart rows of the same class.

    Each output must match its own input, and no other input with the same label, so the concept is
    of no use for that job. Nothing penalises keeping the concept, though, so some of it can stay.

    Args:
        temperature: divides the cosine between an output and a learnt linear map of an input.
        latent: the output's width. The default is a third of the input's, up to 32.
        layers: the number of linear layers, with ReLUs between them.
        epochs: passes over the rows. The default is 100, or as many as fit in 1,500 steps.
        batch_size: rows per step.
        learning_rate: Adam's learning rate at the start.
    """

    name = "ccl"
    method_family = "mutual information"
    concept_kinds = ("categorical",)
    search_space: ClassVar = {
        "temperature": (0.01, 5.0, "log"),
        "latent": (1, 256, "log"),
        "learning_rate": (1e-4, 2e-2, "log"),
    }
    tradeoff = "latent"
    citation = (
        "Yao-Hung Hubert Tsai, Martin Q. Ma, Han Zhao, Kun Zhang, Louis-Philippe Morency, Ruslan "
        "Salakhutdinov 2021. Conditional Contrastive Learning: Removing Undesirable Information "
        "in Self-Supervised Representations. arXiv:2106.02866."
    )

    def __init__(
        self,
        temperature: Positive = 0.5,
        latent: Count | None = None,
        layers: Count = 3,
        epochs: Count | None = None,
        batch_size: BatchSize = 200,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.temperature = temperature
        self.latent = latent
        self.layers = layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train the network together with a linear map of the inputs, and return the network."""
        n_rows, width = x.shape
        codes = training.as_tensor(concept.values, self.device)
        latent = self.latent or min(math.ceil(width / 3), _WIDEST_DEFAULT_OUTPUT)
        hidden_widths = [max(width, _LEAST_HIDDEN_WIDTH)] * (self.layers - 1)
        network = training.mlp([width, *hidden_widths, latent]).to(self.device)
        linear_map = nn.Linear(width, latent).to(self.device)

        def batch_loss(rows: Tensor) -> Tensor:
            """Return how badly each output picks its own input among the inputs of its class."""
            cosines = normalize(network(x[rows])) @ normalize(linear_map(x[rows])).T
            return conditional_loss(cosines / self.temperature, codes[rows]).mean()

        weights = [*network.parameters(), *linear_map.parameters()]
        training.minimise(
            batch_loss,
            torch.optim.Adam(weights, self.learning_rate, fused=True),
            rows=n_rows,
            batch_size=self.batch_size,
            steps=training.count_steps(self.epochs, n_rows, self.batch_size),
        )
        return network

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        steps = training.count_steps(self.epochs, rows, self.batch_size)
        return steps * min(rows, self.batch_size) * (1e-5 + 5e-8 * width)


def conditional_loss(scores: Tensor, codes: Tensor) -> Tensor:
    """Return each row's InfoNCE loss, with negative examples from its own class only.

    `scores[i, j]` says how well output i matches input j, and `codes` has each row's class.
    """
    scores_within_class = scores.masked_fill(codes[:, None] != codes, -math.inf)
    return scores_within_class.logsumexp(dim=1) - scores.diagonal()
