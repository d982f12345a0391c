"""How to cite the benchmark, from the facts in CITATION.cff."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from erasebench.text.yaml_text import read_yaml
from erasebench.version import __version__

_FILE = "CITATION.cff"


@dataclass(frozen=True)
class Citation:
    """The benchmark's own reference."""

    title: str
    authors: list[str]
    licence: str
    #: What the authors ask of those who use it.
    message: str
    #: The address of its code, or "" if that is not known.
    address: str

    @classmethod
    def of_erasebench(cls, address: str) -> Self:
        """Read the facts. A wheel has their file inside the package, and a checkout beside it."""
        package = Path(__file__).parents[2]
        path = package / _FILE
        facts = read_yaml(path if path.is_file() else package.with_name(_FILE))
        authors = [
            author.get("name") or f"{author['given-names']} {author['family-names']}"
            for author in facts["authors"]
        ]
        return cls(facts["title"], authors, facts["license"], facts["message"], address)

    @property
    def bibtex(self) -> str:
        """The BibTeX entry. Its inner braces keep each name whole, and the title's letters."""
        fields = {
            "author": " and ".join(f"{{{author}}}" for author in self.authors),
            "title": f"{{{self.title}}}",
            "note": f"Version {__version__}",
            "url": self.address,
        }
        lines = "".join(f",\n  {name} = {{{text}}}" for name, text in fields.items() if text)
        return f"@misc{{erasebench{lines}\n}}"
