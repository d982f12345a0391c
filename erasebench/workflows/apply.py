"""`apply`: erase a file batch by batch, keeping its other columns and its order."""

import shlex
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from erasebench.arrays import Array
from erasebench.contracts.batches import erase
from erasebench.contracts.concept import Concept
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import Recipe, agrees, read_model, restore
from erasebench.encoders.encoder import Encoder
from erasebench.encoders.endpoint import is_endpoint
from erasebench.encoders.settings import encoding_on
from erasebench.errors import PLUGIN_FAULTS, InputError, describe
from erasebench.evaluation.machine import resolve_device
from erasebench.files import require_not_input
from erasebench.formats.batch import VECTORS, Batch, Reading, as_column, folded
from erasebench.formats.features import choose_features, feature_matrix, is_vector
from erasebench.formats.labels import read_labels
from erasebench.formats.numbers import texts
from erasebench.formats.reading import read_batches
from erasebench.formats.retyping import number_types, typed
from erasebench.formats.writing import needs_one_vector_column, write_tables
from erasebench.log import diverted, log, warn
from erasebench.planning.request import Choices, Request
from erasebench.registry import Registry
from erasebench.results.protocols import LATEST
from erasebench.text.wording import listed
from erasebench.workflows.preparing import encoding_for


def load_eraser(path: Path, registry: Registry, device: str = "cpu") -> Eraser:
    header, arrays = read_model(path)
    is_path = "." in header.eraser and not registry.has("eraser", header.eraser)
    if is_path and not header.eraser.startswith("sklearn."):  # A file may not choose an import.
        raise InputError(f"{path} needs the eraser {header.eraser!r}. Install its plugin.")
    try:
        cls = registry.get("eraser", header.eraser).item
    except InputError:
        raise InputError(
            f"{path} needs the eraser {header.eraser!r}. Install its package, or give its file "
            f"with --plugin (in Python, plugins=[...]). {' '.join(registry.problems)}"
        ) from None
    try:
        eraser: Eraser = restore(cls, header, arrays, device)
        is_same = agrees(eraser, arrays)
    except PLUGIN_FAULTS as error:
        raise InputError(
            f"{path} does not suit the installed {header.eraser}: {describe(error)} Use the "
            "version of the plugin that saved it."
        ) from None
    if not is_same:
        warn(f"{path} gives another output than when it was saved. Has {header.eraser} changed?")
    return eraser


def apply(request: Request, model: Path, out: Path) -> int:
    """Returns the number of rows."""
    require_not_input(out, [request.data, model, *request.plugin_files])
    device = resolve_device(request.device)
    eraser = load_eraser(model, Registry(request.plugins).warned(), device)
    audit = vars(eraser).get("audit_")
    if audit and (protocol := audit.get("protocol", 1)) != LATEST.number:
        log.info(
            f"{model} was fitted and audited under protocol {protocol}. To audit its output on "
            f"the rows of that fit, give `erasebench audit` --model {shlex.quote(str(model))}."
        )
    with encoding_on(device), encoding_for(request):
        return _erase_file(eraser, request.data, out, request.columns)


def _erase_file(eraser: Eraser, source: Path, out: Path, choices: Choices) -> int:
    stored = vars(eraser).get("_recipe")
    recipe: Recipe = stored or Recipe(features=eraser._columns or [])
    as_vectors = needs_one_vector_column(out)
    encoder = _encoder(recipe, choices.encoder)
    wanted = [*recipe.features, *recipe.concept]
    batches = read_batches(source, Reading.of(choices, wanted))
    first = next(batches)
    features = _features(first, recipe, choices)
    replaced = set() if encoder else set(features)
    if (
        not encoder
        and len(features) == 1
        and (is_vector(first, features[0]) or eraser.n_features_in_ > 1)
    ):
        is_converted = as_vectors and source.suffix != out.suffix
        name = VECTORS if is_converted else features[0]
    else:
        name = VECTORS if as_vectors or encoder else ""
    if name in set(first.names) - replaced:
        raise InputError(f"{source} has a column {name!r}, which the output needs. Rename it.")
    if kept := [each for each in first.names if folded(each) in map(folded, recipe.concept)]:
        log.info(f"Columns that are no features are kept, the concept among them: {listed(kept)}.")
    count, types = 0, {}
    if first.origin.is_untyped and out.suffix.lower() not in (".csv", ".tsv", ".txt", ".vec"):
        # A pass of its own, since the last row may be the one that is no number.
        with diverted():
            again = read_batches(source, Reading.of(choices, wanted))
            types = number_types(again, features) if len(features) < len(first.names) else {}

    def erased(batch: Batch) -> Array:
        if not len(batch.places):
            return np.empty((0, eraser._output_shape[1]), np.float32)
        if encoder:
            X = encoder.texts(texts(batch, features[0]).to_pylist())
        else:
            X = feature_matrix(batch, features)
        if X.shape[1] != eraser.n_features_in_:
            raise InputError(
                f"{source} has {X.shape[1]} dimensions ({listed(features)}), but the eraser was "
                f"fitted on {eraser.n_features_in_}. Give the same sort of vectors, or --ignore "
                "the columns that are no features."
            )
        X = X.astype(recipe.dtype, copy=False) if stored else X
        return erase(eraser, X, _concept(batch, eraser, recipe) if eraser.needs_concept else None)

    def tables() -> Iterator[pa.Table]:
        nonlocal count
        for batch in chain([first], batches):
            Z = erased(batch)
            count += len(Z)
            columns = {each: batch.column(each) for each in batch.names}
            columns |= {each: typed(batch, each, kind) for each, kind in types.items()}
            table = _assembled(columns, features, replaced, name, Z)
            # With the same columns, what pandas noted of its index still holds.
            is_same = table.column_names == batch.names
            yield table.replace_schema_metadata(batch.table.schema.metadata if is_same else None)

    write_tables(out, tables(), name)
    return count


def _encoder(recipe: Recipe, named: str | None) -> Encoder | None:
    if recipe.encoder is None:
        if named:
            raise InputError("This eraser was fitted on vectors, not on text. Leave out --encoder.")
        return None
    if is_endpoint(recipe.encoder) and not named:  # A file may not choose where texts and keys go.
        raise InputError(
            f"This eraser's texts were sent to {recipe.encoder}. To send these there, name it with "
            "--encoder."
        )
    encoder = Encoder(named or recipe.encoder, recipe.pooling)
    if encoder.checksum != recipe.encoder_checksum:
        raise InputError(
            f"The encoder {encoder.model} is not the one that the eraser was fitted with. Name "
            f"that version of {recipe.encoder} with --encoder, or fit again."
        )
    return encoder


def _features(batch: Batch, recipe: Recipe, choices: Choices) -> list[str]:
    """By name. Only vectors, which have no names within, can come in another column or form."""
    known = {folded(name) for name in batch.names}
    if recipe.encoder or any(folded(name) in known for name in recipe.features):
        return batch.find(recipe.features)
    others = {folded(name) for name in recipe.others}
    taken = {*batch.find(choices.ignore), *(name for name in batch.names if folded(name) in others)}
    chosen = choose_features(batch, taken)
    has_names = len(chosen) > 1 and not all(map(str.isdecimal, chosen))
    return batch.find(recipe.features) if has_names and len(recipe.features) > 1 else chosen


def _concept(batch: Batch, eraser: Eraser, recipe: Recipe) -> Concept:
    if not recipe.concept:
        raise InputError(f"{eraser.name} needs each row's concept. Fit it with `erasebench fit`.")
    with diverted():
        concept = read_labels(batch, batch.find(recipe.concept), eraser.concept_kind_)
    fitted = {folded(str(each)): each for each in eraser.concept_classes_}
    concept.classes = tuple(fitted.get(folded(str(each)), each) for each in concept.classes)
    return concept


def _assembled(
    columns: dict[str, pa.Array], features: list[str], replaced: set[str], name: str, Z: Array
) -> pa.Table:
    """Erased columns keep their names and places, unless their number has changed."""
    if not name and Z.shape[1] == len(features):
        return pa.table(columns | dict(zip(features, map(pa.array, Z.T.copy()), strict=True)))
    new = (
        {name: as_column(Z)}
        if name
        else {f"erased_{i}": pa.array(z) for i, z in enumerate(Z.T.copy())}
    )
    rest = {key: each for key, each in columns.items() if key not in replaced or key in new}
    return pa.table(rest | new)
