"""What `erasebench.audit` returns."""

from sklearn.utils import Bunch

from erasebench.ranking.gate import judge
from erasebench.render.audit_text import audit_lines
from erasebench.render.terminal import paragraphs
from erasebench.results.audit import Audit


class AuditResult(Bunch):  # type: ignore[misc]
    """A dictionary with the keys of `erasebench audit --json`, which are also its attributes.

    It prints as the command does.
    """

    def __repr__(self) -> str:
        audit = Audit.model_validate(self)
        lines = list(audit_lines(audit))
        if self["limit"] is not None:
            lines.append(str(judge(audit, self["limit"], prove=self.get("basis") == "proof")))
        return paragraphs(lines)

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        """Make IPython print the same, where it would otherwise list the dictionary's items."""
        printer.text(repr(self))  # type: ignore[attr-defined]
