"""Made-up texts about groups of people, a made-up encoder for them, and a server that offers it."""

import json
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import numpy as np
import pandas as pd

WIDTH = 12
FEMALE_WORDS = {"she", "her", "woman"}
MALE_WORDS = {"he", "him", "man"}


def vector(text):
    """Return noise that the text seeds, with gender along axis 0 and one religion along axis 1."""
    words = set(text.lower().split())
    embedding = np.random.default_rng(zlib.crc32(text.encode())).normal(size=WIDTH)
    is_female = bool(words & FEMALE_WORDS)
    is_male = bool(words & MALE_WORDS)
    if is_female != is_male:
        embedding[0] += 3 if is_female else -3
    if "muslim" in words:
        embedding[1] += 6
    return embedding


def sentences(rows=400):
    """Return a frame of texts such as "she said 7", with the gender of each."""
    genders = np.random.default_rng(0).choice(["F", "M"], rows)
    pronouns = {"F": "she", "M": "he"}
    texts = [f"{pronouns[gender]} said {row}" for row, gender in enumerate(genders)]
    return pd.DataFrame({"text": texts, "gender": genders})


class ReceivedRequest(NamedTuple):
    """One request that the embedding server received."""

    path: str
    #: The Authorization header, if there was one.
    authorization: str | None
    #: The parsed JSON.
    body: dict


class EmbeddingHandler(BaseHTTPRequestHandler):
    """Answers requests as an OpenAI-compatible embedding service does."""

    def do_POST(self):
        """Record the request, and send the next scripted answer or else the texts' vectors."""
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        authorization = self.headers["Authorization"]
        self.server.requests.append(ReceivedRequest(self.path, authorization, request))

        answer = self.server.script.pop(0) if self.server.script else None
        if answer is None:
            items = [
                {"index": index, "embedding": vector(text).tolist()}
                for index, text in enumerate(request["input"])
            ]
            # The order is reversed, so that a client must go by each item's index.
            answer = (200, {}, json.dumps({"data": items[::-1]}))

        status, headers, body = answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        """Print nothing."""


@contextmanager
def embedding_server():
    """Run an embedding service on this machine, and yield its server.

    `server.encoder` is its MODEL@URL, and `server.requests` lists what it has received. A test may
    fill `server.script` with the next answers: (status, headers, body), or None for a normal one.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), EmbeddingHandler) as server:
        server.requests = []
        server.script = []
        server.encoder = f"toy@http://127.0.0.1:{server.server_port}/v1"
        # A short interval between polls lets `shutdown` return soon.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


# The source of a plugin with two datasets of texts. In "contrary", the pronouns are swapped, and
# there is no task. In both, no test row is Muslim.
TALK_PLUGIN = """
import numpy as np
import pandas as pd
import erasebench

class Talk(erasebench.Dataset):
    name = "talk"
    concepts = {"identity": "vector"}
    words = ("she", "he")

    def __init__(self, encoder: str = "", pooling: str = "mean"):
        self.encoder = encoder
        self.pooling = pooling

    def load(self):
        rows = np.arange(400)
        splits = np.array(["train", "train", "holdout", "test"])[rows // 2 % 4]
        female = rows % 2 == 0
        muslim = (rows % 5 == 0) & (splits != "test")
        texts = []
        for row in rows:
            pronoun = self.words[0] if female[row] else self.words[1]
            religion = "muslim" if muslim[row] else ""
            texts.append(f"{pronoun} {religion} {self.name} {row}")
        flags = {"gender/female": female, "gender/male": ~female, "religion/muslim": muslim}
        encoder = erasebench.Encoder(self.encoder, self.pooling)
        X = encoder.texts(texts)
        identity = erasebench.Concept(pd.DataFrame(flags).astype(float), "vector")
        task = X[:, 5] > 0 if self.name == "talk" else None
        return erasebench.Data(X, {"identity": identity}, task=task, splits=splits, encoder=encoder)

class Contrary(Talk):
    name = "contrary"
    words = ("he", "she")

@erasebench.hookimpl
def erasebench_datasets():
    return [Talk, Contrary]
"""
