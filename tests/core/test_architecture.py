"""The rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
from typing import get_args

import pytest

import erasebench
from erasebench.contracts.concept import Kind
from erasebench.registry import Registry
from surface import surface
from toys import ROOT


def nodes(folder):
    files = sorted((ROOT / folder).rglob("*.py"))
    assert files
    return [(file, node) for file in files for node in ast.walk(ast.parse(file.read_bytes()))]


def imported(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def test_the_core_imports_no_plugin_and_names_none():
    registry = Registry()
    roles = ("eraser", "dataset", "metric", "attacker", "finder")
    names = {each.name for role in roles for each in registry.all(role)}
    for file, node in nodes("erasebench"):
        assert not any(name.startswith("erasebench_plugins") for name in imported(node)), file
        if isinstance(node, ast.Constant) and node.value in names:
            # Migrations know former built-ins, and an audit's keys share two metrics' names.
            is_key = "audit" in file.name and node.value in ("leakage", "retention")
            assert is_key or file.name == "migrations.py", file


def test_the_core_names_no_suite():
    """It finds a suite by its role. Three suites are named like a kind of concept, as it may be."""
    names = {offer.name for offer in Registry().all("suite")} - set(get_args(Kind))
    assert names
    for file, node in nodes("erasebench"):
        if isinstance(node, ast.Constant) and node.value in names:
            assert file.name == "migrations.py", file
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("open_suite", "find_suite"):
            assert not re.search("kind|'.", ast.unparse(node.args[0])), file


def test_built_ins_use_only_the_public_api():
    public = {f"erasebench.{name}" for name in erasebench.__all__}
    for file, node in nodes("plugins/erasebench_plugins"):
        used = [ast.unparse(node)] if isinstance(node, ast.Attribute) else imported(node)
        # What a public class or function returns is no name of the package.
        names = {name.partition("(")[0] for name in used if name.startswith("erasebench.")}
        assert names <= public, file


def test_released_names_signatures_and_flags_stay():
    released = set((ROOT / "tests/stored/api.txt").read_text(encoding="utf-8").splitlines())
    now = set(surface())
    # An argument may have become optional.
    assert not released - now - {line.partition(" = ")[0] for line in now}
    # An argument that is new must be optional.
    needed = {
        line for line in now - released if re.fullmatch(r"\S+: \w+( at \d+)?|.*\(required\)", line)
    }
    assert not {line for line in needed if re.split(": | --| [A-Z]", line)[0] in released}


def test_nothing_else_is_exported():
    released = (ROOT / "tests/stored/api.txt").read_text(encoding="utf-8")
    names = set(re.findall(r"^(?!erasebench)\w+", released, re.M))
    assert set(erasebench.__all__) == names
    assert all(callable(getattr(erasebench, name)) for name in erasebench.__all__)
    assert not hasattr(erasebench, "Registry")


def test_imports_go_one_way():
    command = [sys.executable, "-c", "from importlinter.cli import *; lint_imports_command()"]
    done = subprocess.run([*command, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["--version"], ["run", "--help"], ["leaderboard", str(ROOT / "tests/stored/v1")]],
)
def test_help_and_reports_import_neither_torch_nor_plugins(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "erasebench", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout
    assert "click" in modules
    assert not modules & {"torch", "sklearn", "numpy", "pluggy", "erasebench_plugins"}


def test_pythons_leaderboard_and_a_dask_worker_import_no_torch():
    code = f"import sys, erasebench; erasebench.leaderboard({str(ROOT / 'tests/stored/v1')!r})\n"
    code += "import erasebench.execution.cluster_task; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
