"""Follow a causal model's calls, to know which of its states are at a text's first position."""

import inspect
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle


def is_causal(model: nn.Module) -> bool:
    generates = getattr(model, "can_generate", bool)()
    return not is_encoder_decoder(model) and (
        generates or any(getattr(each, "is_causal", False) for each in model.modules())
    )


def is_encoder_decoder(model: nn.Module) -> bool:
    return getattr(getattr(model, "config", None), "is_encoder_decoder", False)


class FirstPositions:
    """With padding on the left it is not column 0, and with a cache it may be in no later call."""

    def __init__(self) -> None:
        #: For each text, whether a position is its first. The last columns are the call's.
        self._known: Tensor | None = None
        self._is_continued = False

    def hook(self, model: nn.Module) -> list[RemovableHandle]:
        entries = dict.fromkeys([model, getattr(model, "base_model", model)])
        return [each.register_forward_pre_hook(self._note, with_kwargs=True) for each in entries]

    def _note(self, module: nn.Module, positional: Any, named: dict[str, Any]) -> None:
        with suppress(TypeError):  # The call itself will say what is wrong.
            named = inspect.signature(module.forward).bind_partial(*positional).arguments | named
        mask, places = named.get("attention_mask"), named.get("position_ids")
        tokens = next(
            (e for e in map(named.get, ("input_ids", "inputs_embeds")) if e is not None), None
        )
        # Versions of transformers differ in what they call the cache.
        caches = (each for each in named.values() if hasattr(each, "get_seq_length"))
        self._known, self._is_continued = None, any(each.get_seq_length() for each in caches)
        if not isinstance(tokens, Tensor) or tokens.ndim < 2:
            return
        if isinstance(mask, Tensor) and mask.ndim == 2:
            self._known = ((mask != 0) & ((mask != 0).cumsum(dim=1) == 1))[:, -tokens.shape[1] :]
        elif isinstance(places, Tensor) and places.ndim == 2:
            self._known = (places == 0).expand(tokens.shape[:2])

    def among(self, states: Tensor) -> Tensor:
        """True at first positions, in a shape that fits the states."""
        if self._known is not None and self._known.numel() == states.shape[:-1].numel():
            return self._known.to(states.device).reshape(*states.shape[:-1], 1)
        first = torch.zeros_like(states[..., :1], dtype=torch.bool)
        if states.ndim == 3 and not self._is_continued:
            first[:, 0] = True
        return first
