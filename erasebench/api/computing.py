"""What fits erasers, or loads them."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from erasebench.api.reading import Location
from erasebench.contracts.concept import Kind
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import ScrubberHeader
from erasebench.errors import InputError
from erasebench.planning.request import Request, as_plugins, listed
from erasebench.planning.suite import ProfileName
from erasebench.ranking.gate import judge
from erasebench.registry import Registry, load_eraser
from erasebench.render.frame import as_frame
from erasebench.results.result import require_some
from erasebench.results.versioned import read_arrays
from erasebench.scrubbing.scrubber import restored_scrubber
from erasebench.workflows.audit import audit as audit_workflow
from erasebench.workflows.run import run as run_workflow
from erasebench.workflows.study.study import study as study_workflow
from erasebench.workflows.tune.tune import tune as tune_workflow
from erasebench.workflows.verify import verify as verify_workflow

Plugins = Sequence[Location | type]
_OUT = "erasebench-out"


def run(
    suite: Location | None = None,
    *,
    data: Any = None,
    concept: Any = None,
    kind: Kind | None = None,
    task: Any = None,
    group: Any = None,
    split: Any = None,
    ignore: Sequence[str] = (),
    erasers: Sequence[str | Eraser | type[Eraser]] = (),
    datasets: Sequence[str] = (),
    metrics: Sequence[str] = (),
    attackers: Sequence[str] = (),
    finders: Sequence[str] = (),
    plugins: Plugins = (),
    profile: ProfileName = "quick",
    seeds: int | None = None,
    sweep: int | None = None,
    max_leakage: float | None = None,
    device: str = "cpu",
    threads: int = 1,
    jobs: int = 1,
    timeout: float | None = None,
    max_memory: float | None = None,
    scheduler: str | None = None,
    out: Location = _OUT,
    **flags: Any,
) -> pd.DataFrame:
    """Run a suite, or rank erasers on `data`, as `erasebench run` does.

    Args:
        data: vectors, with `concept`, `task`, `group` and `split` as one label per row; or a data
            frame or a file, with those as names of columns.
        erasers: entries such as "kram:epochs=50", or classes or instances.
        plugins: files, or classes.
        jobs: worker processes. With one and no limit, cells run in the caller's process. Otherwise
            a script needs `if __name__ == "__main__":`.
        timeout: seconds after which a cell fails.
        max_memory: gigabytes beyond which a cell fails.
        scheduler: the address of a Dask scheduler, to run the cells there.
        flags: the command's other flags, such as `first_seed` or `max_rows`. With
            `against`, the frame also has the rows of those results, and the profile is theirs.

    Returns:
        A row for each dataset and eraser, best first: `place`, `score`, and each metric's mean
        over the seeds. A cell that failed or was skipped has its `status` and `reason`. Finders get
        a row for each fit, test set, group and metric, with a `value` or the reason in `gap`.
    """
    options = dict(locals())
    if flags.get("against") and profile == "quick":
        del options["profile"]
    board = run_workflow(
        _request(options, not_taken=("trials", "fit_seconds", "shard", "by"))
    ).board("details")
    return as_frame(board.tables, board.observations)


def tune(
    suite: Location | None = None,
    *,
    trials: int = 12,
    seed: int = 0,
    write: Location | None = None,
    **flags: Any,
) -> pd.DataFrame:
    """Give each eraser the same trials, without test rows, and write a suite for `run`.

    `flags` are the other flags of `erasebench tune`, in the form that `run` takes. Returns a row
    for each dataset and eraser: the best trial's `parameters`, `merit` and `leakage`, or the
    `reason` why there is none, and the number of `trials`. `attrs["suite"]` is the written file.
    """
    options = {"suite": suite, "trials": trials, "first_seed": seed, "flags": flags}
    not_taken = ("first_seed", "seeds", "sweep", "shard", "metrics", "attackers", "by", "against")
    request = _request(options, not_taken)
    tuned = tune_workflow(request, Path(write) if write else None)
    frame = pd.DataFrame(
        {"dataset": each.cell.dataset.label, "eraser": each.cell.method.label}
        | asdict(each.best or each.trials[0])
        | {"trials": len(each.trials), "seconds": each.seconds}
        for each in tuned.searches
    )
    frame.attrs["suite"] = tuned.path
    return frame


def study(
    name: Location,
    *,
    seeds: int | None = None,
    jobs: int = 1,
    stored: Location | None = None,
    plugins: Plugins = (),
    out: Location = _OUT,
) -> pd.DataFrame:
    """Run a study, write its files to the folder studies in `out`, and return its table as text.

    `stored` is the command's `--from`: measurements to use, with the parameters that made them.
    """
    options = {"seeds": seeds, "jobs": 0 if jobs == 1 else jobs, "plugins": plugins, "out": out}
    source = Path(stored) if stored else None
    sheet, results = study_workflow(str(name), source, **options)
    require_some(results)
    assert sheet is not None
    frame = pd.DataFrame(sheet.rows, columns=sheet.headings)
    frame.attrs["notes"] = sheet.notes
    return frame


def verify(
    places: Location | Sequence[Location] = _OUT,
    *,
    erasers: Sequence[str] = (),
    datasets: Sequence[str] = (),
    seeds: Sequence[int] = (),
    tolerance: float = 0.02,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """Run the stored cells of folders or packs again, in this process, and compare their scores.

    Returns a row for each cell and metric, with its `stored` value and its value `again`. The
    cell's `verdict` is "agree" or "differ"; or "superseded" or "not verified", with a `reason`.
    """
    only = {"eraser": listed(erasers), "dataset": listed(datasets), "seed": listed(seeds)}
    return pd.DataFrame(
        {"dataset": each.result.dataset.label, "eraser": each.result.eraser.label}
        | {"seed": each.result.seed, "verdict": each.word, **compared, "reason": each.reason}
        | {"protocol": each.result.protocol}
        for each in verify_workflow(map(Path, listed(places)), only, tolerance, plugins=plugins)
        for compared in [*map(asdict, each.comparisons)] or [{}]
    )


def audit(
    X: Any,
    concept: Any,
    *,
    erased: Any = None,
    kind: Kind | None = None,
    task: Any = None,
    group: Any = None,
    split: Any = None,
    ignore: Sequence[str] = (),
    profile: ProfileName = "quick",
    seed: int = 0,
    device: str = "cpu",
    threads: int = 1,
    max_leakage: float | None = None,
    by: Any = None,
    model: Location | None = None,
    features: Sequence[str] = (),
    encode_categories: bool = False,
    goal: str | None = None,
    obsm: str | None = None,
    erased_obsm: str | None = None,
) -> Bunch:
    """How much of the concept attackers can read from `X`, or from `erased` if that is given.

    The data is given as for `run`. The result has the keys of `erasebench audit --json`, also as
    attributes: `leakage`, and with `erased` also `retention`, `original_leakage` and `score`.
    A figure is None if there are too few rows, and `notes` then says so.

    Args:
        max_leakage: a limit. `verdict` is then "pass", "fail" or "cannot tell", with a `reason`.
        by: a subgroup for each row, or the name of that column. It adds `leakage_by_subgroup`.
        model: the file of the eraser that made `erased`. Rows are split as for its fit.
        features: as for the command, and so are `encode_categories`, `obsm` and `erased_obsm`.
        goal: with "match", `score` is match × mixing, and `measures` has both.
    """
    options = {name: value for name, value in locals().items() if name not in ("X", "seed")}
    found = audit_workflow(data=X, first_seed=seed, **options)
    return Bunch(**found.as_dict(), **judge(found, max_leakage).as_dict())


def load(path: Location, *, plugins: Plugins = ()) -> Any:
    """A saved eraser, ready to `transform`; or a saved scrubber, ready to `attach` to its model.

    An eraser's `audit_` holds the audit that `erasebench fit` made. Its class must be installed, or
    be among `plugins`: files, or classes.
    """
    registry = Registry(as_plugins(plugins))
    if found := read_arrays(ScrubberHeader, Path(path)):
        return restored_scrubber(*found, Path(path), registry)
    return load_eraser(Path(path), registry)


def _request(options: dict[str, Any], not_taken: Sequence[str]) -> Request:
    flags = options.pop("flags")
    for stray in flags.keys() & not_taken:
        raise InputError(f"This function takes no {stray}=. Leave it out.")
    options |= flags
    is_limited = any(
        options.get(each) is not None for each in ("timeout", "max_memory", "scheduler")
    )
    jobs = 1 if options.get("jobs") is None else options["jobs"]
    return Request.of(**options | {"jobs": 0 if jobs == 1 and not is_limited else jobs})
