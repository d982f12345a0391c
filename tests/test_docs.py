"""The manual's examples run as written. Those that need heavy fixtures run beside those."""

import ast
import re
import runpy
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from manual import PAGES, examples, follow
from people import FAST_SUITE, people
from talk import TALK_PLUGIN, sentences
from toys import ROOT, TOY_PLUGIN, values

WEAK = ["--attacker=linear"]
SMALL = ["--dataset=synthetic:rows=300", "--eraser=leace", *WEAK]
TOY = ["--plugin=toy.py", "--dataset=blobs", "--eraser=leace", *WEAK]


@pytest.fixture
def hired():
    table = people(2000)  # With fewer, the audit cannot tell.
    table.assign(hired=table.x3 > 0, country=np.where(table.x4 > 0, "Norway", "Peru")).to_csv(
        "people.csv", index=False
    )


def test_every_example_is_followed_by_some_test():
    followed = set()
    for file in ROOT.glob("tests/**/test_*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "follow":
                page, *sections = map(ast.literal_eval, node.args[1:])
                followed |= {(page, each) for each in sections or examples(page)}
    pages = [each.relative_to(ROOT).as_posix() for each in PAGES]
    assert followed == {(page, section) for page in pages for section in examples(page)}
    for page in PAGES:  # No example escapes by having no language, or none of those.
        text = page.read_text(encoding="utf-8")
        assert {*re.findall(r"^```(\w*)\n.*?^```", text, re.M | re.S)} <= {
            "sh",
            "python",
            "yaml",
            "text",
        }
        assert not re.search(r"\n\n    \S", re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)), (
            page
        )


def test_the_readmes_commands(cli, write, monkeypatch):
    """Only words fill the paper's table, so random vectors serve as a small GloVe file."""
    words = ["she", "he", "woman", "man", "mary", "john", *(f"w{index}" for index in range(894))]
    vectors = np.random.default_rng(0).normal(size=(len(words), 300)).round(2)
    vectors[:, 0] *= 20
    vectors[:6, 0] = [40, -40] * 3
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True)]
    write("data/glove/glove.42B.300d.txt", "\n".join(lines) + "\n")
    monkeypatch.setenv("ERASEBENCH_DATA", str(Path("data").resolve()))
    flags = ["--dataset=glove:per_class=200,words=900", "--eraser=leace", *WEAK]
    done = follow(cli, "README.md", run=flags)
    assert "Table 2 of the KRaM paper" in done.commands[0].stdout


def test_the_tutorial_prints_what_it_shows(cli):
    audit, run, *_ = follow(cli, "docs/tutorial.md").commands
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    shown = re.findall(r"^```text\n(.*?)^```", page, re.M | re.S)
    number = r"\d\.\d\d"
    for text, result in zip(shown, (audit, run), strict=True):
        for line in (each.split() for each in text.splitlines() if re.search(number, each)):
            printed = next(
                e for e in map(str.split, result.stdout.splitlines()) if e[:1] == line[:1]
            )
            ours, theirs = ([*map(float, re.findall(number, " ".join(e)))] for e in (printed, line))
            assert ours == pytest.approx(theirs, abs=0.08), line
    assert "group" not in Path("erased.csv").read_text().partition("\n")[0]


def test_hiding_a_concept(cli, hired, fast):
    sections = follow(
        cli,
        "docs/hide.md",
        "Choose, fit and check an eraser",
        "A release gate",
        **{"run": [fast, "--eraser=leace"], "fit": [fast], "audit": [fast]},
    )
    run, *_, gate, by_country = sections.commands
    assert "Recommendation: leace" in run.stdout
    assert "Retention" in gate.stdout
    assert "Norway: " in by_country.stdout


def test_a_raw_table_is_served_as_apply_erases_it(cli, fast):
    rng, count = np.random.default_rng(0), 400
    kinds = "ntntnttttTnnntT"  # Numbers, text, and the two labels.
    made = {"n": lambda: rng.integers(1, 90, count), "t": lambda: rng.choice([*"abc"], count)}
    made["T"] = lambda: rng.choice(["yes", "no"], count)
    rows = zip(*(made[kind]() for kind in kinds), strict=True)
    Path("adult.data").write_text("".join(", ".join(map(str, row)) + "\n" for row in rows))
    swaps = {"kram": "kram:epochs=2"}
    done = follow(cli, "docs/hide.md", "Example: a raw table", swaps=swaps, fit=[fast])
    applied = done.names["pd"].read_csv("erased.csv").drop(columns="income")[:5]
    np.testing.assert_allclose(done.names["erased"], applied, rtol=1e-3, atol=1e-3)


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


def test_own_data_from_python(cli, hired):
    names = follow(cli, "docs/own-data.md", "Python").names
    assert names["model"](names["torch"].ones(3, 6)).shape == (3, 2)


def test_an_author_gets_a_rank_among_the_published_erasers_and_submits_it(cli):
    shutil.copytree(ROOT / "leaderboards", "leaderboards")
    *_, run, submit = follow(cli, "docs/rank-your-eraser.md").commands
    [rank] = re.findall(r"\nmy-eraser ◄ +(\d+)\b(?!\.)", run.stdout)
    assert re.search(rf"my-eraser on colored-digits .* rank {rank}\b", submit.stdout)
    drawn = re.findall(r"Drawing (\S+)", submit.stderr)
    assert drawn
    assert all("colored-digits" in each for each in drawn)
    assert [*re.findall(r"(\w+).README", submit.stdout)] == ["categorical"]
    page = Path("leaderboards/site/datasets/colored-digits-quick.html")
    assert "my-eraser" in page.read_text("utf-8")


def test_running_and_reporting(cli):
    done = follow(cli, "docs/running.md", run=SMALL)
    assert "Table 1 of the KRaM paper" in done.commands[0].stdout
    assert "kram:epochs=20,lam=0.7 on synthetic, seed 0: to run" in done.commands[3].stdout
    assert "from its stored fit" in done.commands[-1].stderr

    names = follow(cli, "docs/python.md", "Run a suite").names
    assert "| leace " in names["markdown"]
    assert set(names["verdicts"].verdict) == {"agree"}

    *_, verified = follow(cli, "docs/reports.md").commands
    assert Path("my-site/index.html").exists()
    assert "tab:continuous-standard-table-1" in Path("tables.tex").read_text("utf-8")
    assert "@misc{ravfogel2020null," in Path("erasers.bib").read_text("utf-8")
    assert "0 differ" in verified.stdout


def test_the_suite_file(cli):
    [planned] = follow(cli, "docs/suite-files.md").commands
    assert "kram:lam=0.9 on colored-digits, seed 1" in planned.stdout


def test_tuning(cli, write):
    write("timed.yaml", FAST_SUITE.replace("retention]", "retention, fit-seconds]"))
    swaps = dict.fromkeys(["synthetic ", "minilm-words "], "colored-digits:rows=300 ")
    flags = {"tune": ["--suite=timed.yaml", "--trials=2", "--jobs=0"], "run": ["--sweep=2"]}
    assert (
        "Trade-off curves" in follow(cli, "docs/tuning.md", swaps=swaps, **flags).commands[1].stdout
    )
    assert "rlace" in Path("minilm-words.yaml").read_text("utf-8").partition("tuning:")[2]


def test_plugins_of_every_sort_get_a_rank(cli):
    swaps = {"rows=2000": "rows=400"}
    check, run, *_, scored = follow(cli, "docs/plugins.md", swaps=swaps, run=WEAK).commands
    assert "0 failed" in check.stdout
    assert values()["two-clouds", "drop-columns", 0, "rank"] == 4
    assert values()["two-clouds", "original", 0, "mean-edit"] == 0
    assert "another space" in run.stdout
    assert "Leakage" in scored.stdout
    erasers = {key[1].partition(":")[0] for key in values()}
    assert {"sklearn.decomposition.PCA", "unchanged (file)"} <= erasers


def test_the_suites_with_scores_of_their_own(cli, write):
    """Made-up data stands in for the downloads."""
    write("toy.py", TOY_PLUGIN)
    [matched] = follow(cli, "docs/confounders.md", "The suite", run=TOY).commands
    assert "match x mixing" in matched.stdout
    flags = ["--plugin=mine.py", "--dataset=two-signs", "--eraser=leace", *WEAK]
    done = follow(cli, "docs/inside.md", "A behaviour of your own", "The suite", run=flags)
    assert all("effect x spared" in each.stdout for each in done.commands)


def test_discovery(cli, write, endpoint):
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
    assert all("0 failed" in each.stdout for each in (terms, finder))


def test_datasets_and_encoders(cli, text_model, endpoint, fast):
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


def test_studies(cli):
    swaps = {"rows=500": "rows=200", "rows=2000": "rows=200"}
    *_, grid, own = follow(cli, "docs/studies.md", swaps=swaps, study=["--seeds=1"]).commands
    assert "kram:lam=4,layers=2" in grid.stdout
    assert "moved" in own.stdout


def test_shards_merge(cli):
    one, *_, merged = follow(cli, "docs/clusters.md", "One machine", "SLURM", run=SMALL).commands
    assert all(re.search(r"\nleace +no rival", each.stdout) for each in (one, merged))


def test_the_erasers_examples(cli, table, fast):
    assert follow(cli, "docs/methods.md").names["Z"].shape == (200, 8)
    assert len(follow(cli, "docs/transport.md").names["Z"]) == 100
    follow(cli, "docs/drop-in.md", fit=[fast])
    assert Path("gender.onnx").exists()


def test_the_architecture_page_names_every_package_in_its_order():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("## The core")[2]
    names = [layer.partition(" ")[0] for layer in reversed(layers[1:])]
    places = [re.search(rf"^\|[^|]*`{name}(/|\.py)`", page, re.M).start() for name in names]
    assert places == sorted(places)


def test_links_lead_to_a_file_and_to_its_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("leaderboards/**/*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
            anchors = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles}
            assert anchor in anchors, (page, name, anchor)


def test_the_command_reference_is_current():
    reference = runpy.run_path(ROOT / "scripts/cli_reference.py")["reference"]()
    assert (ROOT / "docs/cli.md").read_text(encoding="utf-8") == reference
