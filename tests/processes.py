"""The command in a process of its own, for tests that signal it."""

import multiprocessing
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from erasebench.cli.main import main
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


class Forked:
    """Like `running`, but forked from the server that has imported torch already."""

    def __init__(self, *arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["erasebench.execution.preload"])
        self._process = context.Process(target=_command, args=(arguments, dict(os.environ)))
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()

    def communicate(self):
        self.wait()
        return [Path(f"{self.pid}.{stream}").read_text() for stream in (1, 2)]


def _command(arguments, variables):
    os.environ.clear()
    os.environ.update(variables)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for stream in (1, 2):
        os.dup2(os.open(f"{os.getpid()}.{stream}", os.O_WRONLY | os.O_CREAT), stream)
    main(arguments)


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
