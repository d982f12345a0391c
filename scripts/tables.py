"""Make the published tables and figures: python scripts/tables.py LEADERBOARDS OUT"""

import io
import sys
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

from erasebench.cli.main import main
from erasebench.render.figures import plotting
from erasebench.results import measurements, packs
from erasebench.results.result import Result
from erasebench.workflows.leaderboard import Board, View

_OUR_PACK = f"results{packs.ENDING}"
_INTRODUCTION = "Made by `tables.sh`. Read [how far these go](../README.md#how-far-these-go)."


def read_part(source: Path) -> list[Result]:
    """A submission adds rows and replaces none. Every score depends on the control's."""
    files = sorted(source.glob(f"*{packs.ENDING}"))
    ours = packs.read_results([file for file in files if file.name == _OUR_PACK])
    submitted = packs.read_results([file for file in files if file.name != _OUR_PACK])
    taken = set().union(*map(_rows, ours))
    return ours + [result for result in submitted if taken.isdisjoint(_rows(result))]


def _rows(result: Result) -> set[object]:
    """Another label for the same method would join its row too."""
    data = result.data.table_id if result.data else result.dataset.label
    table = *result.series, data
    return {(table, result.eraser.label), (table, result.eraser.identity)}


def write_part(source: Path, out: Path) -> None:
    board = Board(read_part(source), View())
    figures = dict(plotting.all_drawn(board.details, "svg"))
    text = f"# {source.name}\n\n{_INTRODUCTION}\n\n{board.report()}"
    _write(out, text + "".join(map(_image, sorted(figures))), figures)


def write_studies(source: Path, out: Path) -> None:
    text, figures = "", {}
    with TemporaryDirectory() as work:
        for file in sorted(source.glob(f"*{measurements.ENDING}")):
            name = file.name.removesuffix(measurements.ENDING)
            command = ["study", name, "--from", str(file), "--out", work]
            with redirect_stderr(io.StringIO()) as messages:
                status = main(command, standalone_mode=False)
            if status:
                sys.exit(messages.getvalue())
            text += f"{Path(work, 'studies', f'{name}.md').read_text('utf-8')}{_image(name)}\n"
            figures[name] = Path(work, "studies", f"{name}.svg").read_bytes()
    _write(out, text, figures)


def _image(stem: str) -> str:
    return f"\n![{stem}]({stem}.svg)\n"


def _write(folder: Path, text: str, figures: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.md").write_bytes(text.encode())
    for stem, figure in figures.items():
        (folder / f"{stem}.svg").write_bytes(figure)


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    for part in sorted({pack.parent.name for pack in source.glob(f"*/*{packs.ENDING}")}):
        write_part(source / part, out / part)
    write_studies(source / "studies", out / "studies")
