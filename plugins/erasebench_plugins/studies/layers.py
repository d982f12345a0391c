"""Find the depth in a language model at which erasing grammatical number has most effect.

The eraser edits the input of one transformer *block*, or of all blocks. The model is then examined
on the benchmark BLiMP, which has pairs of a grammatical and an ungrammatical sentence. *Effect* is
how much skill it loses on the pairs that depend on number, and *spared* is how much it keeps on the
others.
"""

import logging
from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.grammar.blimp import BLIMP_CITATION, PairCount
from erasebench_plugins.datasets.grammar.exam import Exam
from erasebench_plugins.datasets.grammar.language_model import load_language_model, sentence_prefix
from erasebench_plugins.datasets.grammar.treebank import noun_number, read_labelled_sentences
from erasebench_plugins.metrics.behaviour import effect, spared
from erasebench_plugins.studies.seed_summary import format_mean
from erasebench_plugins.studies.seeded_eraser import make_seeded_eraser

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ALL_BLOCKS = "all"


class Layers(erasebench.Study):
    """The effect of erasing number, and what that spares, at each depth of a model.

    Args:
        model: a causal language model.
        erasers: the names of the erasers to compare.
        pairs: how many pairs to take from each paradigm (kind of pair) of BLiMP.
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

    def measure(self, seed: int) -> Iterator[dict[str, str | float]]:
        """Yield what each eraser does to the model at each block alone, and then at all blocks."""
        erasers = [make_seeded_eraser(name, seed) for name in self.erasers]
        model, tokenizer = load_language_model(erasebench.Encoder(self.model).folder)
        all_texts, all_spans = read_labelled_sentences(noun_number, sentence_prefix(tokenizer))
        random_half = np.random.default_rng(seed).permutation(len(all_texts))[::2]
        texts = [all_texts[number] for number in random_half]
        spans = [all_spans[number] for number in random_half]

        blocks = range(model.config.num_hidden_layers)
        layers_by_name = {str(block): [block] for block in blocks}
        layers_by_name[_ALL_BLOCKS] = list(blocks)

        exam = Exam(model, tokenizer, self.pairs, held_out=True)
        untouched = exam.run()
        for eraser in erasers:
            for name, layers in layers_by_name.items():
                logging.getLogger("erasebench").info(f"{eraser.name} at block {name}.")
                with erasebench.scrub(
                    model, tokenizer, texts, concept=spans, layers=layers, eraser=eraser
                ):
                    edited = exam.run()
                yield {
                    "eraser": eraser.name,
                    "block": name,
                    "effect": effect(untouched, edited, seed).value,
                    "spared": spared(untouched, edited, seed).value,
                    "added loss": float(np.mean(edited["losses"] - untouched["losses"])),
                }

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each eraser and block, whose score is effect times spared."""
        return pd.DataFrame(
            {
                "Eraser, block": f"{eraser}, {block}",
                "Score ↑": format_mean(records["effect"] * records["spared"], ".2f"),
                "Effect ↑": format_mean(records["effect"], ".2f"),
                "Spared ↑": format_mean(records["spared"], ".2f"),
                "Added loss ↓": format_mean(records["added loss"], ".2f"),
            }
            for (eraser, block), records in measured.groupby(["eraser", "block"], sort=False)
        )

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Plot the effect, and what is spared, against the block, with a line for each eraser."""
        figure.set_size_inches(7.2, 3.2)
        by_eraser = measured.groupby("eraser", sort=False)
        for axes, column in zip(figure.subplots(1, 2), ("effect", "spared"), strict=True):
            for (eraser, records), marker in zip(by_eraser, cycle("os^Dv")):
                means = records.groupby("block", sort=False)[column].mean()
                [line] = axes.plot(means.drop(_ALL_BLOCKS), marker=marker, label=eraser)
                # "All blocks" is not a depth, so its point is not joined to the line.
                axes.plot([_ALL_BLOCKS], [means[_ALL_BLOCKS]], marker, color=line.get_color())
            axes.set(
                xlabel="The block whose input is edited", ylabel=column.title(), ylim=(0, 1.04)
            )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
