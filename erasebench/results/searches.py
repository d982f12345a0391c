"""The stored record of a search: every setting of one eraser that was tried on one dataset.

In a *tuned ranking*, every eraser gets a search under the same rules. A *trial* is one setting, as
it did on train and validation rows. The settings that then run on test rows follow from the trials
alone, so anyone can check that they were the best.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from erasebench.errors import InputError
from erasebench.files import write_if_changed
from erasebench.results.versioned import parse

#: The file of searches, with one on each line, in a results folder and in a published part.
SEARCHES_FILE = "searches.jsonl"
# Half a 95% interval is this many standard errors.
_ERRORS_IN_MARGIN = 1.96


class _Record(BaseModel):
    """A part of a stored search. It cannot be changed, and holds only finite numbers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class SearchRules(_Record):
    """What is the same in every search of a tuned ranking."""

    trials: Annotated[int, Field(ge=2)]
    #: A search sees the train and validation rows of a sample of this size, and no others.
    rows: Annotated[int, Field(ge=1)]
    #: The profile whose training budgets apply.
    profile: str
    protocol: int
    #: The leakage within which the second ranking goes by retention. None for no such ranking.
    budget: float | None


class TrialScores(_Record):
    """How a trial did. One that failed has no numbers, and a suite's own score has no leakage."""

    score: float | None = None
    #: The figure that is compared with a limit, and half the width of its 95% interval.
    leakage: float | None = None
    margin: float | None = None
    retention: float | None = None


class TrialRecord(TrialScores):
    """One setting, and how it did."""

    #: The first trial has none, since it is the eraser's default setting.
    parameters: dict[str, Any]
    #: Why it has no score.
    reason: str = ""


class SearchRecord(_Record):
    """All trials of one eraser on one dataset."""

    format: Literal[1] = 1
    suite: str
    #: The dataset's and the eraser's labels, such as `kram:epochs=50`.
    dataset: str
    eraser: str
    #: A hash of what the trials' numbers depend on, which is the same on every machine.
    key: str
    rules: SearchRules
    #: The range or the choices of each parameter. If there are none, there are no trials either.
    space: dict[str, dict[str, Any]]
    trials: list[TrialRecord]

    @property
    def best(self) -> TrialRecord | None:
        """The trial with the highest score. A tie goes to the earliest, so to the defaults."""
        scored = [trial for trial in self.trials if trial.score is not None]
        return max(scored, key=lambda trial: trial.score or 0, default=None)

    @property
    def best_within_budget(self) -> TrialRecord | None:
        """The trial to enter in the second ranking, or None if no trial met the budget.

        The most that is kept just below a limit is often a lucky measurement, and attackers will
        get more rows than in the search. So a trial should stay a standard error below the budget.
        If none does, the one that leaks least is taken.
        """
        budget = self.rules.budget
        if budget is None:
            return None
        within = [
            trial for trial in self.trials if trial.leakage is not None and trial.leakage <= budget
        ]
        with_room = [
            trial
            for trial in within
            if (trial.leakage or 0) + (trial.margin or 0) / _ERRORS_IN_MARGIN <= budget
        ]
        if with_room:
            return max(with_room, key=lambda trial: trial.retention or 0)
        return min(within, key=lambda trial: trial.leakage or 0, default=None)


def read_searches(paths: Iterable[Path]) -> list[SearchRecord]:
    """Return the searches in those of these files that exist."""
    searches = []
    for path in paths:
        lines = path.read_bytes().splitlines() if path.is_file() else []
        for number, line in enumerate(lines, 1):
            search = parse(SearchRecord, line, path)
            if search is None:
                raise InputError(f"Line {number} of {path} is damaged. Delete that line.")
            searches.append(search)
    return searches


def add_searches(path: Path, new: Sequence[SearchRecord]) -> None:
    """Add searches to a file, where each replaces any of the same eraser on the same dataset."""
    by_subject = {
        (search.suite, search.dataset, search.eraser): search
        for search in (*read_searches([path]), *new)
    }
    lines = (by_subject[subject].model_dump_json() for subject in sorted(by_subject))
    write_if_changed(path, "".join(f"{line}\n" for line in lines))
