"""`--report`: gather what the report on one erasure says, and write it."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from erasebench.contracts.declarations import summary_of
from erasebench.errors import InputError
from erasebench.evaluation.eraser_stages import EraserStages
from erasebench.evaluation.stages import Fit
from erasebench.files import require_writable, write_atomically
from erasebench.formats.own.sources import Own
from erasebench.log import log
from erasebench.planning.components import Component
from erasebench.ranking.gate import Verdict
from erasebench.ranking.table import Table
from erasebench.render import sign_off
from erasebench.results.audit import Audit
from erasebench.text.wording import listed
from erasebench.workflows.mapping import picture


@dataclass(frozen=True)
class Report:
    path: Path
    #: As it was typed.
    command: str

    def require_usable(self, *others: object) -> None:
        """Before the work. `others` are the command's further files."""
        if self.path.suffix.lower() not in (".html", ".md"):
            raise InputError(f"--report must end in .html or .md, as in {self.path.stem}.html.")
        if any(isinstance(e, Path) and e.resolve() == self.path.resolve() for e in others):
            raise InputError(f"--report {self.path} is another file of this command. Rename it.")
        require_writable(self.path.parent)

    def write(
        self,
        audit: Audit,
        own: Own,
        files: Mapping[str, object],
        method: Sequence[str],
        verdict: Verdict | None = None,
        tried: Table | None = None,
        erasure: tuple[EraserStages, Fit | None] | None = None,
    ) -> None:
        drawn = picture(own, *erasure) if erasure else None
        factors = (
            (e for e in erasure[0].cell.metrics if e.label in audit.score_factors)
            if erasure
            else ()
        )
        terms = [f"{each.label.capitalize()}: {summary_of(each.cls)}" for each in factors]
        if terms and isinstance(own.choices.task, str):
            terms.append(f"The task, which says which rows belong together, is {own.choices.task}.")
        concept = own.concept[own.concept.known]
        counts = np.bincount(concept.values).tolist() if concept.classes else []
        paths = {role: each for role, each in files.items() if isinstance(each, Path)}
        case = sign_off.Case(
            audit,
            {role: (path.name, _sha256(path)) for role, path in paths.items()},
            (len(concept), own.data.X.shape[1]),
            {str(name): count for name, count in zip(concept.classes, counts, strict=False)},
            method,
            verdict or Verdict(),
            self.command,
            _alternatives(tried) if tried and tried.ranking else (),
            self._placed(drawn) if drawn else "",
            terms,
        )
        write_atomically(self.path, sign_off.render(case, as_html=self._is_html))
        log.info(f"Wrote the report {self.path}.")

    @property
    def _is_html(self) -> bool:
        return self.path.suffix.lower() == ".html"

    def _placed(self, svg: bytes) -> str:
        """Its address. Most viewers of Markdown show only pictures that are files."""
        if self._is_html:
            return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
        path = self.path.with_name(f"{self.path.stem}-map.svg")
        write_atomically(path, svg.decode())
        return quote(path.name)


def removal(own: Own, eraser: Component) -> str:
    recipe, summary = own.recipe, summary_of(eraser.cls)
    source = listed([*recipe.features, *recipe.categories], 16) or "the vectors"
    source = f"the vectors that {recipe.encoder} makes of {source}" if recipe.encoder else source
    return f"{own.concept_name} was erased from {source}, by {eraser.label}. {summary}"


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _alternatives(table: Table) -> list[list[str]]:
    assert table.ranking is not None
    metrics, headings = table.ranking.factors, {e.label: e.heading for e in table.columns}
    lines = [["Eraser", "Score", *(headings[each] for each in metrics)]]
    for row in sorted(table.rows, key=lambda row: row.controls_last):
        figures = [
            *([row.standing.score] if row.standing else []),
            *(table.figure(row, e) for e in metrics),
        ]
        apart = "control" if row.eraser.is_control else row.section
        marks = [apart, "does harm" if row.standing and row.standing.score.harms else ""]
        name = f"{row.shown} ({', '.join(filter(None, marks))})" if any(marks) else row.shown
        lines.append([name, *(e.why_none if e.mean is None else f"{e.mean:.2f}" for e in figures)])
    return lines
