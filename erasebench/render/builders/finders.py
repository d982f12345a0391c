"""The finders' tables: by dataset, transfer pair, attribute, group, model and number of labels.

A finder scores each text for identity *groups*, such as gender/female, whose *attribute* is gender.
An *observation* is one metric's value for one trained finder, test set and group. *Transfer* means
testing on another dataset than the finder was trained on. An observation's `labels` is the number
of labelled rows that the finder got, or None if it got all.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from erasebench.ranking.finders import FinderSeries, Observation
from erasebench.ranking.grouping import group_by
from erasebench.ranking.standings import MetricInfo
from erasebench.render.builders.common import Display
from erasebench.render.builders.finder_notes import data_notes, gap_notes, method_notes
from erasebench.render.builders.pivot import Pivot, mean_and_spread, quartiles
from erasebench.render.table import Caption, Table
from erasebench.results.notes import Note, NoteKind
from erasebench.results.result import Gap

# Follows a finder's name where it was trained on other datasets. The paper's numbers use it too.
_TRANSFER = " (T)"
_WITHIN = "Trained and tested on one dataset."
# The names of the ranges of a group's share of the rows, by the share at which each range ends.
_FREQUENCIES = {0.05: "under 5%", 0.2: "5% to 20%", math.inf: "20% or more"}


def finder_tables(finders: FinderSeries, display: Display) -> list[Table]:
    """Return all tables of one series of finders. The last has no rows, and holds the notes.

    A table by dataset for each metric comes first. All further tables show only the suite's first
    metric.
    """
    scores = {score.label: score for result, _ in finders.results for score in result.scores}
    in_order = sorted(scores.values(), key=lambda score: (score.position, score.label))
    metrics = [MetricInfo.of(score) for score in in_order]
    with_all_labels = group_by(
        (observation for observation in finders.observations if observation.labels is None),
        attrgetter("metric"),
    )

    tables = []
    for metric in metrics:
        table = _by_dataset(with_all_labels[metric.label], metric)
        if display.shows_paper_values:
            table = _with_paper_values(table, finders, metric)
        tables.append(table)
    main = metrics[0]
    observations = with_all_labels[main.label]
    tables.append(_by_transfer_pair(observations, main))
    tables += _by_attribute(observations, main)
    tables += _within_datasets(observations, main)
    tables.append(_by_label_count(finders, main))

    on_data = data_notes(finders)
    notes = method_notes(finders) + on_data + gap_notes(finders)
    tables.append(Table(Caption("Finders' data and gaps"), columns=[], rows=[], notes=notes))
    return [
        replace(
            table,
            caption=replace(table.caption, settings=str(finders.series)),
            caveats=[note for note in on_data if note.kind is NoteKind.CAVEAT],
            series=finders.series,
        )
        for table in tables
        if table.rows or table.notes
    ]


def _by_dataset(observations: Sequence[Observation], metric: MetricInfo) -> Table:
    """Return the table of test sets against finders, as in Table 1 of the discovery paper."""

    def column_name(observation: Observation) -> str:
        """Return the finder's name, marked if it was trained on another dataset."""
        return observation.finder + _TRANSFER if observation.is_transfer else observation.finder

    finder_order = _positions(observation.finder for observation in observations)
    dataset_order = _positions(observation.trained_on for observation in observations)
    by_column = sorted(
        observations,
        key=lambda observation: (finder_order[observation.finder], observation.is_transfer),
    )
    by_row = sorted(
        observations,
        key=lambda observation: dataset_order.get(observation.tested_on, len(dataset_order)),
    )
    description = (
        "Means over groups; (T): trained on each of the other datasets. n.a.: it needs a task, or "
        "shares no group."
    )
    if len({observation.run for observation in observations}) > 1:
        description += " ±: the standard deviation over encoders, poolings and seeds."
    pivot = Pivot(
        title=f"{metric.heading} by dataset",
        description=description,
        row_names={"Tested on": attrgetter("tested_on")},
        column_name=column_name,
        headings=list(dict.fromkeys(map(column_name, by_column))),
        summary=mean_and_spread,
    )
    return pivot.table(by_row, metric.number_format)


def _with_paper_values(table: Table, finders: FinderSeries, metric: MetricInfo) -> Table:
    """Return a table of test sets against finders, with any paper's numbers that results record."""
    # By dataset, and then by the column's heading.
    published: dict[str, dict[str, float]] = defaultdict(dict)
    for _, about in finders.results:
        for ending in ("", _TRANSFER):
            if metric.label + ending in about.published:
                value = about.published[metric.label + ending]
                published[about.dataset][about.finder + ending] = value

    rows = []
    for row in table.rows:
        theirs = published[row.names[0]]
        values = {
            column: theirs[column.heading] for column in table.columns if column.heading in theirs
        }
        rows.append(replace(row, paper_values=values, paper_name="(the paper's)"))
    if not any(row.paper_values for row in rows):
        return table
    note = Note(NoteKind.DATA, "The paper's numbers are from other encoders, rows and groups.")
    return replace(table, rows=rows, notes=[note])


def _by_transfer_pair(observations: Sequence[Observation], metric: MetricInfo) -> Table:
    """Return the table of training sets against test sets, for the finders that transfer."""
    finder_order = _positions(observation.finder for observation in observations)
    transferring = {observation.finder for observation in observations if observation.is_transfer}
    pairs = [observation for observation in observations if observation.finder in transferring]
    pairs.sort(key=lambda observation: finder_order[observation.finder])
    datasets = _positions(observation.trained_on for observation in observations)
    test_sets = {observation.tested_on for observation in pairs}
    pivot = Pivot(
        title=f"{metric.heading} for each transfer pair",
        description="Columns are test sets. Means over the groups that the two datasets share.",
        row_names={"Finder": attrgetter("finder"), "Trained on": attrgetter("trained_on")},
        column_name=attrgetter("tested_on"),
        headings=[dataset for dataset in datasets if dataset in test_sets],
        compares_columns=False,
    )
    return pivot.table(pairs, metric.number_format)


def _by_attribute(observations: Sequence[Observation], metric: MetricInfo) -> list[Table]:
    """Return the tables of quartiles for each attribute: by model type, and by test set."""
    by_model = Pivot(
        title=f"{metric.heading} by attribute and model type",
        description=(
            "Median and quartiles over groups, encoders, poolings and seeds, transfer included."
        ),
        row_names={"Attribute": attrgetter("attribute"), "Model": attrgetter("model_type")},
        summary=quartiles,
        sorts_rows=True,
    )
    by_test_set = replace(
        by_model,
        title=f"{metric.heading} by attribute and test set",
        row_names={"Attribute": attrgetter("attribute"), "Dataset": attrgetter("tested_on")},
    )
    return [pivot.table(observations, metric.number_format) for pivot in (by_model, by_test_set)]


def _within_datasets(observations: Sequence[Observation], metric: MetricInfo) -> list[Table]:
    """Return the tables without transfer: by group, by the group's frequency, and by model."""
    within = [observation for observation in observations if not observation.is_transfer]
    # Each seed splits the rows anew, and so gives a group another share. The share is part of the
    # row's name, so the first seed's is used for all, or each seed would get a row.
    shares: dict[tuple[str, str], float] = {}
    for observation in within:
        shares.setdefault((observation.tested_on, observation.group), observation.train_share)

    by_group = Pivot(
        title=f"{metric.heading} for each group",
        description=f"{_WITHIN} Share is the group's, of the train rows.",
        row_names={
            "Dataset": attrgetter("tested_on"),
            "Group": attrgetter("group"),
            "Share": lambda observation: f"{shares[observation.tested_on, observation.group]:.1%}",
        },
    )
    by_frequency = Pivot(
        title=f"{metric.heading} by group frequency",
        description=_WITHIN,
        row_names={"Share of rows": _frequency},
        headings=list(dict.fromkeys(observation.finder for observation in within)),
    )
    by_model = Pivot(
        title=f"{metric.heading} by model and pooling",
        description=_WITHIN,
        row_names={
            "Model": attrgetter("model_type"),
            "Encoder": _encoder_name,
            "Pooling": attrgetter("pooling"),
        },
        sorts_rows=True,
    )
    return [
        by_group.table(within, metric.number_format),
        by_frequency.table(sorted(within, key=attrgetter("train_share")), metric.number_format),
        by_model.table(within, metric.number_format),
    ]


def _by_label_count(finders: FinderSeries, metric: MetricInfo) -> Table:
    """Return the table of finders against the number of labelled rows that they got."""
    observations = [
        observation for observation in finders.observations if observation.metric == metric.label
    ]
    label_free = {about.finder for _, about in finders.results if not about.needs_labels}
    limited = {observation.finder for observation in observations if observation.labels}
    points = _curve_points(observations, limited, label_free) if limited else []

    def label_count(observation: Observation) -> float:
        """Return how many labelled rows the finder got, where all of them count as infinity."""
        if observation.finder in label_free:
            return 0
        return observation.labels or math.inf

    def column_name(observation: Observation) -> str:
        """Return the heading for the number of labelled rows that the finder got."""
        count = label_count(observation)
        return "all" if count == math.inf else f"{count:,}"

    groups = {(point.tested_on, point.group) for point in points}
    datasets = ", ".join(dict.fromkeys(point.tested_on for point in points))
    pivot = Pivot(
        title=f"{metric.heading} by the number of labelled rows",
        description=(
            f"{_WITHIN} Means over the groups ({len(groups)}) of {datasets} that have a value at "
            "every point."
        ),
        row_names={"Finder": attrgetter("finder")},
        column_name=column_name,
        headings=list(dict.fromkeys(map(column_name, sorted(points, key=label_count)))),
        absent="",
    )
    table = pivot.table(points, metric.number_format)
    if limited and not points:
        note = Note(NoteKind.GAP, "No group has a value at every point. Use more labels.")
        return replace(table, notes=[note])
    return table


def _curve_points(
    observations: Sequence[Observation], limited: set[str], label_free: set[str]
) -> list[Observation]:
    """Return the observations for a curve over the number of labels.

    They are those of the `limited` finders, which ran with fewer labels, and of the `label_free`
    ones. Every point is over the same groups, or a curve would fall as rare groups come in.
    """
    within = [observation for observation in observations if not observation.is_transfer]
    # A label-free finder that knows only some groups is left out. Otherwise the groups that it does
    # not know would be dropped from every finder's curve.
    partial = {observation.finder for observation in within if observation.gap == Gap.UNKNOWN_GROUP}
    shown = (limited | label_free) - (partial & label_free)
    # A case is one group of one test set, with one encoder, pooling and seed. Only the cases that
    # have a value at every point of every curve are kept.
    by_case = group_by(
        (observation for observation in within if observation.finder in shown),
        attrgetter("tested_on", "group", "run"),
    )
    valued = [case for case in by_case.values() if all(point.value is not None for point in case)]
    most_points = max(map(len, valued), default=0)
    points = []
    for case in valued:
        if len(case) == most_points:
            points += case
    return points


def _positions(names: Iterable[str]) -> dict[str, int]:
    """Return the index of each distinct name, in the order in which they first occur."""
    return {name: index for index, name in enumerate(dict.fromkeys(names))}


def _frequency(observation: Observation) -> str:
    """Return the name of the range in which the group's share of the train rows lies."""
    return next(name for end, name in _FREQUENCIES.items() if observation.train_share < end)


def _encoder_name(observation: Observation) -> str:
    """Return the encoder's name without its owner, and without the address of a server."""
    # An encoder is written as OWNER/NAME, with "@ADDRESS" after it if a server runs it.
    return observation.encoder.partition("@")[0].rpartition("/")[2] or "default"
