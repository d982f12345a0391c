"""Write a new plugin package from the templates beside this file."""

import keyword
import re
from pathlib import Path
from string import Template
from typing import Any

from erasebench.errors import InputError
from erasebench.files import write_atomically
from erasebench.registry import Registry

_TEMPLATES = Path(__file__).with_name("templates")


def write_plugin(name: str, role: Any, folder: Path) -> Path:
    """Returns the file with the class."""
    if not re.fullmatch(r"[A-Za-z]([\w-]{0,60}[A-Za-z0-9])?", name, re.ASCII):
        raise InputError(
            f"{name!r} cannot name a package. Start with a letter, and use letters, digits and "
            "hyphens, as in my-eraser. --out chooses the folder."
        )
    if Registry().has(role, name):
        raise InputError(f"The {role} name {name!r} is taken already. Choose another.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not empty. Choose another folder with --out.")
    words = re.findall(r"[^-_]+", name.removeprefix("erasebench-").removeprefix("erasebench_"))
    class_name = "".join(word[0].upper() + word[1:] for word in words)
    if keyword.iskeyword(class_name) or not class_name.isidentifier():
        class_name = role.title() + class_name
    # The suffix keeps it from hiding any other module.
    package = f"{'_'.join(words).lower()}_plugin"
    package = package if package.isidentifier() else f"_{package}"
    values = {"name": name, "role": role, "Class": class_name, "package": package}
    values["against"] = " --against published" * (role == "eraser")
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"tests/test_{package}.py": "test.py",
        f"{package}/__init__.py": f"{role}.py",
    }
    for target, template in files.items():
        text = (_TEMPLATES / f"{template}.in").read_text(encoding="utf-8")
        write_atomically(folder / target, Template(text).substitute(values))
    return folder / package / "__init__.py"
