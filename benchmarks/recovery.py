"""How many known laws come back exactly from 1,000 rows, and how fast on one core.

python benchmarks/recovery.py feynman --data DIR --noise 0.01
"""

import argparse
import time
import warnings

import numpy as np
from laws import TEXTBOOK, feynman, random_sums
from scipy.optimize import least_squares

import punn
from punn.formula.evaluation import Evaluator
from punn.formula.expression import with_values


def is_exact(estimator, law, X, clean):
    """With the printed exponents, refitting the other constants fits clean data to 1e-7, and none vanishes."""
    (found,) = estimator.model_.laws
    exponents = {each.name: each.value for each in found.parameters if each.role.startswith("exponent")}
    constants = {name: value for name, value in found.values.items() if name not in exponents}
    evaluate = Evaluator([with_values(found.expression, exponents)], estimator.model_.columns, list(constants))
    start, scale = (
        np.array(list(constants.values())),
        np.abs(clean) if law.spans_decades else np.sqrt(np.mean(clean**2)),
    )

    def residuals(factors):
        return np.nan_to_num((evaluate(X.to_numpy(), (factors * start)[None])[0, 0] - clean) / scale, nan=1e3).clip(
            -1e9, 1e9
        )

    refit = least_squares(residuals, np.ones(len(start)), xtol=1e-15, ftol=1e-15, gtol=1e-15, max_nfev=100)
    simple = all(each.rounded for each in found.parameters if each.name in exponents)  # or it only approximates
    sized = len(start) == law.terms or not law.terms
    return np.sqrt(np.mean(refit.fun**2)) < 1e-7 and np.abs(refit.x).min() > 1e-4 and simple and sized


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("laws", choices=["feynman", "sums", "random", "textbook"])
    parser.add_argument("--data", help="the folder with feynman.csv")
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", help="names of laws")
    options = parser.parse_args()
    warnings.simplefilter("ignore", punn.FitWarning)
    if options.laws in ("feynman", "sums"):
        laws = [law for law in feynman(options.data) if law.terms or options.laws == "feynman"]
    else:
        laws = TEXTBOOK if options.laws == "textbook" else random_sums(np.random.default_rng(options.seed), 100)
    punn.ProductUnitRegressor().fit(*TEXTBOOK[0].sample(np.random.default_rng(0), 50, 0)[:2])  # load the kernels
    exact, seconds = [], []
    for number, law in enumerate(laws):
        if options.only and law.name not in options.only:
            continue
        X, clean, y = law.sample(np.random.default_rng([options.seed, number]), 1000, options.noise)
        started = time.perf_counter()
        model = punn.ProductUnitRegressor(random_state=options.seed, n_jobs=1).fit(X, y)
        seconds.append(time.perf_counter() - started)
        exact.append(is_exact(model, law, X, clean))
        if not exact[-1] or options.only:
            print(f"{law.name} ({seconds[-1]:.1f} s): {law.formula}  ->  {model.formula_[:150]}", flush=True)
    print(f"{sum(exact)} of {len(exact)} exact; median {np.median(seconds):.2f} s, slowest {max(seconds):.1f} s")


if __name__ == "__main__":
    main()
