"""Texts and images to vectors, cached on disk in chunks so that any run resumes."""

import hashlib
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from erasebench.contracts.arrays import Array
from erasebench.errors import InputError, Unavailable, unknown_name
from erasebench.inputs.dry_run import stop_if_dry
from erasebench.inputs.folders import cache_folder
from erasebench.inputs.model_files import MISSING_EXTRA, model_checksum, model_folder
from erasebench.inputs.progress import announce, progress_bar

if TYPE_CHECKING:
    from erasebench.inputs.transformer import Transformer

Pooling = Literal["mean", "cls"]
# Raise this with any change to how vectors are computed, so that cached ones are not reused.
_RECIPE = 1
_CHUNK_ROWS = 256


class Readable(Protocol):
    def read_bytes(self) -> bytes: ...


class Encoder:
    """A Hugging Face model as a function from texts or images to vectors.

    Args:
        model: a Hub id, `id@revision`, or a local folder. Up to 100 MB it downloads by itself.
        pooling: "mean" of the last layer's tokens, or "cls". A model with no CLS token gets its
            end token appended and read instead.
    """

    def __init__(self, model: str, pooling: Pooling = "mean") -> None:
        if pooling not in get_args(Pooling):
            raise InputError(unknown_name("pooling", pooling, get_args(Pooling)))
        self.model, self.pooling = model, pooling
        self._folder = model_folder(model)
        #: Identifies the weights and the pooling on any machine.
        self.checksum = _digest(f"{_RECIPE} {pooling} {model_checksum(self._folder)}".encode())

    def texts(self, texts: Sequence[str]) -> Array:
        """One vector per text. A text longer than the model allows is cut."""
        # Sorted by length, so that batches need little padding and ignore the texts' order.
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        keys = [_digest(text.encode(errors="surrogatepass")) for text in distinct]
        vectors = self._cached(distinct, keys, "texts", lambda chunk: self._network.texts(chunk))
        rows = {text: row for row, text in enumerate(distinct)}
        return vectors[[rows[text] for text in texts]]

    def images(self, files: Sequence[Readable]) -> Array:
        """One vector per image file, given as a `pathlib.Path` or a `zipfile.Path`."""
        keys = [_digest(file.read_bytes()) for file in files]
        return self._cached(files, keys, "images", lambda chunk: self._network.images(chunk))

    @cached_property
    def _network(self) -> "Transformer":
        """Loaded only if something is not in the cache."""
        try:
            from erasebench.inputs.transformer import Transformer
        except ImportError:
            raise Unavailable(MISSING_EXTRA) from None
        return Transformer(self._folder, self.pooling)

    def _cached(
        self, items: Sequence[Any], keys: list[str], noun: str, embed: Callable[[Any], Array]
    ) -> Array:
        if not items:
            raise InputError(f"There are no {noun} to encode.")
        folder = cache_folder() / "embeddings" / self.checksum
        chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(items), _CHUNK_ROWS)]
        paths = [folder / f"{_digest(''.join(keys[rows]).encode())}.safetensors" for rows in chunks]
        parts = {path: vectors for path in paths if (vectors := _read(path)) is not None}
        missing = {
            path: rows for path, rows in zip(paths, chunks, strict=True) if path not in parts
        }
        if missing:
            count = sum(len(keys[rows]) for rows in missing.values())
            stop_if_dry(f"encode {count:,} {noun}")
            announce(f"Encoding {count:,} {noun} with {self.model}")
            with progress_bar(count) as advance:
                for path, rows in missing.items():
                    parts[path] = embed(items[rows])
                    _write(path, parts[path])
                    advance(len(parts[path]))
        return np.concatenate([parts[path] for path in paths])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _read(path: Path) -> Array | None:
    """None if the entry is absent or damaged."""
    with suppress(OSError, SafetensorError, KeyError):
        entry = load_file(path)
        if entry["checksum"].tobytes() == _digest(entry["X"].tobytes()).encode():
            return entry["X"]
    return None


def _write(path: Path, vectors: Array) -> None:
    checksum = np.frombuffer(_digest(vectors.tobytes()).encode(), dtype=np.uint8)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file({"X": vectors, "checksum": checksum}, temporary)
        temporary.replace(path)
    except (OSError, SafetensorError) as error:
        raise Unavailable(
            f"Embeddings cannot be saved in {path.parent} ({error}). Mend that, or choose another "
            "folder with ERASEBENCH_CACHE."
        ) from None
