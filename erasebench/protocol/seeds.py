"""Seeds come from names, so that neither order nor other cells can change a number."""

import hashlib
import json
import random

import numpy as np


def derive_seed(*names: str | int) -> int:
    """A seed that NumPy, scikit-learn and torch all accept."""
    return int.from_bytes(hashlib.sha256(json.dumps(names).encode()).digest()[:4]) >> 1


def seed_global_generators(seed: int) -> None:
    """For plugins that take no `random_state`."""
    import torch

    random.seed(seed)
    np.random.seed(seed)
    # Seeding devices that are not there takes longer than a small metric.
    has_device = torch.cuda.is_available() or torch.backends.mps.is_available()
    (torch.manual_seed if has_device else torch.default_generator.manual_seed)(seed)
