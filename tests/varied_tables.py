"""Seeded tables that hide a concept as real tables do, and the stock models that read it."""

import warnings

import numpy as np
from sklearn import ensemble, linear_model, neighbors
from sklearn.metrics import balanced_accuracy_score, r2_score

import erasebench


def _columns(rng, rows, width):
    """Measurements, whole numbers, flags and amounts, in units that differ widely."""
    makers = [
        lambda: rng.normal(size=rows) * 10.0 ** rng.integers(-1, 3),
        lambda: rng.integers(rng.choice([5, 30, 300]), size=rows),
        lambda: rng.uniform(size=rows) < rng.uniform(0.05, 0.5),
        lambda: rng.lognormal(3, 1, size=rows).round(2),
    ]
    is_mixed = rng.uniform() < 0.6
    return np.column_stack([rng.choice(makers[: 4 if is_mixed else 1])() for _ in range(width)])


def whole_numbers(rng, X):
    """LEACE writes the class into the decimals of a column that had nothing to do with it."""
    labels = rng.integers(2, size=len(X))
    X[:, 0] = rng.normal(size=len(X)) + rng.uniform(1, 4) * labels
    X[:, 1] = rng.integers(rng.choice([8, 30, 100, 400]), size=len(X))
    half = len(X) // 2
    X[:] = erasebench.eraser("leace").fit(X[:half], concept=labels[:half]).transform(X)
    return labels


def periods(rng, X):
    period = rng.choice([2, 7, 12, 24])
    days = rng.integers(rng.choice([60, 210, 730, 2000]), size=len(X))
    X[:, 0] = rng.choice([0, 1.7e9]) + days * rng.choice([1, 86400])
    return (days % period < max(period * rng.uniform(0.2, 0.5), 1)).astype(int)


def interactions(rng, X):
    count = rng.choice([2, 2, 3])
    X[:, :count] = rng.uniform(size=(len(X), count)) * 10.0 ** rng.integers(4, size=count)
    cells = X[:, :count] / X[:, :count].max(axis=0) * rng.choice([2, 2, 3, 5]) + rng.uniform(0, 0.4)
    return cells.astype(int).sum(axis=1) % 2


def rare_groups(rng, X):
    """A few of many codes, such as postcodes, make up a small class."""
    count = rng.choice([40, 150, 500])
    codes = rng.integers(count, size=len(X))
    X[:, 0] = codes
    rare = rng.choice(count, max(round(count * rng.uniform(0.03, 0.08)), 1), replace=False)
    return np.isin(codes, rare).astype(int)


def many_classes(rng, X):
    codes = rng.integers(rng.choice([30, 200]), size=len(X))
    X[:, 0], X[:, 1] = codes, rng.normal(size=len(X))
    return (rng.integers(4, size=200)[codes] + (X[:, 1] > 0.8)) % 4


def faint_sums(rng, X):
    """Every column tells a little."""
    scores = (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-9) @ rng.normal(size=X.shape[1])
    return (scores > np.quantile(scores, rng.uniform(0.5, 0.9))).astype(int)


PATTERNS = (whole_numbers, periods, interactions, rare_groups, many_classes, faint_sums)


def varied_table(seed, widths=(3, 8, 30, 120)):
    """Return vectors and their labels, which are classes or, one time in four, numbers."""
    rng = np.random.default_rng(seed)
    X = _columns(rng, rng.choice([1200, 2400, 4000]), rng.choice(widths)).astype(float)
    labels = PATTERNS[seed % len(PATTERNS)](rng, X)
    is_flipped = rng.uniform(size=len(X)) < rng.choice([0, 0.05])
    labels = np.where(is_flipped, rng.permutation(labels), labels)
    if rng.uniform() < 0.25:
        labels = rng.choice([np.positive, np.exp])(3 * labels + 0.5 * rng.normal(size=len(X)))
    return rng.permutation(X, axis=1), labels


def stock_readings(X, labels):
    """Return what each stock model reads in the last quarter of the rows, trained on the others."""
    if labels.dtype.kind == "f":
        models = [
            linear_model.LinearRegression(),
            ensemble.HistGradientBoostingRegressor(random_state=1),
            ensemble.RandomForestRegressor(random_state=1),
            neighbors.KNeighborsRegressor(),
        ]
    else:
        models = [
            linear_model.LogisticRegression(),
            ensemble.HistGradientBoostingClassifier(random_state=1),
            ensemble.RandomForestClassifier(random_state=1),
            neighbors.KNeighborsClassifier(),
        ]
    count, readings = 3 * len(X) // 4, {}
    for model in models:
        with warnings.catch_warnings(action="ignore"):
            guesses = model.fit(X[:count], labels[:count]).predict(X[count:])
        if labels.dtype.kind == "f":
            reading = r2_score(labels[count:], guesses)
        else:
            reading = balanced_accuracy_score(labels[count:], guesses, adjusted=True)
        readings[type(model).__name__] = reading
    return readings
