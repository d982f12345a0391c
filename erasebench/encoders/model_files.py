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
_MODULES = ("modules.json", "sentence_*config.json", "config_sentence_*.json", "[0-9]_*/*")
_COMPLETE = ".with-modules"
_READY_MADE = ", or give the dataset ready-made vectors with embeddings=FILE"
_LIBRARIES = ("transformers", "huggingface_hub", "sentence_transformers")
needs_encoders = partial(needs_extra, "encoders", "Encoders need", _READY_MADE)


def model_folder(model: str, *, any_size: bool = False, with_modules: bool = False) -> Path:
    """The folder of `model`: a path, a Hub id, or `id@revision`."""
    local = Path(model).expanduser()
    if local.is_dir():
        if not ((local / "config.json").is_file() or (with_modules and has_modules(local))):
            raise Unavailable(f"{model} has no config.json. Save a model there with transformers.")
        return local
    folder = _cached_folder(model)
    # The hub's client keeps its notes in .cache, so a folder without that was filled by hand.
    is_by_hand = (folder / "config.json").is_file() and not (folder / ".cache").exists()
    if not (is_by_hand or (folder / _COMPLETE).is_file()):
        stop_if_dry(f"look for the encoder {model} online")
        try:
            _download(model, folder, any_size)
        except download.DownloadError as error:
            raise Unavailable(
                f"The encoder {model} is not at hand, and {error}. Run `erasebench data fetch "
                f"--encoder {model}` to try again, or {_by_hand(model, folder)}."
            ) from None
    return folder


def is_at_hand(model: str) -> bool:
    folders = Path(model).expanduser(), _cached_folder(model)
    return any((folder / "config.json").is_file() for folder in folders)


def _cached_folder(model: str) -> Path:
    return cache_folder() / "encoders" / quote(model, safe="")


def has_modules(folder: Path) -> bool:
    return (folder / "modules.json").is_file()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """They report on tokens, unused weights and renamed classes, none of which matters here."""
    loggers = [logging.getLogger(name) for name in _LIBRARIES]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="|".join(_LIBRARIES))
            yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


def model_checksum(folder: Path, *, with_modules: bool = False) -> str:
    """Of the files that decide the vectors. It is the same for a local copy and a download."""
    names = _needed(sorted(path.name for path in folder.iterdir() if path.is_file()))
    if with_modules:
        paths = (*folder.glob("*"), *folder.glob("*/*"))
        names += _of_modules(sorted(e.relative_to(folder).as_posix() for e in paths if e.is_file()))
    return hashlib.sha256("".join(sha256_of(folder / name) for name in names).encode()).hexdigest()


def _needed(names: list[str]) -> list[str]:
    weights = ([name for name in names if fnmatch(name, pattern)] for pattern in _WEIGHTS)
    settings = [name for name in names if any(fnmatch(name, e) for e in _SETTINGS + _VOCABULARY)]
    return next(filter(None, weights), []) + settings


def _of_modules(paths: list[str]) -> list[str]:
    """Those of sentence-transformers: its settings, and a numbered folder for each module."""
    found = [path for path in paths if any(fnmatch(path, each) for each in _MODULES)]
    # A module may have its weights twice.
    return [
        e
        for e in found
        if e.replace("pytorch_model.bin", "model.safetensors") not in {*found} - {e}
    ]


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
            tree = [*api.list_repo_tree(name, revision=commit, recursive=True)]
        sizes = {each.path: each.size for each in tree if isinstance(each, hub.RepoFile)}
        files = _needed(sorted(path for path in sizes if "/" not in path)) + _of_modules([*sizes])
        megabytes = sum(sizes[file] for file in files) / 1e6
        if megabytes <= download.AUTOMATIC_MEGABYTES or any_size:
            log.info(f"Downloading the encoder {model} ({megabytes:,.0f} MB)")
            disable_progress_bars()
            with quiet_libraries():
                api.snapshot_download(name, revision=commit, allow_patterns=files, local_dir=folder)
            for file in files:  # Without a connection it returns whatever the folder has.
                (folder / file).stat()
            (folder / "revision").write_text(f"{commit}\n")
            (folder / _COMPLETE).touch()  # Written last: it marks the download as whole.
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
