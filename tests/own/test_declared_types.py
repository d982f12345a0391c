"""Test that a type that a file declares beats a guess, and that text stays text.

`read` loads a file, by default with gender as the concept, and returns the data and the notes that
the user would see. `audit_as_json` returns the JSON of `erasebench audit`. The `fast` fixture is
the flag of a small suite.
"""

import csv
import json
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import erasebench
from people import FEATURES, audit_as_json, labels_of, matrix, people, read

pytestmark = pytest.mark.filterwarnings("ignore:Transforming to str index")

# Made-up people, with the features x0 to x5 and a gender.
TABLE = people(240).drop(columns="id")


def save(frame, suffix):
    """Save the frame in the format of this suffix, and return the file's name."""
    name = f"a.{suffix}"
    if suffix == "h5ad":
        cells = anndata.AnnData(obs=frame.drop(columns=FEATURES), obsm={"X_pca": matrix(frame)})
        cells.write_h5ad(name)
    elif suffix == "parquet":
        frame.to_parquet(name)
    elif suffix == "npz":
        np.savez(name, X=matrix(frame), gender=frame.gender.to_numpy(str))
    else:
        frame.to_json(name, orient="records", lines=True)
    return name


@pytest.mark.parametrize("suffix", ["h5ad", "parquet", "jsonl", "npz"])
@pytest.mark.parametrize(
    "classes", [[str(number) for number in range(24)], ["3,1", "3,10"], ["1.0", "01", "1"]]
)
def test_text_that_looks_like_numbers_is_classes_as_spelt(classes, suffix):
    labels = np.resize(classes, 240).tolist()
    loaded, _ = read(save(TABLE.assign(gender=labels), suffix))
    assert labels_of(loaded) == labels


@pytest.mark.parametrize("suffix", ["h5ad", "parquet"])
@pytest.mark.parametrize("classes", [list(range(24)), [0.5, 1.5], ["CD4", "Cd4"]])
def test_declared_categories_are_classes(classes, suffix):
    labels = np.resize(classes, 240).tolist()
    loaded, _ = read(save(TABLE.assign(gender=pd.Categorical(labels)), suffix))
    assert labels_of(loaded) == labels


def test_kind_still_overrides_the_file():
    numbers = np.arange(240) % 30
    name = save(TABLE.assign(gender=pd.Categorical(numbers)), "parquet")

    loaded, _ = read(name, kind="continuous")

    assert_array_equal(loaded.concept.values, numbers)


def test_numeric_codes_declared_as_categories_or_text_are_not_features(cli, fast):
    codes = np.resize([7, 30, 500], 240)
    name = save(TABLE.assign(ward=pd.Categorical(codes), zip=codes.astype(str)), "parquet")

    loaded, notes = read(name)
    assert loaded.recipe.features == FEATURES
    assert "declared as categories): ward" in notes

    on_request, _ = read(name, features=("x0", "zip"))
    assert on_request.recipe.features == ["x0", "zip"]

    fit = ["fit", fast, f"--data={name}", "--concept=gender", "--eraser=leace", "--out=e.st"]
    cli(*fit)
    cli("apply", "e.st", f"--data={name}", "--out=out.parquet")
    erased = pd.read_parquet("out.parquet")
    assert erased.ward.tolist() == codes.tolist()
    assert erased.zip[0] == "7"

    # The six features, and an indicator for each of three wards and three zip codes.
    cli(*fit, "--encode-categories")
    assert erasebench.load("e.st").n_features_in_ == 6 + 3 + 3


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_measurements_in_quotes_are_still_numbers(suffix):
    frame = TABLE.astype(str).assign(x0=TABLE.x0)
    loaded, _ = read(save(frame, suffix), "x5", ignore=("gender",))
    assert_array_equal(loaded.data.X, matrix(TABLE)[:, :5])
    assert_allclose(loaded.concept.values, TABLE.x5)


def test_a_table_that_quotes_everything_declares_nothing():
    frame = TABLE.assign(x0=np.arange(240) % 3, gender=np.arange(240) % 30)
    loaded, _ = read(save(frame.astype(str), "parquet"))
    assert_array_equal(loaded.data.X, matrix(frame))
    assert loaded.concept.kind == "continuous"


def test_an_oracle_finds_declared_classes_in_a_csv_file(cli, fast):
    # Read as numbers, these two classes would be one.
    frame = TABLE.assign(gender=TABLE.gender.map({"F": "1.1", "M": "1.10"}))
    name = save(frame, "parquet")
    cli("fit", fast, f"--data={name}", "--concept=gender", "--eraser=oracle-leace", "--out=e.st")
    frame.to_csv("a.csv", index=False)
    cli("apply", "e.st", "--data=a.csv", "--out=out.csv")
    expected = erasebench.load("e.st").transform(matrix(frame), concept=frame.gender)
    assert_allclose(matrix(pd.read_csv("out.csv")), expected, atol=1e-5)


def write_oldest_anndata(path):
    """Write TABLE as anndata did before version 0.7: arrays of records, and categories in uns."""
    with h5py.File(path, "w") as file:
        codes = pd.Categorical(TABLE.gender).codes
        names = np.array([f"c{row}" for row in range(240)], "S")
        file["obs"] = np.rec.fromarrays([names, codes, codes * 0], names="index,gender,note")
        file["var"] = np.rec.fromarrays([np.array([b"gene"])], names="index")
        file["X"] = np.zeros((240, 1), "float32")
        obsm = np.zeros(240, [("X_pca", "float32", 6)])
        obsm["X_pca"] = matrix(TABLE)
        file["obsm"] = obsm
        file["uns/gender_categories"] = np.array([b"F", b"M"])


def write_anndata_with_nullable_strings(path):
    """Write TABLE as an AnnData file whose text columns have pandas' nullable string type."""
    obs = TABLE[["gender"]].assign(note=[f"n{row}" for row in range(240)]).astype("string")
    obs["other"] = obs.note
    cells = anndata.AnnData(obs=obs, obsm={"X_pca": matrix(TABLE)})
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(path)


@pytest.mark.parametrize("write_file", [write_oldest_anndata, write_anndata_with_nullable_strings])
def test_older_and_newer_anndata_files_work(cli, fast, write_file):
    write_file("a.h5ad")
    loaded, _ = read("a.h5ad")
    assert labels_of(loaded) == TABLE.gender.tolist()

    cli("fit", fast, "--data=a.h5ad", "--concept=gender", "--eraser=leace", "--out=e.st")
    cli("apply", "e.st", "--data=a.h5ad", "--out=out.h5ad", "--drop=note", "--keep=gender")

    erased = anndata.read_h5ad("out.h5ad")
    assert "note" not in erased.obs
    assert erased.obs.gender.tolist() == TABLE.gender.tolist()
    expected = erasebench.load("e.st").transform(matrix(TABLE))
    assert_allclose(erased.obsm["X_erased"], expected, atol=1e-5)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_text_does_not_become_a_formula_in_csv(cli, fast, suffix):
    notes = np.resize(["=1+1", "@x", "-5", "a=b", "+cmd|x"], 240)
    frame = TABLE.assign(id=[f"-v{row}" for row in range(240)])
    frame["=note"] = notes
    name = save(frame, suffix)

    cli("fit", fast, f"--data={name}", "--concept=gender", "--eraser=leace", "--out=e.st")
    cli("apply", "e.st", f"--data={name}", "--out=out.csv")

    # A leading apostrophe tells a spreadsheet that the field is text.
    rows = csv.reader(Path("out.csv").read_text().splitlines())
    last_column = [row[-1] for row in rows]
    assert last_column[:6] == ["'=note", "'=1+1", "'@x", "-5", "a=b", "'+cmd|x"]

    # The escaped ids still match the original ones, so reversed rows can be audited.
    pd.read_csv("out.csv")[::-1].to_csv("out.csv", index=False)
    flags = [fast, f"--data={name}", "--concept=gender", "--model=e.st", "--erased=out.csv"]
    assert audit_as_json(cli, *flags)["retention"] > 0.7


def test_python_takes_the_same_names_of_splits_as_a_file():
    stored_names = np.resize(["train", "holdout", "test"], 240)
    common_names = np.resize(["train", "Validation", "test"], 240)

    first = erasebench.audit(matrix(TABLE), TABLE.gender, split=stored_names)
    second = erasebench.audit(matrix(TABLE), TABLE.gender, split=common_names)

    assert first.leakage == second.leakage
    assert first.rows == [80, 80, 80]


def test_hugging_faces_class_labels_are_categories(cli, fast):
    table = pa.Table.from_pandas(TABLE.assign(gender=np.arange(240) % 24, label=np.arange(240) % 3))
    features = {name: {"_type": "ClassLabel"} for name in ("gender", "label")}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), "a.parquet")

    loaded, _ = read("a.parquet")
    assert loaded.recipe.features == FEATURES
    assert len(loaded.concept.classes) == 24

    cli("fit", fast, "--data=a.parquet", "--concept=label", "--eraser=leace", "--out=e.st")
    cli("apply", "e.st", "--data=a.parquet", "--out=out.parquet", "--keep=gender")

    erased = pq.read_table("out.parquet")
    assert erased["gender"].equals(table["gender"])
    erased_metadata = json.loads(erased.schema.metadata[b"huggingface"])
    assert list(erased_metadata["info"]["features"]) == ["gender"]
