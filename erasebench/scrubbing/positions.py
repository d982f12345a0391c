"""Read from a model's arguments which of its states are at a text's first position."""

import inspect
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

import torch
from torch import Tensor, nn

from erasebench.errors import InputError

# Models differ in what they call their memory of earlier tokens.
CACHE_NAMES = (
    "cache",
    "cache_params",
    "inference_params",
    "kv_cache",
    "mems",
    "past",
    "past_buckets_states",
    "past_key_values",
    "state",
)
# What a cache raises when a question does not apply to its sort.
_UNANSWERED = (AttributeError, IndexError, TypeError, ValueError)
_WAY_OUT = "Give skip_first=False, and every position is edited."


class FirstPositions(NamedTuple):
    """With padding on the left it is not column 0, and with a cache it may be in no later call."""

    #: For each text of the call, whether a token is its first. None if the call has no tokens.
    mask: Tensor | None = None
    #: Whether the call goes on from an earlier one. None if its arguments do not tell.
    is_continued: bool | None = None
    #: Whether the model was asked to compute logits for its last positions only.
    keeps_last: bool = False

    def among(self, states: Tensor, where: str) -> Tensor:
        """Return True for the first positions, in a shape that broadcasts to the states."""
        mask = self.mask
        if mask is None:
            if states.ndim < 3:  # They are pooled.
                return states.new_zeros((), dtype=torch.bool)
            mask = _first_column(states, self.is_continued)
        if mask.shape[1] == 1 and self.is_continued is None:
            raise InputError(
                f"At {where} there is one position, and the model's arguments do not tell whether "
                f"it begins a text or continues one. {_WAY_OUT}"
            )
        mask, axes = mask.to(states.device), tuple(states.shape[:-1])
        if axes[:2] == mask.shape:
            return mask.reshape(*mask.shape, *[1] * (states.ndim - 2))
        if axes == (mask.numel(),):
            return mask.reshape(-1, 1)
        if self.keeps_last and len(axes) == 2 and axes[0] == len(mask) and axes[1] < mask.shape[1]:
            return mask[:, -axes[1] :, None]
        if axes in ((len(mask),), (len(mask), 1)):  # They are pooled.
            return mask.new_zeros(())
        raise InputError(
            f"At {where}, tokens of the shape {tuple(mask.shape)} give states of the shape "
            f"{tuple(states.shape)}, so their first positions cannot be found. {_WAY_OUT}"
        )


def first_positions(module: nn.Module, positional: Any, named: dict[str, Any]) -> FirstPositions:
    """Read the arguments of a call. That must precede the call, which fills its cache."""
    signature = inspect.signature(module.forward)
    with suppress(TypeError):  # The call itself will say what is wrong.
        named = signature.bind_partial(*positional).arguments | named
    cache = _first_given(named, *CACHE_NAMES)
    is_continued = _holds_tokens(cache)
    declares_cache = any(name in signature.parameters for name in CACHE_NAMES)
    if cache is None and not (declares_cache or hasattr(module, "can_generate")):
        is_continued = None  # It may keep a cache of its own.

    tokens = _first_given(named, "input_ids", "inputs_embeds")
    if tokens is None:
        tokens = next(filter(_are_token_ids, named.values()), None)
    if not isinstance(tokens, Tensor) or tokens.ndim < 2:
        return FirstPositions(None, is_continued)

    count = tokens.shape[1]
    attention, places = named.get("attention_mask"), named.get("position_ids")
    if isinstance(attention, dict):  # It has one for each sort of layer, and some are no masks.
        attention = next((mask for mask in attention.values() if _has_axes(mask, 4)), None)
    # A continued call's mask says nothing of the text's start unless it covers the cache too.
    if _has_axes(attention, 2) and attention.shape[1] >= count + int(bool(is_continued)):
        mask = _from_padding(attention, count, cache)
        is_continued = bool(is_continued)
    elif _has_axes(attention, 4) and attention.shape[2] == count and not is_continued:
        mask = _from_visibility(attention)
    elif _has_axes(places, 2) and places.shape[1] == count and (places == 0).any():
        mask = places == 0
        is_continued = bool(is_continued)
    else:
        mask = _first_column(tokens, is_continued)
    keeps_last = isinstance(named.get("logits_to_keep"), int)
    return FirstPositions(mask.expand(tokens.shape[:2]), is_continued, keeps_last)


def _from_padding(attention: Tensor, count: int, cache: Any) -> Tensor:
    is_token = attention != 0
    is_first = is_token & (is_token.cumsum(dim=1) == 1)
    cached = _cached_tokens(cache)
    # A static cache's mask has room for later tokens, so the call's columns are not the last.
    is_counted = cache is not None and (cached > 0 or _holds_tokens(cache) is False)
    if is_counted and cached + count <= is_first.shape[1]:
        return is_first[:, cached : cached + count]
    return is_first[:, -count:]


def _from_visibility(attention: Tensor) -> Tensor:
    """A text's first token sees itself, and no earlier one."""
    square = attention[:, 0, :, : attention.shape[2]]
    # A mask of floats is added to the attention's scores, so it hides with a huge negative number.
    sees = square > -1e3 if square.is_floating_point() else square != 0
    return sees.diagonal(dim1=1, dim2=2) & ~sees.tril(-1).any(dim=2)


def _first_column(tokens: Tensor, is_continued: bool | None) -> Tensor:
    mask = tokens.new_zeros(tokens.shape[:2], dtype=torch.bool)
    mask[:, :1] = not is_continued
    return mask


def _holds_tokens(cache: Any) -> bool | None:
    """Return None for a cache of an unknown sort."""
    if cache is None:
        return False
    if isinstance(cache, Tensor):
        return bool(cache.any())
    if isinstance(cache, list | tuple):
        answers = [_holds_tokens(part) for part in cache]
        if not any(answers) and None in answers:
            return None
        return any(answers)
    if hasattr(cache, "seqlen_offset"):
        return bool(cache.seqlen_offset)
    if hasattr(cache, "get_seq_length"):
        with suppress(*_UNANSWERED):  # Only a cache with recurrent layers knows.
            if cache.has_previous_state():
                return True
        return _cached_tokens(cache) > 0
    return None


def _cached_tokens(cache: Any) -> int:
    """Ask every layer, since recurrent ones do not count their tokens."""
    counts = [0]
    for part in [cache, *getattr(cache, "layers", [])]:
        with suppress(*_UNANSWERED):
            counts.append(int(part.get_seq_length()))
    return max(counts)


def _first_given(named: dict[str, Any], *names: str) -> Any:
    return next((named[name] for name in names if named.get(name) is not None), None)


def _has_axes(value: Any, count: int) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.ndim == count


def _are_token_ids(value: Any) -> bool:
    return _has_axes(value, 2) and value.dtype in (torch.int32, torch.int64)
