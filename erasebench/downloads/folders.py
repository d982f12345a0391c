"""Where raw files are looked for and kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from erasebench.errors import InputError


def data_folder() -> Path | None:
    """The user's own raw files. Nothing is ever written there."""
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
    setting = os.environ.get("ERASEBENCH_CACHE")
    return Path(setting).expanduser() if setting else user_cache_path("erasebench")


def shortened(path: Path) -> str:
    """Results store their messages, and a user's name should not travel with them."""
    path = path.absolute()
    is_home = os.name == "posix" and path.is_relative_to(Path.home())
    return str("~" / path.relative_to(Path.home()) if is_home else path)
