"""Sort, filter and compare in a ranking of the site, in a real browser.

`small_site` ranks five erasers on two datasets of words and one of images. `drop` erases the words
as well as `leace` does, and leaves the images' concept untouched.
"""

import re
import statistics
from dataclasses import replace
from itertools import permutations

import pytest

from erasebench.render.builders.common import Display
from erasebench.render.builders.overall import summary_table
from erasebench.render.script_data import script_data
from erasebench.results.packs import read_results
from erasebench.workflows.leaderboard import Board, View
from erasebench.workflows.site import contents_of
from toys import ROOT, values

RANKING = "rankings/small.html"
DATASET = "datasets/nouns.html"
PHONE = {"width": 320, "height": 400}
ALL_METHODS = {"original", "random", "leace", "mean-projection", "drop", "oracle-leace"}

# JavaScript that opens every fold, and returns the size of the smallest text in a table.
SMALLEST_TEXT = """() => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  const sizeOf = (element) => parseFloat(getComputedStyle(element).fontSize);
  return Math.min(...[...document.querySelectorAll("table *")].map(sizeOf));
}"""


def first_table(page):
    """Return the first table of a ranking that can be seen."""
    return page.locator(".sortable:visible").first


def shown_methods(page):
    """Return the names in the visible rows of that table, from the top."""
    return first_table(page).locator(".row:visible > th").all_inner_texts()


def cells_of(page, method):
    """Return the texts of a method's values in that table."""
    return first_table(page).locator(f"[data-method='{method}'] td").all_inner_texts()


def comparison(page):
    """Return the text of the first comparison that can be seen."""
    return page.locator(".comparison:visible .result").first.inner_text()


def difference(text):
    """Return the paired difference in a comparison's text, and the ends of its interval."""
    numbers = re.search(r"is (\S+) \(95% interval (\S+) to (\S+)\)", text).groups()
    return [float(number.replace("−", "-")) for number in numbers]


@pytest.fixture(scope="module")
def board(small_site):
    """Return the standings behind the small site."""
    return Board(read_results([small_site.home / "erasebench-out"]), View())


def test_each_filter_leaves_the_methods_that_it_names(page, small_site):
    expected = {
        ("Family", "linear"): {"leace", "mean-projection", "oracle-leace"},
        ("Space", "keeps it"): {"original", "leace", "mean-projection", "oracle-leace"},
        ("Space", "makes a new one"): {"random", "drop"},
        ("Labels needed", "only to fit"): {"leace", "mean-projection", "drop"},
        ("Labels needed", "for every row"): {"oracle-leace"},
        ("Labels needed", "of the task too"): set(),
        ("Training rows", "holds some"): {"drop"},
        ("Training rows", "holds none"): ALL_METHODS - {"drop"},
    }
    page.goto(small_site.address(RANKING))
    for (label, choice), methods in expected.items():
        page.get_by_label(label).select_option(label=choice)
        assert set(shown_methods(page)) == methods, choice
        count = f"{len(methods)} of 6 methods" if methods else "No method"
        assert count in page.locator(".shown-count").first.inner_text()
        page.get_by_label(label).select_option("")
    assert set(shown_methods(page)) == ALL_METHODS

    # Filters add up, and reach the tables in a dataset's folds too.
    page.goto(small_site.address(DATASET) + "#family=linear&labels=fit")
    left = page.locator(".ranking .row:not([hidden]) > th").all_text_contents()
    assert set(left) == {"leace", "mean-projection"}
    assert left.count("leace") == page.locator(".sortable").count()


def test_a_kind_of_data_shows_its_own_ranking_with_intervals(page, small_site, board):
    overall = contents_of(board).suites[0].overall
    page.goto(small_site.address(RANKING))
    assert shown_methods(page)[2] == "drop"

    for kind, ranking in overall.by_modality.items():
        page.get_by_label("Kind of data").select_option(kind)

        assert page.locator("h2:visible").all_inner_texts() == [f"Kind of data: {kind}"]
        assert shown_methods(page)[:3] == [entry.method.name for entry in ranking.leaders]
        score = ranking.entry("leace").standing.score
        low, high = score.interval
        assert cells_of(page, "leace")[1].split() == [
            f"{score.mean:.2f}",
            f"({low:.2f}–{high:.2f})",
        ]


def test_two_methods_stand_side_by_side_and_tie_only_where_their_ranks_do(page, small_site, board):
    overall = contents_of(board).suites[0].overall
    page.goto(small_site.address(RANKING))

    for kind, ranking in {"": overall, **overall.by_modality}.items():
        for first, second in permutations(ranking.leaders, 2):
            ours, theirs = first.method.label, second.method.label
            page.goto(small_site.address(RANKING) + f"#kind={kind}&compare={ours}&with={theirs}")
            text = comparison(page)
            lead, low, high = difference(text)

            assert lead == pytest.approx(
                first.standing.score.mean - second.standing.score.mean, abs=6e-4
            )
            assert low <= lead <= high
            if theirs in first.standing.tied_with:
                assert text.startswith(f"{ours} and {theirs} tie on score.")
            else:
                winner, loser = (ours, theirs) if lead > 0 else (theirs, ours)
                assert text.startswith(f"{winner} is ahead of {loser} on score.")

    # The mean must not hide that they tie on one kind of data.
    page.goto(small_site.address(RANKING) + "#compare=leace&with=drop")
    assert comparison(page).startswith("leace is ahead of drop")
    assert "On words, they tie. On images, leace is ahead." in comparison(page)
    line = page.locator(".comparison:visible").first.get_by_role("row", name="Leakage")
    side_by_side = line.locator("td").all_inner_texts()
    assert side_by_side == [cells_of(page, "leace")[2], cells_of(page, "drop")[2]]


def test_the_interval_of_a_difference_comes_from_the_paired_draws(page, small_site, board):
    [nouns] = [dataset for dataset in board.datasets if dataset.label == "nouns"]
    ours, theirs = (nouns.method(name).standing.merits[0].by_seed[0] for name in ("leace", "drop"))
    lead, *resampled = (our - their for our, their in zip(ours, theirs, strict=True))
    margin = 1.96 * statistics.stdev(resampled)

    page.goto(small_site.address(DATASET) + "#compare=leace&with=drop")

    expected = [lead, lead - margin, lead + margin]
    assert difference(comparison(page)) == pytest.approx(expected, abs=6e-4)


def test_a_comparison_says_what_it_cannot_compare(page, small_site):
    page.goto(small_site.address(RANKING) + "#compare=leace&with=leace")
    assert comparison(page) == "Choose two different methods."
    page.get_by_label("With").select_option("oracle-leace")
    assert "they are ranked apart" in comparison(page)
    # On the images, `drop` is over the budget of the second ranking.
    page.get_by_label("With").select_option("drop")
    second = page.locator(".comparison:visible").last.inner_text()
    assert "drop is not in this ranking." in second


def test_the_keyboard_makes_choices_whose_address_shows_the_same(page, browser, small_site):
    page.goto(small_site.address(RANKING))
    page.get_by_label("Kind of data").focus()
    # Typing picks from a list. The lists on the family and the space stay as they are.
    for typed in ("images", "", "", "only", "", "leace", "drop"):
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
    heading = first_table(page).get_by_role("button", name="Leakage")
    heading.press("Enter")
    heading.press("Space")

    leakages = [float(cells_of(page, name)[2]) for name in shown_methods(page)]
    assert leakages == sorted(leakages, reverse=True)
    assert shown_methods(page)[0] == "drop"  # It has the last rank on the images.
    assert len(leakages) == 3
    choices = "#kind=images&labels=fit&compare=leace&with=drop&sort=leakage&order=descending"
    assert page.url.endswith(choices)

    other_tab = browser.new_page()
    other_tab.goto(page.url)
    assert other_tab.inner_text("main") == page.inner_text("main")
    other_tab.close()

    # The link that skips the menu is an anchor, which must not cost the choices.
    page.locator(".skip").press("Enter")
    page.wait_for_url(f"**{choices}")
    page.get_by_role("button", name="Clear all").press("Enter")
    assert "#" not in page.url
    assert set(shown_methods(page)) == ALL_METHODS
    assert not page.locator("[aria-sort]").count()


def test_an_address_with_unknown_choices_says_so_and_stays_text(page, small_site):
    page.goto(small_site.address(RANKING) + "#kind=<img src=x>&sort=nothing&compare=leace")
    assert "“<img src=x>”, which this page lacks" in page.inner_text(".unknown-choices")
    assert set(shown_methods(page)) == ALL_METHODS


def test_without_a_script_every_ranking_can_be_read_and_no_control_is_dead(browser, small_site):
    page = browser.new_page(java_script_enabled=False)
    page.goto(small_site.address(RANKING))
    headings = page.locator("h2:visible").all_inner_texts()
    assert headings == ["All kinds of data", "Kind of data: words", "Kind of data: images"]
    assert page.locator(".ranking > table:visible").count() == page.locator(".ranking").count()
    assert set(shown_methods(page)) == ALL_METHODS
    assert not page.locator("button:visible, select:visible").count()
    page.close()


def test_the_task_and_leakage_stand_under_their_untouched_values(page, small_site):
    stored = values(small_site.home / "erasebench-out")
    page.goto(small_site.address(DATASET))
    headings = first_table(page).locator("thead th").all_inner_texts()

    assert headings[3].endswith(f"untouched {stored['nouns', 'original', 0, 'leakage']:.2f}")
    task_before = f"{stored['nouns', 'original', 0, 'task-accuracy']:.1%}"
    assert headings[5].startswith("Task")
    assert headings[5].endswith(f"untouched {task_before}")
    assert cells_of(page, "leace")[4] == f"{stored['nouns', 'leace', 0, 'task-accuracy']:.1%}"
    assert f"The untouched vectors reach {task_before}." in page.inner_text("main")


@pytest.mark.parametrize("path", [RANKING, DATASET])
def test_a_phone_has_room_for_everything_and_keeps_the_headings_in_view(page, small_site, path):
    page.set_viewport_size(PHONE)
    page.goto(small_site.address(path) + "#compare=mean-projection&with=oracle-leace")
    assert page.evaluate(SMALLEST_TEXT) >= 12
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    first_table(page).locator(".row").nth(2).evaluate("(row) => row.scrollIntoView()")
    assert first_table(page).bounding_box()["y"] < 0
    assert first_table(page).locator("thead").bounding_box()["y"] == 0


def test_no_page_loads_anything_from_another_host(page, small_site):
    """The fixture `page` fails the test on any request that is not for a file."""
    paths = sorted(small_site.folder.rglob("*.html"))
    assert len(paths) > 10
    for path in paths:
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.classList.contains('scripted')"), path


def test_a_method_keeps_the_space_only_if_it_does_so_on_every_dataset(board):
    overall = contents_of(board).suites[0].overall
    *others, last = overall.datasets
    methods = [replace(method, keeps_space=False) for method in last.methods]
    table = summary_table(overall, Display())
    mixed = replace(table, datasets=[*others, replace(last, methods=methods)])

    assert script_data(table)["methods"]["leace"]["traits"]["space"] == ["kept"]
    assert script_data(mixed)["methods"]["leace"]["traits"]["space"] == ["new"]


def test_old_results_pass_no_filter_on_what_they_do_not_record():
    old = Board(read_results([ROOT / "tests/stored/v1-audited"]), View())
    traits = script_data(old.tables[0])["methods"]["leace"]["traits"]
    assert traits["space"] == traits["rows"] == []
