import importlib
import sys

import pytest

from erasebench.protocol.fingerprints import fingerprint
from erasebench.protocol.sources import source_key

FILES = {
    "__init__": "",
    "eraser": "from . import shared\nclass Mine:\n    def fit(self):\n        import pack.late\n",
    "shared": "from pack.deep import NUMBER\n",
    "deep": "NUMBER = 1\n",
    "late": "",
    "unrelated": "",
}


@pytest.mark.parametrize("edited", ["eraser", "shared", "deep", "late", "unrelated"])
def test_code_counts_if_the_class_imports_it(write, tmp_path, monkeypatch, edited):
    for name, text in FILES.items():
        write(f"pack/{name}.py", text)
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name.partition(".")[0] == "pack"]:
        del sys.modules[name]
    cls = importlib.import_module("pack.eraser").Mine
    before = source_key(cls)
    write(f"pack/{edited}.py", FILES[edited] + "EDITED = True\n")
    assert (source_key(cls) == before) == (edited == "unrelated")


def test_values_hash_by_content_and_not_by_address_or_order():
    assert fingerprint({"a": object(), "b": {1, 2}}) == fingerprint({"b": {2, 1}, "a": object()})
    assert len({fingerprint(value) for value in (1, 1.5, "1", True, None, [1], min, max)}) == 8
