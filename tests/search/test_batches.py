"""The deep kernel as the search uses it, against NumPy, finite differences and the written formula."""

import numpy as np
import pytest

from punn.networks.deep import PackedWirings
from punn.search.batches import EXPONENT_PRIOR, TERM_PRIOR, BatchFitter, WiringObjective
from punn.search.editing import sum_of_products
from punn.search.sample import Sample
from punn.training.losses import SQUARED
from punn.training.objective import Quadratic

EXPONENTS = np.array([[1.3, -0.4], [0.2, 0.9]])


def noisy_sample(rows):
    rng = np.random.default_rng(rows)
    logs = rng.normal(0, 0.4, (rows, 2))
    target = np.exp(logs @ [1, 0.5]) + rng.normal(0, 0.3, rows)
    return Sample(logs, np.ones((rows, 2)), target, rng.uniform(0.5, 2, rows))


def evaluated(sample, priors=True):
    """The loss, the weights with the coefficients solved for, and the Gauss-Newton model."""
    wiring = sum_of_products(EXPONENTS, np.ones((2, 2), bool), np.zeros(2, bool), np.zeros(3))
    objective = WiringObjective(BatchFitter(), sample, PackedWirings.of([wiring]), SQUARED, priors)
    weights, model = objective.packed.weights, Quadratic.zeros(1, objective.size)
    return objective.gauss_newton(weights, np.arange(1), np.full(1, np.inf), model)[0], weights[0], model


def terms_of(sample, weights):
    return np.exp(sample.logs @ np.array([[0, 0], weights[1:3], weights[4:6]]).T)


def residuals(sample, weights):
    return (terms_of(sample, weights) @ weights[[0, 3, 6]] - sample.target) * np.sqrt(sample.precisions)


@pytest.mark.parametrize("rows", [17, 300])
def test_without_priors_the_coefficients_are_those_of_least_squares(rows):
    loss, weights, _ = evaluated(sample := noisy_sample(rows), priors=False)
    roots = np.sqrt(sample.precisions)
    coefficients, squares, *_ = np.linalg.lstsq(terms_of(sample, weights) * roots[:, None], sample.target * roots)
    np.testing.assert_allclose([*weights[[0, 3, 6]], loss], [*coefficients, *squares], rtol=1e-8)


@pytest.mark.parametrize("rows", [17, 24, 300])
def test_the_priors_weigh_as_much_as_the_noise_of_one_row(rows):
    loss, weights, model = evaluated(sample := noisy_sample(rows))
    spreads = np.cov(np.column_stack([terms_of(sample, weights), sample.target]).T, aweights=sample.precisions)
    priors = np.full(7, EXPONENT_PRIOR**-2)
    priors[[0, 3, 6]] = spreads.diagonal()[:3] / spreads[3, 3] / TERM_PRIOR**2
    r = residuals(sample, weights)
    priors *= r @ r / rows
    J = np.array([(residuals(sample, weights + h) - residuals(sample, weights - h)) / 2e-6 for h in 1e-6 * np.eye(7)])
    assert loss == pytest.approx(r @ r + priors @ weights**2, rel=1e-9)
    np.testing.assert_allclose(model.slope[0], J @ r + priors * weights, atol=1e-6)
    np.testing.assert_allclose(model.curvature[0], J @ J.T + np.diag(priors), rtol=1e-6, atol=1e-6)


def test_a_batch_too_large_for_memory_is_fitted_in_parts(monkeypatch):
    sample, signed = noisy_sample(40), np.zeros(2, bool)
    wirings = [sum_of_products(EXPONENTS[:k], np.ones((k, 2), bool), signed, np.zeros(k + 1)) for k in (2, 1, 2)]
    whole = BatchFitter().fit(sample, wirings, SQUARED, 10)
    monkeypatch.setattr("punn.search.batches._MOST_CURVATURES", 1)
    parts = BatchFitter().fit(sample, wirings, SQUARED, 10)
    np.testing.assert_allclose(parts.weights, whole.weights, rtol=1e-9)
    np.testing.assert_allclose(parts.losses, whole.losses, rtol=1e-9)
