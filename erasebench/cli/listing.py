"""`erasebench list`"""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from erasebench.cli.common import open_registry, plugin_option
from erasebench.errors import InputError

if TYPE_CHECKING:
    from erasebench.registry import Offer, Role

_ROLES: "dict[str, Role]" = {
    "erasers": "eraser",
    "datasets": "dataset",
    "metrics": "metric",
    "attackers": "attacker",
    "finders": "finder",
    "suites": "suite",
    "studies": "study",
}


@click.command("list")
@click.argument("what", required=False, type=click.Choice(list(_ROLES)))
@plugin_option
def listing(what: str | None, plugins: Sequence[Path]) -> None:
    """List what is installed."""
    from tabulate import tabulate

    registry = open_registry(plugins)
    blocks = []
    for plural in [what] if what else _ROLES:
        role = _ROLES[plural]
        rows = [(offer.name, *_kinds_and_summary(role, offer)) for offer in registry.all(role)]
        headers = (plural.capitalize(), "Concepts", "Summary")
        widths = [None, 12, 70] if rows else None
        blocks.append(tabulate(rows, headers, disable_numparse=True, maxcolwidths=widths))
    click.echo("\n\n".join(blocks))


def _kinds_and_summary(role: "Role", offer: "Offer") -> tuple[str, str]:
    from erasebench.contracts.concept import KINDS
    from erasebench.planning.suite import read_suite

    if isinstance(offer.item, Path):
        try:
            suite = read_suite(offer.item)
        except InputError as error:
            return "", str(error)
        return suite.concept_kind, suite.description
    summary = inspect.cleandoc(offer.item.__doc__ or "").partition("\n")[0]
    if role in ("finder", "study"):
        return "groups" * (role == "finder"), summary
    kinds = offer.item.concepts.values() if role == "dataset" else offer.item.concept_kinds
    supported = [kind for kind in KINDS if kind in kinds]
    return "any" if len(supported) == len(KINDS) else ", ".join(supported), summary
