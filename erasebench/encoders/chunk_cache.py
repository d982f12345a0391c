"""The files in which an encoder's vectors are cached, a chunk of inputs to a file.

A file is named by a hash of its inputs, and holds a checksum of its vectors. So an interrupted run
resumes after the last whole chunk, and a damaged file is computed again.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from erasebench.arrays import Array
from erasebench.errors import InputError, Unavailable
from erasebench.files import replacing
from erasebench.results.versions import ENCODING, installed_versions

_CHUNK_ROWS = 256


class Chunk(NamedTuple):
    """Consecutive inputs whose vectors are cached in one file."""

    rows: slice
    file_name: str


def short_digest(content: bytes) -> str:
    """Return the first half of the content's SHA-256, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()[:32]


def split_into_chunks(input_digests: Sequence[str]) -> list[Chunk]:
    """Split inputs into chunks, given a digest of each one's content."""
    versions = str(installed_versions(ENCODING))  # Other libraries may give other vectors.
    chunks = []
    for start in range(0, len(input_digests), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        name = short_digest("".join([versions, *input_digests[rows]]).encode())
        chunks.append(Chunk(rows, f"{name}.safetensors"))
    return chunks


def read_chunk(path: Path) -> Array | None:
    """Return the vectors in a chunk's file, or None if the file is absent or damaged."""
    with suppress(OSError, SafetensorError, KeyError):
        arrays = load_file(path)
        if arrays["checksum"].tobytes() == _checksum_of(arrays["X"]):
            return arrays["X"]
    return None


def write_chunk(path: Path, vectors: Array) -> None:
    """Write a chunk's file, with the vectors and their checksum."""
    checksum = np.frombuffer(_checksum_of(vectors), dtype=np.uint8)
    try:
        with replacing(path) as stream:
            stream.write(save({"X": vectors, "checksum": checksum}))
    except InputError as error:
        # That error's advice is about --out, so quote only the `OSError` that caused it.
        raise Unavailable(
            f"Embeddings cannot be saved in {path.parent} ({error.__context__}). Mend that, or "
            "choose another folder with ERASEBENCH_CACHE."
        ) from None


def _checksum_of(vectors: Array) -> bytes:
    """Return the checksum that a chunk's file holds beside these vectors."""
    return short_digest(vectors.tobytes()).encode()
