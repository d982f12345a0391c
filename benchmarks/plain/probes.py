"""Probe rows before and after LEACE with stock models: python benchmarks/plain/probes.py FILE

The last column of the Parquet file is the concept. This is what a careful user would do by hand.
It is far less than an audit: there are four models, one view of the rows, and no intervals.
"""

import sys

import pandas as pd
import torch
from concept_erasure import LeaceEraser
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier


def main(source: str) -> list[float]:
    """Return each model's accuracy on the last quarter of the rows, before and after erasure."""
    frame = pd.read_parquet(source)
    X = torch.tensor(frame.iloc[:, :-1].to_numpy())
    labels, _ = pd.factorize(frame.iloc[:, -1])
    n_train = len(X) // 2
    n_known = 3 * len(X) // 4
    eraser = LeaceEraser.fit(X[:n_train], torch.tensor(labels[:n_train]))
    models = [
        LogisticRegression(),
        KNeighborsClassifier(),
        MLPClassifier(early_stopping=True, random_state=0),
        HistGradientBoostingClassifier(random_state=0),
    ]
    return [
        model.fit(rows[:n_known], labels[:n_known]).score(rows[n_known:], labels[n_known:])
        for rows in (X.numpy(), eraser(X).numpy())
        for model in models
    ]


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
