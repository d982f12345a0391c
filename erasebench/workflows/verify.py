"""`verify`: run stored cells again, from their results alone, and compare the scores.

A *cell* is one eraser on one dataset with one seed. An `Entrant` is the stored record of a plugin
as it ran, and its *label* is its name with its parameters. A *protocol* is a numbered version of
the rules for auditing, and a *revision* is a plugin's own version number.
"""

import json
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.job_builder import JobBuilder, load_job_data
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loader import Loader
from erasebench.execution.pool import run_here
from erasebench.log import warn
from erasebench.planning.cell import Cell, UnseenClassCell
from erasebench.planning.plan import make_plan
from erasebench.planning.request import Hardware, Selection, Workers
from erasebench.planning.suite import PROFILES, ProfileName, Suite
from erasebench.planning.tuned_plan import as_trial
from erasebench.ranking.grouping import group_by
from erasebench.ranking.readings import deciding_leakage
from erasebench.registry import Plugin, Registry, Role
from erasebench.results.packs import read_results
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Entrant, Result, Score

# A stored number of threads beyond this is taken for damage.
_MOST_THREADS = 256


class _Superseded(Unavailable):
    """The code that made a result has been replaced, so there is nothing to compare it with."""


@dataclass(frozen=True)
class CellFilter:
    """Which stored cells to verify. A field that is empty excludes nothing."""

    #: Names or labels.
    erasers: Collection[str] = ()
    datasets: Collection[str] = ()
    seeds: Collection[int] = ()


@dataclass(frozen=True)
class Comparison:
    """One metric's stored value, beside its value when the cell ran again."""

    metric: str
    stored: float
    again: float | None
    #: None for a metric, such as a time, that no rerun can match.
    agrees: bool | None


@dataclass(frozen=True)
class Verification:
    """What came of running one stored cell again."""

    result: Result
    #: Empty if the cell could not run.
    comparisons: list[Comparison]
    #: Why the cell was not verified, or why a value is missing.
    reason: str
    is_superseded: bool = False
    #: The stored results of the same eraser and dataset with other seeds, if they are known.
    other_seeds: Sequence[Result] = ()

    def of_other_seeds(self, metric: str) -> list[float]:
        """Return a metric's stored values with the other seeds, which show how much it varies."""
        scores = (score for result in self.other_seeds for score in _scores_with_values(result))
        return [score.value or 0.0 for score in scores if score.label == metric]

    @property
    def word(self) -> str:
        """The verdict on the cell: "agree", "differ", "superseded" or "not verified"."""
        if not self.comparisons:
            return "superseded" if self.is_superseded else "not verified"
        if any(comparison.agrees is False for comparison in self.comparisons):
            return "differ"
        return "agree"


def verify(
    paths: Iterable[Path],
    only: CellFilter,
    tolerance: float,
    plugins: Sequence[Plugin],
    workers: Workers,
) -> Iterator[Verification]:
    """Yield the verification of each scored cell of these folders or packs that `only` lets in."""
    stored = read_results(paths)
    chosen = [
        result
        for result in stored
        if result.status == "ok"
        and _is_among(_names_of(result.eraser), only.erasers)
        and _is_among(_names_of(result.dataset), only.datasets)
        and _is_among({result.seed}, only.seeds)
    ]
    if not chosen:
        raise InputError("No stored cell with scores matches. `erasebench leaderboard` shows them.")
    erasers = {name for result in chosen for name in _names_of(result.eraser)}
    datasets = {name for result in chosen for name in _names_of(result.dataset)}
    _warn_of_unmatched("--eraser", only.erasers, erasers)
    _warn_of_unmatched("--dataset", only.datasets, datasets)
    _warn_of_unmatched("--seed", only.seeds, {result.seed for result in chosen})
    by_row = group_by(stored, _row_of)
    for verification in verify_results(chosen, tolerance, plugins, workers, only.erasers):
        result = verification.result
        other_seeds = [other for other in by_row[_row_of(result)] if other.seed != result.seed]
        yield replace(verification, other_seeds=other_seeds)


def verify_results(
    results: Iterable[Result],
    tolerance: float,
    plugins: Sequence[Plugin],
    workers: Workers,
    named_erasers: Collection[str] = (),
) -> Iterator[Verification]:
    """Run each result's cell again, and yield how its scores compare.

    An eraser that is an import path, such as sklearn.decomposition.PCA, runs only if the user gave
    it among `named_erasers`.
    """
    registry = Registry(plugins).warn_of_problems()
    for result in results:
        try:
            _require_same_protocol(result)
            _require_same_revisions(result, registry)
            _require_reproducible(result, registry, named_erasers)
            job = _run_again(_cell_of(result, registry), plugins, workers)
            verification = _compare(result, job, tolerance)
        except (InputError, Unavailable) as error:
            verification = Verification(
                result,
                comparisons=[],
                reason=str(error),
                is_superseded=isinstance(error, _Superseded),
            )
        yield verification


def verify_trial(
    result: Result, tolerance: float, plugins: Sequence[Plugin], workers: Workers
) -> bool:
    """Run again the trial that chose a verified result's setting, and say whether it agrees."""
    search = result.eraser.search
    ranking = result.ranking
    assert search is not None
    assert search.best is not None
    assert ranking is not None
    factors = [score for score in result.scores if score.label in ranking.factors]
    cell = _cell_of(result.model_copy(update={"scores": factors}), Registry(plugins))
    again = _run_again(as_trial(cell, search.rules), plugins, workers).result()
    if again.status != "ok":
        return False
    by_label = {score.label: _same_metric(again, score) for score in factors}
    values = {label: score.value or 0 for label, score in by_label.items() if score}
    if ranking.rule.hides_concept:
        leakage = by_label[ranking.leakage]
        assert leakage is not None
        pairs = [
            (search.best.leakage, deciding_leakage(values[ranking.leakage], leakage.details)),
            (search.best.retention, values[ranking.retention]),
        ]
    else:
        pairs = [(search.best.score, ranking.rule.score(*values.values()))]
    return all(stored is not None and abs(stored - value) <= tolerance for stored, value in pairs)


def _row_of(result: Result) -> Hashable:
    """Return a key that the results of one eraser on one dataset share, whatever their seed."""
    return result.series, result.resized_to, result.dataset.label, result.eraser.label


def _names_of(entrant: Entrant) -> set[str]:
    """Return the name and the label of a stored eraser or dataset. A filter may give either."""
    return {entrant.name, entrant.label}


def _is_among(values: Collection[object], wanted: Collection[object]) -> bool:
    """Return whether one of the values is wanted. If nothing is named, everything is wanted."""
    return not wanted or any(value in wanted for value in values)


def _warn_of_unmatched(flag: str, wanted: Iterable[object], found: Collection[object]) -> None:
    """Warn of each value of the flag that no chosen cell has."""
    for value in dict.fromkeys(wanted):
        if value not in found:
            warn(f"{flag} {value} matches no stored cell with scores.")


def _scores_with_values(result: Result) -> list[Score]:
    """Return the result's scores that were neither skipped nor failed."""
    return [score for score in result.scores if score.status == "ok"]


def _require_same_protocol(result: Result) -> None:
    """Refuse a result of another protocol than the one that runs today."""
    if result.protocol < PROTOCOL:
        raise _Superseded(
            f"It is of protocol {result.protocol}, which no longer runs. Run its suite again."
        )
    if result.protocol > PROTOCOL:
        raise Unavailable(f"It is of protocol {result.protocol}. Upgrade erasebench.")


def _require_same_revisions(result: Result, registry: Registry) -> None:
    """Refuse a result if any of its plugins is now installed in another revision."""
    scores = _scores_with_values(result)
    entrants: list[tuple[Role, Entrant]] = [("dataset", result.dataset), ("eraser", result.eraser)]
    entrants += [("metric", score) for score in scores]
    entrants += [("attacker", attacker) for score in scores for attacker in score.panel]
    for role, entrant in entrants:
        if not registry.has(role, entrant.name):
            continue
        installed = registry.get(role, entrant.name).item.revision
        message = f"It is of revision {entrant.revision} of {entrant.name}; this is {installed}."
        if installed > entrant.revision:
            raise _Superseded(message)
        if installed < entrant.revision:
            raise Unavailable(message)


def _require_reproducible(
    result: Result, registry: Registry, named_erasers: Collection[str]
) -> None:
    """Refuse a result that does not hold all that its cell needs, or that is unsafe to follow."""
    if result.data is None or not _scores_with_values(result) or result.profile not in PROFILES:
        raise Unavailable("It has no score.")
    if result.finding or result.eraser.guide:
        raise Unavailable("Cells with a finder cannot be verified. Run their suite again.")
    if result.is_on_own_data or result.eraser.is_from_file:
        raise Unavailable("It was computed from files that the result does not hold.")
    if result.eraser.has_objects:
        raise Unavailable("A parameter was a Python object, which the result does not hold.")
    if result.data.max_rows is not None and result.data.max_rows < 1:
        raise Unavailable(f"Its cap of {result.data.max_rows} rows is damaged.")
    if not registry.has("dataset", result.dataset.name):
        raise Unavailable(
            f"The dataset {result.dataset.name} is not installed. Give its file with --plugin."
        )
    # A result may be someone else's file. It must decide neither what is imported, nor to which
    # server texts and keys are sent.
    name = result.eraser.name
    is_named_import_path = "." in name and name in named_erasers
    if not (registry.has("eraser", name) or is_named_import_path):
        raise Unavailable(
            f"The eraser {name} is not installed. Give its file with --plugin, or name an import "
            "path with --eraser."
        )
    if is_endpoint(json.dumps(result.dataset.parameters)):
        raise Unavailable("Its dataset names a server. Run that cell yourself, and compare.")


def _cell_of(result: Result, registry: Registry) -> Cell:
    """Return the cell that computes the result."""
    assert result.data is not None
    suite = _suite_of_one_cell(result)
    selection = Selection(
        erasers=tuple(suite.erasers),
        profile=cast(ProfileName, result.profile),
        seeds=1,
        first_seed=result.seed,
        max_rows=result.data.max_rows,
    )
    threads = result.environment.get("threads")
    if not (isinstance(threads, int) and 0 < threads <= _MOST_THREADS):
        threads = 1
    [cell] = make_plan(selection, suite, registry, Hardware(threads=threads))
    return UnseenClassCell.like(cell) if result.series.is_on_unseen_class else cell


def _run_again(cell: Cell, plugins: Sequence[Plugin], workers: Workers) -> Job:
    """Compute the cell without reusing or storing anything, and return its job."""
    loader = Loader()
    [job] = JobBuilder(loader).build_all([cell])
    if job.pending:
        [job] = run_here(iter([(job, load_job_data(job, loader))]), workers, plugins)
    return job


def _suite_of_one_cell(result: Result) -> Suite:
    """Return a suite with the result's dataset, eraser, metrics and attackers, and no others."""
    assert result.data is not None
    scores = _scores_with_values(result)
    attackers = next((score.panel for score in scores if score.panel), [])
    return Suite.model_validate(
        {
            "name": result.suite,
            "concept_kind": result.data.concept_kind,
            "concept": result.data.concept,
            "datasets": _as_entries([result.dataset]),
            "erasers": _as_entries([result.eraser]),
            "metrics": _as_entries(scores),
            "attackers": _as_entries(attackers) or None,
        }
    )


def _as_entries(entrants: Sequence[Entrant]) -> list[dict[str, object]]:
    """Return stored plugins as a suite file lists them, with all their parameters."""
    return [{entrant.name: entrant.parameters} for entrant in entrants]


def _compare(stored: Result, job: Job, tolerance: float) -> Verification:
    """Compare each stored score with the job's.

    The tolerance is absolute for values up to 1, and relative for larger ones.
    """
    again = job.result()
    if again.data is None or stored.data is None:
        raise Unavailable(again.reason)
    if again.data.table_id != stored.data.table_id:
        raise Unavailable("The data here, or its size, differs from the result's.")
    timings = {metric.cls.name for metric in job.cell.metrics if metric.cls.is_timing}
    comparisons = []
    for score in _scores_with_values(stored):
        claimed = score.value or 0.0
        same_metric = _same_metric(again, score)
        value = same_metric.value if same_metric else None
        if score.name in timings:
            agrees = None
        else:
            agrees = value is not None and abs(value - claimed) <= tolerance * max(1, abs(claimed))
        comparisons.append(Comparison(score.label, claimed, value, agrees))
    return Verification(stored, comparisons, again.reason)


def _same_metric(result: Result, wanted: Score) -> Score | None:
    """Return the result's score of the metric with this name and these parameters, or None."""
    for score in result.scores:
        if score.name == wanted.name and score.parameters == wanted.parameters:
            return score
    return None
