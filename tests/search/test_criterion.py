"""The criterion on worked cases, and the archive that it orders."""

from math import log

import numpy as np
import pytest

from punn.evidence.score import Score
from punn.kernels.deep import POWER
from punn.kernels.functions import EXP, SIN
from punn.networks.deep import PackedWirings
from punn.search.archive import Archive, Scored
from punn.search.criterion import Criterion
from punn.search.editing import Term, sum_of_products, with_factor
from punn.search.rounding import with_doubtful_ones_free
from punn.search.search import Search
from punn.search.simplifying import Simplifier
from punn.training.losses import SQUARED, Loss

ROWS, NAMING = 50, 2 * log(3)  # of one input in two


def polynomial(*exponents, fitted=False):
    table = np.reshape(exponents, (-1, 2)).astype(float)
    return sum_of_products(table, (table != 0) & fitted, np.zeros(2, bool), np.ones(len(table) + 1))


def deep(wiring, kind=EXP):
    return with_factor(wiring, kind, [Term.of(polynomial(1, 0), 1)], np.array([1]))[0]


@pytest.fixture
def price(bench):
    rng = np.random.default_rng(0)
    table = bench({"a": rng.uniform(1, 5, ROWS), "b": rng.uniform(1, 5, ROWS)}, rng.normal(size=ROWS))

    def of(wiring):
        packed = PackedWirings.of([wiring])
        return Criterion(table.features, table.sample).prices(packed, packed.weights)[0]

    return of


def power_law(*exponents, fitted=False):
    return polynomial(*exponents, fitted=fitted).taking(np.array([1]))


SUM = 9 + 2 * 2 + NAMING  # of a constant and one input: for being searched, its terms and the input


@pytest.mark.parametrize(
    ("wiring", "expected"),
    [
        (polynomial(), 0),
        (polynomial(1, 0), 3.5 + 2 * log(2 * 2)),  # a line says how many inputs it has, and which
        (polynomial(1, 0, 0, 1), 3.5 + 2 * log(2)),
        (power_law(1.3, -0.4, fitted=True), 3.5 + 2 * log(2)),
        (power_law(1.5, -1), 3.5 + 2 * log(2) + 2 + 0.5),
        (polynomial(3, 0), SUM + 2),
        (polynomial(0.25, 0), SUM + 7 + 0.75),
        (polynomial(1, 1), SUM + NAMING),
        (polynomial(1, 2, 0, 2).taking(np.array([1, 2])), SUM + NAMING + 1 + 2),  # as b^2*(a + 1), with a bracket
        (polynomial(1.3, 0, fitted=True), SUM + 3),
        (polynomial(8.3, 0, fitted=True), SUM + 3 + 5.3),
        (deep(polynomial(1, 0)), SUM + 2 + NAMING + 5 + 2),  # a term and its input, the function, and its use
    ],
    ids=range(12),
)
def test_worked_prices(price, wiring, expected):
    assert price(wiring) == pytest.approx(expected)


def test_a_moved_origin_and_an_absolute_value_have_prices(bench):
    table = bench({"a": np.linspace(-2, 5, ROWS)}, np.arange(ROWS))
    signed = table.features.signed  # of a, and of a from a round origin

    def price(exponents, is_odd):
        wiring = sum_of_products(np.array([exponents]), np.zeros((1, 2), bool), signed & is_odd, np.ones(2))
        packed = PackedWirings.of([wiring])
        return Criterion(table.features, table.sample).prices(packed, packed.weights)[0]

    assert price([0, 3.0], True) - price([3.0, 0], True) == pytest.approx(3)
    assert price([3.0, 0], False) - price([3.0, 0], True) == pytest.approx(6)


def test_a_pole_between_the_rows_has_a_price(bench):
    def extra_price(a):
        table = bench({"a": a}, 1 / a)
        wiring = sum_of_products(np.array([[-1.0, 0]]), np.zeros((1, 2), bool), table.features.signed, np.ones(2))
        fitted = Simplifier(table.features, table.fitter, table.sample).fitted([wiring], SQUARED)
        return table.judge(fitted, "absolute")[0].price - fitted[0].price

    assert extra_price(np.linspace(-2, 5.1, ROWS)) == pytest.approx(9 + 0.3 * ROWS)
    assert extra_price(np.linspace(20, 25, ROWS)) == 0


@pytest.mark.parametrize(
    ("exponent", "noise", "stays"),
    [(2, 0.01, True), (2.05, 0.01, False), (2, 0.7, False)],
    ids=["inside", "outside", "loose"],
)
def test_a_rounding_stays_only_inside_a_narrow_interval(bench, exponent, noise, stays):
    a, b = np.random.default_rng(0).uniform(1, 5, (2, ROWS))
    table = bench({"a": a, "b": b}, a**exponent + 10 * noise * np.random.default_rng(1).normal(size=ROWS))
    simplifier = Simplifier(table.features, table.fitter, table.sample)
    (wiring,) = with_doubtful_ones_free([power_law(2, 0)], SQUARED, simplifier)
    assert wiring.free[0, 0] != stays


def test_no_levels_factor_is_fixed_in_an_anchor(bench):
    a, flag = np.linspace(1, 5, ROWS), np.arange(ROWS) % 2.0
    table = bench({"a": a, "flag": flag}, 1 / (a * np.exp(0.5 * flag) + 2))
    simplifier = Simplifier(table.features, table.fitter, table.sample)

    def is_admitted(exponent):
        anchor = Term.constant(table.constant, 1.0, False)
        anchor.values[:2] = 1.0, exponent
        wiring = with_factor(table.constant, POWER, [anchor, Term.constant(table.constant)], np.array([0]), -1.0)[0]
        return bool(table.judge(simplifier.fitted([wiring], SQUARED), "absolute"))

    assert is_admitted(0.0)
    assert not is_admitted(0.5)


def test_a_tie_ends_the_trial_of_neighbours(bench, monkeypatch):
    table = bench({"a": np.linspace(1, 5, ROWS)}, np.random.default_rng(0).normal(size=ROWS))
    search = Search(table.judge, table.fitter, np.random.default_rng(0), ())
    search.begin()
    ties = iter([scored(deep(polynomial(1, 0), kind), -1e9) for kind in (EXP, SIN, EXP)])
    monkeypatch.setattr(search, "_keep", lambda _: search.archive.add([next(ties)]))
    monkeypatch.setattr(search, "_work", lambda _: list)
    search.try_the_neighbours()
    assert len(list(ties)) == 1


def test_under_a_robust_loss_a_far_closer_fit_gains_as_it_would_under_least_squares(bench):
    table = bench({"a": np.linspace(1, 5, ROWS), "b": np.geomspace(1, 9, ROWS)}, np.arange(ROWS))
    packed, losses = PackedWirings.of([polynomial(1, 0)] * 2), np.array([1e-6, 1e-12])
    robust, plain = (
        Criterion(table.features, table.sample).lengths(packed, packed.weights, losses, loss)[0]
        for loss in (Loss("absolute", "student", 0.01), SQUARED)
    )
    assert np.diff(robust) == pytest.approx(np.diff(plain))


def test_a_faster_wave_costs_more(price):
    slow, fast = (deep(polynomial(1, 0), SIN) for _ in range(2))
    fast.table[fast.owner == 0, -1] = 19.0
    assert price(fast) - price(slow) == pytest.approx(2 * log(20 / 2))


def test_a_sixteenth_constant_must_also_pay_for_the_clutter(price):
    before, last, past = (price(polynomial(*[(1, k) for k in range(1, n)])) for n in (14, 15, 16))
    assert (past - last) - (last - before) == pytest.approx(0.05 * ROWS + 1)  # and b^15 costs 1 more than b^14


def scored(wiring, length):
    return Scored(wiring, Score(SQUARED, 1.0, 0.0, 0.0), length)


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
