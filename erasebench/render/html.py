"""What the single HTML page and the site share."""

import shlex

import jinja2
from markupsafe import escape

from erasebench.ranking.table import Row, Table
from erasebench.render.columns import Style
from erasebench.results.protocols import PROTOCOL
from erasebench.text.entries import Entry

STYLE = Style(
    escape=lambda text: str(escape(text)),
    mark=lambda value, place: f"<b>{value}</b> <sup>({place})</sup>" if place else value,
    interval=lambda text: f"<small>({text})</small>",
)


def templates(folder: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("erasebench.render", folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def command_of(table: Table, row: Row) -> str:
    """It computes the row again. Empty where no command can.

    That is so for a user's own files, with a finder's help, and under an earlier protocol.
    """
    sample, eraser, seeds = table.sample, row.eraser, sorted(row.scores)
    if sample.data is None or sample.is_on_own_data or eraser.is_from_file or eraser.guide:
        return ""
    if sample.protocol != PROTOCOL:
        return ""
    flags = {
        "suite": sample.suite,
        "profile": sample.profile,
        "dataset": sample.dataset.label.removesuffix(table.mark),
        "eraser": Entry(eraser.name, eraser.parameters).label,
        "max-rows": sample.data.max_rows,
        "first-seed": seeds[0],
        "seeds": seeds[-1] - seeds[0] + 1,
        "threads": row.threads if row.threads != 1 else None,
    }
    scores = row.scores[seeds[0]].values()
    attackers = dict.fromkeys(attacker.label for score in scores for attacker in score.panel)
    pairs = [*flags.items(), *(("metric", score.label) for score in scores)]
    pairs += [("attacker", label) for label in attackers]
    words = (f"--{name}={shlex.quote(str(value))}" for name, value in pairs if value)
    return f"erasebench run {' '.join(words)}"
