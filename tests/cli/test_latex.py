"""The LaTeX tables and their references, compiled with a real TeX where one is installed."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from erasebench.render import latex
from erasebench.render.bibliography import entries
from erasebench.render.table import Caption, Table, text_table
from erasebench.results.notes import Note, NoteKind
from toys import PAPER_SUITE, ROOT, eraser_plugin

# A name that is full of TeX's special characters, and too long for a column.
ODD = r"50% of {$x_1$ & \input{y} #1" + " and then a very long name" * 2
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


# What TeX logs for a table that is too wide or too tall, a missing reference and a repeated label.
TEX_FAULTS = r"Overfull \\hbox \(.*\) in paragraph at lines|too large|undefined|multiply"


def compile_and_read_log(tables):
    """Compile the tables in an article that cites tables.bib, and return the last pass's log."""
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    end = r"\bibliographystyle{plain}\bibliography{tables}\end{document}"
    Path("paper.tex").write_text(start + tables + end, encoding="utf-8")
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, ["bibtex", "paper"], latex, latex):
        subprocess.run(command, check=True, capture_output=True)
    return Path("paper.log").read_text(encoding="latin-1")


def floats_in(tables):
    """Return the source of each `table` environment."""
    return re.findall(r"\\begin\{table\}.*?\\end\{table\}", tables, re.S)


@needs_tex
@pytest.mark.parametrize(
    ("parts", "layout"),
    [
        (["categorical"], []),
        (["categorical", "continuous", "vector"], ["--layout=paper"]),
        (["categorical"], ["--layout=summary", "--highlight=leace"]),
        (["vector", "best", "discovery"], ["--details"]),
    ],
)
def test_the_published_tables_fit_the_page_and_cite_what_the_bib_holds(cli, parts, layout):
    folders = [ROOT / "leaderboards" / part for part in parts]

    tables = cli("leaderboard", *folders, *layout, "--format=tex", "--bib=tables.bib").stdout

    floats = floats_in(tables)
    distinct_labels = set(re.findall(r"\\label\{.*\}", tables))
    assert len(floats) == len(distinct_labels) > 0
    for source in floats:
        assert source.count(r"\begin{tabular}") == 1
        [caption] = re.findall(r"\\caption\{(.*)\}", source)
        sentence_ends = re.findall(r"\.( |$)", caption)
        assert len(sentence_ends) == 2
        assert len(caption) < 400
    assert r"\cite{" in tables

    log = compile_and_read_log(tables)
    log_before_references = log.partition("paper.bbl")[0]
    assert not re.findall(TEX_FAULTS, log_before_references)
    assert "undefined" not in log


@needs_tex
def test_users_names_and_citations_stay_text(toy_run, write):
    write("toy.yaml", PAPER_SUITE.replace("[absent, blobs, twin]", "[blobs]"))
    write("odd.py", eraser_plugin(ODD, members=f"citation = {ODD!r}"))
    write("broken.py", eraser_plugin("broken", fit=f"raise ValueError({ODD!r})"))
    flags = ["--plugin=odd.py", "--plugin=broken.py", "--format=tex", "--bib=tables.bib"]
    for layout in ("summary", "details"):
        log = compile_and_read_log(toy_run(*flags, f"--layout={layout}", status=1).stdout)
        assert "undefined" not in log


@pytest.mark.parametrize(
    ("part", "flags"),
    [
        ("categorical", ["--profile=standard", "--layout=paper"]),
        ("categorical", ["--profile=standard", "--layout=summary"]),
        ("vector", ["--profile=standard", "--details"]),
        ("discovery", ["--profile=quick", "--layout=summary"]),
    ],
)
def test_a_float_prints_that_its_data_is_a_sample_and_hides_that_in_no_comment(cli, part, flags):
    tables = cli("leaderboard", ROOT / "leaderboards" / part, *flags, "--format=tex").stdout

    # The published results on these two datasets come from samples.
    floats = floats_in(tables)
    on_samples = [source for source in floats if re.search("glove-840b|hatexplain", source)]
    assert on_samples
    for source in on_samples:
        assert re.search(r"^[^%\n]*SAMPLE", source, re.M)
        assert not re.search(r"^%.*SAMPLE", source, re.M)


def test_the_caveats_of_a_table_without_rows_are_printed_once_and_in_no_comment():
    sample = Note(NoteKind.CAVEAT, "SAMPLE: 5% of it.")
    notes_alone = Table(Caption("Data"), columns=[], rows=[], notes=[sample])
    with_rows = replace(text_table(Caption("Scores"), "ab", ["cd"]), caveats=[sample])

    for tables in ([notes_alone], [with_rows, notes_alone]):
        assert re.findall(".*SAMPLE.*", latex.render(tables)) == [r"SAMPLE: 5\% of it."]


@pytest.mark.parametrize("layout", ["summary", "details"])
def test_too_few_test_rows_and_a_remark_on_a_method_are_printed_too(cli, layout):
    flags = ["--profile=standard", f"--layout={layout}", "--format=tex"]
    tables = cli("leaderboard", ROOT / "leaderboards/categorical", *flags).stdout

    for caveat in ("to tell low leakage from none", "Weigh its rank accordingly"):
        assert re.search(rf"^[^%\n]*{caveat}", tables, re.M)
        assert not re.search(rf"^%.*{caveat}", tables, re.M)
    # Methods with the same remark share it, which leaves room for other notes.
    assert re.search(r"^kce, rlace|^rlace.*, kce.*: These results are of an earlier", tables, re.M)


def test_a_bib_file_is_overwritten_only_if_erasebench_wrote_it(toy_run, write):
    write("mine.bib", "@book{mine}")
    assert "did not write it" in toy_run("--format=tex", "--bib=mine.bib", status=2).stderr
    assert Path("mine.bib").read_text() == "@book{mine}"

    toy_run("--format=tex", "--bib=new.bib")
    toy_run("--format=tex", "--bib=new.bib")


def test_bib_is_refused_without_latex(toy_run):
    assert "goes with --format tex" in toy_run("--bib=new.bib", status=2).stderr


@pytest.mark.parametrize(
    ("citation", "expected"),
    [
        (
            "Ann B. Öst, Jo {van Eck} 2020. The Rest: Is It Kept? Venue, vol. 2.",
            "@misc{ost2020rest, author = {Ann B. Öst and Jo {van Eck}}, "
            "title = {{The Rest: Is It Kept?}}, year = {2020}, howpublished = {Venue, vol. 2} }",
        ),
        (
            "Doe et al. 2021. arXiv:2101.00001.",
            "@misc{doe2021arxiv210100001, author = {Doe and others}, year = {2021}, "
            "howpublished = {arXiv:2101.00001} }",
        ),
    ],
)
def test_a_citation_becomes_a_bibtex_entry(citation, expected):
    bibtex = entries([citation], str)  # `str` stands in for the function that escapes text.
    assert " ".join(bibtex.split()) == expected
