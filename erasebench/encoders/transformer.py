"""Run a transformers model. Importing this needs the `encoders` extra."""

import io
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from erasebench.arrays import Array
from erasebench.encoders.completeness import complete_model, require_vocabulary
from erasebench.encoders.model_files import quiet_libraries
from erasebench.encoders.settings import Pooling, Readable, encoding_cores
from erasebench.errors import InputError

_BATCH_ROWS = 32
_TOKENS_IF_UNSTATED = 512


class Transformer:
    def __init__(self, folder: Path, device: str) -> None:
        self._folder, self._device = folder, device
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self._tokenizing = threading.Lock()
        model = complete_model(transformers.AutoModel, folder).float().eval().to(device)
        self._model = model.get_encoder() if model.config.is_encoder_decoder else model
        self._is_decoder = any(getattr(each, "is_causal", False) for each in self._model.modules())

    def encoded(
        self,
        chunks: Sequence[Sequence[Any]],
        pooling: Pooling,
        layer: int | None,
        prompt: str | None,
    ) -> Generator[dict[Pooling, Array], None, None]:
        """Each chunk of texts or images keeps its number of threads, and so its rounding."""
        threads, are_texts = torch.get_num_threads(), isinstance(chunks[0][0], str)
        workers = max(encoding_cores.get() // threads, 1) if self._device == "cpu" else 1
        embed = partial(self._texts if are_texts else self._images, pooling=pooling, layer=layer)
        with quiet_libraries():
            _ = self._tokenizer if are_texts else self._processor
            if workers == 1:
                yield from map(embed, chunks)
                return
            with ThreadPoolExecutor(workers, "", torch.set_num_threads, (threads,)) as pool:
                yield from pool.map(embed, chunks)

    @torch.no_grad()
    def _texts(
        self, texts: Sequence[str], pooling: Pooling, layer: int | None
    ) -> dict[Pooling, Array]:
        """The other pooling too, where the same pass gives it."""
        parts = [self._text_batch(batch, pooling, layer) for batch in _batches(texts)]
        whole = [name for name in parts[0] if all(name in part for part in parts)]
        return {name: np.concatenate([part[name] for part in parts]) for name in whole}

    @torch.no_grad()
    def _images(
        self, files: Sequence[Readable], pooling: Pooling, layer: int | None
    ) -> dict[Pooling, Array]:
        return {
            pooling: np.concatenate([self._image_batch(e, pooling, layer) for e in _batches(files)])
        }

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = transformers.AutoTokenizer.from_pretrained(self._folder)
        require_vocabulary(tokenizer, self._folder)
        return tokenizer

    @property
    def longest_text(self) -> int:
        positions = getattr(self._model.config, "max_position_embeddings", _TOKENS_IF_UNSTATED)
        return int(min(self._tokenizer.model_max_length, positions))

    @cached_property
    def _processor(self) -> Any:
        return transformers.AutoImageProcessor.from_pretrained(self._folder)

    def _text_batch(
        self, texts: Sequence[str], pooling: Pooling, layer: int | None
    ) -> dict[Pooling, Array]:
        tokens: dict[Pooling, list[list[int]]] = {
            "mean": self._tokens(texts, reads_end=False),
            "cls": self._tokens(texts, reads_end=self._tokenizer.cls_token_id is None),
        }
        # In a decoder, a token added at the end changes none before it.
        pairs = zip(tokens["mean"], tokens["cls"], strict=True)
        if pooling == "last":
            tokens = {"last": tokens["mean"]}
        elif not all(
            mean == (cls[: len(mean)] if self._is_decoder else cls) for mean, cls in pairs
        ):
            tokens = {pooling: tokens[pooling]}
        rows = [torch.tensor(row) for row in tokens.get("cls") or tokens[pooling]]
        ids = torch.nn.utils.rnn.pad_sequence(rows, True, self._tokenizer.pad_token_id or 0)
        lengths = {name: torch.tensor([*map(len, each)]) for name, each in tokens.items()}
        masks = {name: torch.arange(ids.shape[1]) < each[:, None] for name, each in lengths.items()}
        mask = masks["cls" if "cls" in masks else pooling].long()
        states = self._states({"input_ids": ids, "attention_mask": mask}, layer)
        pooled: dict[Pooling, Array] = {}
        if "mean" in tokens:
            sums = (states * masks["mean"][..., None]).sum(dim=1)
            pooled["mean"] = np.asarray(sums / lengths["mean"][:, None])
        if "cls" in tokens:
            places = lengths["cls"] - 1 if self._tokenizer.cls_token_id is None else 0
            pooled["cls"] = np.asarray(states[torch.arange(len(rows)), places])
        if "last" in tokens:
            pooled["last"] = np.asarray(states[torch.arange(len(rows)), lengths["last"] - 1])
        return pooled

    def _states(self, inputs: Mapping[str, torch.Tensor], layer: int | None) -> torch.Tensor:
        moved = {name: each.to(self._device) for name, each in inputs.items()}
        output = self._model(**moved, output_hidden_states=layer is not None)
        if layer is not None and not -len(output.hidden_states) <= layer < len(
            output.hidden_states
        ):
            last = len(output.hidden_states) - 1
            raise InputError(f"The encoder has the layers 0 to {last}, and no layer {layer}.")
        states: torch.Tensor = (
            output.last_hidden_state if layer is None else output.hidden_states[layer]
        )
        return states.cpu()

    def _tokens(self, texts: Sequence[str], *, reads_end: bool) -> list[list[int]]:
        tokenizer, limit = self._tokenizer, self.longest_text
        with self._tokenizing:  # A call changes the tokenizer's own limit.
            rows = tokenizer([*texts], truncation=True, max_length=limit - reads_end)["input_ids"]
        end = tokenizer.eos_token_id
        # An empty text needs a token too.
        adds = (end is not None and (not row or (reads_end and row[-1] != end)) for row in rows)
        return [[*row, end] if add else row for row, add in zip(rows, adds, strict=True)]

    def _image_batch(self, files: Sequence[Readable], pooling: Pooling, layer: int | None) -> Array:
        inputs = self._processor([_picture(file) for file in files], return_tensors="pt")
        states = self._states(inputs, layer)
        if states.ndim == 3:
            return np.asarray(states.mean(dim=1) if pooling == "mean" else states[:, 0])
        if pooling == "cls":
            raise InputError("A convolutional encoder has no CLS token. Use pooling=mean.")
        return np.asarray(states.mean(dim=(2, 3)))


def _batches(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + _BATCH_ROWS] for start in range(0, len(items), _BATCH_ROWS)]


def _picture(file: Readable) -> Image.Image:
    try:
        return Image.open(io.BytesIO(file.read_bytes())).convert("RGB")
    except OSError:
        raise InputError(f"{file} is not a readable image. Replace it.") from None
