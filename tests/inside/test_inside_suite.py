"""The suite `inside`: its metrics, its contract, its controls, and its data."""

import re

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import erasebench
from erasebench_plugins.datasets.grammar import blimp, treebank
from erasebench_plugins.datasets.grammar.exam import Exam
from erasebench_plugins.datasets.grammar.language_model import SentenceScorer
from erasebench_plugins.metrics.behaviour import effect, spared
from small_models import saved_model, small_model, small_tokenizer
from toys import ROOT, blobs


def answers(*accuracies):
    tests = {f"test {n}": np.arange(200) < 200 * each for n, each in enumerate(accuracies)}
    return {"targeted": tests, "others": tests}


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ((0.9, 1.0, 0.1), (0, 1)),  # Untouched, but for a test that was not solved.
        ((0.5, 0.5, 0.6), (1, 0)),
        ((0.1, 0.0, 0.6), (0, 0)),  # Swapped.
        ((0.6, 0.75, 0.6), (0.625, 0.375)),
        ((1.0, 1.0, 0.6), (0, 1)),
    ],
)
def test_effect_and_spared_have_their_closed_forms(after, expected):
    before = answers(0.9, 1.0, 0.6)
    found = [each(before, answers(*after), 0).value for each in (effect, spared)]
    assert found == pytest.approx(expected)


def test_draws_are_paired_and_as_wide_as_the_binomials():
    before, after = answers(1.0), answers(0.75)
    assert np.std(spared(before, after, 0).draws) == pytest.approx(2 * (3 / 16 / 200) ** 0.5, 0.15)
    assert {*spared(after, after, 0).draws} == {1}
    with pytest.raises(erasebench.Undefined, match="under 70%"):
        effect(answers(0.6), after, 0)


def test_the_controls_match_their_eraser():
    X, labels = blobs(classes=4)
    moves = {
        name: erasebench.eraser(name).fit_transform(X, concept=labels) - X
        for name in ("leace", "random-subspace", "random-edit", "shuffled-labels")
    }
    assert {np.linalg.matrix_rank(moves[e], 1e-8) for e in ("leace", "random-subspace")} == {3}
    assert_allclose(*(np.linalg.norm(moves[e], axis=1) for e in ("leace", "random-edit")))
    for name, move in moves.items():
        means = np.array([(X + move)[labels == each].mean(axis=0) for each in range(4)])
        assert (np.ptp(means, axis=0).max() < 1e-8) == (name == "leace")


@pytest.mark.parametrize("name", ["gpt2", "pythia", "smollm2"])
def test_losses_are_the_models_own_also_from_stored_states(name):
    model, rng = small_model(name), np.random.default_rng(0)
    tokens = [rng.integers(22, size=size).tolist() for size in (5, 9, 3, 400, 400, 400)]
    scrubber = erasebench.Scrubber(model, {2: lambda x: x.flip(1)})
    blocks = model.get_submodule(scrubber.modules[0].rpartition(".")[0])[:2]
    calls, scored = [], SentenceScorer(model, tokens, [1] * 6, blocks)
    for hooked in (erasebench.Scrubber(model, {}), scrubber):
        with hooked:
            expected = [model(x := torch.tensor([e]), labels=x).loss.item() for e in tokens]
            with blocks[0].mlp.register_forward_hook(lambda *_: calls.append(0)):
                assert_allclose([each.mean() for each in scored.losses()], expected, 1e-4)
    assert len(calls) == 3  # One for each batch of the first pass.


def test_the_manuals_behaviour_is_ranked_tuned_and_verified(cli, write):
    page = (ROOT / "docs/inside.md").read_text(encoding="utf-8")
    source = re.findall(r"```python\n(.*?)```", page, re.S)[-1]
    plugin = ["--plugin", write("mine.py", source)]
    flags = ["--suite=inside", "--dataset=two-signs", *plugin, "--attacker=linear"]
    erasers = ["leace", "shuffled-labels", "ccl:epochs=2", "oracle-leace"]
    run = ["run", *flags, *(f"--eraser={each}" for each in erasers)]
    output = cli(*run, "--jobs=1").stdout
    table = erasebench.leaderboard("erasebench-out").set_index("eraser")
    assert table.score["leace"] > 0.8
    assert table.effect["shuffled-labels"] < table.effect["leace"] / 2
    assert table.score["original"] == 0
    assert "does not have" in table.reason["oracle-leace"]
    assert re.search("Effect.*Spared.*Loss.*Leakage", output.replace("\n", " "))
    assert "ccl:epochs=2 (mapped back)" in output
    assert {*erasebench.verify(erasers="leace", plugins=["mine.py"]).verdict} == {"agree"}

    # The same rows, but other questions: the fits hold, and the scores do not.
    assert "0 to run" in cli(*run).stderr
    write("mine.py", source.replace("(400, 8)", "(300, 8)"))
    assert "4 have a stored fit" in cli(*run).stderr

    write("mine.py", source.replace("    X = ", "    assert held_out\n    X = ", 1))
    assert "leace" in cli("tune", *flags[:-1], "--eraser=leace", "--trials=2").stdout
    cli(*run[:-3], status=1)


def test_only_the_larger_profiles_have_pythia(cli):
    for flag, count in (("--profile=quick", 1), ("--profile=standard", 2), ("--all-pairs", 2)):
        output = cli("run", "--suite=inside", "--dry-run", flag).stdout
        assert len({*re.findall(r"on (number\S+),", output)}) == count


@pytest.fixture
def files():
    try:
        return [each.get() for each in (*treebank.TREEBANK, *blimp.PARADIGMS.values())]
    except erasebench.Unavailable as error:
        pytest.skip(str(error))


@pytest.mark.real_data
def test_the_spans_are_the_nouns_and_held_out_pairs_are_others(files):
    texts, spans = treebank.read_labelled_sentences(treebank.noun_number, "<s>")
    words = [(text[a:b], e) for text, own in zip(texts, spans, strict=True) for a, b, e in own]
    assert words[:2] == [("story", "singular"), ("individuals", "plural")]
    assert np.mean([word.lower().endswith("s") == (e == "plural") for word, e in words]) > 0.93
    assert 8000 < len(words) <= 4182 + 4098
    scored, held_out = (blimp.read_pairs(500, held_out=each) for each in (False, True))
    assert sum(map(blimp.depends_on_number, scored)) == 8
    assert all(len({*scored[name]} & {*held_out[name]}) < 10 for name in scored)


@pytest.mark.real_data
def test_a_pair_is_right_if_the_whole_good_sentence_is_more_probable(files):
    model, tokenizer = small_model(), small_tokenizer()

    def loss(text):
        ids = torch.tensor([tokenizer(f"<s>{text}")["input_ids"]])
        return model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)

    name = "irregular_plural_subject_verb_agreement_1"
    expected = [loss(a) < loss(b) - 1e-4 for a, b in blimp.read_pairs(40, held_out=False)[name]]
    assert 0 < sum(expected) < 40
    assert [*Exam(model, tokenizer, 40, held_out=False).run()["targeted"][name]] == expected


@pytest.mark.real_data
def test_the_studies_run(files, cli, monkeypatch):
    monkeypatch.setattr("erasebench_plugins.metrics.behaviour.SOLVED", 0)  # Its weights are random.
    model = saved_model("model")
    table = erasebench.study(f"layers:model={model},pairs=4,erasers=[leace]")
    assert [*table.iloc[:, 0]] == [f"leace, {each}" for each in (0, 1, 2, "all")]
    table = erasebench.study(f"scrubbing:model={model},sentences=60").set_index("Edit")
    assert table.loc["leace", "The paper's bits"] == "2.79"
    assert sorted(table["Order"]) == [*"1234"]


@pytest.mark.slow
@pytest.mark.real_data
def test_leace_gives_the_reference_numbers_and_shuffled_labels_nothing(files, cli):
    erasers, metrics = ["leace", "shuffled-labels"], ["effect", "spared", "loss"]
    table = erasebench.run("inside", erasers=erasers, metrics=metrics).set_index("eraser")
    if (table.status == "skipped").all():
        pytest.skip(table.reason["leace"])
    assert table.effect["shuffled-labels"] < 0.05
    assert table.loss["leace"] - table.loss["original"] == pytest.approx(4.30 - 4.25, abs=0.03)
    row = next(e for e in cli("leaderboard", "--format=csv").stdout.splitlines() if ",leace," in e)
    found = re.findall(r"; regular_plural_subject_verb_agreement_\d: ([\d.]+)", row)
    assert [*map(float, found)] == pytest.approx([0.77, 0.65], abs=0.05)
