"""Group results into tables, average over seeds, and mark the top three of each column."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from erasebench.ranking.grouping import grouped
from erasebench.ranking.methods import current_identities, unified
from erasebench.ranking.notes import control_notes, processor_notes, table_notes
from erasebench.ranking.overall import overall_table
from erasebench.ranking.standings import rank
from erasebench.ranking.table import Figure, Row, Table
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.result import CURVE, MAPPED_BACK, Detail, Ranking, Result, Score

_PLACES = 3


def build_tables(results: Iterable[Result], max_leakage: float | None = None) -> list[Table]:
    """For each suite: each dataset's table and breakdowns, and then the overall rankings."""
    results = unified(result for result in results if result.finding is None)
    loaded = {_subject(result) for result in results if result.data}
    # A run that lacked the data adds nothing to one that had it.
    shown = (result for result in results if result.data or _subject(result) not in loaded)
    groups = grouped(
        shown, lambda result: (*_subject(result), result.data.table_id if result.data else "")
    )
    ordered = sorted(groups, key=lambda key: (key[0], groups[key][0].dataset.position, key))
    tables = []
    for _, keys in groupby(ordered, lambda key: key[0]):
        by_series = defaultdict(list)
        for key in keys:
            table = _table(groups[key])
            if ranking := _ranking(table, groups[key]):
                rank(table, ranking, max_leakage)
            _mark_sections(table)
            if sum(other[:-1] == key[:-1] for other in groups) > 1:
                table.notes.append(
                    f"Table {key[-1][:8]}: other results for this dataset come from other data, "
                    "and stand in a table of their own."
                )
            by_series[table.sample.series].append(table)
            tables += [table, *_breakdowns(table, groups[key])]
        tables += filter(None, map(overall_table, by_series.values()))
    return tables


def _ranking(table: Table, results: list[Result]) -> Ranking | None:
    ranking = next((result.ranking for result in results if result.ranking), None)
    labels = {column.label for column in table.columns}
    is_measured = ranking and {*ranking.factors} <= labels
    return ranking if is_measured and table.sample.data else None


def _breakdowns(table: Table, results: list[Result]) -> Iterator[Table]:
    """A further table for each metric that has parts, with a column for each part."""
    for column in table.columns:
        scores = [
            [each for each in result.scores if each.label == column.label] for result in results
        ]
        names = dict.fromkeys(name for found in scores for each in found for name in each.parts)
        if names:
            parted = [
                result.model_copy(
                    update={"scores": [part for each in found for part in part_scores(each, names)]}
                )
                for result, found in zip(results, scores, strict=True)
            ]
            breakdown = replace(_table(parted), notes=[], breakdown_of=column)
            order = [row.label for row in table.rows]
            breakdown.rows.sort(key=lambda row: order.index(row.label))
            _mark_sections(breakdown)
            yield breakdown


def part_scores(score: Score, names: Iterable[str]) -> list[Score]:
    """The named parts of a score, each as a score of its own. If it has no value, nor do they."""
    return [
        score.model_copy(
            update={
                "label": f"{score.label}[{name}]",
                "heading": name,
                "position": position,
                "value": score.parts.get(name),
                "published": None,
                "draws": None,
                "details": {},
                **({"status": "skipped", "reason": score.gaps[name]} if name in score.gaps else {}),
                **({"status": "ok", "reason": ""} if name in score.parts else {}),
                "source": "",
            }
        )
        for position, name in enumerate(names)
        if name in score.parts or name in score.gaps or score.status != "ok"
    ]


def _subject(result: Result) -> tuple[str, str, str, int]:
    return result.suite, result.dataset.label, result.profile, result.protocol


def _table(results: list[Result]) -> Table:
    """From results that are sorted newest first."""
    columns = {score.label: score for result in reversed(results) for score in result.scores}
    table = Table(
        results[0], sorted(columns.values(), key=lambda each: (each.position, each.label))
    )
    # Seeds of different revisions or parameters are never averaged.
    entrants = grouped(results, lambda result: (result.eraser.label, result.eraser.identity))
    current = current_identities(result.eraser for result in results)
    edited = []
    for (label, identity), group in entrants.items():
        superseded, eraser = identity != current[label], group[0].eraser
        tag = f" @{eraser.version[:6]}" if superseded else ""
        scores = _best_scores(group)
        if (
            len({each.eraser.version for each in group if each.output}) > 1
            and not eraser.is_from_file
        ):
            edited.append(f"{label}: its seeds ran with different code, under one revision.")
        row = Row(label + tag, (eraser.shown_as or label) + tag, eraser, scores, [], superseded)
        row.threads = group[0].environment.get("threads", 1)
        row.same_space = all(each.same_space for each in group)
        if any(e.same_space is False and e.data and e.data.has_behaviour for e in group):
            row.shown += MAPPED_BACK
        row.saved_bytes = max(
            (e.saved_bytes for e in group if e.saved_bytes is not None), default=None
        )
        row.figures = [_figure(row.by_seed(column.label)) for column in table.columns]
        table.rows.append(row)
    table.rows.sort(key=lambda row: (row.section_order, row.eraser.position, row.label))
    table.notes = [*table_notes(table), *edited, *control_notes(results), *processor_notes(results)]
    return table


def _best_scores(runs: Sequence[Result]) -> dict[int, dict[str, Score]]:
    """By seed, of each metric's highest revision. A value beats none, and then the newer wins."""
    found = [(result, score) for result in runs for score in result.scores]
    found.sort(key=lambda pair: (pair[1].revision, pair[1].status == "ok", pair[0].finished))
    highest = {score.label: score.revision for _, score in found}
    by_seed: dict[int, dict[str, Score]] = {seed: {} for seed in sorted({e.seed for e in runs})}
    for result, score in found:
        if score.revision == highest[score.label]:
            by_seed[result.seed][score.label] = score
    return by_seed


def _figure(by_seed: Mapping[int, Score]) -> Figure:
    scores = list(by_seed.values())
    if not scores:
        return Figure(None)
    published = scores[0].published
    for status in ("failed", "skipped"):
        if any(score.status == status for score in scores):
            undefined = status == "skipped" and any(score.undefined for score in scores)
            return Figure(status, undefined=undefined, published=published)
    sampled = Sampled.of(by_seed)
    floors = [score.floor for score in scores if score.floor is not None]
    return Figure(
        "ok",
        sampled.mean,
        sampled.spread,
        margin=sampled.margin if all(score.draws for score in scores) else None,
        floor=statistics.fmean(floors) if floors else None,
        source=statistics.mode(score.source for score in scores),
        published=published,
        details=_mean_details(scores),
    )


def _mean_details(scores: Sequence[Score | Detail]) -> dict[str, dict[str, Detail]]:
    """Over seeds. Their curves may differ by a few rows, and so go by the order of the points."""
    means = {}
    for kind in (e for e in scores[0].details if all(e in score.details for score in scores)):
        first, *others = (score.details[kind] for score in scores)
        if kind == CURVE:
            others = [dict(zip([*first][::-1], [*e.values()][::-1], strict=False)) for e in others]
        means[kind] = {
            name: _mean([detail, *(each[name] for each in others if name in each)])
            for name, detail in first.items()
        }
    return means


def _mean(details: Sequence[Detail]) -> Detail:
    fields = {key: [getattr(each, key) for each in details] for key in ("value", "margin", "floor")}
    means = {key: statistics.fmean(each) for key, each in fields.items() if None not in each}
    return Detail(**means, details=_mean_details(details))


def _mark_sections(table: Table) -> None:
    for rows in grouped(table.rows, lambda row: row.section).values():
        mark_top_three(table, rows)


def mark_top_three(table: Table, rows: Iterable[Row], *, marks_equals: bool = True) -> None:
    """Values that look equal share a place. Controls and rows with a failure get none.

    Without `marks_equals`, nor does a column whose values all look equal.
    """
    rivals = [
        row
        for row in rows
        if not (row.eraser.is_control or row.eraser.curve or row.superseded) and row.status == "ok"
    ]
    for index, column in enumerate(table.columns):
        if table.ranking and (column.panel or column.label in table.ranking.factors):
            continue  # The audit's columns have a sound rank.
        if len({e.revision for row in rivals for e in row.by_seed(column.label).values()}) > 1:
            continue
        sign = 1 if column.higher_is_better else -1
        entries = [
            (figure, sign * figure.mean, format(figure.mean, column.number_format))
            for figure in (row.figures[index] for row in rivals)
            if figure.mean is not None
        ]
        if len(entries if marks_equals else {text for *_, text in entries}) > 1:
            for figure, merit, text in entries:
                ahead = sum(other > merit and shown != text for _, other, shown in entries)
                figure.place = ahead + 1 if ahead < _PLACES else None
