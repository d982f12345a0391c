"""A small version of the LEACE paper's experiment on concept scrubbing.

To *scrub* a concept is to erase it at every layer of a model, with each layer's eraser fitted after
the earlier ones are in place. The more the model's loss then rises, the more it relied on the
concept.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from torch import nn

import erasebench
from erasebench_plugins.datasets.grammar.exam import read_news
from erasebench_plugins.datasets.grammar.language_model import (
    SentenceScorer,
    load_language_model,
    sentence_prefix,
    tokenise,
)
from erasebench_plugins.datasets.grammar.treebank import read_labelled_sentences
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.studies.seed_summary import format_mean
from erasebench_plugins.studies.seeded_eraser import make_seeded_eraser
from erasebench_plugins.types import Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNTOUCHED = "untouched"
#: The edits that are compared, and the paper's bits per byte after each, for Pythia-160M. The paper
#: calls mean projection SAL.
_PAPER_BITS = {_UNTOUCHED: 0.90, "random-subspace": 0.99, "leace": 2.79, "mean-projection": 3.53}
_SCORED_SENTENCES = 300


class Scrubbing(erasebench.Study):
    """Part of speech is erased at every layer, as in the LEACE paper.

    Args:
        model: a causal language model. The paper's is EleutherAI/pythia-160m.
        sentences: how many of the treebank's sentences the erasers are fitted on.
    """

    name = "scrubbing"
    citation = LEACE.citation
    usual_seeds = 1
    notes = (
        "The output of each block's normalisation layers is edited, in sequence. Ours are bits per "
        f"byte on {_SCORED_SENTENCES} sentences of news.",
        "The paper's numbers are of Pythia-160M, with other and far more text. Only the order can "
        "be compared.",
    )

    def __init__(self, model: str = "EleutherAI/pythia-70m", sentences: Count = 1500):
        self.model = model
        self.sentences = sentences

    def measure(self, seed: int) -> Iterator[dict[str, str | float]]:
        """Yield the model's bits per byte on news, untouched and then scrubbed by each eraser."""
        model, tokenizer = load_language_model(erasebench.Encoder(self.model).folder)
        all_texts, all_spans = read_labelled_sentences(
            lambda word: word.part_of_speech, sentence_prefix(tokenizer)
        )
        chosen = np.random.default_rng(seed).permutation(len(all_texts))[: self.sentences]
        texts = [all_texts[number] for number in chosen]
        spans = [all_spans[number] for number in chosen]
        norm_layers = _find_norm_layers(model)

        news = read_news(_SCORED_SENTENCES)
        n_bytes = len("".join(news).encode())
        scorer = SentenceScorer(model, tokenise(tokenizer, news), first_scored=[1] * len(news))
        for edit in _PAPER_BITS:
            if edit == _UNTOUCHED:
                scrubber = erasebench.Scrubber(model, {})  # This edits no layer.
            else:
                scrubber = erasebench.scrub(
                    model,
                    tokenizer,
                    texts,
                    concept=spans,
                    layers=norm_layers,
                    eraser=make_seeded_eraser(edit, seed),
                    every_token=True,
                )
            with scrubber:
                nats = float(np.concatenate(scorer.losses()).sum())
            yield {"edit": edit, "bits": nats / math.log(2) / n_bytes}

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return the bits per byte after each edit, and the edits' order, beside the paper's."""
        bits_by_edit = measured.groupby("edit", sort=False)["bits"]
        our_order = bits_by_edit.mean().rank()
        paper_order = pd.Series(_PAPER_BITS).rank()
        return pd.DataFrame(
            {
                "Edit": edit,
                "Bits per byte": format_mean(bits, ".2f"),
                "Order": f"{our_order[str(edit)]:g}",
                "The paper's bits": f"{_PAPER_BITS[str(edit)]:.2f}",
                "Its order": f"{paper_order[str(edit)]:g}",
            }
            for edit, bits in bits_by_edit
        )

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Draw a bar for each edit, with our bits per byte and the paper's in two panels."""
        figure.set_size_inches(7.2, 2.4)
        bits_by_title = {
            "Ours": measured.groupby("edit", sort=False)["bits"].mean(),
            "The paper's": pd.Series(_PAPER_BITS),
        }
        panels = figure.subplots(1, 2, sharey=True)
        for axes, (title, bits) in zip(panels, bits_by_title.items(), strict=True):
            bars = axes.barh(bits.index[::-1], bits[::-1])  # Reversed, so the first is at the top.
            axes.bar_label(bars, fmt="%.2f", padding=2)
            axes.set(title=title, xlabel="Bits per byte", xlim=(0, 1.15 * bits.max()))


def _find_norm_layers(model: nn.Module) -> list[str]:
    """Return the names of the normalisation layers that lie within the model's blocks."""
    names = []
    for name, module in model.named_modules():
        # A module within a block has the block's number in its name, as in "layers.3.norm".
        is_in_block = any(part.isdecimal() for part in name.split("."))
        if is_in_block and type(module).__name__.endswith("Norm"):
            names.append(name)
    return names
