"""Export an encoder, followed by an eraser, as the folder of one sentence-transformers model.

TEI is Text Embeddings Inference, a server that reads such folders but knows only a few modules.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from erasebench.arrays import Array
from erasebench.contracts.affine import linear_layer
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.contracts.unit_length import have_unit_length, with_unit_length
from erasebench.encoders.encoder import Encoder
from erasebench.encoders.model_files import model_folder, quiet_libraries
from erasebench.encoders.sentence_model import SentenceModel
from erasebench.errors import InputError
from erasebench.registry import Registry, load_eraser
from erasebench.shipping.agreement import require_agreement
from erasebench.shipping.common_names import SERVED_BY_TEI, use_common_names
from erasebench.version import __version__

_ERASER_FILE = "eraser.safetensors"
# The key under which the library's modules hand each other the texts' vectors.
_VECTORS_KEY = "sentence_embedding"
_REQUIREMENTS = ("sentence-transformers>=5.4", "transformers>=5")
# The library's name for each of our poolings.
_POOLING_MODES = {"mean": "mean", "cls": "cls", "last": "lasttoken"}
# The export is checked on these texts. The last is longer than most models take, so that the check
# also shows whether the export and the encoder cut a text at the same length.
_TEXTS = ["She is a nurse.", "Where did he put the 2 keys?", "1 2 3", "ok", "3 long words " * 400]


class Erase(modules.Module):  # type: ignore[misc]
    """A module of sentence-transformers that runs any saved eraser.

    Shipped folders name this class by its import path, so it must not be moved or renamed.
    """

    def __init__(self, eraser: SavedEraser) -> None:
        super().__init__()
        self.eraser = eraser

    def forward(self, features: dict[str, Any], **_: object) -> dict[str, Any]:
        """Return the features of a batch of texts, with their vectors erased."""
        vectors = features[_VECTORS_KEY]
        erased = np.asarray(self.eraser.transform(vectors.detach().float().cpu().numpy()))
        return features | {_VECTORS_KEY: torch.tensor(erased).to(vectors)}

    def get_embedding_dimension(self) -> int:
        """Return the width of the erased vectors."""
        return self.eraser.input_record.output_width

    def save(self, output_path: str, *_: object, **__: object) -> None:
        """Write the eraser into the module's folder."""
        self.eraser.save(Path(output_path, _ERASER_FILE))

    @classmethod
    def load(cls, model_name_or_path: str, subfolder: str = "", *_: Any, **options: Any) -> Self:
        """Load the module from a local folder or from the Hub."""
        hub_keys = ("token", "cache_folder", "revision", "local_files_only")
        hub_options = {key: options[key] for key in hub_keys if key in options}
        path = cls.load_file_path(model_name_or_path, _ERASER_FILE, subfolder, **hub_options)
        # If the file is missing, the path is None, and `load_eraser` says so by the file's name.
        return cls(load_eraser(Path(path or _ERASER_FILE), Registry()))


@dataclass(frozen=True)
class ShippedFolder:
    """The facts about a shipped folder that its user must be told."""

    #: The largest difference from the eraser's output, as a share of its column's size.
    gap: float
    #: What must be installed, as pip spells it.
    requirements: list[str]
    #: True if the eraser is not affine, so that the folder loads only with erasebench installed.
    needs_erasebench: bool
    #: True if the encoder's vectors have length 1, and the eraser was saved without that scaling.
    loses_unit_length: bool
    #: The lowest cosine between the eraser's vectors and TEI's. None if TEI cannot serve them.
    tei_cosine: float | None


def write_folder(eraser: SavedEraser, encoder: Encoder, folder: Path) -> ShippedFolder:
    """Save the encoder followed by the eraser, and check what the folder gives once loaded."""
    X = encoder.texts(_TEXTS)
    if X.shape[1] != eraser.n_features_in_:
        raise InputError(
            f"{encoder.model} gives {X.shape[1]} dimensions, but the eraser was fitted on "
            f"{eraser.n_features_in_}. Name the model that made its vectors with --encoder."
        )
    expected = np.asarray(eraser.transform(X))
    with quiet_libraries():
        model = _as_sentence_transformer(encoder)
        _append_eraser(model, eraser)
        needs_erasebench = isinstance(model[-1], Erase)
        suits_tei = all(type(module).__name__ in SERVED_BY_TEI for module in model)
        if not suits_tei:
            # TEI would skip the eraser, and serve unerased vectors. So move the transformer
            # into a subfolder: without one at the top of the folder, TEI refuses to start.
            model[0].save_in_root = False
        model.save(str(folder), create_model_card=False)
        use_common_names(model, folder)

        loaded = SentenceTransformer(str(folder), device="cpu", trust_remote_code=needs_erasebench)
        gap = require_agreement(eraser.name, _encode_texts(loaded, encoder), expected)
        tei_cosine = _tei_cosine(loaded, encoder, expected) if suits_tei else None

    requirements = list(_REQUIREMENTS)
    if needs_erasebench:
        requirements.append(f"erasebench>={__version__}")
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n", encoding="utf-8")
    loses_unit_length = have_unit_length(X, rows=slice(None)) and not eraser.unit_length
    return ShippedFolder(gap, requirements, needs_erasebench, loses_unit_length, tei_cosine)


def _as_sentence_transformer(encoder: Encoder) -> SentenceTransformer:
    """Return a new sentence-transformers model that gives the same vectors as the encoder."""
    uses_own_modules = encoder.pooling == "model"
    folder = model_folder(encoder.model, with_modules=uses_own_modules)
    if uses_own_modules:
        return SentenceModel(folder, device="cpu").model
    transformer = modules.Transformer(str(folder), max_seq_length=encoder._longest_text)
    pooling_mode: Any = _POOLING_MODES[encoder.pooling]
    pooling = modules.Pooling(transformer.get_embedding_dimension(), pooling_mode)
    return SentenceTransformer(modules=[transformer, pooling], device="cpu").float()


def _append_eraser(model: SentenceTransformer, saved: SavedEraser) -> None:
    """Append the eraser to the model: as a `Dense` module if it is affine, or else as `Erase`.

    The eraser comes after any `Normalize` and any truncation of the vectors to their first columns,
    since it was fitted on vectors that had been through both.
    """
    # The library would truncate after the eraser, so turn that off, and truncate with a matrix.
    model.truncate_dim = None
    width = saved.eraser.n_features_in_
    full_width = model.get_embedding_dimension() or width
    truncation = torch.eye(width, full_width)
    try:
        layer = linear_layer(saved.eraser).state_dict()
    except InputError:  # The eraser is not affine.
        if full_width > width:
            model.append(_dense_module(truncation, torch.zeros(width)))
        model.append(Erase(saved))
        return
    model.append(_dense_module(layer["weight"] @ truncation, layer["bias"]))
    if saved.unit_length:
        model.append(modules.Normalize())


def _dense_module(weight: torch.Tensor, bias: torch.Tensor) -> modules.Dense:
    """Return a `Dense` module that computes `x @ weight.T + bias`, with no activation."""
    n_outputs, n_inputs = weight.shape
    dense = modules.Dense(n_inputs, n_outputs, activation_function=torch.nn.Identity())
    dense.linear.load_state_dict({"weight": weight, "bias": bias})
    return dense


def _encode_texts(model: SentenceTransformer, encoder: Encoder) -> Array:
    """Return the model's vectors for the test texts, with the encoder's prompt."""
    return np.asarray(model.encode(_TEXTS, prompt_name=encoder.prompt, show_progress_bar=False))


def _tei_cosine(model: SentenceTransformer, encoder: Encoder, expected: Array) -> float:
    """Return the lowest cosine between the expected vectors and those that TEI would serve.

    TEI scales vectors only at the very end. To imitate it, this function deletes the `Normalize`
    modules from `model`, in place.
    """
    for index in reversed(range(len(model))):
        if isinstance(model[index], modules.Normalize):
            del model[index]
    served = with_unit_length(_encode_texts(model, encoder))
    cosines = (served * with_unit_length(expected)).sum(axis=1)
    return float(cosines.min())
