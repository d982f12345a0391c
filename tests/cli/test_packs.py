"""Pack results into one file, merge packs, and verify stored results by running them again.

`toy_run` calls `erasebench run` on a made-up suite, and stores its results in erasebench-out.
`verify` exits with 1 if a score differs, and with 2 if it could verify nothing.
"""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

import erasebench
from released import in_todays_words, shown_words
from toys import ROOT, TOY_PLUGIN, eraser_plugin, flowed

LEACE_RESULT = Path("erasebench-out/results/toy/quick/blobs/leace/seed-0.json")


@pytest.fixture
def verify(cli, toy_run):
    """Store results of the control and LEACE. Return a function that gives `verify`'s output."""
    toy_run("--eraser=leace")

    def verify(*flags, status=0):
        return cli("verify", "--plugin=toy.py", *flags, status=status).stdout

    return verify


@contextmanager
def editing_leace_result():
    """Yield LEACE's stored result as a dict, and write it back when the block ends."""
    result = json.loads(LEACE_RESULT.read_text())
    yield result
    LEACE_RESULT.write_text(json.dumps(result))


def test_a_pack_gives_the_tables_of_its_folders(toy_run, cli):
    toy_run("--seeds=2")
    folders = ["erasebench-out", ROOT / "tests/stored/v1", ROOT / "tests/stored/v1-discovery"]
    cli("pack", *folders, "--out=packs/all.jsonl.gz")
    expected = cli("leaderboard", *folders).stdout
    assert cli("leaderboard", "packs/all.jsonl.gz").stdout == expected
    assert cli("leaderboard", "packs").stdout == expected

    # Results that are given twice are packed once, to the same bytes.
    cli("pack", "packs", "erasebench-out", "--out=again.jsonl.gz")
    assert Path("again.jsonl.gz").read_bytes() == Path("packs/all.jsonl.gz").read_bytes()


def test_a_table_says_when_its_cells_ran_on_several_processors(toy_run, cli):
    assert "Times do not compare" not in toy_run("--eraser=leace").stdout
    with editing_leace_result() as result:
        result["environment"]["processor"] = "an abacus"
    assert "an abacus" in flowed(cli("leaderboard").stdout)


def test_a_pack_is_replaced_only_by_one_that_holds_all_its_results(toy_run, cli):
    toy_run()
    cli("pack", "--out=all.jsonl.gz")
    toy_run("--first-seed=5", "--out=more")

    assert "results lack" in cli("pack", "more", "--out=all.jsonl.gz", status=2).stderr

    cli("pack", "more", "all.jsonl.gz", "--out=all.jsonl.gz")
    expected = cli("leaderboard", "erasebench-out", "more").stdout
    assert cli("leaderboard", "all.jsonl.gz").stdout == expected


def test_pack_does_not_overwrite_a_file_that_is_no_pack(toy_run, cli, write):
    toy_run("--eraser=original")
    users_file = write("mine.jsonl.gz", "rows")

    assert "is no pack" in cli("pack", "--out", users_file, status=2).stderr

    assert users_file.read_text() == "rows"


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
    with editing_leace_result() as result:
        result["scores"][0]["value"] = 0.99
    assert "alignment: stored 0.99" in verify("--eraser=leace", status=1)
    assert "1 agree, 1 differ" in verify(status=1)


def test_a_score_that_differs_stands_beside_those_of_the_other_seeds(verify, toy_run):
    toy_run("--eraser=leace", "--seeds=2")
    of_seed_1 = json.loads(LEACE_RESULT.with_name("seed-1.json").read_text("utf-8"))
    with editing_leace_result() as result:
        result["scores"][0]["value"] = 0.99

    shown = verify("--eraser=leace", "--seed=0", status=1)

    assert f"DIFFERS (other seeds gave {of_seed_1['scores'][0]['value']:.4g})" in shown
    assert shown.count("other seeds") == 1


def test_other_data_verifies_nothing(verify, write):
    write("toy.py", TOY_PLUGIN.replace("default_rng(0)", "default_rng(1)"))
    assert "The data here" in verify(status=2)


def test_a_stored_result_can_make_verify_neither_import_a_module_nor_call_a_server(
    verify, write, server
):
    write("planted.py", "open('imported', 'w')")
    with editing_leace_result() as result:
        result["eraser"]["name"] = "planted.Thing"
    assert "planted.Thing is not installed" in verify("--eraser=leace", status=2)
    assert not Path("imported").exists()

    with editing_leace_result() as result:
        result["eraser"]["name"] = "leace"
        result["dataset"]["parameters"] = {"encoder": f"m@{server.url}"}
    assert "names a server" in verify("--eraser=leace", status=2)
    assert not server.requests


def test_a_pack_of_format_1_opens_whole(cli):
    pack = ROOT / "tests/stored/v1.jsonl.gz"
    folder = ROOT / "tests/stored/v1"
    assert cli("leaderboard", pack).stdout == cli("leaderboard", folder).stdout


def test_python_verifies_and_merges_as_the_commands_do(toy_run, cli):
    frame = erasebench.run("toy.yaml", plugins=["toy.py"], erasers=["leace"])
    assert erasebench.leaderboard().equals(frame)
    markdown = erasebench.leaderboard(["erasebench-out"], format="md")
    assert markdown == cli("leaderboard", "--format=md").stdout

    with editing_leace_result() as result:
        result["scores"][0]["value"] = 0.99
    comparisons = erasebench.verify(plugins=["toy.py"]).set_index(["eraser", "metric"])
    verdict_by_eraser = comparisons.verdict.groupby("eraser").first().to_dict()
    assert verdict_by_eraser == {"leace": "differ", "original": "agree"}
    # The metrics are the false alignment, the rank, and a timing, which is never compared.
    assert comparisons.agrees["leace"].tolist() == [False, True, None]

    # Without its plugin, the dataset cannot be loaded.
    assert set(erasebench.verify().verdict) == {"not verified"}


def test_samples_of_the_packs_of_protocol_1_give_their_released_tables(cli):
    """The stored page is compared word by word, after its wording has been brought up to date."""
    folder = ROOT / "tests/stored/protocol-1-packs"
    expected = (folder / "leaderboard.md").read_text(encoding="utf-8")
    shown = cli("leaderboard", folder, "--format=md").stdout
    assert shown_words(shown) == shown_words(in_todays_words(expected))
