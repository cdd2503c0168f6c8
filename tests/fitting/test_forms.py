"""Forms: parsing them, and fitting them against certified values and SciPy."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from punn import InputError, ProductUnitRegressor
from punn.data.columns import Column
from punn.fitting.forms.roles import roles_in
from punn.formula.calculus import derivative
from punn.formula.curves import CURVES, form_of
from punn.formula.evaluation import Evaluator
from punn.formula.expression import leaf, leaves, with_values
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
        "asin(tanh({}) / 2)": lambda v: math.asin(math.tanh(v) / 2),
        "acos(erf({}) / 2)": lambda v: math.acos(math.erf(v) / 2),
        "cosh(atan({}))": lambda v: math.cosh(math.atan(v)),
        "sinh(tan(tanh({})))": lambda v: math.sinh(math.tan(math.tanh(v))),
        "max(log10({}), 0.2 * p)": lambda v: max(math.log10(v), 0.26),
        "min({}, 1.1)": lambda v: min(v, 1.1),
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
    # NIST's are for even, independent rows. These three have residuals that drift, and so get them beside their own.
    errors = found.least_squares_error if name in ("norris", "filip", "noint1") else found.std_error
    np.testing.assert_allclose(errors, certified.sd, rtol=1e-4, atol=1e-8 * certified.sd.eq(0).any())


def test_chinchilla_matches_epoch_ai(shared_data):
    frame = pd.read_csv(shared_data / "chinchilla.csv")
    model = ProductUnitRegressor(form="E + A/N^a + B/D^b", loss="log-huber", huber_delta=0.001).fit(
        frame[["N", "D"]], frame.loss
    )
    assert model.parameters_.value[["a", "b", "E"]].tolist() == pytest.approx([0.34731, 0.36718, 1.81724], abs=1e-4)


NONLINEAR = "Bennett5 BoxBOD ENSO Eckerle4 Gauss2 Gauss3 Hahn1 Lanczos3 MGH09 MGH10 MGH17 Rat43 Roszman1 Thurber"


@pytest.mark.parametrize("name", NONLINEAR.split())
def test_nist_nonlinear_certified_values(shared_data, name):
    problem = json.loads((shared_data / "nist_nonlinear" / "certified.json").read_text())[name]
    frame = pd.read_csv(shared_data / "nist_nonlinear" / f"{name}.csv")
    model = ProductUnitRegressor(form=problem["form"], loss="squared").fit(frame[["x"]], frame.y)
    found = model.parameters_.loc[list(problem["certified"])]
    np.testing.assert_allclose(found.value, list(problem["certified"].values()), rtol=1e-6)
    np.testing.assert_allclose(found.std_error, list(problem["std_dev"].values()), rtol=1e-4)


def fitted(form, x, y, noise=0.0, seed=0, **settings):
    shake = noise * np.random.default_rng(seed).normal(size=len(x))
    return ProductUnitRegressor(form=form, random_state=seed, **settings).fit(pd.DataFrame({"x": x}), y + shake)


def test_roles_are_read_from_the_structure():
    form = parse_form("A*exp(-(x - m)^2/s^2)*sin(w*x + f) + B*x^n/(K^n + x^n) + C*max(x, k)", ["x"])
    roles = {role.name: role.kind for role in roles_in(form, ["A", "B", "C"])}
    assert roles == {"s": "rate", "w": "frequency", "f": "phase", "n": "exponent"} | dict.fromkeys("mKk", "balance")


MONTHS, YEARS, FAR = np.arange(120.0), np.arange(2012.0, 2024), np.linspace(7100, 7140, 60)
DOSES = np.array([0, *np.geomspace(0.01, 100, 15)])
NATURAL = [
    ("c + A*sin(2*pi*x/P + f)", MONTHS, 5 + 2 * np.sin(2 * np.pi * MONTHS / 12 - 2), [5, 2, 12, -2]),
    ("A*cos(w*(x - t))", FAR, 2 * np.cos(0.5 * (FAR - 7103)), [2, 0.5, 7103]),
    ("a*exp(b*x)", YEARS, 3 * np.exp(0.25 * (YEARS - 2012)), [3 * np.exp(-503), 0.25]),
    ("c + A*tanh((x - m)/w)", FAR, 1 - np.tanh((FAR - 7112) / 1.5), [1, -1, 7112, 1.5]),
    ("lo + (hi - lo)/(1 + (m/x)^n)", DOSES, 1 + 4 * DOSES**2 / (9 + DOSES**2), [1, 5, 3, 2]),
    ("A*exp(-x/s) + B*exp(-x/t)", MONTHS, np.exp(-MONTHS / 50) + 3 * np.exp(-MONTHS / 7), [3, 7, 1, 50]),
    (
        "A*exp(-(x-m)^2/s^2) + B*exp(-(x-n)^2/t^2)",
        MONTHS,
        np.exp(-((MONTHS - 70) ** 2) / 81) + 2 * np.exp(-((MONTHS - 50) ** 2) / 225),
        [2, 50, 15, 1, 70, 9],
    ),
]


@pytest.mark.parametrize(("form", "x", "y", "truth"), NATURAL, ids=[case[0] for case in NATURAL])
def test_every_seed_gives_the_natural_solution(form, x, y, truth):
    for seed in range(3):
        np.testing.assert_allclose(fitted(form, x, y, 1e-7, seed).parameters_.value, truth, rtol=1e-3)


def test_a_polynomial_in_unix_time():
    x = 1.7e9 + np.linspace(0, 86400, 50)
    y = ((x - x[20]) / 3e4) ** 2 + np.random.default_rng(0).normal(0, 0.01, 50)
    expected = np.polynomial.Polynomial.fit(x, y, 2)(x)
    np.testing.assert_allclose(fitted("quadratic", x, y).predict(x[:, None]), expected, atol=1e-4)


def test_a_swap_that_changes_meanings_is_shown_and_a_guess_settles_it():
    y = 8 * 1.5 / 1.4 * (np.exp(-0.1 * MONTHS / 5) - np.exp(-1.5 * MONTHS / 5))
    model = fitted("absorption", MONTHS / 5, y, 1e-7)
    assert model.parameters_.value.tolist() == pytest.approx([8, 1.5, 0.1], rel=1e-5)
    assert "A = 120, ka = 0.1, ke = 1.5" in model.summary()
    assert fitted("absorption", MONTHS / 5, y, 1e-7, start={"ka": 0.08}).parameters_.value["A"] == pytest.approx(
        120, rel=1e-5
    )


def test_a_guess_reaches_a_wave_faster_than_the_rows_show():
    model = fitted("A*sin(w*x)", MONTHS, np.sin(7 * MONTHS), 1e-3, start={"w": 7.001})
    assert model.parameters_.value["w"] == pytest.approx(7, abs=1e-4)


def test_starts_that_do_not_agree_are_reported():
    noise = np.random.default_rng(0).normal(size=120)
    model = fitted("a*sin(b*sin(c*x + d) + e*x) + f*sin(g*sin(h*x) + i*x)", MONTHS, noise, effort=0.1)
    assert any("No two independent starts" in text for text in model.warnings_)


def test_a_form_prints_as_it_was_written():
    model = fitted("lo + (hi - lo)/(1 + (x/e)^b)", DOSES, 5 - 4 / (1 + (DOSES / 3.06) ** 2.98))
    assert model.formula_ == "5 + (1 - 5)/(1 + (x/3.06)**2.98)"
    assert (
        fitted("A*sin(2*pi*x/P) - k*x/2", MONTHS, 3 * np.sin(np.pi * MONTHS / 6) + MONTHS).formula_
        == "3*sin(2*pi*x/12) + 2*x/2"
    )


def test_profile_intervals_end_where_the_best_fit_is_worse_by_students_t():
    x, y = np.array([1.0, 2, 3, 4, 6, 8]), np.array([7.0, 12.1, 18.2, 15.1, 16.3, 20.4])
    model = fitted("saturation", x, y)
    k, lowest = model.parameters_.loc["k"], 6 * model.scores_["rmse"] ** 2
    for end in (k.low, k.high):
        squares = np.linalg.lstsq(1 - np.exp(-end * x[:, None]), y)[1][0]
        assert np.sqrt((squares / lowest - 1) * 4) == pytest.approx(2.776, abs=0.003)
    half_time = model.derived_.loc["half_time"]
    assert (half_time.low, half_time.high) == pytest.approx((np.log(2) / k.high, np.log(2) / k.low))


def test_an_interval_may_be_open():
    x = np.linspace(1, 3, 8)
    assert fitted("michaelis-menten", x, x / (15 + x), 0.012).parameters_.high["K"] == np.inf


def test_least_squares_stands_beside_another_loss():
    y = 2 * MONTHS + np.where(MONTHS % 30 == 7, 90, 0)
    model, plain = fitted("line", MONTHS, y, 0.1), fitted("line", MONTHS, y, 0.1, loss="squared")
    assert "  by least squares" in model.summary() and "  by least squares" not in plain.summary()
    np.testing.assert_allclose(
        model.parameters_[["least_squares", "least_squares_error"]], plain.parameters_[["value", "std_error"]]
    )


def measured(name, x, curve):
    """A quoted quantity, read off the curve itself."""
    above = x[curve - curve[0] >= np.ptp(curve) / 2]
    return {
        "half_life": lambda: np.interp(-(curve[0] + curve[-1]) / 2, -curve, x),
        "FWHM": lambda: np.ptp(above),
        "area": lambda: np.trapezoid(curve - curve[0], x),
        "EC90": lambda: np.interp(0.1 * curve[0] + 0.9 * curve[-1], curve, x),
        "steepest_slope": lambda: np.gradient(curve, x).max(),
        "t_max": lambda: x[curve.argmax()],
        "optimum": lambda: x[curve.argmax()],
    }[name]()


@pytest.mark.parametrize(
    ("curve", "values", "quantities"),
    [
        ("decay-offset", [1, 3, 0.4], ["half_life"]),
        ("stretched-decay", [3, 2, 0.7], ["half_life"]),
        ("gaussian", [1, 3, 50, 2], ["FWHM", "area"]),
        ("lorentzian", [1, 3, 150, 0.2], ["FWHM", "area"]),
        ("dose-response", [1, 4, 2, 2.5], ["EC90"]),
        ("logistic", [3, 0.5, 20], ["steepest_slope"]),
        ("gompertz", [3, 0.5, 20], ["steepest_slope"]),
        ("absorption", [3, 1.5, 0.2], ["t_max", "area"]),
        ("substrate-inhibition", [3, 2, 30], ["optimum"]),
    ],
)
def test_quoted_quantities_are_those_of_the_curve(curve, values, quantities):
    x, form = np.linspace(0, 300, 600_001), form_of(curve, ["x"], ["y"])
    by_name = dict(zip(leaves("parameter", form.expression), values, strict=True))
    y = Evaluator([with_values(form.expression, by_name)], COLUMNS[:1])(x[:, None])[0]
    for name in quantities:
        assert value_of(with_values(form.quantities[name], by_name)) == pytest.approx(measured(name, x, y), rel=3e-3)


@pytest.mark.parametrize("curve", CURVES)
def test_every_named_curve_recovers_its_parameters(curve):
    x, form = np.linspace(0.1, 6, 80), form_of(curve, ["x"], ["y"]).expression
    truth = dict(zip(leaves("parameter", form), [3.1, 0.6, 2.2, 1.4, 0.3], strict=False))
    y = Evaluator([with_values(form, truth)], COLUMNS[:1])(x[:, None])[0]
    np.testing.assert_allclose(fitted(curve, x, y).predict(x[:, None]), y, atol=1e-7)


def test_a_named_curve_takes_the_one_column_of_numbers(punn_cli):
    pd.DataFrame({"K": DOSES, "z": DOSES[::-1], "y": 3 * DOSES / (2 + DOSES)}).to_csv("assay.csv", index=False)
    assert "Say which with --input: K, z" in punn_cli("fit", "assay.csv", "--form", "hill")[2]
    assert "Did you mean 'michaelis-menten'" in punn_cli("fit", "assay.csv", "--form", "michaelis-menton")[2]
    out = punn_cli("fit", "assay.csv", "--form", "Michaelis-Menten", "--input", "K", "--start", "V=1")[1]
    assert out.startswith("y = 3 * K / (2 + K)") and "K_ " in out and "half_life" in punn_cli("forms")[1]
