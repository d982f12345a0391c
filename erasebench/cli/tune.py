"""`erasebench tune`"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from erasebench.cli.common import (
    entries_option,
    machine_options,
    max_leakage_option,
    max_rows_option,
    open_registry,
    plugin_option,
    print_tables,
    profile_option,
    say,
    seed_option,
    stacked,
    warn,
)
from erasebench.cli.data_options import FILE, as_flags, column_options, data_option, take_choices
from erasebench.cli.execution_options import execution_options, take_execution
from erasebench.errors import InputError

_ROLES = ("eraser", "dataset")


@click.command()
@click.option("--suite", metavar="NAME|FILE", help="An installed suite, or a file.")
@stacked(*map(entries_option, _ROLES))
@click.option(
    "--trials", type=click.IntRange(min=2), default=12, help="For each eraser and dataset."
)
@max_leakage_option("Maximise retention within this leakage, and not the score.")
@max_rows_option
@profile_option
@seed_option
@execution_options
@machine_options
@plugin_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="erasebench-out",
    help="Trials are stored in its folder tuning, and reused from there.",
)
@click.option("--write", type=FILE, help="The suite file to write, if not tuned.yaml in --out.")
@data_option(required=False)
@column_options
def tune(
    suite: str | None,
    data: Path | None,
    trials: int,
    max_leakage: float | None,
    seed: int,
    plugins: Sequence[Path],
    out: Path,
    write: Path | None,
    **flags: Any,
) -> None:
    """Give each eraser the same trials, without test rows, and write a suite for `run`."""
    from erasebench.evaluation.loading import Loader
    from erasebench.files import require_not_input, require_writable
    from erasebench.formats.own.sources import read_own
    from erasebench.planning.plan import make_plan
    from erasebench.planning.suite import Tuning, find_suite, read_suite
    from erasebench.results.store import Store
    from erasebench.text.entries import parse_entry
    from erasebench.text.yaml_text import read_yaml
    from erasebench.workflows.preparing import plan_own, suite_for
    from erasebench.workflows.run import run_cells
    from erasebench.workflows.tune import outcome, search

    search.import_optuna()
    columns, registry, write = (
        take_choices(flags),
        open_registry(plugins),
        write or out / "tuned.yaml",
    )
    flags |= {f"{role}s": [parse_entry(text) for text in flags[f"{role}s"]] for role in _ROLES}
    execution = take_execution(flags, plugins)
    flags |= {"seeds": 1, "first_seed": seed}
    own = read_own(data, columns, say, registry) if data else None
    if not own and (strays := as_flags(vars(columns))):
        raise InputError(f"{strays[0]} describes your own file. Give that with --data.")
    if not own and suite is None:
        raise InputError("Give --suite NAME, or --data FILE with --concept COL.")
    path = find_suite(suite or (own.concept.kind if own else ""), registry)
    chosen = suite_for(own, suite, registry) if own else read_suite(path)
    if chosen.ranking is None or chosen.finders or (own and own.guide):
        raise InputError("Tuning needs a suite of erasers that has a ranking, and true labels.")
    require_not_input(write, [path, data, columns.labels, *plugins])
    require_writable(write.parent)

    chosen = chosen.model_copy(update={"tuning": None})
    plan = partial(plan_own, own) if own else make_plan
    cells = plan(chosen, registry, warn, pairs_all=True, **flags)
    store = Store(out / "tuning", warn)
    run = partial(run_cells, store=store, say=say, execution=execution, loader=Loader())
    studies = search.tune(cells, trials, max_leakage, run, say)
    if not studies:
        raise InputError("None of these erasers has a search_space, so there is nothing to tune.")
    print_tables([], outcome.summary(studies, max_leakage))
    parameters = outcome.chosen_parameters(studies)
    if parameters:
        tuning = Tuning(
            trials=trials,
            seed=seed,
            profile=flags["profile"],
            max_rows=cells[0].settings.max_rows,
            max_leakage=max_leakage,
            parameters=parameters,
        )
        content = {"name": chosen.name} | read_yaml(path)
        outcome.write_suite(write, content, cells, tuning, keeps_datasets=bool(own))
        same = {"data": data, **vars(columns), "plugin": plugins, "max_leakage": max_leakage}
        # No other seed's test rows are untouched by the search.
        same["first_seed"] = seed or None
        again = as_flags({"suite": write, "profile": flags["profile"], **same})
        click.echo(f"\nTo score them on test rows:\n  erasebench run {' '.join(again)}")
    if any(not each.best and each.trials[0].problem.startswith("failed") for each in studies):
        raise click.exceptions.Exit(1)
    if not parameters:
        raise InputError("No trial had a rank, for the reasons above. Nothing was written.")
