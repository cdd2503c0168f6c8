"""Pooled five-fold R² on small real tables, how often pure noise gives a constant, and how well intervals cover.

python benchmarks/small_tables.py real noise coverage --data DIR
"""

import argparse
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import KFold

import punn

CLEAR_LOSS = 0.15  # in R², below the straight line
CURVES = [
    lambda a, b: 2 + 3 * a,
    lambda a, b: a**1.5 / b,
    lambda a, b: 5 * a / (2 + a),
    lambda a, b: b + np.exp(-a / 2),
]


def fitted(X, y):
    warnings.simplefilter("ignore")
    return punn.ProductUnitRegressor(n_jobs=1).fit(X, y)


def pooled_r2(path):
    table = pd.read_csv(path)
    X, y, predicted, seconds = table.iloc[:, :-1], table.iloc[:, -1], np.zeros(len(table)), []
    for rows, held in KFold(5, shuffle=True, random_state=0).split(X):
        started = time.perf_counter()
        model = fitted(X.iloc[rows], y.iloc[rows])
        seconds.append(time.perf_counter() - started)
        predicted[held] = model.predict(X.iloc[held])
    return max(0.0, np.nan_to_num(1 - np.mean((predicted - y.to_numpy()) ** 2) / y.var(ddof=0))), np.median(seconds)


def real(options):
    peers = pd.read_csv(options.data / "small" / "_scores.csv", index_col=0).drop(columns="rows").clip(lower=0)
    paths = [options.data / "small" / f"{name}.csv" for name in peers.index]
    peers["punn"], seconds = np.transpose(Parallel(options.jobs)(map(delayed(pooled_r2), paths)))
    print(peers.round(2).to_string(), peers.mean().round(3).to_string(), sep="\n")
    losses = (peers["punn"] < peers["line"] - CLEAR_LOSS).sum()
    print(f"{losses} fall clearly below a line; the median fit takes {np.median(seconds):.2f} s")


def gives_a_constant(seed, rows, inputs, skewed, replicates):
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(1, 5, (rows // replicates, inputs)).repeat(replicates, 0), rng.normal(size=rows // replicates)
    y = y.repeat(replicates) + 0.3 * rng.normal(size=len(X))
    return not fitted(X, np.exp(y) if skewed else 10 + y).model_.used


def noise(options):
    cases = list(product((10, 30, 60, 100), (1, 5, 20), (False, True), (1, 5))) * 3
    cases = [(rows, inputs, skewed, min(replicates, rows // 5)) for rows, inputs, skewed, replicates in cases]
    results = Parallel(options.jobs)(delayed(gives_a_constant)([options.seed, k], *c) for k, c in enumerate(cases))
    table = pd.DataFrame(cases, columns=["rows", "inputs", "skewed", "replicates"]).assign(constant=results)
    print(f"A constant in {np.mean(results):.0%} of {len(cases)} tables")
    for name in table.columns[:-1]:
        print(name, table.groupby(name)["constant"].mean().round(2).to_dict())


def covered(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (rows + 500, 2))
    y = CURVES[seed[-1] % len(CURVES)](*X.T)
    y += 0.15 * y.std() * rng.normal(size=len(y))
    low, high = fitted(X[:rows], y[:rows]).predict_interval(X[rows:])
    return np.mean((low <= y[rows:]) & (y[rows:] <= high))


def coverage(options):
    for rows in (15, 30, 100):
        shares = Parallel(options.jobs)(delayed(covered)([options.seed, k], rows) for k in range(40))
        print(f"From {rows} rows, 95% intervals cover {np.mean(shares):.1%}")


def main():
    parser, jobs = (
        argparse.ArgumentParser(description=__doc__),
        {each.__name__: each for each in (real, noise, coverage)},
    )
    parser.add_argument("measures", choices=jobs, nargs="+")
    parser.add_argument("--data", type=Path, help="the folder that holds small/")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="tables at a time")
    options = parser.parse_args()
    for name in options.measures:
        jobs[name](options)


if __name__ == "__main__":
    main()
