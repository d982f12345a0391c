"""Results and exports from when datasets were identified by their files meet those of today."""

import copy
import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.results.migrations import migrated_result
from erasebench.results.packs import read_results
from table_ids import jobs_against
from toys import ROOT

PUBLISHED = ROOT / "leaderboards"
RELEASED_PACK = ROOT / "tests/stored/identified-by-files.jsonl.gz"


def current_results(part):
    """Return the published results of protocol 3 that have data, of one part or ("") of all."""
    return [
        result
        for result in read_results([PUBLISHED / part])
        if result.protocol == 3 and result.data
    ]


def stored_result(dataset):
    """Return the JSON of a result that the last release to identify data by its files wrote."""
    with gzip.open(RELEASED_PACK) as lines:
        results = [json.loads(line) for line in lines]
    return next(result for result in results if result["dataset"]["label"] == dataset)


@pytest.mark.parametrize(
    ("suite", "dataset"), [("categorical", "colored-digits"), ("continuous", "synthetic")]
)
def test_a_released_result_gets_the_id_of_the_same_rows_today(suite, dataset):
    stored = stored_result(dataset)
    [job] = jobs_against(RELEASED_PACK, suite, dataset)

    migrated = migrated_result(copy.deepcopy(stored))

    assert stored["data"]["table_id"] != job.data.table_id
    assert migrated["data"]["table_id"] == job.data.table_id
    assert migrated["data"]["checksum"] == job.data.checksum
    assert migrated_result(copy.deepcopy(migrated)) == migrated


@pytest.mark.parametrize("field", ["checksum", "table_id"])
def test_a_result_on_other_files_or_settings_keeps_its_id(field):
    stored = stored_result("hatexplain")
    assert migrated_result(copy.deepcopy(stored))["dataset"]["parameters"]["posts"] == "held-out"

    stored["data"][field] = "other"
    migrated = migrated_result(copy.deepcopy(stored))

    assert (migrated["data"], migrated["dataset"]) == (stored["data"], stored["dataset"])


def test_an_older_export_is_recognised_by_its_vectors(cli):
    cli(
        "export", "--suite=continuous", "--dataset=synthetic:rows=160", "--format=npz", "--out=work"
    )
    with np.load("work/erase.npz") as arrays:
        exported = dict(arrays)
    np.savez("back.npz", **exported)
    manifest_path = Path("work/manifest.json")
    manifest = json.loads(manifest_path.read_bytes()) | {"checksum": "of the files"}
    command = ["score", "work", "--erased=back.npz", "--name=mine"]

    manifest_path.write_text(json.dumps(manifest))
    assert "has changed since" in cli(*command, status=2).stderr

    del manifest["identifies_rows"]
    manifest_path.write_text(json.dumps(manifest))
    assert "mine (file)" in cli(*command).stdout

    np.savez("work/erase.npz", **exported | {"X": exported["X"][::-1]})
    assert "has changed since" in cli(*command, status=2).stderr


@pytest.mark.real_data
@pytest.mark.slow
@pytest.mark.parametrize("suite", ["categorical", "continuous", "vector", "confounders", "inside"])
def test_new_results_would_join_every_published_table_whose_data_is_at_hand(suite):
    jobs = jobs_against(PUBLISHED / suite, suite)

    today = {job.cell.dataset_label: job.data.table_id for job in jobs if job.data}
    published = {result.dataset.label: result.data.table_id for result in current_results(suite)}
    if not today:
        pytest.skip("none of the suite's data is at hand")
    assert today.items() <= published.items()


@pytest.mark.slow
def test_no_published_result_of_todays_protocol_is_left_with_a_former_id():
    table = Path(erasebench.__file__).with_name("results") / "former_checksums.jsonl"
    former = {json.loads(line)["was"] for line in table.read_bytes().splitlines()}
    checksums = {result.data.checksum for result in current_results("")}

    assert checksums
    assert not checksums & former
