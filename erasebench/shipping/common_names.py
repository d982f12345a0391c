"""Rewrite a sentence-transformers folder with the names that the models on the Hub commonly use.

Recent versions of the library save modules and their settings under new names, which earlier
versions cannot load. The server Text Embeddings Inference (TEI) skips the modules that it does not
know, and with them the eraser.
"""

import json
from pathlib import Path
from typing import Any

from sentence_transformers import SentenceTransformer

_COMMON_PACKAGE = "sentence_transformers.models"
#: The only modules that Text Embeddings Inference knows.
SERVED_BY_TEI = ("Transformer", "Pooling", "Dense", "Normalize")
_MODULES_WITH_COMMON_NAMES = (
    *SERVED_BY_TEI,
    "BoW",
    "CNN",
    "Dropout",
    "LayerNorm",
    "LSTM",
    "Router",
    "StaticEmbedding",
    "WeightedLayerPooling",
    "WordEmbeddings",
    "WordWeights",
)
# Earlier versions have a flag for each pooling, where recent ones have one `pooling_mode`.
_POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
# Earlier versions refuse these keys, and assume these values. Such settings can be left out.
_IMPLIED_VALUES: dict[str, list[Any]] = {
    "module_input_name": ["sentence_embedding"],
    "module_output_name": ["sentence_embedding", "token_embeddings"],
    "transformer_task": ["feature-extraction"],
    "modality_config": [{"text": {"method": "forward", "method_output_name": "last_hidden_state"}}],
}


def use_common_names(model: SentenceTransformer, folder: Path) -> None:
    """Rewrite the module names and settings in the folder to which `model` was just saved."""
    # This file has an entry for each module: its class's import path ("type") and its folder.
    entries = _read_json(folder / "modules.json")
    for entry, module in zip(entries, model, strict=True):
        class_name = type(module).__name__
        is_from_library = entry["type"].startswith("sentence_transformers.")
        if not (is_from_library and class_name in _MODULES_WITH_COMMON_NAMES):
            continue
        entry["type"] = f"{_COMMON_PACKAGE}.{class_name}"
        settings_path = folder / entry["path"] / module.config_file_name
        if class_name in SERVED_BY_TEI and settings_path.is_file():
            _write_json(settings_path, _common_settings(module, _read_json(settings_path)))
    _write_json(folder / "modules.json", entries)


def _common_settings(module: Any, saved: dict[str, Any]) -> dict[str, Any]:
    """Return a module's saved settings under the keys that earlier versions and TEI read."""
    settings = {
        key: value for key, value in saved.items() if value not in _IMPLIED_VALUES.get(key, [])
    }
    class_name = type(module).__name__
    if class_name == "Transformer":
        settings["max_seq_length"] = module.max_seq_length
    # A list of several poolings is left as it is, since flags cannot give their order.
    if class_name == "Pooling" and isinstance(settings.get("pooling_mode"), str):
        chosen_mode = settings.pop("pooling_mode")
        settings["word_embedding_dimension"] = settings.pop("embedding_dimension")
        for mode, flag in _POOLING_FLAGS.items():
            settings[flag] = mode == chosen_mode
    return settings


def _read_json(path: Path) -> Any:
    """Return the content of a JSON file."""
    return json.loads(path.read_text(encoding="utf-8"))


def _write_json(path: Path, content: Any) -> None:
    """Write an indented JSON file."""
    path.write_text(json.dumps(content, indent=2), encoding="utf-8")
