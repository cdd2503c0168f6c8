"""Product-unit networks as estimators: what they learn is a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punn.data.checks import checked_precisions, for_each_row, precisions_of
from punn.data.dataset import as_pandas
from punn.errors import InputError
from punn.estimators.base import Classifier, Estimator, Regressor
from punn.formula.parsing import parse_quantity
from punn.formula.printing import PythonPrinter
from punn.kernels.blocks import Array
from punn.model.bands import Weights, intervals
from punn.model.law import Parameter
from punn.model.predicting import matched
from punn.model.solving import place_to_solve, solve
from punn.model.uncertainty import derived
from punn.trainers import Trainer


class _Formulas(Estimator):
    _network = "product"

    @property
    def formula_(self) -> str:
        """The short formula. With several outputs, a line `name = formula` for each."""
        model = self.fitted()
        texts = [PythonPrinter()(law.short) for law in model.laws]
        return texts[0] if len(texts) == 1 else "\n".join(map("{} = {}".format, model.output_names, texts))

    @property
    def parameters_(self) -> pd.DataFrame:
        """By name: value, std_error, low and high (95%), the estimate behind a rounded exponent, and its role."""
        return self._table([law.parameters for law in self.fitted().laws])

    def _table(self, parameters: list[tuple[Parameter, ...]]) -> pd.DataFrame:
        records = [
            [asdict(each) | dict(zip(("low", "high"), each.interval, strict=True)) for each in own]
            for own in parameters
        ]
        numbers = ["value", "std_error", "low", "high", "estimate"]
        if any(each.least_squares is not None for own in parameters for each in own):
            numbers += ["least_squares", "least_squares_error"]
        frame = self._by_output(records, "name").reindex(columns=[*numbers, "rounded", "role"])
        return frame.astype(dict.fromkeys(numbers, float))

    def _by_output(self, records: list[list[dict[str, Any]]], index: str) -> pd.DataFrame:
        frames = [
            pd.DataFrame(each).set_index(index, drop=index == "name") if each else pd.DataFrame() for each in records
        ]
        return frames[0] if len(frames) == 1 else pd.concat(frames, keys=self.model_.output_names, names=["output"])

    def to_sympy(self) -> Any:
        """Every digit, with simple exponents as rationals. With several outputs, a list."""
        from punn.export.symbolic import to_sympy

        results = [to_sympy(law.full) for law in self.fitted().laws]
        return results[0] if len(results) == 1 else results

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows as its formula."""
        if "model_" not in vars(self):
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": self.formula_, "text/latex": self._repr_latex_() or ""}

    def _repr_latex_(self) -> str | None:
        return f"$${self.export('latex')!s}$$" if "model_" in vars(self) else None


def _weights(sample_weight: ArrayLike | None, sigma: ArrayLike | None) -> ArrayLike | None:
    if sigma is not None and sample_weight is not None:
        raise InputError("Give sample_weight or sigma, not both.")
    return sample_weight if sigma is None else precisions_of(sigma)


def _of_new_rows(sample_weight: ArrayLike | None, sigma: ArrayLike | None, rows: int) -> Weights | None:
    given = _weights(*(None if each is None else for_each_row(each, rows) for each in (sample_weight, sigma)))
    return None if given is None else Weights(checked_precisions(given, rows), sigma is not None)


class ProductUnitRegressor(Regressor, _Formulas):
    """Finds a formula for a table, or fits a form that you know.

    Args:
        n_units: "auto", or the number of product units in a plain sum of power laws.
        form: such as "E + A*N^a + B*D^b". Columns are inputs, other names are fitted, numbers are fixed.
            Or a named curve, such as "hill", of the one column of numbers. V[state] is a V for each level of state.
            Several forms are compared, and the best is kept.
        loss: "auto" chooses absolute or relative error and resists outliers. Or "squared", "log", "huber",
            "log-huber", "poisson" for counts or "binomial" for shares. Only "auto" and those two widen the
            intervals for uneven scatter and drift.
        trainer: "auto" grows the formula with Levenberg-Marquardt. Any other searches the exponents of a
            plain sum from random starts.
        huber_delta: where Huber's loss turns linear. By default it follows the noise.
        bounds: for a form, {"a": (low, high)}, with None for no bound.
        start: for a form, a guess at some parameters, such as {"k": 0.1}. It is tried beside punn's own starts.
        candidate: take the formula in `candidates_` with this many terms, in place of the chosen one.
        deep: allow ratios, roots and functions. False keeps to power laws.
        functions: those that the search may use, such as ["exp", "log"]. By default, all.
        monotone: {"dose": 1} if the target rises with dose, and -1 if it falls.
        target_range: (low, high) that the target stays within, with None for no limit.
        absolute_sigma: the error bars' size is known, and not only their ratios.
        units: {"speed": "m/s", ...} for every column and the target, to keep the formula dimensionally sound.
        effort: multiplies the work of the search.
        holdout: the share of rows that take no part in choosing the formula, and score it. "auto" is 0.15, or up
            to 200 rows cross-validation of the whole fit.
        time_limit: seconds, after which the best formula so far is kept.
        n_jobs: cores, of which all but one are used through helper processes. They do not change the result.
        random_state: the seed. None is the same as 0.

    Attributes:
        formula_, parameters_, covariance_, derived_, rivals_, candidates_, outliers_, scores_, warnings_,
        loss_curve_, stop_reason_, model_.
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        form: str | Sequence[str] | None = None,
        loss: str = "auto",
        trainer: str | Trainer = "auto",
        *,
        huber_delta: float | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        start: Mapping[str, float] | None = None,
        candidate: int | None = None,
        deep: bool = True,
        functions: Sequence[str] | None = None,
        monotone: Mapping[str, int] | None = None,
        target_range: tuple[float | None, float | None] | None = None,
        absolute_sigma: bool = False,
        units: Mapping[str, str] | None = None,
        effort: float = 1.0,
        holdout: float | str = "auto",
        time_limit: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_units = n_units
        self.form = form
        self.loss = loss
        self.trainer = trainer
        self.huber_delta = huber_delta
        self.bounds = bounds
        self.start = start
        self.candidate = candidate
        self.deep = deep
        self.functions = functions
        self.monotone = monotone
        self.target_range = target_range
        self.absolute_sigma = absolute_sigma
        self.units = units
        self.effort = effort
        self.holdout = holdout
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        input_sigma: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """`sigma` gives each row's error bar, in the target's units, in place of `sample_weight`.

        Rows with the same label in `groups`, such as a subject or a batch, are validated together, and the intervals
        allow for their being alike. With `trials`, `y` counts successes, and the formula is their share.
        `input_sigma` gives the error bars of inputs by name. For bars and trials, one number stands for all rows.
        """
        if not isinstance(input_sigma, Mapping | None):
            raise InputError('input_sigma names the inputs that have error bars, as in {"x": bars}.')
        if isinstance(sigma, Real):
            sigma = for_each_row(sigma, len(np.asarray(y)))
        weights = _weights(sample_weight, sigma)
        self._fit(X, y, weights, error_bars=sigma is not None, groups=groups, trials=trials, input_bars=input_sigma)
        return self

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R². After a fit with trials, `y` holds shares."""
        self.fitted().require_shares(np.asarray(y, float))
        return float(super().score(X, y, sample_weight))

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        sample_weight: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        kind: str = "measurement",
    ) -> tuple[Array, Array]:
        """(low, high), each shaped like `predict`, that hold a new "measurement", or the true "curve".

        Give the new rows' weights, error bars, or as weights their trials. Without them, each has the scatter
        that the fit expects there.
        """
        columns, outputs = self._outputs(X)
        weights = _of_new_rows(sample_weight, sigma, len(outputs))
        low, high = intervals(self.model_, columns, outputs, level, weights, kind)
        return self._shaped(low), self._shaped(high)

    def solve(
        self,
        y: ArrayLike,
        column: str,
        X: Any = None,
        level: float = 0.95,
        sigma: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """For each reading in `y`, the value of `column` that gives it: value, low, high and a remark.

        `X` has the other inputs by name, in one row or a row for each. With no single solution the value is NaN.
        `sigma` or `sample_weight` is that of the readings, as in `predict_interval`.
        """
        model, readings = self.fitted(), pd.Series(y if np.ndim(y) else [y], dtype=float)
        place_to_solve(model, column)
        others = (
            pd.DataFrame(index=[0])
            if X is None
            else pd.DataFrame([X] if isinstance(X, Mapping) and not any(map(np.ndim, X.values())) else as_pandas(X))
        )
        if len(others) not in (1, len(readings)):
            raise InputError(f"X has {len(others):,} rows, but there are {len(readings):,} readings.")
        matrix, notices = matched(model, others.assign(**{column: 0.0}))
        for notice in notices:
            raise InputError(notice)
        matrix = np.broadcast_to(matrix, (len(readings), matrix.shape[1]))
        weights = _of_new_rows(sample_weight, sigma, len(readings))
        return pd.DataFrame(solve(model, matrix, readings.to_numpy(), column, level, weights)._asdict(), readings.index)

    def derive(self, quantity: str, output: int = 0) -> pd.Series:
        """A function of the parameters, such as "ln(2)/k": its value, std_error, and 95% interval from low to high."""
        law = self.fitted().laws[output]
        result = derived(law, *parse_quantity(quantity, list(law.values)))
        figures = [result.estimate if "undefined" in result.role else result.value, result.std_error, *result.interval]
        return pd.Series(figures, ["value", "std_error", "low", "high"], float, result.name)

    @property
    def covariance_(self) -> pd.DataFrame:
        """Of the parameters, by name. With several targets, a block for each."""
        frames = []
        for law in self.fitted().laws:
            root, names = np.array(law.covariance_root), list(law.values)
            root[[each.std_error is None for each in law.parameters]] = np.nan
            frames.append(pd.DataFrame(root @ root.T, names, names))
        return frames[0] if len(frames) == 1 else pd.concat(frames, keys=self.model_.output_names, names=["output"])

    @property
    def candidates_(self) -> pd.DataFrame:
        """The best formula of each size, with its validation error. Or rival forms, with rss, aic, aicc and bic."""
        laws = self.fitted().laws
        frame = self._by_output([law.alternatives for law in laws], "form" if laws[0].forms else "terms")
        return frame.rename_axis([*frame.index.names[:-1], None])

    @property
    def rivals_(self) -> pd.DataFrame:
        """The likeliest formulas of a search, with their weights. The lowest sum of misfit and price wins."""
        frame = self._by_output([[*map(asdict, law.rivals)] for law in self.fitted().laws], "formula")
        return frame.rename_axis([*frame.index.names[:-1], None])

    def with_candidate(self, terms: int) -> Self:
        """A fitted copy that uses the formula in `candidates_` with this many terms. Nothing is searched again."""
        return self.from_model(self.fitted().with_candidate(terms))

    @property
    def derived_(self) -> pd.DataFrame:
        """What people quote for a named curve, such as its half-life, in the columns of `parameters_`."""
        return self._table([law.derived for law in self.fitted().laws])

    @property
    def outliers_(self) -> Array:
        """The rows that the fit distrusts, by the index of X, worst first."""
        return np.array(self.fitted().distrusted)


class ProductUnitClassifier(Classifier, _Formulas):
    """Classifies with a formula for each class's score, or for two classes the log-odds of the second.

    Args:
        n_units: "auto" keeps linear scores unless product units validate clearly better. Or their number.
        trainer: any trainer, for the final networks.
        effort, holdout, time_limit, n_jobs, random_state: as for `ProductUnitRegressor`.

    Attributes:
        formula_, parameters_ (values only), classes_, scores_, warnings_, loss_curve_, stop_reason_, model_.
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        trainer: str | Trainer = "auto",
        *,
        effort: float = 1.0,
        holdout: float | str = "auto",
        time_limit: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_units = n_units
        self.trainer = trainer
        self.effort = effort
        self.holdout = holdout
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
