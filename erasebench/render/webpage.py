"""Tables as one HTML page that sorts and filters them, and needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.render.commands import rerun_command
from erasebench.render.figures.files import TableFigures, figures_of
from erasebench.render.figures.layout import PLOT_VARIABLES
from erasebench.render.html import template
from erasebench.render.legend import legend_lines
from erasebench.render.table import Table, TableKind
from erasebench.results.result import CLASSES, CURVE, Detail
from erasebench.text.entries import format_value


@dataclass(frozen=True)
class _Board:
    """One table of the page, with what stands around it."""

    table: Table
    #: The label by which the page's filter selects it, or "" if it is not of one dataset.
    dataset: str
    figures: TableFigures | None
    #: What each method's row shows when it is opened, by heading.
    facts: Mapping[MethodResults, Mapping[str, str]]


def render(tables: Sequence[Table]) -> str:
    """Return the page. Each suite's overall tables come first, and the finders' tables last."""
    boards = list(map(_board, tables, figures_of(tables)))
    datasets = (dataset for table in tables for dataset in table.datasets)
    suites = list(dict.fromkeys(dataset.series.suite for dataset in datasets))

    def position(board: _Board) -> tuple[int, bool]:
        """Return a sort key for the order of the page."""
        if not board.table.datasets:
            return len(suites), False
        return suites.index(board.table.datasets[0].series.suite), bool(board.dataset)

    boards.sort(key=position)
    kinds = sorted({table.modality for table in tables if table.modality})
    return template("page.html").render(
        PLOT_VARIABLES,
        boards=boards,
        tables=tables,
        datasets=list(dict.fromkeys(board.dataset for board in boards if board.dataset)),
        kinds=kinds if len(kinds) > 1 else [],
        legend=legend_lines(tables),
    )


def _board(table: Table, figures: TableFigures | None) -> _Board:
    """Gather what the page shows around one table."""
    facts = {}
    if table.kind is TableKind.DATASET:
        facts = {method: _facts(table.datasets[0], method) for method in table.methods}
    return _Board(
        table,
        dataset=table.datasets[0].label if table.is_of_one_dataset else "",
        figures=figures,
        facts=facts,
    )


def _facts(dataset: DatasetRanking, method: MethodResults) -> dict[str, str]:
    """Return what is known of one method's results on a dataset beyond its row, by heading."""
    record = method.record
    settings = [f"{name}={format_value(value)}" for name, value in record.parameters.items()]
    leakage = dataset.ranking.leakage if dataset.ranking else ""
    winners = [
        f"seed {seed}: {score.source}"
        for seed, score in method.by_seed(leakage).items()
        if score.source
    ]
    details = method.estimate(leakage).details
    names = {other.label: other.name for other in dataset.methods}
    tied_with = method.standing.tied_with if method.standing else []
    failures_and_skips = [
        f"{score.status}: {score.reason}" for score in method.all_scores if score.status != "ok"
    ]
    facts = {
        "Family": method.family,
        "Parameters": ", ".join(settings) or "none",
        "Tuned for": record.tuning,
        "Best attacker": "; ".join(winners),
        "Leakage by the attackers' rows": _details_text(details.get(CURVE, {})),
        "Leakage by class": _details_text(details.get(CLASSES, {})),
        "Tied with": ", ".join(names[label] for label in tied_with),
        "Gaps": " ".join(dict.fromkeys(failures_and_skips)),
        "Command": rerun_command(dataset, method),
    }
    return {heading: text for heading, text in facts.items() if text}


def _details_text(details: Mapping[str, Detail]) -> str:
    """Return each detail's name and value, in one line."""
    return "; ".join(f"{name}: {detail.value:.2f}" for name, detail in details.items())
