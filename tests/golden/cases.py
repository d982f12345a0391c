"""Run a built-in of each role on made-up inputs, and reduce what it gives to a few numbers.

Each function `measure_ROLE` takes a plugin's class, its settings, and the kinds of concept to try.
It yields *cases*: pairs of a name, and a short list of numbers and digests. Finders and datasets
take no concept, and ignore the kinds.
"""

import hashlib
from contextlib import nullcontext
from dataclasses import replace
from itertools import cycle
from unittest import mock

import numpy as np
import torch

import erasebench
from auditing import make_evaluation
from erasebench_plugins.erasers.transport_steps.recipes import MapRecipe
from golden.inputs import (
    LeastSquaresAttacker,
    embed_at_random,
    made_up_behaviour,
    made_up_eraser,
    make_data,
    with_twins,
)
from golden.stand_ins import HashEncoder

# These metrics never look at the concept, and nor do those whose names start with "task-".
_CONCEPT_BLIND_METRICS = (
    "downstream-accuracy",
    "downstream-r2",
    "downstream-error",
    "index-recall",
    "erased-recall",
    "effect",
    "spared",
    "loss",
    "alignment",
    "alignment-10",
    "fit-seconds",
    "rank",
    "ws353",
)
_TORCH_EIGH = torch.linalg.eigh


def _sketch(values, n_projections=2):
    """Sum an array up as the logarithm of its norm, and a few fixed random projections of it.

    Each projection has a size of about 1, and a change to any one value moves it.
    """
    matrix = np.asarray(values, np.float64).reshape(len(values), -1)
    matrix = np.nan_to_num(matrix, nan=-1)
    n_rows, n_columns = matrix.shape
    norm = np.linalg.norm(matrix) or 1
    rng = np.random.RandomState(1)
    row_weights = rng.normal(size=(n_projections, n_rows))
    column_weights = rng.normal(size=(n_projections, n_columns))
    projections = ((row_weights @ matrix) * column_weights).sum(axis=1) / norm
    return [np.log(norm), *projections]


def _digest(*values):
    """Return a short hash of values that must stay exactly the same, such as names and ids."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def measure_eraser(eraser_class, settings, kinds):
    """Fit the eraser on 120 rows, and yield the width and sketches of its output for 60 others."""
    X, concepts, tasks = make_data(180)
    train = slice(120)
    test = slice(120, None)
    parameters = dict(settings)
    if "random_state" in eraser_class().get_params():
        parameters["random_state"] = 0
    recipe = parameters.pop("recipe", None)

    for kind in kinds:
        concept = concepts[kind]
        eraser = eraser_class(**parameters)
        with (
            _force_recipe(eraser_class, recipe),
            mock.patch.object(torch.linalg, "eigh", _eigh_with_fixed_signs),
        ):
            eraser.fit(X[train], tasks["categorical"].values[train], concept=concept[train])
        oracle_arguments = {"concept": concept[test]} if eraser_class.needs_concept else {}
        Z = eraser.transform(X[test], **oracle_arguments).astype(np.float64)

        # Neither of these shows a column's sign, which an eigensolver may choose either way.
        inner_products = Z @ Z.T
        centred_sizes = np.abs(Z) - np.abs(Z).mean(axis=0)
        yield kind, [Z.shape[1], *_sketch(inner_products), *_sketch(centred_sizes)]


def _force_recipe(eraser_class, recipe):
    """Return a context in which `transport` builds the named sort of map, unless that is None.

    The setting "recipe" is no parameter. It reaches a map that `transport` would not choose for
    these rows.
    """
    if recipe is None:
        return nullcontext()
    return mock.patch(f"{eraser_class.__module__}.choose_recipe", return_value=MapRecipe(recipe, 4))


def _eigh_with_fixed_signs(matrix):
    """Do what `torch.linalg.eigh` does, but give each eigenvector the same sign on any processor.

    Obliviator feeds eigenvectors to random layers, so their signs change its output.
    """
    decomposition = _TORCH_EIGH(matrix)
    eigenvalues, eigenvectors = decomposition
    weights = torch.linspace(1, 2, eigenvectors.shape[-1], dtype=eigenvectors.dtype)
    signs = (weights @ eigenvectors).sign().unsqueeze(-2)
    return type(decomposition)((eigenvalues, eigenvectors * signs))


def measure_metric(metric_class, settings, kinds):
    """Yield the numbers of the metric's score for a made-up eraser, or for a made-up finder."""
    X, concepts, tasks = make_data(720)
    if metric_class.for_finders:
        is_member = (concepts["vector"].values > 0.6).astype(float)
        activations = X[:, :2]
        evaluation = replace(
            make_evaluation(X, activations, is_member, attackers=[]), threshold=0.5
        )
        yield "groups", _numbers_in_score(metric_class(**settings).score(evaluation))
        return

    needs_task = "task" in metric_class.needs
    task_kinds = [kind for kind in tasks if kind in metric_class.task_kinds]
    if metric_class.name in _CONCEPT_BLIND_METRICS or metric_class.name.startswith("task-"):
        # One case is enough, or one for each kind of task.
        n_cases = len(task_kinds) if needs_task else 1
        kinds = kinds[:n_cases]

    for kind, task_kind in zip(kinds, cycle(task_kinds)):
        evaluation = _make_evaluation(X, concepts[kind], tasks[task_kind])
        if "twins" in metric_class.needs:
            evaluation = replace(evaluation, test=with_twins(evaluation.test))
        if metric_class.name == "leakage-bound":  # It is 1 unless outputs repeat.
            evaluation = _with_two_outputs(evaluation)
        if metric_class.name == "index-recall":  # It needs an output in the input's space.
            test = evaluation.test
            evaluation = replace(evaluation, test=replace(test, Z=np.tanh(test.X)))
        name = f"{kind}, {task_kind} task" if needs_task else kind
        yield name, _numbers_in_score(metric_class(**settings).score(evaluation))


def _make_evaluation(X, concept, task):
    """Return an `Evaluation` of the made-up eraser, with a task, word vectors and a behaviour.

    Of the 720 rows, half are train rows, a quarter validation rows ("holdout") and a quarter test.
    """
    attackers = [LeastSquaresAttacker("whitened", 1), LeastSquaresAttacker("standardised", 2)]
    evaluation = make_evaluation(X, made_up_eraser(X), concept, attackers=attackers)
    return replace(
        evaluation,
        train=replace(evaluation.train, task=task[:360]),
        holdout=replace(evaluation.holdout, task=task[360:540]),
        test=replace(evaluation.test, task=task[540:]),
        transform=made_up_eraser,
        vocabulary=erasebench.Vocabulary([f"w{number}" for number in range(90)], X[:90]),
        fit_seconds=1.5,
        behaviour=made_up_behaviour,
        edit=lambda: made_up_eraser,
    )


def _with_two_outputs(evaluation):
    """Return the evaluation of an eraser that keeps only the sign of the last column."""

    def last_sign(X):
        """Return the sign of the last column."""
        return np.sign(X[:, -1:])

    test = replace(evaluation.test, Z=last_sign(evaluation.test.X))
    return replace(evaluation, test=test, transform=last_sign)


def _numbers_in_score(score):
    """List the numbers in a metric's score, which is an `Estimate`, a dictionary or a number."""
    if isinstance(score, dict):
        return list(score.values())
    if not isinstance(score, erasebench.Estimate):
        return [score]
    numbers = [score.value, np.std(score.draws) if len(score.draws) else 0.0]
    if score.floor is not None:
        numbers.append(score.floor)
    numbers.extend(score.parts.values())
    for breakdown in score.details.values():
        numbers.extend(detail.value for detail in breakdown.values())
    return numbers


def measure_attacker(attacker_class, settings, kinds):
    """Train the attacker on 300 rows, and yield a sketch of its guesses for 100 others."""
    X, concepts, _ = make_data(400)
    n_known = 300
    known_X = X[:n_known]
    standardised = (X - known_X.mean(axis=0, dtype=float)) / known_X.std(axis=0, dtype=float)
    _, singular_values, axes = np.linalg.svd(standardised[:n_known], full_matrices=False)
    spreads = singular_values / n_known**0.5
    signs = np.sign(axes.sum(axis=1))  # The SVD may choose each axis's sign either way.
    whitened = (standardised @ axes.T) * signs / spreads

    for kind in kinds:
        attack = erasebench.Attack(
            concept=concepts[kind][:n_known],
            standardised=tuple(np.split(standardised.astype(np.float32), [n_known])),
            whitened=tuple(np.split(whitened.astype(np.float32), [n_known])),
            spreads=spreads,
            seed=0,
            device="cpu",
        )
        guesses = attacker_class(**settings).guess(attack)
        yield kind, _sketch(guesses - guesses.mean(axis=0), n_projections=3)


def measure_finder(finder_class, settings, kinds):
    """Fit the finder on 150 rows, of which 100 are labelled, and yield its output for 50 others."""
    X, concepts, tasks = make_data(200)
    first_cause, second_cause = concepts["vector"].values[:100].T
    labels = {
        "gender/female": (first_cause > 0.5).astype(int),
        "other/rare": (second_cause > 0.85).astype(int),
    }
    task_kinds = list(tasks) if finder_class.needs_task else ["categorical"]

    for task_kind in task_kinds:
        search = erasebench.Search(
            X=X[:100],
            labels=labels,
            task=tasks[task_kind][:100],
            unlabelled=X[100:150],
            embed=embed_at_random,
            seed=0,
            device="cpu",
        )
        finder = finder_class(**settings)
        finder.fit(search)
        activations_by_group = finder.activations(X[150:])

        groups = tuple(sorted(activations_by_group))
        activations = np.column_stack([activations_by_group[group] for group in groups])
        yield f"{task_kind} task", [_digest(groups), *_sketch(activations, n_projections=3)]


def measure_dataset(dataset_class, settings, kinds):
    """Load the dataset without a real encoder, and yield a case for each thing that it holds."""
    with mock.patch.object(erasebench, "Encoder", HashEncoder):
        data = dataset_class(**settings).load()

    row_facts = [
        None if array is None else array.tolist() for array in (data.ids, data.groups, data.splits)
    ]
    yield "rows", [*data.X.shape, _digest(data.checksum, row_facts), *_sketch(data.X)]

    if data.twins is not None:
        yield "twins", [_digest(data.twins.tolist())]

    if data.behaviour:
        record = data.behaviour(lambda states: states.flip(1))
        test_names = list(record["targeted"])
        yield "behaviour", [_digest(test_names), *_sketch(record["losses"])]

    for name, labels in {**data.concepts, "task": data.task}.items():
        if labels is not None:
            description = _digest(labels.kind, labels.classes, labels.dimensions)
            yield name, [description, *_sketch(labels.values)]
