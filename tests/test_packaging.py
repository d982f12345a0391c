"""The package works when it is installed away from the checkout, and set-up picks torch's build."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toys import COMMAND, ROOT, TOY_PLUGIN, values

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def copy_project(folder):
    """Copy all that a build needs from the repository into a new folder."""
    for name in ("erasebench", "plugins", "leaderboards"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", "CITATION.cff", ".gitignore"):
        shutil.copy(ROOT / name, folder)


def build_wheel(project):
    """Build a wheel of the project in the working folder, and return its path."""
    subprocess.run([*PIP, "wheel", *OFFLINE, project], check=True)
    return next(Path.cwd().glob("*.whl"))


def commit_to_git(project):
    """Make the project's folder a git repository, and return the URL that pip installs it from."""
    git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
        subprocess.run([*git, *step], check=True)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_runs_the_suite(tmp_path, write, source):
    project = tmp_path / "copy"
    copy_project(project)
    requirement = build_wheel(project) if source == "wheel" else commit_to_git(project)
    subprocess.run([*PIP, "install", *OFFLINE, "--target=site", requirement], check=True)
    shutil.rmtree(project)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    # The plugin with the made-up dataset loads only if it runs in the installed copy.
    check_location = (
        "import erasebench, erasebench_plugins\n"
        f"assert {str(tmp_path)!r} in erasebench.__file__\n"
        f"assert {str(tmp_path)!r} in erasebench_plugins.__file__\n"
    )
    write("toy.py", check_location + TOY_PLUGIN)
    flags = ["--suite=categorical", "--plugin=toy.py", "--dataset=blobs", "--eraser=leace"]
    flags += ["--metric=rank", "--jobs=0"]
    subprocess.run([*COMMAND, "run", *flags], env=environment, check=True)
    assert values()["blobs", "leace", 0, "rank"] == 5  # LEACE removes one of six dimensions.

    leaderboard = subprocess.check_output([*COMMAND, "leaderboard", "published"], env=environment)
    assert b"suite continuous, profile standard" in leaderboard

    installed = {path.name for path in Path("site").iterdir() if path.suffix != ".dist-info"}
    assert installed == {"bin", "erasebench", "erasebench_plugins"}
    assert len(list(Path("site").glob("*/py.typed"))) == 2
    assert Path("site/erasebench/CITATION.cff").is_file()  # The site says how to cite from it.


@pytest.mark.parametrize(
    ("has_gpu", "exit_codes", "expected_installs"),
    [
        (True, [0], ["."]),
        (False, [0, 0], ["torch==2.13.0+cpu", "."]),
        (False, [1, 0, 0], ["torch==2.13.0+cpu", "torch==2.13.0+cpu", "."]),
        (False, [1, 1], ["torch==2.13.0+cpu", "torch==2.13.0+cpu"]),
    ],
)
def test_set_up_never_falls_back_on_cuda_without_a_gpu(
    monkeypatch, has_gpu, exit_codes, expected_installs
):
    """Without a GPU, the script seeks torch's CPU build in pip's index and then in PyTorch's.

    `exit_codes` are what the successive calls of pip return. If both searches fail, the project
    (".") must not be installed, since it would bring the CUDA build.
    """
    installs = []
    remaining_exit_codes = iter(exit_codes)

    def pretend_to_run(command, **_):
        if command[0] == "nvidia-smi":
            return subprocess.CompletedProcess(command, 0, b"GPU 0: a card")
        installs.append(command[4])  # The word after `python -m pip install`.
        return subprocess.CompletedProcess(command, next(remaining_exit_codes))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", ["pip_install.py", "."])
        patch.setattr(sys, "platform", "linux")
        patch.delenv("PIP_COMPILE", raising=False)
        patch.setattr("importlib.util.find_spec", lambda name: None)  # torch is not installed.
        patch.setattr("shutil.which", lambda name: name if has_gpu else None)
        patch.setattr("subprocess.run", pretend_to_run)
        with pytest.raises(SystemExit) as script_exit:
            runpy.run_path(str(ROOT / "scripts/pip_install.py"), run_name="__main__")

    assert installs == expected_installs
    assert bool(script_exit.value.code) == bool(exit_codes[-1])
