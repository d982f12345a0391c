"""The command in a process of its own, for tests that signal it."""

import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

from toys import COMMAND

TOY = ["--suite=toy.yaml", "--plugin=toy.py"]


@contextmanager
def running(*arguments, before=lambda: None):
    def prepare():
        # A background shell starts its children with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        before()

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments], preexec_fn=prepare, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.05)


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
