"""What a killed process leaves is removed by the next one, which spares those that still run."""

import gzip
import hashlib
import signal
from pathlib import Path

import pytest

import erasebench
from erasebench.files import draft_in, write_atomically
from processes import TOY, Forked, wait_until

# It stalls just before a file that has been written in full takes its place.
STALLING = """
import os, time
import erasebench

def stall(descriptor):
    if os.fstat(descriptor).st_size:
        open("stalled", "w").close()
        time.sleep(600)

os.fsync = stall

@erasebench.hookimpl
def erasebench_erasers():
    return []
"""


def hidden(folder):
    return {path for path in Path(folder).rglob(".*") if path.name not in (".lock", ".datasets")}


def abandon_draft(folder):
    """Leave what a process leaves if it is killed while it fills a folder."""
    with draft_in(folder) as draft:
        [lock] = folder.glob(".*.lock")
    lock.touch()
    draft.mkdir()
    (draft / "weights").write_text("Half of them.")


@pytest.mark.parametrize("command", ["fit", "apply", "run"])
def test_a_draft_stays_while_its_process_runs_and_goes_after_kill_9(
    cli, table, fast, toy_run, write, monkeypatch, command
):
    monkeypatch.setattr("erasebench.results.store._LOCK_SECONDS", 0)  # The stalled run holds it.
    fit = ["fit", "--data=people.csv", "--concept=gender", "--eraser=leace", fast]
    arguments = {
        "fit": [*fit, "--out=out/model"],
        "apply": ["apply", "model", "--data=people.csv", "--out=out/erased.csv"],
        "run": ["run", *TOY, "--eraser=original", "--jobs=0", "--out=out"],
    }[command]
    if command == "apply":
        cli(*fit, "--out=model")
    with Forked(*arguments, f"--plugin={write('stalling.py', STALLING)}") as process:
        wait_until(Path("stalled").exists, process)
        drafts = hidden("out")
        assert any(path.stat().st_size for path in drafts)
        cli(*arguments)
        assert hidden("out") == drafts
        process.send_signal(signal.SIGKILL)
        process.wait()
    assert hidden("out") == drafts
    cli(*arguments)
    assert hidden("out") == set()


def test_only_drafts_are_removed():
    folder = Path("out")
    abandon_draft(folder)
    others = {folder / name for name in (".data.csv.tmp", ".data.csv.lock", ".erasebench-site")}
    for path in others:
        path.touch()
    write_atomically(folder / "data.csv", "")
    assert hidden(folder) == others


def test_files_are_written_and_none_is_removed_where_nothing_can_be_locked(monkeypatch):
    def refuse(*_, **__):
        raise OSError(37, "No locks available")

    abandon_draft(Path("out"))
    drafts = hidden("out")
    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    write_atomically(Path("out/data.csv"), "rows")
    assert (Path("out/data.csv").read_text(), hidden("out")) == ("rows", drafts)


def test_a_download_clears_its_folder(server):
    (server.folder / "rows.gz").write_bytes(gzip.compress(b"rows"))
    abandon_draft(Path("cache/toy"))
    source = {"url": f"{server.url}/rows.gz", "sha256": hashlib.sha256(b"rows").hexdigest()}
    path = erasebench.DataFile(path="toy/rows.gz", megabytes=1, **source).get()
    assert (gzip.decompress(path.read_bytes()), hidden("cache")) == (b"rows", set())


def test_an_encoder_clears_its_cache(text_model):
    erasebench.Encoder(text_model).texts(["1"])
    for folder in {path.parent for path in Path("cache").rglob("*.safetensors")}:
        abandon_draft(folder)
    assert hidden("cache")
    erasebench.Encoder(text_model).texts(["2"])
    assert hidden("cache") == set()
