"""The site in a real browser, and the folder that it is written in."""

import re
import shlex
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

import erasebench
from toys import ODD, RANKED_SUITE, ROOT, eraser_plugin, flowed, values

PUBLISHED = ROOT / "leaderboards/site"
PHONE, DESKTOP = 360, 1280
KINDS = [
    *(f"{e}.html" for e in ("index", "leaderboards", "paper", "methods", "red-team", "protocol")),
    "finders.html",
    *(f"rankings/{each}.html" for each in ("categorical", "confounders", "discovery")),
    *(f"datasets/{each}.html" for each in ("glove-840b", "hatexplain", "cell-lines", "gap")),
    *(f"methods/{each}.html" for each in ("kram", "drop-in", "mute")),
]
# Whatever sticks out of the window or of its own box, with everything unfolded.
CUT_OFF = """() => {
  document.querySelectorAll("details").forEach((each) => (each.open = true));
  const right = (each) => each.getBoundingClientRect().right;
  return [...document.querySelectorAll("main :is(table, th, td, pre, li, p, img, h1, h2, h3)")]
    .filter((e) => right(e) > right(e.parentElement) + 1 || right(e) > innerWidth
      || e.scrollWidth > e.clientWidth + 1)
    .map((each) => each.textContent.slice(0, 60));
}"""
# Words of up to 11 letters in a table's headings that are broken across lines.
BROKEN_WORDS = """() => [...document.querySelectorAll("th, th a")]
  .flatMap((each) => [...each.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE))
  .flatMap((node) => [...node.data.matchAll(/\\b[a-z]{2,11}\\b/gi)].filter((word) => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(([word]) => word))"""
# A text's box is taller than its letters, so boxes may touch by a few pixels.
COLLISIONS = """() => {
  const whole = document.documentElement.getBoundingClientRect();
  const texts = [...document.querySelectorAll("text")]
    .map((each) => [each.textContent, each.getBoundingClientRect()]);
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
  return texts.flatMap(([text, box], place) => [
    ...(Math.min(box.left, box.top) < 0 || box.right > whole.right || box.bottom > whole.bottom
      ? [text] : []),
    ...texts.slice(0, place).filter(([, other]) => overlap(box, other)).map(([e]) => [text, e]),
  ]);
}"""


@pytest.fixture
def page(browser):
    """It may log nothing, and ask for nothing but files."""
    page, events = browser.new_page(), []
    for kind in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda r: r.url.startswith(("data:", "file:")) or events.append(r))
    yield page
    page.close()
    assert not events


@pytest.fixture
def ranked(toy_run, write):
    write("toy.yaml", RANKED_SUITE)
    toy_run("--eraser=leace", "--eraser=inlp", "--eraser=mimic", "--eraser=mean-projection")


@pytest.fixture
def make(cli):
    return lambda *flags, **more: cli("leaderboard", "--format=site", "--out=site", *flags, **more)


def files(folder="site"):
    return {e: e.read_bytes() for e in Path(folder).rglob("*") if e.is_file()}


def text(name):
    return flowed(re.sub("<[^>]*>", "", Path("site", name).read_text("utf-8")))


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_nothing_is_cut_off_on_any_kind_of_page(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for name in KINDS:
        page.goto((PUBLISHED / name).as_uri())
        assert page.evaluate(CUT_OFF) == [], name
        assert page.evaluate(BROKEN_WORDS) == [], name
        assert "<wbr>" not in page.inner_text("body"), name
        assert page.evaluate("document.documentElement.scrollWidth") == width, name
        assert page.evaluate("[...document.images].every((e) => e.naturalWidth && e.alt)"), name


def test_the_winner_is_the_first_row_of_a_ranking(page):
    for name in ("datasets/glove-840b", "datasets/cell-lines", "rankings/categorical"):
        page.goto((PUBLISHED / f"{name}.html").as_uri())
        assert re.match(r"1\b", page.locator("td").first.inner_text()), name


def test_no_label_of_a_figure_lies_on_another_or_outside(page):
    figures = sorted(PUBLISHED.glob("datasets/*.svg"))
    assert figures
    for figure in figures:
        page.goto(figure.as_uri())
        assert page.evaluate(COLLISIONS) == [], figure.name


def test_figures_need_no_colour(page):
    for figure in ("glove-840b.trade-off.svg", "glove-840b.rows.svg"):
        page.goto((PUBLISHED / "datasets" / figure).as_uri())
        shapes = page.evaluate(
            """() => [...document.querySelectorAll("#legend_1 use")]
                 .filter((each) => !each.getAttribute("style").includes("#ffffff"))
                 .map((each) => document.querySelector(each.href.baseVal).getAttribute("d"))"""
        )
        assert len(set(shapes)) == len(shapes) > 4


def test_the_keyboard_alone_leads_from_a_job_to_a_methods_commands(page):
    def press_on(wanted):
        for _ in range(200):
            page.keyboard.press("Tab")
            if page.evaluate("(wanted) => document.activeElement.matches(wanted)", wanted):
                assert (
                    page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "3px"
                )
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {wanted}")

    page.goto((PUBLISHED / "index.html").as_uri())
    jobs = page.locator(".jobs a").all_inner_texts()
    assert jobs == ["Hide a concept", "Compare across a concept", "Test a model"]
    for cards in page.locator("section > .cards").all():
        assert cards.locator("h4").count() == cards.locator("pre").count() == 3
    press_on(".jobs li:nth-child(2) a")
    with page.expect_navigation():
        press_on("#job-2 h3 a")
    assert not page.locator("pre:visible").count()
    press_on("summary")
    assert "erasebench run --suite=" in page.locator("pre:visible").first.inner_text()


def test_the_front_page_says_where_a_leader_does_harm(page, make, monkeypatch):
    monkeypatch.setitem(sys.modules, "erasebench.render.figures.by_rows", None)  # No figures.
    results = PUBLISHED.parent / "confounders"
    make(results, "--profile=quick")
    page.goto(Path("site/index.html").resolve().as_uri())
    frame = erasebench.leaderboard(results, profile="quick", layout="details")
    harmful = frame[frame.does_harm & (frame.dataset == "cell-lines")].eraser.tolist()
    cards = page.locator("ol.cards > li").all()
    warned = ["cell-lines (worse than doing nothing)" in each.inner_text() for each in cards]
    assert warned == [each.locator("h3 a").inner_text() in harmful for each in cards]
    assert any(warned)


def test_a_dataset_on_which_nothing_was_tuned_says_so():
    for name in ("datasets/glove-840b-tuned.html", "methods/mimic.html"):
        assert "tuning only on minilm-words" in (PUBLISHED / name).read_text("utf-8")
    assert "tuning only" not in (PUBLISHED / "datasets/glove-840b.html").read_text("utf-8")


def test_every_link_leads_to_a_page_and_every_page_is_linked():
    reached = set()
    for path in PUBLISHED.rglob("*.html"):
        for address in re.findall(r'(?:href|src)="(?!data:)([^"]*)"', path.read_text("utf-8")):
            name, _, anchor = address.partition("#")
            target = (path.parent / unquote(name)).resolve() if name else path
            assert target.is_file(), (path, address)
            assert not anchor or f'id="{anchor}"' in target.read_text("utf-8"), (path, address)
            reached |= {target} - {path}
    assert reached == {each for each in PUBLISHED.rglob("[!.]*") if each.is_file()}


def test_a_users_site_has_their_numbers_and_keeps_their_text_as_text(odd_results, make, page, cli):
    make("--highlight=leace")
    page.set_viewport_size({"width": PHONE, "height": 800})
    for path in Path("site").resolve().rglob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate(CUT_OFF) == [], path
    page.goto(Path("site/datasets/blobs.html").resolve().as_uri())
    cells = page.get_by_role("row", name="leace ◄").first.locator("td").all_inner_texts()
    expected = [values()["blobs", "leace", 0, each] for each in ("leakage", "retention")]
    assert [each.split()[0] for each in cells[2:]] == [f"{each:.2f}" for each in expected]
    assert "failed: ValueError: <b>no</b>" in page.inner_text("main")
    command = page.locator("pre").inner_text().replace("=toy", "=toy.yaml")
    plugins = ["--plugin=toy.py", "--plugin=odd.py"]
    assert "2 stored, 0 to run" in cli(*shlex.split(command)[1:], *plugins).stderr
    page.get_by_role("link", name=ODD).first.click()
    assert page.inner_text("h1") == ODD


def test_the_front_pages_command_fits_the_winner(ranked, make, cli, table):
    make()
    ranks = erasebench.leaderboard(layout="summary")
    shown = re.findall(r"Rank \d\S* (?:a tie )?(.+?) Score ↑(\S+)", text("index.html"))
    assert [score for _, score in shown] == [f"{each:.2f}" for each in ranks.score[:3]]
    assert "and no tuning" in text("index.html")
    command, *_ = re.findall(r"erasebench fit [^<]*?--eraser \S+ --out \S+", text("index.html"))
    cli(*command.replace("my.csv", "people.csv").replace("COLUMN", "gender").split()[1:])
    assert erasebench.load("my.safetensors").name == ranks.eraser[0]


def test_a_methods_page_has_its_idea_source_settings_and_needs(toy_run, write, make):
    idea = '"""Drops a column.\n\n    That `is` all.\n\n    Not this.\n    """'
    source = eraser_plugin("ours", members="stores_rows, citation = True, 'A {van B} 2020.'")
    write("mine.py", source.replace("Eraser):\n", f"Eraser):\n    {idea}\n"))
    toy_run("--plugin=mine.py", "--eraser=ours", "--eraser=oracle-leace", "--eraser=inlp:rounds=2")
    make()
    assert "Drops a column. That is all. A van B 2020." in text("methods/ours.html")
    assert "holds training rows" in text("methods/ours.html")
    assert "again for every row" in text("methods/oracle-leace.html")
    assert "rounds=2" in text("methods/inlp.html")
    assert "A fit took" in text("methods/inlp.html")


def test_older_results_make_a_site_that_claims_nothing_they_lack(make):
    make(*(ROOT / "tests/stored" / each for each in ("v1", "v1-audited", "v1-discovery")))
    assert "Protocol 1 has a hole" in text("index.html")
    assert "cav" in text("finders.html")
    assert "training rows" not in text("methods/leace.html")
    make(ROOT / "tests/stored/v1-discovery")
    assert "rank no eraser" in text("index.html")


def test_writing_again_replaces_only_the_sites_own_files(ranked, make, write):
    make()
    first = files()
    assert "Drawing" not in make().stderr
    assert files() == first
    mine = [write(name, "mine") for name in ("site/datasets/notes.html", "outside.txt")]
    with Path("site/.erasebench-site").open("a") as manifest:
        manifest.write("../outside.txt\n")
    make("--dataset=blobs:shift=3")
    assert len([*Path("site/datasets").glob("blobs*.html")]) == 1
    assert [each.read_text() for each in mine] == ["mine"] * 2


def test_a_folder_with_someone_elses_page_is_refused(ranked, make, write):
    write("site/index.html", "mine")
    assert "did not write it" in make(status=2).stderr
    assert files() == {Path("site/index.html"): b"mine"}


def test_no_flag_is_ignored(ranked, make, cli):
    for flag in ("--eraser=leace", "--metric=rank", "--details", "--max-leakage=0"):
        assert "Leave out" in make(flag, status=2).stderr
    assert "--out" in cli("leaderboard", "--format=site", status=2).stderr
    assert "--format site" in cli("leaderboard", "--out=site", status=2).stderr
    assert not Path("site").exists()


def test_python_writes_it_too_and_needs_no_extra(ranked, monkeypatch):
    monkeypatch.setitem(sys.modules, "erasebench.render.figures.by_rows", None)
    with pytest.warns(UserWarning, match=r"\.\[plots\]"):
        assert erasebench.leaderboard(format="site", out="site") == Path("site/index.html")
    assert "<img" not in Path("site/datasets/blobs.html").read_text("utf-8")
    with pytest.raises(erasebench.InputError, match="site"):
        erasebench.leaderboard(out="site")
