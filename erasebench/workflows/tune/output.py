"""What tuning leaves: a suite file with the chosen parameters, and a table for each dataset.

A *search* is the tuning of one eraser on one dataset, and a *trial* is one setting that it tried. A
trial's *merit* is its score, or its retention if there is a limit on leakage.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from erasebench.files import write_atomically
from erasebench.planning.cell import Cell
from erasebench.planning.suite import FORMAT, Tuning
from erasebench.ranking.grouping import group_by
from erasebench.render.table import Caption, Column, Number, Row, Table, Value
from erasebench.results.notes import Note, NoteKind
from erasebench.results.paper import PAPER_PROFILE
from erasebench.text.entries import Entry
from erasebench.workflows.tune.search import Search

# A profile's keys that choose among a suite's erasers and datasets. A tuned suite lists only those
# that were tuned, and all of them run and count.
_SELECTING_KEYS = ("pairings", "everyone_on", "without", "ranked_on")
_NOT_TO_REPORT = "On train and validation rows. These scores are optimistic, so do not report them."


class _SuiteDumper(yaml.SafeDumper):
    """Writes YAML without aliases, and quotes text that a suite would read as a number: "1e5"."""

    def ignore_aliases(self, data: Any) -> bool:
        """Return True, so that equal values are each written in full."""
        return True


# YAML quotes any text that a resolver would take for another type. This resolver takes for a float
# whatever looks like a number, whichever character it starts with.
_SuiteDumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+.\d][\d_.eE+-]*$"), first=None
)


def write_suite(
    path: Path,
    content: dict[str, Any],
    cells: Sequence[Cell],
    tuning: Tuning,
    *,
    keeps_datasets: bool,
) -> None:
    """Write the suite whose file had this `content`, with the parameters that `tuning` chose.

    The new suite lists only the erasers of the tuned `cells`, each of which is one eraser on one
    dataset. It also lists only their datasets, unless `keeps_datasets` is set.
    """
    settings = cells[0].settings
    control = settings.ranking.control if settings.ranking else None
    erasers = dict.fromkeys(cell.method.label for cell in cells if cell.method.label != control)
    suite = {"format": FORMAT, "name": settings.suite, **content, "erasers": list(erasers)}
    # Each setting of a parameter grid is now listed as an eraser, and the key `study` only
    # describes that grid. The parameters below take the place of a tuned ranking's searches.
    for key in ("grid", "study", "tuned_ranking"):
        suite.pop(key, None)
    if not keeps_datasets:
        suite["datasets"] = list(dict.fromkeys(cell.dataset.label for cell in cells))
        suite.pop("ranked_on", None)
    suite["profiles"] = {
        name: {key: value for key, value in (profile or {}).items() if key not in _SELECTING_KEYS}
        for name, profile in (content.get("profiles") or {}).items()
    }
    suite |= _tuning_section(tuning)
    write_atomically(path, as_yaml(suite))


def write_paper_suite(path: Path, content: dict[str, Any], tuning: Tuning) -> None:
    """Write the whole suite whose file had this `content`, with `tuning` in its paper profile."""
    profiles = dict(content["profiles"])
    profiles[PAPER_PROFILE] = profiles[PAPER_PROFILE] | _tuning_section(tuning)
    write_atomically(path, as_yaml({"format": FORMAT, **content, "profiles": profiles}))


def profile_lines(tuning: Tuning) -> str:
    """Return the lines to paste into a suite file's profile, indented to stand there."""
    return textwrap.indent(as_yaml(_tuning_section(tuning), width=80), " " * 4)


def _tuning_section(tuning: Tuning) -> dict[str, Any]:
    """Return the key `tuning` of a suite file, with its content."""
    return {"tuning": tuning.model_dump(exclude_none=True)}


def as_yaml(content: dict[str, Any], width: int = 100) -> str:
    """Return all or part of a suite file as text."""
    return yaml.dump(
        content,
        Dumper=_SuiteDumper,
        default_flow_style=None,
        sort_keys=False,
        width=width,
        allow_unicode=True,
    )


def chosen_parameters(searches: Sequence[Search]) -> dict[str, dict[str, dict[str, Any]]]:
    """Return the best trial's parameters, by the dataset's label and then by the eraser's."""
    chosen: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for search in searches:
        if search.best:
            chosen[search.cell.dataset.label][search.cell.method.label] = search.best.parameters
    return dict(chosen)


def early_stop_counts(searches: Sequence[Search], planned_trials: int) -> dict[str, dict[str, int]]:
    """Return the number of trials of each search that stopped early, by dataset and eraser."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for search in searches:
        if search.best and len(search.trials) < planned_trials:
            counts[search.cell.dataset.label][search.cell.method.label] = len(search.trials)
    return dict(counts)


def tuning_tables(searches: Sequence[Search], max_leakage: float | None) -> list[Table]:
    """Return a table for each dataset, with each eraser's best parameters and what they gain."""
    merit = "Score" if max_leakage is None else "Retention"
    before = Column(f"{merit} before")
    after = Column(merit)
    leakage = Column("Leakage")
    columns = [before, after]
    if any(search.best and search.best.leakage is not None for search in searches):
        columns.append(leakage)
    most_trials = max(len(search.trials) for search in searches)

    tables = []
    for dataset, on_dataset in group_by(searches, lambda search: search.cell.dataset.label).items():
        rows = []
        for search in on_dataset:
            best = search.best
            if best is None:
                continue
            eraser = search.cell.method.label
            parameters = Entry(eraser, best.parameters).settings(", ") or "as before"
            untuned = search.trials[0]
            values = {
                before: _trial_value(untuned.merit),
                after: _trial_value(best.merit),
                leakage: _trial_value(best.leakage),
            }
            rows.append(Row((eraser, parameters), values))
        caption = Caption(f"Tuning on {dataset}", _NOT_TO_REPORT)
        notes = [note for search in on_dataset for note in _search_notes(search, most_trials)]
        tables.append(
            Table(caption, columns, rows, name_headings=["Method", "Parameters"], notes=notes)
        )
    return tables


def grid_tables(searches: Sequence[Search], criterion: str) -> list[Table]:
    """Return a table for each grid search, with every point that was tried and its measures."""
    tables = []
    for search in searches:
        labels = [metric.label for metric in search.cell.metrics]
        measures = {label: Column(label, number_format=".3f") for label in labels}
        merit = Column("Merit", number_format=".3f")
        chosen = Column("Chosen", is_text=True)
        rows = []
        for trial in search.trials:
            values = {measures[label]: _trial_value(trial.measures.get(label)) for label in labels}
            values[merit] = _trial_value(trial.merit)
            values[chosen] = "yes" if trial is search.best else ""
            parameters = Entry(search.cell.method.label, trial.parameters).settings(", ")
            rows.append(Row((parameters,), values))
        caption = Caption(
            f"Tuning {search.cell.method.label} on {search.cell.dataset.label}",
            f"Merit = {criterion}. {_NOT_TO_REPORT}",
        )
        columns = [*measures.values(), merit, chosen]
        notes = _search_notes(search, len(search.trials))
        tables.append(Table(caption, columns, rows, name_headings=["Parameters"], notes=notes))
    return tables


def _trial_value(value: float | None) -> Value:
    """Return a trial's value for a table. A negative merit means leakage above the limit."""
    if value is None:
        return "none"
    return "over budget" if value < 0 else Number.exact(value)


def _search_notes(search: Search, most_trials: int) -> list[Note]:
    """Return notes on a search that stopped early, or some of whose trials gave no score."""
    eraser = search.cell.method.label
    count = len(search.trials)
    texts = []
    if search.best and count < most_trials:
        texts.append(f"{eraser}: its time ran out after {count} trials.")
    for status in ("failed", "skipped"):
        trials = [trial for trial in search.trials if trial.status == status]
        if trials:
            texts.append(f"{eraser}: {len(trials)} of {count} trials {status}: {trials[0].reason}")
    return [Note(NoteKind.GAP, text) for text in texts]
