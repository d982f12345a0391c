"""Test reading and writing AnnData files, the format of single-cell biology.

In such a file, .X holds the raw counts, obs the columns that describe each row, and obsm named
matrices of vectors, such as X_pca. The `fast` fixture is the flag of a small suite.
"""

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
from batches import SUITE, save_batches
from manual import follow

pytestmark = pytest.mark.filterwarnings("ignore:Transforming to str index")
LABELS = ["--concept=batch", "--task=cell_type"]


@pytest.fixture
def cells():
    """Return 300 made-up single cells from three batches, saved as cells.h5ad and cells.csv."""
    frame = save_batches(rows=300).rename(columns={"kind": "cell_type"})
    frame.to_csv("cells.csv", index=False)
    obs = frame[["batch", "cell_type"]].assign(genes=np.arange(300) % 7 * 1.5).rename("c{}".format)
    X = frame.filter(like="x").to_numpy()
    counts = sparse.random(300, 5, 0.3, "csr", random_state=0)
    cells = anndata.AnnData(counts, obs, obsm={"X_pca": X, "X_umap": X[:, :2]}, uns={"note": "a"})
    cells.write_h5ad("cells.h5ad")
    return cells


def audit_batches(cli, *flags, status=0):
    """Audit the concept "batch", and return the command's JSON."""
    return json.loads(cli("audit", *LABELS, "--json", *flags, status=status).stdout)


def test_the_manuals_commands_keep_the_file_and_add_the_erased_vectors(cli, cells, write):
    suite = ["--suite", write("mine.yaml", SUITE)]

    # Run the section's commands.
    example = follow(cli, "docs/confounders.md", "Merge single-cell batches", fit=suite)

    _, *later_commands = example.commands
    assert not any("Warning" in command.stderr for command in later_commands)
    corrected = anndata.read_h5ad("corrected.h5ad")
    eraser = erasebench.load("batch.safetensors")
    expected = eraser.transform(cells.obsm["X_pca"], concept=cells.obs.batch)
    assert_allclose(corrected.obsm["X_erased"], expected, atol=1e-6)
    assert_array_equal(corrected.obsm["X_pca"], cells.obsm["X_pca"])
    assert (corrected.X != cells.X).nnz == 0
    assert corrected.uns == {"note": "a"}
    pd.testing.assert_frame_equal(corrected.obs, anndata.read_h5ad("cells.h5ad").obs)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_an_anndata_file_gives_the_same_result_as_a_csv_file(cli, cells, fast, form, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1000)
    vectors = form(cells.obsm.pop("X_pca"))
    is_frame = form is pd.DataFrame
    if is_frame:
        vectors = vectors.set_axis(cells.obs_names).add_prefix("z")
    cells.obsm["X_scvi"] = vectors
    cells.write_h5ad("cells.h5ad")

    audit = audit_batches(cli, fast, "--data=cells.h5ad", "--obsm=X_scvi")
    assert audit["leakage"] == audit_batches(cli, fast, "--data=cells.csv")["leakage"]

    cli("fit", *LABELS, fast, "--data=cells.h5ad", "--obsm=X_scvi", "--eraser=leace", "--out=e.st")
    for name in ("cells.h5ad", "cells.csv"):  # The eraser remembers the key.
        cli("apply", "e.st", f"--data={name}", f"--out=from-{name}.h5ad", "--drop=batch")
    from_h5ad = anndata.read_h5ad("from-cells.h5ad.h5ad")
    from_csv = anndata.read_h5ad("from-cells.csv.h5ad")
    assert_allclose(from_h5ad.obsm["X_erased"], from_csv.obsm["X_erased"], atol=1e-6)
    assert list(from_h5ad.obs.columns) == ["cell_type", "genes"]
    assert list(from_csv.obs.columns) == ["cell_type"]
    assert list(from_csv.obs.cell_type) == list(cells.obs.cell_type)

    if is_frame:
        # A frame names its columns, so a change of their order can be noticed.
        cells.obsm["X_scvi"] = cells.obsm["X_scvi"].iloc[:, ::-1]
        cells.write_h5ad("cells.h5ad")
        stderr = cli("apply", "e.st", "--data=cells.h5ad", "--out=o.h5ad", status=2).stderr
        assert "or another order" in stderr


def test_a_file_that_still_holds_the_input_is_never_called_safe(cli, cells, fast):
    flags = [fast, "--data=cells.h5ad"]
    cli("fit", *LABELS, *flags, "--eraser=leace", "--drop=batch", "--out=e.st")
    cli("apply", "e.st", "--data=cells.h5ad", "--out=erased.h5ad", "--keep=X*")
    flags += ["--model=e.st", "--max-leakage=0.9"]

    # Exit status 2 means "cannot tell", though the erased vectors themselves are within the limit.
    audit = audit_batches(cli, *flags, "--erased=erased.h5ad", status=2)
    assert audit["leakage"] < 0.5 < audit["original_leakage"]
    assert "also holds .X, obsm['X_pca'], obsm['X_umap']" in audit["warnings"][0]

    stderr = cli("apply", "e.st", "--data=erased.h5ad", "--out=again.h5ad").stderr
    assert "replaces the input's" in stderr

    # The same holds if the erased file is audited by itself.
    erased = anndata.read_h5ad("erased.h5ad")
    erased.obs["batch"] = cells.obs.batch
    erased.write_h5ad("bare.h5ad")
    bare = [fast, "--data=bare.h5ad", "--obsm=X_erased", "--max-leakage=0.9"]
    assert "also holds" in audit_batches(cli, *bare, status=2)["warnings"][0]

    # A Parquet file holds none of the input's vectors, and passes.
    cli("apply", "e.st", "--data=cells.h5ad", "--out=erased.parquet")
    assert audit_batches(cli, *flags, "--erased=erased.parquet")["leakage"] == audit["leakage"]


def test_bad_files_are_named(cli, cells, monkeypatch):
    def refusal(*flags):
        """Audit cells.h5ad, expect it to be refused, and return the message on one line."""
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

    monkeypatch.setitem(sys.modules, "anndata", None)  # This makes its import fail.
    assert 'pip install ".[cells]"' in refusal()
