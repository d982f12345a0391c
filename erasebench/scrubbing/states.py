"""Run a model over a corpus, and keep one site's labelled states in a file."""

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
from erasebench.scrubbing.architecture import virtual_tokens
from erasebench.scrubbing.corpus import Batch, Corpus
from erasebench.scrubbing.layouts import StateLayout, wrong_shape
from erasebench.scrubbing.sites import Site


class LabelledStates(NamedTuple):
    X: Array
    concept: Concept
    #: The number of each row's text.
    text_numbers: Array


class _Reached(BaseException):
    """Ends a pass at the site, since later layers are not needed."""


@contextmanager
def collect_states(
    corpus: Corpus, site: Site, layout: StateLayout, *, skip_first: bool
) -> Iterator[LabelledStates]:
    """`X` maps a file, so memory does not grow with the corpus."""
    require_writable(cache_folder())  # The temporary folder may be in memory.
    labels, texts, known, width = [], [], corpus.concept.known, 0
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for batch in corpus:
            found = layout.in_order(_states_at(site, corpus.model, batch))
            states = _by_position(found, batch, site, virtual_tokens(corpus.model))
            for place, number in enumerate(batch.texts):
                positions, own = _labelled(corpus, batch, place, states.shape[1], site)
                kept = known[own]
                is_pooled = states.shape[1] == 1 and not (
                    batch.lengths and batch.lengths[place] == 1
                )
                if skip_first and not is_pooled:
                    kept &= positions > 0
                file.write(states[place, positions[kept]].tobytes())
                labels.append(own[kept])
                texts.append(np.full(kept.sum(), number))
                width = states.shape[2]
        if not (count := sum(map(len, labels))):
            first = " The first position is left alone." if skip_first else ""
            raise InputError(f"No position has a label.{first} Give more texts, or more labels.")
        if skipped := _only_at_first(corpus, labels) if skip_first else 0:
            warn(
                f"Labels on a text's first token are not used, and {skipped:,} are nowhere else. "
                "Put a word or the tokenizer's start token before each text."
            )
        file.flush()
        X = np.memmap(file, np.float32, "r", shape=(count, width))
        yield LabelledStates(X, corpus.concept[np.concatenate(labels)], np.concatenate(texts))


def _only_at_first(corpus: Corpus, used: list[Array]) -> int:
    return int(corpus.concept.known.sum()) - len(np.unique(np.concatenate(used)))


def _states_at(site: Site, model: nn.Module, batch: Batch) -> Tensor:
    def stop(states: Tensor) -> Tensor:
        raise _Reached(states)

    try:
        with site.hook(model, stop):
            model(*batch.positional, **batch.named)
    except _Reached as reached:
        states: Tensor = reached.args[0]
        return states
    raise InputError(f"For some texts the model never calls {site.name}. Choose another layer.")


def _by_position(states: Tensor, batch: Batch, site: Site, virtual: int) -> Array:
    """Texts × positions × columns. Pooled states have one position."""
    if batch.lengths and states.shape[1:-1] == (virtual + batch.named["input_ids"].shape[1],):
        states = states[:, virtual:]  # Those of a learned prompt belong to no text.
    count, rows = len(batch.texts), states.shape[:-1].numel()
    tokens = batch.named["input_ids"].numel() if batch.lengths else rows
    if rows not in (count, tokens) or rows % count or len(states) not in (count, rows):
        raise wrong_shape(site, count, states.shape)
    if states.shape[-1] > MOST_COLUMNS:
        raise InputError(
            f"At {site}, states have {states.shape[-1]:,} columns, and the limit is "
            f"{MOST_COLUMNS:,}. Choose a hidden layer."
        )
    return to_numpy(states.float()).reshape(count, -1, states.shape[-1])


def _labelled(
    corpus: Corpus, batch: Batch, place: int, size: int, site: Site
) -> tuple[Array, Array]:
    """Of one text: positions, and the number of each one's label."""
    if (number := batch.texts[place]) not in batch.spans:
        count = min(batch.lengths[place], size) if batch.lengths else size
        if place == 0 and corpus.concept.values.shape[1:] == (size,) == (count,):
            warn(
                f"Each text's {size} labels are read as one vector, for all its positions. To "
                "label positions one by one, give (start, end, label) for each."
            )
        return np.arange(count), np.full(count, corpus.starts[number])
    positions, labels = (np.array(numbers, int) for numbers in batch.spans[number])
    if (positions >= size).any():
        raise InputError(f"At {site} there is no state for each position. Give no spans.")
    return positions, labels
