"""Identify a dataset's rows by their content, in the same way on every machine.

Results share a table only if their rows have the same checksum. It covers what the rows say, and
nothing about the file that they came from: not its packing, its line ends or its other records.
Nothing that an encoder or a numerical library computed may go in, since the last digits of such
numbers depend on the processor.
"""

import hashlib
import json
from collections.abc import Iterator

import numpy as np

import erasebench
from erasebench_plugins.types import Array


def checksum_of_rows(originals: Array, data: erasebench.Data, made_by: str = "") -> str:
    """Return the SHA-256 of some rows, in their order, which decides how they are split.

    Args:
        originals: what the vector of each row was made from, such as a text.
        data: the same rows, whose labels, ids, groups, splits and twins count too.
        made_by: identifies the encoder that made the vectors, if one did.
    """
    parts: list[object] = [made_by, originals, data.ids, data.groups, data.splits, data.twins]
    parts += [data.whole_groups, data.probed_classes, list(data.concepts)]
    for labels in (*data.concepts.values(), data.task):
        if labels is not None:
            parts += [labels.kind, labels.classes, labels.dimensions, labels.values]
    return checksum_of(*parts)


def checksum_of(*parts: object) -> str:
    """Return one SHA-256 of arrays, bytes and JSON data. Their order and their bounds count."""
    checksum = hashlib.sha256()
    for part in parts:
        for piece in _as_bytes(part):
            checksum.update(len(piece).to_bytes(8, "little"))
            checksum.update(piece)
    return checksum.hexdigest()


def _as_bytes(value: object) -> Iterator[bytes]:
    """Yield a description of the value and then its content, whatever the system's byte order."""
    if isinstance(value, bytes):
        yield b"bytes"
        yield value
    elif not isinstance(value, np.ndarray):
        yield b"json"
        yield json.dumps(value).encode()
    elif value.dtype.kind in "OU":  # Texts, or other objects.
        yield f"objects {value.shape}".encode()
        for item in value.ravel().tolist():
            yield from _as_bytes(item)
    else:
        # How wide an integer is by default depends on the system.
        number_type = np.dtype("i8") if value.dtype.kind == "i" else value.dtype
        yield f"{number_type.name} {value.shape}".encode()
        yield value.astype(number_type.newbyteorder("<"), copy=False).tobytes()
