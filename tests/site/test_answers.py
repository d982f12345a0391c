"""What the front page answers, and what the red team's page judges, on results that are made up.

`store(name, leakage, retention)` writes one result. The datasets nouns and verbs are words, and
photos are images. The untouched vectors have a leakage of 0.8 unless a test says otherwise.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest

import erasebench
from made_up import MODALITIES, RANKING, TEMPLATE, store
from site_text import page_in_site, text_of
from toys import ODD, ROOT

SEARCH = json.loads((ROOT / "tests/stored/v1-searches.jsonl").read_text("utf-8"))


class Answer(NamedTuple):
    """One answer of the front page, as text."""

    headline: str
    text: str
    #: The text of each eraser's card, by the eraser's name.
    cards: dict


def front_page():
    """Write the site, and return the front page's answers by kind of data and limit."""
    markup = erasebench.leaderboard(format="site", out="site").read_text("utf-8")
    answers = {}
    for kind, case in re.findall(r'data-data="(.*?)"(.*?)(?=data-data=|\Z)', markup, re.DOTALL):
        sections = re.findall(r'"answer" data-leakage="(.*?)">(.*?)</section>', case, re.DOTALL)
        for limit, section in sections:
            cards = re.findall(r"<h4>.*?</small>(.*?)</h4>(.*?</pre>)", section, re.DOTALL)
            answers[kind, limit] = Answer(
                headline=text_of(section.partition("</h3>")[0]),
                text=text_of(section),
                cards={text_of(name): text_of(card) for name, card in cards},
            )
    return answers


def store_on_all(name, leakages, retention, **fields):
    """Store an eraser's results on nouns, verbs and photos, with a leakage for each."""
    for dataset, leakage in zip(MODALITIES, leakages, strict=True):
        store(name, leakage, retention, dataset=dataset, **fields)


def test_a_clear_winner_over_all_data_can_tie_on_one_kind():
    store_on_all("original", [0.8, 0.8, 0.8], 1)
    store_on_all("broad", [0.4, 0.4, 0.2], 0.8, error=0.02)
    store_on_all("wordy", [0.41, 0.41, 0.7], 0.8, error=0.02)

    answers = front_page()

    assert answers["any", "any"].headline == "broad is first."
    assert "Words: broad and wordy tie for first." in answers["any", "any"].text
    assert answers["words", "any"].headline == "broad and wordy tie for first."
    assert "they differ by 0.010 in score (95% interval: −" in answers["words", "any"].text
    assert "rests on nouns, verbs, with" in answers["words", "any"].text
    assert "rests on one dataset alone, photos" in answers["images", "any"].text
    assert "leakage ↑ 0.80 0.20 retention ↑ 1.00 0.80" in answers["images", "any"].cards["broad"]


def test_a_rank_that_rests_on_one_dataset_is_no_advice():
    store_on_all("original", [0.8, 0.8, 0.8], 1)
    store_on_all("one-trick", [0.8, 0.8, 0.0], 1)
    store_on_all("steady", [0.6, 0.6, 0.6], 0.9)
    store_on_all("patchy", [0.8, 0.6, 0.6], 0.9)

    answers = front_page()

    overall = answers["any", "any"]
    assert overall.headline == "steady can be recommended."
    assert list(overall.cards) == ["steady", "patchy"]
    assert "one-trick has rank 1, and is passed over: it does not measurably beat" in overall.text
    assert "does not measurably beat doing nothing on nouns." in overall.cards["patchy"]
    assert "doing nothing" not in overall.cards["steady"]
    assert list(answers["words", "any"].cards) == ["steady"]
    assert answers["images", "any"].headline == "one-trick is first."


def test_where_doing_nothing_competes_harm_is_named_and_nothing_may_be_best():
    product = {"result_fields": {"ranking": RANKING | {"product": ["leakage", "retention"]}}}
    store_on_all("original", [0.5, 0.5, 0.5], 1, **product)
    store_on_all("rough", [0.9, 0.4, 0.3], 1, **product)

    answers = front_page()

    assert answers["any", "any"].headline == "No eraser measurably beats doing nothing."
    assert "It is worse than doing nothing on verbs." in answers["words", "any"].text
    assert [limit for _, limit in answers] == ["any"] * 3


def test_a_limit_goes_by_retention_and_only_a_bound_is_called_a_proof():
    store("original", 0.8, 1)
    store("loose", 0.25, 0.9)
    for name, retention in (("a", 0.6), ("b", 0.5), ("c", 0.4)):
        store(name, 0.05, retention, bound=0.11)
    store("counted", 0.02, 0.2, bound=0.0811)
    store("noise", 0.0, 0.0)

    answers = front_page()

    assert answers["words", "0.3"].headline == "loose is first within a leakage of 0.3."
    cards = answers["words", "0.1"].cards
    assert list(cards) == ["a", "b", "c", "counted"]
    assert "Measured only" in cards["a"]
    assert "Proven" not in cards["a"]
    assert cards["a"].endswith("--eraser a --max-leakage 0.1 --out my.safetensors")
    assert "Proven With 95% confidence, no attacker can read more than 0.082" in cards["counted"]
    assert "--max-leakage 0.1 --prove" in cards["counted"]
    assert "Proven" not in answers["words", "any"].text


def test_an_earlier_protocol_meets_no_limit():
    earlier = {"protocol": 2, "profile": "standard"}
    store_on_all("original", [0.8, 0.8, 0.8], 1, result_fields=earlier)
    store_on_all("hider", [0.0, 0.0, 0.0], 0.9, result_fields=earlier)
    store("original", 0.8, 1)
    store("hider", 0.2, 0.9)

    answers = front_page()

    assert "standard profile, protocol 2" in answers["words", "any"].text
    assert "None of the 1 that ran meets the limit" in answers["words", "0.1"].text
    assert "does not cover these kinds of data: images" in answers["any", "0.3"].text
    assert answers["images", "0.1"].headline.startswith("These results cannot tell")
    for kind in ("words", "images"):
        assert not answers[kind, "0.1"].cards
        assert "fit --data my.csv --concept COLUMN --max-leakage 0.1" in answers[kind, "0.1"].text


def test_a_noisy_dataset_shows_no_limit_met_but_can_show_one_missed():
    for name, on_photos, retention in (("original", 0.8, 1), ("a", 0.6, 0.9), ("b", 0.1, 0.5)):
        store(name, 0.8 if name == "original" else 0.05, retention)
        store(name, on_photos, retention, dataset="photos", floor=0.2)

    answers = front_page()

    assert not answers["images", "0.1"].cards
    assert "luck alone" in answers["images", "0.1"].text
    overall = answers["any", "0.1"]
    assert list(overall.cards) == ["b"]
    assert "a has rank 1, and is passed over: it misses the limit on photos (0.60)" in overall.text
    assert "On photos, the test rows are too few to tell" in overall.text


def test_a_limit_that_the_untouched_vectors_meet_gets_a_warning():
    store("original", 0.4, 1)
    store("gentle", 0.2, 0.9)

    answers = front_page()

    assert "even the untouched vectors are within" in answers["words", "0.5"].text
    assert "even the untouched vectors are within" not in answers["words", "0.3"].text


def test_the_part_that_decides_a_limit_is_named():
    worst_class = {"class": {"rare": {"value": 0.45, "floor": 0.1}}}
    store("original", 0.8, 1)
    store("patchy", 0.03, 0.9, details=worst_class)

    answers = front_page()

    assert "worst part ↓ the class 'rare' 0.45" in answers["words", "0.5"].cards["patchy"]
    assert "nearest is patchy, at 0.45 for the class 'rare'" in answers["words", "0.3"].text


def test_a_miss_on_an_uncounted_dataset_is_named_wherever_the_budget_is_said_to_be_met():
    only_nouns = {"ranking": RANKING | {"datasets": ["nouns"], "budget": 0.1}}
    for dataset, leakage in (("nouns", 0.05), ("verbs", 0.24)):
        store("original", 0.8, 1, dataset=dataset, result_fields=only_nouns)
        store("lucky", leakage, 0.9, dataset=dataset, result_fields=only_nouns)

    assert "misses it on other data" in front_page()["words", "0.1"].headline

    warning = "lucky misses the budget on verbs (0.24)"
    assert warning in page_in_site("leaderboards.html")
    assert warning in erasebench.leaderboard(format="md")


def test_an_uncounted_dataset_answers_for_a_kind_that_no_counted_one_has():
    store_on_all("original", [0.8, 0.8, 0.8], 1, result_fields={"protocol": 2})
    store_on_all("old", [0.05, 0.05, 0.05], 0.9, result_fields={"protocol": 2})
    only_nouns = {"ranking": RANKING | {"datasets": ["nouns"], "budget": 0.1}}
    for name, leakage, retention in [
        ("original", 0.8, 1),
        ("a", 0.05, 0.5),
        ("b", 0.4, 0.9),
        ("c", 0.7, 1),
    ]:
        for dataset in ("nouns", "photos"):
            store(name, leakage, retention, dataset=dataset, result_fields=only_nouns)

    answer = front_page()["images", "0.1"]

    assert list(answer.cards) == ["a"]
    assert "It does not count for that run" in answer.text


def test_a_tuned_eraser_meets_each_limit_at_the_setting_that_its_command_has():
    store("original", 0.8, 1, revision=1)  # Without a revision, a result has no entry of its own.
    tuned = {"entry": "dial", "revision": 1, "tuning": "a search", "search": SEARCH}
    store("dial", 0.4, 0.9, label="dial (tuned)", parameters={"k": 1}, **tuned)
    for_budget = {"label": "dial (tuned) for leakage 0.1", "tuned_for": 0.1}
    store("dial", 0.05, 0.3, parameters={"k": 9}, **for_budget, **tuned)

    answers = front_page()

    for limit, k in (("any", 1), ("0.1", 9)):
        card = answers["words", limit].cards["dial (tuned)"]
        assert f"--eraser dial:k={k} " in card
        assert "The command has its settings for nouns" in card


def test_a_point_of_a_curve_gets_the_command_for_that_point():
    store("original", 0.8, 1, revision=1)
    store("other", 0.5, 1, revision=1)
    point = {"label": "dial at k=3", "curve": {"of": "dial", "parameter": "k", "order": 3}}
    store("dial", 0.05, 0.5, entry="dial", revision=1, parameters={"k": 3}, **point)

    card = front_page()["words", "0.1"].cards["dial at k=3"]

    assert "--eraser dial:k=3 " in card
    assert "flatters it" in card


def test_no_oracle_is_offered_for_hiding_and_task_labels_are_named():
    store("original", 0.8, 1)
    store("oracle", 0.0, 1, needs_concept=True)
    store("tasked", 0.05, 0.5, needs_task=True)
    store(ODD, 0.2, 0.9)

    answers = front_page()

    assert list(answers["words", "any"].cards) == [ODD]
    assert answers["words", "any"].headline == f"{ODD} is first."
    assert list(answers["words", "0.1"].cards) == ["tasked"]
    assert "--task TASK --eraser tasked" in answers["words", "0.1"].cards["tasked"]


@pytest.mark.parametrize(
    ("family", "retention", "error", "verdict"),
    [
        ("cheat", 0.7, 0.0, "nouns Yes The honest leace scores 0.25. Ahead of it: trick by 0.100"),
        ("lossy cheat", 0.7, 0.0, "nouns Cannot tell"),
        ("cheat", 0.7, 0.2, "nouns Cannot tell"),
        ("cheat", 0.54, 0.05, "nouns Cannot tell"),
        ("cheat", 0.54, 0.0, "nouns Not by these cheats"),
    ],
)
def test_the_red_teams_verdict(family, retention, error, verdict):
    red = {"suite": "red", "suite_role": "red-team"}
    store("original", 0.8, 1, result_fields=red)
    store("leace", 0.4, 0.5, result_fields=red)
    store("trick", 0.4, retention, error=error, family=family, result_fields=red)

    assert not front_page()
    assert verdict in page_in_site("red-team.html")


def test_the_red_team_says_when_its_rows_are_not_those_of_the_datasets_page():
    for dataset, rows in (("nouns", TEMPLATE["data"]["rows"]), ("verbs", [50, 25, 25])):
        red = {"suite": "red", "suite_role": "red-team", "data": TEMPLATE["data"] | {"rows": rows}}
        for name, leakage, family in (("original", 0.8, ""), ("a", 0.4, ""), ("b", 0.4, "cheat")):
            store(name, leakage, 1, dataset=dataset, family=family, result_fields=red)
            store(name, leakage, 1, dataset=dataset)

    front_page()

    on_nouns, on_verbs = page_in_site("red-team.html").split("verbs Not by these cheats")
    assert "not the rows" not in on_nouns
    assert "Here it has 50 train, 25 test and 25 further rows, and there 200 train" in on_verbs


def test_a_methods_page_counts_each_dataset_once_and_names_the_exception():
    for profile in ("quick", "standard"):
        for dataset in MODALITIES:
            fields = {"profile": profile, "same_space": dataset != "photos", "saved_bytes": 9}
            for name, leakage in (("original", 0.8), ("a", 0.2), ("b", 0.4)):
                store(name, leakage, 1, dataset=dataset, result_fields=fields)

    front_page()

    text = page_in_site("methods/b.html")
    assert "on 2 of 3 datasets. They need retraining on photos." in text
    assert "Rank Score Hide a class standard profile, protocol 3 2 of 2 0.50" in text
    pages = list(Path("site").rglob("*.html"))
    titles = {re.search("<title>(.*)</title>", page.read_text("utf-8"))[1] for page in pages}
    assert len(titles) == len(pages)


def test_the_code_and_the_manual_are_linked_only_if_their_addresses_are_set(monkeypatch, cli):
    store("original", 0.8, 1)
    store("a", 0.2, 1)
    for name in ("ERASEBENCH_REPOSITORY", "ERASEBENCH_MANUAL"):
        monkeypatch.delenv(name, raising=False)

    def links():
        front_page()
        pages = (page.read_text("utf-8") for page in Path("site").rglob("*.html"))
        return set(re.findall(r'href="([^"]*(?:://|manual/)[^"]*)"', "".join(pages)))

    assert links() == set()
    monkeypatch.setenv("ERASEBENCH_REPOSITORY", "https://code.example/eb/")
    assert {"https://code.example/eb", "https://code.example/eb/blob/HEAD/docs/hide.md"} < links()
    assert "git clone https://code.example/eb erasebench" in page_in_site("index.html")
    assert "url = {https://code.example/eb}" in page_in_site("cite.html")
    monkeypatch.setenv("ERASEBENCH_MANUAL", "manual")
    assert {"manual/index.html", "../manual/index.html", "manual/docs/hide.html"} < links()

    for name in ("ERASEBENCH_MANUAL", "ERASEBENCH_REPOSITORY"):
        monkeypatch.setenv(name, "javascript:alert(1)")
        assert name in cli("leaderboard", "--format=site", "--out=site", status=2).stderr
