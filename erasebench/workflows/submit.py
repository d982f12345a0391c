"""`submit`: check an eraser's results, and add them to the published leaderboards.

A submission adds rows to the tables of the datasets that it ran on, and changes nothing else. It
gets an overall rank only if it has every dataset that the published results count.

The leaderboards' folder has a subfolder for each *part*, such as one suite, which holds *packs*:
files of many results. A *cell* is one eraser on one dataset with one seed. The *control* is the
reference method that every score is relative to.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from erasebench.errors import InputError
from erasebench.files import file_name, require_writable
from erasebench.log import log, warn
from erasebench.ranking.grouping import group_by
from erasebench.ranking.settings import rules_of_searches
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.results.packs import ENDING, read_results, write_pack
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.result import Result
from erasebench.results.searches import SearchRules
from erasebench.text.wording import format_list
from erasebench.workflows.publication import (
    OUR_PACK,
    Parts,
    TableKey,
    board_of,
    further_rows,
    publish,
    read_parts,
    table_of,
)
from erasebench.workflows.submitted_searches import search_fault

# How far a score may differ when its cell runs again.
_TOLERANCE = 0.02
_RUN_AGAINST = "Run it with `erasebench run --suite SUITE --against published`"


class ScoresDiffer(InputError):
    """A submitted cell gave other scores when it ran again."""


@dataclass(frozen=True)
class Submission:
    """What a submission did."""

    #: A sentence on the score and rank of each new row.
    ranks: list[str]
    #: The files that were written or removed.
    changed: list[Path]


def submit(paths: Sequence[Path], folder: Path, plugins: Sequence[Path], reruns: int) -> Submission:
    """Add the results at these paths to the leaderboards in `folder`.

    The smallest `reruns` cells of each eraser run again first. Nothing is written unless every
    check passes.
    """
    log.info(f"[1/4] Reading your results, and those in {folder}.")
    given = read_results(paths)
    parts = read_parts(folder)
    require_writable(folder)
    new_by_part = _new_results(given, parts, folder)
    rules_by_table = {
        table: rules_of_searches(results)
        for published in parts.values()
        for table, results in group_by(published, table_of).items()
    }
    for name, results in new_by_part.items():
        parts[name] = _with_cells_replaced(parts[name], results)
    new = [result for results in new_by_part.values() for result in results]

    log.info(f"[2/4] Checking that your {len(new):,} cells met the published audit.")
    board = board_of(parts)
    ranks = _check_rows(board.datasets, new, rules_by_table)

    log.info(f"[3/4] {'Running a sample of them again.' if reruns else 'No cell runs again.'}")
    _rerun(new, plugins, reruns)

    log.info("[4/4] Updating the tables.")
    changed = []
    for name, results in new_by_part.items():
        changed += _store(results, folder / name)
    changed += publish(board, parts, folder)
    return Submission(ranks, changed)


def _new_results(given: Sequence[Result], parts: Parts, folder: Path) -> dict[str, list[Result]]:
    """Return the given results that add a row to a published table, by the name of their part."""
    new_by_part = {
        name: further_rows(results, read_results([folder / name / OUR_PACK]))
        for name, results in _sort_into_parts(given, parts).items()
    }
    new = [result for results in new_by_part.values() for result in results]
    if all(result.status == "skipped" for result in new):
        raise InputError(
            "These results add no row: the published tables have all their erasers, and a "
            f"submission replaces none. Give yours a name of its own. {_RUN_AGAINST} and --plugin."
        )
    for result in new:
        if result.rerun_fault:
            raise InputError(
                f"{result.cell} has only the scores of an earlier run, since its rerun failed or "
                f"was skipped: {result.rerun_fault} Mend that, and run it again."
            )

    scored: set[Hashable] = set()
    for published in parts.values():
        scored.update(result.cell_id for result in published if result.status == "ok")
    newest_by_part = {}
    for name, results in new_by_part.items():
        by_cell = {}
        # Of a cell that is given twice, the newer counts.
        for result in sorted(results, key=lambda result: result.finished):
            # A skipped cell does not replace one that was submitted with scores.
            if result.status != "skipped" or result.cell_id not in scored:
                by_cell[result.cell_id] = result
        if by_cell:
            newest_by_part[name] = list(by_cell.values())
    return newest_by_part


def _sort_into_parts(given: Sequence[Result], parts: Parts) -> dict[str, list[Result]]:
    """Return the given results that belong in a published table, by the name of that table's part.

    Warn of those that belong in none. Raise an InputError if that is all of them, or if one is
    ranked by another rule than its table.
    """
    part_names = {}
    rules = {}
    for name, results in parts.items():
        for result in results:
            if result.data and result.profile != PAPER_PROFILE:  # That profile ranks nobody.
                part_names[table_of(result)] = name
                rules[table_of(result)] = _rule_of(result)

    rankable = [
        result
        for result in given
        if result.data and not (result.is_of_finder or result.eraser.curve)
    ]
    fitting = [result for result in rankable if table_of(result) in part_names]
    if len(fitting) < len(rankable):
        strays = (result for result in rankable if table_of(result) not in part_names)
        names = list(dict.fromkeys(map(_table_name, strays)))
        problem = f"No published table has the data and settings of: {format_list(names)}."
        if not fitting:
            raise InputError(f"{problem} {_RUN_AGAINST}.")
        warn(f"{problem} Those results are left out.")
    for result in fitting:
        if _rule_of(result) != rules[table_of(result)]:
            raise InputError(
                f"{result.cell} is ranked by another rule than its table. {_RUN_AGAINST}."
            )
    return group_by(fitting, lambda result: part_names[table_of(result)])


def _rule_of(result: Result) -> tuple[str, tuple[str, ...]] | None:
    """Return the labels of a result's control and of its score's metrics, or None if unranked."""
    return (result.ranking.control, result.ranking.factors) if result.ranking else None


def _table_name(result: Result) -> str:
    """Return the words by which messages name a result's table."""
    return f"{result.dataset.label} ({result.series})"


def _with_cells_replaced(earlier: Sequence[Result], new: Sequence[Result]) -> list[Result]:
    """Return the earlier results without the cells that `new` has too, followed by `new`."""
    replaced = {result.cell_id for result in new}
    return [*(result for result in earlier if result.cell_id not in replaced), *new]


def _check_rows(
    datasets: Sequence[DatasetRanking],
    new: Sequence[Result],
    rules_by_table: Mapping[TableKey, SearchRules | None],
) -> list[str]:
    """Check each row that the new results make, and return a sentence on where it stands.

    `rules_by_table` says which search the erasers of each published table had, if any.
    """
    new_rows = {
        (table_of(result), result.eraser.identity) for result in new if result.status != "skipped"
    }
    sentences = []
    for dataset in datasets:
        table = table_of(dataset.newest)
        for method in dataset.methods:
            if any((table, setting.record.identity) in new_rows for setting in method.settings):
                sentences.append(_check_row(dataset, method, rules_by_table[table]))
    return sentences


def _check_row(dataset: DatasetRanking, method: MethodResults, rules: SearchRules | None) -> str:
    """Return a sentence on a row's score and rank. Raise an InputError if it is not comparable."""
    subject = f"{method.label} on {_table_name(dataset.newest)}"
    for setting in method.settings:
        for score in setting.all_scores:
            if score.status == "failed":
                raise InputError(f"{subject} failed: {score.reason} Mend that, and run it again.")
    fault = search_fault(method, rules) if rules else ""
    if fault:
        raise InputError(f"{subject} {fault}. {_RUN_AGAINST}, into a new --out.")
    control = dataset.control
    for setting in filter(None, (method, method.for_budget)):
        if control and setting.scores.keys() != control.scores.keys():
            seeds = ", ".join(map(str, setting.scores))
            expected = ", ".join(map(str, control.scores))
            raise InputError(
                f"{subject} has the seeds {seeds}, and the table has {expected}. {_RUN_AGAINST}, "
                "without --seeds and --first-seed."
            )
    if not (control and control.is_comparable):
        return f"{subject}: that table has no ranks."
    standing = method.standing
    if not (standing and standing.merits):
        raise InputError(
            f"{subject} lacks a metric of the score, met other attackers than the published "
            f"erasers, or mixes two versions. {_RUN_AGAINST}, without --metric, into a new --out."
        )
    rank = "no rank"
    if standing.ranks:
        best, worst = standing.ranks
        rank = f"rank {best}" if best == worst else f"rank {best} to {worst}"
    if method.section:  # It gets extra labels, and is ranked apart.
        rank += f" ({method.section})"
    return f"{subject}: score {standing.score.mean:.2f}, {rank}."


def _rerun(results: Sequence[Result], plugins: Sequence[Path], count: int) -> None:
    """Run the smallest `count` cells of each eraser again, and raise unless their scores agree."""
    scored = sorted((result for result in results if result.status == "ok"), key=_size_and_seed)
    # A tuned eraser's other settings share its code, so its own row stands for them.
    tuned = {result.eraser.entry for result in scored if result.eraser.search}
    scored = [
        result
        for result in scored
        if result.eraser.entry not in tuned
        or (result.eraser.search and result.eraser.tuned_for is None)
    ]
    by_eraser = group_by(scored, lambda result: result.eraser.label)
    chosen = [result for cells in by_eraser.values() for result in cells[:count]]
    if not chosen:
        return
    # These load the plugins and torch, which nothing else here needs.
    from erasebench.planning.request import Workers
    from erasebench.workflows.verify import verify_results, verify_trial

    for verification in verify_results(chosen, _TOLERANCE, plugins, Workers(jobs=1)):
        cell = verification.result.cell
        if not verification.comparisons:
            raise InputError(
                f"{cell} could not run again. {verification.reason} Or give --rerun 0, and say "
                "why in the pull request."
            )
        for comparison in verification.comparisons:
            if comparison.agrees is False:
                raise ScoresDiffer(
                    f"{cell} now gives another {comparison.metric} than the stored one. Make the "
                    "eraser follow its random_state, and run it again with the code that you "
                    "submit."
                )
        log.info(f"{cell} gives the same scores.")

    for result in chosen:
        if result.eraser.search and result.eraser.search.best:
            if not verify_trial(result, _TOLERANCE, plugins, Workers(jobs=1)):
                raise ScoresDiffer(
                    f"The best trial of {result.eraser.entry} on {result.dataset.label} now gives "
                    f"other scores than its search recorded. {_RUN_AGAINST}, into a new --out."
                )
            log.info(f"The best trial of its search on {result.dataset.label} does too.")


def _size_and_seed(result: Result) -> tuple[int, int]:
    """Return a sort key that puts first the cell whose data has fewest values."""
    data = result.data
    size = (sum(data.rows) + data.spare_rows) * data.width if data else 0
    return size, result.seed


def _store(results: Sequence[Result], folder: Path) -> list[Path]:
    """Write a pack for each eraser, and return the paths. A pack keeps its other cells."""
    packs = []
    for name, of_eraser in group_by(results, lambda result: result.eraser.name).items():
        pack = folder / f"eraser-{file_name(name)}{ENDING}"
        earlier = read_results([pack]) if pack.exists() else []
        write_pack(pack, _with_cells_replaced(earlier, of_eraser))
        packs.append(pack)
    return packs
