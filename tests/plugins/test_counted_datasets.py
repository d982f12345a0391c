"""Every dataset that counts for a built-in suite's overall rank is public and large enough.

It is public if a stranger gets the same rows by `data fetch`. It is large enough if, where the
audit ranks it, its noise floor in the `standard` profile is under 0.15. Each rule is also tried on
datasets that break it.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from erasebench.planning.suite import PROFILES, read_suite
from erasebench.protocol.split import split_rows
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR
from erasebench.registry import Registry
from erasebench_plugins.audit.answers import Answer
from erasebench_plugins.audit.attacks import ATTACKS
from erasebench_plugins.audit.attempts import score_answer, with_noise_floor
from erasebench_plugins.datasets.loading.records import Embeddings, EncodedDataset, RecordDataset
from manual import table_in
from planned import planned
from toys import ROOT, score_rows

SUITES = {
    path.stem: read_suite(path)
    for path in sorted(ROOT.glob("plugins/erasebench_plugins/suites/*.yaml"))
}
# GitHub packs this archive anew for each download, so its address must name a commit instead.
FILES_WITHOUT_CHECKSUM = {"spoken-digits/free-spoken-digit-dataset.tar.gz"}
# These notes say that a profile took fewer rows than the file has, which it does for everyone.
SAMPLED_BY_RULE = re.compile(r"SAMPLE: ([\d,]+ rows drawn from|the first [\d,]+ of)")


def counted(suite):
    """Return the names of the datasets that can count in any of a suite's profiles."""
    names = set()
    for profile in PROFILES:
        names.update(suite.counted_datasets(profile, suite.profile(profile).everyone_on))
    return sorted(names)


COUNTED = [(name, dataset) for name, suite in SUITES.items() for dataset in counted(suite)]
RANKED_BY_THE_AUDIT = [pair for pair in COUNTED if not SUITES[pair[0]].ranking.product]


def dataset_class(name):
    return Registry().get("dataset", name).item


def obstacles_to_fetching(name):
    """Return why `data fetch` may give a stranger other files than ours, by the files' paths."""
    obstacles = {}
    for file in dataset_class(name).files:
        names_a_commit = re.search("/[0-9a-f]{40}[/.]", file.url)
        if file.manual or not file.url.startswith(("https://", "http://")):
            obstacles[file.path] = "no download"
        elif not (file.sha256 or (file.path in FILES_WITHOUT_CHECKSUM and names_a_commit)):
            obstacles[file.path] = "no checksum"
    return obstacles


def never_run_whole():
    """Return the datasets whose loaders, by the manual's marks, have not run on the real rows."""
    names = " ".join(row[0] for row in table_in("docs/datasets.md", "Name"))
    return set(re.findall("`([^`]+)` [†‡]", names))


def skip_without_files(name):
    try:
        for file in dataset_class(name).files:
            if not file.optional:
                file.get()
    except erasebench.Unavailable as error:
        pytest.skip(str(error))


def load_labels(suite, name):
    """Return a cell of the `standard` profile, and its data.

    The rows, labels, groups and splits are the real ones. Texts get zeros for vectors, so that no
    encoder runs.
    """
    skip_without_files(name)
    cell = planned(suite, profile="standard", datasets=name, erasers="original")[0]
    dataset = cell.dataset.make()
    if isinstance(dataset, EncodedDataset):
        dataset._embed = lambda inputs: Embeddings(np.zeros((len(inputs), 1), np.float32))
    try:
        return cell, dataset.load()
    except erasebench.Unavailable as error:  # An extra is not installed.
        pytest.skip(str(error))


def private_sample_notes(data):
    """Return the notes which say that the file itself is a sample."""
    return [note for note in data.notes if "SAMPLE" in note and not SAMPLED_BY_RULE.match(note)]


def quick_noise_floor(cell, data):
    """Return the audit's noise floor on the cell's test rows, for made-up attackers.

    Training the real ones takes minutes. There is a made-up one for each of the audit's attacks.
    It is right about half of the groups of rows, and guesses a random row's label for the others.
    """
    concept = data.concepts[cell.concept]
    name = cell.dataset.cls.name
    test = split_rows(data, concept, name, cell.seed, cell.settings.max_rows).test
    truth = concept.values[test]
    groups = None if data.groups is None else data.groups[test]
    _, group_of_row = np.unique(test if groups is None else groups, return_inverse=True)
    rng = np.random.default_rng(0)
    attempts = []
    for _ in range(sum(map(len, ATTACKS.values()))):
        is_right = rng.integers(2, size=len(test))[group_of_row]
        random_rows = rng.permutation(len(test))[group_of_row]
        answer = Answer(truth[np.where(is_right, np.arange(len(test)), random_rows)])
        attempts += score_answer(
            answer, truth, truth[:0], source="made up", n_training_rows=0, is_linear=False
        )
    return with_noise_floor(attempts, groups, seed=0).noise_floor


def measured_noise_floor(cli, suite, name):
    """Run the audit on the untouched vectors, and return its noise floor."""
    skip_without_files(name)
    flags = ["--profile=standard", "--seeds=1", "--eraser=original", "--metric=leakage"]
    cli("run", f"--suite={suite}", f"--dataset={name}", *flags)
    return max(float(row["floor"]) for row in score_rows() if row["metric"] == "leakage")


@pytest.mark.parametrize("suite", SUITES)
def test_each_suite_declares_what_counts_in_every_profile(suite):
    assert {offer.name for offer in Registry().all("suite") if offer.built_in} == set(SUITES)
    assert SUITES[suite].ranked_on
    for profile in SUITES[suite].profiles:
        # With no data at hand, this is the plan of someone who has just installed erasebench.
        cells = [cell for cell in planned(suite, profile=profile) if not cell.is_finder]
        assert cells[0].settings.ranking.datasets, profile


@pytest.mark.parametrize("suite", ["categorical", "continuous", "vector"])
def test_the_quick_profile_gives_an_overall_rank_without_a_large_download(suite):
    cells = planned(suite)
    [name] = cells[0].settings.ranking.datasets
    assert not dataset_class(name).files
    erasers_there = {cell.method.label for cell in cells if cell.dataset.label == name}
    assert erasers_there == {cell.method.label for cell in cells}


def test_a_stranger_can_fetch_every_counted_dataset():
    names = {name for _, name in COUNTED}
    assert not {name: obstacles_to_fetching(name) for name in names if obstacles_to_fetching(name)}
    assert not names & never_run_whole()


def test_private_and_untried_datasets_would_be_refused():
    assert set(obstacles_to_fetching("bios").values()) == {"no checksum"}
    assert set(obstacles_to_fetching("celeba").values()) == {"no download"}
    assert {"glove", "jigsaw", "jigsaw-gender"} <= never_run_whole()


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("suite", "name"),
    # The datasets inside a model cannot be loaded without running it.
    [pair for pair in COUNTED if issubclass(dataset_class(pair[1]), RecordDataset)],
)
def test_a_counted_dataset_is_no_private_sample_and_has_enough_test_rows(suite, name):
    cell, data = load_labels(suite, name)
    assert not private_sample_notes(data)
    if (suite, name) in RANKED_BY_THE_AUDIT:
        assert quick_noise_floor(cell, data) < HIGHEST_USEFUL_FLOOR


@pytest.mark.real_data
def test_too_few_test_rows_would_be_refused():
    assert quick_noise_floor(*load_labels("categorical", "dialect-tweets")) > HIGHEST_USEFUL_FLOOR


def test_a_sample_of_the_publishers_file_would_be_refused():
    path = Path("cache", dataset_class("bios").files[0].path)
    path.parent.mkdir(parents=True)
    rows = np.arange(40)
    columns = {"hard_text": rows.astype(str), "profession": rows % 28, "gender": rows % 2}
    pd.DataFrame(columns).to_parquet(path)
    _, data = load_labels("categorical", "bios")
    assert private_sample_notes(data)


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize(("suite", "name"), RANKED_BY_THE_AUDIT)
def test_the_real_attackers_noise_floor_is_under_the_limit(cli, suite, name):
    floor = measured_noise_floor(cli, suite, name)
    assert floor < HIGHEST_USEFUL_FLOOR
    assert quick_noise_floor(*load_labels(suite, name)) == pytest.approx(floor, abs=0.025)
