"""`list` and `info`: describe what is installed, or a saved eraser, as text.

A plugin's *role* is its kind, such as "eraser" or "dataset". An *offer* is what the registry holds
under one name and role. Its `item` is the plugin's class, or the path of a suite's file.
"""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args

from tabulate import tabulate

from erasebench.contracts.concept import KINDS
from erasebench.contracts.declarations import summary_of
from erasebench.contracts.model_file import Header, read_model
from erasebench.contracts.parameters import REQUIRED, defaults
from erasebench.downloads.data_file import describe_size
from erasebench.errors import InputError
from erasebench.planning.components import RUNNER_PARAMETERS
from erasebench.planning.suite import read_suite
from erasebench.registry import HOOKS, Offer, Plugin, Registry, Role
from erasebench.render.audit_text import audit_lines
from erasebench.render.terminal import paragraphs
from erasebench.results.audit import Audit
from erasebench.results.migrations import migrated_audit
from erasebench.text.entries import format_value
from erasebench.text.wording import format_list
from erasebench.text.yaml_text import read_text

Category = Literal["erasers", "datasets", "metrics", "attackers", "finders", "suites", "studies"]


def listing(category: Category | None, plugins: Iterable[Plugin]) -> str:
    """Return a table of what is installed in this category, or a table for every category."""
    registry = Registry(plugins).warn_of_problems()
    categories = [category] if category else get_args(Category)
    return "\n\n".join(_category_table(plural, registry) for plural in categories)


def _category_table(plural: str, registry: Registry) -> str:
    """Return a table of what is installed in one category. Datasets show their modality too."""
    role = HOOKS[f"erasebench_{plural}"]
    offers = registry.all(role)
    rows = [[offer.name, *_kinds_and_summary(role, offer)] for offer in offers]
    headers = [plural.capitalize(), "Concepts", "Summary"]
    widths = [None, 12, 70]  # The most characters in each column.
    if role == "dataset":
        for row, offer in zip(rows, offers, strict=True):
            row.insert(1, offer.item.modality)
        headers.insert(1, "Modality")
        widths = [None, 13, 12, 55]
    # tabulate cannot wrap an empty table.
    return tabulate(rows, headers, disable_numparse=True, maxcolwidths=widths if rows else None)


def _kinds_and_summary(role: Role, offer: Offer) -> tuple[str, str]:
    """Return the kinds of concept that a plugin or a suite takes, and its one-line summary."""
    if isinstance(offer.item, Path):
        try:
            suite = read_suite(offer.item)
        except InputError as error:
            return "", str(error)
        return suite.concept_kind, suite.description
    summary = summary_of(offer.item)
    if role == "finder":
        return "groups", summary
    if role == "study":
        return "", summary
    kinds = offer.item.concepts.values() if role == "dataset" else offer.item.concept_kinds
    supported = [kind for kind in KINDS if kind in kinds]
    if len(supported) == len(KINDS):
        return "any", summary
    return ", ".join(supported), summary


def info(name: str, plugins: Iterable[Plugin]) -> str:
    """Describe everything installed under this name, or else the saved eraser in this file.

    A suite is described by the text of its file.
    """
    registry = Registry(plugins).warn_of_problems()
    is_installed = any(registry.has(role, name) for role in HOOKS.values())
    if Path(name).is_file() and not is_installed:
        return paragraphs(_describe_saved_eraser(Path(name)))
    pages = []
    for role, offer in registry.find_by_name(name, HOOKS.values()):
        if isinstance(offer.item, Path):
            pages.append(read_text(offer.item).rstrip())
        else:
            pages.append(_describe_plugin(role, offer))
    return "\n\n".join(pages)


def _saved_parameters(header: Header) -> str:
    """Return a saved eraser's parameters as text."""
    # The file stores a dictionary as a list of pairs under the key "dict".
    return ", ".join(f"{name}={value}" for name, value in header.parameters["dict"]) or "none"


def _describe_saved_eraser(path: Path) -> list[str]:
    """Return lines on a saved eraser's parameters, input and audit, without loading its class."""
    header, _ = read_model(path)
    lines = [
        f"{header.eraser} (saved eraser, format {header.format}, erasebench {header.written_by})",
        f"Parameters: {_saved_parameters(header)}",
    ]
    for wrapped in header.wrapped_headers:
        lines.append(
            f"It wraps {wrapped.eraser}, with the parameters: {_saved_parameters(wrapped)}"
        )
    recipe = header.recipe
    if recipe:
        lines.append(f"Input: {format_list(recipe.features)}")
        if recipe.encoder:
            lines.append(f"Encoder: {recipe.encoder}, {recipe.pooling} pooling")
    if header.audit:
        lines += audit_lines(Audit.model_validate(migrated_audit(header.audit)))
    else:
        lines.append("It was saved without an audit.")
    return lines


def _describe_plugin(role: Role, offer: Offer) -> str:
    """Return a plugin's name, its docstring, and a table of what it declares."""
    cls = offer.item
    facts = {
        "Parameters": "\n".join(_default_settings(role, cls)) or "none",
        **_facts_of_role(role, cls),
        "Revision": str(getattr(cls, "revision", "")),
        "Citation": cls.citation,
        "Plugin": "built in" if offer.built_in else offer.plugin,
    }
    rows = [(f"{label}:", text) for label, text in facts.items() if text]
    parts = (
        f"{offer.name} ({role})",
        inspect.cleandoc(cls.__doc__ or ""),
        tabulate(rows, tablefmt="plain", disable_numparse=True),
    )
    return "\n\n".join(part for part in parts if part)


def _default_settings(role: Role, cls: Any) -> list[str]:
    """Return each parameter that a user may set, with its default, as in "epochs=50"."""
    settings = []
    for name, value in defaults(cls).items():
        if role == "eraser" and name in RUNNER_PARAMETERS:  # A run sets these itself.
            continue
        if value is REQUIRED:
            settings.append(f"{name} (required)")
        else:
            settings.append(f"{name}={format_value(value)}")
    return settings


def _facts_of_role(role: Role, cls: Any) -> dict[str, str]:
    """Return what only this sort of plugin declares, by heading. Empty facts are not shown."""
    match role:
        case "eraser":
            return _eraser_facts(cls)
        case "dataset":
            return {
                "Modality": cls.modality,
                "Concepts": ", ".join(f"{name} ({kind})" for name, kind in cls.concepts.items()),
                "Source": cls.source,
                "Licence": cls.licence,
                "Files": _file_lines(cls),
            }
        case "metric":
            return {
                "Concepts": ", ".join(sorted(cls.concept_kinds)),
                "Files": _file_lines(cls),
                "Better": "higher" if cls.higher_is_better else "lower",
                "Needs": ", ".join(sorted(cls.needs)),
            }
        case "attacker":
            return {"Concepts": ", ".join(sorted(cls.concept_kinds))}
        case "finder":
            needs = {"labels": cls.needs_labels, "task labels": cls.needs_task}
            return {"Needs": ", ".join(need for need, applies in needs.items() if applies)}
    return {}


def _eraser_facts(cls: Any) -> dict[str, str]:
    """Return what an eraser takes, needs and tunes, by heading."""
    facts = {"Concepts": ", ".join(sorted(cls.concept_kinds))}
    if cls.needs_concept:
        facts["Oracle"] = "it needs the concept of every row that it erases"
    facts["Tuned"] = "\n".join(f"{name} in {values}" for name, values in cls.search_space.items())
    facts["Trade-off"] = cls.tradeoff or ""
    if cls.is_control:
        facts["Control"] = "tables show it, but give it no rank"
    if cls.needs_task:
        facts["Task"] = "it fits on task labels"
    return facts


def _file_lines(cls: Any) -> str:
    """Return a line for each raw file of a dataset or metric, with its size and address."""
    return "\n".join(f"{file.path} ({describe_size(file)}) {file.url}" for file in cls.files)
