"""`apply`: erase a file batch by batch, and keep its order, its shape and its harmless columns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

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
from erasebench.formats.batch import VECTORS, Batch, ReadOptions, folded
from erasebench.formats.categories import indicators
from erasebench.formats.erased_file import ErasedFile
from erasebench.formats.features import choose_features, feature_matrix
from erasebench.formats.labels import read_labels
from erasebench.formats.numbers import texts
from erasebench.formats.own.sources import kept_by_name, read_options
from erasebench.formats.reading import read_batches
from erasebench.formats.vectors import is_vector
from erasebench.formats.writing import needs_one_vector_column, require_writer
from erasebench.log import diverted, log, warn
from erasebench.planning.request import Choices, Request
from erasebench.registry import Registry, load_eraser
from erasebench.results.migrations import with_protocol
from erasebench.results.protocols import PROTOCOL
from erasebench.text.wording import listed
from erasebench.workflows.preparing import encoding_for
from erasebench.workflows.wild_cells import warn_of_far_cells
from erasebench.workflows.withholding import is_for_hiding, tell_of, telling_columns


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
    recipe: Recipe = vars(eraser).get("_recipe") or Recipe(features=eraser._columns or [])
    require_writer(out)
    encoder, reading = encoder_of(recipe, choices), _reading(source, recipe, choices)
    batches = read_batches(source, reading)
    first = next(batches)
    features, categorical = _features(first, recipe, choices), first.find(recipe.categories)
    replaced = [] if encoder else [*features, *categorical]
    first_input = _input(first, recipe, features, encoder)

    if encoder:
        vectors: str | None = VECTORS
    elif len(replaced) == 1 and features and _is_one_vector(first, features[0], eraser):
        is_converted = needs_one_vector_column(out) and source.suffix != out.suffix
        vectors = VECTORS if is_converted else features[0]
    else:
        vectors = VECTORS if needs_one_vector_column(out) else None
    # Erased indicators keep their names only while they keep their meaning.
    dimensions = features
    if categorical:
        dimensions = [*features, *recipe.columns[len(features) :]] if eraser._keeps_space else []
    erased_file = ErasedFile(
        source=source,
        reading=reading,
        out=out,
        replaced=replaced,
        left_out=_left_out(eraser, recipe, choices, first, replaced, first_input),
        concept=first.matching(recipe.concept, may_miss=True),
        vectors=vectors,
        dimensions=dimensions,
    )
    count = 0

    def erased_batches() -> Iterator[tuple[Batch, Array]]:
        nonlocal count
        new_classes: set[object] = set()
        for batch in chain([first], batches):
            X = first_input if batch is first else _input(batch, recipe, features, encoder)
            concept = _concept(batch, eraser, recipe) if eraser.needs_concept and len(X) else None
            if concept and eraser.new_class:
                _warn_of_new_classes(eraser, concept, new_classes)
            warn_of_far_cells(batch, X, features, recipe)
            count += len(X)
            yield batch, _erased(eraser, X, concept, batch, recipe)

    erased_file.write(erased_batches())
    return count


def _reading(source: Path, recipe: Recipe, choices: Choices) -> ReadOptions:
    """Return how to read the file: as the flags say, or else as at the fit."""
    reading = read_options(choices, [*recipe.features, *recipe.categories, *recipe.concept])
    if recipe.names and not choices.names and choices.header is None:
        reading = replace(reading, names=tuple(recipe.names), is_hint=True)
    if recipe.obsm and not choices.obsm and source.suffix.lower() == annotated.SUFFIX:
        reading = replace(reading, obsm=recipe.obsm)
    return reading


def _is_one_vector(batch: Batch, name: str, eraser: Eraser) -> bool:
    return is_vector(batch, name) or eraser.n_features_in_ > 1


def _left_out(
    eraser: Eraser, recipe: Recipe, choices: Choices, first: Batch, replaced: list[str], X: Array
) -> set[str]:
    """Return what is not written. The flags of this call come before those of the fit."""
    dropped_now = first.matching(choices.drop)
    dropped = {*dropped_now, *first.matching(recipe.dropped, may_miss=True)}
    if needed := [name for name in replaced if name in dropped]:
        raise InputError(f"{needed[0]!r} is a feature of the eraser, and so cannot be dropped.")
    rest = first.without(replaced)
    kept = {*recipe.kept, *rest.matching(recipe.kept, may_miss=True)} - {*dropped_now}
    kept.update(kept_by_name(first, choices.keep, replaced))
    if not is_for_hiding(eraser):
        return dropped - kept
    telling = telling_columns(eraser, recipe, rest, X)
    withheld = {name: why for name, why in telling.items() if name not in kept | dropped}
    seen = {*rest.matching(recipe.others, may_miss=True), *withheld, *dropped, *kept}
    tell_of(withheld, unaudited=[name for name in rest.names if name not in seen])
    return {*withheld, *dropped} - kept


def _warn_of_new_classes(eraser: Eraser, concept: Concept, told: set[object]) -> None:
    for name in sorted({*concept.classes} - {*eraser.concept_classes_} - told, key=str):
        told.add(name)
        warn(f"{eraser.name} never saw the class {name!r}: a row of it {eraser.new_class}.")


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
    # Classes such as 3,1 and 3,10 were declared at the fit, and must not be read as numbers now.
    if eraser.concept_classes_ and all(isinstance(name, str) for name in eraser.concept_classes_):
        batch = replace(batch, origin=replace(batch.origin, is_untyped=False, mixed=frozenset()))
    with diverted():
        concept = read_labels(batch, names, eraser.concept_kind_)
    if not concept.known.all():
        place = batch.where(int(concept.known.argmin()), names[0])
        raise InputError(f"{place}: it is empty, and {need}. Fill it in, or remove the row.")
    exact = {str(name): name for name in eraser.concept_classes_}
    alike = {folded(text): name for text, name in exact.items()}
    concept.classes = tuple(
        exact.get(str(name), alike.get(folded(str(name)), name)) for name in concept.classes
    )
    return concept
