"""Read the YAML files about identity groups that come with the package."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml


@cache
def read_packaged_yaml(name: str) -> Any:
    """Return the content of the named YAML file in this folder. Callers must not change it."""
    return yaml.safe_load(Path(__file__).with_name(name).read_text(encoding="utf-8"))
