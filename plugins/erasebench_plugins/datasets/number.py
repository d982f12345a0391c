"""Grammatical number in a language model's hidden states.

These datasets also have a *behaviour*: the model is run with an eraser applied to those states, and
examined on grammar. The questions come from BLiMP, which has pairs of a grammatical and an
ungrammatical sentence. An eraser should make the model fail only the pairs that depend on number.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from torch import Tensor, nn

import erasebench
from erasebench_plugins.datasets.grammar.blimp import BLIMP_CITATION, PARADIGMS, PairCount
from erasebench_plugins.datasets.grammar.exam import Exam, ExamResult
from erasebench_plugins.datasets.grammar.language_model import load_language_model, sentence_prefix
from erasebench_plugins.datasets.grammar.treebank import (
    TREEBANK,
    TREEBANK_CITATION,
    noun_number,
    read_labelled_sentences,
)
from erasebench_plugins.datasets.loading.checksums import checksum_of, checksum_of_rows
from erasebench_plugins.datasets.translations import ENGLISH_NEWS

#: The index of a transformer block, from 0.
Block = Annotated[int, Field(ge=0)]
#: One exam takes roughly this many seconds, times the number of pairs per paradigm.
_SECONDS_PER_PAIR = 0.4


class NumberInDistilGPT2(erasebench.Dataset):
    """Nouns of the English Web Treebank, singular or plural, as distilgpt2's states have them.

    A noun's vector is the state of its last token. The model is run with each eraser on BLiMP's
    pairs.

    Args:
        layer: the block whose input is edited. The default was chosen on held-out pairs.
        pairs: how many pairs to take from each of 16 paradigms (kinds of pair) of BLiMP.
        model: another causal language model.
    """

    name = "number-distilgpt2"
    modality = "hidden states"
    concepts: ClassVar = {"number": "categorical"}
    source = "https://universaldependencies.org, and https://github.com/alexwarstadt/blimp"
    licence = "CC BY-SA 4.0; BLiMP is CC BY 4.0"
    citation = f"{TREEBANK_CITATION}\n{BLIMP_CITATION}"
    files = (*TREEBANK, *PARADIGMS.values(), ENGLISH_NEWS)
    hub_models: ClassVar = ("distilbert/distilgpt2",)

    def __init__(self, layer: Block = 1, pairs: PairCount = 500, model: str | None = None):
        self.layer = layer
        self.pairs = pairs
        self.model = model

    def load(self) -> erasebench.Data:
        """Return the model's state for each noun, with the nouns of a sentence in one group."""
        # The encoder only locates the model's files, and gives their checksum.
        model_files = erasebench.Encoder(self.model or self.hub_models[0])
        model, tokenizer = load_language_model(model_files.folder)
        texts, spans = read_labelled_sentences(noun_number, sentence_prefix(tokenizer))
        states = erasebench.hidden_states(model, tokenizer, texts, concept=spans, layer=self.layer)
        data = erasebench.Data(
            states.X,
            {"number": states.concepts["concept"]},
            groups=states.groups,
            notes=[
                f"{model_files.model} is edited at the input of block {self.layer}, and tested on "
                f"{self.pairs} pairs of each paradigm."
            ],
            behaviour=GrammarBehaviour(model_files, self.layer, self.pairs),
        )
        # The exam's questions are no rows, but scores depend on them. Their files are fixed.
        exam_files = [file.sha256 for file in (*PARADIGMS.values(), ENGLISH_NEWS)]
        sentences = np.array(list(map(checksum_of, texts, spans)))
        rows_checksum = checksum_of_rows(sentences, data, made_by=model_files.checksum)
        data.checksum = checksum_of(rows_checksum, exam_files)
        return data


class NumberInPythia(NumberInDistilGPT2):
    """Nouns of the English Web Treebank, singular or plural, as Pythia-70M's states have them.

    Args:
        layer: the block whose input is edited. The default was chosen on held-out pairs.
        pairs: how many pairs to take from each of 16 paradigms (kinds of pair) of BLiMP.
        model: another causal language model.
    """

    name = "number-pythia-70m"
    hub_models: ClassVar = ("EleutherAI/pythia-70m",)

    def __init__(self, layer: Block = 2, pairs: PairCount = 500, model: str | None = None):
        super().__init__(layer, pairs, model)


class GrammarBehaviour:
    """A function that examines a language model while the input of one of its blocks is edited.

    The object holds only the location of the model's files, so that it can be sent to a worker.
    """

    def __init__(self, model_files: erasebench.Encoder, layer: int, pairs: int) -> None:
        self._model_files = model_files
        self._layer = layer
        self._pairs = pairs
        self.expected_seconds = _SECONDS_PER_PAIR * pairs

    def __call__(
        self, edit: Callable[[Tensor], Tensor] | None, held_out: bool = False
    ) -> ExamResult:
        """Return how the model does with `edit` applied to its states, or untouched for None.

        With `held_out`, the model is asked the questions that are set aside for choosing settings.
        """
        prepared = _prepare_exam(self._model_files.folder, self._layer, self._pairs, held_out)
        if edit is None:
            return prepared.untouched_result
        # A scrubber applies the edit while the `with` block lasts. It skips the start token.
        with erasebench.Scrubber(prepared.model, {self._layer: edit}, skip_first=True):
            return prepared.exam.run()


class _PreparedExam(NamedTuple):
    """A loaded model, its exam, and the result that it has without any edit."""

    model: nn.Module
    exam: Exam
    untouched_result: ExamResult


@lru_cache(maxsize=1)
def _prepare_exam(folder: Path, layer: int, pairs: int, held_out: bool) -> _PreparedExam:
    """Load the model in `folder` and examine it untouched, once for all erasers in this process."""
    model, tokenizer = load_language_model(folder)
    # This scrubber is never applied. It only finds the names of the blocks before the edited one.
    block_finder = erasebench.Scrubber(model, dict.fromkeys(range(layer), nn.Identity()))
    earlier_blocks = [model.get_submodule(name) for name in block_finder.modules]
    exam = Exam(model, tokenizer, pairs, held_out=held_out, fixed_blocks=earlier_blocks)
    return _PreparedExam(model, exam, exam.run())
