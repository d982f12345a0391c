"""The columns, values and wording that several kinds of erasers' tables share.

A *series* is a suite under one profile and protocol. A *standing* is a method's score and rank. A
*control* is a point of reference, such as the untouched vectors, and usually gets no rank.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from erasebench.ranking.estimates import Estimate
from erasebench.ranking.standings import (
    DatasetRanking,
    MethodResults,
    MetricInfo,
    Standing,
    competes,
)
from erasebench.render.table import Column, ColumnKind, Mark, Number, Rank
from erasebench.results.notes import Note, NoteKind
from erasebench.results.protocols import CAVEATS
from erasebench.results.result import Series
from erasebench.results.scoring import ScoringRule

Key = TypeVar("Key")
# So many of a column's best values are marked, as (1), (2) and (3).
_MARKED_RANKS = 3


@dataclass(frozen=True)
class Display:
    """The reader's choices that apply to every table."""

    #: The labels of the erasers whose rows are to stand out.
    highlighted: Collection[str] = ()
    #: Whether a paper's numbers are shown beside ours, where the results record any.
    shows_paper_values: bool = True

    def highlights(self, method: MethodResults) -> bool:
        """Return whether this method's row is to stand out."""
        return method.record.label in self.highlighted and not method.is_superseded


def settings_text(series: Series, methods: Iterable[MethodResults]) -> str:
    """Return the settings for a table's caption: its series, and whether any method is tuned."""
    if any(method.record.tuning for method in methods):
        return f"{series}, with tuning"
    return str(series)


def rank_column() -> Column:
    """Return a new column for the methods' ranks."""
    return Column("Rank", ColumnKind.RANK, is_text=True)


def defaults_column() -> Column:
    """Return a new column for tuned erasers' scores at their default parameters."""
    return Column("Score at defaults", key="score at defaults", higher_is_better=True)


def defaults_notes(methods: Iterable[MethodResults]) -> list[Note]:
    """Return a note that explains that column, if any of these methods has a value in it."""
    if not any(method.at_defaults for method in methods):
        return []
    text = "Score at defaults: the same eraser without tuning, with one seed. It decides no rank."
    return [Note(NoteKind.METHOD, text)]


def metric_column(metric: MetricInfo, kind: ColumnKind = ColumnKind.METRIC) -> Column:
    """Return a new column for a metric."""
    return Column(
        metric.heading,
        kind,
        key=metric.label,
        metric=metric.label,
        number_format=metric.number_format,
        higher_is_better=metric.higher_is_better,
    )


def rank_value(method: MethodResults, standing: Standing) -> Rank:
    """Return a method's rank, or the word for why it has none."""
    if not competes(method, standing):
        return Rank(ranks=None, reason="control")
    marks = frozenset([Mark.ON_FRONT] if standing.is_on_front else [])
    return Rank(standing.ranks, reason=standing.no_rank or "", marks=marks)


def score_value(score: Estimate, *, does_harm: bool) -> Number:
    """Return a score as a table's value, marked as "harm" if it is worse than doing nothing."""
    return Number(score, frozenset([Mark.HARM] if does_harm else []))


def leakage_marks(standing: Standing) -> frozenset[Mark]:
    """Return the mark "proven" for a leakage whose upper bound meets the budget, or else none."""
    return frozenset([Mark.PROVEN] if standing.is_proven else [])


def top_three(means: Mapping[Key, float], column: Column) -> dict[Key, int]:
    """Return the ranks, from 1 to 3, of a column's best means, under the same keys.

    Means that are equal in the column's number format share a rank.
    """
    if len(means) < 2:
        return {}
    sign = 1 if column.higher_is_better else -1
    shown = {key: format(mean, column.number_format) for key, mean in means.items()}
    ranks = {}
    for key, mean in means.items():
        ahead = sum(
            sign * other_mean > sign * mean and shown[other] != shown[key]
            for other, other_mean in means.items()
        )
        if ahead < _MARKED_RANKS:
            ranks[key] = ahead + 1
    return ranks


def ranking_legend(rule: ScoringRule) -> list[Note]:
    """Return the sentences that explain the score, the ranks and the marks of a ranked table."""
    texts = [
        f"Score = {rule.exact_formula}. In brackets: 95% intervals. A range of ranks is a tie: "
        "paired intervals cannot separate those erasers, pair by pair. *: on the Pareto front of "
        f"{' and '.join(rule.factors)}.",
        "Leakage is the most that an attacker found, trained on the eraser's train rows or on rows "
        "that it never saw. It is a lower bound, and no proof of erasure.",
        "Rows not marked (tuned) have their default parameters, but for the profile's budgets and "
        "any in their names.",
    ]
    return [Note(NoteKind.LEGEND, text) for text in texts]


def protocol_legend(series: Series, metrics: Iterable[MetricInfo]) -> list[Note]:
    """Return a note on any known weakness of the series' protocol, its rules for auditing.

    There is no note unless one of these metrics uses attackers.
    """
    if series.protocol in CAVEATS and any(metric.uses_attackers for metric in metrics):
        return [Note(NoteKind.PROTOCOL, CAVEATS[series.protocol])]
    return []


def caveats_about(datasets: Sequence[DatasetRanking]) -> list[Note]:
    """Return the caveats of some datasets, for a table that spans them. Each names its dataset."""
    caveats = []
    for dataset in datasets:
        notes = dataset.caveats
        if dataset.has_other_versions:
            text = "Results from another version of this data are only in --details."
            notes.append(Note(NoteKind.CAVEAT, text))
        caveats += [note.about(dataset.newest.dataset_entry) for note in notes]
    return caveats
