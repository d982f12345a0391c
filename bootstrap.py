"""Set up `.venv` in this checkout if need be, then run erasebench or its tests, or build its site.

python3 bootstrap.py run --suite categorical    any erasebench command
python3 bootstrap.py test                       pytest, ruff and mypy; further arguments go to tox
python3 bootstrap.py pages                      the site with the manual, in the folder _site
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
EXTRAS = "cells,dask,encoders,onnx,plots,tune,umap,xlsx"


def run_or_exit(command: "list[str]", advice: str) -> None:
    """Run a command of the set-up, and exit with the advice if it fails."""
    # Stdout is kept for the tables.
    if subprocess.run(command, stdout=sys.stderr).returncode != 0:
        sys.exit(f"Set-up failed. {advice}")


def install(name: str, command: "list[str]") -> None:
    """Make `.venv`, and run its Python with the arguments in `command`, which install `name`.

    A stamp file makes this happen once, and again when the requirements change or the checkout
    moves.
    """
    stamp = VENV / f"installed-{name}"
    checksum = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if Path(PYTHON).exists() and stamp.exists() and stamp.read_text() == checksum:
        return
    print(f"Installing {name} in {VENV}. This takes a minute or two.", file=sys.stderr)
    run_or_exit(
        [sys.executable, "-m", "venv", str(VENV)], "On Debian or Ubuntu, install python3-venv."
    )
    run_or_exit([PYTHON, *command], "pip's message above names the cause; run this again to go on.")
    stamp.write_text(checksum)


def tox_command(arguments: "list[str]") -> "list[str]":
    """Install tox if need be, and return the command that runs it with these arguments."""
    install("tox", ["-m", "pip", "install", "--quiet", "tox>=4.22"])
    return [PYTHON, "-m", "tox", "-c", str(ROOT / "tox.ini"), *arguments]


def main(arguments: "list[str]") -> int:
    """Install what the arguments need, run what they ask for, and return the exit status."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("erasebench needs Python 3.11 or newer. Run this file with one.")
    if arguments[:1] == ["test"]:
        command = tox_command(arguments[1:])
    elif arguments[:1] == ["pages"]:
        command = tox_command(["-e", "pages", "--", *arguments[1:]])
    else:
        installer = str(ROOT / "scripts/pip_install.py")
        install("erasebench", [installer, "--quiet", "-e", f"{ROOT}[{EXTRAS}]"])
        command = [PYTHON, "-P", "-m", "erasebench", *arguments]
    if os.name == "posix":
        os.execv(PYTHON, command)  # So that signals reach the command itself.
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
