"""An ablation: a suite file with a grid of parameters, shown as a study's table and figure.

The suite's `grid` gives, for an eraser, some values for each of its parameters. Each combination is
a *point*, and runs as an eraser of its own. A *cell* is one of those on one dataset with one seed.
`measured` is a data frame of the records that `Ablation.records` yields.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from erasebench.contracts.study import Study
from erasebench.planning.suite import Suite
from erasebench.results.result import Result
from erasebench.text.entries import Entry, format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS_ACROSS = 4


class Ablation(Study):
    """A study whose records come from cells, which the runner computes as for any suite."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self.notes = suite.study.notes

    def records(self, results: Sequence[Result]) -> Iterator[dict[str, Any]]:
        """Yield a record for each score of the results, in the suite's order."""
        entries = [entry for entry in (self.suite.control, *self.suite.entries) if entry]
        positions = {entry.label: index for index, entry in enumerate(entries)}
        in_order = sorted(
            results,
            key=lambda result: (
                result.dataset.position,
                positions[result.eraser.entry],
                result.seed,
            ),
        )
        for result in in_order:
            for score in result.scores:
                arrow = "↑" if score.higher_is_better else "↓"
                yield {
                    "dataset": result.dataset.label,
                    "eraser": result.eraser.entry,
                    "seed": result.seed,
                    "metric": score.label,
                    "heading": f"{score.heading} {arrow}",
                    "number_format": score.number_format,
                    "value": score.value,
                    "status": score.status,
                }

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each dataset and eraser, with its means and a paper's numbers."""
        has_several_datasets = measured["dataset"].nunique() > 1
        rows = []
        for (dataset, eraser), records in measured.groupby(["dataset", "eraser"], sort=False):
            row = {"Method": f"{eraser} on {dataset}" if has_several_datasets else str(eraser)}
            paper = self.suite.study.published.get(str(dataset), {})
            for metric, seeds in records.groupby("metric", sort=False):
                heading, number_format = seeds[["heading", "number_format"]].iloc[0]
                row[heading] = _mean_over_seeds(seeds, number_format)
                if any(metric in values for values in paper.values()):
                    published = paper.get(str(eraser), {}).get(str(metric))
                    text = "" if published is None else format(published, number_format)
                    row[f"Paper's {heading}"] = text
            rows.append(row)
        return pd.DataFrame(rows).fillna("")

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Draw a panel for each dataset and metric, with one legend below them all."""
        panels = list(measured.dropna(subset="value").groupby(["dataset", "heading"], sort=False))
        across = max(min(len(panels), _PANELS_ACROSS), 1)
        down = math.ceil(len(panels) / across)
        figure.set_size_inches(max(2.4 * across, 5), 2.6 * down + 0.6)
        for index, ((dataset, heading), records) in enumerate(panels):
            axes = figure.add_subplot(down, across, index + 1, ylabel=heading)
            axes.set_title(str(dataset), loc="left")
            by_eraser = records.groupby("eraser")["value"].agg(["mean", "std"]).fillna(0)
            self._draw_lines(axes, by_eraser)
        if panels:
            handles, labels = figure.axes[0].get_legend_handles_labels()
            figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)

    def _draw_lines(self, axes: "Axes", by_eraser: pd.DataFrame) -> None:
        """Plot the means against each grid's first parameter, with a line for each other setting.

        `by_eraser` has the columns "mean" and "std", and is indexed by the label of each point.
        """
        ticks: dict[str, int] = {}
        # By the name of a line, the tick and the eraser's label of each of its points.
        lines: dict[str, list[tuple[int, str]]] = {}
        for entry in self.suite.erasers:
            if entry.label not in self.suite.grid:
                continue
            varied = next(iter(self.suite.grid[entry.label]))
            for point in self.suite.points_of(entry):
                others = {key: value for key, value in point.parameters.items() if key != varied}
                tick = ticks.setdefault(format_value(point.parameters[varied]), len(ticks))
                lines.setdefault(Entry(point.name, others).label, []).append((tick, point.label))

        for name, points in lines.items():
            positions, labels = zip(*sorted(points), strict=True)
            line = by_eraser.reindex(labels)
            axes.errorbar(
                positions, line["mean"], line["std"], marker="o", markersize=3, label=name
            )
        varied_names = dict.fromkeys(next(iter(grid)) for grid in self.suite.grid.values())
        axes.set_xlabel(", ".join(varied_names))
        axes.set_xticks(range(len(ticks)), list(ticks), fontsize=7)


def _mean_over_seeds(seeds: pd.DataFrame, number_format: str) -> str:
    """Format the mean and standard deviation, or say "failed" or "skipped" if any seed was."""
    other_statuses = set(seeds["status"]) - {"ok"}
    if other_statuses:
        return str(min(other_statuses))  # "failed" sorts before "skipped".
    mean = format(seeds["value"].mean(), number_format)
    if len(seeds) == 1:
        return mean
    return f"{mean} ± {format(seeds['value'].std(), number_format)}"
