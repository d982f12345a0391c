"""Show why KRaM's objective needs its constraint on volume (KRaM paper, Figure 6).

The *rate* R(Z) measures the volume of a batch of outputs, and b is the rate of the inputs. R(Z|K)
is higher the further apart rows with a similar concept lie. KRaM maximises R(Z|K) − λ|R(Z) − r·b|.
An *audit* measures the leakage and the retention of the output.
"""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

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
    Record,
    Rows,
    SyntheticRows,
    add_protocol_note,
)
from erasebench_plugins.studies.seed_summary import format_mean
from erasebench_plugins.types import Array, Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Objective(NamedTuple):
    """The λ and r that turn KRaM's objective into another, and what the paper says of its R(Z)."""

    lam: float
    r: float
    paper_finding: str


_OBJECTIVES = {
    "R(Z|K)": _Objective(lam=0.0, r=1.0, paper_finding="rises"),
    "R(Z|K) − R(Z)": _Objective(lam=1.0, r=1e-9, paper_finding="falls"),  # r must be positive.
    "R(Z|K) − λ|R(Z) − b|": _Objective(lam=0.5, r=1.0, paper_finding="stays at b"),
}
_RATE_NAMES = ("R(Z|K)", "R(Z)", "b")
_BATCH_SIZES = (100, 400)


class Objectives(erasebench.Study):
    """R(Z) and R(Z|K) during training on `synthetic`, under three objectives (Figure 6).

    Args:
        rows: how many rows to generate. Half of them train the network.
        epochs: passes over the train rows.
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

    def measure(self, seed: int) -> Iterator[Record]:
        """Train with each objective and batch size, and yield the mean rates of each epoch.

        Epoch 0 is the first step alone. The record of the last epoch also has the audit.
        """
        data = SyntheticRows(self.rows, seed)
        for batch_size, (name, objective) in product(_BATCH_SIZES, _OBJECTIVES.items()):
            eraser = _RecordingKRaM(
                lam=objective.lam,
                r=objective.r,
                epochs=self.epochs,
                batch_size=batch_size,
                random_state=seed,
            )
            audit = data.audit(data.fit_and_erase(eraser))
            step_rates = np.array(eraser.rates_)
            epoch_rates = step_rates.reshape(self.epochs, -1, len(_RATE_NAMES)).mean(axis=1)
            for epoch, rates in enumerate([step_rates[0], *epoch_rates]):
                record: Record = {"objective": name, "batch": batch_size, "epoch": epoch}
                record.update(zip(_RATE_NAMES, rates.round(2).tolist(), strict=True))
                if epoch == self.epochs:
                    record.update(audit)
                yield record

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return the first and last rates, and the audit, of each objective and batch size."""
        table_rows = []
        for batch_size, (name, objective) in product(_BATCH_SIZES, _OBJECTIVES.items()):
            run = measured[(measured["objective"] == name) & (measured["batch"] == batch_size)]
            first = run[run["epoch"] == 0]
            last = run[run["epoch"] == run["epoch"].max()]
            table_rows.append(
                {
                    "Maximised": f"{name}, batch {batch_size}",
                    "b": format_mean(last["b"], ".0f"),
                    "R(Z), first": format_mean(first["R(Z)"], ".0f"),
                    "R(Z), last": format_mean(last["R(Z)"], ".0f"),
                    "Paper's R(Z)": objective.paper_finding,
                    "R(Z|K), first": format_mean(first["R(Z|K)"], ".0f"),
                    "R(Z|K), last": format_mean(last["R(Z|K)"], ".0f"),
                    "Leakage ↓": format_mean(last["leakage"], ".2f"),
                    "Retention ↑": format_mean(last["retention"], ".2f"),
                }
            )
        table = pd.DataFrame(table_rows)
        add_protocol_note(table, measured)
        return table

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Plot R(Z|K) above and R(Z) below against the epoch, in a column for each objective."""
        figure.set_size_inches(7.2, 4.4)
        panels = figure.subplots(2, len(_OBJECTIVES), sharex=True, sharey="row")
        for name, (top, bottom) in zip(_OBJECTIVES, panels.T, strict=True):
            top.set_title(f"max {name}")
            for batch_size, run in measured[measured["objective"] == name].groupby("batch"):
                means = run.groupby("epoch")[list(_RATE_NAMES)].mean()
                top.plot(means["R(Z|K)"])
                [line] = bottom.plot(means["R(Z)"], label=f"batch {batch_size}")
                bottom.plot(means["b"], color=line.get_color(), linestyle=":", label="its b")
            bottom.set_xlabel("Epoch")
        panels[0, 0].set_ylabel("R(Z|K)")
        panels[1, 0].set_ylabel("R(Z)")
        legend = panels[1, 0].get_legend_handles_labels()
        figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)


class _RecordingKRaM(KRaM):
    """KRaM, which also appends R(Z|K), R(Z) and b to `rates_` at each step of its training."""

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        """Return KRaM's loss, wrapped so that it records its terms, and the labels it takes."""
        kram_loss, labels = super()._objective(concept)
        self.rates_: list[tuple[float, float, float]] = []

        def recording_loss(x: Tensor, z: Tensor, a: Tensor) -> Tensor:
            """Return KRaM's loss for the inputs `x`, the outputs `z` and the labels `a`."""
            loss = kram_loss(x, z, a)
            factor = z.shape[1] / (len(z) * EPSILON_SQUARED)
            with torch.no_grad():
                output_rate = rate(z, factor).item()
                input_rate = rate(x, factor).item()
            # The loss is λ|R(Z) − r·b| − R(Z|K), which gives R(Z|K) without computing it again.
            kernel_rate = self.lam * abs(output_rate - self.r * input_rate) - loss.item()
            self.rates_.append((kernel_rate, output_rate, input_rate))
            return loss

        return recording_loss, labels
