"""Arrange a ranking's table for a page: its main columns with the task's, and the further ones.

The *task* is what users want to predict from the vectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from erasebench.ranking.estimates import NOT_RUN, Estimate
from erasebench.ranking.overall import OverallEntry
from erasebench.ranking.standings import Section
from erasebench.ranking.task_metric import task_metric
from erasebench.ranking.weighting import Weighting
from erasebench.render.builders.common import defaults_column, metric_column
from erasebench.render.fields import field_of
from erasebench.render.table import Column, ColumnKind, Number, Row, Table

# A phone has room for so many columns of a ranking, beside the names and the task.
_MAIN_COLUMNS = 4
_NEVER_MAIN = (ColumnKind.SEEDS, ColumnKind.MODALITY, ColumnKind.DATASET)


@dataclass(frozen=True)
class ShownRanking:
    """A table with its winners first, and with the task among its first columns."""

    table: Table
    #: The columns that the page shows first.
    main: Sequence[Column]
    #: The column of the task, if all the table's datasets have one that is measured alike.
    task: Column | None = None

    @classmethod
    def of(cls, table: Table) -> Self:
        """Arrange the table of a dataset, or that of a ranking over several."""
        table = table.with_winners_first()
        metric = task_metric(table.datasets) if table.is_ranked else None
        task = None
        if metric:
            heading = metric.heading if "Task" in metric.heading else f"Task: {metric.heading}"
            task = replace(metric_column(metric), heading=heading)
            table = _with_means(table, task)

        # The task follows the score's metrics, and then come tuned erasers' scores at defaults.
        added = [task] if task else []
        added += [column for column in table.columns if column.key == defaults_column().key]
        main = [column for column in main_columns(table) if column not in added] + added
        further = [column for column in table.columns if column not in main]
        further.sort(key=lambda column: column.kind is ColumnKind.SEEDS)
        return cls(table.with_columns([*main, *further]), main, task)

    @property
    def further(self) -> Sequence[Column]:
        """The columns that the page shows on request, with any count of seeds last."""
        return self.table.columns[len(self.main) :]


def main_columns(table: Table) -> list[Column]:
    """Return a ranking's first columns: the rank, the score and the metrics that it is made of."""
    return [column for column in table.columns if column.kind not in _NEVER_MAIN][:_MAIN_COLUMNS]


def signs_in(table: Table) -> set[str]:
    """Return the names of the signs and words in a table that its key must explain."""
    signs = {"tie"} if table.is_ranked else set()
    if any(column.higher_is_better is not None for column in table.columns):
        signs.add("arrows")
    for row in table.rows:
        if row.section and row.section is not Section.CURVES:
            signs.add("apart")
        if row.method and row.method.record.guide:
            signs.add("via")
        for column in table.columns:
            field = field_of(row, column, is_compact=True)
            signs |= {mark.name for mark in field.marks}
            if field.interval:
                signs.add("interval")
            if "±" in field.text:
                signs.add("spread")
    return signs


def standing_alone(part: Table, whole: Table) -> Table:
    """Return a table of details with the title and the caveats that it needs away from its page."""
    if part.datasets:
        return part
    heading = f"{whole.caption.heading}, {part.caption.heading.lower()}"
    caption = replace(whole.caption, heading=heading, subject="", description="", basis="")
    return replace(
        part, caption=caption, caveats=whole.caveats, legend=whole.legend, series=whole.series
    )


def _with_means(table: Table, column: Column) -> Table:
    """Return the table with this column of a metric's means, in place of any that it has."""
    rows = [
        replace(row, values={**row.values, column: Number(_mean_of(column.metric, row, table))})
        for row in table.rows
    ]
    others = [other for other in table.columns if other.metric != column.metric]
    return replace(table, columns=[*others, column], rows=rows)


def _mean_of(metric: str, row: Row, table: Table) -> Estimate:
    """Return a row's mean of a metric over the table's datasets, weighted as its score is."""
    if row.method is None or row.standing is None:
        return NOT_RUN
    if len(table.datasets) == 1:
        return row.method.estimate(metric)
    by_dataset = [dataset.method(row.method.label) for dataset in table.datasets]
    weighting = Weighting.of([dataset.record for dataset in table.datasets])
    return OverallEntry(row.method, by_dataset, row.standing, weighting).mean_of(metric)
