"""Turn a suite and the user's flags into cells. Every mistake in them is found here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from erasebench.errors import InputError, Note, unknown_name
from erasebench.planning.cell import Cell, Guide, Settings
from erasebench.planning.components import Component, components, finder_components, resolve
from erasebench.planning.finder_plan import embedded_datasets, finder_cells
from erasebench.planning.suite import EncoderChoice, Profile, ProfileName, Suite
from erasebench.planning.variants import curve, tuned
from erasebench.protocol.fingerprints import fingerprint
from erasebench.registry import Registry, Role
from erasebench.results.result import Ranking
from erasebench.text.entries import Entry

_DEFAULT_SEEDS = {"quick": 1, "standard": 3, "full": 3}


def make_plan(
    suite: Suite,
    registry: Registry,
    warn: Note,
    *,
    profile: ProfileName = "quick",
    erasers: Sequence[Entry] = (),
    datasets: Sequence[Entry] = (),
    metrics: Sequence[Entry] = (),
    attackers: Sequence[Entry] = (),
    finders: Sequence[Entry] = (),
    encoders: Sequence[EncoderChoice] = (),
    seeds: int | None = None,
    first_seed: int = 0,
    sweep: int | None = None,
    pairs_all: bool = False,
    max_rows: int | None = None,
    device: str = "cpu",
    threads: int = 1,
    only: Component | None = None,
) -> list[Cell]:
    """Dataset × seed × eraser or finder. Entries that are given replace the suite's.

    The control always runs beside erasers. `only` is a dataset from outside the registry.
    `pairs_all` ignores the profile's choice of pairs, and `max_rows` replaces its cap.
    """
    budget = suite.profile(profile)
    if finders and not suite.finders:
        raise InputError(f"The suite {suite.name} has no finders. Choose one that has, or --data.")
    panel = _panel(suite, registry, attackers, budget)
    listed = components(registry, "metric", metrics or suite.metrics, suite.metrics, budget.metrics)
    of_erasers = tuple(_armed(each, panel) for each in listed if not each.cls.for_finders)
    of_finders = tuple(each for each in listed if each.cls.for_finders)
    if of_finders and not suite.finders:
        raise InputError(
            f"{of_finders[0].label} scores finders, and the suite has none. Leave it out."
        )
    settings = Settings(
        suite=suite.name,
        concept_kind=suite.concept_kind,
        profile=profile,
        max_rows=max_rows or budget.max_rows,
        is_resized=max_rows not in (None, budget.max_rows),
        device=device,
        threads=threads,
        metrics_named=bool(metrics),
        ranking=_ranking(suite),
        concept=None if only else suite.concept,
    )
    all_seeds = range(first_seed, first_seed + (seeds or budget.seeds or _DEFAULT_SEEDS[profile]))
    by_encoder = [] if only else embedded_datasets(suite, budget, registry, datasets, encoders)

    cells: list[Cell] = []
    # Naming only finders, or only erasers, leaves the other sort out.
    if of_finders and (finders or not erasers):
        joining = _joiners("finder", suite.finders, suite, registry, budget.finders, warn)
        entries = finders or [*suite.finders, *joining]
        chosen = finder_components(registry, entries, suite.finders, budget.finders)
        cells += finder_cells(
            by_encoder, chosen, budget.label_counts, all_seeds, of_finders, settings
        )
    if of_erasers and (erasers or (suite.erasers and not finders)):
        rows = [only] if only else _erased_datasets(suite, by_encoder, named=bool(datasets))
        left_out = set() if erasers or pairs_all else _unpaired(suite, budget)
        control = [suite.control] if suite.control else []
        joining = (
            []
            if erasers
            else _joiners("eraser", suite.erasers, suite, registry, budget.erasers, warn)
        )
        entries = [*control, *(erasers or suite.entries), *joining]
        rivals = components(registry, "eraser", entries, [*control, *suite.erasers], budget.erasers)
        rivals = _with_remarks(rivals, suite, registry, warn)
        guides = (finders or suite.join.finders) if suite.join and not only else []
        guiding = finder_components(registry, guides, suite.finders, budget.finders)
        for dataset, seed, eraser in product(rows, all_seeds, rivals):
            if (dataset.cls.name, eraser.cls.name) not in left_out:
                cell = Cell(
                    dataset, tuned(eraser, dataset, suite.tuning), seed, of_erasers, settings
                )
                points = curve(cell.eraser, sweep) if sweep else ()
                cells += [replace(cell, eraser=point) for point in points]
                cells += [
                    cell,
                    *(cell.guided(Guide(each)) for each in guiding if not eraser.cls.is_control),
                ]
    if not cells:
        raise InputError("Nothing is left to run: no metric suits these erasers or finders.")
    return cells


def _with_remarks(
    erasers: Sequence[Component], suite: Suite, registry: Registry, warn: Note
) -> tuple[Component, ...]:
    for name in sorted(suite.remarks.keys() - {entry.name for entry in suite.erasers}):
        if not registry.has("eraser", name):
            warn(f"The suite has a remark on {name}, which is no eraser. Check its spelling.")
    return tuple(replace(each, remark=suite.remarks.get(each.cls.name, "")) for each in erasers)


def _erased_datasets(
    suite: Suite, by_encoder: Sequence[Mapping[Any, Component]], *, named: bool
) -> list[Component]:
    """Beside finders, erasers run with the first encoder only."""
    if not suite.join:
        return [dataset for each in by_encoder for dataset in each.values()]
    names = suite.join.datasets
    return [each for each in by_encoder[0].values() if named or not names or each.cls.name in names]


def require_ranked(cells: Sequence[Cell], max_leakage: float | None) -> None:
    if max_leakage is not None and not any(cell.is_ranked for cell in cells):
        raise InputError(
            "--max-leakage needs a suite with a ranking, and both of its metrics. Leave out "
            "--metric, or see `erasebench info SUITE` for the keys."
        )


def _panel(
    suite: Suite, registry: Registry, named: Sequence[Entry], profile: Profile
) -> tuple[Component, ...]:
    built_in = [Entry(offer.name) for offer in registry.all("attacker") if offer.built_in]
    listed = suite.attackers or built_in
    panel = components(registry, "attacker", named or listed, listed, profile.attackers)
    for attacker in panel:
        if suite.concept_kind not in attacker.cls.concept_kinds:
            raise InputError(
                f"The attacker {attacker.label} takes no {suite.concept_kind} concept. "
                "Leave it out of the panel."
            )
    return panel


def _armed(metric: Component, panel: tuple[Component, ...]) -> Component:
    if not metric.cls.uses_attackers:
        return metric
    version = fingerprint(metric.version, sorted(attacker.version for attacker in panel))
    return replace(metric, panel=panel, version=version)


def _ranking(suite: Suite) -> Ranking | None:
    if suite.ranking is None:
        return None
    if suite.control is None:
        raise InputError("The suite's ranking needs a control. Add the key control.")
    labels = {role: entry.label for role, entry in suite.ranking if entry}
    listed = {entry.label for entry in suite.metrics}
    if strays := set(labels.values()) - listed:
        raise InputError(
            f"The suite's ranking names {min(strays)}, which is not among its metrics. Add it "
            "there, or change the ranking."
        )
    return Ranking(control=suite.control.label, **labels)


def _unpaired(suite: Suite, profile: Profile) -> set[tuple[str, str]]:
    """The suite's pairs of dataset and eraser that the profile leaves out."""
    datasets = {entry.name for entry in suite.datasets}
    erasers = {entry.name for entry in suite.erasers}
    control = {suite.control.name} if suite.control else set()
    for role, named, listed in (
        ("dataset", set(profile.pairings), datasets),
        ("eraser", set(profile.without).union(*profile.pairings.values()), erasers | control),
    ):
        if strays := named - listed:
            raise InputError(f"In the suite's pairings: {unknown_name(role, min(strays), listed)}")
    return set(product(datasets, set(profile.without) - control)) | {
        (dataset, eraser)
        for dataset, paired in profile.pairings.items()
        for eraser in erasers - control - set(paired)
    }


def _joiners(
    role: Role,
    listed: Sequence[Entry],
    suite: Suite,
    registry: Registry,
    budgets: Mapping[str, Any],
    warn: Note,
) -> list[Entry]:
    """Other people's erasers or finders that suit the suite and can run as they are."""
    names = {entry.name for entry in (*listed, suite.control) if entry}
    joiners = []
    for offer in registry.all(role):
        if offer.built_in or offer.name in names:
            continue
        if role == "finder" or suite.concept_kind in offer.item.concept_kinds:
            try:
                resolve(role, offer.item, budgets.get(offer.name, {}))
            except InputError as error:
                warn(f"{offer.name} does not join the suite: {error}")
            else:
                joiners.append(Entry(offer.name))
    return joiners
