"""Coding rates, in nats. Each is one Cholesky factorisation, which also gives its gradient."""

import math
from typing import Any

import torch
from torch import Tensor

# ε², the distortion that the authors of FaRM and KRaM allow.
EPSILON_SQUARED = 0.5


def rate(Z: Tensor, factor: float) -> Tensor:
    """R(Z) = ½ ln det(I + factor·ZZᵀ). The paper's factor is d/(nε²)."""
    return _Rate.apply(Z, None, factor)  # type: ignore[no-untyped-call,no-any-return]


def kernel_rate(Z: Tensor, K: Tensor, factor: float) -> Tensor:
    """R(Z|K) = ½ ln det(I + factor·ZZᵀ ⊙ K), for a positive semi-definite K."""
    return _Rate.apply(Z, K, factor)  # type: ignore[no-untyped-call,no-any-return]


def by_class(Z: Tensor, codes: Tensor) -> tuple[Tensor, ...]:
    """The rows of each class that is present."""
    codes, order = codes.sort(stable=True)
    return Z[order].split(codes.unique_consecutive(return_counts=True)[1].tolist())  # type: ignore[no-untyped-call,no-any-return]


def on_sphere(Z: Tensor) -> Tensor:
    """LayerNorm with no learned terms: rows of length √d."""
    return torch.nn.functional.layer_norm(Z, Z.shape[1:])


class _Rate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, Z: Tensor, K: Tensor | None, factor: float) -> Tensor:
        # ZᵀZ and ZZᵀ give the same determinant, so the smaller serves. A kernel needs ZZᵀ.
        ctx.by_columns = K is None and Z.shape[1] < Z.shape[0]
        cholesky, failed = _factorise(Z, K, factor, ctx.by_columns)
        if failed and Z.dtype != torch.float64:
            # With nearly parallel rows, float32 rounding can outweigh the identity.
            on_cpu = None if K is None else K.cpu()
            cholesky, failed = _factorise(Z.cpu().double(), on_cpu, factor, ctx.by_columns)
            cholesky = cholesky.to(Z.dtype)  # Apple's GPUs take no float64.
        ctx.save_for_backward(Z, K, cholesky.to(Z))
        ctx.factor = factor
        return Z.new_tensor(math.nan) if failed else cholesky.diagonal().log().sum().to(Z)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        Z, K, cholesky = ctx.saved_tensors
        inverse = torch.cholesky_inverse(cholesky)
        gradient = Z @ inverse if ctx.by_columns else (inverse if K is None else inverse * K) @ Z
        return upstream[0] * ctx.factor * gradient, None, None


def _factorise(Z: Tensor, K: Tensor | None, factor: float, by_columns: bool) -> tuple[Tensor, bool]:
    gram = Z.T @ Z if by_columns else Z @ Z.T
    matrix = factor * (gram if K is None else gram * K.to(Z))
    matrix.diagonal().add_(1)
    cholesky, error = torch.linalg.cholesky_ex(matrix)
    return cholesky, bool(error)
