"""`--shard=I/N` runs the I-th of N parts of a run, as one task of a cluster's array job would.

`toy_run` calls `erasebench run` on a made-up suite of four erasers, which gives eight cells with
two seeds. `score_rows(folder)` and `values(folder)` return a run's scores as a list and as a dict.
"""

import pytest

from toys import score_rows, values

FLAGS = ["--seeds=2", "--metric=alignment", "--metric=rank"]


@pytest.mark.parametrize("count", [3, 10])
def test_the_shards_run_each_cell_once_and_merge_into_the_whole(toy_run, cli, count):
    whole_table = toy_run(*FLAGS).stdout
    folders = [f"part-{number}" for number in range(1, count + 1)]

    merged_values = {}
    for number, folder in enumerate(folders, start=1):
        result = toy_run(*FLAGS, f"--shard={number}/{count}", f"--out={folder}")
        assert not result.stdout  # A shard prints no table.
        merged_values |= values(folder)

    assert sum(len(score_rows(folder)) for folder in folders) == len(score_rows())
    assert merged_values == values()
    assert cli("leaderboard", *folders).stdout == whole_table


def test_what_is_stored_does_not_move_a_cell_to_another_shard(toy_run):
    def cells_of_second_shard():
        # A dry run prints lines such as "leace on blobs, seed 0: to run".
        lines = toy_run(*FLAGS, "--shard=2/3", "--dry-run").stdout.splitlines()
        return [line.partition(":")[0] for line in lines]

    cells_before = cells_of_second_shard()

    toy_run("--eraser=leace")

    assert cells_of_second_shard() == cells_before


def test_slow_erasers_are_spread_over_the_shards(toy_run):
    flags = ["--eraser=knife", "--seeds=2", "--dry-run"]
    for number in (1, 2):
        assert toy_run(*flags, f"--shard={number}/2").stdout.count("knife") == 1


@pytest.mark.parametrize("shard", ["0/4", "5/4", "1", "a/b"])
def test_a_wrong_shard_is_refused(toy_run, shard):
    assert "I from 1 to N" in toy_run(f"--shard={shard}", status=2).stderr


def test_a_missing_shard_is_pointed_out(toy_run, cli):
    toy_run(*FLAGS, "--shard=1/3")
    toy_run(*FLAGS, "--shard=2/3")
    assert "as when a shard is missing" in cli("leaderboard").stdout
