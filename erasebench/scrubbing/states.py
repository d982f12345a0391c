"""Run a model over a corpus, and collect the labelled hidden states at one site in a file.

A site is the input or the output of one of the model's modules. A corpus is the user's labelled
texts, in batches. A position is the index of a token in its text.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from erasebench.arrays import Array, to_numpy
from erasebench.contracts.concept import Concept
from erasebench.downloads.folders import cache_folder
from erasebench.errors import InputError
from erasebench.files import require_writable
from erasebench.limits import MOST_COLUMNS
from erasebench.log import warn
from erasebench.scrubbing.architecture import count_virtual_tokens
from erasebench.scrubbing.corpus import Corpus, CorpusBatch, LabelledPositions
from erasebench.scrubbing.layouts import StateLayout, wrong_shape_error
from erasebench.scrubbing.sites import Site


class LabelledStates(NamedTuple):
    """Hidden states, with a row for each labelled position."""

    X: Array
    concept: Concept
    #: For each row, the number of the text that it comes from.
    text_numbers: Array


class _TextStates(NamedTuple):
    """The labelled hidden states of one text."""

    text_number: int
    vectors: Array
    #: For each vector, the index of its label among all labels of the corpus.
    label_indices: Array


class _SiteReached(Exception):
    """Raised by a hook to end a forward pass at the site, since later layers are not needed.

    It must be an `Exception`. For anything else, torch skips the hooks that clean up after a call.
    """


@contextmanager
def collect_states(
    corpus: Corpus, site: Site, layout: StateLayout, *, skip_first: bool
) -> Iterator[LabelledStates]:
    """Yield the states of every labelled position, in the order of the corpus's batches.

    Their `X` maps a temporary file, so that memory does not grow with the corpus. Use it only
    within the block. With `skip_first`, each text's first position is left out.
    """
    # With prompt tuning, the first position is a learned token, and not one of the text's own.
    skip_first = skip_first and count_virtual_tokens(corpus.model) == 0
    # The file goes into the cache, since the system's temporary folder may be held in memory.
    require_writable(cache_folder())
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        label_indices = []
        text_numbers = []
        width = 0
        for text in _states_by_text(corpus, site, layout, skip_first=skip_first):
            file.write(text.vectors.tobytes())
            label_indices.append(text.label_indices)
            text_numbers.append(np.full(len(text.vectors), text.text_number))
            width = text.vectors.shape[1]
        file.flush()

        used_labels = np.concatenate(label_indices)
        _check_used_labels(corpus.labels.concept, used_labels, skip_first=skip_first)
        X = np.memmap(file, np.float32, "r", shape=(len(used_labels), width))
        yield LabelledStates(X, corpus.labels.concept[used_labels], np.concatenate(text_numbers))


def _states_by_text(
    corpus: Corpus, site: Site, layout: StateLayout, *, skip_first: bool
) -> Iterator[_TextStates]:
    """Run the model on each batch, and yield the labelled states of each text."""
    is_label_known = corpus.labels.concept.known
    n_virtual_tokens = count_virtual_tokens(corpus.model)
    for batch in corpus:
        raw_states = layout.to_standard_order(_run_up_to(site, corpus.model, batch))
        states = _arrange_by_position(raw_states, batch, site, n_virtual_tokens)
        n_positions = states.shape[1]
        for row, number in enumerate(batch.text_numbers):
            positions, label_indices = _labelled_positions(corpus, batch, row, n_positions, site)
            keep = is_label_known[label_indices]
            has_one_token = batch.token_counts is not None and batch.token_counts[row] == 1
            is_pooled = n_positions == 1 and not has_one_token
            if skip_first and not is_pooled:
                keep &= positions > 0
            yield _TextStates(number, states[row, positions[keep]], label_indices[keep])


def _check_used_labels(concept: Concept, used_labels: Array, *, skip_first: bool) -> None:
    """Raise if no label is used, and warn if some occur only at skipped first positions.

    `used_labels` has an index into `concept` for each state that was collected.
    """
    if len(used_labels) == 0:
        remark = " The first position is left alone." if skip_first else ""
        raise InputError(f"No position has a label.{remark} Give more texts, or more labels.")
    if not skip_first:
        return
    n_unused = int(concept.known.sum()) - len(np.unique(used_labels))
    if n_unused:
        warn(
            f"Labels on a text's first token are not used, and {n_unused:,} are nowhere else. "
            "Put a word or the tokenizer's start token before each text."
        )


def _run_up_to(site: Site, model: nn.Module, batch: CorpusBatch) -> Tensor:
    """Run the model on a batch as far as the site, and return the hidden states there."""
    captured: list[Tensor] = []

    def capture_and_stop(states: Tensor) -> Tensor:
        """Keep the states, and end the forward pass."""
        captured.append(states)
        raise _SiteReached

    try:
        with site.register_hook(model, capture_and_stop):
            model(*batch.args, **batch.kwargs)
    except Exception:  # The model may have caught `_SiteReached`, and raised an error of its own.
        if not captured:
            raise
    if not captured:
        raise InputError(f"For some texts the model never calls {site.name}. Choose another layer.")
    return captured[0]


def _arrange_by_position(
    states: Tensor, batch: CorpusBatch, site: Site, n_virtual_tokens: int
) -> Array:
    """Return a batch's states as a float32 array of texts × positions × columns.

    States that are pooled over a text have one position. The `n_virtual_tokens` of a learned
    prompt belong to no text, and are dropped. Raise if the states do not match the texts.
    """
    n_texts = len(batch.text_numbers)
    if batch.token_counts is None:
        n_tokens = states.shape[:-1].numel()  # A tensor may have any number of positions.
    else:
        input_ids = batch.kwargs["input_ids"]
        n_tokens = input_ids.numel()
        if states.shape[1:-1] == (n_virtual_tokens + input_ids.shape[1],):
            states = states[:, n_virtual_tokens:]

    n_vectors = states.shape[:-1].numel()
    has_vector_per_text_or_token = n_vectors in (n_texts, n_tokens) and n_vectors % n_texts == 0
    if not has_vector_per_text_or_token or len(states) not in (n_texts, n_vectors):
        raise wrong_shape_error(site, n_texts, states.shape)
    width = states.shape[-1]
    if width > MOST_COLUMNS:
        raise InputError(
            f"At {site}, states have {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Choose a hidden layer."
        )
    return to_numpy(states.float()).reshape(n_texts, -1, width)


def _labelled_positions(
    corpus: Corpus, batch: CorpusBatch, row: int, n_positions: int, site: Site
) -> LabelledPositions:
    """Return the labelled positions of the text in one row of a batch.

    `n_positions` is the number of states that the site has for each text, padding included.
    """
    number = batch.text_numbers[row]
    if number in batch.span_positions:
        labelled = batch.span_positions[number]
        if (labelled.positions >= n_positions).any():
            raise InputError(f"At {site} there is no state for each position. Give no spans.")
        return labelled

    # The text has one label, which goes to every position but those of the padding.
    n_labelled = n_positions
    if batch.token_counts is not None:
        n_labelled = min(batch.token_counts[row], n_positions)
    # A vector label as long as the text was probably meant as one label for each position.
    has_value_per_position = corpus.labels.concept.values.shape[1:] == (n_positions,)
    if row == 0 and has_value_per_position and n_labelled == n_positions:
        warn(
            f"Each text's {n_positions} labels are read as one vector, for all its positions. To "
            "label positions one by one, give (start, end, label) for each."
        )
    label_index = corpus.labels.first_label[number]
    return LabelledPositions(np.arange(n_labelled), np.full(n_labelled, label_index))
