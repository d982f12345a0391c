"""Run `erasebench` in a process of its own, for tests that send it signals or limit it."""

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

#: The flags that select the suite and the dataset which the fixture `toy_run` writes.
TOY = ["--suite=toy.yaml", "--plugin=toy.py"]

_STDOUT_AND_STDERR = (1, 2)  # Their file descriptors.
_LONGEST_WAIT_SECONDS = 120


@contextmanager
def running(*arguments, before=lambda: None):
    """Start the command in a new interpreter, yield its `Popen`, and kill it when the block ends.

    `before` is called in the new process, before the command starts.
    """

    def prepare():
        # A background shell starts its children with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        before()

    with subprocess.Popen(
        [*COMMAND, *arguments],
        preexec_fn=prepare,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


class Forked:
    """The command in a process that is forked from a server which has already imported torch.

    It starts much faster than `running`, and has the methods of `Popen` that tests need. As a
    context manager, it kills the process when the block ends.
    """

    def __init__(self, *arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["erasebench.execution.preload"])
        self._process = context.Process(target=_run_command, args=(arguments, dict(os.environ)))
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()

    def send_signal(self, number):
        """Send a signal to the process."""
        os.kill(self.pid, number)

    def poll(self):
        """Return the exit status, or None if the process is still running."""
        return self._process.exitcode

    def wait(self):
        """Wait for the process to end, and return its exit status."""
        self._process.join()
        return self.poll()

    def communicate(self):
        """Wait for the process to end, and return what it wrote to stdout and to stderr."""
        self.wait()
        return [Path(f"{self.pid}.{descriptor}").read_text() for descriptor in _STDOUT_AND_STDERR]


def _run_command(arguments, environment):
    """Run the command in a forked process, with stdout and stderr in the files PID.1 and PID.2."""
    # The fork server has the environment of whichever test started it.
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for descriptor in _STDOUT_AND_STDERR:
        file = os.open(f"{os.getpid()}.{descriptor}", os.O_WRONLY | os.O_CREAT)
        os.dup2(file, descriptor)
    main(arguments)


def wait_until(condition, process=None):
    """Wait until `condition()` is true. Fail after two minutes, or if `process` ends first."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.05)


def is_alive(pid):
    """Return whether the process with this id exists and has not ended."""
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
