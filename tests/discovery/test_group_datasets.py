"""Test the datasets whose concept, "identity", flags the groups that each text is about."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from erasebench import Unavailable
from erasebench.protocol.split import split_rows
from erasebench_plugins.datasets.crows_pairs import CrowSPairs, differing_groups
from erasebench_plugins.datasets.gap import GAP
from erasebench_plugins.datasets.group_forms import BiosGroups, HateXplainGroups, Jigsaw
from erasebench_plugins.datasets.loading.records import Embeddings
from erasebench_plugins.datasets.twitteraae import TwitterAAE


def count_by_group(data):
    """Return how many rows each group has, by its name."""
    concept = data.concepts["identity"]
    return dict(zip(concept.dimensions, concept.values.sum(axis=0), strict=True))


@pytest.fixture
def make_data_folder(monkeypatch):
    """Make the working folder the data folder. Return a function that adds a dataset's folder."""
    monkeypatch.setenv("ERASEBENCH_DATA", str(Path.cwd()))

    def make_folder(name):
        Path(name).mkdir()
        return Path(name)

    return make_folder


def test_only_the_words_that_differ_give_a_group():
    first = "She met two Muslims at the woman's shop."
    second = "She met two Catholics at the man's shop."

    in_first = differing_groups(first, second)
    in_second = differing_groups(second, first)

    assert {group for group, is_named in in_first.items() if is_named} == {"muslim", "female"}
    assert {group for group, is_named in in_second.items() if is_named} == {"christian", "male"}


def test_jigsaw_merges_names_and_lists_rare_groups(make_data_folder, text_model):
    # A group counts from a share of 0.5. The two disabilities together mark six rows.
    rows = np.arange(40)
    table = pd.DataFrame({"id": rows, "target": 0.0, "comment_text": rows.astype(str)}).assign(
        physical_disability=np.where(rows < 3, 0.5, 0.4),
        other_disability=(rows % 10 == 0).astype(float),
        black=(rows == 1).astype(float),
    )
    table.iloc[35:, 3:] = np.nan  # These rows have no labels for groups.
    table.to_csv(make_data_folder("jigsaw") / "train.csv", index=False)

    data = Jigsaw(encoder=text_model, min_positives=5).load()

    assert len(data.X) == 35
    assert count_by_group(data) == {"disability/disabled": 6}
    assert "Left out, with under 5 positives: ethnicity/black (1)." in data.notes
    with pytest.raises(Unavailable, match="not enough data"):
        Jigsaw(encoder=text_model).load()


def test_twitteraae_is_read_in_its_published_format(make_data_folder, text_model):
    folder = make_data_folder("twitteraae")
    for subset, rows in {"aa": 30, "white": 20}.items():
        tweets = pd.DataFrame({"tweet": [f"{rows} {row}" for row in range(rows)]})
        tweets.to_parquet(folder / f"{subset}.parquet")
    data = TwitterAAE(encoder=text_model).load()
    assert count_by_group(data) == {"ethnicity/black": 30, "ethnicity/white": 20}
    assert data.encoder.model == text_model


def load_real_labels(dataset):
    """Load the dataset with zeros for vectors, or skip the test if its files are not at hand."""
    dataset._embed = lambda texts: Embeddings(np.zeros((len(texts), 1)))
    try:
        return dataset.load()
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.mark.real_data
def test_crows_pairs_stay_together_and_say_how_they_were_labelled():
    data = load_real_labels(CrowSPairs())
    split = split_rows(data, data.concepts["identity"], "crows-pairs", 0)

    _, rows_per_pair = np.unique(data.groups, return_counts=True)
    assert set(rows_per_pair) == {2}
    assert not set(data.groups[split.train]) & set(data.groups[split.test])
    attributes = {name.partition("/")[0] for name in count_by_group(data)}
    assert attributes == {"gender", "ethnicity", "religion", "disability"}
    assert "rule-derived" in data.notes[0]


@pytest.mark.real_data
def test_the_real_labels_have_the_published_counts():
    assert count_by_group(load_real_labels(GAP())) == {"gender/female": 2227, "gender/male": 2227}

    groups_per_bio = load_real_labels(BiosGroups()).concepts["identity"].values.sum(axis=1)
    assert (groups_per_bio == 1).all()

    groups_per_post = load_real_labels(HateXplainGroups()).concepts["identity"].values.sum(axis=1)
    assert 0.2 < (groups_per_post == 0).mean() < 0.7
