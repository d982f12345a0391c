"""What tuning leaves: a suite file, and a summary."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from erasebench.files import write_atomically
from erasebench.planning.cell import Cell
from erasebench.planning.suite import FORMAT, Tuning
from erasebench.render.sheet import Sheet
from erasebench.text.entries import Entry
from erasebench.workflows.tune.search import Search


def write_suite(
    path: Path,
    content: dict[str, Any],
    cells: Sequence[Cell],
    tuning: Tuning,
    *,
    keeps_datasets: bool,
) -> None:
    """The suite that was tuned, cut down to what was, with the parameters that were chosen."""
    settings = cells[0].settings
    control = settings.ranking.control if settings.ranking else None
    erasers = dict.fromkeys(cell.method.label for cell in cells if cell.method.label != control)
    content = {"format": FORMAT, "name": settings.suite} | content | {"erasers": [*erasers]}
    for key in ("grid", "study"):  # A grid's points are among the erasers now.
        content.pop(key, None)
    if not keeps_datasets:
        content["datasets"] = [*dict.fromkeys(cell.dataset.label for cell in cells)]
    profiles: Any = content.get("profiles") or {}
    choosing = ("pairings", "everyone_on", "without")
    content["profiles"] = {
        name: {key: each for key, each in (profile or {}).items() if key not in choosing}
        for name, profile in profiles.items()
    }
    content["tuning"] = tuning.model_dump(exclude_none=True)
    text = yaml.dump(
        content,
        Dumper=_Dumper,
        default_flow_style=None,
        sort_keys=False,
        width=100,
        allow_unicode=True,
    )
    write_atomically(path, text)


class _Dumper(yaml.SafeDumper):
    """Quotes text that a suite file would read as a number, such as 1e5."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\d][\d_.eE+-]*$"), None)


def chosen_parameters(searches: Sequence[Search]) -> dict[str, dict[str, dict[str, Any]]]:
    chosen: dict[str, dict[str, dict[str, Any]]] = {}
    for search in searches:
        if search.best:
            by_eraser = chosen.setdefault(search.cell.dataset.label, {})
            by_eraser[search.cell.method.label] = search.best.parameters
    return chosen


def fewer_trials(searches: Sequence[Search], trials: int) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for search in (each for each in searches if each.best and len(each.trials) < trials):
        by_eraser = counts.setdefault(search.cell.dataset.label, {})
        by_eraser[search.cell.method.label] = len(search.trials)
    return counts


def summary(searches: Sequence[Search], max_leakage: float | None) -> list[Sheet]:
    merit = "Score" if max_leakage is None else "Retention"
    has_leakage = any(each.best and each.best.leakage is not None for each in searches)
    most, sheets = max(len(each.trials) for each in searches), dict[str, Sheet]()
    for search in searches:
        dataset, eraser, best = search.cell.dataset.label, search.cell.method.label, search.best
        sheet = sheets.setdefault(
            dataset,
            Sheet(
                f"Tuning on {dataset}",
                "On rows of train and holdout. The best trial is flattering, and no result.",
                ["Method", "Parameters", f"{merit} before", merit, *["Leakage"] * has_leakage],
                [],
                keys=2,
            ),
        )
        if best:
            parameters = Entry(eraser, best.parameters).settings(", ") or "as before"
            figures = (_shown(search.trials[0].merit), _shown(best.merit), _shown(best.leakage))
            sheet.rows.append([eraser, parameters, *figures[: 2 + has_leakage]])
        if len(search.trials) < most and best:
            sheet.notes.append(f"{eraser}: its time ran out after {len(search.trials)} trials.")
        if troubled := [trial for trial in search.trials if trial.status != "ok"]:
            sheet.notes.append(
                f"{eraser}: {len(troubled)} of {len(search.trials)} trials "
                f"{troubled[0].status}: {troubled[0].reason}"
            )
    return list(sheets.values())


def _shown(value: float | None) -> str:
    return "none" if value is None else "over budget" if value < 0 else f"{value:.2f}"
