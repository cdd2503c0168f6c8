"""Product-unit networks as estimators: what they learn is a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punn.data.checks import checked_precisions, precisions_of
from punn.errors import InputError
from punn.estimators.base import Classifier, Estimator, Regressor
from punn.formula.printing import PythonPrinter
from punn.kernels.blocks import Array
from punn.model.law import Parameter
from punn.model.predicting import intervals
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


class ProductUnitRegressor(Regressor, _Formulas):
    """Finds a formula for a table, or fits a form that you know.

    Args:
        n_units: "auto", or the number of product units in a plain sum of power laws.
        form: such as "E + A*N^a + B*D^b". Columns are inputs, other names are fitted, numbers are fixed.
            Or a named curve, such as "hill", of the one column of numbers.
        loss: "auto" chooses absolute or relative error and resists outliers. Or "squared", "log", "huber",
            "log-huber".
        trainer: "auto" grows the formula with Levenberg-Marquardt. Any other searches the exponents of a
            plain sum from random starts.
        huber_delta: where Huber's loss turns linear. By default it follows the noise.
        bounds: for a form, {"a": (low, high)}, with None for no bound.
        start: for a form, a guess at some parameters, such as {"k": 0.1}. It is tried beside punn's own starts.
        candidate: take the formula in `candidates_` with this many terms, in place of the chosen one.
        deep: allow ratios, roots and functions. False keeps to power laws.
        functions: those that the search may use, such as ["exp", "log"]. By default, all.
        units: {"speed": "m/s", ...} for every column and the target, to keep the formula dimensionally sound.
        effort: multiplies the work of the search.
        holdout: the share of rows that take no part in choosing the formula, and score it. "auto" is 0.15, or up
            to 200 rows cross-validation of the whole fit.
        time_limit: seconds, after which the best formula so far is kept.
        n_jobs: threads. They do not change the result.
        random_state: the seed. None is the same as 0.

    Attributes:
        formula_, parameters_, candidates_, outliers_, scores_, warnings_, loss_curve_, stop_reason_, model_.
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        form: str | None = None,
        loss: str = "auto",
        trainer: str | Trainer = "auto",
        *,
        huber_delta: float | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        start: Mapping[str, float] | None = None,
        candidate: int | None = None,
        deep: bool = True,
        functions: Sequence[str] | None = None,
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
        self.units = units
        self.effort = effort
        self.holdout = holdout
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, sigma: ArrayLike | None = None) -> Self:
        """`sigma` gives each row's error bar, in the target's units, in place of `sample_weight`."""
        self._fit(X, y, _weights(sample_weight, sigma), error_bars=sigma is not None)
        return self

    def predict_interval(
        self, X: Any, level: float = 0.95, sample_weight: ArrayLike | None = None, sigma: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """(low, high), each shaped like `predict`, that hold a new measurement with this probability.

        After a weighted fit, give the new rows' weights or error bars. Without them each has the median weight.
        """
        matrix, outputs = self._outputs(X)
        given = _weights(sample_weight, sigma)
        weights = None if given is None else checked_precisions(given, len(matrix))
        low, high = intervals(self.model_, matrix, outputs, level, weights, error_bars=sigma is not None)
        return self._shaped(low), self._shaped(high)

    @property
    def candidates_(self) -> pd.DataFrame:
        """The best formula of each size, with its validation error. A form has none."""
        frame = self._by_output([[each.facts for each in law.candidates] for law in self.fitted().laws], "terms")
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
