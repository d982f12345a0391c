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
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

from erasebench.cli.main import main
from people import FAST_SUITE, people
from talk import embedding_server
from toys import ODD, RANKED_SUITE, TOY_PLUGIN, TOY_SUITE, eraser_plugin

STARTS_PROCESSES = re.compile(r'--jobs(?!=0)|"verify"|Forked')
NO_WORKERS = {command: {"jobs": 0} for command in ("run", "tune", "study")}


def pytest_collection_modifyitems(items):
    """The longest go first, so that no core waits for them at the end.

    Then come those that start processes, side by side so that they share one fork server.
    """

    def place(item):
        if item.path.name in ("test_published.py", "test_types.py"):
            return 0
        starts = item.path.name in ("test_cluster.py", "test_workers.py", "test_packs.py")
        return 1 if starts or STARTS_PROCESSES.search(source(item.function)) else 2

    source = functools.cache(inspect.getsource)
    items.sort(key=place)


def pytest_collection_finish():
    """Spares every later garbage collection a walk through all that torch has imported."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _entry_points_read_once():
    """Every command would search all installed packages again."""
    cached = functools.cache(lambda path, group: entry_points(group=group))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("erasebench.registry.entry_points", lambda group: cached((*sys.path,), group))
        yield


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path, monkeypatch):
    """An empty working folder, no data and no downloads, unless the test is on real data."""
    if request.node.get_closest_marker("real_data"):
        if folder := os.environ.get("ERASEBENCH_DATA"):
            monkeypatch.setenv("ERASEBENCH_DATA", str(Path(folder).resolve()))
    else:
        for name in ("ERASEBENCH_DATA", "HF_ENDPOINT", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("ERASEBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    def write(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def cli():
    """Call the command, and check its exit status. An uncaught exception fails the test.

    Cells run in this process, unless the test gives --jobs.
    """

    def cli(*arguments, status=0):
        words = [str(each) for each in arguments]
        result = CliRunner().invoke(main, words, catch_exceptions=False, default_map=NO_WORKERS)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result

    return cli


@pytest.fixture
def toy_run(cli, write):
    """`erasebench run` on a small suite of made-up data."""
    write("toy.py", TOY_PLUGIN)
    write("toy.yaml", TOY_SUITE)
    return functools.partial(cli, "run", "--suite", "toy.yaml", "--plugin", "toy.py")


@pytest.fixture
def odd_results(toy_run, write):
    """With an odd name, a failure and a trade-off curve."""
    write("toy.yaml", RANKED_SUITE)
    write("odd.py", eraser_plugin(ODD, transform="return X[:, 1:3]"))
    write("broken.py", eraser_plugin("broken", fit="raise ValueError('<b>no</b>')"))
    toy_run("--plugin=odd.py", "--plugin=broken.py", status=1)
    toy_run("--eraser=pca", "--sweep=3")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `server.folder` on loopback, and logs the paths that were asked for."""
    folder = tmp_path / "served"
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            for name, value in server.headers(self.path).items():
                self.send_header(name, value)
            super().end_headers()

        def log_request(self, *_):
            server.requests.append(self.path)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as server:
        server.folder, server.requests, server.headers = folder, [], lambda path: {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.delenv("ERASEBENCH_OFFLINE")
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    """The folder of a tiny ViT with random weights."""
    folder = tmp_path_factory.mktemp("vit")
    config = transformers.ViTConfig(image_size=16, patch_size=8, **TINY)
    transformers.ViTModel(config).save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """The folder of a tiny BERT with random weights, whose words are the digits."""
    folder = tmp_path_factory.mktemp("bert")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"0123456789"]
    vocabulary = {token: row for row, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=12, **TINY)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def table():
    """Made-up people, also saved as people.csv."""
    frame = people()
    frame.to_csv("people.csv", index=False)
    return frame


@pytest.fixture
def fast(write):
    """The flag for a suite with one attacker and a few erasers."""
    return f"--suite={write('fast.yaml', FAST_SUITE)}"


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.delenv("ERASEBENCH_OFFLINE")
    monkeypatch.delenv("ERASEBENCH_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with embedding_server() as server:
        yield server
