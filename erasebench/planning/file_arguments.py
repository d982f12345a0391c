"""Build the request to read a file, from flags or from Python arguments of the same names.

This is all that `apply` needs of `arguments.py`, and it loads neither plugins nor torch.
"""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import PositiveInt

from erasebench.planning.argument_types import Location, Names, as_text, as_tuple
from erasebench.planning.data_source import Columns, DataSource, FileFormat, TextEncoding


class FileArguments(TypedDict, total=False):
    """The arguments that say how to read a file, which every command on own data takes."""

    #: Columns that are no features.
    ignore: Names
    #: Columns that are no features, and are left out of the erased file too.
    drop: Names
    #: Columns that are written to the erased file, even if they give the concept away.
    keep: Names
    #: Whether the first line names the columns.
    header: bool | None
    #: The names of the columns of a file that has no header.
    names: Names
    #: The character between the fields of a CSV file.
    separator: str | None
    #: The character encoding of a text file, such as "utf-8".
    encoding: str | None
    #: The decimal mark.
    decimal: Literal[".", ","] | None
    #: The sheet of an xlsx file.
    sheet: str | None
    #: The key of the vectors in an AnnData file.
    obsm: str | None
    #: The model that turns texts into vectors.
    encoder: Location | None
    #: The number of texts in each request, if the encoder is a web endpoint.
    batch_size: PositiveInt | None


def source_for_applying(data: Any, arguments: FileArguments) -> DataSource:
    """Return the request to read data that a fitted eraser is applied to. It needs no concept."""
    return DataSource(
        data=as_data(data),
        columns=Columns(
            ignore=as_tuple(arguments.get("ignore")),
            drop=as_tuple(arguments.get("drop")),
            keep=as_tuple(arguments.get("keep")),
        ),
        file_format=file_format_of(arguments),
        text_encoding=TextEncoding(
            encoder=as_text(arguments.get("encoder")), batch_size=arguments.get("batch_size")
        ),
    )


def as_data(data: Any) -> Any:
    """Return a file's name as a path, and a data frame or matrix as it is."""
    return Path(data) if isinstance(data, str | PathLike) else data


def file_format_of(arguments: FileArguments) -> FileFormat:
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
