"""Test error on public tables, and how often intervals cover the truth. All with default settings, on one core.

uv run --group peers python benchmarks/accuracy.py DIR [formulas small networks classes coverage]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression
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


def formulas():
    """Median test R² over 75/25 splits, beside Operon at 8 s on the same splits."""
    for name in TABLES:
        results = []
        for seed in range(7):
            X, y, new, truth = split(name, seed, 0.75)
            model, seconds = timed_fit(punn.ProductUnitRegressor(), X, y)
            operon = r2(peers.operon(X, y, 8)(new), truth) if not options.alone else np.nan
            terms = model.candidates_.terms[model.candidates_.chosen].item()
            results.append((r2(model.predict(new), truth), operon, terms, seconds))
        (ours, theirs, _, _), (_, _, terms, seconds) = np.median(results, axis=0), np.max(results, axis=0)
        print(
            f"{name:12} R² {ours:.4f}  Operon {theirs:.4f}  at most {terms:.0f} terms and {seconds:.1f} s", flush=True
        )


def small():
    """Tables of 20 to 200 rows, scored on all the other rows, against a straight line and Operon at 1 s."""
    results = []
    for name in TABLES:
        for rows in (20, 50, 100, 200):
            for seed in range(5):
                X, y, new, truth = split(name, seed, 0.75, rows)
                fits = [punn.ProductUnitRegressor(n_jobs=1).fit(X, y).predict, LinearRegression().fit(X, y).predict]
                fits += [] if options.alone else [peers.operon(X, y, 1)]
                results.append((name, rows, *(r2(predict(new), truth) for predict in fits), np.nan)[:5])
    scores = pd.DataFrame(results, columns=["table", "rows", "punn", "line", "operon"])
    behind = scores[["punn", "operon"]].lt(scores.line - 0.15, axis=0)
    print("Splits more than 0.15 below the line, of 40:", behind.groupby(scores.rows).sum(), sep="\n")
    medians = scores.groupby(["table", "rows"]).median()
    print(f"Median above Operon's on {(medians.punn > medians.operon).sum()} of {len(medians)} tables and sizes")
    print(medians.groupby("rows").median().round(3))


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


def coverage():
    """y = 2·a^1.37 / b^0.62 with noise. A fit that finds another structure counts as missing every parameter."""
    rng, truth = np.random.default_rng(options.seed), np.array([2, 1.37, -0.62])
    for rows in (30, 200):
        for noise in ("absolute", "relative"):
            parameters, predictions = [], []
            for _ in range(200):
                X, shake = rng.uniform(1, 5, (rows + 100, 2)), rng.normal(size=rows + 100)
                y = 2 * X[:, 0] ** 1.37 * X[:, 1] ** -0.62
                y = y + 0.2 * shake if noise == "absolute" else y * np.exp(0.05 * shake)
                model = punn.ProductUnitRegressor(n_jobs=1).fit(X[:rows], y[:rows])
                found, (low, high) = model.parameters_, model.predict_interval(X[rows:])
                right = list(found.index) == ["c1", "a1", "a2"]
                parameters.append(np.mean((found.low < truth) & (truth < found.high)) if right else 0.0)
                predictions.append(np.mean((low < y[rows:]) & (y[rows:] < high)))
            print(f"{rows} rows, {noise}: parameters {np.mean(parameters):.1%}, predictions {np.mean(predictions):.1%}")


SECTIONS = {each.__name__: each for each in (formulas, small, networks, classes, coverage)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public tables")
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--alone", action="store_true", help="leave Operon out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    punn.ProductUnitRegressor().fit(*datasets.make_regression(50, 2))  # load the kernels before anything is timed
    for section in options.sections or SECTIONS:
        print(f"\n{SECTIONS[section].__doc__}")
        SECTIONS[section]()
