"""Run a transformers model. Importing this needs the `encoders` extra."""

import io
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import transformers
from PIL import Image

from erasebench.contracts.arrays import Array
from erasebench.errors import InputError

if TYPE_CHECKING:
    from erasebench.inputs.encoder import Pooling, Readable

_BATCH_ROWS = 32
_TOKENS_IF_UNSTATED = 512


class Transformer:
    def __init__(self, folder: Path, pooling: "Pooling") -> None:
        self._folder, self._pooling = folder, pooling
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        model = transformers.AutoModel.from_pretrained(folder).float().eval()
        self._model = model.get_encoder() if model.config.is_encoder_decoder else model

    @torch.no_grad()
    def texts(self, texts: Sequence[str]) -> Array:
        return np.concatenate([self._text_batch(batch) for batch in _batches(texts)])

    @torch.no_grad()
    def images(self, files: Sequence["Readable"]) -> Array:
        return np.concatenate([self._image_batch(batch) for batch in _batches(files)])

    @cached_property
    def _tokenizer(self) -> Any:
        return transformers.AutoTokenizer.from_pretrained(self._folder)

    @cached_property
    def _processor(self) -> Any:
        return transformers.AutoImageProcessor.from_pretrained(self._folder)

    def _text_batch(self, texts: Sequence[str]) -> Array:
        tokenizer = self._tokenizer
        positions = getattr(self._model.config, "max_position_embeddings", _TOKENS_IF_UNSTATED)
        limit = min(tokenizer.model_max_length, positions)
        reads_end = self._pooling == "cls" and tokenizer.cls_token_id is None
        rows = tokenizer(list(texts), truncation=True, max_length=limit - reads_end)["input_ids"]
        end = tokenizer.eos_token_id
        # An empty text needs a token too.
        rows = [[*row, end] if not row or (reads_end and row[-1] != end) else row for row in rows]
        ids = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(row) for row in rows], True, tokenizer.pad_token_id or 0
        )
        lengths = torch.tensor([len(row) for row in rows])
        mask = torch.arange(ids.shape[1]) < lengths[:, None]
        states = self._model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
        if self._pooling == "mean":
            return np.asarray((states * mask[..., None]).sum(dim=1) / lengths[:, None])
        return np.asarray(states[torch.arange(len(rows)), lengths - 1 if reads_end else 0])

    def _image_batch(self, files: Sequence["Readable"]) -> Array:
        inputs = self._processor([_picture(file) for file in files], return_tensors="pt")
        states = self._model(**inputs).last_hidden_state
        if states.ndim == 3:
            return np.asarray(states.mean(dim=1) if self._pooling == "mean" else states[:, 0])
        if self._pooling == "cls":
            raise InputError("A convolutional encoder has no CLS token. Use pooling=mean.")
        return np.asarray(states.mean(dim=(2, 3)))


def _batches(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + _BATCH_ROWS] for start in range(0, len(items), _BATCH_ROWS)]


def _picture(file: "Readable") -> Image.Image:
    try:
        return Image.open(io.BytesIO(file.read_bytes())).convert("RGB")
    except OSError:
        raise InputError(f"{file} is not a readable image. Replace it.") from None
