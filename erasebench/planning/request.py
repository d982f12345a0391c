"""What is asked for. Flags and Python build it, and a suite supplies what it leaves open."""

from dataclasses import dataclass, fields
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from erasebench.contracts.concept import KINDS, Kind
from erasebench.contracts.declarations import role_of
from erasebench.encoders.settings import Pooling
from erasebench.errors import InputError, unknown_name
from erasebench.planning.components import as_entry
from erasebench.planning.suite import PROFILES, ProfileName, Suite
from erasebench.registry import Plugin
from erasebench.text.entries import Entry

ALL_CORES = "auto"
_ENTRIES = ("erasers", "datasets", "metrics", "attackers", "finders")
_LEAST = {
    "seeds": 1,
    "sweep": 1,
    "trials": 2,
    "fit_seconds": 1,
    "max_rows": 1,
    "threads": 1,
    "jobs": 0,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Choices:
    """What the columns of the user's data are. From Python, labels may stand in for names."""

    concept: Any = None
    concept_terms: str | None = None
    kind: Kind | None = None
    labels: Path | None = None
    task: Any = None
    task_kind: Kind | None = None
    text: str | None = None
    encoder: str | None = None
    pooling: Pooling | None = None
    group: Any = None
    split: Any = None
    by: Any = None
    layer: int | None = None
    prompt: str | None = None
    batch_size: int | None = None
    #: These four take patterns, such as "note*". A dropped column is not handed on either, and a
    #: kept one is handed on even if it gives the concept away.
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    encode_categories: bool | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    obsm: str | None = None
    erased_obsm: str | None = None

    @property
    def given(self) -> dict[str, Any]:
        empty = (tuple, type(None))
        return {key: v for key, v in vars(self).items() if not isinstance(v, empty) or v}

    @property
    def left_out(self) -> tuple[str, ...]:
        return *self.ignore, *self.drop

    @property
    def named(self) -> tuple[str, ...]:
        return (*self.concept, *filter(None, (self.task, self.text, self.group, self.split)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """The fields are named after the flags. Make one with `of`."""

    suite: str | Suite | None = None
    #: The user's own: a path, a data frame or vectors.
    data: Any = None
    columns: Choices = Choices()
    #: It chooses the suite for that data.
    goal: str | None = None
    #: These replace the suite's lists.
    erasers: tuple[Entry, ...] = ()
    datasets: tuple[Entry, ...] = ()
    metrics: tuple[Entry, ...] = ()
    attackers: tuple[Entry, ...] = ()
    finders: tuple[Entry, ...] = ()
    profile: ProfileName = "quick"
    max_rows: int | None = None
    all_pairs: bool = False
    seeds: int | None = None
    first_seed: int = 0
    sweep: int | None = None
    #: If set, cells are trials of tuning, and see no test row.
    trials: int | None = None
    #: An eraser's search ends early, once its fits have taken so long.
    fit_seconds: int | None = None
    max_leakage: float | None = None
    #: Only an eraser whose output stays in the input's space, and that stores no rows, will do.
    keep_space: bool = False
    device: str = "cpu"
    threads: int = 1
    plugins: tuple[Plugin, ...] = ()
    #: None of the rest changes a score. With no jobs, cells run in the caller's process.
    jobs: int = 0
    #: `jobs` may grow to what the machine has room for.
    fills_cores: bool = False
    timeout: float | None = None
    max_memory: float | None = None
    scheduler: str | None = None
    shard: tuple[int, int] | None = None
    out: Path = Path("erasebench-out")
    #: Gigabytes of `out` for stored fits, if not what the folder had before.
    keep_fits: float | None = None
    #: Stored results, whose settings replace those that are not `given`.
    against: Path | None = None
    given: frozenset[str] = frozenset()

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From flags, or from Python's looser forms. Those of `Choices` come among the others."""
        of_columns = {each.name for each in fields(Choices)}
        known = {each.name for each in fields(cls)} - {
            "columns",
            "fills_cores",
            "given",
        } | of_columns
        for stray in options.keys() - known:
            raise InputError(unknown_name("argument", stray, known))
        given = {name: value for name, value in options.items() if value is not None}
        options = given | {k: int(v) for k, v in given.items() if isinstance(v, np.integer)}
        for name in options.keys() & {"suite", "data", "labels", "out", "against"}:
            if isinstance(options[name], str | PathLike):
                options[name] = (str if name == "suite" else Path)(options[name])
        objects = (e for e in listed(options.get("erasers")) if not isinstance(e, str | Entry))
        classes = [each if isinstance(each, type) else type(each) for each in objects]
        for each in classes:
            role_of(each)  # It says how to name any other transformer.
        options["plugins"] = (*as_plugins(options.get("plugins")), *classes)
        options |= {name: tuple(map(as_entry, listed(options.get(name)))) for name in _ENTRIES}
        if options.get("jobs") == ALL_CORES:
            options |= {"jobs": 1, "fills_cores": True}
        if isinstance(names := options.get("names"), str):
            options["names"] = [each.strip() for each in names.split(",")]
        for name in ("features", "ignore", "drop", "keep", "names"):
            options[name] = listed(options.get(name))
        options["encode_categories"] = options.get("encode_categories") or None
        columns = Choices(**{name: options.pop(name) for name in of_columns & options.keys()})
        return cls(columns=columns, given=frozenset(given), **options)

    def __post_init__(self) -> None:
        columns = self.columns
        if not isinstance(self.suite, str | Suite | None):
            raise InputError("Name a suite, as in run('categorical'), or give data= and concept=.")
        if self.data is None:
            for name in (each for each in columns.given if each not in ("encoder", "pooling")):
                raise InputError(
                    f"--{name.replace('_', '-')} describes your own file. Give that with --data "
                    f"(in Python, data= beside {name}=)."
                )
            if self.suite is None and self.against is None:
                raise InputError(
                    "Give --suite NAME, or --data FILE with --concept COL (in Python, a suite's "
                    "name, or data= and concept=)."
                )
            if self.goal:
                raise InputError("--goal chooses the suite for --data. Leave it out.")
            if self.keep_space:
                raise InputError("--keep-space is for the recommendation on --data. Leave it out.")
            if columns.pooling in ("last", "model"):
                raise InputError(f"--pooling {columns.pooling} is for --data. Use mean or cls.")
            if columns.pooling and not columns.encoder:
                raise InputError("--pooling goes with --encoder.")
        elif self.datasets:
            raise InputError("Give either --data or --dataset, not both.")
        if not isinstance(self.against, Path | None):
            raise InputError(f"against must be one folder or pack, not {self.against!r}.")
        if self.against and (
            self.data is not None or self.shard or self.finders or self.attackers or columns.encoder
        ):
            raise InputError(
                "--against takes its datasets and attackers from stored results. Leave out --data, "
                "--encoder, --attacker, --finder and --shard."
            )
        if self.profile not in PROFILES:
            raise InputError(unknown_name("profile", self.profile, PROFILES))
        for kind in {columns.kind, columns.task_kind} - {None, *KINDS}:
            raise InputError(unknown_name("concept kind", str(kind), KINDS))
        for name, least in _LEAST.items():
            self._require(name, f"a whole number from {least}", int, least)
        self._require("first_seed", "a whole number", int, -1e300)
        self._require("max_leakage", "between 0 and 1", Real, 0, 1)
        self._require("keep_fits", "a number from 0", Real, 0)
        for name in ("timeout", "max_memory"):
            self._require(name, "a number above 0", Real, 1e-300)
        if self.scheduler is not None and not (isinstance(self.scheduler, str) and self.scheduler):
            raise InputError(f"The scheduler must be an address, not {self.scheduler!r}.")
        if not self.jobs and (self.timeout or self.max_memory or self.scheduler):
            raise InputError(
                "--jobs 0 runs cells in this process, where no limit or scheduler applies. Leave "
                "it out."
            )

    def _require(self, name: str, what: str, sort: Any, low: float, high: float = 1e300) -> None:
        value = getattr(self, name)
        if value is not None and not (isinstance(value, sort) and low <= value <= high):
            raise InputError(f"{name} must be {what}, not {value!r}.")

    @property
    def plugin_files(self) -> list[Path]:
        return [each for each in self.plugins if isinstance(each, Path)]


def listed(items: Any) -> tuple[Any, ...]:
    """One item may stand for a list of it."""
    return () if items is None else tuple(items) if isinstance(items, list | tuple) else (items,)


def as_plugins(plugins: Any) -> list[Plugin]:
    return [each if isinstance(each, type) else Path(each) for each in listed(plugins)]
