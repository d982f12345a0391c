"""What most workflows start with: load the plugins, choose the suite, and read the user's data.

A *suite* lists the datasets, erasers and metrics that run together. A *selection* is what the
user's flags choose of that, and a *profile* sets the size of a run. A *cell* is one method on one
dataset with one seed. A *finder* estimates a concept from few labels or none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import joblib

from erasebench.arrays import Array
from erasebench.contracts.dataset import Data, Dataset
from erasebench.encoders.settings import encoding_cores, encoding_on, set_within_block
from erasebench.errors import InputError
from erasebench.evaluation.devices import nearest_device, resolve_device
from erasebench.formats.own.categories import add_categories, encode_categories
from erasebench.formats.own.checks import warn_of_misleading_data
from erasebench.formats.own.counterparts import NO_TASK, prepare_counterparts
from erasebench.formats.own.fit_facts import record_for_later_checks
from erasebench.formats.own.fitted_input import FittedInput
from erasebench.formats.own.reader import read_data
from erasebench.formats.own.user_data import UserData
from erasebench.limits import require_room_for_cell
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component, Guide
from erasebench.planning.data_source import DataSource
from erasebench.planning.paper_plan import paper_cells, require_paper_to_apply
from erasebench.planning.plan import OwnDataset, make_plan
from erasebench.planning.price_plan import PriceMetrics, price_metrics
from erasebench.planning.request import Hardware, Selection
from erasebench.planning.suite import Suite, open_suite, suite_for, suite_with_role
from erasebench.planning.variants import with_guide
from erasebench.protocol.choosing import without_test_rows
from erasebench.protocol.split import AUDIT_ROWS, split_rows
from erasebench.registry import Registry
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.result import OWN_DATA
from erasebench.text.entries import Entry
from erasebench.workflows.guides import add_discovered_concept, choose_guide
from erasebench.workflows.wild_values import warn_of_wild_values

#: The quick profile's cap on the user's rows, unless the suite gives it another.
QUICK_ROWS = 10_000
# With fewer classes, withholding one would leave nothing to erase.
_FEWEST_CLASSES_TO_WITHHOLD = 3


@dataclass(frozen=True)
class Setup:
    """A selection, with the plugins, the suite and the data that it refers to."""

    selection: Selection
    registry: Registry
    suite: Suite
    #: Its device is a real one, and never "auto".
    hardware: Hardware
    #: The user's own data, if that takes the place of the suite's datasets.
    user_data: UserData | None = None
    #: A finder whose estimates of the concept erasers get in place of labels. The user's labels
    #: then train the finder, and serve to audit the erasers.
    guide: Guide | None = None

    @property
    def row_cap(self) -> int | None:
        """Erasers are fitted as if the user's data had at most this many rows. None is no cap."""
        profile = self.selection.profile
        cap = self.selection.max_rows or self.suite.profile(profile).max_rows
        if cap is None and profile == "quick":
            return QUICK_ROWS
        return cap

    @property
    def price(self) -> PriceMetrics:
        """The metrics of an erasure's price that suit the user's data. Other data has none."""
        if self.user_data is None:
            return PriceMetrics()
        task = self.user_data.data.task
        return price_metrics(self.suite, self.registry, None if task is None else task.kind)

    @property
    def audit_row_cap(self) -> int | None:
        """An audit reads at most this many rows of the user's data. None is no cap."""
        return None if self.row_cap is None else max(self.row_cap, AUDIT_ROWS)

    def cells(self, *, is_choosing: bool = False) -> list[Cell]:
        """Plan the cells of the selection, on the suite's datasets or on the user's data.

        Args:
            is_choosing: the cells serve to choose an eraser for the user's data. They then lack the
                test rows of the first seed, and score others in their place.
        """
        require_paper_to_apply(self.selection, self.suite, is_own_data=self.user_data is not None)
        if self.user_data is not None:
            return self._cells_on(self.user_data, is_choosing=is_choosing)
        cells = make_plan(self.selection, self.suite, self.registry, self.hardware)
        if self.selection.profile == PAPER_PROFILE:
            return paper_cells(cells, self.selection, self.suite, self.registry)
        return cells

    def _cells_on(self, user_data: UserData, *, is_choosing: bool) -> list[Cell]:
        """Plan the cells on the user's data, as if it were a dataset plugin."""
        data = user_data.data
        if is_choosing:
            seed = self.selection.first_seed
            data = without_test_rows(data, user_data.concept_name, seed, self.audit_row_cap)
        _note_sample_and_check_size(replace(user_data, data=data), self.row_cap)

        suite = _adapted_to(self.suite, user_data, self.price)
        cls = _dataset_class(user_data.concept_name, user_data.concept.kind, data)
        dataset = OwnDataset(
            Component(cls, Entry(f"{user_data.concept_name} in {user_data.name}")),
            has_fixed_split=user_data.columns.split is not None,
        )
        planned = make_plan(self.selection, suite, self.registry, self.hardware, dataset)
        # These results get another suite name, which keeps them out of the suite's overall ranking.
        settings = replace(
            planned[0].settings,
            suite=f"own-{suite.name}",
            max_rows=self.row_cap,
            set_aside_rows=len(user_data.data.X) - len(data.X),
        )
        cells = []
        for cell in planned:
            method = cell.method
            if self.guide and not method.cls.is_control:
                method = with_guide(method, self.guide)
            cells.append(replace(cell, settings=settings, method=method))
        return cells


def prepare(
    selection: Selection,
    hardware: Hardware,
    source: DataSource | None = None,
    fitted: FittedInput | None = None,
) -> Setup:
    """Load the plugins and the suite, and read the user's data if there is a `source`.

    If no suite is selected, the user's data gets the one for its goal and its kind of concept.
    `fitted` has the features of a table that a saved eraser is to erase.
    """
    if selection.prove and selection.max_leakage is None:
        raise InputError("--prove needs a limit to prove. Add one, such as --max-leakage 0.1.")
    device = resolve_device(hardware.device, is_remote=hardware.is_remote)
    hardware = replace(hardware, device=device)
    registry = Registry(selection.plugins).warn_of_problems()
    if source is None:
        if selection.suite is None:
            raise InputError(
                "Give --suite NAME, or --data FILE with --concept COL (in Python, a suite's "
                "name, or data= and concept=)."
            )
        return Setup(selection, registry, open_suite(selection.suite, registry), hardware)

    if selection.datasets:
        raise InputError("Give either --data or --dataset, not both.")
    for entry in selection.erasers:  # A mistyped name is refused before a long read.
        registry.get("eraser", entry.name)
    guide = choose_guide(source, registry)
    suite = _selected_suite(selection, source.goal, registry)
    # In such a suite, the task's column says which rows are counterparts across the concept.
    task_pairs_rows = suite is not None and suite.matches_by_task
    if task_pairs_rows and source.columns.task is None:
        raise InputError(NO_TASK)

    with encoding_on(nearest_device(device)), encoding_cores_of(hardware):
        user_data = read_data(
            source, fitted, is_guided=guide is not None, task_pairs_rows=task_pairs_rows
        )
        if guide and not user_data.data.concepts:
            # With no labels at all, the finder's activations become the concept itself.
            add_discovered_concept(user_data.data, guide, source.concept_terms)
            guide = None
    if task_pairs_rows and user_data.concept.classes:
        prepare_counterparts(user_data)
    if fitted:
        encode_categories(user_data, fitted.categories)
    else:
        add_categories(user_data, train_rows(user_data, selection.first_seed))
    record_for_later_checks(user_data, source.goal)
    warn_of_wild_values(user_data)

    if suite is None and source.goal:
        suite = suite_for(source.goal, user_data.concept.kind, registry)
    if suite is None:
        suite = suite_with_role("default", registry, user_data.concept.kind)
    _require_suitable(suite, user_data, chosen_by="--suite" if selection.suite else "--goal")
    split = split_rows(user_data.data, user_data.concept, OWN_DATA, seed=0)
    warn_of_misleading_data(user_data.data, user_data.concept, split, user_data.recipe.columns)
    return Setup(selection, registry, suite, hardware, user_data=user_data, guide=guide)


def train_rows(user_data: UserData, seed: int) -> Array:
    """Return the indices of all train rows of the user's data, whatever a profile's cap."""
    return split_rows(user_data.data, user_data.concept, OWN_DATA, seed).train


@contextmanager
def encoding_cores_of(hardware: Hardware) -> Iterator[None]:
    """Within the block, encode texts on as many cores as the request allows."""
    cores = joblib.cpu_count()
    if hardware.encoding_cores is not None:
        cores = min(hardware.encoding_cores, cores)
    with set_within_block(encoding_cores, cores):
        yield


def _selected_suite(selection: Selection, goal: str | None, registry: Registry) -> Suite | None:
    """Return the suite that was named, or that of the goal. None if the data must decide."""
    if selection.suite is None:
        return suite_for(goal, kind=None, registry=registry) if goal else None
    suite = open_suite(selection.suite, registry)
    if goal not in (None, suite.goal):
        raise InputError(f"The suite {suite.name} has the goal {suite.goal}. Leave out --goal.")
    return suite


def _require_suitable(suite: Suite, user_data: UserData, chosen_by: str) -> None:
    """Refuse a suite that cannot run on this data. `chosen_by` is the flag that chose it."""
    if suite.concept_kind != user_data.concept.kind:
        raise InputError(
            f"The suite {suite.name} is for {suite.concept_kind} concepts, and "
            f"{user_data.concept_name} is {user_data.concept.kind}. Leave out {chosen_by}, or give "
            f"--kind {suite.concept_kind}."
        )
    if suite.finders:
        raise InputError("A suite of finders runs on datasets. With --data, give --finder alone.")


def _note_sample_and_check_size(user_data: UserData, row_cap: int | None) -> None:
    """Note in the data if `row_cap` leaves rows out, and raise if memory would not suffice."""
    n_labelled = int(user_data.concept.known.sum())
    n_audited = n_labelled
    if row_cap is not None and row_cap < n_labelled:
        n_audited = min(n_labelled, max(row_cap, AUDIT_ROWS))
        note = f"SAMPLE: {row_cap:,} rows drawn from {n_labelled:,}"
        if n_audited > row_cap:
            note += f" for the erasers, and {n_audited:,} rows for the audit"
        user_data.data.notes.append(f"{note}; --profile full uses all.")
    require_room_for_cell(user_data.name, n_audited, user_data.data.X.shape[1])


def _adapted_to(suite: Suite, user_data: UserData, price: PriceMetrics) -> Suite:
    """Return the suite, adapted to the user's data.

    The metrics of the price are added, and if the data has a task, the suite's metric for it. With
    too few classes, the test on a class that the erasers were not fitted on is dropped.
    """
    listed = {entry.label for entry in suite.metrics}
    added = [metric.entry for metric in price.all if metric.label not in listed]
    suite = suite.model_copy(update={"metrics": [*added, *suite.metrics]})
    task_metric = suite.task_metric
    if user_data.data.task is not None and task_metric and task_metric not in suite.metrics:
        suite = suite.model_copy(update={"metrics": [task_metric, *suite.metrics]})
    if len(user_data.concept.classes) < _FEWEST_CLASSES_TO_WITHHOLD:
        suite = suite.model_copy(update={"unseen_class": False})
    return suite


def _dataset_class(concept: str, kind: str, data: Data | None = None) -> type[Dataset]:
    """Return a dataset plugin whose `load` gives this data."""
    members = {
        "name": OWN_DATA,
        "concepts": {concept: kind},
        "load": lambda self: data,
        # A worker makes the class again by this call, and is sent the data separately.
        "remade_by": (_dataset_class, (concept, kind)),
    }
    return type("OwnData", (Dataset,), members)
