"""Get embeddings from an OpenAI-compatible server that the user names.

Requests may cost money, so each text's vector is cached in an SQLite database as soon as it comes.
"""

import hashlib
import json
import os
import sqlite3
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

import numpy as np
import requests

from erasebench.arrays import Array
from erasebench.downloads.download import DownloadError, require_online
from erasebench.downloads.dry_run import stop_if_dry
from erasebench.downloads.progress import progress_bar
from erasebench.downloads.retries import retrying_session
from erasebench.errors import InputError, Unavailable
from erasebench.log import log

KEY_VARIABLE = "ERASEBENCH_API_KEY"
_DEFAULT_BATCH_TEXTS = 64
_MOST_BATCH_CHARACTERS = 200_000
# How often a request is sent to a busy server, and how often a failed connection is tried again.
_TRIES = 7
_RECONNECTIONS = 2
_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 300
# The most characters of a server's answer that a message repeats.
_MOST_QUOTED_CHARACTERS = 200
# The cache holds each vector as little-endian float32.
_STORED_DTYPE = "<f4"
# With these statuses, a server may mean that a request has too many texts.
_MAYBE_TOO_LARGE = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


def is_endpoint(model: str) -> bool:
    """Return whether an encoder's name stands for a server, as in `MODEL@URL`."""
    return "://" in model


class _Answer(NamedTuple):
    """A server's answer to one request."""

    vectors: Array
    #: The model that the server says it used, or empty. Some ignore the one that was asked for.
    served_model: str


class Endpoint:
    """An embeddings server and one of its models, named as `MODEL@URL`.

    The object holds no API key. That is read from the environment for each request.
    """

    def __init__(self, name: str, batch_size: int | None = None) -> None:
        if batch_size is not None and not (isinstance(batch_size, int) and batch_size > 0):
            raise InputError(f"batch_size must be a whole number from 1, not {batch_size!r}.")
        self._batch_size = batch_size or _DEFAULT_BATCH_TEXTS
        self.model, address = _parse_name(name)
        self._host = str(address.hostname)
        self.url = address.geturl().rstrip("/").removesuffix("/embeddings") + "/embeddings"

    def encode_texts(self, texts: Sequence[str], cache_path: Path) -> Array:
        """Return one vector for each text. Only those that the cache lacks are sent."""
        digests = [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
        texts_by_digest = dict(zip(digests, texts, strict=True))
        try:
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(cache_path, timeout=60)) as database:
                vectors = _read_cached_vectors(database, list(texts_by_digest))
                missing = {
                    digest: text
                    for digest, text in texts_by_digest.items()
                    if digest not in vectors
                }
                if missing:
                    vectors |= self._request_and_cache(missing, database, cache_path)
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(
                f"The cache {cache_path} cannot be used ({error}). Remove it, or choose another "
                "folder with ERASEBENCH_CACHE."
            ) from None
        if len({len(vector) for vector in vectors.values()}) > 1:
            raise Unavailable(f"{self.url} has changed its vectors' width. Remove {cache_path}.")
        rows = [np.frombuffer(vectors[digest], _STORED_DTYPE) for digest in digests]
        return np.array(rows, np.float32)

    def _request_and_cache(
        self, texts: dict[bytes, str], database: sqlite3.Connection, cache_path: Path
    ) -> dict[bytes, bytes]:
        """Send texts, given by their digests, in batches. Return each vector's bytes by digest."""
        stop_if_dry(f"send {len(texts):,} texts to {self._host}")
        try:
            require_online(self.url)
        except DownloadError as error:
            raise Unavailable(f"Nothing is sent to {self._host}: {error}.") from None
        log.info(f"Sending {len(texts):,} texts to {self._host}, for {self.model}")

        vectors: dict[bytes, bytes] = {}
        queue = deque(texts)
        with progress_bar(len(texts)) as advance:
            while queue:
                batch = _take_batch(queue, texts, self._batch_size)
                answer = self._request([texts[digest] for digest in batch])
                if answer is None:  # Put the batch back, and go on with batches of half its size.
                    self._batch_size = len(batch) // 2
                    queue.extendleft(reversed(batch))
                    continue
                new_vectors = dict(zip(batch, map(bytes, answer.vectors), strict=True))
                with database:  # This commits the batch at once.
                    self._require_same_model(answer.served_model, database, cache_path)
                    database.executemany("REPLACE INTO vectors VALUES (?, ?)", new_vectors.items())
                vectors |= new_vectors
                advance(len(batch))
        return vectors

    def _require_same_model(
        self, served_model: str, database: sqlite3.Connection, cache_path: Path
    ) -> None:
        """Refuse to mix the vectors of two models that were served under one name."""
        if not served_model:
            return
        database.execute("CREATE TABLE IF NOT EXISTS model (id INTEGER PRIMARY KEY, name TEXT)")
        database.execute("INSERT OR IGNORE INTO model VALUES (0, ?)", (served_model,))
        [cached_model] = database.execute("SELECT name FROM model").fetchone()
        if served_model != cached_model:
            raise Unavailable(
                f"{self.url} now answers with the model {served_model}, and its cached vectors are "
                f"from {cached_model}. Serve that one again; or remove {cache_path}, and fit your "
                "erasers again."
            )

    def _request(self, texts: list[str]) -> _Answer | None:
        """Send one request. Return None if it was refused, perhaps for having too many texts."""
        api_key = self._read_api_key()
        with retrying_session(tries=_TRIES, reconnections=_RECONNECTIONS) as session:
            try:
                response = session.post(
                    self.url,
                    # Servers refuse an empty text.
                    json={"model": self.model, "input": [text or " " for text in texts]},
                    headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
                    timeout=(_CONNECT_SECONDS, _ANSWER_SECONDS),
                    allow_redirects=False,  # The texts and the key go only where the user said.
                )
            except requests.RequestException as error:
                cause = type(error).__name__
                raise Unavailable(f"{self.url} could not be reached ({cause}).") from None

        status = response.status_code
        if status == HTTPStatus.OK:
            return self._parse_answer(response.text, len(texts), api_key)
        if status in _MAYBE_TOO_LARGE and len(texts) > 1:
            return None
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            if api_key:
                raise Unavailable(f"{self.url} refused the key in {KEY_VARIABLE} (HTTP {status}).")
            raise Unavailable(f"{self.url} wants a key. Set {KEY_VARIABLE} (HTTP {status}).")
        quotation = _quote_safely(response.text, api_key)
        raise Unavailable(f"{self.url} answered with HTTP {status}: {quotation}.")

    def _read_api_key(self) -> str:
        """Return the API key from the environment, or "". Raise if it cannot be sent safely."""
        api_key = os.environ.get(KEY_VARIABLE, "").strip()
        if not api_key and self._host == "api.openai.com":  # No other host gets OpenAI's key.
            api_key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise Unavailable(f"{KEY_VARIABLE} holds a character that no key has. Set it again.")
        is_local = self._host in ("localhost", "127.0.0.1", "::1")
        if api_key and not is_local and not self.url.startswith("https:"):
            raise Unavailable(
                f"The key is not sent unencrypted. Use https, or unset {KEY_VARIABLE}."
            )
        return api_key

    def _parse_answer(self, content: str, n_texts: int, api_key: str) -> _Answer:
        """Read the JSON of a successful request. Raise unless each text has a finite vector."""
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # It may be malformed.
            body = json.loads(content)
            items = body["data"]
            embeddings = {
                item.get("index", position): item["embedding"]
                for position, item in enumerate(items)
            }
            vectors = np.array([embeddings[index] for index in range(n_texts)], _STORED_DTYPE)
            has_right_shape = len(items) == n_texts and vectors.ndim == 2 and vectors.size > 0
            if has_right_shape and np.isfinite(vectors).all():
                return _Answer(vectors, _quote_safely(str(body.get("model") or ""), api_key))
        raise Unavailable(
            f"{self.url} did not answer with one finite vector for each of {n_texts} texts. Is it "
            f"an OpenAI-compatible embeddings endpoint? It said: {_quote_safely(content, api_key)}"
        )


def _parse_name(name: str) -> tuple[str, SplitResult]:
    """Split `MODEL@URL` into the model and the address. Raise if the URL could hold a secret.

    The name is stored with results, so it must have no password or query. Error messages are stored
    too, so the error does not repeat the name.
    """
    model, _, after_http = name.rpartition("@http")
    with suppress(ValueError):
        address = urlsplit(f"http{after_http}")
        is_complete = model and address.scheme in ("http", "https") and address.hostname
        may_hold_secret = "@" in address.netloc or address.query or address.fragment
        if is_complete and not may_hold_secret:
            return model, address
    raise InputError(
        "Name an endpoint as MODEL@URL, such as my-model@http://localhost:8000/v1, with no "
        f"password or query in the URL. The key goes in {KEY_VARIABLE}."
    )


def _read_cached_vectors(database: sqlite3.Connection, digests: list[bytes]) -> dict[bytes, bytes]:
    """Return the bytes of the cached vector for each of these texts' digests that has one."""
    database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    vectors: dict[bytes, bytes] = {}
    for digest in digests:
        vectors.update(database.execute("SELECT key, vector FROM vectors WHERE key = ?", (digest,)))
    return vectors


def _take_batch(queue: deque[bytes], texts: dict[bytes, str], most_texts: int) -> list[bytes]:
    """Take as many digests off the queue as fit into one request, and at least one."""
    batch = [queue.popleft()]
    n_characters = len(texts[batch[0]])
    while queue and len(batch) < most_texts:
        n_characters += len(texts[queue[0]])
        if n_characters > _MOST_BATCH_CHARACTERS:
            break
        batch.append(queue.popleft())
    return batch


def _quote_safely(text: str, api_key: str) -> str:
    """Return the start of a server's text on one line, with the API key blanked out."""
    if api_key:
        text = text.replace(api_key, "***")
    return " ".join(text.split())[:_MOST_QUOTED_CHARACTERS]
