"""Print docs/cli.md from the commands' own help: python scripts/cli_reference.py > docs/cli.md"""

import click

from erasebench.cli.main import main


def reference() -> str:
    """Return the Markdown page that holds the help of every command."""
    root = click.Context(main, info_name="erasebench", terminal_width=100, **main.context_settings)
    sections = "".join(_help_sections(main, root))
    return f"# Commands\n\n`scripts/cli_reference.py` writes this page from `--help`.\n{sections}"


def _help_sections(command: click.Command, context: click.Context) -> list[str]:
    """Return a Markdown section for the command, and one for each command beneath it."""
    sections = [f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"]
    if isinstance(command, click.Group):
        for name, subcommand in command.commands.items():
            sections += _help_sections(subcommand, click.Context(subcommand, context, name))
    return sections


if __name__ == "__main__":
    print(reference(), end="")
