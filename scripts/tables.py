"""Make the published site, pages and figures: python scripts/tables.py LEADERBOARDS OUT"""

import io
import sys
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

from erasebench.cli.main import main
from erasebench.files import write_if_changed
from erasebench.results import measurements
from erasebench.results.packs import ENDING, read_results, write_pack
from erasebench.workflows.publication import (
    OUR_PACK,
    UNFINISHED,
    board_of,
    publish,
    read_parts,
    unfinished_readme,
    with_current_budgets,
    with_current_descriptions,
    with_current_verdicts,
    with_outdated_erasers_marked,
)

_STUDIES_INTRODUCTION = """\
# Studies

Each table and figure here is made from the stored measurements of one `erasebench study`.

"""


def write_studies(source: Path, out: Path) -> None:
    """Draw a figure for each study whose measurements lie in `source`, and a page of them all."""
    page = _STUDIES_INTRODUCTION
    with TemporaryDirectory() as scratch:
        for file in sorted(source.glob(f"*{measurements.ENDING}")):
            name = file.name.removesuffix(measurements.ENDING)
            command = ["study", name, "--from", str(file), "--out", scratch]
            with redirect_stderr(io.StringIO()) as messages:
                status = main(command, standalone_mode=False)
            if status:
                sys.exit(messages.getvalue())
            table = Path(scratch, "studies", f"{name}.md")
            figure = Path(scratch, "studies", f"{name}.svg")
            page += f"{table.read_text('utf-8')}\n![{name}]({figure.name})\n\n"
            write_if_changed(out / figure.name, figure.read_text("utf-8"))
    write_if_changed(out / "README.md", page)


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    parts = read_parts(source)
    for name, stored in parts.items():
        # The pack gets these too, so that `leaderboard published` shows what the pages do.
        described = with_current_descriptions(stored, plugins=(source / name).glob("*.py"))
        described = with_outdated_erasers_marked(described)
        parts[name] = with_current_budgets(with_current_verdicts(described))
        if parts[name] != stored:
            write_pack(out / name / OUR_PACK, parts[name])
        waiting = read_results(sorted((source / name / UNFINISHED).glob(f"*{ENDING}")))
        if waiting:
            page = unfinished_readme(name, waiting)
            write_if_changed(out / name / UNFINISHED / "README.md", page)
    publish(board_of(parts), parts, out, source)
    write_studies(source / "studies", out / "studies")
