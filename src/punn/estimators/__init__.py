"""scikit-learn estimators: thin fronts over `punn.fitting.fit`."""

from punn.data.files import PathLike
from punn.errors import InputError
from punn.estimators.base import Estimator
from punn.estimators.mlp import MLPClassifier, MLPRegressor
from punn.estimators.product import ProductUnitClassifier, ProductUnitRegressor
from punn.model.storage import read_model, write_model

__all__ = ["MLPClassifier", "MLPRegressor", "ProductUnitClassifier", "ProductUnitRegressor", "load", "save"]


def save(model: Estimator, path: PathLike) -> None:
    """Write a fitted estimator as JSON. The file is replaced whole or not at all."""
    if not isinstance(model, Estimator):
        raise InputError(f"Only punn's own estimators can be saved, and this is a {type(model).__name__}.")
    write_model(model.fitted(), path)


def load(path: PathLike) -> Estimator:
    """Read a model file, from `save` or from `punn fit --out`, as a fitted estimator."""
    model = read_model(path)
    kinds = (MLPRegressor, MLPClassifier) if model.network else (ProductUnitRegressor, ProductUnitClassifier)
    return kinds[bool(model.classes)].from_model(model)
