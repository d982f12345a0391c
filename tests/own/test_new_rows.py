"""Test `audit --model FILE --data NEW`, which erases new rows and gates them.

Exit status 1 means "fail", and 2 means "cannot tell", no verdict, or refused input. A limit makes
all built-in attackers run, so these tests let the linear one stand for them.
"""

import json
import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import erasebench
from erasebench.formats.own.row_sketch import overlap_with, sketch_rows
from erasebench.planning import metric_plan
from erasebench.text.entries import Entry
from manual import follow
from people import FAST_SUITE, FEATURES, audit_as_json, matrix, people
from toys import ROOT, flowed

SUITE = "--suite=bounded.yaml"
CHECK = ["--model=e.st", "--data=new.csv", SUITE]


@pytest.fixture(autouse=True)
def one_attacker(monkeypatch, write):
    """Write a suite with a bound and a linear attacker, and let no limit add other attackers."""
    write("bounded.yaml", FAST_SUITE.replace("retention}", "retention, bound: leakage-bound}"))
    monkeypatch.setattr(metric_plan, "built_in_attackers", lambda registry: [Entry("linear")])


def fit(frame, limit=0.3, eraser="leace", basis="attackers", concept="gender", **arguments):
    """Fit an eraser on the frame, and save it as e.st with a limit in its stored audit."""
    frame.to_csv("old.csv", index=False)
    saved = erasebench.fit("old.csv", concept, eraser=eraser, suite="bounded.yaml", **arguments)
    if limit:
        saved.audit_.update(limit=limit, basis=basis)
    saved.save("e.st")
    return saved


def check(cli, frame, *flags, status=0):
    """Save the frame as the new rows, check them, and return the JSON."""
    frame.to_csv("new.csv", index=False)
    return audit_as_json(cli, *CHECK, *flags, status=status)


def refusal(cli, frame, *flags):
    """Save the frame as the new rows, and return the message by which their check is refused."""
    frame.to_csv("new.csv", index=False)
    result = cli("audit", *CHECK, *flags, status=2)
    assert not result.stdout
    return flowed(result.stderr)


def with_task(frame):
    """Return the frame with a task that is the sign of x2."""
    return frame.assign(hired=np.where(frame.x2 > 0, "yes", "no"))


def drifted(frame, shift=3):
    """Return the frame with the gender in x1 too, where the eraser never saw it."""
    return frame.assign(x1=frame.x1 + shift * (frame.gender == "M"))


def test_rows_like_those_of_the_fit_pass_without_any_flag(cli):
    stored = fit(with_task(people(2000)), task="hired").audit_
    result = check(cli, with_task(people(2000, seed=1)), "--report=report.md")

    assert (result["verdict"], result["limit"], result["basis"]) == ("pass", 0.3, "attackers")
    assert result["original_leakage"] > 0.9
    assert not result["warnings"]
    figures = result["comparison"]["figures"]
    assert list(figures) == ["leakage", "retention", "task_score"]
    for key, figure in figures.items():
        assert (figure["stored"], figure["now"]) == (stored[key], result[key])
        assert figure["change"] == "within the intervals"
    assert "## Against the stored audit" in Path("report.md").read_text()

    in_python = erasebench.audit(pd.read_csv("new.csv"), model="e.st", suite="bounded.yaml")
    assert in_python.verdict == "pass"
    assert in_python.leakage == pytest.approx(result["leakage"])
    assert "Attackers had 1,500 labelled rows then, and 1,500 now" in flowed(repr(in_python))


def test_the_example_in_the_manual_passes(cli):
    fit(people(1000))
    people(1000, seed=1).to_csv("new.csv", index=False)
    swaps = {"eraser.safetensors": "e.st"}
    [result] = follow(
        cli, "docs/shipping.md", "Check new rows later", swaps=swaps, audit=[SUITE]
    ).commands
    assert "Against the stored audit" in result.stdout


def test_an_eraser_that_spares_the_task_gets_no_warning_on_it(cli):
    def staff(seed):
        """Return people whose task goes with their gender."""
        frame = people(1000, seed)
        return frame.assign(hired=frame.x0 + 2 * frame.x2 > 2)

    for eraser, is_warned in (("leace", True), ("leace-within-task", False)):
        fit(staff(0), limit=1, eraser=eraser, task="hired")
        assert ("The task goes with" in " ".join(check(cli, staff(1))["warnings"])) == is_warned


def test_drift_fails_and_a_flag_overrides_the_limit(cli):
    fit(people(2000))
    result = check(cli, drifted(people(2000, seed=1)), status=1)
    assert result["comparison"]["figures"]["leakage"]["change"] == "higher"
    assert "leakage is higher" in " ".join(result["warnings"])
    lenient = audit_as_json(cli, *CHECK, "--max-leakage=1")
    assert "The fit's own limit was 0.3, without a proof." in lenient["notes"]


def test_the_vectors_are_those_that_apply_writes(cli):
    def staff(seed, jobs):
        """Return people with a job, of which the men mostly have the first."""
        frame = people(1200, seed)
        others = np.random.default_rng(seed).choice(jobs, len(frame))
        return frame.assign(job=np.where(frame.x0 > 4, jobs[0], others))

    fit(staff(0, ["a", "b", "c"]), limit=1, encode_categories=True)
    # The columns have another order and spelling, one is new, and the jobs differ.
    new = staff(1, ["c", "b", "d"]).rename(columns={"x3": "X3", "job": "Job"}).iloc[:, ::-1]
    new.insert(0, "score", np.random.default_rng(2).normal(size=len(new)).round(3))
    result = check(cli, new)

    cli("apply", "e.st", "--data=new.csv", "--out=out.csv")
    Z = pd.read_csv("out.csv").drop(columns=["id", "score"]).to_numpy()
    alone = erasebench.audit(Z, new.gender, suite="bounded.yaml")
    assert result["leakage"] == pytest.approx(alone.leakage, abs=0.01)
    assert "score" in result["leakage_by_column"]
    assert "never saw these values of Job" in " ".join(result["warnings"])


def test_a_file_without_a_limit_gives_no_verdict_and_no_success(cli):
    fit(people(2000), limit=None)
    result = check(cli, people(2000, seed=1), status=2)
    assert result["verdict"] is None
    assert "e.st holds no limit on leakage, so there is no verdict" in result["warnings"][-1]
    assert "--prove needs a limit" in cli("audit", *CHECK, "--prove", status=2).stderr
    assert audit_as_json(cli, *CHECK, "--max-leakage=0.3")["verdict"] == "pass"


def test_a_proof_is_asked_for_again(cli):
    fit(people(2000), basis="proof")
    unproven = check(cli, people(2000, seed=1), status=2)
    assert "Nothing is proven" in unproven["reason"]
    assert audit_as_json(cli, *CHECK, "--no-prove")["basis"] == "attackers"
    assert audit_as_json(cli, *CHECK, "--max-leakage=0.5", status=2)["basis"] == "proof"


class Signs(erasebench.Eraser):
    """Keep the signs of the second and third columns."""

    name = "signs"
    concept_kinds = frozenset({"categorical"})

    def fit(self, X, y=None, *, concept):
        return self

    def transform(self, X):
        return np.sign(X[:, 1:3])


def test_a_bound_is_proven_on_the_new_rows_and_compared():
    saved = fit(people(3000), eraser=Signs, basis="proof")
    alike = erasebench.audit(people(3000, seed=1), model=saved, suite="bounded.yaml")
    assert (alike.verdict, alike.basis) == ("pass", "proof")
    assert alike.comparison["figures"]["leakage_bound"]["change"] == "within the intervals"
    moved = erasebench.audit(drifted(people(3000, seed=1)), model=saved, suite="bounded.yaml")
    assert moved.verdict == "fail"
    assert moved.comparison["figures"]["leakage_bound"]["change"] == "higher"


@pytest.mark.parametrize(
    "rows_of",
    [
        lambda old: old,
        lambda old: old.sample(frac=0.7, random_state=0).iloc[:, ::-1],
        lambda old: pd.concat([people(1300, seed=1), old[:700]]),
    ],
    ids=["the same file", "a shuffled part", "a third of the rows"],
)
def test_rows_of_the_fit_are_no_new_rows(cli, rows_of):
    old = people(2000)
    fit(old)
    assert (
        "were in the data that e.st was made from" in check(cli, rows_of(old), status=2)["reason"]
    )


def test_a_sketch_estimates_the_overlap_but_does_not_list_the_rows():
    rng = np.random.default_rng(0)
    old = rng.normal(size=(8000, 50)) * np.logspace(-3, 3, 50)
    sketch = sketch_rows(old)
    for n_old in (0, 1000, 4000):
        X = np.concatenate([old[:n_old], rng.normal(size=(4000 - n_old, 50)) * old.std(axis=0)])
        overlap = overlap_with(sketch, X * (1 + 1e-5 * rng.normal(size=X.shape)))
        assert abs(overlap.share - n_old / 4000) < overlap.margin < 0.13

    def share_taken_for_old(rows):
        """Return how often the best guess on a single row is that it was in the sketch."""
        return np.mean([overlap_with(sketch, row[None]).share > 0 for row in rows])

    assert share_taken_for_old(old[:400]) - share_taken_for_old(-old[:400]) < 0.3


def test_rows_that_recur_by_chance_are_new_but_the_same_file_is_not(cli):
    def coarse(seed):
        """Return people whose features are 0 or 1, so that only 64 rows are possible."""
        frame = people(2000, seed)
        return frame.assign(**(frame[FEATURES] > 0.5).astype(int))

    fit(coarse(0), limit=1)
    assert check(cli, coarse(1))["verdict"] == "pass"
    assert "made from" in check(cli, coarse(0), status=2)["reason"]


def test_new_rows_may_have_the_labels_of_the_old_ones(cli):
    old = people(2000)
    fit(old)
    new = people(2000, seed=1)
    new = new.assign(x0=new.x0 - 4 * (new.gender == "M") + 4 * (old.gender == "M"))
    assert check(cli, new.assign(gender=old.gender))["verdict"] == "pass"


def test_a_new_class_is_audited_and_a_missing_one_is_a_doubt(cli):
    fit(people(2000))
    new = people(3000, seed=1)
    new.loc[:600, "gender"] = "X"
    new.loc[:600, "x4"] += 5
    exposed = check(cli, new, status=1)
    assert "not fitted to hide these classes: 'X'" in " ".join(exposed["warnings"])

    swapped = check(cli, people(2000, seed=1).replace({"M": "X", "F": "f"}), status=2)
    assert (
        "No new row has these classes of the fit, so nothing is known of them: 'M'."
        in (swapped["reason"])
    )


def test_groups_and_subgroups_are_remembered_and_cannot_be_missed(cli):
    def teams(seed):
        """Return people who each have two rows, in two towns."""
        frame = people(1500, seed).assign(person=range(1500), town=["a", "b"] * 750)
        return pd.concat([frame, frame.assign(x5=frame.x5 + 1)])

    fit(teams(0), limit=0.5, group="person", by="town")
    new = teams(1)
    result = check(cli, new)
    assert list(result["leakage_by_subgroup"]) == ["a", "b"]
    assert result["readings"] == check(cli, new, "--group=person")["readings"]
    assert result["readings"] != check(cli, new, "--group=")["readings"]
    assert "groups from the column 'person'" in refusal(cli, new.drop(columns="person"))
    assert "--by ''" in refusal(cli, new.drop(columns="town"))
    with pytest.raises(erasebench.InputError, match="audited with groups"):
        erasebench.audit(matrix(new), new.gender, model="e.st")


def test_missing_columns_are_refused_but_for_the_task(cli):
    fit(with_task(people(2000)), task="hired")
    new = people(2000, seed=1)
    assert "no column 'x2'" in refusal(cli, new.drop(columns="x2"))
    assert "which e.st was fitted to erase" in refusal(cli, new.drop(columns="gender"))
    assert "'x2' is a feature" in refusal(cli, new, "--task=x2")
    assert "Leave out --encoder" in refusal(cli, new, "--encoder=other")
    for without_outcomes in (new, new.assign(hired="")):
        task = check(cli, without_outcomes)["comparison"]["figures"]["task_score"]
        assert (task["now"], task["change"]) == (None, None)

    new[["id", "gender"]][::-1].to_csv("labels.csv", index=False)
    assert check(cli, new.drop(columns="gender"), "--labels=labels.csv")["original_leakage"] > 0.9


def test_only_the_columns_that_apply_leaves_out_may_leak(cli):
    def titled(seed):
        """Return people with a title that gives their gender away, and a harmless desk."""
        frame = people(2000, seed)
        return frame.assign(title=frame.gender.map({"F": "Ms", "M": "Mr"}), desk=["a", "b"] * 1000)

    fit(titled(0))
    new = titled(1)
    assert check(cli, new)["leaking_columns"] == []
    assert check(cli, new, "--keep=title", status=1)["leaking_columns"] == ["title"]
    assert check(cli, new.assign(desk=new.title), status=1)["leaking_columns"] == ["desk"]
    assert audit_as_json(cli, *CHECK, "--drop=desk")["verdict"] == "pass"

    renamed = new.assign(sex=1 * (new.pop("gender") == "M"))
    doubtful = check(cli, renamed, "--concept=sex", status=2)
    assert "would copy the labels themselves, in sex" in doubtful["reason"]
    assert check(cli, renamed, "--concept=sex", "--drop=sex")["comparison"] is None


def test_few_rows_cannot_tell_and_weaker_attackers_are_named(cli):
    fit(people(6000))
    assert "Give more labelled rows" in check(cli, people(120, seed=1), status=2)["reason"]
    fewer = check(cli, people(2000, seed=1))
    assert "Attackers had 1,500 labelled rows, against 4,500" in " ".join(fewer["warnings"])
    risen = check(cli, drifted(people(2000, seed=1), 1), "--max-leakage=0.7", status=2)
    assert "fewer rows than at the fit found more leakage" in risen["reason"]


def test_attackers_with_fewer_rows_do_not_overrule_the_stored_audit(cli):
    fit(drifted(people(3000)).assign(x0=lambda frame: frame.x0 * 0), eraser="original")
    new = people(1500, seed=1).assign(x0=0.0)
    assert "cannot overrule it" in check(cli, new, status=2)["reason"]


def test_vectors_from_python_are_taken_by_name_or_by_position():
    old = people(2000)
    new = people(2000, seed=1)
    saved = erasebench.fit(old[FEATURES], old.gender, eraser="leace", suite="bounded.yaml")
    arguments = {"model": saved, "max_leakage": 0.3, "suite": "bounded.yaml"}
    for X in (matrix(new), new[FEATURES[::-1]]):
        assert erasebench.audit(X, list(new.gender), **arguments).verdict == "pass"
    assert erasebench.audit(matrix(old), old.gender, **arguments).verdict == "cannot tell"
    with pytest.raises(erasebench.InputError, match="5 dimensions"):
        erasebench.audit(matrix(new)[:, 1:], new.gender, **arguments)
    with pytest.raises(erasebench.InputError, match="records no column of labels"):
        erasebench.audit(new, **arguments)


def test_texts_are_encoded_as_at_the_fit(cli, text_model):
    def notes(seed):
        """Return people with a text of eight digits."""
        digits = np.random.default_rng(seed).integers(10, size=(400, 8)).astype(str)
        return people(400, seed)[["gender"]].assign(note=[" ".join(row) for row in digits])

    stored = fit(notes(0), limit=1, text="note", encoder=text_model, layer=0).audit_
    assert check(cli, notes(1))["verdict"] == "pass"
    # The same texts give the same audit only if they give the same vectors.
    again = check(cli, notes(0).rename(columns={"note": "body"}), "--text=body", status=2)
    assert again["retention"] == pytest.approx(stored["retention"], abs=1e-3)
    assert "were in the data" in again["reason"]
    assert "not fitted with that --layer" in refusal(cli, notes(1), "--layer=1")


def test_a_saved_eraser_does_not_choose_where_new_texts_are_sent(cli, endpoint):
    frame = people(200)[["gender"]].assign(note=[f"note {row}" for row in range(200)])
    fit(frame, text="note", encoder=endpoint.encoder, eraser="original")
    assert "name it with --encoder" in refusal(cli, frame)


def test_the_arrays_of_anndata_count_only_if_apply_writes_them(cli):
    for name, seed in (("old", 0), ("new", 1)):
        frame = people(1000, seed).set_index("id")
        cells = anndata.AnnData(matrix(frame), frame[["gender"]], obsm={"X_own": matrix(frame)})
        cells.obsm["X_pca"] = matrix(frame)[:, :3]
        cells.write_h5ad(f"{name}.h5ad")
    flags = ["--data=old.h5ad", "--concept=gender", "--obsm=X_own", "--eraser=leace", SUITE]
    cli("fit", *flags, "--out=e.st")
    flags = ["--model=e.st", "--data=new.h5ad", "--max-leakage=0.5", SUITE]
    assert audit_as_json(cli, *flags)["verdict"] == "pass"
    for array in ("X", "X_own"):
        assert "also holds" in audit_as_json(cli, *flags, f"--keep={array}", status=2)["reason"]


def test_an_oracle_is_told_the_new_rows_classes(cli):
    fit(people(2000), eraser="centring")
    assert check(cli, people(2000, seed=1).replace({"F": "f", "M": "m"}))["verdict"] == "pass"


def test_an_eraser_that_breaks_is_no_failed_gate(cli, monkeypatch):
    def erase_nothing(*arguments):
        """Raise as a plugin's code might."""
        raise ZeroDivisionError

    fit(people(400))
    monkeypatch.setattr("erasebench.workflows.new_rows.audit.erase_shuffled", erase_nothing)
    assert "The eraser in e.st failed" in refusal(cli, people(400, seed=1))


def test_a_file_of_an_earlier_release_says_what_it_lacks(cli):
    shutil.copytree(ROOT / "tests/stored/eraser-protocol-2", ".", dirs_exist_ok=True)
    flags = ["--model=leace.safetensors", SUITE, "--max-leakage=1", "--json"]
    own_rows = json.loads(cli("audit", *flags, "--data=rows.csv", status=2).stdout)
    assert "so they seem to be that data" in own_rows["reason"]
    warnings = " ".join(own_rows["warnings"])
    assert "records neither its rows nor any --group or --by" in warnings
    assert "of protocol 2" in warnings
    assert own_rows["comparison"]["figures"]["retention"]["stored"] > 0


def test_an_eraser_without_a_record_is_checked_for_its_train_rows():
    X = np.random.default_rng(0).normal(size=(2000, 30))
    labels = X[:, 0] > 0
    erasebench.eraser("leace").fit(X[:1000], concept=labels[:1000]).save("e.st")
    arguments = {"model": "e.st", "max_leakage": 0.9, "suite": "bounded.yaml"}
    assert "train rows" in erasebench.audit(X[:1000], labels[:1000], **arguments).reason
    assert erasebench.audit(X[1000:], labels[1000:], **arguments).verdict == "pass"
