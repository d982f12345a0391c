"""A saved eraser: safetensors with JSON metadata. Users keep these, so the format has a version."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from erasebench.arrays import Array, as_matrix
from erasebench.encoders.settings import Pooling
from erasebench.errors import PLUGIN_FAULTS, InputError, describe
from erasebench.results.versioned import read_arrays, write_arrays
from erasebench.version import __version__

_WITNESS = ("witness-in", "witness-out")


class Recipe(BaseModel):
    """How the rows of a file become the eraser's input."""

    #: Columns of numbers, one column of vectors, or the column of text for `encoder`.
    features: list[str]
    #: The file's other columns.
    others: list[str] = []
    concept: list[str] = []
    dtype: Literal["float32", "float64"] = "float32"
    encoder: str | None = None
    pooling: Pooling = "mean"
    layer: int | None = None
    prompt: str | None = None
    encoder_checksum: str | None = None
    #: A hash of the labels, in their order, and of which rows it was fitted on.
    split: str | None = None
    #: By column, the values that each get a column of 0 and 1, after those of `features`.
    categories: dict[str, list[str]] = {}
    #: Columns that `apply` leaves out.
    dropped: list[str] = []
    #: Columns that `apply` writes, although they give the concept away.
    kept: list[str] = []
    #: The task's column, if there is one. It is written even if it holds vectors.
    task: list[str] = []
    #: Where an AnnData file had the vectors, and their columns if it named them.
    obsm: str | None = None
    obsm_columns: tuple[str, ...] = ()
    #: The columns of a file that had no header.
    names: list[str] = []
    #: Each input column's mean and standard deviation, from which `ship` makes up rows to check.
    moments: tuple[list[float], list[float]] | None = None

    @property
    def columns(self) -> list[str]:
        """The names of the eraser's input, if that is a table's."""
        indicators = (
            f"{name}={each}" for name, values in self.categories.items() for each in values
        )
        return [*self.features, *indicators]


class Header(BaseModel):
    format: Literal[1] = 1
    written_by: str = __version__
    eraser: str
    parameters: Any
    #: What the base class knows of the fit, and what `get_state` gave.
    fitted: Any
    state: Any
    recipe: Recipe | None = None
    audit: dict[str, Any] | None = None


class ModelRecord(BaseModel):
    """What tells a torch model from others."""

    name: str
    #: Of each weight.
    shapes: dict[str, list[int]]
    #: A few of their values.
    sample: list[float]


class LayerRecord(BaseModel):
    module: str
    is_input: bool
    eraser: Header


class ScrubberHeader(BaseModel):
    """The names of a layer's arrays begin with its number and a slash."""

    format: Literal[1] = 1
    written_by: str = __version__
    model: ModelRecord
    skip_first: bool
    layers: list[LayerRecord]


def save_eraser(eraser: Any, path: Path) -> None:
    write_arrays(path, *checked_pack(eraser))


def checked_pack(eraser: Any) -> tuple[Header, dict[str, Array]]:
    """It raises unless the eraser gives the same output once it is loaded."""
    witness, cls = _witness(eraser), type(eraser)
    header, arrays = packed_eraser(eraser)
    arrays |= witness
    try:
        loaded = restore(cls, Header.model_validate_json(header.model_dump_json()), arrays)
        fault = "" if agrees(loaded, arrays) else "gives another output"
    except PLUGIN_FAULTS as error:
        fault = f"fails ({describe(error)})"
    if fault:
        raise InputError(
            f"{cls.name} cannot be saved: once loaded it {fault}. End the name of every fitted "
            "attribute in _, or write get_state and set_state."
        )
    return header, arrays


def packed_eraser(eraser: Any) -> tuple[Header, dict[str, Array]]:
    from erasebench.contracts.state import Packer  # Late, since it loads torch.

    cls = type(eraser)
    if not getattr(cls, "is_loadable", True):
        raise InputError(
            f"{cls.name} cannot be saved, since loading it would import code that a file names. "
            "Wrap it in a plugin."
        )
    parameters = eraser.get_params(deep=False)
    parameters |= {"device": "cpu"} if "device" in parameters else {}
    known = {name: value for name, value in vars(eraser).items() if name in eraser._BOOKKEEPING}
    packer = Packer(cls)
    header = Header(
        eraser=cls.name,
        parameters=packer.pack(parameters, "The parameter self"),
        fitted=packer.pack(known, "self"),
        state=packer.pack(dict(eraser.get_state()), "self"),
        recipe=vars(eraser).get("_recipe"),
        audit=vars(eraser).get("audit_"),
    )
    return header, packer.arrays


def read_model(path: Path) -> tuple[Header, dict[str, Array]]:
    if not path.is_file():
        raise InputError(f"{path} is no file. Give one that `erasebench fit` wrote.")
    if found := read_arrays(Header, path):
        return found
    if read_arrays(ScrubberHeader, path):
        raise InputError(
            f"{path} is a scrubber, which edits a model. Open it with erasebench.load."
        )
    raise InputError(
        f"{path} is cut short, damaged, or no saved eraser. Copy it again, or make one with "
        "`erasebench fit`."
    )


def restore(cls: Any, header: Header, arrays: Mapping[str, Array], device: str = "cpu") -> Any:
    from erasebench.contracts.state import unpack

    eraser = cls(**unpack(header.parameters, arrays, cls))
    eraser.__dict__.update(unpack(header.fitted, arrays, cls))
    if eraser.__dict__.get("_columns"):
        names = [*eraser._columns, *filter(None, [eraser._concept_column])]
        eraser.feature_names_in_ = np.array(names, object)
    eraser.set_state(unpack(header.state, arrays, cls))
    eraser.__dict__.update(_recipe=header.recipe, audit_=header.audit)
    if device != "cpu" and "device" in eraser.get_params(deep=False):
        eraser.set_params(device=device)
    return eraser


def _witness(eraser: Any) -> dict[str, Array]:
    """Made-up rows and their output, by which a loaded eraser is checked."""
    rows = np.random.default_rng(0).random((4, eraser.n_features_in_), dtype=np.float32)
    try:
        return dict(zip(_WITNESS, (rows, np.array(_output(eraser, rows), order="C")), strict=True))
    except PLUGIN_FAULTS:  # It may take only rows like its own.
        return {}


def _output(eraser: Any, rows: Array) -> Array:
    if not eraser.needs_concept:
        return as_matrix(eraser.transform(rows.copy()))
    # An oracle gets made-up labels too: its classes in turn, or else numbers.
    classes = np.array(eraser.concept_classes_, object)
    labels = np.resize(classes, len(rows)) if len(classes) else rows[:, 0]
    return as_matrix(eraser.transform(rows.copy(), concept=labels))


def agrees(eraser: Any, arrays: Mapping[str, Array]) -> bool:
    if _WITNESS[0] not in arrays:
        return True
    now, then = _output(eraser, arrays[_WITNESS[0]]), arrays[_WITNESS[1]]
    return now.shape == then.shape and np.allclose(now, then, 0, 1e-3 * np.abs(then).max())
