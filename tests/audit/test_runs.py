"""Test the audit as `erasebench run` does it.

`eraser_plugin` returns the source of an eraser with the given `fit` and `transform`. `sheet(cli)`
returns the leaderboard's rows as CSV, and `column` one of its columns, by eraser. `values()`
returns the stored scores by dataset, eraser, seed and metric. `flowed` joins wrapped lines.
"""

import functools
import json
import shutil
from pathlib import Path

import pytest

from toys import ROOT, TOY_SUITE, column, eraser_plugin, fits, flowed, score_rows, sheet, values

RANKED_SUITE = TOY_SUITE.replace(
    "alignment, rank, fit-seconds", "leakage, retention, linear-leakage"
)
RANKED_SUITE += (
    "ranking: {leakage: leakage, retention: retention}\nattackers: [linear, quadratic]\n"
)

MAJORITY_ATTACKER_PLUGIN = """
import numpy as np
import erasebench

class Majority(erasebench.Attacker):
    name = "majority"

    def guess(self, attack):
        return np.zeros(len(attack.whitened[1]), int)

@erasebench.hookimpl
def erasebench_attackers():
    return [Majority]
"""

# Three erasers for the dataset "synthetic". "perfect" undoes exactly what the concept did to a row.
SYNTHETIC_ERASERS_PLUGIN = """
import numpy as np
import erasebench

class Perfect(erasebench.Eraser):
    name = "perfect"
    concept_kinds = {"continuous"}
    needs_concept = True

    def fit(self, X, y=None, *, concept):
        return self

    def transform(self, X, *, concept):
        return (X - concept.values[:, None]) / np.sqrt(concept.values[:, None])

class Inflate(Perfect):
    name = "inflate"
    needs_concept = False

    def transform(self, X):
        return 1000 * X

class Constant(Inflate):
    name = "constant"

    def transform(self, X):
        return 0 * X

@erasebench.hookimpl
def erasebench_erasers():
    return [Perfect, Inflate, Constant]
"""


@pytest.fixture
def ranked_run(toy_run, write):
    """Return a function that runs a small suite with a ranking, on made-up data, with --details."""
    write("toy.yaml", RANKED_SUITE)
    return functools.partial(toy_run, "--details")


@pytest.mark.slow
def test_on_synthetic_the_perfect_eraser_wins_and_inflating_is_flagged(cli, write):
    names = ["perfect", "inflate", "constant", "random", "leace"]
    flags = [f"--eraser={name}" for name in names]
    flags += ["--plugin", write("p.py", SYNTHETIC_ERASERS_PLUGIN), "--details"]

    output = cli("run", "--suite=continuous", "--dataset=synthetic:rows=3000", *flags).stdout
    rows = [row for row in sheet(cli) if "at leakage up to" not in row["dataset"]]
    scores = {name: float(score) for name, score in column(rows, "score ↑").items()}
    assert scores.pop("perfect") >= 0.8
    assert max(scores.values()) < 0.1
    assert max(scores[name] for name in ("original", "inflate", "constant", "random")) < 0.02
    fooled = column(rows, "fools probe")
    assert (fooled["inflate"], fooled["random"], fooled["perfect"]) == ("True", "False", "False")
    assert all(part in output for part in ("Best attacker", "Linear ↓", "MSE (a) ↑", "A_10 ↑"))
    assert max(map(len, output.splitlines())) <= 120


@pytest.mark.parametrize(
    "transform",
    [
        "return X + 100 * np.random.normal(size=X.shape[1])",
        "return 1e-4 * X @ np.linalg.qr(np.random.normal(size=(6, 6))).Q",
        "return X - X.mean(axis=0)",
        "return X[:, : 1 + (len(X) > 20)]",
    ],
    ids=["shifts", "rotates", "centres its batch", "changes width"],
)
def test_an_output_that_depends_on_the_call_fails_its_cell(ranked_run, cli, write, transform):
    write("cheat.py", eraser_plugin("cheat", transform=transform))
    output = ranked_run("--plugin=cheat.py", "--eraser=cheat", status=1).stdout
    assert "depends on the call or on its batch" in flowed(output)
    assert column(sheet(cli), "no place because")["cheat"] == "failed"


def test_an_eraser_that_memorises_gains_nothing(ranked_run, cli, write):
    # This eraser gives zeros for the rows that it was fitted on, and leaves all others as they are.
    fit = "self.seen_ = {row.tobytes() for row in X}"
    transform = "return X * np.array([[row.tobytes() not in self.seen_] for row in X])"
    write("cheat.py", eraser_plugin("cheat", fit=fit, transform=transform))
    ranked_run("--plugin=cheat.py", "--eraser=cheat", "--dataset=blobs:rows=2000")
    assert float(column(sheet(cli), "score ↑")["cheat"]) < 0.02
    assert ", own" not in column(sheet(cli), "leakage source")["cheat"]


def test_installing_an_attacker_changes_nothing_until_it_is_named(ranked_run, cli, write):
    write("good.py", eraser_plugin("good"))
    write("majority.py", MAJORITY_ATTACKER_PLUGIN)
    run = ["--plugin=good.py", "--eraser=good"]
    before = ranked_run(*run).stdout

    assert ranked_run(*run, "--plugin=majority.py").stdout == before == cli("leaderboard").stdout
    assert fits() == ["good"]  # The eraser was fitted only once.
    output = ranked_run(*run, "--plugin=majority.py", "--attacker=majority").stdout
    assert values()["blobs", "good", 0, "leakage"] == 0
    assert "no linear attacker" in output

    message = ranked_run("--plugin=majority.py", "--attacker=majorty", status=2).stderr
    assert "Did you mean 'majority'" in message


def test_a_broken_attacker_fails_the_audit_and_does_not_weaken_it(ranked_run, write):
    write("majority.py", MAJORITY_ATTACKER_PLUGIN.replace("return np.zeros", "return np.zeroes"))
    ranked_run("--plugin=majority.py", "--attacker=majority", "--attacker=linear", status=1)
    assert {row["status"] for row in score_rows() if row["metric"] == "leakage"} == {"failed"}


def test_a_suite_without_attackers_gets_the_built_in_ones(toy_run, write):
    write("majority.py", MAJORITY_ATTACKER_PLUGIN)
    toy_run("--plugin=majority.py", "--metric=leakage", "--eraser=original")
    [path] = Path("erasebench-out").rglob("*.json")
    [score] = json.loads(path.read_text())["scores"]
    panel = {"linear", "quadratic", "kernel", "neighbours", "vote", "trees", "mlp"}
    panel |= {"boosting", "forest", "lookup"}
    assert {attacker["name"] for attacker in score["panel"]} == panel
    assert len(json.dumps(score["draws"])) < 330  # The interval's draws are stored compactly.


def test_seeds_give_a_spread_and_the_export_has_margins(ranked_run, cli):
    assert " ± " in ranked_run("--seeds=3", "--eraser=random").stdout
    rows = [row for row in score_rows() if row["metric"] == "leakage" and row["eraser"] == "random"]
    assert all(float(row["margin"]) > 0 and float(row["floor"]) > 0.15 for row in rows)
    assert len({row["margin"] for row in rows}) == 3
    assert "too small to tell" in cli("leaderboard").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("control: original", "", "needs a control"),
        ("retention: retention", "retention: rank", "not among its metrics"),
        ("retention: retention", "retention: retention, prob: rank", "Did you mean 'probe'"),
    ],
)
def test_a_wrong_ranking_is_refused(toy_run, write, old, new, message):
    write("toy.yaml", RANKED_SUITE.replace(old, new))
    assert message in toy_run(status=2).stderr


def test_a_budget_needs_the_ranking_metrics(ranked_run):
    assert "--max-leakage" in ranked_run("--metric=rank", "--max-leakage=0.1", status=2).stderr
    assert "leakage up to 0.5" in ranked_run("--max-leakage=0.5").stdout


def test_audited_results_of_format_1_open_whole(cli):
    shutil.copytree(ROOT / "tests/stored/v1-audited", "old")
    rows = sheet(cli, "old")
    assert column(rows, "no place because") == {"original": "", "leace": "no rival"}
    assert float(column(rows, "leakage margin")["leace"]) > 0


@pytest.mark.parametrize(("sample", "protocol"), [("v1-audited", 1), ("v1-protocol-2", 2)])
def test_an_earlier_protocol_opens_and_stays_but_never_runs(cli, sample, protocol):
    shutil.copytree(ROOT / "tests/stored" / sample, "erasebench-out")
    stored = {path: path.read_bytes() for path in Path("erasebench-out").rglob("*.json")}
    leaderboard = flowed(cli("leaderboard").stdout)
    assert f"protocol {protocol})" in leaderboard
    assert "Do not take a low leakage here as safe" in leaderboard
    assert "no longer runs" in cli("verify", status=2).stdout
    against = cli("run", "--against=erasebench-out", "--eraser=pca", status=2).stderr
    assert f"has results of protocol {protocol}" in against
    assert "No such option" in cli("run", "--suite=vector", "--protocol=2", status=2).stderr

    # Running the same suite reuses nothing, and adds its results beside the old ones.
    flags = ["--suite", ROOT / "tests/stored/v1-audited.yaml"]
    if protocol == 2:
        flags.append("--max-rows=400")
    assert "0 stored" in cli("run", *flags).stderr
    assert all(path.read_bytes() == content for path, content in stored.items())
    rows = [row for row in sheet(cli) if row["eraser"] == "leace"]
    assert sorted((row["protocol"], row["seeds"]) for row in rows) == [
        (f"{protocol}", "1"),
        ("3", "1"),
    ]


def test_a_table_marks_leakage_that_still_rises(ranked_run, cli, write):
    # Beside 300 columns of noise, a linear attacker needs many rows to find the one that leaks.
    noise = "np.sin(1e3 * X[:, 1:2] * np.arange(1, 301))"
    write("wide.py", eraser_plugin("wide", transform=f"return np.hstack([X[:, :1], {noise}])"))
    flags = ["--plugin=wide.py", "--eraser=wide", "--dataset=blobs:rows=1600,shift=1"]
    output = ranked_run(*flags, "--attacker=linear", "--max-rows=1200").stdout
    assert "Attackers get 300 further rows" in flowed(output)
    assert "^: leakage still rises" in output
    assert column(sheet(cli), "leakage rising")["wide"] == "True"
    assert "1200: " in column(sheet(cli), "leakage by rows")["wide"]


def test_stored_results_of_protocol_2_keep_their_figures(cli):
    folder = ROOT / "tests/stored/v1-protocol-2"
    stored = json.loads(next(folder.rglob("leace/*")).read_text())
    retention = stored["scores"][1]
    across = retention["details"]["side"]["across"]["value"]

    rows = sheet(cli, folder)
    assert f"across: {across:.4f}" in column(rows, "retention by side")["leace"]
    assert {row["protocol"] for row in rows} == {"2"}
