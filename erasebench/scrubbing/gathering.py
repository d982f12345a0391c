"""Run a model over a corpus, and keep one site's labelled states in a file."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from erasebench.arrays import Array, to_numpy
from erasebench.contracts.concept import Concept
from erasebench.downloads.folders import cache_folder
from erasebench.errors import InputError
from erasebench.files import require_writable
from erasebench.limits import MOST_COLUMNS
from erasebench.log import warn
from erasebench.scrubbing.corpus import Batch, Corpus
from erasebench.scrubbing.sites import Site


class States(NamedTuple):
    X: Array
    concept: Concept
    #: The number of each row's text.
    texts: Array


class _Reached(BaseException):
    """Ends a pass at the site, since later layers are not needed."""


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Without dropout or gradients, and afterwards as it was."""
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def in_running_order(corpus: Corpus, sites: Sequence[Site]) -> list[Site]:
    met: dict[Site, None] = {}

    def note(site: Site, states: Tensor) -> Tensor:
        if site in met:
            raise InputError(
                f"The model calls {site.name} more than once, and one eraser cannot fit all those "
                "places. Name a module that it calls once."
            )
        met[site] = None
        return states

    with ExitStack() as hooks:
        for site in sites:
            hooks.enter_context(site.hook(corpus.model, lambda e, site=site: note(site, e)))  # type: ignore[misc]
        for batch in islice(corpus, 1):
            corpus.model(*batch.positional, **batch.named)
            for idle in (site for site in sites if site not in met):
                raise InputError(f"The model never calls {idle.name}. Name a module inside it.")
    return [*met] or [*sites]


@contextmanager
def gathered(corpus: Corpus, site: Site, *, skips_first: bool) -> Iterator[States]:
    """`X` maps a file, so memory does not grow with the corpus."""
    require_writable(cache_folder())  # The temporary folder may be in memory.
    labels, texts, known, width = [], [], corpus.concept.known, 0
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for batch in corpus:
            states = _by_position(_states_at(site, corpus.model, batch), batch, site)
            for place, number in enumerate(batch.texts):
                positions, own = _labelled(corpus, batch, place, states.shape[1], site)
                kept = known[own] & (positions >= (skips_first and states.shape[1] > 1))
                kept &= not (skips_first and batch.lengths and batch.lengths[place] == 1)
                file.write(states[place, positions[kept]].tobytes())
                labels.append(own[kept])
                texts.append(np.full(kept.sum(), number))
                width = states.shape[2]
        if not (count := sum(map(len, labels))):
            first = " The first position is left alone." * skips_first
            raise InputError(f"No position has a label.{first} Give more texts, or more labels.")
        if skipped := _only_at_first(corpus, labels) if skips_first else 0:
            warn(
                f"Labels on a text's first token are not used, and {skipped:,} are nowhere else. "
                "Put a word or the tokenizer's start token before each text."
            )
        file.flush()
        X = np.memmap(file, np.float32, "r", shape=(count, width))
        yield States(X, corpus.concept[np.concatenate(labels)], np.concatenate(texts))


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


def _by_position(states: Tensor, batch: Batch, site: Site) -> Array:
    """Texts × positions × columns. Pooled states have one position."""
    count, rows = len(batch.texts), states.shape[:-1].numel()
    tokens = batch.named["input_ids"].numel() if batch.lengths else rows
    if rows not in (count, tokens) or rows % count or len(states) not in (count, rows):
        raise InputError(
            f"At {site}, {count} texts give states of the shape {tuple(states.shape)}. Choose a "
            "layer with a vector for each text or token, and the texts along the first axis."
        )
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
    positions, labels = (np.array(each, int) for each in batch.spans[number])
    if (positions >= size).any():
        raise InputError(f"At {site} there is no state for each position. Give no spans.")
    return positions, labels
