"""A few numbers for each built-in, from inputs that no other plugin has touched.

A case's name holds its settings, so new settings make a new case. The made-up data has no such
name: if it changes, delete the entries that it feeds and record them again.
"""

import hashlib
import os
import tempfile
import zlib
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch

import erasebench
from auditing import REGISTRY, audited
from erasebench_plugins.erasers.transport_steps.recipes import MapRecipe
from golden.stand_ins import STAND_INS, HashEncoder

ROLES = ("eraser", "metric", "attacker", "finder", "dataset")
BUILT_INS = {
    f"{role} {offer.name}": offer.item
    for role in ROLES
    for offer in REGISTRY.all(role)
    if offer.built_in
}

# Enough steps for each method to act, and too few for rounding to grow.
_NETWORK = {"epochs": 3, "batch_size": 40}
_ESTIMATOR = {"epochs": 1, "batch_size": 60}
_MANCE = {"rounds": 5, "refit_every": 2, "steps": 12, "hidden": 16}
# A game of under 40 steps may keep its first projection, which rounding picks among equals.
_KCE = {"steps": 8, "game_steps": 40, "hidden": 16, "landmarks": 24, "learning_rate": 0.02}
_OBLIVIATOR = {"stages": 3, "features": 24, "hidden": 8, "steps": 2, "learning_rate": 0.03}
#: The first settings meet every kind of concept, and further ones only the last kind. A plugin
#: that is not here runs with its `check_parameters`, or its defaults.
SETTINGS = {
    "eraser adversarial": [_NETWORK | {"hidden": 16}],
    "eraser ccl": [_NETWORK],
    "eraser club": [_ESTIMATOR],
    "eraser farm": [{"epochs": 8}],
    "eraser harmony": [{"rounds": 2}],
    "eraser icvae": [_NETWORK | {"hidden": 32}],
    "eraser igbp": [{"rounds": 3, "epochs": 6, "batch_size": 20, "learning_rate": 0.01}],
    "eraser infonce": [_ESTIMATOR],
    "eraser inlp": [{"rounds": 1}, {"rounds": 2, "bins": 2}],
    "eraser kce": [_KCE, _KCE | {"kernel": "rbf"}, _KCE | {"kernel": "laplace"}],
    "eraser knife": [_ESTIMATOR],
    "eraser kram": [{"epochs": 8}, *(_NETWORK | {"kernel": k} for k in ("laplace", "cauchy"))],
    "eraser kram-linear": [{"epochs": 2}],
    "eraser leace": [{}, {"shrinkage": False}],
    "eraser leopard": [{"steps": 8, "batch_size": 40, "learning_rate": 0.03}],
    "eraser mance": [_MANCE],
    "eraser mance+": [_MANCE],
    "eraser mance++": [_MANCE],
    "eraser mifr": [_NETWORK | {"hidden": 32}],
    "eraser mimic": [{"epochs": 20}],
    "eraser mine": [_ESTIMATOR],
    "eraser mute": [{"rounds": 3, "epochs": 20}, {"rounds": 3, "step": 1, "whiten": True}],
    "eraser obliviator": [_OBLIVIATOR],
    "eraser obliviator-task": [_OBLIVIATOR],
    "eraser rlace": [{"steps": 3, "bins": 3, "learning_rate": 0.3}],
    "eraser rlace-sgd": [{"steps": 3, "bins": 3, "learning_rate": 0.3, "batch_size": 40}],
    "eraser transport": [{"steps": 5}, {"steps": 5, "recipe": "network"}],
    "metric probe-accuracy": [{}, {"standardise": True}],
    "metric probe-mse": [{"epochs": 20}],
    "attacker mlp": [{"steps": 20, "hidden": (16, 8)}],
    "attacker quadratic": [{"steps": 4}],
    "attacker forest": [{"trees": 5, "columns": 6}],
    "attacker trees": [{"rounds": 6, "columns": 4}],
    "dataset colored-mnist": [{"side": 2}],
    "dataset dial": [{}, {"skew": 0.7}],
    "dataset glove": [{"per_class": 8, "words": 60, "neutral": True}],
    "dataset glove-840b": [{"per_class": 8, "words": 60}],
    "dataset glove-50d": [{"per_class": 500, "words": 15_000}],
    "dataset translations": [{"sentences": 40}],
    "dataset translations-aligned": [{"sentences": 40}],
    "dataset number-distilgpt2": [{"pairs": 2}],
    "dataset number-pythia-70m": [{"pairs": 2}],
    "dataset synthetic": [{"rows": 200}],
    "dataset synthetic-vector": [{"rows": 200}],
}

# Each is at least five times the largest gap that was seen between kinds of x86 processor.
_CLOSED, _TRAINED, _RESTLESS = 1e-4, 1e-3, 1e-2
# Adam turns a gradient that is only rounding into a whole step, and stages compound that.
_RESTLESS_PLUGINS = ("eraser infonce", "eraser obliviator", "eraser obliviator-task", "finder cbm")
_TRAINED_PLUGINS = (
    *("eraser transport", "attacker mlp", "attacker quadratic", "finder nonlinear"),
    *("eraser drop-in", "eraser drop-in-oracle"),
    "metric task-score",
)
# They never look at the concept, so one kind of it is enough.
_BLIND_METRICS = (
    "effect",
    "spared",
    "loss",
    "alignment",
    "alignment-10",
    "fit-seconds",
    "rank",
    "ws353",
)
# Like the attackers, they treat two classes otherwise than three.
_BINARY_TOO = ("inlp", "rlace")

KINDS = ("categorical", "continuous", "vector")
WIDTH = 12


def made_up(rows):
    """Rows, a concept of each kind that sets their mean and spread, and a task of each kind."""
    rng = np.random.RandomState(0)  # NumPy promises that this generator's stream never changes.
    causes = rng.uniform(size=(rows, 3))
    X = rng.normal(size=(rows, WIDTH)) * np.linspace(1.5, 0.6, WIDTH)
    X[:, 3:6] *= 0.2 + 2 * causes[:, :1]
    X += 2 * causes @ rng.normal(size=(3, WIDTH))
    concepts = {
        "categorical": np.digitize(causes[:, 0], [0.4, 0.75]),
        "binary": causes[:, 0] > 0.6,
        "continuous": causes[:, 0],
        "vector": pd.DataFrame(causes[:, :2], columns=["first", "second"]),
    }
    tasks = {"categorical": causes[:, 2] + 0.3 * causes[:, 0] > 0.6, "continuous": causes[:, 2]}
    concepts, tasks = ({k: erasebench.Concept(v) for k, v in d.items()} for d in (concepts, tasks))
    return _exact(X), concepts, tasks


def _exact(X):
    """The same bits on every machine, since `random` and `noise` hash them."""
    return (np.round(X * 256) / 256).astype(np.float32)


def _kinds(cls):
    kinds = [kind for kind in KINDS if kind in getattr(cls, "concept_kinds", ())]
    is_special = cls.name in _BINARY_TOO or issubclass(cls, erasebench.Attacker)
    return ["binary", *kinds] if is_special else kinds


def sketch(values, count=2):
    """Their size, and random projections of about 1, which any one value moves."""
    matrix = np.nan_to_num(np.asarray(values, np.float64).reshape(len(values), -1), nan=-1)
    rng, length = np.random.RandomState(1), np.linalg.norm(matrix) or 1
    left, right = (rng.normal(size=(count, size)) for size in matrix.shape)
    return [np.log(length), *((left @ matrix * right).sum(axis=1) / length)]


def _signed_eigh(matrix, eigh=torch.linalg.eigh):
    """Obliviator feeds eigenvectors to random layers, and their signs depend on the processor."""
    values, vectors = found = eigh(matrix)
    weights = torch.linspace(1, 2, vectors.shape[-1], dtype=vectors.dtype)
    return type(found)((values, vectors * (weights @ vectors).sign().unsqueeze(-2)))


def _eraser(cls, settings, kinds):
    if "recipe" in settings:  # Transport would not choose it for these rows.
        recipe, rest = MapRecipe(settings["recipe"], 4), {"steps": settings["steps"]}
        with mock.patch(f"{cls.__module__}.choose_recipe", return_value=recipe):
            yield from _eraser(cls, rest, kinds)
        return
    X, concepts, tasks = made_up(180)
    seed = {"random_state": 0} if "random_state" in cls().get_params() else {}
    for kind in kinds:
        concept, eraser = concepts[kind], cls(**settings, **seed)
        with mock.patch.object(torch.linalg, "eigh", _signed_eigh):
            eraser.fit(X[:120], tasks["categorical"].values[:120], concept=concept[:120])
        given = {"concept": concept[120:]} if cls.needs_concept else {}
        Z = eraser.transform(X[120:], **given).astype(np.float64)
        # Neither shows a column's sign, which an eigensolver may choose either way.
        yield kind, [Z.shape[1], *sketch(Z @ Z.T), *sketch(np.abs(Z) - np.abs(Z).mean(axis=0))]


class _LeastSquares(erasebench.Attacker):
    """So that a change to a built-in attacker is no change to `leakage`."""

    def __init__(self, view, power):
        self.name, self.view, self.power, self.is_linear = view, view, power, power == 1

    def guess(self, attack):
        known, unknown = (
            np.column_stack([np.ones(len(rows)), *(rows**p for p in range(1, self.power + 1))])
            for rows in getattr(attack, self.view)
        )
        values, has_classes = attack.concept.values, attack.concept.kind == "categorical"
        targets = np.eye(values.max() + 1)[values] if has_classes else values
        # The decoded view lacks some directions, and only rounding would be fitted there.
        scores = unknown @ np.linalg.lstsq(known, targets, rcond=1e-5)[0]
        return scores.argmax(axis=1) if has_classes else scores


def _erase(X):
    """Bent, narrower, and with a few wild values."""
    Z = np.tanh(X[:, 2:] / 4) * 3 + 0.3 * X[:, :-2]
    Z[::37, 1] *= 30
    return Z.astype(np.float64)


def _behaviour(edit):
    X = made_up(300)[0]
    right = (X[:, 2:] > -3) & (np.sign(X[:, 2:] if edit is None else edit(X)) == np.sign(X[:, 2:]))
    tests = [(f"test {number}", each) for number, each in enumerate(right.T)]
    return {"targeted": dict(tests[:5]), "others": dict(tests[5:]), "losses": right.mean(axis=1)}


def _with_twins(part):
    """Return the part with every second row moved towards the row before, as that row's twin."""
    X = part.X.copy()
    X[1::2] = (X[1::2] + X[::2]) / 2
    items = np.arange(len(X)) // 2
    return replace(part, X=X, Z=_erase(X), groups=items // 2, twins=items)


def _metric(cls, settings, kinds):
    X, concepts, tasks = made_up(720)
    if cls.for_finders:
        groups = (concepts["vector"].values > 0.6).astype(float)
        evaluation = replace(audited(X, X[:, :2], groups, attackers=[]), threshold=0.5)
        yield "groups", _numbers(cls(**settings).score(evaluation))
        return
    panel = [_LeastSquares("whitened", 1), _LeastSquares("standardised", 2)]
    words = erasebench.Vocabulary([f"w{number}" for number in range(90)], X[:90])
    task_kinds = [kind for kind in tasks if kind in cls.task_kinds]
    if cls.name in _BLIND_METRICS or cls.name.startswith("task-"):
        kinds = kinds[: len(task_kinds) if "task" in cls.needs else 1]
    for kind, task_kind in zip(kinds, cycle(task_kinds)):
        task = tasks[task_kind]
        plain = audited(X, _erase(X), concepts[kind], attackers=panel)
        splits = {"train": slice(360), "holdout": slice(360, 540), "test": slice(540, None)}
        parts = {name: replace(getattr(plain, name), task=task[s]) for name, s in splits.items()}
        if "twins" in cls.needs:
            parts["test"] = _with_twins(parts["test"])
        evaluation = replace(plain, **parts, transform=_erase, vocabulary=words, fit_seconds=1.5)
        evaluation = replace(evaluation, behaviour=_behaviour, edit=lambda: _erase)
        case = f"{kind}, {task_kind} task" if "task" in cls.needs else kind
        yield case, _numbers(cls(**settings).score(evaluation))


def _numbers(score):
    if isinstance(score, erasebench.Estimate):
        floor = [] if score.floor is None else [score.floor]
        details = [each.value for named in score.details.values() for each in named.values()]
        return [score.value, np.std(score.draws), *floor, *score.parts.values(), *details]
    return [*score.values()] if isinstance(score, dict) else [score]


def _attacker(cls, settings, kinds):
    X, concepts, _ = made_up(400)
    scaled = (X - X[:300].mean(axis=0, dtype=float)) / X[:300].std(axis=0, dtype=float)
    _, sizes, axes = np.linalg.svd(scaled[:300], full_matrices=False)
    spreads, signs = sizes / 300**0.5, np.sign(axes.sum(axis=1))
    standardised, whitened = (
        tuple(np.split(view.astype(np.float32), [300]))
        for view in (scaled, scaled @ axes.T * signs / spreads)
    )
    for kind in kinds:
        attack = erasebench.Attack(
            concept=concepts[kind][:300],
            standardised=standardised,
            whitened=whitened,
            spreads=spreads,
            seed=0,
            device="cpu",
        )
        guesses = cls(**settings).guess(attack)
        yield kind, sketch(guesses - guesses.mean(axis=0), 3)


def _finder(cls, settings, kinds):
    X, concepts, tasks = made_up(200)
    first, second = concepts["vector"].values[:100].T
    labels = {"gender/female": (first > 0.5).astype(int), "other/rare": (second > 0.85).astype(int)}

    def embed(texts):
        seeds = (zlib.crc32(text.encode()) for text in texts)
        return np.array([np.random.RandomState(seed).normal(size=WIDTH) for seed in seeds])

    for kind in tasks if cls.needs_task else ["categorical"]:
        finder = cls(**settings)
        finder.fit(
            erasebench.Search(
                X=X[:100],
                labels=labels,
                task=tasks[kind][:100],
                unlabelled=X[100:150],
                embed=embed,
                seed=0,
                device="cpu",
            )
        )
        groups, columns = zip(*sorted(finder.activations(X[150:]).items()), strict=True)
        yield f"{kind} task", [_digest(groups), *sketch(np.column_stack(columns), 3)]


def _dataset(cls, settings, kinds):
    with mock.patch.object(erasebench, "Encoder", HashEncoder):
        data = cls(**settings).load()
    rows = [
        each if each is None else each.tolist() for each in (data.ids, data.groups, data.splits)
    ]
    yield "rows", [*data.X.shape, _digest(data.checksum, rows), *sketch(data.X)]
    if data.twins is not None:
        yield "twins", [_digest(data.twins.tolist())]
    if data.behaviour:
        outcome = data.behaviour(lambda states: states.flip(1))
        yield "behaviour", [_digest([*outcome["targeted"]]), *sketch(outcome["losses"])]
    for name, labels in {**data.concepts, "task": data.task}.items():
        if labels is not None:
            names = _digest(labels.kind, labels.classes, labels.dimensions)
            yield name, [names, *sketch(labels.values)]


def _digest(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def needs_real_data(key):
    cls = BUILT_INS[key]
    return bool(getattr(cls, "files", ())) and cls.name not in STAND_INS


def unpinned_files(key):
    """The sizes of the real files that no checksum fixes: they may be samples, or repacked.

    It raises `Unavailable` if a file is not at hand.
    """
    files = BUILT_INS[key].files if needs_real_data(key) else ()
    paths = [(file, file.get()) for file in files if not file.optional]
    return {
        path.name: path.stat().st_size
        for file, path in paths
        if not (file.sha256 and path.match(file.path))
    }


@contextmanager
def _files_of(cls):
    if cls.name not in STAND_INS:
        yield
        return
    get = erasebench.DataFile.get
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, ERASEBENCH_DATA=folder),
        # A stand-in has not the published checksum.
        mock.patch.object(erasebench.DataFile, "get", lambda file: get(replace(file, sha256=None))),
    ):
        STAND_INS[cls.name](Path(folder), np.random.RandomState(0))
        yield


_MEASURES = dict(zip(ROLES, (_eraser, _metric, _attacker, _finder, _dataset), strict=True))


def measure(key):
    """Each case's numbers, and digests of what is no number."""
    cls, cases = BUILT_INS[key], {}
    kinds = _kinds(cls)
    with _files_of(cls):
        for settings in SETTINGS.get(key, [getattr(cls, "check_parameters", {})]):
            for case, values in _MEASURES[key.split()[0]](cls, settings, kinds):
                name = " ".join([case, *(f"{k}={v}" for k, v in sorted(settings.items()))])
                cases[name] = [*map(_plain, values)]
            kinds = kinds[-1:]
    return cases


def _plain(value):
    return value if isinstance(value, str | int) else round(float(value), 6)


def tolerance(key):
    if key in _RESTLESS_PLUGINS:
        return _RESTLESS
    has_network = key.startswith("eraser") and "device" in BUILT_INS[key]().get_params()
    return _TRAINED if has_network or key in _TRAINED_PLUGINS else _CLOSED
