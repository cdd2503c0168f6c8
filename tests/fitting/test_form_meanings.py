"""A form gives the values that its user meant, or says why it cannot."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from punn import InputError, ProductUnitRegressor


def fitted(form, X, y, noise=0.0, **settings):
    X = X if isinstance(X, pd.DataFrame) else pd.DataFrame({"x": X})
    shake = noise * np.random.default_rng(0).normal(size=len(X))
    return ProductUnitRegressor(form=form, **settings).fit(X, y + shake)


FACTORIAL = pd.DataFrame(product([1.0, 2, 3, 4], [0.0, 1], [2.0, 5, 9]), columns=["x", "flag", "z"])


@pytest.mark.parametrize("order", [["x", "flag", "z"], ["z", "flag", "x"], ["flag", "z", "x"]], ids=str)
@pytest.mark.parametrize(
    ("form", "truth"),
    [
        ("exp(a + b*x + d*flag)", {"a": 1, "b": 0.5, "d": 0.4}),
        ("1/(1 + exp(a + b*x + c*z + d*flag))", {"a": -3, "b": 0.7, "c": 0.2, "d": 0.9}),
        ("A*exp(-k*x*flag - c*z)", {"A": 4, "k": 0.3, "c": 0.1}),
        ("V*x/(K*(1 + flag*z/J) + x)", {"V": 7, "K": 1.5, "J": 4}),
        ("A*tanh(b*flag + c*z/x)", {"A": 2, "b": 0.5, "c": 0.2}),
    ],
)
def test_a_full_factorial_in_sorted_order(form, truth, order):
    X = FACTORIAL.sort_values(order)
    model = fitted(form, X, X.eval(form, local_dict={}, resolvers=[truth]))
    assert model.parameters_.value.to_dict() == pytest.approx(truth, rel=1e-6)


VOLTS, DENSE = np.linspace(0, 4, 21), np.linspace(0, 4, 1500)
PAIRS = pd.DataFrame({"a": [0.0, 3, 7, 12, 20, 30, 9, 15], "b": [0.0, 9, 2, 25, 4, 11, 14, 1]})


@pytest.mark.parametrize(
    ("form", "X", "y", "place"),
    [
        ("A*(x - x0)^p", VOLTS, 1.7 * np.maximum(VOLTS - 1.1, 0) ** 1.4, "x = 0 .rows 0, 1, 2, 3, 4, 5."),
        ("A*(x - x0)^p", DENSE, 1.7 * np.maximum(DENSE - 1.1, 0) ** 1.4, "x = 0 .rows 0, 1, "),
        ("A*sqrt(x - x0)", VOLTS, 2 * np.maximum(VOLTS - 0.7, 0) ** 0.5, "x = 0 .rows 0, 1, 2, 3."),
        ("A*(1 - x/xc)^p", VOLTS, 2 * np.maximum(1 - VOLTS / 3.5, 0) ** 0.35, "x = 3.6 .rows 18, 19, 20."),
        ("A*x^p", VOLTS, np.append(0, 3 / VOLTS[1:] ** 0.5), "x = 0 .row 0."),
        ("k*a*(a + c*b)^(n - 1)", PAIRS, (6 * PAIRS.a * (PAIRS.a + PAIRS.b / 2) ** -0.5).fillna(0), "b = 0 .row 0."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rows_without_a_value_do_not_fence_a_parameter_in(form, X, y, place):
    with pytest.raises(InputError, match=f"no value at .*{place}.*max"):
        fitted(form, X, y, 0.01)


def test_the_advice_for_a_threshold_works():
    model = fitted("A*max(x - x0, 0)^p", VOLTS, 1.7 * np.maximum(VOLTS - 1.1, 0) ** 1.4)
    assert model.parameters_.value.tolist() == pytest.approx([1.7, 1.1, 1.4])


def test_a_root_may_truly_start_at_the_first_row():
    model = fitted("A*sqrt(x - x0)", VOLTS, 2 * np.sqrt(VOLTS), 0.01)
    assert model.parameters_.value.tolist() == pytest.approx([2, 0], abs=0.01)


@pytest.mark.parametrize("form", ["A*e^(-k*x)", "A*E**(-k*x)", "A/e^(k*x)"])
def test_e_to_an_input_is_the_exponential(form):
    assert fitted(form, VOLTS, 9 * np.exp(-0.22 * VOLTS)).parameters_.value.tolist() == pytest.approx([9, 0.22])


def test_e_may_name_an_ec50():
    assert fitted("x^b/(e^b + x^b)", VOLTS, VOLTS**2 / (2.25 + VOLTS**2)).parameters_.value["e"] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("A*e^(-k*x) + e", r"exp\(\.\.\.\)"),
        ("A*e^x", "or a base to fit"),
        ("A*exp(-k*e*x)", r"exp\(1\)"),
        ("A*cos(2*PI*x/P)", "write pi"),
    ],
)
def test_a_constant_of_mathematics_is_never_fitted(form, message):
    with pytest.raises(InputError, match=message):
        fitted(form, VOLTS, 9 * np.exp(-0.22 * VOLTS), 0.01)


@pytest.mark.parametrize("curve", ["dose-response", "hill", "michaelis-menten", "substrate-inhibition"])
@pytest.mark.parametrize("first", [-10, -2])
def test_a_dose_cannot_be_negative(curve, first):
    with pytest.raises(InputError, match="--form sigmoid"):
        fitted(curve, first + VOLTS, 1 / (1 + np.exp(4 - 2 * VOLTS)))


@pytest.mark.parametrize("curve", ["absorption", "stretched-decay", "power"])
def test_a_curve_that_starts_at_zero_refuses_what_is_before(curve):
    with pytest.raises(InputError, match="negative in rows 0, 1"):
        fitted(curve, VOLTS - 1, np.exp(-VOLTS))


def rates(kelvin):
    return 1e8 * np.exp(-50 / (0.008314462618 * kelvin) + 0.005 * np.random.default_rng(0).normal(size=len(kelvin)))


@pytest.mark.parametrize(("name", "low", "high"), [("T", 20, 80), ("T", -10, 30), ("T", 200, 450), ("T/°C", 400, 410)])
def test_arrhenius_refuses_degrees(name, low, high):
    celsius = np.linspace(low, high, 10)
    with pytest.raises(InputError, match=r"of kelvin.*\+ 273.15"):
        fitted("arrhenius", pd.DataFrame({name: celsius}), rates(celsius + 273.15))


def test_arrhenius_says_that_it_takes_kelvin():
    kelvin = np.linspace(290, 350, 10)
    model = fitted("arrhenius", kelvin, rates(kelvin))
    assert model.derived_.value["Ea_kJ_per_mol"] == pytest.approx(50, rel=0.01)
    assert "'x' is taken to be in kelvin." in model.warnings_


@pytest.mark.parametrize(("curve", "start"), [("hill", None), ("dose-response", None), ("dose-response", {"n": -1})])
def test_a_falling_curve_has_its_ec10_at_the_lower_dose(curve, start):
    doses = np.geomspace(0.01, 100, 15)
    derived = fitted(curve, doses, 90 / (1 + (doses / 2) ** 2), start=start).derived_.value
    assert derived.tolist() == pytest.approx([2 / 3, 6])


def test_a_curve_of_another_shape_has_no_quantities():
    model = fitted("decay", VOLTS, np.exp(0.4 * VOLTS), 0.01)
    assert model.parameters_.value["k"] == pytest.approx(-0.4, abs=0.01)
    assert model.derived_.empty
    assert "only with a negative k" in model.warnings_[0]


def test_a_base_named_e_is_fitted_where_its_exponent_has_no_parameter():
    assert fitted("N0*E^x", VOLTS, 2 * 1.9**VOLTS).parameters_.value.tolist() == pytest.approx([2, 1.9])


def test_arrhenius_believes_a_column_that_is_marked_as_kelvin():
    kelvin = np.linspace(77, 90, 5)
    model = fitted("arrhenius", pd.DataFrame({"T (K)": kelvin}), np.exp(-300 / kelvin), 0.0005)
    assert model.parameters_.value["Ta"] == pytest.approx(300, rel=0.1)
