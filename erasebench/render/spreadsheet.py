"""CSV: the leaderboards in one sheet, tables as a page shows them, and every score.

The names of the columns are documented, so they keep the word "place" for a rank.
"""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from erasebench.ranking.estimates import part_scores
from erasebench.ranking.finders import Observation
from erasebench.ranking.standings import MethodResults, Standing
from erasebench.ranking.uncertainty import Sampled
from erasebench.render.fields import field_of, heading_of, one_line, shown_interval
from erasebench.render.legend import protocol_warnings, remark_lines, section_title
from erasebench.render.table import Column, Number, Quartiles, Rank, Row, Table, TableKind
from erasebench.render.verdicts import verdict_fields
from erasebench.results.notes import note_lines
from erasebench.results.result import CURVE, KEPT_AFTER, Result, Score
from erasebench.text.formulas import escape_formula

#: One line of a sheet, by the names of its columns.
Record = dict[str, object]
_LAST_COLUMNS = ("modality", "protocol", "notes")
# A number keeps so many decimals, and twice as many if it is small, as a squared error may be.
_DECIMALS = 4
_SMALL = 0.01
_SCORE_COLUMNS = (
    *("suite", "dataset", "eraser", "seed", "metric", "value", "status", "reason", "profile"),
    *("table_id", "eraser_version", "higher_is_better", "margin", "floor", "source"),
    *("eraser_revision", "protocol", "modality"),
)


def render(tables: Sequence[Table], observations: Sequence[Observation] = ()) -> str:
    """Return one sheet with a line for each eraser's row of each table.

    Finders get a line for each observation instead, which is one metric's value for one trained
    finder, test set and group. All the finders' tables can be computed from those lines.
    """
    records: list[Record] = [asdict(observation) for observation in observations]
    for table in tables:
        records += [_row_record(table, row, row.method) for row in table.rows if row.method]
    names = dict.fromkeys(name for record in records for name in record)
    columns = [name for name in names if name not in _LAST_COLUMNS]
    return _csv([*columns, *_LAST_COLUMNS], records)


def render_as_shown(tables: Sequence[Table]) -> str:
    """Return one sheet with the rows and headings that a page shows for tables of any kind.

    A value's interval, standard deviation and marks get columns of their own. The first line of
    each table has its title and notes. With several tables, every line has the title.
    """
    records = []
    for table in tables:
        notes = note_lines(dict.fromkeys([*table.caveats, *table.notes]))
        notes += protocol_warnings([table]) + remark_lines([table])
        for row in table.rows:
            record: Record = dict(zip(table.name_headings, row.names, strict=True))
            if row.section:
                record["Section"] = section_title(row.section)
            for column in table.columns:
                record |= _shown_fields(row, column)
            if row is table.rows[0] or len(tables) > 1:
                record["Table"] = table.caption.title
            if row is table.rows[0]:
                record["Notes"] = " ".join(notes)
            records.append(record)
    last_columns = ["Section", "Table", "Notes"]
    filled = {name for record in records for name, value in record.items() if value is not None}
    names = dict.fromkeys(name for record in records for name in record)
    columns = [name for name in names if name in filled and name not in last_columns]
    return _csv(columns + [name for name in last_columns if name in filled], records)


def render_scores(results: Iterable[Result]) -> str:
    """Return a sheet with a line for each result and metric, and one for each part of a metric."""
    records = []
    for result in results:
        for whole in sorted(result.scores, key=lambda score: (score.position, score.label)):
            for score in (whole, *part_scores(whole, [*whole.parts, *whole.gaps])):
                records.append(_score_record(result, score))
    return _csv(_SCORE_COLUMNS, records)


def _shown_fields(row: Row, column: Column) -> Record:
    """Return the fields for one value, whose names start with its column's heading.

    A field that the value lacks is None.
    """
    value = row.values.get(column)
    field = field_of(row, column)
    main: object = field.text
    further: Record = {}
    if isinstance(value, Number):
        estimate = value.estimate
        low, high = shown_interval(estimate) if estimate.interval else (None, None)
        main = estimate.gap if estimate.mean is None else _rounded(estimate.mean)
        further = {"95% low": _rounded(low), "95% high": _rounded(high)}
        further["sd"] = _rounded(estimate.spread)
    elif isinstance(value, Quartiles):
        main = _rounded(value.median)
        further = {"lower quartile": _rounded(value.lower), "upper quartile": _rounded(value.upper)}
    if isinstance(value, Number | Quartiles) and value.coverage:
        further["groups"] = f"{value.coverage.covered} of {value.coverage.total}"
    further["marks"] = " ".join(mark.value for mark in field.marks) or None
    further["(the paper's)"] = row.paper_values.get(column)

    group = f"{column.group}: " if column.group else ""
    named = {f"{group}{column.heading} {name}": field for name, field in further.items()}
    return {group + heading_of(column): main, **named}


def _rounded(number: float | None) -> float | None:
    """Return a number without the last digits, which are noise and differ between processors."""
    if number is None:
        return None
    if abs(number) >= _SMALL:
        return round(number, _DECIMALS)
    return round(number, 2 * _DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.


def _row_record(table: Table, row: Row, method: MethodResults) -> Record:
    """Return the line for one eraser's row of a table."""
    dataset = table.datasets[0]
    record: Record = {
        "suite": dataset.series.suite,
        "profile": dataset.series.profile,
        "dataset": table.caption.subject,
        "table_id": _table_id(dataset.newest) if table.is_of_one_dataset else "",
        "eraser": method.label,
        "section": method.section.value,
        "tuned": bool(method.record.tuning),
        "seeds": len(method.scores),
        "status": table.status_of(row),
    }
    for column in table.columns:
        value = row.values.get(column)
        if column.key and isinstance(value, Number):
            arrow = "↓" if column.higher_is_better is False else "↑"
            record |= _number_fields(column.key, arrow, value, row.paper_values.get(column))
        elif isinstance(value, Rank):
            record |= _further_rank_fields(column.key, value)
    record |= verdict_fields(table, row)
    if row.is_highlighted:
        record["highlighted"] = True
    if row.standing:
        is_score = table.kind in (TableKind.DATASET, TableKind.BREAKDOWN) or dataset.budget is None
        record |= _standing_fields(row.standing, "score" if is_score else "mean retention")
    # A paper's table has headings above groups of columns, which CSV can keep only as notes.
    groups = dict.fromkeys(f"{column.group}." for column in table.columns if column.group)
    record["modality"] = table.modality
    record["protocol"] = dataset.series.protocol
    record["notes"] = " ".join([*groups, *note_lines(table.notes)])
    return record


def _number_fields(key: str, arrow: str, number: Number, paper_value: float | None) -> Record:
    """Return the fields for one number, whose names all start with `key`.

    They hold its mean, standard deviation and rank among the best three, and whichever further
    values it has. `arrow` points towards better values, and ends the name of the mean's field.
    """
    estimate = number.estimate
    optional: Record = {
        "(the paper's)": paper_value,
        "margin": estimate.margin,
        "floor": estimate.floor,
        "source": estimate.source or None,
        "rising": estimate.is_rising if CURVE in estimate.details else None,
    }
    for kind, details in estimate.details.items():
        texts = (f"{name}: {detail.value:.4f}" for name, detail in details.items())
        optional[f"by {kind}"] = "; ".join(texts)
    return {
        f"{key} {arrow}": estimate.gap if estimate.mean is None else estimate.mean,
        f"{key} sd": estimate.spread,
        f"{key} place": number.top_rank,
        **{f"{key} {name}": value for name, value in optional.items() if value is not None},
    }


def _further_rank_fields(key: str, rank: Rank) -> Record:
    """Return the fields of a rank that carries its own merit, as that on a kind of data does."""
    if rank.merit is None:
        return {}
    best, worst = rank.ranks or (None, None)
    fields = _number_fields(key, "↑", Number(rank.merit), paper_value=None)
    return fields | {f"{key} place": best, f"{key} worst place": worst}


def _standing_fields(standing: Standing, key: str) -> Record:
    """Return what a method is ranked by, under the name `key`, with its ranks and its marks."""
    best, worst = standing.ranks or (None, None)
    fields = _number_fields(key, "↑", Number(standing.score), paper_value=None)
    fields |= {
        "score place": best,
        "score worst place": worst,
        "tied with": "; ".join(standing.tied_with),
        "no place because": standing.no_rank or "",
        "pareto front": standing.is_on_front,
        "fools probe": standing.fools_probe,
    }
    if standing.does_harm:
        fields["does harm"] = True
    if standing.is_proven:
        fields["proven"] = True
    return fields


def _score_record(result: Result, score: Score) -> Record:
    """Return the line for one score of a result, which is of one method, dataset and seed."""
    return {
        "suite": result.suite,
        "dataset": result.dataset.label,
        "eraser": result.eraser.label,
        "seed": result.seed,
        "metric": score.label,
        "value": score.value,
        "status": score.status,
        "reason": f"{KEPT_AFTER} {score.rerun_fault}" if score.rerun_fault else score.reason,
        "profile": result.profile,
        "table_id": _table_id(result),
        "eraser_version": result.eraser.version,
        "higher_is_better": score.higher_is_better,
        "margin": Sampled.of({result.seed: score}).margin if score.draws else None,
        "floor": score.floor,
        "source": score.source,
        "eraser_revision": result.eraser.revision,
        "protocol": result.protocol,
        "modality": result.dataset.modality,
    }


def _table_id(result: Result) -> str:
    """Return the id of the data that a result is on, or "" if the data was not loaded."""
    return result.data.table_id if result.data else ""


def _csv(columns: Sequence[str], records: Iterable[Mapping[str, object]]) -> str:
    """Return a header and the records as CSV. A field that a record lacks is empty."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(record.get(name)) for name in columns] for record in records)
    return output.getvalue()


def _inert(value: object) -> object:
    """Return a text as one line that no spreadsheet runs as a formula, and a number as it is."""
    return escape_formula(one_line(value)) if isinstance(value, str) else value
