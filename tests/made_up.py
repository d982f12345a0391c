"""Store results with chosen numbers in erasebench-out, without running anything."""

import json
from pathlib import Path

import numpy as np

from erasebench.results.draws import Draws
from erasebench.results.protocols import PROTOCOL
from toys import ROOT

# A real stored result, of which `store` writes changed copies.
TEMPLATE = json.loads(next((ROOT / "tests/stored/v1").rglob("original/seed-0.json")).read_text())
RANKING = {"control": "original", "leakage": "leakage", "retention": "retention", "bound": "bound"}
MODALITIES = {"nouns": "words", "verbs": "words", "photos": "images"}


def store(
    name,
    leakage,
    retention,
    *,
    dataset="nouns",
    seed=0,
    error=0.0,
    floor=0.05,
    bound=None,
    details=None,
    budget=0.1,
    result_fields=None,
    **eraser_fields,
):
    """Write one result. `error` is the standard error of retention. A leakage of None failed."""
    errors = error * np.random.default_rng(list(name.encode())).normal(size=200)
    fields_by_metric = {
        "leakage": {"value": leakage, "floor": floor, "details": details or {}},
        "retention": {"value": retention, "draws": Draws.around(0, errors.tolist()).model_dump()},
    }
    if leakage is None:
        fields_by_metric["leakage"]["status"] = "failed"
    if bound is not None:
        fields_by_metric["bound"] = {"value": bound}
    scores = [
        TEMPLATE["scores"][0] | {"name": metric, "label": metric, "heading": metric} | fields
        for metric, fields in fields_by_metric.items()
    ]
    dataset_fields = {"name": dataset, "label": dataset, "modality": MODALITIES[dataset]}
    eraser = {"name": name, "label": name, "is_control": name == "original", "position": 1}
    result = TEMPLATE | {
        "protocol": PROTOCOL,
        "dataset": TEMPLATE["dataset"] | dataset_fields,
        "eraser": TEMPLATE["eraser"] | eraser | eraser_fields,
        "seed": seed,
        "scores": scores,
        "ranking": RANKING | ({"budget": budget} if budget else {}),
    }
    folder = Path("erasebench-out/results")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{len(list(folder.iterdir()))}.json"
    path.write_text(json.dumps(result | (result_fields or {})))
