"""The figures in a real browser: their geometry, their markers, and what pointing at them does.

A *picture* is one plot at one size. A *leader* is the line from a marker to its label.
"""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.results.packs import read_results
from erasebench.results.protocols import PROTOCOL
from toys import ODD, ROOT

PUBLISHED = ROOT / "leaderboards/site"
# A real stored result, of which `store` writes changed copies.
TEMPLATE = read_results([ROOT / "tests/stored/v1"])[0].model_dump(mode="json")
LONG_NAME = "an-eraser:with_a_long_parameter=false,and_another=0.25 via a-finder@30"

# JavaScript that returns whatever in a page's pictures is cut, covered or tangled.
FAULTS = """() => {
  const overlap = (a, b) =>
    Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x) > 0.5
    && Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y) > 1.5;
  const holds = (box, {x, y}) =>
    box.x <= x && x <= box.x + box.width && box.y <= y && y <= box.y + box.height;
  const side = ([a, b], c) => Math.sign((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x));
  const parts = (a, b) => side(a, b[0]) * side(a, b[1]) < 0;
  // A leader starts under its marker, where others may start too, and ends at its own label.
  const shares = [...Array(30).keys()].map((step) => (step + 1) / 31);
  const along = (leader, share) => {
    const [x1, y1, x2, y2] = leader.getAttribute("d").match(/[\\d.]+/g).map(Number);
    return {x: x1 + share * (x2 - x1), y: y1 + share * (y2 - y1)};
  };

  const pictures = [...document.querySelectorAll("svg[role=img]")];
  const faults = [];
  for (const picture of pictures) {
    const frame = picture.viewBox.baseVal;
    const texts = [...picture.querySelectorAll("text")]
      .map((text) => [text.textContent, text.getBBox()]);
    const markers = [...picture.querySelectorAll(".markers > path")].map((path) => path.getBBox());
    const leaders = [...picture.querySelectorAll(".leader")];
    const onLeaders = leaders.flatMap((leader) => shares.map((share) => along(leader, share)));
    texts.forEach(([text, box], index) => {
      const corners = [box, {x: box.x + box.width, y: box.y + box.height}];
      if (!box.width) faults.push(["not shown", text]);
      if (!corners.every((corner) => holds(frame, corner))) faults.push(["cut", text]);
      if (markers.some((marker) => overlap(box, marker))) faults.push(["on a marker", text]);
      if (onLeaders.some((point) => holds(box, point))) faults.push(["on a leader", text]);
      for (const [other, otherBox] of texts.slice(0, index)) {
        if (overlap(box, otherBox)) faults.push(["on each other", text, other]);
      }
    });
    const ends = leaders.map((leader) => [along(leader, 0.05), along(leader, 1)]);
    const isCrossed = (a) => ends.some((b) => parts(a, b) && parts(b, a));
    if (ends.some(isCrossed)) faults.push(["leaders cross"]);
  }
  return faults;
}"""

# JavaScript that returns the eraser, colour and outline of every marker in a picture.
LOOKS = """() => [...document.querySelectorAll(".markers > path")].map((marker) => {
  const colour = marker.getAttribute("stroke") ?? marker.getAttribute("fill");
  const steps = marker.getAttribute("d").split("l")[1].match(/-?[\\d.]+/g).map(Number);
  return [marker.dataset.eraser, colour, steps];
})"""


def store(label, leakage, retention, *, dataset="nouns", task=None, **eraser_fields):
    """Write one result, in a suite whose leakage budget is 0.1. `task` is a mean squared error."""
    metrics = {
        "leakage": {"value": leakage, "heading": "Leakage", "higher_is_better": False},
        "retention": {"value": retention, "heading": "Retention", "higher_is_better": True},
    }
    if task is not None:
        metrics["error"] = {"value": task, "heading": "MSE (y)", "higher_is_better": False}
    scores = [
        TEMPLATE["scores"][0] | {"name": name, "label": name, "number_format": ".2f"} | fields
        for name, fields in metrics.items()
    ]
    name = re.split(":| \\(tuned", label)[0]
    eraser = {"name": name, "label": label, "entry": label, "is_control": label == "original"}
    result = TEMPLATE | {
        "protocol": PROTOCOL,
        "dataset": TEMPLATE["dataset"] | {"name": dataset, "label": dataset},
        "eraser": TEMPLATE["eraser"] | eraser | {"parameters": {"of": label}} | eraser_fields,
        "scores": scores,
        "ranking": {
            "control": "original",
            "leakage": "leakage",
            "retention": "retention",
            "budget": 0.1,
        },
    }
    folder = Path("erasebench-out/results")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{len(list(folder.iterdir()))}.json").write_text(json.dumps(result))


@pytest.fixture
def visit(page, cli):
    """Return a function that makes a site of the stored results, and opens one of its pages."""

    def visit(path="datasets/nouns.html"):
        cli("leaderboard", "--format=site", "--out=site")
        page.goto(Path("site", path).resolve().as_uri())
        return page

    return visit


def faults_in(page, *texts):
    """Return what is cut, covered or tangled in all pictures of these pages or SVG files."""
    pictures = re.findall(r'<svg [^>]*role="img".*?</svg>', "".join(texts), re.DOTALL)
    assert pictures
    page.set_content("".join(pictures))
    return page.evaluate(FAULTS)


def labels_of(picture):
    """Return all of a picture's labels as one text without spaces, so that wrapping is undone."""
    return "".join(picture.locator(".labels text").all_text_contents()).replace(" ", "")


def centre_of(element):
    """Scroll to an element, and return its centre in the window."""
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def marker_of(page, eraser):
    """Return an eraser's marker in the first picture that is shown."""
    return page.locator(".picture:visible").first.locator(f'[data-eraser="{eraser}"]')


def test_no_label_is_cut_covered_or_tangled_in_a_crowd(visit, cli):
    random = np.random.default_rng(0)
    store("original", 1, 1, task=0.2)
    store(LONG_NAME, 0, 1, task=0.2)  # In a corner, with the next best on top of it.
    store("WWWW" * 6, 0.001, 0.999, task=0.2)
    store(ODD, 0.05, 0.97, task=0.25)
    for number in range(50):
        leakage, retention, task = random.normal([0.25, 0.75, 0.3], 0.06)
        name = f"eraser-{number}" + " via some-finder" * (number % 2)
        store(name, leakage, retention, task=task, family=f"family {number % 7}")

    page = visit()
    cli("leaderboard", "--figures=figures")

    for picture in page.locator(".of-score .picture").all():
        assert picture.locator(".markers > path").count() == 54
        for name in (LONG_NAME, "WWWW" * 6, "original"):
            assert name.replace(" ", "") in labels_of(picture)
    for text in (ODD.replace(" ", ""), "eraser-"):
        assert text in labels_of(page.locator(".of-score .wide"))
    files = [Path("site/datasets/nouns.html"), *Path("figures").glob("*.svg")]
    assert len(files) == 3
    assert faults_in(page, *(file.read_text("utf-8") for file in files)) == []


def test_no_label_is_cut_covered_or_tangled_on_the_published_site(page):
    assert faults_in(page, *(path.read_text("utf-8") for path in PUBLISHED.rglob("*.html"))) == []


def test_the_check_of_geometry_finds_each_fault(page):
    picture = """<svg role="img" viewBox="0 0 200 200">
      <text x="190" y="20">outside</text>
      <text x="10" y="50">one</text><text x="20" y="52">two</text>
      <text x="10" y="80">marked</text><g class="markers"><path d="M20,72h6v6h-6z"/></g>
      <text x="10" y="120">struck</text>
      <path class="leader" d="M20,100 40,150"/><path class="leader" d="M20,150 50,130"/></svg>"""
    kinds = [fault[0] for fault in faults_in(page, picture)]
    assert kinds == ["cut", "on each other", "on a marker", "on a leader", "leaders cross"]


def looks_on(page):
    """Return each marker's eraser and look. Rounding makes a shape's steps vary a little."""
    return [(eraser, colour, np.array(steps)) for eraser, colour, steps in page.evaluate(LOOKS)]


def are_alike(first, second):
    """Return whether two markers have the same colour and shape."""
    (_, colour, steps), (_, other_colour, other_steps) = first, second
    if colour != other_colour or steps.shape != other_steps.shape:
        return False
    return np.allclose(steps, other_steps, atol=0.25)


def test_an_eraser_has_one_marker_everywhere_and_no_other_has_it(visit):
    names = [f"eraser-{number}" for number in range(12)]
    for dataset, erasers in {"nouns": names, "verbs": names[:3:-1]}.items():
        store("original", 1, 1, dataset=dataset)
        for index, name in enumerate(erasers):
            store(name, 0.05 * index, 0.5, dataset=dataset, family="one")
    store("eraser-5 (tuned)", 0.2, 0.8, dataset="verbs", family="one", tuning="a grid")
    store("eraser-5:k=2", 0.3, 0.7, family="one")

    page = visit()
    markers = looks_on(page)
    page.goto(page.url.replace("nouns", "verbs"))
    markers += looks_on(page)

    first_of = {marker[0]: marker for marker in reversed(markers)}
    assert first_of.keys() == {"original", *names}
    for marker in markers:
        assert [name for name in first_of if are_alike(marker, first_of[name])] == [marker[0]]


@pytest.mark.slow
def test_a_built_in_eraser_looks_the_same_in_other_company(page, cli, write):
    looks = []
    for suite in ("continuous", "inside"):
        html = cli("leaderboard", ROOT / "leaderboards" / suite, "--format=html").stdout
        page.goto(write(f"{suite}.html", html).resolve().as_uri())
        looks.append({marker[0]: marker for marker in looks_on(page)})
    first, second = looks
    assert first.keys() != second.keys()
    assert len(first.keys() & second.keys()) > 10
    assert all(are_alike(first[name], second[name]) for name in first.keys() & second.keys())


def test_the_best_eraser_lies_on_top_and_pointing_names_all_that_it_covers(visit):
    store("original", 1, 1)
    store("best", 0.3, 0.8)
    store("second", 0.302, 0.8)
    store("seer", 0.3, 0.8, needs_concept=True)
    page = visit()

    x, y = centre_of(marker_of(page, "best"))
    page.mouse.move(x, y)

    assert page.evaluate(f"document.elementFromPoint({x}, {y}).dataset.eraser") == "best"
    assert marker_of(page, "seer").get_attribute("fill") == "#fff"
    lines = page.locator(".tip").first.inner_text().splitlines()
    assert lines == [f"{name}: Leakage 0.30, Retention 0.80" for name in ("best", "second", "seer")]
    page.mouse.move(x + 60, y + 60)
    assert page.locator(".tip").first.inner_text() == ""


def test_the_key_the_keyboard_and_a_finger_name_markers_with_the_stored_numbers(
    small_site, page, browser
):
    frame = erasebench.leaderboard(small_site.home / "erasebench-out", layout="details")
    leace = frame[(frame.dataset == "photos") & (frame.eraser == "leace")].iloc[0]
    expected = f"leace: Leakage {leace.leakage:.2f}, Retention {leace.retention:.2f}"
    page.goto(small_site.address("datasets/photos.html"))
    figure = page.locator(".plot").first
    tip = figure.locator(".tip")

    figure.locator('.key [data-eraser="leace"]').hover()
    assert tip.inner_text() == expected
    assert figure.locator(".ring").count() == 1
    page.mouse.move(0, 0)

    figure.get_by_role("switch").focus()
    page.keyboard.press("Tab")
    named = []
    for _ in range(5):
        named.append(tip.inner_text())
        page.keyboard.press("ArrowRight")
    assert expected in named
    assert len(set(named)) == figure.locator(".picture:visible .markers > path").count()
    page.keyboard.press("Escape")
    assert tip.inner_text() == ""

    phone = browser.new_page(has_touch=True, viewport={"width": 320, "height": 600})
    phone.goto(page.url)
    phone.touchscreen.tap(*centre_of(marker_of(phone, "leace")))
    assert expected in phone.locator(".tip").first.inner_text()
    assert phone.evaluate("document.documentElement.scrollWidth") == 320
    phone.close()


def test_the_task_takes_retentions_place_even_without_a_script(visit, browser):
    store("original", 1, 1, task=0.2)
    store("keeps-neighbours", 0.3, 0.9, task=0.6)
    store("keeps-the-task", 0.5, 0.4, task=0.25)
    store("original", 1, 1, dataset="verbs")
    store("keeps-the-task", 0.5, 0.4, dataset="verbs")
    page = browser.new_page(java_script_enabled=False)
    page.goto(visit().url)
    figure = page.locator(".plot")
    assert "top left" in figure.inner_text()
    assert "untouched" not in figure.inner_text()

    figure.get_by_role("switch").check()

    assert figure.locator(".picture:visible").count() == 1
    assert "bottom left" in figure.inner_text()
    assert "untouched: 0.20" in figure.inner_text()
    title = marker_of(page, "keeps-neighbours").locator("title").text_content()
    assert title == "keeps-neighbours: Leakage 0.30, Task MSE (y) 0.60"
    names = ("keeps-neighbours", "keeps-the-task", "original")
    top, middle, bottom = (marker_of(page, name).bounding_box()["y"] for name in names)
    assert (bottom - middle) / (bottom - top) == pytest.approx(0.05 / 0.4, abs=0.02)
    page.goto(page.url.replace("nouns", "verbs"))
    assert page.locator(".plot").count() == 1
    assert not page.locator(".task-switch").count()
    page.close()


def test_a_mean_within_the_shaded_budget_shows_the_dataset_on_which_it_is_not(visit):
    for dataset, uneven in {"nouns": 0.0, "verbs": 0.16}.items():
        store("original", 1, 1, dataset=dataset)
        store("at-the-budget", 0.1, 0.5, dataset=dataset)
        store("uneven", uneven, 0.9, dataset=dataset)
        store("leaky", 0.16, 0.7, dataset=dataset)
    page = visit(f"rankings/{TEMPLATE['suite']}.html")
    picture = page.locator(".picture:visible").first

    def right_edge(element):
        return element.evaluate("(element) => element.getBoundingClientRect().right")

    def x_of(eraser):
        return pytest.approx(centre_of(marker_of(page, eraser))[0], abs=2)

    assert right_edge(picture.locator(".budget")) == x_of("at-the-budget")
    assert centre_of(marker_of(page, "uneven"))[0] < right_edge(picture.locator(".budget"))
    assert right_edge(picture.locator("path[stroke-dasharray]")) == x_of("leaky")
    assert "worst dataset" in page.locator(".key").first.inner_text()

    page.evaluate("showBudget(document, 0.16)")
    assert right_edge(picture.locator(".budget")) == x_of("leaky")
    assert "at most 0.16" in page.locator(".key").first.inner_text()
    page.evaluate("showBudget(document, null)")
    assert not picture.locator(".budget").is_visible()
    assert not re.search("at most|shaded", page.locator(".plot").first.inner_text())


def test_a_tuned_eraser_is_also_shown_at_the_setting_that_meets_the_budget(visit):
    rules = {"trials": 2, "rows": 9, "profile": "quick", "protocol": PROTOCOL, "budget": 0.1}
    search = {"suite": "", "dataset": "", "eraser": "dial", "key": "", "space": {}, "trials": []}
    tuned = {"entry": "dial", "tuning": "a search", "search": search | {"rules": rules}}
    for dataset in ("nouns", "verbs"):
        store("original", 1, 1, dataset=dataset)
    store("dial (tuned)", 0.4, 0.9, **tuned)
    store("dial (tuned) for leakage 0.1", 0.04, 0.3, tuned_for=0.1, **tuned)
    store("dial (tuned)", 0.08, 0.5, dataset="verbs", **tuned)  # This one setting serves both.

    def descriptions(page):
        markers = marker_of(page, "dial").all()
        return {marker.get_attribute("data-description") for marker in markers}

    page = visit()
    assert "for leakage 0.1" not in page.locator("table").first.inner_text()  # It has no row.
    assert descriptions(page) == {
        "dial (tuned): Leakage 0.40, Retention 0.90",
        "dial (tuned) for leakage 0.1: Leakage 0.04, Retention 0.30",
    }
    page.goto(page.url.replace("datasets/nouns", f"rankings/{TEMPLATE['suite']}"))
    assert descriptions(page) == {
        "dial (tuned): Leakage 0.24, Retention 0.70",
        "dial (tuned) for leakage 0.1: Leakage 0.06, Retention 0.40",
    }
