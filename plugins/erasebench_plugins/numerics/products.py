"""Let torch multiply float32 matrices through oneDNN, where that loses no precision.

On AMD processors, torch's usual library runs at half the speed. torch turns to oneDNN only if it is
allowed to round to bfloat16, but oneDNN does round only on processors that gain by it. Rounding
would spoil Cholesky factors and whitening, so on those the usual library stays in use.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

# With fewer rows or columns than this, a call of oneDNN costs more than it saves.
_LEAST_SIZE = 100
# In float32 this is no whole number, and in bfloat16 it is 1.
_NEARLY_ONE = 1 + 2**-12


@contextmanager
def fast_products(n_rows: int, width: int) -> Iterator[None]:
    """Within the block, use the faster products if matrices of this shape gain by them."""
    if min(n_rows, width) < _LEAST_SIZE or not _onednn_is_exact():
        yield
        return
    with _products_by_onednn():
        yield


@contextmanager
def _products_by_onednn() -> Iterator[None]:
    """Allow bfloat16 in float32 products on the CPU, until the block ends."""
    settings = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous = settings.fp32_precision
    settings.fp32_precision = "bf16"
    try:
        yield
    finally:
        settings.fp32_precision = previous


@cache
def _onednn_is_exact() -> bool:
    """Return whether products keep all of float32's digits here, even if they may drop some."""
    matrix = torch.full((256, 256), _NEARLY_ONE, dtype=torch.float32, device="cpu")
    with _products_by_onednn():
        return torch.equal(matrix @ torch.eye(len(matrix), device="cpu").float(), matrix)
