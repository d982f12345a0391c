"""The data frames of `erasebench.leaderboard`: their order, and how they print."""

import pickle

import pandas as pd
import pytest

import erasebench
from erasebench.results.packs import read_results
from erasebench.workflows.leaderboard import Board, View
from toys import ODD, ROOT

CONTINUOUS = ROOT / "leaderboards/continuous"


@pytest.fixture(scope="module")
def board():
    """Return the leaderboard of the published continuous suite, at the standard profile."""
    return Board(read_results([CONTINUOUS]), View(profile="standard"))


def test_the_best_row_is_first_and_the_frame_prints_as_a_short_ranking(board):
    frame = board.frame()
    frame.attrs["recommendation"] = "Take the first."
    assert isinstance(frame, pd.DataFrame)
    assert frame.groupby("dataset").head(1).place.tolist() == [1, 1]
    lines = repr(frame).splitlines()
    assert lines[0].startswith("Ranking by the audit on synthetic, crimes")
    assert lines[4].startswith(frame.eraser[0])
    assert lines[-2] == "Take the first."
    assert len(lines) < 40
    assert max(map(len, lines)) <= 100


def test_derived_and_changed_frames_are_plain(board):
    frame = board.frame()
    for derived in (frame.head(), frame[frame.place == 1], frame.copy(), frame.set_index("eraser")):
        assert type(derived) is pd.DataFrame
    assert pickle.loads(pickle.dumps(frame)).equals(frame)
    frame["score"] *= 100
    assert repr(frame) == repr(pd.DataFrame(frame))
    assert "Ranking by" not in frame._repr_html_()


def test_a_notebook_shows_the_table_with_its_figure(odd_results):
    frame = erasebench.leaderboard()
    shown = frame._repr_html_()
    assert "<table " in shown
    assert shown.count("<img") == 1
    assert ODD not in shown


def test_finders_and_unranked_results_print_too():
    for name, title in {"v1-discovery": "by dataset", "v1": "minilm-words"}.items():
        frame = erasebench.leaderboard(ROOT / "tests/stored" / name)
        assert title in repr(frame)
        assert title in frame._repr_html_()
