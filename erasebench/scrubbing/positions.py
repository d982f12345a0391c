"""Read from a model's arguments which of its hidden states are at a text's first position.

In a causal model that state is huge and unlike the rest, so it is left unedited. It is not always
in the first column of a batch. A text may be padded on the left, or packed into a row with other
texts. And a call that continues from a cache of earlier tokens may hold no first position at all.
"""

import inspect
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

import torch
from torch import Tensor, nn

from erasebench.errors import InputError
from erasebench.scrubbing.caches import CACHE_NAMES, cache_holds_tokens, count_cached_tokens

# A mask of floats is added to the attention's scores. It hides a token with a number below this.
_HIDDEN_BELOW = -1e3
_ADVICE = "Give skip_first=False, and every position is edited."


class FirstPositions(NamedTuple):
    """What the arguments of one call of a model tell about the first positions of its texts."""

    #: Of the shape texts × tokens, and True at each first token. None if the call has no tokens.
    token_mask: Tensor | None = None
    #: Whether the call continues an earlier one. None if its arguments do not tell.
    is_continued: bool | None = None
    #: Whether the model may compute its logits for the last positions only.
    may_keep_last_only: bool = False

    def mask_for(self, states: Tensor, site_description: str) -> Tensor:
        """Return a mask that is True at the first positions, and that broadcasts to the states.

        The states have their vectors along the last axis. Pooled states, with one vector for each
        text, have no first position. `site_description` is only used in errors.
        """
        mask = self.token_mask
        if mask is None:
            if states.ndim < 3:  # The states are pooled.
                return states.new_zeros((), dtype=torch.bool)
            mask = _mark_first_column(states, self.is_continued)
        n_texts, n_tokens = mask.shape
        if n_tokens == 1 and self.is_continued is None:
            raise InputError(
                f"At {site_description} there is one position, and the model's arguments do not "
                f"tell whether it begins a text or continues one. {_ADVICE}"
            )

        mask = mask.to(states.device)
        shape = tuple(states.shape[:-1])
        if shape[:2] == (n_texts, n_tokens):
            further_axes = [1] * (states.ndim - 2)
            return mask.reshape(n_texts, n_tokens, *further_axes)
        if shape == (n_texts * n_tokens,):  # The tokens of all texts lie along one axis.
            return mask.reshape(-1, 1)
        has_fewer_positions = len(shape) == 2 and shape[0] == n_texts and shape[1] < n_tokens
        if self.may_keep_last_only and has_fewer_positions:
            return mask[:, -shape[1] :, None]
        if shape in ((n_texts,), (n_texts, 1)):  # The states are pooled.
            return mask.new_zeros(())
        raise InputError(
            f"At {site_description}, tokens of the shape {tuple(mask.shape)} give states of the "
            f"shape {tuple(states.shape)}, so their first positions cannot be found. {_ADVICE}"
        )


def read_first_positions(
    module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> FirstPositions:
    """Find the first positions in a call of `module` with these arguments.

    This must be done before the module runs, since running adds the call's tokens to its cache.
    """
    signature = inspect.signature(module.forward)
    arguments = kwargs
    with suppress(TypeError):  # The call itself will say what is wrong with its arguments.
        arguments = signature.bind_partial(*args).arguments | kwargs

    cache = _first_given(arguments, *CACHE_NAMES)
    is_continued = cache_holds_tokens(cache)
    takes_cache = any(name in signature.parameters for name in CACHE_NAMES)
    if cache is None and not (takes_cache or hasattr(module, "can_generate")):
        is_continued = None  # The module may keep a cache of its own, which we cannot see.

    tokens = _find_tokens(arguments)
    if tokens is None:
        return FirstPositions(token_mask=None, is_continued=is_continued)

    n_tokens = tokens.shape[1]
    attention_mask = _find_attention_mask(arguments)
    position_ids = arguments.get("position_ids")
    # A continued call's padding says nothing of a text's start, unless it covers the cache too.
    least_mask_width = n_tokens + 1 if is_continued else n_tokens
    if _has_ndim(attention_mask, 2) and attention_mask.shape[1] >= least_mask_width:
        mask = _mark_first_after_padding(attention_mask, n_tokens, cache)
        is_continued = bool(is_continued)  # The mask settles the matter, so None becomes False.
    elif _has_ndim(attention_mask, 4) and attention_mask.shape[2] == n_tokens and not is_continued:
        mask = _mark_tokens_that_see_no_earlier_one(attention_mask)
    elif _has_ndim(position_ids, 2) and position_ids.shape[1] == n_tokens and 0 in position_ids:
        mask = position_ids == 0
        is_continued = bool(is_continued)  # So do the position ids.
    else:
        mask = _mark_first_column(tokens, is_continued)
    may_keep_last_only = isinstance(arguments.get("logits_to_keep"), int)
    return FirstPositions(mask.expand(tokens.shape[:2]), is_continued, may_keep_last_only)


def _find_tokens(arguments: dict[str, Any]) -> Tensor | None:
    """Return the argument that holds the token ids or their embeddings, or None."""
    tokens = _first_given(arguments, "input_ids", "inputs_embeds")
    if tokens is not None:
        return tokens if isinstance(tokens, Tensor) and tokens.ndim >= 2 else None
    for value in arguments.values():  # A model of the user's own may have any name for them.
        if _has_ndim(value, 2) and value.dtype in (torch.int32, torch.int64):
            return value
    return None


def _find_attention_mask(arguments: dict[str, Any]) -> object:
    """Return the call's attention mask, or None.

    Some models pass a dict with an entry for each sort of layer, and not every entry is a mask.
    """
    attention_mask = arguments.get("attention_mask")
    if isinstance(attention_mask, dict):
        return next((mask for mask in attention_mask.values() if _has_ndim(mask, 4)), None)
    return attention_mask


def _mark_first_after_padding(attention_mask: Tensor, n_tokens: int, cache: Any) -> Tensor:
    """Mark each text's first token that is not padding, among the `n_tokens` of this call.

    `attention_mask` is 0 for padding. It has columns for the cached tokens too.
    """
    is_token = attention_mask != 0
    is_first = is_token & (is_token.cumsum(dim=1) == 1)
    n_cached = count_cached_tokens(cache)
    knows_count = cache is not None and (n_cached > 0 or cache_holds_tokens(cache) is False)
    # A static cache's mask has room for later tokens, so the call's columns are not the last.
    if knows_count and n_cached + n_tokens <= is_first.shape[1]:
        return is_first[:, n_cached : n_cached + n_tokens]
    return is_first[:, -n_tokens:]


def _mark_tokens_that_see_no_earlier_one(attention_mask: Tensor) -> Tensor:
    """Mark each token that attends to itself and to no earlier token, and so begins a text.

    `attention_mask` has the shape texts × heads × attending tokens × attended tokens.
    """
    square = attention_mask[:, 0, :, : attention_mask.shape[2]]
    sees = square > _HIDDEN_BELOW if square.is_floating_point() else square != 0
    sees_itself = sees.diagonal(dim1=1, dim2=2)
    sees_earlier = sees.tril(-1).any(dim=2)
    return sees_itself & ~sees_earlier


def _mark_first_column(tokens: Tensor, is_continued: bool | None) -> Tensor:
    """Mark the first token of each row, or none if the call continues an earlier one."""
    mask = tokens.new_zeros(tokens.shape[:2], dtype=torch.bool)
    mask[:, :1] = not is_continued
    return mask


def _first_given(arguments: dict[str, Any], *names: str) -> Any:
    """Return the value of the first of these arguments that is not None, or else None."""
    for name in names:
        if arguments.get(name) is not None:
            return arguments[name]
    return None


def _has_ndim(value: object, ndim: int) -> TypeGuard[Tensor]:
    """Return whether the value is a tensor with `ndim` axes."""
    return isinstance(value, Tensor) and value.ndim == ndim
