"""A saved eraser: safetensors with JSON metadata. Users keep these, so the format has a version."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from erasebench import __version__
from erasebench.arrays import Array, as_matrix
from erasebench.contracts.eraser import Eraser, require_fitted
from erasebench.contracts.state import Packer, unpack
from erasebench.errors import PLUGIN_FAULTS, InputError, describe, newer_format
from erasebench.files import replacing
from erasebench.registry import Registry

FORMAT = 1
_KEY = "erasebench"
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
    pooling: Literal["mean", "cls"] = "mean"
    encoder_checksum: str | None = None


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


def save_eraser(eraser: Eraser, path: Path) -> None:
    require_fitted(eraser)
    cls = type(eraser)
    if not getattr(cls, "is_loadable", True):
        raise InputError(
            f"{cls.name} cannot be saved, since loading it would import code that a file names. "
            "Wrap it in a plugin."
        )
    witness = _witness(eraser)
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
    arrays, text = packer.arrays | witness, header.model_dump_json()
    try:
        is_same = _agrees(restore(cls, Header.model_validate_json(text), arrays), arrays)
        fault = "" if is_same else "gives another output"
    except PLUGIN_FAULTS as error:
        fault = f"fails ({describe(error)})"
    if fault:
        raise InputError(
            f"{cls.name} cannot be saved: once loaded it {fault}. End the name of every fitted "
            "attribute in _, or write get_state and set_state."
        )
    with replacing(path) as stream:
        stream.write(save(arrays, {_KEY: text, "checksum": _checksum(text, arrays)}))


def load_eraser(path: Path, registry: Registry) -> Eraser:
    header, arrays = read_model(path)
    is_path = "." in header.eraser and not registry.has("eraser", header.eraser)
    if is_path and not header.eraser.startswith("sklearn."):  # A file may not choose an import.
        raise InputError(f"{path} needs the eraser {header.eraser!r}. Install its plugin.")
    try:
        cls = registry.get("eraser", header.eraser).item
    except InputError:
        raise InputError(
            f"{path} needs the eraser {header.eraser!r}. Install its package, or give its file "
            f"with --plugin (in Python, plugins=[...]). {' '.join(registry.problems)}"
        ) from None
    try:
        eraser = restore(cls, header, arrays)
        is_same = _agrees(eraser, arrays)
    except PLUGIN_FAULTS as error:
        raise InputError(
            f"{path} does not suit the installed {header.eraser}: {describe(error)} Use the "
            "version of the plugin that saved it."
        ) from None
    if not is_same:
        warnings.warn(
            f"{path} gives another output than when it was saved. Has {header.eraser} changed?",
            stacklevel=3,
        )
    return eraser


def read_model(path: Path) -> tuple[Header, dict[str, Array]]:
    damaged = InputError(
        f"{path} is cut short, damaged, or no saved eraser. Copy it again, or make one with "
        "`erasebench fit`."
    )
    if not path.is_file():
        raise InputError(f"{path} is no file. Give one that `erasebench fit` wrote.")
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            text = metadata[_KEY]
            version = json.loads(text)["format"]
            arrays = {} if version > FORMAT else {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        is_whole = version <= FORMAT and metadata["checksum"] == _checksum(text, arrays)
        if is_whole:
            return Header.model_validate_json(text), arrays
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise damaged from None
    if version <= FORMAT:
        raise damaged
    raise newer_format(path, version, FORMAT)


def restore(cls: type[Eraser], header: Header, arrays: Mapping[str, Array]) -> Eraser:
    eraser = cls(**unpack(header.parameters, arrays, cls))
    eraser.__dict__.update(unpack(header.fitted, arrays, cls))
    eraser.set_state(unpack(header.state, arrays, cls))
    eraser.__dict__.update(_recipe=header.recipe, audit_=header.audit)
    return eraser


def _witness(eraser: Eraser) -> dict[str, Array]:
    """Made-up rows and their output, by which a loaded eraser is checked. Oracles get none."""
    rows = np.random.default_rng(0).random((4, eraser.n_features_in_), dtype=np.float32)
    try:
        return dict(zip(_WITNESS, (rows, np.array(_output(eraser, rows), order="C")), strict=True))
    except PLUGIN_FAULTS:  # It may take only rows like its own.
        return {}


def _output(eraser: Eraser, rows: Array) -> Array:
    return as_matrix(eraser.transform(rows.copy()))


def _agrees(eraser: Eraser, arrays: Mapping[str, Array]) -> bool:
    if _WITNESS[0] not in arrays:
        return True
    now, then = _output(eraser, arrays[_WITNESS[0]]), arrays[_WITNESS[1]]
    return now.shape == then.shape and np.allclose(now, then, 0, 1e-3 * np.abs(then).max())


def _checksum(text: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(text.encode())
    for key in sorted(arrays):
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()
