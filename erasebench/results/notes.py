"""The notes that stand below a table. Each has a kind, so that no code parses its text."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby


class NoteKind(Enum):
    """What a note is about, which decides where it is shown."""

    #: Something about the data that even the shortest table must say, such as that it is a sample.
    CAVEAT = auto()
    #: The model that turned the data's texts or images into vectors.
    ENCODER = auto()
    #: Anything else about the data, or about a paper's numbers for it.
    DATA = auto()
    #: Why a table has no ranks at all.
    NO_RANKS = auto()
    #: How the rows are ranked, or what the ranking leaves out.
    RANKING = auto()
    #: Results that failed, were skipped, or come from different runs.
    GAP = auto()
    #: Something about the methods, such as how they were tuned.
    METHOD = auto()
    #: Which rows of a paper's table differ from the paper's numbers, and why.
    VERDICT = auto()
    #: How near a number must be to a paper's, to agree with it.
    TOLERANCE = auto()
    #: A weakness of the protocol, the rules for auditing, if an earlier one made the numbers.
    PROTOCOL = auto()
    #: How to read the table.
    LEGEND = auto()


@dataclass(frozen=True)
class Note:
    """One or more sentences for the reader of a table."""

    kind: NoteKind
    text: str
    #: The dataset that the note is about, in a table of several datasets.
    subject: str = ""

    def about(self, subject: str) -> "Note":
        """Return this note with the name of the dataset that it is about."""
        return Note(self.kind, self.text, subject)


def classify_data_notes(texts: Iterable[str], warnings: Collection[str]) -> list[Note]:
    """Give a kind to each of a dataset's notes, of which `warnings` are known to be caveats.

    Datasets give their notes as plain strings, and results store them so. This is the only code
    that reads their wording.
    """
    notes = []
    for text in texts:
        if text in warnings or "SAMPLE" in text or "model-labelled" in text:
            kind = NoteKind.CAVEAT
        elif text.startswith("Encoder: "):
            kind = NoteKind.ENCODER
        else:
            kind = NoteKind.DATA
        notes.append(Note(kind, text))
    return notes


def note_lines(notes: Iterable[Note]) -> list[str]:
    """Return the notes as text. Consecutive notes on one subject share a line that names it."""
    lines = []
    for subject, neighbours in groupby(notes, lambda note: note.subject):
        texts = [note.text for note in neighbours]
        if subject:
            lines.append(f"{subject}: {' '.join(texts)}")
        else:
            lines.extend(texts)
    return lines
