"""What a page's script must know of a table, to filter its methods and to compare two of them.

A *trait* is a fact about a method that a reader can filter by. The script computes no statistics:
it only looks up the paired differences that are computed here.
"""

import re
from collections.abc import Sequence

from erasebench.ranking.paired import outcome_of, paired_lead
from erasebench.ranking.standings import MethodResults, Standing
from erasebench.ranking.weighting import Weighting
from erasebench.render.table import Column, Table
from erasebench.results.result import MethodRecord


def script_data(table: Table) -> dict[str, object]:
    """Return the traits of a table's methods, and the paired difference of each two.

    `leads[i][j]` compares the methods `compared[i]` and `compared[j]`, for each j below i.
    """
    standings = _comparable(table)
    methods = {
        method.label: {
            "name": method.name,
            "section": method.section.value,
            "traits": _traits(method, table),
        }
        for method in table.methods
    }
    return {
        "methods": methods,
        "merit": _merit_name(table),
        "compared": list(standings),
        "leads": _leads(list(standings.values()), table) if standings else [],
    }


def comparable_names(tables: Sequence[Table]) -> dict[str, str]:
    """Return the name of each method that any of these tables can compare, by its label."""
    names: dict[str, str] = {}
    for table in tables:
        comparable = _comparable(table)
        names |= {
            method.label: method.name for method in table.methods if method.label in comparable
        }
    return dict(sorted(names.items(), key=lambda label_and_name: label_and_name[1].lower()))


def sort_key(column: Column) -> str:
    """Return the name by which an address sorts by a column, such as "score" for "Mean score"."""
    words = re.findall(r"\w+", f"{column.group} {column.heading.removeprefix('Mean ')}".lower())
    return "-".join(words)


def _merit_name(table: Table) -> str:
    """Return what a table's methods are ranked by: the score, or within a budget the retention."""
    for dataset in table.datasets:
        if dataset.ranking and dataset.budget is not None:
            return dataset.ranking.retention
    return "score"


def _comparable(table: Table) -> dict[str, Standing]:
    """Return the standing of each method that has a merit in a ranked table, by its label."""
    if not table.is_ranked:
        return {}
    return {
        row.method.label: row.standing
        for row in table.rows
        if row.method and row.standing and row.standing.merits
    }


def _leads(standings: Sequence[Standing], table: Table) -> list[list[list[int] | None]]:
    """Return each method's lead over each earlier one."""
    weighting = Weighting.of([dataset.record for dataset in table.datasets])
    return [
        [_lead(standing, earlier, weighting) for earlier in standings[:index]]
        for index, standing in enumerate(standings)
    ]


def _lead(first: Standing, second: Standing, weighting: Weighting) -> list[int] | None:
    """Return a lead and the ends of its interval, then its outcome. None if no seed is shared.

    The three numbers are in whole thousandths, since a page holds up to a thousand such lists.
    """
    lead = paired_lead(first, second, weighting)
    if lead is None:
        return None
    numbers = (lead.mean, lead.mean - lead.margin, lead.mean + lead.margin)
    return [*(round(number * 1000) for number in numbers), outcome_of(lead)]


def _traits(method: MethodResults, table: Table) -> dict[str, list[str]]:
    """Return the choices of each filter that a method passes, over all of the table's datasets.

    A method keeps the space, or holds no training rows, only if it does so on every dataset. If the
    results do not say, it passes neither choice of that filter.
    """
    by_dataset = (dataset.method(method.label) for dataset in table.datasets)
    runs = [run for run in by_dataset if run and run.status == "ok"]
    # A result without the eraser's size may be too old to record the space and the rows.
    recorded = [run for run in runs if run.saved_bytes is not None]

    space = []
    if runs and all(run.keeps_space for run in runs):
        space = ["kept"]
    elif any(not run.keeps_space for run in recorded):
        space = ["new"]
    rows = []
    if any(run.record.stores_rows for run in (method, *runs)):
        rows = ["held"]
    elif runs and len(recorded) == len(runs):
        rows = ["none"]
    labels = _needed_labels(method.record)
    return {"family": [method.family], "space": space, "labels": labels, "rows": rows}


def _needed_labels(record: MethodRecord) -> list[str]:
    """Return the choices of the filter on labels that a method passes."""
    needs = []
    if record.guide:
        needs.append("finder")
    if record.needs_concept:
        needs.append("every-row")
    if record.needs_task:
        needs.append("task")
    if not needs and not record.is_control:
        needs.append("fit")
    return needs
