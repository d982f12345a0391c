"""Spell a sentence-transformers folder as the models on the Hub do, which all servers can read.

Recent versions of the library save under new names. Its earlier versions fail on those, and Text
Embeddings Inference skips the modules that it does not know, and with them the eraser.
"""

import json
from pathlib import Path
from typing import Any

from sentence_transformers import SentenceTransformer

_COMMON_PACKAGE = "sentence_transformers.models"
#: The only modules that Text Embeddings Inference knows.
SERVED_BY_TEI = ("Transformer", "Pooling", "Dense", "Normalize")
_HAVE_COMMON_NAMES = (
    *SERVED_BY_TEI,
    *("Dropout", "LayerNorm", "StaticEmbedding", "WeightedLayerPooling", "WordWeights"),
    *("BoW", "CNN", "LSTM", "Router", "WordEmbeddings"),
)
_POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
# Earlier versions refuse these keys, and assume these values.
_IMPLIED: dict[str, list[Any]] = {
    "module_input_name": ["sentence_embedding"],
    "module_output_name": ["sentence_embedding", "token_embeddings"],
    "transformer_task": ["feature-extraction"],
    "modality_config": [{"text": {"method": "forward", "method_output_name": "last_hidden_state"}}],
}


def use_common_names(model: SentenceTransformer, folder: Path) -> None:
    """Rewrite the settings in the folder to which `model` was just saved."""
    entries = _read(folder / "modules.json")
    for entry, module in zip(entries, model, strict=True):
        name = type(module).__name__
        if not entry["type"].startswith("sentence_transformers.") or name not in _HAVE_COMMON_NAMES:
            continue
        entry["type"] = f"{_COMMON_PACKAGE}.{name}"
        path = folder / entry["path"] / module.config_file_name
        if name in SERVED_BY_TEI and path.is_file():
            _write(path, _common_settings(module, _read(path)))
    _write(folder / "modules.json", entries)


def _common_settings(module: Any, saved: dict[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in saved.items() if value not in _IMPLIED.get(key, [])}
    name = type(module).__name__
    if name == "Transformer":
        settings["max_seq_length"] = module.max_seq_length
    # Flags cannot say in which order several poolings are joined.
    if name == "Pooling" and isinstance(settings.get("pooling_mode"), str):
        chosen = settings.pop("pooling_mode")
        settings["word_embedding_dimension"] = settings.pop("embedding_dimension")
        settings |= {flag: mode == chosen for mode, flag in _POOLING_FLAGS.items()}
    return settings


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _write(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2), encoding="utf-8")
