"""What every workflow starts with: a request's plugins, its suite, its own data and its cells."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import joblib

from erasebench.arrays import Array
from erasebench.contracts.concept import Kind
from erasebench.contracts.dataset import Data, Dataset
from erasebench.encoders.settings import encoding_cores, encoding_on, setting
from erasebench.errors import InputError
from erasebench.evaluation.machine import nearest_device, resolve_device
from erasebench.formats.own.counterparts import NO_TASK, pair_up
from erasebench.formats.own.encoding import with_categories
from erasebench.formats.own.objects import read_data
from erasebench.formats.own.sources import Own
from erasebench.formats.own.vetting import warn_of_doubts
from erasebench.limits import require_room_for_cell
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component, Guide
from erasebench.planning.plan import make_plan
from erasebench.planning.request import Request
from erasebench.planning.suite import Suite, open_suite, suite_for
from erasebench.planning.variants import guided
from erasebench.protocol.split import AUDIT_ROWS, split_rows
from erasebench.registry import Registry
from erasebench.results.result import OWN_DATA
from erasebench.text.entries import Entry
from erasebench.workflows.discovering import add_discovered_concept, choose_guide
from erasebench.workflows.wild_cells import warn_of_wild_cells

#: The quick profile's cap on the user's rows, unless the suite gives it another.
QUICK_ROWS = 10_000


@dataclass(frozen=True)
class Setup:
    request: Request
    registry: Registry
    suite: Suite
    own: Own | None = None
    #: Erasers get its activations, and the user's labels serve to train it and to audit.
    guide: Guide | None = None
    #: The warnings that were given, since tuning runs many rounds of cells.
    said: set[str] = field(default_factory=set)

    @property
    def row_cap(self) -> int | None:
        """Erasers are fitted as if the user's data had at most this many rows."""
        cap = self.request.max_rows or self.suite.profile(self.request.profile).max_rows
        return cap or (QUICK_ROWS if self.request.profile == "quick" else None)

    def cells(self) -> list[Cell]:
        request, suite, own = self.request, self.suite, self.own
        if own is None:
            return make_plan(request, suite, self.registry)
        data, concept, max_rows = own.data, own.concept, self.row_cap
        labelled = int(concept.known.sum())
        audited = min(labelled, max(max_rows or labelled, AUDIT_ROWS))
        if max_rows and max_rows < labelled:
            note = f"SAMPLE: {max_rows:,} rows drawn from {labelled:,}"
            if audited > max_rows:
                note += f" for the erasers, and {audited:,} rows for the audit"
            data.notes.append(f"{note}; --profile full uses all.")
        require_room_for_cell(own.name, audited, data.X.shape[1])
        split = split_rows(data, concept, OWN_DATA, 0)
        warn_of_doubts(data, concept, split, own.recipe.columns)
        if data.task is not None and suite.task_metric and suite.task_metric not in suite.metrics:
            suite = suite.model_copy(update={"metrics": [suite.task_metric, *suite.metrics]})
        if len(concept.classes) < 3:
            suite = suite.model_copy(update={"unseen_class": False})
        cls = _dataset(own.concept_name, concept.kind, data)
        dataset = Component(cls, Entry(f"{own.concept_name} in {own.name}"))
        cells = make_plan(replace(request, finders=()), suite, self.registry, dataset)
        # A name of its own keeps these results out of the suite's overall rank.
        settings = replace(cells[0].settings, suite=f"own-{suite.name}", max_rows=max_rows)
        return [
            replace(cell, settings=settings, method=self._guided(cell.method)) for cell in cells
        ]

    def _guided(self, eraser: Component) -> Component:
        return guided(eraser, self.guide) if self.guide and not eraser.cls.is_control else eraser


def prepare(request: Request) -> Setup:
    """Without a suite, the user's data gets the built-in one for its kind of concept."""
    device = resolve_device(request.device, is_remote=bool(request.scheduler))
    request, registry = replace(request, device=device), Registry(request.plugins).warned()
    if request.data is None:
        return Setup(request, registry, open_suite(request.suite or "", registry))
    for entry in request.erasers:  # Before a long read.
        registry.get("eraser", entry.name)
    guide = choose_guide(request, registry)
    suite = _named_suite(request, registry)
    matches = bool(suite and suite.matches_by_task)
    if matches and request.columns.task is None:
        raise InputError(NO_TASK)
    with encoding_on(nearest_device(device)), encoding_for(request):
        own = read_data(request.data, request.columns, is_guided=bool(guide), matches=matches)
        if guide and not own.data.concepts:
            add_discovered_concept(own.data, guide, request.columns.concept_terms)
            guide = None
    if matches and own.concept.classes:
        pair_up(own)
    own = with_categories(own, training_rows(own, request.first_seed))
    warn_of_wild_cells(own)
    suite = suite or _named_suite(request, registry, own.concept.kind)
    suite = suite or open_suite(own.concept.kind, registry)
    if suite.concept_kind != own.concept.kind:
        raise InputError(
            f"The suite {suite.name} is for {suite.concept_kind} concepts, and {own.concept_name} "
            f"is {own.concept.kind}. Leave out --{'suite' if request.suite else 'goal'}, or give "
            f"--kind {suite.concept_kind}."
        )
    if suite.finders:
        raise InputError("A suite of finders runs on datasets. With --data, give --finder alone.")
    return Setup(request, registry, suite, own, guide)


def training_rows(own: Own, seed: int) -> Array:
    """Return all train rows of the user's data, whatever a profile's cap."""
    return split_rows(own.data, own.concept, OWN_DATA, seed).train


def _named_suite(request: Request, registry: Registry, kind: Kind | None = None) -> Suite | None:
    if request.suite is None:
        return suite_for(request.goal, kind, registry) if request.goal else None
    suite = open_suite(request.suite, registry)
    if request.goal not in (None, suite.goal):
        raise InputError(f"The suite {suite.name} has the goal {suite.goal}. Leave out --goal.")
    return suite


def encoding_for(request: Request) -> AbstractContextManager[None]:
    """Texts are encoded on as many cores as cells run on."""
    cores = joblib.cpu_count()
    asked = cores if request.fills_cores else request.jobs * request.threads
    return setting(encoding_cores, min(asked, cores))


def _dataset(concept: str, kind: str, data: Data | None = None) -> type[Dataset]:
    members = {
        "name": OWN_DATA,
        "concepts": {concept: kind},
        "load": lambda self: data,
        "remade_by": (_dataset, (concept, kind)),  # Workers are sent the data apart.
    }
    return type("OwnData", (Dataset,), members)
