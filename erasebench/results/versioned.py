"""Read and write what all stored formats share: a format number, and for arrays a checksum."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open

from erasebench.errors import newer_format_error
from erasebench.files import replacing

if TYPE_CHECKING:
    from erasebench.arrays import Array

Model = TypeVar("Model", bound=BaseModel)
# A safetensors file has the JSON header under this key of its metadata.
_HEADER_KEY = "erasebench"


def parse(
    model: type[Model], text: bytes | str, path: Path, migrate: Callable[[Any], Any] = dict
) -> Model | None:
    """Parse JSON into a pydantic model, or return None if it is damaged.

    The default of the model's field `format` is the newest format that this release reads. A newer
    one raises `InputError`, which names `path`. `migrate` brings older data into today's form.
    """
    latest = model.model_fields["format"].default
    try:
        content = json.loads(text)
        if content["format"] <= latest:
            return model.model_validate(migrate(content))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    raise newer_format_error(path, content["format"], latest)


def write_arrays(path: Path, header: BaseModel, arrays: "dict[str, Array]") -> None:
    """Write arrays as a safetensors file, with a JSON header and a checksum of both."""
    from safetensors.numpy import save

    text = header.model_dump_json()
    with replacing(path) as stream:
        stream.write(save(arrays, {_HEADER_KEY: text, "checksum": _checksum(text, arrays)}))


def read_arrays(model: type[Model], path: Path) -> "tuple[Model, dict[str, Array]] | None":
    """Return the header and arrays that `write_arrays` wrote, or None if missing or damaged."""
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            header = parse(model, metadata[_HEADER_KEY], path)
            if header is None:
                return None
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        if metadata["checksum"] != _checksum(metadata[_HEADER_KEY], arrays):
            return None
    except (OSError, SafetensorError, KeyError, TypeError):
        return None
    return header, arrays


def _checksum(header: str, arrays: "Mapping[str, Array]") -> str:
    """Return the SHA-256 of the header's text and of the arrays' bytes, sorted by name."""
    checksum = hashlib.sha256(header.encode())
    for name in sorted(arrays):
        checksum.update(arrays[name].tobytes())
    return checksum.hexdigest()
