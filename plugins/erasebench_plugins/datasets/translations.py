"""The language of news sentences and their translations."""

from typing import Annotated, ClassVar, Literal, get_args

import numpy as np
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records, combined
from erasebench_plugins.types import Array, Count

Language = Literal["eng", "deu", "fra", "rus", "spa", "zho-CN"]
_COMMIT = "MicrosoftTranslator/NTREX/8561f6a622db9edad1217683e5c83daefd8bb2bf"
_FILES = {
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


def _file(key: str, checksum: str) -> erasebench.DataFile:
    path = key if key.endswith(".tsv") else f"NTREX-128/newstest2019-{key}.txt"
    return erasebench.DataFile(
        path=f"ntrex/{path.rpartition('/')[2]}",
        url=f"https://raw.githubusercontent.com/{_COMMIT}/{path}",
        sha256=checksum,
        megabytes=0.3,
    )


ENGLISH = _file("src.eng", _FILES["src.eng"])


class Translations(EncodedDataset):
    """NTREX's news sentences in several languages, as multilingual BERT's layer 8 has them.

    The task is which sentence a row is. An article's sentences stay in one split.

    Args:
        sentences: take the first so many of the 1,997.
        languages: of eng, deu, fra, rus, spa and zho-CN.
        layer: of another `encoder`, if not its last.
    """

    name = "translations"
    concepts: ClassVar = {"language": "categorical"}
    source = "https://github.com/MicrosoftTranslator/NTREX"
    licence = "CC BY-SA 4.0"
    citation = (
        "Christian Federmann, Tom Kocmi, Ying Xin 2022. NTREX-128: News Test References for MT "
        "Evaluation of 128 Languages. SUMEval."
    )
    files = tuple(_file(*each) for each in _FILES.items())
    hub_models: ClassVar = (_BERT,)
    _usual_layer: ClassVar[int | None] = 8

    def __init__(
        self,
        sentences: Count | None = None,
        languages: Annotated[tuple[Language, ...], Field(min_length=2)] = get_args(Language),
        embeddings: str | None = None,
        encoder: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
        layer: int | None = None,
    ):
        super().__init__(None, embeddings, encoder, pooling)
        self.sentences = sentences
        self.languages = languages
        self.layer = layer

    def _read(self) -> Records:
        articles, *columns = (
            file.get().read_text(encoding="utf-8").removesuffix("\n").split("\n")
            for file in self.files
        )
        texts = dict(zip(get_args(Language), columns, strict=True))
        languages, numbers = (
            [*dict.fromkeys(self.languages)],
            range(len(articles))[: self.sentences],
        )
        rows = [(language, number) for language in languages for number in numbers]
        part = f"SAMPLE: the first {len(numbers):,} of {len(articles):,} sentences."
        return Records(
            np.array([texts[language][number] for language, number in rows], object),
            erasebench.Concept([language for language, _ in rows]),
            combined(*(file.checksum() for file in self.files)),
            task=erasebench.Concept([number for _, number in rows], "categorical"),
            ids=np.array([f"{language}-{number}" for language, number in rows]),
            groups=np.array([articles[number] for _, number in rows]),
            whole_groups=True,
            notes=[part] * (len(numbers) < len(articles)),
        )

    def _embed(self, inputs: Array) -> tuple[Array, str, list[str]]:
        model = self.encoder or self.hub_models[0]
        is_usual = self.layer is None and model == self.hub_models[0]
        layer = self._usual_layer if is_usual else self.layer
        encoder = erasebench.Encoder(model, self.pooling, layer=layer)
        return encoder.texts(inputs.tolist()), encoder.checksum, [f"Encoder: {encoder}."]


class AlignedTranslations(Translations):
    """The same sentences, from an encoder that was trained to align languages: do no harm.

    Args:
        sentences: take the first so many of the 1,997.
        languages: of eng, deu, fra, rus, spa and zho-CN.
        layer: of the encoder, if not its last.
    """

    name = "translations-aligned"
    hub_models: ClassVar = (_ALIGNED,)
    _usual_layer = None
