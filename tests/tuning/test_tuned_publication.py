"""Test how a tuned ranking gets into the leaderboards, piece by piece and on several machines.

The suite counts two datasets. The eraser "drop" has a search, and "fixed" has nothing to tune.
`advance` starts with an empty results folder each time, as a new machine would, so only the part
carries work over. `fits()` lists the fits since the last call of `advance`, by the eraser's name.
"""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from erasebench.errors import InputError
from erasebench.planning.request import Execution, Selection
from erasebench.results.packs import read_results, write_pack
from erasebench.results.searches import read_searches
from erasebench.workflows.tuned_publication import TunedPublication
from toys import TOY_PLUGIN, eraser_plugin, fits

TRIALS = 3
SEEDS = 2
FIRST, SECOND = "blobs:shift=5.0", "blobs:shift=3.0"
SUITE = f"""
name: toy
concept_kind: categorical
control: original
datasets: ["{FIRST}", "{SECOND}", "blobs:shift=9.0"]
ranked_on: ["{FIRST}", "{SECOND}"]
erasers: [random]
metrics: [leakage, retention]
attackers: [linear]
ranking: {{leakage: leakage, retention: retention}}
tuned_ranking: {{trials: {TRIALS}, rows: 400}}
profiles: {{standard: {{seeds: {SEEDS}}}}}
"""
DATASETS = TOY_PLUGIN.replace("rows: int = 200", "rows: int = 400")
# The gain changes no score, but no two trials have the same.
DROP = """search_space = {"count": (1, 3), "gain": (1.0, 2.0)}
    def __init__(self, count: int = 0, gain: float = 1.0):
        self.count, self.gain = count, gain"""
PART = Path("boards/toy")
PACK = PART / "results.jsonl.gz"
# An eraser with a search is fitted in each trial, with each seed, and once at its defaults.
FITS_WITH_SEARCH = TRIALS + SEEDS + 1


def drop_plugin(members=DROP):
    """Return the source of the eraser "drop"."""
    return eraser_plugin("drop", members=members, transform="return X[:, self.count :]")


@pytest.fixture(autouse=True)
def plugins(write, monkeypatch):
    """Write the suite and its plugins, and let the part's searches stand for the published ones."""
    write("s.yaml", SUITE)
    write("toy.py", DATASETS)
    write("drop.py", drop_plugin())
    write("fixed.py", eraser_plugin("fixed", transform="return X[:, 2:]"))
    monkeypatch.setattr(
        "erasebench.workflows.tune.equal_searches.published_files", lambda name: [PART / name]
    )


def advance(*datasets):
    """Compute these datasets as a new machine would, and return those that have not ended."""
    shutil.rmtree("work", ignore_errors=True)
    Path("fits.log").unlink(missing_ok=True)
    plugins = (Path("toy.py"), Path("drop.py"), Path("fixed.py"))
    selection = Selection(suite="s.yaml", plugins=plugins, profile="standard", is_tuned=True)
    return TunedPublication(selection, Execution(out=Path("work")), PART).advance(datasets)


def test_the_published_pack_is_replaced_only_when_the_last_dataset_has_ended(cli):
    cli("run", "--suite=s.yaml", "--plugin=toy.py", "--dataset=blobs:shift=9.0", "--out=earlier")
    write_pack(PACK, read_results([Path("earlier")]))
    earlier = PACK.read_bytes()

    assert advance(FIRST) == [SECOND]
    assert PACK.read_bytes() == earlier
    assert {result.dataset.label for result in read_results([PART / "unfinished"])} == {FIRST}

    assert advance() == []
    assert Counter(fits()) == {"drop": FITS_WITH_SEARCH, "fixed": SEEDS}
    assert sorted(path.name for path in PART.iterdir()) == ["results.jsonl.gz", "searches.jsonl"]
    cli("run", "--suite=s.yaml", "--tuned", *(f"--plugin={n}.py" for n in ("toy", "drop", "fixed")))
    in_one_run = read_results([Path("erasebench-out")])
    assert scores_by_cell(read_results([PACK])) == scores_by_cell(in_one_run)


def scores_by_cell(results):
    """Return the values of each result's scores, by its cell."""
    return {result.cell_id: [score.value for score in result.scores] for result in results}


def test_a_run_that_was_stopped_goes_on_with_the_missing_cells(write):
    stop = "if os.path.exists('stop'): raise KeyboardInterrupt"
    write("fixed.py", eraser_plugin("fixed", fit=stop, transform="return X[:, 2:]"))
    write("stop", "")

    with pytest.raises(KeyboardInterrupt):
        advance(FIRST)
    fits_of_drop = fits().count("drop")
    Path("stop").unlink()

    assert not list(PART.glob("unfinished/*.gz"))
    assert fits_of_drop > TRIALS
    assert advance(FIRST) == [SECOND]
    assert Counter(fits()) == {"drop": FITS_WITH_SEARCH - fits_of_drop, "fixed": SEEDS}
    assert not list(PART.glob("unfinished/started/*"))


def test_a_wider_space_repeats_only_its_own_erasers_search(write):
    advance(FIRST)
    write("drop.py", drop_plugin(DROP.replace("(1, 3)", "(1, 4)")))

    assert advance(SECOND) == [FIRST]
    assert not PACK.exists()
    assert advance() == []

    assert Counter(fits()) == {"drop": TRIALS + SEEDS}
    searches = read_searches([PART / "searches.jsonl"])
    assert [search.space["count"]["high"] for search in searches] == [4, 4]
    tuned = [result for result in read_results([PACK]) if result.eraser.tuning]
    assert len(tuned) == 2 * SEEDS
    assert all(result.eraser.search in searches for result in tuned)


def test_a_new_revision_of_a_dataset_is_computed_again_after_publication(write):
    advance()
    advance()
    assert not fits()

    write("toy.py", DATASETS.replace('name = "blobs"', 'name = "blobs"\n    revision = 2'))
    advance()

    assert {result.dataset.revision for result in read_results([PACK])} == {2}


def test_an_eraser_that_does_not_suit_the_data_holds_nothing_up(write):
    write("toy.py", DATASETS.replace(", task=X[:, 1] > 0", ""))
    write("drop.py", drop_plugin(f"needs_task = True\n    {DROP}"))

    assert advance() == []

    statuses = {result.eraser.name: result.status for result in read_results([PACK])}
    assert statuses == {"original": "ok", "random": "ok", "fixed": "ok", "drop": "skipped"}


@pytest.mark.parametrize("broken", ["toy.py", "fixed.py"])
def test_absent_data_or_a_failed_cell_is_never_published(write, broken):
    absent = "def load(self):\n        raise erasebench.Unavailable('No way.')"
    sources = {
        "toy.py": DATASETS.replace("def load(self):", absent),
        "fixed.py": eraser_plugin("fixed", fit="raise ValueError('No way.')"),
    }
    write(broken, sources[broken])

    with pytest.raises(InputError, match=r"has no scores: .*No way"):
        advance()

    assert not PACK.exists()
    assert not list(PART.glob("unfinished/*.gz"))
