"""Write a new plugin package from the templates beside this file."""

import keyword
import re
from pathlib import Path
from string import Template
from typing import cast

from erasebench.errors import InputError
from erasebench.files import write_atomically
from erasebench.registry import Registry, Role

_TEMPLATES = Path(__file__).with_name("templates")
_VALID_NAME = re.compile(r"[A-Za-z]([\w-]{0,60}[A-Za-z0-9])?", re.ASCII)


def write_plugin(name: str, role: str, folder: Path) -> Path:
    """Write a package with a working "eraser", "dataset" or "metric" into an empty folder.

    `role` is one of those three words. Return the path of the file that holds the plugin's class.
    """
    if not _VALID_NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a package. Start with a letter, and use letters, digits and "
            "hyphens, as in my-eraser. --out chooses the folder."
        )
    if Registry().has(cast(Role, role), name):
        raise InputError(f"The {role} name {name!r} is taken already. Choose another.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not empty. Choose another folder with --out.")

    short_name = name.removeprefix("erasebench-").removeprefix("erasebench_")
    words = re.findall(r"[^-_]+", short_name)
    package = _package_name(words)
    substitutions = {
        "name": name,
        "role": role,
        "Class": _class_name(words, role),
        "package": package,
        # The README's command compares a new eraser with the published results.
        "against": " --against published" if role == "eraser" else "",
    }
    template_of_file = {
        "pyproject.toml": "pyproject.toml.in",
        "README.md": "README.md.in",
        f"tests/test_{package}.py": "test.py.in",
        f"{package}/__init__.py": f"{role}.py.in",
    }
    for file, template in template_of_file.items():
        text = (_TEMPLATES / template).read_text(encoding="utf-8")
        write_atomically(folder / file, Template(text).substitute(substitutions))
    return folder / package / "__init__.py"


def _class_name(words: list[str], role: str) -> str:
    """Join the words of a plugin's name into a valid class name, such as MyEraser."""
    class_name = "".join(word[0].upper() + word[1:] for word in words)
    if keyword.iskeyword(class_name) or not class_name.isidentifier():
        return role.title() + class_name
    return class_name


def _package_name(words: list[str]) -> str:
    """Join the words of a plugin's name into a valid package name, such as my_eraser_plugin."""
    # The suffix keeps the package from hiding any other module.
    package = "_".join(words).lower() + "_plugin"
    return package if package.isidentifier() else f"_{package}"
