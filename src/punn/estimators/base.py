"""What the four estimators share."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_consistent_length, check_random_state

from punn.data.dataset import as_pandas, dataset_of
from punn.data.files import PathLike, write_atomically
from punn.errors import FitWarning, InputError, RangeWarning
from punn.estimators.arguments import (
    labelled_rows,
    model_inputs,
    named_for,
    named_inputs,
    named_targets,
    named_trials,
    target_values,
)
from punn.fitting.fit import fit
from punn.fitting.settings import Settings
from punn.formula.curves import groups_in
from punn.formula.evaluation import Columns
from punn.kernels.blocks import Array
from punn.kernels.threads import thread_count
from punn.model.model import Model, Signature
from punn.model.predicting import checked_outputs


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
        if "(" in str(settings.get("trainer")) or "<" in str(settings.get("trainer")):
            del settings["trainer"]  # an object, of which the file has only a description
        estimator = cls(**{name: value for name, value in settings.items() if name in cls._get_param_names()})
        estimator.model_, estimator.n_features_in_ = model, len(model.signature.inputs)
        if model.signature.named:
            estimator.feature_names_in_ = np.array(model.signature.inputs, object)
        return estimator

    def _fit(
        self,
        X: Any,
        y: Any,
        weights: ArrayLike | None,
        *,
        classify: bool = False,
        error_bars: bool = False,
        groups: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        input_bars: Mapping[str, ArrayLike] | None = None,
    ) -> Array:
        """Returns the checked target."""
        self.__dict__.pop("model_", None)  # a failed fit must not leave the old model with the new columns
        y = as_pandas(y)
        values, inputs = target_values(self, y, classify=classify), named_inputs(self, X)
        check_consistent_length(inputs, values)
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31) if seed else 0)
        settings = Settings(network=self._network, seed=seed, **options)
        if by_level := groups_in(settings.forms, list(inputs.columns)):
            inputs = inputs.astype(dict.fromkeys(by_level, "category"))
        data = dataset_of(
            inputs,
            named_targets(y, values),
            weights,
            classify=classify,
            error_bars=error_bars,
            groups=groups,
            trials=None if trials is None else named_trials(trials, len(inputs)),
            input_bars=input_bars,
        )
        signature = Signature(tuple(inputs.columns), hasattr(self, "feature_names_in_"), values.ndim == 2, data.width)
        self.model_: Model = fit(data, settings, signature=signature)
        for text in self.model_.warnings:
            warnings.warn(text, FitWarning, stacklevel=3)
        return values

    def _outputs(self, X: Any) -> tuple[Columns, Array]:
        columns, rows, notices = model_inputs(self, self.fitted(), X)
        threads = thread_count(self.n_jobs) if len(columns[0]) > 1000 else 1
        outputs, doubts = checked_outputs(self.model_, columns, rows, threads, refuse_missing=not notices)
        for text in notices + doubts:
            warnings.warn(text, RangeWarning, stacklevel=3)
        return columns, outputs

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

    def export(self, to: str, path: PathLike | None = None, X: Any = None) -> str | bytes:
        """The model in another language: "python", "c", "excel", "latex", "matlab" or "onnx".

        "xlsx" is a workbook with live formulas beside the rows of `X`.
        """
        from punn.export import export

        content = export(self.fitted(), to, path, None if X is None else named_for(self, self.fitted(), X))
        if path is not None:
            write_atomically(path, content)
        return content

    def report(self, X: Any, y: ArrayLike, path: PathLike | None = None, sigma: ArrayLike | None = None) -> str:
        """One self-contained HTML page about the fit, drawn from these rows."""
        from punn.report.page import page

        html = page(self.fitted(), labelled_rows(self, self.fitted(), X, y, sigma))
        if path is not None:
            write_atomically(path, html)
        return html

    def plot(self, kind: str, X: Any = None, y: ArrayLike | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw one of the report's plots on Matplotlib axes, and return them.

        `kind` is "fit" (with `sigma=`), "predicted", "residuals", "effect" (with `column=`) or "confusion", which
        need X and y, or "sizes" or "learning". With several targets, `output=` picks one by its position.
        """
        from punn.report.plots import plot

        sigma = options.pop("sigma", None)
        rows = None if X is None or y is None else labelled_rows(self, self.fitted(), X, y, sigma)
        return plot(kind, self.fitted(), rows, ax, **options)


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """`y` may have several columns. A row's weight is its precision, 1 / variance, up to a common factor.

        Rows with the same label in `groups`, such as a subject or a batch, are validated together.
        """
        self._fit(X, y, sample_weight, groups=groups)
        return self

    def predict(self, X: Any) -> Array:
        """Warns about rows outside the training range. Where the model is undefined, the result is NaN."""
        return self._shaped(self._outputs(X)[1])

    def _shaped(self, outputs: Array) -> Array:
        return outputs if outputs.shape[1] > 1 or self.model_.signature.column_target else outputs[:, 0]


class Classifier(ClassifierMixin, Estimator):
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        labels = self._fit(X, y, sample_weight, classify=True, groups=groups)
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
