"""Texts and images to vectors, cached on disk in chunks so that any run resumes."""

import hashlib
import zipfile
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from erasebench.arrays import Array
from erasebench.downloads.dry_run import stop_if_dry
from erasebench.downloads.folders import cache_folder
from erasebench.downloads.progress import progress_bar
from erasebench.downloads.watching import watch
from erasebench.encoders.endpoint import Endpoint, is_endpoint
from erasebench.encoders.model_files import model_checksum, model_folder, needs_encoders
from erasebench.encoders.settings import Pooling, Readable, encoding_device
from erasebench.errors import InputError, Unavailable, unknown_name
from erasebench.files import replacing
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.encoders.transformer import Transformer

# Raise this with any change to how vectors are computed, so that cached ones are not reused.
_RECIPE = 1
_CHUNK_ROWS = 256


class Encoder:
    """A function from texts or images to vectors.

    Args:
        model: a Hugging Face id, `id@revision`, or a local folder. Up to 100 MB it downloads by
            itself. Or `MODEL@URL`, for an OpenAI-compatible embeddings endpoint.
        pooling: "mean" of the last layer's tokens, or "cls". A model with no CLS token gets its
            end token appended and read instead.
    """

    def __init__(self, model: str, pooling: Pooling = "mean") -> None:
        if pooling not in get_args(Pooling):
            raise InputError(unknown_name("pooling", pooling, get_args(Pooling)))
        self.model, self.pooling = model, pooling
        self._endpoint = Endpoint(model) if is_endpoint(model) else None
        if self._endpoint is None:
            self._folder = model_folder(model)
            self._source = model_checksum(self._folder)
        elif pooling == "mean":
            self._source = f"{self._endpoint.model} {self._endpoint.url}"
        else:
            raise InputError("An endpoint does its own pooling. Leave pooling out.")
        #: Identifies the weights, or the endpoint, and the pooling on any machine.
        self.checksum = self._checksum(pooling)

    def __str__(self) -> str:
        return self.model if self._endpoint else f"{self.model}, {self.pooling} pooling"

    def texts(self, texts: Sequence[str]) -> Array:
        """One vector per text. A text longer than a local model allows is cut."""
        if self._endpoint and len(texts):
            return self._endpoint.texts(texts, self._cache(self.pooling) / "vectors.sqlite")
        # Sorted by length, so that batches need little padding and ignore the texts' order.
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        keys = [_digest(text.encode(errors="surrogatepass")) for text in distinct]
        vectors = self._cached(distinct, keys, "texts")
        rows = {text: row for row, text in enumerate(distinct)}
        return vectors[[rows[text] for text in texts]]

    def images(self, files: Sequence[Readable]) -> Array:
        """One vector per image file, given as a `pathlib.Path` or a `zipfile.Path`."""
        if self._endpoint:
            raise InputError("An endpoint takes only texts. Name a Hugging Face model.")
        watch(
            *(
                Path(e.root.filename or "") if isinstance(e, zipfile.Path) else Path(str(e))
                for e in files
            )
        )
        return self._cached(files, [_digest(file.read_bytes()) for file in files], "images")

    @property
    def _network(self) -> "Transformer":
        """Loaded only if something is not in the cache."""
        if not self._folder.exists():  # It was sent to another machine.
            folder = model_folder(self.model)
            if model_checksum(folder) != self._source:
                raise Unavailable(f"This machine has another version of {self.model}.")
            self._folder = folder
        return _loaded(self._folder, self._source, encoding_device.get())

    def _checksum(self, pooling: Pooling) -> str:
        return _digest(f"{_RECIPE} {pooling} {self._source}".encode())

    def _cache(self, pooling: Pooling) -> Path:
        return cache_folder() / "embeddings" / self._checksum(pooling)

    def _cached(self, items: Sequence[Any], keys: list[str], noun: str) -> Array:
        if not items:
            raise InputError(f"There are no {noun} to encode.")
        folder = self._cache(self.pooling)
        chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(items), _CHUNK_ROWS)]
        paths = [folder / f"{_digest(''.join(keys[rows]).encode())}.safetensors" for rows in chunks]
        parts = {path: vectors for path in paths if (vectors := _read(path)) is not None}
        missing = {
            path: rows for path, rows in zip(paths, chunks, strict=True) if path not in parts
        }
        if missing:
            count = sum(len(keys[rows]) for rows in missing.values())
            stop_if_dry(f"encode {count:,} {noun}")
            log.info(f"Encoding {count:,} {noun} with {self.model}")
            work = [items[rows] for rows in missing.values()]
            with (
                progress_bar(count) as advance,
                closing(self._network.encoded(work, self.pooling)) as encoded,
            ):
                for path, pooled in zip(missing, encoded, strict=True):
                    for pooling, each in pooled.items():
                        _write(self._cache(pooling) / path.name, each)
                    parts[path] = pooled[self.pooling]
                    advance(len(parts[path]))
        return np.concatenate([parts[path] for path in paths])


@lru_cache(maxsize=1)
def _loaded(folder: Path, checksum: str, device: str) -> "Transformer":
    """One model at a time is in memory, whichever encoders use it."""
    with needs_encoders():
        from erasebench.encoders.transformer import Transformer
    return Transformer(folder, device)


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
    try:
        with replacing(path) as stream:
            stream.write(save({"X": vectors, "checksum": checksum}))
    except InputError as error:
        raise Unavailable(
            f"Embeddings cannot be saved in {path.parent} ({error.__context__}). Mend that, or "
            "choose another folder with ERASEBENCH_CACHE."
        ) from None
