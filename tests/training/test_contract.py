"""The contract that every trainer keeps, and the loop's ways of stopping."""

from dataclasses import dataclass

import numpy as np
import pytest

import punn
import punn.training.runs
from punn.trainers import MATLAB_NAMES, NAMES, Trainer

rng = np.random.default_rng(0)
X = rng.uniform(0.5, 1.5, (40, 2))
y = X[:, 0] ** 2 / X[:, 1] - 0.5
PRODUCT, SUM = punn.ProductNetwork(2, 2), punn.SumNetwork(2, (3,))
every_trainer = pytest.mark.parametrize("trainer", [*NAMES, "pso+leapfrog", "ga+annealing+lm"])
every_network = pytest.mark.parametrize(
    "network", [PRODUCT, SUM, punn.DeepProductNetwork(2)], ids=["product", "sum", "deep"]
)


def mse(network, weights, X=X, y=y):
    return np.mean((network.predict(weights, X) - y) ** 2)


@every_trainer
@every_network
def test_the_loss_falls_and_the_best_is_returned(trainer, network):
    results = punn.train(network, X, y, trainer, epochs=150, runs=3)
    assert np.median([result.loss / result.history[0] for result in results]) < 0.8
    for result in results:
        assert result.loss == pytest.approx(mse(network, result.weights), rel=1e-9, abs=1e-20)
        assert result.loss == result.history.min() == result.history[-1]
        assert len(result.history) == result.epochs + 1 <= 151
        assert (result.stop_reason == "epochs") <= (result.epochs == 150)


@every_trainer
def test_the_returned_loss_is_the_lowest_evaluated(trainer, monkeypatch):
    seen, record = [], punn.training.runs.Runs._record

    def spy(self, runs, allowed, losses, weights):
        record(self, runs, allowed, losses, weights)
        seen.extend(losses[: allowed.sum()])

    monkeypatch.setattr(punn.training.runs.Runs, "_record", spy)
    (result,) = punn.train(SUM, X, y, trainer, epochs=20)
    assert (result.loss, result.evaluations) == (min(seen), len(seen))


@every_trainer
@pytest.mark.parametrize("budget", [1, 37, 64])
def test_the_evaluation_budget_holds(trainer, budget):
    for result in punn.train(SUM, X, y, trainer, evaluations=budget, runs=2):
        assert (result.evaluations, result.stop_reason) == (budget, "evaluations")
        assert result.loss == pytest.approx(mse(SUM, result.weights))


@every_trainer
@every_network
def test_bounds_hold(trainer, network):
    (result,) = punn.train(network, X, y, trainer, epochs=30, bounds=(-0.3, 0.4))
    assert result.weights.min() >= -0.3 and result.weights.max() <= 0.4
    assert result.loss == pytest.approx(mse(network, result.weights))


@every_trainer
@every_network
def test_a_run_depends_on_its_seed_and_number_alone(trainer, network):
    together = punn.train(network, X, y, trainer, epochs=25, runs=4, seed=7, goal=1e-3, n_jobs=2)
    (alone,) = punn.train(network, X, y, trainer, epochs=25, runs=[2], seed=7, goal=1e-3)
    assert (alone.weights == together[2].weights).all() and (alone.history == together[2].history).all()
    assert (alone.evaluations, alone.stop_reason) == (together[2].evaluations, together[2].stop_reason)
    assert (alone.weights != together[1].weights).any()


@every_trainer
def test_overflow_in_one_run_ends_no_other(trainer):
    start = np.full((2, PRODUCT.size), 0.1)
    start[0, 0] = 5000
    broken, sound = punn.train(PRODUCT, X, y, trainer, epochs=20, runs=2, start=start)
    assert not np.isnan(broken.loss) and np.isfinite(broken.weights).all()
    assert np.isfinite(sound.loss) and sound.epochs > 3


@every_trainer
def test_singular_matrices_are_survived(trainer):
    twins = np.column_stack([X[:, 0], X[:, 0], np.ones(40)])
    network = punn.ProductNetwork(3, 3)
    (result,) = punn.train(network, twins, y, trainer, epochs=30, start=np.zeros(network.size))
    assert result.loss <= np.mean(y**2) * (1 + 1e-12) and np.isfinite(result.weights).all()


@every_trainer
def test_any_trainer_can_search_the_exponents_alone(trainer):
    network = punn.ProductNetwork(2, 1, hidden_bias=False)
    (result,) = punn.train(network, X, y, trainer, epochs=30, solve_outputs=True)
    design = np.column_stack([np.prod(X ** result.weights[:2], axis=1), np.ones(40)])
    np.testing.assert_allclose(result.weights[2:], np.linalg.lstsq(design, y)[0], rtol=1e-6)


def test_named_stops():
    def reason(*arguments, **options):
        return punn.train(SUM, X, y, *arguments, **options)[0].stop_reason

    assert reason("lm", goal=1e-3) == reason("pso+lm", goal=1.0) == "goal"
    assert reason("pso", time_limit=0.01) == "time"
    assert reason(punn.trainers.GradientDescent(rate=1e6)) == "diverged"
    assert reason(punn.trainers.GradientDescent(min_gradient=1e3)) == "converged"


def test_validation_returns_the_best_weights_on_its_rows():
    noisy = y + rng.normal(0, 0.3, 40)
    network, held = punn.SumNetwork(2, (12,)), (X[25:], noisy[25:])
    (result,) = punn.train(network, X[:25], noisy[:25], "lm", validation=held, test=held, patience=4)
    assert result.stop_reason == "validation"
    assert result.test_history.argmin() == result.epochs - 4
    assert mse(network, result.weights, *held) == pytest.approx(result.test_history.min())
    assert result.loss == pytest.approx(mse(network, result.weights, X[:25], noisy[:25]))


def test_a_chain_shares_the_budget():
    (result,) = punn.train(PRODUCT, X, y, "pso+gd", epochs=50)
    assert result.epochs == 50 and result.evaluations == 11 * 50 + 41


def test_an_interruption_returns_the_best_so_far():
    @dataclass
    class Impatient(Trainer):
        def steps(self, runs, weights):
            runs.loss(weights)
            yield weights
            raise KeyboardInterrupt

    (result,) = punn.train(SUM, X, y, Impatient())
    assert result.stop_reason == "interrupted" and result.loss == pytest.approx(mse(SUM, result.weights))


def test_matlab_names():
    """The classes and defaults are those of MATLAB's manual."""
    rules = punn.trainers
    expected = {
        "traingd": rules.GradientDescent(rate=0.01, momentum=0.0),
        "traingdm": rules.GradientDescent(rate=0.01, momentum=0.9),
        "traingda": rules.AdaptiveDescent(rate=0.01, momentum=0.0, grow=1.05, shrink=0.7, max_rise=1.04),
        "traingdx": rules.AdaptiveDescent(rate=0.01, momentum=0.9, grow=1.05, shrink=0.7, max_rise=1.04),
        "trainrp": rules.Rprop(step=0.07, grow=1.2, shrink=0.5, max_step=50.0),
        "trainscg": rules.ScaledConjugateGradient(sigma=5e-5, damping=5e-7),
        "trainlm": rules.LevenbergMarquardt(max_mu=1e10),
        "trainbr": rules.BayesianRegularisation(mu=0.005, decrease=0.1, increase=10.0),
    }
    assert {name: rules.resolve(name) for name in MATLAB_NAMES} == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trainer": "psoo"}, "Did you mean 'pso'"),
        ({"X": X[:, :1]}, "2 column"),
        ({"y": y[1:]}, "39 rows"),
        ({"y": y * np.nan}, "NaN"),
        ({"runs": 0}, "runs must be"),
        ({"epochs": -1}, "epochs must be"),
        ({"bounds": (1, 0)}, "lower bound"),
        ({"network": punn.SumNetwork(2, (2000,))}, "limit"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(punn.InputError, match=message):
        punn.train(**{"network": SUM, "X": X, "y": y, "trainer": "lm"} | change)


@every_trainer
def test_a_loss_that_is_never_finite_has_diverged(trainer):
    (result,) = punn.train(PRODUCT, X * 1e10, y, trainer, epochs=5, bounds=(400, 500))
    assert (result.loss, result.stop_reason) == (np.inf, "diverged")
