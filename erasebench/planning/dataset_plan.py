"""Decide which datasets run, and with which encoders.

The *selection* is what the user asked for, and the *suite* supplies the rest, with a *profile* for
each size of run. An *entry* is a dataset's name with parameters. An *encoder* is a model that turns
texts into vectors, and its *pooling* says how it combines a text's tokens.
"""

from dataclasses import replace
from itertools import product
from typing import TypeAlias

from erasebench.contracts import parameters
from erasebench.encoders.encoder import Encoder
from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError
from erasebench.planning.cell import Embedding
from erasebench.planning.components import Component, components, distinct
from erasebench.planning.request import Selection
from erasebench.planning.suite import PROFILES, Suite
from erasebench.registry import Registry
from erasebench.text.entries import Entry

#: The datasets that share one encoder and pooling. Each key names the dataset and that encoder.
EncoderGroup: TypeAlias = dict[Embedding, Component]
# The key of the group of datasets that take no encoder.
_NO_ENCODER = ("", "")


def datasets_by_encoder(
    selection: Selection, suite: Suite, registry: Registry
) -> list[EncoderGroup]:
    """Return the selected datasets, in a group for each encoder and pooling.

    A dataset of texts runs once with each of the profile's encoders, or with the selected one. If
    its entry names an encoder itself, that one counts.
    """
    profile = suite.profile(selection.profile)
    encoders = [selection.encoder] if selection.encoder else profile.encoders
    variants = [
        {"encoder": encoder.model, "pooling": pooling}
        for encoder in encoders
        for pooling in encoder.pooling
    ]
    suite_entries = _listed_datasets(selection, suite)
    entries = [_without_alias(entry, suite) for entry in selection.datasets] or suite_entries

    groups: dict[tuple[str, str], EncoderGroup] = {}
    for variant, entry in product(variants or [{}], entries):
        accepted_parameters = parameters.defaults(registry.get("dataset", entry.name).item)
        encoder_parameters = {
            key: value for key, value in variant.items() if key in accepted_parameters
        }
        full_entry = Entry(entry.name, encoder_parameters | entry.parameters)
        [dataset] = components(
            registry, "dataset", [full_entry], in_suite=suite_entries, budgets=profile.datasets
        )
        if len(variants) == 1 and not selection.encoder:
            # Like any other setting of a profile, its only encoder is left out of the label.
            dataset = replace(dataset, entry=entry)
        other_parameters = {k: v for k, v in entry.parameters.items() if k not in variant}
        embedding = _describe_embedding(
            label=Entry(entry.name, other_parameters).label,
            model=_text_parameter(dataset, "encoder"),
            pooling=_text_parameter(dataset, "pooling"),
            suite=suite,
        )
        group_key = (embedding.encoder, embedding.pooling) if encoder_parameters else _NO_ENCODER
        groups.setdefault(group_key, {})[embedding] = dataset

    if selection.encoder and list(groups) == [_NO_ENCODER]:
        raise InputError("None of these datasets takes an encoder. Leave out --encoder.")
    return [_in_suite_order(group) for group in groups.values()]


def _listed_datasets(selection: Selection, suite: Suite) -> list[Entry]:
    """Return the suite's datasets, without those that the profile leaves out by default."""
    if selection.all_pairs or selection.datasets:
        return suite.datasets
    left_out = suite.profile(selection.profile).without
    return [entry for entry in suite.datasets if entry.name not in left_out]


def _without_alias(entry: Entry, suite: Suite) -> Entry:
    """Return the entry under the dataset's real name, if it uses one of the suite's aliases."""
    return replace(entry, name=suite.aliases.get(entry.name, entry.name))


def _text_parameter(dataset: Component, name: str) -> str:
    """Return a parameter of the dataset as text, which is empty if it has no such value."""
    return str(dataset.parameters.get(name) or "")


def _describe_embedding(label: str, model: str, pooling: str, suite: Suite) -> Embedding:
    """Describe how a dataset is embedded, with the type of model that the suite declares."""
    if is_endpoint(model):
        # This is called only to raise for a secret in the URL, before any label or result holds it.
        Encoder(model, pooling or "mean")  # type: ignore[arg-type]
        return Embedding(label, model, "embedding", "its own")
    model_types = {
        encoder.model: encoder.type for name in PROFILES for encoder in suite.profile(name).encoders
    }
    return Embedding(label, model, model_types.get(model, "other"), pooling)


def _in_suite_order(group: EncoderGroup) -> EncoderGroup:
    """Return the group in the order of the suite, with equal datasets only once."""
    kept = distinct(group.values())
    pairs = [(embedding, dataset) for embedding, dataset in group.items() if dataset in kept]
    return dict(sorted(pairs, key=lambda pair: (pair[1].position, pair[1].label)))
