"""The HTML report in a real browser, and the figures."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from erasebench.planning.suite import read_suite
from erasebench.text.entries import Entry
from toys import ODD, RANKED_SUITE, ROOT, values


@pytest.fixture
def visit(browser, cli):
    """Opens a report. It may log nothing, and ask for nothing but itself."""
    page, events = browser.new_page(viewport={"width": 390, "height": 800}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda r: r.url.startswith(("data:", "file:")) or events.append(r))

    def visit(*places):
        Path("report.html").write_bytes(cli("leaderboard", *places, "--format=html").stdout_bytes)
        page.goto(Path("report.html").resolve().as_uri())
        return page

    yield visit
    page.close()
    assert not events


def names(section):
    return section.locator("tbody:first-of-type .row:visible > th").all_inner_texts()


def test_the_report_sorts_filters_and_explains_itself(odd_results, visit, cli):
    page = visit()
    assert page.locator("h2").first.inner_text().startswith("Overall")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("[...document.images].map(each => each.naturalWidth > 0)") == [True] * 2

    page.select_option("#dataset", "blobs")
    [section] = page.locator("section:visible").all()
    for button in ("Retention ↑", "Matrix rank ↑", "Matrix rank ↑"):
        section.get_by_role("button", name=button).click()
    ranks = [values().get(("blobs", name, 0, "rank"), 99) for name in names(section)]
    assert ranks == sorted(ranks)
    assert names(section)[-1] == "broken"
    assert ODD in names(section)

    section.get_by_role("button", name="broken").click()
    assert "failed: ValueError: <b>no</b>" in section.locator(".facts:visible").inner_text()
    page.select_option("#family", "linear")
    assert set(names(section)) == {"leace", "inlp"}
    assert not section.locator(".facts:visible").count()

    section.get_by_role("button", name="inlp").click()
    assert "rounds=null" in section.inner_text()
    command = section.locator(".command:visible").inner_text().replace("=toy", "=toy.yaml")
    assert "2 stored, 0 to run" in cli(*command.split()[1:], "--plugin=toy.py").stderr


def test_results_of_format_1_make_a_report(visit):
    page = visit(ROOT / "tests/stored/v1", ROOT / "tests/stored/v1-discovery")
    assert "leace" in page.inner_text("main")
    assert "cav" in page.inner_text("main")


def test_a_suites_remark_goes_with_its_eraser_into_every_form(toy_run, write, visit, cli):
    write(
        "toy.yaml", RANKED_SUITE + "remarks: {inlp: '<b>Ours</b> & 5%', kce: Unseen, inpl: Unseen}"
    )
    warnings = toy_run("--eraser=inlp:rounds=2", "--dataset=blobs").stderr
    assert "remark on inpl" in warnings
    assert "remark on kce" not in warnings
    assert "inlp: <b>Ours</b> & 5%" in visit().inner_text("header")
    for form, text in {
        "terminal": "inlp: <b>Ours</b> & 5%",
        "md": "inlp: &lt;b>Ours&lt;/b> & 5%",
        "tex": r"/b\textgreater{} \& 5\%",
    }.items():
        shown = cli("leaderboard", f"--format={form}").stdout
        assert shown.count(text) == 1
        assert "Unseen" not in shown


def test_each_suite_with_transport_says_who_wrote_it():
    files = [*ROOT.glob("plugins/*/suites/*.yaml"), *ROOT.glob("leaderboards/*/*.yaml")]
    suites = [each for each in map(read_suite, files) if Entry("transport") in each.erasers]
    assert len(suites) == 7
    assert all("maintainers wrote it" in each.remarks["transport"] for each in suites)


def test_figures_are_written_as_svg_and_pdf_and_keep_names_as_text(odd_results, cli):
    cli("leaderboard", "--figures=figures")
    assert len(list(Path("figures").glob("*.pdf"))) == 2
    assert Path("figures/toy-quick-blobs.pdf").read_bytes().startswith(b"%PDF")
    svg = Path("figures/toy-quick-blobs.svg").read_bytes()
    texts = [*ElementTree.fromstring(svg).itertext()]
    assert {"leace", "Pareto front", "trade-off curve", ODD[:23] + "…"} <= set(texts)
    cli("leaderboard", "--figures=again")
    assert Path("again/toy-quick-blobs.svg").read_bytes() == svg


def test_a_long_title_is_wrapped_to_fit_its_figure(toy_run, write, cli):
    write("toy.yaml", f"{RANKED_SUITE}name: {'long' * 25}")
    toy_run("--dataset=blobs", "--eraser=leace")
    cli("leaderboard", "--figures=figures")
    [figure] = Path("figures").glob("*.svg")
    texts = [text.strip() for text in ElementTree.parse(figure).getroot().itertext()]
    assert "long" * 25 in "".join(texts)
    assert max(len(text) for text in texts if "long" in text) <= 80


def test_many_curves_get_a_panel_each_and_may_have_fewer_seeds(toy_run, write, visit, cli):
    swept = [f"pca:strength=0.{tenths}" for tenths in range(1, 6)]
    write("toy.yaml", RANKED_SUITE)
    flags = ["--dataset=blobs", *(f"--eraser={each}" for each in swept)]
    toy_run(*flags, "--sweep=2")
    toy_run(*flags, "--seeds=2")
    shown = cli("leaderboard", "--figures=figures").stdout
    assert "Over 2 seeds" in shown
    assert "The seeds of the trade-off curves: 0." in shown
    assert "different seeds" not in shown
    assert "Seeds" not in shown

    main, panels = (
        {*ElementTree.parse(f"figures/toy-quick-blobs{ending}.svg").getroot().itertext()}
        for ending in ("", "-curves")
    )
    assert "trade-off curve" not in main
    assert {*swept, "by strength"} <= panels
    page = visit()
    page.get_by_text("trade-off curve").first.click()
    assert page.locator("img:visible").count() == 2


def test_without_the_extra_the_page_has_no_figures_and_says_why(odd_results, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "erasebench.render.figures.trade_off", None)
    shown = cli("leaderboard", "--format=html")
    assert ".[plots]" in shown.stderr
    assert "leace" in shown.stdout
    assert ".[plots]" in cli("leaderboard", "--figures=figures", status=2).stderr
