"""The addresses of the project's code and manual, which only whoever serves the site knows."""

import os
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from erasebench.errors import InputError

_REPOSITORY = "ERASEBENCH_REPOSITORY"
_MANUAL = "ERASEBENCH_MANUAL"


@dataclass(frozen=True)
class Addresses:
    """Where the site's links to the code and the manual lead. An empty address gets no link."""

    #: A full address, without a slash at its end.
    repository: str = ""
    #: The manual's folder, relative to the site's, with a slash at its end.
    manual: str = ""

    @classmethod
    def from_environment(cls) -> Self:
        """Read both addresses from their environment variables. Refuse any that is of no use."""
        repository = os.environ.get(_REPOSITORY, "").strip().rstrip("/")
        if repository and not repository.startswith(("https://", "http://")):
            raise InputError(
                f"{_REPOSITORY} must be a full address, such as https://HOST/OWNER/NAME, and not "
                f"'{repository}'."
            )
        manual = os.environ.get(_MANUAL, "").strip().rstrip("/")
        if manual.startswith("/") or urlsplit(manual).scheme:
            raise InputError(
                f"{_MANUAL} must be a folder relative to the site's, such as manual/, and not "
                f"'{manual}'."
            )
        return cls(repository, f"{manual}/" if manual else "")
