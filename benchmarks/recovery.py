"""How many known laws come back, and how fast on one core.

python benchmarks/recovery.py lab random classic --data DIR --noise 0.01
"""

import argparse
import time
import warnings
from pathlib import Path

import laws
import numpy as np
from joblib import Parallel, delayed
from lab_curves import LAB_CURVES
from random_laws import random_laws
from scipy.optimize import least_squares

import punn
from punn.export.symbolic import to_sympy
from punn.formula.evaluation import Evaluator
from punn.formula.expression import with_values

SETS = {
    "lab": lambda data, rng: [laws.KnownLaw(*each) for each in LAB_CURVES],
    "random": lambda data, rng: random_laws(rng, 100),
    "classic": lambda data, rng: laws.listed_in(data / "laws" / "classic.csv"),
    "srsd": lambda data, rng: laws.listed_in(data / "laws" / "srsd.csv"),
    "strogatz": lambda data, rng: laws.strogatz(data / "strogatz"),
    "feynman": lambda data, rng: laws.feynman(data),
    "sums": lambda data, rng: laws.random_sums(rng, 100),
    "textbook": lambda data, rng: laws.TEXTBOOK,
}
STRICT = ("feynman", "sums", "textbook")  # judged by `is_exact`, from 1,000 rows


def with_constants(draft, columns, held):
    """The formula as a function of rows and of its constants but those `held`. And those constants' values."""
    names = [name for name in draft.values if name not in held]
    evaluate = Evaluator([with_values(draft.expression, held)], columns, names)
    return lambda X, values: evaluate(X.to_numpy(), values[None])[0, 0], np.array([draft.values[x] for x in names])


def refitted(formula, start, X, clean, scale):
    """The factors that the constants move by to fit clean data."""

    def residuals(factors):
        return np.nan_to_num((formula(X, factors * start) - clean) / scale, nan=1e3).clip(-1e9, 1e9)

    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "max_nfev": 100, "x_scale": "jac"}
    return least_squares(residuals, np.ones(len(start)), **tight).x if len(start) else start


def meets_after_refitting(formula, start, law, rng):
    """The refitted constants, and whether with them the formula meets 99% of fresh rows to 1e-7."""
    (X, clean, _), (fresh, wanted, _) = law.sample(rng, 500, 0), law.sample(rng, 500, 0)
    typical = np.median(np.abs(clean)) or clean.std()
    values = start * refitted(formula, start, X, clean, np.maximum(np.abs(clean), typical))
    close = np.abs(formula(fresh, values) - wanted) <= 1e-7 * np.maximum(np.abs(wanted), typical)
    return values, close.mean() >= 0.99


def is_short(expression, law):
    return laws.operations(expression) <= 1.5 * laws.operations(law.expression) + 6


def is_found(draft, columns, law, rng):
    rounded = {each.name: each.value for each in draft.parameters if each.rounded}
    meets = meets_after_refitting(*with_constants(draft, columns, rounded), law, rng)[1]
    return meets and is_short(to_sympy(draft.full), law)


def is_exact(draft, columns, law, X, clean):
    """With the printed exponents, refitting the other constants fits clean data to 1e-7, and none vanishes."""
    exponents = [each for each in draft.parameters if each.role.startswith("exponent")]
    scale = np.abs(clean) if law.spans_decades else np.sqrt(np.mean(clean**2))
    formula, start = with_constants(draft, columns, {each.name: each.value for each in exponents})
    factors = refitted(formula, start, X, clean, scale)
    simple = all(each.rounded for each in exponents)  # or it only approximates
    sized = len(factors) == law.terms or not law.terms
    return (
        np.sqrt(np.mean(((formula(X, factors * start) - clean) / scale) ** 2)) < 1e-7
        and np.abs(factors).min() > 1e-4
        and simple
        and sized
    )


def is_right(draft, columns, law, strict, X, clean):
    return (
        is_exact(draft, columns, law, X, clean) if strict else is_found(draft, columns, law, np.random.default_rng(0))
    )


def attempt(law, number, strict, options):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([options.seed, number])
    punn.ProductUnitRegressor().fit(*laws.TEXTBOOK[14].sample(rng, 300, 0)[:2])  # load the kernels
    X, clean, y = law.sample(rng, 1000 if strict else 500, options.noise)
    started = time.perf_counter()
    model = punn.ProductUnitRegressor(random_state=options.seed, n_jobs=1, effort=options.effort).fit(X, y)
    seconds = time.perf_counter() - started
    found = is_right(model.model_.laws[0], model.model_.columns, law, strict, X, clean)
    if not found or options.only:
        print(f"{law.name} ({seconds:.1f} s): {law.formula}  ->  {model.formula_[:170]}", flush=True)
    return found, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", choices=SETS, nargs="+")
    parser.add_argument("--data", type=Path, help="the folder with feynman.csv, laws and strogatz")
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="laws at a time")
    parser.add_argument("--every", type=int, default=1, help="try only every so-manyth law")
    parser.add_argument("--only", nargs="*", help="names of laws")
    options = parser.parse_args()
    for name in options.sets:
        chosen = enumerate(SETS[name](options.data, np.random.default_rng(options.seed)))
        attempts = (
            delayed(attempt)(law, number, name in STRICT, options)
            for number, law in chosen
            if law.name in (options.only or [law.name]) and number % options.every == 0
        )
        found, seconds = np.reshape(Parallel(options.jobs)(attempts), (-1, 2)).T
        if len(found):
            times = f"median {np.median(seconds):.2f} s, slowest {max(seconds):.1f} s"
            print(f"{name}: {found.sum():.0f} of {len(found)}; {times}")


if __name__ == "__main__":
    main()
