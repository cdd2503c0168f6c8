"""From what scikit-learn's users pass as X and y to what a fit or a model takes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from punn.data.checks import checked_precisions, finite_matrix, for_each_row, precisions_of
from punn.data.dataset import Dataset, RowNames, as_pandas
from punn.errors import InputError
from punn.formula.evaluation import Columns
from punn.kernels.blocks import Array
from punn.model.model import Model
from punn.model.predicting import matched, matched_columns


def named_inputs(estimator: BaseEstimator, X: Any) -> pd.DataFrame:
    """Also sets the estimator's `n_features_in_` and `feature_names_in_`."""
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame):
        validate_data(estimator, X, skip_check_array=True)
    else:
        X = pd.DataFrame(validate_data(estimator, X, dtype=np.float64), copy=False)
    return X.set_axis(list(getattr(estimator, "feature_names_in_", [f"x{k}" for k in range(X.shape[1])])), axis=1)


def target_values(estimator: BaseEstimator, y: Any, *, classify: bool) -> Array:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    if not classify:
        return check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    y = y.to_numpy() if isinstance(y, pd.Series) and not y.hasnans else y  # keeps nullable labels whole
    labels = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
    check_classification_targets(labels)
    return labels


def named_targets(y: Any, values: Array) -> pd.DataFrame:
    frame = pd.DataFrame(values)
    given = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    default = ["y"] if frame.shape[1] == 1 else [f"y{k}" for k in range(frame.shape[1])]
    return frame.set_axis(given if all(isinstance(name, str) for name in given) else default, axis=1)


def named_trials(trials: Any, rows: int) -> pd.Series:
    totals = finite_matrix("trials", for_each_row(trials, rows), 1, rows)[:, 0]
    name = getattr(trials, "name", None) if np.ndim(trials) else f"{totals[0]:.0f}"
    return pd.Series(totals, name=name if isinstance(name, str) else "trials")


def model_inputs(estimator: BaseEstimator, model: Model, X: Any) -> tuple[Columns, RowNames, list[str]]:
    plain = type(X) is np.ndarray and X.dtype == np.float64 and X.shape[1:] == (len(model.columns),)
    if plain and len(X) and _all_numeric(model):
        return (X if model.used else check_array(X)).T, RowNames(None), []  # a model checks what it reads
    frame = named_for(estimator, model, X)
    columns, notices = matched_columns(model, frame)
    return columns, RowNames.of(frame), notices


def labelled_rows(estimator: BaseEstimator, model: Model, X: Any, y: Any, sigma: Any = None) -> Dataset:
    """Rows with their measured targets, as the model's columns and classes."""
    frame = named_for(estimator, model, X)
    matrix, rows = matched(model, frame, unused_too=True)[0], RowNames.of(frame)
    if model.classes:
        places = {label: place for place, label in enumerate(model.classes)}
        if strange := [label for label in np.ravel(y).tolist() if label not in places]:
            raise InputError(f"The model has no class {strange[0]!r}.")
        y = np.eye(len(places))[[places[label] for label in np.ravel(y).tolist()]]
    Y = finite_matrix("y", y, len(model.classes or model.targets), len(matrix))
    model.require_shares(Y)
    precisions = checked_precisions(None if sigma is None else precisions_of(sigma), len(Y))
    return Dataset(matrix, model.columns, Y, model.targets, model.classes, precisions, rows, (), sigma is not None)


def named_for(estimator: BaseEstimator, model: Model, X: Any) -> pd.DataFrame:
    """A table is matched by name if the fit had names. Anything else goes by position."""
    names, numeric, X = model.signature.inputs, _all_numeric(model), as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(check_array(X, dtype=np.float64 if numeric else None, ensure_all_finite=numeric))
    if model.signature.named and any(isinstance(name, str) for name in X.columns):
        return X
    if X.shape[1] != len(names):
        raise InputError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting {len(names)} features as input."
        )
    return X.set_axis(list(names), axis=1)


def _all_numeric(model: Model) -> bool:
    return len(model.signature.inputs) == len(model.columns) and not model.has_categories
