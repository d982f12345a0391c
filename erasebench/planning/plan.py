"""Turn a request and its suite into cells. Every mistake in them is found here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from erasebench.downloads.data_file import can_be_had, is_automatic
from erasebench.errors import InputError, unknown_name
from erasebench.log import warn
from erasebench.planning.cell import Cell, Settings
from erasebench.planning.components import Budgets, Component, Guide, components, distinct, resolve
from erasebench.planning.finder_plan import Embedded, embedded_datasets, finder_cells
from erasebench.planning.request import Request
from erasebench.planning.suite import Profile, Suite, Tuning
from erasebench.planning.variants import curve, guided, tuned
from erasebench.registry import Registry, Role
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Ranking
from erasebench.text.entries import Entry

_DEFAULT_SEEDS = {"quick": 1, "standard": 3, "full": 3}


def make_plan(
    request: Request, suite: Suite, registry: Registry, own: Component | None = None
) -> list[Cell]:
    """Dataset × seed × method. The user's `own` data takes the place of the suite's datasets."""
    budget, erasers, finders = suite.profile(request.profile), request.erasers, request.finders
    if finders and not suite.finders:
        raise InputError(f"The suite {suite.name} has no finders. Choose one that has, or --data.")
    panel, named = _panel(suite, registry, request), request.metrics
    listed = components(registry, "metric", named or suite.metrics, suite.metrics, budget.metrics)
    metrics = [armed(each, panel) for each in distinct(listed, suite.metrics)]
    of_erasers = tuple(each for each in metrics if not each.cls.for_finders)
    of_finders = tuple(each for each in metrics if each.cls.for_finders)
    for each in metrics:
        if suite.ranking and each.entry in suite.ranking.product and not each.cls.higher_is_better:
            raise InputError(f"Lower is better for {each.label}, so it cannot be in a product.")
    if of_finders and not suite.finders:
        raise InputError(
            f"{of_finders[0].label} scores finders, and the suite has none. Leave it out."
        )
    settings = Settings(
        suite=suite.name,
        concept_kind=suite.concept_kind,
        profile=request.profile,
        max_rows=request.max_rows or budget.max_rows,
        resized_to=None if request.max_rows == budget.max_rows else request.max_rows,
        device=request.device,
        threads=request.threads,
        metrics_named=bool(named),
        ranking=_ranking(suite),
        concept=None if own else suite.concept,
        is_tuning=bool(request.trials),
        paper=None if own or request.trials else suite.paper,
        has_control=bool(suite.control),
        missing_attackers=tuple(
            entry.name
            for entry in _built_in_attackers(registry)
            if entry.name not in {attacker.label for attacker in panel}
        ),
        task_keepers=tuple(
            offer.name
            for offer in registry.all("eraser")
            if offer.item.spares_task and suite.concept_kind in offer.item.concept_kinds
        ),
    )
    count = request.seeds or budget.seeds or _DEFAULT_SEEDS[request.profile]
    seeds = range(request.first_seed, request.first_seed + count)
    usual = [each for each in suite.datasets if each.name not in budget.without]
    is_whole = request.all_pairs or request.datasets
    listing = suite if is_whole else suite.model_copy(update={"datasets": usual})
    by_encoder = [] if own else embedded_datasets(request, listing, registry)

    cells: list[Cell] = []
    # Naming only finders, or only erasers, leaves the other sort out.
    if of_finders and (finders or not erasers):
        joining = _joiners("finder", suite.finders, suite, registry, budget.finders)
        entries = finders or [*suite.finders, *joining]
        chosen = components(registry, "finder", entries, suite.finders, budget.finders)
        cells += finder_cells(by_encoder, chosen, budget.label_counts, seeds, of_finders, settings)
    if of_erasers and (erasers or (suite.erasers and not finders)):
        datasets = [own] if own else _erased_datasets(suite, by_encoder, bool(request.datasets))
        for dataset, methods in _erasers(request, suite, registry, datasets):
            if own and suite.tuning and any(method.tuning for method in methods):
                seeds = _seeds_unseen_by_tuning(seeds, suite.tuning, request)
            cells += [
                Cell(dataset, e, seed, of_erasers, settings) for seed in seeds for e in methods
            ]
    if suite.unseen_class and not request.trials:
        cells += filter(None, [_withholding(cell) for cell in cells if not cell.finding])
    if not cells:
        raise InputError("Nothing is left to run: no metric suits these erasers or finders.")
    _check_used(request, cells)
    return cells


def _seeds_unseen_by_tuning(seeds: range, tuning: Tuning, request: Request) -> range:
    """On the user's own data each seed draws new test rows, and only one's were not tuned on."""
    if request.columns.split is not None:  # It fixes the test rows.
        return seeds
    if request.first_seed != tuning.seed or (request.seeds or 1) > 1:
        raise InputError(
            f"The suite was tuned on this data with seed {tuning.seed}, and the test rows of any "
            f"other seed took part in that search. Give --first-seed {tuning.seed} (to `fit`, "
            f"--seed {tuning.seed}), and leave out --seeds."
        )
    return seeds[:1]


def _withholding(cell: Cell) -> Cell | None:
    """Attackers take long, and so run only if the rank needs them."""
    factors = cell.settings.ranking.factors if cell.settings.ranking else ()
    metrics = tuple(each for each in cell.metrics if not each.panel or each.label in factors)
    return replace(cell, metrics=metrics, withholds_class=True) if metrics else None


def _erasers(
    request: Request, suite: Suite, registry: Registry, datasets: Sequence[Component]
) -> Iterator[tuple[Component, list[Component]]]:
    """Those of each dataset, in all their forms. The control always runs."""
    budget, named = suite.profile(request.profile), request.erasers
    left_out = (
        set()
        if named or request.all_pairs
        else _unpaired(suite, budget, _leads(request, budget, registry))
    )
    control = [suite.control] if suite.control else []
    joining = [] if named else _joiners("eraser", suite.erasers, suite, registry, budget.erasers)
    entries = [*control, *(named or suite.entries), *joining]
    rivals = components(registry, "eraser", entries, [*control, *suite.erasers], budget.erasers)
    for name in sorted(suite.remarks.keys() - {entry.name for entry in suite.erasers}):
        if not registry.has("eraser", name):
            warn(f"The suite has a remark on {name}, which is no eraser. Check its spelling.")
    rivals = [replace(each, remark=suite.remarks.get(each.cls.name, "")) for each in rivals]
    guides = (request.finders or suite.join.finders) if suite.join and request.data is None else []
    guiding = distinct(components(registry, "finder", guides, suite.finders, budget.finders))
    if suite.tuning and suite.tuning.protocol != PROTOCOL:
        warn(
            f"The suite was tuned under protocol {suite.tuning.protocol}, whose split differs: "
            "test rows here may be rows that it was tuned on. Tune it again."
        )
    for dataset in datasets:
        paired = (each for each in rivals if (dataset.cls.name, each.cls.name) not in left_out)
        by_label = {e.label: tuned(e, dataset, suite.tuning) for e in paired}
        forms = [*by_label.values()]
        methods: list[Component] = []
        # In tuning a given parameter stays fixed, even at its default, so the searches differ.
        for eraser in forms if request.trials else distinct(forms, control):
            methods += [*(curve(eraser, request.sweep) if request.sweep else ()), eraser]
            if not eraser.cls.is_control:
                methods += [guided(eraser, Guide(each)) for each in guiding]
        yield dataset, methods


def _check_used(request: Request, cells: Sequence[Cell]) -> None:
    """No argument is ignored in silence."""
    if request.max_leakage is not None and not any(cell.is_ranked for cell in cells):
        raise InputError(
            "--max-leakage needs a suite with a ranking, and both of its metrics. Leave out "
            "--metric, or see `erasebench info SUITE` for the keys."
        )
    ranking = cells[0].settings.ranking
    if request.max_leakage is not None and ranking and ranking.product:
        raise InputError(
            f"This suite ranks by {ranking.formula}, and so takes no --max-leakage. Leave it out; "
            "`erasebench audit` can check the eraser that you choose."
        )
    used = {each for cell in cells for each in cell.components}
    names = {name for each in used for name in (each.cls.name, each.entry.name)}
    for role in ("eraser", "finder", "metric", "attacker"):
        if unused := {entry.name for entry in getattr(request, f"{role}s")} - names:
            partner = "method" if role == "metric" else "metric"
            warn(f"--{role} {min(unused)} has no effect, since no {partner} here goes with it.")
    if request.sweep and not any(each.curve for each in used):
        warn("--sweep has no effect, since no eraser here has a trade-off parameter.")
    if request.shard and request.max_leakage is not None:
        warn("--max-leakage has no effect on a shard. Give it to `erasebench leaderboard`.")


def _erased_datasets(suite: Suite, by_encoder: Sequence[Embedded], named: bool) -> list[Component]:
    """Beside finders, erasers run with the first encoder only."""
    if not suite.join:
        return [dataset for each in by_encoder for dataset in each.values()]
    names = suite.join.datasets
    return [each for each in by_encoder[0].values() if named or not names or each.cls.name in names]


def _panel(suite: Suite, registry: Registry, request: Request) -> tuple[Component, ...]:
    """Return the attackers. A limit on leakage is never judged without all the built-in ones."""
    built_in = _built_in_attackers(registry)
    listed = suite.attackers or built_in
    entries = [*(request.attackers or listed)]
    if request.max_leakage is not None:
        entries += built_in
    panel = distinct(components(registry, "attacker", entries, listed))
    for attacker in panel:
        if suite.concept_kind not in attacker.cls.concept_kinds:
            raise InputError(
                f"The attacker {attacker.label} takes no {suite.concept_kind} concept. "
                "Leave it out of the panel."
            )
    return tuple(panel)


def _built_in_attackers(registry: Registry) -> list[Entry]:
    return [Entry(offer.name) for offer in registry.all("attacker") if offer.built_in]


def armed(metric: Component, panel: Sequence[Component]) -> Component:
    return replace(metric, panel=tuple(panel)) if metric.cls.uses_attackers else metric


def _ranking(suite: Suite) -> Ranking | None:
    if suite.ranking is None:
        return None
    if suite.control is None:
        raise InputError("The suite's ranking needs a control. Add the key control.")
    labels = {role: entry.label for role, entry in suite.ranking if isinstance(entry, Entry)}
    lists = suite.ranking.product, suite.ranking.beside
    product, beside = (tuple(entry.label for entry in each) for each in lists)
    listed = {entry.label for entry in suite.metrics}
    if strays := {*labels.values(), *product, *beside} - listed:
        raise InputError(
            f"The suite's ranking names {min(strays)}, which is not among its metrics. Add it "
            "there, or change the ranking."
        )
    return Ranking(control=suite.control.label, product=product, beside=beside, **labels)


def _leads(request: Request, profile: Profile, registry: Registry) -> list[str]:
    """The datasets of `everyone_on` that get every eraser."""
    if request.datasets or request.data is not None:
        return profile.everyone_on
    for name in profile.everyone_on:
        files = [each for each in registry.get("dataset", name).item.files if not each.optional]
        # Shards must agree on one plan, whatever files their machines have.
        if all(is_automatic(e) if request.shard else can_be_had(e, name) for e in files):
            return [name]
    return []


def _unpaired(suite: Suite, profile: Profile, leads: Sequence[str]) -> set[tuple[str, str]]:
    """The suite's pairs of dataset and eraser that the profile leaves out."""
    datasets = {entry.name for entry in suite.datasets}
    erasers = {entry.name for entry in suite.erasers}
    control = {suite.control.name} if suite.control else set()
    for role, named, listed in (
        ("dataset", {*profile.pairings, *profile.everyone_on}, datasets),
        (
            "eraser",
            ({*profile.without} - datasets).union(*profile.pairings.values()),
            erasers | control,
        ),
    ):
        if strays := named - listed:
            raise InputError(f"In the suite's pairings: {unknown_name(role, min(strays), listed)}")
    return set(product(datasets, set(profile.without) - control)) | {
        (dataset, eraser)
        for dataset, paired in profile.pairings.items()
        if dataset not in leads
        for eraser in erasers - control - set(paired)
    }


def _joiners(
    role: Role, listed: Sequence[Entry], suite: Suite, registry: Registry, budgets: Budgets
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
