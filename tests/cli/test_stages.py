"""A fit is stored, later metrics are scored from it, and no result mixes two fits."""

import json
import shutil
from pathlib import Path

import pytest

from toys import TOY_PLUGIN, eraser_plugin, fits, flowed, score_rows, values

FITS = Path("erasebench-out/fits")
# Each fit keeps one column more than the last, so a score tells which fit it came from.
GROWING = {
    "fit": "self.kept_ = len(open('fits.log').readlines())",
    "transform": "return X[:, :self.kept_]",
}
METRICS = """
import numpy as np
import erasebench

class Width(erasebench.Metric):
    name, higher_is_better = "width", True

    def score(self, evaluation):
        return evaluation.test.Z.shape[1]

class Further(Width):
    name = "further"

    def score(self, evaluation):
        try:
            return evaluation.transform(np.ones((1, 6))).shape[1]
        except Exception:
            return -1

@erasebench.hookimpl
def erasebench_metrics():
    return [Width, Further]
"""


@pytest.fixture
def run(toy_run, write):
    write("m.py", METRICS)
    write("p.py", eraser_plugin("p", **GROWING))
    return lambda *flags, **more: toy_run(
        "--plugin=p.py", "--plugin=m.py", "--eraser=p", *flags, **more
    )


def scores():
    return {key[3]: value for key, value in values().items() if key[1] == "p"}


@pytest.mark.parametrize("jobs", [0, 1])
@pytest.mark.parametrize(
    "fit",
    [GROWING["fit"], GROWING["fit"] + "; self.odd_ = print", "self.kept = 1"],
    ids=["saved", "unsavable", "saved wrongly"],
)
def test_a_new_metric_or_attacker_fits_nothing(run, write, fit, jobs):
    write(
        "p.py",
        eraser_plugin(
            "p",
            fit=fit,
            transform="return X[:, :getattr(self, 'kept', vars(self).get('kept_', 3))]",
        ),
    )
    run("--metric=rank", "--metric=leakage", "--attacker=linear", f"--jobs={jobs}")
    more = ["--metric=width", "--metric=leakage", "--attacker=vote", "--metric=fit-seconds"]
    assert "2 have a stored fit" in run(*more, f"--jobs={jobs}").stderr
    assert fits() == ["p"]
    assert scores()["width"] == scores()["rank"] == 1


def test_scores_from_a_stored_fit_are_those_of_one_run(toy_run):
    erasers = ["--eraser=leace", "--eraser=kram:epochs=2", "--eraser=oracle-leace"]
    metrics = ["--metric=alignment", "--metric=leakage", "--attacker=linear"]
    toy_run(*erasers, "--metric=rank")
    assert toy_run(*erasers, *metrics).stderr.count("from its stored fit") == 4
    toy_run(*erasers, *metrics, "--metric=rank", "--out=once")
    assert values() == values("once")


def cut_short():
    for path in FITS.iterdir():
        path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize("lose", [lambda: shutil.rmtree(FITS), cut_short])
def test_without_its_fit_the_whole_cell_is_scored_again(run, lose):
    run("--metric=rank")
    lose()
    assert ("again in full" in run("--metric=width", "--dry-run").stdout) != FITS.exists()
    done = run("--metric=width")
    assert "fitted and scored again in full" in done.stderr
    assert scores() == {"rank": 2, "width": 2}
    assert "Rank" not in done.stdout


def test_only_a_saved_eraser_can_erase_further_vectors_without_a_fit(run, write):
    run("--metric=rank")
    run("--metric=further")
    assert scores() == {"rank": 1, "further": 1}
    write("p.py", eraser_plugin("p", **GROWING | {"fit": GROWING["fit"] + "; self.odd_ = print"}))
    run("--metric=rank")
    assert "scored again in full" in run("--metric=width", "--metric=further").stderr
    assert scores() == {"rank": 3, "width": 3, "further": 3}


def test_a_score_that_cannot_be_made_again_is_dropped_aloud(run, toy_run):
    run("--metric=width", "--keep-fits=0")
    assert not FITS.exists()
    told = toy_run("--plugin=p.py", "--eraser=p", "--metric=rank").stderr
    assert "2 have scores but no stored fit" in told
    assert "the earlier fit's width no longer holds" in told
    assert scores() == {"rank": 2}


def test_a_refit_that_fails_loses_no_score(run, write):
    write("p.py", eraser_plugin("p", fit="assert not os.path.exists('broken')"))
    run("--metric=rank", "--keep-fits=0")
    write("broken", "")
    run("--metric=rank", "--metric=width", status=1)
    assert scores() == {"rank": 6}


def test_another_suites_fit_lends_no_score_to_this_ones(run, write):
    run("--metric=rank", "--keep-fits=0")
    run(
        "--metric=width",
        "--keep-fits=1",
        "--suite",
        write("copy.yaml", Path("toy.yaml").read_text()),
    )
    run("--metric=rank", "--metric=width")
    ours = [row["value"] for row in score_rows() if (row["suite"], row["eraser"]) == ("toy", "p")]
    assert ours == ["3.0", "3.0"]


def test_the_budget_keeps_the_fits_that_took_longest(toy_run, write):
    for name, seconds in {"a": 0, "b": 0.3, "c": 0}.items():
        fit = f"self.load_ = np.zeros(100_000, 'b'); time.sleep({seconds})"
        write(f"{name}.py", eraser_plugin(name, fit=fit))
    flags = [f"--{flag}" for name in "abc" for flag in (f"plugin={name}.py", f"eraser={name}")]
    assert "no room: 2" in toy_run(*flags, "--metric=rank", "--keep-fits=0.00015").stderr
    assert sum(path.stat().st_size for path in FITS.iterdir()) <= 150_000
    toy_run(*flags, "--metric=alignment")  # The folder keeps its budget.
    assert "".join(fits()) == "abcac"
    assert sum(path.stat().st_size for path in FITS.iterdir()) <= 150_000


def test_fits_of_replaced_results_are_deleted_and_nothing_else_is(run, write):
    run()
    mine = write(FITS / "my-own-1.safetensors", "")
    write("p.py", eraser_plugin("p"))
    run()
    assert len([*FITS.iterdir()]) == 3
    assert mine.exists()


def test_the_batch_check_runs_whatever_the_metrics(run, write):
    write("p.py", eraser_plugin("p", transform="return X - X.mean(axis=0)"))
    assert "depends on the call or on its batch" in flowed(run("--metric=rank", status=1).stdout)


def test_renamed_dimensions_and_classes_reach_the_table(toy_run, write):
    def run(old, new, *flags):
        write("toy.py", Path("toy.py").read_text().replace(old, new))
        return toy_run("--eraser=original", *flags).stdout

    seen = "def score(self, evaluation): return dict.fromkeys(evaluation.test.concept.classes, 1)"
    write("m.py", METRICS.replace("@era", f"class Width(Width):\n    {seen}\n@era"))
    assert "right" in run("", "", "--plugin=m.py", "--metric=width")
    assert "starboard" in run('"right"', '"starboard"', "--plugin=m.py", "--metric=width")

    write("toy.yaml", Path("toy.yaml").read_text().replace("categorical", "vector"))
    labels = '__import__("pandas").DataFrame(X[:, :2], columns=["warmth", "size"])'
    write("toy.py", TOY_PLUGIN.replace('np.where(right, "right", "left")', labels))
    assert "warmth" in run("categorical", "vector", "--metric=leakage", "--attacker=linear")
    shown = run("warmth", "heat", "--metric=leakage", "--attacker=linear")
    assert ("heat" in shown, "warmth" in shown) == (True, False)


def test_a_stored_fit_holds_no_pickle(run):
    run()
    for path in FITS.iterdir():
        content = path.read_bytes()
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        assert json.loads(header["__metadata__"]["erasebench"])["format"] == 1
    assert len([*FITS.iterdir()]) == 2
