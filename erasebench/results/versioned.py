"""What the stored formats share: a version number, and for arrays a checksum."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open

from erasebench.errors import newer_format
from erasebench.files import replacing

if TYPE_CHECKING:
    from erasebench.arrays import Array

Model = TypeVar("Model", bound=BaseModel)
_KEY = "erasebench"


def parse(
    model: type[Model], text: bytes | str, path: Path, migrate: Callable[[Any], Any] = dict
) -> Model | None:
    """None if the JSON is damaged. The default of the model's `format` is the newest one."""
    latest = model.model_fields["format"].default
    try:
        content = json.loads(text)
        if content["format"] <= latest:
            return model.model_validate(migrate(content))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    raise newer_format(path, content["format"], latest)


def write_arrays(path: Path, header: BaseModel, arrays: "dict[str, Array]") -> None:
    from safetensors.numpy import save

    text = header.model_dump_json()
    with replacing(path) as stream:
        stream.write(save(arrays, {_KEY: text, "checksum": _checksum(text, arrays)}))


def read_arrays(model: type[Model], path: Path) -> "tuple[Model, dict[str, Array]] | None":
    """None if the file is missing or damaged."""
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            header = parse(model, metadata[_KEY], path)
            arrays = {key: file.get_tensor(key) for key in file.keys()} if header else {}  # noqa: SIM118
        is_whole = metadata["checksum"] == _checksum(metadata[_KEY], arrays)
    except (OSError, SafetensorError, KeyError, TypeError):
        return None
    return (header, arrays) if header and is_whole else None


def _checksum(text: str, arrays: "Mapping[str, Array]") -> str:
    digest = hashlib.sha256(text.encode())
    for key in sorted(arrays):
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()
