"""Try a scrubber's hooks on a few tokens, so that an unknown architecture fails loudly."""

import logging
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from erasebench.errors import InputError, describe
from erasebench.scrubbing.architecture import (
    evaluation_mode,
    generates,
    input_device,
    is_causal,
    is_encoder_decoder,
    language_model_in,
    reads_no_text,
)
from erasebench.scrubbing.edit_hooks import Edit, EditHooks
from erasebench.scrubbing.positions import CACHE_NAMES
from erasebench.scrubbing.sites import Site

# It is one text, since RWKV's cache serves no more. Even a toy's vocabulary has these tokens.
_PAD, _PADDING = 0, 2
_PROMPT = [*[_PAD] * _PADDING, 1, 2, 3, 2, 1]
_NO_CACHE = {"use_cache": False, "cache_implementation": None}
_CACHES = ({"use_cache": True}, {"use_cache": True, "cache_implementation": "static"})

#: For each site that ran in a pass, whether each of its vectors was edited.
Marks = dict[Site, list[bool]]


class _CannotRun(Exception):
    """The model failed on states that were its own, so it fails without a scrubber too."""


def check_hooks(model: nn.Module, sites: Collection[Site], *, skip_first: bool) -> None:
    """Raise unless the same tokens are edited with the model's cache as without it.

    This notes which vectors are edited. Comparing logits would depend on the model's precision.
    """
    sites = [site for site in sites if not reads_no_text(model, site.name)]
    reader = language_model_in(model)
    if not sites or reader is None or is_encoder_decoder(model):
        return
    if not (skip_first or is_causal(model)):
        return
    with evaluation_mode(model), torch.random.fork_rng(devices=[]), _quiet():
        try:
            uncached = _marks(model, sites, skip_first, _NO_CACHE)
        except _CannotRun as failure:
            if skip_first and generates(reader):
                raise InputError(
                    f"The model cannot generate from a few tokens ({failure}), so the scrubber "
                    "cannot check that it finds a text's first position. Give skip_first=False, "
                    "and every position is edited."
                ) from failure
            return
        for cache in _CACHES:
            with suppress(_CannotRun):  # Then nobody can use this cache.
                cached = _marks(model, sites, skip_first, cache)
                if len(cached) > 1:
                    _compare(uncached[0], cached[0], cached[-1])


def _compare(uncached: Marks, prompt: Marks, step: Marks) -> None:
    for site, expected in uncached.items():
        if site not in prompt or site not in step:
            raise InputError(
                f"With its cache, the model does not call {site.name} for every token, so some "
                "would not be edited. Name a module around it, or a block's number."
            )
        padding = len(expected) * _PADDING // len(_PROMPT)  # Its states matter to nothing.
        # A model that ignores `use_cache` reads the prompt again before the new token.
        new_token = step[site][len(expected) :] or step[site]
        if prompt[site][padding:] != expected[padding:] or not all(new_token):
            raise InputError(
                f"With this model's cache, a text's first position cannot be told from a new token "
                f"at {site}. Give skip_first=False, and every position is edited."
            )


def _marks(
    model: nn.Module, sites: Collection[Site], skip_first: bool, cache: Mapping[str, Any]
) -> list[Marks]:
    """Return those of each pass. The edit writes NaN, and is undone before the model goes on."""
    passes: list[Marks] = [{}]
    originals: dict[Site, Tensor] = {}

    def remember(site: Site, states: Tensor) -> Tensor:
        originals[site] = states
        return states

    def note_and_undo(site: Site, states: Tensor) -> Tensor:
        is_edited = states.isnan().all(dim=editing.axes[site])
        passes[-1].setdefault(site, []).extend(is_edited.flatten().tolist())
        return originals.pop(site)

    edits = dict.fromkeys(sites, Edit(partial(torch.full_like, fill_value=torch.nan)))
    editing = EditHooks(model, edits, skip_first=skip_first)
    with ExitStack() as hooks:
        for site in sites:
            hooks.enter_context(site.hook(model, partial(remember, site)))
        editing.start()
        hooks.callback(editing.stop)
        for site in sites:
            hooks.enter_context(site.hook(model, partial(note_and_undo, site)))
        try:
            _run_prompt(language_model_in(model), lambda: passes.append({}), cache)
        except InputError:
            raise
        except Exception as error:
            raise _CannotRun(describe(error)) from error
    return passes[:-1]


def _run_prompt(model: Any, after_pass: Callable[[], None], cache: Mapping[str, Any]) -> None:
    """Run a few tokens, and with the cache one more."""
    use_cache = cache["use_cache"]
    tokens = torch.tensor([_PROMPT], device=input_device(model))
    if not generates(model):
        output = model(input_ids=tokens, use_cache=use_cache, return_dict=True)
        after_pass()
        caches = {name: output[name] for name in CACHE_NAMES if name in output}
        if use_cache and caches:
            model(input_ids=tokens[:, -1:], use_cache=True, **caches)
            after_pass()
        return

    def note_step(_: Tensor, scores: Tensor) -> Tensor:
        after_pass()
        return scores

    # These override whatever the model's own settings for generation say.
    steps = 2 if use_cache else 1
    options: dict[str, Any] = {"max_new_tokens": steps, "do_sample": False}
    options |= {"num_beams": 1, "num_return_sequences": 1, "prefill_chunk_size": None}
    options |= {"stop_strings": None, "prompt_lookup_num_tokens": None, "disable_compile": True}
    # From these two, `generate` makes the mask of the padding for a model that takes one.
    options |= {"pad_token_id": _PAD, "eos_token_id": None}
    model.generate(input_ids=tokens, logits_processor=[note_step], **options, **cache)


@contextmanager
def _quiet() -> Iterator[None]:
    """Remarks on calls that the user has not made would only confuse."""
    logger = logging.getLogger("transformers")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
