"""The KRaM paper's own numbers, from the one file that holds them."""

from pathlib import Path

import yaml

_FILE = Path(__file__).parents[1] / "kram_paper.yaml"


def published_numbers(dataset: str) -> tuple[dict[str, dict[str, float]], list[str]]:
    """By eraser and metric, and a note on where they come from."""
    entry = yaml.safe_load(_FILE.read_text(encoding="utf-8")).get(dataset)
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
