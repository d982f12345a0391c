"""Whiten a batch of codes in a way that lets gradients pass.

A loss that sees only whitened codes cannot be lowered by shrinking a direction, which would hide
nothing from an attacker who scales that direction up again.
"""

import torch
from torch import Tensor


def whiten(z: Tensor, ridge_share: float) -> Tensor:
    """Map a batch of codes linearly to a mean of 0 and a covariance of about the identity.

    `ridge_share` times the codes' total variance is first added to the variance of each direction.
    """
    centred = z - z.mean(dim=0)
    covariance = centred.T @ centred / len(z)
    ridge = ridge_share * covariance.trace().detach() + 1e-12
    cholesky = torch.linalg.cholesky(covariance + ridge * torch.eye(z.shape[1], device=z.device))
    white: Tensor = torch.linalg.solve_triangular(cholesky, centred.T, upper=False).T
    return white
