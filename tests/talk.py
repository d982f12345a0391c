"""Made-up texts about groups, and a server that embeds them."""

import json
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

WIDTH = 12
FEMALE, MALE = {"she", "her", "woman"}, {"he", "him", "man"}


def vector(text):
    """Noise from the text, with gender along the first axis and one religion along the second."""
    words = set(text.lower().split())
    made = np.random.default_rng(zlib.crc32(text.encode())).normal(size=WIDTH)
    made[0] += 3 * (bool(words & FEMALE) - bool(words & MALE))
    made[1] += 6 * ("muslim" in words)
    return made


def sentences(rows=400):
    rng = np.random.default_rng(0)
    gender = rng.choice(["F", "M"], rows)
    texts = [f"{'she' if each == 'F' else 'he'} said {row}" for row, each in enumerate(gender)]
    return pd.DataFrame({"text": texts, "gender": gender})


@contextmanager
def embedding_server():
    """Answers with `server.script` first, as (status, headers, body), and then with vectors."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], asked))
            items = [
                {"index": index, "embedding": vector(text).tolist()}
                for index, text in enumerate(asked["input"])
            ]
            scripted = server.script.pop(0) if server.script else None
            status, headers, body = scripted or (200, {}, json.dumps({"data": items[::-1]}))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script = [], []
        server.encoder = f"toy@http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


TALK_PLUGIN = """
import numpy as np, pandas as pd
import erasebench

class Talk(erasebench.Dataset):
    name = "talk"
    concepts = {"identity": "vector"}
    words = ("she", "he")

    def __init__(self, encoder: str = "", pooling: str = "mean"):
        self.encoder, self.pooling = encoder, pooling

    def load(self):
        rows = np.arange(400)
        splits = np.array(["train", "train", "holdout", "test"])[rows // 2 % 4]
        female, muslim = rows % 2 == 0, (rows % 5 == 0) & (splits != "test")
        texts = [f"{self.words[1 - f]} {'muslim' * m} {self.name} {r}"
                 for r, f, m in zip(rows, female.tolist(), muslim.tolist())]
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
