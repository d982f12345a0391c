"""The rules of docs/architecture.md: what may import or name what, and what stays public."""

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

# Every released name, parameter and flag, one fact a line, as `surface()` yields them.
RELEASED_API = ROOT / "tests/stored/api.txt"


def syntax_nodes(folder):
    """Yield (file, node) for every node in the syntax tree of each Python file in the folder."""
    files = sorted((ROOT / folder).rglob("*.py"))
    assert files
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            yield file, node


def imported_names(node):
    """Return the dotted names that an import statement imports, and none for any other node."""
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return []


def test_the_core_imports_no_plugin_and_names_none():
    registry = Registry()
    roles = ("eraser", "dataset", "metric", "attacker", "finder")
    names = {offer.name for role in roles for offer in registry.all(role)}
    for file, node in syntax_nodes("erasebench"):
        assert not any(name.startswith("erasebench_plugins") for name in imported_names(node)), file
        if isinstance(node, ast.Constant) and node.value in names:
            # Migrations know former built-ins, and an audit's keys share two metrics' names.
            is_key = "audit" in file.name and node.value in ("leakage", "retention")
            assert is_key or file.name == "migrations.py", file


def test_the_core_names_no_suite():
    """The core finds a suite by its role. It may name the kinds of concept, as three suites do."""
    names = {offer.name for offer in Registry().all("suite")} - set(get_args(Kind))
    assert names
    for file, node in syntax_nodes("erasebench"):
        if isinstance(node, ast.Constant) and node.value in names:
            assert file.name == "migrations.py", file
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("open_suite", "find_suite"):
            # Nor may it look a suite up by a kind of concept, or by any literal text.
            assert not re.search("kind|'.", ast.unparse(node.args[0])), file


def test_built_ins_use_only_the_public_api():
    public = {f"erasebench.{name}" for name in erasebench.__all__}
    for file, node in syntax_nodes("plugins/erasebench_plugins"):
        used = [ast.unparse(node)] if isinstance(node, ast.Attribute) else imported_names(node)
        # What a public class or function returns is no name of the package.
        names = {name.partition("(")[0] for name in used if name.startswith("erasebench.")}
        assert names <= public, file


def test_released_names_signatures_and_flags_stay():
    """Facts look like "fit", "fit: seed at 2 = 0" or "erasebench fit --out (required)"."""
    released = set(RELEASED_API.read_text(encoding="utf-8").splitlines())
    current = set(surface())

    # An argument may have gained a default.
    current_without_defaults = {fact.partition(" = ")[0] for fact in current}
    assert not released - current - current_without_defaults

    # A new argument or flag may be required only if its function or command is new too.
    for fact in current - released:
        is_required = re.fullmatch(r"\S+: \w+( at \d+)?|.*\(required\)", fact)
        if is_required:
            function_or_command = re.split(": | --| [A-Z]", fact)[0]
            assert function_or_command not in released, fact


def test_nothing_else_is_exported():
    released = RELEASED_API.read_text(encoding="utf-8")
    # Lines that start with "erasebench" are about hooks and commands.
    released_names = set(re.findall(r"^(?!erasebench)\w+", released, re.M))

    assert set(erasebench.__all__) == released_names
    assert all(callable(getattr(erasebench, name)) for name in erasebench.__all__)
    assert not hasattr(erasebench, "Registry")


def test_imports_go_one_way():
    """Run import-linter, whose layers are listed in pyproject.toml."""
    command = [sys.executable, "-c", "from importlinter.cli import *; lint_imports_command()"]
    process = subprocess.run([*command, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["--version"], ["run", "--help"], ["leaderboard", str(ROOT / "tests/stored/v1")]],
)
def test_help_and_reports_import_neither_torch_nor_plugins(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "erasebench", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)

    # `-X importtime` writes a line to stderr for each import, which ends in "| module".
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.stdout
    assert "click" in modules
    assert not modules & {"torch", "sklearn", "numpy", "pluggy", "erasebench_plugins"}


def test_pythons_leaderboard_and_a_dask_worker_import_no_torch():
    code = f"import sys, erasebench; erasebench.leaderboard({str(ROOT / 'tests/stored/v1')!r})\n"
    code += "import erasebench.execution.cluster_task; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
