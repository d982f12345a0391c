"""Refuse a model that lacks some of its files. The libraries would make up what is missing."""

from pathlib import Path
from typing import Any

from erasebench.encoders.model_files import quiet_libraries
from erasebench.errors import InputError, describe
from erasebench.text.wording import listed

# No vector depends on these.
_UNREAD = ("pooler", "mask_token", "num_batches_tracked")
_FIX = "Copy or download the whole model again."


def complete_model(loader: Any, folder: Path, **options: Any) -> Any:
    """Return what `loader.from_pretrained` gives, if the folder has every weight that is read."""
    try:
        with quiet_libraries():
            model, loading = loader.from_pretrained(folder, output_loading_info=True, **options)
    except ImportError:
        raise
    except Exception as error:  # Its errors have no common base.
        raise InputError(f"{folder} cannot be loaded ({describe(error)[:300]}). {_FIX}") from None
    missing = [key for key in loading["missing_keys"] if not any(part in key for part in _UNREAD)]
    if model.config.is_encoder_decoder:  # Only its encoder is run.
        missing = [key for key in missing if "decoder" not in key.split(".")]
    if missing:
        raise InputError(
            f"{folder} has no weights for {listed(sorted(missing), 4)}, so its vectors would be "
            f"random. {_FIX}"
        )
    return model


def require_vocabulary(tokenizer: Any, folder: Path) -> None:
    """Refuse the blank tokenizer that stands in for missing files, to which all words are alike."""
    if not set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens):
        raise InputError(f"{folder} has no vocabulary, such as a tokenizer.json. {_FIX}")
