"""Whether known forms reach their best optimum with no starting values, and how fast on one core.

python benchmarks/forms.py nist --data DIR
python benchmarks/forms.py random --seed 1
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from form_cases import AXES, CASES, LOGARITHMIC, Draw
from scipy.optimize import least_squares
from scipy.special import erf

import punn

FUNCTIONS = vars(np) | {"erf": erf, "min": np.minimum, "max": np.maximum}


def timed_fit(form, X, y, seed):
    started = time.perf_counter()
    model = punn.ProductUnitRegressor(form=form, loss="squared", random_state=seed, n_jobs=1).fit(X, y)
    return model, time.perf_counter() - started


def nist():
    """Values to 6 digits and deviations to 4, on 10 seeds. Lanczos1's deviations are rounding error."""
    folder, matched, seconds = options.data / "nist_nonlinear", 0, []
    for name, problem in json.loads((folder / "certified.json").read_text()).items():
        X = pd.read_csv(folder / f"{name}.csv")
        y = np.log(X.pop("y")) if name == "Nelson" else X.pop("y")
        hits = 0
        for seed in range(options.seed, options.seed + options.repeats):
            model, taken = timed_fit(problem["form"], X, y, seed)
            found = model.parameters_.loc[list(problem["certified"])]
            values = np.allclose(found.value, list(problem["certified"].values()), rtol=1e-6, atol=0)
            errors = np.allclose(found.std_error, list(problem["std_dev"].values()), rtol=1e-4, atol=0)
            hits += values and (errors or name == "Lanczos1")
            seconds.append(taken)
        matched += hits == options.repeats
        if hits < options.repeats:
            print(f"{name}: {hits} of {options.repeats}", flush=True)
    print(f"{matched} of 27 on every seed; median {np.median(seconds):.3f} s, slowest {max(seconds):.2f} s")


def random():
    """A fit is right if its RSS is that of a fit from the truth, and it is as near the true curve between the rows."""
    misses, unflagged, alarms, seconds = 0, 0, 0, []
    for number in range(options.repeats * 100):
        form, axes, draw = CASES[number % len(CASES)]
        if options.only and number % len(CASES) not in options.only:
            continue
        rng = np.random.default_rng([options.seed, number])
        axis, rows = axes[rng.integers(len(axes))], rng.integers(40, 200)
        truth = draw(Draw(rng, *AXES[axis]))
        shares = np.linspace(0, 1, rows) if rng.random() < 0.5 else np.sort(rng.random(rows))
        low, high = AXES[axis]
        x = low * (high / low) ** shares if axis in LOGARITHMIC else low + (high - low) * shares
        code, start = compile(form.replace("^", "**"), "form", "eval"), np.array(list(truth.values()))

        def curve(x, factors=1.0, code=code, truth=truth, start=start):
            return eval(code, FUNCTIONS | dict(zip(truth, start * factors, strict=True)), {"x": x})

        noise = curve(x).std() * rng.choice([0.003, 0.01, 0.05])
        y, between = curve(x) + noise * rng.normal(size=rows), (x[1:] + x[:-1]) / 2
        reference = least_squares(
            lambda f, x=x, y=y, noise=noise, curve=curve: (curve(x, f) - y) / noise, np.ones(len(start)), x_scale="jac"
        )
        model, taken = timed_fit(form, pd.DataFrame({"x": x}), y, number)
        chi_square = np.sum((model.predict(x[:, None]) - y) ** 2) / noise**2
        off, allowed = (
            np.std(each - curve(between)) for each in (model.predict(between[:, None]), curve(between, reference.x))
        )
        right = chi_square <= 2 * reference.cost * (1 + 1e-3) and off <= allowed + noise
        flagged = any("independent starts" in text for text in model.warnings_)
        misses, unflagged, alarms = (
            misses + (not right),
            unflagged + (not right and not flagged),
            alarms + (right and flagged),
        )
        seconds.append(taken)
        if not right or flagged:
            verdict = f"χ² {chi_square:.1f} for {2 * reference.cost:.1f}{', flagged' * flagged}"
            print(f"{number % len(CASES)} {form} on {axis}: {verdict}: {model.formula_[:90]}", flush=True)
    print(f"{len(seconds) - misses} of {len(seconds)} right; {unflagged} misses unflagged, {alarms} false alarms")
    print(f"median {np.median(seconds):.3f} s, slowest {max(seconds):.2f} s")


def intervals():
    """How often 95% intervals hold a derived value, the true curve, and the input behind a reading."""
    rng, doses = np.random.default_rng(options.seed), np.geomspace(0.3, 300, 8).repeat(2)
    cases = [
        ("A*exp(-k*x)", "log(2)/k", np.log(2) / 0.3, np.linspace(0, 10, 12), lambda x: 5 * np.exp(-0.3 * x), 0.15),
        ("michaelis-menten", "V/K", 2 / 9, doses, lambda x: 2 * x / (9 + x), 0.06),
        ("dose-response", "EC50*9^(1/n)", 81, doses, lambda x: 0.1 + 2 * x / (9 + x), 0.04),
    ]
    for form, quantity, truth, x, curve, noise in cases:
        hits = []
        for _ in range(30 * options.repeats):
            model, _ = timed_fit(form, pd.DataFrame({"x": x}), curve(x) + noise * rng.normal(size=len(x)), 0)
            fresh = rng.choice(x[2:-2], 20) * rng.uniform(0.9, 1.1, 20)
            derived, (low, high) = model.derive(quantity), model.predict_interval(fresh[:, None], kind="curve")
            solved = model.solve(curve(fresh) + noise * rng.normal(size=20), "x")
            held = ((solved.low <= fresh) & (fresh <= solved.high))[solved.value.notna()]
            on_curve = (low <= curve(fresh)) & (curve(fresh) <= high)
            hits.append([derived.low <= truth <= derived.high, on_curve.mean(), held.mean()])
        print("{}: derived {:.1%}, curve {:.1%}, inverse {:.1%}".format(form, *np.mean(hits, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", choices=["nist", "random", "intervals"])
    parser.add_argument("--data", type=Path, help="the folder with nist_nonlinear")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=10, help="seeds for NIST, or hundreds of random fits")
    parser.add_argument("--only", type=int, nargs="*", help="places of forms in the list")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    timed_fit("a*exp(b*x0)", np.arange(9.0)[:, None], np.arange(9.0), 0)  # load the kernels
    {"nist": nist, "random": random, "intervals": intervals}[options.cases]()
