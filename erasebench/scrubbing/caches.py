"""Ask a language model's cache whether it holds earlier tokens, and how many.

While a model generates, it is given only the newest tokens, and a cache of what came before.
Models differ in what they call that argument and in what they keep there.
"""

from contextlib import suppress
from typing import Any

from torch import Tensor

#: The names that models have for their cache, as an argument and in their output.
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
# What a cache raises when it is asked something that does not apply to its sort.
_NOT_APPLICABLE_ERRORS = (AttributeError, IndexError, TypeError, ValueError)


def cache_holds_tokens(cache: Any) -> bool | None:
    """Return whether the cache holds any earlier token, or None if its sort is unknown."""
    if cache is None:
        return False
    if isinstance(cache, Tensor):
        return bool(cache.any())
    if isinstance(cache, list | tuple):
        answers = [cache_holds_tokens(part) for part in cache]
        if any(answers):
            return True
        return None if None in answers else False
    if hasattr(cache, "seqlen_offset"):  # Mamba's cache counts its tokens here.
        return bool(cache.seqlen_offset)
    if hasattr(cache, "get_seq_length"):
        with suppress(*_NOT_APPLICABLE_ERRORS):  # Only a cache with recurrent layers answers this.
            if cache.has_previous_state():
                return True
        return count_cached_tokens(cache) > 0
    return None


def count_cached_tokens(cache: Any) -> int:
    """Return how many tokens the cache holds for each text, or 0 if it does not say.

    Every layer of the cache is asked, since recurrent layers do not count their tokens.
    """
    counts = [0]
    for part in [cache, *getattr(cache, "layers", [])]:
        with suppress(*_NOT_APPLICABLE_ERRORS):
            counts.append(int(part.get_seq_length()))
    return max(counts)
