"""What enters the pool and at what price, and how the pool ranks formulas that are handed to it."""

from dataclasses import replace
from math import log

import numpy as np
import pandas as pd
import pytest

from punn.data.dataset import dataset_of
from punn.evidence.noise import NoiseChoice
from punn.fitting.choice.chosen import Chosen
from punn.fitting.choice.entry import Entry
from punn.fitting.choice.filling import Filler
from punn.fitting.choice.named import CurveFit, forms_of
from punn.fitting.choice.pool import Pool
from punn.fitting.choice.searched import Searched
from punn.fitting.choice.shrunken import shrunken
from punn.fitting.settings import Settings
from punn.formula.parsing import parse_form
from punn.model.law import Draft, Parameter
from punn.search.discovery import Scope
from punn.training.losses import SQUARED
from punn.training.watch import Watch

LEAST_SQUARES = NoiseChoice(("absolute",), "squared")
X, DOSES = np.linspace(4, 8, 12), np.linspace(1, 12, 12)
SHAKE = np.random.default_rng(0).normal(size=12)


@pytest.fixture(autouse=True)
def _as_in_a_fit():
    with np.errstate(all="ignore"):
        yield


def table(x, y, **others):
    return dataset_of(pd.DataFrame({"x": x, **others}), pd.DataFrame({"y": y})).for_target(0)


def offered(x):
    rows = table(x, x)
    return {form.name: price for form, price in forms_of(rows.columns[0], rows)}


def curve(name, rows):
    form = next(form for form, _ in forms_of(rows.columns[0], rows) if form.name == name)
    return CurveFit.started(form, 0.0, rows, SQUARED, Watch()).on(rows, SQUARED)


def entry(text, value, price=0.0):
    return Entry(Draft(parse_form(text, ["x"]), (Parameter("a", value),)), "absolute", price, 1, 1, None, text)


def ranked(rows, *entries, elsewhere=X):
    pool = Pool(rows, LEAST_SQUARES, elsewhere[:, None])
    pool.add(map(pool.scored, entries))
    return pool.ranking()


def filled(rows, *entries):
    filler = Filler(rows, Scope(range(len(rows.columns))), LEAST_SQUARES, Watch())
    return filler.pool(Searched(list(entries), rows, []))[0].placed


def test_a_curve_is_cheaper_the_more_it_is_used():
    prices = offered(np.linspace(1, 9, 9))
    assert [prices[name] for name in ("line", "decay", "hill", "ricker", "hormesis")] == [3, 5, 7, 10, 13]


def test_a_dilution_series_favours_curves_of_doses():
    even, diluted = offered(np.arange(1.0, 8)), offered(np.array([0.0, 1, 2, 5, 10, 20, 50]))
    assert [diluted[name] - even[name] for name in ("dose-response", "logistic")] == [-4, 0]


@pytest.mark.parametrize(
    ("x", "absent", "present"),
    [(X - 6, "power", "quadratic"), (X + 2000, "hill", "vertex"), (X + 2000, "quadratic", "line")],
)
def test_a_curve_is_offered_only_for_an_input_that_it_has_a_meaning_for(x, absent, present):
    assert absent not in offered(x)
    assert present in offered(x)


@pytest.mark.parametrize(("midpoint", "price"), [(6, 0), (9, 5)])
def test_a_midpoint_outside_the_rows_has_a_price(midpoint, price):
    assert curve("logistic", table(X, 3 / (1 + np.exp(midpoint - X)))).entry().price == price


def test_a_steep_power_has_a_price():
    assert curve("power", table(X, X**7.0)).entry().price == pytest.approx(4)


def test_each_parameter_that_differs_by_level_has_a_price():
    rows = table(X, 2 + X, kind=["p", "q"] * 6)
    pooled = curve("line", rows)
    assert pooled.by_level(pooled.form, rows.columns[1], ["intercept", "slope"]).price == 4


def test_a_curve_that_has_run_to_its_limit_stays_out_of_the_pool():
    def titles(y):
        return " ".join(each.entry.title for each in filled(table(DOSES, y)))

    assert "Michaelis" in titles(9 * DOSES / (3 + DOSES) + 0.01 * SHAKE)
    assert "Michaelis" not in titles(DOSES**1.003 + 0.01 * SHAKE)


def test_a_curve_keeps_to_its_natural_ranges():
    assert curve("hill", table(DOSES, 9 / (1 + (DOSES / 6) ** 4))).draft.values["n"] >= 0


def test_a_curve_of_one_input_among_several_pays_for_saying_which():
    rows = table(X, 2 * X + 0.1 * SHAKE, z=SHAKE[::-1])
    line = next(each for each in filled(rows, entry("a*x", 2.0)) if each.entry.title.startswith("Straight"))
    assert line.entry.price == pytest.approx(3 + 4 * log(2))


def test_shrunken_fits_pay_for_their_squares():
    prices = {each.title: each.price for each in shrunken(table(X, X, z=SHAKE), [0, 1], LEAST_SQUARES, ())}
    assert [prices[title] for title in ("The mean", "A shrunken line", "A shrunken line with squares")] == [0, 4, 7]


def test_a_formula_needs_a_value_in_the_rows_that_are_held_out():
    entries = entry("a*x", 1.0, price=50), entry("a*sqrt(x - 3)", 3.5)
    assert [each.entry.title for each in ranked(table(X, X + SHAKE), *entries, elsewhere=X - 2)] == ["a*x"]


def test_a_formula_pays_for_its_shape():
    (only,) = ranked(table(X, X - 3 + 0.1 * SHAKE), entry("x - a", 3.0))
    assert only.shape == pytest.approx(4, abs=0.5)  # for a change of sign


def test_of_formulas_that_fit_alike_the_one_in_their_midst_wins():
    entries = [entry(f"a*x + {bend}*(x - 6)^3", 1.0, price) for bend, price in [(0.03, 0), (0, 1), (-0.03, 0)]]
    x = np.array([4.0, *np.linspace(5.5, 6.5, 10), 8])
    y = x + 0.5 * np.array([0, *SHAKE[:10], 0])
    assert ranked(table(x, y), *entries, elsewhere=x)[0].entry is entries[1]


def test_two_spellings_of_a_curve_are_one_rival():
    entries = entry("a*x", 2.0, price=5), entry("exp(a + log(x))", log(2), price=3)
    assert [each.entry for each in ranked(table(X, 2 * X + SHAKE), *entries)] == [entries[1]]


@pytest.mark.parametrize("refitted", ["a*sqrt(x - 5)", "a/x"], ids=["has no value", "falls"])
def test_the_last_fit_is_dropped_if_it_loses_a_value_or_a_direction(refitted):
    rows, settings = table(X, 2 * X + 0.1 * SHAKE), Settings(holdout=0, monotone={"x": 1})
    chosen = Chosen(rows, np.arange(12), Scope([0], monotone={"x": 1}), LEAST_SQUARES, settings, Watch())
    spoilt = replace(entry("a*x", 2.0), refit=lambda _, loss: (entry(refitted, 9.0).draft, loss))
    chosen.winner = chosen.pool.scored(spoilt)
    assert chosen.finish().law.values == {"a": 2.0}
