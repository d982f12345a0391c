"""Downloads of datasets' files, from a server on loopback.

`server` serves the files in `server.folder`, and lists the requested paths in `server.requests`.
`toy_run` calls `erasebench run` on the made-up dataset `blobs`. The exit status 2 means an error.
"""

import hashlib
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import yaml

import erasebench
from toys import TOY_PLUGIN, values

# The content of the dataset's only file, and its path once it has been downloaded.
CONTENT = b"4.0"
CACHED = Path("cache/toy/shift.txt")


@pytest.fixture
def publish(server, toy_run, write):
    """Make the dataset `blobs` read the shift between its classes from a file on the server.

    Return a function that declares the file again, with another size or address.
    """
    (server.folder / "shift.txt").write_bytes(CONTENT)
    sha256 = hashlib.sha256(CONTENT).hexdigest()

    def publish(megabytes=1, url=f"{server.url}/shift.txt"):
        declaration = (
            f"files = [erasebench.DataFile(path='toy/shift.txt', url={url!r}, "
            f"sha256={sha256!r}, megabytes={megabytes})]"
        )
        source = TOY_PLUGIN.replace('name = "blobs"', f'name = "blobs"; {declaration}')
        source = source.replace("self.shift *", "float(self.files[0].get().read_text()) *")
        write("toy.py", source)

    publish()
    return publish


@pytest.fixture
def data_command(cli):
    """Return a function that runs `erasebench data ...` with the plugin that offers `blobs`."""

    def data_command(*arguments, status=0):
        return cli("data", *arguments, "--plugin=toy.py", status=status)

    return data_command


def test_a_small_file_downloads_by_itself_once(publish, server, toy_run, data_command):
    assert "downloads on first use" in data_command("status", "blobs").stdout
    toy_run()
    toy_run("--out=again")
    assert server.requests == ["/shift.txt"]
    assert "at hand" in data_command("status", "blobs").stdout


def test_a_mirror_is_asked_in_place_of_the_publisher_and_its_files_are_checked(
    publish, server, data_command, write, monkeypatch
):
    publish(url=f"{server.url}/data/shift.txt")  # The publisher itself has no such file.
    path_on_mirror = f"mirror/{server.url.removeprefix('http://')}/data/shift.txt"
    with_password = server.url.replace("://", "://me:secret@")
    monkeypatch.setenv("ERASEBENCH_MIRROR", f"{with_password}/mirror/")

    write(server.folder / path_on_mirror, "5.0")
    refusal = data_command("fetch", "blobs", status=2).stderr
    assert "wrong SHA-256" in refusal
    assert "secret" not in refusal

    write(server.folder / path_on_mirror, CONTENT.decode())
    data_command("fetch", "blobs")
    assert CACHED.read_bytes() == CONTENT
    assert set(server.requests) == {f"/{path_on_mirror}"}


def test_a_mirror_must_be_a_web_address(publish, server, data_command, monkeypatch):
    monkeypatch.setenv("ERASEBENCH_MIRROR", "some/folder")
    assert "does not start with http" in data_command("fetch", "blobs", status=2).stderr
    assert server.requests == []


def test_a_large_file_waits_for_fetch(publish, server, toy_run, data_command):
    publish(megabytes=500)

    result = toy_run(status=2)
    assert "toy/shift.txt (500 MB) is not at hand" in result.stderr
    assert f"get it from {server.url}/shift.txt" in result.stderr
    assert "To get the data: erasebench data fetch blobs" in result.stdout
    assert "erasebench data fetch blobs" in result.stderr
    assert server.requests == []

    data_command("fetch", "blobs")
    assert "skipped" not in toy_run().stdout
    assert values()


def test_a_corrupt_download_is_discarded(publish, server, toy_run, data_command):
    (server.folder / "shift.txt").write_bytes(b"<html>")
    for command in (toy_run, partial(data_command, "fetch", "blobs")):
        message = command(status=2).stderr
        assert "was corrupt (wrong SHA-256)" in message
        assert "data fetch blobs` to try again" in message
    assert [path for path in CACHED.parent.iterdir() if path.suffix != ".lock"] == []


def test_a_corrupt_cache_entry_is_downloaded_again(publish, toy_run, data_command):
    data_command("fetch", "blobs")
    CACHED.write_bytes(b"9.")
    assert "corrupt" in data_command("status").stdout
    toy_run()
    assert CACHED.read_bytes() == CONTENT


def test_without_a_network_the_message_says_where_to_get_the_file_and_where_to_save_it(
    publish, toy_run
):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))  # It holds a port, and does not listen on it.
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/shift.txt"
        publish(url=url)
        message = toy_run(status=2).stderr
    assert "could not be reached (no network?)" in message
    assert f"get it from {url} and save it as $ERASEBENCH_DATA/toy/shift.txt" in message
    assert f"or as {CACHED.absolute()}" in message


def test_a_file_that_is_gone_is_reported_with_its_http_status(publish, server, data_command):
    (server.folder / "shift.txt").unlink()
    assert "HTTP 404" in data_command("fetch", "blobs", status=2).stderr


@pytest.mark.parametrize("refusals", [2, 4])
def test_a_busy_host_is_asked_up_to_four_times(
    publish, server, data_command, monkeypatch, refusals
):
    serve = SimpleHTTPRequestHandler.do_GET
    waits = []

    def refuse_at_first(handler):
        if len(server.requests) < refusals:
            handler.send_error(429)  # Too Many Requests
        else:
            serve(handler)

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", refuse_at_first)
    monkeypatch.setattr("time.sleep", waits.append)
    server.headers = lambda path: {"Retry-After": "0.5"}

    if refusals == 4:
        # The first command gives up. The one below then succeeds at once.
        assert "HTTP 429" in data_command("fetch", "blobs", status=2).stderr
        assert waits == [0.5] * 3
    data_command("fetch", "blobs")

    assert CACHED.read_bytes() == CONTENT
    assert waits == [0.5] * min(refusals, 3)


def test_no_request_is_sent_when_offline_is_set(publish, server, toy_run, monkeypatch):
    monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")
    assert "ERASEBENCH_OFFLINE is set" in toy_run(status=2).stderr
    assert server.requests == []


def test_a_hub_mirror_is_used(server, cli):
    """The fixture `server` sets HF_ENDPOINT to itself. It has no GloVe, so the fetch fails."""
    cli("data", "fetch", "glove", status=2)
    assert server.requests == [
        "/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.42B.300d.zip"
    ]


def test_a_file_may_match_one_of_its_further_checksums(server):
    """Copies of one file on different hosts may differ in their bytes."""
    (server.folder / "copy").write_bytes(CONTENT)
    fields = {"path": "copy", "url": f"{server.url}/copy", "sha256": "0" * 64, "megabytes": 1}
    with pytest.raises(erasebench.Unavailable, match="wrong SHA-256"):
        erasebench.DataFile(**fields).get()

    file = erasebench.DataFile(**fields, also_sha256=[hashlib.sha256(CONTENT).hexdigest()])

    assert file.get().read_bytes() == CONTENT


def test_fetch_takes_a_suite_and_goes_on_past_a_file_that_it_cannot_get(publish, data_command):
    assert "manual download" in data_command("fetch", "celeba", "--suite=toy.yaml", status=2).stderr
    assert CACHED.read_bytes() == CONTENT


def test_fetch_can_leave_out_the_datasets_that_do_not_count(publish, data_command, write):
    suite = yaml.safe_load(Path("toy.yaml").read_bytes())
    write("toy.yaml", yaml.dump(suite | {"datasets": ["blobs", "celeba"], "ranked_on": ["blobs"]}))

    data_command("fetch", "--suite=toy.yaml", "--counted")

    assert CACHED.read_bytes() == CONTENT
    assert "manual download" in data_command("fetch", "--suite=toy.yaml", status=2).stderr
    assert "Give --suite too" in data_command("fetch", "blobs", "--counted", status=2).stderr


def test_the_data_folder_comes_first_and_is_never_written(
    publish, server, toy_run, write, monkeypatch
):
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    assert "ERASEBENCH_DATA is data, which is not a folder" in toy_run(status=2).stderr

    users_copy = write("data/toy/shift.txt", "5.0")
    assert f"{users_copy} is corrupt, or another version" in toy_run(status=2).stderr
    assert users_copy.read_text() == "5.0"

    users_copy.write_bytes(CONTENT)
    toy_run()
    assert server.requests == []
