"""How a run ends: its tables, its recommendation and its exit status."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from erasebench.cli.common import print_tables, say
from erasebench.cli.data_options import as_flags
from erasebench.errors import InputError

if TYPE_CHECKING:
    from erasebench.planning.cell import Cell
    from erasebench.planning.suite import Suite
    from erasebench.ranking.table import Table
    from erasebench.results.result import Result
    from erasebench.results.store import Store


def print_results(
    results: Sequence["Result"], store: "Store", max_leakage: float | None
) -> list["Table"]:
    from erasebench.ranking.leaderboard import build_tables
    from erasebench.render.finder_sheets import build_sheets

    tables = build_tables(results, max_leakage)
    print_tables(tables, build_sheets(results))
    say_counts(results, store)
    return tables


def end_shard(results: Sequence["Result"], store: "Store") -> None:
    """A part has no table, since its control may be in another. Nor need any of its cells run."""
    say_counts(results, store)
    say("When all shards have ended, give their folders to `erasebench leaderboard`.")
    if any(result.status == "failed" for result in results):
        raise click.exceptions.Exit(1)


def say_counts(results: Sequence["Result"], store: "Store") -> None:
    statuses = [result.status for result in results]
    counts = ", ".join(f"{statuses.count(each)} {each}" for each in ("ok", "skipped", "failed"))
    say(f"Cells: {counts}. The scores are in {store.folder / 'scores.csv'}.")
    for result in results:
        if result.status == "failed":
            cell = f"{result.eraser.label} on {result.dataset.label}, seed {result.seed}"
            say(f"Failed: {cell}. See {store.traceback_of(result)}")


def print_recommendation(
    table: "Table",
    suite: "Suite",
    cells: Sequence["Cell"],
    results: Sequence["Result"],
    data_flags: list[str],
) -> None:
    from erasebench.contracts.parameters import changed
    from erasebench.ranking.recommending import recommend, space_advice
    from erasebench.render.terminal import paragraphs
    from erasebench.text.entries import Entry

    advice = recommend(table, suite.task_metric.label if suite.task_metric else None)
    if advice.row is None:
        click.echo(f"\n{paragraphs(advice.sentences)}")
        return
    label = advice.row.label
    cell = next(cell for cell in cells if cell.eraser.label == label)
    same_space = all(each.same_space for each in results if each.eraser.label == label)
    # The profile's budgets are spelt out, since `fit` starts from the eraser's defaults.
    entry = Entry(cell.eraser.cls.name, changed(cell.eraser.cls, cell.eraser.parameters))
    flags = as_flags({"eraser": entry.label, "out": "eraser.safetensors"})
    click.echo(f"\n{paragraphs([*advice.sentences, space_advice(same_space), 'To ship it:'])}")
    click.echo(" ".join(["  erasebench fit", *data_flags, *flags]))


def require_success(results: Sequence["Result"]) -> None:
    statuses = {result.status for result in results}
    if "failed" in statuses:
        raise click.exceptions.Exit(1)
    if "ok" not in statuses:
        reasons = "".join(f"\n  {each}" for each in dict.fromkeys(r.reason for r in results))
        raise InputError(f"No cell could run.{reasons}")
