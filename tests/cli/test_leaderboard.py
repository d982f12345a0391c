"""How `erasebench leaderboard` merges results into tables, marks the best, and escapes names.

`toy_run` calls `erasebench run` on `blobs`, a made-up dataset of six columns. `sheet(cli)` returns
the leaderboard's CSV rows, and `column(rows, name)` one of their columns, by eraser. The metric
`rank` is the rank of the erased matrix. A CSV column "NAME place" holds a row's position by NAME.
"""

import json
import re
import shutil
import statistics
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from erasebench.render import markdown
from toys import ROOT, TOY_PLUGIN, TOY_SUITE, column, eraser_plugin, score_rows, sheet, values


def column_keepers(write, **widths):
    """Write erasers that keep only their first columns, and return the flags that run them.

    `a=5` gives an eraser named `a` that keeps five columns, so that its matrix rank is 5.
    """
    flags = []
    for name, width in widths.items():
        write(f"{name}.py", eraser_plugin(name, transform=f"return X[:, :{width}]"))
        flags += [f"--plugin={name}.py", f"--eraser={name}"]
    return flags


def test_the_top_three_are_marked_with_ties_and_without_controls(toy_run, cli, write):
    output = toy_run(*column_keepers(write, a=5, b=5, c=3, d=2), "--metric=rank").stdout

    marks = column(sheet(cli), "rank place")
    assert marks == {"original": "", "a": "1", "b": "1", "c": "3", "d": ""}

    # `c` has the value 3, and the mark (3) for being third.
    assert re.search(r"\nc +3 \(3\)\nd +2\n", output)
    assert cli("leaderboard").stdout == output
    assert "**3** (3)" in cli("leaderboard", "--format=md").stdout
    latex = cli("leaderboard", "--format=tex").stdout
    assert r"\textbf{3}$^{(3)}$" in latex
    assert r"Matrix rank $\uparrow$" in latex
    assert r"\toprule" in latex


def test_lower_wins_where_lower_is_better(toy_run, cli, write):
    write("toy.py", TOY_PLUGIN.replace("rows: int = 200", "rows: int = 2000"))
    toy_run(*column_keepers(write, a=5), "--eraser=leace", "--metric=probe-accuracy")
    assert column(sheet(cli), "probe-accuracy place") == {"original": "", "leace": "1", "a": "2"}


def test_an_eraser_that_fails_on_one_seed_gets_no_mark(toy_run, cli, write):
    fail_second_fit = "assert open('fits.log').read().count('flaky') < 2"
    write("flaky.py", eraser_plugin("flaky", fit=fail_second_fit))
    flags = ["--plugin=flaky.py", "--eraser=flaky", *column_keepers(write, a=2, b=1)]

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
    toy_run(*column_keepers(write, a=2), "--seeds=3")
    toy_run(*column_keepers(write, a=4))  # This replaces the first of the three seeds.
    toy_run("--eraser=leace")

    # The row of the older code is labelled "a @" and a hash.
    rows = {row["eraser"][:3]: row for row in sheet(cli)}
    fields = ("seeds", "rank ↑", "rank place")
    assert [rows["a @"][field] for field in fields] == ["2", "2.0", ""]
    assert [rows["a"][field] for field in fields] == ["1", "4.0", "2"]


def test_a_metric_that_ran_on_fewer_seeds_is_shown_and_says_so(toy_run, cli):
    toy_run()
    toy_run("--seeds=2", "--metric=alignment")
    assert column(sheet(cli), "rank ↑")["leace"] == "5.0"
    assert "leace: only 1 of 2 seeds ran rank, fit-seconds." in cli("leaderboard").stdout


def test_uneven_classes_show_the_majority_rate(toy_run, write):
    assert "Guessing" not in toy_run().stdout
    write("toy.py", TOY_PLUGIN.replace("// 2", "// 10"))  # One class now has a tenth of the rows.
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
def test_an_erasers_name_stays_plain_text_in_every_format(toy_run, cli, write, name, in_latex):
    write("odd.py", eraser_plugin(name))

    assert name in toy_run("--plugin=odd.py").stdout

    # Its results lie beside those of the suite's four erasers, even if its name looks like a path.
    assert len(list(Path("erasebench-out/results/toy/quick/blobs").iterdir())) == 5

    assert f"\n {in_latex} " in cli("leaderboard", "--format=tex").stdout

    tokens = MarkdownIt().enable("table").parse(cli("leaderboard", "--format=md").stdout)
    parts_by_token = []
    for token in tokens:
        parts_by_token.append([(part.type, part.content) for part in token.children or []])
    assert [("text", name)] in parts_by_token

    # A leading apostrophe keeps a spreadsheet from running the name as a formula.
    in_csv = f"'{name}" if name.startswith("=") else name
    assert in_csv in {row["eraser"] for row in sheet(cli)}
    assert in_csv in {row["eraser"] for row in score_rows()}


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("R&D, A_k > 5 < 7, C# and `fit --out`", "R&D, A_k > 5 < 7, C# and `fit --out`"),
        ("&amp; _a_ <b> a `", "&amp;amp; \\_a\\_ &lt;b> a \\`"),
        ("# *a* `<b>`", "\\# \\*a\\* `<b>`"),
    ],
)
def test_markdown_is_escaped_only_where_it_must_be(text, source):
    """`prose` lets spans in backticks show as code, and `escape` shows them as text too."""
    assert markdown.prose(text) == source

    allowed_types = {markdown.prose: {"text", "code_inline"}, markdown.escape: {"text"}}
    for escape, types in allowed_types.items():
        paragraph_content = MarkdownIt().parse(escape(text))[1].children
        assert {part.type for part in paragraph_content} <= types
        visible_text = "".join(part.content for part in paragraph_content)
        assert visible_text.replace("`", "") == text.replace("`", "")


def test_a_folder_without_results_is_named(cli):
    assert "no results in 'nowhere'" in cli("leaderboard", "nowhere", status=2).stderr


def test_results_of_format_1_open_whole(cli):
    shutil.copytree(ROOT / "tests/stored/v1", "old")
    stored = [json.loads(path.read_text()) for path in Path("old").rglob("*.json")]
    leace_results = [result for result in stored if result["eraser"]["name"] == "leace"]
    leace_alignment = statistics.mean(result["scores"][0]["value"] for result in leace_results)

    rows = sheet(cli, "old")

    assert len(stored) == sum(int(row["seeds"]) for row in rows) == 10
    assert float(column(rows, "alignment ↑")["leace"]) == pytest.approx(leace_alignment)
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
    assert len(after) == len(before) + 2  # A new table, with the control and LEACE.
    # The last four rows are the overall ranking.
    assert [row["score ↑"] for row in after[-4:]] == [row["score ↑"] for row in before[-4:]]
