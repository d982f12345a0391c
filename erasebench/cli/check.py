"""`erasebench check`"""

from collections.abc import Sequence
from pathlib import Path

import click

from erasebench.cli.common import plugin_option
from erasebench.errors import InputError


@click.command()
@click.argument("targets", metavar="FILE|NAME...", nargs=-1, required=True)
@plugin_option
def check(targets: Sequence[str], plugins: Sequence[Path]) -> None:
    """Test a plugin against the contract, and say how to fix what fails.

    A NAME may carry parameters, as in NAME:epochs=2. It exits with 1 if a check fails.
    """
    from erasebench.checks.checking import findings

    statuses: list[str] = []
    for target in targets:
        for finding in findings(target, plugins, {}):
            click.echo(finding)
            statuses.append(finding.status)
    passed, failed, skipped = map(statuses.count, ("ok", "FAILED", "skipped"))
    click.echo(f"\n{passed} passed, {failed} failed, {skipped} skipped.")
    if failed:
        raise click.exceptions.Exit(1)
    if not passed:
        raise InputError("No check could run.")
