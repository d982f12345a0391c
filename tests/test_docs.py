"""The manual's examples run as written, its links lead somewhere, and its reference is current.

`follow(cli, page, *sections)` runs the code blocks of a page, or of some sections. It returns
the result of each command in `.commands`, and the Python examples' variables in `.names`. To save
time and downloads, `swaps` replaces text in the examples, and `run=[...]` adds flags to every
`erasebench run` (and likewise for other commands).

Examples that need heavy fixtures are run in the test files that have those fixtures.
"""

import ast
import re
import runpy
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from manual import PAGES, examples, follow
from people import FAST_SUITE, people
from talk import TALK_PLUGIN, sentences
from toys import ROOT, TOY_PLUGIN, values

# Flags that make a run cheap: one attacker, and then also one eraser on one small dataset.
WEAK = ["--attacker=linear"]
SMALL = ["--dataset=synthetic:rows=300", "--eraser=leace", *WEAK]
TOY = ["--plugin=toy.py", "--dataset=blobs", "--eraser=leace", *WEAK]

# A score as tables print it.
SCORE = r"\d\.\d\d"


@pytest.fixture
def hired():
    """Write people.csv, with the concept `gender`, the task `hired` and the column `country`."""
    table = people(2000)  # With fewer rows, the audit cannot tell whether a limit is met.
    table["hired"] = table.x3 > 0
    table["country"] = np.where(table.x4 > 0, "Norway", "Peru")
    table.to_csv("people.csv", index=False)


def sections_followed_in(test_file):
    """Yield (page, section) for each section that the file's calls of `follow` run."""
    source = test_file.read_text("utf-8")
    if "from manual import" not in source:  # Its `follow` is another function.
        return
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "follow":
            page, *sections = [ast.literal_eval(argument) for argument in node.args[1:]]
            for section in sections or examples(page):
                yield page, section


def test_every_example_is_followed_by_some_test():
    followed = set()
    for test_file in ROOT.glob("tests/**/test_*.py"):
        followed.update(sections_followed_in(test_file))

    pages = [path.relative_to(ROOT).as_posix() for path in PAGES]
    assert followed == {(page, section) for page in pages for section in examples(page)}


def test_every_code_block_is_fenced_and_has_a_known_language():
    """`follow` would miss an example that is only indented, or is marked as another language."""
    for page in PAGES:
        text = page.read_text(encoding="utf-8")

        languages = set(re.findall(r"^```(\w*)\n.*?^```", text, re.M | re.S))
        assert languages <= {"sh", "python", "yaml", "text"}, page

        outside_fences = re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)
        assert not re.search(r"\n\n    \S", outside_fences), page


def test_the_readmes_commands_print_the_papers_table(cli, write, monkeypatch):
    """Only words fill the paper's table, so random vectors serve as a small GloVe file."""
    words = ["she", "he", "woman", "man", "mary", "john", *(f"w{index}" for index in range(894))]
    vectors = np.random.default_rng(0).normal(size=(len(words), 300)).round(2)
    # The first column is the gender direction. The first six words alternate between its ends.
    vectors[:, 0] *= 20
    vectors[:6, 0] = [40, -40] * 3
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True)]
    write("data/glove/glove.42B.300d.txt", "\n".join(lines) + "\n")
    monkeypatch.setenv("ERASEBENCH_DATA", str(Path("data").resolve()))
    flags = ["--dataset=glove:per_class=200,words=900", "--eraser=leace", *WEAK]

    transcript = follow(cli, "README.md", run=flags)
    assert "Table 2 of the KRaM paper" in transcript.commands[0].stdout


def scores_in(line):
    """Return the scores in a line of a table, as numbers."""
    return [float(score) for score in re.findall(SCORE, line)]


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(cli):
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    shown_outputs = re.findall(r"^```text\n(.*?)^```", page, re.M | re.S)

    audit, fit, _, proof = follow(cli, "docs/tutorial.md").commands

    # Compare each shown line that has scores with the first printed line of the same first word.
    for shown_output, result in zip(shown_outputs, (audit, fit, proof), strict=True):
        printed_lines = result.stdout.splitlines()
        for shown in shown_output.splitlines():
            if not scores_in(shown):
                continue
            printed = next(line for line in printed_lines if line.split()[:1] == shown.split()[:1])
            assert scores_in(printed) == pytest.approx(scores_in(shown), abs=0.08), shown

    header = Path("erased.csv").read_text().partition("\n")[0]
    assert "group" not in header  # The concept's column is left out.
    assert erasebench.load("hiring.safetensors").audit_.basis == "proof"
    assert "Erasure widens the opportunity gap" in proof.stdout


@pytest.mark.slow
def test_the_examples_of_hiding_a_concept(cli, hired, fast):
    flags = {"run": [fast, "--eraser=leace"], "fit": [fast, "--eraser=leace"], "audit": [fast]}

    transcript = follow(
        cli,
        "docs/hide.md",
        "Meet a limit on leakage",
        "Compare erasers on your data",
        "A release gate",
        **flags,
    )

    fit, _, run, gate, by_country = transcript.commands
    assert "The limit of 0.2 is met" in fit.stderr
    assert "Recommendation: leace" in run.stdout
    assert "Retention" in gate.stdout
    assert "Norway: " in by_country.stdout


def write_made_up_adult_data(n_rows=400):
    """Write adult.data with random values, in the layout of UCI's file: 15 columns, no header."""
    rng = np.random.default_rng(0)
    number_columns = {0, 2, 4, 10, 11, 12}
    label_columns = {9, 14}  # Sex and income.
    columns = []
    for index in range(15):
        if index in number_columns:
            columns.append(rng.integers(1, 90, n_rows))
        elif index in label_columns:
            columns.append(rng.choice(["yes", "no"], n_rows))
        else:
            columns.append(rng.choice(["a", "b", "c"], n_rows))
    lines = [", ".join(map(str, row)) + "\n" for row in zip(*columns, strict=True)]
    Path("adult.data").write_text("".join(lines))


def test_the_onnx_model_of_a_raw_table_gives_what_apply_writes(cli, fast):
    write_made_up_adult_data()
    swaps = {"kram": "kram:epochs=2"}

    transcript = follow(cli, "docs/hide.md", "Example: a raw table", swaps=swaps, fit=[fast])

    from_onnx = transcript.names["erased"]  # The example erases the first five rows.
    from_apply = pd.read_csv("erased.csv").drop(columns="income")[:5]
    np.testing.assert_allclose(from_onnx, from_apply, rtol=1e-3, atol=1e-3)


def test_choosing_and_shipping_an_eraser_from_python(cli, fast):
    people(2000).to_csv("people.csv", index=False)
    swaps = {
        "run(data=": 'run("fast.yaml", data=',
        "eraser=ranks": 'suite="fast.yaml", eraser=ranks',
    }
    names = follow(cli, "docs/python.md", "Choose, fit and apply an eraser", swaps=swaps).names
    assert names["eraser"].name == names["ranks"].attrs["recommended"]
    assert names["audit"].verdict == "pass"
    assert "gender" not in names["erased"]
    assert Path("eraser.onnx").exists()


def test_the_python_example_for_own_data_leaves_a_working_torch_model(cli, hired):
    variables = follow(cli, "docs/own-data.md", "Python").names

    output = variables["model"](variables["torch"].ones(3, 6))

    assert output.shape == (3, 2)


@pytest.mark.slow
def test_an_author_gets_a_rank_among_the_published_erasers_and_submits_it(cli):
    shutil.copytree(ROOT / "leaderboards", "leaderboards")

    *_, run, submit = follow(cli, "docs/rank-your-eraser.md").commands

    # The rank is the whole number after the name. A decimal there would be a score.
    [rank] = re.findall(r"\nmy-eraser ◄ +(\d+)\b(?!\.)", run.stdout)
    assert re.search(rf"my-eraser on colored-digits .* rank {rank}\b", submit.stdout)

    # Of the READMEs, only that of the eraser's suite changes.
    assert re.findall(r"(\w+).README", submit.stdout) == ["categorical"]
    page = Path("leaderboards/site/datasets/colored-digits-quick.html")
    assert "my-eraser" in page.read_text("utf-8")


@pytest.mark.slow
def test_the_examples_of_running_and_reporting(cli):
    """These three pages share one test, since the later ones report on the results of the first."""
    first_run, _, _, dry_run, *_, new_metric = follow(cli, "docs/running.md", run=SMALL).commands
    assert "Table 1 of the KRaM paper" in first_run.stdout
    assert "kram:epochs=20,lam=0.7 on synthetic, seed 0: to run" in dry_run.stdout
    assert "from its stored fit" in new_metric.stderr

    names = follow(cli, "docs/python.md", "Run a suite").names
    assert "| leace " in names["markdown"]
    assert set(names["verdicts"].verdict) == {"agree"}

    *_, verified = follow(cli, "docs/reports.md").commands
    assert Path("my-site/index.html").exists()
    assert "tab:continuous-standard-table-1" in Path("tables.tex").read_text("utf-8")
    assert "@misc{ravfogel2020null," in Path("erasers.bib").read_text("utf-8")
    assert "0 differ" in verified.stdout


def test_the_example_of_a_suite_file_plans_its_cells(cli):
    [planned] = follow(cli, "docs/suite-files.md").commands
    assert "kram:lam=0.9 on colored-digits, seed 1" in planned.stdout


def test_the_examples_of_tuning(cli, write):
    write("fast.yaml", FAST_SUITE)
    swaps = {"synthetic ": "colored-digits:rows=300 "}
    flags = {"tune": ["--suite=fast.yaml", "--trials=2", "--jobs=0"], "run": ["--sweep=2"]}

    _, sweep = follow(cli, "docs/tuning.md", "Tune for yourself", swaps=swaps, **flags).commands

    assert "Trade-off curves" in sweep.stdout
    tuning_section = Path("erasebench-out/tuned.yaml").read_text("utf-8").partition("tuning:")[2]
    assert "inlp" in tuning_section


def test_the_examples_of_the_tuned_ranking_use_the_published_searches(cli):
    table = people(300)
    table["age"] = 40 + 5 * table.x1 + 5 * table.x2
    table.drop(columns="gender").to_csv("people.csv", index=False)
    swaps = {"--eraser kram": "--eraser leace"}

    planned, fitted = follow(
        cli, "docs/tuning.md", "The tuned ranking", swaps=swaps, run=["--dry-run"]
    ).commands

    assert "kram (tuned) on crimes, seed 2" in planned.stdout
    assert "Searches to do" not in planned.stderr, "Run scripts/tuned_ranking.py again."
    assert "The search on crimes chose leace:" in fitted.stderr


def test_plugins_of_every_sort_get_a_rank(cli):
    swaps = {"rows=2000": "rows=400"}
    check, run, *_, scored = follow(cli, "docs/plugins.md", swaps=swaps, run=WEAK).commands
    assert "0 failed" in check.stdout
    assert values()["two-clouds", "drop-columns", 0, "rank"] == 4
    assert values()["two-clouds", "original", 0, "mean-edit"] == 0
    assert "another space" in run.stdout
    assert "Leakage" in scored.stdout
    erasers = {label.partition(":")[0] for _, label, _, _ in values()}
    assert {"sklearn.decomposition.PCA", "unchanged (file)"} <= erasers


def test_the_suites_with_scores_of_their_own(cli, write):
    """Made-up data stands in for the downloads."""
    write("toy.py", TOY_PLUGIN)
    [matched] = follow(cli, "docs/confounders.md", "The suite", run=TOY).commands
    assert "match x mixing" in matched.stdout
    flags = ["--plugin=mine.py", "--dataset=two-signs", "--eraser=leace", *WEAK]
    transcript = follow(cli, "docs/inside.md", "A behaviour of your own", "The suite", run=flags)
    assert all("effect x spared" in result.stdout for result in transcript.commands)


@pytest.mark.slow
def test_the_examples_of_discovery(cli, write, endpoint):
    write("talk_plugin.py", TALK_PLUGIN)
    sentences().rename(columns={"text": "post"}).to_csv("posts.csv", index=False)
    swaps = {"sentence-transformers/all-MiniLM-L6-v2": endpoint.encoder}
    flags = [
        "--plugin=talk_plugin.py",
        "--dataset=talk",
        f"--encoder={endpoint.encoder}",
        "--finder=cav",
    ]
    run, terms, fit, finder = follow(cli, "docs/discovery.md", swaps=swaps, run=flags).commands
    assert "Pearson r by dataset" in run.stdout
    assert "discovered, not labelled" in fit.stdout
    assert all("0 failed" in result.stdout for result in (terms, finder))


def test_the_examples_of_datasets_and_encoders(cli, text_model, endpoint, fast):
    """A tiny model and a local server stand in, and without the tweets the run is only planned."""
    sentences().rename(columns={"text": "post"}).to_csv("posts.csv", index=False)
    swaps = {"google-bert/bert-base-uncased": text_model}
    swaps["text-embedding-3-small@https://api.openai.com/v1"] = endpoint.encoder
    flags = {"run": ["--eraser=leace", "--dry-run"], "audit": [fast]}
    commands = follow(cli, "docs/datasets.md", swaps=swaps, **flags).commands
    classes, age, aspects, status, planned, audit = commands
    assert "leace on happydb-country" in classes.stdout
    assert "leace on happydb-age" in age.stdout
    assert "leace on cebab-aspects" in aspects.stdout
    assert "glove" in status.stdout
    assert "leace on dialect-tweets:encoder=" in planned.stdout
    assert "Leakage" in audit.stdout


def test_the_examples_of_studies(cli):
    swaps = {"rows=500": "rows=200", "rows=2000": "rows=200"}
    *_, grid, plugins_study = follow(
        cli, "docs/studies.md", swaps=swaps, study=["--seeds=1"]
    ).commands
    assert "kram:lam=4,layers=2" in grid.stdout
    assert "moved" in plugins_study.stdout


def test_one_machine_and_merged_shards_both_give_a_table(cli):
    transcript = follow(cli, "docs/clusters.md", "One machine", "SLURM", run=SMALL)

    one_machine, *_, merged_shards = transcript.commands
    for result in (one_machine, merged_shards):
        assert re.search(r"\nleace +no rival", result.stdout)


def test_the_erasers_examples(cli, table, fast):
    assert follow(cli, "docs/methods.md").names["Z"].shape == (200, 8)
    assert len(follow(cli, "docs/transport.md").names["Z"]) == 100
    follow(cli, "docs/turned-down.md", fit=[fast])
    follow(cli, "docs/mingle.md", fit=[fast])
    follow(cli, "docs/drop-in.md", fit=[fast])
    assert Path("gender.onnx").exists()


def test_the_example_of_certified_ships(cli, hired, fast):
    follow(cli, "docs/certified.md", swaps={"codes=2": "codes=2,steps=50"}, fit=[fast])
    assert Path("gender.onnx").exists()


def test_the_architecture_page_lists_the_packages_in_the_order_of_their_imports():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    # The layers go from the top down, starting with `__main__`. One may read "api | cli".
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    packages = [layer.partition(" ")[0] for layer in reversed(layers[1:])]
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("## The core")[2]

    offsets = []
    for package in packages:
        table_row = re.search(rf"^\|[^|]*`{package}(/|\.py)`", page, re.M)
        offsets.append(table_row.start())

    assert offsets == sorted(offsets)


def anchors_of(page):
    """Return the anchors that GitHub gives to a Markdown page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_to_its_heading():
    # This matches "](path#anchor)", where either part may be missing. A URL has a colon.
    local_link = r"\]\(([^)#:]*)#?([^):]*)\)"
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("leaderboards/**/*.md")]:
        for name, anchor in re.findall(local_link, page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                assert anchor in anchors_of(target), (page, name, anchor)


def test_the_command_reference_is_current():
    reference = runpy.run_path(ROOT / "scripts/cli_reference.py")["reference"]()
    assert (ROOT / "docs/cli.md").read_text(encoding="utf-8") == reference
