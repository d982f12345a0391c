"""Test the packages that `new-plugin` writes, and the example, installed as a third party's are.

`values()` returns the stored scores by dataset, eraser, seed and metric.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manual import follow
from toys import ROOT, values

METRICS = ["--metric=leakage", "--metric=retention", "--attacker=linear"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that installs packages into the folder "site", and puts it on sys.path."""

    def install(*folders):
        pip = [sys.executable, "-m", "pip", "--quiet", "install", "--no-index", "--no-deps"]
        subprocess.run([*pip, "--no-build-isolation", "--target=site", *folders], check=True)
        monkeypatch.syspath_prepend(tmp_path / "site")

    return install


def test_new_plugins_install_pass_their_tests_and_get_a_rank(cli, install):
    # "class" is a Python keyword, and none of the names is a usual module name.
    names = {"eraser": "my-eraser", "dataset": "class", "metric": "My_Metric2"}
    for kind, name in names.items():
        assert f"erasebench check {name}/" in cli("new-plugin", name, "--kind", kind).stdout
    install(*(f"./{name}" for name in names.values()))

    site = Path("site").resolve()
    pytest_flags = ["-q", "-c/dev/null", f"-opythonpath={site}", "-pno:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *pytest_flags, *names.values()]
    assert b"3 passed" in subprocess.run(command, capture_output=True).stdout

    flags = ["--dataset=class", "--eraser=my-eraser", "--metric=My_Metric2", *METRICS]
    # Naming the installed file as a plugin as well is no clash.
    cli("run", "--suite=continuous", *flags, "--plugin=site/my_eraser_plugin/__init__.py")
    assert values()["class", "my-eraser", 0, "leakage"] < 0.1
    assert values()["class", "original", 0, "My_Metric2"] == pytest.approx(1)


def test_new_plugin_overwrites_nothing_and_refuses_what_cannot_work(cli, write):
    write("ours/notes.txt", "keep")
    assert "not empty" in cli("new-plugin", "ours", status=2).stderr
    assert "is taken" in cli("new-plugin", "leace", status=2).stderr
    assert "Start with a letter" in cli("new-plugin", "../x y", status=2).stderr
    assert [path.name for path in Path().rglob("*")] == ["ours", "notes.txt"]


def test_the_example_package_reaches_a_leaderboard(cli, install):
    shutil.copytree(ROOT / "plugins/example", "example")
    install("./example")
    assert "0 failed, 0 skipped" in cli("check", "residual", "digits-parity", "edit-size").stdout
    plan = cli("run", "--suite=categorical", "--dataset=digits-parity", "--dry-run").stdout
    assert "residual on digits-parity" in plan

    # Run the commands of the example's README.
    follow(cli, "plugins/example/README.md", run=["--attacker=linear"])
    assert {"digits-parity:", "residual", "edit-size"} <= set(cli("leaderboard").stdout.split())
    assert 0 < values()["digits-parity", "residual", 0, "edit-size"] < 0.2
