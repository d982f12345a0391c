"""The Hilbert-Schmidt independence criterion (HSIC), as a loss on a batch of rows.

HSIC asks whether rows that are similar under one kernel tend to be similar under another. Its
expected value is 0 if the two sets of values are independent.
"""

from torch import Tensor

# The unbiased estimate of HSIC averages over sets of four different rows.
_FEWEST_ROWS = 4
# Lower exponents lead to denormal numbers, which slow a CPU many times over.
_LOWEST_EXPONENT = -20


def gaussian_kernel(z: Tensor, sharpness: float) -> Tensor:
    """Return exp(−sharpness·‖zᵢ − zⱼ‖²/h) for all pairs of rows. h is the mean of ‖zᵢ − zⱼ‖².

    Gradients pass through h too, so a loss gains nothing from scaling all rows alike.
    """
    centred = z - z.mean(dim=0)
    squared_norms = centred.square().sum(dim=1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * centred @ centred.T
    h = 2 * squared_norms.mean() + 1e-12
    return (squared_distances * (-sharpness / h)).clamp(min=_LOWEST_EXPONENT).exp()


def normalised_hsic(K: Tensor, L: Tensor) -> Tensor:
    """Return HSIC(K, L) / √(HSIC(K, K)·HSIC(L, L)) for two kernel matrices of the same rows.

    Each HSIC is the unbiased estimate, so the result lies between −1 and 1 and is about 0 under
    independence, whatever the number of rows. It is 0 for under four rows.
    """
    if len(K) < _FEWEST_ROWS:
        return K.new_zeros(())
    centred_K = _centre_without_diagonal(K)
    centred_L = _centre_without_diagonal(L)
    squared_norms = centred_K.square().sum() * centred_L.square().sum()
    return (centred_K * centred_L).sum() / (squared_norms + 1e-12).sqrt()


def _centre_without_diagonal(K: Tensor) -> Tensor:
    """Return a symmetric matrix with a diagonal of 0, shifted so that each row sums to 0.

    The inner product of two such matrices of n rows is n(n − 3) times the unbiased HSIC.
    """
    n = len(K)
    row_sums = K.sum(dim=1) - K.diagonal()
    shifts = (row_sums - row_sums.sum() / (2 * (n - 1))) / (n - 2)
    return (K - shifts - shifts[:, None]).fill_diagonal_(0)
