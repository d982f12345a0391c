"""The package works when installed, away from the checkout."""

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


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_runs_the_suite(tmp_path, write, source):
    for name in ("erasebench", "plugins", "leaderboards"):
        shutil.copytree(ROOT / name, f"copy/{name}")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, "copy")
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "./copy"], check=True)
        requirement = next(tmp_path.glob("*.whl"))
    else:
        git = ["git", "-C", "copy", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
            subprocess.run([*git, *step], check=True)
        requirement = f"git+{(tmp_path / 'copy').as_uri()}"
    subprocess.run([*PIP, "install", *OFFLINE, "--target=site", requirement], check=True)
    shutil.rmtree("copy")

    installed = "import erasebench, erasebench_plugins as p\n"
    installed += f"assert all({str(tmp_path)!r} in each.__file__ for each in (erasebench, p))"
    write("toy.py", installed + TOY_PLUGIN)
    flags = ["--suite=categorical", "--plugin=toy.py", "--dataset=blobs", "--eraser=leace"]
    flags += ["--metric=rank", "--jobs=0"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([*COMMAND, "run", *flags], env=environment, check=True)
    assert values()["blobs", "leace", 0, "rank"] == 5
    assert len(list(Path("site").glob("*/py.typed"))) == 2
    shown = subprocess.check_output([*COMMAND, "leaderboard", "published"], env=environment)
    assert b"suite continuous, profile standard" in shown
    assert {each.name for each in Path("site").iterdir() if each.suffix != ".dist-info"} == {
        *("bin", "erasebench", "erasebench_plugins")
    }


@pytest.mark.parametrize(
    ("gpu", "exit_codes", "expected"),
    [
        (True, [0], ["."]),
        (False, [0, 0], ["torch==2.13.0+cpu", "."]),
        (False, [1, 0, 0], ["torch==2.13.0+cpu", "torch==2.13.0+cpu", "."]),
        (False, [1, 1], ["torch==2.13.0+cpu", "torch==2.13.0+cpu"]),
    ],
)
def test_set_up_never_falls_back_on_cuda_without_a_gpu(monkeypatch, gpu, exit_codes, expected):
    installs, codes = [], iter(exit_codes)

    def pretend(command, **_):
        if command[0] == "nvidia-smi":
            return subprocess.CompletedProcess(command, 0, b"GPU 0: a card")
        installs.append(command[4])
        return subprocess.CompletedProcess(command, next(codes))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", ["pip_install.py", "."])
        patch.setattr(sys, "platform", "linux")
        patch.delenv("PIP_COMPILE", raising=False)
        patch.setattr("importlib.util.find_spec", lambda name: None)
        patch.setattr("shutil.which", lambda name: name if gpu else None)
        patch.setattr("subprocess.run", pretend)
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(ROOT / "scripts/pip_install.py"), run_name="__main__")
    assert installs == expected
    assert bool(stop.value.code) == bool(exit_codes[-1])
