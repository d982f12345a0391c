"""The public functions that erase a concept inside a model, and that read its hidden states.

To *scrub* a model is to edit its hidden states with fitted erasers while it runs. A *site* is a
point in the model whose states are edited, and its *layout* says which axis of the states holds the
vectors.
"""

from collections.abc import Iterable

import numpy as np
from sklearn.base import clone
from torch import nn

from erasebench import registry
from erasebench.arrays import Array
from erasebench.contracts.batches import erase
from erasebench.contracts.dataset import Data
from erasebench.contracts.edits import ORACLE_REASON, WayBack, fit_way_back, stays_in_space
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.training_rows import skip_wild_value_check
from erasebench.errors import InputError
from erasebench.log import log
from erasebench.scrubbing.architecture import evaluation_mode, is_causal
from erasebench.scrubbing.corpus import Corpus, Examples, Tokenizer
from erasebench.scrubbing.labels import Labels
from erasebench.scrubbing.layouts import find_layouts
from erasebench.scrubbing.scrubber import FittedSite, Scrubber
from erasebench.scrubbing.self_check import check_hooks
from erasebench.scrubbing.sites import Layer, Site, find_sites
from erasebench.scrubbing.states import LabelledStates, collect_states

# How many rows decide whether an eraser's output is in the space of its input.
_ROWS_TO_COMPARE_SPACES = 2000
# How many rows the map back into that space is fitted on.
_ROWS_TO_FIT_WAY_BACK = 20_000


def scrub(
    model: nn.Module,
    tokenizer: Tokenizer | None,
    texts: Examples,
    *,
    concept: Labels,
    layers: Layer | Iterable[Layer],
    eraser: str | Eraser | None = None,
    skip_first: bool | None = None,
    every_token: bool = False,
    batch_size: int = 32,
    max_length: int | None = None,
) -> Scrubber:
    """Fit an eraser at each layer, on states from which the earlier ones have erased the concept.

    Args:
        model: any torch module.
        tokenizer: the model's tokenizer, or None if `texts` are tensors.
        texts: a list of texts; or tensors, which the model then gets as its one argument.
        concept: an entry for each text: a label for all its tokens, or a list of spans
            `(start, end, label)`. Spans count characters, or in a tensor positions.
        layers: numbers of blocks, whose input is edited, or names of modules, whose output is.
        eraser: a name with settings, such as "inlp:rounds=5", or an eraser, of which each layer
            gets a copy. The default is LEACE.
        skip_first: whether to leave each text's first position alone. By default, that is done in
            a causal model, where that state is huge, and unlike the rest.
        every_token: whether a span labels all its tokens, and not just its last.
        batch_size: how many texts the model gets at a time.
        max_length: the most tokens to read of each text. The default is the model's limit.

    Returns:
        A scrubber, which edits the model inside `with scrubber:`.
    """
    sites = find_sites(model, layers)
    unfitted = _choose_eraser(eraser)
    corpus = Corpus(
        model,
        tokenizer,
        texts,
        concept,
        batch_size=batch_size,
        max_length=max_length,
        every_token=every_token,
    )
    scrubber = Scrubber(model, {}, skip_first=skip_first)  # It starts with no fitted site.
    skip_first = scrubber.skip_first  # The scrubber has replaced None by the model's default.
    with evaluation_mode(model):
        layouts = find_layouts(corpus, sites, skip_first=skip_first)
        check_hooks(model, sites, skip_first=skip_first)
        for site, layout in layouts.items():  # They come in the order in which the model runs.
            with scrubber, collect_states(corpus, site, layout, skip_first=skip_first) as states:
                fitted = _fit_copy(unfitted, states)
                map_back = _fit_way_back(fitted, states.X, site)
            scrubber._add_fitted_site(FittedSite(site, fitted, map_back, layout.vector_axis))
    return scrubber


def hidden_states(
    model: nn.Module,
    tokenizer: Tokenizer | None,
    texts: Examples,
    *,
    concept: Labels,
    layer: Layer,
    skip_first: bool | None = None,
    every_token: bool = False,
    batch_size: int = 32,
    max_length: int | None = None,
) -> Data:
    """Return the labelled hidden states at one layer, in the order of the texts.

    The arguments are those of `scrub`. The result has the states in `X`, their labels in
    `concepts["concept"]`, and the number of each row's text in `groups`.
    """
    [site] = find_sites(model, [layer])
    corpus = Corpus(
        model,
        tokenizer,
        texts,
        concept,
        batch_size=batch_size,
        max_length=max_length,
        every_token=every_token,
    )
    if skip_first is None:
        skip_first = is_causal(model)
    with evaluation_mode(model):
        layout = find_layouts(corpus, [site], skip_first=skip_first)[site]
        with collect_states(corpus, site, layout, skip_first=skip_first) as states:
            order = np.argsort(states.text_numbers, kind="stable")
            X = np.asarray(states.X[order])
    return Data(X, {"concept": states.concept[order]}, groups=states.text_numbers[order])


def _choose_eraser(eraser: str | Eraser | None) -> Eraser:
    """Return the eraser that `scrub`'s argument names. Refuse one that needs further labels."""
    if eraser is None:
        eraser = registry.usual_eraser()
    if isinstance(eraser, str):
        eraser = registry.eraser(eraser)
    if not isinstance(eraser, Eraser):
        raise InputError(f"eraser must be a name such as 'leace', or an Eraser, not {eraser!r}.")
    if eraser.needs_concept or eraser.needs_task:
        reason = (
            ORACLE_REASON if eraser.needs_concept else "It fits on task labels, and there are none."
        )
        raise InputError(f"{eraser.name} cannot scrub. {reason} Choose another eraser.")
    return eraser


def _fit_copy(unfitted: Eraser, states: LabelledStates) -> Eraser:
    """Return a copy of the eraser that is fitted on the hidden states."""
    eraser: Eraser = clone(unfitted)
    # A model's columns share one unit, so they need no rescaling.
    eraser.evens_scales = False
    with skip_wild_value_check():  # The huge values in a model's states are real.
        eraser.fit(states.X, concept=states.concept)
    return eraser


def _fit_way_back(eraser: Eraser, X: Array, site: Site) -> WayBack | None:
    """Fit a linear map from the eraser's output back to `X`, so that the next layer can read it.

    Return None if the output is in the space of `X` already.
    """
    sample = _sample_rows(X, _ROWS_TO_COMPARE_SPACES)
    if stays_in_space(eraser, sample, erase(eraser, sample)):
        return None
    log.info(f"At {site}, a ridge regression maps {eraser.name}'s output back.")
    sample = _sample_rows(X, _ROWS_TO_FIT_WAY_BACK)
    return fit_way_back(sample, erase(eraser, sample))


def _sample_rows(X: Array, count: int) -> Array:
    """Return at most `count` random rows of `X`, in their order, with a fixed seed."""
    rows = np.random.default_rng(0).permutation(len(X))[:count]
    return np.asarray(X[np.sort(rows)])
