"""`--report`: gather what the report on one erasure says, and write it."""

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
from erasebench.formats.own.user_data import UserData
from erasebench.log import log
from erasebench.planning.components import Component
from erasebench.ranking.gate import Verdict
from erasebench.ranking.standings import DatasetRanking
from erasebench.render import sign_off
from erasebench.results.audit import Audit
from erasebench.text.wording import format_list
from erasebench.workflows.report_map import draw_map

# The report names at most so many of the columns that were erased.
_MOST_COLUMNS = 16


@dataclass(frozen=True)
class Report:
    """A report that the user asked for, as HTML or as Markdown by the ending of its path."""

    path: Path
    #: The command that asked for it, as it was typed.
    command: str

    def require_usable(self, *other_files: object) -> None:
        """Raise an InputError now if the report could not be written after the work.

        `other_files` are the command's further inputs and outputs, which it must not replace.
        """
        if self.path.suffix.lower() not in (".html", ".md"):
            raise InputError(f"--report must end in .html or .md, as in {self.path.stem}.html.")
        for other in other_files:
            if isinstance(other, Path) and other.resolve() == self.path.resolve():
                raise InputError(
                    f"--report {self.path} is another file of this command. Rename it."
                )
        require_writable(self.path.parent)

    def write(
        self,
        audit: Audit,
        user_data: UserData,
        files: Mapping[str, object],
        method: Sequence[str],
        verdict: Verdict | None = None,
        tried: DatasetRanking | None = None,
        *,
        erasure: tuple[EraserStages, Fit | None],
    ) -> None:
        """Write the report on an audit of the user's data.

        `files` holds the command's inputs and outputs by their role, and those that are paths are
        listed. `method` has sentences on what was done. `tried` is the ranking that the eraser was
        chosen from. `erasure` pairs the audited data and its split with the eraser's output, which
        is None if nothing was erased.
        """
        stages, fit = erasure
        concept = user_data.concept[user_data.concept.known]
        counts = np.bincount(concept.values).tolist() if concept.classes else []
        svg = draw_map(user_data, stages, fit)
        case = sign_off.Case(
            audit=audit,
            files=[
                sign_off.FileRecord(role, path.name, _sha256(path))
                for role, path in files.items()
                if isinstance(path, Path)
            ],
            shape=(len(concept), user_data.data.X.shape[1]),
            class_counts=dict(zip(map(str, concept.classes), counts, strict=False)),
            method=method,
            verdict=verdict or Verdict(),
            command=self.command,
            alternatives=tried,
            picture=self._picture_address(svg) if svg else "",
            terms=_terms_of_score(audit, user_data, stages.cell.metrics),
        )
        write_atomically(self.path, sign_off.render(case, as_html=self._is_html))
        log.info(f"Wrote the report {self.path}.")

    @property
    def _is_html(self) -> bool:
        """Whether the report is an HTML page, and not Markdown."""
        return self.path.suffix.lower() == ".html"

    def _picture_address(self, svg: bytes) -> str:
        """Return the address by which the report shows a picture.

        HTML holds the picture itself. For Markdown it is written beside the report, since most
        viewers show only pictures that are files.
        """
        if self._is_html:
            from erasebench.render.html import svg_address

            return svg_address(svg)
        path = self.path.with_name(f"{self.path.stem}-map.svg")
        write_atomically(path, svg.decode())
        return quote(path.name)


def describe_removal(user_data: UserData, eraser: Component) -> str:
    """Return sentences on which concept was erased from which columns, and by what method."""
    recipe = user_data.recipe
    erased_from = (
        format_list([*recipe.features, *recipe.categories], _MOST_COLUMNS) or "the vectors"
    )
    if recipe.encoder:
        erased_from = f"the vectors that {recipe.encoder} makes of {erased_from}"
    return (
        f"{user_data.concept_name} was erased from {erased_from}, by {eraser.label}. "
        f"{summary_of(eraser.cls)}"
    )


def _terms_of_score(audit: Audit, user_data: UserData, metrics: Sequence[Component]) -> list[str]:
    """Return a sentence on each metric that the score is a product of.

    There are none for the usual score, which is made of leakage and retention.
    """
    terms = [
        f"{metric.label.capitalize()}: {summary_of(metric.cls)}"
        for metric in metrics
        if metric.label in audit.score_factors
    ]
    if terms and isinstance(user_data.columns.task, str):
        terms.append(
            f"The task, which says which rows belong together, is {user_data.columns.task}."
        )
    return terms


def _sha256(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
