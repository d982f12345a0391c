"""The concept scrubbing experiment of the LEACE paper, in small."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.grammar.exam import running_text, tokenised
from erasebench_plugins.datasets.grammar.language_model import Sentences, language_model, opening
from erasebench_plugins.datasets.grammar.treebank import labelled_sentences
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.studies.kram_paper import summary
from erasebench_plugins.types import Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNTOUCHED = "untouched"
# Bits per byte of Pythia-160M. The paper calls mean projection SAL.
_PAPER = {_UNTOUCHED: 0.90, "random-subspace": 0.99, "leace": 2.79, "mean-projection": 3.53}
_SCORED_SENTENCES = 300


def seeded(name: str, seed: int) -> erasebench.Eraser:
    eraser = erasebench.eraser(name)
    if "random_state" in eraser.get_params():
        eraser.set_params(random_state=seed)
    return eraser


class Scrubbing(erasebench.Study):
    """Part of speech is erased at every layer, as in the LEACE paper.

    Args:
        model: a causal language model. The paper's is EleutherAI/pythia-160m.
        sentences: of the treebank, to fit on.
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

    def measure(self, seed: int) -> Iterator[dict[str, Any]]:
        model, tokenizer = language_model(erasebench.Encoder(self.model).folder)
        sentences = labelled_sentences(lambda word: word.part_of_speech, opening(tokenizer))
        chosen = np.random.default_rng(seed).permutation(len(sentences[0]))[: self.sentences]
        texts, spans = ([each[number] for number in chosen] for each in sentences)
        # Those in a block have its number in their name.
        norms = [
            name
            for name, module in model.named_modules()
            if type(module).__name__.endswith("Norm") and any(map(str.isdecimal, name.split(".")))
        ]
        news = running_text(_SCORED_SENTENCES)
        scored = Sentences(model, tokenised(tokenizer, news), [1] * len(news))
        for name in _PAPER:
            scrubber = erasebench.Scrubber(model, {})
            if name != _UNTOUCHED:
                options: Any = {"layers": norms, "eraser": seeded(name, seed), "every_token": True}
                scrubber = erasebench.scrub(model, tokenizer, texts, concept=spans, **options)
            with scrubber:
                bits = float(np.concatenate(scored.losses()).sum()) / math.log(2)
            yield {"edit": name, "bits": bits / len("".join(news).encode())}

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        edits = measured.groupby("edit", sort=False)["bits"]
        ours, theirs = edits.mean().rank(), pd.Series(_PAPER).rank()
        return pd.DataFrame(
            {
                "Edit": name,
                "Bits per byte": summary(seeds, ".2f"),
                "Order": f"{ours[str(name)]:g}",
                "The paper's bits": f"{_PAPER[str(name)]:.2f}",
                "Its order": f"{theirs[str(name)]:g}",
            }
            for name, seeds in edits
        )

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        figure.set_size_inches(7.2, 2.4)
        ours = measured.groupby("edit", sort=False)["bits"].mean()
        panels = {"Ours": ours, "The paper's": pd.Series(_PAPER)}
        for axes, (title, bits) in zip(
            figure.subplots(1, 2, sharey=True), panels.items(), strict=True
        ):
            axes.bar_label(axes.barh(bits.index[::-1], bits[::-1]), fmt="%.2f", padding=2)
            axes.set(title=title, xlabel="Bits per byte", xlim=(0, 1.15 * bits.max()))
