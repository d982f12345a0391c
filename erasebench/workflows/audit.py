"""`audit`: score one set of vectors, outside any leaderboard. It is stage 2 without a store."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import by_first_rows
from erasebench.contracts.model_file import read_model
from erasebench.contracts.scales import evened
from erasebench.errors import InputError
from erasebench.evaluation.entanglement import entanglement_warnings
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.running import cell_conditions, score
from erasebench.evaluation.stages import Fit
from erasebench.evaluation.survey import Survey
from erasebench.formats.batch import Batch
from erasebench.formats.own.objects import erased_rows
from erasebench.formats.own.sources import Own
from erasebench.log import log, warn
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.plan import for_a_table
from erasebench.planning.request import Request
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.protocol.split import split_rows
from erasebench.ranking import standings
from erasebench.ranking.gate import Gate, Reading, overall, worst
from erasebench.results.audit import Audit
from erasebench.results.protocols import PROTOCOLS, Protocol
from erasebench.results.result import CLASSES, CURVE, OWN_DATA, SIDES, SUBGROUPS, SUREST, Outcome
from erasebench.text.wording import listed
from erasebench.workflows.audit_checks import is_cancelled, recall_at_10
from erasebench.workflows.copied_columns import audit_columns, concept_warnings, copied_by_apply
from erasebench.workflows.goals import record_product
from erasebench.workflows.preparing import Setup, prepare
from erasebench.workflows.reporting import Report

#: With the quick profile, an audit samples rows beyond these.
AUDIT_ROWS = 40_000
_CLEAR_RISE = 0.01
_SPLIT_NOTE = (
    "If the eraser was fitted on any of these rows, the audit holds only with the split of that "
    "fit. Give its file with --model, and the rows, --concept and --group of `erasebench fit`; or "
    "a --split column."
)
_OWN_ROWS = (
    "The rows look like the eraser's own training rows: over all of them, their correlation with "
    "the concept is far below chance. Leakage can then read too high or too low. Audit rows that "
    "it never saw; or use `erasebench fit`, which keeps some back, and give its file as --model."
)
_ERASED_ELSEWHERE = "The erased file was made beforehand. This audit compared it with the data."


def audit(
    erased: Any = None, model: Any = None, report: Report | None = None, **options: Any
) -> tuple[Audit, Gate]:
    """Of a request's data, or of the same rows after erasure, by the eraser in `model`."""
    if model is not None and erased is None:
        raise InputError("--model only says how the rows were split. Give its output as --erased.")
    split_by, key = _split_of(Path(model), options) if model is not None else (None, None)
    request = Request.of(**options)
    columns = request.columns
    if "concept" in columns.given and (request.finders or columns.concept_terms):
        raise InputError("Audit either the labels of --concept or a discovered concept, not both.")
    if report:
        report.require_usable(request.data, erased, model, columns.labels)
    setup = prepare(request)
    own = setup.own
    assert own is not None
    Z, copied = (
        (None, copied_by_apply(own)) if erased is None else erased_rows(erased, request.data, own)
    )
    cell = audit_cell(setup)
    if split_by and key and key != split_key(own, training_rows(own, cell.seed, split_by)):
        raise InputError(
            f"{model} was not fitted on these rows in this order, or it had another --concept, "
            "--group or --split. Give the same as to `fit`. If it has seen none of these rows, "
            "leave out --model."
        )
    stages = stages_for(replace(cell, settings=replace(cell.settings, split_by=split_by)))
    fit = None if Z is None else Fit({ERASED: Z[stages.split.rows]})
    known = own.concept.known
    # Data that is balanced by design has no covariance either, before erasure too.
    looks_fitted = Z is not None and not split_by and is_cancelled(Z[known], own.concept[known])
    doubts = (
        [_OWN_ROWS]
        if looks_fitted and not is_cancelled(own.data.X[known], own.concept[known])
        else []
    )
    found, gate = audit_fit(setup, stages, fit, copied, doubts)
    if Z is None and is_cancelled(own.data.X[known], own.concept[known]):
        found.warn(f"If these vectors were erased, then {_OWN_ROWS[0].lower()}{_OWN_ROWS[1:]}")
    if split_by:
        found.notes.append(
            f"The rows were split as for the fit of {Path(model).name}: by protocol "
            f"{split_by.number}, with seed {cell.seed}."
            + ("" if key else " That holds only if these are its rows, in the same order.")
        )
    elif Z is not None and columns.split is None:
        found.notes.append(_SPLIT_NOTE)
    if report:
        files = {"Data": request.data, "Labels": columns.labels, "Erased": erased, "Eraser": model}
        done = "Nothing. The data was audited as it is." if Z is None else _ERASED_ELSEWHERE
        verdict = gate.in_words(request.max_leakage)
        report.write(found, own, files, [done], verdict, erasure=(stages, fit))
    return found, gate


def _split_of(model: Path, options: dict[str, Any]) -> tuple[Protocol, str | None]:
    """The protocol and the key of a saved eraser's split. Its seed goes into the options."""
    header = read_model(model)[0]
    if not (stored := header.audit):
        raise InputError(
            f"{model} was not made by `erasebench fit`, so its training rows are unknown. Leave "
            "out --model, and mark them in a --split column."
        )
    seed, number = stored.get("seed"), stored.get("protocol", 1)
    if number not in PROTOCOLS:
        raise InputError(f"{model} was fitted under protocol {number}. Upgrade erasebench.")
    if seed is None and not options["first_seed"]:
        warn(f"{model} does not record its seed. If `fit` had a --seed, give the same one here.")
    elif seed is not None:
        if options["first_seed"] not in (0, seed):
            raise InputError(f"{model} was fitted with seed {seed}. Leave out --seed.")
        options["first_seed"] = seed
    if recipe := header.recipe:  # The input must be read as the eraser got it.
        options["encode_categories"] = options.get("encode_categories") or bool(recipe.categories)
        options["obsm"] = options.get("obsm") or recipe.obsm
        read = ("pooling", "layer", "prompt") if recipe.encoder and options.get("encoder") else ()
        options |= {key: getattr(recipe, key) for key in read if options.get(key) is None}
    return PROTOCOLS[number], recipe.split if recipe else None


def training_rows(own: Own, seed: int, protocol: Protocol) -> Array:
    return split_rows(own.data, own.concept, OWN_DATA, seed, None, protocol).train


def split_key(own: Own, train: Array) -> str:
    labels = by_first_rows(own.concept).values.astype(np.float32)
    return fingerprint(array_fingerprint(labels), array_fingerprint(train.astype(np.int64)))


def audit_cell(setup: Setup) -> Cell:
    """The cell of the request's eraser, or else of the control, with only an audit's metrics."""
    suite, control = setup.suite, setup.suite.control
    if not (suite.ranking and suite.ranking.leakage and suite.ranking.retention and control):
        raise InputError(
            f"The suite {suite.name} has no ranking to audit by. Add that key, with a leakage and "
            "a retention."
        )
    request = replace(setup.request, erasers=setup.request.erasers or (control,), seeds=1)
    cells = replace(setup, request=request).cells(AUDIT_ROWS)
    cells = [each for each in cells if not each.withholds_class]
    cell = max(cells, key=lambda each: each.method.entry.label != control.label)
    ranking = (suite.ranking.retention, suite.ranking.leakage, suite.task_metric)
    labels = {entry.label for entry in (*ranking, *suite.ranking.product) if entry}
    return replace(cell, metrics=tuple(e for e in cell.metrics if e.panel or e.label in labels))


def stages_for(cell: Cell) -> EraserStages:
    stages = Survey(Loader()).prepare(Job(cell))
    assert isinstance(stages, EraserStages)
    return stages


def audit_fit(
    setup: Setup,
    stages: EraserStages,
    fit: Fit | None,
    copied: Batch | None,
    doubts: Sequence[str] = (),
) -> tuple[Audit, Gate]:
    """With no fit, of the vectors as they are. `copied` are the columns that stand beside them."""
    cell, data, concept = stages.cell, stages.loaded.data, stages.loaded.concept
    ranking, protocol = cell.settings.ranking, cell.settings.protocol
    assert ranking is not None
    classes, sizes = [*map(str, concept.classes)], [*map(len, stages.split)]
    audit = Audit(str(cell.concept), concept.kind, classes, sizes, protocol.number, cell.seed)
    audit.notes = [*data.notes, *filter(None, [protocol.caveat])]

    def measured(
        fit: Fit, labels: Collection[str | None], *metrics: Component
    ) -> dict[str, Outcome]:
        job = Job(
            replace(cell, metrics=(*metrics, *(e for e in cell.metrics if e.label in labels)))
        )
        with cell_conditions(cell):
            score(job, stages, fit)
        for label, outcome in job.outcomes.items():
            if not outcome.is_final:
                raise InputError(f"{label} failed: {outcome.reason}")
            if outcome.undefined and outcome.reason not in audit.notes:
                audit.notes.append(outcome.reason)
        return {label: each for label, each in job.outcomes.items() if each.status == "ok"}

    untouched = Fit({ERASED: data.X[stages.split.rows]})
    labels = {each.label for each in cell.metrics}
    after = measured(fit, labels) if fit else measured(untouched, labels - {ranking.retention})
    subgroups, data.subgroups = data.subgroups, None  # Of the original, only the whole is needed.
    task = setup.suite.task_metric.label if setup.suite.task_metric else None
    before = measured(untouched, {ranking.leakage, task, *ranking.product}) if fit else {}
    gate = Gate(
        after.pop(ranking.leakage, None), after.pop(ranking.retention, None), doubts=[*doubts]
    )
    if ranking.product and setup.request.max_leakage is None:  # Nothing is meant to be hidden.
        copied = None
    if copied is not None and copied.origin.unread:
        gate.doubts.append(
            f"The file also holds {listed(copied.origin.unread)}. That is neither erased nor "
            "audited. To hand on the erased vectors alone, have `apply` write Parquet."
        )
    Z, own = (fit or untouched).output[ERASED], setup.own
    assert own is not None
    if copied is not None and gate.leakage:

        def leakage_of(matrix: Array, metric: Component) -> Outcome | None:
            return measured(Fit({ERASED: matrix}), (), metric).get(metric.label)

        [leakage] = (each for each in cell.metrics if each.label == ranking.leakage)
        leakage = for_a_table(leakage, setup.request, setup.registry)
        audit_columns(own, copied, Z, stages.split, leakage, leakage_of, gate)
        _record_columns(audit, gate)
    if fit:
        test = np.split(Z, np.cumsum([*map(len, stages.split)]))[2]
        audit.recall_at_10 = recall_at_10(*evened(data.X[stages.split.test], test, stages.scales))
    audit.task_score, audit.original_task_score = (
        each[task].value if task and task in each else None for each in (after, before)
    )
    if gate.leakage:
        names = [] if subgroups is None else np.unique(subgroups[concept.known]).tolist()
        _record_leakage(audit, gate.leakage, names)
        # A suite's own measure of leakage may know no classes.
        codes = np.unique(concept.values[concept.known]) if audit.leakage_by_class else ()
        present = [classes[code] for code in codes]
        for kind, missing in (
            ("classes", [each for each in present if each not in audit.leakage_by_class]),
            ("subgroups", [each for each in names if audit.leakage_by_subgroup[each] is None]),
        ):
            if missing:
                gate.unmeasured.append(f"these {kind}: {listed(missing)}")
    if kept := gate.retention:
        audit.retention, audit.retention_interval = kept.value, _interval(kept)
        sides = {name: each.value for name, each in kept.details.get(SIDES, {}).items()}
        audit.retention_within, audit.retention_across = sides.get("within"), sides.get("across")
    if original := before.get(ranking.leakage):
        audit.original_leakage = original.value
        if (original.value or 0) <= (original.floor or 0):
            audit.notes.append("Before erasure, too, leakage was within the noise floor.")
        elif audit.leakage is not None and audit.retention is not None:
            audit.score = standings.score(audit.leakage, original.value or 0, audit.retention)
    if ranking.product:
        record_product(audit, ranking, before, after)
    audit.measures = {label: each.value for label, each in after.items() if each.value is not None}
    tied = [] if cell.method.cls.spares_task else entanglement_warnings(stages)
    for text in (*tied, *gate.warnings(), *_rise(audit)):
        audit.warn(text)
    for text in concept_warnings(own, copied) if copied else ():
        # Without an eraser, that column is where the labels were read from.
        (audit.warn if fit else log.info)(text)
    return audit, gate


def _rise(audit: Audit) -> list[str]:
    if not (audit.leakage_interval and audit.original_leakage is not None):
        return []
    text = (
        "Leakage is higher than before erasure, which cannot add the concept. Either the eraser "
        "made it easier to read, or it was fitted on these test rows. Audit rows that it never saw."
    )
    return [text] * (audit.leakage_interval[0] > audit.original_leakage + _CLEAR_RISE)


def _record_columns(audit: Audit, gate: Gate) -> None:
    audit.leakage_by_column = {name: each.value or 0.0 for name, each in gate.columns.items()}
    audit.leaking_columns = gate.leaking_columns
    if gate.whole and gate.leakage:  # The file holds whatever one of its parts does.
        parts = [gate.whole, gate.leakage, *(gate.columns[name] for name in gate.leaking_columns)]
        most = max(parts, key=lambda each: each.value or 0)
        audit.file_leakage, audit.file_leakage_interval = most.value, _interval(most)


def _record_leakage(audit: Audit, found: Outcome, subgroups: list[str]) -> None:
    audit.leakage, audit.leakage_interval = found.value, _interval(found)
    audit.noise_floor, audit.attacker, audit.leakage_parts = found.floor, found.source, found.parts
    values = {
        kind: {name: each.value for name, each in found.details.get(kind, {}).items()}
        for kind in (CLASSES, CURVE, SUBGROUPS, SUREST)
    }
    audit.leakage_by_rows, audit.leakage_by_class = values[CURVE], values[CLASSES]
    audit.leakage_by_subgroup = {name: values[SUBGROUPS].get(name) for name in subgroups}
    floors = {name: each.floor for name, each in found.details.get(SUBGROUPS, {}).items()}
    audit.noise_floor_by_subgroup = {name: floors.get(name) for name in subgroups}
    audit.accuracy, audit.surest_accuracy = map(values[SUREST].get, ("all", "surest"))
    if values[CLASSES]:
        audit.worst_class = name = worst(found.details[CLASSES])
        reading = Reading.of(CLASSES, name, found.details[CLASSES][name])
        audit.worst_class_interval, audit.worst_class_floor = reading.interval, reading.floor
    elif len(audit.classes) == 2:  # One against the rest is then the whole.
        audit.leakage_by_class = dict.fromkeys(audit.classes, found.value or 0.0)
        audit.worst_class, audit.worst_class_floor = audit.classes[0], found.floor
        audit.worst_class_interval = audit.leakage_interval


def _interval(outcome: Outcome) -> list[float] | None:
    return overall(outcome).interval if outcome.draws else None
