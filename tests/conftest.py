import functools
import os
import textwrap
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from erasebench.cli.main import main
from toys import TOY_PLUGIN, TOY_SUITE


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    torch.set_num_threads(1)
    with threadpool_limits(1):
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
    """Call the command, and check its exit status. An uncaught exception fails the test."""

    def cli(*arguments, status=0):
        result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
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
def server(tmp_path, monkeypatch):
    """Serves `server.folder` on loopback, and logs the paths that were asked for."""
    folder = tmp_path / "served"
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as server:
        server.folder, server.requests = folder, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.delenv("ERASEBENCH_OFFLINE")
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
