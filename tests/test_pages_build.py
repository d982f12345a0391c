"""What GitHub Pages serves: the site with the manual, as `scripts/build_pages.py` builds it.

The slow tests need the dependency group `docs`. `python3 bootstrap.py test -e pages-tests` has it.
"""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import erasebench
from toys import ROOT

SCRIPT = ROOT / "scripts/build_pages.py"
REPOSITORY = "https://code.example/owner/erasebench"


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(SCRIPT)


@pytest.mark.parametrize(
    ("markup", "fault"),
    [
        ('<a href="gone.html">', "no file of the site"),
        ('<img src="gone.svg">', "no file of the site"),
        ('<a href="../outside.html">', "no file of the site"),
        ('<a href="manual/#gone">', "no such anchor"),
        ('<script src="https://cdn.example/a.js"></script>', "another host"),
        ('<link rel="stylesheet" href="//fonts.example/a.css">', "another host"),
    ],
)
def test_a_broken_link_or_a_file_of_another_host_is_a_fault(script, write, markup, fault):
    write("outside.html", "")
    write("site/manual/index.html", '<h1 id="top">')
    sound_links = '<a href="manual/#top"><a href="#job=hide"><a href="https://papers.example">'
    write("site/index.html", sound_links + markup)

    [found] = script["faults_of"](Path("site"))

    assert fault in found


def test_the_build_replaces_no_folder_but_its_own(script, write, monkeypatch):
    mine = write("mine/manual/notes.txt", "Keep this.")
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "mine"])

    with pytest.raises(SystemExit, match="no earlier build"):
        script["main"]()

    assert mine.exists()


def test_the_navigation_lists_every_page_of_the_manual():
    entries = (ROOT / "docs/sphinx/contents.md").read_text("utf-8").split()
    listed = {entry.strip("<>") for entry in entries if "docs/" in entry}
    assert listed == {f"docs/{page.stem}" for page in ROOT.glob("docs/*.md")}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Return the folder that the workflow would upload."""
    pytest.importorskip("sphinx")
    folder = tmp_path_factory.mktemp("pages") / "site"
    environment = {**os.environ, "ERASEBENCH_REPOSITORY": REPOSITORY}
    subprocess.run([sys.executable, SCRIPT, folder], env=environment, check=True)
    return folder


@pytest.fixture
def visit(built, browser):
    """Yield a function that opens a page of the manual, and fail on an error or a foreign request.

    The folder is served below a path of its own, as Pages serves a repository's.
    """
    home = "http://pages.test/erasebench/"
    problems = []

    def answer(route):
        address = route.request.url
        file = built / urlsplit(address).path.removeprefix(urlsplit(home).path)
        if address.startswith(home) and file.is_file():
            route.fulfill(path=file)
        else:
            problems.append(address)
            route.abort()

    page = browser.new_page()
    page.route("**/*", answer)
    page.on("pageerror", lambda error: problems.append(str(error)))

    def visit(path):
        page.goto(f"{home}manual/{path}")
        return page

    yield visit
    page.close()
    assert problems == []


@pytest.mark.slow
def test_every_page_fits_a_phone_and_loads_only_the_sites_own_files(built, visit):
    visit("index.html").set_viewport_size({"width": 320, "height": 640})
    manual = built / "manual"
    paths = [path.relative_to(manual).as_posix() for path in manual.rglob("*.html")]
    assert "docs/tutorial.html" in paths

    too_wide = [p for p in paths if visit(p).evaluate("document.documentElement.scrollWidth") > 320]

    assert too_wide == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "address"),
    [
        ("noise floor", "docs/protocol.html"),
        ("leakage_scorer", "docs/api.html#erasebench.leakage_scorer"),
    ],
)
def test_a_search_by_keyboard_leads_to_the_page(visit, words, address):
    page = visit("docs/tutorial.html")

    page.get_by_role("textbox", name="Search").fill(words)
    page.keyboard.press("Enter")
    page.locator(f"#search-results a[href^='{address}']").first.press("Enter")

    page.wait_for_url(f"**/manual/{address}*")


@pytest.mark.slow
def test_the_reference_describes_every_public_name(visit):
    page = visit("docs/api.html")
    for name in erasebench.__all__:
        assert page.locator(f"[id='erasebench.{name}'] + dd").inner_text().strip(), name


@pytest.mark.slow
def test_the_manual_and_the_leaderboards_lead_to_each_other(visit):
    page = visit("docs/reproduction.html")
    assert page.get_by_role("link", name="Source code").get_attribute("href") == REPOSITORY

    page.locator("article a[href$='/paper.html']").first.click()
    page.wait_for_url("**/erasebench/paper.html")

    visit("docs/reproduction.html").get_by_role("link", name="← Leaderboards").click()
    page.wait_for_url("**/erasebench/index.html")

    page.get_by_role("link", name="Manual", exact=True).click()
    page.wait_for_url("**/erasebench/manual/index.html")


@pytest.mark.slow
def test_a_link_to_a_source_file_gives_that_file(built, visit):
    address = visit("docs/discovery.html").locator("a[href$='/groups.yaml']").get_attribute("href")
    source = ROOT / "plugins/erasebench_plugins/identities/groups.yaml"
    assert (built / "manual/docs" / address).read_bytes() == source.read_bytes()


@pytest.mark.slow
def test_sphinx_refuses_a_broken_link(script, write, capfd):
    pytest.importorskip("sphinx")
    write("clone/README.md", "# Start\n\n[A](docs/gone.md), [B](docs/hide.md#gone-heading)\n")
    write("clone/docs/hide.md", "# Hide\n")

    with pytest.raises(SystemExit):
        script["build_manual"](Path("clone"), Path("manual"))

    warnings = capfd.readouterr().err
    assert "docs/gone.md" in warnings
    assert "gone-heading" in warnings
