"""The `erasebench` command: its subcommands, and how errors end it."""

import io
import sys
import warnings
from typing import Any

import click

from erasebench import __version__
from erasebench.cli.apply import apply
from erasebench.cli.audit import audit
from erasebench.cli.check import check
from erasebench.cli.common import warn
from erasebench.cli.data import data
from erasebench.cli.exchange import export, score
from erasebench.cli.fit import fit
from erasebench.cli.info import info
from erasebench.cli.leaderboard import leaderboard
from erasebench.cli.listing import listing
from erasebench.cli.new_plugin import new_plugin
from erasebench.cli.pack import pack
from erasebench.cli.run import run
from erasebench.cli.study import study
from erasebench.cli.tune import tune
from erasebench.cli.verify import verify
from erasebench.errors import InputError, Unavailable, unknown_name
from erasebench.evaluation.interrupts import Terminated, terminable


class _WrongInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # For an ASCII-only terminal.
        try:
            with warnings.catch_warnings(), terminable():
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                return super().invoke(ctx)
        except MemoryError as error:
            raise _WrongInput(f"Out of memory. {error} Use fewer rows.") from None
        except (InputError, Unavailable) as error:
            raise _WrongInput(str(error)) from None
        except (KeyboardInterrupt, Terminated) as signal:
            resumes = " The same command resumes where this one stopped."
            click.echo(
                "\nInterrupted." + resumes * (ctx.invoked_subcommand in (run.name, tune.name)),
                err=True,
            )
            ctx.exit(143 if isinstance(signal, Terminated) else 130)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not (args[0] in self.commands or args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(unknown_name("command", args[0], self.commands))
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    commands=[
        run,
        tune,
        study,
        leaderboard,
        pack,
        verify,
        listing,
        info,
        data,
        new_plugin,
        check,
        export,
        score,
        fit,
        apply,
        audit,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="erasebench")
def main() -> None:
    """A benchmark for concept erasure.

    Exit status: 0 if all went well, 1 if a cell or a check failed, 2 if the call or its input was
    wrong.
    """
