"""`--report`: gather what the report on one erasure says, and write it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from erasebench.errors import InputError
from erasebench.files import require_writable, write_atomically
from erasebench.formats.own.sources import Own
from erasebench.log import log
from erasebench.planning.components import Component
from erasebench.ranking.table import Table
from erasebench.render import sign_off
from erasebench.results.audit import Audit
from erasebench.text.wording import listed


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
        verdict: Sequence[str] = (),
        tried: Table | None = None,
    ) -> None:
        concept = own.concept[own.concept.known]
        counts = np.bincount(concept.values).tolist() if concept.classes else []
        paths = {role: each for role, each in files.items() if isinstance(each, Path)}
        case = sign_off.Case(
            audit,
            {role: (path.name, _sha256(path)) for role, path in paths.items()},
            (len(concept), own.data.X.shape[1]),
            {str(name): count for name, count in zip(concept.classes, counts, strict=False)},
            method,
            verdict,
            self.command,
            _alternatives(tried) if tried and tried.ranking else (),
        )
        write_atomically(
            self.path, sign_off.render(case, as_html=self.path.suffix.lower() == ".html")
        )
        log.info(f"Wrote the report {self.path}.")


def removal(own: Own, eraser: Component) -> str:
    recipe, summary = own.recipe, (eraser.cls.__doc__ or "").strip().partition("\n")[0]
    source = listed([*recipe.features, *recipe.categories], 16) or "the vectors"
    source = f"the vectors that {recipe.encoder} makes of {source}" if recipe.encoder else source
    return f"{own.concept_name} was erased from {source}, by {eraser.label}. {summary}"


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _alternatives(table: Table) -> list[list[str]]:
    assert table.ranking is not None
    lines = []
    for row in sorted(table.rows, key=lambda row: (row.section_order, row.eraser.is_control)):
        metrics = (table.ranking.leakage, table.ranking.retention)
        figures = [
            *([row.standing.score] if row.standing else []),
            *(table.figure(row, e) for e in metrics),
        ]
        apart = "control" if row.eraser.is_control else row.section
        name = f"{row.shown} ({apart})" if apart else row.shown
        lines.append([name, *(e.why_none if e.mean is None else f"{e.mean:.2f}" for e in figures)])
    return lines
