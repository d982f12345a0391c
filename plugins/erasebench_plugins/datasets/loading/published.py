"""Read the KRaM paper's own numbers from the suite files that declare its tables.

The paper is Basu Roy Chowdhury et al. 2023. A *suite* is a YAML file that lists datasets, erasers
and metrics to run together, and it may quote a paper's results for them.
"""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

_SUITES = Path(__file__).parents[2] / "suites"


def published_numbers(dataset: str) -> tuple[dict[str, dict[str, float]], list[str]]:
    """Return the paper's numbers for the named dataset, and notes that say where they come from.

    The numbers are {eraser: {metric: value}}. Both results are empty if the paper has none.
    """
    table = _read_paper_tables().get(dataset)
    if table is None:
        return {}, []
    numbers = {}
    for eraser, values in table["erasers"].items():
        columns = zip(table["metrics"], values, strict=True)
        numbers[eraser] = {metric: value for metric, value in columns if value is not None}
    return numbers, [f"The paper's numbers: Basu Roy Chowdhury et al. 2023, {table['source']}"]


@cache
def _read_paper_tables() -> dict[str, Any]:
    """Return what the built-in suite files hold under `paper: datasets:`, by dataset name."""
    tables: dict[str, Any] = {}
    for path in _SUITES.glob("*.yaml"):
        suite = yaml.safe_load(path.read_bytes())
        if "paper" in suite:
            tables |= suite["paper"]["datasets"]
    return tables
