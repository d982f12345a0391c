"""After an upgrade of a library, nothing that it computed is reused."""

from importlib.metadata import version
from pathlib import Path

import pytest

import erasebench
from erasebench.results.packs import read_results
from toys import TOY_PLUGIN, eraser_plugin, fits, sheet, values
from upgrades import installing

BEFORE = {name: version(name) for name in ("torch", "scikit-learn", "erasebench")}
METRIC = """
import erasebench
import gauge

class Gauged(erasebench.Metric):
    name, higher_is_better = "gauged", True

    def score(self, evaluation):
        return gauge.read()

@erasebench.hookimpl
def erasebench_metrics():
    return [Gauged]
"""


@pytest.fixture
def install(monkeypatch, write):
    """The library `gauge` is installed too. Its result is the number in the file `reading`."""
    write("libraries/gauge.py", "def read(): return float(open('reading').read())")
    write("reading", "1")
    monkeypatch.syspath_prepend("libraries")
    with installing(monkeypatch) as install:
        install("gauge", "1.0")
        yield install


@pytest.fixture
def run(toy_run, write):
    write("p.py", eraser_plugin("p"))
    return lambda *flags, **options: toy_run("--plugin=p.py", "--eraser=p", *flags, **options)


@pytest.mark.parametrize("library", BEFORE)
def test_fits_and_all_their_scores_are_computed_again_once(run, install, monkeypatch, library):
    run()
    before = values()
    if library == "erasebench":
        monkeypatch.setattr("erasebench.results.versions.__version__", "99.0")
        install("gauge", "1.0")  # Only so that the versions are read again.
    else:
        install(library, "99.0")
    told = run("--metric=rank").stderr
    assert "0 stored, 2 to run" in told
    assert f"{library} {BEFORE[library]} to 99.0" in told
    assert (fits(), values()) == (["p", "p"], before)
    assert "2 stored, 0 to run" in run().stderr


def test_another_build_of_one_release_reruns_nothing(run, install):
    run()
    install("torch", version("torch").partition("+")[0] + "+cu999")
    assert "2 stored, 0 to run" in run().stderr


def test_a_library_counts_for_the_plugins_that_import_it(toy_run, install, write):
    write("user.py", "import gauge" + eraser_plugin("user"))
    write("other.py", eraser_plugin("other"))
    flags = ["--plugin=user.py", "--plugin=other.py", "--eraser=user", "--eraser=other"]
    toy_run(*flags)
    install("gauge", "2.0")
    assert "gauge 1.0 to 2.0" in toy_run(*flags).stderr
    assert fits() == ["other", "user", "user"]


def test_a_metrics_library_counts_even_after_a_run_without_that_metric(run, install, write):
    gauged = ["--plugin", write("m.py", METRIC), "--metric=gauged"]
    run("--metric=rank", "--keep-fits=0")
    run(*gauged)
    run("--metric=alignment")
    assert values()["blobs", "p", 0, "gauged"] == 1
    install("gauge", "2.0")
    write("reading", "2")
    assert "0 to run" in run("--metric=rank").stderr
    assert "gauge 1.0 to 2.0" in run(*gauged).stderr
    assert values()["blobs", "p", 0, "gauged"] == 2


def test_after_an_upgrade_of_a_metrics_library_the_stored_fit_is_scored(run, install, write):
    gauged = ["--plugin", write("m.py", METRIC), "--metric=gauged"]
    run(*gauged)
    install("gauge", "2.0")
    write("reading", "2")
    assert "2 have a stored fit" in run(*gauged).stderr
    assert (fits(), values()["blobs", "p", 0, "gauged"]) == (["p"], 2)
    assert {result.versions["gauge"] for result in read_results([Path("erasebench-out")])} == {
        "2.0"
    }
    assert "0 to run" in run(*gauged).stderr


def test_a_score_that_an_upgrade_outdates_is_dropped_aloud(run, install, write):
    run("--plugin", write("m.py", METRIC), "--metric=gauged")
    install("torch", "99.0")
    assert "the earlier fit's gauged no longer holds" in run("--metric=rank").stderr


def test_a_dataset_is_loaded_again_after_an_upgrade_of_its_library(run, install, write):
    source = TOY_PLUGIN.replace('name = "blobs"', 'name, files = "blobs", ()')
    write("toy.py", "import gauge" + source.replace("self.shift *", "gauge.read() *"))
    run()
    write("reading", "2")
    run()
    assert fits() == ["p"]
    install("gauge", "2.0")
    run()
    assert fits() == ["p", "p"]


def test_results_of_other_versions_still_merge_and_verify(run, install, cli):
    run("--out=old")
    cli("pack", "old", "--out=old.jsonl.gz")
    install("torch", "99.0")
    run("--first-seed=1", "--out=new")
    assert {row["seeds"] for row in sheet(cli, "old.jsonl.gz", "new")} == {"2"}
    assert set(erasebench.verify("old.jsonl.gz", plugins=["toy.py", "p.py"]).verdict) == {"agree"}


def test_a_cell_that_fails_after_an_upgrade_keeps_its_result_and_its_versions(run, install, write):
    write("p.py", eraser_plugin("p", fit="assert not os.path.exists('broken')"))
    run()
    before = values()
    install("torch", "99.0")
    write("broken", "")
    for _ in range(2):
        run(status=1)
    assert values() == before
    with pytest.warns(match="from an earlier run"):
        stored = {result.eraser.label: result for result in read_results([Path("erasebench-out")])}
    assert stored["original"].versions["torch"] == "99.0"
    assert stored["p"].versions["torch"] == BEFORE["torch"]


def test_texts_are_encoded_again_after_an_upgrade(install, text_model, capsys):
    for version_installed, is_encoded in [("98.0", True), ("98.0", False), ("99.0", True)]:
        install("pillow", version_installed)
        erasebench.Encoder(text_model).texts(["1 2"])
        assert ("Encoding 1 texts" in capsys.readouterr().err) == is_encoded
