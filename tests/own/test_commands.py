"""Test `run --data`, `fit`, `apply` and `audit`, as a practitioner uses them.

The `table` fixture is 400 made-up people, also saved as people.csv. Of their features x0 to x5,
only x0 shows their gender. The `fast` fixture writes the small suite fast.yaml, and gives its flag.
`audit_as_json` returns the JSON of `erasebench audit`. Exit status 2 means that the input was
refused.
"""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import erasebench
from erasebench.formats.batch import ReadOptions
from erasebench.formats.columns.values import column_as_text
from erasebench.formats.own.vectors import read_vectors
from people import FEATURES, audit_as_json, matrix, people
from toys import eraser_plugin, flowed, values

FILE_FLAG = "--data=people.csv"
CONCEPT_FLAG = "--concept=gender"
DATA = [FILE_FLAG, CONCEPT_FLAG]


@pytest.fixture
def model(table, cli, fast):
    """Fit LEACE on people.csv, save it as the file "model", and return it loaded."""
    cli("fit", *DATA, fast, "--eraser=leace", "--out=model")
    return erasebench.load("model")


def test_run_ends_with_a_command_that_ships_the_eraser_it_measured(table, cli, fast, write):
    profile = "profiles: {full: {erasers: {leace: {tolerance: 0.02}}}}"
    write("fast.yaml", Path("fast.yaml").read_text() + profile)
    flags = ["--profile=full", "--first-seed=2", "--seeds=1"]

    output = cli("run", *DATA, fast, *flags, "--eraser=leace", "--eraser=random").stdout

    assert "Recommendation: leace, which has the best score" in output
    assert "stays in the original space" in output
    last_line = output.splitlines()[-1]
    assert "--profile full" in last_line
    _program, *arguments = shlex.split(last_line)
    assert "leace:tolerance=0.02" in arguments

    cli(*arguments)

    audit = erasebench.load("eraser.safetensors").audit_
    assert audit["seed"] == 2
    # `run` scored other rows. Its values are by dataset, eraser, seed and metric.
    retention_of_run = values()["gender in people.csv", "leace", 2, "retention"]
    assert audit["retention"] == pytest.approx(retention_of_run, abs=0.1)
    assert "Retention: " in cli("info", "eraser.safetensors").stdout


def test_with_a_task_the_best_task_score_within_the_budget_wins(table, cli, fast, write):
    table.assign(job=table.x5 > 0).to_csv("people.csv")
    # Both drop x0. One keeps most other columns, and the other only the one that the task needs.
    write("a.py", eraser_plugin("most", transform="return X[:, 1:5]"))
    write("b.py", eraser_plugin("task-only", transform="return X[:, 5:]"))
    command = ["run", *DATA, fast, "--task=job", "--plugin=a.py", "--plugin=b.py"]
    erases_nothing = "--eraser=leace:tolerance=9"
    erasers = ["--eraser=most", "--eraser=task-only", erases_nothing]

    assert "Recommendation: most" in cli(*command, *erasers).stdout

    output = flowed(cli(*command, *erasers, "--max-leakage=0.3").stdout)
    assert "Recommendation: task-only, which has the best task score" in output
    assert "need retraining" in output

    output = cli(*command, erases_nothing, "--max-leakage=0.3").stdout
    assert "no eraser qualifies" in output
    assert "--eraser" not in output.splitlines()[-1]


@pytest.mark.parametrize("concept", [["x0"], ["x0", "x1"]])
def test_the_kind_of_concept_chooses_the_suite(table, cli, concept):
    table.assign(x2=table.x0 + table.x2).to_csv("people.csv")
    concept_flags = [f"--concept={name}" for name in concept]
    selection = ["--eraser=leace", "--attacker=linear", "--metric=leakage", "--metric=retention"]

    output = cli("run", FILE_FLAG, *concept_flags, *selection).stdout

    kind = "continuous" if len(concept) == 1 else "vector"
    assert f"suite own-{kind}" in output
    assert "Recommendation: leace" in output


def test_flags_that_do_not_go_together_are_refused(table, cli):
    messages = {
        (): "--suite NAME, or --data",
        ("--suite=vector", "--concept=gender"): "Give that with --data",
        (FILE_FLAG,): "--concept",
        (*DATA, "--suite=vector"): "is for vector concepts",
        (*DATA, "--text=id"): "go together",
        (*DATA, "--task=gender"): "named twice",
        (*DATA, "--dataset=adult"): "not both",
        ("--data=absent.csv", CONCEPT_FLAG): "absent.csv cannot be read",
    }

    for flags, message in messages.items():
        assert message in cli("run", *flags, status=2).stderr
    assert not Path("erasebench-out").exists()


@pytest.mark.parametrize(
    "suffix", ["csv", "tsv", "parquet", "jsonl", "xlsx", "npz", "npy", "safetensors", "txt", "vec"]
)
def test_apply_keeps_ids_and_order_in_every_format(model, cli, table, suffix, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1)
    table.loc[3, "id"] = "=1+1"  # A spreadsheet would take this id for a formula.
    table.to_csv("people.csv", index=False)

    stderr = cli("apply", "model", FILE_FLAG, f"--out=out.{suffix}").stderr
    Z, _, other_columns = read_vectors(Path(f"out.{suffix}"), ReadOptions())
    assert_allclose(Z, model.transform(matrix(table)), atol=1e-5)
    if suffix in ("npy", "safetensors"):
        assert "no room for the columns id." in stderr
    else:
        assert (
            column_as_text(other_columns, other_columns.names[0]).to_pylist() == table.id.tolist()
        )


def test_apply_matches_columns_by_name_and_needs_no_concept(model, cli, table):
    reversed_features = FEATURES[::-1]
    table[[*reversed_features, "id"]].assign(score=0.5).to_csv("other.csv", index=False)

    cli("apply", "model", "--data=other.csv", "--out=out.csv")

    erased = pd.read_csv("out.csv")
    assert list(erased) == [*reversed_features, "id", "score"]
    assert_allclose(matrix(erased), model.transform(table[reversed_features]), atol=1e-5)

    table.drop(columns="x3").to_csv("other.csv")
    message = cli("apply", "model", "--data=other.csv", "--out=o.csv", status=2).stderr
    assert "no column 'x3'" in message

    # An array has no names to match, so its width must agree.
    np.save("narrow.npy", matrix(table)[:, :4])
    message = cli("apply", "model", "--data=narrow.npy", "--out=o.npy", status=2).stderr
    assert "4 dimensions" in message
    assert "fitted on 6" in message

    for n_rows in (0, 1):
        table[:n_rows].to_csv("few.csv", index=False)
        cli("apply", "model", "--data=few.csv", "--out=out.csv")
        assert pd.read_csv("out.csv").shape == (n_rows, 7)


def test_apply_keeps_numbers_as_numbers_and_a_frames_index(model, cli, table):
    text_only_in_last_row = ["1"] * 399 + ["x"]
    frame = table.assign(n=7, share=0.5, zip="01", late=text_only_in_last_row)
    frame.to_csv("in.csv", index=False)
    cli("apply", "model", "--data=in.csv", "--out=out.parquet")
    copied = pd.read_parquet("out.parquet")[["n", "share", "zip", "late"]]
    assert [dtype.kind for dtype in copied.dtypes] == ["i", "f", "O", "O"]

    table.set_index("id").to_parquet("in.parquet")
    cli("apply", "model", "--data=in.parquet", "--out=out.parquet")
    assert pd.read_parquet("out.parquet").index.tolist() == table.id.tolist()


def test_shuffled_rows_cannot_pass_for_erased_ones(table, cli, fast):
    table.drop(columns="id").to_csv("people.csv", index=False)
    shuffled = table.drop(columns="id").sample(frac=1, random_state=0)
    shuffled.to_csv("other.csv", index=False)
    flags = [*DATA, fast, "--erased=other.csv"]
    assert "another order" in cli("audit", *flags, status=2).stderr

    # Without the gender column, only the retention can show that the order differs.
    shuffled[FEATURES].to_csv("other.csv", index=False)
    assert "Retention is at chance" in cli("audit", *flags).stdout


def test_rows_without_a_concept_are_counted_and_still_erased(table, cli, fast):
    table.loc[:9, "gender"] = None
    table.to_csv("people.csv", index=False)
    result = cli("fit", *DATA, fast, "--eraser=leace", "--out=model")
    assert "10 of 400 rows have no gender" in result.stderr
    cli("apply", "model", FILE_FLAG, "--out=out.csv")
    assert len(pd.read_csv("out.csv")) == 400


def test_no_input_is_overwritten_and_no_output_is_half_written(model, cli, table, monkeypatch):
    def read_all_files():
        """Return the content of each file in the working folder."""
        return {path: path.read_bytes() for path in Path().iterdir()}

    # With small batches, `apply` has begun to write before it meets the gap in the last row.
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1)
    table.loc[399, "x1"] = np.nan
    table.to_csv("bad.csv", index=False)
    Path("link.csv").symlink_to("people.csv")
    Path("out.csv").write_text("earlier")
    files_before = read_all_files()

    for out in ("people.csv", "link.csv", "model"):
        assert "is the input" in cli("apply", "model", FILE_FLAG, "--out", out, status=2).stderr
    cli("fit", *DATA, "--eraser=leace", "--out=people.csv", status=2)
    for out in ("out.csv", "out.npz", "out.xlsx", "out.parquet"):
        assert "line 401" in cli("apply", "model", "--data=bad.csv", "--out", out, status=2).stderr

    assert read_all_files() == files_before


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_apply_holds_one_batch_at_a_time(model, cli, suffix, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 20_000)
    people(3000).to_csv("large.csv", index=False)
    batch_sizes = []
    transform = type(model).transform

    def recording_transform(self, X):
        """Record the number of rows, and transform them as usual."""
        batch_sizes.append(len(X))
        return transform(self, X)

    monkeypatch.setattr(type(model), "transform", recording_transform)

    cli("apply", "model", "--data=large.csv", f"--out=once.{suffix}")
    cli("apply", "model", f"--data=once.{suffix}", f"--out=twice.{suffix}")

    assert max(batch_sizes) == 1000


def test_an_oracle_reads_the_concept_at_apply(table, cli, fast):
    cli("fit", *DATA, fast, "--eraser=mifr:epochs=1,latent=3", "--out=model")
    men = table[table.gender == "M"]
    men.assign(gender="m").to_csv("men.csv")  # One class only, and in another spelling.

    cli("apply", "model", "--data=men.csv", "--out=out.csv")

    expected = erasebench.load("model").transform(matrix(men), concept=men.gender)
    assert_allclose(pd.read_csv("out.csv").filter(like="erased_"), expected, atol=1e-5)


def test_text_is_encoded_at_fit_and_at_apply(cli, fast, text_model):
    rng = np.random.default_rng(0)
    digits = rng.integers(10, size=(120, 5))
    notes = [" ".join(map(str, row)) for row in digits]
    pd.DataFrame({"note": notes, "high": digits[:, 0] > 4}).to_csv("notes.csv", index=False)
    flags = ["--concept=high", "--text=note", f"--encoder={text_model}", fast]

    cli("fit", "--data=notes.csv", *flags, "--eraser=leace", "--out=model")
    cli("apply", "model", "--data=notes.csv", "--out=out.parquet")

    vectors = erasebench.Encoder(text_model).texts(notes)
    expected = erasebench.load("model").transform(vectors)
    assert_allclose(np.stack(pd.read_parquet("out.parquet").X), expected, atol=1e-5)
    assert audit_as_json(cli, "--data=notes.csv", *flags, "--erased=out.parquet")["retention"] > 0.5


def test_audit_gates_on_leakage(model, cli, fast):
    before = audit_as_json(cli, *DATA, fast, "--max-leakage=0.3", status=1)
    assert before["leakage"] > 0.85
    assert before["classes"] == ["F", "M"]
    assert before["retention"] is None

    # The erased rows are matched to the original ones by id, so their order may differ.
    cli("apply", "model", FILE_FLAG, "--out=out.csv")
    pd.read_csv("out.csv", dtype=str).sort_values("id").to_csv("sorted.csv", index=False)
    after = audit_as_json(cli, *DATA, fast, "--erased=sorted.csv", "--max-leakage=0.45")
    assert after["original_leakage"] == before["leakage"]
    assert after["retention"] == pytest.approx(model.audit_["retention"], abs=1e-3)

    too_low_a_limit = ["--erased=sorted.csv", "--max-leakage=0.25"]
    assert "noise floor" in cli("audit", *DATA, fast, *too_low_a_limit, status=2).stderr

    np.save("short.npy", np.ones((399, 2)))
    assert "400 rows" in cli("audit", *DATA, "--erased=short.npy", status=2).stderr


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_leakage_is_found_in_a_feature_of_any_scale(table, cli, fast, scale):
    table.assign(x0=table.x0 * scale, x1=table.x1 / scale).to_csv("people.csv")
    assert audit_as_json(cli, *DATA, fast)["leakage"] > 0.85


def test_with_few_rows_closed_forms_work_and_the_audit_says_so(cli):
    np.savez("wide.npz", X=np.random.default_rng(0).normal(size=(20, 100)), a=np.arange(20) % 2)
    flags = ["--data=wide.npz", "--concept=a"]
    assert "too small" in cli("fit", *flags, "--eraser=leace", "--out=model").stdout
    assert audit_as_json(cli, *flags)["leakage"] is None
    assert "too small" in cli("audit", *flags, "--max-leakage=0.5", status=2).stderr
    assert "No recommendation" in cli("run", *flags, "--eraser=leace").stdout


def test_an_eraser_that_raises_ends_fit_without_a_file(table, cli, write):
    write("p.py", eraser_plugin("broken", fit="1 / 0"))
    result = cli("fit", *DATA, "--plugin=p.py", "--eraser=broken", "--out=model", status=1)
    assert "ZeroDivisionError" in result.stderr
    assert "p.py, line 14" in result.stderr
    assert not Path("model").exists()


def test_too_many_dimensions_are_refused_with_the_figures(cli):
    np.savez("wide.npz", X=np.zeros((8, 20_001), np.float32), gender=np.arange(8) % 2)

    message = cli("audit", "--data=wide.npz", CONCEPT_FLAG, status=2).stderr

    assert "20,001 dimensions" in message
    assert "20,000 dimensions" in message


def test_too_large_a_suite_file_is_refused_with_the_limit(cli, write):
    write("huge.yaml", "# " + "x" * 2_000_000)
    assert "limit for YAML is 2,000,000" in cli("run", "--suite=huge.yaml", status=2).stderr

    # Each line refers ten times to the one before, so this small file expands to 10⁹ items.
    lines = ["k0: &k0 [a]"]
    for level in range(1, 10):
        aliases = ", ".join([f"*k{level - 1}"] * 10)
        lines.append(f"k{level}: &k{level} [{aliases}]")
    write("bomb.yaml", "\n".join(lines))
    assert "limit is 1,000,000" in cli("run", "--suite=bomb.yaml", status=2).stderr


def test_data_past_the_memory_or_the_row_limit_is_refused_with_the_figures(table, cli, monkeypatch):
    monkeypatch.setattr("erasebench.limits.available_memory", lambda: 50_000)
    assert "GB are free" in cli("run", *DATA, status=2).stderr

    monkeypatch.setattr("erasebench.limits.MOST_ROWS", 100)
    assert "limits are 100 rows" in cli("run", *DATA, status=2).stderr
