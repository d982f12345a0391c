"""Sentences of the English Web Treebank, with labelled words."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import erasebench

_COMMIT = "UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb"
_CHECKSUMS = {
    "dev": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
    "test": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
}
TREEBANK = tuple(
    erasebench.DataFile(
        path=f"ud-ewt/en_ewt-ud-{part}.conllu",
        url=f"https://raw.githubusercontent.com/{_COMMIT}/en_ewt-ud-{part}.conllu",
        sha256=checksum,
        megabytes=1.8,
    )
    for part, checksum in _CHECKSUMS.items()
)
TREEBANK_CITATION = (
    "Natalia Silveira, Timothy Dozat, Marie-Catherine {de Marneffe}, Samuel Bowman, Miriam Connor, "
    "John Bauer, Christopher D. Manning 2014. A Gold Standard Dependency Corpus for English. LREC."
)
Spans = list[tuple[int, int, str]]


class Word(NamedTuple):
    part_of_speech: str
    features: list[str]


def number_of(word: Word) -> str | None:
    names = {"Number=Sing": "singular", "Number=Plur": "plural"}
    found = (names[each] for each in word.features if each in names)
    return next(found, None) if word.part_of_speech == "NOUN" else None


def labelled_sentences(
    label_of: Callable[[Word], str | None], prefix: str
) -> tuple[list[str], list[Spans]]:
    """Each distinct sentence that has a label, after `prefix`; and its words' spans."""
    found: dict[str, Spans] = {}
    for file in TREEBANK:
        for block in file.get().read_text(encoding="utf-8").strip().split("\n\n"):
            lines = block.split("\n")
            [text] = (e.removeprefix("# text = ") for e in lines if e.startswith("# text = "))
            labels = ((start, end, label_of(word)) for start, end, word in _words(text, lines))
            if spans := [(a + len(prefix), b + len(prefix), e) for a, b, e in labels if e]:
                found.setdefault(prefix + text, spans)
    return [*found], [*found.values()]


def _words(text: str, lines: list[str]) -> Iterator[tuple[int, int, Word]]:
    """Lines numbered 3-4 or 8.1 are contractions and elided words, which others cover."""
    end = 0
    for number, form, _, tag, _, features, *_ in (e.split("\t") for e in lines if e[0] != "#"):
        if number.isdecimal() and (start := text.find(form, end)) >= 0:
            end = start + len(form)
            yield start, end, Word(tag, features.split("|"))
