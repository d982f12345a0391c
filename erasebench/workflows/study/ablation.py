"""A suite file with a grid, as a study."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from erasebench.contracts.study import Study
from erasebench.planning.suite import Suite
from erasebench.results.result import Result
from erasebench.text.entries import Entry, written_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS_ACROSS = 4


class Ablation(Study):
    """Its records come from cells, which the runner computes as for any suite."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self.notes = suite.study.notes

    def records(self, results: Sequence[Result]) -> Iterator[dict[str, Any]]:
        entries = [entry for entry in (self.suite.control, *self.suite.entries) if entry]
        order = {entry.label: index for index, entry in enumerate(entries)}
        for result in sorted(
            results, key=lambda r: (r.dataset.position, order[r.eraser.entry], r.seed)
        ):
            for score in result.scores:
                yield {
                    "dataset": result.dataset.label,
                    "eraser": result.eraser.entry,
                    "seed": result.seed,
                    "metric": score.label,
                    "heading": f"{score.heading} {'↑' if score.higher_is_better else '↓'}",
                    "number_format": score.number_format,
                    "value": score.value,
                    "status": score.status,
                }

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        rows, names_dataset = [], measured["dataset"].nunique() > 1
        for (dataset, eraser), cells in measured.groupby(["dataset", "eraser"], sort=False):
            row = {"Method": f"{eraser} on {dataset}" if names_dataset else str(eraser)}
            paper = self.suite.study.published.get(str(dataset), {})
            for metric, seeds in cells.groupby("metric", sort=False):
                heading, form = seeds[["heading", "number_format"]].iloc[0]
                row[heading] = _summary(seeds, form)
                if any(metric in values for values in paper.values()):
                    value = paper.get(str(eraser), {}).get(str(metric))
                    row[f"Paper's {heading}"] = "" if value is None else format(value, form)
            rows.append(row)
        return pd.DataFrame(rows).fillna("")

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        panels = list(measured.dropna(subset="value").groupby(["dataset", "heading"], sort=False))
        across = min(len(panels), _PANELS_ACROSS) or 1
        down = -(-len(panels) // across)
        figure.set_size_inches(max(2.4 * across, 5), 2.6 * down + 0.6)
        for index, ((dataset, heading), values) in enumerate(panels):
            axes = figure.add_subplot(down, across, index + 1, ylabel=heading)
            axes.set_title(str(dataset), loc="left")
            self._draw_lines(axes, values.groupby("eraser")["value"].agg(["mean", "std"]).fillna(0))
        if panels:
            lines = figure.axes[0].get_legend_handles_labels()
            figure.legend(*lines, loc="outside lower center", ncols=4, frameon=False)

    def _draw_lines(self, axes: "Axes", summary: pd.DataFrame) -> None:
        """Along each grid's first parameter, with a line for each setting of the others."""
        ticks: dict[str, int] = {}
        lines: dict[str, list[tuple[int, str]]] = {}
        for entry in (each for each in self.suite.erasers if each.label in self.suite.grid):
            along = next(iter(self.suite.grid[entry.label]))
            for point in self.suite.points_of(entry):
                rest = {key: each for key, each in point.parameters.items() if key != along}
                tick = ticks.setdefault(written_value(point.parameters[along]), len(ticks))
                lines.setdefault(Entry(point.name, rest).label, []).append((tick, point.label))
        for name, points in lines.items():
            places, labels = zip(*sorted(points), strict=True)
            line = summary.reindex(labels)
            axes.errorbar(places, line["mean"], line["std"], marker="o", markersize=3, label=name)
        names = dict.fromkeys(next(iter(each)) for each in self.suite.grid.values())
        axes.set_xlabel(", ".join(names))
        axes.set_xticks(range(len(ticks)), [*ticks], fontsize=7)


def _summary(seeds: pd.DataFrame, form: str) -> str:
    """As in a leaderboard, there is no mean if a seed has no value."""
    if gaps := set(seeds["status"]) - {"ok"}:
        return str(min(gaps))
    mean = format(seeds["value"].mean(), form)
    return mean if len(seeds) == 1 else f"{mean} ± {format(seeds['value'].std(), form)}"
