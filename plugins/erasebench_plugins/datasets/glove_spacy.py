"""Gender in the GloVe 840B vectors that spaCy's model en_core_web_lg holds."""

from pathlib import Path

import erasebench
from erasebench_plugins.datasets.glove import Glove840BCased, read_glove
from erasebench_plugins.datasets.labelling.gendered_words import choose_gendered_words
from erasebench_plugins.datasets.loading.checksums import checksum_of
from erasebench_plugins.datasets.loading.records import Records
from erasebench_plugins.datasets.loading.spacy_package import read_lower_case_words

_RELEASE = "en_core_web_lg-3.8.0"
_WHEEL = f"{_RELEASE}-py3-none-any.whl"
_ORIGIN_NOTE = (
    "The vectors and the order of the words are from spaCy's en_core_web_lg 3.8.0. Its metadata "
    "names another source, but spot-checked values are GloVe 840B's."
)

# The *extract* is a small file in GloVe's text format that can stand in for the wheel. Of the
# wheel's 150,000 most frequent words, it has the 7,500 of each class, the pairs that define the
# gender direction, and the words of WordSim-353.
_EXTRACT = "glove.840B.300d.sample.txt"
_EXTRACT_DRAWN_FROM = 150_000
_EXTRACT_PER_CLASS = 7500
#: The checksum of the extract's words and vectors.
_EXTRACT_CHECKSUM = "502fc3388a4a7a59c551aa4eaac7b5424e773ac05356963a41c99096947f2fd3"


class Glove840B(Glove840BCased):
    """The most male, female and neutral lower-case words in GloVe 840B (300-d), from spaCy.

    Labels are rule-derived, from a gender direction. The vectors and the order of the words are
    those of spaCy's en_core_web_lg 3.8.0. Its metadata names another source, but spot-checked
    values are GloVe 840B's.

    Args:
        per_class: words in each class.
        neutral: add the most neutral words as a third class. With `fit`, the paper's probe
            leaves that class out.
        words: how many of the most frequent words to choose from.
    """

    name = "glove-840b"
    source = f"https://github.com/explosion/spacy-models/releases/tag/{_RELEASE}"
    licence = "MIT; GloVe is PDDL 1.0"
    files = (
        erasebench.DataFile(
            path=f"glove/{_WHEEL}",
            url=f"https://github.com/explosion/spacy-models/releases/download/{_RELEASE}/{_WHEEL}",
            sha256="293e9547a655b25499198ab15a525b05b9407a75f10255e405e8c3854329ab63",
            megabytes=401,
            # The wheel comes before the extract.
            alternatives=(f"glove/{_WHEEL}", f"glove/{_EXTRACT}", f"glove/{_EXTRACT}.gz"),
        ),
    )

    def _read_records(self) -> Records:
        """Return the gendered words among the most frequent that are ASCII and lower-case."""
        path = self.files[0].get()
        notes = [_ORIGIN_NOTE]
        if path.name == _WHEEL:
            vocabulary = read_lower_case_words(path, self.words)
        else:
            vocabulary = read_glove(path, _EXTRACT, self.words, self.width, may_be_short=True)
            notes += self._notes_on_extract(path, vocabulary)
        records = choose_gendered_words(vocabulary, self.per_class, neutral=self.neutral)
        records.notes += notes
        return records

    def _notes_on_extract(self, path: Path, vocabulary: erasebench.Vocabulary) -> list[str]:
        """Return a note that calls the rows a sample, unless the wheel would give the same ones."""
        is_intact = checksum_of(vocabulary.words, vocabulary.vectors) == _EXTRACT_CHECKSUM
        if is_intact and self.words == _EXTRACT_DRAWN_FROM and self.per_class <= _EXTRACT_PER_CLASS:
            return []
        return [
            f"SAMPLE: chosen among {len(vocabulary.words):,} words of {path.name}. spaCy's whole "
            "package may give other rows."
        ]
