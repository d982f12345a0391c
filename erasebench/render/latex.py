"""Leaderboards as LaTeX tables. They need the booktabs package."""

from collections.abc import Sequence

from erasebench.ranking.table import Table
from erasebench.render import layout
from erasebench.render.columns import Style
from erasebench.render.sheet import Sheet

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # At the start of a row, these would be read as arguments of the line break before it.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "|": r"\textbar{}",
    }
)
_STYLE = Style(
    escape=lambda text: text.translate(_ESCAPES),
    mark=lambda value, place: rf"\textbf{{{value}}}$^{{({place})}}$" if place else value,
    up=r"$\uparrow$",
    down=r"$\downarrow$",
    plus_minus=r"$\pm$",
    dash="--",
)


def render(tables: Sequence[Table], sheets: Sequence[Sheet] = ()) -> str:
    # tabulate's own booktabs format would escape the arrows and marks.
    floats = [
        _float(each.grids(_STYLE, "latex_raw"), [f"{each.title}.", each.description, *each.notes])
        for each in sheets
    ]
    for table in tables:
        sentences = [f"{layout.title(table)}.", layout.description(table)]
        sentences += [*layout.legend([table]), *layout.remarks([table]), *table.notes]
        floats.append(_float(layout.grids(table, _STYLE, "latex_raw"), sentences))
    return "\n".join(floats)


def _float(grids: list[str], sentences: list[str]) -> str:
    for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
        grids = [grid.replace(r"\hline", rule, 1) for grid in grids]
    grid = "\n\\par\\medskip\n".join(grids)
    caption = _STYLE.text(" ".join(filter(None, sentences)))
    return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{grid}\n\\end{{table}}\n"
