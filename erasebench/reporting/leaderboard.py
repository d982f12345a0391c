"""Group results into tables, average over seeds, and place the top three of each column."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from erasebench.running.results import EraserRecord, Result, Score, Status, overall_status

_PLACES = 3
Key = TypeVar("Key", bound=Hashable)


@dataclass
class Figure:
    """One metric of one eraser. It has no mean if a seed failed or was skipped."""

    status: Status | None  # None: not run.
    mean: float | None = None
    spread: float | None = None
    place: int | None = None
    undefined: bool = False
    published: float | None = None

    @property
    def why_none(self) -> str:
        return "undefined" if self.undefined else self.status or "not run"


@dataclass
class Row:
    #: As flags give it, and as tables show it.
    label: str
    shown: str
    eraser: EraserRecord
    seeds: int
    figures: list[Figure]
    #: The same eraser has newer results, from other code or parameters.
    superseded: bool

    @property
    def status(self) -> Status:
        return overall_status({figure.status for figure in self.figures})

    @property
    def section(self) -> str:
        """Erasers that see more labels compete among themselves only."""
        sorts = ["oracle"] * self.eraser.needs_concept + [
            "uses task labels"
        ] * self.eraser.needs_task
        return ", ".join(sorts)


@dataclass
class Table:
    #: Any of its results, for what they all share.
    sample: Result
    #: Any score of each column, for its heading, direction and format.
    columns: list[Score]
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The metric whose parts are the columns, if this table breaks one down.
    breakdown_of: Score | None = None


def build_tables(results: Iterable[Result]) -> list[Table]:
    results = list(results)
    loaded = {_subject(result) for result in results if result.data}
    # A run that lacked the data adds nothing to one that had it.
    shown = (result for result in results if result.data or _subject(result) not in loaded)
    groups = _grouped(
        shown, lambda result: (*_subject(result), result.data.table_id if result.data else "")
    )
    tables = [_table(group) for group in groups.values()]
    for table in tables:
        twins = sum(_subject(other.sample) == _subject(table.sample) for other in tables)
        if twins > 1 and table.sample.data:
            table.notes.append(
                f"Table {table.sample.data.table_id[:8]}: other results for this dataset come "
                "from other data or another protocol, and stand in a table of their own."
            )
    ordered = sorted(
        zip(tables, groups.values(), strict=True),
        key=lambda pair: (
            pair[0].sample.suite,
            pair[0].sample.dataset.position,
            _subject(pair[0].sample),
        ),
    )
    return [each for table, group in ordered for each in (table, *_breakdowns(table, group))]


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
            yield replace(_table(parted), notes=[], breakdown_of=column)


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
            }
        )
        for position, name in enumerate(names)
        if name in score.parts or score.status != "ok"
    ]


def _subject(result: Result) -> tuple[str, str, str]:
    return result.suite, result.dataset.label, result.profile


def _grouped(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def _table(results: list[Result]) -> Table:
    scores = [score for result in results for score in result.scores]
    columns = {score.label: score for score in scores}.values()
    table = Table(results[0], sorted(columns, key=lambda score: (score.position, score.label)))
    # Seeds of different code or parameters are never averaged.
    entrants = _grouped(results, lambda result: (result.eraser.label, result.eraser.version))
    by_age = sorted(results, key=lambda result: result.finished)
    newest = {result.eraser.label: result.eraser.version for result in by_age}
    thin = []
    # For each outcome and reason: the metrics that it struck, by row.
    troubles: dict[tuple[Status, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (label, version), group in entrants.items():
        superseded = version != newest[label]
        tag = f" @{version[:6]}" if superseded else ""
        name, eraser = label + tag, group[0].eraser
        seeds = [_best_scores(same) for same in _grouped(group, lambda each: each.seed).values()]
        figures = [_figure([seed.get(column.label) for seed in seeds]) for column in table.columns]
        table.rows.append(
            Row(name, (eraser.shown_as or label) + tag, eraser, len(seeds), figures, superseded)
        )
        counts = {each.label: sum(each.label in seed for seed in seeds) for each in table.columns}
        for count in sorted(set(counts.values()) - {0, len(seeds)}):
            metrics = ", ".join(metric for metric in counts if counts[metric] == count)
            thin.append(f"{name}: only {count} of {len(seeds)} seeds ran {metrics}.")
        for score in (score for seed in seeds for score in seed.values() if score.status != "ok"):
            troubles[score.status, score.reason][name].add(score.label)
    table.rows.sort(key=lambda row: (row.section, row.eraser.position, row.label))
    _assign_places(table)

    table.notes += table.sample.data.notes if table.sample.data else []
    table.notes += [_note(table, *trouble, struck) for trouble, struck in troubles.items()]
    table.notes += sorted(thin)
    if any(row.superseded for row in table.rows):
        table.notes.append("Rows marked @ are from older code or parameters, and get no place.")
    for column in table.columns:
        if len({score.version for score in scores if score.label == column.label}) > 1:
            table.notes.append(
                f"{column.label} comes from several versions of the metric. Run all cells again."
            )
    return table


def _best_scores(runs: Sequence[Result]) -> dict[str, Score]:
    """One cell may be in several folders. A value beats none, and then the newer wins."""
    found = [(result.finished, score) for result in runs for score in result.scores]
    found.sort(key=lambda pair: (pair[1].status == "ok", pair[0]))
    return {score.label: score for _, score in found}


def _figure(scores: Sequence[Score | None]) -> Figure:
    statuses = {score.status if score else None for score in scores}
    published = next((score.published for score in scores if score), None)
    for status in ("failed", "skipped"):
        if status in statuses:
            undefined = status == "skipped" and any(score and score.undefined for score in scores)
            return Figure(status, undefined=undefined, published=published)
    values = [score.value for score in scores if score and score.value is not None]
    if not values:
        return Figure(None)
    spread = statistics.stdev(values) if len(values) > 1 else None
    return Figure("ok", statistics.fmean(values), spread, published=published)


def _assign_places(table: Table) -> None:
    """Values that look equal share a place. Controls and rows with a failure get none."""
    rivals = [
        row
        for row in table.rows
        if not row.eraser.is_control and row.status == "ok" and not row.superseded
    ]
    for section in {row.section for row in rivals}:
        for index, column in enumerate(table.columns):
            sign = 1 if column.higher_is_better else -1
            entries = [
                (figure, sign * figure.mean, format(figure.mean, column.number_format))
                for figure in (row.figures[index] for row in rivals if row.section == section)
                if figure.mean is not None
            ]
            for figure, merit, text in entries:
                ahead = sum(other > merit and shown != text for _, other, shown in entries)
                if ahead < _PLACES and len(entries) > 1:
                    figure.place = ahead + 1


def _note(table: Table, status: Status, reason: str, struck: dict[str, set[str]]) -> str:
    """Name the metrics and the erasers, unless it is all of them."""
    metrics = sorted(set().union(*struck.values()))
    what = ", ".join(metrics) if len(metrics) < len(table.columns) else ""
    everyone = len(struck) == len(table.rows) > 1
    who = "" if everyone else ", ".join(row.shown for row in table.rows if row.label in struck)
    subject = " of ".join(filter(None, (what, who)))
    return f"{subject} {status}: {reason}".lstrip()
