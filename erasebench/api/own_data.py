"""The public functions for the user's own data: `fit`, `apply`, `audit`, `ship` and `load`."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from erasebench.api.audit_result import AuditResult
from erasebench.api.in_memory import read_erased_frame, write_temporary_file
from erasebench.api.validation import Count, Share, validated
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import ScrubberHeader
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import InputError
from erasebench.formats.own.erased_rows import erased_source
from erasebench.log import warn
from erasebench.planning.argument_types import Location, Plugins, as_path, as_text
from erasebench.planning.arguments import DataArguments, as_entries, as_plugins, data_source
from erasebench.planning.data_source import Labels
from erasebench.planning.file_arguments import FileArguments, source_for_applying
from erasebench.planning.request import Hardware, Selection
from erasebench.planning.suite import ProfileName
from erasebench.registry import Registry, load_eraser
from erasebench.results.versioned import read_arrays
from erasebench.scrubbing.scrubber import restore_scrubber
from erasebench.workflows import apply as apply_workflow
from erasebench.workflows import audit as audit_workflow
from erasebench.workflows import fit as fit_workflow
from erasebench.workflows import ship as ship_workflow
from erasebench.workflows.report import Report


@validated
def fit(
    data: Any,
    concept: Labels = None,
    *,
    eraser: str | Eraser | type[Eraser] | None = None,
    max_leakage: Share | None = None,
    prove: bool = False,
    tuned_on: str | None = None,
    out: Location | None = None,
    keep_space: bool = False,
    by: Labels = None,
    suite: Location | None = None,
    profile: ProfileName = "quick",
    seed: NonNegativeInt = 0,
    device: str = "cpu",
    threads: Count = 1,
    report: Location | None = None,
    plugins: Plugins = (),
    **columns: Unpack[DataArguments],
) -> SavedEraser:
    """Fit an eraser on the train rows, and audit it on the others, as `erasebench fit` does.

    Args:
        data: vectors, with `concept`, `task`, `group` and `split` as one label per row; or a data
            frame or a file, with those as names of columns.
        eraser: an entry such as "kram:epochs=50", or a class or an instance.
        max_leakage: a limit. A search then finds the eraser and setting that keep most within it,
            or turns down `eraser`. If the audit does not pass, `LimitNotMet` is raised.
        prove: the limit must be met by `leakage_bound`, which holds against every attacker.
        tuned_on: a published dataset. `eraser` gets the parameters that its search chose there.
        out: the file to save the eraser in. Without it, nothing is saved.

    Returns:
        The fitted eraser, as `erasebench.load` would return it. Its `audit_` holds the audit.
    """
    selection = Selection(
        suite=as_text(suite),
        plugins=as_plugins(plugins, eraser),
        erasers=as_entries(eraser),
        profile=profile,
        first_seed=seed,
        max_leakage=max_leakage,
        prove=prove,
    )
    fitted = fit_workflow.fit(
        data_source(data, concept, columns, by),
        selection,
        Hardware(device=device, threads=threads),
        out=as_path(out),
        tuned_on=tuned_on,
        keep_space=keep_space,
        report=python_report(report, "fit"),
    )
    for warning in fitted.audit.warnings:  # The command prints these with the audit.
        warn(warning)
    return fitted.eraser


@validated
def apply(
    model: Location | Eraser | SavedEraser,
    data: Any,
    out: Location | None = None,
    *,
    device: str = "cpu",
    plugins: Plugins = (),
    **reading: Unpack[FileArguments],
) -> Any:
    """Erase a file, a data frame or a matrix, as `erasebench apply` does.

    Other columns are copied, but for those that give away a concept that is to be hidden. A data
    frame's index counts as such a column.

    Args:
        model: a saved eraser's file, or what `erasebench.fit` or `erasebench.load` returned.
        data: the rows to erase. A data frame or a matrix passes through a temporary file.
        out: the file to write. Its ending chooses the format.

    Returns:
        With `out`, the number of rows that were written. Without, the erased rows: a matrix
        for a matrix, and otherwise a data frame.
    """
    is_file = isinstance(data, str | PathLike)
    is_matrix = not is_file and not isinstance(data, pd.DataFrame)
    with TemporaryDirectory(prefix="erasebench-") as folder:
        path = Path(data) if is_file else write_temporary_file(data, Path(folder))
        erased_path = Path(out or Path(folder, "erased.npy" if is_matrix else "erased.parquet"))
        try:
            row_count = apply_workflow.apply(
                _as_model(model),
                source_for_applying(path, reading),
                erased_path,
                device,
                as_plugins(plugins),
            )
        except InputError as error:
            if is_file:
                raise
            raise InputError(str(error).replace(str(path), "The data")) from None
        if out:
            return row_count
        if is_matrix:
            return np.load(erased_path)
        return pd.read_parquet(erased_path) if is_file else read_erased_frame(erased_path, data)


@validated
def audit(
    X: Any,
    concept: Labels = None,
    *,
    erased: Any = None,
    erased_obsm: str | None = None,
    model: Location | SavedEraser | None = None,
    max_leakage: Share | None = None,
    prove: bool | None = None,
    by: Labels = None,
    suite: Location | None = None,
    profile: ProfileName = "quick",
    seed: NonNegativeInt = 0,
    device: str = "cpu",
    threads: Count = 1,
    report: Location | None = None,
    plugins: Plugins = (),
    **columns: Unpack[DataArguments],
) -> AuditResult:
    """Measure how much of the concept attackers can read from `X`, or from `erased` if given.

    Args:
        X: vectors, with `concept`, `task`, `group` and `split` as one label per row; or a data
            frame or a file, with those as names of columns.
        max_leakage: a limit. `verdict` is then "pass", "fail" or "cannot tell", with a `reason`.
        prove: the limit must be met by `leakage_bound`, which holds against every attacker.
        by: a subgroup for each row, or the name of that column. It adds `leakage_by_subgroup`.
        model: the eraser that made `erased`, or its file. Rows are split as for its fit. Without
            `erased`, it erases `X`, which must hold new rows. The columns, the limit and `prove`
            are then those of its fit, unless they are given, and `comparison` sets the figures
            beside those of its stored audit.

    Returns:
        A dictionary with the keys of `erasebench audit --json`, which are also its attributes:
        `leakage`, and with `erased` also `retention`, `original_leakage` and `score`. A value is
        None if there are too few rows, and `notes` then says so.
    """
    selection = Selection(
        suite=as_text(suite),
        plugins=as_plugins(plugins),
        profile=profile,
        first_seed=seed,
        max_leakage=max_leakage,
    )
    result, verdict = audit_workflow.audit(
        data_source(X, concept, columns, by),
        selection,
        Hardware(device=device, threads=threads),
        erased=erased_source(erased, erased_obsm),
        model=model if isinstance(model, SavedEraser) else as_path(model),
        prove=prove,
        report=python_report(report, "audit"),
    )
    return AuditResult(**result.as_dict(), **verdict.as_dict())


@validated
def ship(
    model: Location | Eraser | SavedEraser,
    to: ship_workflow.Target,
    out: Location,
    *,
    encoder: Location | None = None,
    allow_training_rows: bool = False,
    plugins: Plugins = (),
) -> str:
    """Export an eraser for serving, as `erasebench ship` does. The export is run and compared.

    Args:
        model: a saved eraser's file, or what `erasebench.fit` or `erasebench.load` returned.
        to: "onnx" for a file, or "sentence-transformers" for a folder.

    Returns:
        What the command prints: the export's inputs, and what is needed to serve it.
    """
    advice = ship_workflow.ship(
        _as_model(model),
        to,
        Path(out),
        encoder=as_text(encoder),
        allow_training_rows=allow_training_rows,
        plugins=as_plugins(plugins),
    )
    return "\n".join(advice)


@validated
def load(path: Location, *, plugins: Plugins = ()) -> Any:
    """Return a `SavedEraser`, ready to `transform`; or a saved scrubber, ready to `attach`.

    An eraser's `audit_` holds the audit that `erasebench fit` made. Its class must be installed, or
    be among `plugins`, which are files or classes.
    """
    registry = Registry(as_plugins(plugins))
    scrubber_file = read_arrays(ScrubberHeader, Path(path))
    if scrubber_file:
        header, arrays = scrubber_file
        return restore_scrubber(header, arrays, Path(path), registry)
    return load_eraser(Path(path), registry)


def python_report(path: Location | None, function: str) -> Report | None:
    """Return the report to write at `path`, or None without a path.

    A report quotes the command that made it. This one names the public `function` instead.
    """
    if path is None:
        return None
    return Report(Path(path), f"erasebench.{function}(...), called from Python")


def _as_model(model: Location | Eraser | SavedEraser) -> Path | Eraser | SavedEraser:
    """Return a fitted eraser as it is, and the name of a saved one as a path."""
    return model if isinstance(model, Eraser | SavedEraser) else Path(model)
