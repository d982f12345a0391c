"""Test that an erased file gives nothing away unless the user asks.

`apply` copies the columns that are not features, except for those that would give the concept away.
`audit_as_json` returns the JSON of `erasebench audit`, whose exit status is 1 for "fail" and 2 for
"cannot tell". The `fast` fixture is the flag of a small suite.
"""

import base64
import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import erasebench
from people import FAST_SUITE, FEATURES, audit_as_json, matrix, people

pytestmark = pytest.mark.filterwarnings("ignore:Transforming to str index")


@pytest.fixture
def table():
    """Return people with an id, features x0 to x5, and a gender that their title gives away."""
    frame = people(600)
    rng = np.random.default_rng(1)
    return frame.assign(
        title=np.where(frame.gender == "M", "Mr", "Ms"),
        city=rng.choice(["Oslo", "Lima", "Pune"], len(frame)),
        hired=(frame.x1 > 0).astype(int),
    )


@pytest.fixture
def fit(cli, fast):
    """Return a function that fits LEACE to erase gender, and saves it as e.st."""

    def fit(data, *flags):
        return cli("fit", fast, "--concept=gender", "--eraser=leace", "--out=e.st", data, *flags)

    return fit


def apply_eraser(cli, *flags, data="a.csv"):
    """Apply e.st to the data, write out.csv, and return the command's stderr."""
    return cli("apply", "e.st", f"--data={data}", "--out=out.csv", *flags).stderr


def copied_columns():
    """Return the names of the columns in out.csv that are not features."""
    return [name for name in pd.read_csv("out.csv") if name not in FEATURES]


def test_the_concept_and_what_leaks_are_left_out_unless_kept(cli, fit, fast, table):
    table.to_csv("a.csv", index=False)
    gate = [fast, "--data=a.csv", "--concept=gender", "--task=hired", "--max-leakage=0.5"]
    gate += ["--erased=out.csv", "--model=e.st"]

    stdout = fit("--data=a.csv", "--task=hired").stdout
    assert "would give the concept away: title (1.00)" in " ".join(stdout.split())
    assert "are not erased" not in stdout
    assert erasebench.load("e.st").audit_["file_leakage"] < 0.3

    stderr = apply_eraser(cli)
    assert copied_columns() == ["id", "city", "hired"]
    assert "Left out (the concept): gender." in stderr
    assert "Left out (found by `fit` to give the concept away): title." in stderr
    assert audit_as_json(cli, *gate)["verdict"] == "pass"

    apply_eraser(cli, "--keep=title")
    assert copied_columns() == ["id", "title", "city", "hired"]
    assert audit_as_json(cli, *gate, status=1)["leaking_columns"] == ["title"]

    apply_eraser(cli, "--keep=*")
    assert copied_columns() == ["id", "gender", "title", "city", "hired"]

    for name, cause in [("gendr", "Did you mean 'gender'"), ("x0", "'x0' is a feature")]:
        refused = cli("apply", "e.st", "--data=a.csv", "--out=o.csv", f"--keep={name}", status=2)
        assert cause in refused.stderr


def test_fit_remembers_what_is_kept_and_audits_it(cli, fit, table):
    table.to_csv("a.csv", index=False)

    stdout = fit("--data=a.csv", "--keep=title").stdout
    assert "not erased, and give the concept away: title" in stdout
    assert erasebench.load("e.st").audit_["file_leakage"] == 1

    apply_eraser(cli)
    assert "title" in copied_columns()

    apply_eraser(cli, "--drop=title")
    assert "title" not in copied_columns()


def test_unerased_copies_are_left_out(cli, fit, table):
    vectors = [json.dumps(row) for row in matrix(table).tolist()]
    table = table.assign(again=vectors, x3_in_cm=100 * table.x3).drop(columns="title")
    table.to_csv("a.csv", index=False)
    fit("--data=a.csv", "--task=hired", "--ignore=again", "--ignore=x3_in_cm")

    apply_eraser(cli)
    assert copied_columns() == ["id", "city", "hired"]

    # One row cannot show that a column is a copy, so the eraser must remember it.
    table[:1].to_csv("one.csv", index=False)
    apply_eraser(cli, data="one.csv")
    assert copied_columns() == ["id", "city", "hired"]


def test_an_eraser_without_an_audit_knows_its_concept_and_its_input(cli, table):
    erasebench.eraser("leace").fit(table[FEATURES], concept=table.gender).save("e.st")
    table = table.rename(columns={"gender": "sex"}).assign(raw=table.x0).drop(columns="title")
    table.to_csv("a.csv", index=False)

    stderr = apply_eraser(cli)

    assert copied_columns() == ["id", "city", "hired"]
    assert "no audit has seen them: id, city, hired" in stderr


def test_columns_that_tell_only_together_are_left_out(cli, write, table):
    coin = np.random.default_rng(2).integers(2, size=len(table))
    # Either column alone is a coin toss, but the two differ exactly for the men.
    letters = np.array(["a", "b"])
    first = letters[coin]
    second = letters[coin ^ (table.gender == "M").to_numpy()]
    frame = table[["id", *FEATURES, "gender"]].assign(first=first, second=second)
    frame.to_csv("a.csv", index=False)
    suite = write("s.yaml", FAST_SUITE.replace("[linear]", "[linear, quadratic]"))
    cli("fit", "--suite", suite, "--data=a.csv", "--concept=gender", "--eraser=leace", "--out=e.st")
    assert erasebench.load("e.st").audit_["leaking_columns"] == []

    apply_eraser(cli)
    assert copied_columns() == ["id"]


def test_anndata_keeps_no_byte_of_what_is_left_out(cli, fit, fast, table):
    # Each part of the file holds X plus another number, so that its bytes can be searched for.
    X = matrix(table)
    obs = table[["gender", "city"]].set_axis([f"cell{row}" for row in range(len(table))])
    obs["gender"] = obs.gender.map({"F": "a-woman", "M": "not-a-woman"})
    anndata.AnnData(
        X + 3,
        obs,
        uns={"donors": "a-woman"},
        obsm={"X_pca": X, "X_umap": X[:, :2] + 1},
        layers={"counts": X + 2},
    ).write_h5ad("a.h5ad")
    gate = [fast, "--data=a.h5ad", "--concept=gender", "--max-leakage=0.5", "--model=e.st"]

    assert "also holds" not in fit("--data=a.h5ad").stdout
    cli("apply", "e.st", "--data=a.h5ad", "--out=out.h5ad")

    erased = anndata.read_h5ad("out.h5ad")
    assert erased.X is None
    assert list(erased.obsm) == ["X_erased"]
    assert list(erased.obs.columns) == ["city"]
    assert list(erased.obs_names) == list(obs.index)
    content = Path("out.h5ad").read_bytes()
    assert b"a-woman" not in content
    for shift in range(4):
        assert (X + shift)[0, :2].tobytes() not in content
    assert audit_as_json(cli, *gate, "--erased=out.h5ad")["verdict"] == "pass"

    cli("apply", "e.st", "--data=a.h5ad", "--out=out.h5ad", "--keep=X", "--keep=X_pca")

    erased = anndata.read_h5ad("out.h5ad")
    assert_allclose(erased.X, X + 3)
    assert list(erased.obsm) == ["X_erased", "X_pca"]
    assert list(erased.layers) == []
    assert "also holds .X" in audit_as_json(cli, *gate, "--erased=out.h5ad", status=2)["reason"]


def test_names_of_single_cells_that_hold_the_concept_are_replaced(cli, fit, fast, table):
    obs = table[["gender"]].set_axis(table.id + "-" + table.gender)
    anndata.AnnData(obs=obs, obsm={"X_pca": matrix(table)}).write_h5ad("a.h5ad")
    fit("--data=a.h5ad")
    cli("apply", "e.st", "--data=a.h5ad", "--out=out.h5ad")

    assert list(anndata.read_h5ad("out.h5ad").obs_names[:2]) == ["0", "1"]
    flags = [fast, "--data=a.h5ad", "--concept=gender", "--model=e.st", "--erased=out.h5ad"]
    assert audit_as_json(cli, *flags)["retention"] > 0.5


def test_a_file_without_a_header_stays_so(cli, fit, fast, table):
    table[[*FEATURES, "gender", "hired"]].to_csv("a.csv", header=False, index=False)
    flags = ["--data=a.csv", "--task=hired", f"--names={','.join(FEATURES)},gender,hired"]
    fit(*flags)
    cli("apply", "e.st", "--data=a.csv", "--out=out.csv")

    erased = pd.read_csv("out.csv", header=None)
    assert erased.shape == (600, 7)
    assert erased[6].tolist() == table.hired.tolist()
    audit = audit_as_json(cli, fast, *flags, "--concept=gender", "--model=e.st", "--erased=out.csv")
    retention_at_fit = erasebench.load("e.st").audit_["retention"]
    assert audit["retention"] == pytest.approx(retention_at_fit, abs=0.01)


def test_rows_that_are_sorted_by_the_concept_are_pointed_out(fit, table):
    for frame, is_sorted in [(table, False), (table.sort_values("gender"), True)]:
        frame.to_csv("a.csv", index=False)
        assert ("rows are sorted by gender" in fit("--data=a.csv").stdout) == is_sorted


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_no_emptied_record_shows_which_rows_had_a_withheld_field(cli, fit, table, suffix):
    cases = [{"weeks": 12, "note": None} if gender == "F" else None for gender in table.gender]
    frame = pd.DataFrame({"v": matrix(table).tolist(), "case": cases, "gender": table.gender})
    if suffix == "jsonl":
        frame.to_json("a.jsonl", orient="records", lines=True)
    else:
        frame.to_parquet("a.parquet")
    fit(f"--data=a.{suffix}")
    cli("apply", "e.st", f"--data=a.{suffix}", "--out=out.jsonl")

    # Apart from their vectors, all rows must look alike.
    rows = [json.loads(line) | {"v": 0} for line in Path("out.jsonl").read_text().splitlines()]
    assert all(row == rows[0] for row in rows)


def test_texts_that_never_repeat_can_leak_too(cli, fit, table):
    """A text can leak by being present, by its prefix, or by encoding the original vector."""
    rng = np.random.default_rng(0)
    is_woman = table.gender == "F"
    names = pd.Series(["".join(rng.choice(list("abcdefghiklmn"), 7)) for _ in table.id])
    packed = [base64.b64encode(row.tobytes()).decode() for row in matrix(table)]
    table[[*FEATURES, "gender"]].assign(
        maiden_name=names.where(is_woman),
        code=table.gender + table.id,
        path=np.where(is_woman, "audio/female", "audio/male") + table.id + ".wav",
        packed=packed,
        token=names,
    ).to_csv("a.csv", index=False)
    fit("--data=a.csv", "--ignore=packed")

    apply_eraser(cli)
    assert copied_columns() == ["token"]
