"""Pack results, merge them, and check a submitted one by running it again."""

import json
from pathlib import Path

import pytest

import erasebench
from released import in_todays_words, shown_words
from toys import ROOT, TOY_PLUGIN, eraser_plugin, flowed

CELL = Path("erasebench-out/results/toy/quick/blobs/leace/seed-0.json")


@pytest.fixture
def verify(cli, toy_run):
    toy_run("--eraser=leace")
    return lambda *flags, **more: cli("verify", "--plugin=toy.py", *flags, **more).stdout


def edit(change):
    content = json.loads(CELL.read_text())
    change(content)
    CELL.write_text(json.dumps(content))


def test_a_pack_gives_the_tables_of_its_folders(toy_run, cli):
    toy_run("--seeds=2")
    places = ["erasebench-out", ROOT / "tests/stored/v1", ROOT / "tests/stored/v1-discovery"]
    cli("pack", *places, "--out=packs/all.jsonl.gz")
    expected = cli("leaderboard", *places).stdout
    assert cli("leaderboard", "packs/all.jsonl.gz").stdout == expected
    assert cli("leaderboard", "packs").stdout == expected
    cli("pack", "packs", "erasebench-out", "--out=again.jsonl.gz")
    assert Path("again.jsonl.gz").read_bytes() == Path("packs/all.jsonl.gz").read_bytes()


def test_a_table_says_when_its_cells_ran_on_several_processors(toy_run, cli):
    assert "Times do not compare" not in toy_run("--eraser=leace").stdout
    edit(lambda result: result["environment"].update(processor="an abacus"))
    assert "an abacus" in flowed(cli("leaderboard").stdout)


def test_packing_again_loses_nothing(toy_run, cli, write):
    toy_run()
    cli("pack", "--out=all.jsonl.gz")
    toy_run("--first-seed=5", "--out=more")
    assert "results lack" in cli("pack", "more", "--out=all.jsonl.gz", status=2).stderr
    cli("pack", "more", "all.jsonl.gz", "--out=all.jsonl.gz")
    expected = cli("leaderboard", "erasebench-out", "more").stdout
    assert cli("leaderboard", "all.jsonl.gz").stdout == expected
    mine = write("mine.jsonl.gz", "rows")
    assert "is no pack" in cli("pack", "--out", mine, status=2).stderr
    assert mine.read_text() == "rows"


def test_a_file_that_is_no_whole_pack_is_refused(toy_run, cli):
    toy_run()
    assert "must end in .jsonl.gz" in cli("pack", "--out=toy.yaml", status=2).stderr
    cli("pack", "--out=cut.jsonl.gz")
    Path("cut.jsonl.gz").write_bytes(Path("cut.jsonl.gz").read_bytes()[:-20])
    for name in ("cut.jsonl.gz", "erasebench-out/scores.csv"):
        assert "is damaged, or is no pack" in cli("leaderboard", name, status=2).stderr


def test_true_results_agree_whatever_their_settings(toy_run, cli, write):
    write("p.py", eraser_plugin("p", transform="return X[:, 2:]"))
    flags = ["--dataset=blobs:rows=600", "--max-rows=300", "--first-seed=4", "--plugin=p.py"]
    flags += ["--eraser=p", "--eraser=kram:epochs=2", "--attacker=kernel:sharpness=[1,3]"]
    toy_run(*flags, "--metric=leakage", "--metric=alignment:k=7", "--metric=fit-seconds")
    shown = cli("verify", "--plugin=toy.py", "--plugin=p.py", "--tolerance=0").stdout
    assert "Cells: 3 agree, 0 differ, 0 not verified." in shown
    assert "p is not installed" in cli("verify", "--plugin=toy.py", "--eraser=p", status=2).stdout


def test_a_false_score_differs(verify):
    edit(lambda result: result["scores"][0].update(value=0.99))
    assert "alignment: stored 0.99" in verify("--eraser=leace", status=1)
    assert "1 agree, 1 differ" in verify(status=1)


def test_other_data_verifies_nothing(verify, write):
    write("toy.py", TOY_PLUGIN.replace("default_rng(0)", "default_rng(1)"))
    assert "The data here" in verify(status=2)


def test_a_result_chooses_no_import_and_no_server(verify, write, server):
    write("planted.py", "open('imported', 'w')")
    edit(lambda result: result["eraser"].update(name="planted.Thing"))
    assert "planted.Thing is not installed" in verify("--eraser=leace", status=2)
    assert not Path("imported").exists()
    edit(lambda result: result["eraser"].update(name="leace"))
    edit(lambda result: result["dataset"].update(parameters={"encoder": f"m@{server.url}"}))
    assert "names a server" in verify("--eraser=leace", status=2)
    assert not server.requests


def test_a_pack_of_format_1_opens_whole(cli):
    pack, folder = (ROOT / "tests/stored" / name for name in ("v1.jsonl.gz", "v1"))
    assert cli("leaderboard", pack).stdout == cli("leaderboard", folder).stdout


def test_python_verifies_and_merges_as_the_commands_do(toy_run, cli):
    frame = erasebench.run("toy.yaml", plugins=["toy.py"], erasers=["leace"])
    assert erasebench.leaderboard().equals(frame)
    assert (
        erasebench.leaderboard(["erasebench-out"], format="md")
        == cli("leaderboard", "--format=md").stdout
    )
    edit(lambda result: result["scores"][0].update(value=0.99))
    found = erasebench.verify(plugins=["toy.py"]).set_index(["eraser", "metric"])
    assert found.verdict.groupby("eraser").first().to_dict() == {
        "leace": "differ",
        "original": "agree",
    }
    assert found.agrees["leace"].tolist() == [False, True, None]
    assert set(erasebench.verify().verdict) == {"not verified"}


def test_samples_of_the_packs_of_protocol_1_give_their_released_tables(cli):
    folder = ROOT / "tests/stored/protocol-1-packs"
    expected = (folder / "leaderboard.md").read_text(encoding="utf-8")
    shown = cli("leaderboard", folder, "--format=md").stdout
    assert shown_words(shown) == shown_words(in_todays_words(expected))
