"""Run a sentence-transformers model with all its modules. This needs the `encoders` extra."""

import json
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
import transformers
from sentence_transformers import SentenceTransformer

from erasebench.arrays import Array
from erasebench.encoders.completeness import complete_model, require_vocabulary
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
        self._require_complete(folder)

    def _require_complete(self, folder: Path) -> None:
        """The library does not say which weights it missed, so each transformer is read again."""
        entries = json.loads((folder / "modules.json").read_text(encoding="utf-8"))
        for entry, module in zip(entries, self.model, strict=True):
            network, home = getattr(module, "auto_model", None), folder / entry["path"]
            # An adapter's folder holds no weights of the model that it adapts.
            if (
                isinstance(network, transformers.PreTrainedModel)
                and (home / "config.json").exists()
            ):
                complete_model(type(network), home, config=network.config)
                if module.tokenizer is not None:
                    require_vocabulary(module.tokenizer, home)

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
