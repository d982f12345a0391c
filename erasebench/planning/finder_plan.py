"""The part of a plan that crosses datasets with encoders, and finders with datasets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from erasebench.contracts import parameters
from erasebench.encoders.encoder import Encoder
from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError
from erasebench.planning.cell import Cell, Embedding, Finding, Settings
from erasebench.planning.components import Component, components, distinct, with_labels
from erasebench.planning.request import Request
from erasebench.planning.suite import PROFILES, EncoderChoice, Suite
from erasebench.registry import Registry
from erasebench.text.entries import Entry

Embedded = dict[Embedding, Component]


def embedded_datasets(request: Request, suite: Suite, registry: Registry) -> list[Embedded]:
    """The datasets, once for each encoder and pooling. An entry's own encoder stands."""
    budget, named, model = suite.profile(request.profile), request.datasets, request.columns.encoder
    choice = {"model": model, "pooling": request.columns.pooling}
    encoders = [EncoderChoice.model_validate(choice)] if model else []
    entries = [replace(each, name=suite.aliases.get(each.name, each.name)) for each in named]
    types = {each.model: each.type for name in PROFILES for each in suite.profile(name).encoders}
    variants = [
        {"encoder": each.model, "pooling": pooling}
        for each in encoders or budget.encoders
        for pooling in each.pooling
    ]
    by_encoder: dict[tuple[str, str], Embedded] = {}
    for variant, entry in product(variants or [{}], entries or suite.datasets):
        accepted = parameters.defaults(registry.get("dataset", entry.name).item)
        added = {key: each for key, each in variant.items() if key in accepted}
        whole = Entry(entry.name, added | entry.parameters)
        [dataset] = components(registry, "dataset", [whole], suite.datasets, budget.datasets)
        if len(variants) == 1 and not encoders:  # Like any of a profile's settings.
            dataset = replace(dataset, entry=entry)
        model, pooling = (str(dataset.parameters.get(key) or "") for key in ("encoder", "pooling"))
        if is_endpoint(model):
            Encoder(model, pooling or "mean")  # type: ignore[arg-type]  # Refuses a secret in the URL.
            pooling = "its own"
        own = {key: each for key, each in entry.parameters.items() if key not in variant}
        model_type = "embedding" if is_endpoint(model) else types.get(model, "other")
        embedding = Embedding(Entry(entry.name, own).label, model, model_type, pooling)
        space = (model, pooling) if added else ("", "")
        by_encoder.setdefault(space, {})[embedding] = dataset
    if encoders and list(by_encoder) == [("", "")]:
        raise InputError("None of these datasets takes an encoder. Leave out --encoder.")
    return [*map(_in_order, by_encoder.values())]


def _in_order(datasets: Embedded) -> Embedded:
    kept = distinct(datasets.values())
    pairs = (pair for pair in datasets.items() if pair[1] in kept)
    return dict(sorted(pairs, key=lambda pair: (pair[1].position, pair[1].label)))


def finder_cells(
    by_encoder: Sequence[Embedded],
    finders: Sequence[Component],
    label_counts: Sequence[int],
    seeds: Sequence[int],
    metrics: tuple[Component, ...],
    settings: Settings,
) -> Iterator[Cell]:
    """With all its labels a finder is scored on every dataset, and with a few on its own."""
    sparse = [
        with_labels(finder, count)
        for finder in finders
        if finder.cls.needs_labels and not (finder.cls.needs_task or finder.labels)
        for count in label_counts
    ]
    entrants = distinct((*finders, *sparse))
    for datasets in by_encoder:
        for (embedding, dataset), seed, finder in product(datasets.items(), seeds, entrants):
            transfers = finder.cls.needs_labels and not finder.labels
            targets = {
                key.dataset: other
                for key, other in datasets.items()
                if transfers and other.cls is not dataset.cls  # Two samples of one would overlap.
            }
            yield Cell(dataset, finder, seed, metrics, settings, Finding(embedding, targets))
