"""`list` and `info`: what is installed, as text."""

import inspect
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from typing import Any

from tabulate import tabulate

from erasebench.contracts.concept import KINDS
from erasebench.contracts.declarations import summary_of
from erasebench.contracts.model_file import read_model
from erasebench.contracts.parameters import REQUIRED, defaults
from erasebench.downloads.data_file import size_of
from erasebench.errors import InputError
from erasebench.planning.components import RUNNER_PARAMETERS
from erasebench.planning.suite import read_suite
from erasebench.registry import HOOKS, Offer, Registry, Role
from erasebench.render.audit_text import audit_lines
from erasebench.render.terminal import paragraphs
from erasebench.results.audit import Audit
from erasebench.results.migrations import migrated_audit
from erasebench.text.entries import written_value
from erasebench.text.wording import listed
from erasebench.text.yaml_text import read_text


def listing(plurals: Iterable[str], plugins: Iterable[Path]) -> str:
    registry, blocks = Registry(plugins).warned(), []
    for plural in plurals:
        role = HOOKS[f"erasebench_{plural}"]
        rows = [(offer.name, *_kinds_and_summary(role, offer)) for offer in registry.all(role)]
        headers = (plural.capitalize(), "Concepts", "Summary")
        widths = [None, 12, 70] if rows else None
        blocks.append(tabulate(rows, headers, disable_numparse=True, maxcolwidths=widths))
    return "\n\n".join(blocks)


def _kinds_and_summary(role: Role, offer: Offer) -> tuple[str, str]:
    if isinstance(offer.item, Path):
        try:
            suite = read_suite(offer.item)
        except InputError as error:
            return "", str(error)
        return suite.concept_kind, suite.description
    summary = summary_of(offer.item)
    if role in ("finder", "study"):
        return "groups" if role == "finder" else "", summary
    kinds = offer.item.concepts.values() if role == "dataset" else offer.item.concept_kinds
    supported = [kind for kind in KINDS if kind in kinds]
    return "any" if len(supported) == len(KINDS) else ", ".join(supported), summary


def info(name: str, plugins: Iterable[Path]) -> str:
    registry = Registry(plugins).warned()
    if Path(name).is_file() and not any(registry.has(role, name) for role in HOOKS.values()):
        return paragraphs(_saved(Path(name)))
    return "\n\n".join(
        read_text(offer.item).rstrip() if isinstance(offer.item, Path) else _page(role, offer)
        for role, offer in registry.named(name, HOOKS.values())
    )


def _saved(path: Path) -> list[str]:
    header, _ = read_model(path)
    recipe, audit = header.recipe, ["It was saved without an audit."]
    if header.audit:
        audit = [*audit_lines(Audit.model_validate(migrated_audit(header.audit)))]
    settings = ", ".join(f"{name}={value}" for name, value in header.parameters["dict"])
    return [
        f"{header.eraser} (saved eraser, format {header.format}, erasebench {header.written_by})",
        f"Parameters: {settings or 'none'}",
        f"Input: {listed(recipe.features)}" if recipe else "",
        f"Encoder: {recipe.encoder}, {recipe.pooling} pooling" if recipe and recipe.encoder else "",
        *audit,
    ]


def _page(role: Role, offer: Offer) -> str:
    facts = [(f"{label}:", text) for label, text in _facts(role, offer.item) if text]
    facts.append(("Plugin:", "built in" if offer.built_in else offer.plugin))
    description = inspect.cleandoc(offer.item.__doc__ or "")
    table = tabulate(facts, tablefmt="plain", disable_numparse=True)
    return "\n\n".join(filter(None, (f"{offer.name} ({role})", description, table)))


def _facts(role: Role, cls: Any) -> Iterator[tuple[str, str]]:
    settings = [
        f"{name} (required)" if value is REQUIRED else f"{name}={written_value(value)}"
        for name, value in defaults(cls).items()
        if role != "eraser" or name not in RUNNER_PARAMETERS
    ]
    yield "Parameters", "\n".join(settings) or "none"
    if role == "dataset":
        yield "Concepts", ", ".join(f"{name} ({kind})" for name, kind in cls.concepts.items())
        yield "Source", cls.source
        yield "Licence", cls.licence
    elif role == "finder":
        yield (
            "Needs",
            ", ".join(compress(("labels", "task labels"), (cls.needs_labels, cls.needs_task))),
        )
    elif role != "study":
        yield "Concepts", ", ".join(sorted(cls.concept_kinds))
    if role == "eraser":
        yield (
            "Oracle",
            "it needs the concept of every row that it erases" if cls.needs_concept else "",
        )
        ranges = (f"{name} in {each}" for name, each in cls.search_space.items())
        yield "Tuned", "\n".join(ranges)
        yield "Trade-off", cls.tradeoff or ""
        yield "Control", "tables show it, but give it no place" if cls.is_control else ""
        yield "Task", "it fits on task labels" if cls.needs_task else ""
    elif role in ("dataset", "metric"):
        yield "Files", "\n".join(f"{file.path} ({size_of(file)}) {file.url}" for file in cls.files)
    if role == "metric":
        yield "Better", "higher" if cls.higher_is_better else "lower"
        yield "Needs", ", ".join(sorted(cls.needs))
    yield "Revision", str(getattr(cls, "revision", ""))
    yield "Citation", cls.citation
