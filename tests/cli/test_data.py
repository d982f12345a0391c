"""Downloads, against a server on loopback."""

import hashlib
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import erasebench
from toys import TOY_PLUGIN, values

CONTENT = b"4.0"
CACHED = Path("cache/toy/shift.txt")


@pytest.fixture
def publish(server, toy_run, write):
    """Make the toy dataset read a number from a file on the server."""
    (server.folder / "shift.txt").write_bytes(CONTENT)

    def publish(megabytes=1, url=f"{server.url}/shift.txt"):
        file = (
            f"files = [erasebench.DataFile(path='toy/shift.txt', url={url!r}, "
            f"sha256={hashlib.sha256(CONTENT).hexdigest()!r}, megabytes={megabytes})]"
        )
        source = TOY_PLUGIN.replace('name = "blobs"', f'name = "blobs"; {file}')
        write("toy.py", source.replace("self.shift *", "float(self.files[0].get().read_text()) *"))

    publish()
    return publish


@pytest.fixture
def data(cli):
    return lambda *arguments, **options: cli("data", *arguments, "--plugin=toy.py", **options)


def test_a_small_file_downloads_by_itself_once(publish, server, toy_run, data):
    assert "downloads on first use" in data("status", "blobs").stdout
    toy_run()
    toy_run("--out=again")
    assert server.requests == ["/shift.txt"]
    assert "at hand" in data("status", "blobs").stdout


def test_a_large_file_waits_for_fetch(publish, server, toy_run, data):
    publish(megabytes=500)
    result = toy_run(status=2)
    assert "toy/shift.txt (500 MB) is not at hand" in result.stderr
    assert f"get it from {server.url}/shift.txt" in result.stderr
    assert "To get the data: erasebench data fetch blobs" in result.stdout
    assert "erasebench data fetch blobs" in result.stderr
    assert server.requests == []
    data("fetch", "blobs")
    assert "skipped" not in toy_run().stdout
    assert values()


def test_a_corrupt_download_is_discarded(publish, server, toy_run, data):
    (server.folder / "shift.txt").write_bytes(b"<html>")
    for command in (toy_run, partial(data, "fetch", "blobs")):
        message = command(status=2).stderr
        assert "was corrupt (wrong SHA-256)" in message
        assert "data fetch blobs` to try again" in message
    assert [path for path in CACHED.parent.iterdir() if path.suffix != ".lock"] == []


def test_a_corrupt_cache_entry_is_downloaded_again(publish, toy_run, data):
    data("fetch", "blobs")
    CACHED.write_bytes(b"9.")
    assert "corrupt" in data("status").stdout
    toy_run()
    assert CACHED.read_bytes() == CONTENT


def test_no_network_names_the_file_its_source_and_its_place(publish, toy_run):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/shift.txt"
        publish(url=url)
        message = toy_run(status=2).stderr
    assert "could not be reached (no network?)" in message
    assert f"get it from {url} and save it as $ERASEBENCH_DATA/toy/shift.txt" in message
    assert f"or as {CACHED.absolute()}" in message


def test_a_file_that_is_gone(publish, server, data):
    (server.folder / "shift.txt").unlink()
    assert "HTTP 404" in data("fetch", "blobs", status=2).stderr


@pytest.mark.parametrize("refusals", [2, 4])
def test_a_busy_host_is_asked_up_to_four_times(publish, server, data, monkeypatch, refusals):
    serve, waits = SimpleHTTPRequestHandler.do_GET, []

    def serve_late(handler):
        if len(server.requests) < refusals:
            handler.send_error(429)
        else:
            serve(handler)

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", serve_late)
    monkeypatch.setattr("time.sleep", waits.append)
    server.headers = lambda path: {"Retry-After": "0.5"}
    if refusals == 4:
        assert "HTTP 429" in data("fetch", "blobs", status=2).stderr
        assert waits == [0.5] * 3
    data("fetch", "blobs")
    assert CACHED.read_bytes() == CONTENT
    assert waits == [0.5] * min(refusals, 3)


def test_the_offline_switch(publish, server, toy_run, monkeypatch):
    monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")
    assert "ERASEBENCH_OFFLINE is set" in toy_run(status=2).stderr
    assert server.requests == []


def test_a_hub_mirror_is_used(server, cli):
    cli("data", "fetch", "glove", status=2)
    assert server.requests == [
        "/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.42B.300d.zip"
    ]


def test_another_hosts_copy_is_accepted(server):
    (server.folder / "copy").write_bytes(CONTENT)
    file = {"path": "copy", "url": f"{server.url}/copy", "sha256": "0" * 64, "megabytes": 1}
    with pytest.raises(erasebench.Unavailable, match="wrong SHA-256"):
        erasebench.DataFile(**file).get()
    other = [hashlib.sha256(CONTENT).hexdigest()]
    assert erasebench.DataFile(**file, also_sha256=other).get().read_bytes() == CONTENT


def test_fetch_takes_a_suite_and_goes_on_past_a_file_that_it_cannot_get(publish, data):
    assert "manual download" in data("fetch", "celeba", "--suite=toy.yaml", status=2).stderr
    assert CACHED.read_bytes() == CONTENT


def test_the_data_folder_comes_first_and_is_never_written(
    publish, server, toy_run, write, monkeypatch
):
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    assert "ERASEBENCH_DATA is data, which is not a folder" in toy_run(status=2).stderr
    own = write("data/toy/shift.txt", "5.0")
    assert f"{own} is corrupt, or another version" in toy_run(status=2).stderr
    assert own.read_text() == "5.0"
    own.write_bytes(CONTENT)
    toy_run()
    assert server.requests == []
