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
from erasebench.encoders.model_files import (
    has_modules,
    model_checksum,
    model_folder,
    needs_encoders,
)
from erasebench.encoders.settings import Pooling, Readable, encoding_device
from erasebench.errors import InputError, Unavailable, unknown_name
from erasebench.files import replacing
from erasebench.log import log
from erasebench.results.versions import ENCODING, installed_versions

if TYPE_CHECKING:
    from erasebench.encoders.sentence_model import SentenceModel
    from erasebench.encoders.transformer import Transformer

# Raise this with any change to how vectors are computed, so that cached ones are not reused.
_RECIPE = 1
_CHUNK_ROWS = 256


class Encoder:
    """A function from texts or images to vectors.

    Args:
        model: a Hugging Face id, `id@revision`, or a local folder. Up to 100 MB it downloads by
            itself. Or `MODEL@URL`, for an OpenAI-compatible embeddings endpoint.
        pooling: "mean" of a layer's tokens, "cls" or "last". For "cls", a model with no CLS token
            gets its end token appended and read instead. With "model", sentence-transformers runs
            all of a model's modules, and the vectors are those that it would serve.
        layer: the one to pool, if not the last. 0 is the embeddings, and -2 the last but one.
        prompt: with "model", the name of one of the model's prompts, if not its default.
        batch_size: the most texts in a request to an endpoint. It is halved if they are refused.
    """

    def __init__(
        self,
        model: str,
        pooling: Pooling = "mean",
        *,
        layer: int | None = None,
        prompt: str | None = None,
        batch_size: int | None = None,
    ) -> None:
        if pooling not in get_args(Pooling):
            raise InputError(unknown_name("pooling", pooling, get_args(Pooling)))
        self.model, self.pooling, self.layer, self.prompt = model, pooling, layer, prompt
        self._endpoint = Endpoint(model, batch_size) if is_endpoint(model) else None
        if self._endpoint and (pooling != "mean" or layer is not None or prompt):
            raise InputError(
                "An endpoint does its own pooling. Leave pooling, layer and prompt out."
            )
        if (prompt and pooling != "model") or (layer is not None and pooling == "model"):
            raise InputError("A prompt goes with the pooling 'model', and a layer with any other.")
        if self._endpoint:
            self._source = f"{self._endpoint.model} {self._endpoint.url}"
        else:
            self._folder, self._source = self._found()
        #: Identifies the weights, or the endpoint, and how they are read, on any machine.
        self.checksum = self._checksum(pooling)

    def __str__(self) -> str:
        how = "its own modules" if self.pooling == "model" else f"{self.pooling} pooling"
        layer = "" if self.layer is None else f" of layer {self.layer}"
        prompt = f", the prompt {self.prompt}" if self.prompt else ""
        return self.model if self._endpoint else f"{self.model}, {how}{layer}{prompt}"

    def _found(self) -> tuple[Path, str]:
        folder = model_folder(self.model, with_modules=self.pooling == "model")
        if self.pooling == "model" and not has_modules(folder):
            raise InputError(f"{self.model} is no sentence-transformers model. Choose a pooling.")
        return folder, model_checksum(folder, with_modules=self.pooling == "model")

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
        if self.pooling in ("model", "last"):
            raise InputError(f"The pooling {self.pooling!r} is for texts. Use mean or cls.")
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
    def folder(self) -> Path:
        """Where the model's files are, for loading it in another way."""
        if self._endpoint:
            raise InputError("An endpoint has no files. Name a Hugging Face model or a folder.")
        if not self._folder.exists():  # It was sent to another machine.
            folder, source = self._found()
            if source != self._source:
                raise Unavailable(f"This machine has another version of {self.model}.")
            self._folder = folder
        return self._folder

    @property
    def _longest_text(self) -> int | None:
        """In tokens, where the transformer alone is read."""
        return getattr(self._network, "longest_text", None)

    @property
    def _network(self) -> "Transformer | SentenceModel":
        """Loaded only if something is not in the cache."""
        return _loaded(self.folder, self._source, encoding_device.get(), self.pooling == "model")

    def _checksum(self, pooling: Pooling) -> str:
        chosen = "" if self.layer is None and not self.prompt else f" {self.layer} {self.prompt}"
        return _digest(f"{_RECIPE} {pooling} {self._source}{chosen}".encode())

    def _cache(self, pooling: Pooling) -> Path:
        return cache_folder() / "embeddings" / self._checksum(pooling)

    def _cached(self, items: Sequence[Any], keys: list[str], noun: str) -> Array:
        if not items:
            raise InputError(f"There are no {noun} to encode.")
        folder = self._cache(self.pooling)
        chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(items), _CHUNK_ROWS)]
        versions = str(installed_versions(ENCODING))  # Other libraries may give other vectors.
        names = [_digest("".join([versions, *keys[rows]]).encode()) for rows in chunks]
        paths = [folder / f"{name}.safetensors" for name in names]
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
                closing(
                    self._network.encoded(work, self.pooling, self.layer, self.prompt)
                ) as encoded,
            ):
                for path, pooled in zip(missing, encoded, strict=True):
                    for pooling, each in pooled.items():
                        _write(self._cache(pooling) / path.name, each)
                    parts[path] = pooled[self.pooling]
                    advance(len(parts[path]))
        return np.concatenate([parts[path] for path in paths])


def served_encoder(
    model: str,
    pooling: Pooling | None,
    layer: int | None,
    prompt: str | None,
    batch_size: int | None,
) -> Encoder:
    """Unless told otherwise, it gives the vectors that the model would serve."""
    if pooling is None and layer is None and not is_endpoint(model):
        pooling = "model" if has_modules(model_folder(model, with_modules=True)) else "mean"
    return Encoder(model, pooling or "mean", layer=layer, prompt=prompt, batch_size=batch_size)


@lru_cache(maxsize=1)
def _loaded(
    folder: Path, checksum: str, device: str, with_modules: bool
) -> "Transformer | SentenceModel":
    """One model at a time is in memory, whichever encoders use it."""
    with needs_encoders():
        if with_modules:
            from erasebench.encoders.sentence_model import SentenceModel

            return SentenceModel(folder, device)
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
