"""Forms: parsing them, and fitting them against certified values and SciPy."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from punn import InputError, ProductUnitRegressor
from punn.data.columns import Column
from punn.formula.calculus import derivative
from punn.formula.evaluation import Evaluator
from punn.formula.expression import leaf, with_values
from punn.formula.parsing import parse_form
from punn.formula.printing import Printer

COLUMNS = [Column("x", 0, 9), Column("flow rate", 0, 9)]
NAMES = [column.name for column in COLUMNS]


def value_of(expression, p=1.3, x=0.7):
    return Evaluator([expression], COLUMNS, ["p"])(np.array([[x, 1.9]]), np.array([[p]]))[0, 0, 0]


def branches(children):
    """Pairs of text and value, the value by Python's own arithmetic. All stay positive."""
    binary = {"+": float.__add__, "*": float.__mul__, "/": float.__truediv__}
    unary = {
        "sqrt({})": math.sqrt,
        "exp(-({}))": lambda v: math.exp(-v),
        "({})^-1.5": lambda v: v**-1.5,
        "ln(1 + {})": math.log1p,
    }
    unary |= {
        "(2 - sin({}))": lambda v: 2 - math.sin(v),
        "({})**3": lambda v: v**3,
        "p^tanh({})": lambda v: 1.3 ** math.tanh(v),
    }
    pairs = st.builds(
        lambda op, a, b: (f"({a[0]}) {op} ({b[0]})", binary[op](a[1], b[1])),
        st.sampled_from([*binary]),
        children,
        children,
    )
    calls = st.builds(lambda form, a: (form.format(a[0]), unary[form](a[1])), st.sampled_from([*unary]), children)
    return (pairs | calls).filter(lambda each: 1e-3 < each[1] < 1e3)


forms = st.recursive(
    st.sampled_from([("x", 0.7), ("'flow rate'", 1.9), ("p", 1.3), ("2.5", 2.5), ("pi", math.pi)]),
    branches,
    max_leaves=6,
)


@settings(max_examples=150)
@given(forms)
def test_a_form_has_its_value_prints_back_and_differentiates(case):
    text, value = case
    expression = parse_form(f"p*x*({text})", NAMES)
    assert value_of(expression) == pytest.approx(1.3 * 0.7 * value, rel=1e-9)
    assert value_of(parse_form(Printer()(expression), NAMES)) == pytest.approx(value_of(expression), rel=1e-9)
    difference = (value_of(expression, 1.3 + 1e-7) - value_of(expression, 1.3 - 1e-7)) / 2e-7
    assert value_of(derivative(expression, leaf("parameter", "p"))) == pytest.approx(difference, rel=1e-4, abs=1e-6)


@settings(max_examples=400)
@given(st.text("xp120e.+-*/^()'`\"= ", max_size=14) | st.text(max_size=10))
def test_any_text_is_parsed_or_refused(text):
    try:
        expression = parse_form(text, NAMES)
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert Printer()(expression)


@pytest.mark.parametrize(
    ("text", "value"), [("-x^2*p", -4), ("p*2^x^3", 256), ("p*8/x/x", 2), ("y = p - x - x", -3), ("p*x^-1", 0.5)]
)
def test_precedence(text, value):
    assert value_of(with_values(parse_form(text, NAMES), {"p": 1}), x=2.0) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "no function"),
        ("a*x +", "where it ends"),
        ("a x", "character 3"),
        ("a*(x", "closing bracket"),
        ("a*`flow rat`", "Did you mean 'flow rate'"),
        ("a*X", "Did you mean 'x'"),
        ("2*x", "nothing to fit"),
        ("(" * 40 + "a*x" + ")" * 40, "nested"),
        ("a*x+" * 1000 + "1", "limit is 2,000"),
        ("+".join(f"a{k}*x" for k in range(51)), "limit is 50"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_form_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_form(text, NAMES)


@pytest.mark.parametrize(
    ("form", "function", "truth", "span"),
    [
        ("V*x/(K + x)", lambda x, V, K: V * x / (K + x), [3e-6, 2e-4], (1e-5, 1e-2)),
        ("A*exp(-E/x)", lambda x, A, E: A * np.exp(-E / x), [2e11, 9000], (300, 500)),
        ("b1*(b2 + x)^(-1/b3)", lambda x, p, q, r: p * (q + x) ** (-1 / r), [-2523.5, 46.7, 0.932], (5, 200)),
        ("c + A/x^a", lambda x, c, A, a: c + A / x**a, [1.8, 480, 0.35], (1e7, 1e10)),
        ("A*sin(w*x + f) + c*x", lambda x, A, w, f, c: A * np.sin(w * x + f) + c * x, [2, 0.31, 0.5, 0.1], (1, 60)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_starting_values_are_needed(form, function, truth, span):
    x = np.geomspace(*span, 60)
    y = function(x, *truth)
    y = y + 1e-4 * y.std() * np.random.default_rng(0).normal(size=60)
    model = ProductUnitRegressor(form=form, loss="squared").fit(pd.DataFrame({"x": x}), y)
    values, covariance = curve_fit(function, x, y, truth, xtol=1e-14, ftol=1e-14)
    np.testing.assert_allclose(model.predict(x[:, None]), function(x, *values), atol=1e-6 * y.std())
    np.testing.assert_allclose(model.parameters_.std_error, np.sqrt(covariance.diagonal()), rtol=2e-3)


def test_tied_exponents_and_bounds():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (30, 2)), columns=["L", "K"])
    y = 1.1 * X.L**0.7 * X.K**0.3
    form = "c * L^a * K^(1-a)"
    assert ProductUnitRegressor(form=form).fit(X, y).parameters_.value.tolist() == pytest.approx([1.1, 0.7])
    for name, bounds, end in [("a", (None, 0.6), 0.6), ("c", (1.2, 5), 1.2)]:
        model = ProductUnitRegressor(form=form, bounds={name: bounds}).fit(X, y)
        assert model.parameters_.value[name] == end and "at its bound" in model.warnings_[0]


def test_parameters_that_cannot_be_told_apart_are_named():
    x = np.linspace(1, 2, 20)
    model = ProductUnitRegressor(form="a*b*x0 + c").fit(x[:, None], 3 * x + np.sin(99 * x) / 50)
    assert model.parameters_.std_error.isna().tolist() == [True, True, False] and "a, b" in model.warnings_[0]


def polynomial(degree):
    return " + ".join(f"B{k}*x^{k}" for k in range(degree + 1))


NIST = {
    "danwood": "b1*x^b2",
    "pontius": polynomial(2),
    "filip": polynomial(10),
    "wampler1": polynomial(5),
    "wampler2": polynomial(5),
    "norris": polynomial(1),
    "noint1": "B1*x",
    "longley": "B0 + " + " + ".join(f"B{k}*x{k}" for k in range(1, 7)),
}


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(shared_data, name):
    frame = pd.read_csv(shared_data / f"nist_{name}.csv")
    found = ProductUnitRegressor(form=NIST[name]).fit(frame.drop(columns="y"), frame.y).parameters_
    certified = pd.read_csv(shared_data / "nist_certified.csv", index_col=[0, 1]).loc[name].loc[found.index]
    np.testing.assert_allclose(found.value, certified.certified, rtol=1e-6)
    np.testing.assert_allclose(found.std_error, certified.sd, rtol=1e-4, atol=1e-8 * certified.sd.eq(0).any())


def test_chinchilla_matches_epoch_ai(shared_data):
    frame = pd.read_csv(shared_data / "chinchilla.csv")
    model = ProductUnitRegressor(form="E + A/N^a + B/D^b", loss="log-huber", huber_delta=0.001).fit(
        frame[["N", "D"]], frame.loss
    )
    assert model.parameters_.value[["a", "b", "E"]].tolist() == pytest.approx([0.34731, 0.36718, 1.81724], abs=1e-4)
