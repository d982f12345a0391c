"""The ranking across all datasets of a suite."""

from collections.abc import Sequence
from dataclasses import replace

from erasebench.ranking.places import assign_places
from erasebench.ranking.table import NAME_WIDTH, Figure, Row, Standing, Table
from erasebench.ranking.uncertainty import average


def overall_table(tables: Sequence[Table]) -> Table | None:
    """From the tables of one suite and profile. None unless at least two of them have a rank."""
    every = [table for table in tables if any(_merited(row) for row in table.rows)]
    fullest = {table.sample.dataset.label: table for table in sorted(every, key=_fullness)}
    ranked = [table for table in every if fullest[table.sample.dataset.label] is table]
    tables = [t for t in tables if fullest.get(t.sample.dataset.label, t) is t]
    if len(ranked) < 2:
        return None
    first = ranked[0]
    merit = first.ranking.retention if first.ranking and first.budget is not None else None
    columns = [
        first.columns[0].model_copy(
            update={
                "label": f"{merit or 'score'}[{table.sample.dataset.label}]",
                "heading": _heading(table, ranked),
                "higher_is_better": True,
                "number_format": ".2f",
                "panel": [],
            }
        )
        for table in ranked
    ]
    overall = Table(first.sample, columns, budget=first.budget, is_overall=True)
    # A failure counts even where the dataset gives no rank, unless the dataset itself failed.
    failed = {
        row.label
        for table in tables
        for row in table.rows
        if row.status == "failed" and table.sample.data
    }
    entrants = {
        row.label: row
        for table in ranked
        for row in table.rows
        if not (row.superseded or row.eraser.curve)
    }
    for label, entrant in entrants.items():
        rows = [next((row for row in table.rows if row.label == label), None) for table in ranked]
        figures = [row.standing.score if row and row.standing else Figure(None) for row in rows]
        if merit:
            figures = [
                table.figure(row, merit) if row else Figure(None)
                for table, row in zip(ranked, rows, strict=True)
            ]
        standing = _standing(rows, figures, has_failed=label in failed)
        figures = [replace(figure, spread=None, margin=None, place=None) for figure in figures]
        overall.rows.append(replace(entrant, figures=figures, standing=standing))
    overall.rows.sort(key=lambda row: (row.eraser.position, row.label))
    assign_places(overall)

    if any(row.standing and row.standing.left_out == "incomplete" for row in overall.rows):
        overall.notes.append(
            "'incomplete': it has no place until one version of it has run on every dataset "
            "without a failure."
        )
    if len(every) > len(ranked):
        overall.notes.append(
            "Where a dataset has several tables, the one with most erasers counts."
        )
    if others := [
        each.sample.dataset.label for each in tables if not any(map(_merited, each.rows))
    ]:
        overall.notes.append(f"Left out, as they give no rank: {', '.join(others)}.")
    return overall


def _heading(table: Table, ranked: Sequence[Table]) -> str:
    """A long label loses its parameters, unless they tell two columns apart."""
    dataset = table.sample.dataset
    is_alone = sum(each.sample.dataset.name == dataset.name for each in ranked) == 1
    return dataset.name if is_alone and len(dataset.label) > NAME_WIDTH else dataset.label


def _fullness(table: Table) -> tuple[int, int]:
    return len(table.rows), sum(table.sample.data.rows) if table.sample.data else 0


def _merited(row: Row | None) -> Standing | None:
    return row.standing if row and row.standing and row.standing.merits else None


def _standing(rows: list[Row | None], scores: list[Figure], *, has_failed: bool) -> Standing:
    standings = [standing for row in rows if (standing := _merited(row))]
    # Tuning gives each dataset parameters of its own.
    versions = {row.eraser.tuning or row.eraser.identity for row in rows if row}
    if has_failed or len(standings) < len(rows) or len(versions) > 1:
        return Standing(Figure("failed" if has_failed else None), left_out="incomplete")
    mean, margin = average([(each.mean or 0, each.margin or 0) for each in scores])
    return Standing(
        Figure("ok", mean, margin=margin),
        [merit for standing in standings for merit in standing.merits],
        left_out=max(standing.left_out for standing in standings),
    )
