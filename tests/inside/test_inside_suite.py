"""The suite `inside` has the right metrics, controls and data, and takes a user's own dataset.

The suite erases a concept from a model's hidden states, and then gives the model tests of two
choices. The model's lead is its accuracy less a half. *Effect* is the share of that lead which is
lost on tests that need the concept, and *spared* the share which is kept on other tests.
"""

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
from small_models import save_small_model, small_model, small_tokenizer
from toys import ROOT, blobs


def answers(*accuracies):
    """Return a model's record, with a test of 200 items for each accuracy.

    The same tests serve as those that need the concept, and as the others.
    """
    is_right_by_test = {
        f"test {number}": np.arange(200) < 200 * accuracy
        for number, accuracy in enumerate(accuracies)
    }
    return {"targeted": is_right_by_test, "others": is_right_by_test}


@pytest.mark.parametrize(
    ("accuracies_after", "expected_effect", "expected_spared"),
    [
        ((0.9, 1.0, 0.1), 0, 1),  # Only the test that does not count has changed.
        ((0.5, 0.5, 0.6), 1, 0),  # The model is at chance.
        ((0.1, 0.0, 0.6), 0, 0),  # The model is reliably wrong, which earns nothing.
        ((0.6, 0.75, 0.6), 0.625, 0.375),  # A quarter of one lead is kept, and half of the other.
        ((1.0, 1.0, 0.6), 0, 1),  # The model has improved.
    ],
)
def test_effect_and_spared_have_their_closed_forms(
    accuracies_after, expected_effect, expected_spared
):
    before = answers(0.9, 1.0, 0.6)  # The third test is under 70%, so it does not count.
    after = answers(*accuracies_after)

    assert effect(before, after, seed=0).value == pytest.approx(expected_effect)
    assert spared(before, after, seed=0).value == pytest.approx(expected_spared)


def test_bootstrap_draws_are_paired_and_as_wide_as_the_binomials():
    before = answers(1.0)
    after = answers(0.75)
    # The lead was a half, so the share that is kept varies twice as much as the accuracy.
    expected_spread = 2 * (0.75 * 0.25 / 200) ** 0.5

    assert np.std(spared(before, after, seed=0).draws) == pytest.approx(expected_spread, rel=0.15)
    assert set(spared(after, after, seed=0).draws) == {1}


def test_effect_is_undefined_if_the_untouched_model_solves_no_test():
    with pytest.raises(erasebench.Undefined, match="under 70%"):
        effect(answers(0.6), answers(0.75), seed=0)


def test_the_controls_match_leace_in_rank_or_size_but_do_not_erase():
    X, labels = blobs(classes=4)

    moves = {
        name: erasebench.eraser(name).fit_transform(X, concept=labels) - X
        for name in ("leace", "random-subspace", "random-edit", "shuffled-labels")
    }

    assert np.linalg.matrix_rank(moves["leace"], tol=1e-8) == 3
    assert np.linalg.matrix_rank(moves["random-subspace"], tol=1e-8) == 3
    assert_allclose(
        np.linalg.norm(moves["leace"], axis=1), np.linalg.norm(moves["random-edit"], axis=1)
    )
    for name, move in moves.items():
        Z = X + move
        class_means = np.array([Z[labels == code].mean(axis=0) for code in range(4)])
        has_equal_means = np.ptp(class_means, axis=0).max() < 1e-8
        assert has_equal_means == (name == "leace")


def mean_loss(model, token_ids):
    """Return the model's own mean loss for each predicted token of one sentence."""
    batch = torch.tensor([token_ids])
    return model(batch, labels=batch).loss.item()


@pytest.mark.parametrize("name", ["gpt2", "pythia", "smollm2"])
def test_losses_are_the_models_own_also_from_stored_states(name):
    model = small_model(name)
    rng = np.random.default_rng(0)
    sentences = [rng.integers(22, size=length).tolist() for length in (5, 9, 3, 400, 400, 400)]
    without_edit = erasebench.Scrubber(model, {})
    with_edit = erasebench.Scrubber(model, {2: lambda states: states.flip(1)})
    # The edit comes after the first two blocks, so the scorer may store their output.
    name_of_block_list, _, _ = with_edit.modules[0].rpartition(".")
    fixed_blocks = model.get_submodule(name_of_block_list)[:2]
    scorer = SentenceScorer(model, sentences, first_scored=[1] * 6, fixed_blocks=fixed_blocks)
    first_block_calls = []

    for scrubber in (without_edit, with_edit):
        with scrubber:
            expected = [mean_loss(model, token_ids) for token_ids in sentences]
            with fixed_blocks[0].mlp.register_forward_hook(lambda *_: first_block_calls.append(0)):
                losses = [token_losses.mean() for token_losses in scorer.losses()]
        assert_allclose(losses, expected, rtol=1e-4)

    assert len(first_block_calls) == 3  # There is one for each batch of the first pass.


def test_the_manuals_behaviour_is_ranked_tuned_and_verified(cli, write):
    """The manual's last example is a dataset whose `behaviour` runs a made-up model on 400 rows."""
    page = (ROOT / "docs/inside.md").read_text(encoding="utf-8")
    source = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1]
    write("mine.py", source)
    dataset_flags = ["--suite=inside", "--dataset=two-signs", "--plugin=mine.py"]
    run_leace = ["run", *dataset_flags, "--attacker=linear", "--eraser=leace"]
    other_erasers = ["--eraser=shuffled-labels", "--eraser=ccl:epochs=2", "--eraser=oracle-leace"]

    output = cli(*run_leace, *other_erasers, "--jobs=1").stdout

    table = erasebench.leaderboard("erasebench-out").set_index("eraser")
    assert table.score["leace"] > 0.8
    assert table.effect["shuffled-labels"] < table.effect["leace"] / 2
    assert table.score["original"] == 0
    assert "does not have" in table.reason["oracle-leace"]
    assert re.search("Effect.*Spared.*Loss.*Leakage", output.replace("\n", " "))
    assert "ccl:epochs=2 (mapped back)" in output
    assert set(erasebench.verify(erasers="leace", plugins=["mine.py"]).verdict) == {"agree"}

    # If the dataset keeps its rows but changes its tests, the fits are reused and the scores not.
    assert "0 to run" in cli(*run_leace, *other_erasers).stderr
    write("mine.py", source.replace("(400, 8)", "(300, 8)"))
    assert "4 have a stored fit" in cli(*run_leace, *other_erasers).stderr

    # With a behaviour that fails unless it is asked for its held-out tests, only tuning works.
    write("mine.py", source.replace("    X = ", "    assert held_out\n    X = ", 1))
    assert "leace" in cli("tune", *dataset_flags, "--eraser=leace", "--trials=2").stdout
    cli(*run_leace, status=1)


def test_only_the_larger_profiles_have_pythia(cli):
    # One dataset holds the states of distilgpt2, and the second those of Pythia.
    n_datasets_by_flag = {"--profile=quick": 1, "--profile=standard": 2, "--all-pairs": 2}

    for flag, n_datasets in n_datasets_by_flag.items():
        plan = cli("run", "--suite=inside", "--dry-run", flag).stdout
        planned_datasets = set(re.findall(r"on (number\S+),", plan))
        assert len(planned_datasets) == n_datasets


@pytest.fixture
def grammar_files():
    """Skip the test unless the treebank and BLiMP's pairs of sentences are at hand."""
    try:
        for file in (*treebank.TREEBANK, *blimp.PARADIGMS.values()):
            file.get()
    except erasebench.Unavailable as error:
        pytest.skip(str(error))


@pytest.mark.real_data
@pytest.mark.usefixtures("grammar_files")
def test_the_treebanks_spans_are_nouns_labelled_by_number():
    texts, spans_by_text = treebank.read_labelled_sentences(treebank.noun_number, "<s>")

    nouns = []
    for text, spans in zip(texts, spans_by_text, strict=True):
        nouns.extend((text[start:end], label) for start, end, label in spans)
    assert nouns[:2] == [("story", "singular"), ("individuals", "plural")]
    is_regular = [word.lower().endswith("s") == (label == "plural") for word, label in nouns]
    assert np.mean(is_regular) > 0.93
    # The treebank's two files have 4,182 and 4,098 nouns with a number.
    assert 8000 < len(nouns) <= 4182 + 4098


@pytest.mark.real_data
@pytest.mark.usefixtures("grammar_files")
def test_eight_of_blimps_tests_need_number_and_held_out_pairs_are_others():
    scored = blimp.read_pairs(500, held_out=False)
    held_out = blimp.read_pairs(500, held_out=True)

    assert sum(blimp.depends_on_number(name) for name in scored) == 8
    assert all(len(set(scored[name]) & set(held_out[name])) < 10 for name in scored)


@pytest.mark.real_data
@pytest.mark.usefixtures("grammar_files")
def test_a_pair_is_right_if_the_whole_good_sentence_is_more_probable():
    model = small_model()
    tokenizer = small_tokenizer()
    test_name = "irregular_plural_subject_verb_agreement_1"

    def total_loss(text):
        """Return the model's loss, summed over all tokens of the text."""
        token_ids = tokenizer(f"<s>{text}")["input_ids"]
        return mean_loss(model, token_ids) * (len(token_ids) - 1)

    pairs = blimp.read_pairs(40, held_out=False)[test_name]
    # A tie is wrong. There are many, because the small tokenizer knows few of the words.
    expected = [total_loss(good) < total_loss(bad) - 1e-4 for good, bad in pairs]
    assert 0 < sum(expected) < 40

    record = Exam(model, tokenizer, 40, held_out=False).run()

    assert list(record["targeted"][test_name]) == expected


@pytest.fixture
def random_model(monkeypatch):
    """Return the folder of a model with random weights, and let every test count as solved."""
    monkeypatch.setattr("erasebench_plugins.metrics.behaviour.SOLVED", 0)
    return save_small_model("model")


@pytest.mark.real_data
@pytest.mark.usefixtures("grammar_files")
def test_the_study_of_layers_has_a_row_for_each_layer_and_one_for_all(random_model):
    table = erasebench.study(f"layers:model={random_model},pairs=4,erasers=[leace]")

    assert list(table.iloc[:, 0]) == ["leace, 0", "leace, 1", "leace, 2", "leace, all"]


@pytest.mark.real_data
@pytest.mark.usefixtures("grammar_files")
def test_the_study_of_scrubbing_orders_four_edits_beside_the_papers_numbers(random_model):
    table = erasebench.study(f"scrubbing:model={random_model},sentences=60").set_index("Edit")

    assert table.loc["leace", "The paper's bits"] == "2.79"
    assert sorted(table["Order"]) == ["1", "2", "3", "4"]


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.usefixtures("grammar_files")
def test_leace_gives_the_reference_numbers_and_shuffled_labels_nothing(cli):
    erasers = ["leace", "shuffled-labels"]
    metrics = ["effect", "spared", "loss"]

    table = erasebench.run("inside", erasers=erasers, metrics=metrics).set_index("eraser")

    if (table.status == "skipped").all():
        pytest.skip(table.reason["leace"])
    assert table.effect["shuffled-labels"] < 0.05
    assert table.loss["leace"] - table.loss["original"] == pytest.approx(4.30 - 4.25, abs=0.03)

    csv_lines = cli("leaderboard", "--format=csv").stdout.splitlines()
    leace_line = next(line for line in csv_lines if ",leace," in line)
    numbers = re.findall(r"; regular_plural_subject_verb_agreement_\d: ([\d.]+)", leace_line)
    assert [float(number) for number in numbers] == pytest.approx([0.77, 0.65], abs=0.05)
