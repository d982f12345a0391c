"""Build typed requests from flags and from Python arguments.

Both have the same names, so the command line and the Python API share these functions.
"""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import PositiveInt

from erasebench.contracts.concept import Kind
from erasebench.contracts.declarations import role_of
from erasebench.contracts.eraser import Eraser
from erasebench.encoders.settings import Pooling
from erasebench.errors import InputError
from erasebench.planning.argument_types import (
    Entries,
    Jobs,
    Location,
    Names,
    Plugins,
    as_path,
    as_text,
    as_tuple,
)
from erasebench.planning.components import as_entry
from erasebench.planning.data_source import Columns, DataSource, FileFormat, Labels, TextEncoding
from erasebench.planning.request import Execution, Hardware, Workers
from erasebench.planning.suite import EncoderChoice
from erasebench.registry import Plugin
from erasebench.text.entries import Entry


class FileArguments(TypedDict, total=False):
    """The arguments that say how to read a file, which every command on own data takes."""

    ignore: Names
    drop: Names
    keep: Names
    header: bool | None
    names: Names
    separator: str | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    obsm: str | None
    encoder: Location | None
    batch_size: PositiveInt | None


class DataArguments(FileArguments, total=False):
    """The arguments that describe the data that an eraser is fitted on, beside its concept."""

    kind: Kind | None
    goal: str | None
    concept_terms: Location | None
    finders: Names
    labels: Location | None
    task: Labels
    task_kind: Kind | None
    text: str | None
    pooling: Pooling | None
    layer: int | None
    prompt: str | None
    features: Names
    encode_categories: bool
    group: Labels
    split: Labels


def as_entries(given: Entries) -> tuple[Entry, ...]:
    """Return each of the given names, classes or erasers as an entry."""
    return tuple(as_entry(item) for item in as_tuple(given))


def as_plugins(plugins: Plugins, erasers: Entries = ()) -> tuple[Plugin, ...]:
    """Return the plugins' files and classes, with the classes of erasers that are objects."""
    found: list[Plugin] = []
    given: tuple[Location | type, ...] = as_tuple(plugins)
    for plugin in given:
        found.append(plugin if isinstance(plugin, type) else Path(plugin))
    for eraser in as_tuple(erasers):
        if isinstance(eraser, str | Entry):
            continue
        # Unlike `type`, `__class__` gives the eraser's own class also for a loaded eraser.
        cls = eraser if isinstance(eraser, type) else eraser.__class__
        if not issubclass(cls, Eraser):
            role_of(cls)  # For any other transformer, this raises and says how to name it.
        found.append(cls)
    return tuple(found)


def file_source(data: Any, arguments: FileArguments) -> DataSource:
    """Return the request to read data for an eraser that is already fitted."""
    return DataSource(
        data=as_data(data),
        columns=Columns(
            ignore=as_tuple(arguments.get("ignore")),
            drop=as_tuple(arguments.get("drop")),
            keep=as_tuple(arguments.get("keep")),
        ),
        file_format=_file_format(arguments),
        text_encoding=TextEncoding(
            encoder=as_text(arguments.get("encoder")), batch_size=arguments.get("batch_size")
        ),
    )


def data_source(
    data: Any, concept: Labels, arguments: DataArguments, by: Labels = None
) -> DataSource:
    """Return the request to read the user's own data with its concept."""
    finders = as_entries(arguments.get("finders"))
    if len(finders) > 1 and data is not None:
        raise InputError("With --data, give one --finder.")
    return DataSource(
        data=as_data(data),
        columns=Columns(
            concept=concept,
            kind=arguments.get("kind"),
            task=arguments.get("task"),
            task_kind=arguments.get("task_kind"),
            text=arguments.get("text"),
            group=arguments.get("group"),
            split=arguments.get("split"),
            by=by,
            features=as_tuple(arguments.get("features")),
            ignore=as_tuple(arguments.get("ignore")),
            drop=as_tuple(arguments.get("drop")),
            keep=as_tuple(arguments.get("keep")),
            encode_categories=arguments.get("encode_categories", False),
        ),
        file_format=_file_format(arguments),
        text_encoding=TextEncoding(
            encoder=as_text(arguments.get("encoder")),
            pooling=arguments.get("pooling"),
            layer=arguments.get("layer"),
            prompt=arguments.get("prompt"),
            batch_size=arguments.get("batch_size"),
        ),
        labels=as_path(arguments.get("labels")),
        goal=arguments.get("goal"),
        concept_terms=as_text(arguments.get("concept_terms")),
        finder=finders[0] if finders else None,
    )


def optional_data_source(data: Any, concept: Labels, arguments: DataArguments) -> DataSource | None:
    """Return the request to read the user's data, or None if a suite's datasets are to run.

    Without data, the arguments that only describe data are refused.
    """
    source = data_source(data, concept, arguments)
    if data is not None:
        return source
    if source.goal:
        raise InputError("--goal chooses the suite for --data. Leave it out.")
    for name in source.as_arguments():
        # These three also apply to a suite's datasets.
        if name not in ("encoder", "pooling", "finder"):
            raise InputError(
                f"--{name.replace('_', '-')} describes your own file. Give that with --data "
                f"(in Python, data= beside {name}=)."
            )
    return None


def suite_finders(data: Any, arguments: DataArguments) -> tuple[Entry, ...]:
    """Return the finders that replace the suite's. With own data, the finder belongs to that."""
    return as_entries(arguments.get("finders")) if data is None else ()


def suite_encoder(data: Any, arguments: DataArguments) -> EncoderChoice | None:
    """Return the encoder for the suite's datasets. With own data, the encoder belongs to that."""
    if data is not None:
        return None
    model = as_text(arguments.get("encoder"))
    pooling = arguments.get("pooling")
    if pooling in ("last", "model"):
        raise InputError(f"--pooling {pooling} is for --data. Use mean or cls.")
    if pooling and not model:
        raise InputError("--pooling goes with --encoder.")
    if not model:
        return None
    return EncoderChoice.model_validate({"model": model, "pooling": pooling})


def execution_of(
    *,
    out: Location,
    jobs: Jobs,
    device: str = "cpu",
    threads: int = 1,
    timeout: float | None = None,
    max_memory: float | None = None,
    scheduler: str | None = None,
    keep_fits: float | None = None,
) -> Execution:
    """Return the request that says how cells run. Texts are encoded on as many cores as cells."""
    workers = Workers(
        jobs=1 if jobs == "auto" else jobs,
        fills_cores=jobs == "auto",
        timeout=timeout,
        max_memory=max_memory,
        scheduler=scheduler,
    )
    hardware = Hardware(
        device=device,
        threads=threads,
        encoding_cores=None if workers.fills_cores else workers.jobs * threads,
        is_remote=scheduler is not None,
    )
    return Execution(out=Path(out), keep_fits=keep_fits, hardware=hardware, workers=workers)


def as_data(data: Any) -> Any:
    """Return a file's name as a path, and a data frame or matrix as it is."""
    return Path(data) if isinstance(data, str | PathLike) else data


def _file_format(arguments: FileArguments) -> FileFormat:
    """Return what the arguments say of the file's form. `names` may be one text with commas."""
    names = arguments.get("names")
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",")]
    return FileFormat(
        header=arguments.get("header"),
        names=tuple(names or ()),
        separator=arguments.get("separator"),
        encoding=arguments.get("encoding"),
        decimal=arguments.get("decimal"),
        sheet=arguments.get("sheet"),
        obsm=arguments.get("obsm"),
    )
