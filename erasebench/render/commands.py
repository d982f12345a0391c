"""The commands that print a table from its raw results, and that compute a row or a table again.

A *pack* is many stored results in one file. A *protocol* is a numbered version of the rules for
splitting and auditing, and only the newest one runs. A *series* is a suite under one profile and
protocol.
"""

import shlex
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.render.table import Table, TableKind
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Series
from erasebench.text.entries import Entry

#: A flag's name without its dashes, and its value, or None if it takes none.
Flag = tuple[str, object]
#: One method's results on one dataset.
Run = tuple[DatasetRanking, MethodResults]
_LAYOUTS = {TableKind.SUMMARY: "summary", TableKind.PAPER: "paper"}


class Command(NamedTuple):
    """A command for a whole table, with what it does."""

    #: "print" shows the table from its packs, and "run" computes it. "verify" computes each cell of
    #: the packs with its recorded settings. "renew" runs the suite under today's protocol, where an
    #: earlier one made the table.
    purpose: Literal["print", "run", "verify", "renew"]
    text: str


def rerun_command(dataset: DatasetRanking, method: MethodResults) -> str:
    """Return the command that computes a method's results on a dataset, or "" if none can.

    There is no such command for a user's own files, for an eraser that was fitted on a finder's
    guesses, or for results under an earlier protocol.
    """
    record = method.record
    if not _is_on_plugins_data(dataset) or dataset.series.protocol != PROTOCOL:
        return ""
    if record.is_from_file or record.guide:
        return ""
    flags = [
        *_series_flags(dataset.series),
        ("dataset", dataset.newest.dataset_entry),
        ("eraser", Entry(record.name, record.parameters).label),
        *_size_flags(dataset, method),
        *_audit_flags([method]),
    ]
    return _command("run", flags)


def table_commands(table: Table, packs: Sequence[str]) -> list[Command]:
    """Return the commands that print a whole table and compute it again, as far as any can.

    `packs` are the names of the files that hold its raw results.
    """
    if table.series is None:
        return []
    commands = []
    if packs:
        flags = [*_series_flags(table.series), _layout_flag(table)]
        # A ranking over several kinds of data is on the datasets that its suite declares.
        if table.is_of_one_dataset or (table.is_ranked and table.modality):
            flags += [("dataset", dataset.label) for dataset in table.datasets]
        commands.append(Command("print", _command("leaderboard", flags, packs)))
    computing = _computing_command(table, table.series, packs)
    return [*commands, computing] if computing else commands


def _computing_command(table: Table, series: Series, packs: Sequence[str]) -> Command | None:
    """Return the command that computes a table again, or None if none can."""
    runs = _runs_behind(table)
    records = [method.record for _, method in runs]
    needs_users_files = any(record.is_from_file or record.has_objects for record in records)
    if needs_users_files or not all(map(_is_on_plugins_data, table.datasets)):
        return None
    flags = _run_flags(table, series, runs)
    if series.protocol != PROTOCOL:
        return Command("renew", _command("run", flags)) if flags else None
    if flags:
        return Command("run", _command("run", flags))
    datasets = [("dataset", dataset.label) for dataset in table.datasets]
    return Command("verify", _command("verify", datasets, packs)) if packs else None


def _run_flags(table: Table, series: Series, runs: Sequence[Run]) -> list[Flag] | None:
    """Return the flags by which one `run` gives the whole table, or None if no flags can."""
    flags = _series_flags(series)
    if series.profile == PAPER_PROFILE or not runs:
        return flags  # The suite decides all that runs for a paper's tables, or for the finders'.
    if any(dataset.newest.suite_role == "red-team" for dataset in table.datasets):
        return None  # Its suite is a file, whose place no result records.

    flags += [("dataset", dataset.newest.dataset_entry) for dataset in table.datasets]
    records = [method.record for _, method in runs]
    if any(record.search for record in records):
        # The suite declares the search, and with it the rows and the seeds.
        return [*flags, ("tuned", None), _layout_flag(table)]
    if any(record.tuning or record.curve for record in records):
        return None
    flags += _size_flags(*runs[0])
    # An earlier protocol had other attackers. And no flag names an eraser with its finder.
    if series.protocol != PROTOCOL or any(record.guide for record in records):
        return flags
    if len({tuple(_size_flags(*run)) for run in runs}) > 1:
        return None
    entries = dict.fromkeys(record.entry or record.label for record in records)
    flags += [("eraser", entry) for entry in entries]
    return [*flags, *_audit_flags(method for _, method in runs), _layout_flag(table)]


def _layout_flag(table: Table) -> Flag:
    """Return the flag for the layout that has this table."""
    return "layout", _LAYOUTS.get(table.kind, "details")


def _runs_behind(table: Table) -> list[Run]:
    """Return the current results of the table's methods on each of its datasets."""
    labels = {method.record.label for method in table.methods}
    return [
        (dataset, method)
        for dataset in table.datasets
        for method in dataset.methods
        if method.record.label in labels and not method.is_superseded
    ]


def _is_on_plugins_data(dataset: DatasetRanking) -> bool:
    """Return whether the data was loaded, from a dataset plugin and not from a user's file."""
    return dataset.is_loaded and not dataset.newest.is_on_own_data


def _series_flags(series: Series) -> list[Flag]:
    """Return the flags that name a series' suite and profile."""
    return [("suite", series.suite), ("profile", series.profile)]


def _size_flags(dataset: DatasetRanking, method: MethodResults) -> list[Flag]:
    """Return the flags for the rows, seeds and threads that a method ran with."""
    flags: list[Flag] = []
    data = dataset.newest.data
    if data and data.max_rows:
        flags.append(("max-rows", data.max_rows))
    # `method.scores` holds the scores by seed.
    first_seed = min(method.scores)
    if first_seed:
        flags.append(("first-seed", first_seed))
    flags.append(("seeds", max(method.scores) - first_seed + 1))
    if method.threads != 1:
        flags.append(("threads", method.threads))
    return flags


def _audit_flags(methods: Iterable[MethodResults]) -> list[Flag]:
    """Return the flags for the metrics and attackers that these methods met on their first seed."""
    scores = [score for method in methods for score in method.scores[min(method.scores)].values()]
    metrics = [("metric", score.label) for score in scores]
    attackers = [("attacker", attacker.label) for score in scores for attacker in score.panel]
    return list(dict.fromkeys([*metrics, *attackers]))


def _command(name: str, flags: Iterable[Flag], places: Sequence[str] = ()) -> str:
    """Return a command as a shell takes it."""
    words = [
        f"--{flag}" if value is None else f"--{flag}={shlex.quote(str(value))}"
        for flag, value in flags
    ]
    return " ".join(["erasebench", name, *map(shlex.quote, places), *words])
