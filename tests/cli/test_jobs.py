"""Cells in worker processes."""

import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from toys import COMMAND, eraser_plugin, flowed, values


@pytest.mark.parametrize(
    ("fault", "reason"), [("os._exit(3)", "status 3"), ("os.kill(os.getpid(), 9)", "SIGKILL")]
)
def test_a_worker_that_dies_fails_only_its_own_cell(toy_run, write, fault, reason):
    write("p.py", eraser_plugin("fatal", fit=fault))
    assert reason in flowed(toy_run("--plugin=p.py", "--jobs=2", status=1).stdout)
    assert {key[1] for key in values()} == {"original", "random", "leace", "inlp"}


def test_a_class_that_a_hook_makes_reaches_the_workers(toy_run, write):
    made = 'return [type("Made", (Mine,), {"name": "made", "__module__": __name__})]'
    write("p.py", eraser_plugin("base").replace("return [Mine]", made))
    toy_run("--plugin=p.py", "--jobs=2")
    assert values()["blobs", "made", 0, "rank"] == 6


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_run(toy_run, write, how):
    write("p.py", eraser_plugin("slow", fit="time.sleep(600)"))
    flags = ["--suite=toy.yaml", "--plugin=toy.py", "--plugin=p.py", "--jobs=2"]
    with subprocess.Popen(
        [*COMMAND, "run", *flags],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as run:
        while not Path("fits.log").exists():
            assert run.poll() is None
            time.sleep(0.05)
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(how)
    assert len(family) >= 2
    deadline = time.monotonic() + 60
    while any(map(is_alive, family)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
