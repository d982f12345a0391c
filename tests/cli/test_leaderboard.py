import json
import re
import shutil
import statistics
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from erasebench.render import markdown
from toys import ROOT, TOY_PLUGIN, TOY_SUITE, column, eraser_plugin, score_rows, sheet, values


def keepers(write, **widths):
    """Flags for erasers that each keep so many columns."""
    for name, width in widths.items():
        write(f"{name}.py", eraser_plugin(name, transform=f"return X[:, :{width}]"))
    return [flag for name in widths for flag in (f"--plugin={name}.py", f"--eraser={name}")]


def test_the_top_three_are_marked_with_ties_and_without_controls(toy_run, cli, write):
    output = toy_run(*keepers(write, a=5, b=5, c=3, d=2), "--metric=rank").stdout
    assert column(sheet(cli), "rank place") == {
        "original": "",
        "a": "1",
        "b": "1",
        "c": "3",
        "d": "",
    }
    assert re.search(r"\nc +3 \(3\)\nd +2\n", output)
    assert cli("leaderboard").stdout == output
    assert "**3** (3)" in cli("leaderboard", "--format=md").stdout
    tex = cli("leaderboard", "--format=tex").stdout
    assert all(
        part in tex for part in (r"\textbf{3}$^{(3)}$", r"Matrix rank $\uparrow$", r"\toprule")
    )


def test_lower_wins_where_lower_is_better(toy_run, cli, write):
    write("toy.py", TOY_PLUGIN.replace("= 200", "= 2000"))
    toy_run(*keepers(write, a=5), "--eraser=leace", "--metric=probe-accuracy")
    assert column(sheet(cli), "probe-accuracy place") == {"original": "", "leace": "1", "a": "2"}


def test_a_failure_on_one_seed_gains_no_place(toy_run, cli, write):
    write(
        "flaky.py", eraser_plugin("flaky", fit="assert open('fits.log').read().count('flaky') < 2")
    )
    flags = ["--plugin=flaky.py", "--eraser=flaky", *keepers(write, a=2, b=1)]
    toy_run(*flags, "--seeds=2", status=1)
    rows = sheet(cli)
    assert column(rows, "rank ↑")["flaky"] == "failed"
    assert column(rows, "rank place") == {"original": "", "a": "1", "b": "2", "flaky": ""}


def test_folders_merge_and_a_cell_counts_once(toy_run, cli):
    toy_run("--eraser=leace", "--seeds=3", "--out=first")
    toy_run("--eraser=leace", "--eraser=inlp", "--out=second")
    rows = sheet(cli, "first", "second")
    assert column(rows, "seeds") == {"original": "3", "leace": "3", "inlp": "1"}
    scores = [values("first")["blobs", "leace", seed, "alignment"] for seed in range(3)]
    assert float(column(rows, "alignment ↑")["leace"]) == pytest.approx(statistics.mean(scores))
    assert float(column(rows, "alignment sd")["leace"]) == pytest.approx(statistics.stdev(scores))
    assert "Seeds" in cli("leaderboard", "first", "second").stdout


def test_other_data_and_other_profiles_never_share_a_table(toy_run, cli, write):
    toy_run("--out=first")
    toy_run("--out=first", "--profile=full", "--seeds=1")
    write("toy.py", TOY_PLUGIN.replace("default_rng(0)", "default_rng(1)"))
    toy_run("--out=second")
    assert len({row["table_id"] for row in sheet(cli, "first", "second")}) == 3
    assert cli("leaderboard", "first", "second").stdout.count("Method") == 3


def test_seeds_of_edited_code_are_not_averaged_with_older_ones(toy_run, cli, write):
    toy_run(*keepers(write, a=2), "--seeds=3")
    toy_run(*keepers(write, a=4))
    toy_run("--eraser=leace")
    rows = {
        row["eraser"][:3]: (row["seeds"], row["rank ↑"], row["rank place"]) for row in sheet(cli)
    }
    assert (rows["a @"], rows["a"]) == (("2", "2.0", ""), ("1", "4.0", "2"))


def test_a_metric_that_ran_on_fewer_seeds_is_shown_and_says_so(toy_run, cli):
    toy_run()
    toy_run("--seeds=2", "--metric=alignment")
    assert column(sheet(cli), "rank ↑")["leace"] == "5.0"
    assert "leace: only 1 of 2 seeds ran rank, fit-seconds." in cli("leaderboard").stdout


def test_uneven_classes_show_the_majority_rate(toy_run, write):
    assert "Guessing" not in toy_run().stdout
    write("toy.py", TOY_PLUGIN.replace("// 2", "// 10"))
    assert "right for 90.0% of rows" in toy_run().stdout


@pytest.mark.parametrize(
    ("name", "in_latex"),
    [
        ("<script>", r"\textless{}script\textgreater{}"),
        ("a_b & 5%", r"a\_b \& 5\%"),
        ("x|y", r"x\textbar{}y"),
        ("=1+1", "=1+1"),
        (r"[*a*](b) \hline", r"{[}{*}a{*}{]}(b) \textbackslash{}hline"),
        ("../../up", "../../up"),
    ],
)
def test_a_name_stays_text(toy_run, cli, write, name, in_latex):
    write("odd.py", eraser_plugin(name))
    assert name in toy_run("--plugin=odd.py").stdout
    assert len(list(Path("erasebench-out/results/toy/quick/blobs").iterdir())) == 5
    assert f"\n {in_latex} " in cli("leaderboard", "--format=tex").stdout

    tokens = MarkdownIt().enable("table").parse(cli("leaderboard", "--format=md").stdout)
    cells = [[(part.type, part.content) for part in token.children or []] for token in tokens]
    assert [("text", name)] in cells

    in_sheet = f"'{name}" if name.startswith("=") else name
    assert in_sheet in column(sheet(cli), "seeds")
    assert in_sheet in column(score_rows(), "seed")


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("R&D, A_k > 5 < 7, C# and `fit --out`", "R&D, A_k > 5 < 7, C# and `fit --out`"),
        ("&amp; _a_ <b> a `", "&amp;amp; \\_a\\_ &lt;b> a \\`"),
        ("# *a* `<b>`", "\\# \\*a\\* `<b>`"),
    ],
)
def test_markdown_is_escaped_only_where_it_must_be(text, source):
    assert markdown.prose(text) == source
    for escape, expected in (
        (markdown.prose, {"text", "code_inline"}),
        (markdown.escape, {"text"}),
    ):
        parts = MarkdownIt().parse(escape(text))[1].children
        assert {part.type for part in parts} <= expected
        assert "".join(part.content for part in parts).replace("`", "") == text.replace("`", "")


def test_a_folder_without_results(cli):
    assert "no results in 'nowhere'" in cli("leaderboard", "nowhere", status=2).stderr


def test_results_of_format_1_open_whole(cli):
    shutil.copytree(ROOT / "tests/stored/v1", "old")
    stored = [json.loads(path.read_text()) for path in Path("old").rglob("*.json")]
    rows = sheet(cli, "old")
    assert len(stored) == sum(int(row["seeds"]) for row in rows) == 10
    leace = [each["scores"][0]["value"] for each in stored if each["eraser"]["name"] == "leace"]
    assert float(column(rows, "alignment ↑")["leace"]) == pytest.approx(statistics.mean(leace))
    assert column(rows, "status")["rlace:rank=999"] == "failed"
    assert column(rows, "ws353 ↑")["leace"] == "skipped"


def test_a_dataset_at_two_sizes_keeps_both_and_counts_once_overall(toy_run, cli, write):
    ranked = "attackers: [linear]\nranking: {leakage: leakage, retention: retention}"
    suite = TOY_SUITE.replace("[blobs]", "[blobs: {rows: 400}, blobs]") + ranked
    write("toy.yaml", suite.replace("alignment, rank, fit-seconds", "leakage, retention"))
    toy_run()
    before = sheet(cli)
    toy_run("--dataset=blobs:rows=400", "--eraser=leace", "--max-rows=200")
    after = sheet(cli)
    assert len(after) == len(before) + 2
    assert [row["score ↑"] for row in after[-4:]] == [row["score ↑"] for row in before[-4:]]
