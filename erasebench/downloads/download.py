"""Download one file: atomically, checked, and once even if several runs want it."""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import requests
from filelock import FileLock

from erasebench.downloads.progress import progress_bar
from erasebench.downloads.retrying import retrying_session
from erasebench.files import draft_in
from erasebench.log import log

HUB = "https://huggingface.co"
AUTOMATIC_MEGABYTES = 100
_CONNECT_SECONDS, _SILENCE_SECONDS = 10, 120
_TRIES = 4


class DownloadError(Exception):
    """Why a download failed, as a clause for a longer message."""


def require_online(url: str) -> None:
    for switch in ("ERASEBENCH_OFFLINE", *(["HF_HUB_OFFLINE"] if url.startswith(HUB) else [])):
        if os.environ.get(switch, "").lower() in ("1", "true", "yes", "on"):
            raise DownloadError(f"downloads are off because {switch} is set (unset it first)")


def hub_address() -> str:
    """Hugging Face, or the mirror that its users may have set."""
    return (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")


def download(url: str, target: Path, is_intact: Callable[[Path], bool]) -> None:
    require_online(url)
    if url.startswith(f"{HUB}/"):
        url = hub_address() + url.removeprefix(HUB)
    host = urlsplit(url).netloc
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if target.exists() and is_intact(target):  # Another run was first.
                return
            log.info(f"Downloading {target.name} from {host}")
            # The suffix says how the checksum is taken.
            with draft_in(target.parent, target.suffix) as partial:
                _stream(url, partial)
                if not is_intact(partial):
                    raise DownloadError(
                        f"the download from {host} was corrupt (wrong SHA-256) and was discarded"
                    )
                partial.replace(target)
    except requests.HTTPError as error:
        status = "an error" if error.response is None else f"HTTP {error.response.status_code}"
        raise DownloadError(f"{host} answered with {status}") from None
    except requests.exceptions.SSLError:
        raise DownloadError(f"the TLS certificate of {host} could not be verified") from None
    except (requests.ConnectionError, requests.Timeout):
        raise DownloadError(f"{host} could not be reached (no network?)") from None
    except requests.RequestException as error:
        cause = type(error).__name__
        raise DownloadError(f"the download from {host} broke off ({cause})") from None
    except OSError as error:
        raise DownloadError(
            f"it cannot be saved in {target.parent} ({error.strerror or error}); "
            "ERASEBENCH_CACHE chooses another folder"
        ) from None


def _stream(url: str, path: Path) -> None:
    with (
        # Without a network, the error must come at once.
        retrying_session(tries=_TRIES, reconnections=0) as session,
        session.get(url, stream=True, timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS)) as response,
    ):
        response.raise_for_status()
        size = int(response.headers.get("content-length", 0))
        with path.open("wb") as stream, progress_bar(size or None) as advance:
            for chunk in response.iter_content(1 << 18):
                advance(stream.write(chunk))
