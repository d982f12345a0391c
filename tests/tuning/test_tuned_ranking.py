"""Test `run --tuned`, and what `--against`, `submit` and `fit` do with a tuned ranking.

Only column 0 of the dataset `blobs` holds the concept. The eraser "blur" adds a little noise to
that column, or much to all, which hides more and scores less. "drop" removes the first `count`
columns, and "fixed" has nothing to tune. `fits()` lists the fits so far, by the eraser's name.
"""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.protocol.split import split_rows
from erasebench.registry import Registry
from erasebench.results.packs import read_results, write_pack
from erasebench.results.result import Result
from erasebench.results.searches import SearchRecord, SearchRules, TrialRecord, read_searches
from toys import ROOT, TOY_PLUGIN, column, eraser_plugin, fits, flowed, sheet, values

TRIALS = 6
SUITE = f"""
name: toy
concept_kind: categorical
control: original
datasets: [blobs, "blobs:shift=3.0", "blobs:shift=9.0"]
ranked_on: ["blobs:shift=3.0"]
erasers: [random, leace, inlp]
metrics: [leakage, retention, rank]
attackers: [linear]
ranking: {{leakage: leakage, retention: retention, budget: 0.3}}
tuned_ranking: {{trials: {TRIALS}, rows: 600, without: [leace, inlp]}}
profiles: {{standard: {{seeds: 2}}}}
"""
DATASET = "blobs:shift=3.0"
BLUR = """search_space = {"noise": (1.0, 40.0, "log")}
    def __init__(self, noise: float = 0.1):
        self.noise = noise"""
ADD_NOISE = [
    "shares = [1, 0, 0, 0, 0, 0] if self.noise < 5 else [1, 1, 1, 1, 1, 1]",
    "return X + self.noise * np.sin(1e3 * X[:, [1, 2, 3, 4, 5, 0]]) * shares",
]
DROP = """search_space = {"count": (0, 3)}
    def __init__(self, count: int = 3):
        self.count = count"""
TOY = ["--suite=s.yaml", "--plugin=toy.py"]
SEARCHES = Path("erasebench-out/searches.jsonl")
FORGED = Path("forged.jsonl.gz")


@pytest.fixture(autouse=True)
def plugins(write):
    """Write the suite, its dataset and the three erasers."""
    write("s.yaml", SUITE)
    write("toy.py", TOY_PLUGIN.replace("rows: int = 200", "rows: int = 800"))
    write("blur.py", eraser_plugin("blur", members=BLUR, transform=ADD_NOISE))
    write("drop.py", eraser_plugin("drop", members=DROP, transform="return X[:, self.count :]"))
    write("fixed.py", eraser_plugin("fixed", transform="return X[:, 2:]"))


@pytest.fixture
def published(cli):
    """Publish a tuned ranking of "blur" and "fixed" in the folder boards, and return its path."""
    cli("run", *TOY, "--tuned", "--plugin=blur.py", "--plugin=fixed.py", "--out=ours")
    write_pack(Path("boards/toy/results.jsonl.gz"), read_results([Path("ours")]))
    shutil.copy("ours/searches.jsonl", "boards/toy")
    Path("fits.log").unlink()
    return Path("boards")


@pytest.fixture
def shipped(published, monkeypatch):
    """Let the searches in the folder boards stand for those that come with erasebench."""
    for module in ("equal_searches", "published"):
        monkeypatch.setattr(
            f"erasebench.workflows.tune.{module}.published_files",
            lambda name: sorted(published.glob(f"*/{name}")),
        )


def submit(cli, results, status=0):
    """Submit results of "drop" to the folder boards, and return the output on one line."""
    flags = ["--into=boards", "--plugin=toy.py", "--plugin=drop.py"]
    return flowed(cli("submit", results, *flags, status=status).output)


def forge(results, old, new):
    """Write the results as the pack `FORGED`, with a passage of their JSON replaced."""
    texts = [result.model_dump_json().replace(old, new) for result in results]
    FORGED.unlink(missing_ok=True)
    write_pack(FORGED, [Result.model_validate_json(text) for text in texts])


def search_with(*trials):
    """Return a search under a budget of 0.1. Each trial is a leakage, a margin and a retention."""
    records = [
        TrialRecord(parameters={"n": n}, score=0, leakage=leakage, margin=margin, retention=kept)
        for n, (leakage, margin, kept) in enumerate(trials)
    ]
    rules = SearchRules(trials=2, rows=1, profile="standard", protocol=3, budget=0.1)
    return SearchRecord(
        suite="s", dataset="d", eraser="e", key="", rules=rules, space={}, trials=records
    )


def test_each_eraser_has_one_row_with_its_best_trial_and_its_defaults_beside_it(cli):
    erasers = ["--plugin=blur.py", "--plugin=drop.py", "--plugin=fixed.py"]
    output = flowed(cli("run", *TOY, "--tuned", *erasers).output)

    assert output.index("Searches to do: 2, of 6 trials each") < output.index("Trial 1 of 6")
    searches = {search.eraser: search for search in read_searches([SEARCHES])}
    assert {name: len(search.trials) for name, search in searches.items()} == {
        "blur": TRIALS,
        "drop": TRIALS,
    }
    assert searches["drop"].best.parameters == {"count": 1}

    scores = values()
    assert {dataset for dataset, *_ in scores} == {DATASET}  # Only this one counts.
    assert scores[DATASET, "drop (tuned)", 1, "rank"] == 5
    assert [seed for _, eraser, seed, _ in scores if eraser == "drop"] == [0, 0]

    rows = [row for row in sheet(cli, "--details") if row["dataset"] == DATASET]
    at_defaults = column(rows, "score at defaults ↑")
    assert at_defaults.keys() == {"original", "random", "fixed", "blur (tuned)", "drop (tuned)"}
    leakage_left = scores[DATASET, "drop", 0, "leakage"] / scores[DATASET, "original", 0, "leakage"]
    expected = (1 - max(leakage_left, 0)) * scores[DATASET, "drop", 0, "retention"]
    assert float(at_defaults["drop (tuned)"]) == pytest.approx(expected, abs=1e-3)
    assert at_defaults["fixed"] == ""


def test_one_search_serves_both_rankings(cli, published):
    [search] = read_searches([published / "toy/searches.jsonl"])
    assert search.best.leakage > 0.3 > search.best_within_budget.leakage

    scores = values("ours")
    kept = [scores[DATASET, "blur (tuned) for leakage 0.3", seed, "retention"] for seed in (0, 1)]
    best_kept = [scores[DATASET, "blur (tuned)", seed, "retention"] for seed in (0, 1)]
    for limit, expected in [(0.3, kept), (search.best.leakage - 0.01, kept), (1, best_kept)]:
        rows = sheet(cli, "ours", f"--max-leakage={limit}", "--details")
        shown = column([row for row in rows if row["dataset"] == DATASET], "retention ↑")
        assert float(shown["blur (tuned)"]) == pytest.approx(np.mean(expected), abs=1e-3)
    report = Path("ours/report-toy.md").read_text("utf-8")
    second_ranking = report[report.index("most kept at leakage up to 0.3") :]
    row = next(line for line in second_ranking.splitlines() if line.startswith("| blur"))
    assert f"{np.mean(kept):.2f}" in row


@pytest.mark.parametrize(
    ("trials", "chosen"),
    [
        pytest.param([(0.02, 0.1, 0.3), (0.04, 0.1, 0.4), (0.09, 0.1, 0.9)], 1, id="with room"),
        pytest.param([(0.09, 0.1, 0.9), (0.07, 0.1, 0.4), (0.5, 0.1, 1.0)], 1, id="least leakage"),
        pytest.param([(0.11, 0.0, 0.9)], None, id="none within"),
    ],
)
def test_the_setting_for_the_budget_leaves_room_for_chance(trials, chosen):
    trial = search_with(*trials).best_within_budget

    assert (trial.parameters["n"] if trial else None) == chosen


def test_a_search_sees_a_sample_of_the_rows_and_no_test_row(cli, write):
    # The eraser logs column 1, whose values identify the rows. Its first trial runs first.
    log = "print(*X[:, 1], file=open(f'seen-{self.fitted_}.txt', 'a'), flush=True); return X"
    write(
        "drop.py", eraser_plugin("drop", members=DROP, fit="self.fitted_ = len(X)", transform=log)
    )
    cli("run", *TOY, "--tuned", "--plugin=drop.py", "--seeds=1")

    data = Registry([Path("toy.py")]).get("dataset", "blobs").item(shift=3.0).load()
    test_rows = split_rows(data, data.concepts["side"], "blobs", 0).test
    in_search, in_ranking = sorted(Path().glob("seen-*.txt"))
    seen = set(map(float, in_search.read_text().split()))
    assert in_ranking.name == "seen-400.txt"
    assert len(seen) == 450  # The train and validation rows of 600.
    assert seen.isdisjoint(data.X[test_rows, 1])


def test_no_setting_is_fitted_twice_and_an_edit_starts_a_new_search(cli, write):
    cli("run", *TOY, "--tuned", "--plugin=drop.py")
    [search] = read_searches([SEARCHES])
    tried = {trial.parameters.get("count", 3) for trial in search.trials}
    assert search.best == search.best_within_budget
    assert len(fits()) == len(tried) + 2 + 1  # Two seeds at the best setting, one at the defaults.

    shutil.rmtree("erasebench-out/tuning")
    before = len(fits())
    assert "Searches to do" not in cli("run", *TOY, "--tuned", "--plugin=drop.py").output
    assert len(fits()) == before

    write("drop.py", eraser_plugin("drop", members=DROP, transform="return -X[:, self.count :]"))
    planned = cli("run", *TOY, "--tuned", "--plugin=drop.py", "--dry-run")
    assert "Searches to do: 1" in flowed(planned.stderr)
    assert f"drop on {DATASET}, seed 0: to search first" in planned.stdout
    assert len(fits()) == before


def test_the_forecast_names_the_data_that_it_leaves_out(cli):
    flags = ["--tuned", "--plugin=drop.py", "--dry-run"]

    at_hand = flowed(cli("run", *TOY, *flags).stderr)
    absent = flowed(cli("run", "--suite=continuous", "--dataset=adult-age", *flags).stderr)

    assert "not at hand" not in at_hand
    assert "That leaves out the data not at hand: adult-age." in absent


def test_a_published_search_is_reused_by_run_and_by_fit(cli, shipped):
    cli("run", *TOY, "--tuned", "--plugin=blur.py", "--seeds=1")
    assert fits() == ["blur"] * 3  # Its three settings, and no trial.

    [search] = read_searches([Path("ours/searches.jsonl")])
    data = Registry([Path("toy.py")]).get("dataset", "blobs").item().load()
    options = {"suite": "s.yaml", "plugins": ["blur.py"], "eraser": "blur"}
    eraser = erasebench.fit(data.X, data.concepts["side"].values, tuned_on=DATASET, **options)
    assert eraser.get_params() == search.best.parameters
    with pytest.raises(erasebench.InputError, match=DATASET):
        erasebench.fit(data.X, data.concepts["side"].values, tuned_on="blobs:shift=3", **options)


def test_a_newcomer_gets_the_rivals_search_and_can_be_submitted(cli, write, published):
    write("s.yaml", SUITE.replace(f"trials: {TRIALS}", "trials: 50"))
    output = flowed(cli("run", *TOY, "--against=boards", "--plugin=drop.py").output)

    assert "Searches to do: 1, of 6 trials each" in output
    assert "drop (tuned) ◄" in output
    assert set(fits()) == {"drop"}

    before = (published / "toy/results.jsonl.gz").read_bytes()
    output = submit(cli, "erasebench-out")
    assert f"drop (tuned) on {DATASET}" in output
    assert "The best trial of its search" in output
    assert (published / "toy/results.jsonl.gz").read_bytes() == before
    submitted = read_results([published / "toy/eraser-drop.jsonl.gz"])
    assert Counter(result.eraser.label for result in submitted) == {
        "drop (tuned)": 2,
        "drop (tuned) for leakage 0.3": 2,
        "drop": 1,
    }


def test_submit_refuses_every_other_way_of_tuning(cli, write, published):
    cli(
        "run", *TOY, "--profile=standard", f"--dataset={DATASET}", "--plugin=drop.py", "--out=plain"
    )
    assert "had no search" in submit(cli, "plain", status=2)

    write("s.yaml", SUITE.replace(f"trials: {TRIALS}", "trials: 7"))
    cli("run", *TOY, "--tuned", "--plugin=drop.py")
    assert "had another search" in submit(cli, "erasebench-out", status=2)

    cli("run", *TOY, "--against=boards", "--plugin=drop.py")
    honest = [
        result for result in read_results([Path("erasebench-out")]) if result.eraser.name == "drop"
    ]
    search = next(result.eraser.search for result in honest if result.eraser.search)

    forge(honest, '"parameters":{"count":1},"version"', '"parameters":{"count":2},"version"')
    assert "did not run at the setting" in submit(cli, FORGED, status=2)

    forge(honest, f'"retention":{search.best.retention}', '"retention":0.5')
    assert "other scores than its search recorded" in submit(cli, FORGED, status=1)

    write_pack(Path("partial.jsonl.gz"), [result for result in honest if result.eraser.search])
    assert "default parameters too" in submit(cli, "partial.jsonl.gz", status=2)
    assert not list(published.glob("toy/eraser-*"))


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--suite=inside"], "has no tuned ranking"),
        (["--suite=continuous", "--profile=paper"], "paper profile"),
        ([*TOY, "--metric=rank"], "Leave out --metric"),
        ([*TOY, "--plugin=drop.py", "--shard=1/2"], "Shards cannot share a search"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_any_fit(cli, flags, complaint):
    assert complaint in flowed(cli("run", "--tuned", *flags, status=2).stderr)
    assert not fits()


def test_a_stored_file_of_searches_still_opens():
    [search] = read_searches([ROOT / "tests/stored/v1-searches.jsonl"])

    assert search.best.parameters == {"count": 1}
    assert search.rules.trials == len(search.trials) == TRIALS
