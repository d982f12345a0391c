"""Turn a selection and its suite into cells, and raise for any mistake before a cell runs.

A *cell* is one method on one dataset with one seed. The *selection* is what the user asked for. The
*suite* supplies the rest, with a *profile* for each size of run. A method is an eraser, or a
*finder*, which estimates a concept from few labels or none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.planning.cell import Cell, Settings, UnseenClassCell
from erasebench.planning.components import Component
from erasebench.planning.dataset_plan import EncoderGroup, datasets_by_encoder
from erasebench.planning.eraser_plan import erasers_by_dataset, lead_datasets
from erasebench.planning.finder_plan import finder_cells, selected_finders
from erasebench.planning.metric_plan import (
    built_in_attackers,
    ranking_record,
    selected_attackers,
    selected_metrics,
)
from erasebench.planning.request import Hardware, Selection
from erasebench.planning.suite import Suite, Tuning
from erasebench.registry import Registry
from erasebench.results.result import Ranking

_DEFAULT_SEEDS = {"quick": 1, "standard": 3, "full": 3, "paper": 1}


@dataclass(frozen=True)
class OwnDataset:
    """The user's own data, which takes the place of the suite's datasets in a plan."""

    component: Component
    #: The user said which rows are test rows, so they are the same for every seed.
    has_fixed_split: bool


def make_plan(
    selection: Selection,
    suite: Suite,
    registry: Registry,
    hardware: Hardware,
    own_dataset: OwnDataset | None = None,
) -> list[Cell]:
    """Return a cell for each selected dataset, seed and method.

    If `own` is given, the user's data takes the place of the suite's datasets.
    """
    if selection.finders and not suite.finders:
        raise InputError(f"The suite {suite.name} has no finders. Choose one that has, or --data.")
    attackers = selected_attackers(selection, suite, registry)
    metrics = selected_metrics(selection, suite, registry, attackers)
    eraser_metrics = tuple(metric for metric in metrics if not metric.cls.for_finders)
    finder_metrics = tuple(metric for metric in metrics if metric.cls.for_finders)
    # All the suite's erasers run on the lead datasets, even if only some run on the others.
    leads = [] if own_dataset else lead_datasets(selection, suite, registry)
    ranked_dataset_labels = (
        (own_dataset.component.label,)
        if own_dataset
        else suite.counted_datasets(selection.profile, leads)
    )
    ranking = ranking_record(suite, ranked_dataset_labels)
    settings = _shared_settings(selection, suite, registry, hardware, attackers, ranking)
    if own_dataset:
        settings = replace(settings, concept=None, paper=None, suite_role=None)
    seeds = _seeds(selection, suite)
    encoder_groups = [] if own_dataset else datasets_by_encoder(selection, suite, registry)

    # Naming only finders, or only erasers, leaves the other sort out.
    runs_finders = selection.finders or not selection.erasers
    runs_erasers = selection.erasers or (suite.erasers and not selection.finders)
    cells: list[Cell] = []
    if finder_metrics and runs_finders:
        finders = selected_finders(selection, suite, registry)
        cells += finder_cells(encoder_groups, finders, seeds, finder_metrics, settings)
    if eraser_metrics and runs_erasers:
        datasets = (
            [own_dataset.component]
            if own_dataset
            else _datasets_to_erase(selection, suite, encoder_groups)
        )
        pairs = erasers_by_dataset(
            selection, suite, registry, datasets, leads, is_own_data=bool(own_dataset)
        )
        eraser_cells = []
        for dataset, erasers in pairs:
            is_tuned = any(eraser.tuning for eraser in erasers)
            if own_dataset and suite.tuning and is_tuned and not own_dataset.has_fixed_split:
                seeds = _seed_of_tuning(suite.tuning, selection)
            for seed in seeds:
                for eraser in erasers:
                    eraser_cells.append(Cell(dataset, eraser, seed, eraser_metrics, settings))
        cells += eraser_cells
        if suite.unseen_class and not selection.is_tuning:
            cells += _unseen_class_cells(eraser_cells)

    if not cells:
        raise InputError("Nothing is left to run: no metric suits these erasers or finders.")
    _require_limit_to_apply(selection, cells)
    _warn_of_unused(selection, cells)
    return cells


def _shared_settings(
    selection: Selection,
    suite: Suite,
    registry: Registry,
    hardware: Hardware,
    attackers: Sequence[Component],
    ranking: Ranking | None,
) -> Settings:
    """Return the settings that all cells of the plan have in common."""
    profile = suite.profile(selection.profile)
    attacker_labels = {attacker.label for attacker in attackers}
    built_in_names = [entry.name for entry in built_in_attackers(registry)]
    return Settings(
        suite=suite.name,
        concept_kind=suite.concept_kind,
        profile=selection.profile,
        max_rows=selection.max_rows or profile.max_rows,
        resized_to=None if selection.max_rows == profile.max_rows else selection.max_rows,
        device=hardware.device,
        threads=hardware.threads,
        metrics_named=bool(selection.metrics),
        ranking=ranking,
        suite_role=suite.role,
        concept=suite.concept,
        is_tuning=selection.is_tuning,
        paper=None if selection.is_tuning else suite.paper,
        has_control=suite.control is not None,
        missing_attackers=tuple(name for name in built_in_names if name not in attacker_labels),
        task_keepers=tuple(
            plugin.name
            for plugin in registry.all("eraser")
            if plugin.item.spares_task and suite.concept_kind in plugin.item.concept_kinds
        ),
    )


def _seeds(selection: Selection, suite: Suite) -> range:
    """Return the seeds to run: as many as were asked for, or else as many as the profile has."""
    profile = suite.profile(selection.profile)
    count = selection.seeds or profile.seeds or _DEFAULT_SEEDS[selection.profile]
    return range(selection.first_seed, selection.first_seed + count)


def _seed_of_tuning(tuning: Tuning, selection: Selection) -> range:
    """Return a range of the one seed whose test rows tuning never saw, and refuse any other.

    On the user's own data, each seed draws other test rows.
    """
    if selection.first_seed != tuning.seed or (selection.seeds or 1) > 1:
        raise InputError(
            f"The suite was tuned on this data with seed {tuning.seed}, and the test rows of any "
            f"other seed took part in that search. Give --first-seed {tuning.seed} (to `fit`, "
            f"--seed {tuning.seed}), and leave out --seeds."
        )
    return range(tuning.seed, tuning.seed + 1)


def _datasets_to_erase(
    selection: Selection, suite: Suite, encoder_groups: Sequence[EncoderGroup]
) -> list[Component]:
    """Return the datasets on which erasers run.

    If the suite's `join` combines erasers with finders, only the first encoder's datasets are used.
    """
    if not suite.join:
        return [dataset for group in encoder_groups for dataset in group.values()]
    datasets = list(encoder_groups[0].values())
    if selection.datasets or not suite.join.datasets:
        return datasets
    return [dataset for dataset in datasets if dataset.cls.name in suite.join.datasets]


def _unseen_class_cells(cells: Sequence[Cell]) -> Iterator[Cell]:
    """Yield a copy of each cell in which the eraser is fitted without one class.

    Attackers take long, so a metric that has some (a `panel`) is kept only if it is a factor of
    the suite's score.
    """
    for cell in cells:
        factors = cell.settings.ranking.factors if cell.settings.ranking else ()
        metrics = tuple(
            metric for metric in cell.metrics if not metric.panel or metric.label in factors
        )
        if metrics:
            yield UnseenClassCell.like(replace(cell, metrics=metrics))


def _require_limit_to_apply(selection: Selection, cells: Sequence[Cell]) -> None:
    """Refuse a limit on leakage unless the cells are ranked by leakage and retention."""
    if selection.max_leakage is None:
        return
    if not any(cell.is_ranked for cell in cells):
        raise InputError(
            "--max-leakage needs a suite with a ranking, and both of its metrics. Leave out "
            "--metric, or see `erasebench info SUITE` for the keys."
        )
    ranking = cells[0].settings.ranking
    if ranking and not ranking.rule.hides_concept:
        raise InputError(
            f"This suite ranks by {ranking.rule.formula}, and so takes no --max-leakage. Leave it "
            "out; `erasebench audit` can check the eraser that you choose."
        )


def _warn_of_unused(selection: Selection, cells: Sequence[Cell]) -> None:
    """Warn of each flag that has no effect on these cells, so that none is ignored in silence."""
    used = {component for cell in cells for component in cell.components}
    used_names = {component.cls.name for component in used}
    used_names |= {component.entry.name for component in used}
    for flag, entries, missing_partner in (
        ("--eraser", selection.erasers, "metric"),
        ("--finder", selection.finders, "metric"),
        ("--metric", selection.metrics, "method"),
        ("--attacker", selection.attackers, "metric"),
    ):
        unused = {entry.name for entry in entries} - used_names
        if unused:
            warn(
                f"{flag} {min(unused)} has no effect, since no {missing_partner} here goes with it."
            )
    if selection.sweep and not any(component.curve for component in used):
        warn("--sweep has no effect, since no eraser here has a trade-off parameter.")
    if selection.shard and selection.max_leakage is not None:
        warn("--max-leakage has no effect on a shard. Give it to `erasebench leaderboard`.")
