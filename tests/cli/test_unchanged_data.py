"""A rerun loads a dataset only if its files may have changed, or a cell needs it."""

import os
from pathlib import Path

import pytest

from toys import TOY_PLUGIN, values

FILES = (
    "files = [erasebench.DataFile(path='shift.txt', url='', sha256=None, megabytes=1, "
    "alternatives=['other.txt'])]"
)
SOURCE = (
    TOY_PLUGIN.replace("shift: float = 4.0", "more: str = ''")
    .replace("self.shift = rows, shift", "self.more = rows, more")
    .replace("self.shift *", "self.shift() *")
    .replace(
        "    def load(self):",
        """    def shift(self):
        more = Path(self.more).read_text() if self.more else 0
        return float(self.files[0].get().read_text()) + float(more)

    def load(self):
        print("Loading")""",
    )
    .replace('name = "blobs"', f'name = "blobs"; {FILES}')
    .replace("import numpy", "from pathlib import Path\nimport numpy")
)


@pytest.fixture
def loads(toy_run, write, monkeypatch):
    write("toy.py", SOURCE)
    write("data/shift.txt", "4")
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    return lambda *flags: "Loading" in toy_run(*flags).stderr


def test_a_rerun_loads_nothing_and_prints_the_same(loads, toy_run):
    flags = ["--eraser=leace", "--eraser=oracle-leace", "--metric=rank", "--metric=gdp"]
    first = toy_run(*flags)
    assert "Loading" in first.stderr
    again = toy_run(*flags)
    assert "Loading" not in again.stderr
    assert again.stdout == first.stdout
    assert not loads(*flags, "--dry-run")
    for further in ("--metric=alignment", "--eraser=inlp", "--seeds=2"):
        assert loads(*flags, further)
        assert not loads(*flags, further)


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(loads):
    loads()
    before, status = values(), (path := Path("data/shift.txt")).stat()
    path.write_text("1")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert loads()
    assert values() != before


def test_so_are_another_form_of_the_file_another_folder_and_new_code(loads, write, monkeypatch):
    loads()
    write("data/other.txt", "2")
    assert loads()
    write("more/shift.txt", "3")
    monkeypatch.setenv("ERASEBENCH_DATA", "more")
    assert loads()
    write("toy.py", SOURCE.replace("default_rng(0)", "default_rng(1)"))
    assert loads()
    assert not loads()


def test_so_is_a_file_that_a_parameter_names(loads, write):
    write("more.txt", "1")
    assert [loads("--dataset=blobs:more=more.txt") for _ in range(2)] == [True, False]
    write("more.txt", "2")
    assert loads("--dataset=blobs:more=more.txt")


def test_a_dataset_that_declares_no_files_is_always_loaded(loads, write):
    write(
        "toy.py", TOY_PLUGIN.replace("def load(self):", "def load(self):\n        print('Loading')")
    )
    assert [loads(), loads()] == [True, True]


def test_a_damaged_note_only_costs_a_load(loads):
    loads()
    [note] = Path("erasebench-out/.datasets").iterdir()
    note.write_text("{")
    assert [loads(), loads()] == [True, False]
