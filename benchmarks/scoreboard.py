"""How well the default fit chooses, on a draw of real tables, known laws and pure noise. It takes 10 to 20 minutes.

uv run --group peers python benchmarks/scoreboard.py DIR --seed 1 [pool expert laws noise wild coverage]
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import real_tables
import recovery
from joblib import Parallel, delayed
from real_tables import fitted

LAW = "looks like a law"
SIMPLE_LAWS = (
    lambda a, b: 2 + 3 * a,
    lambda a, b: 4 * a**2 / b,
    lambda a, b: 9 * a / (2 + a),
    lambda a, b: a * b + 3 * b,
)


def each(function, cases):
    return pd.DataFrame(Parallel(options.jobs)(delayed(function)(*case) for case in cases))


def show(table):
    if options.verbose and len(table):
        print(table.round(3).to_string(index=False))


def pool():
    """Mean pooled five-fold R² on small real tables."""
    entries = real_tables.drawn_from_pool(options.data, options.seed, options.tables)
    results = each(real_tables.beside_the_peers, zip(entries))
    losses = results[results.punn < results.line - real_tables.CLEAR_LOSS]
    show(losses)
    means = ", ".join(f"{name} {results[name].mean():.3f}" for name in ("punn", "gaussian_process", "line"))
    return f"{means}; {len(losses)} of {len(results)} clearly below a line; median {results.seconds.median():.2f} s"


def expert():
    """Beside the model of each table's field."""
    entries = pd.read_csv(options.data / "expert" / "_index.csv").to_dict("records")
    show(results := each(real_tables.beside_the_expert, product([options.data], entries)))
    beyond = np.exp(np.log(results.beyond).mean())
    return f"beyond {beyond:.2f}, same model {results.same.sum()}, absurd {results.absurd.sum()}, of {len(results)}"


def pool_of(X, y, seed):
    """Every formula that the default fit chose among."""
    from punn.data.dataset import dataset_of
    from punn.evidence.noise import NoiseChoice
    from punn.fitting.choice.chosen import Chosen
    from punn.fitting.dependence import independent_columns
    from punn.fitting.settings import Settings
    from punn.fitting.validation import plan
    from punn.search.discovery import Scope
    from punn.training.watch import Watch

    data, settings = dataset_of(X, pd.DataFrame({"y": y})).for_target(0), Settings(seed=seed)
    scope, noise = Scope(independent_columns(data)[0]), NoiseChoice.named("auto", None, data.y, "y")
    return Chosen(data, plan(data, settings).rows, scope, noise, settings, Watch()).pool.placed


def fate_of(group, law, noise, seed, sorts):
    strict = group in recovery.STRICT
    X, clean, y = law.sample(np.random.default_rng([seed, *law.name.encode()]), 1000 if strict else 500, noise)
    started = time.perf_counter()
    model = fitted(X, y, random_state=seed)
    seconds, fate = time.perf_counter() - started, "missed"

    def is_right(draft):
        return recovery.is_right(draft, model.model_.columns, law, strict, X, clean)

    if is_right(model.model_.laws[0]):
        fate = "found"
    elif sorts:  # only a formula that misses by about the noise can be the law
        limit = max(noise, 1e-6) * np.sqrt(np.mean(clean**2))
        near = [each for each in pool_of(X, y, seed) if np.std(each.evaluate(X.to_numpy())[0] - clean) <= limit]
        fate = "outpriced" if any(is_right(each.entry.draft) for each in near) else "never reached"
    names = {"set": group, "noise": noise, "law": law.formula[:60], "formula": model.formula_[:90]}
    return names | {"fate": fate, "called_a_law": LAW in model.summary(), "seconds": seconds}


def laws():
    """Known laws, clean and at 1% noise."""
    rng = np.random.default_rng(options.seed)
    known = [(name, law) for name in options.sets for law in recovery.SETS[name](options.data, rng)]
    drawn = [known[k] for k in rng.permutation(len(known))[: options.laws]]
    results = each(fate_of, [(*case, noise, options.seed, options.sorts) for case in drawn for noise in options.noise])
    show(results[results.fate != "found"])
    noisy = results[results.noise > 0]
    called = noisy.groupby(noisy.fate == "found").called_a_law.agg(lambda each: f"{each.sum()} of {len(each)}")
    return (
        f"\n{pd.crosstab([results.noise, results['set']], results.fate).to_string()}\n"
        f"With noise, called a law: {called.get(True)} right formulas, and {called.get(False)} wrong ones. "
        f"Median {results.seconds.median():.2f} s, slowest {results.seconds.max():.1f} s"
    )


def of_noise(seed, settings, replicates, inputs, skewed):
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(1, 9, (settings, inputs)).repeat(replicates, 0), rng.normal(size=settings).repeat(replicates)
    y += rng.choice([0.03, 0.3]) * rng.normal(size=len(y))
    model = fitted(X, np.exp(y) if skewed else 10 + 2 * y)
    return {"is_few": settings < 10, "constant": not model.model_.used, "called_a_law": LAW in model.summary()}


def noise():
    """Targets that have nothing to do with the inputs, at few settings and at many."""
    designs = [(3, 5), (4, 4), (5, 3), (6, 4), (8, 4), (8, 1), (12, 3), (15, 1), (30, 1), (100, 1)]
    cases = [(*design, *rest) for design, *rest in product(designs, (1, 2, 5), (False, True))]
    results = each(of_noise, [([options.seed, k], *case) for k, case in enumerate(cases)])
    show(results.groupby("is_few").mean().reset_index())
    return f"of {len(results)}, {results.called_a_law.sum()} called a law and {results.constant.sum()} gave a constant"


def with_wild_cells(seed):
    rng = np.random.default_rng(seed)
    X, law = rng.uniform(1, 5, (236, 2)), SIMPLE_LAWS[seed[-1] % len(SIMPLE_LAWS)]
    clean = law(*X.T)
    y = clean[:36] + 0.02 * clean.std() * rng.normal(size=36)
    y[:3] = [y[:3] * 10, y[:3] / 10, np.full(3, -999), y[:3] + rng.choice([-2, 2], 3) * clean.std()][rng.integers(4)]
    model = fitted(X[:36], y)
    return {
        "formula": model.formula_[:90],
        "hidden": not np.std(model.predict(X[36:]) - clean[36:]) < 0.03 * clean.std(),
    }


def wild():
    """Three wild cells in 36 rows of a simple law."""
    results = each(with_wild_cells, [([options.seed, k],) for k in range(30)])
    show(results[results.hidden])
    return f"they hide the law in {results.hidden.sum()} of {len(results)}"


def covered(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (rows + 500, 2))
    y = SIMPLE_LAWS[seed[-1] % len(SIMPLE_LAWS)](*X.T)
    y += 0.15 * y.std() * rng.normal(size=len(y))
    low, high = fitted(X[:rows], y[:rows]).predict_interval(X[rows:])
    return {"rows": rows, "covered": np.mean((low <= y[rows:]) & (y[rows:] <= high))}


def coverage():
    """How many new rows the 95% prediction intervals hold."""
    results = each(covered, [([options.seed, rows, k], rows) for rows in (15, 30, 100) for k in range(32)])
    return ", ".join(f"{share:.1%} from {rows} rows" for rows, share in results.groupby("rows").covered.mean().items())


PARTS = {part.__name__: part for part in (pool, expert, laws, noise, wild, coverage)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public tables")
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=0, help="an odd and an even one share no table of the pool")
    parser.add_argument("--tables", type=int, default=100, help="of the pool")
    parser.add_argument("--laws", type=int, default=40)
    parser.add_argument("--sets", nargs="+", default=["lab", "random", "classic", "srsd", "strogatz", "feynman"])
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0, 0.01], help="on the laws")
    parser.add_argument("--unsorted", dest="sorts", action="store_false", help="do not ask why a law was missed")
    parser.add_argument("--jobs", type=int, default=-1, help="fits at a time, each on one core")
    parser.add_argument("--verbose", action="store_true", help="list the failures")
    options = parser.parse_intermixed_args()
    for name in options.parts or PARTS:
        print(f"{name}: {PARTS[name]()}", flush=True)
