"""Output folders and caches that are full, read-only or shared."""

import ctypes
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.results import store
from processes import TOY, running
from toys import eraser_plugin, fits, values


@pytest.fixture
def fill(monkeypatch, tmp_path):
    """Makes writes under a folder fail while the file `full` exists."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def fill(folder):
        def replace(path, target):
            if Path("full").exists() and path.resolve().is_relative_to(Path(folder).resolve()):
                raise OSError(28, "No space left on device")
            return path.rename(target)

        monkeypatch.setattr(Path, "replace", replace)

    return fill


@pytest.fixture
def filling_run(toy_run, write):
    """The eraser `a` fills the disk, and `b` comes after it."""
    write("a.py", eraser_plugin("a", fit="open('full', 'w')"))
    write("b.py", eraser_plugin("b", fit="os.path.exists('clears') and os.remove('full')"))
    return lambda *flags, **more: toy_run("--plugin=a.py", "--plugin=b.py", *flags, **more)


def test_a_disk_that_is_full_for_a_while_loses_nothing(filling_run, fill, write):
    fill(".")
    write("clears", "")
    assert "No space left on device" in filling_run().stderr
    assert "6 stored, 0 to run" in filling_run().stderr


def test_results_that_a_full_disk_refuses_are_put_elsewhere(filling_run, fill):
    fill("erasebench-out")
    spare = re.search(r"They are in (\S+)\. ", filling_run(status=2).stderr)[1]
    Path("full").unlink()
    shutil.copytree(Path(spare, "results"), "erasebench-out/results", dirs_exist_ok=True)
    assert "6 stored, 0 to run" in filling_run().stderr
    assert fits() == ["a", "b"]


def test_with_no_room_anywhere_the_scores_are_printed(filling_run, fill):
    fill(".")
    assert "toy,blobs,b,0,rank,6" in filling_run(status=2).stderr
    assert not list(Path().rglob("*.tmp"))


def give_up_overriding_permissions():
    if os.geteuid() == 0:
        drop_capability, override = 24, 1
        assert ctypes.CDLL(None).prctl(drop_capability, override, 0, 0, 0) == 0


def test_a_read_only_folder_is_refused_before_any_fit_and_can_still_be_read(toy_run, write):
    toy_run()
    before = values()
    write("p.py", eraser_plugin("new"))
    for path in Path("erasebench-out").rglob(""):
        path.chmod(0o555)
    with running("run", *TOY, "--plugin=p.py", before=give_up_overriding_permissions) as run:
        assert "Permission denied. Mend that" in run.communicate()[1]
    assert (run.returncode, fits(), values()) == (2, [], before)
    with running("leaderboard", before=give_up_overriding_permissions) as shown:
        assert "leace" in shown.communicate()[0]


@pytest.mark.slow
def test_two_runs_that_share_a_folder_keep_each_others_scores(toy_run, write):
    meet = "while len(open('fits.log').readlines()) < 2: time.sleep(0.01)"
    write("p.py", eraser_plugin("p", fit=meet))
    flags = ["--plugin=p.py", "--seeds=3"]
    with (
        running("run", *TOY, *flags, "--metric=rank") as first,
        running("run", *TOY, *flags, "--metric=alignment") as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    toy_run(*flags, "--out=alone")
    assert values() == values("alone")


def test_a_save_waits_for_another_that_has_read_the_same_file(toy_run, monkeypatch):
    for metric in ("rank", "alignment"):
        toy_run("--eraser=original", f"--metric={metric}", f"--out={metric}")
    results = [store.Store(Path(each)).read_all()[0] for each in ("rank", "alignment")]
    both_have_read, write = threading.Barrier(2), store.write_atomically

    def write_late(path, text):
        with pytest.raises(threading.BrokenBarrierError):
            both_have_read.wait(0.5)
        write(path, text)

    monkeypatch.setattr(store, "write_atomically", write_late)
    shared = store.Store(Path("shared"))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(shared.save, results))
    assert {score.label for score in shared.read_all()[0].scores} == {"rank", "alignment"}


def test_two_encoders_can_fill_one_cache(text_model, monkeypatch):
    texts = [" ".join(str(number)) for number in range(900)]
    erasebench.Encoder(text_model).texts(["0"])  # Loads the model, which threads would race for.
    with ThreadPoolExecutor(2) as pool:
        shared = list(pool.map(lambda _: erasebench.Encoder(text_model).texts(texts), range(2)))
    shared.append(erasebench.Encoder(text_model).texts(texts))
    monkeypatch.setenv("ERASEBENCH_CACHE", "alone")
    for vectors in shared:
        np.testing.assert_allclose(vectors, erasebench.Encoder(text_model).texts(texts), atol=1e-6)
