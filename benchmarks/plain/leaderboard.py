"""Average a pack's scores with pandas: python benchmarks/plain/leaderboard.py PACK.jsonl.gz

There are no intervals, ranks or checks.
"""

import gzip
import json
import sys

import pandas as pd


def main(pack: str) -> str:
    """Return a table of the mean of each metric, for each dataset and eraser."""
    with gzip.open(pack) as lines:
        results = [record for record in map(json.loads, lines) if "scores" in record]
    scores = pd.json_normalize(results, "scores", [["dataset", "label"], ["eraser", "label"]])
    return scores.pivot_table("value", ["dataset.label", "eraser.label"], "name").to_string()


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
