"""Read the tables that lie beside this file."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml


@cache
def packaged(name: str) -> Any:
    return yaml.safe_load(Path(__file__).with_name(name).read_text(encoding="utf-8"))
