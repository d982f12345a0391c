"""Download one file, so that it appears whole and checked, even if several runs want it at once."""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import requests
from filelock import FileLock

from erasebench.downloads.progress import progress_bar
from erasebench.downloads.retries import retrying_session
from erasebench.files import draft_in
from erasebench.log import log

HUB = "https://huggingface.co"
#: The largest file or model that is downloaded without being asked for.
AUTOMATIC_MEGABYTES = 100
_CONNECT_SECONDS = 10
# How long a server may send nothing before the download is given up.
_SILENCE_SECONDS = 120
# How often a request is sent to a server that answers that it is busy or broken.
_TRIES = 4
_CHUNK_BYTES = 256 * 1024


class DownloadError(Exception):
    """A download failed. The text gives the cause as a clause, for use in a longer message."""


def require_online(url: str) -> None:
    """Raise `DownloadError` if an environment variable forbids requests to this address."""
    switches = ["ERASEBENCH_OFFLINE"]
    if url.startswith(HUB):
        switches.append("HF_HUB_OFFLINE")
    for switch in switches:
        if os.environ.get(switch, "").lower() in ("1", "true", "yes", "on"):
            raise DownloadError(f"downloads are off because {switch} is set (unset it first)")


def hub_address() -> str:
    """Return the address of Hugging Face, or of the mirror that `HF_ENDPOINT` names."""
    return (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")


def _address_to_ask(url: str) -> str:
    """Return where to get a publisher's file: at its own address, or at the user's mirror.

    The mirror that `ERASEBENCH_MIRROR` names has `https://HOST/PATH` as `HOST/PATH`. Hugging Face
    has a setting of its own, which its client library follows too.
    """
    if url.startswith(f"{HUB}/"):
        return hub_address() + url.removeprefix(HUB)
    mirror = os.environ.get("ERASEBENCH_MIRROR", "").strip()
    if not mirror:
        return url
    if not mirror.lower().startswith(("http://", "https://")):
        raise DownloadError(
            "ERASEBENCH_MIRROR does not start with http:// or https:// (correct it, or name a "
            "folder of files with ERASEBENCH_DATA)"
        )
    _, _, host_and_path = url.partition("://")
    return f"{mirror.rstrip('/')}/{host_and_path}"


def download(url: str, target: Path, is_intact: Callable[[Path], bool]) -> None:
    """Download `url` to `target`, unless an intact file is there. Raise `DownloadError` on failure.

    `is_intact` checks the content at a path. A download that fails the check is discarded.
    """
    require_online(url)
    url = _address_to_ask(url)
    host = urlsplit(url).netloc.rpartition("@")[2]  # Without a mirror's user name and password.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if target.exists() and is_intact(target):  # Another run was first.
                return
            log.info(f"Downloading {target.name} from {host}")
            # The draft, a hidden temporary file, keeps the suffix, since a .gz file is recognised
            # by its suffix and unpacked for the checksum.
            with draft_in(target.parent, target.suffix) as draft:
                _stream_to_file(url, draft)
                if not is_intact(draft):
                    raise DownloadError(
                        f"the download from {host} was corrupt (wrong SHA-256) and was discarded"
                    )
                draft.replace(target)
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


def _stream_to_file(url: str, path: Path) -> None:
    """Write the content at `url` to a file as it arrives, and show a progress bar."""
    with (
        # No reconnections, so that without a network the error comes at once.
        retrying_session(tries=_TRIES, reconnections=0) as session,
        session.get(url, stream=True, timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS)) as response,
    ):
        response.raise_for_status()
        size = int(response.headers.get("content-length", 0))
        with path.open("wb") as stream, progress_bar(size or None) as advance:
            for chunk in response.iter_content(_CHUNK_BYTES):
                stream.write(chunk)
                advance(len(chunk))
