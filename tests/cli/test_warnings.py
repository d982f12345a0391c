"""A person at a terminal reads each warning once, and a saved output still has every one."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pty = pytest.importorskip("pty", reason="Windows has no pseudo-terminals.")

COMMAND = [sys.executable, "-m", "erasebench"]
TASK_WARNING = "The task goes with gender"
RETENTION_WARNING = "Retention is at chance"


@pytest.fixture
def flags(fast):
    """Save a table whose task goes with its concept, and return the flags that read it.

    Also save its vectors in another order as shuffled.npy. As erased vectors, they retain nothing.
    """
    rng = np.random.default_rng(0)
    is_man = rng.random(400) < 0.5
    X = rng.normal(size=(400, 6)) + 2 * is_man[:, None]
    table = pd.DataFrame(X, columns=list("abcdef"))
    table["gender"] = np.where(is_man, "M", "F")
    table["job"] = np.where(is_man ^ (rng.random(400) < 0.05), "pilot", "nurse")
    table.to_csv("people.csv", index=False)
    np.save("shuffled.npy", rng.permutation(X))
    return ["--data=people.csv", "--concept=gender", "--task=job", fast]


def on_one_line(text):
    """Return the text on one line with single spaces, so that wrapping does not matter."""
    return " ".join(text.split())


def run_in_terminal(*arguments, stdout=None, status=0):
    """Run the command in a pseudo-terminal, and return all that the terminal shows, on one line.

    If `stdout` is an open file, only stderr goes to the terminal. `status` is the exit status that
    the command must have.
    """
    screen, terminal = pty.openpty()
    # A dumb terminal gets no progress bars.
    environment = os.environ | {"TERM": "dumb"}
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=stdout or terminal, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux raises once the command has closed its end.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == status, shown.decode()
    return on_one_line(shown.decode())


@pytest.mark.slow
def test_fit_shows_a_warning_once(flags):
    shown = run_in_terminal("fit", *flags, "--eraser=leace", "--out=eraser.safetensors")
    assert shown.count(TASK_WARNING) == 1


@pytest.mark.slow
def test_audit_shows_a_warning_once_even_if_its_verdict_rests_on_it(flags):
    shown = run_in_terminal("audit", *flags, "--erased=shuffled.npy", "--max-leakage=0.6", status=2)
    assert shown.count(TASK_WARNING) == 1
    assert shown.count(RETENTION_WARNING) == 1


@pytest.mark.slow
def test_a_file_that_gets_both_streams_has_a_warning_once(flags):
    with Path("all.txt").open("w") as file:
        subprocess.run([*COMMAND, "audit", *flags], stdout=file, stderr=file, check=True)
    assert on_one_line(Path("all.txt").read_text()).count(TASK_WARNING) == 1


@pytest.mark.parametrize(
    "command", [["audit"], ["run", "--eraser=leace", "--seeds=1", "--jobs=1"]], ids=["audit", "run"]
)
@pytest.mark.slow
def test_with_stdout_redirected_a_warning_is_in_the_terminal_and_in_the_output(flags, command):
    with Path("output.txt").open("w") as file:
        shown = run_in_terminal(*command, *flags, stdout=file)
    assert shown.count(TASK_WARNING) == 1
    assert on_one_line(Path("output.txt").read_text()).count(TASK_WARNING) == 1


def test_with_json_a_warning_is_on_stderr_and_in_the_object(flags):
    shown = run_in_terminal("audit", *flags, "--json")
    assert shown.count(f"Warning: {TASK_WARNING}") == 1
    assert f'"{TASK_WARNING}' in shown
