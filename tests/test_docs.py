"""The documentation's examples run as written."""

import re
import runpy
import shlex
import tomllib

from people import people
from toys import ROOT, values


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_plugin_examples_reach_a_leaderboard(cli, write):
    eraser, others = blocks("docs/plugins.md", "python")
    plugins = ["--plugin", write("eraser.py", eraser), "--plugin", write("others.py", others)]
    names = ["--eraser=drop-columns", "--dataset=two-clouds", "--metric=mean-edit", "--metric=rank"]
    output = cli("run", "--suite=categorical", *plugins, *names).stdout
    assert values()["two-clouds", "drop-columns", 0, "rank"] == 4
    assert values()["two-clouds", "original", 0, "mean-edit"] == 0
    assert "another space" in output


def run_commands(cli, block):
    for line in block.replace("\\\n", "").splitlines():
        assert re.fullmatch(r"erasebench [\w ./:=,-]+", line)  # Nothing that a shell would expand.
        yield cli(*shlex.split(line)[1:]).stdout


def test_the_tutorials_commands_rank_three_sorts_of_entry(cli):
    for block in blocks("docs/plugins.md", "sh"):
        assert "Leakage" in [*run_commands(cli, block)][-1]
    erasers = {key[1].partition(":")[0] for key in values()}
    assert {"my-eraser", "sklearn.decomposition.PCA", "unchanged (file)"} <= erasers


def test_the_examples_on_own_data_run(cli):
    table = people(2000)  # With fewer, the audit cannot tell.
    table.assign(hired=table.x3 > 0).to_csv("people.csv", index=False)
    block = blocks("docs/own-data.md", "sh")[0]
    block = block.replace("run --data", "run --eraser leace --data")  # All would take minutes.
    first, *_, last = run_commands(cli, block)
    assert "Recommendation: leace" in first
    assert "Retention" in last
    namespace = {}
    exec(blocks("docs/own-data.md", "python")[0], namespace)
    assert namespace["model"](namespace["torch"].ones(3, 6)).shape == (3, 2)


def test_the_suite_example_plans(cli, write):
    suite = "".join(blocks("docs/running.md", "yaml"))
    output = cli("run", "--suite", write("mine.yaml", suite), "--dry-run").stdout
    assert "kram:lam=0.9 on minilm-words, seed 1" in output


def test_the_python_example_runs():
    namespace = {}
    exec(blocks("docs/running.md", "python")[0], namespace)
    assert "| leace " in namespace["markdown"]
    assert set(namespace["verdicts"].verdict) == {"agree"}


def test_the_architecture_page_names_every_package_in_its_order():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("## The core")[2]
    names = [layer.partition(" ")[0] for layer in reversed(layers[1:])]
    places = [re.search(rf"^\|[^|]*`{name}(/|\.py)`", page, re.M).start() for name in names]
    assert places == sorted(places)


def test_the_study_examples_run(cli, write):
    [grid], [source] = (blocks("docs/studies.md", each) for each in ("yaml", "python"))
    assert "kram:lam=4,layers=2" in cli("run", "--suite", write("g.yaml", grid), "--dry-run").stdout
    assert "moved" in cli("study", "movement", "--plugin", write("s.py", source)).stdout


def test_the_finder_example_keeps_the_contract(cli, write):
    [source] = blocks("docs/discovery.md", "python")
    terms = write("mine.yaml", blocks("docs/discovery.md", "yaml")[0])
    assert "6 passed" in cli("check", write("f.py", source), f"bias-subspace:terms={terms}").stdout


def test_the_kernel_example_runs():
    namespace = {}
    exec(blocks("docs/methods.md", "python")[0], namespace)
    assert namespace["Z"].shape == (200, 8)


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("leaderboards/**/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)


def test_the_command_reference_is_current():
    reference = runpy.run_path(ROOT / "scripts/cli_reference.py")["reference"]()
    assert (ROOT / "docs/cli.md").read_text(encoding="utf-8") == reference
