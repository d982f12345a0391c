"""The KRaM paper's own numbers, from the suites that declare its tables."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

_SUITES = Path(__file__).parents[2] / "suites"


def published_numbers(dataset: str) -> tuple[dict[str, dict[str, float]], list[str]]:
    """By eraser and metric, and a note on where they come from."""
    entry = _datasets().get(dataset)
    if entry is None:
        return {}, []
    numbers = {
        eraser: {
            metric: value
            for metric, value in zip(entry["metrics"], values, strict=True)
            if value is not None
        }
        for eraser, values in entry["erasers"].items()
    }
    return numbers, [f"The paper's numbers: Basu Roy Chowdhury et al. 2023, {entry['source']}"]


@cache
def _datasets() -> dict[str, Any]:
    suites = (yaml.safe_load(path.read_bytes()) for path in _SUITES.glob("*.yaml"))
    papers = (suite["paper"] for suite in suites if "paper" in suite)
    return {name: each for paper in papers for name, each in paper["datasets"].items()}
