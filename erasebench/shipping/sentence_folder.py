"""An encoder and its eraser as one sentence-transformers model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from erasebench.arrays import Array
from erasebench.contracts.affine import linear_layer
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.unit_length import have_unit_length, with_unit_length
from erasebench.encoders.encoder import Encoder
from erasebench.encoders.model_files import model_folder, quiet_libraries
from erasebench.encoders.sentence_model import SentenceModel
from erasebench.errors import InputError
from erasebench.registry import Registry, load_eraser
from erasebench.shipping.agreement import require_agreement
from erasebench.shipping.common_names import SERVED_BY_TEI, use_common_names
from erasebench.version import __version__

_FILE, _VECTORS = "eraser.safetensors", "sentence_embedding"
_REQUIREMENTS = ("sentence-transformers>=5.4", "transformers>=5")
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


@dataclass(frozen=True)
class Written:
    """What the user of a shipped folder must know of it."""

    #: The largest gap from the eraser.
    gap: float
    #: What must be installed, as pip spells it.
    requirements: list[str]
    needs_erasebench: bool
    #: The encoder's vectors have length 1, and the eraser was saved without scaling to it.
    loses_unit_length: bool
    #: Between the right vectors and those of Text Embeddings Inference. None if it cannot serve it.
    tei_cosine: float | None


def write_folder(eraser: Eraser, encoder: Encoder, folder: Path) -> Written:
    """Save the encoder followed by the eraser, and check what the folder gives once loaded."""
    X = encoder.texts(_TEXTS)
    if X.shape[1] != eraser.n_features_in_:
        raise InputError(
            f"{encoder.model} gives {X.shape[1]} dimensions, but the eraser was fitted on "
            f"{eraser.n_features_in_}. Name the model that made its vectors with --encoder."
        )
    expected = np.asarray(eraser.transform(X))
    with quiet_libraries():
        model = _encoding(encoder)
        _append_eraser(model, eraser)
        needs_erasebench = isinstance(model[-1], Erase)
        suits_tei = all(type(module).__name__ in SERVED_BY_TEI for module in model)
        if not suits_tei:
            # That server would skip the eraser, and serve unerased vectors. With no transformer
            # at the folder's top, it does not start.
            model[0].save_in_root = False
        model.save(str(folder), create_model_card=False)
        use_common_names(model, folder)
        again = SentenceTransformer(str(folder), device="cpu", trust_remote_code=needs_erasebench)
        gap = require_agreement(eraser.name, _encoded(again, encoder), expected)
        tei_cosine = _tei_cosine(again, encoder, expected) if suits_tei else None
    requirements = [*_REQUIREMENTS]
    if needs_erasebench:
        requirements.append(f"erasebench>={__version__}")
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n", encoding="utf-8")
    loses_unit_length = have_unit_length(X, slice(None)) and not eraser._unit_length
    return Written(gap, requirements, needs_erasebench, loses_unit_length, tei_cosine)


def _encoding(encoder: Encoder) -> SentenceTransformer:
    folder = model_folder(encoder.model, with_modules=encoder.pooling == "model")
    if encoder.pooling == "model":
        return SentenceModel(folder, "cpu").model
    transformer = modules.Transformer(str(folder), max_seq_length=encoder._longest_text)
    pooling: Any = _POOLINGS[encoder.pooling]
    pooled = modules.Pooling(transformer.get_embedding_dimension(), pooling)
    return SentenceTransformer(modules=[transformer, pooled], device="cpu").float()


def _append_eraser(model: SentenceTransformer, eraser: Eraser) -> None:
    """Put it after any Normalize and any truncation, where its training rows were taken."""
    # The library would truncate after the eraser, so a matrix does it before.
    model.truncate_dim = None
    full_width = model.get_embedding_dimension() or eraser.n_features_in_
    truncation = torch.eye(eraser.n_features_in_, full_width)
    try:
        affine = linear_layer(eraser).state_dict()
    except InputError:
        if full_width > eraser.n_features_in_:
            model.append(_dense(truncation, torch.zeros(len(truncation))))
        model.append(Erase(eraser))
        return
    model.append(_dense(affine["weight"] @ truncation, affine["bias"]))
    if eraser._unit_length:
        model.append(modules.Normalize())


def _dense(weight: torch.Tensor, bias: torch.Tensor) -> modules.Dense:
    outputs, inputs = weight.shape
    dense = modules.Dense(inputs, outputs, activation_function=torch.nn.Identity())
    dense.linear.load_state_dict({"weight": weight, "bias": bias})
    return dense


def _encoded(model: SentenceTransformer, encoder: Encoder) -> Array:
    return np.asarray(model.encode(_TEXTS, prompt_name=encoder.prompt, show_progress_bar=False))


def _tei_cosine(model: SentenceTransformer, encoder: Encoder, expected: Array) -> float:
    """Return the lowest cosine without any Normalize, since that server scales only at the end."""
    for place in reversed(range(len(model))):
        if isinstance(model[place], modules.Normalize):
            del model[place]
    served = with_unit_length(_encoded(model, encoder))
    return float((served * with_unit_length(expected)).sum(axis=1).min())
