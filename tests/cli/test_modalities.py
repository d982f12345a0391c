"""Each kind of data gets a ranking, and the overall score weighs the kinds equally.

A dataset declares its kind as its `modality`. The tests share one run of four made-up datasets:
three of words, of which `nouns` and `verbs` have the same source, and one of images. Each eraser
drops some columns. The concept is in the first column of the words, and in the second of the
images. `sheet(cli, *flags)` returns the leaderboard's CSV rows, where a rank is called `place`.
"""

import base64
import json
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.registry import Registry
from erasebench.results.packs import read_results, write_pack
from toys import ODD, ROOT, TOY_PLUGIN, column, flowed, score_rows, sheet

PLUGIN = """
import numpy as np
import erasebench

class Nouns(erasebench.Dataset):
    name = "nouns"
    modality = "words"
    source = "a dictionary"
    concepts = {"side": "categorical"}
    telling_column = 0

    def load(self):
        X = np.random.default_rng(list(self.name.encode())).normal(size=(400, 6))
        right = np.arange(400) % 2
        X[:, self.telling_column] += 2.5 * right
        return erasebench.Data(X, {"side": np.where(right, "right", "left")})

class Verbs(Nouns):
    name = "verbs"

class Names(Nouns):
    name = "names"
    source = "a phone book"

class Photos(Nouns):
    name = "photos"
    modality = "images"
    source = "an album"
    telling_column = 1

class Drop(erasebench.Eraser):
    name = "drop"
    concept_kinds = {"categorical"}

    def __init__(self, columns: str = "a"):
        self.columns = columns

    def fit(self, X, y=None, *, concept):
        return self

    def transform(self, X):
        return np.delete(X, ["abcdef".index(letter) for letter in self.columns], axis=1)

@erasebench.hookimpl
def erasebench_datasets():
    return [Nouns, Verbs, Names, Photos]

@erasebench.hookimpl
def erasebench_erasers():
    return [Drop]
"""
FOR_WORDS = "drop:columns=ac"
FOR_IMAGES = "drop:columns=b"
FOR_BOTH = "drop:columns=ab"
ERASERS = [FOR_WORDS, FOR_IMAGES, FOR_BOTH, "drop:columns=ad", "drop:columns=abc"]
SUITE = f"""
concept_kind: categorical
control: original
datasets: [nouns, verbs, names, photos]
erasers: {json.dumps(ERASERS)}
metrics: [leakage, retention]
attackers: [linear]
ranking: {{leakage: leakage, retention: retention}}
"""
# For each ranking, worked out by hand: each dataset's share, in sets of those with one source.
SHARES = {
    "(overall)": [{"nouns": 1 / 6, "verbs": 1 / 6}, {"names": 1 / 6}, {"photos": 1 / 2}],
    "(all words)": [{"nouns": 1 / 3, "verbs": 1 / 3}, {"names": 1 / 3}],
    "(all images)": [{"photos": 1}],
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Return the folder of the shared run. Its plugin is in the folder above."""
    folder = tmp_path_factory.mktemp("modalities")
    (folder / "plugin.py").write_text(PLUGIN)
    (folder / "suite.yaml").write_text(SUITE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ERASEBENCH_CACHE", str(folder / "cache"))
        erasebench.run(
            folder / "suite.yaml", plugins=[folder / "plugin.py"], out=folder / "out", jobs=0
        )
    return folder / "out"


def ranking(cli, name, *arguments):
    """Return the CSV rows of one table, by eraser."""
    return {row["eraser"]: row for row in sheet(cli, *arguments) if row["dataset"] == name}


def with_modalities(out, **modalities):
    """Write the shared results to a pack, with other modalities for the named datasets."""
    results = []
    for result in read_results([out]):
        modality = modalities.get(result.dataset.name, result.dataset.modality)
        dataset = result.dataset.model_copy(update={"modality": modality})
        results.append(result.model_copy(update={"dataset": dataset}))
    write_pack(Path("changed.jsonl.gz"), results)
    return "changed.jsonl.gz"


def stored_samples(out, dataset, eraser, metric):
    """Return a metric's value followed by its 200 bootstrap values, from the result's own file."""
    for path in out.rglob("seed-0.json"):
        result = json.loads(path.read_text())
        if (result["dataset"]["name"], result["eraser"]["label"]) == (dataset, eraser):
            [score] = [score for score in result["scores"] if score["name"] == metric]
            steps = np.frombuffer(base64.b64decode(score["draws"]["codes"]), np.int8)
            return score["value"] + score["draws"]["step"] * np.r_[0, steps]
    raise AssertionError(f"{eraser} has no result on {dataset}.")


def score_samples(out, dataset, eraser):
    """Return an eraser's score followed by its 200 bootstrap values."""
    leakage = stored_samples(out, dataset, eraser, "leakage")
    original = stored_samples(out, dataset, "original", "leakage")
    retention = stored_samples(out, dataset, eraser, "retention")
    return np.clip(1 - leakage / original, 0, 1) * np.clip(retention, 0, 1)


def by_hand(shares, samples):
    """Return the mean and the 95% margin of a quantity whose `samples` are given by dataset."""
    mean = 0
    variance = 0
    for of_one_source in shares:
        deviation = 0
        for dataset, share in of_one_source.items():
            mean += share * samples[dataset][0]
            deviation += share * samples[dataset][1:].std(ddof=1)
        variance += deviation**2
    return mean, 1.96 * np.sqrt(variance)


@pytest.mark.parametrize("name", SHARES)
def test_scores_intervals_and_ties_equal_a_computation_by_hand(out, cli, name):
    shares = SHARES[name]
    datasets = [dataset for of_one_source in shares for dataset in of_one_source]
    samples = {
        eraser: {dataset: score_samples(out, dataset, eraser) for dataset in datasets}
        for eraser in ERASERS
    }
    behind = {eraser: set() for eraser in ERASERS}
    tied = {eraser: set() for eraser in ERASERS}
    for first, second in combinations(ERASERS, 2):
        leads = {name: samples[first][name] - samples[second][name] for name in datasets}
        lead, margin = by_hand(shares, leads)
        if abs(lead) <= max(margin, 0.005):
            tied[first].add(second)
            tied[second].add(first)
        elif lead > 0:
            behind[second].add(first)
        else:
            behind[first].add(second)
    assert any(tied.values())
    assert any(behind.values())

    rows = ranking(cli, name, out)

    for eraser in ERASERS:
        row = rows[eraser]
        stated = float(row["score ↑"]), float(row["score margin"])
        assert stated == pytest.approx(by_hand(shares, samples[eraser]))
        assert set(row["tied with"].split("; ")) - {""} == tied[eraser]
        assert int(row["score place"]) == 1 + len(behind[eraser])
    means = [float(row["score ↑"]) for eraser, row in rows.items() if eraser != "original"]
    assert means == sorted(means, reverse=True)


def test_more_datasets_of_one_kind_do_not_raise_its_weight(out, cli):
    def scores(name, *datasets):
        rows = ranking(cli, name, out, *(f"--dataset={dataset}" for dataset in datasets))
        return np.array([float(rows[eraser]["score ↑"]) for eraser in ERASERS])

    on_images = scores("photos", "photos")
    for words in (["nouns"], ["nouns", "verbs"], ["nouns", "verbs", "names"]):
        on_words = np.mean([scores(dataset, dataset) for dataset in words], axis=0)
        assert scores("(overall)", *words, "photos") == pytest.approx((on_words + on_images) / 2)


def test_the_summary_weighs_its_metrics_as_it_does_the_score(out, cli):
    frame = erasebench.leaderboard(out).query("eraser == @FOR_WORDS")
    leakage = frame.groupby("modality").leakage.mean()
    assert leakage["images"] > leakage["words"] + 0.5

    summary = ranking(cli, "ranking", out, "--layout=summary")

    assert float(summary[FOR_WORDS]["leakage ↓"]) == pytest.approx(leakage.mean())


def test_the_summary_has_each_kinds_ranks_in_its_one_table(out, cli):
    shown = cli("leaderboard", out, "--layout=summary").stdout
    assert shown.count("\nMethod ") == 1
    assert re.search(r"\nMethod .* words +images\b", shown)
    assert "each kind of data weighs the same" in flowed(shown)
    assert f"First on images: {FOR_IMAGES}, " in flowed(shown)

    summary = ranking(cli, "ranking", out, "--layout=summary")
    frame = erasebench.leaderboard(out, layout="summary").set_index("eraser")
    for modality in ("words", "images"):
        key = f"score[all {modality}]"
        in_full = ranking(cli, f"(all {modality})", out)
        for eraser in ERASERS:
            for field in ("↑", "margin", "place", "worst place"):
                assert summary[eraser][f"{key} {field}"] == in_full[eraser][f"score {field}"]
            fields = [key, f"{key} margin", f"{key} place", f"{key} worst_place"]
            names = ["score ↑", "score margin", "score place", "score worst place"]
            expected = [float(in_full[eraser][name]) for name in names]
            assert frame.loc[eraser, fields].tolist() == expected


def test_a_summary_that_is_too_wide_keeps_its_notes_on_each_kind(out, cli):
    long_name = "photographs of very many different things"
    shown = cli("leaderboard", with_modalities(out, photos=long_name), "--layout=summary").stdout
    assert re.search(r"\nMethod .* Retention ↑\n", shown)
    assert f"First on {long_name}: {FOR_IMAGES}" in flowed(shown)


@pytest.mark.parametrize("output_format", ["terminal", "md", "tex", "html"])
def test_every_format_has_each_kinds_ranking_and_says_how_they_weigh(out, output_format):
    text = flowed(erasebench.leaderboard(out, format=output_format))
    assert "Kind of data: words (suite" in text
    assert "Kind of data: images (suite" in text
    assert "each kind of data weighs the same" in text
    assert "words (nouns, verbs, names); images (photos)" in text


def test_the_site_has_each_kinds_ranking(out, cli):
    cli("leaderboard", out, "--format=site", "--out=site")
    page = Path("site/rankings/suite.html").read_text("utf-8")
    assert re.findall("<h2>Kind of data: (.*?)</h2>", page) == ["words", "images"]
    assert "each kind of data weighs the same" in flowed(page)
    assert "Each kind of data weighs the same" in flowed(Path("site/index.html").read_text())


def test_a_limit_on_leakage_is_judged_within_each_kind(out, cli):
    def over(name):
        rows = ranking(cli, name, out, "--max-leakage=0.4")
        trio = (FOR_WORDS, FOR_IMAGES, FOR_BOTH)
        return {eraser for eraser in trio if rows[eraser]["no place because"] == "over"}

    assert over("(all words)") == {FOR_IMAGES}
    assert over("(all images)") == {FOR_WORDS}
    assert over("(overall)") == {FOR_WORDS, FOR_IMAGES}


def test_an_eraser_that_lacks_one_kind_is_still_ranked_on_the_other(out, cli):
    results = [
        result
        for result in read_results([out])
        if (result.dataset.name, result.eraser.label) != ("verbs", FOR_IMAGES)
    ]
    write_pack(Path("gap.jsonl.gz"), results)
    for name in ("(overall)", "(all words)"):
        assert ranking(cli, name, "gap.jsonl.gz")[FOR_IMAGES]["no place because"] == "incomplete"
    assert ranking(cli, "(all images)", "gap.jsonl.gz")[FOR_IMAGES]["score place"] == "1"


def test_a_newcomer_is_ranked_on_each_kind_and_cannot_change_the_weights(out, cli, write):
    before = column(ranking(cli, "(overall)", out).values(), "score ↑")
    write("edited.py", PLUGIN.replace('name = "verbs"', 'name = "verbs"; modality = "images"'))

    shown = cli(
        "run",
        f"--suite={out.parent / 'suite.yaml'}",
        f"--against={out}",
        "--plugin=edited.py",
        "--eraser=drop:columns=a",
    ).stdout

    assert re.search(r"drop:columns=a has rank 1.* on words, [34].* on images\.", flowed(shown))
    after = column(ranking(cli, "(overall)", out, "erasebench-out").values(), "score ↑")
    assert len(after) == len(before) + 1
    assert before.items() <= after.items()


def test_datasets_that_declare_no_kind_share_one(out, cli):
    pack = with_modalities(out, nouns="", verbs="", names="")
    for name, was in (("(overall)", "(overall)"), ("(all other data)", "(all words)")):
        scores = column(ranking(cli, name, pack).values(), "score ↑")
        assert scores == column(ranking(cli, was, out).values(), "score ↑")


def test_a_kinds_name_stays_text(out):
    pack = with_modalities(out, photos=ODD)
    page = erasebench.leaderboard(pack, format="html")
    assert "Kind of data: &lt;img src=x" in page
    assert "<img src=x" not in page
    assert r"\$a\$ \& 5\%" in erasebench.leaderboard(pack, format="tex")


def test_stored_results_without_kinds_keep_their_plain_mean(cli):
    published = read_results([ROOT / "leaderboards/continuous"])
    without_kinds = []
    for result in published:
        dataset = result.dataset.model_copy(update={"modality": "", "origin": ""})
        without_kinds.append(result.model_copy(update={"dataset": dataset}))
    write_pack(Path("old.jsonl.gz"), without_kinds)

    rows = sheet(cli, "old.jsonl.gz", "--profile=standard")

    kram = {row["dataset"]: row for row in rows if row["eraser"] == "kram"}
    assert kram.keys() == {"synthetic", "crimes", "(overall)"}
    scores = [float(row["score ↑"]) for row in kram.values()]
    margins = [float(row["score margin"]) for row in kram.values()]
    assert scores[2] == pytest.approx(np.mean(scores[:2]))
    assert margins[2] == pytest.approx(np.hypot(*margins[:2]) / 2)


def test_results_and_exports_record_the_kind(out, cli):
    assert {(row["dataset"], row["modality"]) for row in score_rows(out)} == {
        ("nouns", "words"),
        ("verbs", "words"),
        ("names", "words"),
        ("photos", "images"),
    }
    assert ranking(cli, "photos", out)[FOR_BOTH]["modality"] == "images"
    assert ranking(cli, "(all words)", out)[FOR_BOTH]["modality"] == "words"
    assert ranking(cli, "(overall)", out)[FOR_BOTH]["modality"] == ""
    cli("export", "--suite=continuous", "--dataset=synthetic:rows=100", "--out=work")
    assert json.loads(Path("work/manifest.json").read_text())["modality"] == "synthetic"


def test_list_info_and_check_show_the_kind(cli):
    assert all(offer.item.modality for offer in Registry().all("dataset"))
    assert re.search(r"\nspoken-digits +audio ", cli("list", "datasets").stdout)
    assert re.search(r"\nModality: +table\n", cli("info", "crimes").stdout)
    assert "ok dataset synthetic: modality (synthetic)" in flowed(cli("check", "synthetic").stdout)


def test_check_advises_a_kind_and_refuses_one_that_is_no_text(cli, write):
    def plugin(members):
        return write("toy.py", TOY_PLUGIN.replace('name = "blobs"', f'name = "blobs"; {members}'))

    shown = flowed(cli("check", plugin("source = licence = 'ours'")).stdout)
    assert "skipped dataset blobs: modality (none)" in shown
    assert "as in modality = 'sentences'" in shown
    shown = cli("check", plugin("modality = ['words']"), status=1).stdout
    assert "modality must be one line of text" in shown
