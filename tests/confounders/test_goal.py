"""`--goal match`, as a user runs it."""

import base64
import functools
import json
import re
import shlex
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import erasebench
from batches import SUITE, batches, saved
from manual import follow

DATA = ["--data=cells.csv", "--concept=batch", "--task=kind"]
TIED = "The task goes with batch"


@pytest.fixture
def matching(cli, write):
    suite = write("mine.yaml", SUITE)
    return lambda command, *flags, **more: cli(command, *DATA, f"--suite={suite}", *flags, **more)


def flat(text):
    return " ".join(text.split())


def board(**options):
    frame = erasebench.leaderboard("erasebench-out", **options)
    return [each.set_index("eraser") for _, each in frame.groupby("dataset")]


def test_a_run_ranks_by_the_product_marks_harm_and_recommends(matching):
    saved(is_entangled=True)
    result = matching("run")
    seen, unseen = board()
    assert_allclose(seen.score, seen.match * seen.mixing)
    assert {*seen.index[seen.does_harm]} == {"random", "leace", "centring", "oracle-leace"}
    assert seen.place[["original", "leace", "harmony"]].tolist() == [1, 2, 1]
    assert seen.section[["harmony", "leace-within-task"]].tolist() == ["oracle", "uses task labels"]
    assert re.search(r"^leace +2 .* harm ", result.stdout, re.M)
    assert re.search("Recommendation: (harmony|leace-within-task)", result.stdout)
    assert "Score = match x mixing" in result.stdout
    advice = "These erasers are made to avoid that: harmony, leace-within-task."
    assert flat(result.stderr).count(advice) == 1
    assert result.stderr.index(TIED) < result.stderr.index("[1/")  # Before any damage.

    assert "Fitted without 'c', whose rows are the queries." in result.stdout
    assert "a row of a new class is left as it is" in flat(result.stdout)
    assert unseen.reason["oracle-leace"].endswith("has no rule for a new one.")
    assert unseen.leakage.isna().all()
    assert "0 to run" in matching("run").stderr


def test_an_eraser_never_sees_the_unseen_class(matching, write):
    saved()
    spy = """
    import erasebench

    class Spy(erasebench.Eraser):
        name, concept_kinds = "spy", {"categorical"}

        def fit(self, X, y=None, *, concept):
            print("fitted on", *concept.classes, "with", len(X), "rows")
            return self

        def transform(self, X):
            return X

    @erasebench.hookimpl
    def erasebench_erasers():
        return [Spy]
    """
    said = matching("run", "--plugin", write("spy.py", spy), "--eraser=spy").stderr
    assert re.findall("fitted on (.*) rows", said) == ["a b c with 450", "a b with 300"]


def test_two_classes_get_one_table_and_no_gain_gets_no_recommendation(matching):
    saved(shift=0).query("batch != 'c'").to_csv("cells.csv", index=False)
    result = matching("run")
    assert len(board()) == 1
    assert "no eraser measurably beats doing nothing" in flat(result.stdout)
    assert TIED not in result.output


@pytest.mark.parametrize("form", ["md", "csv", "tex", "html"])
def test_every_format_shows_the_harm(matching, cli, form):
    saved(is_entangled=True)
    matching("run", "--eraser=leace", "--eraser=centring")
    text = cli("leaderboard", f"--format={form}").stdout
    assert "harm" in text
    assert "unseen class" in text


def test_the_advised_command_fits_and_the_eraser_is_applied_and_shipped(cli):
    frame = saved()
    flags = ["--goal=match", "--eraser=harmony", "--metric=match", "--metric=mixing"]
    output = cli("run", *DATA, *flags).stdout
    assert "It needs each row's label whenever it is used." in flat(output)
    assert f"had not seen, it scored {board()[1].score['harmony']:.2f}" in flat(output)
    fit = shlex.split(output.splitlines()[-1])[1:]
    assert "--goal" in fit
    said = cli(*fit).stdout
    score = board()[0].score
    assert f"mixing): {score['harmony']:.2f}, from {score['original']:.2f} before" in said

    frame.loc[:9, "batch"] = "new"
    frame.to_csv("later.csv", index=False)
    said = cli("apply", "eraser.safetensors", "--data=later.csv", "--out=erased.csv").stderr
    assert "never saw the class 'new': a row of it is left as it is" in flat(said)
    assert "own column" not in said
    X, erased = (e.filter(like="x").to_numpy("f") for e in (frame, pd.read_csv("erased.csv")))
    assert_allclose(erased[:10], X[:10])
    cli("ship", "eraser.safetensors", "--to=onnx", "--out=batch.onnx")
    given = {"X": X, "concept": frame.batch.to_numpy(object)}
    assert_allclose(onnxruntime.InferenceSession("batch.onnx").run(None, given)[0], erased, 0, 1e-4)

    refused = functools.partial(cli, status=2)
    said = refused("ship", "eraser.safetensors", "--to=sentence-transformers", "--out=m").stderr
    assert "Use --to onnx" in flat(said)
    frame.assign(batch=frame.batch.mask(frame.index == 20)).to_csv("later.csv", index=False)
    said = refused("apply", "eraser.safetensors", "--data=later.csv", "--out=e.csv").stderr
    assert "line 22, column 'batch': it is empty" in flat(said)


def test_an_oracle_ships_with_categories(matching, cli):
    frame = saved().assign(site=np.resize(["x", "y"], 900))
    frame.to_csv("cells.csv", index=False)
    matching("fit", "--eraser=combat", "--encode-categories", "--out=e.st")
    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")
    inputs = onnxruntime.InferenceSession("e.onnx").get_inputs()
    assert [each.name for each in inputs] == ["X", "categories", "concept"]


def test_fit_and_audit_warn_of_harm_and_the_report_has_a_map(matching, cli):
    saved(is_entangled=True, rows=400)
    said = flat(matching("fit", "--eraser=leace", "--out=e.st", "--report=r.html").stdout)
    assert "Warning: The erasure does harm" in said
    assert TIED in said
    page = Path("r.html").read_text()
    assert "Match: The mean average precision" in page
    picture = base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode()
    assert re.findall(r"(\w+), by (\w+)", picture) == [
        (stage, name) for name in ("batch", "kind") for stage in ("Before", "After")
    ]
    cli("apply", "e.st", "--data=cells.csv", "--out=erased.csv")
    flags = ["--erased=erased.csv", "--model=e.st", "--json", "--report=a b.md"]
    found, stored = json.loads(matching("audit", *flags).stdout), erasebench.load("e.st").audit_
    assert found["score"] == pytest.approx(stored["score"], abs=1e-3)
    assert found["score"] == pytest.approx(found["measures"]["match"] * found["measures"]["mixing"])
    assert "(a%20b-map.svg)" in Path("a b.md").read_text()
    assert Path("a b-map.svg").exists()


def test_the_warning_also_comes_when_hiding_and_when_tuning(matching, cli, fast):
    saved(is_entangled=True)
    assert TIED in cli("audit", *DATA, fast).stdout
    result = matching("tune", "--eraser=harmony", "--trials=2")
    assert result.stderr.count(TIED) == 1
    assert "Leakage" not in result.stdout
    assert "harmony (tuned)" in cli(*shlex.split(result.stdout.splitlines()[-1])[1:]).stdout


@pytest.mark.parametrize(("correlation", "warns"), [(0, False), (0.1, False), (0.4, True)])
@pytest.mark.parametrize("as_classes", [False, True])
def test_the_warning_goes_by_the_correlation(write, correlation, warns, as_classes):
    rng = np.random.default_rng(0)
    a, y = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 2000).T
    suite = SUITE.replace("matches_by_task: true", "").replace("product: [match, mixing], ", "")
    options = {"data": rng.normal(size=(2000, 3)), "concept": a > 0, "erasers": ["leace"]}
    with pytest.warns(match="goes with") if warns else np.testing.assert_no_warnings():
        erasebench.run(write("s.yaml", suite), task=y > 0 if as_classes else y, **options)


def test_ids_stay_together_even_in_a_sample(matching):
    X, classes, _ = batches(3000)
    sentences = np.arange(3000) // 3
    X += 3 * np.random.default_rng(1).normal(size=(1000, 12))[sentences]
    frame = pd.DataFrame(X).add_prefix("x").assign(batch=classes, kind=sentences)
    frame.to_csv("cells.csv", index=False)
    result = matching("run", "--eraser=leace", "--max-rows=600")
    assert "The task's labels are ids" in result.stderr
    assert "300 train, 150 validation and 750 test rows" in result.stdout
    assert board()[0].match["leace"] > 0.75  # Chance is 0, among 250 sentences.
    assert TIED not in result.output


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda e: e.assign(kind=e.batch + e.kind), DATA, "No two classes of batch share a task"),
        (lambda e: e.assign(kind="t"), DATA, "All rows have one task label"),
        (lambda e: e.assign(batch=["z", *e.batch[1:]]), DATA, "too few rows: 'z' (1)"),
        (lambda e: e, DATA[:2], "give --task a column"),
        (lambda e: e, [*DATA[::2], "--concept=x0"], "x0 is continuous. Leave out --goal"),
        (lambda e: e, [*DATA, "--max-leakage=0.2"], "ranks by match x mixing"),
        (lambda e: e, [*DATA, "--suite=categorical"], "has the goal hide"),
        (lambda e: e, [*DATA, "--goal=mach"], "Did you mean 'match'?"),
        (lambda e: e, ["--suite=confounders"], "--goal chooses the suite for --data"),
    ],
)
def test_bad_input_is_named(cli, change, flags, message):
    change(saved(rows=90)).to_csv("cells.csv", index=False)
    assert message in flat(cli("run", "--goal=match", *flags, status=2).stderr)


@pytest.mark.parametrize(
    ("ranking", "message"),
    [
        ("{leakage: leakage}", "or a product of metrics"),
        ("{product: [match, rank]}", "names rank, which is not among its metrics"),
        ("{product: [match, leakage]}", "Lower is better for leakage"),
    ],
)
def test_a_score_that_cannot_be_is_refused(cli, write, ranking, message):
    suite = write("s.yaml", re.sub("ranking: .*", f"ranking: {ranking}", SUITE))
    assert message in flat(cli("run", "--suite", suite, status=2).stderr)


def test_the_manuals_corpus_is_searched_across_languages(cli, text_model, write):
    """A tiny encoder stands in, and a word that marks the language for a translation."""
    rng = np.random.default_rng(0)
    texts = {" ".join(map(str, sorted(rng.integers(8, size=4)))) for _ in range(400)}
    rows = [(n, e, f"{e} {e} {e} {text}") for n, text in enumerate(sorted(texts)) for e in (8, 9)]
    frame = pd.DataFrame(rows, columns=["sentence", "language", "text"])
    frame.to_csv("parallel.csv", index=False)
    frame[["text"]].to_csv("corpus.csv", index=False)
    swaps = {"google-bert/bert-base-multilingual-cased": text_model, "--layer 8": "--layer 1"}
    swaps |= {"layer=8": "layer=1", "The train is late.": frame.text[100]}
    suite = f"--suite={write('mine.yaml', SUITE)}"  # The built-in one would take minutes.
    flags = {"run": [suite, "--eraser=leace"], "fit": [suite]}
    done = follow(cli, "docs/confounders.md", "Search across languages", swaps=swaps, **flags)
    assert "Recommendation: leace" in done.commands[0].stdout
    assert "<img" in Path("report.html").read_text()
    assert {*done.names["best"]} >= {100, 101}
