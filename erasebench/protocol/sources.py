"""Hashes of a plugin's source. They decide what a run may reuse, and never a rank."""

import ast
import hashlib
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from erasebench.log import warn
from erasebench.results.digests import digest

#: What is imported, the name that it gets, and the project's files and modules that it may be.
Import = tuple[list[str], str, list[tuple[Path, str]]]

_SEEN: dict[Path, tuple[object, str]] = {}


class Module(NamedTuple):
    name: str
    source: bytes
    #: A hash of all its code but the imports.
    body: str
    imports: list[Import]


def source_key(cls: type) -> str:
    """Covers the files that define a class and its bases, and their own project's imports.

    Comments, docstrings, layout, and where imports and modules stand do not count. Nor do other
    libraries, whose versions are recorded with each result.
    """
    cls = getattr(cls, "wrapped", cls)
    if not getattr(sys.modules.get(cls.__module__), "__file__", None):
        return uuid.uuid4().hex  # From a notebook, where an edit cannot be seen.
    files = files_of(cls)
    meanings = {path: _meaning(module, files) for path, module in files.items()}
    key = digest(cls.__qualname__, sorted({*meanings.values()} - {""}))
    loaded = {path: _as_loaded(path, files[path].name, each) for path, each in meanings.items()}
    if stale := ", ".join(sorted(str(path) for path in files if loaded[path] != meanings[path])):
        warn(f"Code has changed since Python imported it. Restart Python, or reload {stale}.")
        return digest(key, sorted(loaded.values()))  # Neither the old nor the new key.
    return key


def files_of(cls: type) -> dict[Path, Module]:
    """Return the files that define a class and its bases, and their own project's imports."""
    return imported_files(
        (Path(file).resolve(), base.__module__)
        for base in getattr(cls, "wrapped", cls).__mro__
        if base.__module__.partition(".")[0] not in ("erasebench", "sklearn")
        and (file := getattr(sys.modules.get(base.__module__), "__file__", None))
    )


def file_key(path: Path) -> str:
    """Of a file that a plugin reads. In YAML, too, comments do not count."""
    content = path.read_bytes()
    if path.suffix in (".yaml", ".yml"):
        with suppress(yaml.YAMLError):
            return digest([*map(repr, yaml.parse(content))])
    return hashlib.sha256(content).hexdigest()


def imported_files(files: Iterable[tuple[Path, str]]) -> dict[Path, Module]:
    """These modules, and all that they import from their own project."""
    pending, found = list(files), {}
    while pending:
        path, module = pending.pop()
        if path not in found:
            source = path.read_bytes().replace(b"\r\n", b"\n")
            body, imports = _parsed(path, module, source)
            own = [(name, to, [e for e in at if e[0].is_file()]) for name, to, at in imports]
            found[path] = Module(module, source, body, own)
            pending += (each for *_, places in own for each in places)
    return found


def _meaning(module: Module, files: dict[Path, Module]) -> str:
    """Empty for a file without code. A module of the project goes by its code, not by its path."""
    bound: list[tuple[str, ...]] = []
    for name, alias, own in module.imports:
        origin = [*filter(None, (files[file].body for file, _ in own)), name[-1]] if own else name
        bound.append((alias or name[-1], *origin))
    # Where one import may hide another, their order counts.
    names = Counter(each[0] for each in set(bound))
    ordered = [each for each in bound if "*" in names or (each[0] and names[each[0]] > 1)]
    return digest(module.body, sorted(set(bound)), ordered) if module.body or bound else ""


def _as_loaded(path: Path, module: str, meaning: str) -> str:
    """The meaning when this import of the file was first seen. A reload makes a new spec."""
    spec = getattr(sys.modules.get(module), "__spec__", None)
    if spec is None or _SEEN.get(path, (None,))[0] is not spec:
        _SEEN[path] = spec, meaning
    return _SEEN[path][1]


def _places(path: Path, package: list[str], name: list[str]) -> Iterator[tuple[Path, str]]:
    """Where an import may be in a file's own package, or for a lone file in its folder."""
    root = path.parents[len(package)]
    is_script = not package and root.name not in ("site-packages", "dist-packages")
    if name[:1] == package[:1] or (is_script and name[0] != "erasebench"):
        # `from a import b` may name a module. `import a.b` has an empty last part.
        for parts in filter(None, (name[:-1], name if name[-1] else [])):
            place = root.joinpath(*parts)
            for file in (place.with_suffix(".py"), place / "__init__.py"):
                yield file, ".".join(parts)


@lru_cache(maxsize=512)
def _parsed(path: Path, module: str, source: bytes) -> tuple[str, list[Import]]:
    """Its body's hash, and its imports. Cached, since most classes share their files."""
    if path.suffix != ".py":
        return hashlib.sha256(source).hexdigest(), []
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    imports: list[tuple[list[str], str]] = []

    # Not `ast.dump`, whose text differs between releases of Python.
    def shape(node: Any) -> Any:
        match node:
            case ast.Import(names):
                imports.extend(([*each.name.split("."), ""], each.asname or "") for each in names)
            case ast.ImportFrom(parent, names, level):
                start = package[: len(package) + 1 - level] if level else []
                start = start + (parent.split(".") if parent else [])
                imports.extend(([*start, each.name], each.asname or "") for each in names)
            case ast.Expr(ast.Constant(str())) | ast.Pass() | None:
                pass
            case ast.Constant(value):
                return ascii(value)
            case ast.AST():
                parts = {key: shape(each) for key, each in ast.iter_fields(node)}
                return [
                    type(node).__name__,
                    {key: each for key, each in parts.items() if each not in (None, [])},
                ]
            case list():
                return [found for each in node if (found := shape(each)) or each is None]
            case _:
                return node
        return None

    body = shape(ast.parse(source).body)
    placed = [(name, alias, [*_places(path, package, name)]) for name, alias in imports]
    return digest(body) if body else "", placed
