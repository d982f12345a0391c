"""Finders' results as one observation per fit, test set, group and metric."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from erasebench.ranking.grouping import grouped
from erasebench.ranking.methods import current_identities, unified
from erasebench.results.result import PART_JOINT, FindingRecord, Result

_OF_THE_FINDING = ("finder", "labels", "encoder", "model_type", "pooling")


@dataclass(frozen=True)
class Observation:
    suite: str
    profile: str
    finder: str
    #: How many labelled rows the finder got, if not all.
    labels: int | None
    trained_on: str
    tested_on: str
    group: str
    #: The group's share of the training rows.
    train_share: float
    encoder: str
    model_type: str
    pooling: str
    seed: int
    metric: str
    value: float | None
    #: Why there is no value.
    gap: str
    protocol: int

    @property
    def attribute(self) -> str:
        return self.group.partition("/")[0]

    @property
    def is_transfer(self) -> bool:
        return self.trained_on != self.tested_on

    @property
    def run(self) -> tuple[str, str, int]:
        """Spreads are over these."""
        return self.encoder, self.pooling, self.seed


def current_findings(results: Iterable[Result]) -> tuple[list[Result], int]:
    """Finders' results in the suite's order, and how many were left out as outdated.

    Only those with a dataset's newest data, and a finder's newest revision, can be averaged.
    """
    found = unified(each for each in results if each.finding)[::-1]
    tables = {_dataset(each): each.data.table_id for each in found if each.data}
    by_suite = grouped(reversed(found), lambda each: each.series)
    methods = {
        key: current_identities(e.eraser for e in each if e.data) for key, each in by_suite.items()
    }
    current = [
        each
        for each in found
        if tables.get(_dataset(each)) == (each.data.table_id if each.data else None)
        if not each.data or methods[each.series][each.eraser.label] == each.eraser.identity
    ]
    outdated = sum(bool(each.data) for each in found) - sum(bool(each.data) for each in current)
    newest = {(_dataset(each), each.eraser.label, each.seed): each for each in current}.values()
    places = ("dataset.position", "eraser.position", "dataset.label", "eraser.label")
    return sorted(newest, key=attrgetter("series", *places, "seed")), outdated


def observations(results: Iterable[Result]) -> list[Observation]:
    return [
        Observation(
            result.suite,
            result.profile,
            trained_on=finding.dataset,
            **{name: getattr(finding, name) for name in _OF_THE_FINDING},
            **_subject(part, finding),
            seed=result.seed,
            metric=score.label,
            value=score.parts.get(part),
            gap=score.gaps.get(part, ""),
            protocol=result.protocol,
        )
        for result in results
        if (finding := result.finding)
        for score in sorted(result.scores, key=lambda score: score.position)
        for part in (*score.parts, *score.gaps)
    ]


def _subject(part: str, finding: FindingRecord) -> dict[str, Any]:
    """Either name may hold the joint, so the groups that the result records decide."""
    known = (each for each in finding.shares if part.endswith(PART_JOINT + each))
    group = max(known, key=len, default=part.partition(PART_JOINT)[2])
    tested_on = part.removesuffix(PART_JOINT + group)
    return {"tested_on": tested_on, "group": group, "train_share": finding.shares.get(group, 0.0)}


def _dataset(result: Result) -> tuple[object, ...]:
    return *result.series, result.dataset.label
