"""Decide which metrics run, and which attackers those metrics use.

An *attacker* is a model that is trained to predict the concept from erased vectors, and a metric's
*panel* is its set of attackers. The *selection* is what the user asked for, and the *suite*
supplies the rest. An *entry* is a plugin's name with parameters.
"""

from collections.abc import Sequence
from dataclasses import replace

from erasebench.errors import InputError
from erasebench.planning.components import Component, components, distinct
from erasebench.planning.request import Selection
from erasebench.planning.suite import Suite
from erasebench.registry import Registry
from erasebench.results.result import Ranking
from erasebench.text.entries import Entry


def selected_attackers(
    selection: Selection, suite: Suite, registry: Registry
) -> tuple[Component, ...]:
    """Return the attackers that the user named, or else the suite's, or else the built-in ones.

    With a limit on leakage, all the built-in attackers are added, since fewer could miss a leak.
    """
    built_in = built_in_attackers(registry)
    listed = suite.attackers or built_in
    entries = list(selection.attackers or listed)
    if selection.max_leakage is not None:
        entries += built_in
    attackers = distinct(components(registry, "attacker", entries, in_suite=listed))
    for attacker in attackers:
        if suite.concept_kind not in attacker.cls.concept_kinds:
            raise InputError(
                f"The attacker {attacker.label} takes no {suite.concept_kind} concept. "
                "Leave it out of the panel."
            )
    return tuple(attackers)


def built_in_attackers(registry: Registry) -> list[Entry]:
    """Return the attackers that come with erasebench."""
    return [Entry(plugin.name) for plugin in registry.all("attacker") if plugin.built_in]


def selected_metrics(
    selection: Selection, suite: Suite, registry: Registry, attackers: Sequence[Component]
) -> list[Component]:
    """Return the metrics that were named, or else the suite's, each with its attackers.

    Raise an InputError for a metric that does not suit the suite. One that scores finders, the
    methods that estimate a concept from few labels, needs a suite that has some.
    """
    entries = selection.metrics or suite.metrics
    profile_parameters = suite.profile(selection.profile).metrics
    resolved = components(
        registry, "metric", entries, in_suite=suite.metrics, budgets=profile_parameters
    )
    metrics = []
    for metric in distinct(resolved, in_suite=suite.metrics):
        # A suite may rank by the product of some metrics.
        is_in_product = suite.ranking is not None and metric.entry in suite.ranking.product
        if is_in_product and not metric.cls.higher_is_better:
            raise InputError(f"Lower is better for {metric.label}, so it cannot be in a product.")
        if metric.cls.for_finders and not suite.finders:
            raise InputError(
                f"{metric.label} scores finders, and the suite has none. Leave it out."
            )
        if metric.cls.uses_attackers:
            metric = replace(metric, panel=tuple(attackers))
        metrics.append(metric)
    return metrics


def ranking_record(suite: Suite, counted_datasets: tuple[str, ...]) -> Ranking | None:
    """Return the suite's rule for ranking in the form that results store, or None if it has none.

    The rule names the metrics of the score, a weaker `probe` of leakage, and metrics that tables
    show `beside` the score. `counted_datasets` are the labels of the datasets that count for the
    overall rank. Raise an InputError if the suite lacks one of those metrics, or its control, the
    method that erasers are compared with.
    """
    declared = suite.ranking
    if declared is None:
        return None
    if suite.control is None:
        raise InputError("The suite's ranking needs a control. Add the key control.")
    entries = (
        declared.leakage,
        declared.retention,
        declared.probe,
        *declared.product,
        *declared.beside,
    )
    named = {entry.label for entry in entries if entry}
    unknown = named - {entry.label for entry in suite.metrics}
    if unknown:
        raise InputError(
            f"The suite's ranking names {min(unknown)}, which is not among its metrics. Add it "
            "there, or change the ranking."
        )
    return Ranking(
        control=suite.control.label,
        leakage=declared.leakage.label if declared.leakage else "",
        retention=declared.retention.label if declared.retention else "",
        probe=declared.probe.label if declared.probe else None,
        bound=declared.bound.label if declared.bound else None,
        budget=declared.budget,
        product=tuple(entry.label for entry in declared.product),
        beside=tuple(entry.label for entry in declared.beside),
        datasets=counted_datasets,
    )
