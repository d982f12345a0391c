"""Say in one line what a run skipped, and how to get the data that was missing.

A *cell* is one method on one dataset with one seed.
"""

import shlex
from collections.abc import Container, Sequence
from typing import Any

from erasebench.downloads.data_file import lacks_required_file
from erasebench.encoders.model_files import is_at_hand
from erasebench.results.result import Result
from erasebench.workflows.run import Run

# With fewer names than this, a command names them all, however long that makes it.
_FEWEST_NAMES_TO_SHORTEN = 3


def skipped_line(run: Run, width: int) -> str:
    """Return the line, which is empty if nothing was skipped. It tries to fit in `width`."""
    skipped = [result for result in run.results if result.status == "skipped"]
    what = f"{len(skipped)} of {len(run.results)} cells" if skipped else "some metrics"

    names = _fetchable_names(run, skipped)
    if names:
        selection = run.setup.selection
        start = f"Skipped {what}. To get the data: erasebench data fetch"
        plugin_flags = _plugin_flags(run, names)
        line = f"{start} {shlex.join([*names, *plugin_flags])}"
        if len(line) <= width or selection.datasets or len(names) < _FEWEST_NAMES_TO_SHORTEN:
            return line
        return f"{start} {shlex.join(['--suite', str(selection.suite), *plugin_flags])}"

    if not skipped:
        return ""
    # A result without data was skipped for its dataset, and any other for its eraser.
    labels = [result.eraser.label if result.data else result.dataset.label for result in skipped]
    line = f"Skipped {what}: {', '.join(dict.fromkeys(labels))}. The report says why."
    if len(line) <= width:
        return line
    return f"Skipped {what}. The report says why."


def _fetchable_names(run: Run, skipped: Sequence[Result]) -> list[str]:
    """Return the datasets and metrics of unfinished cells whose files `data fetch` could get."""
    unfinished = {
        result.cell_id
        for result in run.results
        if not all(score.is_final for score in result.scores)
    }
    not_loaded = {result.dataset.name for result in skipped if result.data is None}
    names = []
    for cell in run.cells:
        if cell.cell_id not in unfinished:
            continue
        for component in (cell.dataset, *cell.metrics):
            if component.cls.name not in names and _lacks_files(component.cls, not_loaded):
                names.append(component.cls.name)
    return names


def _lacks_files(plugin: Any, not_loaded: Container[str]) -> bool:
    """Return whether a dataset or metric class lacks a file or a pretrained model.

    A missing model counts only for a dataset whose name is in `not_loaded`.
    """
    if lacks_required_file(plugin.files):
        return True
    if plugin.name not in not_loaded:
        return False
    return not all(is_at_hand(model) for model in getattr(plugin, "hub_models", ()))


def _plugin_flags(run: Run, names: Sequence[str]) -> list[str]:
    """Return the run's --plugin flags, unless all these datasets and metrics are built in."""
    registry = run.setup.registry
    if set(names) <= registry.built_in_names("dataset") | registry.built_in_names("metric"):
        return []
    return [f"--plugin={path}" for path in run.setup.selection.plugin_files]
