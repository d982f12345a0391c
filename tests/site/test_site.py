"""The leaderboard's site in a real browser, and the folder that it is written in.

Some tests read the site that is committed in leaderboards/site. The others write one from made-up
results. The fixture `odd_results` stores some with markup in a name (`ODD`) and in a failure.
"""

import re
import shlex
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pytest

import erasebench
from toys import ODD, RANKED_SUITE, ROOT, eraser_plugin, flowed, values

PUBLISHED = ROOT / "leaderboards/site"
# The widths of windows, in pixels.
PHONE = 320
DESKTOP = 1280

# At least one published page of each kind.
SAMPLE_PAGES = [
    "index.html",
    "leaderboards.html",
    "paper.html",
    "methods.html",
    "red-team.html",
    "protocol.html",
    "finders.html",
    *(f"rankings/{name}.html" for name in ("categorical", "confounders", "discovery")),
    *(f"datasets/{name}.html" for name in ("glove-840b", "hatexplain", "cell-lines", "gap")),
    *(f"methods/{name}.html" for name in ("kram", "drop-in", "mute")),
]

# JavaScript that unfolds everything, and returns the text of whatever sticks out of the window, of
# its parent or of its own box.
CUT_OFF = """() => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  const right = (element) => element.getBoundingClientRect().right;
  const sticksOut = (element) =>
    right(element) > right(element.parentElement) + 1
    || right(element) > innerWidth
    || element.scrollWidth > element.clientWidth + 1;
  return [...document.querySelectorAll("main :is(table, th, td, pre, li, p, img, h1, h2, h3)")]
    .filter(sticksOut)
    .map((element) => element.textContent.slice(0, 60));
}"""

# JavaScript that returns the words of up to 11 letters that a table's heading breaks across lines.
BROKEN_WORDS = """() => {
  const broken = [];
  for (const heading of document.querySelectorAll("th, th a, th span, th button")) {
    for (const node of heading.childNodes) {
      if (node.nodeType !== Node.TEXT_NODE) continue;
      for (const match of node.data.matchAll(/\\b[a-z]{2,11}\\b/gi)) {
        const range = new Range();
        range.setStart(node, match.index);
        range.setEnd(node, match.index + match[0].length);
        if (range.getClientRects().length > 1) broken.push(match[0]);
      }
    }
  }
  return broken;
}"""

IMAGES_LOAD_AND_HAVE_ALT_TEXT = "[...document.images].every((img) => img.naturalWidth && img.alt)"


@pytest.fixture
def ranked(toy_run, write):
    """Store ranked results of four erasers on two made-up datasets in erasebench-out."""
    write("toy.yaml", RANKED_SUITE)
    toy_run("--eraser=leace", "--eraser=inlp", "--eraser=mimic", "--eraser=mean-projection")


@pytest.fixture
def make_site(cli):
    """Return a function that writes a site into the folder `site`, given any results and flags."""
    return partial(cli, "leaderboard", "--format=site", "--out=site")


def site_files():
    """Return the bytes of every file in the folder `site`, by path."""
    return {path: path.read_bytes() for path in Path("site").rglob("*") if path.is_file()}


def page_text(name):
    """Return a page in the folder `site` as text on one line, without its tags."""
    html = Path("site", name).read_text("utf-8")
    return flowed(re.sub("<[^>]*>", "", html))


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_nothing_is_cut_off_on_any_kind_of_page(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for name in SAMPLE_PAGES:
        page.goto((PUBLISHED / name).as_uri())
        assert page.evaluate(CUT_OFF) == [], name
        assert page.evaluate(BROKEN_WORDS) == [], name
        assert "<wbr>" not in page.inner_text("body"), name
        assert page.evaluate("document.documentElement.scrollWidth") == width, name
        assert page.evaluate(IMAGES_LOAD_AND_HAVE_ALT_TEXT), name


def test_the_winner_is_the_first_row_of_a_ranking(page):
    for name in ("datasets/glove-840b", "datasets/cell-lines", "rankings/categorical"):
        page.goto((PUBLISHED / f"{name}.html").as_uri())
        assert re.match(r"1\b", page.locator(".ranking > table td").first.inner_text()), name


def test_a_dataset_on_which_nothing_was_tuned_says_so():
    for name in ("datasets/glove-840b-tuned.html", "methods/mimic.html"):
        assert "tuning only on minilm-words" in (PUBLISHED / name).read_text("utf-8")
    assert "tuning only" not in (PUBLISHED / "datasets/glove-840b.html").read_text("utf-8")


def test_every_link_leads_to_a_file_and_every_file_is_linked():
    linked_from_elsewhere = set()
    for path in PUBLISHED.rglob("*.html"):
        for address in set(re.findall(r'(?:href|src)="(?!data:)([^"]*)"', path.read_text("utf-8"))):
            name, _, anchor = unquote(address).partition("#")
            target = (path.parent / name).resolve() if name else path
            assert target.is_file(), (path, address)
            # An anchor with several choices is for the script, and names no element.
            if anchor and "&" not in anchor:
                assert f'id="{anchor}"' in target.read_text("utf-8"), (path, address)
            if target != path:
                linked_from_elsewhere.add(target)

    # The raw results lie beside the published site, so that the repository holds them once.
    packs = set(PUBLISHED.parent.glob("*/*.jsonl.gz"))
    unhidden_files = {path for path in PUBLISHED.rglob("[!.]*") if path.is_file()}
    assert linked_from_elsewhere == unhidden_files | packs


def test_no_two_pages_have_the_same_title():
    pages = [path.read_text("utf-8") for path in PUBLISHED.rglob("*.html")]
    titles = [re.search("<title>(.*?)</title>", page, re.S)[1] for page in pages]
    assert len(set(titles)) == len(titles)


def test_a_users_site_has_their_numbers_and_keeps_their_text_as_text(
    odd_results, make_site, page, cli
):
    make_site("--highlight=leace")

    page.set_viewport_size({"width": PHONE, "height": 800})
    for path in Path("site").resolve().rglob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate(CUT_OFF) == [], path

    page.goto(Path("site/datasets/blobs.html").resolve().as_uri())
    fields = page.get_by_role("row", name="leace ◄").first.locator("td").all_inner_texts()
    shown_means = [field.split()[0] for field in fields[2:]]  # After the rank and the score.
    stored = [values()["blobs", "leace", 0, metric] for metric in ("leakage", "retention")]
    assert shown_means == [f"{value:.2f}" for value in stored]
    assert "failed: ValueError: <b>no</b>" in page.inner_text("main")

    # The page's command asks for exactly the cells that are stored.
    command = page.locator("main > .command pre").inner_text().replace("=toy", "=toy.yaml")
    _, *arguments = shlex.split(command)
    assert "2 stored, 0 to run" in cli(*arguments, "--plugin=toy.py", "--plugin=odd.py").stderr

    page.get_by_role("link", name=ODD).first.click()
    assert page.inner_text("h1") == ODD


def test_a_methods_page_has_its_idea_source_settings_and_needs(toy_run, write, make_site):
    # The page takes the idea from the first two paragraphs of the eraser's docstring.
    docstring = '"""Drops a column.\n\n    That `is` all.\n\n    Not this.\n    """'
    source = eraser_plugin("ours", members=["stores_rows = True", "citation = 'A {van B} 2020.'"])
    write("mine.py", source.replace("Eraser):\n", f"Eraser):\n    {docstring}\n"))
    toy_run("--plugin=mine.py", "--eraser=ours", "--eraser=oracle-leace", "--eraser=inlp:rounds=2")
    make_site()
    assert "Drops a column. That is all. A van B 2020." in page_text("methods/ours.html")
    assert "holds training rows" in page_text("methods/ours.html")
    assert "again for every row" in page_text("methods/oracle-leace.html")
    assert "rounds=2" in page_text("methods/inlp.html")
    assert "A fit took" in page_text("methods/inlp.html")


def test_older_results_make_a_site_that_claims_nothing_they_lack(make_site):
    make_site(*(ROOT / "tests/stored" / name for name in ("v1", "v1-audited", "v1-discovery")))
    assert "Protocol 1 has a hole" in page_text("index.html")
    assert "cav" in page_text("finders.html")
    assert "training rows" not in page_text("methods/leace.html")
    make_site(ROOT / "tests/stored/v1-discovery")
    assert "rank no eraser" in page_text("index.html")


def test_writing_again_replaces_only_the_sites_own_files(ranked, make_site, write):
    make_site()
    files_before = site_files()
    make_site()
    assert site_files() == files_before

    # The manifest lists the site's own files. Even so, a path outside the site must be left alone.
    users_files = [write("site/datasets/notes.html", "mine"), write("outside.txt", "mine")]
    with Path("site/.erasebench-site").open("a") as manifest:
        manifest.write("../outside.txt\n")

    make_site("--dataset=blobs:shift=3")

    assert len(list(Path("site/datasets").glob("blobs*.html"))) == 1  # The other's page is gone.
    assert [path.read_text() for path in users_files] == ["mine", "mine"]


def test_a_folder_with_someone_elses_page_is_refused(ranked, make_site, write):
    write("site/index.html", "mine")
    assert "did not write it" in make_site(status=2).stderr
    assert site_files() == {Path("site/index.html"): b"mine"}


def test_flags_that_do_not_go_together_are_refused_and_not_ignored(ranked, make_site, cli):
    for flag in ("--eraser=leace", "--metric=rank", "--details", "--max-leakage=0"):
        assert "Leave out" in make_site(flag, status=2).stderr
    assert "--out" in cli("leaderboard", "--format=site", status=2).stderr
    assert "--format site" in cli("leaderboard", "--out=site", status=2).stderr
    assert not Path("site").exists()


def test_python_writes_the_site_too(ranked):
    assert erasebench.leaderboard(format="site", out="site") == Path("site/index.html")
    with pytest.raises(erasebench.InputError, match="site"):
        erasebench.leaderboard(out="site")
