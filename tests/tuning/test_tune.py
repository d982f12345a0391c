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
MEMBERS = """search_space = {"count": (0, 2), "unused": (0.1, 10.0, "log")}
    tradeoff = "count"
    def __init__(self, count: int = 2, unused: float = 1.0):
        self.count, self.unused = count, unused"""


@pytest.fixture
def flags(write):
    write("toy.py", TOY_PLUGIN.replace("rows: int = 200", "rows: int = 800"))
    write("s.yaml", SUITE)
    write("p.py", eraser_plugin("drop", members=MEMBERS, transform="return X[:, self.count :]"))
    return ["--suite=s.yaml", "--plugin=toy.py", "--plugin=p.py"]


def tuning():
    return yaml.safe_load(Path("erasebench-out/tuned.yaml").read_text())["tuning"]


def test_it_finds_the_best_and_writes_a_suite_that_run_takes(cli, flags):
    output = cli("tune", *flags).stdout
    assert tuning()["parameters"]["blobs"]["drop"]["count"] == 1
    assert len(fits()) == 12
    output = flowed(cli(*shlex.split(output.splitlines()[-1])[1:]).stdout)
    assert values()["blobs", "drop (tuned)", 0, "rank"] == 5
    assert "(tuned): the best score of 12 trials" in output
    cli("run", *flags)
    assert {row["eraser"]: row["tuned"] for row in sheet(cli) if "drop" in row["eraser"]} == {
        "drop": "False",
        "drop (tuned)": "True",
    }


def test_it_resumes_and_more_trials_go_on_from_there(cli, flags):
    cli("tune", *flags, "--trials=5")
    cli("tune", *flags, "--trials=8")
    assert len(fits()) == 8
    resumed = tuning()
    cli(
        "tune", *flags, "--trials=8", "--out=other", "--write=erasebench-out/tuned.yaml", "--jobs=2"
    )
    assert tuning() == resumed


def test_no_test_row_is_ever_seen(cli, flags, write):
    log = "print(*X[:, 1], sep='\\n', file=open('seen.txt', 'a'), flush=True); return X"
    write("p.py", eraser_plugin("drop", members=MEMBERS, transform=log))
    advice = cli("tune", *flags, "--trials=2", "--seed=3").stdout
    assert advice.endswith("--first-seed 3\n")
    data = Registry([Path("toy.py")]).get("dataset", "blobs").item().load()
    split = split_rows(data, data.concepts["side"], "blobs", 3)
    assert set(np.loadtxt("seen.txt")) == set(data.X[np.r_[split.train, split.validation], 1])


def test_a_budget_maximises_retention_within_it(cli, flags):
    cli("tune", *flags, "--max-leakage=1", "--trials=16")
    assert tuning()["parameters"]["blobs"]["drop"]["count"] == 0
    cli("tune", *flags, "--max-leakage=0.3", "--trials=16")
    assert tuning()["parameters"]["blobs"]["drop"]["count"] == 1


def test_failed_trials_count_but_are_never_chosen_and_a_given_parameter_stays(cli, flags, write):
    fit = "assert self.unused >= 1"
    write("p.py", eraser_plugin("drop", members=MEMBERS, fit=fit, transform="return X[:, 1:]"))
    assert "trials failed" in cli("tune", *flags, "--eraser=drop:count=2").stdout
    assert tuning()["parameters"] == {"blobs": {"drop:count=2": {}}}
    write("p.py", eraser_plugin("drop", members=MEMBERS, fit="1 / 0"))
    cli("tune", *flags, "--trials=2", status=1)


def test_own_data_is_tuned_and_the_fit_command_has_the_parameters(cli, flags, table, fast):
    tune = ["tune", "--data=people.csv", "--concept=gender", fast, flags[-1], "--eraser=drop"]
    output = cli(*shlex.split(cli(*tune).stdout.splitlines()[-1])[1:]).stdout
    assert "Recommendation: drop (tuned)" in output
    assert "--eraser drop:count=1," in output
    cli(*shlex.split(output.splitlines()[-1])[1:])


def test_own_data_is_scored_only_on_rows_that_tuning_never_saw(cli, flags, table, fast):
    same = ["--data=people.csv", "--concept=gender", flags[-1], "--eraser=drop"]
    cli("tune", *same, fast, "--trials=2", "--seed=3")
    same.append("--suite=erasebench-out/tuned.yaml")
    for wrong in ([], ["--first-seed=3", "--seeds=2"]):
        assert "Give --first-seed 3" in cli("run", *same, *wrong, status=2).stderr
    assert "--seed 3" in cli("fit", *same, "--out=model", status=2).stderr
    cli("run", *same, "--first-seed=3", "--profile=standard")
    assert {seed for _, _, seed, _ in values()} == {3}


@pytest.mark.parametrize(
    ("fault", "status"), [("1 / 0", 1), ("raise erasebench.Unavailable('Gone.')", 2)]
)
def test_a_search_that_fails_keeps_the_earlier_suite(cli, flags, write, fault, status):
    tune = ["tune", *flags, "--trials=2", "--eraser=drop", "--eraser=leace"]
    cli(*tune)
    before = tuning()
    write("p.py", eraser_plugin("drop", members=MEMBERS, fit=fault))
    assert "tuned.yaml is left as it was" in cli(*tune, status=status).stderr
    assert tuning() == before
    assert "drop" in before["parameters"]["blobs"]


def test_a_sweep_gives_a_curve_whose_points_get_no_place(cli, flags):
    assert "Trade-off curves" in cli("run", *flags, "--sweep=3").stdout
    points = [row for row in sheet(cli) if row["section"] == "curves"]
    assert [row["eraser"] for row in points] == [f"drop at count={each}" for each in (0, 1, 2)]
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
    write("p.py", eraser_plugin("drop", members=MEMBERS.replace(old, new)))
    assert message in cli("tune", *flags, status=2).stderr
    assert fits() == []
    assert message in cli("check", "p.py", status=1).stdout


def test_wrong_calls(cli, flags, monkeypatch):
    assert "nothing to tune" in cli("tune", *flags, "--eraser=random", status=2).stderr
    assert "is the input" in cli("tune", *flags, "--write=s.yaml", status=2).stderr
    assert "has a ranking" in cli("tune", "--suite=discovery", status=2).stderr
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[tune]"' in cli("tune", *flags, status=2).stderr


def test_python_tunes_as_the_command_does(cli, flags):
    cli("tune", *flags, "--trials=6", "--seed=1")
    call = {"plugins": ["toy.py", "p.py"], "out": "python"}
    best = erasebench.tune("s.yaml", trials=6, seed=1, **call)
    assert best.attrs["suite"].read_text() == Path("erasebench-out/tuned.yaml").read_text()
    assert best.parameters.tolist() == [tuning()["parameters"]["blobs"]["drop"]]
    assert (
        "drop (tuned)" in erasebench.run(best.attrs["suite"], first_seed=1, **call).eraser.tolist()
    )
    with pytest.raises(erasebench.InputError, match="Unknown argument 'seeds'"):
        erasebench.tune("s.yaml", seeds=3)


def test_a_costly_eraser_gets_equal_time_and_its_tables_say_so(cli, flags, write):
    slow = "time.sleep(1)"
    write("p.py", eraser_plugin("drop", members=MEMBERS, fit=slow, transform="return X"))
    options = [*flags, "--trials=3", "--fit-seconds=1", "--eraser=drop", "--eraser=leace"]
    assert "metric of the fit's time" in flowed(cli("tune", *options, status=2).stderr)
    write("s.yaml", SUITE.replace("rank]", "fit-seconds]"))
    output = cli("tune", *options).stdout
    assert tuning()["fewer_trials"] == {"blobs": {"drop": 1}}
    output = flowed(cli(*shlex.split(output.splitlines()[-1])[1:]).stdout)
    assert "3 trials (fewer where the fits took 1 s: drop 1)" in output
