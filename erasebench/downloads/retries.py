"""HTTP sessions that wait and try again while a server is busy."""

import re

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

_LONGEST_WAIT_SECONDS = 120


class _LenientRetry(Retry):
    """A retry policy that accepts any `Retry-After` header.

    urllib3's own policy raises for a header that is neither whole seconds nor a date.
    """

    def parse_retry_after(self, retry_after: str) -> float:
        """Return how many seconds the header asks us to wait, or 0 if it cannot be read."""
        if re.fullmatch(r"\d*\.\d+", retry_after.strip()):
            return min(float(retry_after), _LONGEST_WAIT_SECONDS)
        try:
            return super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0  # The usual growing wait then applies.


def retrying_session(*, tries: int, reconnections: int) -> requests.Session:
    """Return a session that sends a request up to `tries` times after HTTP 429 or 5xx.

    A connection that fails is tried again `reconnections` times.
    """
    retry = _LenientRetry(
        total=tries - 1,
        connect=reconnections,
        read=reconnections,
        other=reconnections,
        allowed_methods=None,  # Every method is tried again, including POST.
        status_forcelist=(429, *range(500, 600)),
        backoff_factor=1,
        retry_after_max=_LONGEST_WAIT_SECONDS,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    return session
