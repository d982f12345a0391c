"""The `Encoder`, which turns texts and images into vectors, and caches them on disk."""

import zipfile
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from erasebench.arrays import Array
from erasebench.downloads.dry_run import stop_if_dry
from erasebench.downloads.folders import cache_folder
from erasebench.downloads.progress import progress_bar
from erasebench.downloads.stamps import watch
from erasebench.encoders.chunk_cache import (
    Chunk,
    read_chunk,
    short_digest,
    split_into_chunks,
    write_chunk,
)
from erasebench.encoders.endpoint import Endpoint, is_endpoint
from erasebench.encoders.model_files import (
    has_modules,
    model_checksum,
    model_folder,
    needs_encoders,
)
from erasebench.encoders.settings import Pooling, Readable, encoding_device
from erasebench.errors import InputError, Unavailable, unknown_name
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.encoders.sentence_model import SentenceModel
    from erasebench.encoders.transformer import Transformer

# Increase this with any change to how vectors are computed, so that cached ones are not reused.
_REVISION = 1


class Encoder:
    """A pretrained model that turns texts or images into vectors.

    Vectors are cached on disk as they are computed, so an interrupted run resumes.

    Args:
        model: a Hugging Face id, `id@revision`, or a local folder. Up to 100 MB it downloads by
            itself. Or `MODEL@URL`, for an OpenAI-compatible embeddings endpoint.
        pooling: "mean" of a layer's tokens, "cls" or "last". For "cls", a model with no CLS token
            gets its end token appended and read instead. With "model", sentence-transformers runs
            all of a model's modules, and the vectors are those that it would serve.
        layer: the layer to pool, if not the last. 0 is the embeddings, and -2 the last but one.
        prompt: with the pooling "model", the name of one of the model's prompts, if not its
            default one. A prompt is a text that is put before each input.
        batch_size: the most texts in a request to an endpoint. It is halved if one is too large.

    Attributes:
        checksum: identifies the weights, or the endpoint, and how they are read, on any machine.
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
        self.model = model
        self.pooling = pooling
        self.layer = layer
        self.prompt = prompt
        self._endpoint = Endpoint(model, batch_size) if is_endpoint(model) else None
        if self._endpoint and (pooling != "mean" or layer is not None or prompt):
            raise InputError(
                "An endpoint does its own pooling. Leave pooling, layer and prompt out."
            )
        if (prompt and pooling != "model") or (layer is not None and pooling == "model"):
            raise InputError("A prompt goes with the pooling 'model', and a layer with any other.")

        # `_model_identity` is the endpoint's model and address, or the checksum of local files.
        if self._endpoint:
            self._model_identity = f"{self._endpoint.model} {self._endpoint.url}"
        else:
            self._folder, self._model_identity = self._find_model_files()
        self.checksum = self._checksum_with(pooling)

    def __str__(self) -> str:
        if self._endpoint:
            return self.model
        if self.pooling == "model":
            description = f"{self.model}, its own modules"
        else:
            description = f"{self.model}, {self.pooling} pooling"
        if self.layer is not None:
            description += f" of layer {self.layer}"
        if self.prompt:
            description += f", the prompt {self.prompt}"
        return description

    def texts(self, texts: Sequence[str]) -> Array:
        """Return one vector for each text. A text longer than a local model allows is cut."""
        if self._endpoint and len(texts):
            database = self._cache_folder(self.pooling) / "vectors.sqlite"
            return self._endpoint.encode_texts(texts, database)
        # Sorted by length, batches need little padding, and do not depend on the texts' order.
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        digests = [short_digest(text.encode(errors="surrogatepass")) for text in distinct]
        vectors = self._read_or_encode(distinct, digests, "texts")
        row_of_text = {text: row for row, text in enumerate(distinct)}
        return vectors[[row_of_text[text] for text in texts]]

    def images(self, files: Sequence[Readable]) -> Array:
        """Return one vector for each image file, given as a `pathlib.Path` or a `zipfile.Path`."""
        if self.pooling in ("model", "last"):
            raise InputError(f"The pooling {self.pooling!r} is for texts. Use mean or cls.")
        if self._endpoint:
            raise InputError("An endpoint takes only texts. Name a Hugging Face model.")
        # This lets a later run tell that the images are unchanged without reading them.
        watch(*[_path_on_disk(file) for file in files])
        digests = [short_digest(file.read_bytes()) for file in files]
        return self._read_or_encode(files, digests, "images")

    @property
    def folder(self) -> Path:
        """The folder with the model's files, for loading the model in another way."""
        if self._endpoint:
            raise InputError("An endpoint has no files. Name a Hugging Face model or a folder.")
        if not self._folder.exists():  # The encoder was sent to a worker on another machine.
            folder, files_checksum = self._find_model_files()
            if files_checksum != self._model_identity:
                raise Unavailable(f"This machine has another version of {self.model}.")
            self._folder = folder
        return self._folder

    @property
    def _longest_text(self) -> int | None:
        """The most tokens that are read of a text, or None with the pooling "model"."""
        return getattr(self._network, "longest_text", None)

    @property
    def _network(self) -> "Transformer | SentenceModel":
        """The loaded model. It is not loaded until something is missing from the cache."""
        with_modules = self.pooling == "model"
        return _load_network(self.folder, self._model_identity, encoding_device.get(), with_modules)

    def _find_model_files(self) -> tuple[Path, str]:
        """Return the model's folder, after a download if need be, and the checksum of its files."""
        with_modules = self.pooling == "model"
        folder = model_folder(self.model, with_modules=with_modules)
        if with_modules and not has_modules(folder):
            raise InputError(f"{self.model} is no sentence-transformers model. Choose a pooling.")
        return folder, model_checksum(folder, with_modules=with_modules)

    def _checksum_with(self, pooling: Pooling) -> str:
        """Return the checksum that this encoder would have with the given pooling."""
        description = f"{_REVISION} {pooling} {self._model_identity}"
        if self.layer is not None or self.prompt:
            description += f" {self.layer} {self.prompt}"
        return short_digest(description.encode())

    def _cache_folder(self, pooling: Pooling) -> Path:
        """Return the folder in which this encoder's vectors with the given pooling are cached."""
        return cache_folder() / "embeddings" / self._checksum_with(pooling)

    def _read_or_encode(self, inputs: Sequence[Any], digests: list[str], noun: str) -> Array:
        """Return the inputs' vectors: from the cache where it has them, and else from the model.

        `digests` has a digest of each input's content. `noun` is what messages call the inputs.
        """
        if not inputs:
            raise InputError(f"There are no {noun} to encode.")
        folder = self._cache_folder(self.pooling)
        chunks = split_into_chunks(digests)
        vectors_by_file: dict[str, Array] = {}
        missing: dict[str, Chunk] = {}  # Chunks of equal content share a file, and so an entry.
        for chunk in chunks:
            vectors = read_chunk(folder / chunk.file_name)
            if vectors is None:
                missing[chunk.file_name] = chunk
            else:
                vectors_by_file[chunk.file_name] = vectors
        if missing:
            vectors_by_file |= self._encode_and_cache(inputs, list(missing.values()), noun)
        return np.concatenate([vectors_by_file[chunk.file_name] for chunk in chunks])

    def _encode_and_cache(
        self, inputs: Sequence[Any], chunks: list[Chunk], noun: str
    ) -> dict[str, Array]:
        """Encode and cache some chunks of the inputs. Return their vectors by their file's name."""
        chunk_inputs = [inputs[chunk.rows] for chunk in chunks]
        count = sum(len(part) for part in chunk_inputs)
        stop_if_dry(f"encode {count:,} {noun}")
        log.info(f"Encoding {count:,} {noun} with {self.model}")
        vectors_by_file = {}
        with progress_bar(count) as advance:
            results = self._network.encode(chunk_inputs, self.pooling, self.layer, self.prompt)
            with closing(results):
                for chunk, vectors_by_pooling in zip(chunks, results, strict=True):
                    # One pass may give a second pooling too, which a later encoder can then reuse.
                    for pooling, vectors in vectors_by_pooling.items():
                        write_chunk(self._cache_folder(pooling) / chunk.file_name, vectors)
                    vectors_by_file[chunk.file_name] = vectors_by_pooling[self.pooling]
                    advance(len(vectors_by_pooling[self.pooling]))
        return vectors_by_file


def encoder_with_model_defaults(
    model: str,
    pooling: Pooling | None,
    layer: int | None,
    prompt: str | None,
    batch_size: int | None,
) -> Encoder:
    """Return an encoder that by default gives the same vectors as the model does in production.

    So unless a pooling or a layer is given, a sentence-transformers model runs all its modules.
    Any other model takes the mean of its tokens. The arguments are those of `Encoder`.
    """
    if pooling is None and layer is None and not is_endpoint(model):
        pooling = "model" if has_modules(model_folder(model, with_modules=True)) else "mean"
    return Encoder(model, pooling or "mean", layer=layer, prompt=prompt, batch_size=batch_size)


@lru_cache(maxsize=1)
def _load_network(
    folder: Path, files_checksum: str, device: str, with_modules: bool
) -> "Transformer | SentenceModel":
    """Load a model, unless it is the last one that was loaded. Only that one stays in memory.

    `files_checksum` is only part of the cache's key, so that changed files are loaded again. With
    `with_modules`, the model is loaded by sentence-transformers, with all its modules.
    """
    with needs_encoders():
        if with_modules:
            from erasebench.encoders.sentence_model import SentenceModel

            return SentenceModel(folder, device)
        from erasebench.encoders.transformer import Transformer
    return Transformer(folder, device)


def _path_on_disk(file: Readable) -> Path:
    """Return the path of a file, or of the zip archive that holds it."""
    if isinstance(file, zipfile.Path):
        return Path(file.root.filename or "")
    return Path(str(file))
