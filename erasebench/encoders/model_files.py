"""The files of a Hugging Face model: a local folder, or a download kept in the cache."""

import hashlib
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote

from erasebench.downloads.data_file import sha256_of
from erasebench.downloads.download import (
    AUTOMATIC_MEGABYTES,
    HUB,
    DownloadError,
    hub_address,
    require_online,
)
from erasebench.downloads.dry_run import stop_if_dry
from erasebench.downloads.folders import cache_folder
from erasebench.downloads.progress import announce
from erasebench.errors import Unavailable, describe

_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # The first that the model has.
_SETTINGS = (
    *(
        "config.json",
        "preprocessor_config.json",
        "*.index.json",
        "tokenizer*.json",
        "*_tokens*.json",
    ),
    *("vocab.*", "merges.txt", "*.model"),
)
MISSING_EXTRA = (
    'Encoders need an extra. Run `pip install ".[encoders]"` in the erasebench checkout, or give '
    "the dataset ready-made vectors with embeddings=FILE."
)


def model_folder(model: str, *, any_size: bool = False) -> Path:
    """The folder of `model`: a path, a Hub id, or `id@revision`."""
    local = Path(model).expanduser()
    if local.is_dir():
        if not (local / "config.json").is_file():
            raise Unavailable(f"{model} has no config.json. Save a model there with transformers.")
        return local
    folder = cache_folder() / "encoders" / quote(model, safe="")
    if not (folder / "revision").is_file():
        stop_if_dry(f"look for the encoder {model} online")
        try:
            _download(model, folder, any_size)
        except DownloadError as error:
            raise Unavailable(
                f"The encoder {model} is not at hand, and {error}. Run `erasebench data fetch "
                f"--encoder {model}` to try again, or give a local folder as the encoder."
            ) from None
    return folder


def model_checksum(folder: Path) -> str:
    """Of the files that decide the vectors. It is the same for a local copy and a download."""
    names = _needed(sorted(path.name for path in folder.iterdir() if path.is_file()))
    return hashlib.sha256("".join(sha256_of(folder / name) for name in names).encode()).hexdigest()


def _needed(names: list[str]) -> list[str]:
    names = [name for name in names if "/" not in name]
    weights = ([name for name in names if fnmatch(name, pattern)] for pattern in _WEIGHTS)
    settings = [name for name in names if any(fnmatch(name, pattern) for pattern in _SETTINGS)]
    return next(filter(None, weights), []) + settings


def _download(model: str, folder: Path, any_size: bool) -> None:
    require_online(HUB)
    try:
        import huggingface_hub as hub
    except ImportError:
        raise Unavailable(MISSING_EXTRA) from None
    name, _, revision = model.partition("@")
    api = hub.HfApi(hub_address())
    try:
        details = api.model_info(name, revision=revision or None, timeout=20)
        files = _needed(sorted(each.rfilename for each in details.siblings or []))
        addresses = (
            hub.hf_hub_url(name, file, revision=details.sha, endpoint=api.endpoint)
            for file in files
        )
        megabytes = sum(hub.get_hf_file_metadata(url).size or 0 for url in addresses) / 1e6
        if megabytes <= AUTOMATIC_MEGABYTES or any_size:
            announce(f"Downloading the encoder {model} ({megabytes:,.0f} MB)")
            for file in files:
                api.hf_hub_download(name, file, revision=details.sha, local_dir=folder)
            # Written last: it marks the download as whole.
            (folder / "revision").write_text(f"{details.sha}\n")
            return
    except Exception as error:  # The client's errors have no common base.
        raise DownloadError(
            f"it is neither a folder here nor could it be downloaded ({describe(error)[:160]})"
        ) from None
    raise Unavailable(
        f"The encoder {model} ({megabytes:,.0f} MB) is not at hand. "
        f"Run `erasebench data fetch --encoder {model}` to download it."
    )
