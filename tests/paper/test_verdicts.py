"""The verdicts of a paper's tables: how they are judged, shown, checked and published.

In the made-up paper, "drop" has rank 6. In the paper profile ours has 4, and so differs.
"""

import csv
import io
import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import erasebench
from erasebench.planning.suite import read_suite
from erasebench.registry import Registry
from erasebench.results.packs import read_results, write_pack
from erasebench.results.paper import PaperMetric
from papers import FLAGS, edit_suite, write_toy_paper
from site_text import page_in_site
from toys import ROOT, fits, flowed

PAPER = [*FLAGS, "--profile=paper"]
REASON = "Ours drops <b>two</b> columns & 5% more."
SCRIPT = runpy.run_path(ROOT / "scripts/verdicts.py")


def add_tolerances(suite):
    """Give each of the paper's metrics a tolerance, and LEACE a number that it will agree with."""
    metrics = suite["paper"]["metrics"]
    metrics["probe-accuracy"]["tolerance"] = 0.03
    metrics["alignment"]["tolerance"] = 0.05
    metrics["rank"]["relative_tolerance"] = 0.1
    suite["paper"]["datasets"]["rare"]["erasers"]["leace"] = [None, None, 0.63]


def record_verdicts(table):
    """Write the true verdicts on the table with this id into the suite file."""
    drop = {"differs": {"rank": "lower"}, "reason": REASON}
    erasers = {"original": "agrees", "drop": drop, "leace": "agrees"}
    verdicts = {"blobs": {"table": table, "erasers": erasers}}
    edit_suite(lambda suite: suite["paper"].update(verdicts=verdicts))


def verdicts_of(suite):
    """Return the verdicts on `blobs` in the content of the suite file."""
    return suite["paper"]["verdicts"]["blobs"]


def papers_numbers(suite):
    """Return the paper's numbers in the content of the suite file, by eraser."""
    return suite["paper"]["datasets"]["rare"]["erasers"]


@pytest.fixture
def unjudged(cli):
    """Run the paper profile of a suite without verdicts, and return the start of its table's id."""
    write_toy_paper()
    edit_suite(add_tolerances)
    cli("run", *PAPER)
    return read_results([Path("erasebench-out")])[0].data.table_id[:8]


@pytest.fixture
def judged(unjudged):
    """Add the true verdicts to the suite file. The stored results do not carry them yet."""
    record_verdicts(unjudged)


def problems():
    """Return what the repository's check finds in the toy suite and its stored results."""
    registry = Registry([Path(name) for name in ("toy.py", "rare.py", "drop.py")])
    results = read_results([Path("erasebench-out")])
    return SCRIPT["problems"](results, read_suite(Path("toy.yaml")), registry)


@pytest.mark.parametrize(
    ("declared", "ours", "theirs", "side"),
    [
        ({"format": ".1%", "tolerance": 0.03}, 0.556, 0.526, None),
        ({"format": ".1%", "tolerance": 0.03}, 0.55649, 0.526, None),  # It is printed as 55.6%.
        ({"format": ".1%", "tolerance": 0.03}, 0.55651, 0.526, "higher"),
        ({"tolerance": 0.05}, 0.59, 0.65, "lower"),
        ({"format": ".0f", "relative_tolerance": 0.1}, 110, 100, None),
        ({"format": ".0f", "relative_tolerance": 0.1}, 111, 100, "higher"),
        ({"format": ".3f", "relative_tolerance": 0.2, "tolerance": 0.01}, 0.01, 0.0, None),
        ({"format": ".3f", "relative_tolerance": 0.2, "tolerance": 0.01}, 0.12, 0.1, None),
    ],
)
def test_numbers_are_compared_as_they_are_printed(declared, ours, theirs, side):
    metric = PaperMetric(heading="M", best="highest", **declared)
    assert metric.side_beyond_tolerance(ours, theirs) == side


def test_every_format_shows_the_verdicts_and_a_rerun_brings_them_without_a_fit(cli, judged):
    output = cli("run", *PAPER).stdout

    assert fits() == ["drop"]
    assert re.search(r"\nOriginal .* 6 +agrees\n", output)
    assert re.search(r"\nDrop .* 4 +differs\n\(paper\) +6 ≠\n", output)
    assert f"Drop differs on Rare (stand-in: blobs): {REASON}" in flowed(output)
    assert "is within: Acc. 3 points; Matrix rank 10% of it." in flowed(output)

    def shown(output_format):
        return cli("leaderboard", "--table=2", f"--format={output_format}").stdout

    assert re.search(r"4 ≠ \*\(paper: 6\)\* +\| differs", shown("md"))
    assert "Ours drops &lt;b>two&lt;/b> columns & 5% more." in shown("md")
    assert re.search(r"4 & differs .*\n.*\{6\} \$\\neq\$", shown("tex"))
    assert re.search(r"\nDrop differs .* columns \\& 5\\% more\.", shown("tex"))
    escaped = "Ours drops &lt;b&gt;two&lt;/b&gt; columns &amp; 5% more."
    cli("leaderboard", "--format=site", "--out=site")
    for page in (shown("html"), Path("site/paper.html").read_text("utf-8")):
        assert ">differs" in page
        assert escaped in page
    _, drop = csv.DictReader(io.StringIO(shown("csv")))
    frame = erasebench.leaderboard(tables="2").set_index("eraser")
    for record in (drop, frame.loc["drop"]):
        assert record["verdict[blobs]"] == "differs"
        assert record["verdict[blobs] differences"] == "rank lower"
        assert record["verdict[blobs] reason"] == REASON


def test_a_filter_leaves_no_verdict_on_what_it_hides(cli, judged):
    cli("run", *PAPER)
    for flag in ("--eraser=original", "--metric=probe-accuracy", "--no-paper-values"):
        assert "differs" not in cli("leaderboard", "--table=2", flag).stdout


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--profile=quick", "--dataset=blobs"], "`--profile paper` gives that comparison"),
        (["--profile=paper", "--max-rows=400"], "`--profile paper` gives that comparison"),
        (["--profile=paper", "--dataset=blobs:rows=400"], "were written for other data"),
    ],
)
def test_other_results_get_their_own_verdict_and_no_reason(cli, judged, flags, why):
    edit_suite(lambda suite: suite["profiles"].update(quick={"erasers": {"drop": {"count": 2}}}))
    output = flowed(cli("run", *FLAGS, *flags, "--eraser=drop", "--layout=paper").stdout)
    assert "Drop differs on" in output
    assert why in output
    assert REASON not in output


def test_other_data_under_the_same_name_gets_no_reason(cli, judged):
    edit_suite(lambda suite: suite["profiles"]["paper"].update(datasets={"blobs": {"rows": 400}}))
    assert "were written for other data" in flowed(cli("run", *PAPER).stdout)


@pytest.mark.parametrize(
    ("numbers", "said"),
    [
        ([None, 4, None], " 4 agrees "),
        ([None, 2, None], "numbers compared otherwise"),
        ([0.99, 6, None], "numbers compared otherwise"),
    ],
    ids=["now agrees", "on the other side", "differs in more"],
)
def test_a_recorded_verdict_never_contradicts_the_numbers_shown(cli, judged, numbers, said):
    edit_suite(lambda suite: papers_numbers(suite).update(drop=numbers))
    output = " ".join(cli("run", *PAPER, "--table=2").stdout.split())
    assert said in output
    assert REASON not in output


def test_a_row_that_lacks_a_number_does_not_agree(cli, judged):
    edit_suite(lambda suite: papers_numbers(suite).update(original=[0.9, 6, 1.0]))
    flags = ["--metric=rank", "--layout=paper", "--table=2"]
    assert re.search(r"\nOriginal .* incomplete\n", cli("run", *PAPER, *flags).stdout)


def test_a_summary_gives_the_verdicts_in_one_note(cli, judged):
    output = flowed(cli("run", *FLAGS, "--dataset=blobs", "--eraser=drop").stdout)
    assert "Agrees: Original, Drop." in output  # By default it drops nothing.
    assert REASON not in output


def test_the_draft_is_what_the_check_asks_for_but_for_its_reasons(unjudged):
    results = read_results([Path("erasebench-out")])
    drafted = yaml.safe_load(SCRIPT["draft"](results, read_suite(Path("toy.yaml"))))
    assert "toy: drop on blobs has no verdict." in problems()

    edit_suite(lambda suite: suite["paper"].update(drafted))
    with pytest.raises(erasebench.InputError, match="needs a reason"):
        problems()
    edit_suite(lambda suite: verdicts_of(suite)["erasers"]["drop"].update(reason=REASON))
    assert problems() == []


def test_the_check_fails_for_each_way_in_which_verdicts_and_results_can_part(judged):
    def erasers(suite):
        return verdicts_of(suite)["erasers"]

    def profile(suite):
        return suite["profiles"]["paper"]

    too_high = {"differs": {"rank": "higher"}, "reason": "Why."}
    tuning = {"trials": 3, "seed": 0, "profile": "paper", "protocol": 3}
    tuning["parameters"] = {"blobs": {"drop": {"count": 2}}}
    changes = {
        "that it agrees, but it has a lower rank": lambda s: erasers(s).update(drop="agrees"),
        "a higher rank, but it has a lower rank": lambda s: erasers(s).update(drop=too_high),
        "a higher rank, but it agrees": lambda s: erasers(s).update(original=too_high),
        "leace on blobs has no verdict": lambda s: erasers(s).pop("leace"),
        "are not for its table": lambda s: verdicts_of(s).update(table="other"),
        "other parameters of drop": lambda s: profile(s).update(erasers={}),
        "other parameters of probe-accuracy": lambda s: profile(s).update(metrics={}),
        "other parameters of blobs": lambda s: profile(s).update(datasets={"blobs": {"rows": 500}}),
        "another cap on rows": lambda s: profile(s).update(max_rows=400),
        "other attackers": lambda s: s.pop("attackers"),
        "no longer runs drop on blobs": lambda s: profile(s).update(tuning=tuning),
        "lacks numbers for pca": lambda s: s["paper"]["tables"][0]["rows"].update(pca="PCA"),
    }
    sound = Path("toy.yaml").read_text()
    assert problems() == []
    for problem, change in changes.items():
        edit_suite(change)
        assert problem in " ".join(problems())
        Path("toy.yaml").write_text(sound)

    plugin = Path("drop.py").read_text()
    Path("drop.py").write_text(
        plugin.replace("    def __init__", "    revision = 2\n    def __init__")
    )
    assert "revision 1 of drop, which is now 2" in " ".join(problems())


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [
        ({"blobs": {"erasers": {"drop": "differs"}}}, "write agrees, or {differs:"),
        ({"blobs": {"erasers": {"drop": {"differs": {"rank": "lower"}}}}}, "needs a reason"),
        ({"blobs": {"erasers": {"drop": {"reason": "Why."}}}}, "name the metrics in differs"),
        ({"blob": {"erasers": {}}}, "Did you mean 'blobs'"),
        ({"blobs": {"erasers": {"dorp": "agrees"}}}, "Did you mean 'drop'"),
        (
            {"blobs": {"erasers": {"drop": {"differs": {"alignment": "lower"}, "reason": "Why."}}}},
            "Unknown metric 'alignment'",
        ),
    ],
)
def test_a_mistaken_verdict_is_refused(cli, verdicts, message):
    write_toy_paper()
    edit_suite(lambda suite: suite["paper"].update(verdicts=verdicts))
    assert "Error" in cli("run", *PAPER, status=2).stderr  # At first, it lacks tolerances too.
    edit_suite(add_tolerances)
    assert message in flowed(cli("run", *PAPER, status=2).stderr)


def test_the_pages_take_the_paper_pack_and_todays_verdicts_and_rank_without_it(
    cli, judged, monkeypatch
):
    cli("run", *FLAGS, "--dataset=blobs", "--out=quick")
    for part, place in (("toy", "quick"), ("paper", "erasebench-out")):
        write_pack(Path("boards", part, "results.jsonl.gz"), read_results([Path(place)]))
    shutil.rmtree("erasebench-out")
    todays_paper = read_suite(Path("toy.yaml")).paper
    monkeypatch.setattr("erasebench.workflows.publication.installed_paper", lambda _: todays_paper)
    monkeypatch.setattr(sys, "argv", ["tables.py", "boards", "boards"])

    runpy.run_path(ROOT / "scripts/tables.py", run_name="__main__")

    assert "<b>Drop</b> differs. Ours" in Path("boards/site/paper.html").read_text("utf-8")
    for page in ("paper/README.md", "toy/README.md"):
        assert "Drop differs on Rare (stand-in: blobs): Ours" in Path("boards", page).read_text()
    assert REASON in flowed(cli("leaderboard", "boards/paper", "--layout=paper").stdout)
    assert [path.name for path in Path("boards/site/rankings").iterdir()] == ["toy.html"]
    assert [path.name for path in Path("boards/site/datasets").iterdir()] == ["blobs.html"]
    against = cli("run", *FLAGS, "--against=boards", "--eraser=inlp", "--dry-run")
    assert "profile quick" in against.stderr

    cli("run", *PAPER, "--eraser=inlp")
    refusal = cli("submit", "erasebench-out", "--into=boards", status=2).stderr
    assert "published table" in refusal


def paper_page(cli, *flags):
    """Run the paper profile, and return the text of the site's page on the paper."""
    cli("run", *PAPER, *flags)
    cli("leaderboard", "--format=site", "--out=site")
    return page_in_site("paper.html")


def test_the_site_gives_each_table_a_verdict_with_its_cause(cli, judged):
    text = paper_page(cli)
    assert "1 reproduce in full, 0 in part, 1 not at all, and 0 cannot be judged" in text
    assert "Does not reproduce Table 2 on Rare (stand-in: blobs)" in text
    assert "Reproduces Figure 4" in text
    assert f"Drop differs. {REASON}" in text
    assert "One seed shows no spread" in text

    edit_suite(lambda suite: suite["paper"]["tables"][0]["rows"].update(leace="Linear"))
    edit_suite(lambda suite: papers_numbers(suite).update(leace=[None, 5, 0.63]))
    edit_suite(lambda suite: papers_numbers(suite).update(original=[None, 6, 0.5]))
    text = paper_page(cli)
    assert "Reproduces in part Table 2" in text
    assert "Cannot tell Figure 4" in text
    assert "Within tolerance: leace." in text
    assert "The paper calls leace “Linear”." in text


def test_a_mean_that_agrees_while_its_seeds_do_not_says_so(cli, unjudged):
    cli("run", *PAPER, "--eraser=leace", "--seeds=2")
    paths = sorted(Path("erasebench-out").rglob("leace/seed-*.json"))
    for path, value in zip(paths, (0.53, 0.73), strict=True):
        result = json.loads(path.read_text())
        for score in result["scores"]:
            if score["label"] == "alignment":
                score["value"] = value
        path.write_text(json.dumps(result))

    cli("leaderboard", "--format=site", "--out=site")

    note = "agrees only as a mean. Its seeds give 0.53, 0.73."
    assert note in flowed(cli("leaderboard", "--table=4").stdout)
    assert note in page_in_site("paper.html")
    assert "LEACE 0.53 to 0.73 paper: 0.63" in page_in_site("paper.html")
