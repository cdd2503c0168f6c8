"""Test error on public tables, with default settings, on one core.

uv run --group peers python benchmarks/accuracy.py DIR [formulas networks classes]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import punn

TABLES = ["yacht", "airfoil", "concrete", "energy", "auto_mpg", "cpu", "nikuradse", "power_plant"]


def split(name, seed, share, rows=None):
    """Training inputs and target, then test ones. With `rows`, as if the table had only so many to train on."""
    table = pd.read_csv(options.data / f"{name}.csv").to_numpy(float)
    table = np.random.default_rng([options.seed, seed]).permutation(table)
    train, test = np.split(table, [round(share * (rows or len(table)))])
    return train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]


def r2(predictions, target):
    """A prediction that is missing counts as a blow-up."""
    return np.nan_to_num(1 - np.mean((predictions - target) ** 2) / target.var(), nan=-np.inf)


def timed_fit(estimator, X, y):
    started = time.perf_counter()
    return estimator.set_params(n_jobs=1).fit(X, y), time.perf_counter() - started


def formula_on(rows, alone):
    warnings.simplefilter("ignore")
    X, y, new, truth = rows
    model, seconds = timed_fit(punn.ProductUnitRegressor(n_jobs=1), X, y)
    operon = np.nan if alone else r2(peers.operon(X, y, 8)(new), truth)
    return r2(model.predict(new), truth), operon, (~model.parameters_.rounded).sum(), seconds


def formulas():
    """Medians over 75/25 splits, beside Operon at 8 s on the same splits."""
    for name in TABLES:
        fits = [delayed(formula_on)(split(name, seed, 0.75), options.alone) for seed in range(7)]
        ours, theirs, constants, seconds = np.median(Parallel(options.jobs)(fits), axis=0)
        print(f"{name:12} R² {ours:.4f}  Operon {theirs:.4f}  {constants:.0f} constants, {seconds:.1f} s", flush=True)


def networks():
    """Mean test RMSE of MLPRegressor over 90/10 splits."""
    for name in ("yacht", "concrete", "energy", "power_plant"):
        results = []
        for seed in range(10):
            X, y, new, truth = split(name, seed, 0.9)
            model, seconds = timed_fit(punn.MLPRegressor(), X, y)
            results.append((np.sqrt(np.mean((model.predict(new) - truth) ** 2)), seconds))
        print(
            f"{name:12} RMSE {np.mean(results, axis=0)[0]:.3f}  at most {np.max(results, axis=0)[1]:.1f} s", flush=True
        )


def classes():
    """Accuracy in three rounds of 5-fold cross-validation."""
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=options.seed)
    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    models = {
        "product": punn.ProductUnitClassifier(n_jobs=1),
        "mlp": punn.MLPClassifier(n_jobs=1),
        "logistic": logistic,
    }
    for load in (datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer):
        scores = {
            name: cross_val_score(model, *load(return_X_y=True), cv=folds).mean() for name, model in models.items()
        }
        print(f"{load.__name__[5:]:14}", *(f"{name} {score:.1%}" for name, score in scores.items()), flush=True)


SECTIONS = {each.__name__: each for each in (formulas, networks, classes)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public tables")
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="formulas at a time")
    parser.add_argument("--alone", action="store_true", help="leave Operon out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    punn.ProductUnitRegressor().fit(*datasets.make_regression(50, 2))  # load the kernels before anything is timed
    for section in options.sections or SECTIONS:
        print(f"\n{SECTIONS[section].__doc__}")
        SECTIONS[section]()
