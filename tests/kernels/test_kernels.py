"""Kernels against plain NumPy, complex arithmetic and finite differences."""

import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_softmax

from punn import DeepProductNetwork, Loss, ProductNetwork, SumNetwork
from punn.kernels import elementary
from punn.kernels.algebra import damped_steps, inverse_traces
from punn.training.objective import NetworkObjective, Quadratic

seeds = st.integers(0, 2**31)
small = st.integers(1, 4)
EDGES = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 1e-320, 1e-20, 709.7, 709.8, 1e308, -1e308]


@numba.njit
def elementary_values(x):
    out = np.empty((6, x.size))
    for i, value in enumerate(x):
        out[0, i], out[1, i] = elementary.exp(value), elementary.log(value)
        out[2, i], out[3, i] = elementary.tanh(value), elementary.logistic(value)
        out[4, i], out[5, i] = elementary.wave(value, 0.0), elementary.wave(value, 0.5)
    return out


def test_elementary_functions_match_numpy():
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [rng.uniform(-700, 700, 5000), rng.normal(size=5000), 10.0 ** rng.uniform(-300, 300, 5000), EDGES]
    )
    got = elementary_values(x)
    with np.errstate(all="ignore"):
        for values, function in zip(got, [np.exp, np.log, np.tanh, expit], strict=False):
            np.testing.assert_allclose(values, function(x), rtol=2e-15, atol=1e-306)
    np.testing.assert_allclose(got[4:, :10000], [np.sin(x[:10000]), np.cos(x[:10000])], atol=1e-15, rtol=0)


def product_by_complex_arithmetic(network, weights, X):
    exponents, last = network.unpack(weights)
    inputs = np.column_stack([X, -np.ones(len(X))]) if network.hidden_bias else X
    units = np.prod(inputs.astype(complex)[:, None, :] ** exponents, axis=2).real
    return units @ last[:, : network.hidden].T + (last[:, -1] if network.output_bias else 0)


def sum_by_numpy(network, weights, X):
    functions = {"tanh": np.tanh, "logistic": expit, "linear": lambda x: x}
    for layer, name in zip(network.unpack(weights), network.activations, strict=True):
        X = functions[name](X @ layer[:, :-1].T + layer[:, -1])
    return X


def deep_by_numpy(network, weights, X):
    functions = {"power": lambda s: 1 + s, "exp": np.exp, "log": np.log}
    weights, factors = list(weights), []

    def total(columns, terms):
        return sum(np.prod([abs(c) ** weights.pop(0) for c in columns], axis=0) * weights.pop(0) for _ in range(terms))

    for kind, terms in network.factors:
        factors.append(functions[kind](total(X.T, terms)))
    return total([*X.T, *factors], network.hidden)[:, None]


activations = st.sampled_from(["tanh", "logistic", "linear"])
products = st.builds(ProductNetwork, small, small, small, st.booleans(), st.booleans())
sums = st.builds(SumNetwork, st.integers(1, 6), st.lists(small, max_size=3), small, activations, activations)
kinds = st.sampled_from(["power", "exp", "log"])
deeps = st.builds(DeepProductNetwork, small, small, st.lists(st.tuples(kinds, st.integers(1, 2)), max_size=2))
REFERENCES = {
    ProductNetwork: product_by_complex_arithmetic,
    SumNetwork: sum_by_numpy,
    DeepProductNetwork: deep_by_numpy,
}


def sample(network, seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.5, 1.5, (rows, network.inputs)) * rng.choice([-1, 1], (rows, network.inputs))
    return rng, X, network.initial_weights(rng, X, 3)


@given(products | sums | deeps, seeds, st.sampled_from([1, 7, 64, 300, 2500]))
def test_outputs_match_plain_arithmetic(network, seed, rows):
    _, X, weights = sample(network, seed, rows)
    for vector, got in zip(weights, network.predict(weights, X), strict=True):
        expected = REFERENCES[type(network)](network, vector, X)
        np.testing.assert_allclose(got.reshape(expected.shape), expected, rtol=1e-9, atol=1e-11)


def central_differences(function, weights, step=1e-6):
    return np.array([(function(weights + h) - function(weights - h)) / (2 * step) for h in step * np.eye(len(weights))])


@given(products | sums | deeps, seeds, st.sampled_from([5, 40, 2500]))
def test_derivatives_match_finite_differences(network, seed, rows):
    rng, X, weights = sample(network, seed, min(rows, 40) if isinstance(network, DeepProductNetwork) else rows)
    Y, precisions = rng.normal(size=(len(X), network.outputs)), rng.uniform(0, 2, len(X))
    objective = NetworkObjective(network, X, Y, precisions=precisions)

    def residuals(vector):
        return ((REFERENCES[type(network)](network, vector, X) - Y) * np.sqrt(precisions)[:, None]).ravel()

    model, which = Quadratic.zeros(3, network.size), np.array([0, 2])
    objective.gauss_newton(weights, which, np.full(3, np.inf), model)
    losses, gradients = objective.gradients(weights, which)
    r, J = residuals(weights[2]), central_differences(residuals, weights[2], 1e-7)
    count = precisions.sum() * network.outputs
    assert losses[2] == pytest.approx(r @ r / count) and losses[1] == np.inf
    for got, expected in [(model.slope[2], J @ r), (gradients[2], 2 * J @ r / count), (model.curvature[2], J @ J.T)]:
        np.testing.assert_allclose(got, expected, atol=1e-4 * abs(expected).max() + 1e-7)


def expected_loss(loss, outputs, Y):
    if loss.error == "classes":
        scores = np.column_stack([outputs, 0 * outputs]) if Y.shape[1] == 1 else outputs
        return -(log_softmax(scores, axis=1) * (np.column_stack([Y, 1 - Y]) if Y.shape[1] == 1 else Y)).sum(1).mean()
    r, k = abs(np.log(outputs / Y) if loss.error == "relative" else outputs - Y), loss.knee
    costs = {
        "squared": r**2,
        "huber": np.where(r < k, r**2, 2 * k * r - k * k),
        "student": k * k * np.log1p((r / k) ** 2),
    }
    return costs[loss.tails].mean()


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(
    "loss",
    [Loss("classes")] + [Loss(e, t, 0.3) for e in ("absolute", "relative") for t in ("squared", "huber", "student")],
    ids=str,
)
def test_every_loss_and_its_gradient(loss, outputs):
    network = SumNetwork(2, (3,), outputs, output_activation="linear" if loss.error == "classes" else "logistic")
    rng, X, weights = sample(network, 1, 30)
    weights *= 0.3
    classes = np.eye(max(2, outputs))[rng.integers(max(2, outputs), size=30)][:, :outputs]
    Y = classes if loss.error == "classes" else rng.uniform(0.2, 1, (30, outputs))
    objective, model = NetworkObjective(network, X, Y, loss=loss), Quadratic.zeros(3, network.size)
    losses, gradients = objective.gradients(weights, np.arange(3))
    objective.gauss_newton(weights, np.arange(3), np.full(3, np.inf), model)

    def reference(vector):
        return expected_loss(loss, sum_by_numpy(network, vector, X), Y)

    assert losses[0] == pytest.approx(reference(weights[0]))
    np.testing.assert_allclose(gradients[0], central_differences(reference, weights[0]), atol=1e-7)
    np.testing.assert_allclose(2 * model.slope / objective.divisor, gradients, atol=1e-12)


@pytest.mark.parametrize("outputs", [1, 3])
def test_cross_entropy_curvature_of_a_linear_model_is_its_hessian(outputs):
    network = SumNetwork(2, (), outputs)
    rng, X, weights = sample(network, 2, 30)
    Y = np.eye(3)[rng.integers(3, size=30)][:, :outputs]
    objective, model = NetworkObjective(network, X, Y, loss=Loss("classes")), Quadratic.zeros(3, network.size)
    objective.gauss_newton(weights, np.arange(3), np.full(3, np.inf), model)
    hessian = central_differences(lambda w: objective.gradients(w[None], np.arange(1))[1][0], weights[0])
    np.testing.assert_allclose(2 * model.curvature[0] / 30, hessian, atol=1e-8)


def test_powers_of_zero_are_exact():
    network = ProductNetwork(1, 1, hidden_bias=False, output_bias=False)
    assert network.predict([[1e-9, 1], [0, 1], [-1, 1]], [[0.0]]).ravel().tolist() == [0, 1, np.inf]
    objective = NetworkObjective(network, np.array([[0.0], [2.0]]), np.ones((2, 1)))
    gradient = objective.gradients(np.array([[1.0, 1.0]]), np.arange(1))[1]
    np.testing.assert_allclose(gradient, [[2 * np.log(2), 2]])


@pytest.mark.parametrize(
    "network", [ProductNetwork(3, 4, 2), SumNetwork(3, (9,), 2), DeepProductNetwork(3, 3)], ids=repr
)
def test_threads_do_not_change_a_single_bit(network):
    rng, X, weights = sample(network, 3, 30_000)
    Y, models = rng.normal(size=(len(X), network.outputs)), []
    for threads in (1, 2, 3):
        models.append(Quadratic.zeros(3, network.size))
        NetworkObjective(network, X, Y, threads=threads).gauss_newton(
            weights, np.arange(3), np.full(3, np.inf), models[-1]
        )
    assert all((model.curvature == models[0].curvature).all() for model in models)


@pytest.mark.parametrize(
    "network", [ProductNetwork(2, 3, 2), SumNetwork(2, (4,), 2), DeepProductNetwork(2, 2)], ids=repr
)
def test_solved_output_weights_leave_no_gradient(network):
    rng, X, weights = sample(network, 4, 50)
    hidden = weights[:, ~network.linear].copy()
    objective = NetworkObjective(network, X, rng.normal(size=(50, network.outputs)), solve_outputs=True)
    gradients = objective.gradients(weights, np.arange(3))[1]
    assert abs(gradients[:, network.linear]).max() < 1e-8
    assert (weights[:, ~network.linear] == hidden).all()


def test_solves_match_numpy():
    rng = np.random.default_rng(5)
    J, slope, steps, traces = (rng.normal(size=(2, 9, 20)), rng.normal(size=(2, 9)), np.empty((2, 9)), np.empty(2))
    curvature = J @ J.transpose(0, 2, 1)
    damped_steps(np.arange(2), curvature, slope, np.full((2, 9), 0.5), steps)
    inverse_traces(np.arange(2), curvature, np.full(2, 0.5), traces)
    inverse = np.linalg.inv(curvature + 0.5 * np.eye(9))
    np.testing.assert_allclose(steps, -np.einsum("rij,rj->ri", inverse, slope))
    np.testing.assert_allclose(traces, np.trace(inverse, axis1=1, axis2=2))


def test_nguyen_widrow_tiles_the_input_range():
    network = SumNetwork(2, (5,))
    X = np.array([[2.0, 7.0], [6.0, 7.0]])
    layer = network.unpack(network.initial_weights(np.random.default_rng(0), X)[0])[0]
    np.testing.assert_allclose(abs(layer[:, 0]), 2 * 0.7 * 5 * 2 / 4)
    np.testing.assert_allclose(-layer[:, 2] / layer[:, 0], [6, 5, 4, 3, 2])
    assert not layer[:, 1].any()


SOLVE_ONE_EQUATION = """
import numpy as np
from punn.kernels.screening import invert
invert(np.full((1, 1, 1), 4.0), np.ones(1, int), inverse := np.empty((1, 1, 1)))
print(round(inverse.item(), 6), len(invert.stats.cache_hits))
"""


def test_the_cache_follows_an_edit_to_a_routine_in_another_file(tmp_path):
    shutil.copytree(Path(elementary.__file__).parents[1], tmp_path / "punn", ignore=shutil.ignore_patterns("*.nb?"))

    def inverse_and_cache_hits():
        return subprocess.check_output([sys.executable, "-c", SOLVE_ONE_EQUATION], cwd=tmp_path, text=True).split()

    assert [inverse_and_cache_hits(), inverse_and_cache_hits()] == [["0.25", "0"], ["0.25", "1"]]
    algebra = tmp_path / "punn" / "kernels" / "algebra.py"
    algebra.write_text(algebra.read_text("utf-8").replace("1.0 / np.sqrt(pivot)", "20.0 / np.sqrt(pivot)"), "utf-8")
    assert inverse_and_cache_hits() == ["100.0", "0"]
