"""Find the files of a Hugging Face model: in a local folder, or as a download in the cache.

A sentence-transformers model has *modules* beside its transformer, such as a pooling step and a
dense layer. Its `modules.json` lists them, and each has a numbered folder.
"""

import hashlib
import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote

from erasebench.downloads import download
from erasebench.downloads.data_file import sha256_of
from erasebench.downloads.dry_run import stop_if_dry
from erasebench.downloads.folders import abbreviate_home, cache_folder
from erasebench.errors import Unavailable, describe, needs_extra
from erasebench.log import log

# The files that decide a model's vectors. Only the first weight format found is used.
_WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")
_CONFIG_PATTERNS = ("config.json", "preprocessor_config.json", "*.index.json", "tokenizer*.json")
_VOCABULARY_PATTERNS = ("*_tokens*.json", "vocab.*", "merges.txt", "*.model")
_MODULE_PATTERNS = ("modules.json", "sentence_*config.json", "config_sentence_*.json", "[0-9]_*/*")
# An empty file that is written last, and so marks a download as whole.
_COMPLETE_MARKER = ".with-modules"
_HUB_TIMEOUT_SECONDS = 20
_LIBRARIES = ("transformers", "huggingface_hub", "sentence_transformers")


def model_folder(model: str, *, any_size: bool = False, with_modules: bool = False) -> Path:
    """Return the folder with a model's files, and download them first if need be.

    Args:
        model: a local folder, an id on the Hugging Face Hub, or `id@revision`.
        any_size: whether to download a model that is too large to be fetched without asking.
        with_modules: whether a local folder may have a `modules.json` in place of a `config.json`.
    """
    local_folder = Path(model).expanduser()
    if local_folder.is_dir():
        if not (_has_config(local_folder) or (with_modules and has_modules(local_folder))):
            raise Unavailable(f"{model} has no config.json. Save a model there with transformers.")
        return local_folder

    folder = _folder_in_cache(model)
    # The Hub's client keeps its notes in .cache, so a folder without that was filled by hand.
    was_filled_by_hand = _has_config(folder) and not (folder / ".cache").exists()
    if was_filled_by_hand or (folder / _COMPLETE_MARKER).is_file():
        return folder
    stop_if_dry(f"look for the encoder {model} online")
    try:
        _download_model(model, folder, any_size=any_size)
    except download.DownloadError as error:
        raise Unavailable(
            f"The encoder {model} is not at hand, and {error}. Run `erasebench data fetch "
            f"--encoder {model}` to try again, or {_manual_instructions(model, folder)}."
        ) from None
    return folder


def is_at_hand(model: str) -> bool:
    """Return whether the model's `config.json` is on disk, in a local folder or in the cache."""
    return _has_config(Path(model).expanduser()) or _has_config(_folder_in_cache(model))


def has_modules(folder: Path) -> bool:
    """Return whether the folder holds a sentence-transformers model."""
    return (folder / "modules.json").is_file()


def model_checksum(folder: Path, *, with_modules: bool = False) -> str:
    """Return one checksum of the files that decide the model's vectors.

    It is the same for a local copy and for a download. `with_modules` adds the modules' files.
    """
    names = _transformer_files(sorted(path.name for path in folder.iterdir() if path.is_file()))
    if with_modules:
        paths = [*folder.glob("*"), *folder.glob("*/*")]
        relative_paths = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
        names += _module_files(sorted(relative_paths))
    checksums = [sha256_of(folder / name) for name in names]
    return hashlib.sha256("".join(checksums).encode()).hexdigest()


def needs_encoders() -> AbstractContextManager[None]:
    """Turn an ImportError within the block into advice to install the extra `encoders`."""
    alternative = ", or give the dataset ready-made vectors with embeddings=FILE"
    return needs_extra("encoders", "Encoders need", alternative)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Silence the Hugging Face libraries within the block, apart from their errors.

    They report on tokens, unused weights and renamed classes, none of which matters here.
    """
    loggers = [logging.getLogger(name) for name in _LIBRARIES]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="|".join(_LIBRARIES))
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _has_config(folder: Path) -> bool:
    """Return whether the folder has the `config.json` of a `transformers` model."""
    return (folder / "config.json").is_file()


def _folder_in_cache(model: str) -> Path:
    """Return the folder in the cache where a download of the model belongs."""
    return cache_folder() / "encoders" / quote(model, safe="")


def _transformer_files(names: list[str]) -> list[str]:
    """Pick a transformer's weights, and then its settings and vocabulary, from a folder's files."""
    weights = []
    for pattern in _WEIGHT_PATTERNS:
        weights = _matching(names, [pattern])
        if weights:
            break
    return weights + _matching(names, _CONFIG_PATTERNS + _VOCABULARY_PATTERNS)


def _module_files(paths: list[str]) -> list[str]:
    """Pick the settings and the modules of sentence-transformers from a model's relative paths.

    If a module has its weights in both formats, only the safetensors file is picked.
    """
    candidates = _matching(paths, _MODULE_PATTERNS)
    picked = []
    for path in candidates:
        as_safetensors = path.replace("pytorch_model.bin", "model.safetensors")
        is_duplicate = as_safetensors != path and as_safetensors in candidates
        if not is_duplicate:
            picked.append(path)
    return picked


def _matching(names: list[str], patterns: Iterable[str]) -> list[str]:
    """Return the names that match any of the shell patterns, in their order."""
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


def _download_model(model: str, folder: Path, *, any_size: bool) -> None:
    """Download the files that decide the model's vectors from the Hub into the folder.

    Raise `DownloadError` if that fails, and `Unavailable` if the model is too large to be fetched
    without asking and `any_size` is not set.
    """
    download.require_online(download.HUB)
    with needs_encoders():
        import huggingface_hub as hub
        from huggingface_hub.utils.tqdm import disable_progress_bars
    name, _, revision = model.partition("@")
    api = hub.HfApi(download.hub_address())

    with _hub_errors_as_download_errors():
        with quiet_libraries():
            info = api.model_info(name, revision=revision or None, timeout=_HUB_TIMEOUT_SECONDS)
            entries = list(api.list_repo_tree(name, revision=info.sha, recursive=True))
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, hub.RepoFile)}
        top_level_names = sorted(path for path in sizes if "/" not in path)
        files = _transformer_files(top_level_names) + _module_files(list(sizes))
        megabytes = sum(sizes[file] for file in files) / 1e6
    if megabytes > download.AUTOMATIC_MEGABYTES and not any_size:
        raise Unavailable(
            f"The encoder {model} ({megabytes:,.0f} MB) is not at hand. "
            f"Run `erasebench data fetch --encoder {model}` to download it, or "
            f"{_manual_instructions(model, folder)}."
        )

    log.info(f"Downloading the encoder {model} ({megabytes:,.0f} MB)")
    with _hub_errors_as_download_errors():
        disable_progress_bars()
        with quiet_libraries():
            api.snapshot_download(name, revision=info.sha, allow_patterns=files, local_dir=folder)
        # Without a connection the client raises nothing, so make sure that every file has come.
        for file in files:
            (folder / file).stat()
        (folder / "revision").write_text(f"{info.sha}\n")
        (folder / _COMPLETE_MARKER).touch()


@contextmanager
def _hub_errors_as_download_errors() -> Iterator[None]:
    """Turn any error within the block into a `DownloadError`. The Hub's errors share no base."""
    try:
        yield
    except Exception as error:
        raise download.DownloadError(
            f"it is neither a folder here nor could it be downloaded ({describe(error)[:160]})"
        ) from None


def _manual_instructions(model: str, folder: Path) -> str:
    """Return a clause that tells the user how to download the model by hand."""
    address = f"{download.HUB}/{model.replace('@', '/tree/')}"
    return f"get its files from {address} and save them in {abbreviate_home(folder)}"
