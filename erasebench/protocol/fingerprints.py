"""Hashes of values, arrays and source code: the stuff of the store's keys."""

import ast
import hashlib
import json
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.dataset import Data


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(plain(parts), sort_keys=True).encode()).hexdigest()[:20]


def plain(value: Any) -> Any:
    """A value as JSON data that is the same in every process."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, float) and not np.isfinite(value):
        return repr(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    # A function's repr holds its address, as does the default one.
    text = repr(value)
    return getattr(value, "__qualname__", type(value).__qualname__) if " at 0x" in text else text


def array_fingerprint(array: Array | None) -> str | None:
    if array is None:
        return None
    content = hashlib.sha256(np.ascontiguousarray(array).view(np.uint8).data).hexdigest()
    return fingerprint(array.dtype.str, array.shape, content)


def data_fingerprint(data: Data, concept: str) -> str:
    """Covers all that an eraser or metric can see of the data."""
    task, vocabulary = data.task, data.vocabulary
    arrays = [data.X, data.concepts[concept].values, data.groups, data.splits]
    arrays += [None if task is None else task.values, vocabulary.vectors if vocabulary else None]
    return fingerprint(
        [array_fingerprint(array) for array in arrays],
        "\n".join(vocabulary.words) if vocabulary else None,
    )


def code_fingerprint(cls: type) -> str:
    """Covers the files that define a class and its bases, and their own project's imports.

    Other libraries are not covered; their versions are recorded with each result.
    """
    cls = getattr(cls, "wrapped", cls)
    if not getattr(sys.modules.get(cls.__module__), "__file__", None):
        return uuid.uuid4().hex  # From a notebook: an edit cannot be seen, so nothing is reused.
    files = [
        (Path(file).resolve(), base.__module__)
        for base in cls.__mro__
        if base.__module__.partition(".")[0] not in ("erasebench", "sklearn")
        and (file := getattr(sys.modules.get(base.__module__), "__file__", None))
    ]
    hashes = (hashlib.sha256(source).hexdigest() for source in imported_files(files).values())
    return fingerprint(cls.__qualname__, sorted(hashes))


def imported_files(files: Iterable[tuple[Path, str]]) -> dict[Path, bytes]:
    """The sources of these modules, and of all that they import from their own project."""
    pending, sources = list(files), {}
    while pending:
        path, module = pending.pop()
        if path not in sources:
            sources[path] = path.read_bytes().replace(b"\r\n", b"\n")
            if path.suffix == ".py":
                pending += _own_imports(path, module, sources[path])
    return sources


def _own_imports(path: Path, module: str, source: bytes) -> Iterator[tuple[Path, str]]:
    """The modules that a file imports from its own package, or a lone file from its folder."""
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    root = path.parents[len(package)]
    is_script = not package and root.name not in ("site-packages", "dist-packages")
    for name in _imported_names(source, tuple(package)):
        if name[:1] == package[:1] or (is_script and name[0] != "erasebench"):
            place = root.joinpath(*name)
            for candidate in (place.with_suffix(".py"), place / "__init__.py"):
                if candidate.is_file():
                    yield candidate, ".".join(name)


@lru_cache(maxsize=512)
def _imported_names(source: bytes, package: tuple[str, ...]) -> list[list[str]]:
    """Cached, since most classes share their imports."""
    return list(_names_in(ast.parse(source), list(package)))


def _names_in(tree: ast.AST, package: list[str]) -> Iterator[list[str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) + 1 - node.level] if node.level else []
            parent = parent + (node.module.split(".") if node.module else [])
            if parent:
                yield parent
                yield from ([*parent, alias.name] for alias in node.names)
