"""Run a sentence-transformers model with all its modules. This needs the `encoders` extra."""

from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
import transformers
from sentence_transformers import SentenceTransformer

from erasebench.arrays import Array
from erasebench.encoders.model_files import quiet_libraries
from erasebench.encoders.settings import Pooling
from erasebench.errors import InputError, describe, unknown_name


class SentenceModel:
    def __init__(self, folder: Path, device: str) -> None:
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            with quiet_libraries():
                self.model = SentenceTransformer(str(folder), device=device).float()
        except Exception as error:  # Its errors have no common base.
            raise InputError(
                f"sentence-transformers cannot load {folder} ({describe(error)[:300]}). Mend the "
                "model, or give --pooling mean to read its transformer alone."
            ) from None

    def encoded(
        self,
        chunks: Sequence[Sequence[str]],
        pooling: Pooling,
        layer: int | None,
        prompt: str | None,
    ) -> Generator[dict[Pooling, Array], None, None]:
        if prompt and prompt not in self.model.prompts:
            raise InputError(unknown_name("prompt", prompt, self.model.prompts))
        for texts in chunks:
            with quiet_libraries():
                vectors = self.model.encode([*texts], prompt_name=prompt, show_progress_bar=False)
            yield {pooling: np.asarray(vectors, np.float32)}
