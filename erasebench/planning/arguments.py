"""Build typed requests from flags and from Python arguments.

Flags and arguments have the same names, so the command line and the Python API share these
functions. A command runs either on the user's own data, or on the datasets of a *suite*, which is
a list of datasets, erasers and metrics. An *entry* is a plugin's name with parameters, such as
`kram:epochs=50`. A *finder* is a method that estimates a concept from few labels or none.
"""

from pathlib import Path
from typing import Any

from erasebench.contracts.concept import Kind
from erasebench.contracts.declarations import role_of
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.wrapping import WRAPPED_PARAMETER, wrapped_classes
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
from erasebench.planning.data_source import Columns, DataSource, Labels, TextEncoding
from erasebench.planning.file_arguments import FileArguments, as_data, file_format_of
from erasebench.planning.request import Execution, Hardware, Workers
from erasebench.planning.suite import EncoderChoice
from erasebench.registry import Plugin
from erasebench.text.entries import Entry


class DataArguments(FileArguments, total=False):
    """The arguments that describe the data that an eraser is fitted on, beside its concept."""

    #: Whether the concept is categorical, continuous or a vector.
    kind: Kind | None
    #: What the erasure is for, such as "hide" or "match". It chooses the suite.
    goal: str | None
    #: An attribute such as "gender", or a file of terms, from which a finder makes the concept.
    concept_terms: Location | None
    #: The entries of finders. For the user's own data there may be only one.
    finders: Names
    #: A second file, which holds the concept and other labels.
    labels: Location | None
    #: What downstream models predict: a column's name, or a label for each row.
    task: Labels
    #: Whether the task is categorical, continuous or a vector.
    task_kind: Kind | None
    #: The column of texts that the encoder turns into vectors.
    text: str | None
    #: How the encoder's vectors for a text's tokens become one vector.
    pooling: Pooling | None
    #: The encoder's layer from which the vectors are taken.
    layer: int | None
    #: The name of one of a sentence-transformers model's prompts.
    prompt: str | None
    #: If any are given, only these columns are features.
    features: Names
    #: Whether columns of categories become features of 0 and 1.
    encode_categories: bool
    #: Rows with the same value stay in one split.
    group: Labels
    #: Whether each row is a train, validation or test row.
    split: Labels


def as_entries(given: Entries) -> tuple[Entry, ...]:
    """Return each of the given names, classes or erasers as an entry."""
    return tuple(as_entry(item) for item in as_tuple(given))


def as_plugins(plugins: Plugins, erasers: Entries = ()) -> tuple[Plugin, ...]:
    """Return the plugin files and classes that must be loaded beside the installed ones.

    They are the `plugins`, and the class of each eraser that is given as a class or an instance,
    also within another eraser.
    """
    files_and_classes: list[Plugin] = []
    given: tuple[Location | type, ...] = as_tuple(plugins)
    for plugin in given:
        files_and_classes.append(plugin if isinstance(plugin, type) else Path(plugin))
    for eraser in as_tuple(erasers):
        if isinstance(eraser, str | Entry):
            continue
        # Unlike `type`, `__class__` gives the eraser's own class also for a loaded eraser.
        cls = eraser if isinstance(eraser, type) else eraser.__class__
        if not issubclass(cls, Eraser):
            # This is called only to raise for a class that is no plugin, such as a scikit-learn
            # transformer. Its message says how to use that as an eraser.
            role_of(cls)
        files_and_classes += [cls, *wrapped_classes(eraser, WRAPPED_PARAMETER).values()]
    return tuple(files_and_classes)


def data_source(
    data: Any, concept: Labels, arguments: DataArguments, by: Labels = None
) -> DataSource:
    """Return the request to read the user's own data with its concept, to fit or audit on it.

    `by` gives the subgroups within which leakage is also measured: a column, or a value per row.
    """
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
        file_format=file_format_of(arguments),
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
    """Return the finders that replace the suite's list.

    There are none if the user gave `data`, since `data_source` then takes the finder.
    """
    return as_entries(arguments.get("finders")) if data is None else ()


def suite_encoder(data: Any, arguments: DataArguments) -> EncoderChoice | None:
    """Return the encoder that the user chose for the suite's datasets, or None.

    It is None if the user gave `data`, since `data_source` then takes the encoder.
    """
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
    """Return the request that says how cells run. A cell is one method, dataset and seed.

    Args:
        out: the folder in which results are stored.
        jobs: the number of worker processes, or "auto" for one on each core.
        threads: the threads of each cell. Texts are encoded on `jobs * threads` cores, or on all
            cores with "auto".
        timeout: the seconds after which a cell fails.
        max_memory: the gigabytes beyond which a cell fails.
        scheduler: the address or file of a Dask scheduler.
        keep_fits: the gigabytes that stored fits may take in `out`.
    """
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
