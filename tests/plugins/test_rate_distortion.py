"""The rates behind KRaM and FaRM match their definitions, and obey the KRaM paper's bounds.

For a matrix Z of n rows and d columns, the rate is R(Z) = ½ ln det(I + factor·ZZᵀ). The kernel
rate R(Z|K) first multiplies ZZᵀ, entry by entry, by the similarities K of the rows' concepts.
The paper's factor is d / (nε²).
"""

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
    """Return n random rows with d columns, each of length 1."""
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randn(n, d, dtype=torch.float64, generator=generator)
    return torch.nn.functional.normalize(rows)


def class_kernel(codes):
    """Return the kernel matrix of a categorical concept: 1 for rows of one class, and else 0."""
    return (codes[:, None] == codes).double()


def random_case(seed):
    """Return random unit rows Z, a kernel matrix K, the paper's factor, and Lemma 1's upper bound.

    Successive seeds take the three named kernels in turn, and then the categorical one.
    """
    rng = np.random.default_rng(seed)
    n, d = rng.integers(3, 40, size=2).tolist()
    kernel = [*KERNELS, "categorical"][seed % 4]
    if kernel == "categorical":
        K = class_kernel(torch.tensor(rng.integers(3, size=n)))
    else:
        concept_width = rng.integers(1, 4)
        points = concept_points(erasebench.Concept(rng.random((n, concept_width))))
        bandwidth = rng.uniform(0.01, 2)
        K = kernel_matrix(torch.tensor(points), kernel, bandwidth)
    factor = d / (n * EPSILON_SQUARED)
    upper_bound = n / 2 * math.log(1 + factor)
    return unit_rows(n, d, seed), K, factor, upper_bound


@pytest.mark.parametrize("seed", range(24))
def test_lemma_1_the_kernel_rate_lies_between_the_rate_and_the_upper_bound(seed):
    Z, K, factor, upper_bound = random_case(seed)
    assert rate(Z, factor) - 1e-9 <= kernel_rate(Z, K, factor) <= upper_bound + 1e-9


def test_lemma_1_both_bounds_can_be_reached():
    Z, K, factor, upper_bound = random_case(0)
    all_rows_alike = torch.ones_like(K)
    orthogonal_rows = torch.eye(len(Z), dtype=torch.float64)

    assert_allclose(kernel_rate(Z, all_rows_alike, factor), rate(Z, factor))
    assert_allclose(kernel_rate(orthogonal_rows, K, factor), upper_bound)


@pytest.mark.parametrize("seed", range(12))
def test_corollary_1_krams_objective_is_bounded(seed):
    Z, K, factor, upper_bound = random_case(seed)
    X = unit_rows(*Z.shape, seed + 100)
    b = rate(X, factor)  # KRaM holds the rate of its output near that of its input.

    for lam in (0, 0.3, 1):
        objective = kernel_rate(Z, K, factor) - lam * abs(rate(Z, factor) - b)
        lowest = -lam * b
        highest = max((1 + lam) * upper_bound - lam * b, (1 - lam) * upper_bound + lam * b)
        assert lowest - 1e-9 <= objective <= highest + 1e-9


@pytest.mark.parametrize("shape", [(9, 4), (4, 9)])
def test_rates_and_gradients_match_their_definitions(shape):
    Z = unit_rows(*shape).requires_grad_()
    points = torch.linspace(0, 1, len(Z), dtype=torch.float64)[:, None]
    K = kernel_matrix(points, "laplace", 0.5)
    factor = 1.7
    gram = (Z @ Z.T).detach().numpy()
    identity = np.eye(len(Z))
    expected_rate = np.linalg.slogdet(identity + factor * gram).logabsdet / 2
    expected_kernel_rate = np.linalg.slogdet(identity + factor * gram * K.numpy()).logabsdet / 2

    assert_allclose(rate(Z, factor).item(), expected_rate)
    assert_allclose(kernel_rate(Z, K, factor).item(), expected_kernel_rate)
    # Multiplying by 3 checks that the backward pass uses the gradient that it is given.
    assert torch.autograd.gradcheck(lambda Z: 3 * rate(Z, factor), Z)
    assert torch.autograd.gradcheck(lambda Z: 3 * kernel_rate(Z, K, factor), Z)


def test_the_kernel_rate_of_a_categorical_concept_is_the_sum_of_the_classes_rates():
    Z = unit_rows(30, 5)
    codes = torch.tensor([4, 0, 9] * 10)

    sum_over_classes = sum(rate(rows, 2.0) for rows in split_by_class(Z, codes))

    assert_allclose(sum_over_classes, kernel_rate(Z, class_kernel(codes), 2.0))


def test_the_rate_of_parallel_rows_survives_float32_rounding():
    Z = unit_rows(1, 64).repeat(64, 1).float() * 8
    only_eigenvalue = 64 * 8**2  # ZZᵀ has rank 1: there are 64 equal rows of length 8.

    assert_allclose(rate(Z, 1e7), math.log(1 + 1e7 * only_eigenvalue) / 2, rtol=1e-3)


def test_farms_objective_is_at_most_twice_the_rate():
    Z = unit_rows(60, 7)
    twice_the_rate = 2 * rate(Z, 7 / (60 * EPSILON_SQUARED))
    one_class = torch.zeros(60, dtype=torch.long)
    three_classes = torch.arange(60) % 3

    assert_allclose(farm_objective(Z, one_class), twice_the_rate)
    assert farm_objective(Z, three_classes) < twice_the_rate


def test_each_kernel_matches_its_formula():
    """At r bandwidths apart, the kernels are exp(−r²/2), exp(−r) and 1 / (1 + r²)."""
    points = torch.tensor([[0.0], [0.2]])

    at_two_bandwidths = {"gaussian": math.exp(-2), "laplace": math.exp(-2), "cauchy": 1 / 5}
    for name, similarity in at_two_bandwidths.items():
        expected = [[1, similarity], [similarity, 1]]
        assert_allclose(kernel_matrix(points, name, 0.1), expected, rtol=1e-5)

    # At one bandwidth, the first two differ.
    assert_allclose(kernel_matrix(points, "gaussian", 0.2)[0, 1], math.exp(-0.5), rtol=1e-5)
    assert_allclose(kernel_matrix(points, "laplace", 0.2)[0, 1], math.exp(-1), rtol=1e-5)


def test_the_squared_distance_between_vector_concepts_is_one_minus_their_cosine():
    points = concept_points(erasebench.Concept([[3.0, 0], [1, 1], [0, 0]]))

    assert_allclose(np.square(points[0] - points[1]).sum(), 1 - math.sqrt(0.5))
    assert not points[2].any()  # A vector of zeros has no direction, and stays at 0.
