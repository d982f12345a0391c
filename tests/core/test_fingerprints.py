"""The hashes of code and of parameters, which decide whether a stored result is reused.

A hash must change with every edit that can change a number, and should change with no other.
"""

import importlib
import sys
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from erasebench.protocol.fingerprints import fingerprint
from erasebench.protocol.objects import is_opaque, record_value
from erasebench.protocol.sources import data_file_hash, source_hash

# The source of each module of a package named `pack`. The module `eraser` imports `shared` at its
# top, `deep` through `shared`, and `late` within a method. Nothing imports `unrelated`.
MODULES = {
    "__init__": "",
    "eraser": "from . import shared\nclass Mine:\n    def fit(self):\n        import pack.late\n",
    "shared": "from pack.deep import NUMBER\n",
    "deep": "NUMBER = 1\n",
    "late": "",
    "unrelated": "",
}


@pytest.fixture
def write_modules(write):
    """Return a function that writes modules of the package `pack`, given each one's source."""

    def write_modules(**source_by_name):
        for name, source in source_by_name.items():
            write(f"pack/{name}.py", source)

    return write_modules


@pytest.fixture
def import_eraser(tmp_path, monkeypatch):
    """Return a function that imports the package `pack` afresh, and returns its class `Mine`."""

    def import_eraser():
        monkeypatch.syspath_prepend(tmp_path)
        # Cached bytecode could hide an edit that is made within the same second.
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        for name in list(sys.modules):
            if name.partition(".")[0] == "pack":
                del sys.modules[name]
        return importlib.import_module("pack.eraser").Mine

    return import_eraser


@pytest.mark.parametrize("edited", ["eraser", "shared", "deep", "late", "unrelated"])
def test_editing_a_module_changes_the_hash_only_if_the_class_imports_it(
    write_modules, import_eraser, edited
):
    write_modules(**MODULES)
    hash_before = source_hash(import_eraser())

    write_modules(**{edited: MODULES[edited] + "EDITED = True\n"})

    is_unchanged = source_hash(import_eraser()) == hash_before
    assert is_unchanged == (edited == "unrelated")


def test_swapping_the_code_of_two_modules_changes_the_hash(write_modules, import_eraser):
    write_modules(__init__="", eraser="from . import first, second\nclass Mine: ...")
    write_modules(first="NUMBER = 1", second="NUMBER = 2")
    hash_before = source_hash(import_eraser())

    write_modules(first="NUMBER = 2", second="NUMBER = 1")

    assert source_hash(import_eraser()) != hash_before


def test_a_librarys_objects_are_recorded_by_their_state():
    values = [Path("a"), Path("b"), Ridge(1), Ridge(2), partial(np.round, decimals=1), np.tanh]

    assert not is_opaque(values)  # An opaque value is one whose behaviour cannot be hashed.
    assert record_value(values) == record_value(deepcopy(values))
    assert len(set(record_value(values))) == len(values)


def users_function():
    """Do nothing, as an example of a function that belongs to no installed library."""


def test_a_users_function_is_opaque_however_it_is_wrapped():
    for value in (users_function, cache(users_function), partial(users_function), [lambda: 1]):
        assert is_opaque(value)


def test_a_fingerprint_depends_on_neither_memory_addresses_nor_the_order_of_keys():
    assert fingerprint({"a": object(), "b": {1, 2}}) == fingerprint({"b": {2, 1}, "a": object()})


def test_different_values_have_different_fingerprints():
    values = [1, 1.5, "1", True, None, [1], min, max]
    assert len({fingerprint(value) for value in values}) == len(values)


# The module that the next test edits. Of its two imports of `pi`, the later one wins.
SOURCE = """
import os
from math import sin as wave
from math import pi
from cmath import pi
from pack.deep import NUMBER

class Mine:
    def fit(self):
        return wave(NUMBER) or None
"""


@pytest.mark.parametrize(
    ("old", "new", "changes_hash"),
    [
        ("import os", '"""A docstring."""\n# A comment.\nimport os', False),
        ("(self):", '(\n        self,\n    ):\n        """Fit."""', False),
        (
            "import os\nfrom math import sin as wave",
            "from math import sin as wave\nimport os",
            False,
        ),
        ("or None\n", "or None\n\n        pass\n", False),
        (
            "from math import sin as wave\nfrom math import pi",
            "from math import pi, sin as wave",
            False,
        ),
        ("pack.deep", "pack.other", True),
        ("sin as wave", "cos as wave", True),
        (
            "from math import pi\nfrom cmath import pi",
            "from cmath import pi\nfrom math import pi",
            True,
        ),
        ("from math", "from cmath", True),
        ("or None", "or False", True),
        ("or None", 'or ""', True),
    ],
)
def test_only_an_edit_that_can_change_a_number_changes_the_hash(
    write_modules, import_eraser, old, new, changes_hash
):
    write_modules(__init__="", deep="NUMBER = 1", other="NUMBER = 2", eraser=SOURCE)
    hash_before = source_hash(import_eraser())

    write_modules(eraser=SOURCE.replace(old, new))

    assert (source_hash(import_eraser()) != hash_before) == changes_hash


def test_the_hash_of_a_yaml_file_follows_its_content_and_not_its_comments_or_layout(write):
    def hash_of(text):
        return data_file_hash(write("terms.yaml", text))

    original = hash_of("a: [x, y]")

    assert hash_of("# Terms.\na:\n  - x  # First.\n  - y\n") == original
    assert hash_of("a: [x, z]") != original
    assert hash_of("a: [[x], y]") != original


def test_an_edit_that_python_has_not_loaded_gets_neither_the_old_hash_nor_the_new(
    write_modules, import_eraser
):
    """The class still runs the old code, so its results must not pass for the new code's."""
    write_modules(**MODULES)
    loaded_class = import_eraser()
    old_hash = source_hash(loaded_class)
    write_modules(deep="NUMBER = 100\n")

    with pytest.warns(UserWarning, match=r"since Python imported it.* reload .*deep\.py"):
        stale_hash = source_hash(loaded_class)

    new_hash = source_hash(import_eraser())
    assert stale_hash not in (old_hash, new_hash)
