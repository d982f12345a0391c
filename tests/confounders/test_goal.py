"""Test `--goal match`, which erases a concept so that rows can be compared across its classes.

`save_batches` writes cells.csv: vectors from the batches a, b and c, with the task label "kind".
With `is_entangled`, the task goes with the batch, so that removing all of the batch harms the task.
With three classes, a run gives a second table, whose erasers were fitted without the class c.
"""

import base64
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
from batches import SUITE, batches, save_batches
from manual import follow
from toys import flowed

DATA = ["--data=cells.csv", "--concept=batch", "--task=kind"]
ENTANGLED_WARNING = "The task goes with batch"


@pytest.fixture
def match_command(cli, write):
    """Return a function that runs a command on cells.csv, with a small suite for matching."""
    suite = write("mine.yaml", SUITE)

    def run_command(command, *flags):
        return cli(command, *DATA, f"--suite={suite}", *flags)

    return run_command


def suggested_command(output):
    """Return the arguments of the command that the last line of `output` suggests."""
    _program, *arguments = shlex.split(output.splitlines()[-1])
    return arguments


def leaderboards():
    """Return the stored tables, indexed by eraser: the usual one, then that of the unseen class."""
    frame = erasebench.leaderboard("erasebench-out")
    return [rows.set_index("eraser") for _, rows in frame.groupby("dataset")]


def test_a_run_ranks_by_the_product_marks_harm_and_recommends(match_command):
    save_batches(is_entangled=True)
    result = match_command("run")

    seen, unseen = leaderboards()
    assert_allclose(seen.score, seen.match * seen.mixing)
    assert set(seen.index[seen.does_harm]) == {"random", "leace", "centring", "oracle-leace"}
    assert seen.place[["original", "leace", "harmony"]].tolist() == [1, 2, 1]
    assert seen.section[["harmony", "leace-within-task"]].tolist() == ["oracle", "uses task labels"]
    assert re.search(r"^leace +2 .* harm ", result.stdout, re.M)
    assert re.search("Recommendation: (harmony|leace-within-task)", result.stdout)
    assert "Score = match x mixing" in result.stdout
    advice = "These erasers are made to avoid that: certified-task, harmony, leace-within-task."
    assert flowed(result.stderr).count(advice) == 1
    # The warning comes before the first cell's line of progress.
    assert result.stderr.index(ENTANGLED_WARNING) < result.stderr.index("[1/")

    assert "Fitted without 'c', whose rows are the queries." in result.stdout
    assert "a row of a new class is left as it is" in flowed(result.stdout)
    assert unseen.reason["oracle-leace"].endswith("has no rule for a new one.")
    assert unseen.leakage.isna().all()
    assert "0 to run" in match_command("run").stderr


def test_an_eraser_never_sees_the_unseen_class(match_command, write):
    save_batches()
    spy = """
    import erasebench

    class Spy(erasebench.Eraser):
        name = "spy"
        concept_kinds = {"categorical"}

        def fit(self, X, y=None, *, concept):
            print("fitted on", *concept.classes, "with", len(X), "rows")
            return self

        def transform(self, X):
            return X

    @erasebench.hookimpl
    def erasebench_erasers():
        return [Spy]
    """
    message = match_command("run", "--plugin", write("spy.py", spy), "--eraser=spy").stderr
    assert re.findall("fitted on (.*) rows", message) == ["a b c with 300", "a b with 200"]


def test_the_unseen_classs_table_says_that_tuning_saw_that_class(match_command, cli):
    save_batches()
    match_command("tune", "--eraser=leace", "--trials=2")

    output = flowed(cli("run", *DATA, "--suite=erasebench-out/tuned.yaml", "--eraser=leace").stdout)

    seen, _, unseen = output.partition("(unseen class)")
    assert "That search had all classes" in unseen
    assert "That search had all classes" not in seen


def test_two_classes_get_one_table_and_no_gain_gets_no_recommendation(match_command):
    save_batches(shift=0).query("batch != 'c'").to_csv("cells.csv", index=False)
    result = match_command("run")
    assert len(leaderboards()) == 1
    assert "no eraser measurably beats doing nothing" in flowed(result.stdout)
    assert ENTANGLED_WARNING not in result.output


@pytest.mark.parametrize("form", ["md", "csv", "tex", "html"])
def test_every_format_shows_the_harm(match_command, cli, form):
    save_batches(is_entangled=True)
    match_command("run", "--eraser=leace", "--eraser=centring")
    text = cli("leaderboard", f"--format={form}").stdout
    assert "harm" in text
    assert "unseen class" in text


@pytest.mark.slow
def test_the_advised_command_fits_and_the_eraser_is_applied_and_shipped(cli):
    frame = save_batches()
    flags = ["--goal=match", "--eraser=harmony", "--metric=match", "--metric=mixing"]
    output = cli("run", *DATA, *flags).stdout
    seen, unseen = leaderboards()
    assert "It needs each row's label whenever it is used." in flowed(output)
    assert f"had not seen, it scored {unseen.score['harmony']:.2f}" in flowed(output)

    fit = suggested_command(output)
    assert "--goal" in fit
    after, before = re.search(r"mixing\): (\S+), from (\S+) before", cli(*fit).stdout).groups()
    # `run` scored other rows, and fitted on fewer.
    assert float(after) == pytest.approx(seen.score["harmony"], abs=0.2)
    assert float(before) == pytest.approx(seen.score["original"], abs=0.02)

    frame.loc[:9, "batch"] = "new"
    frame.to_csv("later.csv", index=False)
    message = cli("apply", "eraser.safetensors", "--data=later.csv", "--out=erased.csv").stderr
    assert "never saw the class 'new': a row of it is left as it is" in flowed(message)
    assert "own column" not in message
    X = frame.filter(like="x").to_numpy(np.float32)
    erased = pd.read_csv("erased.csv").filter(like="x").to_numpy(np.float32)
    assert_allclose(erased[:10], X[:10])

    cli("ship", "eraser.safetensors", "--to=onnx", "--out=batch.onnx")
    inputs = {"X": X, "concept": frame.batch.to_numpy(object)}
    [served] = onnxruntime.InferenceSession("batch.onnx").run(None, inputs)
    assert_allclose(served, erased, rtol=0, atol=1e-4)

    refused = cli("ship", "eraser.safetensors", "--to=sentence-transformers", "--out=m", status=2)
    assert "Use --to onnx" in flowed(refused.stderr)

    frame.assign(batch=frame.batch.mask(frame.index == 20)).to_csv("later.csv", index=False)
    refused = cli("apply", "eraser.safetensors", "--data=later.csv", "--out=e.csv", status=2)
    assert "line 22, column 'batch': it is empty" in flowed(refused.stderr)


def test_an_oracle_ships_with_categories(match_command, cli):
    frame = save_batches().assign(site=np.resize(["x", "y"], 900))
    frame.to_csv("cells.csv", index=False)
    match_command("fit", "--eraser=combat", "--encode-categories", "--out=e.st")
    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")
    inputs = onnxruntime.InferenceSession("e.onnx").get_inputs()
    assert [port.name for port in inputs] == ["X", "categories", "concept"]


def test_fit_and_audit_warn_of_harm_and_the_report_has_a_map(match_command, cli):
    save_batches(is_entangled=True, rows=400)
    message = flowed(match_command("fit", "--eraser=leace", "--out=e.st", "--report=r.html").stdout)
    assert "Warning: The erasure does harm" in message
    assert ENTANGLED_WARNING in message

    page = Path("r.html").read_text()
    assert "Match: The mean average precision" in page
    picture = base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode()
    panel_titles = re.findall(r"\w+, by \w+", picture)
    assert panel_titles == [
        "Before, by batch",
        "After, by batch",
        "Before, by kind",
        "After, by kind",
    ]
    cli("apply", "e.st", "--data=cells.csv", "--out=erased.csv")
    flags = ["--erased=erased.csv", "--model=e.st", "--json", "--report=a b.md"]
    audit = json.loads(match_command("audit", *flags).stdout)
    stored = erasebench.load("e.st").audit_
    assert audit["score"] == pytest.approx(stored["score"], abs=1e-3)
    assert audit["score"] == pytest.approx(audit["measures"]["match"] * audit["measures"]["mixing"])
    assert "(a%20b-map.svg)" in Path("a b.md").read_text()
    assert Path("a b-map.svg").exists()


def test_the_warning_also_comes_when_hiding_and_when_tuning(match_command, cli, fast):
    save_batches(is_entangled=True)
    assert ENTANGLED_WARNING in cli("audit", *DATA, fast).stdout
    result = match_command("tune", "--eraser=harmony", "--trials=2")
    assert result.stderr.count(ENTANGLED_WARNING) == 1
    assert "Leakage" not in result.stdout
    assert "harmony (tuned)" in cli(*suggested_command(result.stdout)).stdout


@pytest.mark.parametrize(("correlation", "warns"), [(0, False), (0.1, False), (0.4, True)])
@pytest.mark.parametrize("as_classes", [False, True])
def test_the_warning_goes_by_the_correlation(write, correlation, warns, as_classes):
    rng = np.random.default_rng(0)
    a, y = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 2000).T
    X = rng.normal(size=(2000, 3))
    task = y > 0 if as_classes else y
    # A task of numbers cannot be matched, so the suite ranks by leakage and retention.
    suite = SUITE.replace("matches_by_task: true", "").replace("product: [match, mixing], ", "")
    expectation = pytest.warns(match="goes with") if warns else np.testing.assert_no_warnings()

    with expectation:
        erasebench.run(write("s.yaml", suite), data=X, concept=a > 0, task=task, erasers=["leace"])


def test_ids_stay_together_even_in_a_sample(match_command):
    X, classes, _ = batches(3000)
    sentences = np.arange(3000) // 3  # Each has one row in each class, as translations do.
    X += 3 * np.random.default_rng(1).normal(size=(1000, 12))[sentences]
    frame = pd.DataFrame(X).add_prefix("x").assign(batch=classes, kind=sentences)
    frame.to_csv("cells.csv", index=False)
    result = match_command("run", "--eraser=leace", "--max-rows=600")
    assert "The task's labels are ids" in result.stderr
    assert "267 train, 135 validation and 750 scored rows" in result.stdout
    assert leaderboards()[0].match["leace"] > 0.75  # Chance is 0, among 250 sentences.
    assert ENTANGLED_WARNING not in result.output


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (
            lambda frame: frame.assign(kind=frame.batch + frame.kind),
            DATA,
            "No two classes of batch share a task",
        ),
        (lambda frame: frame.assign(kind="t"), DATA, "All rows have one task label"),
        (lambda frame: frame.assign(batch=["z", *frame.batch[1:]]), DATA, "too few rows: 'z' (1)"),
        (lambda frame: frame, ["--data=cells.csv", "--concept=batch"], "give --task a column"),
        (
            lambda frame: frame,
            ["--data=cells.csv", "--task=kind", "--concept=x0"],
            "x0 is continuous. Leave out --goal",
        ),
        (lambda frame: frame, [*DATA, "--max-leakage=0.2"], "ranks by match x mixing"),
        (lambda frame: frame, [*DATA, "--suite=categorical"], "has the goal hide"),
        (lambda frame: frame, [*DATA, "--goal=mach"], "Did you mean 'match'?"),
        (lambda frame: frame, ["--suite=confounders"], "--goal chooses the suite for --data"),
    ],
)
def test_bad_input_is_named(cli, change, flags, message):
    change(save_batches(rows=90)).to_csv("cells.csv", index=False)
    assert message in flowed(cli("run", "--goal=match", *flags, status=2).stderr)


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
    assert message in flowed(cli("run", "--suite", suite, status=2).stderr)


def test_the_manuals_corpus_is_searched_across_languages(cli, text_model, write):
    """A tiny encoder stands in, whose words are digits. The digits 8 and 9 mark the language."""
    rng = np.random.default_rng(0)
    texts = set()
    for _ in range(400):
        digits = sorted(rng.integers(8, size=4))
        texts.add(" ".join(map(str, digits)))
    rows = []
    for sentence, text in enumerate(sorted(texts)):
        for language in (8, 9):
            rows.append((sentence, language, f"{language} {language} {language} {text}"))
    frame = pd.DataFrame(rows, columns=["sentence", "language", "text"])
    frame.to_csv("parallel.csv", index=False)
    frame[["text"]].to_csv("corpus.csv", index=False)
    swaps = {
        "google-bert/bert-base-multilingual-cased": text_model,
        "--layer 8": "--layer 1",
        "layer=8": "layer=1",
        "The train is late.": frame.text[100],
    }
    suite = f"--suite={write('mine.yaml', SUITE)}"  # The built-in one would take minutes.
    flags = {"run": [suite, "--eraser=leace"], "fit": [suite]}

    # Run the section's commands and code, with those words swapped and those flags added.
    example = follow(cli, "docs/confounders.md", "Search across languages", swaps=swaps, **flags)

    assert "Recommendation: leace" in example.commands[0].stdout
    assert "<img" in Path("report.html").read_text()
    # The query is row 100, and its translation is row 101.
    assert set(example.names["best"]) >= {100, 101}
