"""The single-page HTML report in a real browser, and the figures of leakage against retention.

`toy_run` calls `erasebench run` on toy.yaml. The fixture `odd_results` stores results on two
datasets. Among them are an eraser whose name `ODD` is full of markup, the failed eraser `broken`,
and a trade-off curve, which shows one eraser at several strengths.
"""

import math
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from erasebench.planning.suite import read_suite
from erasebench.text.entries import Entry
from toys import ODD, RANKED_SUITE, ROOT, values

PHONE_WIDTH = 390


@pytest.fixture
def visit(page, cli):
    """Return a function that opens the report on some results in a phone's window."""
    page.set_viewport_size({"width": PHONE_WIDTH, "height": 800})

    def visit(*folders):
        report = Path("report.html")
        report.write_bytes(cli("leaderboard", *folders, "--format=html").stdout_bytes)
        page.goto(report.resolve().as_uri())
        return page

    return visit


def visible_erasers(section):
    """Return the names in the visible rows of a section's first group of rows, from the top."""
    return section.locator("tbody:first-of-type .row:visible > th").all_inner_texts()


def svg_texts(path):
    """Return every piece of text in an SVG file."""
    return list(ElementTree.parse(path).getroot().itertext())


def test_the_report_sorts_filters_and_explains_itself(odd_results, visit, cli):
    page = visit()
    assert page.locator("h2").first.inner_text().startswith("Overall")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
    assert page.locator(".picture:visible").count() == 2

    # A second click on a heading sorts the other way, here from the lowest. Failures stay last.
    page.select_option("[name=dataset]", "blobs")
    [section] = page.locator("section:visible").all()
    for heading in ("Retention ↑", "Matrix rank ↑", "Matrix rank ↑"):
        section.get_by_role("button", name=heading).click()
    erasers = visible_erasers(section)
    matrix_ranks = [values().get(("blobs", name, 0, "rank"), math.inf) for name in erasers]
    assert matrix_ranks == sorted(matrix_ranks)
    assert erasers[-1] == "broken"
    assert ODD in erasers

    # A click on an eraser unfolds its facts, and a filter hides them with their row.
    section.get_by_role("button", name="broken").click()
    assert "failed: ValueError: <b>no</b>" in section.locator(".facts:visible").inner_text()
    page.select_option("[name=family]", "linear")
    assert set(visible_erasers(section)) == {"leace", "inlp"}
    assert not section.locator(".facts:visible").count()

    # The facts hold the parameters, and a command that asks for exactly the stored cells.
    section.get_by_role("button", name="inlp").click()
    assert "rounds=null" in section.inner_text()
    command = section.locator(".command pre:visible").inner_text().replace("=toy", "=toy.yaml")
    _, *arguments = command.split()
    assert "2 stored, 0 to run" in cli(*arguments, "--plugin=toy.py").stderr


def test_the_report_compares_two_methods_and_keeps_that_in_its_address(small_site, visit):
    page = visit(small_site.home / "erasebench-out")
    for label, choice in {"Kind of data": "words", "Compare": "leace", "With": "drop"}.items():
        page.get_by_label(label).select_option(choice)

    page.reload()

    assert page.locator("h2:visible").first.inner_text().startswith("Kind of data: words")
    first, second, *_ = page.locator(".comparison:visible b").all_inner_texts()
    assert first == "leace and drop tie on score."
    assert second == "leace and drop tie on retention."


def test_results_of_format_1_make_a_report(visit):
    page = visit(ROOT / "tests/stored/v1", ROOT / "tests/stored/v1-discovery")
    assert "leace" in page.inner_text("main")
    assert "cav" in page.inner_text("main")


def test_a_suites_remark_goes_with_its_eraser_into_every_format(toy_run, write, visit, cli):
    # `kce` is an eraser that does not run here, and `inpl` is a misspelling.
    remarks = "remarks: {inlp: '<b>Ours</b> & 5%', kce: Unseen, inpl: Unseen}"
    write("toy.yaml", RANKED_SUITE + remarks)

    warnings = toy_run("--eraser=inlp:rounds=2", "--dataset=blobs").stderr

    assert "remark on inpl" in warnings
    assert "remark on kce" not in warnings
    assert "inlp: <b>Ours</b> & 5%" in visit().inner_text("header")
    remark_by_format = {
        "terminal": "inlp: <b>Ours</b> & 5%",
        "md": "inlp: &lt;b>Ours&lt;/b> & 5%",
        "tex": r"/b\textgreater{} \& 5\%",
    }
    for output_format, remark in remark_by_format.items():
        output = cli("leaderboard", f"--format={output_format}").stdout
        assert output.count(remark) == 1
        assert "Unseen" not in output


def test_each_suite_with_transport_says_that_the_maintainers_wrote_it():
    paths = [*ROOT.glob("plugins/*/suites/*.yaml"), *ROOT.glob("leaderboards/*/*.yaml")]
    suites = [read_suite(path) for path in paths]

    with_transport = [suite for suite in suites if Entry("transport") in suite.erasers]

    assert len(with_transport) == 7
    assert all("maintainers wrote it" in suite.remarks["transport"] for suite in with_transport)


def test_figures_are_written_as_svg_and_pdf_and_keep_names_as_text(odd_results, cli):
    cli("leaderboard", "--figures=figures")

    assert len(list(Path("figures").glob("*.pdf"))) == 2
    assert Path("figures/toy-quick-blobs.pdf").read_bytes().startswith(b"%PDF")
    svg = Path("figures/toy-quick-blobs.svg")
    assert {"leace", "95% interval", "trade-off curve of pca", ODD} <= set(svg_texts(svg))

    cli("leaderboard", "--figures=again")
    assert Path("again/toy-quick-blobs.svg").read_bytes() == svg.read_bytes()


def test_a_long_title_is_wrapped_to_fit_its_figure(toy_run, write, cli):
    write("toy.yaml", f"{RANKED_SUITE}name: {'long' * 25}")
    toy_run("--dataset=blobs", "--eraser=leace")
    cli("leaderboard", "--figures=figures")
    [figure] = Path("figures").glob("*.svg")
    texts = [text.strip() for text in svg_texts(figure)]
    assert "long" * 25 in "".join(texts)
    assert max(len(text) for text in texts if "long" in text) <= 105


@pytest.mark.slow
def test_many_curves_get_a_panel_each_and_may_have_fewer_seeds(toy_run, write, visit, cli):
    erasers = [f"pca:strength=0.{tenths}" for tenths in range(1, 6)]
    write("toy.yaml", RANKED_SUITE)
    flags = ["--dataset=blobs", *(f"--eraser={eraser}" for eraser in erasers)]
    toy_run(*flags, "--sweep=2")  # The curves run on one seed, and the table's rows on two.
    toy_run(*flags, "--seeds=2")

    output = cli("leaderboard", "--figures=figures").stdout

    assert "Over 2 seeds" in output
    assert "The seeds of the trade-off curves: 0." in output
    assert "different seeds" not in output
    assert "Seeds" not in output

    assert "trade-off curve" not in "".join(svg_texts("figures/toy-quick-blobs.svg"))
    headings = {f"{eraser}, by strength" for eraser in erasers}
    assert headings <= set(svg_texts("figures/toy-quick-blobs-curves.svg"))
    page = visit()
    page.get_by_text("trade-off curve").first.click()
    assert page.locator(".panels svg:visible").count() == len(erasers)


def test_only_figures_as_pdf_need_matplotlib(odd_results, cli, monkeypatch):
    # This makes the module that draws fail to import, as it does without the extra `plots`.
    monkeypatch.setitem(sys.modules, "erasebench.render.figures.pdf", None)
    shown = cli("leaderboard", "--format=html")
    assert "<title>leace: Leakage" in shown.stdout
    assert ".[plots]" in cli("leaderboard", "--figures=figures", status=2).stderr
