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

FILES = {
    "__init__": "",
    "eraser": "from . import shared\nclass Mine:\n    def fit(self):\n        import pack.late\n",
    "shared": "from pack.deep import NUMBER\n",
    "deep": "NUMBER = 1\n",
    "late": "",
    "unrelated": "",
}


def imported_class(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in [name for name in sys.modules if name.partition(".")[0] == "pack"]:
        del sys.modules[name]
    return importlib.import_module("pack.eraser").Mine


@pytest.mark.parametrize("edited", ["eraser", "shared", "deep", "late", "unrelated"])
def test_code_counts_if_the_class_imports_it(write, tmp_path, monkeypatch, edited):
    for name, text in FILES.items():
        write(f"pack/{name}.py", text)
    cls = imported_class(tmp_path, monkeypatch)
    before = source_hash(cls)
    write(f"pack/{edited}.py", FILES[edited] + "EDITED = True\n")
    cls = imported_class(tmp_path, monkeypatch)
    assert (source_hash(cls) == before) == (edited == "unrelated")


def test_swapping_the_code_of_two_files_counts(write, tmp_path, monkeypatch):
    hashes = set()
    for first, second in ((1, 2), (2, 1)):
        write("pack/__init__.py", "")
        write("pack/eraser.py", "from . import first, second\nclass Mine: ...")
        write("pack/first.py", f"NUMBER = {first}")
        write("pack/second.py", f"NUMBER = {second}")
        hashes.add(source_hash(imported_class(tmp_path, monkeypatch)))
    assert len(hashes) == 2


def test_a_librarys_objects_are_recorded_by_their_state():
    values = [Path("a"), Path("b"), Ridge(1), Ridge(2), partial(np.round, decimals=1), np.tanh]
    assert not is_opaque(values)
    assert record_value(values) == record_value(deepcopy(values))
    assert len(set(record_value(values))) == len(values)


def test_a_users_function_is_opaque_however_it_is_wrapped():
    for value in (imported_class, cache(imported_class), partial(imported_class), [lambda: 1]):
        assert is_opaque(value)


def test_values_hash_by_content_and_not_by_address_or_order():
    assert fingerprint({"a": object(), "b": {1, 2}}) == fingerprint({"b": {2, 1}, "a": object()})
    assert len({fingerprint(value) for value in (1, 1.5, "1", True, None, [1], min, max)}) == 8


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
    ("old", "new", "counts"),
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
def test_only_what_can_change_a_number_counts(write, tmp_path, monkeypatch, old, new, counts):
    for name, text in {
        "__init__": "",
        "deep": "NUMBER = 1",
        "other": "NUMBER = 2",
        "eraser": SOURCE,
    }.items():
        write(f"pack/{name}.py", text)
    cls = imported_class(tmp_path, monkeypatch)
    before = source_hash(cls)
    write("pack/eraser.py", SOURCE.replace(old, new))
    cls = imported_class(tmp_path, monkeypatch)
    assert (source_hash(cls) != before) == counts


def test_a_comment_in_a_finders_yaml_does_not_count(write):
    texts = ("a: [x, y]", "# Terms.\na:\n  - x  # First.\n  - y\n", "a: [x, z]", "a: [[x], y]")
    first, *others = (data_file_hash(write("terms.yaml", text)) for text in texts)
    assert [each == first for each in others] == [True, False, False]


def test_an_edit_that_python_has_not_loaded_gets_neither_key(write, tmp_path, monkeypatch):
    for name, text in FILES.items():
        write(f"pack/{name}.py", text)
    cls = imported_class(tmp_path, monkeypatch)
    old = source_hash(cls)
    write("pack/deep.py", "NUMBER = 100\n")
    with pytest.warns(UserWarning, match=r"since Python imported it.* reload .*deep\.py"):
        stale = source_hash(cls)
    assert stale not in (old, source_hash(imported_class(tmp_path, monkeypatch)))
