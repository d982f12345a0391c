"""Gender in the token table of a sentence encoder."""

from typing import ClassVar

from safetensors import safe_open

import erasebench
from erasebench_plugins.datasets.labelling.gendered_words import Neutral, choose_gendered_words
from erasebench_plugins.datasets.loading.records import RecordDataset, Records
from erasebench_plugins.types import Count

_MODEL = "https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2"
_FOLDER = f"{_MODEL}/resolve/1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


class MiniLMWords(RecordDataset):
    """The most male and most female whole words in all-MiniLM-L6-v2's token table (384-d).

    Labels are rule-derived, from a gender direction.

    Args:
        per_class: words in each class.
        neutral: add the most neutral words as a third class. With `fit`, the paper's probe
            leaves that class out.
    """

    name = "minilm-words"
    modality = "words"
    concepts: ClassVar = {"gender": "categorical"}
    source = _MODEL
    licence = "Apache-2.0"
    citation = (
        "Wenhui Wang, Furu Wei, Li Dong, Hangbo Bao, Nan Yang, Ming Zhou 2020. MiniLM: Deep "
        "Self-Attention Distillation for Task-Agnostic Compression of Pre-Trained Transformers. "
        "arXiv:2002.10957.\n"
        "Nils Reimers, Iryna Gurevych 2019. Sentence-BERT: Sentence Embeddings using Siamese "
        "BERT-Networks. arXiv:1908.10084."
    )
    files = (
        erasebench.DataFile(
            path="minilm/model.safetensors",
            url=f"{_FOLDER}/model.safetensors",
            sha256="53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
            megabytes=91,
        ),
        erasebench.DataFile(
            path="minilm/vocab.txt",
            url=f"{_FOLDER}/vocab.txt",
            sha256="07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
            megabytes=0.2,
        ),
    )

    def __init__(
        self, per_class: Count = 2500, neutral: Neutral = False, embeddings: str | None = None
    ):
        super().__init__(embeddings=embeddings)
        self.per_class = per_class
        self.neutral = neutral

    def _read_records(self) -> Records:
        """Return the gendered words among the model's tokens, with their input embeddings."""
        weights_file, tokens_file = self.files
        tokens = tokens_file.get().read_text(encoding="utf-8").split("\n")
        with safe_open(weights_file.get(), framework="numpy") as tensors:
            token_vectors = tensors.get_tensor("embeddings.word_embeddings.weight")
        rows = [row for row, token in enumerate(tokens) if _is_whole_word(token)]
        vocabulary = erasebench.Vocabulary([tokens[row] for row in rows], token_vectors[rows])
        return choose_gendered_words(vocabulary, self.per_class, neutral=self.neutral)


def _is_whole_word(token: str) -> bool:
    """Return whether the token is two or more ASCII letters, which a piece like "##ing" is not."""
    return len(token) > 1 and token.isascii() and token.isalpha()
