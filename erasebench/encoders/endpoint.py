"""Embeddings from an OpenAI-compatible server that the user names, cached text by text."""

import hashlib
import json
import os
import sqlite3
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import requests

from erasebench.arrays import Array
from erasebench.downloads.download import DownloadError, require_online
from erasebench.downloads.dry_run import stop_if_dry
from erasebench.downloads.progress import progress_bar
from erasebench.downloads.retrying import retrying_session
from erasebench.errors import InputError, Unavailable
from erasebench.log import log

KEY_VARIABLE = "ERASEBENCH_API_KEY"
_BATCH_TEXTS, _BATCH_CHARACTERS = 64, 200_000
_TRIES, _RECONNECTIONS = 7, 2
_CONNECT_SECONDS, _ANSWER_SECONDS = 10, 300


def is_endpoint(model: str) -> bool:
    return "://" in model


class _Answer(NamedTuple):
    vectors: Array
    #: The model that the server says it used, or empty. Some ignore the one that was asked for.
    model: str


class Endpoint:
    """`MODEL@URL`. It holds no key: that is read from the environment for each request."""

    def __init__(self, written: str, batch_size: int | None = None) -> None:
        if batch_size is not None and not (isinstance(batch_size, int) and batch_size > 0):
            raise InputError(f"batch_size must be a whole number from 1, not {batch_size!r}.")
        self._batch_size = batch_size or _BATCH_TEXTS
        self.model, _, rest = written.rpartition("@http")
        try:
            address = urlsplit(f"http{rest}")
            is_valid = self.model and address.scheme in ("http", "https") and address.hostname
        except ValueError:
            is_valid = False
        # The name is stored with results, so it is not repeated here in case it holds a secret.
        if not is_valid or "@" in address.netloc or address.query or address.fragment:
            raise InputError(
                "Name an endpoint as MODEL@URL, such as my-model@http://localhost:8000/v1, with no "
                f"password or query in the URL. The key goes in {KEY_VARIABLE}."
            )
        self._host = str(address.hostname)
        self.url = address.geturl().rstrip("/").removesuffix("/embeddings") + "/embeddings"

    def texts(self, texts: Sequence[str], cache: Path) -> Array:
        keys = [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
        try:
            cache.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(cache, timeout=60)) as store:
                vectors = self._cached(dict(zip(keys, texts, strict=True)), store, cache)
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(
                f"The cache {cache} cannot be used ({error}). Remove it, or choose another folder "
                "with ERASEBENCH_CACHE."
            ) from None
        if len({len(each) for each in vectors.values()}) > 1:
            raise Unavailable(f"{self.url} has changed its vectors' width. Remove {cache}.")
        return np.array([np.frombuffer(vectors[key], "<f4") for key in keys], np.float32)

    def _cached(
        self, texts: dict[bytes, str], store: sqlite3.Connection, cache: Path
    ) -> dict[bytes, bytes]:
        store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        query = "SELECT key, vector FROM vectors WHERE key = ?"
        vectors = dict(row for key in texts for row in store.execute(query, (key,)))
        missing = {key: text for key, text in texts.items() if key not in vectors}
        if missing:
            stop_if_dry(f"send {len(missing):,} texts to {self._host}")
            try:
                require_online(self.url)
            except DownloadError as error:
                raise Unavailable(f"Nothing is sent to {self._host}: {error}.") from None
            log.info(f"Sending {len(missing):,} texts to {self._host}, for {self.model}")
            with progress_bar(len(missing)) as advance:
                left = deque(missing)
                while left:
                    batch = _batch(left, missing, self._batch_size)
                    if (answer := self._request([missing[key] for key in batch])) is None:
                        self._batch_size = len(batch) // 2
                        left.extendleft(reversed(batch))
                        continue
                    new = dict(zip(batch, map(bytes, answer.vectors), strict=True))
                    vectors |= new
                    with store:  # Each batch is kept at once, since it may have cost money.
                        self._require_same_model(answer.model, store, cache)
                        store.executemany("REPLACE INTO vectors VALUES (?, ?)", new.items())
                    advance(len(batch))
        return vectors

    def _require_same_model(self, served: str, store: sqlite3.Connection, cache: Path) -> None:
        """Refuse to mix the vectors of two models that were served under one name."""
        if not served:
            return
        store.execute("CREATE TABLE IF NOT EXISTS model (id INTEGER PRIMARY KEY, name TEXT)")
        store.execute("INSERT OR IGNORE INTO model VALUES (0, ?)", (served,))
        [first] = store.execute("SELECT name FROM model").fetchone()
        if served != first:
            raise Unavailable(
                f"{self.url} now answers with the model {served}, and its cached vectors are from "
                f"{first}. Serve that one again; or remove {cache}, and fit your erasers again."
            )

    def _request(self, texts: list[str]) -> _Answer | None:
        """None if the server may have refused so many."""
        key = self._key()
        with retrying_session(tries=_TRIES, reconnections=_RECONNECTIONS) as session:
            try:
                response = session.post(
                    self.url,
                    # Servers refuse an empty text.
                    json={"model": self.model, "input": [text or " " for text in texts]},
                    headers={"Authorization": f"Bearer {key}"} if key else {},
                    timeout=(_CONNECT_SECONDS, _ANSWER_SECONDS),
                    allow_redirects=False,  # Texts and key go only where the user said.
                )
            except requests.RequestException as error:
                cause = type(error).__name__
                raise Unavailable(f"{self.url} could not be reached ({cause}).") from None
        if (status := response.status_code) == 200:
            return self._answer(response.text, len(texts), key)
        if status in (400, 413, 422) and len(texts) > 1:
            return None
        if status in (401, 403):
            problem = "refused the key in" if key else "wants a key. Set"
            raise Unavailable(f"{self.url} {problem} {KEY_VARIABLE} (HTTP {status}).")
        raise Unavailable(f"{self.url} answered with HTTP {status}: {_quoted(response.text, key)}.")

    def _key(self) -> str:
        # OpenAI's own variable is not sent to anyone else.
        names = (
            [KEY_VARIABLE, "OPENAI_API_KEY"] if self._host == "api.openai.com" else [KEY_VARIABLE]
        )
        key = next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
        if not (key.isascii() and key.isprintable()):
            raise Unavailable(f"{KEY_VARIABLE} holds a character that no key has. Set it again.")
        is_local = self._host in ("localhost", "127.0.0.1", "::1")
        if key and not is_local and not self.url.startswith("https:"):
            raise Unavailable(
                f"The key is not sent unencrypted. Use https, or unset {KEY_VARIABLE}."
            )
        return key

    def _answer(self, content: str, count: int, key: str) -> _Answer:
        try:
            body = json.loads(content)
            items = body["data"]
            by_index = {item.get("index", n): item["embedding"] for n, item in enumerate(items)}
            vectors = np.array([by_index[index] for index in range(count)], "<f4")
            is_shaped = len(items) == count and vectors.ndim == 2 and vectors.size
            if is_shaped and np.isfinite(vectors).all():
                return _Answer(vectors, _quoted(str(body.get("model") or ""), key))
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise Unavailable(
            f"{self.url} did not answer with one finite vector for each of {count} texts. Is it an "
            f"OpenAI-compatible embeddings endpoint? It said: {_quoted(content, key)}"
        )


def _quoted(answer: str, key: str) -> str:
    return " ".join((answer.replace(key, "***") if key else answer).split())[:200]


def _batch(left: deque[bytes], texts: dict[bytes, str], most: int) -> list[bytes]:
    batch = [left.popleft()]
    size = len(texts[batch[0]])
    while left and len(batch) < most and (size := size + len(texts[left[0]])) <= _BATCH_CHARACTERS:
        batch.append(left.popleft())
    return batch
