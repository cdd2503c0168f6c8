"""Times every feature, through Python and the command line, beside its peers in the same run.

    uv run --group peers python benchmarks/speed.py [section ...]

Inputs are drawn afresh each time. Everything runs on one core unless a line says otherwise.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import sklearn.neural_network
from threadpoolctl import threadpool_limits

import punn
from punn.data.tables.writing import save_csv
from punn.export import LANGUAGES

rng = np.random.default_rng()
CORES = os.sched_getaffinity(0)


def seconds(work, repeats=3):
    """The best of several, after a first call that loads whatever it needs."""
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def show(name, ours, peer=None, theirs=None):
    beside = f"{peer}: {1000 * theirs:.4g} ms, ratio {theirs / ours:.2f}" if peer else ""
    print(f"{name:58}{1000 * ours:10.4g} ms   {beside}".rstrip(), flush=True)


@contextmanager
def cores(count):
    os.sched_setaffinity(0, sorted(CORES)[:count])
    yield
    os.sched_setaffinity(0, sorted(CORES)[:1])


def command(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True).stdout


def peak_megabytes(*arguments):
    """Measured from a small process in between, since a child of this one would inherit its peak."""
    measure = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    return int(command("-c", measure, sys.executable, "-m", "punn", *arguments)) / 1024


cli = partial(command, "-m", "punn")


def three_terms(rows, inputs=10):
    X = pd.DataFrame(rng.uniform(1, 5, (rows, inputs))).add_prefix("x")
    y = 2 * X.x0**1.5 * X.x1 + 30 * X.x2**0.7 / X.x3 - X.x4**2 * X.x0
    return X, (y + 0.01 * y.std() * rng.normal(size=rows)).rename("y")


def trainers():
    for rows in (200, 20_000):
        X = rng.uniform(-1, 1, (rows, 2))
        y = 1 + 0.3 * X[:, 0] - 1.4 * X[:, 1] ** 2
        for name in punn.trainers.NAMES:
            run = partial(punn.train, punn.ProductNetwork(2, 5), X, y, name, evaluations=500)
            show(f"{name}, 2-5-1, {rows} rows, per evaluation", seconds(run) / run()[0].evaluations)


def swarms():
    from numba import njit

    from punn.kernels.elementary import exp

    X = rng.uniform(-1, 1, (200, 2))
    y = 1 + 0.3 * X[:, 0] - 1.4 * X[:, 1] ** 2
    train = partial(punn.train, punn.ProductNetwork(2, 5), X, y, epochs=499)
    swarm, batch = seconds(partial(train, "pso")), seconds(partial(train, "pso", runs=30), 1) / 30

    @njit(fastmath={"contract"})
    def exponentials(values, out):
        for _ in range(25_000):
            for k in range(values.size):
                out[k] = exp(values[k])

    values, out = rng.normal(size=(2, 1000))
    show("swarm, 25,000 evaluations", swarm, "pyswarms", seconds(partial(peers.pyswarms, X, y, 5, 500), 1))
    show("swarm, 25,000 evaluations", swarm, "evosax float64", seconds(peers.evosax(X, y, 5, 500)))
    show("swarm, per run of 30", batch, "its exp calls alone", seconds(partial(exponentials, values, out)))
    show(
        "swarm, per run of 30",
        batch,
        "those in NumPy",
        25 * seconds(lambda: [np.exp(values, out=out) for _ in range(1000)]),
    )
    show(
        "genetic algorithm, 25,000 evaluations",
        seconds(partial(train, "ga")),
        "PyGAD",
        seconds(partial(peers.pygad, X, y, 5, 500), 1),
    )


def borehole(rows):
    low, high = np.array(
        [[0.05, 100, 63070, 990, 63.1, 700, 1120, 9855], [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045]]
    )
    X = rng.uniform(low, high, (rows, 8))
    rw, r, Tu, Hu, Tl, Hl, L, Kw = X.T
    spread = np.log(r / rw)
    return X, 2 * np.pi * Tu * (Hu - Hl) / (spread * (1 + 2 * L * Tu / (spread * rw**2 * Kw) + Tu / Tl))


def lbfgs_seconds(X, y, hidden, seed, goal):
    """The time of the shortest budget, in steps of √2, that reaches the goal or at which it gives up."""
    for budget in np.geomspace(100, 25_600, 17).astype(int):
        model = sklearn.neural_network.MLPRegressor(
            hidden_layer_sizes=(hidden,),
            activation="tanh",
            solver="lbfgs",
            alpha=0,
            tol=0,
            max_iter=budget,
            max_fun=10**6,
            random_state=seed,
        )
        started = time.perf_counter()
        model.fit(X, y)
        taken = time.perf_counter() - started
        if np.mean((model.predict(X) - y) ** 2) <= goal or model.n_iter_ < budget:
            return taken / 2**0.25  # the crossing lies within the last step
    return taken


def least_squares():
    x = np.linspace(-np.pi, np.pi, 100)[:, None]
    for name, hidden, (X, y) in [
        ("1-15-1 wave", 15, (x, np.sin(x[:, 0]) * np.cos(3 * x[:, 0]))),
        ("8-20-1 borehole", 20, borehole(1000)),
    ]:
        X, y, network = ((X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std(), punn.SumNetwork(X.shape[1], (hidden,)))
        times = []
        for seed in rng.integers(10**6, size=7).tolist():
            start = network.initial_weights(np.random.default_rng(seed), X)[0]
            train = partial(punn.train, network, X, y, goal=1e-5, start=start)
            scipy = peers.tanh_least_squares(X, y, start, hidden, 1e-5)
            times.append(
                [
                    seconds(partial(train, "auto")),
                    seconds(partial(train, "lm")),
                    lbfgs_seconds(X, y, hidden, seed, 1e-5),
                    *(seconds(solve, 1) for solve in scipy.values()),
                ]
            )
        auto, lm, lbfgs, *scipys = np.median(times, axis=0)
        for trainer, ours in (("auto", auto), ("lm", lm)):
            show(f"{name} to MSE 1e-5, {trainer}", ours, "scikit-learn lbfgs", lbfgs)
            show(f"{name} to MSE 1e-5, {trainer}", ours, "SciPy least_squares", min(scipys))


def estimators():
    for rows in (100, 10_000):
        X, y = three_terms(rows, 5)
        fits = [
            (punn.ProductUnitRegressor(), y),
            (punn.ProductUnitRegressor(form="a*x0^p*x1 + b*x2^q/x3 + c*x4^2*x0"), y),
            (punn.MLPRegressor(), y),
            (punn.ProductUnitClassifier(), y > y.median()),
            (punn.MLPClassifier(), y > y.median()),
        ]
        for estimator, target in fits:
            show(
                f"{type(estimator).__name__}{' with a form' * bool(getattr(estimator, 'form', None))}, {rows} rows",
                seconds(partial(estimator.fit, X, target), 1),
            )
    X, y = three_terms(1000)
    (new, truth), model = three_terms(5000), punn.ProductUnitRegressor()
    ours, operon = seconds(partial(model.fit, X, y), 1), peers.operon(X.to_numpy(), y.to_numpy(), 8)
    show("three terms in 10 inputs, 1000 rows", ours, "Operon's budget", 8)
    print(
        f"    test RMSE {np.std(model.predict(new) - truth):.3f}, Operon {np.std(operon(new.to_numpy()) - truth):.3f}"
    )
    X, y = three_terms(2000, 100)
    show("three terms in 100 inputs, 2000 rows", seconds(partial(model.fit, X, y), 1))
    print("   ", model.formula_)


def predictions():
    X, y = three_terms(2000)
    X, big = X.to_numpy(), rng.uniform(1.1, 4.9, (10**6, 10))
    formula = punn.ProductUnitRegressor(n_jobs=1).fit(X, y)
    mlp = punn.MLPRegressor((20,), epochs=10, n_jobs=1).fit(X, y)
    theirs = sklearn.neural_network.MLPRegressor(hidden_layer_sizes=(20,), activation="tanh", max_iter=2).fit(
        X, y.to_numpy()
    )
    frame = pd.DataFrame({f"x{k}": column.copy() for k, column in enumerate(big.T)})
    for layout, rows, columns in (
        ("an array", big, big.T),
        ("a DataFrame", frame, [x.to_numpy() for _, x in frame.items()]),
    ):

        def in_numpy(x=columns):
            return 2 * x[0] ** 1.5 * x[1] + 30 * x[2] ** 0.7 / x[3] - x[4] ** 2 * x[0]

        show(
            f"formula, a million rows of {layout}", seconds(partial(formula.predict, rows)), "NumPy", seconds(in_numpy)
        )
    product = punn.ProductUnitRegressor(n_jobs=1).fit(X, 3 * X[:, 0] * X[:, 1] / X[:, 2])
    x = [each.to_numpy() for _, each in frame.items()]
    show(
        "3*x0*x1/x2, that DataFrame",
        seconds(partial(product.predict, frame)),
        "NumPy",
        seconds(lambda: 3 * x[0] * x[1] / x[2]),
    )
    show(
        "10-20-1, a million rows",
        seconds(partial(mlp.predict, big)),
        "scikit-learn",
        seconds(partial(theirs.predict, big)),
    )
    for name, model in (("formula", formula), ("10-20-1", mlp)):
        show(
            f"{name}, one row",
            seconds(partial(model.predict, big[:1]), 200),
            "scikit-learn",
            seconds(partial(theirs.predict, big[:1]), 200),
        )


def files():
    for rows in (30, 20_000):
        X, y = three_terms(rows, 5)
        frame, model = X.join(y), punn.ProductUnitRegressor().fit(X, y)
        for suffix, write, read in [
            ("csv", frame.to_csv, pd.read_csv),
            ("xlsx", frame.to_excel, pd.read_excel),
            ("parquet", frame.to_parquet, pd.read_parquet),
        ]:
            write(f"table.{suffix}", index=False)
            show(
                f"read {suffix}, {rows} rows",
                seconds(partial(punn.read_table, f"table.{suffix}")),
                "pandas, unchecked",
                seconds(partial(read, f"table.{suffix}"), 1),
            )
        show(f"report, {rows} rows", seconds(partial(model.report, X, y), 1))
    for name, fitted in (("formula", model), ("MLP", punn.MLPRegressor(20, epochs=5).fit(X, y))):
        show(
            f"save and load a {name}", seconds(lambda fitted=fitted: (punn.save(fitted, "m.json"), punn.load("m.json")))
        )
        show(
            f"export a {name} to all six languages",
            seconds(lambda fitted=fitted: [fitted.export(to) for to in LANGUAGES]),
        )


def commands():
    X = pd.DataFrame(rng.uniform(1, 5, (30, 2)), columns=["a", "b"])
    X.assign(y=X.a**2 * X.b * np.exp(0.05 * rng.normal(size=30))).to_csv("small.csv", index=False)
    with cores(2):
        imports = seconds(partial(command, "-c", "import pandas, sklearn.neural_network"), 7)
        show(
            "punn fit, 30 rows",
            seconds(partial(cli, "fit", "small.csv", "--out", "m.json"), 7),
            "importing pandas and the MLP",
            imports,
        )
        for arguments in (
            ["--help"],
            ["predict", "m.json", "small.csv"],
            ["export", "m.json"],
            ["fit", "small.csv", "--report", "r.html"],
        ):
            show("punn " + " ".join(arguments), seconds(partial(cli, *arguments)))
        os.environ["NUMBA_CACHE_DIR"] = str(Path("empty").resolve())
        started = time.perf_counter()
        cli("fit", Path(__file__).resolve().parents[1] / "examples" / "orbits.csv")
        show("the first punn fit, with its compilation", time.perf_counter() - started)
        del os.environ["NUMBA_CACHE_DIR"]


PANDAS_SCRIPT = """import pandas as pd
d = pd.read_csv("big.csv")
d.assign(p=2 * d.x0**1.5 * d.x1 + 30 * d.x2**0.7 / d.x3 - d.x4**2 * d.x0).to_csv("theirs.csv", index=False)"""


def scale():
    X, y = three_terms(10**6)
    with cores(2):
        for name, frame in (("3 decimals", X.join(y).round(3)), ("every digit", X.join(y))):
            save_csv(frame, "big.csv")
            reads = seconds(partial(punn.read_table, "big.csv")), seconds(partial(pd.read_csv, "big.csv"))
            show(f"read a million rows by 11, {name}, two cores", reads[0], "pandas, unchecked", reads[1])
        started = time.perf_counter()
        command("-c", PANDAS_SCRIPT)
        script = time.perf_counter() - started
        for arguments, peer in [
            (("fit", "big.csv", "--out", "m.json"), ()),
            (("predict", "m.json", "big.csv", "--out", "ours.csv"), ("a pandas script", script)),
        ]:
            started, memory = time.perf_counter(), peak_megabytes(*arguments)
            show(f"punn {arguments[0]} on those, {memory:.0f} MB, two cores", time.perf_counter() - started, *peer)
    print("   ", punn.load("m.json").formula_)


def searches():
    with cores(2):
        for rows, effort in ((1500, 1), (1500, 1), (1500, 1), (1500, 3), (40, 1)):
            X, y = three_terms(rows, 7)
            y += 9 * np.sin(X.x5 * X.x6 * X.x1 / 9) + rng.normal(size=rows)
            punn.ProductUnitRegressor(n_jobs=2, effort=0.5).fit(X[:300], y[:300])
            times, formulas = [], set()
            for jobs in (2, 1):
                started = time.perf_counter()
                formulas.add(punn.ProductUnitRegressor(n_jobs=jobs, effort=effort).fit(X, y).formula_)
                times.append(time.perf_counter() - started)
            show(
                f"search, {rows} rows, effort {effort}, {len(formulas)} formula, two cores",
                times[0],
                "one core",
                times[1],
            )


def parallel():
    X, y = three_terms(50_000)
    works = {
        "LM on 10-20-1, 50,000 rows": lambda jobs: punn.train(
            punn.SumNetwork(10, (20,)), X, y, "lm", epochs=15, n_jobs=jobs
        ),
        "MLPRegressor, 50,000 rows": lambda jobs: punn.MLPRegressor(n_jobs=jobs).fit(X, y),
        "a study of 4 trainers": lambda jobs: punn.compare("henon", runs=150, n_jobs=jobs),
    }
    with cores(2):
        for name, work in works.items():
            show(f"{name}, two cores", seconds(partial(work, 2), 1), "one core", seconds(partial(work, 1), 1))
        for paper in ("product-units", "spectral"):
            started = time.perf_counter()
            cli("reproduce", paper, "--data", ".", "--out", paper)
            show(
                f"punn reproduce {paper}{' without SPECT' * (paper == 'spectral')}, two cores",
                time.perf_counter() - started,
            )


SECTIONS = {
    each.__name__: each
    for each in (trainers, swarms, least_squares, estimators, predictions, files, commands, scale, searches, parallel)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or SECTIONS
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, cores(1), threadpool_limits(1):
        os.chdir(folder)
        for section in chosen:
            print(f"\n{section}")
            SECTIONS[section]()
