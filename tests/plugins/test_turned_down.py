"""`turned-down` does what its settings promise, around any eraser, from the fit to shipping."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier

import erasebench
from erasebench.contracts.model_file import read_model
from erasebench.results.versioned import write_arrays
from erasebench.text.entries import Entry, parse_entry
from people import FAST_SUITE, FEATURES, matrix
from toys import blobs, eraser_plugin, fits, flowed, score_rows

X, LABELS = blobs(rows=600)
X = X.astype(np.float32)
FIT = ("fit", "--data=people.csv", "--concept=gender", "--ignore=id", "--out=e.st")


def turned_down(eraser="original", rows=X, labels=LABELS, **settings):
    """Return `turned-down` around this eraser, fitted with the seed 0."""
    wrapper = erasebench.eraser("turned-down", eraser=eraser, **({"random_state": 0} | settings))
    return wrapper.fit(rows, concept=labels)


def load_plugin_class(source):
    """Return the eraser class that the source of a plugin defines."""
    namespace = {"__name__": __name__}
    exec(source, namespace)
    return namespace["Mine"]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_noise_is_its_share_of_each_column_and_hides_as_gaussian_noise_does(share):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_000)
    rows = rng.normal(size=(20_000, 3)) * [1, 10, 1000] + [5, 0, 0]
    rows[:, 0] += 3 * labels

    Z = turned_down(rows=rows, labels=labels, noise=share).transform(rows)

    for before, after in zip(rows.T, Z.T, strict=True):
        assert np.corrcoef(before, after)[0, 1] ** 2 == pytest.approx(1 - share, abs=0.02)
        assert np.polyfit(after, before, 1)[0] == pytest.approx(1, abs=0.07)
    # The classes lie 3 apart, and the noise adds to their variance of 1.
    best_accuracy = norm.cdf(1.5 / np.sqrt(1 + share / (1 - share) * rows[:, 0].var()))
    trees = HistGradientBoostingClassifier(max_iter=30).fit(Z[:10_000], labels[:10_000])
    assert trees.score(Z[10_000:], labels[10_000:]) == pytest.approx(best_accuracy, abs=0.02)


def test_two_settings_share_no_noise_that_could_be_subtracted():
    def noise_of(eraser, share):
        signal = erasebench.eraser(eraser).fit_transform(X, concept=LABELS)
        Z = turned_down(eraser, noise=share).transform(X) - (1 - share) * signal
        return (Z - Z.mean(axis=0)).ravel()

    noises = [noise_of("original", 0.3), noise_of("original", 0.31), noise_of("leace", 0.3)]

    assert np.abs(np.corrcoef(noises) - np.eye(3)).max() < 0.07


def test_width_keeps_the_principal_components_and_no_rounding_errors():
    erased = erasebench.eraser("leace").fit_transform(X, concept=LABELS)

    Z = turned_down("leace", width=3).transform(X)

    assert_allclose(np.abs(Z), np.abs(PCA(3).fit_transform(erased)), atol=1e-3)
    assert turned_down("leace", rows=X + 100, width=50).transform(X).shape[1] == 7


def test_narrowing_a_table_does_not_go_by_its_units():
    even = turned_down(rows=X * 2.0 ** np.arange(0, 16, 2), width=3)
    other_units = 2.0 ** np.arange(16, 0, -2)

    Z = turned_down(rows=X * other_units, width=3).transform(X * other_units)

    assert_allclose(Z, even.transform(X * 2.0 ** np.arange(0, 16, 2)), atol=1e-6)


def test_codes_are_few_and_balanced_on_new_rows():
    rows, labels = blobs(rows=4000, shift=1.5)

    Z = turned_down(rows=rows[:2000], labels=labels[:2000], codes=4).transform(rows[2000:])

    _, codes = np.unique(Z, axis=0, return_inverse=True)
    shares = pd.crosstab(labels[2000:], codes.ravel(), normalize="index")
    assert shares.shape == (2, 4)
    assert (shares.loc[0] - shares.loc[1]).abs().sum() / 2 < 0.1


def test_the_wrapped_fit_is_remembered_only_for_equal_rows_labels_seed_and_class():
    source = eraser_plugin("own", fit="self.mean_ = X.mean(0)", transform="return X - self.mean_")
    mine = load_plugin_class(source)
    first = turned_down(mine(), noise=0.2)
    expected = first.transform(X)
    first.eraser_.mean_ += 1  # This must not reach what is remembered.

    turned_down(mine(), width=2)
    assert_array_equal(turned_down(mine(), noise=0.2).transform(X), expected)
    assert len(fits()) == 1

    turned_down(mine(), rows=X + 1)
    turned_down(mine(), labels=1 - LABELS)
    turned_down(mine(), random_state=1)
    turned_down(load_plugin_class(source)())
    turned_down(mine(), random_state=None)
    turned_down(mine(), random_state=None)
    assert len(fits()) == 7


def test_the_wrapped_eraser_gets_the_seed_the_task_and_the_choice_of_units():
    wrapper = erasebench.eraser("turned-down:eraser=splince")
    with pytest.raises(erasebench.InputError, match="task labels"):
        wrapper.fit(X, concept=LABELS)
    alone = erasebench.eraser("splince").fit_transform(X, X[:, 0] > 1, concept=LABELS)
    assert_array_equal(wrapper.fit_transform(X, X[:, 0] > 1, concept=LABELS), alone)

    assert turned_down("noise", random_state=7).eraser_.random_state == 7

    uneven = X * 10.0 ** np.arange(8)
    wrapper = erasebench.eraser("turned-down")
    assert wrapper.fit(uneven, concept=LABELS).eraser_.input_scales is not None
    wrapper.evens_scales = False
    assert wrapper.fit(uneven, concept=LABELS).eraser_.input_scales is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("eraser=oracle-leace", "no oracle"),
        ("eraser=splince", "splince fits on task labels"),
        ("eraser=laece", "leace"),
        ("eraser=3", "in quotes"),
        ('eraser="leace:shrink=1"', "shrinkage"),
        ('eraser="kram:random_state=1"', "the runner sets"),
        ("noise=1", "less than 1"),
        ("width=0", "width=0 is not valid"),
    ],
)
def test_fit_names_what_is_wrong_with_an_entry(cli, table, fast, settings, message):
    assert message in flowed(cli(*FIT, fast, f"--eraser=turned-down:{settings}", status=2).stderr)


def test_python_refuses_an_oracle_too():
    with pytest.raises(erasebench.InputError, match="no oracle"):
        turned_down("oracle-leace")


def test_entries_within_entries_are_written_so_that_they_can_be_read():
    inner = Entry("own", {"path": "a, b.txt", "rounds": 2})
    outer = Entry("turned-down", {"eraser": inner.label, "noise": 0.5})

    assert parse_entry(outer.label) == outer


def test_a_plugin_is_fitted_saved_applied_and_shipped_within_it(cli, table, fast, write):
    members = [
        "def get_state(self): return {'mean': self.centre}",
        "def set_state(self, state): self.centre = state['mean']",
    ]
    fit = "self.centre = X.mean(0)"
    transform = "X -= self.centre; return X[:, 1:]"
    write("mine.py", eraser_plugin("own", fit=fit, transform=transform, members=members))
    plugin = "--plugin=mine.py"
    warning = "can remove the protection"

    fitted = cli(*FIT, fast, plugin, "--eraser=turned-down:eraser=own,noise=0.3,width=4,codes=6")

    assert warning in flowed(fitted.output)
    assert "It wraps own" in cli("info", "e.st").stdout
    apply = ("apply", "e.st", "--data=people.csv", "--out=erased.npy")
    assert "needs the eraser 'own'" in flowed(cli(*apply, status=2).stderr)
    cli(*apply, plugin)
    Z = np.load("erased.npy")
    assert 1 < len(np.unique(Z, axis=0)) <= 6
    assert warning in flowed(cli("ship", "e.st", "--to=onnx", "--out=e.onnx", plugin).output)
    [served] = onnxruntime.InferenceSession("e.onnx").run(None, {"X": matrix(table)})
    assert_allclose(served, Z, atol=1e-6)
    cli("check", "turned-down:eraser=own", plugin)


def test_noise_keeps_the_space_and_is_the_same_in_torch_and_onnx(cli, table, fast):
    table["x1"] *= 1e4
    table["x2"] = table.x2 > 0
    table.to_csv("people.csv", index=False)
    cli(*FIT, fast, "--keep-space", "--eraser=turned-down:eraser=leace,noise=0.8")
    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")
    eraser = erasebench.load("e.st")
    rows = matrix(table)
    Z = eraser.transform(table[FEATURES].astype(np.float32))
    tensor = torch.tensor(rows.reshape(20, 20, 6), requires_grad=True)

    [served] = onnxruntime.InferenceSession("e.onnx").run(None, {"X": rows})
    from_torch = eraser.to_torch()(tensor)

    for output in (served, from_torch.detach().numpy().reshape(Z.shape)):
        assert_allclose(output / Z.std(axis=0), Z / Z.std(axis=0), atol=1e-4)
    from_torch.sum().backward()
    assert tensor.grad.abs().sum() > 0


def test_it_ships_within_a_sentence_transformers_model(cli, text_model):
    texts = [" ".join(str(number)) for number in range(100, 300)]
    vectors = erasebench.Encoder(text_model).texts(texts)
    eraser = turned_down("leace", rows=vectors, labels=np.arange(200) < 100, noise=0.5, width=4)
    eraser.save("e.st")

    cli("ship", "e.st", "--to=sentence-transformers", f"--encoder={text_model}", "--out=model")

    served = SentenceTransformer("model", trust_remote_code=True).encode(texts)
    agrees = np.isclose(served, eraser.transform(vectors), atol=1e-4).all(axis=1)
    assert agrees.mean() > 0.9  # The encoder's rounding may move a row into another cell.


def test_stored_rows_are_not_shipped_unasked(cli):
    turned_down("mance:rounds=1,steps=2", rows=X[:100], labels=LABELS[:100], width=2).save("e.st")

    assert "holds training rows" in cli("ship", "e.st", "--to=onnx", "--out=o", status=2).stderr


def test_a_file_cannot_name_a_module_to_import_as_the_wrapped_eraser():
    turned_down("sklearn.decomposition.PCA:n_components=2").save("e.st")
    assert erasebench.load("e.st").transform(X).shape[1] == 2
    header, arrays = read_model(Path("e.st"))

    header.wrapped.eraser = "this.Transformer"
    write_arrays(Path("e.st"), header, arrays)
    with pytest.raises(erasebench.InputError, match="Install its plugin"):
        erasebench.load("e.st")

    header.wrapped = None
    write_arrays(Path("e.st"), header, arrays)
    with pytest.raises(erasebench.InputError, match="lacks the eraser"):
        erasebench.load("e.st")


def test_the_audit_sees_that_noise_hides_nothing_of_repeated_rows(cli, table, write):
    suite = write("forest.yaml", FAST_SUITE.replace("[linear]", "[linear, forest]"))

    def audit_of(frame):
        frame.to_csv("people.csv", index=False)
        entry = "--eraser=turned-down:eraser=original,noise=0.99"
        cli(*FIT, f"--suite={suite}", entry)
        return erasebench.load("e.st").audit_

    distinct = audit_of(table)
    repeated = audit_of(pd.concat([table[:40]] * 10))

    assert distinct["leakage"] < 0.3
    assert repeated["leakage"] > 0.9
    assert "Equal rows get equal noise" in " ".join(repeated["notes"])
    assert "Equal rows" not in " ".join(distinct["notes"])


def test_a_run_reuses_its_fit_until_the_wrapped_plugin_is_edited(toy_run, write):
    def run_with(transform):
        write("mine.py", eraser_plugin("own", transform=transform))
        toy_run("--plugin=mine.py", "--eraser=turned-down:eraser=own,noise=0.5")
        return len(fits())

    n_fits = run_with("return X")

    assert n_fits > 0
    assert run_with("return X  # A comment.") == n_fits
    assert run_with("return 2 * X") == 2 * n_fits
    assert {row["status"] for row in score_rows() if "turned" in row["eraser"]} == {"ok"}


def test_an_eraser_is_fitted_within_it_as_it_is_alone(table, fast):
    options = {"concept": "gender", "ignore": "id", "suite": "fast.yaml"}
    mine = load_plugin_class(eraser_plugin("own", transform="return X[:, :2]"))
    wrapper = erasebench.eraser("turned-down", eraser=mine())

    alone = erasebench.fit("people.csv", eraser="noise", **options)
    within = erasebench.fit("people.csv", eraser="turned-down:eraser=noise", **options)
    around_object = erasebench.fit("people.csv", eraser=wrapper, **options)

    assert_array_equal(within.transform(table[FEATURES]), alone.transform(table[FEATURES]))
    assert around_object.transform(table[FEATURES]).shape == (400, 2)
