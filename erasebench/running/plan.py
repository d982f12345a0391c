"""Turn a suite and the user's flags into cells. Every mistake in them is found here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from erasebench.contracts import parameters
from erasebench.contracts.concept import Kind
from erasebench.contracts.transformers import Wrapper
from erasebench.errors import InputError, unknown_name
from erasebench.registry import Registry, Role
from erasebench.running.entries import Entry
from erasebench.running.fingerprints import code_fingerprint, fingerprint
from erasebench.running.results import Ranking
from erasebench.running.suite import Profile, ProfileName, Suite

_DEFAULT_SEEDS = {"quick": 1, "standard": 3, "full": 3}
# Parameters of an eraser that the runner sets, and the flag for each.
RUNNER_PARAMETERS = {"random_state": "--seeds", "device": "--device"}


@dataclass(frozen=True, eq=False)
class Component:
    """An eraser, dataset, metric or attacker, with every parameter decided."""

    cls: Any
    label: str
    parameters: dict[str, Any]
    #: Its place in the suite, which orders tables whatever the order of the flags.
    position: int
    #: Covers its code and parameters.
    version: str
    #: The attackers of a metric that uses them.
    panel: tuple["Component", ...] = ()

    def shown(self, name: str | None) -> str:
        """The label, under another name if one is given."""
        return f"{name}{self.label.removeprefix(self.cls.name)}" if name else self.label

    def make(self, **runner_values: Any) -> Any:
        accepted = parameters.defaults(self.cls).keys() & runner_values.keys()
        return self.cls(**self.parameters, **{name: runner_values[name] for name in accepted})


@dataclass(frozen=True)
class Settings:
    """What all cells of a run share."""

    suite: str
    concept_kind: Kind
    profile: ProfileName
    max_rows: int | None
    device: str
    threads: int
    #: The user named the metrics, so one that does not apply is reported, and not left out.
    metrics_named: bool
    ranking: Ranking | None


@dataclass(frozen=True)
class Cell:
    dataset: Component
    eraser: Component
    seed: int
    metrics: tuple[Component, ...]
    settings: Settings

    @property
    def concept(self) -> str | None:
        """The dataset's first concept of the suite's kind."""
        kinds = self.dataset.cls.concepts
        return next((name for name in kinds if kinds[name] == self.settings.concept_kind), None)

    @property
    def is_ranked(self) -> bool:
        ranking, labels = self.settings.ranking, {metric.label for metric in self.metrics}
        return ranking is not None and {ranking.leakage, ranking.retention} <= labels

    def __str__(self) -> str:
        return f"{self.eraser.label} on {self.dataset.label}, seed {self.seed}"


def make_plan(
    suite: Suite,
    registry: Registry,
    warn: Callable[[str], None],
    *,
    profile: ProfileName = "quick",
    erasers: Sequence[Entry] = (),
    datasets: Sequence[Entry] = (),
    metrics: Sequence[Entry] = (),
    attackers: Sequence[Entry] = (),
    seeds: int | None = None,
    device: str = "cpu",
    threads: int = 1,
    only: Component | None = None,
) -> list[Cell]:
    """Dataset × seed × eraser. Entries that are given replace the suite's, but not its control.

    `only` is a dataset from outside the registry, which replaces all others.
    """
    budget = suite.profile(profile)
    control = [suite.control] if suite.control else []
    left_out = set() if erasers else _unpaired(suite, budget)
    erasers = erasers or [*suite.erasers, *_joiners(suite, registry, budget.erasers, warn)]
    chosen_datasets, chosen_erasers, chosen_metrics = (
        (only,)
        if only
        else _components(
            registry, "dataset", datasets or suite.datasets, suite.datasets, budget.datasets
        ),
        _components(
            registry, "eraser", [*control, *erasers], [*control, *suite.erasers], budget.erasers
        ),
        _components(registry, "metric", metrics or suite.metrics, suite.metrics, budget.metrics),
    )
    panel = _panel(suite, registry, attackers, budget)
    chosen_metrics = tuple(_armed(metric, panel) for metric in chosen_metrics)
    settings = Settings(
        suite=suite.name,
        concept_kind=suite.concept_kind,
        profile=profile,
        max_rows=budget.max_rows,
        device=device,
        threads=threads,
        metrics_named=bool(metrics),
        ranking=_ranking(suite),
    )
    all_seeds = range(seeds or budget.seeds or _DEFAULT_SEEDS[profile])
    return [
        Cell(dataset, eraser, seed, chosen_metrics, settings)
        for dataset, seed, eraser in product(chosen_datasets, all_seeds, chosen_erasers)
        if (dataset.cls.name, eraser.cls.name) not in left_out
    ]


def require_ranked(cells: Sequence[Cell], max_leakage: float | None) -> None:
    if max_leakage is not None and not cells[0].is_ranked:
        raise InputError(
            "--max-leakage needs a suite with a ranking, and both of its metrics. Leave out "
            "--metric, or see `erasebench info SUITE` for the keys."
        )


def _panel(
    suite: Suite, registry: Registry, named: Sequence[Entry], profile: Profile
) -> tuple[Component, ...]:
    built_in = [Entry(offer.name) for offer in registry.all("attacker") if offer.built_in]
    listed = suite.attackers or built_in
    panel = _components(registry, "attacker", named or listed, listed, profile.attackers)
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
        ("eraser", set().union(*profile.pairings.values()), erasers | control),
    ):
        if strays := named - listed:
            raise InputError(f"In the suite's pairings: {unknown_name(role, min(strays), listed)}")
    return {
        (dataset, eraser)
        for dataset, paired in profile.pairings.items()
        for eraser in erasers - control - set(paired)
    }


def _joiners(
    suite: Suite, registry: Registry, budgets: Mapping[str, Any], warn: Callable[[str], None]
) -> list[Entry]:
    """Other people's erasers that take the suite's kind of concept and can run as they are."""
    listed = {entry.name for entry in (*suite.erasers, suite.control) if entry}
    joiners = []
    for offer in registry.all("eraser"):
        if offer.built_in or offer.name in listed:
            continue
        if suite.concept_kind in offer.item.concept_kinds:
            try:
                _resolve("eraser", offer.item, budgets.get(offer.name, {}))
            except InputError as error:
                warn(f"{offer.name} does not join the suite: {error}")
            else:
                joiners.append(Entry(offer.name))
    return joiners


def _components(
    registry: Registry,
    role: Role,
    entries: Sequence[Entry],
    in_suite: Sequence[Entry],
    budgets: Mapping[str, Mapping[str, Any]],
) -> tuple[Component, ...]:
    for name, budget in budgets.items():
        _resolve(role, registry.get(role, name).item, budget)
    order = [entry.name for entry in in_suite]
    components = []
    for label, entry in {entry.label: entry for entry in entries}.items():
        cls = registry.get(role, entry.name).item
        values = _resolve(role, cls, {**budgets.get(entry.name, {}), **entry.parameters})
        position = order.index(entry.name) if entry.name in order else len(order)
        version = fingerprint(entry.name, values, code_fingerprint(cls))
        components.append(Component(cls, label, values, position, version))
    return tuple(sorted(components, key=lambda each: (each.position, each.label)))


def _resolve(role: Role, cls: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    reserved = RUNNER_PARAMETERS if role == "eraser" else {}
    for name in reserved.keys() & given.keys():
        raise InputError(f"{cls.name}: the runner sets {name}. Use {reserved[name]} instead.")
    values = parameters.resolve(cls, given, leave=reserved.keys())
    if issubclass(cls, Wrapper):
        cls.validate(values)
    return values
