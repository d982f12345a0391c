"""How probable a causal language model finds sentences."""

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
def language_model(folder: Path) -> tuple[Any, Any]:
    """With its tokenizer."""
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


def opening(tokenizer: Any) -> str:
    """The token before each sentence, so that its first word is scored and edited like the rest."""
    if not (token := tokenizer.bos_token or tokenizer.eos_token):
        raise erasebench.InputError("This model has no token to start a text. Choose a causal one.")
    return "" if tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id else str(token)


class Sentences:
    """Tokenised once, and scored many times.

    Args:
        starts: for each sentence, its first token that is scored.
        fixed_blocks: no edit comes before the end of these, so they run only once.
    """

    def __init__(
        self,
        model: Any,
        tokens: Sequence[list[int]],
        starts: Sequence[int],
        fixed_blocks: Sequence[nn.Module] = (),
    ) -> None:
        self._model, self._tokens, self._starts = model, tokens, np.array(starts)
        self._fixed, self._outputs = fixed_blocks, dict[int, Any]()
        self._batches: list[list[int]] = [[]]
        for number in sorted(range(len(tokens)), key=lambda number: len(tokens[number])):
            if (len(self._batches[-1]) + 1) * len(tokens[number]) > _BATCH_TOKENS:
                self._batches.append([])
            self._batches[-1].append(number)

    @torch.no_grad()
    def losses(self) -> list[Array]:
        """For each sentence, each scored token's negative log-probability."""
        found: dict[int, Tensor] = {}
        for place, numbers in enumerate(filter(None, self._batches)):
            rows = [torch.tensor(self._tokens[number]) for number in numbers]
            # Padding on the right changes nothing before it, and a last token predicts nothing.
            ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
            given = {"input_ids": ids[:, :-1], "attention_mask": torch.ones_like(ids[:, :-1])}
            with self._reusing(place):
                states = self._model.base_model(**given, use_cache=False).last_hidden_state
            targets, lengths = torch.arange(1, ids.shape[1]), torch.tensor([*map(len, rows)])
            starts = torch.tensor(self._starts[numbers])
            scored = (targets >= starts[:, None]) & (targets < lengths[:, None])
            logits: Tensor = self._model.get_output_embeddings()(states[scored])
            losses = nn.functional.cross_entropy(logits, ids[:, 1:][scored], reduction="none")
            found |= zip(numbers, torch.split(losses, scored.sum(dim=1).tolist()), strict=True)
        return [found[number].numpy() for number in range(len(found))]

    @contextmanager
    def _reusing(self, batch: int) -> Iterator[None]:
        """Each fixed block gives at once what the last of them gave before."""

        def note(_: nn.Module, __: Any, output: Any) -> None:
            self._outputs[batch] = output

        with ExitStack() as stack:
            for block in self._fixed if batch in self._outputs else ():
                block.forward = lambda *_, **__: self._outputs[batch]
                stack.callback(delattr, block, "forward")
            for block in self._fixed[-1:]:
                stack.enter_context(block.register_forward_hook(note))
            yield
