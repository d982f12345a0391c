"""The estimators of mutual information find known values, and the bounds obey their identities.

An estimator is given a batch of outputs z and of concepts a. All values are in nats.
"""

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
# These converge to the true information. CLUB converges to an upper bound instead.
CONSISTENT_ESTIMATORS = [MineEstimator, InfoNCEEstimator, KnifeEstimator]
ALL_ESTIMATORS = [*CONSISTENT_ESTIMATORS, ClubEstimator]


@pytest.fixture(autouse=True)
def _seed_torch():
    """Seed torch's global generator, from which weights and batches are drawn."""
    torch.manual_seed(0)


def draw_gaussians(rho):
    """Draw a batch (z, a) of standard normals whose matching columns have the correlation rho."""
    z = torch.randn(128, WIDTH)
    a = rho * z + math.sqrt(1 - rho**2) * torch.randn_like(z)
    return z, a


def gaussian_information(rho):
    """Return the true mutual information between the z and the a of `draw_gaussians`."""
    return -WIDTH / 2 * math.log(1 - rho**2)


def draw_noisy_bits():
    """Draw a batch (z, a) of one-hot bits, in which a differs from z in 10% of the rows."""
    bits = torch.randint(2, (128,))
    is_flipped = torch.rand(128) < 0.1
    one_hot = torch.eye(2)
    return one_hot[bits], one_hot[bits ^ is_flipped]


def train_and_estimate(estimator, draw_batch, steps=150):
    """Train the estimator on a new batch at each step, and return its mean estimate on 100 more."""
    optimiser = torch.optim.Adam(estimator.parameters(), 3e-3, fused=True)
    # The loss draws its own batch, so the row numbers that the training loop picks are ignored.
    training.minimise(
        lambda _: estimator.loss(*draw_batch()), optimiser, rows=2, batch_size=2, steps=steps
    )
    with torch.no_grad():
        return np.mean([estimator(*draw_batch()) for _ in range(100)])


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
@pytest.mark.parametrize("estimator_class", CONSISTENT_ESTIMATORS)
def test_estimates_reach_the_information_of_correlated_gaussians(estimator_class, rho):
    steps = 150
    if estimator_class is MineEstimator and rho == 0.8:
        steps = 400  # This case has the noisiest gradient.

    estimate = train_and_estimate(estimator_class(WIDTH, WIDTH), lambda: draw_gaussians(rho), steps)

    assert_allclose(estimate, gaussian_information(rho), rtol=0.07, atol=0.03)


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
def test_club_reaches_its_known_upper_bound_on_correlated_gaussians(rho):
    estimate = train_and_estimate(ClubEstimator(WIDTH, WIDTH), lambda: draw_gaussians(rho))

    upper_bound = WIDTH * rho**2 / (1 - rho**2)
    assert_allclose(estimate, upper_bound, rtol=0.07, atol=0.03)
    assert estimate >= gaussian_information(rho) - 0.01


@pytest.mark.parametrize("estimator_class", ALL_ESTIMATORS)
def test_estimates_reach_their_known_values_on_a_noisy_class_label(estimator_class):
    if estimator_class is ClubEstimator:
        # This is the mean of ln p(a|z) over true pairs, minus its mean over random pairs.
        expected = 0.4 * math.log(9)
    else:
        # This is the entropy of a bit, minus that of the flip.
        expected = math.log(2) + 0.1 * math.log(0.1) + 0.9 * math.log(0.9)

    estimate = train_and_estimate(estimator_class(2, 2, categorical=True), draw_noisy_bits)

    assert_allclose(estimate, expected, atol=0.04)


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("estimator_class", ALL_ESTIMATORS)
def test_an_estimator_that_ignores_z_gives_zero(estimator_class, categorical):
    estimator = estimator_class(WIDTH, WIDTH, categorical)

    with torch.no_grad():
        for weight in estimator.parameters():
            weight.zero_()
        z, y = draw_gaussians(0.9)
        estimate = estimator(z, torch.eye(WIDTH)[y.argmax(dim=1)] if categorical else y)

    assert_allclose(estimate, 0, atol=1e-5)


def test_infonce_is_at_most_the_log_of_the_batch_size():
    def draw_eight_equal_pairs():
        """Draw a batch of 8 rows in which a equals z, so that the true information is infinite."""
        z, a = draw_gaussians(1)
        return z[:8], a[:8]

    estimate = train_and_estimate(InfoNCEEstimator(WIDTH, WIDTH), draw_eight_equal_pairs)

    assert math.log(8) - 0.2 < estimate <= math.log(8)


def test_with_a_constant_critic_ccls_loss_is_the_log_of_each_rows_class_size():
    constant_scores = torch.full((5, 5), 0.7)
    classes = torch.tensor([0, 1, 0, 0, 2])

    losses = conditional_loss(constant_scores, classes)

    assert_allclose(losses, np.log([3, 1, 3, 3, 1]), atol=1e-6)


def test_the_pairwise_divergence_of_two_unit_gaussians_has_its_closed_form():
    means = torch.tensor([[0.0], [3.0]])
    log_variances = torch.zeros(2, 1)

    # Two of the four pairs diverge by 3² / 2. The other two pair a Gaussian with itself.
    assert_allclose(pairwise_divergence(means, log_variances), 3**2 / 4)


def test_divergences_match_those_of_torch():
    mean, log_variance = torch.randn(2, 7, 4, dtype=torch.float64)
    spread = (log_variance / 2).exp()

    between_pairs = kl_divergence(Normal(mean[:, None], spread[:, None]), Normal(mean, spread))
    assert_allclose(pairwise_divergence(mean, log_variance), between_pairs.sum(dim=2).mean())

    to_prior = kl_divergence(Normal(mean, spread), Normal(0, 1))
    assert_allclose(prior_divergence(mean, log_variance), to_prior.sum(dim=1).mean())


def test_mifrs_bound_is_zero_for_a_blind_adversary_and_the_entropy_for_a_perfect_one():
    a = torch.eye(2)[[0, 0, 0, 1]]
    class_shares = a.mean(dim=0)
    entropy = -(class_shares * class_shares.log()).sum()
    blind_logits = class_shares.log().expand(4, 2)
    perfect_logits = 50 * a

    assert_allclose(information_bound(blind_logits, a, class_shares), 0, atol=1e-6)
    assert_allclose(information_bound(perfect_logits, a, class_shares), entropy, rtol=1e-5)


@pytest.mark.parametrize("estimator_class", [MineEstimator, InfoNCEEstimator])
def test_scoring_each_class_once_gives_the_estimate_from_all_pairs(estimator_class):
    torch.manual_seed(0)
    z = torch.randn(40, WIDTH)
    classes = torch.eye(4)[[0, 1] * 19 + [1, 2]]  # One class has one row, and one has none.
    by_class = estimator_class(WIDTH, 4, categorical=True)
    by_pairs = estimator_class(WIDTH, 4, categorical=False)
    by_pairs.load_state_dict(by_class.state_dict())

    estimates = [estimator(z, classes) for estimator in (by_class, by_pairs)]

    torch.testing.assert_close(*estimates, atol=1e-5, rtol=0)
    gradients = [
        torch.autograd.grad(estimate, estimator.critic.f[0].weight)
        for estimate, estimator in zip(estimates, (by_class, by_pairs), strict=True)
    ]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)
