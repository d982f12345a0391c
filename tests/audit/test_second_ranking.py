"""Test the ranking of who keeps most within a suite's leakage budget, on results that are made up.

The budget is 0.1 throughout. `second(cli)` reads that ranking from CSV, where a rank is a "place".
"""

from pathlib import Path

import pytest

import erasebench
from erasebench.results.packs import read_results
from erasebench.results.protocols import PROTOCOL
from erasebench.workflows.publication import with_current_budgets
from made_up import MODALITIES, store
from site_text import page_in_site
from toys import ODD, TOY_SUITE, flowed, sheet

LINE = "Most kept at leakage up to 0.1: "


def second_rows(cli, subject="nouns", flags=()):
    """Return the CSV rows of one table of the second ranking, by eraser."""
    rows = sheet(cli, *flags)
    return {
        row["eraser"]: row for row in rows if row["dataset"] == f"{subject} at leakage up to 0.1"
    }


def second(cli, subject="nouns", flags=()):
    """Return each shown eraser's rank, such as "2" or "1-3" for a tie, or "" if it has none."""
    return {
        eraser: "-".join(dict.fromkeys([row["score place"], row["score worst place"]]))
        for eraser, row in second_rows(cli, subject, flags).items()
    }


def printed(cli, *flags):
    """Return what `leaderboard` prints, on one line."""
    return flowed(cli("leaderboard", *flags).stdout)


def test_retention_ranks_the_erasers_within_the_budget_whatever_their_score(cli):
    store("original", 0.8, 1)
    store("best-score", 0.11, 0.95)
    store("at-the-limit", 0.1, 0.5)
    store("tighter", 0.0, 0.47)  # Its score is the higher of these two.

    rows = second_rows(cli)

    assert second(cli) == {"original": "", "at-the-limit": "1", "tighter": "2"}
    assert float(rows["at-the-limit"]["mean retention ↑"]) == pytest.approx(0.5)
    assert "in one class or range: best-score." in rows["tighter"]["notes"]
    first = [row["eraser"] for row in sheet(cli) if row["dataset"] == "nouns"]
    assert first == ["original", "best-score", "tighter", "at-the-limit"]


def test_erasers_tie_where_the_intervals_of_their_retention_cannot_part_them(cli):
    store("original", 0.8, 1)
    store("a", 0.05, 0.52, error=0.02)
    store("b", 0.05, 0.50, error=0.02)
    store("c", 0.05, 0.30, error=0.02)

    assert second(cli) == {"original": "", "a": "1-2", "b": "1-2", "c": "3"}
    margin = float(second_rows(cli)["a"]["mean retention margin"])
    assert margin == pytest.approx(1.96 * 0.02, rel=0.15)
    summary = printed(cli, "--layout=summary")
    assert f"{LINE}a (retention 0.52; measured, not proven), tied with b." in summary


@pytest.mark.parametrize("kind", ["class", "range"])
def test_a_part_that_clearly_leaks_more_disqualifies_and_a_lucky_one_does_not(cli, kind):
    store("original", 0.8, 1)
    store("exposes", 0.05, 0.9, bound=0.08, details={kind: {"rare": {"value": 0.5, "floor": 0.2}}})
    store("lucky", 0.05, 0.4, details={kind: {"rare": {"value": 0.15, "floor": 0.2}}})

    assert second(cli) == {"original": "", "lucky": "1"}


def test_only_a_bound_within_the_budget_on_every_seed_is_marked_as_a_proof(cli):
    bounds = {"sure": (0.08, 0.1), "once": (0.02, 0.12), "gap": (0.05, None), "open": (1, 1)}
    for seed in (0, 1):
        store("original", 0.8, 1, seed=seed)
        for position, (name, by_seed) in enumerate(bounds.items()):
            store(name, 0.03, 0.2 + position / 10, seed=seed, bound=by_seed[seed])

    proven = [name for name, row in second_rows(cli).items() if row["proven"]]

    assert proven == ["sure"]
    assert second(cli)["sure"] == "4"  # A proof is marked, and buys no rank.
    assert printed(cli).count("0.03 proven") == 1
    # A user's own limit decides what is proven, and takes the place of the second ranking.
    own_limit = sheet(cli, "--max-leakage=0.15")
    assert {row["eraser"] for row in own_limit if row["proven"]} == {"sure", "once"}
    assert {row["dataset"] for row in own_limit} == {"nouns"}


def test_controls_get_no_rank_and_erasers_with_extra_labels_are_ranked_apart(cli):
    store("original", 0.8, 1)
    store("random", 0, 0, is_control=True)
    store("leaky", 0.3, 0.9)
    store("oracle", 0.02, 0.8, needs_concept=True, bound=0.09)
    store("weaker-oracle", 0.02, 0.6, needs_concept=True)

    assert second(cli) == {"original": "", "random": "", "oracle": "1", "weaker-oracle": "2"}
    assert (
        f"{LINE}no eraser qualifies without extra labels. Nearest: leaky, at 0.30. "
        "Ranked apart (oracle): oracle (retention 0.80; proven)."
    ) in printed(cli, "--layout=summary")


@pytest.mark.parametrize("output_format", ["terminal", "md", "csv", "tex", "html"])
def test_where_nobody_qualifies_one_line_says_so(cli, output_format):
    store("original", 0.8, 1)
    store("random", 0, 0, is_control=True)
    store("leaky", 0.22, 0.9)
    store("leakier", 0.4, 0.95)

    text = printed(cli, f"--format={output_format}")

    assert f"{LINE}no eraser qualifies. Nearest: leaky, at 0.22." in text
    assert "most kept at" not in text  # That is in the title of a table.


@pytest.mark.parametrize("output_format", ["terminal", "md", "tex", "html"])
def test_every_format_has_the_table_and_explains_the_proof(cli, output_format):
    store("original", 0.8, 1)
    store("leaky", 0.22, 0.9)
    store(ODD, 0.03, 0.37, bound=0.07)

    text = printed(cli, f"--format={output_format}")

    assert "most kept at leakage up to 0.1" in text
    assert "0.03 proven" in text
    assert "proven: at 95" in text
    assert output_format == "terminal" or "<img src=x" not in text


def test_nobody_qualifies_by_luck(cli):
    store("original", 0.8, 1)
    store("sound", 0.05, 0.3)
    store("noisy", 0.05, 0.9, floor=0.11)
    store("noisy-but-proven", 0.05, 0.2, floor=0.11, bound=0.1)
    store("original", 0.8, 1, dataset="verbs", floor=0.19)
    store("sound", 0.0, 0.7, dataset="verbs")

    text = printed(cli)

    assert second(cli) == {"original": "", "sound": "1", "noisy-but-proven": "2"}
    assert "Cannot tell, as their noise floor is above the budget: noisy." in text
    assert second(cli, "verbs") == {}
    assert f"{LINE}cannot tell, as the noise floor is 0.190." in text
    overall = second_rows(cli, "(overall)")["sound"]
    assert float(overall["mean retention ↑"]) == pytest.approx(0.3)
    assert "Left out, as a noise floor above 0.1 cannot tell: verbs." in overall["notes"]


def test_each_point_of_a_curve_competes_under_its_own_name_and_the_table_says_so(cli):
    store("original", 0.8, 1)
    store("dial", 0.4, 0.9)
    store("fixed", 0.05, 0.3)
    for value, (leakage, retention) in enumerate([(0.3, 0.8), (0.09, 0.5), (0.01, 0.2)]):
        point = {"of": "dial", "parameter": "k", "order": value}
        store(f"dial at k={value}", leakage, retention, curve=point)
    store("seer at k=2", 0, 0.9, curve=point | {"of": "seer"}, needs_concept=True)
    warning = "curves compete too, 4 in all. The best of them is picked on the scored rows"

    cli("leaderboard", "--format=site", "--out=site")

    ranks = {"original": "", "dial at k=1": "1", "fixed": "2", "dial at k=2": "3"}
    assert second(cli) == ranks | {"seer at k=2": ""}  # It has no rival among the oracles.
    assert warning in printed(cli)
    assert warning in printed(cli, "--layout=summary")
    assert warning in Path("site/datasets/nouns.html").read_text("utf-8")
    first = {row["eraser"]: row["score place"] for row in sheet(cli) if row["dataset"] == "nouns"}
    assert first["dial at k=1"] == ""


def store_three_datasets():
    """Write results on two datasets of words and one of images, as (leakage, retention) on each."""
    results = {
        "original": [(0.8, 1), (0.8, 1), (0.8, 1)],
        "wordy": [(0.05, 0.6), (0.05, 0.6), (0.09, 0.1)],
        "visual": [(0.05, 0.2), (0.05, 0.3), (0.05, 0.6)],
        "slips-once": [(0, 0.9), (0, 0.9), (0.2, 0.9)],  # Its mean leakage is within the budget.
        "crashes": [(0, 0.95), (0, 0.95), (None, 0.95)],
    }
    for name, by_dataset in results.items():
        for dataset, (leakage, retention) in zip(MODALITIES, by_dataset, strict=True):
            bound = 0.1 if name == "visual" or dataset == "nouns" else 1
            store(name, leakage, retention, dataset=dataset, bound=bound)


def test_overall_an_eraser_must_qualify_everywhere_and_kinds_of_data_weigh_the_same(cli):
    store_three_datasets()

    overall = second_rows(cli, "(overall)")

    # A plain mean over the three datasets would put `wordy` first.
    assert second(cli, "(overall)") == {"original": "", "visual": "1", "wordy": "2"}
    assert float(overall["visual"]["mean retention ↑"]) == pytest.approx((0.25 + 0.6) / 2)
    assert float(overall["wordy"]["highest leakage ↓"]) == pytest.approx(0.09)
    assert [name for name, row in overall.items() if row["proven"]] == ["visual"]
    words = {"original": "", "crashes": "1", "slips-once": "2", "wordy": "3", "visual": "4"}
    assert second(cli, "(all words)") == words
    assert second(cli, "(all images)") == {"original": "", "visual": "1", "wordy": "2"}
    assert second(cli, "(overall)", ["--eraser=wordy"]) == {"original": "", "wordy": "2"}


def test_the_frame_and_the_site_have_the_second_ranking(cli):
    store_three_datasets()

    frame = erasebench.leaderboard("erasebench-out", layout="summary").set_index("eraser")
    cli("leaderboard", "--format=site", "--out=site")

    assert frame["budget_place"].dropna().to_dict() == {"visual": 1, "wordy": 2}
    assert frame.index[frame["proven"]].tolist() == ["visual"]
    caption = ">Most kept at leakage up to 0.1</h"
    [ranking] = Path("site/rankings").iterdir()
    assert ranking.read_text("utf-8").count(caption) == 3  # Overall, and for each kind of data.
    assert caption in Path("site/datasets/photos.html").read_text("utf-8")
    assert f"{LINE}visual (retention 0.42; proven)." in page_in_site("leaderboards.html")


def test_a_rank_by_only_some_attackers_says_so(cli):
    weak = {"missing_attackers": ["mlp"]}
    store("original", 0.8, 1, result_fields=weak)
    store("a", 0.05, 0.5, result_fields=weak)

    for layout in ("summary", "details"):
        assert "Only some of the attackers ran" in printed(cli, f"--layout={layout}")


def test_the_controls_result_declares_the_budget(cli):
    store("original", 0.8, 1, budget=None)
    store("claims-one", 0.05, 0.5, budget=0.9)

    assert "ost kept" not in printed(cli)


def test_published_controls_get_their_suites_budget_under_this_protocol_only():
    for protocol in (PROTOCOL - 1, PROTOCOL):
        fields = {"suite": "categorical", "protocol": protocol}
        store("original", 0.8, 1, budget=None, result_fields=fields)

    results = with_current_budgets(read_results([Path("erasebench-out")]))

    budgets = {result.protocol: result.ranking.budget for result in results}
    assert budgets == {PROTOCOL - 1: None, PROTOCOL: 0.1}


def suite_ranked_by(ranking):
    """Return the toy suite with a linear attacker, the audit's metrics and this ranking."""
    kept = [line for line in TOY_SUITE.splitlines() if not line.startswith("metrics")]
    added = ["metrics: [leakage, retention]", "attackers: [linear]", f"ranking: {{{ranking}}}"]
    return "\n".join([*kept, *added])


def test_a_run_stores_its_suites_budget_and_sums_up_the_second_ranking(cli, toy_run, write):
    write("toy.yaml", suite_ranked_by("leakage: leakage, retention: retention"))
    toy_run("--eraser=leace")
    write("toy.yaml", suite_ranked_by("leakage: leakage, retention: retention, budget: 0.6"))

    rerun = toy_run("--eraser=leace")
    Path("toy.yaml").unlink()

    summary = rerun.stdout
    assert "0 to run" in rerun.stderr
    assert "Most kept at leakage up to 0.6: leace (retention 0." in flowed(summary)
    assert "most kept at leakage up to 0.6" in printed(cli)


@pytest.mark.parametrize(
    ("ranking", "message"),
    [
        ("leakage: leakage, retention: retention, budget: 10", "budget"),
        ("product: [retention], budget: 0.1", "a product of metrics takes no budget"),
    ],
)
def test_a_budget_that_cannot_apply_is_refused(toy_run, write, ranking, message):
    write("toy.yaml", suite_ranked_by(ranking))

    assert message in flowed(toy_run(status=2).stderr)
