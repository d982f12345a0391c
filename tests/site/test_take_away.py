"""Take the site's tables away: as files, and by running the commands that the pages print."""

import csv
import io
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from erasebench.results.packs import read_results, write_pack
from erasebench.workflows.publication import read_parts
from erasebench.workflows.site import packs_beside, packs_within
from toys import ROOT

RANKING = "rankings/small.html"
DATASET = "datasets/nouns.html"


@pytest.fixture
def run_command(cli, small_site):
    """Return a function that runs a page's command with further flags, and returns its output.

    As the pages say, a suite and plugins that are not installed are given as files.
    """

    def run_command(command, *flags):
        program, name, *arguments = shlex.split(command)
        assert program == "erasebench"
        if name != "leaderboard":
            suite_file = f"--suite={small_site.home / 'small.yaml'}"
            arguments = [suite_file if word == "--suite=small" else word for word in arguments]
            arguments.append(f"--plugin={small_site.home / 'small.py'}")
        return cli(name, *arguments, *flags).stdout

    return run_command


def download(ranking, text):
    """Return the file behind the first link with this text in a part of a page."""
    address = ranking.locator("a", has_text=text).first.evaluate("(link) => link.href")
    return Path(unquote(urlsplit(address).path))


def command_of(ranking, purpose):
    """Return the first command with this purpose in a part of a page."""
    return ranking.locator(f"[data-purpose={purpose}] pre").first.text_content()


def rows_of(sheet):
    """Return the lines of a CSV text, each as a dict."""
    return list(csv.DictReader(io.StringIO(sheet)))


def shown_scores(ranking):
    """Return the rank and the score that a part of a page shows for each method."""
    cells = ranking.locator("> table .row").evaluate_all(
        "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    return {name: (rank.split()[0], score.split()[0]) for name, rank, score, *_ in cells}


def printed_scores(sheet):
    """Return the same for the first ranking in a sheet that a command has printed."""
    rows = rows_of(sheet)
    scores = {}
    for row in rows:
        if row["dataset"] == rows[0]["dataset"]:
            ranks = "–".join(dict.fromkeys([row["score place"], row["score worst place"]]))
            rank = ranks or row["no place because"] or "control"
            scores[row["eraser"]] = (rank.split()[0], f"{float(row['score ↑']):.2f}")
    return scores


def test_a_tables_commands_print_and_compute_what_its_page_shows(page, small_site, run_command):
    for path, kind in ((DATASET, ""), (RANKING, ""), (RANKING, "words"), (RANKING, "images")):
        page.goto(small_site.address(path) + f"#kind={kind}")
        ranking = page.locator(".ranking:visible").first
        shutil.copy(download(ranking, "raw results"), ".")

        # The working folder starts without results, so `run` computes every cell once.
        for purpose in ("print", "run"):
            sheet = run_command(command_of(ranking, purpose), "--format=csv")
            assert printed_scores(sheet) == shown_scores(ranking), (path, kind, purpose)


def test_a_rows_command_computes_that_row(page, small_site, run_command):
    page.goto(small_site.address(DATASET))
    winner, (_, score) = next(iter(shown_scores(page.locator(".ranking").first).items()))
    on_datasets_page = page.locator("main > .command pre").text_content()
    page.goto(small_site.address(f"methods/{winner}.html"))
    on_methods_page = page.locator("pre", has_text="--dataset=nouns").last.text_content()
    assert on_methods_page == on_datasets_page

    sheet = run_command(on_methods_page, "--format=csv", "--details")

    scores = {name.partition(":")[0]: score for name, (_, score) in printed_scores(sheet).items()}
    assert scores[winner] == score


@pytest.mark.slow
def test_a_tuned_table_shows_the_defaults_and_its_command_searches_again(
    page, small_site, run_command, cli, write
):
    suite = (small_site.home / "small.yaml").read_text("utf-8")
    search = "tuned_ranking: {trials: 2, rows: 400, without: [mean-projection, oracle-leace]}"
    write("tuned.yaml", f"{suite}{search}\nprofiles: {{standard: {{seeds: 1}}}}\n")
    run_command("erasebench run --suite=tuned.yaml --tuned --dataset=nouns", "--out=first")
    cli("leaderboard", "first", "--format=site", "--out=site")
    page.goto(Path("site", DATASET).resolve().as_uri())
    ranking = page.locator(".ranking").first
    assert "Score at defaults" in ranking.locator("> table thead").inner_text()

    command = command_of(ranking, "run").replace("--suite=small", "--suite=tuned.yaml")

    assert "leace (tuned)" in shown_scores(ranking)
    assert printed_scores(run_command(command, "--format=csv")) == shown_scores(ranking)


@pytest.mark.slow
def test_rows_with_settings_of_their_own_are_verified_cell_by_cell(
    page, small_site, run_command, cli
):
    """No `run` gives a table whose erasers have different seeds."""
    run = "erasebench run --suite=small --dataset=nouns"
    run_command(run, "--eraser=leace", "--seeds=2")
    run_command(run, "--eraser=drop", "--seeds=1")
    cli("leaderboard", "--format=site", "--out=site")
    page.goto(Path("site", DATASET).resolve().as_uri())
    ranking = page.locator(".ranking").first
    shutil.copy(download(ranking, "raw results"), ".")

    assert "Cells: 5 agree, 0 differ, 0 not verified." in run_command(command_of(ranking, "verify"))


def test_an_earlier_protocols_table_says_that_its_command_gives_other_numbers(
    page, small_site, run_command, cli
):
    results = read_results([small_site.home / "erasebench-out"])
    old = [result.model_copy(update={"protocol": 2}) for result in results]
    write_pack(Path("old.jsonl.gz"), old)
    cli("leaderboard", "old.jsonl.gz", "--dataset=nouns", "--format=site", "--out=site")
    page.goto(Path("site", DATASET).resolve().as_uri())
    ranking = page.locator(".ranking").first

    assert "no command gives these numbers again" in ranking.text_content()
    rows = rows_of(run_command(command_of(ranking, "renew"), "--format=csv"))
    assert {row["eraser"] for row in rows} == set(shown_scores(ranking))
    assert "2" not in {row["protocol"] for row in rows}
    # The site holds the results of the chosen dataset, and no others.
    raw = read_results([download(ranking, "raw results")])
    assert {result.dataset.label for result in raw} == {"nouns"}


def test_the_files_of_a_table_hold_what_its_page_shows(page, small_site):
    for path in (DATASET, RANKING):
        page.goto(small_site.address(path))
        ranking = page.locator(".ranking").first
        rank, score, *_, task = ranking.locator("> table [data-method=leace] td").all_inner_texts()

        rows = rows_of(download(ranking, "CSV").read_text("utf-8"))
        assert [row["Method"] for row in rows] == list(shown_scores(ranking))
        [row] = [row for row in rows if row["Method"] == "leace"]
        name = "Score" if path == DATASET else "Mean score"
        mean, low, high = (float(row[f"{name} {end}"]) for end in ("↑", "95% low", "95% high"))
        assert score.split() == [f"{mean:.2f}", f"({low:.2f}–{high:.2f})"]
        assert row["Rank"] == rank.split()[0]
        assert f"{float(row['Task: Acc. (y) ↑']):.1%}" == task
        assert "to tell low leakage from none" in rows[0]["Notes"]

        latex = download(ranking, "LaTeX").read_text("utf-8")
        assert f"{mean:.2f} ({low:.2f}--{high:.2f})" in latex
        cited = {key for keys in re.findall(r"\\cite\{(.*?)\}", latex) for key in keys.split(",")}
        bibtex = download(ranking, "BibTeX").read_text("utf-8")
        assert cited
        assert cited <= set(re.findall(r"@misc\{(\w+)", bibtex))


def test_a_methods_results_and_the_winners_can_be_taken_away_as_their_rankings_have_them(
    page, small_site
):
    rankings = {"Overall": RANKING}
    rankings |= {name: f"datasets/{name}.html" for name in ("nouns", "verbs", "photos")}
    shown = {}
    for name, path in rankings.items():
        page.goto(small_site.address(path))
        shown[name] = shown_scores(page.locator(".ranking").first)

    def taken_from(path):
        """Return the method, rank and score of each line in a page's CSV, by the dataset."""
        page.goto(small_site.address(path))
        rows = rows_of(download(page.locator("main"), "CSV").read_text("utf-8"))
        assert "to tell low leakage from none" in rows[0]["Notes"]
        return {
            row["Dataset"]: (row["Method"], (row["Rank"], f"{float(row['Score ↑']):.2f}"))
            for row in rows
        }

    of_leace = {name: ("leace", scores["leace"]) for name, scores in shown.items()}
    assert taken_from("methods/leace.html") == of_leace
    del shown["Overall"]
    winners = {name: next(iter(scores.items())) for name, scores in shown.items()}
    assert taken_from("leaderboards.html") == winners


def test_all_latex_files_can_go_into_one_document(small_site):
    sources = [path.read_text("utf-8") for path in small_site.folder.rglob("*.tex")]
    labels = re.findall(r"\\label\{(.*?)\}", "".join(sources))
    assert len(set(labels)) == len(labels) >= len(sources) > 1


def test_a_command_takes_focus_and_its_button_copies_it(browser, small_site):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    page.goto(small_site.address(DATASET))
    page.locator(".commands summary").first.press("Enter")
    command = page.locator(".command").first

    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.tagName") == "PRE"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    command.get_by_text("Copied").wait_for()
    text = command.locator("pre").text_content()
    assert page.evaluate("navigator.clipboard.readText()") == text

    # Where the browser has no clipboard to offer, the command is selected.
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    command.locator("button").click()
    assert page.evaluate("getSelection().toString()") == text
    context.close()


def test_a_site_holds_its_raw_results_once_and_always_in_the_same_bytes(small_site):
    results = read_results([small_site.home / "erasebench-out"])
    [pack] = packs_within(reversed(results))
    assert (small_site.folder / pack.path).read_bytes() == pack.content
    assert len(read_results([small_site.folder / pack.path])) == len(results)


def test_the_published_site_links_to_the_packs_beside_it_and_copies_none():
    Path("leaderboards/inside").mkdir(parents=True)
    shutil.copy(ROOT / "leaderboards/inside/results.jsonl.gz", "leaderboards/inside")

    [pack] = packs_beside(read_parts(Path("leaderboards")), Path("leaderboards"))

    assert (pack.path, pack.content) == ("../inside/results.jsonl.gz", None)
    assert {result.suite for result in pack.results} == {"inside"}
