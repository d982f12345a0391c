"""What a killed process leaves is removed by the next one, which spares those that still run.

Every file is first written as a hidden *draft*, and then renamed. The writer holds a lock beside
its draft, so a draft whose lock is free has been abandoned.
"""

import errno
import gzip
import hashlib
import signal
from pathlib import Path

import pytest

import erasebench
from erasebench.files import draft_in, write_atomically
from processes import TOY, Forked, wait_until

# A plugin that makes its process hang just before a finished draft is renamed. It creates the file
# `stalled` to say so.
STALLING_PLUGIN = """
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


def hidden_paths(folder):
    """Return the hidden paths under the folder, apart from the two that every run keeps there."""
    return {path for path in Path(folder).rglob(".*") if path.name not in (".lock", ".datasets")}


def abandon_draft(folder):
    """Leave what a process leaves if it is killed while it fills a folder."""
    with draft_in(folder) as draft:
        [lock] = folder.glob(".*.lock")
    # The block has cleaned up after itself. Put both back, with nobody holding the lock.
    lock.touch()
    draft.mkdir()
    (draft / "weights").write_text("Half of them.")


@pytest.mark.parametrize("command", ["fit", "apply", "run"])
def test_a_draft_stays_while_its_process_runs_and_goes_after_kill_9(
    cli, table, fast, toy_run, write, monkeypatch, command
):
    # A stalled `run` holds the lock of its output folder. Do not wait for that.
    monkeypatch.setattr("erasebench.results.store._LOCK_SECONDS", 0)
    write("stalling.py", STALLING_PLUGIN)
    fit = ["fit", "--data=people.csv", "--concept=gender", "--eraser=leace", fast]
    arguments_by_command = {
        "fit": [*fit, "--out=out/model"],
        "apply": ["apply", "model", "--data=people.csv", "--out=out/erased.csv"],
        "run": ["run", *TOY, "--eraser=original", "--jobs=0", "--out=out"],
    }
    arguments = arguments_by_command[command]
    if command == "apply":
        cli(*fit, "--out=model")

    with Forked(*arguments, "--plugin=stalling.py") as process:
        wait_until(Path("stalled").exists, process)
        drafts = hidden_paths("out")
        assert any(path.stat().st_size for path in drafts)

        cli(*arguments)
        assert hidden_paths("out") == drafts

        process.send_signal(signal.SIGKILL)
        process.wait()
    assert hidden_paths("out") == drafts

    cli(*arguments)
    assert hidden_paths("out") == set()


def test_only_drafts_are_removed():
    folder = Path("out")
    abandon_draft(folder)
    others = {folder / name for name in (".data.csv.tmp", ".data.csv.lock", ".erasebench-site")}
    for path in others:
        path.touch()

    write_atomically(folder / "data.csv", "")
    assert hidden_paths(folder) == others


def test_files_are_written_and_none_is_removed_where_nothing_can_be_locked(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    abandon_draft(Path("out"))
    drafts = hidden_paths("out")
    monkeypatch.setattr("filelock.FileLock.acquire", refuse)

    write_atomically(Path("out/data.csv"), "rows")

    assert Path("out/data.csv").read_text() == "rows"
    assert hidden_paths("out") == drafts


def test_a_download_removes_abandoned_drafts_from_its_folder(server):
    (server.folder / "rows.gz").write_bytes(gzip.compress(b"rows"))
    abandon_draft(Path("cache/toy"))
    sha256 = hashlib.sha256(b"rows").hexdigest()
    url = f"{server.url}/rows.gz"

    path = erasebench.DataFile(path="toy/rows.gz", megabytes=1, url=url, sha256=sha256).get()

    assert gzip.decompress(path.read_bytes()) == b"rows"
    assert hidden_paths("cache") == set()


def test_an_encoder_removes_abandoned_drafts_from_its_cache(text_model):
    erasebench.Encoder(text_model).texts(["1"])
    for folder in {path.parent for path in Path("cache").rglob("*.safetensors")}:
        abandon_draft(folder)
    assert hidden_paths("cache")
    erasebench.Encoder(text_model).texts(["2"])
    assert hidden_paths("cache") == set()
