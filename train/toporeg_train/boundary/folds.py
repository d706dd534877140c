"""Nested cross-validation: inner folds choose the settings, and outer ones measure the error."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import threadpool_limits

from toporeg_train.boundary.contenders import contender
from toporeg_train.boundary.problems import Problem
from toporeg_train.data import Array

OUTER, INNER = 6, 5


class Fold(NamedTuple):
    """The training rows fill the unit box, and only their labels have noise."""

    rows: Array
    labels: Array
    test_rows: Array
    test_labels: Array


class Trial(NamedTuple):
    wrong: Array  # For each test row.
    model: Any


def folds_of(problem: Problem, seed: int) -> Iterator[Fold]:
    features, labels = problem.table.features, problem.table.labels
    if features.shape[1] > 2:  # So that the columns' order does not even change the rounding.
        features = features[:, np.lexsort(features)]
    random = np.random.default_rng(seed)
    for train, test in StratifiedKFold(OUTER, shuffle=True, random_state=seed).split(
        features, labels
    ):
        scaler = make_pipeline(
            SimpleImputer(strategy="median", keep_empty_features=True), MinMaxScaler()
        )
        noisy = with_noise(labels[train], problem.label_noise, random)
        yield Fold(
            scaler.fit_transform(features[train]),
            noisy,
            scaler.transform(features[test]),
            labels[test],
        )


def with_noise(labels: Array, share: float, random: np.random.Generator) -> Array:
    """That `share` of the labels become another class."""
    classes = labels.max() + 1
    changed = random.permutation(len(labels)) < round(share * len(labels))
    return np.asarray((labels + changed * random.integers(1, classes, len(labels))) % classes)


def try_method(method: str, fold: Fold, seed: int) -> Trial:
    """On one thread, which repeats exactly and is the fastest for such small fits."""
    torch.set_num_threads(1)
    inner = StratifiedKFold(INNER, shuffle=True, random_state=seed)
    search = GridSearchCV(*contender(method, fold.rows), cv=inner, error_score="raise")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", ConvergenceWarning
        )  # Such settings lose in the inner folds.
        search.fit(fold.rows, fold.labels)
        return Trial(search.predict(fold.test_rows) != fold.test_labels, search.best_estimator_)
