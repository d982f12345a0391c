"""Download one file: atomically, checksummed, and once even if several runs want it."""

import logging
from pathlib import Path
from urllib.parse import urlsplit

from rich.console import Console
from rich.progress import DownloadColumn, Progress

_CONNECT_SECONDS, _SILENCE_SECONDS = 10, 120


class DownloadError(Exception):
    """Why a download failed, as a clause for a longer message."""


def download(url: str, target: Path, sha256: str) -> None:
    import pooch
    import requests
    from filelock import FileLock

    pooch.get_logger().setLevel(logging.WARNING)
    host = urlsplit(url).netloc
    console = Console(stderr=True)
    console.print(f"Downloading {target.name} from {host}", markup=False, highlight=False)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"), progress:
            downloader = pooch.HTTPDownloader(
                progressbar=_Bar(progress),
                chunk_size=1 << 18,
                timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS),
            )
            pooch.retrieve(url, f"sha256:{sha256}", target.name, target.parent, None, downloader)
    except requests.HTTPError as error:
        status = "an error" if error.response is None else f"HTTP {error.response.status_code}"
        raise DownloadError(f"{host} answered with {status}") from None
    except requests.exceptions.SSLError:
        raise DownloadError(f"the TLS certificate of {host} could not be verified") from None
    except (requests.ConnectionError, requests.Timeout):
        raise DownloadError(f"{host} could not be reached (no network?)") from None
    except requests.RequestException as error:
        raise DownloadError(
            f"the download from {host} broke off ({type(error).__name__})"
        ) from None
    except OSError as error:
        raise DownloadError(
            f"it cannot be saved in {target.parent} ({error.strerror or error}); "
            "ERASEBENCH_CACHE chooses another folder"
        ) from None
    except ValueError:  # How pooch reports a wrong checksum.
        raise DownloadError(
            f"the download from {host} was corrupt (wrong SHA-256) and was discarded"
        ) from None


class _Bar:
    """The part of tqdm's interface that pooch calls, on a rich progress bar."""

    def __init__(self, progress: Progress) -> None:
        self.total = 0
        self._progress = progress
        self._task = progress.add_task("", total=None)

    def update(self, size: int) -> None:
        self._progress.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop_task(self._task)
