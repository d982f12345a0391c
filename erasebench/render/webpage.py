"""Leaderboards as one HTML page that needs no network."""

import base64
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from markupsafe import Markup

from erasebench.errors import Unavailable
from erasebench.log import warn
from erasebench.ranking.table import Row, Table
from erasebench.render import layout
from erasebench.render.columns import Column, columns
from erasebench.render.figures import plotting
from erasebench.render.html import STYLE, command_of, templates
from erasebench.render.sheet import Sheet
from erasebench.results.result import CLASSES, CURVE, Detail
from erasebench.text.entries import written_value
from erasebench.version import __version__


def render(tables: Sequence[Table], sheets: Sequence[Sheet]) -> str:
    try:
        figures = [[*plotting.drawn(table, tables, "svg").values()] for table in tables]
    except Unavailable as error:
        warn(f"The page has no figures. {error}")
        figures = [[] for _ in tables]
    boards = [_board(table, drawn) for table, drawn in zip(tables, figures, strict=True)]
    suites = list(dict.fromkeys(board["suite"] for board in boards))
    boards.sort(key=lambda board: (suites.index(board["suite"]), bool(board["dataset"])))
    return (
        templates("page")
        .get_template("page.html")
        .render(
            boards=boards,
            sheets=sheets,
            datasets=list(dict.fromkeys(filter(None, (board["dataset"] for board in boards)))),
            families=sorted(plotting.families(tables)),
            legend=layout.legend(tables),
            remarks=layout.remarks(tables),
            version=__version__,
        )
    )


def _board(table: Table, figures: Sequence[bytes]) -> dict[str, Any]:
    shown = columns(table, STYLE) if table.sample.data else []
    rows = [(row, _row(table, row, shown, place)) for place, row in enumerate(table.rows)]
    return {
        "title": layout.title(table),
        "description": layout.description(table),
        "suite": table.sample.suite,
        "dataset": "" if table.is_overall or table.caption else table.sample.dataset.label,
        "is_minor": bool(table.breakdown_of),
        "figures": [base64.b64encode(figure).decode() for figure in figures],
        "headings": [(Markup(column.heading), column.alignment) for column in shown],
        "groups": [(text, len([*each])) for text, each in groupby(table.groups)],
        "sections": [
            (layout.section_title(section), [each for _, each in members])
            for section, members in groupby(
                rows, lambda pair: "" if table.groups else pair[0].section
            )
        ],
        "notes": table.notes,
    }


def _row(table: Table, row: Row, shown: Sequence[Column], place: int) -> dict[str, Any]:
    """The columns' text is escaped already."""
    return {
        "name": row.shown,
        "family": row.family,
        "is_marked": row.is_marked,
        "cells": [
            (
                Markup(each.cells[place]),
                Markup(each.published[place] if each.published else ""),
                each.alignment,
            )
            for each in shown
        ],
        "facts": _facts(table, row) if table.is_of_dataset else {},
    }


def _facts(table: Table, row: Row) -> dict[str, str]:
    settings = (f"{name}={written_value(value)}" for name, value in row.eraser.parameters.items())
    scores = [(seed, score) for seed, each in row.scores.items() for score in each.values()]
    leakage = row.by_seed(table.ranking.leakage) if table.ranking else {}
    winners = (f"seed {seed}: {each.source}" for seed, each in leakage.items() if each.source)
    troubles = (f"{score.status}: {score.reason}" for _, score in scores if score.status != "ok")
    shown = {each.label: each.shown for each in table.rows}
    details = table.figure(row, table.ranking.leakage).details if table.ranking else {}
    facts = {
        "Family": row.family,
        "Parameters": ", ".join(settings) or "none",
        "Tuned for": row.eraser.tuning,
        "Best attacker": "; ".join(winners),
        "Leakage by the attackers' rows": _listed(details.get(CURVE, {})),
        "Leakage by class": _listed(details.get(CLASSES, {})),
        "Tied with": ", ".join(shown[e] for e in row.standing.tied_with) if row.standing else "",
        "Gaps": " ".join(dict.fromkeys(troubles)),
        "Command": command_of(table, row),
    }
    return {name: text for name, text in facts.items() if text}


def _listed(details: Mapping[str, Detail]) -> str:
    return "; ".join(f"{name}: {each.value:.2f}" for name, each in details.items())
