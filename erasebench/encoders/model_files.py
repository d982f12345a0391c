"""The files of a Hugging Face model: a local folder, or a download kept in the cache."""

import hashlib
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from urllib.parse import quote

from erasebench.downloads import download
from erasebench.downloads.data_file import sha256_of
from erasebench.downloads.dry_run import stop_if_dry
from erasebench.downloads.folders import cache_folder, shortened
from erasebench.errors import Unavailable, describe, needs_extra
from erasebench.log import log

_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # The first that the model has.
_SETTINGS = ("config.json", "preprocessor_config.json", "*.index.json", "tokenizer*.json")
_VOCABULARY = ("*_tokens*.json", "vocab.*", "merges.txt", "*.model")
_READY_MADE = ", or give the dataset ready-made vectors with embeddings=FILE"
needs_encoders = partial(needs_extra, "encoders", "Encoders need", _READY_MADE)


def model_folder(model: str, *, any_size: bool = False) -> Path:
    """The folder of `model`: a path, a Hub id, or `id@revision`."""
    local = Path(model).expanduser()
    if local.is_dir():
        if not (local / "config.json").is_file():
            raise Unavailable(f"{model} has no config.json. Save a model there with transformers.")
        return local
    folder = cache_folder() / "encoders" / quote(model, safe="")
    # The hub's client keeps its notes in .cache, so a folder without that was filled by hand.
    is_by_hand = (folder / "config.json").is_file() and not (folder / ".cache").exists()
    if not (is_by_hand or (folder / "revision").is_file()):
        stop_if_dry(f"look for the encoder {model} online")
        try:
            _download(model, folder, any_size)
        except download.DownloadError as error:
            raise Unavailable(
                f"The encoder {model} is not at hand, and {error}. Run `erasebench data fetch "
                f"--encoder {model}` to try again, or {_by_hand(model, folder)}."
            ) from None
    return folder


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """They report on tokens, unused weights and renamed classes, none of which matters here."""
    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="transformers|huggingface_hub")
            yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


def model_checksum(folder: Path) -> str:
    """Of the files that decide the vectors. It is the same for a local copy and a download."""
    names = _needed(sorted(path.name for path in folder.iterdir() if path.is_file()))
    return hashlib.sha256("".join(sha256_of(folder / name) for name in names).encode()).hexdigest()


def _needed(names: list[str]) -> list[str]:
    weights = ([name for name in names if fnmatch(name, pattern)] for pattern in _WEIGHTS)
    settings = [name for name in names if any(fnmatch(name, e) for e in _SETTINGS + _VOCABULARY)]
    return next(filter(None, weights), []) + settings


def _download(model: str, folder: Path, any_size: bool) -> None:
    download.require_online(download.HUB)
    with needs_encoders():
        import huggingface_hub as hub
        from huggingface_hub.utils.tqdm import disable_progress_bars
    name, _, revision = model.partition("@")
    api = hub.HfApi(download.hub_address())
    try:
        with quiet_libraries():
            commit = api.model_info(name, revision=revision or None, timeout=20).sha
            tree = [*api.list_repo_tree(name, revision=commit)]
        sizes = {each.path: each.size for each in tree if isinstance(each, hub.RepoFile)}
        files = _needed(sorted(sizes))
        megabytes = sum(sizes[file] for file in files) / 1e6
        if megabytes <= download.AUTOMATIC_MEGABYTES or any_size:
            log.info(f"Downloading the encoder {model} ({megabytes:,.0f} MB)")
            disable_progress_bars()
            with quiet_libraries():
                api.snapshot_download(name, revision=commit, allow_patterns=files, local_dir=folder)
            for file in files:  # Without a connection it returns whatever the folder has.
                (folder / file).stat()
            # Written last: it marks the download as whole.
            (folder / "revision").write_text(f"{commit}\n")
            return
    except Exception as error:  # The client's errors have no common base.
        raise download.DownloadError(
            f"it is neither a folder here nor could it be downloaded ({describe(error)[:160]})"
        ) from None
    raise Unavailable(
        f"The encoder {model} ({megabytes:,.0f} MB) is not at hand. "
        f"Run `erasebench data fetch --encoder {model}` to download it, or "
        f"{_by_hand(model, folder)}."
    )


def _by_hand(model: str, folder: Path) -> str:
    address = f"{download.HUB}/{model.replace('@', '/tree/')}"
    return f"get its files from {address} and save them in {shortened(folder)}"
