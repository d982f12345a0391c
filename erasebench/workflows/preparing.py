"""Put the user's data in the place of a suite's datasets."""

from dataclasses import replace
from typing import Any

from erasebench.contracts.dataset import Data, Dataset
from erasebench.errors import InputError, Note
from erasebench.formats.own.sources import Own
from erasebench.formats.own.vetting import doubts
from erasebench.limits import require_room_for_cell
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.plan import make_plan
from erasebench.planning.suite import ProfileName, Suite, find_suite, read_suite
from erasebench.protocol.fingerprints import fingerprint
from erasebench.protocol.split import split_rows
from erasebench.registry import Registry
from erasebench.results.result import OWN_DATA

#: Rows beyond these are sampled, unless the profile has a cap of its own.
QUICK_ROWS = 10_000


def suite_for(own: Own, name: str | None, registry: Registry) -> Suite:
    """The one named, or else the built-in one for the kind of concept."""
    suite = read_suite(find_suite(name or own.concept.kind, registry))
    if suite.concept_kind != own.concept.kind:
        raise InputError(
            f"The suite {suite.name} is for {suite.concept_kind} concepts, and {own.concept_name} "
            f"is {own.concept.kind}. Leave out --suite, or give --kind."
        )
    return suite


def plan_own(
    own: Own,
    suite: Suite,
    registry: Registry,
    warn: Note,
    *,
    profile: ProfileName = "quick",
    quick_rows: int = QUICK_ROWS,
    **choices: Any,
) -> list[Cell]:
    if choices.get("datasets"):
        raise InputError("Give either --data or --dataset, not both.")
    if suite.finders or choices.get("finders"):
        raise InputError("A suite of finders runs on datasets. With --data, give --finder alone.")
    data, concept = own.data, own.concept
    max_rows = choices.get("max_rows") or suite.profile(profile).max_rows
    max_rows = max_rows or (quick_rows if profile == "quick" else None)
    labelled = int(concept.known.sum())
    if max_rows and labelled > max_rows:
        data.notes += [
            f"SAMPLE: {max_rows:,} rows drawn from {labelled:,}; --profile full uses all."
        ]
    require_room_for_cell(own.name, min(len(data.X), max_rows or len(data.X)), data.X.shape[1])
    features = own.recipe.features if own.recipe else []
    for doubt in doubts(data, concept, split_rows(data, concept, OWN_DATA, 0), features):
        warn(doubt)
    if data.task is not None and suite.task_metric and suite.task_metric not in suite.metrics:
        suite = suite.model_copy(update={"metrics": [suite.task_metric, *suite.metrics]})

    cls = _dataset(own.concept_name, concept.kind, data)
    dataset = Component(cls, f"{own.concept_name} in {own.name}", {}, 0, fingerprint(OWN_DATA))
    cells = make_plan(suite, registry, warn, profile=profile, only=dataset, **choices)
    # A name of its own keeps these results out of the suite's overall rank.
    settings = replace(cells[0].settings, suite=f"own-{suite.name}", max_rows=max_rows)
    cells = [replace(cell, settings=settings) for cell in cells]
    guide = own.guide
    return [
        cell.guided(guide) if guide and not cell.eraser.cls.is_control else cell for cell in cells
    ]


def _dataset(concept: str, kind: str, data: Data | None = None) -> type[Dataset]:
    members = {
        "name": OWN_DATA,
        "concepts": {concept: kind},
        "load": lambda self: data,
        "remade_by": (_dataset, (concept, kind)),  # Workers are sent the data apart.
    }
    return type("OwnData", (Dataset,), members)
