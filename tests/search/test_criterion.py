"""The criterion on worked cases, and the archive that it orders."""

from dataclasses import replace
from math import log

import numpy as np
import pytest

from punn.kernels.functions import EXP
from punn.networks.deep import PackedWirings
from punn.search.archive import Archive, Scored
from punn.search.criterion import Criterion
from punn.search.editing import Term, sum_of_products, with_factor
from punn.training.losses import SQUARED
from punn.training.noise import Noise

ROWS, NAMING = 50, 2 * log(3)  # of one input in two


def polynomial(*exponents, fitted=False):
    table = np.reshape(exponents, (-1, 2)).astype(float)
    return sum_of_products(table, (table != 0) & fitted, np.zeros(2, bool), np.ones(len(table) + 1))


def deep(wiring):
    return with_factor(wiring, EXP, [Term.of(polynomial(1, 0), 1)], np.array([1]))[0]


@pytest.fixture
def price(bench):
    rng = np.random.default_rng(0)
    table = bench({"a": rng.uniform(1, 5, ROWS), "b": rng.uniform(1, 5, ROWS)}, rng.normal(size=ROWS))

    def of(wiring, noise=1.0, independence=1.0):
        packed, sample = PackedWirings.of([wiring]), replace(table.sample, independence=independence)
        return Criterion(table.features, sample).prices(
            packed, packed.weights, np.array([(noise * sample.spread) ** 2])
        )[0]

    return of


def few_rows(constants, rows=ROWS):
    return 2 * (constants + 1) * (constants + 2) / (rows - constants - 2)


def test_worked_prices(price):
    assert price(polynomial()) == pytest.approx(log(ROWS) + 2 + few_rows(1))
    line = 2 * log(ROWS) + 2 * 2 + NAMING + few_rows(2)
    assert price(polynomial(1, 0)) == pytest.approx(line)
    assert price(polynomial(3, 0)) == pytest.approx(line + 2)
    assert price(polynomial(1, 1)) == pytest.approx(line + NAMING)
    assert price(polynomial(1.3, 0, fitted=True)) == pytest.approx(line + log(ROWS) + 3 + few_rows(3) - few_rows(2))
    exponential = log(ROWS) + 2 + NAMING + 5 + 2  # a rate, its term and input, the function, and its use
    assert price(deep(polynomial(1, 0))) == pytest.approx(line + exponential + few_rows(3) - few_rows(2))


def test_precise_data_need_more_digits_for_each_constant(price):
    assert price(polynomial(1, 0), noise=1e-3) - price(polynomial(1, 0)) == pytest.approx(2 * log(1000))


def test_rows_that_are_not_independent_count_for_less(price):
    assert price(polynomial(), independence=0.2) == pytest.approx(log(10) + 2 + few_rows(1, 10))


def test_a_sixteenth_constant_must_also_pay_for_the_clutter(price):
    before, last, past = (price(polynomial(*[(1, k) for k in range(1, n)])) - few_rows(n) for n in (14, 15, 16))
    assert (past - last) - (last - before) == pytest.approx(0.05 * ROWS + 1)  # and b^15 costs 1 more than b^14


def scored(wiring, length, deviance=0.0):
    return Scored(wiring, Noise(SQUARED, 1.0, deviance), length)


def test_the_archive_keeps_the_shortest_of_each_size_and_no_formula_twice():
    archive, line = Archive(), polynomial(1, 0)
    first, worse, constant = scored(line, 10.1), scored(line, 14), scored(polynomial(), 30)
    archive.add([worse, constant, first])
    archive.add([scored(line, 10.2)])
    assert list(archive) == [first, worse, constant]
    assert archive.front() == {1: constant, 2: first}


def test_parents_vary_in_shape_and_take_turns():
    archive = Archive()
    plain, alike, other = (
        scored(polynomial(1, 0, 0, 1), 1),
        scored(polynomial(2, 0, 0, 1), 3),
        scored(deep(polynomial(1, 0)), 5),
    )
    archive.add([plain, alike, other])
    assert archive.parents(3, 2) == [plain, other]
    plain.tries = 1
    assert archive.parents(3, 1) == [other]


def test_equal_rivals_are_of_other_shapes_and_fit_as_well():
    archive, chosen = Archive(), scored(polynomial(1.3, 0, fitted=True), 1)
    near, far = scored(deep(polynomial(1, 0)), 20, deviance=3), scored(polynomial(), 9, deviance=30)
    archive.add([chosen, scored(polynomial(2, 0), 3), near, far])
    assert archive.as_good_as(chosen, 6) == [near]
