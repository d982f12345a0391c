"""Grammatical number in a language model's hidden states, with agreement as its behaviour."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field
from torch import Tensor, nn

import erasebench
from erasebench_plugins.datasets.grammar.blimp import BLIMP_CITATION, PARADIGMS, PairCount
from erasebench_plugins.datasets.grammar.exam import Exam
from erasebench_plugins.datasets.grammar.language_model import language_model, opening
from erasebench_plugins.datasets.grammar.treebank import (
    TREEBANK,
    TREEBANK_CITATION,
    labelled_sentences,
    number_of,
)
from erasebench_plugins.datasets.loading.records import combined
from erasebench_plugins.datasets.translations import ENGLISH

Block = Annotated[int, Field(ge=0)]


class NumberInDistilGPT2(erasebench.Dataset):
    """Nouns of the English Web Treebank, singular or plural, as distilgpt2's states have them.

    A noun's state is that of its last token. The model is run with each eraser on BLiMP's pairs.

    Args:
        layer: the block whose input is edited. The default was chosen on held-out pairs.
        pairs: of each of 16 paradigms.
        model: another causal language model.
    """

    name = "number-distilgpt2"
    concepts: ClassVar = {"number": "categorical"}
    source = "https://universaldependencies.org, and https://github.com/alexwarstadt/blimp"
    licence = "CC BY-SA 4.0; BLiMP is CC BY 4.0"
    citation = f"{TREEBANK_CITATION}\n{BLIMP_CITATION}"
    files = (*TREEBANK, *PARADIGMS.values(), ENGLISH)
    hub_models: ClassVar = ("distilbert/distilgpt2",)

    def __init__(self, layer: Block = 1, pairs: PairCount = 500, model: str | None = None):
        self.layer = layer
        self.pairs = pairs
        self.model = model

    def load(self) -> erasebench.Data:
        source = erasebench.Encoder(self.model or self.hub_models[0])
        model, tokenizer = language_model(source.folder)
        texts, spans = labelled_sentences(number_of, opening(tokenizer))
        states = erasebench.hidden_states(model, tokenizer, texts, concept=spans, layer=self.layer)
        return erasebench.Data(
            states.X,
            {"number": states.concepts["concept"]},
            groups=states.groups,
            checksum=combined(source.checksum, *(file.checksum() for file in self.files)),
            notes=[
                f"{source.model} is edited at the input of block {self.layer}, and tested on "
                f"{self.pairs} pairs of each paradigm."
            ],
            behaviour=Agreement(source, self.layer, self.pairs),
        )


class NumberInPythia(NumberInDistilGPT2):
    """The same nouns and pairs, in Pythia-70M.

    Args:
        layer: the block whose input is edited. The default was chosen on held-out pairs.
        pairs: of each of 16 paradigms.
        model: another causal language model.
    """

    name = "number-pythia-70m"
    hub_models: ClassVar = ("EleutherAI/pythia-70m",)

    def __init__(self, layer: Block = 2, pairs: PairCount = 500, model: str | None = None):
        super().__init__(layer, pairs, model)


class Agreement:
    """It holds no model, so that a worker can be sent it."""

    def __init__(self, source: erasebench.Encoder, layer: int, pairs: int) -> None:
        self._source, self._layer, self._pairs = source, layer, pairs
        self.expected_seconds = 0.4 * pairs

    def __call__(self, edit: Callable[[Tensor], Tensor] | None, held_out: bool = False) -> Any:
        model, exam, untouched = _exam(self._source.folder, self._layer, self._pairs, held_out)
        if edit is None:
            return untouched
        with erasebench.Scrubber(model, {self._layer: edit}, skip_first=True):
            return exam.taken()


@lru_cache(maxsize=1)
def _exam(folder: Path, layer: int, pairs: int, held_out: bool) -> tuple[nn.Module, Exam, Any]:
    model, tokenizer = language_model(folder)
    below = erasebench.Scrubber(model, dict.fromkeys(range(layer), nn.Identity()))
    blocks = [model.get_submodule(name) for name in below.modules]
    exam = Exam(model, tokenizer, pairs, held_out=held_out, fixed_blocks=blocks)
    return model, exam, exam.taken()
