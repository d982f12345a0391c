"""Give an eraser the parameters that its published search chose on one of the datasets."""

from dataclasses import replace

from erasebench.errors import InputError, unknown_name
from erasebench.log import log
from erasebench.planning.request import Selection
from erasebench.results.packs import published_files
from erasebench.results.searches import SEARCHES_FILE, read_searches
from erasebench.text.entries import Entry, parse_entry


def with_published_setting(selection: Selection, dataset: str) -> Selection:
    """Return the selection, whose one eraser has the parameters of its best trial on the dataset.

    Parameters that the user wrote stay. Under a limit on leakage, the trial is the one that was
    chosen for the suite's leakage budget, if there is one.
    """
    if not selection.erasers:
        raise InputError("--tuned-on chooses an eraser's parameters. Name it with --eraser.")
    [entry] = selection.erasers
    searches = [search for search in read_searches(published_files(SEARCHES_FILE)) if search.best]
    by_eraser = {
        parse_entry(search.eraser).name: search for search in searches if search.dataset == dataset
    }
    if not by_eraser:
        datasets = {search.dataset for search in searches}
        raise InputError(f"--tuned-on: {unknown_name('tuned dataset', dataset, datasets)}")
    if entry.name not in by_eraser:
        raise InputError(
            f"{entry.name} has no published search on {dataset}. These have one: "
            f"{', '.join(sorted(by_eraser))}. `erasebench tune --data` searches on your own data."
        )

    search = by_eraser[entry.name]
    trial = search.best
    if selection.max_leakage is not None and search.best_within_budget:
        trial = search.best_within_budget
    assert trial is not None
    parameters = parse_entry(search.eraser).parameters | trial.parameters | entry.parameters
    tuned = Entry(entry.name, parameters)
    log.info(f"The search on {dataset} chose {tuned.label}.")
    return replace(selection, erasers=(tuned,))
