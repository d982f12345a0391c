"""Bias subspaces, which need no labels."""

from pathlib import Path

import erasebench
from erasebench_plugins.identities.terms import bias_directions, terms_file
from erasebench_plugins.types import Array


class BiasSubspace(erasebench.Finder):
    """The dot product with a group's mean term embedding, less the mean over its rival groups.

    Args:
        terms: a YAML file of terms, as {attribute: {group: [term, ...]}}. The built-in lists, for
            gender, ethnicity, religion and disability, are model-written.
    """

    name = "bias-subspace"
    citation = "Schröder, Schulz, Hammer 2024. The SAME score. IJCNN."
    needs_labels = False

    def __init__(self, terms: str | None = None):
        self.terms = terms

    def fit(self, search: erasebench.Search) -> None:
        self._directions = bias_directions(search, terms_file(self.terms))

    def activations(self, X: Array) -> dict[str, Array]:
        return {group: X @ direction for group, direction in self._directions.items()}

    def sources(self) -> list[Path]:
        return [terms_file(self.terms)]
