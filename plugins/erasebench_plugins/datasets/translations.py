"""The language of news sentences and their translations, which come from the corpus NTREX."""

from itertools import product
from typing import Annotated, ClassVar, Literal, get_args

import numpy as np
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.loading.records import (
    Embeddings,
    EncodedDataset,
    Records,
)
from erasebench_plugins.types import Array, Count

Language = Literal["eng", "deu", "fra", "rus", "spa", "zho-CN"]
_REPO_COMMIT = "MicrosoftTranslator/NTREX/8561f6a622db9edad1217683e5c83daefd8bb2bf"
#: First the file that names each sentence's article, then the texts in the order of `Language`.
_CHECKSUMS = {
    "DOCUMENT_IDS.tsv": "88a8b0ff1eae47e83f60dcde01075b8c87d75ced59ca09e0af1eb539958e05d5",
    "src.eng": "389e8f5796c66db4f646dfad33e1ec622d74767af5ef112b42a1f2cd814df3cc",
    "ref.deu": "259d7406a07b63e6b5b9c4a22fb76b85e2578a3fa0a4e541a50f4f7348e5c1b2",
    "ref.fra": "1dd80d337f6a75c6ed579a95f09ca9b85d87d6e488d0a428c5f89cca99553136",
    "ref.rus": "a7e3601298b0368659a5c006c52809cf6792e02eb94bde9b9693333278d85732",
    "ref.spa": "0ad8129e5ce0bea86ba7e0ea0db0504d6626b8a4d2a7cf4c44b7791c70e99b84",
    "ref.zho-CN": "8bcd6f0868d33f26c8da12f55a82f66088a7b60a5f7b0b1a99dcec51daa8054a",
}
_BERT = "google-bert/bert-base-multilingual-cased"
_ALIGNED = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def _ntrex_file(key: str) -> erasebench.DataFile:
    """Return the `DataFile` of one of NTREX's files, by its key in `_CHECKSUMS`."""
    path = key if key.endswith(".tsv") else f"NTREX-128/newstest2019-{key}.txt"
    return erasebench.DataFile(
        path=f"ntrex/{path.rpartition('/')[2]}",
        url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/{path}",
        sha256=_CHECKSUMS[key],
        megabytes=0.3,
    )


#: The English sentences, which also serve as running text for language models.
ENGLISH_NEWS = _ntrex_file("src.eng")


class Translations(EncodedDataset):
    """NTREX's news sentences in several languages, as multilingual BERT's layer 8 has them.

    The task is which sentence a row is. An article's sentences stay in one split.

    Args:
        sentences: how many of the 1,997 sentences to take, from the start.
        languages: two or more of eng, deu, fra, rus, spa and zho-CN.
        layer: the encoder's layer to read. The default is 8, or the last of another `encoder`.
    """

    name = "translations"
    modality = "sentences"
    concepts: ClassVar = {"language": "categorical"}
    source = "https://github.com/MicrosoftTranslator/NTREX"
    licence = "CC BY-SA 4.0"
    citation = (
        "Christian Federmann, Tom Kocmi, Ying Xin 2022. NTREX-128: News Test References for MT "
        "Evaluation of 128 Languages. SUMEval."
    )
    files = tuple(_ntrex_file(key) for key in _CHECKSUMS)
    hub_models: ClassVar = (_BERT,)
    #: The layer that is read in the default encoder. None means the last.
    _default_layer: ClassVar[int | None] = 8

    def __init__(
        self,
        sentences: Count | None = None,
        languages: Annotated[tuple[Language, ...], Field(min_length=2)] = get_args(Language),
        embeddings: str | None = None,
        encoder: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
        layer: int | None = None,
    ):
        super().__init__(rows=None, embeddings=embeddings, encoder=encoder, pooling=pooling)
        self.sentences = sentences
        self.languages = languages
        self.layer = layer

    def _read_records(self) -> Records:
        """Return a record for each chosen sentence in each chosen language, ordered by language."""
        # Each file has one line for each sentence.
        articles, *translations = (
            file.get().read_text(encoding="utf-8").removesuffix("\n").split("\n")
            for file in self.files
        )
        texts = dict(zip(get_args(Language), translations, strict=True))
        distinct_languages = list(dict.fromkeys(self.languages))
        sentence_numbers = range(len(articles))[: self.sentences]
        rows = list(product(distinct_languages, sentence_numbers))

        notes = []
        if len(sentence_numbers) < len(articles):
            notes.append(
                f"SAMPLE: the first {len(sentence_numbers):,} of {len(articles):,} sentences."
            )
        return Records(
            inputs=np.array([texts[language][number] for language, number in rows], object),
            concept=erasebench.Concept([language for language, _ in rows]),
            task=erasebench.Concept([number for _, number in rows], "categorical"),
            ids=np.array([f"{language}-{number}" for language, number in rows]),
            groups=np.array([articles[number] for _, number in rows]),
            whole_groups=True,
            notes=notes,
        )

    def _embed(self, inputs: Array) -> Embeddings:
        """Run the encoder on the sentences, and read the chosen layer."""
        default_model = self.hub_models[0]
        model = self.encoder or default_model
        layer = self.layer
        if layer is None and model == default_model:
            layer = self._default_layer
        encoder = erasebench.Encoder(model, self.pooling, layer=layer)
        X = encoder.texts(inputs.tolist())
        return Embeddings(X, encoder.checksum, [f"Encoder: {encoder}."])


class AlignedTranslations(Translations):
    """NTREX's news sentences in several languages, from an encoder trained to align them.

    Little needs erasing here, so it shows whether an eraser spoils vectors that are good already.

    Args:
        sentences: how many of the 1,997 sentences to take, from the start.
        languages: two or more of eng, deu, fra, rus, spa and zho-CN.
        layer: the encoder's layer to read. The default is its last.
    """

    name = "translations-aligned"
    hub_models: ClassVar = (_ALIGNED,)
    _default_layer = None
