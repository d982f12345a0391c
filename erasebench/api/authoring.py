"""The public functions for authors of methods: `new_plugin`, `export`, `score` and `submit`."""

from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import NonNegativeInt

from erasebench.api.validation import validated
from erasebench.checks.scaffold import write_plugin
from erasebench.planning.argument_types import Location, Locations, Plugins, as_paths
from erasebench.planning.arguments import as_plugins
from erasebench.planning.suite import ProfileName
from erasebench.workflows import export as export_workflow
from erasebench.workflows import score as score_workflow
from erasebench.workflows import submit as submit_workflow
from erasebench.workflows.leaderboard import Board, View


@validated
def new_plugin(
    name: str,
    *,
    kind: Literal["eraser", "dataset", "metric"] = "eraser",
    out: Location | None = None,
) -> Path:
    """Write an installable package with a working plugin and a test, into `out` or else `name`.

    Returns:
        The file that holds the plugin's class.
    """
    return write_plugin(name, kind, Path(out or name))


@validated
def export(
    suite: Location,
    dataset: str,
    out: Location,
    *,
    profile: ProfileName = "quick",
    seed: NonNegativeInt = 0,
    with_task: bool = False,
    format: export_workflow.ExportFormat = "csv",
    plugins: Plugins = (),
) -> export_workflow.ExportedFiles:
    """Write a dataset's rows into the folder `out`, for a method that runs outside erasebench.

    Args:
        profile: the size of the data, which must match that of the results to be ranked among.
        with_task: add the task's labels to the train rows. The method is then ranked apart.

    Returns:
        The paths `train`, of the rows to fit on, and `erase`, of the rows to erase.
    """
    return export_workflow.export(
        Path(out),
        suite=str(suite),
        dataset=dataset,
        profile=profile,
        seed=seed,
        with_task=with_task,
        file_format=format,
        plugins=as_plugins(plugins),
    )


@validated
def score(
    folder: Location,
    erased: Location,
    name: str,
    *,
    out: Location = "erasebench-out",
    plugins: Plugins = (),
) -> pd.DataFrame:
    """Score vectors that another program erased, and store the result beside others in `out`.

    Args:
        folder: the folder that `export` wrote.
        erased: a file with the column `id` and an erased vector for each exported row.
        name: what tables call the method.

    Returns:
        A row for each method that `out` has on that dataset, best first, with its scores.
    """
    scored = score_workflow.score(
        Path(folder), erased=Path(erased), name=name, out=Path(out), plugins=as_plugins(plugins)
    )
    return Board(scored.with_rivals, View()).frame()


@validated
def submit(
    places: Locations = "erasebench-out",
    *,
    into: Location = "leaderboards",
    rerun: NonNegativeInt = 1,
    plugins: Locations = (),
) -> submit_workflow.Submission:
    """Check your eraser's results, and add them to the published leaderboards.

    Args:
        places: results folders, or files that `pack` made of them.
        into: the folder leaderboards in your git clone of erasebench.
        rerun: how many results of each eraser are computed again, as a check. That happens in a
            worker process, so a script needs `if __name__ == "__main__":`.

    Returns:
        `ranks`, with a sentence for each eraser and dataset, and `changed`, the files to commit.
    """
    return submit_workflow.submit(
        as_paths(places), folder=Path(into), plugins=as_paths(plugins), reruns=rerun
    )
