"""The ranking across all datasets of a suite."""

from collections.abc import Container, Sequence
from dataclasses import replace

from erasebench.ranking.places import assign_places
from erasebench.ranking.table import NAME_WIDTH, NO_RIVAL, Figure, Row, Standing, Table
from erasebench.ranking.uncertainty import average


def overall_table(tables: Sequence[Table]) -> Table | None:
    """From the tables of one suite and profile. None unless at least two of them have a rank."""
    if len(ranked := ranked_tables(tables)) < 2:
        return None
    overall = combined(ranked, failed_labels(tables))
    if any(row.standing and row.standing.left_out == "incomplete" for row in overall.rows):
        overall.notes.append(
            "'incomplete': it has no place until one version of it has run on every dataset "
            "without a failure."
        )
    if sum(map(_has_rank, tables)) > len(ranked):
        overall.notes.append(
            "Where a dataset has several tables, the one with most erasers counts."
        )
    if others := [each.sample.dataset.label for each in _counting(tables) if not _has_rank(each)]:
        overall.notes.append(f"Left out, as they give no rank: {', '.join(others)}.")
    return overall


def ranked_tables(tables: Sequence[Table]) -> list[Table]:
    return [*filter(_has_rank, _counting(tables))]


def failed_labels(tables: Sequence[Table]) -> set[str]:
    """A failure counts even where the dataset gives no rank, unless the dataset itself failed."""
    rows = (row for table in _counting(tables) if table.sample.data for row in table.rows)
    return {row.label for row in rows if row.status == "failed"}


def _counting(tables: Sequence[Table]) -> list[Table]:
    """Of a dataset that has a rank, only the fullest table."""
    ranked = sorted(filter(_has_rank, tables), key=_fullness)
    fullest = {table.sample.dataset.label: table for table in ranked}
    return [each for each in tables if fullest.get(each.sample.dataset.label, each) is each]


def _has_rank(table: Table) -> bool:
    return any(map(merited, table.rows))


def combined(ranked: Sequence[Table], failed: Container[str]) -> Table:
    """Ranks by the mean over these tables, and has a column for each."""
    first = ranked[0]
    merit = first.ranking.retention if first.ranking and first.budget is not None else None
    columns = [
        first.columns[0].model_copy(
            update={
                "label": f"{merit or 'score'}[{table.sample.dataset.label}]",
                "heading": short_name(table, ranked),
                "higher_is_better": True,
                "number_format": ".2f",
                "panel": [],
            }
        )
        for table in ranked
    ]
    overall = Table(first.sample, columns, budget=first.budget, is_overall=True)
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
    return overall


def short_name(table: Table, ranked: Sequence[Table]) -> str:
    """A long label loses its parameters, unless they tell two tables apart."""
    dataset, label = table.sample.dataset, table.subject.removesuffix(table.mark)
    is_alone = sum(each.sample.dataset.name == dataset.name for each in ranked) == 1
    return dataset.name if is_alone and len(label) > NAME_WIDTH else label


def _fullness(table: Table) -> tuple[int, int]:
    return len(table.rows), sum(table.sample.data.rows) if table.sample.data else 0


def merited(row: Row | None) -> Standing | None:
    return row.standing if row and row.standing and row.standing.merits else None


def _standing(rows: list[Row | None], scores: list[Figure], *, has_failed: bool) -> Standing:
    standings = [standing for row in rows if (standing := merited(row))]
    # Tuning gives each dataset parameters of its own.
    versions = {row.eraser.tuning or row.eraser.identity for row in rows if row}
    if has_failed or len(standings) < len(rows) or len(versions) > 1:
        return Standing(Figure("failed" if has_failed else None), left_out="incomplete")
    mean, margin = average([(each.mean or 0, each.margin or 0) for each in scores])
    return Standing(
        Figure("ok", mean, margin=margin),
        [merit for standing in standings for merit in standing.merits],
        left_out=max("" if each.left_out == NO_RIVAL else each.left_out for each in standings),
        is_baseline=standings[0].is_baseline,
    )
