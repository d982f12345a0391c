"""What a language model is asked: BLiMP's pairs, and running text."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
from torch import nn

from erasebench_plugins.datasets.grammar.blimp import is_on_number, read_pairs
from erasebench_plugins.datasets.grammar.language_model import Sentences, opening
from erasebench_plugins.datasets.translations import ENGLISH

_RUNNING_SENTENCES = 100


def running_text(count: int, *, held_out: bool = False) -> list[str]:
    """NTREX's English news: its first sentences, or its last."""
    lines = ENGLISH.get().read_text(encoding="utf-8").splitlines()
    return lines[-count:] if held_out else lines[:count]


def tokenised(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    start = opening(tokenizer)
    return [*tokenizer([start + text for text in texts])["input_ids"]]


class Exam:
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        pairs: int,
        *,
        held_out: bool,
        fixed_blocks: Sequence[nn.Module] = (),
    ) -> None:
        paradigms = read_pairs(pairs, held_out=held_out)
        self._names = np.repeat([*paradigms], [*map(len, paradigms.values())])
        texts = [text for each in paradigms.values() for pair in each for text in pair]
        tokens = tokenised(tokenizer, texts)
        # What two sentences share is equally probable in both.
        agreements = (map(eq, *tokens[n : n + 2]) for n in range(0, len(tokens), 2))
        shared = [sum(takewhile(bool, each)) for each in agreements]
        self._pairs = Sentences(model, tokens, np.repeat(shared, 2).tolist(), fixed_blocks)
        tokens = tokenised(tokenizer, running_text(_RUNNING_SENTENCES, held_out=held_out))
        self._text = Sentences(model, tokens, [1] * len(tokens), fixed_blocks)

    def taken(self) -> dict[str, Any]:
        """With whatever hooks the model now has. This is what the metrics read."""
        good, bad = np.reshape([each.sum() for each in self._pairs.losses()], (-1, 2)).T
        right = {str(name): (good < bad)[self._names == name] for name in np.unique(self._names)}
        return {
            "targeted": {name: each for name, each in right.items() if is_on_number(name)},
            "others": {name: each for name, each in right.items() if not is_on_number(name)},
            "losses": np.concatenate(self._text.losses()),
        }
