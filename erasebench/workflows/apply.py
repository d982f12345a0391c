"""`apply`: erase a file batch by batch, keeping its other columns and its order."""

import shlex
import warnings
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from erasebench.arrays import Array
from erasebench.contracts.batches import erase
from erasebench.contracts.concept import Concept
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import Recipe
from erasebench.encoders.encoder import Encoder
from erasebench.encoders.endpoint import is_endpoint
from erasebench.encoders.settings import encoding_on
from erasebench.errors import InputError
from erasebench.evaluation.machine import resolve_device
from erasebench.files import require_not_input
from erasebench.formats import annotated
from erasebench.formats.batch import VECTORS, Batch, Reading, as_column, folded
from erasebench.formats.categories import indicators
from erasebench.formats.features import choose_features, feature_matrix, is_vector
from erasebench.formats.json_lines import edited
from erasebench.formats.labels import read_labels
from erasebench.formats.numbers import texts
from erasebench.formats.reading import read_batches
from erasebench.formats.retyping import number_types, typed
from erasebench.formats.writing import (
    JSON_LINES,
    needs_one_vector_column,
    require_writer,
    write_records,
    write_tables,
)
from erasebench.log import diverted, log, warn
from erasebench.planning.request import Choices, Request
from erasebench.registry import Registry, load_eraser
from erasebench.results.migrations import with_protocol
from erasebench.results.protocols import PROTOCOL
from erasebench.text.wording import listed
from erasebench.workflows.preparing import encoding_for


def apply(request: Request, model: Path, out: Path) -> int:
    """Returns the number of rows."""
    require_not_input(out, [request.data, model, *request.plugin_files])
    device = resolve_device(request.device)
    eraser = load_eraser(model, Registry(request.plugins).warned(), device)
    audit = vars(eraser).get("audit_")
    if audit and (protocol := with_protocol(audit)["protocol"]) < PROTOCOL:
        log.info(
            f"{model} was audited under protocol {protocol}, which can understate leakage. "
            "`erasebench audit` checks the erased file with today's attackers."
        )
    with encoding_on(device), encoding_for(request):
        return _erase_file(eraser, request.data, out, request.columns)


def _erase_file(eraser: Eraser, source: Path, out: Path, choices: Choices) -> int:
    stored = vars(eraser).get("_recipe")
    recipe: Recipe = stored or Recipe(features=eraser._columns or [])
    suffix, as_vectors = require_writer(out), needs_one_vector_column(out)
    encoder = encoder_of(recipe, choices)
    reading = Reading.of(choices, [*recipe.features, *recipe.categories, *recipe.concept])
    if recipe.names and not choices.names and choices.header is None:
        reading = replace(reading, names=tuple(recipe.names), is_hint=True)
    if recipe.obsm and not choices.obsm and source.suffix.lower() == annotated.SUFFIX:
        reading = replace(reading, obsm=recipe.obsm)
    batches = read_batches(source, reading)
    first = next(batches)
    features, categorical = _features(first, recipe, choices), first.find(recipe.categories)
    replaced = [] if encoder else [*features, *categorical]
    dropped = _dropped(first, recipe, choices, replaced)
    if not (vars(eraser).get("audit_") or {}).get("score_factors"):  # It was fitted to hide.
        _warn_of_leftovers(first, recipe, dropped, suffix)
    new_classes: set[object] = set()
    is_one = len(features) == 1 and not (encoder or categorical)
    if is_one and (is_vector(first, features[0]) or eraser.n_features_in_ > 1):
        is_converted = as_vectors and source.suffix != out.suffix
        name = VECTORS if is_converted else features[0]
    else:
        name = VECTORS if as_vectors or encoder else ""
    if name in set(first.names) - {*replaced, *dropped}:
        raise InputError(f"{source} has a column {name!r}, which the output needs. Rename it.")
    count, types = 0, {}
    if first.origin.is_untyped and suffix not in (".csv", ".tsv", ".txt", ".vec"):
        # A pass of its own, since the last row may be the one that is no number.
        with diverted(), warnings.catch_warnings(action="ignore"):
            again, others = read_batches(source, reading), len(replaced) < len(first.names)
            types = number_types(again, [*replaced, *dropped]) if others else {}

    def erased(batch: Batch) -> pa.Table:
        """Only the new columns. They have the input's names, unless their meaning has changed."""
        nonlocal count
        X = _input(batch, recipe, features, encoder)
        concept = _concept(batch, eraser, recipe) if eraser.needs_concept and len(X) else None
        if concept and eraser.new_class:
            strays = {*concept.classes} - {*eraser.concept_classes_} - new_classes
            for each in sorted(strays, key=str):
                new_classes.add(each)
                warn(f"{eraser.name} never saw the class {each!r}: a row of it {eraser.new_class}.")
        Z = _erased(eraser, X, concept, batch, recipe)
        count += len(Z)
        if name:
            return pa.table({name: as_column(Z)})
        names = [*features, *recipe.columns[len(features) :]] if categorical else features
        if Z.shape[1] != len(names) or (categorical and not eraser._keeps_space):
            names = [f"erased_{each}" for each in range(Z.shape[1])]
        return pa.table(dict(zip(names, map(pa.array, Z.T.copy()), strict=True)))

    def assembled(batch: Batch) -> pa.Table:
        new, columns = erased(batch), {each: batch.column(each) for each in batch.names}
        if clash := {*new.column_names} & {*columns} - {*replaced, *dropped}:
            raise InputError(
                f"{source} has a column {min(clash)!r}, which the output needs. Rename it."
            )
        columns |= {each: typed(batch, each, kind) for each, kind in types.items()}
        gone = {*replaced, *dropped} - {*new.column_names}
        kept = {key: each for key, each in columns.items() if key not in gone}
        table = pa.table(kept | dict(zip(new.column_names, new.columns, strict=True)))
        # With the same columns, what pandas noted of its index still holds.
        is_same = table.column_names == batch.names
        return table.replace_schema_metadata(batch.table.schema.metadata if is_same else None)

    if first.records and suffix in JSON_LINES:
        gone = [*replaced, *dropped]
        write_records(out, (e for b in chain([first], batches) for e in edited(b, gone, erased(b))))
        return count
    head = assembled(first)
    if suffix == annotated.SUFFIX:
        annotated.write_annotated(out, chain([head], map(assembled, batches)), name, source)
        return count
    header = first.origin.has_header or head.column_names != first.names
    if header != first.origin.has_header:
        log.info(f"{out} has other columns than {source}, and so gets a header.")
    write_tables(out, chain([head], map(assembled, batches)), name, header=header)
    return count


def _dropped(batch: Batch, recipe: Recipe, choices: Choices, replaced: list[str]) -> list[str]:
    dropped = [*batch.matching(choices.drop), *batch.matching(recipe.dropped, may_miss=True)]
    if needed := [each for each in dropped if each in replaced]:
        raise InputError(f"{needed[0]!r} is a feature of the eraser, and so cannot be dropped.")
    return dropped


def _warn_of_leftovers(batch: Batch, recipe: Recipe, dropped: list[str], suffix: str) -> None:
    """What stays in the output, and would give the concept away."""
    if suffix == annotated.SUFFIX and batch.origin.obsm:
        warn("The output still has the input's vectors and matrices. Parquet would have none.")
    for each in batch.matching(recipe.concept, may_miss=True):
        if each not in dropped:
            warn(
                f"The output still has the concept's own column. "
                f"`--drop {shlex.quote(each)}` leaves it out."
            )


def _input(batch: Batch, recipe: Recipe, features: list[str], encoder: Encoder | None) -> Array:
    if not len(batch.places):
        return np.empty((0, 0))
    if encoder:
        return encoder.texts(texts(batch, features[0]).to_pylist())
    X = feature_matrix(batch, features)
    return np.hstack([X, indicators(batch, recipe.categories)]) if recipe.categories else X


def _erased(
    eraser: Eraser, X: Array, concept: Concept | None, batch: Batch, recipe: Recipe
) -> Array:
    if not len(X):
        return np.empty((0, eraser._output_shape[1]), np.float32)
    if X.shape[1] != eraser.n_features_in_:
        raise InputError(
            f"{batch.origin.file} has {X.shape[1]} dimensions, but the eraser was fitted on "
            f"{eraser.n_features_in_}. Give the same sort of vectors, or --ignore the columns that "
            "are no features."
        )
    X = X.astype(recipe.dtype, copy=False) if vars(eraser).get("_recipe") else X
    return erase(eraser, X, concept)


def encoder_of(recipe: Recipe, choices: Choices) -> Encoder | None:
    named = choices.encoder
    if recipe.encoder is None:
        if named:
            raise InputError("This eraser was fitted on vectors, not on text. Leave out --encoder.")
        return None
    if is_endpoint(recipe.encoder) and not named:  # A file may not choose where texts and keys go.
        raise InputError(
            f"This eraser's texts were sent to {recipe.encoder}. To send these there, name it with "
            "--encoder."
        )
    encoder = Encoder(
        named or recipe.encoder,
        recipe.pooling,
        layer=recipe.layer,
        prompt=recipe.prompt,
        batch_size=choices.batch_size,
    )
    if encoder.checksum != recipe.encoder_checksum:
        raise InputError(
            f"The encoder {encoder.model} is not the one that the eraser was fitted with. Name "
            f"that version of {recipe.encoder} with --encoder, or fit again."
        )
    return encoder


def _features(batch: Batch, recipe: Recipe, choices: Choices) -> list[str]:
    """By name. Only vectors, which have no names within, can come in another column or form."""
    if recipe.obsm_columns and batch.origin.obsm_columns not in ((), recipe.obsm_columns):
        raise InputError(
            f"{batch.origin.file}: obsm[{batch.origin.obsm!r}] has other columns than at the fit, "
            f"or another order. Give it these: {listed(recipe.obsm_columns)}."
        )
    known = {folded(name) for name in batch.names}
    if (
        recipe.encoder
        or recipe.categories
        or any(folded(name) in known for name in recipe.features)
    ):
        return batch.find(recipe.features)
    others = {folded(name) for name in recipe.others}
    taken = {
        *batch.matching(choices.left_out),
        *(name for name in batch.names if folded(name) in others),
    }
    chosen = choose_features(batch, taken)
    has_names = len(chosen) > 1 and not all(map(str.isdecimal, chosen))
    return batch.find(recipe.features) if has_names and len(recipe.features) > 1 else chosen


def _concept(batch: Batch, eraser: Eraser, recipe: Recipe) -> Concept:
    if not recipe.concept:
        raise InputError(f"{eraser.name} needs each row's concept. Fit it with `erasebench fit`.")
    need = f"{eraser.name} needs each row's {' & '.join(recipe.concept)}"
    try:
        names = batch.find(recipe.concept)
    except InputError as error:
        raise InputError(f"{need}. {error} Add it, or fit an eraser that is no oracle.") from None
    with diverted():
        concept = read_labels(batch, names, eraser.concept_kind_)
    if not concept.known.all():
        place = batch.where(int(concept.known.argmin()), names[0])
        raise InputError(f"{place}: it is empty, and {need}. Fill it in, or remove the row.")
    fitted = {folded(str(each)): each for each in eraser.concept_classes_}
    concept.classes = tuple(fitted.get(folded(str(each)), each) for each in concept.classes)
    return concept
