"""Each rule that shortens, rejects or steers a formula, on a case that needs it."""

from dataclasses import replace

import numpy as np
import pytest

from punn.evidence.noise import NoiseChoice
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.functions import ATAN, COS, EXP, LOG, SIN, TANH
from punn.networks.deep import UNUSED, Wiring
from punn.search import discovery, growing
from punn.search.editing import MAX_SUMS, Term, anchors, size, with_factor, with_terms
from punn.search.growing import Grower
from punn.search.kinds import KINDS
from punn.search.search import Search
from punn.search.simplifying import Simplified, Simplifier
from punn.search.sweeps import CLIMB
from punn.training.losses import SQUARED
from punn.training.watch import Watch

rng = np.random.default_rng(0)
a, b, c = rng.uniform(0.5, 3, (3, 120))
NOISE = rng.normal(size=120)
EITHER_ERROR = NoiseChoice(("absolute", "relative"), "auto")


def term(table, *exponents, coefficient=1.0, fitted=False):
    result = Term.constant(table.constant, coefficient)
    result.values[: len(exponents)] = exponents
    result.free[: len(exponents)] = np.not_equal(exponents, 0) & fitted
    return result


def sum_of(table, *terms):
    return with_terms(Wiring.empty(len(table.features), MAX_SUMS), OUTPUT, *terms)


def function_of(table, kind, *terms, power=1.0):
    return with_factor(sum_of(table, term(table)), kind, terms, np.array([0]), power)[0]


def simplified(table, wiring):
    return Simplifier(table.features, table.fitter, table.sample, KINDS).simplify([wiring], SQUARED)[0].wiring


def kinds(wiring):
    return wiring.kinds[wiring.kinds != UNUSED].tolist()


def judged(table, wiring):
    return table.judge([Simplified(wiring, 0.0, 0.0, np.empty((0, 0)), 0.0, 1.0)], "absolute")


def begun(table, choice=EITHER_ERROR):
    search = Search(replace(table.judge, choice=choice), table.fitter, np.random.default_rng(0), KINDS)
    search.begin()
    return search


def test_an_exponent_is_rounded_to_a_third(bench):
    table = bench({"a": a}, a ** (1 / 3) + 0.002 * NOISE)
    assert simplified(table, sum_of(table, term(table, 0.4, fitted=True))).table[0, 0] == 1 / 3


def test_a_term_that_the_data_do_not_show_is_dropped(bench):
    table = bench({"a": a, "b": b}, a**2 + 0.01 * NOISE)
    assert size(simplified(table, sum_of(table, term(table, 2, 0), term(table, 0, 1)))) == 1


def test_an_anchor_that_its_sum_dwarfs_is_dropped(bench):
    table = bench({"a": a, "b": b}, (1 + 0.001 * NOISE) / (a + 2 * b))
    large = term(table, 1, 0, coefficient=500), term(table, 0, 1, coefficient=1000)
    result = simplified(table, function_of(table, POWER, term(table).as_anchor(), *large, power=-1))
    assert result.table[anchors(result), :2].any()


def test_an_odd_power_takes_the_sign_of_its_input(bench):
    table = bench({"x": a - 2}, (a - 2) ** 3)
    assert simplified(table, sum_of(table, term(table, 3))).odd[0, 0]


def test_an_input_counts_from_zero_where_a_constant_takes_up_its_origin(bench):
    table = bench({"x": a - 1}, 3 + 2 * a + 0.01 * NOISE)
    result = simplified(table, sum_of(table, term(table), term(table, 0, 1)))
    assert not result.table[:, 1].any()


def test_a_factor_that_hardly_varies_is_dropped(bench):
    table = bench({"a": a, "year": 2000 + b}, 1 + a + 0.01 * NOISE)
    assert not simplified(table, sum_of(table, term(table), term(table, 1, 2))).table[:, 1].any()


def test_a_tiny_power_beside_a_constant_becomes_a_logarithm(bench):
    table = bench({"a": a}, 2 + np.log(a) + 1e-5 * NOISE)
    assert kinds(simplified(table, sum_of(table, term(table), term(table, 0.05, fitted=True)))) == [LOG]


def test_a_phase_of_a_quarter_turn_makes_a_cosine(bench):
    table = bench({"a": a}, np.cos(a) + 0.001 * NOISE)
    wave = function_of(table, SIN, term(table, 1, coefficient=1.5), term(table, coefficient=1.5))
    assert kinds(simplified(table, wave)) == [COS]


def test_a_copied_exponent_is_fitted_and_paid_for(bench):
    table = bench({"a": a}, a**1.37 + 0.0001 * NOISE)
    assert simplified(table, sum_of(table, term(table, 1.3713))).free[0, 0]


@pytest.mark.parametrize(("slope", "factor"), [(0.0, 1.0), (-30.0, 1e13), (200.0, 1e-150)])
def test_a_function_of_nothing_or_far_down_its_tail_is_rejected(bench, slope, factor):
    table = bench({"a": a}, np.exp(-a))
    assert judged(table, function_of(table, EXP, term(table, 1, coefficient=-1.0)))
    wiring = function_of(table, EXP, term(table, 1, coefficient=slope))
    wiring.table[-1, -1] = factor
    assert not judged(table, wiring)


def test_the_largest_rows_do_not_hide_a_term_of_the_smallest(bench):
    x = np.geomspace(1e-4, 1e4, 120)
    table = bench({"x": x}, x**3 + 1e-9)
    table.judge = replace(table.judge, choice=NoiseChoice(("absolute", "relative"), "squared"))
    table.sample.target[:] += 1e-9 * (x < 1)
    assert not judged(table, table.fitted([sum_of(table, term(table, 3))]).wiring(0))[0].exact


def test_a_proposal_moves_back_for_each_better_one_of_its_shape():
    lengths, shapes = np.array([1.0, 1.1, 2.0, 3.0]), [(2, SIN), (2, SIN), (2, SIN), (2, EXP)]
    assert growing._varied(lengths, shapes, 4) == [0, 3, 2]


def test_a_small_proposal_is_not_crowded_out_by_larger_ones():
    lengths, shapes = np.arange(4.0), [(3, SIN), (3, EXP), (3, LOG), (1, UNUSED)]
    assert growing._varied(lengths, shapes, 2) == [0, 3]


def test_a_parent_is_grown_under_the_other_error_now_and_then(bench):
    search = begun(bench({"a": a}, a + 0.01 * NOISE))
    grower = Grower(search.judge, search.fitter, search.kinds, 0, np.inf, False)
    assert {grower._loss_for(replace(search.best, tries=tries)).error for tries in (1, 2, 3)} == {*EITHER_ERROR.errors}


def test_a_leader_is_fitted_again_under_the_noise_that_suits_it(bench):
    table = bench({"a": a}, a**4 * np.exp(0.1 * NOISE))
    grower = Grower(replace(table.judge, choice=EITHER_ERROR), table.fitter, {UNUSED}, 0, np.inf, False)
    found = grower.admit([sum_of(table, term(table, 3, fitted=True))], SQUARED)
    assert min(found, key=lambda each: each.length).score.loss.error == "relative"


def test_each_finalist_is_fitted_under_the_noise_of_the_first(bench):
    table = bench({"a": a}, 5 + a + 0.01 * NOISE)
    search = begun(table)
    cube = Grower(search.judge, table.fitter, {UNUSED}, 0, np.inf, False).simplified(
        [sum_of(table, term(table, 3))], EITHER_ERROR.start("relative")
    )
    ready = discovery._ready_to_print([search.best, *cube], search.judge, table.fitter)
    assert {each.score.loss.error for each in ready if each.size == 1} == {*EITHER_ERROR.errors}


def test_an_exact_short_law_ends_the_search(bench):
    search = begun(bench({"a": a, "b": b}, a**2 / b))
    before = search.fitter.work
    search.grow(1.0, 14)
    assert search.fitter.work == before


def test_precise_rows_and_more_rows_get_more_work(bench):
    def budget(noise, rows):
        return begun(bench({"a": a[:rows]}, (a + noise * NOISE)[:rows]))._budget(1.0)

    assert budget(0.3, 40) < budget(0.3, 120) < budget(0.001, 120)


def test_what_looks_like_a_law_gets_less_patience(bench):
    def patience(y):
        many = np.random.default_rng(1).uniform(0.5, 3, 300)
        return begun(bench({"a": many}, y(many) + 0.001 * np.resize(NOISE, 300)))._patience()

    assert patience(lambda x: x**2) < patience(lambda x: 2 + x) < patience(lambda x: x**1.37)


def test_an_empirical_fit_in_many_inputs_is_built_upon(bench):
    X = np.random.default_rng(1).normal(size=(120, 8))
    assert CLIMB in begun(bench({f"x{k}": x for k, x in enumerate(X.T)}, X.sum(axis=1) + 0.5 * NOISE))._styles()
    assert CLIMB not in begun(bench({"a": a, "b": b, "c": c}, a + b + c + 0.5 * NOISE))._styles()


@pytest.mark.parametrize(("exponent", "coefficient", "is_near"), [(2.1, 1.2, True), (2.5, 1, False), (2, 2, False)])
def test_the_priors_stay_where_the_fit_would_run_off_without_them(bench, exponent, coefficient, is_near):
    table = bench({"a": a}, a)
    plain = sum_of(table, term(table, exponent, coefficient=coefficient))
    assert discovery._is_near(plain, sum_of(table, term(table, 2))) == is_near


def trials(table, wiring, covariance):
    simplifier = Simplifier(table.features, table.fitter, table.sample)
    return [each for each in simplifier._simpler(Simplified(wiring, 0.0, 0.0, covariance, 0.0, 1.0)) if each]


def test_an_exponent_that_is_as_good_as_round_is_tried_whatever_its_error(bench):
    table = bench({"a": a}, a**2)
    wiring = sum_of(table, term(table, 2.0001, fitted=True))
    assert [each.table[0, 0] for each in trials(table, wiring, 1e-20 * np.eye(2))] == [2]


def test_all_the_negligible_terms_are_tried_without_at_once(bench):
    table = bench({"a": a}, a**2)
    wiring = sum_of(table, term(table, 2), *(term(table, power, coefficient=1e-3) for power in (1, 3, 4)))
    assert min(map(size, trials(table, wiring, 1e-4 * np.eye(4)))) == 1


def test_the_functions_like_the_best_one_are_tried_before_it_is_weighed(bench, monkeypatch):
    table = bench({"a": a}, np.tanh(a) + 0.002 * NOISE)
    mimic = function_of(table, ATAN, term(table, 1))
    monkeypatch.setattr(discovery, "_grow", lambda search, _: search._admit([mimic], SQUARED))
    found = discovery.discover(table.data, np.arange(120), discovery.Scope([0]), EITHER_ERROR, rng, Watch())
    assert kinds(min(found.finalists, key=lambda each: each.length).wiring) == [TANH]
