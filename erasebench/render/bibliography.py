"""BibTeX entries from citations of the form "Authors YEAR. Title. Venue.", one on each line."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from erasebench.results.digests import digest

_FORM = re.compile(
    r"(?P<authors>[^\d]+) (?P<year>\d{4})\.(?: (?!arXiv:)(?P<title>.+?)(?:\.|(?<=[?!]))(?= |$))?"
    r" ?(?P<venue>.*?)\.?"
)
_SHORT_WORDS = ("a", "an", "the", "on")


def references(citation: str) -> list[str]:
    return [each for line in citation.splitlines() if (each := " ".join(line.split()))]


def key_of(reference: str) -> str:
    """Such as ravfogel2020null."""
    parts = _FORM.fullmatch(reference)
    if not parts:
        return f"ref{digest(reference)[:8]}"
    first = parts["authors"].partition(",")[0].removesuffix(" et al.")
    surname = first.partition("{")[2] or first.split()[-1]
    words = (each for each in (parts["title"] or "").lower().split() if each not in _SHORT_WORDS)
    plain = unicodedata.normalize("NFKD", surname + parts["year"] + next(words, parts["venue"]))
    return re.sub("[^a-z0-9]", "", plain.lower())


def entries(citations: Iterable[str], escape: Callable[[str], str]) -> str:
    by_key = {key_of(each): each for citation in citations for each in references(citation)}
    blocks = []
    for key, reference in sorted(by_key.items()):
        fields = "".join(f",\n  {k} = {{{v}}}" for k, v in _fields(reference, escape).items() if v)
        blocks.append(f"@misc{{{key}{fields}\n}}\n")
    return "\n".join(blocks)


def _fields(reference: str, escape: Callable[[str], str]) -> dict[str, str]:
    parts = _FORM.fullmatch(reference)
    if not parts:
        return {"key": key_of(reference), "note": escape(reference)}
    names = parts["authors"].replace(" et al.", ", others").split(", ")
    # Braces hold a surname of several words together.
    pieces = (re.fullmatch(r"([^{}]*)\{([^{}]+)\}", name) or name for name in names)
    authors = (
        escape(e) if isinstance(e, str) else f"{escape(e[1])}{{{escape(e[2])}}}" for e in pieces
    )
    return {
        "author": " and ".join(authors),
        "title": f"{{{escape(parts['title'])}}}" if parts["title"] else "",
        "year": parts["year"],
        "howpublished": escape(parts["venue"]),
    }
