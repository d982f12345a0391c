"""Try a scrubber's hooks on a few tokens, so that an unknown architecture fails loudly.

A scrubber's hooks edit a model's hidden states at *sites*, the inputs or outputs of its modules.
With `skip_first`, they leave each text's first position unedited.

A causal model must have the same tokens edited whether or not it generates with a cache. The check
runs a short padded prompt in each way, with a test edit that writes NaN. It notes which vectors
became NaN, and puts the real ones back before the model goes on. Comparing logits instead would
make the check depend on the model's precision.
"""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from erasebench.errors import InputError, describe
from erasebench.log import silence_library
from erasebench.scrubbing.architecture import (
    can_generate,
    evaluation_mode,
    find_language_model,
    input_device,
    is_causal,
    is_encoder_decoder,
    is_in_non_text_part,
)
from erasebench.scrubbing.caches import CACHE_NAMES
from erasebench.scrubbing.edit_hooks import Edit, EditHooks
from erasebench.scrubbing.sites import Site

# The prompt is one text, since RWKV's cache serves no more. Any vocabulary has these tokens.
_PAD_TOKEN = 0
_N_PADDED = 2
_PROMPT = [_PAD_TOKEN] * _N_PADDED + [1, 2, 3, 2, 1]

_CacheKind = Literal["none", "default", "static"]
# The arguments of `generate` that choose each kind of cache.
_CACHE_ARGUMENTS: dict[_CacheKind, dict[str, object]] = {
    "none": {"use_cache": False, "cache_implementation": None},
    "default": {"use_cache": True},
    "static": {"use_cache": True, "cache_implementation": "static"},
}

# For each site that ran in one forward pass, whether each of its vectors was edited.
_EditedVectors = dict[Site, list[bool]]


class _ModelFailed(Exception):
    """The model raised on unedited states, so it would fail in this way without a scrubber too."""


def check_hooks(model: nn.Module, sites: Collection[Site], *, skip_first: bool) -> None:
    """Raise unless the same tokens are edited at the sites with the model's caches as without.

    Only language models of `transformers` are checked, if they are causal or `skip_first` is set.
    """
    sites = [site for site in sites if not is_in_non_text_part(model, site.name)]
    language_model = find_language_model(model)
    if not sites or language_model is None or is_encoder_decoder(model):
        return
    if not (skip_first or is_causal(model)):
        return

    record = partial(_record_edits, model, language_model, sites, skip_first=skip_first)
    # Remarks on calls that the user has not made would confuse.
    with evaluation_mode(model), torch.random.fork_rng(devices=[]), silence_library("transformers"):
        try:
            uncached_passes = record(cache="none")
        except _ModelFailed as failure:
            if skip_first and can_generate(language_model):
                raise InputError(
                    f"The model cannot generate from a few tokens ({failure}), so the scrubber "
                    "cannot check that it finds a text's first position. Give skip_first=False, "
                    "and every position is edited."
                ) from failure
            return
        for cache in ("default", "static"):
            try:
                passes = record(cache=cache)
            except _ModelFailed:  # Then the user cannot use this kind of cache either.
                continue
            if len(passes) > 1:
                _require_same_edits(uncached_passes[0], prompt=passes[0], next_step=passes[-1])


def _require_same_edits(
    uncached: _EditedVectors, *, prompt: _EditedVectors, next_step: _EditedVectors
) -> None:
    """Raise unless a run with a cache edited the same prompt tokens, and also the new token.

    `uncached` is the pass over the prompt without a cache. `prompt` and `next_step` are the passes
    with a cache: over the prompt, and for the token that follows it.
    """
    for site, expected in uncached.items():
        if site not in prompt or site not in next_step:
            raise InputError(
                f"With its cache, the model does not call {site.name} for every token, so some "
                "would not be edited. Name a module around it, or a block's number."
            )
        # The states of the padding affect nothing, so they are not compared.
        n_padded = len(expected) * _N_PADDED // len(_PROMPT)
        is_prompt_alike = prompt[site][n_padded:] == expected[n_padded:]
        new_token = next_step[site]
        # A model that ignores its cache reads the prompt again before the new token.
        if len(new_token) > len(expected):
            new_token = new_token[len(expected) :]
        if not (is_prompt_alike and all(new_token)):
            raise InputError(
                f"With this model's cache, a text's first position cannot be told from a new token "
                f"at {site}. Give skip_first=False, and every position is edited."
            )


def _record_edits(
    model: nn.Module,
    language_model: nn.Module,
    sites: Collection[Site],
    *,
    skip_first: bool,
    cache: _CacheKind,
) -> list[_EditedVectors]:
    """Run the prompt under the test edit, and return which vectors each forward pass edited.

    `language_model` is the part of `model` that is called. Raise `_ModelFailed` if it raises.
    """
    finished_passes: list[_EditedVectors] = []
    current_pass: _EditedVectors = {}
    unedited_states: dict[Site, Tensor] = {}
    write_nan = Edit(partial(torch.full_like, fill_value=torch.nan))
    edit_hooks = EditHooks(model, dict.fromkeys(sites, write_nan), skip_first=skip_first)

    def keep_unedited(site: Site, states: Tensor) -> Tensor:
        """Remember the states as they are before the test edit."""
        unedited_states[site] = states
        return states

    def note_and_undo(site: Site, states: Tensor) -> Tensor:
        """Note which vectors the test edit has turned into NaN, and return the unedited ones."""
        is_edited = states.isnan().all(dim=edit_hooks.vector_axes[site])
        current_pass.setdefault(site, []).extend(is_edited.flatten().tolist())
        return unedited_states.pop(site)

    def end_pass() -> None:
        """Close the record of one forward pass."""
        finished_passes.append(current_pass.copy())
        current_pass.clear()

    # Hooks run in the order in which they are registered.
    with ExitStack() as stack:
        for site in sites:
            stack.enter_context(site.register_hook(model, partial(keep_unedited, site)))
        edit_hooks.start()
        stack.callback(edit_hooks.stop)
        for site in sites:
            stack.enter_context(site.register_hook(model, partial(note_and_undo, site)))
        try:
            tokens = torch.tensor([_PROMPT], device=input_device(language_model))
            if can_generate(language_model):
                _run_with_generate(language_model, tokens, cache, end_pass)
            else:
                _run_with_forward(language_model, tokens, cache, end_pass)
        except InputError:
            raise
        except Exception as error:
            raise _ModelFailed(describe(error)) from error
    return finished_passes


def _run_with_generate(
    model: Any, tokens: Tensor, cache: _CacheKind, after_pass: Callable[[], None]
) -> None:
    """Have the model's `generate` read the tokens, and with a cache one more token."""

    def process_logits(_tokens: Tensor, logits: Tensor) -> Tensor:
        """Report that a forward pass is over, and leave its logits as they are."""
        after_pass()
        return logits

    model.generate(
        input_ids=tokens,
        logits_processor=[process_logits],
        max_new_tokens=1 if cache == "none" else 2,
        # These override whatever the model's own settings for generation say.
        do_sample=False,
        num_beams=1,
        num_return_sequences=1,
        prefill_chunk_size=None,
        stop_strings=None,
        prompt_lookup_num_tokens=None,
        disable_compile=True,
        # From these two, `generate` makes the mask of the padding for a model that takes one.
        pad_token_id=_PAD_TOKEN,
        eos_token_id=None,
        **_CACHE_ARGUMENTS[cache],
    )


def _run_with_forward(
    model: nn.Module, tokens: Tensor, cache: _CacheKind, after_pass: Callable[[], None]
) -> None:
    """Call a model that cannot generate on the tokens, and if it returns a cache on one more."""
    use_cache = cache != "none"
    output = model(input_ids=tokens, use_cache=use_cache, return_dict=True)
    after_pass()
    caches = {name: output[name] for name in CACHE_NAMES if name in output}
    if use_cache and caches:
        model(input_ids=tokens[:, -1:], use_cache=True, **caches)
        after_pass()
