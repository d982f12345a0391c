"""The coding rates that FaRM and KRaM maximise.

The rate R(Z) is the number of nats needed to encode the rows of Z up to a distortion ε². It grows
with the volume that the rows fill. Each rate costs one Cholesky factorisation, which also gives
its gradient.
"""

import math
from typing import Any

import torch
from torch import Tensor

#: ε², the distortion that the authors of FaRM and KRaM allow.
EPSILON_SQUARED = 0.5


def rate(Z: Tensor, factor: float) -> Tensor:
    """Return the rate R(Z) = ½ ln det(I + factor·ZZᵀ).

    For n rows of d columns, the papers' factor is d/(nε²).
    """
    # None means no kernel. A torch function takes no keyword arguments.
    return _Rate.apply(Z, None, factor)  # type: ignore[no-untyped-call,no-any-return]


def kernel_rate(Z: Tensor, K: Tensor, factor: float) -> Tensor:
    """Return KRaM's kernelized rate R(Z|K) = ½ ln det(I + factor·ZZᵀ ⊙ K).

    K is a positive semi-definite matrix of similarities between the rows, and ⊙ multiplies entry
    by entry. The rate is high if rows that K calls similar point in different directions.
    """
    return _Rate.apply(Z, K, factor)  # type: ignore[no-untyped-call,no-any-return]


def split_by_class(Z: Tensor, codes: Tensor) -> tuple[Tensor, ...]:
    """Return the rows of Z as one matrix for each class that occurs in `codes`."""
    sorted_codes, order = codes.sort(stable=True)
    _, counts = sorted_codes.unique_consecutive(return_counts=True)  # type: ignore[no-untyped-call]
    return Z.index_select(0, order).split(counts.tolist())  # type: ignore[no-untyped-call,no-any-return]


def layer_normalise(Z: Tensor) -> Tensor:
    """Apply LayerNorm without learnt terms, which gives each row of d columns the length √d."""
    return torch.nn.functional.layer_norm(Z, Z.shape[1:])


class _Rate(torch.autograd.Function):
    """½ ln det M for M = I + factor·ZZᵀ ⊙ K, whose gradient reuses the Cholesky factor of M."""

    @staticmethod
    def forward(ctx: Any, Z: Tensor, K: Tensor | None, factor: float) -> Tensor:
        """Return the rate, or NaN if M cannot be factorised. A K of None stands for all ones."""
        # ZᵀZ and ZZᵀ give the same determinant, so the smaller one is used. A kernel needs ZZᵀ.
        ctx.by_columns = K is None and Z.shape[1] < Z.shape[0]
        ctx.factor = factor
        cholesky, has_failed = _factorise(Z, K, factor, ctx.by_columns)
        if has_failed and Z.dtype != torch.float64:
            # With nearly parallel rows, float32 rounding can outweigh the identity. So try again
            # in float64. That is done on the CPU, since Apple's GPUs lack the type.
            K_on_cpu = None if K is None else K.cpu()
            cholesky, has_failed = _factorise(Z.cpu().double(), K_on_cpu, factor, ctx.by_columns)
            cholesky = cholesky.to(Z.dtype)
        ctx.save_for_backward(Z, K, cholesky.to(Z))
        if has_failed:
            return Z.new_tensor(math.nan)
        return cholesky.diagonal().log().sum().to(Z)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        """Return the gradient with respect to Z, which is factor·(M⁻¹ ⊙ K)·Z."""
        Z, K, cholesky = ctx.saved_tensors
        inverse = torch.cholesky_inverse(cholesky)
        inverse *= upstream[0] * ctx.factor
        if K is not None:
            inverse *= K
        return (Z @ inverse if ctx.by_columns else inverse @ Z), None, None


def _factorise(Z: Tensor, K: Tensor | None, factor: float, by_columns: bool) -> tuple[Tensor, bool]:
    """Return the Cholesky factor of I + factor·ZZᵀ ⊙ K, and whether the factorisation failed.

    With `by_columns`, ZᵀZ is used instead of ZZᵀ.
    """
    matrix = Z.T @ Z if by_columns else Z @ Z.T
    if K is not None:
        matrix *= K.to(Z)
    matrix *= factor
    matrix.diagonal().add_(1)
    cholesky, error_code = torch.linalg.cholesky_ex(matrix)
    return cholesky, bool(error_code)
