"""The estimators on distributions whose mutual information is known, and the bounds' identities."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.distributions import Normal, kl_divergence

from erasebench_plugins.erasers.ccl import conditional_loss
from erasebench_plugins.erasers.club import ClubEstimator
from erasebench_plugins.erasers.icvae import pairwise_divergence
from erasebench_plugins.erasers.infonce import InfoNCEEstimator
from erasebench_plugins.erasers.knife import KnifeEstimator
from erasebench_plugins.erasers.mifr import information_bound
from erasebench_plugins.erasers.mine import MineEstimator
from erasebench_plugins.erasers.neural.variational import prior_divergence
from erasebench_plugins.numerics import training

WIDTH = 3
CONSISTENT = [MineEstimator, InfoNCEEstimator, KnifeEstimator]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def gaussians(rho):
    z = torch.randn(128, WIDTH)
    return z, rho * z + math.sqrt(1 - rho**2) * torch.randn_like(z)


def estimate(estimator, draw, steps=150):
    """Train on fresh batches, and average over further ones."""
    optimiser = torch.optim.Adam(estimator.parameters(), 3e-3, fused=True)
    training.minimise(
        lambda _: estimator.loss(*draw()), optimiser, rows=2, batch_size=2, steps=steps
    )
    with torch.no_grad():
        return np.mean([estimator(*draw()) for _ in range(100)])


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
@pytest.mark.parametrize("cls", CONSISTENT)
def test_estimates_on_correlated_gaussians(cls, rho):
    truth = -WIDTH / 2 * math.log(1 - rho**2)
    steps = 400 if (cls, rho) == (MineEstimator, 0.8) else 150  # Its gradient is the noisiest.
    value = estimate(cls(WIDTH, WIDTH), lambda: gaussians(rho), steps)
    assert_allclose(value, truth, rtol=0.07, atol=0.03)


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
def test_club_reaches_its_known_upper_bound_on_correlated_gaussians(rho):
    bound = WIDTH * rho**2 / (1 - rho**2)
    value = estimate(ClubEstimator(WIDTH, WIDTH), lambda: gaussians(rho))
    assert_allclose(value, bound, rtol=0.07, atol=0.03)
    assert value >= -WIDTH / 2 * math.log(1 - rho**2) - 0.01


@pytest.mark.parametrize("cls", [*CONSISTENT, ClubEstimator])
def test_estimates_on_a_noisy_class_label(cls):
    def draw():
        bits = torch.randint(2, (128,))
        return torch.eye(2)[bits], torch.eye(2)[bits ^ (torch.rand(128) < 0.1)]

    information = math.log(2) + 0.1 * math.log(0.1) + 0.9 * math.log(0.9)
    expected = 0.4 * math.log(9) if cls is ClubEstimator else information
    assert_allclose(estimate(cls(2, 2, categorical=True), draw), expected, atol=0.04)


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("cls", [*CONSISTENT, ClubEstimator])
def test_an_estimator_that_ignores_z_gives_zero(cls, categorical):
    estimator = cls(WIDTH, WIDTH, categorical)
    with torch.no_grad():
        for weight in estimator.parameters():
            weight.zero_()
        assert_allclose(estimator(*gaussians(0.9)), 0, atol=1e-5)


def test_infonce_is_at_most_the_log_of_the_batch():
    value = estimate(InfoNCEEstimator(WIDTH, WIDTH), lambda: [each[:8] for each in gaussians(1)])
    assert math.log(8) - 0.2 < value <= math.log(8)


def test_ccl_with_a_constant_critic_pays_the_log_of_its_class():
    losses = conditional_loss(torch.full((5, 5), 0.7), torch.tensor([0, 1, 0, 0, 2]))
    assert_allclose(losses, np.log([3, 1, 3, 3, 1]), atol=1e-6)


def test_divergences_match_torchs():
    assert_allclose(pairwise_divergence(torch.tensor([[0.0], [3.0]]), torch.zeros(2, 1)), 3**2 / 4)
    mean, log_variance = torch.randn(2, 7, 4, dtype=torch.float64)
    spread = (log_variance / 2).exp()
    pairs = kl_divergence(Normal(mean[:, None], spread[:, None]), Normal(mean, spread))
    assert_allclose(pairwise_divergence(mean, log_variance), pairs.sum(dim=2).mean())
    to_prior = kl_divergence(Normal(mean, spread), Normal(0, 1))
    assert_allclose(prior_divergence(mean, log_variance), to_prior.sum(dim=1).mean())


def test_mifrs_bracket_runs_from_zero_to_the_entropy():
    a = torch.eye(2)[[0, 0, 0, 1]]
    shares = a.mean(dim=0)
    assert_allclose(information_bound(shares.log().expand(4, 2), a, shares), 0, atol=1e-6)
    assert_allclose(information_bound(50 * a, a, shares), -(shares * shares.log()).sum(), 1e-5)
