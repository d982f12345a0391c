"""Where in a language model erasing grammatical number has most effect."""

import logging
from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.grammar.blimp import BLIMP_CITATION, PairCount
from erasebench_plugins.datasets.grammar.exam import Exam
from erasebench_plugins.datasets.grammar.language_model import language_model, opening
from erasebench_plugins.datasets.grammar.treebank import labelled_sentences, number_of
from erasebench_plugins.metrics.behaviour import effect, spared
from erasebench_plugins.studies.kram_paper import summary
from erasebench_plugins.studies.scrubbing import seeded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ALL = "all"


class Layers(erasebench.Study):
    """The effect of erasing number, and what that spares, at each depth of a model.

    Args:
        model: a causal language model.
        erasers: names of installed ones.
        pairs: of each paradigm of BLiMP.
    """

    name = "layers"
    citation = BLIMP_CITATION
    usual_seeds = 1
    notes = (
        "Erasers are fitted on the nouns of half the treebank's sentences, at one block's input or "
        "at all in sequence. The pairs are held out: the suite `inside` scores others.",
    )

    def __init__(
        self,
        model: str = "distilbert/distilgpt2",
        erasers: Annotated[tuple[str, ...], Field(min_length=1)] = (
            "leace",
            "mean-projection",
            "inlp",
        ),
        pairs: PairCount = 100,
    ):
        self.model = model
        self.erasers = erasers
        self.pairs = pairs

    def measure(self, seed: int) -> Iterator[dict[str, Any]]:
        erasers = [seeded(name, seed) for name in self.erasers]
        model, tokenizer = language_model(erasebench.Encoder(self.model).folder)
        sentences = labelled_sentences(number_of, opening(tokenizer))
        half = np.random.default_rng(seed).permutation(len(sentences[0]))[::2]
        texts, spans = ([each[number] for number in half] for each in sentences)
        exam = Exam(model, tokenizer, self.pairs, held_out=True)
        untouched, blocks = exam.taken(), range(model.config.num_hidden_layers)
        for eraser in erasers:
            for name, layers in [*((str(each), [each]) for each in blocks), (_ALL, [*blocks])]:
                logging.getLogger("erasebench").info(f"{eraser.name} at block {name}.")
                with erasebench.scrub(
                    model, tokenizer, texts, concept=spans, layers=layers, eraser=eraser
                ):
                    edited = exam.taken()
                yield {
                    "eraser": eraser.name,
                    "block": name,
                    "effect": effect(untouched, edited, seed).value,
                    "spared": spared(untouched, edited, seed).value,
                    "added loss": float(np.mean(edited["losses"] - untouched["losses"])),
                }

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "Eraser, block": f"{eraser}, {block}",
                "Score ↑": summary(seeds["effect"] * seeds["spared"], ".2f"),
                "Effect ↑": summary(seeds["effect"], ".2f"),
                "Spared ↑": summary(seeds["spared"], ".2f"),
                "Added loss ↓": summary(seeds["added loss"], ".2f"),
            }
            for (eraser, block), seeds in measured.groupby(["eraser", "block"], sort=False)
        )

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        figure.set_size_inches(7.2, 3.2)
        for axes, column in zip(figure.subplots(1, 2), ("effect", "spared"), strict=True):
            for (eraser, rows), shape in zip(
                measured.groupby("eraser", sort=False), cycle("os^Dv")
            ):
                means = rows.groupby("block", sort=False)[column].mean()
                [line] = axes.plot(means.drop(_ALL), marker=shape, label=eraser)
                axes.plot([_ALL], [means[_ALL]], shape, color=line.get_color())
            axes.set(
                xlabel="The block whose input is edited", ylabel=column.title(), ylim=(0, 1.04)
            )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
