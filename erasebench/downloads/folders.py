"""The two folders in which raw files are looked for: the user's own, and the cache."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from erasebench.errors import InputError


def data_folder() -> Path | None:
    """Return the user's own folder of raw files, or None. Nothing is ever written there."""
    setting = os.environ.get("ERASEBENCH_DATA")
    if not setting:
        return None
    folder = Path(setting).expanduser()
    if not folder.is_dir():
        raise InputError(
            f"ERASEBENCH_DATA is {setting}, which is not a folder. Correct it, or unset it."
        )
    return folder


def cache_folder() -> Path:
    """Return the folder for downloads and embeddings: `ERASEBENCH_CACHE`, or the system's cache."""
    setting = os.environ.get("ERASEBENCH_CACHE")
    return Path(setting).expanduser() if setting else user_cache_path("erasebench")


def abbreviate_home(path: Path) -> str:
    """Return the absolute path for a message, on POSIX with "~" in place of the home folder.

    Results store their messages, and a user's name should not travel with them.
    """
    path = path.absolute()
    if os.name == "posix" and path.is_relative_to(Path.home()):
        return str("~" / path.relative_to(Path.home()))
    return str(path)
