"""A user's texts or tensors as batches for a model, with the positions that have a label."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, as_concept
from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.scrubbing.architecture import input_device, is_encoder_decoder

_TOKENS_IF_UNSTATED = 512
Span = tuple[int, int, Any]
Tokenizer = Any
Examples = Any
Labels = Any


class Batch(NamedTuple):
    #: The model's arguments.
    positional: tuple[Tensor, ...]
    named: dict[str, Tensor]
    #: The numbers of its texts, and of their tokens if they have been tokenised.
    texts: list[int]
    lengths: list[int] | None
    #: For each text that has spans: the positions that they label, and the numbers of the labels.
    spans: dict[int, tuple[list[int], list[int]]]


@dataclass
class Corpus:
    model: nn.Module
    tokenizer: Any
    texts: Any
    labels: Any
    batch_size: int
    max_length: int | None
    #: A span labels all its tokens, and not just its last.
    every_token: bool
    _warned: bool = False

    def __post_init__(self) -> None:
        is_indexed = self.tokenizer is not None or hasattr(self.texts, "__getitem__")
        if isinstance(self.texts, str) or not (hasattr(self.texts, "__len__") and is_indexed):
            raise InputError("Give a list of texts, or with no tokenizer a tensor of examples.")
        if not (self.tokenizer is None or callable(self.tokenizer)):
            raise InputError(f"Give the loaded tokenizer, not {self.tokenizer!r}.")
        if is_encoder_decoder(self.model):
            raise InputError("This model has an encoder and a decoder. Give model.get_encoder().")
        if not (isinstance(self.batch_size, Integral) and self.batch_size > 0):
            raise InputError(f"batch_size must be a whole number from 1, not {self.batch_size!r}.")
        if self.tokenizer is not None:
            self.texts = [*self.texts]
        for number, example in enumerate(self.texts):
            is_text = isinstance(example, str)
            if is_text != (self.tokenizer is not None):
                raise InputError(
                    "Give either texts and their tokenizer, or tensors and None for it. Example "
                    f"{number} (from 0) is {'a' if is_text else 'no'} text."
                )
        if not hasattr(self.labels, "__len__") or len(self.labels) != len(self.texts):
            raise InputError(
                f"There are {len(self.texts):,} texts, and concept must have an entry for each: a "
                "label, or a list of (start, end, label)."
            )
        if len(self.texts) == 0:
            raise InputError("There are no texts. Give some, with their labels.")
        self._read_labels()

    def _read_labels(self) -> None:
        """`concept` gets every label. Those of a text begin at its place in `starts`."""
        is_plain = isinstance(self.labels, Concept | Tensor) or hasattr(self.labels, "columns")
        entries = [] if is_plain else [*self.labels]
        self._spans: dict[int, list[Span]] = {
            number: entry for number, entry in enumerate(entries) if _are_spans(entry)
        }
        lists = [entry for entry in entries if isinstance(entry, list | tuple)]
        if len({len(entry) for entry in lists if not _are_spans(entry)}) > 1:
            raise InputError(
                "The lists of labels differ in length, so they are no vectors. To label tokens, "
                "give (start, end, label) for each."
            )
        if not self._spans:
            self.concept, self.starts = as_concept(self.labels), np.arange(len(self.texts))
            return
        by_text = [
            [span[2] for span in entry] if number in self._spans else [entry]
            for number, entry in enumerate(entries)
        ]
        self.concept = Concept([label for labels in by_text for label in labels])
        self.starts = np.cumsum([0, *map(len, by_text)])
        for number, spans in self._spans.items():
            # A tensor's positions may lie along any axis. The states will tell how many there are.
            text = self.texts[number]
            size = len(text) if isinstance(text, str) else max(np.shape(text))
            for start, end, _ in spans:
                are_whole = isinstance(start, Integral) and isinstance(end, Integral)
                if not (are_whole and start < end):
                    raise InputError(
                        f"The span ({start}, {end}) of text {number} (from 0) must be two whole "
                        "numbers, the smaller first, as for text[start:end]."
                    )
                if start < 0 or end > size:
                    raise InputError(
                        f"The span ({start}, {end}) is not within text {number} (from 0), whose "
                        f"length is {size}. Give start and end as for text[start:end]."
                    )
        if self.tokenizer is not None and not getattr(self.tokenizer, "is_fast", False):
            raise InputError(
                "This tokenizer gives no offsets, so spans cannot be matched with its tokens. Load "
                "a fast one, as AutoTokenizer does, or give one label for each text."
            )

    def __iter__(self) -> Iterator[Batch]:
        """Texts go by length, so that batches need little padding."""
        numbers = [*range(len(self.texts))]
        if self.tokenizer is not None:
            numbers.sort(key=lambda number: -len(self.texts[number]))
        for start in range(0, len(numbers), self.batch_size):
            part = numbers[start : start + self.batch_size]
            yield self._of_tensors(part) if self.tokenizer is None else self._of_texts(part)

    def copies(self, count: int) -> Batch:
        """Return a batch that holds the longest text, or the first tensor, that many times."""
        if self.tokenizer is None:
            return self._of_tensors([0] * count)
        longest = max(range(len(self.texts)), key=lambda number: len(self.texts[number]))
        return self._of_texts([longest] * count)

    def _moved(self, tensor: Tensor) -> Tensor:
        like = next(self.model.parameters(), tensor)
        return tensor.to(
            input_device(self.model), like.dtype if tensor.is_floating_point() else None
        )

    def _of_tensors(self, numbers: list[int]) -> Batch:
        examples = [torch.as_tensor(self.texts[number]) for number in numbers]
        if len({example.shape for example in examples}) > 1:
            raise InputError("The examples differ in shape. Pad them, or give batch_size=1.")
        spans = {
            number: self._labelled(number, [[*range(a, b)] for a, b, _ in self._spans[number]])
            for number in numbers
            if number in self._spans
        }
        return Batch((self._moved(torch.stack(examples)),), {}, numbers, None, spans)

    def _of_texts(self, numbers: list[int]) -> Batch:
        """Padded here, on the right, since many tokenizers have no token for it."""
        texts, limit = [self.texts[number] for number in numbers], self._limit()
        options = {"return_offsets_mapping": True} if self._spans else {}
        encoded = self.tokenizer(texts, truncation=True, max_length=limit, **options)
        lengths, spans = [*map(len, encoded["input_ids"])], {}
        for place, number in enumerate(numbers):
            is_full = lengths[place] >= limit
            if number in self._spans:
                offsets = np.reshape(encoded["offset_mapping"][place], (-1, 2))
                found = [
                    self._tokens(number, span, offsets, is_full) for span in self._spans[number]
                ]
                spans[number] = self._labelled(number, found)
            elif is_full and not self._warned:
                self._warned = True
                warn(f"Text {number} (from 0), and perhaps others, are cut to {limit} tokens.")
        width, filler = max(*lengths, 1), getattr(self.tokenizer, "pad_token_id", None) or 0
        ids = torch.tensor([[*row, *[filler] * (width - len(row))] for row in encoded["input_ids"]])
        mask = (torch.arange(width) < torch.tensor(lengths)[:, None]).long()
        named = {"input_ids": self._moved(ids), "attention_mask": self._moved(mask)}
        return Batch((), named, numbers, lengths, spans)

    def _limit(self) -> int:
        config = getattr(self.model, "config", None)
        positions = getattr(config, "max_position_embeddings", None) or _TOKENS_IF_UNSTATED
        return self.max_length or min(
            getattr(self.tokenizer, "model_max_length", positions), positions
        )

    def _tokens(self, number: int, span: Span, offsets: Array, is_full: bool) -> list[int]:
        (start, end, _), (starts, ends) = span, offsets.T
        text, what = (
            self.texts[number],
            f"The span ({span[0]}, {span[1]}) of text {number} (from 0)",
        )
        seen = starts[starts < ends].min(initial=len(text)), ends.max(initial=0)
        if is_full and (text[start : seen[0]].strip() or text[max(seen[1], start) : end].strip()):
            raise InputError(
                f"{what} is cut off, since only {len(offsets)} tokens are read. Split the text, or "
                "raise max_length if the model allows it."
            )
        if not (tokens := np.flatnonzero((starts < end) & (ends > start) & (starts < ends))).size:
            raise InputError(f"{what} has no token: it is {text[start:end]!r}. Leave it out.")
        return [*map(int, tokens)]

    def _labelled(self, number: int, tokens: list[list[int]]) -> tuple[list[int], list[int]]:
        kept = tokens if self.every_token else [span[-1:] for span in tokens]
        labels = [label for label, span in enumerate(kept, self.starts[number]) for _ in span]
        return [token for span in kept for token in span], labels


def _are_spans(entry: Any) -> bool:
    """A vector concept's label is a list too, but of numbers."""
    if not isinstance(entry, list | tuple):
        return False
    if all(isinstance(item, list | tuple) and len(item) == 3 for item in entry):
        return True
    if any(isinstance(item, list | tuple | str | dict) for item in entry):
        raise InputError(f"{entry!r} is neither a label nor a list of (start, end, label).")
    return False
