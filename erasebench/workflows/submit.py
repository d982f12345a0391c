"""`submit`: check an eraser's results, and add them to the published leaderboards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from erasebench.errors import InputError
from erasebench.files import file_name, require_writable
from erasebench.log import log, warn
from erasebench.ranking.grouping import grouped
from erasebench.ranking.table import Row, Table
from erasebench.results.packs import ENDING, read_results, write_pack
from erasebench.results.result import Result
from erasebench.text.wording import listed
from erasebench.workflows import publishing
from erasebench.workflows.publishing import Parts, table_of

_TOLERANCE = 0.02
_AGAINST = "Run it with `erasebench run --suite SUITE --against published`"


class Differs(InputError):
    """A cell gave other scores when it ran again."""


@dataclass(frozen=True)
class Submitted:
    #: A sentence for each new row.
    ranks: list[str]
    changed: list[Path]


def submit(places: Sequence[Path], folder: Path, plugins: Sequence[Path], reruns: int) -> Submitted:
    """Nothing is written unless every check passes."""
    log.info(f"[1/4] Reading your results, and those in {folder}.")
    given, parts = read_results(places), publishing.read_parts(folder)
    require_writable(folder)
    new = _by_part(given, parts, folder)
    for name, results in new.items():
        replaced = {each.cell_id for each in results}
        parts[name] = [*(e for e in parts[name] if e.cell_id not in replaced), *results]
    results = [each for part in new.values() for each in part]

    log.info(f"[2/4] Checking that your {len(results):,} cells met the published audit.")
    board = publishing.board_of(parts)
    ranks = [_rank(table, row) for table, row in _rows(board.details, results)]

    log.info(f"[3/4] {'Running a sample of them again.' if reruns else 'No cell runs again.'}")
    _rerun(results, plugins, reruns)

    log.info("[4/4] Updating the tables.")
    packs = [pack for name, each in new.items() for pack in _store(each, folder / name)]
    return Submitted(ranks, [*packs, *publishing.publish(board, parts, folder)])


def _by_part(given: Sequence[Result], parts: Parts, folder: Path) -> dict[str, list[Result]]:
    """Those that add a row to a published table."""
    homes = {table_of(e): name for name, part in parts.items() for e in part if e.data}
    loaded = [e for e in given if e.data and not (e.finding or e.eraser.curve)]
    if strays := {_table_name(each): None for each in loaded if table_of(each) not in homes}:
        problem = f"No published table has the data and settings of: {listed([*strays])}."
        if not any(table_of(each) in homes for each in loaded):
            raise InputError(f"{problem} {_AGAINST}.")
        warn(f"{problem} Those results are left out.")
    rules = {table_of(each): _rule(each) for part in parts.values() for each in part}
    if odd := next((e for e in loaded if rules.get(table_of(e), _rule(e)) != _rule(e)), None):
        raise InputError(f"{odd.cell} is ranked by another rule than its table. {_AGAINST}.")
    found = grouped((e for e in loaded if table_of(e) in homes), lambda e: homes[table_of(e)])
    new = {
        name: publishing.further_rows(each, read_results([folder / name / publishing.OUR_PACK]))
        for name, each in found.items()
    }
    if not any(each.status != "skipped" for part in new.values() for each in part):
        raise InputError(
            "These results add no row: the published tables have all their erasers, and a "
            f"submission replaces none. Give yours a name of its own. {_AGAINST} and --plugin."
        )
    for result in (result for part in new.values() for result in part if result.rerun_fault):
        raise InputError(
            f"{result.cell} has only the scores of an earlier run, since its rerun failed or was "
            f"skipped: {result.rerun_fault} Mend that, and run it again."
        )
    # A skipped cell does not take the place of one that was submitted with scores.
    scored = {result.cell_id for part in parts.values() for result in part if result.status == "ok"}
    for name, part in new.items():
        new[name] = [c for c in part if c.status != "skipped" or c.cell_id not in scored]
    # Of a cell that is given twice, the newer counts.
    by_age = {name: sorted(part, key=lambda e: e.finished) for name, part in new.items() if part}
    return {name: [*{e.cell_id: e for e in part}.values()] for name, part in by_age.items()}


def _rule(result: Result) -> object:
    """A table takes this from its newest result."""
    return result.ranking and (result.ranking.control, result.ranking.factors)


def _table_name(result: Result) -> str:
    return "{} (suite {}, profile {}, protocol {})".format(result.dataset.label, *result.series)


def _rows(tables: Sequence[Table], results: Sequence[Result]) -> Iterator[tuple[Table, Row]]:
    wanted = {(table_of(e), e.eraser.identity) for e in results if e.status != "skipped"}
    for table in (each for each in tables if each.is_of_dataset):
        home = table_of(table.sample)
        yield from ((table, row) for row in table.rows if (home, row.eraser.identity) in wanted)


def _rank(table: Table, row: Row) -> str:
    """It raises if the row cannot be compared with the others."""
    subject = f"{row.label} on {_table_name(table.sample)}"
    scores = (each for seed in row.scores.values() for each in seed.values())
    if failed := next((each for each in scores if each.status == "failed"), None):
        raise InputError(f"{subject} failed: {failed.reason} Mend that, and run it again.")
    control = table.ranking.control if table.ranking else None
    for theirs in (each for each in table.rows if each.label == control):
        if row.scores.keys() != theirs.scores.keys():
            own, due = (", ".join(map(str, each.scores)) for each in (row, theirs))
            raise InputError(
                f"{subject} has the seeds {own}, and the table has {due}. {_AGAINST}, without "
                "--seeds and --first-seed."
            )
        if theirs.standing and theirs.standing.merits:
            return f"{subject}: {_standing(subject, row)}"
    return f"{subject}: that table has no ranks."


def _standing(subject: str, row: Row) -> str:
    standing = row.standing
    if not (standing and standing.merits):
        raise InputError(
            f"{subject} lacks a metric of the score, met other attackers than the published "
            f"erasers, or mixes two versions. {_AGAINST}, without --metric, into a new --out."
        )
    places = " to ".join(dict.fromkeys(map(str, standing.places or ())))
    rank = f"rank {places}" if places else "no rank"
    return f"score {standing.score.mean:.2f}, {rank}{f' ({row.section})' * bool(row.section)}."


def _rerun(results: Sequence[Result], plugins: Sequence[Path], count: int) -> None:
    """Each eraser's smallest cells."""
    scored = sorted((each for each in results if each.status == "ok"), key=_size)
    by_eraser = grouped(scored, lambda each: each.eraser.label).values()
    if not (chosen := [each for cells in by_eraser for each in cells[:count]]):
        return
    from erasebench.workflows.verify import verdicts

    for verdict in verdicts(chosen, (), _TOLERANCE, {"plugins": plugins, "jobs": 1}):
        cell = verdict.result.cell
        if not verdict.comparisons:
            raise InputError(
                f"{cell} could not run again. {verdict.reason} Or give --rerun 0, and say why in "
                "the pull request."
            )
        if other := [each for each in verdict.comparisons if each.agrees is False]:
            raise Differs(
                f"{cell} now gives another {other[0].metric} than the stored one. "
                "Make the eraser follow its random_state, and run it again with the code that "
                "you submit."
            )
        log.info(f"{cell} gives the same scores.")


def _size(result: Result) -> tuple[int, int]:
    data = result.data
    return ((sum(data.rows) + data.spare_rows) * data.width if data else 0), result.seed


def _store(results: Sequence[Result], folder: Path) -> Iterator[Path]:
    """A pack for each eraser. What was submitted earlier for other cells stays."""
    for name, own in grouped(results, lambda each: each.eraser.name).items():
        pack, places = folder / f"eraser-{file_name(name)}{ENDING}", {e.cell_id for e in own}
        earlier = read_results([pack] if pack.exists() else [])
        write_pack(pack, [*(each for each in earlier if each.cell_id not in places), *own])
        yield pack
