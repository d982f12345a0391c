"""Write out commands for the user to run next, and the command that was typed."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from erasebench.planning.data_source import DataSource
    from erasebench.workflows.report import Report


def command_line(name: str, flags: Mapping[str, object]) -> str:
    """Return the command as it would be typed.

    A flag whose value is None is left out, and one whose value is a list or tuple is repeated. True
    gives `--flag`, and False gives `--no-flag`.
    """
    words = ["erasebench", name]
    for flag, given in flags.items():
        spelling = flag.replace("_", "-")
        for value in given if isinstance(given, tuple | list) else [given]:
            if value is True:
                words.append(f"--{spelling}")
            elif value is False:
                words.append(f"--no-{spelling}")
            elif value is not None:
                words += [f"--{spelling}", str(value)]
    return shlex.join(words)


def data_flags(source: "DataSource") -> dict[str, object]:
    """Return the flags that give another command the same data, read in the same way."""
    flags = {"data": source.data, **source.as_arguments()}
    if source.file_format.names:
        flags["names"] = ",".join(source.file_format.names)
    return flags


def was_typed(name: str) -> bool:
    """Return whether the user gave the running command's flag with this parameter name."""
    source = click.get_current_context().get_parameter_source(name)
    return source == ParameterSource.COMMANDLINE


def requested_report(path: Path | None) -> "Report | None":
    """Return the report that --report asks for, which quotes the running command."""
    from erasebench.workflows.report import Report

    if path is None:
        return None
    context = click.get_current_context()
    typed = {
        parameter.opts[0].removeprefix("--"): context.params[parameter.name]
        for parameter in context.command.params
        if parameter.name and was_typed(parameter.name)
    }
    return Report(path, command_line(str(context.command.name), typed))
