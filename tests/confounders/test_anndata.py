"""AnnData files in and out."""

import json
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import erasebench
from batches import SUITE, saved
from manual import follow

pytestmark = pytest.mark.filterwarnings("ignore:Transforming to str index")
LABELS = ["--concept=batch", "--task=cell_type"]


@pytest.fixture
def cells():
    frame = saved(rows=300).rename(columns={"kind": "cell_type"})
    frame.to_csv("cells.csv", index=False)
    obs = frame[["batch", "cell_type"]].assign(genes=np.arange(300) % 7 * 1.5).rename("c{}".format)
    X = frame.filter(like="x").to_numpy()
    counts = sparse.random(300, 5, 0.3, "csr", random_state=0)
    cells = anndata.AnnData(counts, obs, obsm={"X_pca": X, "X_umap": X[:, :2]}, uns={"note": "a"})
    cells.write_h5ad("cells.h5ad")
    return cells


def audit(cli, *flags, status=0):
    return json.loads(cli("audit", *LABELS, "--json", *flags, status=status).stdout)


def test_the_manuals_commands_keep_the_file_and_add_the_erased_vectors(cli, cells, write):
    suite = ["--suite", write("mine.yaml", SUITE)]
    _, *others = follow(cli, "docs/confounders.md", "Merge batches of cells", fit=suite).commands
    assert not any("Warning" in each.stderr for each in others)
    found, eraser = anndata.read_h5ad("corrected.h5ad"), erasebench.load("batch.safetensors")
    expected = eraser.transform(cells.obsm["X_pca"], concept=cells.obs.batch)
    assert_allclose(found.obsm["X_erased"], expected, atol=1e-6)
    assert_array_equal(found.obsm["X_pca"], cells.obsm["X_pca"])
    assert (found.X != cells.X).nnz == 0
    assert found.uns == {"note": "a"}
    pd.testing.assert_frame_equal(found.obs, anndata.read_h5ad("cells.h5ad").obs)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_it_gives_the_result_of_the_same_table(cli, cells, fast, form, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1000)
    vectors = form(cells.obsm.pop("X_pca"))
    is_frame = form is pd.DataFrame
    cells.obsm["X_scvi"] = (
        vectors.set_axis(cells.obs_names).add_prefix("z") if is_frame else vectors
    )
    cells.write_h5ad("cells.h5ad")
    found = audit(cli, fast, "--data=cells.h5ad", "--obsm=X_scvi")
    assert found["leakage"] == audit(cli, fast, "--data=cells.csv")["leakage"]
    cli("fit", *LABELS, fast, "--data=cells.h5ad", "--obsm=X_scvi", "--eraser=leace", "--out=e.st")
    for name in ("cells.h5ad", "cells.csv"):  # The eraser remembers the key.
        cli("apply", "e.st", f"--data={name}", f"--out=from-{name}.h5ad", "--drop=batch")
    first, second = (anndata.read_h5ad(f"from-cells.{e}.h5ad") for e in ("h5ad", "csv"))
    assert_allclose(first.obsm["X_erased"], second.obsm["X_erased"], atol=1e-6)
    assert [*first.obs, *second.obs] == ["cell_type", "genes", "cell_type"]
    assert [*second.obs.cell_type] == [*cells.obs.cell_type]
    if is_frame:
        cells.obsm["X_scvi"] = cells.obsm["X_scvi"].iloc[:, ::-1]
        cells.write_h5ad("cells.h5ad")
        said = cli("apply", "e.st", "--data=cells.h5ad", "--out=o.h5ad", status=2).stderr
        assert "or another order" in said


def test_a_file_that_still_holds_the_input_is_never_called_safe(cli, cells, fast):
    flags = [fast, "--data=cells.h5ad"]
    cli("fit", *LABELS, *flags, "--eraser=leace", "--drop=batch", "--out=e.st")
    cli("apply", "e.st", "--data=cells.h5ad", "--out=erased.h5ad", "--keep=X*")
    flags += ["--model=e.st", "--max-leakage=0.9"]
    found = audit(cli, *flags, "--erased=erased.h5ad", status=2)
    assert found["leakage"] < 0.5 < found["original_leakage"]
    assert "also holds .X, obsm['X_pca'], obsm['X_umap']" in found["warnings"][0]
    said = cli("apply", "e.st", "--data=erased.h5ad", "--out=again.h5ad").stderr
    assert "replaces the input's" in said
    erased = anndata.read_h5ad("erased.h5ad")
    erased.obs["batch"] = cells.obs.batch
    erased.write_h5ad("bare.h5ad")
    bare = [fast, "--data=bare.h5ad", "--obsm=X_erased", "--max-leakage=0.9"]
    assert "also holds" in audit(cli, *bare, status=2)["warnings"][0]
    cli("apply", "e.st", "--data=cells.h5ad", "--out=erased.parquet")
    assert audit(cli, *flags, "--erased=erased.parquet")["leakage"] == found["leakage"]


def test_bad_files_are_named(cli, cells, monkeypatch):
    def refusal(*flags):
        return " ".join(cli("audit", *LABELS, "--data=cells.h5ad", *flags, status=2).stderr.split())

    assert "Unknown obsm key 'X_pcs'. Did you mean 'X_pca'?" in refusal("--obsm=X_pcs")
    cells.obsm["X_scvi"] = cells.obsm.pop("X_pca")
    cells.write_h5ad("cells.h5ad")
    assert "It has X_scvi, X_umap. Name the vectors with --obsm" in refusal()
    cells.obsm.clear()
    cells.write_h5ad("cells.h5ad")
    assert "has no vectors in obsm" in refusal()
    Path("cells.h5ad").write_bytes(Path("cells.h5ad").read_bytes()[:2000])
    assert "damaged, cut short" in refusal()
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert 'pip install ".[cells]"' in refusal()
