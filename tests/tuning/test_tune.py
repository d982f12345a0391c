"""Test `erasebench tune` and `run --sweep`, on an eraser whose best parameter is known.

That eraser, "drop", removes the first `count` columns. `fits()` lists its fits so far. `values()`
returns the stored scores by dataset, eraser, seed and metric, and `sheet(cli)` the leaderboard's
rows as CSV.
"""

import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import erasebench
from erasebench.contracts.search_space import tradeoff_values
from erasebench.protocol.split import split_rows
from erasebench.registry import Registry
from toys import TOY_PLUGIN, eraser_plugin, fits, flowed, sheet, values

SUITE = """
concept_kind: categorical
control: original
datasets: [blobs]
erasers: [random]
metrics: [leakage, retention, rank]
attackers: [linear]
ranking: {leakage: leakage, retention: retention}
"""
# Only column 0 holds the concept, so dropping exactly one column is best.
DROP_CLASS_BODY = """search_space = {"count": (0, 2), "unused": (0.1, 10.0, "log")}
    tradeoff = "count"
    def __init__(self, count: int = 2, unused: float = 1.0):
        self.count, self.unused = count, unused"""


@pytest.fixture
def flags(write):
    """Write the suite, the dataset and the eraser "drop", and return the flags that load them."""
    write("toy.py", TOY_PLUGIN.replace("rows: int = 200", "rows: int = 800"))
    write("s.yaml", SUITE)
    write(
        "p.py",
        eraser_plugin("drop", members=DROP_CLASS_BODY, transform="return X[:, self.count :]"),
    )
    return ["--suite=s.yaml", "--plugin=toy.py", "--plugin=p.py"]


def read_tuning():
    """Return the "tuning" section of the suite file that `tune` wrote."""
    return yaml.safe_load(Path("erasebench-out/tuned.yaml").read_text())["tuning"]


def run_suggested_command(cli, output):
    """Run the command that the last line of `output` suggests, and return its stdout."""
    _program, *arguments = shlex.split(output.splitlines()[-1])
    return cli(*arguments).stdout


def test_tune_finds_the_best_and_writes_a_suite_that_run_takes(cli, flags):
    output = cli("tune", *flags).stdout
    assert read_tuning()["parameters"]["blobs"]["drop"]["count"] == 1
    assert len(fits()) == 12
    output = flowed(run_suggested_command(cli, output))
    assert values()["blobs", "drop (tuned)", 0, "rank"] == 5
    assert "(tuned): the best score of 12 trials" in output

    cli("run", *flags)
    is_tuned = {row["eraser"]: row["tuned"] for row in sheet(cli) if "drop" in row["eraser"]}
    assert is_tuned == {"drop": "False", "drop (tuned)": "True"}


def test_tune_resumes_and_more_trials_go_on_from_there(cli, flags):
    cli("tune", *flags, "--trials=5")
    cli("tune", *flags, "--trials=8")
    assert len(fits()) == 8
    resumed = read_tuning()

    # Eight trials from scratch, in worker processes, give the same.
    from_scratch = ["--out=other", "--write=erasebench-out/tuned.yaml", "--jobs=2"]
    cli("tune", *flags, "--trials=8", *from_scratch)
    assert read_tuning() == resumed


def test_no_test_row_is_ever_seen(cli, flags, write):
    # The eraser logs column 1 of all that it transforms, whose values identify the rows.
    log = "print(*X[:, 1], sep='\\n', file=open('seen.txt', 'a'), flush=True); return X"
    write("p.py", eraser_plugin("drop", members=DROP_CLASS_BODY, transform=log))
    advice = cli("tune", *flags, "--trials=2", "--seed=3").stdout
    assert advice.endswith("--first-seed 3\n")

    data = Registry([Path("toy.py")]).get("dataset", "blobs").item().load()
    split = split_rows(data, data.concepts["side"], "blobs", 3)
    allowed_rows = np.concatenate([split.train, split.validation])
    assert set(np.loadtxt("seen.txt")) == set(data.X[allowed_rows, 1])


@pytest.mark.slow
def test_a_budget_maximises_retention_within_it(cli, flags):
    cli("tune", *flags, "--max-leakage=1", "--trials=16")
    assert read_tuning()["parameters"]["blobs"]["drop"]["count"] == 0
    cli("tune", *flags, "--max-leakage=0.3", "--trials=16")
    assert read_tuning()["parameters"]["blobs"]["drop"]["count"] == 1


def test_settings_for_the_score_and_for_a_budget_share_a_table(cli, flags):
    for goal in ([], ["--max-leakage=0.3"]):
        run_suggested_command(cli, cli("tune", *flags, *goal, "--trials=2").stdout)

    tuned = {row["eraser"] for row in sheet(cli) if row["tuned"] == "True"}
    assert tuned == {"drop (tuned)", "drop (tuned) for leakage 0.3"}


def test_failed_trials_count_but_are_never_chosen_and_a_given_parameter_stays(cli, flags, write):
    fit = "assert self.unused >= 1"
    write(
        "p.py", eraser_plugin("drop", members=DROP_CLASS_BODY, fit=fit, transform="return X[:, 1:]")
    )
    assert "trials failed" in cli("tune", *flags, "--eraser=drop:count=2").stdout
    assert read_tuning()["parameters"] == {"blobs": {"drop:count=2": {}}}
    write("p.py", eraser_plugin("drop", members=DROP_CLASS_BODY, fit="1 / 0"))
    cli("tune", *flags, "--trials=2", status=1)


def test_own_data_is_tuned_and_the_fit_command_has_the_parameters(cli, flags, table, fast):
    data_flags = ["--data=people.csv", "--concept=gender", fast]

    tune_output = cli("tune", *data_flags, "--plugin=p.py", "--eraser=drop").stdout
    run_output = run_suggested_command(cli, tune_output)

    assert "Recommendation: drop (tuned)" in run_output
    assert "--eraser drop:count=1," in run_output
    run_suggested_command(cli, run_output)  # This is the `fit` command, and it must succeed.


def test_own_data_is_scored_only_on_rows_that_tuning_never_saw(cli, flags, table, fast):
    """Another seed gives another split, whose test rows tuning may have seen."""
    selection = ["--data=people.csv", "--concept=gender", "--plugin=p.py", "--eraser=drop"]
    cli("tune", *selection, fast, "--trials=2", "--seed=3")
    tuned = [*selection, "--suite=erasebench-out/tuned.yaml"]

    for other_seeds in ([], ["--first-seed=3", "--seeds=2"]):
        assert "Give --first-seed 3" in cli("run", *tuned, *other_seeds, status=2).stderr
    assert "--seed 3" in cli("fit", *tuned, "--out=model", status=2).stderr

    cli("run", *tuned, "--first-seed=3", "--profile=standard")
    assert {seed for _, _, seed, _ in values()} == {3}


@pytest.mark.parametrize(
    ("fault", "status"), [("1 / 0", 1), ("raise erasebench.Unavailable('Gone.')", 2)]
)
def test_a_search_that_fails_keeps_the_earlier_suite(cli, flags, write, fault, status):
    tune = ["tune", *flags, "--trials=2", "--eraser=drop", "--eraser=leace"]
    cli(*tune)
    before = read_tuning()
    write("p.py", eraser_plugin("drop", members=DROP_CLASS_BODY, fit=fault))
    assert "tuned.yaml is left as it was" in cli(*tune, status=status).stderr
    assert read_tuning() == before
    assert "drop" in before["parameters"]["blobs"]


def test_a_sweep_gives_a_curve_whose_points_get_no_rank(cli, flags):
    assert "Trade-off curves" in cli("run", *flags, "--sweep=3").stdout
    points = [row for row in sheet(cli) if row["section"] == "curves"]
    assert [row["eraser"] for row in points] == [f"drop at count={count}" for count in (0, 1, 2)]
    assert [row["score place"] for row in points] == [""] * 3
    retention = [float(row["retention ↑"]) for row in points]
    assert retention == sorted(retention, reverse=True)


def test_every_built_in_trade_off_has_values():
    for offer in Registry().all("eraser"):
        assert (len(tradeoff_values(offer.item, 3)) > 1) == bool(offer.item.tradeoff)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"count": (0', '"cuont": (0', "Did you mean 'count'"),
        ("(0, 2)", "(5, 0)", "list of choices"),
        ("(0, 2)", "(0.5, 5.5)", "valid integer"),
        ('tradeoff = "count"', 'tradeoff = "size"', "Unknown key of search_space"),
    ],
)
def test_a_wrong_space_is_named(cli, flags, write, old, new, message):
    write("p.py", eraser_plugin("drop", members=DROP_CLASS_BODY.replace(old, new)))
    assert message in cli("tune", *flags, status=2).stderr
    assert fits() == []
    assert message in cli("check", "p.py", status=1).stdout


def test_calls_that_cannot_tune_anything_are_refused(cli, flags, monkeypatch):
    assert "nothing to tune" in cli("tune", *flags, "--eraser=random", status=2).stderr
    assert "is the input" in cli("tune", *flags, "--write=s.yaml", status=2).stderr
    assert "has a ranking" in cli("tune", "--suite=discovery", status=2).stderr
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[tune]"' in cli("tune", *flags, status=2).stderr


def test_python_tunes_as_the_command_does(cli, flags):
    cli("tune", *flags, "--trials=6", "--seed=1")
    arguments = {"plugins": ["toy.py", "p.py"], "out": "python"}

    best = erasebench.tune("s.yaml", trials=6, seed=1, **arguments)

    tuned_suite = best.attrs["suite"]
    assert tuned_suite.read_text() == Path("erasebench-out/tuned.yaml").read_text()
    assert best.parameters.tolist() == [read_tuning()["parameters"]["blobs"]["drop"]]
    scores = erasebench.run(tuned_suite, first_seed=1, **arguments)
    assert "drop (tuned)" in scores.eraser.tolist()
    with pytest.raises(erasebench.InputError, match="Unknown argument 'seeds'"):
        erasebench.tune("s.yaml", seeds=3)


def test_a_costly_eraser_gets_equal_time_and_its_tables_say_so(cli, flags, write):
    slow = "time.sleep(1)"
    write("p.py", eraser_plugin("drop", members=DROP_CLASS_BODY, fit=slow, transform="return X"))
    options = [*flags, "--trials=3", "--fit-seconds=1", "--eraser=drop", "--eraser=leace"]
    assert "metric of the fit's time" in flowed(cli("tune", *options, status=2).stderr)

    write("s.yaml", SUITE.replace("rank]", "fit-seconds]"))
    output = cli("tune", *options).stdout
    assert read_tuning()["fewer_trials"] == {"blobs": {"drop": 1}}
    output = flowed(run_suggested_command(cli, output))
    assert "3 trials (fewer where the fits took 1 s: drop 1)" in output
