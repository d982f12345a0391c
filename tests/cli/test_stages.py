"""A fit is stored, later metrics are scored from it, and no result mixes two fits.

`toy_run` calls `erasebench run` on `blobs`, a made-up dataset of six columns. The control,
`original`, always runs too. `eraser_plugin` returns the source of an eraser, and `fits()` lists the
fits of such erasers so far. The metric `rank` is the rank of the erased matrix.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest

from toys import TOY_PLUGIN, eraser_plugin, fits, flowed, score_rows, values

FITS = Path("erasebench-out/fits")
# Each fit keeps one column more than the last, so a score tells which fit it came from.
GROWING_FIT = "self.kept_ = len(open('fits.log').readlines())"
GROWING_TRANSFORM = "return X[:, :self.kept_]"
# The same fit, but it also stores a function, so the eraser itself cannot be saved.
UNSAVABLE_FIT = [GROWING_FIT, "self.odd_ = print"]

# A plugin with two metrics. `width` counts the columns of the erased test rows. `further` counts
# those of a new vector that it erases itself, so it needs the eraser and not only its output.
METRICS_PLUGIN = """
import numpy as np
import erasebench

class Width(erasebench.Metric):
    name = "width"
    higher_is_better = True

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
    """Return a `toy_run` of the growing eraser `p`, which may be scored by `width` or `further`."""
    write("m.py", METRICS_PLUGIN)
    write("p.py", eraser_plugin("p", fit=GROWING_FIT, transform=GROWING_TRANSFORM))
    return partial(toy_run, "--plugin=p.py", "--plugin=m.py", "--eraser=p")


def scores():
    """Return the stored scores of the eraser `p`, by metric."""
    return {metric: value for (_, eraser, _, metric), value in values().items() if eraser == "p"}


def stored_fit_bytes():
    """Return the total size of the stored fits."""
    return sum(path.stat().st_size for path in FITS.iterdir())


@pytest.mark.parametrize("jobs", [0, 1])
@pytest.mark.parametrize(
    "fit",
    [GROWING_FIT, UNSAVABLE_FIT, "self.kept = 1"],
    ids=["saved", "unsavable", "saved wrongly"],
)
def test_a_new_metric_or_attacker_fits_nothing(run, write, fit, jobs):
    """An eraser that cannot be saved faithfully has its output stored instead.

    An attribute without a trailing underscore is not saved. So if the third eraser were loaded from
    its saved form, it would keep three columns and not one.
    """
    transform = "return X[:, :getattr(self, 'kept', getattr(self, 'kept_', 3))]"
    write("p.py", eraser_plugin("p", fit=fit, transform=transform))
    run("--metric=rank", "--metric=leakage", "--attacker=linear", f"--jobs={jobs}")
    new_flags = ["--metric=width", "--metric=leakage", "--attacker=vote", "--metric=fit-seconds"]

    result = run(*new_flags, f"--jobs={jobs}")

    assert "2 have a stored fit" in result.stderr
    assert fits() == ["p"]
    assert scores()["width"] == scores()["rank"] == 1


def test_scores_from_a_stored_fit_are_those_of_one_run(toy_run):
    erasers = ["--eraser=leace", "--eraser=kram:epochs=2", "--eraser=oracle-leace"]
    metrics = ["--metric=alignment", "--metric=leakage", "--attacker=linear"]
    toy_run(*erasers, "--metric=rank")

    result = toy_run(*erasers, *metrics)

    assert result.stderr.count("from its stored fit") == 4
    toy_run(*erasers, *metrics, "--metric=rank", "--out=once")
    assert values() == values("once")


def delete_fits():
    """Delete the folder of stored fits."""
    shutil.rmtree(FITS)


def truncate_fits():
    """Damage every stored fit by cutting off its last byte."""
    for path in FITS.iterdir():
        path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize("lose_fits", [delete_fits, truncate_fits])
def test_without_its_fit_the_whole_cell_is_scored_again(run, lose_fits):
    run("--metric=rank")
    lose_fits()

    # A dry run notices that a fit is missing, but does not read a fit to find damage.
    is_foreseen = "again in full" in run("--metric=width", "--dry-run").stdout
    assert is_foreseen == (not FITS.exists())

    result = run("--metric=width")
    assert "fitted and scored again in full" in result.stderr
    assert scores() == {"rank": 2, "width": 2}
    # The table shows only the metric that was asked for.
    assert "Matrix rank" not in result.stdout
    assert "Rank" not in result.stdout


def test_only_a_saved_eraser_can_erase_further_vectors_without_a_fit(run, write):
    run("--metric=rank")
    run("--metric=further")
    assert scores() == {"rank": 1, "further": 1}

    write("p.py", eraser_plugin("p", fit=UNSAVABLE_FIT, transform=GROWING_TRANSFORM))
    run("--metric=rank")
    assert "scored again in full" in run("--metric=width", "--metric=further").stderr
    assert scores() == {"rank": 3, "width": 3, "further": 3}


def test_a_score_that_cannot_be_made_again_is_dropped_with_a_note(run, toy_run):
    run("--metric=width", "--keep-fits=0")
    assert not FITS.exists()

    # This run must fit again, and lacks the plugin that offers `width`.
    notes = toy_run("--plugin=p.py", "--eraser=p", "--metric=rank").stderr

    assert "2 have scores but no stored fit" in notes
    assert "the earlier fit's width no longer holds" in notes
    assert scores() == {"rank": 2}


def test_a_refit_that_fails_loses_no_score(run, write):
    write("p.py", eraser_plugin("p", fit="assert not os.path.exists('broken')"))
    run("--metric=rank", "--keep-fits=0")
    write("broken", "")
    run("--metric=rank", "--metric=width", status=1)
    assert scores() == {"rank": 6}


def test_a_score_from_another_suites_fit_is_not_mixed_with_this_suites_scores(run, write):
    write("copy.yaml", Path("toy.yaml").read_text())
    run("--metric=rank", "--keep-fits=0")  # The first fit.
    run("--metric=width", "--keep-fits=1", "--suite", "copy.yaml")  # The second fit.

    run("--metric=rank", "--metric=width")

    rows = [row for row in score_rows() if row["suite"] == "toy" and row["eraser"] == "p"]
    assert [row["value"] for row in rows] == ["3.0", "3.0"]  # Both come from a third fit.


def test_the_budget_keeps_the_fits_that_took_longest(toy_run, write):
    """Each of three fits takes 100 kB, and the budget of 0.00015 GB has room for one."""
    flags = []
    for name, seconds in {"a": 0, "b": 0.3, "c": 0}.items():
        fit = ["self.load_ = np.zeros(100_000, np.int8)", f"time.sleep({seconds})"]
        write(f"{name}.py", eraser_plugin(name, fit=fit))
        flags += [f"--plugin={name}.py", f"--eraser={name}"]

    assert "no room: 2" in toy_run(*flags, "--metric=rank", "--keep-fits=0.00015").stderr
    assert stored_fit_bytes() <= 150_000

    toy_run(*flags, "--metric=alignment")  # The folder remembers its budget.
    assert fits() == ["a", "b", "c", "a", "c"]
    assert stored_fit_bytes() <= 150_000


def test_fits_of_replaced_results_are_deleted_and_nothing_else_is(run, write):
    run()
    users_file = write(FITS / "my-own-1.safetensors", "")
    write("p.py", eraser_plugin("p"))

    run()

    assert len(list(FITS.iterdir())) == 3  # The control's fit, the new fit and the user's file.
    assert users_file.exists()


def test_an_eraser_whose_output_depends_on_its_batch_fails_whatever_the_metrics(run, write):
    write("p.py", eraser_plugin("p", transform="return X - X.mean(axis=0)"))
    assert "depends on the call or on its batch" in flowed(run("--metric=rank", status=1).stdout)


def replace_in_file(name, old, new):
    """Replace every occurrence of a text in a file."""
    path = Path(name)
    path.write_text(path.read_text().replace(old, new))


def test_a_renamed_class_reaches_the_table(toy_run, write):
    # Now `width` gives one score for each class, under that class's name.
    score_by_class = "return dict.fromkeys(evaluation.test.concept.classes, 1)"
    write("m.py", METRICS_PLUGIN.replace("return evaluation.test.Z.shape[1]", score_by_class))
    flags = ["--eraser=original", "--plugin=m.py", "--metric=width"]
    assert "right" in toy_run(*flags).stdout

    replace_in_file("toy.py", '"right"', '"starboard"')

    assert "starboard" in toy_run(*flags).stdout


def test_a_renamed_dimension_of_a_vector_concept_reaches_the_table(toy_run, write):
    labels = 'pd.DataFrame(X[:, :2], columns=["warmth", "size"])'
    write("toy.py", "import pandas as pd" + TOY_PLUGIN)
    replace_in_file("toy.py", 'np.where(right, "right", "left")', labels)
    replace_in_file("toy.py", "categorical", "vector")
    replace_in_file("toy.yaml", "categorical", "vector")
    flags = ["--eraser=original", "--metric=leakage", "--attacker=linear"]
    assert "warmth" in toy_run(*flags).stdout

    replace_in_file("toy.py", "warmth", "heat")

    output = toy_run(*flags).stdout
    assert "heat" in output
    assert "warmth" not in output


def test_a_stored_fit_is_a_safetensors_file_and_not_a_pickle(run):
    run()

    paths = list(FITS.iterdir())
    assert len(paths) == 2
    for path in paths:
        # A safetensors file starts with the length of its JSON header, in eight bytes.
        content = path.read_bytes()
        header_length = int.from_bytes(content[:8], "little")
        header = json.loads(content[8 : 8 + header_length])
        assert json.loads(header["__metadata__"]["erasebench"])["format"] == 1
