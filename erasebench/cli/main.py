"""The `erasebench` command: its subcommands, and how errors end it."""

import atexit
import gc
import io
import sys
from signal import SIGINT, SIGTERM
from typing import Any

import click

from erasebench.cli.authoring import check, export, new_plugin, score
from erasebench.cli.catalogue import data, info, listing
from erasebench.cli.experiments import study, tune
from erasebench.cli.own_data import apply, audit, fit, ship
from erasebench.cli.results import leaderboard, pack, submit, verify
from erasebench.cli.run import run
from erasebench.errors import InputError, Unavailable, unknown_name
from erasebench.evaluation.interrupts import Terminated, raise_on_signal
from erasebench.log import print_warnings_plainly
from erasebench.version import __version__

_BENCHMARK = (run, tune, study, leaderboard, pack, verify, submit, listing, info, data)
_AUTHORING = (new_plugin, check, export, score)
_OWN_DATA = (fit, apply, audit, ship)

# Without this, Python would spend up to a second on collecting garbage as it ends.
atexit.register(gc.freeze)


class _WrongInput(click.ClickException):
    """An error in the call or its input, which ends the command with status 2."""

    exit_code = 2


class _Commands(click.Group):
    """The group of all subcommands. It turns expected errors into one line and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand, and report its warnings, errors and interruptions."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # For an ASCII-only terminal.
        # At the default threshold, collections take a quarter of the time of torch's import.
        gc.set_threshold(50_000)
        try:
            with print_warnings_plainly(), raise_on_signal(SIGTERM, Terminated):
                return super().invoke(ctx)
        except MemoryError as error:
            raise _WrongInput(f"Out of memory. {error} Use fewer rows.") from None
        except (InputError, Unavailable) as error:
            raise _WrongInput(str(error)) from None
        except (KeyboardInterrupt, Terminated) as signal:
            message = "\nInterrupted."
            if ctx.invoked_subcommand in (run.name, tune.name):
                message += " The same command resumes where this one stopped."
            click.echo(message, err=True)
            # As in a shell, the status is 128 plus the number of the signal.
            ctx.exit(128 + (SIGTERM if isinstance(signal, Terminated) else SIGINT))

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Find the subcommand, and suggest the nearest one for a mistyped name."""
        if not (args[0] in self.commands or args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(unknown_name("command", args[0], self.commands))
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    commands=[*_BENCHMARK, *_AUTHORING, *_OWN_DATA],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="erasebench")
def main() -> None:
    """Benchmark erasers, which remove a concept from vectors, or use one on your own data.

    Exit status: 0 if all went well, 1 if a cell or a check failed, 2 if the call or its input was
    wrong, or if a check could not tell.
    """
