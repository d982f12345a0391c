"""A leaderboard's rows go by name, parameters and revision. Only reuse goes by source code.

A *revision* is a plugin's version number, which its author raises when its results change.
`toy_run` calls `erasebench run` on toy.yaml, and `CENTRE` is the source of a small eraser.
`sheet(cli, *folders)` returns the leaderboard's CSV rows, where a rank is called `place`. The row
of an eraser's older version is labelled "NAME @" and a suffix.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

import erasebench
from released import in_todays_words, shown_words
from toys import CENTRE, ROOT, TOY_PLUGIN, TOY_SUITE, column, eraser_plugin, fits, sheet, values

RANKED = TOY_SUITE.replace("alignment, rank, fit-seconds", "leakage, retention")
RANKED += "attackers: [linear]\nranking: {leakage: leakage, retention: retention}\n"
# An output folder of a release that had no revisions, with its suite, plugin and leaderboard.
OLD = ROOT / "tests/stored/before-revisions"

# A plugin whose attacker guesses the class from the sign of the first column.
SIGN_ATTACKER = """
import erasebench

class Sign(erasebench.Attacker):
    name = "sign"
    revision = 1

    def guess(self, attack):
        return (attack.standardised[1][:, 0] > 0).astype(int)

@erasebench.hookimpl
def erasebench_attackers():
    return [Sign]
"""

# A plugin whose metric scores every eraser with the metric's own revision.
REVISION_METRIC = """
import erasebench

class Own(erasebench.Metric):
    name = "own"
    higher_is_better = True
    revision = 1

    def score(self, evaluation):
        return self.revision

@erasebench.hookimpl
def erasebench_metrics():
    return [Own]
"""


@pytest.fixture
def run(toy_run, write):
    """Return a function that runs a suite with a ranking, and with a plugin of the given source."""
    write("toy.yaml", RANKED)

    def run(source, *flags):
        return toy_run("--plugin", write("p.py", source), *flags)

    return run


def test_a_rewrite_shares_its_erasers_row_and_a_new_revision_supersedes_it(run, cli):
    run(CENTRE, "--eraser=centre", "--out=first")
    rewritten = CENTRE.replace("direction", "axis")
    run(rewritten, "--eraser=centre", "--first-seed=1", "--out=second")
    assert column(sheet(cli, "first", "second"), "seeds") == {"original": "2", "centre": "2"}
    output = cli("leaderboard", "first", "second").stdout
    assert "centre: its seeds ran with different code" in output

    revised = rewritten.replace("    name =", "    revision = 2\n    name =")
    result = run(revised, "--eraser=centre", "--out=second", "--first-seed=1")
    assert "1 stored, 1 to run" in result.stderr

    # Revision 2 keeps the lead, even though revision 1 has run more recently.
    run(CENTRE, "--eraser=centre", "--first-seed=2", "--out=latest")
    rows = {
        row["eraser"][: len("centre @")]: row for row in sheet(cli, "first", "second", "latest")
    }
    assert rows["centre"]["seeds"] == "1"
    assert rows["centre @"]["seeds"] == "2"
    assert rows["centre @"]["no place because"] == "older"


@pytest.mark.parametrize(("revision", "rank"), [(1, "1"), (2, "")])
def test_a_row_audited_by_an_older_revision_of_an_attacker_gets_no_rank(
    run, cli, write, revision, rank
):
    flags = ["--plugin", write("a.py", SIGN_ATTACKER), "--attacker=sign"]
    run(CENTRE, *flags, "--eraser=centre", "--out=submitted")
    # The attacker's code changes in both cases, and its revision in only one.
    edited = SIGN_ATTACKER.replace("> 0", "> 0.0")
    write("a.py", edited.replace("revision = 1", f"revision = {revision}"))

    run(CENTRE, *flags, "--eraser=sklearn.preprocessing.StandardScaler")

    rows = sheet(cli, "submitted", "erasebench-out")
    assert column(rows, "score place")["centre"] == rank


def test_a_datasets_revisions_never_share_a_table(toy_run, cli, write):
    toy_run("--out=first")
    write("toy.py", TOY_PLUGIN.replace("    name =", "    revision = 2\n    name ="))
    toy_run("--out=second")
    assert len({row["table_id"] for row in sheet(cli, "first", "second")}) == 2


@pytest.mark.parametrize("revision", [0, "2", "main", True, 1.5])
def test_a_wrong_revision_is_named(cli, write, revision):
    write("p.py", eraser_plugin("p", members=f"revision = {revision!r}"))
    assert "revision must be a whole number from 1" in cli("check", "p.py", status=1).stdout


def test_comments_docstrings_and_moved_imports_rerun_nothing(run):
    source = eraser_plugin("p")
    before = run(source).stdout
    moved = source.replace("import numpy as np\n", "") + "\nimport numpy as np  # Moved.\n"
    documented = moved.replace("    name =", '    """Now with a docstring."""\n\n    name =')
    assert run(documented).stdout == before
    assert fits() == ["p"]


@pytest.mark.parametrize(
    ("default", "given"),
    [("strength: float = 1.0", "1.0"), ("strength: float = 1", "1"), ("strength=1.0", "1")],
)
def test_a_parameter_that_is_set_to_its_default_makes_no_second_eraser(run, cli, default, given):
    source = CENTRE.replace("strength: float = 1.0", default)
    spelt_out = f"--eraser=centre:strength={given}"

    assert "2 cells" in run(source, "--eraser=centre", spelt_out).stderr  # One is the control's.

    run(source, spelt_out, "--first-seed=1")
    assert column(sheet(cli), "seeds") == {"original": "2", "centre": "2"}


def test_a_default_that_is_spelt_out_makes_no_second_dataset_metric_or_attacker(toy_run, cli):
    flags = ["--eraser=original", "--attacker=kernel", "--metric=leakage"]
    spelt_out = ["--dataset=blobs:rows=200", "--metric=alignment:k=null"]
    duplicates = ["--dataset=blobs", "--metric=alignment", "--attacker=kernel:rows=18000"]

    toy_run(*flags, *spelt_out, *duplicates)
    assert list(values()) == [
        ("blobs", "original", 0, "alignment"),
        ("blobs", "original", 0, "leakage"),
    ]
    [result_file] = Path("erasebench-out").rglob("*.json")
    leakage = json.loads(result_file.read_text())["scores"][1]
    assert len(leakage["panel"]) == 1  # The panel is the list of attackers.

    toy_run(*flags, *spelt_out, "--first-seed=1")
    [row] = sheet(cli)
    assert row["dataset"] == "blobs"
    assert row["seeds"] == "2"
    assert row["alignment sd"]
    assert not any(":" in heading for heading in row)


class Mapped(erasebench.Eraser):
    """An eraser that applies whatever callable it is given as its parameter `change`."""

    name = "mapped"
    concept_kinds = ("categorical",)

    def __init__(self, change=None):
        self.change = change

    def fit(self, X, y=None, *, concept):
        return self

    def transform(self, X):
        return self.change(X)


class Keep:
    """A callable that keeps the first `count` columns. Its `repr` does not show that count."""

    def __init__(self, count):
        self.count = count

    def __repr__(self):
        return "Keep()"

    def __call__(self, X):
        return X[:, : self.count]


@pytest.mark.parametrize(
    "source",
    [
        "lambda X: X[:, :COUNT]",
        "(lambda count: lambda X: X[:, :count])(COUNT)",
        "lambda X, count=COUNT: X[:, :count]",
        "lambda X: helper(X)",
        "functools.partial(lambda count, X: X[:, :count], COUNT)",
        "Keep(COUNT)",
        "setattr(own, 'count', COUNT) or (lambda X: X[:, :own.count])",
        "Keep(COUNT).__call__",
    ],
)
def test_a_parameter_that_is_an_object_counts_with_all_that_it_holds(toy_run, capsys, source):
    """Each `source` makes a callable that keeps COUNT columns, and hides COUNT in another way."""

    def matrix_rank_when_keeping(count):
        variables = {"Keep": Keep, "__name__": "__main__", "own": sys.modules[__name__]}
        code = f"import functools\ndef helper(X): return X[:, :COUNT]\nchange = {source}"
        exec(code.replace("COUNT", str(count)), variables)
        erasers = [Mapped(variables["change"])]
        return erasebench.run("toy.yaml", plugins="toy.py", erasers=erasers)["rank"].iloc[-1]

    assert matrix_rank_when_keeping(2) == 2
    assert matrix_rank_when_keeping(3) == 3

    # An equal object's result is reused. A function cannot be compared, so it always runs again.
    capsys.readouterr()
    assert matrix_rank_when_keeping(2) == 2
    cells_to_run = 1 if "lambda" in source else 0
    assert f"{cells_to_run} to run" in capsys.readouterr().err


def test_a_function_is_never_reused_and_shares_its_row_with_no_other(toy_run, cli):
    count = 2

    def keep(X):
        return X[:, :count]

    def matrix_ranks(*changes):
        erasers = [Mapped(change) for change in changes]
        table = erasebench.run("toy.yaml", plugins="toy.py", erasers=erasers)
        return sorted(table["rank"][table.eraser != "original"])

    assert matrix_ranks(keep) == [2]
    count = 3
    assert matrix_ranks(keep) == [3]
    assert len(sheet(cli)) == 2  # The control, and one row for `keep`.

    assert matrix_ranks(lambda X: X[:, :1], lambda X: X[:, :4]) == [1, 4]
    assert len(sheet(cli)) == 4


def test_an_eraser_with_an_object_as_a_parameter_is_neither_verified_nor_tuned(toy_run, write):
    write("toy.yaml", RANKED)
    arguments = {"plugins": ["toy.py"], "erasers": [Mapped(Keep(2))]}
    erasebench.run("toy.yaml", **arguments)
    [reason] = erasebench.verify(erasers="mapped", plugins=["toy.py", Mapped]).reason
    assert "was a Python object" in reason
    with pytest.raises(erasebench.InputError, match="a suite file cannot hold"):
        erasebench.tune("toy.yaml", **arguments)


def test_a_metrics_revisions_are_neither_averaged_nor_compared(toy_run, cli, write):
    flags = ["--plugin", write("m.py", REVISION_METRIC), "--metric=own"]
    toy_run(*flags, "--seeds=2")
    write("m.py", REVISION_METRIC.replace("revision = 1", "revision = 2"))

    toy_run(*flags, "--eraser=leace")

    value_and_mark = {row["eraser"]: (row["own ↑"], row["own place"]) for row in sheet(cli)}
    assert value_and_mark["leace"] == ("2.0", "")
    assert value_and_mark["inlp"] == ("1.0", "")

    comparisons = erasebench.verify(erasers="inlp", plugins=["toy.py", "m.py"])
    assert set(comparisons.reason) == {"It is of revision 1 of own; this is 2."}
    assert set(comparisons.verdict) == {"superseded"}
    output = cli("verify", "--eraser=inlp", "--plugin=toy.py", "--plugin=m.py", status=2).stdout
    assert "0 differ, 0 not verified, 2 superseded" in output


def test_a_folder_from_before_revisions_keeps_its_ranks_and_a_run_computes_again(cli):
    shutil.copytree(OLD, ".", dirs_exist_ok=True)
    released_page = (OLD / "leaderboard.md").read_text(encoding="utf-8")

    page = cli("leaderboard", ".", "--format=md").stdout
    assert shown_words(page) == shown_words(in_todays_words(released_page))

    rerun = cli("run", "--suite=suite.yaml", "--plugin=mine.py", "--out=.")
    assert "0 stored, 9 to run" in rerun.stderr
    scored_rows = [row for row in sheet(cli, ".") if row["score ↑"]]
    assert sorted(row["protocol"] for row in scored_rows) == ["1"] * 7 + ["3"] * 7


def test_a_hash_that_no_release_had_is_no_revision(cli):
    """An old result names only a hash of its eraser's source. Released hashes mean revision 1."""
    shutil.copytree(OLD, "other")
    path = next(Path("other").rglob("leace/seed-0.json"))
    result = json.loads(path.read_text())
    result["eraser"]["version"] = "0" * 20
    path.write_text(json.dumps(result))
    rows = [row for row in sheet(cli, OLD, "other") if row["score ↑"]]
    assert column(rows, "no place because")["leace @000000"] == "older"
