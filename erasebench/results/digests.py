"""The hash behind every stored key."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """Return a short hash of JSON data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
