"""Read the sentences of the English Web Treebank, with labels for some of their words.

The files are in the format CoNLL-U. A sentence is a block of comment lines, one of which has its
text, and then a line of tab-separated fields for each word.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import erasebench

_REPO_COMMIT = "UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb"
_CHECKSUMS = {
    "dev": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
    "test": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
}
TREEBANK = tuple(
    erasebench.DataFile(
        path=f"ud-ewt/en_ewt-ud-{part}.conllu",
        url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/en_ewt-ud-{part}.conllu",
        sha256=checksum,
        megabytes=1.8,
    )
    for part, checksum in _CHECKSUMS.items()
)
TREEBANK_CITATION = (
    "Natalia Silveira, Timothy Dozat, Marie-Catherine {de Marneffe}, Samuel Bowman, Miriam Connor, "
    "John Bauer, Christopher D. Manning 2014. A Gold Standard Dependency Corpus for English. LREC."
)
_TEXT_COMMENT = "# text = "
_NUMBER_BY_FEATURE = {"Number=Sing": "singular", "Number=Plur": "plural"}
#: The labelled words of one text: the index of each word's first character, the index after its
#: last, and its label.
Spans = list[tuple[int, int, str]]


class Word(NamedTuple):
    """A word of the treebank, with the range of characters that it has in its sentence."""

    start: int
    end: int
    part_of_speech: str
    #: Such as "Number=Plur".
    features: list[str]


def noun_number(word: Word) -> str | None:
    """Return "singular" or "plural" for a noun that is marked as either, or else None."""
    if word.part_of_speech != "NOUN":
        return None
    for feature in word.features:
        if feature in _NUMBER_BY_FEATURE:
            return _NUMBER_BY_FEATURE[feature]
    return None


def read_labelled_sentences(
    label_of: Callable[[Word], str | None], prefix: str
) -> tuple[list[str], list[Spans]]:
    """Return each distinct sentence that has a labelled word, and the spans of those words.

    Args:
        label_of: gives a word's label, or None if it has none.
        prefix: is put before each sentence. The spans count its characters too.
    """
    spans_by_text: dict[str, Spans] = {}
    for text, words in _read_sentences():
        spans = []
        for word in words:
            label = label_of(word)
            if label:
                spans.append((len(prefix) + word.start, len(prefix) + word.end, label))
        if spans:
            spans_by_text.setdefault(prefix + text, spans)
    return list(spans_by_text), list(spans_by_text.values())


def _read_sentences() -> Iterator[tuple[str, list[Word]]]:
    """Yield the text and the words of each sentence in the treebank's files."""
    for file in TREEBANK:
        for block in file.get().read_text(encoding="utf-8").strip().split("\n\n"):
            lines = block.split("\n")
            [text_line] = [line for line in lines if line.startswith(_TEXT_COMMENT)]
            text = text_line.removeprefix(_TEXT_COMMENT)
            word_lines = [line for line in lines if not line.startswith("#")]
            yield text, _find_words(text, word_lines)


def _find_words(text: str, word_lines: list[str]) -> list[Word]:
    """Return the words that the lines describe, except any that cannot be found in the text."""
    words = []
    end = 0
    for line in word_lines:
        word_id, form, _, part_of_speech, _, features, *_ = line.split("\t")
        # Lines numbered 3-4 or 8.1 are contractions and elided words, which other lines cover.
        if not word_id.isdecimal():
            continue
        start = text.find(form, end)
        if start >= 0:
            end = start + len(form)
            words.append(Word(start, end, part_of_speech, features.split("|")))
    return words
