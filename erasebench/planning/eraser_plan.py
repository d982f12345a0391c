"""Decide which erasers run on each dataset, and in which variants.

The *selection* is what the user asked for, and the *suite* supplies the rest. The suite's *control*
is its point of reference, such as the untouched vectors. Its *profile* sets the size of the run. To
save time, a profile's *pairings* run only some erasers on a dataset. The *lead* datasets are exempt
from that, so that all erasers can be ranked on them. A *guide* is a finder, a method that estimates
the concept, whose estimates an eraser gets in place of the labels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from erasebench.downloads.data_file import is_automatic, lacks_required_file, try_to_obtain
from erasebench.errors import InputError, unknown_name
from erasebench.log import warn
from erasebench.planning.components import Component, Guide, components, distinct
from erasebench.planning.newcomers import third_party_entries
from erasebench.planning.request import Selection
from erasebench.planning.suite import Profile, Suite
from erasebench.planning.variants import curve_points, with_guide, with_tuning
from erasebench.registry import Registry, Role
from erasebench.results.protocols import PROTOCOL


def erasers_by_dataset(
    selection: Selection,
    suite: Suite,
    registry: Registry,
    datasets: Sequence[Component],
    leads: Sequence[str],
    *,
    is_own_data: bool,
) -> Iterator[tuple[Component, list[Component]]]:
    """Yield each dataset with the erasers that run on it. The suite's control always runs.

    `leads` are the names from `lead_datasets`.
    """
    left_out = _pairs_left_out(selection, suite, leads, is_own_data=is_own_data)
    erasers = _selected_erasers(selection, suite, registry)
    guides = [] if is_own_data else _guides(selection, suite, registry)
    tuning = suite.tuning_in(selection.profile)
    if tuning and tuning.protocol != PROTOCOL:
        warn(
            f"The suite was tuned under protocol {tuning.protocol}, whose split differs: "
            "test rows here may be rows that it was tuned on. Tune it again."
        )
    for dataset in datasets:
        by_label = {
            eraser.label: with_tuning(eraser, dataset, tuning)
            for eraser in erasers
            if (dataset.cls.name, eraser.cls.name) not in left_out
        }
        paired = list(by_label.values())
        # In tuning, a parameter that is given stays fixed even at its default value. So two
        # entries with equal parameters have different searches, and both must run.
        if not selection.is_tuning:
            paired = distinct(paired, [suite.control] if suite.control else [])
        yield dataset, list(_with_variants(paired, selection.sweep, guides))


def lead_datasets(selection: Selection, suite: Suite, registry: Registry) -> list[str]:
    """Return the names of the lead datasets, on which all the suite's erasers are ranked.

    The candidates are the profile's `everyone_on`. The lead is the first candidate whose files are
    available. With --dataset, the leads are the candidates that it names. But if --eraser is given
    too, naming a dataset does not make it a lead, since the erasers that do not run would lose
    their overall rank.
    """
    candidates = suite.profile(selection.profile).everyone_on
    if not selection.datasets:
        return first_at_hand(candidates, selection, registry)
    if not selection.erasers:
        named = {suite.aliases.get(entry.name, entry.name) for entry in selection.datasets}
        return [name for name in candidates if name in named]
    # No dataset that the user did not name is downloaded only to answer this.
    for name in candidates:
        if not lacks_required_file(registry.get("dataset", name).item.files):
            return [name]
    return []


def _selected_erasers(selection: Selection, suite: Suite, registry: Registry) -> list[Component]:
    """Return the control, and the erasers that were named or else all that belong to the suite."""
    budgets = suite.profile(selection.profile).erasers
    control = [suite.control] if suite.control else []
    if selection.erasers:
        entries = [*control, *selection.erasers]
    else:
        newcomers = third_party_entries("eraser", suite.erasers, suite, registry, budgets)
        entries = [*control, *suite.entries, *newcomers]
    erasers = components(registry, "eraser", entries, [*control, *suite.erasers], budgets)

    for name in sorted(suite.remarks.keys() - {entry.name for entry in suite.erasers}):
        if not registry.has("eraser", name):
            warn(f"The suite has a remark on {name}, which is no eraser. Check its spelling.")
    return [replace(eraser, remark=suite.remarks.get(eraser.cls.name, "")) for eraser in erasers]


def _guides(selection: Selection, suite: Suite, registry: Registry) -> list[Guide]:
    """Return the finders whose activations each eraser also gets, in place of the labels."""
    entries = (selection.finders or suite.join.finders) if suite.join else []
    budgets = suite.profile(selection.profile).finders
    finders = components(registry, "finder", entries, suite.finders, budgets)
    return [Guide(finder) for finder in distinct(finders)]


def _with_variants(
    erasers: Iterable[Component], sweep: int | None, guides: Sequence[Guide]
) -> Iterator[Component]:
    """Yield each eraser, with its points on a trade-off curve and its guided forms."""
    for eraser in erasers:
        if sweep:
            yield from curve_points(eraser, sweep)
        yield eraser
        if not eraser.cls.is_control:
            for guide in guides:
                yield with_guide(eraser, guide)


def _pairs_left_out(
    selection: Selection, suite: Suite, leads: Sequence[str], *, is_own_data: bool
) -> set[tuple[str, str]]:
    """Return each pair of a dataset's and an eraser's name that the profile does not run."""
    if selection.erasers or selection.all_pairs:
        return set()
    profile = suite.profile(selection.profile)
    with_every_eraser = profile.everyone_on if selection.datasets or is_own_data else leads
    _require_known_names(suite, profile)

    datasets = {entry.name for entry in suite.datasets}
    control = {suite.control.name} if suite.control else set()
    erasers = {entry.name for entry in suite.erasers} - control
    pairs = set(product(datasets, set(profile.without) - control))
    for dataset, paired in profile.pairings.items():
        if dataset not in with_every_eraser:
            pairs |= {(dataset, eraser) for eraser in erasers - set(paired)}
    return pairs


def first_at_hand(names: Sequence[str], selection: Selection, registry: Registry) -> list[str]:
    """Return a list with the first of these datasets whose files are here or can be downloaded.

    The list is empty if there is none. This may download the files.
    """
    for name in names:
        files = [file for file in registry.get("dataset", name).item.files if not file.optional]
        if selection.shard:
            # Shards, the parts of a run on several machines, must agree on one plan, whatever
            # files their machines have.
            is_at_hand = all(is_automatic(file) for file in files)
        else:
            is_at_hand = all(try_to_obtain(file, name) for file in files)
        if is_at_hand:
            return [name]
    return []


def _require_known_names(suite: Suite, profile: Profile) -> None:
    """Refuse a profile whose pairings name a dataset or an eraser that the suite lacks."""
    datasets = {entry.name for entry in suite.datasets}
    erasers = {entry.name for entry in suite.erasers}
    if suite.control:
        erasers.add(suite.control.name)
    named_erasers = set(profile.without) - datasets
    for paired in profile.pairings.values():
        named_erasers.update(paired)
    _require_listed("dataset", {*profile.pairings, *profile.everyone_on}, datasets)
    _require_listed("eraser", named_erasers, erasers)


def _require_listed(role: Role, named: set[str], listed: set[str]) -> None:
    """Refuse the first name in the pairings that is not among the suite's `listed` ones."""
    unknown = named - listed
    if unknown:
        raise InputError(f"In the suite's pairings: {unknown_name(role, min(unknown), listed)}")
