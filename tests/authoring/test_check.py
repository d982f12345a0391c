"""Test `erasebench check`: every built-in passes, and a plugin's faults are named with their fix.

`eraser_plugin` returns the source of a plugin, with the given lines in its `fit`, its `transform`
or its class body. CENTRE is the source of a correct eraser, and TOY_PLUGIN that of a dataset.
"""

import pytest

import erasebench
from erasebench.registry import Registry
from toys import CENTRE, TOY_PLUGIN, eraser_plugin

REGISTRY = Registry()
# The built-ins that can be checked without any downloaded file.
OFFLINE = [
    *(offer.name for offer in REGISTRY.all("eraser")),
    *(offer.name for offer in REGISTRY.all("attacker")),
    *(offer.name for offer in REGISTRY.all("finder")),
    *(offer.name for offer in REGISTRY.all("metric") if not offer.item.files),
    "synthetic:rows=200",
    "synthetic-vector:rows=200",
    "colored-digits",
]


# Shorter work for the slowest, where the checks are of the contract and not of the result.
CHEAP_SETTINGS = {
    **dict.fromkeys(["mance", "mance+", "mance++"], ":neighbours=4"),
    "mlp": ":steps=40",
    "probe-mse": ":epochs=5",
}


@pytest.mark.parametrize("name", OFFLINE)
def test_every_built_in_passes(cli, name):
    # The check's rows are too few for each label in each quarter of a number, or of a vector.
    skipped = 2 if name == "opportunity-gap" else 0
    output = cli("check", name + CHEAP_SETTINGS.get(name, "")).stdout
    assert f" 0 failed, {skipped} skipped" in output


def test_a_correct_plugin_passes_as_a_file_and_by_name(cli, write):
    erasebench.check(write("centre.py", CENTRE))
    assert "10 passed" in cli("check", "centre:strength=0.5", "--plugin=centre.py").stdout


def test_an_unknown_name_and_a_dataset_without_its_files_are_refused(cli):
    assert "Did you mean 'leace'" in cli("check", "leac", status=2).stderr
    assert "No check could run" in cli("check", "adult", status=2).stderr


@pytest.mark.parametrize(
    ("parts", "check", "fix"),
    [
        ({"fit": "1 / 0"}, "fits and transforms", "p.py, line 14"),
        ({"transform": "return X[1:]"}, "row count", "one row per input row"),
        ({"transform": "return X * np.nan"}, "finite output", "division by 0"),
        (
            {
                "fit": "self.b_ = np.random.default_rng().normal()",
                "transform": "return X + self.b_",
            },
            "same result for the same seed",
            "random_state",
        ),
        ({"fit": "X -= 1"}, "input left unchanged", "fit wrote to X"),
        ({"transform": "X *= 2; return X"}, "input left unchanged", "transform wrote to X"),
        ({"transform": "return X - X.mean(0)"}, "output independent of the batch", "in fit"),
        (
            {"members": 'concept_kinds = {"categorical", "vector"}', "fit": "concept.values @ X"},
            "declared concept kind vector",
            "out of concept_kinds",
        ),
        ({"members": "def __init__(self, k=1): self.k = k + 1"}, "clone", "unchanged"),
        (
            {"fit": "self.mean = X.mean(0)", "transform": "return X - self.mean"},
            "save and load",
            "fitted attribute in _",
        ),
        ({"fit": "self.f_ = lambda x: x"}, "save and load", "get_state"),
    ],
)
def test_each_fault_is_named_with_its_fix(cli, write, parts, check, fix):
    output = cli("check", write("p.py", eraser_plugin("mine", **parts)), status=1).stdout
    assert f"FAILED  eraser mine: {check}\n" in output
    assert fix in output
    with pytest.raises(AssertionError, match=check):
        erasebench.check("p.py")


def test_a_file_that_cannot_be_loaded_fails(cli, write):
    cannot_be_imported = write("a.py", "import no_such_module")
    assert "no_such_module" in cli("check", cannot_be_imported, status=1).stdout

    takes_a_built_ins_name = write("b.py", eraser_plugin("leace"))
    assert "is taken by" in cli("check", takes_a_built_ins_name, status=1).stdout


def test_a_dataset_without_a_seed_or_a_licence_fails(cli, write):
    unseeded = write("c.py", TOY_PLUGIN.replace("default_rng(0)", "default_rng()"))

    output = cli("check", unseeded, status=1).stdout

    assert "FAILED  dataset blobs: same data on every load" in output
    assert "FAILED  dataset blobs: source and licence" in output


def test_a_metric_that_scores_nan_fails():
    class Broken(erasebench.Metric):
        """A metric whose score is never a number."""

        name = "broken"
        higher_is_better = True

        def score(self, evaluation):
            return float("nan")

    with pytest.raises(AssertionError, match="The score is nan"):
        erasebench.check(Broken)
