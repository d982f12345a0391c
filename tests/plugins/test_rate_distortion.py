import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import erasebench
from erasebench_plugins.erasers.farm import objective as farm_objective
from erasebench_plugins.erasers.neural.kernels import concept_points, kernel_matrix
from erasebench_plugins.erasers.neural.rate_distortion import kernel_rate, rate, split_by_class

KERNELS = ["gaussian", "laplace", "cauchy"]
EPSILON_SQUARED = 0.5


def unit_rows(n, d, seed=0):
    rows = torch.randn(n, d, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return torch.nn.functional.normalize(rows)


def random_case(seed):
    """Unit rows, a kernel matrix of any kind, the paper's factor, and Lemma 1's upper bound."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(3, 40, size=2).tolist()
    if seed % 4 == 3:
        codes = torch.tensor(rng.integers(3, size=n))
        K = (codes[:, None] == codes).double()
    else:
        points = concept_points(erasebench.Concept(rng.random((n, rng.integers(1, 4)))))
        K = kernel_matrix(torch.tensor(points), KERNELS[seed % 4], rng.uniform(0.01, 2))
    factor = d / (n * EPSILON_SQUARED)
    return unit_rows(n, d, seed), K, factor, n / 2 * math.log(1 + factor)


@pytest.mark.parametrize("seed", range(24))
def test_lemma_1_bounds(seed):
    Z, K, factor, upper = random_case(seed)
    assert rate(Z, factor) - 1e-9 <= kernel_rate(Z, K, factor) <= upper + 1e-9


def test_lemma_1_equalities():
    Z, K, factor, upper = random_case(0)
    assert_allclose(kernel_rate(Z, torch.ones_like(K), factor), rate(Z, factor))
    assert_allclose(kernel_rate(torch.eye(len(Z), dtype=torch.float64), K, factor), upper)


@pytest.mark.parametrize("seed", range(12))
def test_corollary_1(seed):
    Z, K, factor, upper = random_case(seed)
    b = rate(unit_rows(*Z.shape, seed + 100), factor)
    for lam in (0, 0.3, 1):
        value = kernel_rate(Z, K, factor) - lam * abs(rate(Z, factor) - b)
        highest = max((1 + lam) * upper - lam * b, (1 - lam) * upper + lam * b)
        assert -lam * b - 1e-9 <= value <= highest + 1e-9


@pytest.mark.parametrize("shape", [(9, 4), (4, 9)])
def test_rates_and_gradients_match_their_definitions(shape):
    Z = unit_rows(*shape).requires_grad_()
    K = kernel_matrix(torch.linspace(0, 1, len(Z), dtype=torch.float64)[:, None], "laplace", 0.5)
    gram, eye = (Z @ Z.T).detach().numpy(), np.eye(len(Z))
    assert_allclose(rate(Z, 1.7).item(), np.linalg.slogdet(eye + 1.7 * gram)[1] / 2)
    expected = np.linalg.slogdet(eye + 1.7 * gram * K.numpy())[1] / 2
    assert_allclose(kernel_rate(Z, K, 1.7).item(), expected)
    assert torch.autograd.gradcheck(lambda Z: 3 * rate(Z, 1.7), Z)
    assert torch.autograd.gradcheck(lambda Z: 3 * kernel_rate(Z, K, 1.7), Z)


def test_a_categorical_kernel_is_a_sum_over_classes():
    Z, codes = unit_rows(30, 5), torch.tensor([4, 0, 9] * 10)
    blocks = sum(rate(rows, 2.0) for rows in split_by_class(Z, codes))
    assert_allclose(blocks, kernel_rate(Z, (codes[:, None] == codes).double(), 2.0))


def test_parallel_rows_survive_float32_rounding():
    Z = unit_rows(1, 64).repeat(64, 1).float() * 8
    assert_allclose(rate(Z, 1e7), math.log(1 + 1e7 * 64 * 64) / 2, rtol=1e-3)


def test_farm_objective_is_at_most_twice_the_rate():
    Z = unit_rows(60, 7)
    twice = 2 * rate(Z, 7 / (60 * EPSILON_SQUARED))
    assert_allclose(farm_objective(Z, torch.zeros(60, dtype=torch.long)), twice)
    assert farm_objective(Z, torch.arange(60) % 3) < twice


def test_kernel_values():
    points = torch.tensor([[0.0], [0.2]])
    for name, expected in zip(KERNELS, (math.exp(-2), math.exp(-2), 1 / 5), strict=True):
        assert_allclose(kernel_matrix(points, name, 0.1), [[1, expected], [expected, 1]], 1e-5)
    assert_allclose(kernel_matrix(points, "gaussian", 0.2)[0, 1], math.exp(-0.5), 1e-5)
    assert_allclose(kernel_matrix(points, "laplace", 0.2)[0, 1], math.exp(-1), 1e-5)


def test_vectors_are_compared_by_cosine():
    points = concept_points(erasebench.Concept([[3.0, 0], [1, 1], [0, 0]]))
    assert_allclose(np.square(points[0] - points[1]).sum(), 1 - math.sqrt(0.5))
    assert not points[2].any()
