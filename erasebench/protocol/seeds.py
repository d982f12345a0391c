"""Derive seeds from names, so that a result does not depend on what else runs, or when."""

import hashlib
import json
import random

import numpy as np


def derive_seed(*names: str | int) -> int:
    """Hash the names into a seed of 31 bits, which NumPy, scikit-learn and torch all accept."""
    hashed = hashlib.sha256(json.dumps(names).encode()).digest()
    return int.from_bytes(hashed[:4]) >> 1


def seed_global_generators(seed: int) -> None:
    """Seed Python's, NumPy's and torch's global generators, for plugins without `random_state`."""
    import torch

    random.seed(seed)
    np.random.seed(seed)
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        torch.manual_seed(seed)
    else:
        # Seeding devices that are not there would take longer than a small metric does.
        torch.default_generator.manual_seed(seed)
