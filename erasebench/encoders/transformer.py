"""Run a `transformers` model, and pool its tokens' states. This needs the `encoders` extra."""

import io
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from erasebench.arrays import Array
from erasebench.encoders.completeness import load_complete_model, require_vocabulary
from erasebench.encoders.model_files import quiet_libraries
from erasebench.encoders.settings import Pooling, Readable, encoding_cores
from erasebench.errors import InputError

_BATCH_ROWS = 32
# The most tokens that are read of a text, if the model states no limit.
_DEFAULT_TOKEN_LIMIT = 512

_Input = TypeVar("_Input")
# The token ids of each text in a batch, without padding.
_TokenRows = list[list[int]]


class Transformer:
    """A `transformers` model for texts or images, in float32.

    Of a model with an encoder and a decoder, only the encoder is run.
    """

    def __init__(self, folder: Path, device: str) -> None:
        self._folder = folder
        self._device = device
        self._tokenizer_lock = threading.Lock()
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        model = load_complete_model(transformers.AutoModel, folder).float().eval().to(device)
        self._model = model.get_encoder() if model.config.is_encoder_decoder else model
        self._is_causal = any(getattr(part, "is_causal", False) for part in self._model.modules())

    def encode(
        self,
        chunks: Sequence[Sequence[Any]],
        pooling: Pooling,
        layer: int | None,
        prompt: str | None,
    ) -> Generator[dict[Pooling, Array], None, None]:
        """Yield the vectors of each chunk of texts or image files, under the name of the pooling.

        For texts, "mean" and "cls" come together where one pass gives both. `prompt` is not used.
        It is an argument so that this method can be called like `SentenceModel.encode`.
        """
        are_texts = isinstance(chunks[0][0], str)
        encode_inputs = self._encode_texts if are_texts else self._encode_images
        encode_chunk = partial(encode_inputs, pooling=pooling, layer=layer)
        # Chunks may run side by side. Each keeps the usual number of threads, since another number
        # would change the rounding of its vectors.
        n_threads = torch.get_num_threads()
        n_cores = encoding_cores.get() or joblib.cpu_count()
        n_workers = max(n_cores // n_threads, 1) if self._device == "cpu" else 1
        with quiet_libraries():
            # Load what prepares the inputs now, so that the workers do not each load it.
            _ = self._tokenizer if are_texts else self._image_processor
            if n_workers == 1:
                yield from map(encode_chunk, chunks)
                return
            with ThreadPoolExecutor(
                n_workers, initializer=torch.set_num_threads, initargs=(n_threads,)
            ) as pool:
                yield from pool.map(encode_chunk, chunks)

    @property
    def longest_text(self) -> int:
        """The most tokens that both the tokenizer and the model allow in a text."""
        model_limit = getattr(self._model.config, "max_position_embeddings", _DEFAULT_TOKEN_LIMIT)
        return int(min(self._tokenizer.model_max_length, model_limit))

    @cached_property
    def _tokenizer(self) -> Any:
        """The model's tokenizer."""
        tokenizer = transformers.AutoTokenizer.from_pretrained(self._folder)
        require_vocabulary(tokenizer, self._folder)
        return tokenizer

    @cached_property
    def _image_processor(self) -> Any:
        """The processor that resizes and normalises images for the model."""
        return transformers.AutoImageProcessor.from_pretrained(self._folder)

    @torch.no_grad()
    def _encode_texts(
        self, texts: Sequence[str], pooling: Pooling, layer: int | None
    ) -> dict[Pooling, Array]:
        """Return the texts' vectors by pooling: `pooling`, and any other that came for free."""
        batches = [self._encode_text_batch(batch, pooling, layer) for batch in _batches(texts)]
        vectors = {}
        for name in batches[0]:
            if all(name in batch for batch in batches):
                vectors[name] = np.concatenate([batch[name] for batch in batches])
        return vectors

    def _encode_text_batch(
        self, texts: Sequence[str], pooling: Pooling, layer: int | None
    ) -> dict[Pooling, Array]:
        """Run one pass over the texts, and return the vectors of each pooling that it serves."""
        tokens_by_pooling = self._tokenize_for_poolings(texts, pooling)
        # If the pass serves both poolings, the tokens for "cls" start with those for "mean".
        token_rows = tokens_by_pooling["cls" if "cls" in tokens_by_pooling else pooling]
        input_ids = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(row) for row in token_rows],
            batch_first=True,
            padding_value=self._tokenizer.pad_token_id or 0,
        )
        attention_mask = _token_mask(_lengths(token_rows), input_ids.shape[1]).long()
        states = self._run_model({"input_ids": input_ids, "attention_mask": attention_mask}, layer)
        return {
            name: np.asarray(self._pool(states, _lengths(rows), name))
            for name, rows in tokens_by_pooling.items()
        }

    def _tokenize_for_poolings(
        self, texts: Sequence[str], pooling: Pooling
    ) -> dict[Pooling, _TokenRows]:
        """Return the tokens for this pooling, and for a second one if the same pass can serve it.

        For "cls", a model without a CLS token gets its end token appended, to be read instead.
        """
        tokens = self._tokenize(texts, append_end=False)
        if pooling == "last":
            return {"last": tokens}
        cls_tokens = self._tokenize(texts, append_end=self._tokenizer.cls_token_id is None)
        both: dict[Pooling, _TokenRows] = {"mean": tokens, "cls": cls_tokens}
        for row, cls_row in zip(tokens, cls_tokens, strict=True):
            # In a causal model, a token that is added at the end changes no state before it.
            compared = cls_row[: len(row)] if self._is_causal else cls_row
            if row != compared:
                return {pooling: both[pooling]}
        return both

    def _tokenize(self, texts: Sequence[str], *, append_end: bool) -> _TokenRows:
        """Return each text's token ids, cut to the model's limit.

        With `append_end`, each text ends in the tokenizer's end token, if it has one. An empty text
        always gets that token, since the model needs at least one.
        """
        limit = self.longest_text - 1 if append_end else self.longest_text
        with self._tokenizer_lock:  # A call changes the tokenizer's own limit.
            encoded = self._tokenizer(list(texts), truncation=True, max_length=limit)
        end_token = self._tokenizer.eos_token_id
        token_rows = []
        for row in encoded["input_ids"]:
            lacks_end = not row or (append_end and row[-1] != end_token)
            token_rows.append([*row, end_token] if lacks_end and end_token is not None else row)
        return token_rows

    def _pool(self, states: Tensor, lengths: Tensor, pooling: Pooling) -> Tensor:
        """Reduce states of texts × tokens × columns to a vector for each text of these lengths."""
        if pooling == "mean":
            is_token = _token_mask(lengths, states.shape[1])
            sums = (states * is_token[..., None]).sum(dim=1)
            return sums / lengths[:, None]
        reads_first_token = pooling == "cls" and self._tokenizer.cls_token_id is not None
        positions = 0 if reads_first_token else lengths - 1
        return states[torch.arange(len(lengths)), positions]

    @torch.no_grad()
    def _encode_images(
        self, files: Sequence[Readable], pooling: Pooling, layer: int | None
    ) -> dict[Pooling, Array]:
        """Return `{pooling: vectors}` for the image files."""
        batches = [self._encode_image_batch(batch, pooling, layer) for batch in _batches(files)]
        return {pooling: np.concatenate(batches)}

    def _encode_image_batch(
        self, files: Sequence[Readable], pooling: Pooling, layer: int | None
    ) -> Array:
        """Run one pass over the image files, and return their pooled vectors."""
        inputs = self._image_processor([_open_image(file) for file in files], return_tensors="pt")
        states = self._run_model(inputs, layer)
        if states.ndim == 3:  # A vision transformer gives images × tokens × columns.
            return np.asarray(states.mean(dim=1) if pooling == "mean" else states[:, 0])
        if pooling == "cls":
            raise InputError("A convolutional encoder has no CLS token. Use pooling=mean.")
        return np.asarray(states.mean(dim=(2, 3)))  # Over the height and the width.

    def _run_model(self, inputs: Mapping[str, Tensor], layer: int | None) -> Tensor:
        """Return the hidden states of a layer, or of the last one for None, on the CPU."""
        on_device = {name: tensor.to(self._device) for name, tensor in inputs.items()}
        output = self._model(**on_device, output_hidden_states=layer is not None)
        if layer is not None:
            n_layers = len(output.hidden_states)
            if not -n_layers <= layer < n_layers:
                raise InputError(
                    f"The encoder has the layers 0 to {n_layers - 1}, and no layer {layer}."
                )
        states: Tensor = output.last_hidden_state if layer is None else output.hidden_states[layer]
        return states.cpu()


def _batches(inputs: Sequence[_Input]) -> list[Sequence[_Input]]:
    """Split the inputs into the batches that the model is run on."""
    return [inputs[start : start + _BATCH_ROWS] for start in range(0, len(inputs), _BATCH_ROWS)]


def _lengths(token_rows: _TokenRows) -> Tensor:
    """Return the number of tokens in each text."""
    return torch.tensor([len(row) for row in token_rows])


def _token_mask(lengths: Tensor, width: int) -> Tensor:
    """Return a mask of texts × `width`, which is True at each text's tokens and False after."""
    return torch.arange(width) < lengths[:, None]


def _open_image(file: Readable) -> Image.Image:
    """Read an image file as RGB."""
    try:
        return Image.open(io.BytesIO(file.read_bytes())).convert("RGB")
    except OSError:
        raise InputError(f"{file} is not a readable image. Replace it.") from None
