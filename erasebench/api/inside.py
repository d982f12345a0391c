"""Erase inside a model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone
from torch import nn

from erasebench import registry
from erasebench.contracts.batches import erase
from erasebench.contracts.dataset import Data
from erasebench.contracts.edits import ORACLE, stays_in_space, way_back
from erasebench.contracts.eraser import Eraser
from erasebench.errors import InputError
from erasebench.log import log
from erasebench.scrubbing.architecture import evaluating, is_causal
from erasebench.scrubbing.corpus import Corpus
from erasebench.scrubbing.gathering import gathered
from erasebench.scrubbing.layouts import layouts_of
from erasebench.scrubbing.scrubber import Fit, Scrubber
from erasebench.scrubbing.self_check import check_hooks
from erasebench.scrubbing.sites import Layer, sites_of
from erasebench.text.entries import parse_entry

# Whether an output needs a way back is told from the first, and that is fitted on the second.
_COMPARED_ROWS, _MAPPED_ROWS = 2000, 20_000


def scrub(
    model: nn.Module,
    tokenizer: Any,
    texts: Any,
    *,
    concept: Any,
    layers: Layer | Iterable[Layer],
    eraser: str | Eraser | None = None,
    skip_first: bool | None = None,
    every_token: bool = False,
    batch_size: int = 32,
    max_length: int | None = None,
) -> Scrubber:
    """Fit an eraser at each layer, on states from which the earlier ones have erased the concept.

    Args:
        tokenizer: None if `texts` are tensors, which the model then gets as its one argument.
        concept: an entry for each text: a label for all its tokens, or a list of
            `(start, end, label)`. Spans count characters, or in a tensor positions.
        layers: numbers of blocks, whose input is edited, or names of modules, whose output is.
        eraser: an entry such as "inlp:rounds=5", or an eraser, of which each layer gets a copy.
            The default is LEACE.
        skip_first: leave each text's first position alone. The default is so in a causal model,
            where that state is huge, and unlike the rest.
        every_token: a span labels all its tokens, and not just its last.
        max_length: in tokens, if not the model's limit.
    """
    sites, pattern = sites_of(model, layers), _usable(eraser)
    corpus = Corpus(model, tokenizer, texts, concept, batch_size, max_length, every_token)
    scrubber = Scrubber(model, {}, skip_first=skip_first)
    skips = scrubber.skip_first
    with evaluating(model):
        layouts = layouts_of(corpus, sites, skips_first=skips)
        check_hooks(model, sites, skip_first=skips)
        for site, layout in layouts.items():
            with scrubber, gathered(corpus, site, layout, skips_first=skips) as states:
                fitted, X = clone(pattern), states.X
                fitted.evens_scales = False  # A model's columns share one unit.
                fitted.fit(X, concept=states.concept)
                back, sample = None, _sample(X, _COMPARED_ROWS)
                if not stays_in_space(fitted, sample, erase(fitted, sample)):
                    log.info(f"At {site}, a ridge regression maps {fitted.name}'s output back.")
                    back = way_back(sample := _sample(X, _MAPPED_ROWS), erase(fitted, sample))
            scrubber._add(Fit(site, fitted, back, layout.vector_axis))
    return scrubber


def hidden_states(
    model: nn.Module,
    tokenizer: Any,
    texts: Any,
    *,
    concept: Any,
    layer: Layer,
    skip_first: bool | None = None,
    every_token: bool = False,
    batch_size: int = 32,
    max_length: int | None = None,
) -> Data:
    """The labelled states at one layer, in the order of the texts. The arguments are `scrub`'s.

    The result has `X`, the labels in `concepts["concept"]`, and each row's text number in `groups`.
    """
    [site] = sites_of(model, [layer])
    corpus = Corpus(model, tokenizer, texts, concept, batch_size, max_length, every_token)
    skips = is_causal(model) if skip_first is None else skip_first
    with evaluating(model):
        layout = layouts_of(corpus, [site], skips_first=skips)[site]
        with gathered(corpus, site, layout, skips_first=skips) as states:
            order = np.argsort(states.texts, kind="stable")
            X = np.asarray(states.X[order])
    return Data(X, {"concept": states.concept[order]}, groups=states.texts[order])


def _usable(eraser: str | Eraser | None) -> Eraser:
    eraser = registry.usual_eraser() if eraser is None else eraser
    if isinstance(eraser, str):
        entry = parse_entry(eraser)
        eraser = registry.eraser(entry.name, **entry.parameters)
    if not isinstance(eraser, Eraser):
        raise InputError(f"eraser must be a name such as 'leace', or an Eraser, not {eraser!r}.")
    if eraser.needs_concept or eraser.needs_task:
        why = ORACLE if eraser.needs_concept else "It fits on task labels, and there are none."
        raise InputError(f"{eraser.name} cannot scrub. {why} Choose another eraser.")
    return eraser


def _sample(X: Any, count: int) -> Any:
    return np.asarray(X[np.sort(np.random.default_rng(0).permutation(len(X))[:count])])
