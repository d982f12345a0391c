"""An encoder and its eraser as one sentence-transformers model."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from erasebench.contracts.affine import linear_layer
from erasebench.contracts.eraser import Eraser
from erasebench.encoders.encoder import Encoder
from erasebench.encoders.model_files import model_folder, quiet_libraries
from erasebench.encoders.sentence_model import SentenceModel
from erasebench.errors import InputError
from erasebench.registry import Registry, load_eraser
from erasebench.shipping.comparing import require_agreement

_FILE, _VECTORS = "eraser.safetensors", "sentence_embedding"
_POOLINGS = {"mean": "mean", "cls": "cls", "last": "lasttoken"}
# The last is longer than most models take, so that their limits are compared too.
_TEXTS = ["She is a nurse.", "Where did he put the 2 keys?", "1 2 3", "ok", "3 long words " * 400]


class Erase(modules.Module):  # type: ignore[misc]
    """Runs any saved eraser. Shipped folders name this class by its path, so it must stay here."""

    def __init__(self, eraser: Eraser) -> None:
        super().__init__()
        self.eraser = eraser

    def forward(self, features: dict[str, Any], **_: Any) -> dict[str, Any]:
        vectors = features[_VECTORS]
        erased = np.asarray(self.eraser.transform(vectors.detach().float().cpu().numpy()))
        return features | {_VECTORS: torch.tensor(erased).to(vectors)}

    def get_embedding_dimension(self) -> int:
        return self.eraser._output_shape[1]

    def save(self, output_path: str, *_: Any, **__: Any) -> None:
        self.eraser.save(Path(output_path, _FILE))

    @classmethod
    def load(cls, model_name_or_path: str, subfolder: str = "", *_: Any, **options: Any) -> Self:
        names = ("token", "cache_folder", "revision", "local_files_only")
        where = {name: options[name] for name in names if name in options}
        path = cls.load_file_path(model_name_or_path, _FILE, subfolder, **where)
        return cls(load_eraser(Path(path or _FILE), Registry()))


def write_folder(eraser: Eraser, encoder: Encoder, folder: Path) -> tuple[bool, float]:
    """Returns whether that library loads it alone, and its largest gap from the eraser."""
    X = encoder.texts(_TEXTS)
    if X.shape[1] != eraser.n_features_in_:
        raise InputError(
            f"{encoder.model} gives {X.shape[1]} dimensions, but the eraser was fitted on "
            f"{eraser.n_features_in_}. Name the model that made its vectors with --encoder."
        )
    expected, last = np.asarray(eraser.transform(X)), _dense(eraser) or Erase(eraser)
    is_plain = isinstance(last, modules.Dense)
    with quiet_libraries():
        model = _encoding(encoder)
        # After any Normalize too, since the eraser was fitted on the vectors as they are served.
        model.append(last)
        model.save(str(folder), create_model_card=False)
        again = SentenceTransformer(str(folder), device="cpu", trust_remote_code=not is_plain)
        found = again.encode(_TEXTS, prompt_name=encoder.prompt, show_progress_bar=False)
    return is_plain, require_agreement(eraser.name, np.asarray(found), expected)


def _encoding(encoder: Encoder) -> SentenceTransformer:
    folder = model_folder(encoder.model)
    if encoder.pooling == "model":
        return SentenceModel(folder, "cpu").model
    transformer = modules.Transformer(str(folder), max_seq_length=encoder._longest_text)
    pooling: Any = _POOLINGS[encoder.pooling]
    pooled = modules.Pooling(transformer.get_embedding_dimension(), pooling)
    return SentenceTransformer(modules=[transformer, pooled], device="cpu").float()


def _dense(eraser: Eraser) -> modules.Dense | None:
    """None unless it is affine."""
    try:
        state = linear_layer(eraser).state_dict()
    except InputError:
        return None
    outputs, inputs = state["weight"].shape
    dense = modules.Dense(inputs, outputs, activation_function=torch.nn.Identity())
    dense.linear.load_state_dict(state)
    return dense
