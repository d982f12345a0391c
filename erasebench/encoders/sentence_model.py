"""Run a sentence-transformers model with all its modules. This needs the `encoders` extra.

The *modules* are the model's steps, such as a transformer, a pooling and a dense layer.
"""

import json
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
import transformers
from sentence_transformers import SentenceTransformer

from erasebench.arrays import Array
from erasebench.encoders.completeness import require_all_weights, require_vocabulary
from erasebench.encoders.model_files import quiet_libraries
from erasebench.encoders.settings import Pooling
from erasebench.errors import InputError, describe, unknown_name


class SentenceModel:
    """A sentence-transformers model in float32, loaded from a folder that has all its files.

    The folder must have a `modules.json`. `Encoder` makes sure of that before it loads a model.
    """

    def __init__(self, folder: Path, device: str) -> None:
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            with quiet_libraries():
                self.model = SentenceTransformer(str(folder), device=device).float()
        except Exception as error:  # The library's errors have no common base.
            raise InputError(
                f"sentence-transformers cannot load {folder} ({describe(error)[:300]}). Mend the "
                "model, or give --pooling mean to read its transformer alone."
            ) from None
        self._require_complete(folder)

    def encode(
        self,
        chunks: Sequence[Sequence[str]],
        pooling: Pooling,
        layer: int | None,
        prompt: str | None,
    ) -> Generator[dict[Pooling, Array], None, None]:
        """Yield `{pooling: vectors}` for each chunk of texts.

        `prompt` is the name of one of the model's prompts, which are texts to put before each
        input. None means the model's default.

        The model's own modules pool the tokens. So `pooling` is only the key, and `layer` is not
        used. They are arguments so that this method can be called like `Transformer.encode`.
        """
        if prompt and prompt not in self.model.prompts:
            raise InputError(unknown_name("prompt", prompt, self.model.prompts))
        for texts in chunks:
            with quiet_libraries():
                vectors = self.model.encode(
                    list(texts), prompt_name=prompt, show_progress_bar=False
                )
            yield {pooling: np.asarray(vectors, np.float32)}

    def _require_complete(self, folder: Path) -> None:
        """Raise if a transformer among the modules lacks a weight or its vocabulary.

        The library would go on in silence, with random weights or an empty vocabulary.
        """
        entries = json.loads((folder / "modules.json").read_text(encoding="utf-8"))
        for entry, module in zip(entries, self.model, strict=True):
            transformer = getattr(module, "auto_model", None)
            module_folder = folder / entry["path"]
            # An adapter's folder has neither a config nor the weights of the model that it adapts.
            has_own_weights = (module_folder / "config.json").exists()
            if isinstance(transformer, transformers.PreTrainedModel) and has_own_weights:
                require_all_weights(transformer, module_folder)
                if module.tokenizer is not None:
                    require_vocabulary(module.tokenizer, module_folder)
