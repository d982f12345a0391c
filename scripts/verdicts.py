"""Check a paper's verdicts against stored results: python scripts/verdicts.py [--draft] [PLACE]

PLACE holds results of the profile `paper`, and is leaderboards/paper by default. The script prints
each problem, and exits with 1 if there is any. With --draft it prints the key `verdicts` that those
results call for, to paste into each suite file, where the missing reasons must then be written.
"""

import argparse
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from erasebench.errors import InputError
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.request import Hardware, Selection
from erasebench.planning.suite import Suite, open_suite
from erasebench.ranking.datasets import rank_datasets
from erasebench.ranking.grouping import group_by
from erasebench.ranking.paper import method_for, source_for
from erasebench.ranking.standings import DatasetRanking
from erasebench.ranking.verdicts import Comparison
from erasebench.registry import Registry
from erasebench.results.packs import read_results
from erasebench.results.paper import PAPER_PROFILE, Paper, RecordedVerdict, Side
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Entrant, Result
from erasebench.text.entries import Entry
from erasebench.workflows.setup import Setup
from erasebench.workflows.tune.output import as_yaml

PUBLISHED = Path(__file__).parents[1] / "leaderboards" / "paper"
# So many characters of a table's id tell it from any other.
_ID_LENGTH = 8


def problems(results: Sequence[Result], suite: Suite, registry: Registry) -> list[str]:
    """Return a sentence on each way in which a suite's verdicts and its results do not match."""
    assert suite.paper is not None
    results = _results_of(suite, results)
    found = [*_outdated_results(results, suite, registry), *_wrong_verdicts(results, suite.paper)]
    return [f"{suite.name}: {problem}" for problem in dict.fromkeys(found)]


def draft(results: Sequence[Result], suite: Suite) -> str:
    """Return the suite's key `verdicts` for these results, with the reasons that still fit."""
    assert suite.paper is not None
    verdicts: dict[str, Any] = {}
    for comparison in _comparisons(rank_datasets(_results_of(suite, results)), suite.paper):
        source = comparison.source
        on_dataset = verdicts.setdefault(source.label, {"table": _short_id(source), "erasers": {}})
        differences = _differences(comparison)
        recorded = _recorded(comparison)
        reason = recorded.reason if recorded and recorded.differs == differences else ""
        verdict = {"differs": differences, "reason": reason} if differences else "agrees"
        on_dataset["erasers"][comparison.eraser] = verdict
    return textwrap.indent(as_yaml({"verdicts": verdicts}, width=80), "  ")


def _results_of(suite: Suite, results: Sequence[Result]) -> list[Result]:
    """Return those of the results that had data, and are of this suite's paper profile."""
    return [
        result
        for result in results
        if result.data and (result.suite, result.profile) == (suite.name, PAPER_PROFILE)
    ]


def _outdated_results(results: Sequence[Result], suite: Suite, registry: Registry) -> Iterator[str]:
    """Yield a sentence on each result that the suite's paper profile would not give today."""
    for label, stored in group_by(results, lambda result: result.dataset.label).items():
        selection = Selection(profile="paper", datasets=(Entry(stored[0].dataset.name),), seeds=1)
        try:
            cells = Setup(selection, registry, suite, Hardware()).cells()
        except InputError as error:
            yield f"The results on {label} belong to no table. {error}"
            continue
        by_label = {cell.method.label: cell for cell in cells}
        for result in stored:
            cell = by_label.get(result.eraser.label)
            if cell is None:
                yield f"The profile no longer runs {result.eraser.label} on {label}. Delete it."
                continue
            for changed in _changes(result, cell):
                yield f"{result.eraser.label} on {label} was made with {changed}. Run it again."


def _changes(result: Result, cell: Cell) -> Iterator[str]:
    """Yield each thing with which the result was made, and with which its cell no longer runs."""
    assert result.data is not None
    if result.protocol != PROTOCOL:
        yield f"protocol {result.protocol}"
    if result.data.max_rows != cell.settings.max_rows:
        yield "another cap on rows"
    if result.eraser.tuning != cell.method.tuning:
        yield "another search's choice"

    pairs: list[tuple[Entrant, Component]] = [
        (result.dataset, cell.dataset),
        (result.eraser, cell.method),
    ]
    metrics = {metric.label: metric for metric in cell.metrics}
    for score in result.scores:
        metric = metrics.get(score.label)
        if metric is None:
            continue
        pairs.append((score, metric))
        attackers = {attacker.label: attacker for attacker in metric.panel}
        if attackers.keys() == {attacker.label for attacker in score.panel}:
            pairs += [(attacker, attackers[attacker.label]) for attacker in score.panel]
        else:
            yield "other attackers"
    for stored, current in pairs:
        if stored.revision != current.revision:
            yield f"revision {stored.revision} of {stored.name}, which is now {current.revision}"
        if stored.parameters != current.values:
            yield f"other parameters of {stored.name}"


def _wrong_verdicts(results: Sequence[Result], paper: Paper) -> Iterator[str]:
    """Yield a sentence on each row that lacks numbers or a verdict, or contradicts its verdict."""
    datasets = rank_datasets(results)
    yield from _unfilled_rows(datasets, paper)
    for label in paper.verdicts.keys() - {dataset.label for dataset in datasets}:
        yield f"There are verdicts on {label}, and no results."
    for comparison in _comparisons(datasets, paper):
        source = comparison.source
        row = f"{comparison.eraser} on {source.label}"
        recorded = _recorded(comparison)
        if recorded is None:
            yield f"{row} has no verdict."
            continue
        if paper.verdicts[source.label].table != _short_id(source):
            yield f"The verdicts on {source.label} are not for its table, {_short_id(source)}."
        differences = _differences(comparison)
        if recorded.differs != differences:
            yield (
                f"The verdict on {row} says that it {_in_words(recorded.differs)}, but it "
                f"{_in_words(differences)}."
            )


def _unfilled_rows(datasets: Sequence[DatasetRanking], paper: Paper) -> Iterator[str]:
    """Yield a sentence on each gap in the paper's tables."""
    for table in paper.tables:
        for name, metrics in table.columns.items():
            source = source_for(name, paper, table, datasets)
            if source is None:
                yield f"{table.name} has no results for {name}."
                continue
            for eraser in table.rows:
                method = method_for(eraser, source)
                if method is None or any(method.estimate(key).mean is None for key in metrics):
                    yield f"{table.name} lacks numbers for {eraser} on {source.label}."


def _comparisons(datasets: Sequence[DatasetRanking], paper: Paper) -> Iterator[Comparison]:
    """Yield each eraser on each dataset whose numbers a table could set beside the paper's."""
    for source in datasets:
        for name, reported in paper.datasets.items():
            if source.newest.dataset.name not in paper.candidates_for(name):
                continue
            for eraser in reported.erasers:
                method = method_for(eraser, source)
                if method and paper.compared_metrics(name, eraser):
                    yield Comparison(paper, name, eraser, source, method)


def _differences(comparison: Comparison) -> dict[str, Side]:
    """Return the metrics of any table in which the eraser differs from the paper, with sides."""
    metrics = comparison.paper.compared_metrics(comparison.dataset, comparison.eraser)
    verdict = comparison.verdict(metrics)
    return dict(verdict.differences) if verdict else {}


def _recorded(comparison: Comparison) -> RecordedVerdict | None:
    """Return the verdict that the suite records for this eraser and dataset, if it records one."""
    on_dataset = comparison.paper.verdicts.get(comparison.source.label)
    return on_dataset.erasers.get(comparison.eraser) if on_dataset else None


def _short_id(dataset: DatasetRanking) -> str:
    """Return the start of the id of the dataset's table."""
    assert dataset.newest.data is not None
    return dataset.newest.data.table_id[:_ID_LENGTH]


def _in_words(differences: dict[str, Side]) -> str:
    """Return "agrees", or the differences, as in "has a higher alignment and a lower rank"."""
    if not differences:
        return "agrees"
    return "has " + " and ".join(f"a {side} {metric}" for metric, side in differences.items())


def main() -> int:
    """Check or draft the verdicts of each suite that has results in the place that was named."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("place", nargs="?", type=Path, default=PUBLISHED)
    parser.add_argument("--draft", action="store_true")
    arguments = parser.parse_args()

    registry = Registry()
    results = read_results([arguments.place])
    names = sorted({result.suite for result in results if result.profile == PAPER_PROFILE})
    if not names:
        raise InputError(f"{arguments.place} has no results of the paper profile.")
    suites = [open_suite(name, registry) for name in names]
    if arguments.draft:
        for suite in suites:
            print(f"# Under the key paper of the suite {suite.name}:\n{draft(results, suite)}")
        return 0
    found = [problem for suite in suites for problem in problems(results, suite, registry)]
    print("\n".join(found) or "Every row has a verdict, which its numbers bear out.")
    return 1 if found else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        sys.exit(str(error))
