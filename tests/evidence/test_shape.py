"""The price of shape that the rows do not show."""

import numpy as np
import pandas as pd
import pytest

from punn.data.dataset import dataset_of
from punn.evidence.shape import Surroundings
from punn.formula.evaluation import Evaluator
from punn.formula.expression import with_values
from punn.formula.parsing import parse_form

X = np.array([4.0, 5, 6, 7, 8])  # so that 2 to 10 is near


def around(y):
    return Surroundings(dataset_of(pd.DataFrame({"x": X}), pd.DataFrame({"y": y})).for_target(0))


def price(text):
    formula = with_values(parse_form(f"a*({text})", ["x"]), {"a": 1.0})
    evaluate = Evaluator([formula], around(X).rows.columns)
    with np.errstate(all="ignore"):
        return around(evaluate(X[:, None])[0]).price(formula, evaluate)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2*x", 0),
        ("50 + 9*exp(-(x - 6)^2)", 0),  # the rows show this turn
        ("50 + (x - 6)^2", 4),  # but not that this one goes on
        ("50 - (x - 8)^2", 4),
        ("x - 3", 4),
        ("sqrt(x - 3)", 2),
    ],
)
def test_what_happens_just_beyond_the_rows_has_a_price(formula, expected):
    assert price(formula) == pytest.approx(expected, abs=0.01)


def test_a_spike_between_the_rows_costs_by_its_height():
    assert price("x + 400*exp(-40*(x - 5.5)^2)") == pytest.approx(4 * np.log(100), rel=0.05)


def test_of_equals_the_one_that_leaves_the_others_pays_most():
    near = around(X)
    x = near.points[:, 0]
    curves = np.array([x, 1.01 * x, 0.99 * x, x + np.exp(3 * (x - 8))])
    paid = near.departures(np.zeros(4), curves, np.full(4, 0.01))
    assert paid[3] > paid[:3].max() + 5


def test_a_formula_that_the_rows_alone_favour_pays_nothing_for_its_departure():
    near = around(X)
    x = near.points[:, 0]
    assert near.departures(np.array([100.0, 0.0]), np.array([x, x**2]), np.full(2, 0.01))[1] < 0.01
