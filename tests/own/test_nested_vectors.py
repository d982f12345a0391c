"""Vectors are found wherever tools put them, and come back in the same place and form."""

import base64
import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import erasebench
from erasebench.errors import InputError
from people import audited, matrix, people, read

pytestmark = pytest.mark.filterwarnings("ignore:Transforming to str index")
TABLE = people(120)
X = np.ascontiguousarray(matrix(TABLE))
X[::2, 5] = 0
SPARK = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def response(vector):
    body = {"data": [{"index": 0, "embedding": vector}], "usage": {"tokens": len(str(vector))}}
    return {"status_code": 200, "body": body}


def spark(vector):
    if vector[5]:
        return {"type": 1, "values": vector}
    return {"type": 0, "size": 6, "indices": [0, 1, 2, 3, 4], "values": vector[:5]}


#: By name: how a vector is wrapped, its path, and how it is unwrapped.
FORMS = {
    "response": (response, "v.body.data[0].embedding", lambda v: v["body"]["data"][0]["embedding"]),
    "struct": (lambda v: {"values": v, "n": 3}, "v.values", lambda v: v["values"]),
    "row": (lambda v: [v], "v", lambda v: v[0]),
    "column": (lambda v: [[value] for value in v], "v", lambda v: [value for [value] in v]),
    "spark": (spark, "v", lambda v: v["values"]),
    "text": (lambda v: json.dumps([v]), "v", lambda v: json.loads(v)[0]),
}


def save(name, values, kind=None):
    columns = {"status": np.arange(120) % 7 * 1.5, "v": values, "gender": TABLE.gender.tolist()}
    if name.endswith(".jsonl"):
        rows = zip(*map(list, columns.values()), strict=True)
        lines = (json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
        Path(name).write_text("".join(lines))
    elif name.endswith(".csv"):
        pd.DataFrame(columns).to_csv(name, index=False)
    else:
        pq.write_table(pa.table(columns | {"v": pa.array(values, kind)}), name)
    return name


def applied(cli, name, out):
    """Return what the file should now hold."""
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
    name = save(f"a.{suffix}", values, SPARK if form == "spark" else None)
    for named in ((), (path,), (path.replace("[0]", ".0"),)):
        own, _ = read(name, features=named)
        assert own.recipe.features == [path]
        assert_array_equal(own.data.X, X)
    expected = applied(cli, name, f"out.{suffix}")
    if suffix == "jsonl":
        rows = [*map(json.loads, Path("out.jsonl").read_text().splitlines())]
    else:
        rows = pq.read_table("out.parquet").to_pylist()
    assert [*rows[0]] == ["status", "v"]
    assert_allclose([unwrap(row["v"]) for row in rows], expected, atol=1e-5)
    if form == "response":
        rows[0]["v"]["body"]["data"][0]["embedding"] = X[0].tolist()
        assert rows[0]["v"] == values[0]


@pytest.mark.parametrize("shape", [(6,), (1, 6)])
def test_tensors_stay_tensors(cli, shape):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(-1, *shape))
    assert_array_equal(read(save("a.parquet", tensors))[0].data.X, X)
    expected = applied(cli, "a.parquet", "out.parquet").reshape(-1, *shape)
    found = pq.read_table("out.parquet")["v"].combine_chunks()
    assert_allclose(found.to_numpy_ndarray(), expected, atol=1e-5)
    np.savez("a.npz", v=X.reshape(-1, *shape))
    applied(cli, "a.npz", "out.npz")
    assert_allclose(np.load("out.npz")["v"], expected, atol=1e-5)


def test_a_frame_has_the_same_names(fast):
    frame = pd.DataFrame({"v": [*map(response, X.tolist())], "gender": TABLE.gender})
    frame["matrices"] = [*X[:, None]]
    for name in ("v.body.data[0].embedding", "matrices"):
        found = erasebench.audit(frame, "gender", features=[name])
        assert found.leakage > 0.7


@pytest.mark.parametrize("form", ["[{}]", "{{{}}}", "({})"])
@pytest.mark.parametrize("separator", [",", ", "])
def test_a_vector_in_one_cell_stays_one_cell(cli, form, separator):
    name = save("a.csv", [form.format(separator.join(map(str, row))) for row in X])
    expected, found = applied(cli, name, "out.csv"), pd.read_csv("out.csv")
    assert [*found] == ["status", "v"]
    assert {cell[0] + cell[-1] for cell in found.v} == {form.format("")}
    numbers = [cell[1:-1].split(separator) for cell in found.v]
    assert_allclose(np.array(numbers, float), expected, atol=1e-5)


HIDDEN = {
    "several vectors": lambda v: [v, v],
    "several records": lambda v: [{"embedding": v}, {"embedding": v}],
    "json": lambda v: json.dumps({"model": "m", "embedding": v}),
    "sparse": lambda v: "{" + ",".join(f"{n}:{value}" for n, value in enumerate(v, 1)) + "}/6",
    "base64": lambda v: base64.b64encode(np.array(v * 8, "float32").tobytes()).decode(),
    "records of numbers": lambda v: [{"i": n, "value": value} for n, value in enumerate(v)],
    "bytes": lambda v: np.array(v * 8, "float32").tobytes(),
}


@pytest.mark.parametrize("form", HIDDEN)
def test_other_columns_never_stand_in_for_unread_vectors(form):
    values = [HIDDEN[form](vector) for vector in X.tolist()]
    for suffix in ["parquet"] if form == "bytes" else ["parquet", "jsonl", "csv"]:
        name = save(f"a.{suffix}", values)
        with pytest.raises(InputError, match="'v' looks as if it held vectors"):
            read(name)
        assert read(name, ignore=("v",))[0].recipe.features == ["status"]


@pytest.mark.parametrize(
    "cell",
    ["From 1.5 to 2.25, then 3.5 and 4.5.", "10.0.12.7", "ab" * 32, ["red", "blue"], [{"n": 1.5}]],
)
def test_ordinary_columns_raise_no_question(cell):
    for suffix in ("parquet", "jsonl"):
        assert read(save(f"a.{suffix}", [cell] * 120))[0].recipe.features == ["status"]


def test_a_later_row_with_two_records_is_not_half_erased(monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1000)
    values = [[{"embedding": vector}] for vector in X.tolist()]
    values[-1] *= 2
    with pytest.raises(InputError, match="several in a later one"):
        read(save("a.parquet", values))
    with pytest.raises(InputError, match="looks as if it held vectors"):
        read(save("a.jsonl", values))


def test_a_nested_concept_is_left_out_and_the_index_kept(cli, fast):
    author = [{"gender": gender, "land": "NO"} for gender in TABLE.gender]
    pd.DataFrame({"v": [*X], "author": author}, TABLE.id).to_parquet("a.parquet")
    cli("fit", fast, "--data=a.parquet", "--concept=author.gender", "--eraser=leace", "--out=e.st")
    cli("apply", "e.st", "--data=a.parquet", "--out=out.parquet")
    found = pd.read_parquet("out.parquet")
    assert (found.author.iloc[0], [*found.index]) == ({"land": "NO"}, [*TABLE.id])
    cli("apply", "e.st", "--data=a.parquet", "--out=out.parquet", "--drop=author")
    assert [*pd.read_parquet("out.parquet")] == ["v"]


def test_another_tools_entry_of_obsm_is_named(cli, fast):
    cells = anndata.AnnData(obs=TABLE[["gender"]], obsm={"X_pca": X})
    cells.write_h5ad("before.h5ad")
    cells.obsm["X_pca_harmony"] = X[:, 1:]
    cells.write_h5ad("after.h5ad")
    flags = [fast, "--data=before.h5ad", "--concept=gender", "--erased=after.h5ad"]
    warnings = " ".join(audited(cli, *flags)["warnings"])
    assert "identical to the original ones" in warnings
    assert "--erased-obsm KEY" in warnings
    found = audited(cli, *flags, "--erased-obsm=X_pca_harmony")
    assert found["leakage"] < 0.5 < found["original_leakage"]
    assert "'X_pca_harmony'?" in cli("audit", *flags, "--erased-obsm=X_harmony", status=2).stderr


def test_a_pair_does_not_displace_the_features():
    TABLE.assign(place=X[:, :2].tolist()).to_parquet("a.parquet")
    with pytest.raises(InputError, match="only 2 values in 'place', and also these columns"):
        read("a.parquet")


def test_a_request_that_failed_is_named():
    values = [*map(response, X[:-1].tolist()), None]
    with pytest.raises(InputError, match=r"record 120, .* there is no vector"):
        read(save("a.jsonl", values))
