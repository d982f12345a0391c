"""A finder that needs no labels, because lists of terms define its groups.

A *finder* scores how much each row belongs to each identity group, such as women. A group's
*rivals* are the groups of the same attribute, such as gender. `Search` is a finder's training data,
of which only the text encoder is used here.
"""

from pathlib import Path

import erasebench
from erasebench_plugins.identities.terms import bias_directions, find_terms_file
from erasebench_plugins.types import Array


class BiasSubspace(erasebench.Finder):
    """Scores a text by how near it lies to a list of the group's terms, and needs no labels.

    The score is the dot product with the terms' mean embedding, less the mean over the rival
    groups.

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
        """Embed the terms, and keep a direction for each group."""
        self._directions = bias_directions(search, find_terms_file(self.terms))

    def activations(self, X: Array) -> dict[str, Array]:
        """Return, for each group, the dot product of each row with the group's direction."""
        return {group: X @ direction for group, direction in self._directions.items()}

    def sources(self) -> list[Path]:
        """Return the file of terms, so that results are computed again when it changes."""
        return [find_terms_file(self.terms)]
