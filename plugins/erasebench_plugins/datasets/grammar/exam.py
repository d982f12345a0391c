"""Examine a language model on grammar and on running text, to see what an edit does to it.

An *edit* is a change to the model's hidden states, such as an eraser makes.

The model gets a pair of the benchmark BLiMP right if it finds the grammatical sentence more
probable than the ungrammatical one. A *paradigm* is a set of pairs that test one point of grammar.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from torch import nn

from erasebench_plugins.datasets.grammar.blimp import depends_on_number, read_pairs
from erasebench_plugins.datasets.grammar.language_model import SentenceScorer, tokenise
from erasebench_plugins.datasets.translations import ENGLISH_NEWS
from erasebench_plugins.types import Array

_NEWS_SENTENCES = 100


class ExamResult(TypedDict):
    """How a model did in an exam. The metrics `effect`, `spared` and `loss` read these keys."""

    #: For each paradigm that depends on grammatical number, whether each pair was right.
    targeted: dict[str, Array]
    #: The same for the other paradigms.
    others: dict[str, Array]
    #: The negative log-probability of each token of the running text.
    losses: Array


def read_news(count: int, *, held_out: bool = False) -> list[str]:
    """Return the first `count` sentences of the English news in the corpus NTREX.

    With `held_out`, return the last `count`, which are set aside for choosing settings.
    """
    lines = ENGLISH_NEWS.get().read_text(encoding="utf-8").splitlines()
    return lines[-count:] if held_out else lines[:count]


class Exam:
    """BLiMP's pairs and some news, tokenised once so that a model can be run on them many times.

    Args:
        model: a causal language model.
        tokenizer: the model's tokenizer.
        pairs: how many pairs to take of each paradigm.
        held_out: whether to take the pairs and news that are set aside for choosing settings.
        fixed_blocks: the model's first blocks, which no edit may affect. Their output is computed
            only once.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        pairs: int,
        *,
        held_out: bool,
        fixed_blocks: Sequence[nn.Module] = (),
    ) -> None:
        paradigm_of_pair = []
        tokens = []
        first_scored = []
        for paradigm, sentence_pairs in read_pairs(pairs, held_out=held_out).items():
            good_tokens = tokenise(tokenizer, [good for good, _ in sentence_pairs])
            bad_tokens = tokenise(tokenizer, [bad for _, bad in sentence_pairs])
            for good, bad in zip(good_tokens, bad_tokens, strict=True):
                paradigm_of_pair.append(paradigm)
                tokens += [good, bad]
                # The start that two sentences share is equally probable in both, so it is not
                # scored.
                n_shared = _common_prefix_length(good, bad)
                first_scored += [n_shared, n_shared]
        self._paradigm_of_pair = np.array(paradigm_of_pair)
        self._pair_scorer = SentenceScorer(model, tokens, first_scored, fixed_blocks)

        news = tokenise(tokenizer, read_news(_NEWS_SENTENCES, held_out=held_out))
        # Every token of the news is scored, except the start token at index 0.
        self._news_scorer = SentenceScorer(
            model, news, first_scored=[1] * len(news), fixed_blocks=fixed_blocks
        )

    def run(self) -> ExamResult:
        """Run the model, with whatever edits are now hooked into it, and return how it did."""
        sentence_losses = [token_losses.sum() for token_losses in self._pair_scorer.losses()]
        good_losses, bad_losses = np.reshape(sentence_losses, (-1, 2)).T
        is_right = good_losses < bad_losses

        targeted = {}
        others = {}
        for paradigm in np.unique(self._paradigm_of_pair).tolist():
            answers = is_right[self._paradigm_of_pair == paradigm]
            if depends_on_number(paradigm):
                targeted[paradigm] = answers
            else:
                others[paradigm] = answers
        news_losses = np.concatenate(self._news_scorer.losses())
        return ExamResult(targeted=targeted, others=others, losses=news_losses)


def _common_prefix_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Return how many tokens two sentences share before they first differ."""
    length = 0
    for first_token, second_token in zip(first, second, strict=False):
        if first_token != second_token:
            break
        length += 1
    return length
