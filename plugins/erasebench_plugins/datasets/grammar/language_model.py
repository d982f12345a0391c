"""Load a causal language model, and measure how probable it finds sentences."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.types import Array

_BATCH_TOKENS = 1024


@lru_cache(maxsize=1)
def load_language_model(folder: Path) -> tuple[Any, Any]:
    """Return the frozen model in a Hugging Face folder, and its tokenizer.

    The most recently loaded model is cached, so callers share one object.
    """
    try:
        import transformers
    except ImportError:
        raise erasebench.Unavailable(
            'Language models need an extra. Run `pip install ".[encoders]"` in the erasebench '
            "checkout."
        ) from None
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(folder)


def sentence_prefix(tokenizer: Any) -> str:
    """Return the start token to put before each sentence, or "" if the tokenizer adds it itself.

    With a token before it, a sentence's first word is scored and edited like the rest.
    """
    start_token = tokenizer.bos_token or tokenizer.eos_token
    if not start_token:
        raise erasebench.InputError("This model has no token to start a text. Choose a causal one.")
    adds_start_token = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id
    return "" if adds_start_token else str(start_token)


def tokenise(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Return the token ids of each text, beginning with the model's start token."""
    prefix = sentence_prefix(tokenizer)
    return list(tokenizer([prefix + text for text in texts])["input_ids"])


class SentenceScorer:
    """Fixed sentences, on which a model's losses can be measured again after each edit to it.

    Args:
        model: a causal language model.
        tokens: the token ids of each sentence.
        first_scored: for each sentence, the index of its first token that is scored.
        fixed_blocks: the model's first blocks, which no edit may affect. Their output is computed
            only once.
    """

    def __init__(
        self,
        model: Any,
        tokens: Sequence[list[int]],
        first_scored: Sequence[int],
        fixed_blocks: Sequence[nn.Module] = (),
    ) -> None:
        self._model = model
        self._tokens = tokens
        self._first_scored = np.array(first_scored)
        self._fixed_blocks = fixed_blocks
        self._batches = _batch_by_length(tokens)
        #: The output of the last fixed block, by the number of the batch.
        self._fixed_outputs: dict[int, Any] = {}

    @torch.no_grad()
    def losses(self) -> list[Array]:
        """Return, for each sentence, the negative log-probability of each of its scored tokens."""
        losses_by_sentence: dict[int, Tensor] = {}
        for batch_number, sentence_numbers in enumerate(self._batches):
            batch_losses = self._score_batch(batch_number)
            losses_by_sentence.update(zip(sentence_numbers, batch_losses, strict=True))
        return [losses_by_sentence[number].numpy() for number in range(len(self._tokens))]

    def _score_batch(self, batch_number: int) -> Sequence[Tensor]:
        """Run the model on one batch, and return the losses of each sentence's scored tokens."""
        sentence_numbers = self._batches[batch_number]
        sentences = [torch.tensor(self._tokens[number]) for number in sentence_numbers]
        # Padding on the right changes nothing before it, and a last token predicts nothing.
        padded = nn.utils.rnn.pad_sequence(sentences, batch_first=True)
        inputs = padded[:, :-1]
        targets = padded[:, 1:]
        with self._reuse_fixed_blocks(batch_number):
            output = self._model.base_model(
                input_ids=inputs, attention_mask=torch.ones_like(inputs), use_cache=False
            )

        target_indices = torch.arange(1, padded.shape[1])
        lengths = torch.tensor([len(sentence) for sentence in sentences])
        first_scored = torch.tensor(self._first_scored[sentence_numbers])
        is_scored = (target_indices >= first_scored[:, None]) & (target_indices < lengths[:, None])
        logits: Tensor = self._model.get_output_embeddings()(output.last_hidden_state[is_scored])
        losses = nn.functional.cross_entropy(logits, targets[is_scored], reduction="none")
        return torch.split(losses, is_scored.sum(dim=1).tolist())

    @contextmanager
    def _reuse_fixed_blocks(self, batch_number: int) -> Iterator[None]:
        """Store what the fixed blocks give for a batch, or skip them if that is stored already.

        To skip them, each one's `forward` is replaced for the time being by a function that
        returns the stored output of the last fixed block.
        """

        def store_output(_block: nn.Module, _inputs: Any, output: Any) -> None:
            """Keep the last fixed block's output for later runs of this batch."""
            self._fixed_outputs[batch_number] = output

        with ExitStack() as stack:
            if batch_number in self._fixed_outputs:
                for block in self._fixed_blocks:
                    block.forward = lambda *_, **__: self._fixed_outputs[batch_number]
                    stack.callback(delattr, block, "forward")
            if self._fixed_blocks:
                stack.enter_context(self._fixed_blocks[-1].register_forward_hook(store_output))
            yield


def _batch_by_length(tokens: Sequence[list[int]]) -> list[list[int]]:
    """Return the sentences' numbers in batches of similar length, so that few need much padding.

    A batch has at most `_BATCH_TOKENS` tokens with its padding, unless it is a single sentence.
    """
    batches: list[list[int]] = []
    for number in sorted(range(len(tokens)), key=lambda number: len(tokens[number])):
        length = len(tokens[number])
        if batches and (len(batches[-1]) + 1) * length <= _BATCH_TOKENS:
            batches[-1].append(number)
        else:
            batches.append([number])
    return batches
