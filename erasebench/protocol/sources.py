"""Hash a plugin's source code, so that its results are computed again after an edit.

The hash covers the files that define a class and its bases, and all files that these import from
their own project. A *project* is a file's top-level package, or for a lone file its folder. Other
libraries count by their versions instead. Comments, docstrings, layout and the order of imports
do not count. These hashes decide which stored results a run may reuse, and never a leaderboard's
ranks.
"""

import ast
import copy
import hashlib
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import yaml

from erasebench.log import warn
from erasebench.results.digests import digest

# Every result records the versions of these packages, so base classes from them are not hashed.
_VERSIONED_BASES = ("erasebench", "sklearn")
# For each file: the spec of its imported module, and the hash when that import was first seen.
_FIRST_SEEN: dict[Path, tuple[object, str]] = {}


@dataclass(frozen=True)
class SourceFile:
    """One file of a plugin's project."""

    #: The name of its module, such as "pack.erasers.mine".
    module: str
    source: bytes
    #: A hash of its code without comments and docstrings.
    code_hash: str
    #: The absolute names of the modules that it may import, from any project.
    imports: list[str]


def source_hash(cls: type) -> str:
    """Return a hash of the code behind a plugin class.

    If that code cannot be seen, return a random text, which no stored result will match. That is
    so for a class from a notebook, and for a file that was edited after Python imported it.
    """
    cls = getattr(cls, "wrapped", cls)  # A scikit-learn transformer, behind its adapter.
    if file_of_module(cls.__module__) is None:
        return uuid.uuid4().hex
    files = files_of(cls)
    edited = sorted(str(path) for path, file in files.items() if _edited_since_import(path, file))
    if edited:
        warn(
            "Code has changed since Python imported it. Restart Python, or reload "
            f"{', '.join(edited)}."
        )
        return uuid.uuid4().hex
    # Paths are left out, so that the hash is the same on every machine.
    return digest(cls.__qualname__, [file.code_hash for file in files.values()])


def data_file_hash(path: Path) -> str:
    """Return a hash of a data file that a plugin reads. Comments in YAML do not count."""
    content = path.read_bytes()
    if path.suffix in (".yaml", ".yml"):
        with suppress(yaml.YAMLError):
            return digest([repr(event) for event in yaml.parse(content)])
    return hashlib.sha256(content).hexdigest()


def file_of_module(module: str) -> str | None:
    """Return the path of an imported module's file, or None if it has none."""
    return getattr(sys.modules.get(module), "__file__", None) or None


def files_of(cls: type) -> dict[Path, SourceFile]:
    """Return the files that define a class and its bases, and all they import of their project."""
    defining_files = []
    for base in getattr(cls, "wrapped", cls).__mro__:
        file = file_of_module(base.__module__)
        if file and base.__module__.partition(".")[0] not in _VERSIONED_BASES:
            defining_files.append((Path(file).resolve(), base.__module__))
    return imported_files(defining_files)


def imported_files(modules: Iterable[tuple[Path, str]]) -> dict[Path, SourceFile]:
    """Read these files, each given with its module's name, and all they import of their project.

    The given files come first. The order of the others depends only on their modules' names.
    """
    queue = list(modules)
    files: dict[Path, SourceFile] = {}
    while queue:
        path, module = queue.pop(0)
        if path in files:
            continue
        source = path.read_bytes().replace(b"\r\n", b"\n")
        package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
        if path.suffix == ".py":
            code_hash, imports = _parse(source, tuple(package))
        else:  # A compiled module.
            code_hash = hashlib.sha256(source).hexdigest()
            imports = []
        files[path] = SourceFile(module, source, code_hash, imports)
        for imported in imports:
            queue.extend(_find_in_project(imported, path, package))
    return files


def _find_in_project(module: str, importer: Path, package: list[str]) -> Iterator[tuple[Path, str]]:
    """Yield the file and name of a module, if it is in the project of the file that imports it.

    `package` holds the parts of the importer's package's name, and is empty for a lone file.
    """
    root = importer.parents[len(package)]  # The folder from which absolute imports start.
    parts = module.split(".")
    if package:
        is_in_project = parts[0] == package[0]
    else:
        is_installed = root.name in ("site-packages", "dist-packages")
        is_in_project = not is_installed and parts[0] != "erasebench"
    if is_in_project:
        stem = root.joinpath(*parts)
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            if path.is_file():
                yield path, module


def _edited_since_import(path: Path, file: SourceFile) -> bool:
    """Return whether a file's code differs from when its imported module was first hashed."""
    spec = getattr(sys.modules.get(file.module), "__spec__", None)
    first_spec, first_hash = _FIRST_SEEN.get(path, (None, ""))
    if spec is None or spec is not first_spec:  # A reload gives the module a new spec.
        _FIRST_SEEN[path] = (spec, file.code_hash)
        return False
    return file.code_hash != first_hash


@lru_cache(maxsize=512)  # Most plugins of a package share some files.
def _parse(source: bytes, package: tuple[str, ...]) -> tuple[str, list[str]]:
    """Return a hash of a file's code, and the sorted names of the modules that it may import.

    `package` holds the parts of the name of the file's package, to resolve relative imports.
    """
    tree = ast.parse(source)
    cleaner = _Cleaner(package)
    cleaner.visit(tree)
    statements = _with_sorted_imports(tree.body)
    return digest([ast.unparse(statement) for statement in statements]), sorted(cleaner.imports)


def _with_sorted_imports(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Return a file's statements with its imports first, one name in each, sorted by that name.

    Imports of the same name keep their order, since the last one wins. Nothing is moved in a file
    with `import *`, which may hide any name.
    """
    imports: list[tuple[str, ast.stmt]] = []
    others = []
    for statement in statements:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            others.append(statement)
            continue
        for alias in statement.names:
            if alias.name == "*":
                return statements
            single = copy.copy(statement)
            single.names = [alias]
            bound_name = alias.asname or alias.name.partition(".")[0]
            imports.append((bound_name, single))
    imports.sort(key=lambda pair: pair[0])
    return [statement for _, statement in imports] + others


class _Cleaner(ast.NodeTransformer):
    """A pass over a syntax tree that removes docstrings and `pass`, and collects the imports."""

    def __init__(self, package: tuple[str, ...]) -> None:
        self._package = package
        #: The absolute names of all modules that the file may import, also within functions.
        self.imports: set[str] = set()

    def visit(self, node: ast.AST) -> ast.AST | None:
        """Return the cleaned node, or None to remove it."""
        match node:
            case ast.Expr(ast.Constant(str())) | ast.Pass():
                return None
            case ast.Import(aliases):
                self.imports.update(alias.name for alias in aliases)
            case ast.ImportFrom(name, aliases, level):
                # Each leading dot after the first goes up one package.
                parts = list(self._package[: len(self._package) + 1 - level]) if level else []
                if name:
                    parts.append(name)
                if parts:
                    self.imports.add(".".join(parts))
                    # In `from a import b`, b may be a module too.
                    self.imports.update(".".join([*parts, alias.name]) for alias in aliases)
            case ast.expr():
                pass  # An expression holds no statements.
            case _:
                self.generic_visit(node)
        return node
