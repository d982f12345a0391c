"""Measure what `fit --max-leakage` keeps: python -m benchmarks.leakage_limits [CASE ...]

Each case is one call of `erasebench.fit` for each seed, with the dataset's fixed test rows. Models
that are not in the audit then attack the chosen eraser. Results are added to a file as they come,
so the run resumes.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import erasebench
from erasebench.arrays import Array
from erasebench.protocol.split import split_rows
from erasebench_plugins.datasets.adult import Adult
from erasebench_plugins.datasets.glove_spacy import Glove840B
from erasebench_plugins.datasets.happydb import HappyDB

RESULTS = Path(__file__).with_suffix(".jsonl")
_MOST_ROWS = 30_000
_SVM_ROWS = 8000
_MOST_AXES = 128


class Case(NamedTuple):
    """A dataset and a limit. A proof is asked for if the task is to be kept."""

    dataset: type[erasebench.Dataset]
    limit: float
    keeps_task: bool


CASES = {
    "adult-task": Case(Adult, 0.05, keeps_task=True),
    "adult-retention": Case(Adult, 0.1, keeps_task=False),
    "happydb-task": Case(HappyDB, 0.07, keeps_task=True),
    "happydb-retention": Case(HappyDB, 0.1, keeps_task=False),
    "glove-retention": Case(Glove840B, 0.1, keeps_task=False),
}


def measure(case: Case, seed: int) -> dict[str, Any]:
    """Run one search, and return its final audit's figures, or the reason why it saved nothing."""
    dataset = case.dataset()
    data = dataset.load()
    concept = data.concepts[next(iter(dataset.concepts))]
    split = split_rows(data, concept, dataset.name, seed, _MOST_ROWS)
    others = np.concatenate([split.train, split.validation, split.spare])
    rows = np.concatenate([others, split.test])
    part_of_row = np.repeat(["train", "test"], [len(others), len(split.test)])
    X = data.X[rows]
    classes = concept.values[rows]
    task = data.task.values[rows] if data.task and case.keeps_task else None

    start = time.perf_counter()
    try:
        eraser = erasebench.fit(
            X,
            classes,
            task=task,
            group=None if data.groups is None else data.groups[rows],
            split=part_of_row,
            max_leakage=case.limit,
            prove=case.keeps_task,
            seed=seed,
        )
    except erasebench.LimitNotMet as error:
        return {"verdict": error.audit["verdict"], "reason": str(error)}
    seconds = time.perf_counter() - start

    audit = eraser.audit_
    assert audit is not None
    return {
        "verdict": audit.verdict,
        "eraser": eraser.name,
        "parameters": eraser.get_params(deep=False),
        "leakage": audit.leakage,
        "bound": audit.leakage_bound,
        "kept": audit.price[0]["after"]["value"] if case.keeps_task else audit.retention,
        "seconds": round(seconds),
        "outside": outside_leakages(X, eraser.transform(X), classes, part_of_row == "test"),
    }


def outside_leakages(X: Array, Z: Array, classes: Array, is_test: Array) -> dict[str, float]:
    """Return the leakage that each of some models finds, none of which is in the audit."""
    axes = PCA(min(_MOST_AXES, Z.shape[1]), random_state=0).fit(Z[~is_test])
    spreads = np.sqrt(axes.explained_variance_)
    varies = spreads > 1e-4 * spreads.max()
    white = axes.transform(Z)[:, varies] / spreads[varies]
    labelled = _equally_many_of_each_class(classes, ~is_test)
    n_classes = len(np.unique(classes))

    def leakage_of(model: Any, known: Array, unknown: Array, rows: Array = labelled) -> float:
        """Train a model on some rows of `known`, and score it on the test rows of `unknown`."""
        guesses = model.fit(known[rows], classes[rows]).predict(unknown[is_test])
        accuracy = float(balanced_accuracy_score(classes[is_test], guesses))
        return round(abs(n_classes * accuracy - 1) / (n_classes - 1), 4)

    network = MLPClassifier((256, 256, 256), max_iter=40, early_stopping=True, random_state=0)
    trees = ExtraTreesClassifier(200, min_samples_leaf=3, random_state=0)
    leakages = {
        "extra trees": leakage_of(trees, white, white),
        "SVM": leakage_of(SVC(), white, white, labelled[:_SVM_ROWS]),
        "deep network": leakage_of(network, white, white),
        "QDA": leakage_of(QuadraticDiscriminantAnalysis(reg_param=0.1), white, white),
    }
    if Z.shape == X.shape:
        # A red team would match an erased row to the labelled rows as they were before erasure.
        neighbours = KNeighborsClassifier(15, metric="cosine")
        leakages["unerased neighbours"] = leakage_of(neighbours, X, Z)
        leakages["network of unerased rows"] = leakage_of(network, X, Z)
    return leakages


def _equally_many_of_each_class(classes: Array, is_allowed: Array) -> Array:
    """Return shuffled row numbers, with which accuracy is the same as balanced accuracy."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_allowed))
    place_in_class = pd.Series(classes[rows]).groupby(classes[rows]).cumcount().to_numpy()
    return np.asarray(rows[place_in_class < np.bincount(classes[rows]).min()])


def stored_results(path: Path) -> list[dict[str, Any]]:
    """Return the results that the file holds so far."""
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def main() -> None:
    """Compute the results that are missing, and print all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    for name in set(arguments.cases) - CASES.keys():
        parser.error(f"There is no case {name!r}. Choose from {', '.join(CASES)}.")
    warnings.simplefilter("ignore", ConvergenceWarning)

    for seed in range(arguments.seeds):
        for name in arguments.cases or CASES:
            done = {(result["case"], result["seed"]) for result in stored_results(arguments.out)}
            if (name, seed) not in done:
                result = {"case": name, "seed": seed} | measure(CASES[name], seed)
                with arguments.out.open("a", encoding="utf-8") as file:
                    print(json.dumps(result), file=file)

    table = pd.DataFrame(stored_results(arguments.out)).sort_values(["case", "seed"])
    if "outside" in table:
        table["outside"] = table["outside"].map(lambda found: max(found.values()), "ignore")
    print(table.drop(columns="reason", errors="ignore").round(3).to_string(index=False))


if __name__ == "__main__":
    main()
