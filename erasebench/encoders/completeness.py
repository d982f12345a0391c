"""Refuse a model that lacks some of its files.

The libraries would go on in silence, with random weights or an empty vocabulary.
"""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from erasebench.encoders.model_files import quiet_libraries
from erasebench.errors import InputError, describe
from erasebench.text.wording import format_list

# A weight may be missing if its name has one of these parts, since no vector depends on it.
_UNUSED_WEIGHTS = ("pooler", "mask_token", "num_batches_tracked")
_ADVICE = "Copy or download the whole model again."


def load_complete_model(model_class: Any, folder: Path, config: object = None) -> Any:
    """Load a `transformers` model from a folder. Raise if a weight that it needs is not there.

    Without a `config`, the one in the folder is read.
    """
    try:
        with quiet_libraries():
            model, loading_info = model_class.from_pretrained(
                folder, config=config, output_loading_info=True
            )
    except ImportError:
        raise
    except Exception as error:  # The library's errors have no common base.
        cause = describe(error)[:300]
        raise InputError(f"{folder} cannot be loaded ({cause}). {_ADVICE}") from None

    missing = [name for name in loading_info["missing_keys"] if _affects_vectors(name)]
    if model.config.is_encoder_decoder:  # Only its encoder is run.
        missing = [name for name in missing if "decoder" not in name.split(".")]
    if missing:
        raise InputError(
            f"{folder} has no weights for {format_list(sorted(missing), limit=4)}, so its vectors "
            f"would be random. {_ADVICE}"
        )
    return model


def require_all_weights(model: Any, folder: Path) -> None:
    """Raise if a `transformers` model that was loaded from the folder had a weight missing there.

    Usually the header of the weights' file shows that all are there. If it does not, the model is
    loaded once more, since only the library knows how it renames and ties weights.
    """
    stored_shapes = _read_stored_shapes(folder / "model.safetensors")
    for name, weight in model.state_dict().items():
        if _affects_vectors(name) and stored_shapes.get(name) != list(weight.shape):
            load_complete_model(type(model), folder, model.config)
            return


def require_vocabulary(tokenizer: Any, folder: Path) -> None:
    """Raise if the tokenizer has only special tokens, as it does when its files are missing."""
    ordinary_tokens = set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens)
    if not ordinary_tokens:
        raise InputError(f"{folder} has no vocabulary, such as a tokenizer.json. {_ADVICE}")


def _affects_vectors(weight_name: str) -> bool:
    """Return whether an encoder's vectors may depend on the weight of this name."""
    return not any(part in weight_name for part in _UNUSED_WEIGHTS)


def _read_stored_shapes(path: Path) -> dict[str, list[int]]:
    """Return the shape of each weight in a safetensors file, or {} if it cannot be read."""
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_slice(name).get_shape() for name in names}
    except (OSError, SafetensorError):
        return {}
