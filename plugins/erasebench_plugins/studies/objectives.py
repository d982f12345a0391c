"""Figure 6 of the KRaM paper."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.erasers.neural.rate_distortion import EPSILON_SQUARED, rate
from erasebench_plugins.erasers.neural.rate_eraser import BatchLoss
from erasebench_plugins.studies.kram_paper import (
    KRAM_PAPER,
    Rows,
    SyntheticRows,
    naming_the_protocol,
    summary,
)
from erasebench_plugins.types import Array, Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each is KRaM's objective with these λ and r, beside what the paper finds of R(Z).
_OBJECTIVES = {
    "R(Z|K)": (0.0, 1.0, "rises"),
    "R(Z|K) − R(Z)": (1.0, 1e-9, "falls"),  # r must be positive.
    "R(Z|K) − λ|R(Z) − b|": (0.5, 1.0, "stays at b"),
}
_RATES = ("R(Z|K)", "R(Z)", "b")
_BATCHES = (100, 400)


class Objectives(erasebench.Study):
    """R(Z) and R(Z|K) during training on `synthetic`, under three objectives (Figure 6).

    Args:
        rows: of the dataset. Half train the network.
        epochs: passes over them.
    """

    name = "objectives"
    citation = KRAM_PAPER
    notes = (
        "Rates are in nats, per training batch, with the factors of the authors' code. b is the "
        "rate of the input. The table gives the first step and the mean of the last epoch.",
        "That code scales R(Z|K) by n/d, where the paper's text has d/n. The two agree at a batch "
        "of 100, the width. 400 is our default.",
        "The paper's figure is described in words. Leakage and retention are the audit's.",
    )

    def __init__(self, rows: Rows = 14_000, epochs: Count = 25):
        self.rows = rows
        self.epochs = epochs

    def measure(self, seed: int) -> Iterator[dict[str, Any]]:
        data = SyntheticRows(self.rows, seed)
        for batch, (name, (lam, r, _)) in product(_BATCHES, _OBJECTIVES.items()):
            eraser = _Watched(lam, r, epochs=self.epochs, batch_size=batch, random_state=seed)
            audit = data.audited(data.erased_by(eraser))
            steps = np.array(eraser.rates_)
            epochs = [steps[0], *steps.reshape(self.epochs, -1, len(_RATES)).mean(1)]
            for epoch, rates in enumerate(epochs):
                record = {"objective": name, "batch": batch, "epoch": epoch}
                record |= dict(zip(_RATES, rates.round(2).tolist(), strict=True))
                yield record | (audit if epoch == self.epochs else {})

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        rows = []
        for batch, (name, (*_, paper)) in product(_BATCHES, _OBJECTIVES.items()):
            run = measured[(measured["objective"] == name) & (measured["batch"] == batch)]
            first, last = (run[run["epoch"] == each] for each in (0, run["epoch"].max()))
            rows.append(
                {
                    "Maximised": f"{name}, batch {batch}",
                    "b": summary(last["b"], ".0f"),
                    "R(Z), first": summary(first["R(Z)"], ".0f"),
                    "R(Z), last": summary(last["R(Z)"], ".0f"),
                    "Paper's R(Z)": paper,
                    "R(Z|K), first": summary(first["R(Z|K)"], ".0f"),
                    "R(Z|K), last": summary(last["R(Z|K)"], ".0f"),
                    "Leakage ↓": summary(last["leakage"], ".2f"),
                    "Retention ↑": summary(last["retention"], ".2f"),
                }
            )
        return naming_the_protocol(pd.DataFrame(rows), measured)

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        figure.set_size_inches(7.2, 4.4)
        panels = figure.subplots(2, len(_OBJECTIVES), sharex=True, sharey="row")
        for name, (top, bottom) in zip(_OBJECTIVES, panels.T, strict=True):
            top.set_title(f"max {name}")
            for batch, run in measured[measured["objective"] == name].groupby("batch"):
                means = run.groupby("epoch")[[*_RATES]].mean()
                top.plot(means["R(Z|K)"])
                [line] = bottom.plot(means["R(Z)"], label=f"batch {batch}")
                bottom.plot(means["b"], color=line.get_color(), linestyle=":", label="its b")
            bottom.set_xlabel("Epoch")
        panels[0, 0].set_ylabel("R(Z|K)")
        panels[1, 0].set_ylabel("R(Z)")
        legend = panels[1, 0].get_legend_handles_labels()
        figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)


class _Watched(KRaM):
    """KRaM, which notes the terms of its loss at each step."""

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        loss_of, labels = super()._objective(concept)
        self.rates_: list[tuple[float, float, float]] = []

        def watched(x: Tensor, z: Tensor, a: Tensor) -> Tensor:
            loss, factor = loss_of(x, z, a), z.shape[1] / (len(z) * EPSILON_SQUARED)
            with torch.no_grad():
                volume, b = rate(z, factor).item(), rate(x, factor).item()
            self.rates_.append((self.lam * abs(volume - self.r * b) - loss.item(), volume, b))
            return loss

        return watched, labels
