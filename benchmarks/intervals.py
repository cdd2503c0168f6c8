"""How often 95% intervals hold the truth, for each kind of noise, on a line and on a curve.

    python benchmarks/intervals.py [KIND ...] [--tables 400] [--seed 0] [--search]

Each cell is the least and the greatest share over a kind's checks. The parameters are checked one by one, and the
curve, a new measurement and `solve` near each end of the range.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

import punn

ENDS = np.array([1.5, 9.0])


@dataclass(frozen=True)
class Shape:
    form: str
    truth: dict[str, float]
    curve: Callable


SHAPES = {
    "line": Shape("a + b*x", {"a": 2.0, "b": 3.0}, lambda x: 2 + 3 * x),
    "curve": Shape("A*(1 - exp(-k*x))", {"A": 40.0, "k": 0.18}, lambda x: 40 * (1 - np.exp(-0.18 * x))),
}
SHARES = {
    "line": Shape("a + b*x", {"a": -0.04, "b": 0.1}, lambda x: 0.1 * x - 0.04),
    "curve": Shape("1/(1 + (m/x)^n)", {"m": 4.0, "n": 3.0}, lambda x: 1 / (1 + (4 / x) ** 3)),
}


@dataclass
class Table:
    x: np.ndarray
    y: np.ndarray
    new: np.ndarray | None  # a measurement at each end
    settings: dict = field(default_factory=dict)
    given: dict = field(default_factory=dict)


def independent(scatter, weighted=False):
    def draw(rng, curve, rows):
        x = np.linspace(1, 10, rows)
        y, new = (rng.normal(curve(each), scatter(each)) for each in (x, ENDS))
        return Table(x, y, new, given={"sigma": scatter(x)} if weighted else {})

    return draw


def drifting(likeness, white=0.0):
    def draw(rng, curve, rows):
        x, steps = np.linspace(1, 10, rows), rng.normal(size=rows + 200) * np.sqrt(1 - likeness**2)
        y = curve(x) + lfilter([1], [1, -likeness], steps)[200:] + white * rng.normal(size=rows)
        return Table(x, y, rng.normal(curve(ENDS), np.hypot(1, white)))

    return draw


def walks(rng, curve, rows):
    x, noise = rng.normal(size=(2, rows)).cumsum(axis=1)
    x = 1 + 9 * (x - x.min()) / np.ptp(x)
    return Table(x, curve(x) + (noise - noise.mean()) / np.sqrt(rows), None)


def grouped(sizes, slopes):
    def draw(rng, curve, groups):
        counts = np.resize(sizes, groups)
        x, codes = np.concatenate([np.linspace(1, 10, each) for each in counts]), np.arange(groups).repeat(counts)
        offsets, factors = rng.normal(size=groups + 1), 1 + slopes * rng.normal(size=groups + 1)
        y = curve(x) * factors[codes] + offsets[codes] + 0.5 * rng.normal(size=len(x))
        return Table(x, y, rng.normal(curve(ENDS) * factors[-1] + offsets[-1], 0.5), given={"groups": codes})

    return draw


def counts(loss, heterogeneity=0.0):
    def draw(rng, curve, rows):
        x = np.linspace(1, 10, rows)
        means = [curve(each) for each in (x, ENDS)]
        means = [rng.gamma(each / heterogeneity, heterogeneity) for each in means] if heterogeneity else means
        return Table(x, *(rng.poisson(each) for each in means), {"loss": loss})

    return draw


def shares(as_trials, concentration=None):
    def draw(rng, curve, rows):
        x, trials = np.linspace(1, 10, rows), rng.integers(30, 70, rows)
        chances = [curve(each) for each in (x, ENDS)]
        if concentration:
            chances = [rng.beta(concentration * each, concentration * (1 - each)) for each in chances]
        y, new = rng.binomial(trials, chances[0]), rng.binomial(50, chances[1]) / 50
        if as_trials:
            return Table(x, y, new, given={"trials": trials})
        return Table(x, y / trials, new, given={"sample_weight": trials})

    return draw


def errors_in_x(y_bars):
    def draw(rng, curve, rows):
        x, bars = np.linspace(1, 10, rows), rng.uniform(0.05, 0.35, rows)
        given = {"input_sigma": {"x": bars}} | ({"sigma": np.full(rows, 0.5)} if y_bars else {})
        y, new = (rng.normal(curve(each), 0.5) for each in (x, ENDS))
        return Table(rng.normal(x, bars), y, new, {"absolute_sigma": y_bars}, given)

    return draw


ROWS, GROUPS = (15, 30, 100), (6, 12, 40)
KINDS = {
    "even": (independent(lambda x: 1.0 + 0 * x), ROWS),
    "growing": (independent(lambda x: 0.2 * x), ROWS),
    "growing-fast": (independent(lambda x: 0.2 + 0.02 * x**2), ROWS),
    "falling": (independent(lambda x: 2.2 - 0.2 * x), ROWS),
    "weighted": (independent(lambda x: 0.2 * x, weighted=True), ROWS),
    "drift": (drifting(0.7), ROWS),
    "slow-drift": (drifting(0.9, white=0.5), ROWS),
    "walks": (walks, ROWS),
    "groups": (grouped([8], 0.0), GROUPS),
    "unequal-groups": (grouped([3, 4, 30, 5, 10, 3], 0.05), GROUPS),
    "counts": (counts("auto"), ROWS),
    "poisson": (counts("poisson"), ROWS),
    "overdispersed": (counts("poisson", 2.0), ROWS),
    "shares": (shares(False), ROWS),
    "binomial": (shares(True), ROWS),
    "beta-binomial": (shares(True, 20), ROWS),
    "errors-in-x": (errors_in_x(True), ROWS),
    "errors-in-x-alone": (errors_in_x(False), ROWS),
}


def checks(kind, name, size, seed, search):
    warnings.simplefilter("ignore")
    shape = (SHARES if "shares" in kind or "binomial" in kind else SHAPES)[name]
    table = KINDS[kind][0](np.random.default_rng(seed), shape.curve, size)
    model = punn.ProductUnitRegressor(form=None if search else shape.form, holdout=0, n_jobs=1, **table.settings)
    model.fit(pd.DataFrame({"x": table.x}), table.y, **table.given)
    ends, held = pd.DataFrame({"x": ENDS}), {}
    for each, value in {} if search else shape.truth.items():
        if table.new is not None or each != "a":  # a random walk has no level of its own
            held["parameters", each] = model.parameters_.low[each] <= value <= model.parameters_.high[each]
    if table.new is not None:
        solved = model.solve(table.new, "x") if model.model_.used else None
        for place, end in enumerate(ENDS):
            for what, truth in (("curve", shape.curve(ENDS)), ("measurement", table.new)):
                low, high = model.predict_interval(ends, kind=what)
                held[what, end] = low[place] <= truth[place] <= high[place]
            if solved is not None and np.isfinite(solved.value[place]):
                held["solve", end] = solved.low[place] <= end <= solved.high[place]
    return held | {("adapted", ""): not model.model_.laws[0].noise.is_plain}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--tables", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES))
    parser.add_argument("--search", action="store_true", help="give no form")
    options = parser.parse_args()
    with Parallel(2) as parallel:
        for kind in options.kinds:
            for name in options.shapes:
                for size in KINDS[kind][1]:
                    seeds = ([options.seed, size, k] for k in range(options.tables))
                    found = parallel(delayed(checks)(kind, name, size, each, options.search) for each in seeds)
                    held = 100 * pd.DataFrame(found).astype(float).mean()
                    cells = {}
                    for (what, _), share in held.items():
                        cells.setdefault(what, []).append(share)
                    texts = [f"{what} {min(each):.0f}-{max(each):.0f}" for what, each in sorted(cells.items())]
                    print(f"{kind:18}{name:6}{size:4}  " + "  ".join(texts), flush=True)


if __name__ == "__main__":
    main()
