"""Build the tables of one dataset: its leaderboard, and several that go into detail.

Those show the parts of a metric, the score on each seed, and leakage by the attackers' number of
rows. The *factors* are the metrics that the score is made of, such as leakage and retention. A
*section* holds the methods that are ranked against each other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.grouping import group_by
from erasebench.ranking.standings import Breakdown, DatasetRanking, MethodResults, MetricInfo
from erasebench.render.builders.common import (
    Display,
    defaults_column,
    defaults_notes,
    leakage_marks,
    metric_column,
    protocol_legend,
    rank_column,
    rank_value,
    ranking_legend,
    score_value,
    settings_text,
    top_three,
)
from erasebench.render.table import (
    Caption,
    Column,
    ColumnKind,
    Mark,
    Number,
    Row,
    Table,
    TableKind,
    Value,
)
from erasebench.results.result import SIDES, DataRecord, Ranking

_SIDES_LEGEND = "Retention is the lower of that within classes and that across them."


@dataclass(frozen=True)
class _FilledColumn:
    """A column with the value of each method that has one."""

    column: Column
    values: Mapping[MethodResults, Value]


def dataset_table(dataset: DatasetRanking, display: Display) -> Table:
    """Return a dataset's leaderboard: each method's rank and score, and then every metric."""
    ranking = dataset.ranking
    legend = protocol_legend(dataset.series, dataset.metrics)
    if ranking:
        filled = _ranked_columns(dataset, ranking)
        legend += ranking_legend(ranking.rule)
    else:
        filled = [_metric_values(metric, dataset.methods) for metric in dataset.metrics]
    filled = _seed_counts(dataset.methods) + filled
    caption = Caption(
        heading=_heading(dataset),
        settings=settings_text(dataset.series, dataset.methods),
        description=_description(dataset),
        subject=dataset.label,
        basis=_basis(dataset),
        citation=dataset.newest.dataset.citation,
    )
    return Table(
        caption,
        [filled_column.column for filled_column in filled],
        _rows(dataset.methods, filled, display),
        TableKind.DATASET,
        notes=dataset.notes + defaults_notes(dataset.methods),
        caveats=dataset.caveats,
        legend=legend,
        series=dataset.series,
        datasets=[dataset],
        status_without_data=None if dataset.is_loaded else dataset.newest.status,
    )


def breakdown_table(dataset: DatasetRanking, breakdown: Breakdown, display: Display) -> Table:
    """Return a table with a column for each part of one metric."""
    filled = _seed_counts(breakdown.methods)
    for part in breakdown.parts:
        filled_column = _metric_values(part, breakdown.methods)
        # The column names the whole metric, so that --metric selects all of its parts.
        filled.append(
            replace(
                filled_column, column=replace(filled_column.column, metric=breakdown.metric.label)
            )
        )
    caption = Caption(
        heading=f"{_heading(dataset)}, {breakdown.metric.heading} in parts",
        settings=settings_text(dataset.series, dataset.methods),
        subject=dataset.label,
        basis=_basis(dataset),
        citation=dataset.newest.dataset.citation,
    )
    return Table(
        caption,
        [filled_column.column for filled_column in filled],
        _rows(breakdown.methods, filled, display),
        TableKind.BREAKDOWN,
        caveats=dataset.caveats,
        legend=protocol_legend(dataset.series, breakdown.parts),
        series=dataset.series,
        datasets=[dataset],
    )


def seeds_table(dataset: DatasetRanking, display: Display) -> Table:
    """Return a table of what each method is ranked by, with a column for each seed."""
    by_method = {
        method: method.standing.merits[0].values
        for method in dataset.winners_first
        if method.standing and method.standing.merits
    }
    return _table_by_number("Score by seed", "Seed {}", by_method, display)


def attacker_rows_table(dataset: DatasetRanking, display: Display) -> Table:
    """Return a table of leakage, with a column for each number of rows that attackers had."""
    leakage = dataset.ranking.leakage if dataset.ranking else None
    by_method = {
        method: method.estimate(leakage).by_attacker_rows for method in dataset.winners_first
    }
    return _table_by_number("Leakage by the attackers' rows", "{:,} rows", by_method, display)


def _table_by_number(
    title: str,
    heading_format: str,
    by_method: Mapping[MethodResults, Mapping[int, float]],
    display: Display,
) -> Table:
    """Return a table with a column for each number that any method has a value at.

    The numbers are seeds or counts of rows, and `by_method` holds each method's values by them.
    `heading_format` makes a column's heading from its number.
    """
    filled = []
    for number in sorted({number for values in by_method.values() for number in values}):
        values = {
            method: Number.exact(values[number])
            for method, values in by_method.items()
            if number in values
        }
        filled.append(_FilledColumn(Column(heading_format.format(number)), values))
    rows = _rows(list(by_method), filled, display)
    return Table(Caption(title), [filled_column.column for filled_column in filled], rows)


def _rows(
    methods: Sequence[MethodResults], filled: Sequence[_FilledColumn], display: Display
) -> list[Row]:
    """Return a row for each method, with its values in these columns and any paper's numbers."""
    rows = []
    for method in methods:
        values = {
            filled_column.column: filled_column.values[method]
            for filled_column in filled
            if method in filled_column.values
        }
        paper_values = {}
        if display.shows_paper_values:
            for column, value in values.items():
                if isinstance(value, Number) and value.estimate.published is not None:
                    paper_values[column] = value.estimate.published
        name_without_settings = method.name.partition(":")[0]
        row = Row(
            names=(method.name,),
            values=values,
            method=method,
            standing=method.standing,
            section=method.section,
            is_highlighted=display.highlights(method),
            paper_values=paper_values,
            paper_name=f"(paper's {name_without_settings})",
        )
        rows.append(row)
    return rows


def _ranked_columns(dataset: DatasetRanking, ranking: Ranking) -> list[_FilledColumn]:
    """Return a ranked dataset's columns: rank, score, its factors, the attacks, and the rest."""
    methods = dataset.methods
    standings = {method: method.standing for method in methods if method.standing}
    ranks = {method: rank_value(method, standing) for method, standing in standings.items()}
    scores = {
        method: score_value(standing.score, does_harm=standing.does_harm)
        for method, standing in standings.items()
    }
    by_label = {metric.label: metric for metric in dataset.metrics}
    leading = [
        _FilledColumn(rank_column(), ranks),
        _FilledColumn(Column("Score", ColumnKind.SCORE, higher_is_better=True), scores),
        *(_factor_values(by_label[label], methods, ranking) for label in ranking.factors),
    ]
    at_defaults = {
        method: Number(method.score_at_defaults) for method in methods if method.score_at_defaults
    }
    if at_defaults:
        leading.append(_FilledColumn(defaults_column(), at_defaults))

    is_ranked_by_leakage = ranking.leakage in ranking.factors
    attacks = []
    others = []
    for metric in dataset.metrics:
        if metric.label in ranking.factors:
            continue
        if not metric.uses_attackers:
            others.append(_metric_values(metric, methods))
            continue
        # These columns mark no best three. The ranks, which allow for chance, already compare the
        # methods on what the attackers find.
        values = {method: Number(method.estimate(metric.label)) for method in methods}
        if is_ranked_by_leakage:
            attacks.append(_FilledColumn(metric_column(metric, ColumnKind.ATTACK), values))
        else:
            others.append(_FilledColumn(metric_column(metric), values))
    if is_ranked_by_leakage:
        attacks.append(_best_attackers(methods, ranking.leakage))
        others += _retention_sides(methods, ranking.retention)
    return leading + attacks + others


def _factor_values(
    metric: MetricInfo, methods: Sequence[MethodResults], ranking: Ranking
) -> _FilledColumn:
    """Return the column of one factor of the score.

    In the column of leakage, marks show where it still rises as attackers get more rows, where the
    suite's probe, one weak attacker, wrongly says "erased", and where a limit is proven to be met.
    """
    values = {}
    for method in methods:
        estimate = method.estimate(metric.label)
        marks = set()
        if metric.label == ranking.leakage:
            if estimate.is_rising:
                marks.add(Mark.RISING)
            if method.standing and method.standing.fools_probe:
                marks.add(Mark.FOOLS_PROBE)
            if method.standing:
                marks |= leakage_marks(method.standing)
        values[method] = Number(estimate, frozenset(marks))
    return _FilledColumn(metric_column(metric, ColumnKind.FACTOR), values)


def _metric_values(metric: MetricInfo, methods: Sequence[MethodResults]) -> _FilledColumn:
    """Return a metric's column, with the best three of each section marked.

    Controls and methods with a failure get no mark. Nor does anyone in a section where the metric
    ran in several revisions.
    """
    column = metric_column(metric)
    rivals = [
        method
        for method in methods
        if method.is_entrant and not method.record.is_control and method.status == "ok"
    ]
    top_ranks: dict[MethodResults, int] = {}
    for section in group_by(rivals, lambda method: method.section).values():
        scores = (score for method in section for score in method.by_seed(metric.label).values())
        if len({score.revision for score in scores}) == 1:
            means = {method: method.estimate(metric.label).mean for method in section}
            known = {method: mean for method, mean in means.items() if mean is not None}
            top_ranks |= top_three(known, column)
    values = {
        method: Number(method.estimate(metric.label), top_rank=top_ranks.get(method))
        for method in methods
    }
    return _FilledColumn(column, values)


def _best_attackers(methods: Sequence[MethodResults], leakage: str) -> _FilledColumn:
    """Return the column that names the attacker which found each method's leakage."""
    column = Column("Best attacker", ColumnKind.ATTACK, metric=leakage, is_text=True)
    return _FilledColumn(column, {method: method.estimate(leakage).source for method in methods})


def _retention_sides(methods: Sequence[MethodResults], retention: str) -> list[_FilledColumn]:
    """Return the columns of retention within classes and across them, if the results have those."""
    by_side: dict[str, dict[MethodResults, Number]] = {}
    for method in methods:
        for side, detail in method.estimate(retention).details.get(SIDES, {}).items():
            by_side.setdefault(side, {})[method] = Number.exact(detail.value)
    return [
        _FilledColumn(
            Column(
                side.capitalize(), metric=retention, higher_is_better=True, legend=_SIDES_LEGEND
            ),
            values,
        )
        for side, values in by_side.items()
    ]


def _seed_counts(methods: Sequence[MethodResults]) -> list[_FilledColumn]:
    """Return a column of each method's number of seeds if those differ, or else no column.

    The points of trade-off curves may all have fewer seeds than the other methods. That alone adds
    no column, since a note says it in less room.
    """
    curve_counts = {len(method.scores) for method in methods if method.record.curve}
    other_counts = {len(method.scores) for method in methods if not method.record.curve}
    if len(curve_counts) < 2 and len(other_counts) < 2:
        return []
    counts = {method: Number.exact(len(method.scores)) for method in methods}
    return [_FilledColumn(Column("Seeds", ColumnKind.SEEDS, number_format=".0f"), counts)]


def _heading(dataset: DatasetRanking) -> str:
    """Return the dataset's label, followed by its concept unless the label names that already.

    The label of a user's own data does.
    """
    data = dataset.newest.data
    if data is None or dataset.newest.is_on_own_data:
        return dataset.label
    return f"{dataset.label}: {data.concept}"


def _description(dataset: DatasetRanking) -> str:
    """Return sentences on the size of the data, and on the seeds behind each value."""
    data = dataset.newest.data
    if data is None:
        return ""
    train, validation, _ = data.rows
    sentences = [
        f"{train:,} train, {validation:,} validation and {_scored_rows(data)}, "
        f"{data.width} dimensions."
    ]
    if data.set_aside_rows:
        sentences.append(f"The {data.set_aside_rows:,} test rows are set aside for `fit`.")
    if dataset.record.modality:
        sentences.append(f"Kind of data: {dataset.record.modality}.")
    if data.spare_rows and any(metric.uses_attackers for metric in dataset.metrics):
        sentences.append(f"Attackers get {data.spare_rows:,} further rows.")
    methods = [method for method in dataset.methods if not method.record.curve] or dataset.methods
    counts = {len(method.scores) for method in methods}
    if counts == {1}:
        sentences.append("One seed.")
    elif len(counts) == 1:
        sentences.append(f"Over {max(counts)} seeds: mean and standard deviation.")
    else:
        sentences.append("Over seeds: mean and standard deviation.")
    return " ".join(sentences)


def _basis(dataset: DatasetRanking) -> str:
    """Return a short sentence on the seeds and test rows behind each value, without a full stop."""
    data = dataset.newest.data
    if data is None:
        return ""
    counts = {len(method.scores) for method in dataset.methods}
    if counts == {1}:
        seeds = "From one seed"
    elif len(counts) == 1:
        seeds = f"Means over {max(counts)} seeds"
    else:
        seeds = f"Means over up to {max(counts)} seeds"
    return f"{seeds} on {_scored_rows(data)}"


def _scored_rows(data: DataRecord) -> str:
    """Return how many rows the metrics scored, which are test rows unless those were set aside."""
    _, _, count = data.rows
    return f"{count:,} scored rows" if data.set_aside_rows else f"{count:,} test rows"
