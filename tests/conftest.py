"""The fixtures that all tests share, and the order in which the tests run.

Every test starts offline, in an empty working folder, with an empty cache. Most tests write their
inputs there with `write`, and call the command line in their own process with `cli` or `toy_run`.
"""

import functools
import gc
import inspect
import json
import os
import re
import shutil
import sys
import textwrap
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import torch
import transformers
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from erasebench.cli.main import main
from people import FAST_SUITE, people
from talk import embedding_server
from toys import ODD, RANKED_SUITE, TOY_PLUGIN, TOY_SUITE, eraser_plugin

LONGEST_FILES = ("test_published.py", "test_types.py")
FILES_THAT_START_PROCESSES = ("test_cluster.py", "test_workers.py", "test_packs.py")
# In other files, a test starts processes if its source matches this.
STARTS_PROCESSES = re.compile(r'--jobs(?!=0)|"verify"|Forked')

# Defaults for the command line, which keep cells in the test's own process.
NO_WORKERS = {command: {"jobs": 0} for command in ("run", "tune", "study")}


def pytest_configure():
    """Make the data folder's path absolute, since tests and fixtures change the working folder."""
    data_folder = os.environ.get("ERASEBENCH_DATA")
    if data_folder:
        os.environ["ERASEBENCH_DATA"] = str(Path(data_folder).resolve())


def pytest_collection_modifyitems(items):
    """Run the longest tests first, so that no core waits for them at the end.

    Then come the tests that start processes, side by side so that they share one fork server.
    """
    source_of = functools.cache(inspect.getsource)

    def priority(item):
        if item.path.name in LONGEST_FILES:
            return 0
        if item.path.name in FILES_THAT_START_PROCESSES:
            return 1
        if STARTS_PROCESSES.search(source_of(item.function)):
            return 1
        return 2

    items.sort(key=priority)


def pytest_collection_finish():
    """Spare every later garbage collection a walk through all that torch has imported."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Limit torch and the numerical libraries to one thread, since tests run side by side."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _entry_points_read_once():
    """Cache the installed plugins, which every command would otherwise search for again."""

    @functools.cache
    def cached_entry_points(import_path, group):
        # `import_path` is only a key: a test that adds a package to the path gets a new search.
        return entry_points(group=group)

    def current_entry_points(group):
        return cached_entry_points(tuple(sys.path), group)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("erasebench.registry.entry_points", current_entry_points)
        yield


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path, monkeypatch):
    """Run the test in an empty folder. Unless it is marked `real_data`, also keep it from data.

    It then has no data folder, its cache is the empty folder `cache`, and it may download nothing.
    """
    if not request.node.get_closest_marker("real_data"):
        for name in ("ERASEBENCH_DATA", "ERASEBENCH_MIRROR", "HF_ENDPOINT", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("ERASEBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    """Return a function that writes dedented text to a file, and returns the file's path."""

    def write(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def cli():
    """Return a function that runs `erasebench` in this process, and returns click's result.

    The function fails the test if the exit status is not `status`, or if an exception escapes or a
    traceback is printed. Cells run in this process too, unless the test gives --jobs.
    """

    def cli(*arguments, status=0):
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(main, words, catch_exceptions=False, default_map=NO_WORKERS)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result

    return cli


@pytest.fixture
def toy_run(cli, write):
    """Return a function that calls `erasebench run` on a small suite, with any further flags.

    The suite is in toy.yaml. It runs original, random, leace and inlp on `blobs`, a made-up dataset
    in toy.py. A test may rewrite either file. The results go to erasebench-out.
    """
    write("toy.py", TOY_PLUGIN)
    write("toy.yaml", TOY_SUITE)
    return functools.partial(cli, "run", "--suite", "toy.yaml", "--plugin", "toy.py")


@pytest.fixture
def odd_results(toy_run, write):
    """Fill erasebench-out with ranked results that are awkward to render.

    They have an eraser with markup in its name, a failure with markup in its reason, and a
    trade-off curve.
    """
    write("toy.yaml", RANKED_SUITE)
    write("odd.py", eraser_plugin(ODD, transform="return X[:, 1:3]"))
    write("broken.py", eraser_plugin("broken", fit="raise ValueError('<b>no</b>')"))
    toy_run("--plugin=odd.py", "--plugin=broken.py", status=1)
    toy_run("--eraser=pca", "--sweep=3")


@pytest.fixture(scope="module")
def browser():
    """Yield a headless Chromium, driven by Playwright, or skip the test if there is none."""
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    no_network = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=no_network)


class LoggingFileHandler(SimpleHTTPRequestHandler):
    """A handler that serves files, and records each request on its server instead of printing."""

    def end_headers(self):
        """Add the headers that the test has set for this path."""
        for name, value in self.server.headers(self.path).items():
            self.send_header(name, value)
        super().end_headers()

    def log_request(self, *_):
        """Append the requested path to the server's list."""
        self.server.requests.append(self.path)

    def log_message(self, *_):
        """Print nothing."""


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Yield a file server on loopback, which also stands in for the Hugging Face Hub.

    It serves the files in `server.folder` at `server.url`, and lists the requested paths in
    `server.requests`. A test may set `server.headers` to a function from a path to more headers.
    Downloads are allowed while it runs.
    """
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(LoggingFileHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.folder = folder
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.headers = lambda path: {}
        monkeypatch.delenv("ERASEBENCH_OFFLINE", raising=False)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # `shutdown` waits for the next poll, so polls are frequent.
        serve = functools.partial(server.serve_forever, poll_interval=0.01)
        threading.Thread(target=serve, daemon=True).start()
        yield server
        server.shutdown()


# The sizes of the tiny transformers below.
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    """Return the folder of a tiny ViT with random weights."""
    folder = tmp_path_factory.mktemp("vit")
    config = transformers.ViTConfig(image_size=16, patch_size=8, **TINY)
    transformers.ViTModel(config).save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """Return the folder of a tiny BERT with random weights, whose words are the digits."""
    folder = tmp_path_factory.mktemp("bert")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"0123456789"]
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=12, **TINY)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def table():
    """Return a data frame of 400 made-up people, and also save it as people.csv.

    Its columns are `id`, the features `x0` to `x5`, and `gender`, which shifts `x0`.
    """
    frame = people()
    frame.to_csv("people.csv", index=False)
    return frame


@pytest.fixture
def fast(write):
    """Write a suite with one attacker and a few erasers to fast.yaml, and return its flag."""
    return f"--suite={write('fast.yaml', FAST_SUITE)}"


@pytest.fixture
def endpoint(monkeypatch):
    """Yield an embedding API on loopback. `endpoint.encoder` is the encoder's name that uses it."""
    monkeypatch.delenv("ERASEBENCH_OFFLINE")
    monkeypatch.delenv("ERASEBENCH_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with embedding_server() as server:
        yield server
