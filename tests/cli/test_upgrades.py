"""After an upgrade of a library, nothing that it computed is reused.

`toy_run` calls `erasebench run` on the made-up dataset `blobs`, and the control `original` always
runs too. `eraser_plugin` returns the source of an eraser, and `fits()` lists the fits of such
erasers so far. `values()` returns the scores by (dataset, eraser, seed, metric).
"""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import pytest

import erasebench
from erasebench.results.packs import read_results
from toys import TOY_PLUGIN, eraser_plugin, fits, sheet, values
from upgrades import installing

REAL_VERSIONS = {name: version(name) for name in ("torch", "scikit-learn", "erasebench")}

# A plugin whose metric gets its score from the made-up library `gauge`.
GAUGED_METRIC = """
import erasebench
import gauge

class Gauged(erasebench.Metric):
    name = "gauged"
    higher_is_better = True

    def score(self, evaluation):
        return gauge.read()

@erasebench.hookimpl
def erasebench_metrics():
    return [Gauged]
"""


@pytest.fixture
def install(monkeypatch, write):
    """Yield a function `install(name, version)`, which changes the version that a library reports.

    Version 1.0 of a made-up library, `gauge`, is installed already. Its `read()` returns the number
    in the file `reading`, so a test rewrites that file to make an upgrade change a result.
    """
    write("libraries/gauge.py", "def read(): return float(open('reading').read())")
    write("reading", "1")
    monkeypatch.syspath_prepend("libraries")
    with installing(monkeypatch) as install:
        install("gauge", "1.0")
        yield install


@pytest.fixture
def run(toy_run, write):
    """Return a `toy_run` of the eraser `p`, which changes nothing and logs its fits."""
    write("p.py", eraser_plugin("p"))
    return partial(toy_run, "--plugin=p.py", "--eraser=p")


@pytest.mark.parametrize("library", REAL_VERSIONS)
def test_fits_and_all_their_scores_are_computed_again_once(run, install, monkeypatch, library):
    run()
    scores_before = values()
    if library == "erasebench":
        monkeypatch.setattr("erasebench.results.versions.__version__", "99.0")
        install("gauge", "1.0")  # Only so that the versions are read again.
    else:
        install(library, "99.0")

    notes = run("--metric=rank").stderr
    assert "0 stored, 2 to run" in notes
    assert f"{library} {REAL_VERSIONS[library]} to 99.0" in notes
    assert fits() == ["p", "p"]
    assert values() == scores_before
    assert "2 stored, 0 to run" in run().stderr


def test_another_build_of_one_release_reruns_nothing(run, install):
    run()
    release = version("torch").partition("+")[0]
    install("torch", f"{release}+cu999")
    assert "2 stored, 0 to run" in run().stderr


def test_an_upgrade_reruns_only_the_plugins_that_import_the_library(toy_run, install, write):
    write("user.py", "import gauge" + eraser_plugin("user"))
    write("other.py", eraser_plugin("other"))
    flags = ["--plugin=user.py", "--plugin=other.py", "--eraser=user", "--eraser=other"]
    toy_run(*flags)
    install("gauge", "2.0")
    assert "gauge 1.0 to 2.0" in toy_run(*flags).stderr
    assert fits() == ["other", "user", "user"]


def test_a_metrics_library_counts_even_after_a_run_without_that_metric(run, install, write):
    gauged = ["--plugin", write("m.py", GAUGED_METRIC), "--metric=gauged"]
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
    gauged = ["--plugin", write("m.py", GAUGED_METRIC), "--metric=gauged"]
    run(*gauged)
    install("gauge", "2.0")
    write("reading", "2")

    assert "2 have a stored fit" in run(*gauged).stderr

    assert fits() == ["p"]
    assert values()["blobs", "p", 0, "gauged"] == 2
    results = read_results([Path("erasebench-out")])
    assert {result.versions["gauge"] for result in results} == {"2.0"}
    assert "0 to run" in run(*gauged).stderr


def test_a_score_that_an_upgrade_outdates_is_dropped_with_a_note(run, install, write):
    run("--plugin", write("m.py", GAUGED_METRIC), "--metric=gauged")
    install("torch", "99.0")
    assert "the earlier fit's gauged no longer holds" in run("--metric=rank").stderr


def test_a_dataset_is_loaded_again_after_an_upgrade_of_its_library(run, install, write):
    # A dataset that declares its files, even none, is not loaded again while they are unchanged.
    source = TOY_PLUGIN.replace('name = "blobs"', 'name = "blobs"; files = ()')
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

    leaderboard_rows = sheet(cli, "old.jsonl.gz", "new")
    assert {row["seeds"] for row in leaderboard_rows} == {"2"}
    verdicts = erasebench.verify("old.jsonl.gz", plugins=["toy.py", "p.py"]).verdict
    assert set(verdicts) == {"agree"}


def test_a_cell_that_fails_after_an_upgrade_keeps_its_result_and_its_versions(run, install, write):
    write("p.py", eraser_plugin("p", fit="assert not os.path.exists('broken')"))
    run()
    scores_before = values()
    install("torch", "99.0")
    write("broken", "")

    run(status=1)
    run(status=1)  # The kept result must not pass for a current one, so the cell fails again.
    assert values() == scores_before
    with pytest.warns(match="from an earlier run"):
        stored = {result.eraser.label: result for result in read_results([Path("erasebench-out")])}
    assert stored["original"].versions["torch"] == "99.0"
    assert stored["p"].versions["torch"] == REAL_VERSIONS["torch"]


def test_texts_are_encoded_again_after_an_upgrade(install, text_model, capsys):
    def is_encoded_anew_with(pillow_version):
        install("pillow", pillow_version)  # Any of the encoders' libraries would do.
        erasebench.Encoder(text_model).texts(["1 2"])
        return "Encoding 1 texts" in capsys.readouterr().err

    assert is_encoded_anew_with("98.0")
    assert not is_encoded_anew_with("98.0")
    assert is_encoded_anew_with("99.0")
