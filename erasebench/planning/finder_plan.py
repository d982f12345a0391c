"""Plan the cells of finders, the methods that estimate a concept from few labels or none.

A *cell* is one method on one dataset with one seed. The *selection* is what the user asked for, and
the *suite* supplies the rest. An *encoder group* holds the datasets that share one encoder.
A finder's `labels` is the number of labelled rows that it gets, or None for all.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from erasebench.planning.cell import FinderCell, Settings
from erasebench.planning.components import Component, components, distinct, with_labels
from erasebench.planning.dataset_plan import EncoderGroup
from erasebench.planning.newcomers import third_party_entries
from erasebench.planning.request import Selection
from erasebench.planning.suite import Suite
from erasebench.registry import Registry


def selected_finders(selection: Selection, suite: Suite, registry: Registry) -> list[Component]:
    """Return the finders to run. A finder that learns from labels also runs with fewer."""
    profile = suite.profile(selection.profile)
    newcomers = third_party_entries("finder", suite.finders, suite, registry, profile.finders)
    entries = selection.finders or [*suite.finders, *newcomers]
    finders = components(registry, "finder", entries, suite.finders, profile.finders)
    with_few_labels = []
    for finder in finders:
        if finder.cls.needs_labels and not finder.cls.needs_task and not finder.labels:
            with_few_labels += [with_labels(finder, count) for count in profile.label_counts]
    return distinct([*finders, *with_few_labels])


def finder_cells(
    encoder_groups: Sequence[EncoderGroup],
    finders: Sequence[Component],
    seeds: Sequence[int],
    metrics: tuple[Component, ...],
    settings: Settings,
) -> Iterator[FinderCell]:
    """Yield a cell for each dataset, seed and finder."""
    for group in encoder_groups:
        for (embedding, dataset), seed, finder in product(group.items(), seeds, finders):
            targets = _transfer_targets(finder, dataset, group)
            yield FinderCell(
                dataset=dataset,
                method=finder,
                seed=seed,
                metrics=metrics,
                settings=settings,
                embedding=embedding,
                transfer_targets=targets,
            )


def _transfer_targets(
    finder: Component, dataset: Component, group: EncoderGroup
) -> dict[str, Component]:
    """Return the other datasets on which a finder is scored, by their labels without the encoder.

    Only a finder that was fitted on all of its dataset's labels is scored elsewhere.
    """
    if not finder.cls.needs_labels or finder.labels:
        return {}
    return {
        embedding.dataset: other
        for embedding, other in group.items()
        if other.cls is not dataset.cls  # Two samples of one dataset would overlap.
    }
