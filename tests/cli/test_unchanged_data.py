"""A rerun loads a dataset only if its files may have changed, or a cell needs it.

To tell, a run keeps a summary of each dataset in the folder `.datasets` of its output.
"""

import os
from pathlib import Path

import pytest

from toys import TOY_PLUGIN, values

# A plugin whose dataset prints "Loading" whenever it is loaded. The distance between its classes is
# the number in its data file, plus the one in any file that the parameter `more` names.
SOURCE = """
from pathlib import Path
import numpy as np
import erasebench

class Blobs(erasebench.Dataset):
    name = "blobs"
    concepts = {"side": "categorical"}
    files = [
        erasebench.DataFile(
            path="shift.txt", url="", sha256=None, megabytes=1, alternatives=["other.txt"]
        )
    ]

    def __init__(self, rows: int = 200, more: str = ""):
        self.rows = rows
        self.more = more

    def shift(self):
        more = Path(self.more).read_text() if self.more else 0
        return float(self.files[0].get().read_text()) + float(more)

    def load(self):
        print("Loading")
        X = np.random.default_rng(0).normal(size=(self.rows, 6))
        right = np.arange(self.rows) >= self.rows // 2
        X[:, 0] += self.shift() * right
        return erasebench.Data(X, {"side": np.where(right, "right", "left")}, task=X[:, 1] > 0)

@erasebench.hookimpl
def erasebench_datasets():
    return [Blobs]
"""


@pytest.fixture
def run_loads_data(toy_run, write, monkeypatch):
    """Return a function that runs a suite on that dataset, and returns whether it was loaded."""
    write("toy.py", SOURCE)
    write("data/shift.txt", "4")
    monkeypatch.setenv("ERASEBENCH_DATA", "data")

    def run_loads_data(*flags):
        return "Loading" in toy_run(*flags).stderr

    return run_loads_data


def test_a_rerun_loads_nothing_and_prints_the_same(run_loads_data, toy_run):
    flags = ["--eraser=leace", "--eraser=oracle-leace", "--metric=rank", "--metric=gdp"]
    first = toy_run(*flags)
    assert "Loading" in first.stderr
    again = toy_run(*flags)
    assert "Loading" not in again.stderr
    assert again.stdout == first.stdout
    assert not run_loads_data(*flags, "--dry-run")

    for more_work in ("--metric=alignment", "--eraser=inlp", "--seeds=2"):
        assert run_loads_data(*flags, more_work)
        assert not run_loads_data(*flags, more_work)


def test_an_edit_that_keeps_a_files_size_and_modification_time_causes_a_load(run_loads_data):
    run_loads_data()
    scores_before = values()
    path = Path("data/shift.txt")
    status = path.stat()

    path.write_text("1")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert run_loads_data()
    assert values() != scores_before


def test_an_alternative_file_another_data_folder_and_new_code_each_cause_a_load(
    run_loads_data, write, monkeypatch
):
    run_loads_data()

    write("data/other.txt", "2")
    assert run_loads_data()

    write("more/shift.txt", "3")
    monkeypatch.setenv("ERASEBENCH_DATA", "more")
    assert run_loads_data()

    write("toy.py", SOURCE.replace("default_rng(0)", "default_rng(1)"))
    assert run_loads_data()
    assert not run_loads_data()


def test_an_edit_of_a_file_that_a_parameter_names_causes_a_load(run_loads_data, write):
    write("more.txt", "1")
    assert run_loads_data("--dataset=blobs:more=more.txt")
    assert not run_loads_data("--dataset=blobs:more=more.txt")
    write("more.txt", "2")
    assert run_loads_data("--dataset=blobs:more=more.txt")


def test_a_dataset_that_declares_no_files_is_always_loaded(run_loads_data, write):
    source = TOY_PLUGIN.replace("def load(self):", "def load(self):\n        print('Loading')")
    write("toy.py", source)

    assert run_loads_data()
    assert run_loads_data()


def test_a_damaged_summary_only_costs_one_load(run_loads_data):
    run_loads_data()
    [summary_file] = Path("erasebench-out/.datasets").iterdir()

    summary_file.write_text("{")

    assert run_loads_data()
    assert not run_loads_data()
