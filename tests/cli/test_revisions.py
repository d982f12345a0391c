"""A leaderboard goes by name, parameters and revision. Only reuse goes by source."""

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
OLD = ROOT / "tests/stored/before-revisions"


@pytest.fixture
def run(toy_run, write):
    write("toy.yaml", RANKED)

    def run(source, *flags, **options):
        return toy_run("--plugin", write("p.py", source), *flags, **options)

    return run


def test_a_rewrite_keeps_its_row_and_a_new_revision_takes_its_place(run, cli):
    run(CENTRE, "--eraser=centre", "--out=first")
    rewritten = CENTRE.replace("direction", "axis")
    run(rewritten, "--eraser=centre", "--first-seed=1", "--out=second")
    assert column(sheet(cli, "first", "second"), "seeds") == {"original": "2", "centre": "2"}
    assert (
        "centre: its seeds ran with different code" in cli("leaderboard", "first", "second").stdout
    )

    revised = rewritten.replace("    name =", "    revision = 2\n    name =")
    assert (
        "1 stored, 1 to run"
        in run(revised, "--eraser=centre", "--out=second", "--first-seed=1").stderr
    )
    run(CENTRE, "--eraser=centre", "--first-seed=2", "--out=latest")
    rows = {row["eraser"][:8]: row for row in sheet(cli, "first", "second", "latest")}
    assert (rows["centre"]["seeds"], rows["centre @"]["seeds"]) == ("1", "2")
    assert rows["centre @"]["no place because"] == "older"


@pytest.mark.parametrize(("revision", "place"), [(1, "1"), (2, "")])
def test_a_row_audited_by_another_revision_gets_no_place(run, cli, write, revision, place):
    attacker = """
        import erasebench
        class Sign(erasebench.Attacker):
            name, revision = "sign", 1
            def guess(self, attack):
                return (attack.standardised[1][:, 0] > 0).astype(int)
        @erasebench.hookimpl
        def erasebench_attackers():
            return [Sign]
        """
    flags = ["--plugin", write("a.py", attacker), "--attacker=sign"]
    run(CENTRE, *flags, "--eraser=centre", "--out=submitted")
    write("a.py", attacker.replace(", 1", f", {revision}").replace("> 0", "> 0.0"))
    run(CENTRE, *flags, "--eraser=sklearn.preprocessing.StandardScaler")
    assert column(sheet(cli, "submitted", "erasebench-out"), "score place")["centre"] == place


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
def test_equal_parameters_are_one_method(run, cli, default, given):
    source, long = CENTRE.replace("strength: float = 1.0", default), f"centre:strength={given}"
    assert "2 cells" in run(source, "--eraser=centre", f"--eraser={long}").stderr
    run(source, f"--eraser={long}", "--first-seed=1")
    assert column(sheet(cli), "seeds") == {"original": "2", "centre": "2"}


def test_so_are_equal_datasets_metrics_and_attackers(toy_run, cli):
    flags = ["--eraser=original", "--attacker=kernel", "--metric=leakage"]
    long = ["--dataset=blobs:rows=200", "--metric=alignment:k=null"]
    toy_run(*flags, *long, "--dataset=blobs", "--metric=alignment", "--attacker=kernel:rows=18000")
    assert [*values()] == [("blobs", "original", 0, each) for each in ("alignment", "leakage")]
    [stored] = Path("erasebench-out").rglob("*.json")
    assert len(json.loads(stored.read_text())["scores"][1]["panel"]) == 1
    toy_run(*flags, *long, "--first-seed=1")
    [row] = sheet(cli)
    assert (row["dataset"], row["seeds"]) == ("blobs", "2")
    assert row["alignment sd"]
    assert not any(":" in name for name in row)


class Mapped(erasebench.Eraser):
    name = "mapped"
    concept_kinds = ("categorical",)

    def __init__(self, change=None):
        self.change = change

    def fit(self, X, y=None, *, concept):
        return self

    def transform(self, X):
        return self.change(X)


class Keep:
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
    def rank(count):
        names = {"Keep": Keep, "__name__": "__main__", "own": sys.modules[__name__]}
        code = f"import functools\ndef helper(X): return X[:, :COUNT]\nchange = {source}"
        exec(code.replace("COUNT", str(count)), names)
        erasers = [Mapped(names["change"])]
        return erasebench.run("toy.yaml", plugins="toy.py", erasers=erasers)["rank"].iloc[-1]

    assert (rank(2), rank(3)) == (2, 3)
    capsys.readouterr()
    assert rank(2) == 2
    holds_a_function = "lambda" in source
    assert f"{int(holds_a_function)} to run" in capsys.readouterr().err


def test_a_function_is_never_reused_and_shares_its_row_with_no_other(toy_run, cli):
    counts = [2]

    def keep(X):
        return X[:, : counts[0]]

    def ranks(*changes):
        erasers = [Mapped(change) for change in changes]
        table = erasebench.run("toy.yaml", plugins="toy.py", erasers=erasers)
        return sorted(table["rank"][table.eraser != "original"])

    assert ranks(keep) == [2]
    counts[0] = 3
    assert ranks(keep) == [3]
    assert len(sheet(cli)) == 2
    assert ranks(lambda X: X[:, :1], lambda X: X[:, :4]) == [1, 4]
    assert len(sheet(cli)) == 4


def test_an_object_is_neither_verified_nor_tuned(toy_run, write):
    write("toy.yaml", RANKED)
    call = {"plugins": ["toy.py"], "erasers": [Mapped(Keep(2))]}
    erasebench.run("toy.yaml", **call)
    [reason] = erasebench.verify(erasers="mapped", plugins=["toy.py", Mapped]).reason
    assert "was a Python object" in reason
    with pytest.raises(erasebench.InputError, match="a suite file cannot hold"):
        erasebench.tune("toy.yaml", **call)


def test_a_metrics_revisions_are_neither_averaged_nor_compared(toy_run, cli, write):
    metric = """
        import erasebench
        class Own(erasebench.Metric):
            name, higher_is_better, revision = "own", True, 1
            def score(self, evaluation):
                return self.revision
        @erasebench.hookimpl
        def erasebench_metrics():
            return [Own]
        """
    flags = ["--plugin", write("m.py", metric), "--metric=own"]
    toy_run(*flags, "--seeds=2")
    write("m.py", metric.replace("True, 1", "True, 2"))
    toy_run(*flags, "--eraser=leace")
    rows = {row["eraser"]: (row["own ↑"], row["own place"]) for row in sheet(cli)}
    assert (rows["leace"], rows["inlp"]) == (("2.0", ""), ("1.0", ""))
    found = erasebench.verify(erasers="inlp", plugins=["toy.py", "m.py"])
    assert set(found.reason) == {"It is of revision 1 of own; this is 2."}
    assert set(found.verdict) == {"superseded"}
    output = cli("verify", "--eraser=inlp", "--plugin=toy.py", "--plugin=m.py", status=2).stdout
    assert "0 differ, 0 not verified, 2 superseded" in output


def test_a_folder_from_before_revisions_keeps_its_places_and_computes_again(cli):
    shutil.copytree(OLD, ".", dirs_exist_ok=True)
    then = (OLD / "leaderboard.md").read_text(encoding="utf-8")
    table = cli("leaderboard", ".", "--format=md").stdout
    assert shown_words(table) == shown_words(in_todays_words(then))
    again = cli("run", "--suite=suite.yaml", "--plugin=mine.py", "--out=.")
    assert "0 stored, 9 to run" in again.stderr
    rows = [row for row in sheet(cli, ".") if row["score ↑"]]
    assert sorted(row["protocol"] for row in rows) == ["1"] * 7 + ["3"] * 7


def test_a_hash_that_no_release_had_is_no_revision(cli):
    shutil.copytree(OLD, "other")
    path = next(Path("other").rglob("leace/seed-0.json"))
    result = json.loads(path.read_text())
    result["eraser"]["version"] = "0" * 20
    path.write_text(json.dumps(result))
    rows = [row for row in sheet(cli, OLD, "other") if row["score ↑"]]
    assert column(rows, "no place because")["leace @000000"] == "older"
