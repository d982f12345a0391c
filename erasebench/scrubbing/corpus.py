"""Turn a user's texts into batches for a model, and find the positions that have a label.

A model without a tokenizer gets tensors in place of texts. They are called texts here too. A
*position* is the index of a token in its text, and a text's *number* is its index in the corpus. A
*span* labels only the characters `text[start:end]`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.scrubbing.architecture import input_device, is_encoder_decoder
from erasebench.scrubbing.labels import Labels, Span, read_labels, require_span_within

#: A tokenizer of `transformers`, or a function that is called in the same way.
Tokenizer = Callable[..., Mapping[str, Any]]
#: Texts; or tensors or arrays, which may be stacked into one.
Examples = Collection[Any] | Tensor
# The most tokens that are read of a text, if the model states no limit.
_DEFAULT_TOKEN_LIMIT = 512


class LabelledPositions(NamedTuple):
    """The positions in one text that have a label."""

    positions: Array
    #: For each position, the index of its label among all labels of the corpus.
    label_indices: Array


class CorpusBatch(NamedTuple):
    """Several texts, ready for the call `model(*args, **kwargs)`."""

    args: tuple[Tensor, ...]
    kwargs: dict[str, Tensor]
    #: The number of each text in the corpus.
    text_numbers: list[int]
    #: How many tokens each text has before it is padded. None if the texts are tensors.
    token_counts: list[int] | None
    #: The positions that spans label, for each text that has spans, by the text's number.
    span_positions: dict[int, LabelledPositions]


class Corpus:
    """Labelled texts for one model. Iterating over the corpus gives its batches.

    Args:
        tokenizer: None if the texts are tensors.
        labels: an entry for each text: a label, or a list of spans `(start, end, label)`.
        max_length: the most tokens to read of a text, or None for the model's own limit.
        every_token: whether a span labels all its tokens, and not just its last.
    """

    def __init__(
        self,
        model: nn.Module,
        tokenizer: Tokenizer | None,
        texts: Examples,
        labels: Labels,
        *,
        batch_size: int,
        max_length: int | None,
        every_token: bool,
    ) -> None:
        if not (tokenizer is None or callable(tokenizer)):
            raise InputError(f"Give the loaded tokenizer, not {tokenizer!r}.")
        if is_encoder_decoder(model):
            raise InputError("This model has an encoder and a decoder. Give model.get_encoder().")
        if not (isinstance(batch_size, int | np.integer) and batch_size > 0):
            raise InputError(f"batch_size must be a whole number from 1, not {batch_size!r}.")
        self.model = model
        self.batch_size = batch_size
        self._tokenizer = tokenizer
        self._max_length = max_length
        self._every_token = every_token
        self._has_warned_of_cut = False
        self._texts = _read_texts(texts, has_tokenizer=tokenizer is not None)
        self.labels = read_labels(labels, len(self._texts))
        self._check_spans()

    def __iter__(self) -> Iterator[CorpusBatch]:
        numbers = list(range(len(self._texts)))
        if self._tokenizer is not None:  # Texts of similar length need little padding.
            numbers.sort(key=lambda number: -len(self._texts[number]))
        for start in range(0, len(numbers), self.batch_size):
            yield self._make_batch(numbers[start : start + self.batch_size])

    def trial_batch(self, n_copies: int) -> CorpusBatch:
        """Return a batch that holds `n_copies` of the longest text, or of the first tensor."""
        number = 0
        if self._tokenizer is not None:
            number = max(range(len(self._texts)), key=lambda number: len(self._texts[number]))
        return self._make_batch([number] * n_copies)

    def _check_spans(self) -> None:
        """Raise unless every span lies within its text, and can be matched with tokens."""
        for number, spans in self.labels.spans.items():
            text = self._texts[number]
            # A tensor's positions may lie along any axis. The states will tell how many there are.
            length = len(text) if isinstance(text, str) else max(np.shape(text))
            for span in spans:
                require_span_within(span, number, length)
        needs_offsets = bool(self.labels.spans) and self._tokenizer is not None
        if needs_offsets and not getattr(self._tokenizer, "is_fast", False):
            raise InputError(
                "This tokenizer gives no offsets, so spans cannot be matched with its tokens. Load "
                "a fast one, as AutoTokenizer does, or give one label for each text."
            )

    def _make_batch(self, numbers: list[int]) -> CorpusBatch:
        """Return the batch of the texts with these numbers."""
        if self._tokenizer is None:
            return self._stack_tensors(numbers)
        return self._tokenize_texts(numbers, self._tokenizer)

    def _stack_tensors(self, numbers: list[int]) -> CorpusBatch:
        """Return a batch in which the tensors with these numbers are the model's one argument."""
        examples = [torch.as_tensor(self._texts[number]) for number in numbers]
        if len({example.shape for example in examples}) > 1:
            raise InputError("The examples differ in shape. Pad them, or give batch_size=1.")
        span_positions = {}
        for number in numbers:
            if number in self.labels.spans:
                covered = [list(range(start, end)) for start, end in self.labels.spans[number]]
                span_positions[number] = self._label_positions(number, covered)
        args = (self._move_to_model(torch.stack(examples)),)
        return CorpusBatch(
            args, kwargs={}, text_numbers=numbers, token_counts=None, span_positions=span_positions
        )

    def _tokenize_texts(self, numbers: list[int], tokenizer: Tokenizer) -> CorpusBatch:
        """Return a batch with the token ids and the attention mask of these texts."""
        texts = [self._texts[number] for number in numbers]
        limit = self._token_limit()
        options = {"return_offsets_mapping": True} if self.labels.spans else {}
        encoded = tokenizer(texts, truncation=True, max_length=limit, **options)
        token_counts = [len(ids) for ids in encoded["input_ids"]]

        span_positions = {}
        for row, number in enumerate(numbers):
            may_be_cut = token_counts[row] >= limit
            if number in self.labels.spans:
                offsets = np.reshape(encoded["offset_mapping"][row], (-1, 2))
                covered = [
                    _find_span_tokens(span, texts[row], number, offsets, may_be_cut=may_be_cut)
                    for span in self.labels.spans[number]
                ]
                span_positions[number] = self._label_positions(number, covered)
            elif may_be_cut and not self._has_warned_of_cut:
                self._has_warned_of_cut = True
                warn(f"Text {number} (from 0), and perhaps others, are cut to {limit} tokens.")

        # The padding is done here, on the right, since many tokenizers have no token for it.
        width = max(*token_counts, 1)
        pad_token = getattr(tokenizer, "pad_token_id", None) or 0
        padded = [list(ids) + [pad_token] * (width - len(ids)) for ids in encoded["input_ids"]]
        attention_mask = (torch.arange(width) < torch.tensor(token_counts)[:, None]).long()
        kwargs = {
            "input_ids": self._move_to_model(torch.tensor(padded)),
            "attention_mask": self._move_to_model(attention_mask),
        }
        return CorpusBatch(
            args=(),
            kwargs=kwargs,
            text_numbers=numbers,
            token_counts=token_counts,
            span_positions=span_positions,
        )

    def _token_limit(self) -> int:
        """Return the most tokens to read of a text: `max_length`, or what the model can take."""
        if self._max_length:
            return self._max_length
        config = getattr(self.model, "config", None)
        model_limit: int = getattr(config, "max_position_embeddings", None) or _DEFAULT_TOKEN_LIMIT
        return min(getattr(self._tokenizer, "model_max_length", model_limit), model_limit)

    def _label_positions(self, number: int, covered: list[list[int]]) -> LabelledPositions:
        """Give each span's label to the last position that it covers, or to all of them.

        `covered` has the positions of each span of the text with this number.
        """
        positions = []
        label_indices = []
        first_label = self.labels.first_label[number]
        for label_index, span_positions in enumerate(covered, start=first_label):
            labelled = span_positions if self._every_token else span_positions[-1:]
            positions += labelled
            label_indices += [label_index] * len(labelled)
        return LabelledPositions(np.array(positions, int), np.array(label_indices, int))

    def _move_to_model(self, tensor: Tensor) -> Tensor:
        """Return the tensor on the model's device, and if it holds floats in the model's dtype."""
        dtype = None
        if tensor.is_floating_point():
            dtype = next(self.model.parameters(), tensor).dtype
        return tensor.to(input_device(self.model), dtype)


def _read_texts(texts: Any, *, has_tokenizer: bool) -> Any:
    """Return the texts in a form where `texts[number]` counts from 0.

    Raise unless all are strings and there is a tokenizer, or none is a string and there is none.
    """
    can_be_indexed = has_tokenizer or hasattr(texts, "__getitem__")
    if isinstance(texts, str) or not (hasattr(texts, "__len__") and can_be_indexed):
        raise InputError("Give a list of texts, or with no tokenizer a tensor of examples.")
    if has_tokenizer:
        texts = list(texts)
    elif hasattr(texts, "iloc"):  # In pandas, `texts[0]` goes by the index or by the column's name.
        texts = texts.to_numpy(copy=True)
    for number, example in enumerate(texts):
        is_text = isinstance(example, str)
        if is_text != has_tokenizer:
            raise InputError(
                "Give either texts and their tokenizer, or tensors and None for it. Example "
                f"{number} (from 0) is {'a' if is_text else 'no'} text."
            )
    return texts


def _find_span_tokens(
    span: Span, text: str, text_number: int, offsets: Array, *, may_be_cut: bool
) -> list[int]:
    """Return the positions of the tokens that overlap a span. Raise if it is cut off or has none.

    `offsets` has a row for each token of the text, with the indices at which it starts and ends in
    `text`. `may_be_cut` says that the text has reached the limit on tokens.
    """
    subject = f"The span {span} of text {text_number} (from 0)"
    token_starts, token_ends = offsets.T
    has_characters = token_starts < token_ends  # A special token such as [CLS] has none.
    if may_be_cut:  # A tokenizer may cut a text on either side.
        read_start = token_starts[has_characters].min(initial=len(text))
        read_end = token_ends.max(initial=0)
        lost_before = text[span.start : read_start]
        lost_after = text[max(read_end, span.start) : span.end]
        if lost_before.strip() or lost_after.strip():
            raise InputError(
                f"{subject} is cut off, since only {len(offsets)} tokens are read. Split the text, "
                "or raise max_length if the model allows it."
            )
    overlaps = (token_starts < span.end) & (token_ends > span.start) & has_characters
    if not overlaps.any():
        content = text[span.start : span.end]
        raise InputError(f"{subject} has no token: it is {content!r}. Leave it out.")
    return [int(position) for position in np.flatnonzero(overlaps)]
