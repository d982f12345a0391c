"""`erasebench info`"""

import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from erasebench.cli.common import open_registry, plugin_option, print_lines

if TYPE_CHECKING:
    from erasebench.registry import Offer, Role


@click.command()
@click.argument("name")
@plugin_option
def info(name: str, plugins: Sequence[Path]) -> None:
    """Show the parameters, source and citation of NAME.

    For a suite this prints its file, to save and edit. For a saved eraser it prints its audit.
    """
    from erasebench.registry import HOOKS
    from erasebench.text.yaml_text import read_text

    registry = open_registry(plugins)
    if Path(name).is_file() and not any(registry.has(role, name) for role in HOOKS.values()):
        print_lines(_saved(Path(name)))
        return
    found = registry.named(name, HOOKS.values())
    pages = [
        read_text(offer.item).rstrip() if isinstance(offer.item, Path) else _page(role, offer)
        for role, offer in found
    ]
    click.echo("\n\n".join(pages))


def _saved(path: Path) -> list[str]:
    from erasebench.contracts.model_file import read_model
    from erasebench.formats.batch import listed
    from erasebench.workflows.audit import Audit

    header, _ = read_model(path)
    recipe = header.recipe
    settings = ", ".join(f"{name}={value}" for name, value in header.parameters["dict"])
    return [
        f"{header.eraser} (saved eraser, format {header.format}, erasebench {header.written_by})",
        f"Parameters: {settings or 'none'}",
        f"Input: {listed(recipe.features)}" if recipe else "",
        f"Encoder: {recipe.encoder}, {recipe.pooling} pooling" if recipe and recipe.encoder else "",
        *(Audit(**header.audit).lines() if header.audit else ["It was saved without an audit."]),
    ]


def _page(role: "Role", offer: "Offer") -> str:
    from tabulate import tabulate

    facts = [(f"{label}:", text) for label, text in _facts(role, offer.item) if text]
    facts.append(("Plugin:", "built in" if offer.built_in else offer.plugin))
    description = inspect.cleandoc(offer.item.__doc__ or "")
    table = tabulate(facts, tablefmt="plain", disable_numparse=True)
    return "\n\n".join(filter(None, (f"{offer.name} ({role})", description, table)))


def _facts(role: "Role", cls: Any) -> Iterator[tuple[str, str]]:
    from erasebench.contracts.parameters import REQUIRED, defaults
    from erasebench.downloads.data_file import size_of
    from erasebench.planning.components import RUNNER_PARAMETERS
    from erasebench.text.entries import written_value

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
        yield "Needs", ", ".join(["labels"] * cls.needs_labels + ["task labels"] * cls.needs_task)
    elif role != "study":
        yield "Concepts", ", ".join(sorted(cls.concept_kinds))
    if role == "eraser":
        yield "Oracle", "it needs the concept of every row that it erases" * cls.needs_concept
        ranges = (f"{name} in {each}" for name, each in cls.search_space.items())
        yield "Tuned", "\n".join(ranges)
        yield "Trade-off", cls.tradeoff or ""
        yield "Control", "tables show it, but give it no place" * cls.is_control
        yield "Task", "it fits on task labels" * cls.needs_task
    elif role in ("dataset", "metric"):
        yield "Files", "\n".join(f"{file.path} ({size_of(file)}) {file.url}" for file in cls.files)
    if role == "metric":
        yield "Better", "higher" if cls.higher_is_better else "lower"
        yield "Needs", ", ".join(sorted(cls.needs))
    yield "Citation", cls.citation
