"""Hashes of a plugin's source. They decide what a run may reuse, and never a rank."""

import ast
import hashlib
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from erasebench.protocol.fingerprints import Key
from erasebench.results.released import digest, released_hash

#: What is imported, and the name that it gets.
Import = tuple[list[str], str]


def source_key(cls: type) -> Key:
    """Covers the files that define a class and its bases, and their own project's imports.

    Comments, docstrings, layout, and where imports and modules stand do not count. Nor do other
    libraries, whose versions are recorded with each result.
    """
    cls = getattr(cls, "wrapped", cls)
    if not getattr(sys.modules.get(cls.__module__), "__file__", None):
        return Key(*[uuid.uuid4().hex] * 2)  # From a notebook, where an edit cannot be seen.
    files = imported_files(
        (Path(file).resolve(), base.__module__)
        for base in cls.__mro__
        if base.__module__.partition(".")[0] not in ("erasebench", "sklearn")
        and (file := getattr(sys.modules.get(base.__module__), "__file__", None))
    )
    meanings = {_meaning(path, module, files) for path, (module, _) in files.items()}
    now = digest(cls.__qualname__, sorted(meanings - {""}))
    hashes = sorted(hashlib.sha256(source).hexdigest() for _, source in files.values())
    return Key(now, released_hash(now) or digest(cls.__qualname__, hashes))


def file_key(path: Path) -> Key:
    """Of a file that a plugin reads. In YAML, too, comments do not count."""
    content = path.read_bytes()
    now = then = hashlib.sha256(content).hexdigest()
    if path.suffix in (".yaml", ".yml"):
        with suppress(yaml.YAMLError):
            now = digest([*map(repr, yaml.parse(content))])
    return Key(now, released_hash(now) or then)


def imported_files(files: Iterable[tuple[Path, str]]) -> dict[Path, tuple[str, bytes]]:
    """The name and source of these modules, and of all that they import from their project."""
    pending, found = list(files), {}
    while pending:
        path, module = pending.pop()
        if path not in found:
            found[path] = module, path.read_bytes().replace(b"\r\n", b"\n")
            for name, _ in _parsed(path, *found[path])[1]:
                pending += _own_modules(path, module, name)
    return found


def _meaning(path: Path, module: str, files: dict[Path, tuple[str, bytes]]) -> str:
    """Empty for a file without code. A module of the project goes by its code, not by its path."""
    body, imports = _parsed(path, *files[path])
    bound = set()
    for name, alias in imports:
        own = [_parsed(file, *files[file])[0] for file, _ in _own_modules(path, module, name)]
        bound.add(digest(alias, [*filter(None, own), name[-1]] if own else name))
    return digest(body, sorted(bound)) if body or bound else ""


def _package(path: Path, module: str) -> list[str]:
    return module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]


def _own_modules(path: Path, module: str, name: list[str]) -> Iterator[tuple[Path, str]]:
    """What an import loads from a file's own package, or for a lone file from its folder."""
    package = _package(path, module)
    root = path.parents[len(package)]
    is_script = not package and root.name not in ("site-packages", "dist-packages")
    if name[:1] == package[:1] or (is_script and name[0] != "erasebench"):
        # `from a import b` may name a module. `import a.b` has an empty last part.
        for parts in filter(None, (name[:-1], name if name[-1] else [])):
            place = root.joinpath(*parts)
            for candidate in (place.with_suffix(".py"), place / "__init__.py"):
                if candidate.is_file():
                    yield candidate, ".".join(parts)


@lru_cache(maxsize=512)
def _parsed(path: Path, module: str, source: bytes) -> tuple[str, list[Import]]:
    """A hash of all but the imports, and those. Cached, since most classes share their files."""
    if path.suffix != ".py":
        return hashlib.sha256(source).hexdigest(), []
    package, imports = _package(path, module), list[Import]()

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
    return digest(body) if body else "", imports
