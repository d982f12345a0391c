"""Test that vectors are found wherever tools nest them, and are written back in the same form.

`read` loads a file, with gender as the concept, and returns the data and the notes that the user
would see. `audit_as_json` returns the JSON of `erasebench audit`. The `fast` fixture is the flag of
a small suite.
"""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import erasebench
from erasebench.errors import InputError
from people import audit_as_json, matrix, people, read

pytestmark = pytest.mark.filterwarnings("ignore:Transforming to str index")

# Made-up people, with an id, six features and a gender. Only the first feature shows the gender.
TABLE = people(120)
X = np.ascontiguousarray(matrix(TABLE))
X[::2, 5] = 0  # Every other vector is then stored in Spark's sparse form.
SPARK_VECTOR_TYPE = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def as_api_response(vector):
    """Wrap the vector as an embedding service's batch response does."""
    body = {"data": [{"index": 0, "embedding": vector}], "usage": {"tokens": len(str(vector))}}
    return {"status_code": 200, "body": body}


def as_spark_vector(vector):
    """Return Spark's record for the vector: sparse if its last value is 0, and else dense."""
    if vector[5]:
        return {"type": 1, "values": vector}
    return {"type": 0, "size": 6, "indices": [0, 1, 2, 3, 4], "values": vector[:5]}


class Nesting(NamedTuple):
    """One way in which a tool stores a vector in the column "v"."""

    #: Turns a vector into the stored value.
    wrap: Callable
    #: The name under which erasebench should find the vectors.
    path: str
    #: Turns a stored value back into the vector.
    unwrap: Callable


FORMS = {
    "response": Nesting(
        wrap=as_api_response,
        path="v.body.data[0].embedding",
        unwrap=lambda stored: stored["body"]["data"][0]["embedding"],
    ),
    "struct": Nesting(
        wrap=lambda vector: {"values": vector, "n": 3},
        path="v.values",
        unwrap=lambda stored: stored["values"],
    ),
    "row": Nesting(wrap=lambda vector: [vector], path="v", unwrap=lambda stored: stored[0]),
    "column": Nesting(
        wrap=lambda vector: [[value] for value in vector],
        path="v",
        unwrap=lambda stored: [value for [value] in stored],
    ),
    "spark": Nesting(wrap=as_spark_vector, path="v", unwrap=lambda stored: stored["values"]),
    "text": Nesting(
        wrap=lambda vector: json.dumps([vector]),
        path="v",
        unwrap=lambda stored: json.loads(stored)[0],
    ),
}


def save(name, values, arrow_type=None):
    """Save the values as the column "v", beside a numeric "status" and the gender.

    The name's suffix chooses the format. Return the name.
    """
    columns = {"status": np.arange(120) % 7 * 1.5, "v": values, "gender": TABLE.gender.tolist()}
    if name.endswith(".jsonl"):
        lines = []
        for row in zip(*columns.values(), strict=True):
            record = dict(zip(columns, row, strict=True))
            lines.append(json.dumps(record) + "\n")
        Path(name).write_text("".join(lines))
    elif name.endswith(".csv"):
        pd.DataFrame(columns).to_csv(name, index=False)
    else:
        columns["v"] = pa.array(values, arrow_type)
        pq.write_table(pa.table(columns), name)
    return name


def apply_leace(cli, name, out):
    """Fit LEACE on X, run `apply` from `name` to `out`, and return the expected vectors."""
    eraser = erasebench.eraser("leace").fit(X, concept=TABLE.gender)
    eraser.save("e.st")
    cli("apply", "e.st", f"--data={name}", f"--out={out}")
    return eraser.transform(X)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
@pytest.mark.parametrize("form", FORMS)
def test_nested_vectors_are_read_and_put_back(cli, form, suffix, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1000)
    wrap, path, unwrap = FORMS[form]
    values = [wrap(vector) for vector in X.tolist()]
    name = save(f"a.{suffix}", values, SPARK_VECTOR_TYPE if form == "spark" else None)

    # The vectors are found unasked, and by either spelling of their path.
    for features in ((), (path,), (path.replace("[0]", ".0"),)):
        loaded, _ = read(name, features=features)
        assert loaded.recipe.features == [path]
        assert_array_equal(loaded.data.X, X)

    expected = apply_leace(cli, name, f"out.{suffix}")

    if suffix == "jsonl":
        rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    else:
        rows = pq.read_table("out.parquet").to_pylist()
    assert list(rows[0]) == ["status", "v"]
    assert_allclose([unwrap(row["v"]) for row in rows], expected, atol=1e-5)
    if form == "response":
        # With its old vector put back, the response is exactly as it was.
        rows[0]["v"]["body"]["data"][0]["embedding"] = X[0].tolist()
        assert rows[0]["v"] == values[0]


@pytest.mark.parametrize("shape", [(6,), (1, 6)])
def test_tensors_stay_tensors(cli, shape):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(-1, *shape))
    loaded, _ = read(save("a.parquet", tensors))
    assert_array_equal(loaded.data.X, X)

    expected = apply_leace(cli, "a.parquet", "out.parquet").reshape(-1, *shape)
    erased = pq.read_table("out.parquet")["v"].combine_chunks()
    assert_allclose(erased.to_numpy_ndarray(), expected, atol=1e-5)

    np.savez("a.npz", v=X.reshape(-1, *shape))
    apply_leace(cli, "a.npz", "out.npz")
    assert_allclose(np.load("out.npz")["v"], expected, atol=1e-5)


def test_nested_vectors_have_the_same_paths_in_a_data_frame(fast):
    responses = [as_api_response(vector) for vector in X.tolist()]
    frame = pd.DataFrame({"v": responses, "gender": TABLE.gender})
    frame["matrices"] = list(X[:, None])

    for name in ("v.body.data[0].embedding", "matrices"):
        audit = erasebench.audit(frame, "gender", features=[name])
        assert audit.leakage > 0.7


@pytest.mark.parametrize("form", ["[{}]", "{{{}}}", "({})"])
@pytest.mark.parametrize("separator", [",", ", "])
def test_a_vector_in_one_csv_field_keeps_its_brackets_and_separator(cli, form, separator):
    name = save("a.csv", [form.format(separator.join(map(str, row))) for row in X])

    expected = apply_leace(cli, name, "out.csv")

    erased = pd.read_csv("out.csv")
    assert list(erased.columns) == ["status", "v"]
    brackets = {field[0] + field[-1] for field in erased.v}
    assert brackets == {form.format("")}
    numbers = [field[1:-1].split(separator) for field in erased.v]
    assert_allclose(np.array(numbers, float), expected, atol=1e-5)


def as_sparse_text(vector):
    """Return the vector as sparse text, such as "{1:0.5,2:-1.0}/6"."""
    entries = [f"{index}:{value}" for index, value in enumerate(vector, 1)]
    return "{" + ",".join(entries) + "}/6"


def as_bytes(vector):
    """Return the raw float32 bytes of the vector, repeated to the length of a small embedding."""
    return np.array(vector * 8, "float32").tobytes()


# Ways to store a vector that erasebench does not read.
UNREADABLE_FORMS = {
    "several vectors": lambda vector: [vector, vector],
    "several records": lambda vector: [{"embedding": vector}, {"embedding": vector}],
    "json": lambda vector: json.dumps({"model": "m", "embedding": vector}),
    "sparse": as_sparse_text,
    "base64": lambda vector: base64.b64encode(as_bytes(vector)).decode(),
    "records of numbers": lambda vector: [
        {"i": index, "value": value} for index, value in enumerate(vector)
    ],
    "bytes": as_bytes,
}


@pytest.mark.parametrize("form", UNREADABLE_FORMS)
def test_other_columns_never_stand_in_for_unread_vectors(form):
    values = [UNREADABLE_FORMS[form](vector) for vector in X.tolist()]
    suffixes = ["parquet"] if form == "bytes" else ["parquet", "jsonl", "csv"]

    for suffix in suffixes:
        name = save(f"a.{suffix}", values)
        with pytest.raises(InputError, match="'v' looks as if it held vectors"):
            read(name)
        loaded, _ = read(name, ignore=("v",))
        assert loaded.recipe.features == ["status"]


@pytest.mark.parametrize(
    "field",
    ["From 1.5 to 2.25, then 3.5 and 4.5.", "10.0.12.7", "ab" * 32, ["red", "blue"], [{"n": 1.5}]],
)
def test_ordinary_columns_are_not_taken_for_unread_vectors(field):
    for suffix in ("parquet", "jsonl"):
        loaded, _ = read(save(f"a.{suffix}", [field] * 120))
        assert loaded.recipe.features == ["status"]


def test_a_later_row_with_two_records_is_not_half_erased(monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1000)
    values = [[{"embedding": vector}] for vector in X.tolist()]
    values[-1] *= 2
    with pytest.raises(InputError, match="several in a later one"):
        read(save("a.parquet", values))
    with pytest.raises(InputError, match="looks as if it held vectors"):
        read(save("a.jsonl", values))


def test_a_nested_concept_is_left_out_and_the_index_kept(cli, fast):
    authors = [{"gender": gender, "land": "NO"} for gender in TABLE.gender]
    pd.DataFrame({"v": list(X), "author": authors}, index=TABLE.id).to_parquet("a.parquet")
    cli("fit", fast, "--data=a.parquet", "--concept=author.gender", "--eraser=leace", "--out=e.st")

    cli("apply", "e.st", "--data=a.parquet", "--out=out.parquet")
    erased = pd.read_parquet("out.parquet")
    assert erased.author.iloc[0] == {"land": "NO"}
    assert erased.index.tolist() == TABLE.id.tolist()

    cli("apply", "e.st", "--data=a.parquet", "--out=out.parquet", "--drop=author")
    assert list(pd.read_parquet("out.parquet").columns) == ["v"]


def test_vectors_that_another_tool_added_to_an_anndata_file_can_be_named(cli, fast):
    cells = anndata.AnnData(obs=TABLE[["gender"]], obsm={"X_pca": X})
    cells.write_h5ad("before.h5ad")
    cells.obsm["X_pca_harmony"] = X[:, 1:]
    cells.write_h5ad("after.h5ad")
    flags = [fast, "--data=before.h5ad", "--concept=gender", "--erased=after.h5ad"]

    warnings = " ".join(audit_as_json(cli, *flags)["warnings"])
    assert "identical to the original ones" in warnings
    assert "--erased-obsm KEY" in warnings

    audit = audit_as_json(cli, *flags, "--erased-obsm=X_pca_harmony")
    assert audit["leakage"] < 0.5 < audit["original_leakage"]
    assert "'X_pca_harmony'?" in cli("audit", *flags, "--erased-obsm=X_harmony", status=2).stderr


def test_a_column_of_pairs_does_not_silently_displace_the_features():
    TABLE.assign(place=X[:, :2].tolist()).to_parquet("a.parquet")
    with pytest.raises(InputError, match="only 2 values in 'place', and also these columns"):
        read("a.parquet")


def test_a_request_that_failed_is_named():
    values = [*map(as_api_response, X[:-1].tolist()), None]
    with pytest.raises(InputError, match=r"record 120, .* there is no vector"):
        read(save("a.jsonl", values))
