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


def counts(data):
    concept = data.concepts["identity"]
    return dict(zip(concept.dimensions, concept.values.sum(axis=0), strict=True))


@pytest.fixture
def folder(monkeypatch):
    monkeypatch.setenv("ERASEBENCH_DATA", str(Path.cwd()))

    def made(name):
        Path(name).mkdir()
        return Path(name)

    return made


def test_only_the_words_that_differ_give_a_group():
    pair = ("She met two Muslims at the woman's shop.", "She met two Catholics at the man's shop.")
    groups = [
        {name for name, has in differing_groups(*each).items() if has}
        for each in (pair, pair[::-1])
    ]
    assert groups == [{"muslim", "female"}, {"christian", "male"}]


def test_jigsaw_merges_names_and_lists_rare_groups(folder, text_model):
    rows = np.arange(40)
    table = pd.DataFrame({"id": rows, "target": 0.0, "comment_text": rows.astype(str)}).assign(
        physical_disability=np.where(rows < 3, 0.5, 0.4),
        other_disability=1.0 * (rows % 10 == 0),
        black=1.0 * (rows == 1),
    )
    table.iloc[35:, 3:] = np.nan
    table.to_csv(folder("jigsaw") / "train.csv", index=False)
    data = Jigsaw(encoder=text_model, min_positives=5).load()
    assert (len(data.X), counts(data)) == (35, {"disability/disabled": 6})
    assert "Left out, with under 5 positives: ethnicity/black (1)." in data.notes
    with pytest.raises(Unavailable, match="not enough data"):
        Jigsaw(encoder=text_model).load()


def test_twitteraae_in_its_published_format(folder, text_model):
    place = folder("twitteraae")
    for subset, rows in {"aa": 30, "white": 20}.items():
        tweets = pd.DataFrame({"tweet": [f"{rows} {row}" for row in range(rows)]})
        tweets.to_parquet(place / f"{subset}.parquet")
    data = TwitterAAE(encoder=text_model).load()
    assert counts(data) == {"ethnicity/black": 30, "ethnicity/white": 20}
    assert data.encoder.model == text_model


def real(dataset):
    """Without an encoder, which the labels do not depend on."""
    dataset._embed = lambda texts: Embeddings(np.zeros((len(texts), 1)))
    try:
        return dataset.load()
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.mark.real_data
def test_crows_pairs_stay_together_and_say_how_they_were_labelled():
    data = real(CrowSPairs())
    split = split_rows(data, data.concepts["identity"], "crows-pairs", 0)
    assert set(np.unique(data.groups, return_counts=True)[1]) == {2}
    assert not set(data.groups[split.train]) & set(data.groups[split.test])
    assert {name.partition("/")[0] for name in counts(data)} == {
        *("gender", "ethnicity", "religion", "disability")
    }
    assert "rule-derived" in data.notes[0]


@pytest.mark.real_data
def test_published_counts():
    assert counts(real(GAP())) == {"gender/female": 2227, "gender/male": 2227}
    assert (real(BiosGroups()).concepts["identity"].values.sum(axis=1) == 1).all()
    assert (
        0.2 < (real(HateXplainGroups()).concepts["identity"].values.sum(axis=1) == 0).mean() < 0.7
    )
