"""Seeded tables that hide a concept as real tables do, and the stock models that read it.

Each function in PATTERNS takes a generator and a table X, and returns a class for each row. All
but the last overwrite some of X's columns, so that those hold the class.
"""

import warnings

import numpy as np
from sklearn import ensemble, linear_model, neighbors
from sklearn.metrics import balanced_accuracy_score, r2_score

import erasebench


def _columns(rng, rows, width):
    """Return columns of measurements in widely differing units, or a mix with other sorts."""

    def measurements():
        return rng.normal(size=rows) * 10.0 ** rng.integers(-1, 3)

    def counts():
        return rng.integers(rng.choice([5, 30, 300]), size=rows)

    def flags():
        return rng.uniform(size=rows) < rng.uniform(0.05, 0.5)

    def amounts():
        return rng.lognormal(3, 1, size=rows).round(2)

    is_mixed = rng.uniform() < 0.6
    makers = [measurements, counts, flags, amounts] if is_mixed else [measurements]
    columns = []
    for _ in range(width):
        make_column = rng.choice(makers)
        columns.append(make_column())
    return np.column_stack(columns)


def whole_numbers(rng, X):
    """Erase with LEACE, which writes the class into the decimals of a column of whole numbers."""
    labels = rng.integers(2, size=len(X))
    X[:, 0] = rng.normal(size=len(X)) + rng.uniform(1, 4) * labels
    X[:, 1] = rng.integers(rng.choice([8, 30, 100, 400]), size=len(X))
    half = len(X) // 2
    X[:] = erasebench.eraser("leace").fit(X[:half], concept=labels[:half]).transform(X)
    return labels


def periods(rng, X):
    """Make the class a part of a period, such as the weekend, in a day number or a timestamp."""
    period = rng.choice([2, 7, 12, 24])
    days = rng.integers(rng.choice([60, 210, 730, 2000]), size=len(X))
    start = rng.choice([0, 1.7e9])
    units_per_day = rng.choice([1, 86400])
    X[:, 0] = start + days * units_per_day
    days_in_class = max(period * rng.uniform(0.2, 0.5), 1)
    return (days % period < days_in_class).astype(int)


def interactions(rng, X):
    """Make the class the colour of a chessboard over two or three columns."""
    count = rng.choice([2, 2, 3])
    X[:, :count] = rng.uniform(size=(len(X), count)) * 10.0 ** rng.integers(4, size=count)
    squares_per_side = rng.choice([2, 2, 3, 5])
    offset = rng.uniform(0, 0.4)
    position = X[:, :count] / X[:, :count].max(axis=0) * squares_per_side + offset
    return position.astype(int).sum(axis=1) % 2


def rare_groups(rng, X):
    """Make a small class out of a few of many codes, such as postcodes."""
    n_codes = rng.choice([40, 150, 500])
    codes = rng.integers(n_codes, size=len(X))
    X[:, 0] = codes
    n_rare = max(round(n_codes * rng.uniform(0.03, 0.08)), 1)
    rare_codes = rng.choice(n_codes, n_rare, replace=False)
    return np.isin(codes, rare_codes).astype(int)


def many_classes(rng, X):
    """Give each code one of four classes, and move to the next class where column 1 is high."""
    codes = rng.integers(rng.choice([30, 200]), size=len(X))
    X[:, 0] = codes
    X[:, 1] = rng.normal(size=len(X))
    class_of_code = rng.integers(4, size=200)
    return (class_of_code[codes] + (X[:, 1] > 0.8)) % 4


def faint_sums(rng, X):
    """Make the class depend on a weighted sum of all columns, so that each tells a little."""
    standardised = (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-9)
    scores = standardised @ rng.normal(size=X.shape[1])
    return (scores > np.quantile(scores, rng.uniform(0.5, 0.9))).astype(int)


PATTERNS = (whole_numbers, periods, interactions, rare_groups, many_classes, faint_sums)


def varied_table(seed, widths=(3, 8, 30, 120)):
    """Return vectors and their labels, which are classes or, one time in four, numbers."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([1200, 2400, 4000])
    width = rng.choice(widths)
    X = _columns(rng, rows, width).astype(float)
    hide_concept = PATTERNS[seed % len(PATTERNS)]
    labels = hide_concept(rng, X)

    # In half of the tables, 5% of the rows get another row's label.
    is_mislabelled = rng.uniform(size=len(X)) < rng.choice([0, 0.05])
    labels = np.where(is_mislabelled, rng.permutation(labels), labels)
    if rng.uniform() < 0.25:
        keep_or_skew = rng.choice([np.positive, np.exp])
        labels = keep_or_skew(3 * labels + 0.5 * rng.normal(size=len(X)))
    return rng.permutation(X, axis=1), labels


def stock_readings(X, labels):
    """Return, by model, how well scikit-learn's stock models predict the labels.

    They train on three quarters of the rows and are scored on the last. As with leakage, 0 is
    chance and 1 is perfect.
    """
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

    n_train = 3 * len(X) // 4
    readings = {}
    for model in models:
        with warnings.catch_warnings(action="ignore"):
            guesses = model.fit(X[:n_train], labels[:n_train]).predict(X[n_train:])
        if labels.dtype.kind == "f":
            reading = r2_score(labels[n_train:], guesses)
        else:
            reading = balanced_accuracy_score(labels[n_train:], guesses, adjusted=True)
        readings[type(model).__name__] = reading
    return readings
