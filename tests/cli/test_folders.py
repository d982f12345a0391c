"""Output folders and caches that are full, read-only or shared.

`toy_run` calls `erasebench run` on a made-up suite of four erasers, and `eraser_plugin` returns the
source of a further one. `fits()` lists the fits of such erasers, and `values()` returns the scores.
"""

import ctypes
import errno
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.results import store
from processes import TOY, running
from toys import eraser_plugin, fits, values


@pytest.fixture
def limit_disk(monkeypatch, tmp_path):
    """Return a function that makes writes under a folder fail while the file `full` exists."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def limit_disk(folder):
        # Every write ends by renaming a finished draft with `Path.replace`.
        def replace_unless_full(path, target):
            if Path("full").exists() and path.resolve().is_relative_to(Path(folder).resolve()):
                raise OSError(errno.ENOSPC, "No space left on device")
            return path.rename(target)

        monkeypatch.setattr(Path, "replace", replace_unless_full)

    return limit_disk


@pytest.fixture
def filling_run(toy_run, write):
    """Return a `toy_run` with two more erasers, so six in all.

    The eraser `a` fills the disk. Then `b` runs, and frees the disk if the file `clears` exists.
    """
    write("a.py", eraser_plugin("a", fit="open('full', 'w')"))
    write("b.py", eraser_plugin("b", fit="if os.path.exists('clears'): os.remove('full')"))
    return partial(toy_run, "--plugin=a.py", "--plugin=b.py")


def test_a_disk_that_is_full_for_a_while_loses_nothing(filling_run, limit_disk, write):
    limit_disk(".")
    write("clears", "")
    assert "No space left on device" in filling_run().stderr
    assert "6 stored, 0 to run" in filling_run().stderr


def test_results_that_a_full_disk_refuses_are_put_elsewhere(filling_run, limit_disk):
    limit_disk("erasebench-out")

    message = filling_run(status=2).stderr

    # Once there is room, the user copies them back, and nothing needs to be fitted again.
    rescue_folder = re.search(r"They are in (\S+)\. ", message)[1]
    Path("full").unlink()
    shutil.copytree(Path(rescue_folder, "results"), "erasebench-out/results", dirs_exist_ok=True)
    assert "6 stored, 0 to run" in filling_run().stderr
    assert fits() == ["a", "b"]


def test_with_no_room_anywhere_the_scores_are_printed(filling_run, limit_disk):
    limit_disk(".")
    assert "toy,blobs,b,0,rank,6" in filling_run(status=2).stderr
    assert not list(Path().rglob("*.tmp"))


def give_up_overriding_permissions():
    """Make the program that this process starts obey file permissions, even if it runs as root."""
    pr_capbset_drop = 24  # Linux's constants PR_CAPBSET_DROP and CAP_DAC_OVERRIDE.
    cap_dac_override = 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0) == 0


def test_a_read_only_folder_is_refused_before_any_fit_and_can_still_be_read(toy_run, write):
    toy_run()
    scores_before = values()
    write("p.py", eraser_plugin("new"))
    for folder in Path("erasebench-out").rglob(""):  # The empty pattern matches every folder.
        folder.chmod(0o555)

    with running("run", *TOY, "--plugin=p.py", before=give_up_overriding_permissions) as run:
        _, stderr = run.communicate()
    assert "Permission denied. Mend that" in stderr
    assert run.returncode == 2
    assert fits() == []
    assert values() == scores_before

    with running("leaderboard", before=give_up_overriding_permissions) as leaderboard:
        stdout, _ = leaderboard.communicate()
    assert "leace" in stdout


@pytest.mark.slow
def test_two_runs_that_share_a_folder_keep_each_others_scores(toy_run, write):
    wait_for_other_run = "while len(open('fits.log').readlines()) < 2: time.sleep(0.01)"
    write("p.py", eraser_plugin("p", fit=wait_for_other_run))
    flags = ["--plugin=p.py", "--seeds=3"]
    with (
        running("run", *TOY, *flags, "--metric=rank") as first,
        running("run", *TOY, *flags, "--metric=alignment") as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    toy_run(*flags, "--out=alone")
    assert values() == values("alone")


def test_a_save_waits_for_another_that_has_read_the_same_file(toy_run, monkeypatch):
    """A save reads a cell's file, adds scores and writes it. Two at once would lose a score."""
    results = []
    for metric in ("rank", "alignment"):
        toy_run("--eraser=original", f"--metric={metric}", f"--out={metric}")
        results.append(store.Store(Path(metric)).read_all()[0])

    both_have_read = threading.Barrier(2)
    write_atomically = store.write_atomically

    def write_late(path, text):
        # The wait must time out, since the lock keeps the other thread from getting this far.
        with pytest.raises(threading.BrokenBarrierError):
            both_have_read.wait(0.5)
        write_atomically(path, text)

    monkeypatch.setattr(store, "write_atomically", write_late)
    shared_store = store.Store(Path("shared"))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(shared_store.save, results))

    merged = shared_store.read_all()[0]
    assert {score.label for score in merged.scores} == {"rank", "alignment"}


def test_two_encoders_can_fill_one_cache(text_model, monkeypatch):
    texts = [" ".join(str(number)) for number in range(900)]

    def encode(texts):
        return erasebench.Encoder(text_model).texts(texts)

    encode(["0"])  # This loads the model, which the threads would race for.

    with ThreadPoolExecutor(2) as pool:
        from_threads = list(pool.map(encode, [texts, texts]))
    from_shared_cache = encode(texts)

    monkeypatch.setenv("ERASEBENCH_CACHE", "alone")
    expected = encode(texts)
    for vectors in (*from_threads, from_shared_cache):
        np.testing.assert_allclose(vectors, expected, atol=1e-6)
