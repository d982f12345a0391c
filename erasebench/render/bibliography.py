"""BibTeX entries from citations of the form "Authors YEAR. Title. Venue.", one on each line."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from erasebench.results.digests import digest

_REFERENCE = re.compile(
    r"(?P<authors>[^\d]+) (?P<year>\d{4})\."
    # The title may be missing. It ends with a full stop, or after a question or exclamation mark.
    r"(?: (?!arXiv:)(?P<title>.+?)(?:\.|(?<=[?!]))(?= |$))?"
    r" ?(?P<venue>.*?)\.?"
)
# Braces hold a surname of several words together, as in "Jo {van Eck}".
_BRACED_SURNAME = re.compile(r"(?P<first_names>[^{}]*)\{(?P<surname>[^{}]+)\}")
# A key takes the first word of the title that is none of these.
_SKIPPED_WORDS = ("a", "an", "the", "on")


def references(citation: str) -> list[str]:
    """Return the references in a plugin's citation, which has one on each line."""
    return [" ".join(line.split()) for line in citation.splitlines() if line.strip()]


def key_of(reference: str) -> str:
    """Return a reference's BibTeX key, such as ravfogel2020null."""
    parts = _REFERENCE.fullmatch(reference)
    if not parts:
        return f"ref{digest(reference)[:8]}"
    first_author = parts["authors"].partition(",")[0].removesuffix(" et al.")
    surname = first_author.partition("{")[2] or first_author.split()[-1]
    title_words = (parts["title"] or "").lower().split()
    word = next((word for word in title_words if word not in _SKIPPED_WORDS), parts["venue"])
    without_accents = unicodedata.normalize("NFKD", surname + parts["year"] + word)
    return re.sub("[^a-z0-9]", "", without_accents.lower())


def entries(citations: Iterable[str], escape: Callable[[str], str]) -> str:
    """Return a BibTeX entry for each distinct reference in the citations, sorted by key.

    `escape` turns any text into text that BibTeX shows as it is.
    """
    by_key = {
        key_of(reference): reference for citation in citations for reference in references(citation)
    }
    blocks = []
    for key, reference in sorted(by_key.items()):
        fields = _fields(reference, escape)
        lines = "".join(f",\n  {name} = {{{text}}}" for name, text in fields.items() if text)
        blocks.append(f"@misc{{{key}{lines}\n}}\n")
    return "\n".join(blocks)


def _fields(reference: str, escape: Callable[[str], str]) -> dict[str, str]:
    """Return a reference's escaped BibTeX fields. If it cannot be parsed, it becomes a `note`."""
    parts = _REFERENCE.fullmatch(reference)
    if not parts:
        return {"key": key_of(reference), "note": escape(reference)}
    authors = []
    for name in parts["authors"].replace(" et al.", ", others").split(", "):
        braced = _BRACED_SURNAME.fullmatch(name)
        if braced:
            authors.append(f"{escape(braced['first_names'])}{{{escape(braced['surname'])}}}")
        else:
            authors.append(escape(name))
    return {
        "author": " and ".join(authors),
        # The inner braces keep the title's capitals.
        "title": f"{{{escape(parts['title'])}}}" if parts["title"] else "",
        "year": parts["year"],
        "howpublished": escape(parts["venue"]),
    }
