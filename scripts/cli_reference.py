"""Print docs/cli.md from the commands' own help: python scripts/cli_reference.py > docs/cli.md"""

import click

from erasebench.cli.main import main


def reference() -> str:
    root = click.Context(main, info_name="erasebench", terminal_width=100, **main.context_settings)
    pages = "".join(_pages(main, root))
    return f"# Commands\n\n`scripts/cli_reference.py` writes this page from `--help`.\n{pages}"


def _pages(command: click.Command, context: click.Context) -> list[str]:
    pages = [f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"]
    for name, each in command.commands.items() if isinstance(command, click.Group) else ():
        pages += _pages(each, click.Context(each, context, name))
    return pages


if __name__ == "__main__":
    print(reference(), end="")
