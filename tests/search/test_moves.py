"""Each move, given the formula one step short of a law, proposes a start from which that law is reached."""

import numpy as np
import pandas as pd
import pytest

from punn.inference.residuals import predictions_of
from punn.kernels.deep import OUTPUT
from punn.kernels.functions import EXP, LOGISTIC, SIN, TANH
from punn.networks.deep import Wiring
from punn.search import function_moves, new_functions, seeds, term_moves
from punn.search.batches import outputs
from punn.search.editing import MAX_SUMS, Term, is_ordered, size, with_factor, with_terms
from punn.search.judging import steady
from punn.search.simplifying import Simplifier
from punn.search.tidying import with_squares_completed
from punn.search.translating import translate

rng = np.random.default_rng(0)
a, b = rng.uniform(0.5, 3, (2, 120))


def powers(*rows):
    """A sum with a term for each row of exponents."""
    empty = Wiring.empty(len(rows[0]), MAX_SUMS)
    terms = [Term.constant(empty, 1.0) for _ in rows]
    for term, row in zip(terms, rows, strict=True):
        term.values[: len(row)] = row
    return with_terms(empty, OUTPUT, *terms)


def of_a(kind, wiring, slope):
    """With its first term times a function of the first input."""
    inner = Term.of(powers((1, 0)), 0).times(slope)
    return with_factor(wiring, kind, [inner], wiring.terms_of(OUTPUT)[:1])[0]


STEPS = {
    term_moves.add_hinted_term: (powers((1, 0)), a + 0.3 * b**2 / a),
    term_moves.add_random_term: (powers((1, 1)), a * b + 2),
    term_moves.split_term: (powers((1, 0)), a**0.3 + a**2.2),
    term_moves.redraw_terms: (powers((1, 1)), a**2 / b + b),
    term_moves.multiply_term: (powers((1, 0), (0, 0)), a * b**2 + 1),
    function_moves.add_ratio_or_root: (powers((1, 0)), a / (1 + a * b)),
    new_functions.add_function: (powers((0, 0)), 2 + np.sin(9 * a + 1)),
    function_moves.bend_factor: (powers((1, -1)), np.sin(0.7 * a) / b),
    function_moves.raise_to_input: (powers((1, 1)), a**b),
    function_moves.wrap_sum: (powers((1, 0), (0, 1)), np.log(1 + a + 2 * b)),
    function_moves.free_origin: (powers((1.5, 1)), (a + 0.8) ** 2.5 * b),
    function_moves.twin_term: (of_a(EXP, powers((0, 0)), -1), np.exp(-3 * a) + 0.1 * np.exp(-0.4 * a)),
    function_moves.swap_function: (of_a(TANH, powers((0, 0)), 1), np.arctan(1.5 * a)),
    function_moves.share_function: (of_a(EXP, powers((0, 1), (0, 0)), -1), (b + 2) * np.exp(-a)),
}


@pytest.mark.parametrize("move", STEPS, ids=lambda move: move.__name__)
def test_a_move_reaches_its_kind_of_law(move, bench):
    start, y = STEPS[move]
    table = bench({"a": a, "b": b}, y)
    parent = table.parent(start)
    children = [child for _ in range(4) for child in move(parent)]
    assert all(map(is_ordered, children))
    assert table.fitted([start]).losses[0] > 1e-5
    assert np.nanmin(table.fitted(children).losses) < 1e-12


def test_dropping_a_term_gives_each_smaller_sum():
    children = list(term_moves.drop_term(powers((1, 0), (0, 1), (2, 2))))
    assert [each.table[:, :2].tolist() for each in children] == [[[0, 1], [2, 2]], [[1, 0], [2, 2]], [[1, 0], [0, 1]]]


def test_a_parabola_far_from_zero_is_written_about_its_vertex(bench):
    year = np.arange(1990.0, 2021)
    table = bench({"year": year}, 100 - 0.3 * (year - 2005) ** 2)
    parabola = table.fitted(seeds.polynomials(table.features, 12)[:1]).wiring(0)
    square = with_squares_completed(parabola, table.features)
    draft = translate(square, table.features, table.data.size, outputs(table.sample, [square], hidden=True)[0, :, 1:])
    assert size(square) == 3
    assert sorted(np.abs([*draft.values.values()])) == pytest.approx([0.3, 100, 2005])


@pytest.mark.parametrize("seed", range(8))
def test_the_written_formula_is_what_the_kernel_computes(seed, bench):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.uniform([4e3, -2, 0, -9], [5e3, 2, 3, -1], (60, 4)), columns=["far", "signed", "zero", "below"]
    )
    X.loc[:5, "zero"], X["kind"] = 0.0, np.resize(["p", "q", "r"], 60)
    table, checked = bench(X, 70 * (np.tanh(X.signed) + X.far / 1e3 + rng.normal(0, 0.1, 60)), seed), 0
    wirings = [
        table.constant,
        *seeds.lines(table.features, table.sample),
        *seeds.power_laws(table.features, table.sample),
    ]
    for _ in range(4):
        judged = table.judge(
            Simplifier(table.features, table.fitter, table.sample).measure(table.fitted(wirings, 3)), "absolute"
        )
        wirings = [judged[k].wiring for k in rng.permutation(len(judged))[:40]]
        for wiring, values in zip(wirings, outputs(table.sample, wirings, hidden=True), strict=True):
            written = predictions_of(translate(wiring, table.features, table.data.size, values[:, 1:]), table.data)
            np.testing.assert_allclose(written, values[:, 0] * table.data.size, rtol=1e-5, atol=1e-4)
            checked += 1
        parent = table.parent(min(wirings[:4], key=size))
        wirings = [child for move in STEPS for child in move(parent)] if parent.spare_sums else wirings
    assert checked > 80


def test_a_formula_whose_value_is_rounding_noise_is_not_steady(bench):
    sample, one = bench({"a": a, "b": b}, a).sample, powers((0, 0))
    nearly_nothing = [Term.constant(one, 0.7), Term.constant(one, -0.7 + 1e-15)]
    cancelling = with_factor(one, SIN, nearly_nothing, np.array([0]), -1.0)[0]
    assert steady([of_a(SIN, one, 9.0), cancelling, of_a(SIN, one, 1e13)], sample).tolist() == [True, False, False]


def test_the_kernel_has_no_floor_under_a_function(bench):
    table, one = bench({"a": a, "b": b}, a), powers((0, 0))
    wiring = with_factor(one, LOGISTIC, [Term.of(powers((1, 0)), 0).times(-300)], np.array([0]), 0.01)[0]
    argument = -300 * np.exp(table.sample.logs[:, 0])
    np.testing.assert_allclose(outputs(table.sample, [wiring])[0], np.exp(0.01 * argument), rtol=1e-9)
