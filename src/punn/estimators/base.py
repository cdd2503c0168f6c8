"""What the four estimators share."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from punn.arrays import Array
from punn.columns import names_of
from punn.dataset import RowNames, dataset_of, matched
from punn.errors import FitWarning, InputError, RangeWarning
from punn.files import PathLike, write_atomically
from punn.fitting import Settings, fit
from punn.model import Model
from punn.threads import thread_count
from punn.trainers import NAMES


class Estimator(BaseEstimator):
    _network: str
    n_jobs: int | None

    def fitted(self) -> Model:
        """The model that `fit` learnt."""
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")
        return self.model_

    @classmethod
    def from_model(cls, model: Model) -> Self:
        settings = {"random_state" if name == "seed" else name: value for name, value in model.settings.items()}
        if not all(name in NAMES or name.startswith("train") for name in str(settings.get("trainer")).split("+")):
            settings.pop("trainer", None)  # an object, of which the file has only a description
        estimator = cls(**{name: value for name, value in settings.items() if name in cls._get_param_names()})
        estimator.model_, names = model, names_of(model.columns)
        estimator.n_features_in_, estimator._input_names = len(names), names
        if names != _default_names(len(names)):
            estimator.feature_names_in_ = np.array(names, object)
        return estimator

    def _fit(self, X: Any, targets: pd.DataFrame, weights: ArrayLike | None, **kind: bool) -> Self:
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, skip_check_array=True)
        else:
            X = pd.DataFrame(validate_data(self, X, dtype=np.float64), copy=False)
        X = X.set_axis(list(getattr(self, "feature_names_in_", _default_names(X.shape[1]))), axis=1)
        check_consistent_length(X, targets)
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31) if seed else 0)
        settings = Settings(network=self._network, seed=seed, **options)
        model = fit(dataset_of(X, targets.set_axis(X.index), weights, **kind), settings)
        self.model_: Model = model
        self._input_names = list(X.columns)
        for text in model.warnings:
            warnings.warn(text, FitWarning, stacklevel=3)
        return self

    def _matrix(self, X: Any) -> tuple[Array, RowNames, list[str]]:
        """A DataFrame is matched by name if the fit had names. Anything else goes by position."""
        model = self.fitted()
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and len(X) > 0
        if plain and X.shape[1] == self.n_features_in_ == len(model.columns) and not model.has_categories:
            return X if model.used else check_array(X), RowNames(None), []  # a model checks what it reads
        if not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(
                check_array(
                    X,
                    dtype=None if model.has_categories or self.n_features_in_ > len(model.columns) else np.float64,
                    ensure_all_finite=not model.has_categories,
                )
            )
        if not (hasattr(self, "feature_names_in_") and any(isinstance(name, str) for name in X.columns)):
            if X.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            X = X.set_axis(self._input_names, axis=1)
        matrix, notices = matched(X, model.columns, model.used)
        return matrix, RowNames.of(X), notices

    def _outputs(self, X: Any) -> tuple[Array, Array]:
        matrix, rows, notices = self._matrix(X)
        threads = thread_count(self.n_jobs) if len(matrix) > 1000 else 1
        outputs, doubts = self.model_.checked_outputs(matrix, rows, threads, refuse_missing=not notices)
        for text in notices + doubts:
            warnings.warn(text, RangeWarning, stacklevel=3)
        return matrix, outputs

    @property
    def scores_(self) -> dict[str, Any]:
        """Scores on all rows, and with `held_out_` in front on rows that took no part in choosing the model."""
        return self.fitted().flat_scores

    @property
    def warnings_(self) -> list[str]:
        return list(self.fitted().warnings)

    @property
    def loss_curve_(self) -> list[float]:
        """The training loss as the fit went on: the mean squared error, or for classes the cross-entropy."""
        return [loss for _, loss in self.fitted().history]

    @property
    def stop_reason_(self) -> str:
        return self.fitted().stop_reason

    def summary(self) -> str:
        """What `punn fit` prints."""
        from punn.report.terminal import summary

        return summary(self.fitted())

    def export(self, to: str, path: PathLike | None = None) -> str | bytes:
        """The model in another language: "python", "c", "excel", "latex", "matlab" or "onnx"."""
        from punn.export import export

        content = export(self.fitted(), to, path)
        if path is not None:
            write_atomically(path, content)
        return content

    def report(self, X: Any, y: ArrayLike, path: PathLike | None = None) -> str:
        """One self-contained HTML page about the fit, drawn from these rows."""
        from punn.report.page import page

        html = page(self._evidence(X, y))
        if path is not None:
            write_atomically(path, html)
        return html

    def plot(self, kind: str, X: Any = None, y: ArrayLike | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw one of the report's plots on Matplotlib axes, and return them.

        `kind` is "predicted", "residuals", "effect" (with `column=`) or "confusion", which need X and y,
        or "sizes" or "learning". With several targets, `output=` picks one by its position.
        """
        from punn.report.plots import plot

        return plot(kind, self._evidence(X, y), ax, **options)

    def _evidence(self, X: Any, y: ArrayLike | None) -> Any:
        from punn.report.evidence import Evidence

        matrix, rows, _ = (None, RowNames(None), []) if X is None else self._matrix(X)
        return Evidence.of(self.fitted(), matrix, y, rows.labels)


def _default_names(count: int) -> list[str]:
    return [f"x{k}" for k in range(count)]


def _target_frame(y: Any, values: Any) -> pd.DataFrame:
    frame = pd.DataFrame(values)
    given = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    default = ["y"] if frame.shape[1] == 1 else [f"y{k}" for k in range(frame.shape[1])]
    return frame.set_axis(given if all(isinstance(name, str) for name in given) else default, axis=1)


def _require_target(estimator: Estimator, y: Any) -> None:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`y` may have several columns. A row's weight is its precision, 1 / variance, up to a common factor."""
        return self._fit_targets(X, y, sample_weight)

    def _fit_targets(self, X: Any, y: ArrayLike, weights: ArrayLike | None, error_bars: bool = False) -> Self:
        _require_target(self, y)
        values = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        self._fit(X, _target_frame(y, values), weights, error_bars=error_bars)
        self._column_target = values.ndim == 2
        return self

    def predict(self, X: Any) -> Array:
        """Warns about rows outside the training range. Where the model is undefined, the result is NaN."""
        return self._shaped(self._outputs(X)[1])

    def _shaped(self, outputs: Array) -> Array:
        return outputs if outputs.shape[1] > 1 or vars(self).get("_column_target") else outputs[:, 0]


class Classifier(ClassifierMixin, Estimator):
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        _require_target(self, y)
        labels = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
        check_classification_targets(labels)
        self._fit(X, _target_frame(y, labels), sample_weight, classify=True)
        self.classes_ = np.array(self.model_.classes, labels.dtype)
        return self

    @classmethod
    def from_model(cls, model: Model) -> Self:
        estimator = super().from_model(model)
        estimator.classes_ = np.array(model.classes)
        return estimator

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second of two classes, or a score per class."""
        outputs = self._outputs(X)[1]
        if np.isnan(outputs).any():
            raise InputError(f"Row {np.isnan(outputs).any(axis=1).argmax()} cannot be classified; see the warning.")
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict_proba(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.model_.probabilities(scores.reshape(len(scores), -1))

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
