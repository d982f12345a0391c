"""The one Jinja environment behind all HTML: the site, the single page, the report and notebooks.

Templates escape everything that they are given, so users' text stays text. All markup is in
`templates/`, where `macros.html` renders a `Table`.
"""

import base64
import re
import shlex
from collections.abc import Callable, Sequence
from functools import cache

import jinja2

from erasebench.ranking.uncertainty import TIE
from erasebench.render.bibliography import references
from erasebench.render.commands import rerun_command
from erasebench.render.fields import field_of, heading_of, one_line, rank_text, untouched_text
from erasebench.render.folding import fold_by_count
from erasebench.render.legend import mark_lines, protocol_warnings, remark_lines, section_title
from erasebench.render.script_data import comparable_names, script_data, sort_key
from erasebench.results.notes import note_lines
from erasebench.text.entries import format_value
from erasebench.text.wording import format_duration
from erasebench.version import __version__

# A long name may wrap after its punctuation, unless only one character would follow.
_WRAP_POINT = re.compile(r"(?<=[/:=_,])(?=\w\w)")
_CODE_SPAN = re.compile("`([^`]+)`")


def template(name: str) -> jinja2.Template:
    """Return the template with this path below `templates/`."""
    return _environment().get_template(name)


def template_names(folder: str) -> list[str]:
    """Return the names of the templates in this folder below `templates/`, in order."""
    paths = _environment().list_templates()
    return [path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")]


def svg_address(svg: bytes) -> str:
    """Return a data URL that holds the picture itself, so that a page needs no further file."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


@cache
def _environment() -> jinja2.Environment:
    """Create the environment, with the functions and filters that all templates may use."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("erasebench.render", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"sort_keys": True, "separators": (",", ":")}
    environment.globals |= {
        "version": __version__,
        "tie": TIE,
        "zip": zip,
        "comparable_names": comparable_names,
        "script_data": script_data,
        "sort_key": sort_key,
        "untouched_text": untouched_text,
        "field_of": field_of,
        "heading_of": heading_of,
        "fold_by_count": fold_by_count,
        "mark_lines": mark_lines,
        "note_lines": note_lines,
        "protocol_warnings": protocol_warnings,
        "rank_text": rank_text,
        "remark_lines": remark_lines,
        "rerun_command": rerun_command,
        "section_title": section_title,
    }
    environment.filters |= {
        "split_at_wrap_points": lambda text: _WRAP_POINT.split(one_line(text)),
        "split_at_code": _CODE_SPAN.split,
        "shell_quoted": shlex.quote,
        "as_setting": format_value,
        "references": _plain_references,
        "seconds_range": _seconds_range,
        "bytes_range": lambda ends: _range_text(ends, _size_text),
    }
    return environment


def _plain_references(citation: str) -> list[str]:
    """Return a citation's references, without the braces that are there for BibTeX."""
    return references(re.sub("[{}]", "", citation))


def _range_text(ends: Sequence[float], as_text: Callable[[float], str]) -> str:
    """Return "LEAST to MOST", or only one of the two if they read the same."""
    return " to ".join(dict.fromkeys(map(as_text, ends)))


def _seconds_range(ends: Sequence[float]) -> str:
    """Return the range between the shortest and the longest of some times, in words."""
    if max(ends) < 1:
        return "under 1 s"
    if min(ends) < 1:
        return f"up to {format_duration(max(ends))}"
    return _range_text(ends, format_duration)


def _size_text(size: float) -> str:
    """Return a number of bytes in whole kB, or in whole MB from what would round to 1,000 kB."""
    if size >= 999_500:
        return f"{size / 1e6:,.0f} MB"
    return f"{max(size / 1e3, 1):.0f} kB"
