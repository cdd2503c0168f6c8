"""Ismail and Engelbrecht's "Global optimization algorithms for training product unit neural networks"."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, cast

import numpy as np

from punn import trainers
from punn.experiments.document import Section, plus_minus
from punn.experiments.papers.published import PRODUCT_UNIT_EPOCHS, PRODUCT_UNIT_ERRORS, verdict
from punn.experiments.problems import PAPER_PROBLEMS, Fixed, Problem, Sampled, cube, parts_of
from punn.experiments.results import Comparison
from punn.experiments.study import Study, Trial
from punn.networks import ProductNetwork, SumNetwork
from punn.report.text import figure

TITLE = "Global optimisers for product units: a reproduction"
RUNS = 30

_SWARM_EVALUATIONS = 25_000
_PROBLEMS = {"quadratic": (1.0, 1.5, 50, 0.01), "cubic": (1.0, 1.0, 50, 0.01), "henon": (0.1, 0.1, 100, 0.005)}
_DESCENT_RANGES = {"cube": (0.1, 0.5, 1.0), "parity": (0.1, 0.5, 1.0, 2.0)}
_SUM_SIZES = (2, 5, 10)
_SOLVED = 0.001  # below the cube's other two minima
_CUBE = Sampled(cube, 1, 500)


def study(runs: int, seed: int) -> Study:
    return Study([*_paper_trials(), *_descent_trials(), *_future_trials()], runs, seed)


def _paper_trials() -> list[Trial]:
    trials = []
    for name, (acceleration, velocity, population, mutation) in _PROBLEMS.items():
        problem = PAPER_PROBLEMS[name]
        budget = {"epochs": problem.epochs}
        swarm, leapfrog = trainers.ParticleSwarm(50, 1.0, acceleration, velocity), trainers.LeapFrog()
        trials += [
            Trial(problem, "pso", swarm, budget),
            Trial(problem, "ga", trainers.Genetic(population, 0.7, mutation, 4.0), budget),
            Trial(problem, "leapfrog", leapfrog, budget),
            Trial(problem, "random", trainers.RandomSearch(5.0, around_best=False), budget, selects_on_test=True),
            Trial(problem, "pso+leapfrog", trainers.Chain([swarm, leapfrog]), budget),
            Trial(problem, "auto", trainers.Auto(), {"evaluations": _SWARM_EVALUATIONS}),
        ]
    return trials


def _descent_trials() -> list[Trial]:
    bits = np.array(list(product([-1.0, 1.0], repeat=6)))
    parity = bits.prod(axis=1, keepdims=True)
    setups: dict[str, Any] = {"cube": (_CUBE, 1, 500), "parity": (Fixed(parts_of(bits, parity, bits, parity)), 6, 1000)}
    trials = []
    for name, (source, inputs, epochs) in setups.items():
        for reach in _DESCENT_RANGES[name]:
            network = ProductNetwork(inputs, 1, hidden_bias=False, output_bias=False, initial_range=reach)
            problem = Problem(f"{name} from ±{reach:g}", source, network, 0.5, (_SOLVED,), stop_at=_SOLVED / 10)
            trials.append(Trial(problem, "gd", trainers.GradientDescent(rate=0.1), {"epochs": epochs}))
    return trials


def _future_trials() -> list[Trial]:
    """Both kinds of network under the default trainer, tested inside the training range and beyond it."""
    trials = []
    for name in _PROBLEMS:
        paper = replace(PAPER_PROBLEMS[name], goals=())
        networks = {"product": paper.network} | {
            f"sum-{size}": SumNetwork(paper.network.inputs, (size,)) for size in _SUM_SIZES
        }
        for (kind, network), (where, reach) in product(networks.items(), {"inside": None, "beyond": 2.0}.items()):
            source = replace(cast(Sampled, paper.source), reach=reach)
            problem = replace(paper, name=f"{name} {kind} {where}", network=network, source=source)
            trials.append(Trial(problem, "auto", trainers.Auto(), {"evaluations": 300}))
    return trials


def sections(comparison: Comparison) -> list[Section]:
    curves = [(name, partial(_paper_curves, comparison, name)) for name in _PROBLEMS]
    return [
        _errors(comparison),
        _epochs(comparison),
        Section("Learning curves on the test rows (median and quartiles)", pictures=curves),
        _descent(comparison),
        _future_work(comparison),
    ]


def _errors(comparison: Comparison) -> Section:
    rows: list[list[Any]] = [
        ["problem", "trainer", "train, published", "measured", "", "test, published", "measured", ""]
    ]
    for r in comparison.summary[comparison.summary.problem.isin(_PROBLEMS)].itertuples():
        rows.append([r.problem, r.trainer])
        measured = (r.train_mean, r.train_interval), (r.test_mean, r.test_interval)
        for published, own in zip(PRODUCT_UNIT_ERRORS.get((r.trainer, r.problem), (None, None)), measured, strict=True):
            rows[-1] += [published and plus_minus(*published), plus_minus(*own), verdict(published, own)]
    notes = [
        "E is half the mean squared error, after 500 epochs. A cell is reproduced when the 95% intervals overlap and "
        "the means are within a factor of 3. Random search keeps the weights that do best on the test rows, as in the "
        f"paper. auto is punn's default trainer, within the swarm's {_SWARM_EVALUATIONS:,} evaluations."
    ]
    return Section(f"Table I: final error E, over {comparison.study.runs} runs", notes, rows)


def _epochs(comparison: Comparison) -> Section:
    rows: list[list[Any]] = [["problem", "trainer", "level", "published", "measured", "runs arriving", ""]]
    for r in comparison.goals[comparison.goals.problem.isin(_PROBLEMS)].itertuples():
        own, known = (r.mean_epochs, r.epochs_interval), PRODUCT_UNIT_EPOCHS.get((r.trainer, r.problem))
        published = known[r.goal] if known else None
        mark = verdict(published, own) if published or not known else "not reproduced" if r.reached else "reproduced"
        rows.append(
            [
                r.problem,
                r.trainer,
                r.goal,
                plus_minus(*published, 4) if published else known and "none",
                plus_minus(*own),
                r.reached,
                mark,
            ]
        )
    notes = [
        "Measured means are over the runs that arrived. The published table cannot be matched as it stands: three of "
        "its means exceed the 500-epoch limit, and others look as if failed runs were scored at that limit."
    ]
    return Section("Table II: epochs until the test error reaches a level", notes, rows)


def _paper_curves(comparison: Comparison, name: str, ax: Any) -> None:
    from punn.experiments.curves import learning_curves

    curves = comparison.curves
    learning_curves(ax, curves[(curves.problem == name) & (curves.trainer != "auto")], "epochs", "test_error")


def _descent(comparison: Comparison) -> Section:
    goals = comparison.goals[comparison.goals.trainer == "gd"]
    rows = [["problem and starting range", "runs that solve it"]] + [
        [r.problem, f"{r.reached} of {comparison.study.runs}"] for r in goals.itertuples()
    ]
    notes = [
        f"One unit, no biases, rate 0.1; solved means E < {_SOLVED}. "
        "Descent fails from small weights on z³ and on 6-bit parity."
    ]
    surface = [("The error surface of z³, with its local minima", partial(_surface, comparison.study.seed))]
    return Section("Gradient descent on product units", notes, rows, surface)


def _surface(seed: int, ax: Any) -> None:
    from punn.report.drawing import finish

    rows = _CUBE.split(seed, 0)[0]
    X, Y = rows.X, rows.Y
    exponents, weights = np.linspace(-1, 4, 201), np.linspace(-1, 1.5, 101)
    units = ProductNetwork(1, 1, hidden_bias=False, output_bias=False).predict(
        np.column_stack([exponents, np.ones(201)]), X
    )
    square, overlap = (units**2).mean(axis=1) + 1e-300, (units * Y.T).mean(axis=1)

    def error(weight: Any) -> Any:
        return (weight**2 * square - 2 * weight * overlap + (Y**2).mean()) / 2

    filled = ax.contourf(exponents, weights, np.log10(error(weights[:, None]).clip(1e-3, 10)), 16, cmap="viridis")
    ax.figure.colorbar(filled, label="log₁₀ E", format="%.0f", ticks=[-3, -2, -1, 0, 1])
    best = error(overlap / square)
    lowest = 1 + ((best[1:-1] < best[:-2]) & (best[1:-1] < best[2:])).nonzero()[0]
    ax.plot(exponents[lowest], (overlap / square)[lowest], "o", color="white", markeredgecolor="black")
    finish(ax, "exponent v", "output weight u")


def _future_work(comparison: Comparison) -> Section:
    summary, rows = (
        comparison.summary.set_index("problem"),
        [["problem", "network", "weights", "test E", "beyond the range", "ms"]],
    )
    for trial in comparison.study.trials:
        if trial.problem.name.endswith(" inside"):
            name, kind, _ = trial.problem.name.split()
            inside, beyond = summary.loc[trial.problem.name], summary.loc[f"{name} {kind} beyond"]
            measures = (figure(value, 2) for value in (inside.test_median, beyond.test_median))
            rows.append([name, kind, str(trial.problem.network.size), *measures, f"{1000 * inside.seconds:.1f}"])
    notes = [
        "Median errors with the default trainer and 300 evaluations; sum-5 has 5 tanh units. Beyond the range, each "
        "input's size is 1 to 2. These targets are polynomials, which product units represent exactly."
    ]
    return Section("The authors' future work: product against summation networks", notes, rows)
