"""Small neural networks, trained properly. A trained product-unit network is a formula."""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would delay the command line's handling of Ctrl-C
if TYPE_CHECKING:
    from typing import Any

    from punn import trainers
    from punn.data.tables import read_table
    from punn.errors import FitWarning, InputError
    from punn.estimators import MLPClassifier, MLPRegressor, ProductUnitClassifier, ProductUnitRegressor, load, save
    from punn.experiments.compare import compare
    from punn.fitting.train import train
    from punn.networks import DeepProductNetwork, ProductNetwork, SumNetwork
    from punn.training.losses import Loss

__version__ = "0.3.0"

__all__ = [
    "DeepProductNetwork",
    "FitWarning",
    "InputError",
    "Loss",
    "MLPClassifier",
    "MLPRegressor",
    "ProductNetwork",
    "ProductUnitClassifier",
    "ProductUnitRegressor",
    "SumNetwork",
    "compare",
    "load",
    "read_table",
    "save",
    "train",
    "trainers",
]

# Names load on first use, since Numba, pandas and scikit-learn each take a while to import.
_HOMES = {
    "data.tables": ("read_table",),
    "errors": ("FitWarning", "InputError"),
    "estimators": ("MLPClassifier", "MLPRegressor", "ProductUnitClassifier", "ProductUnitRegressor", "load", "save"),
    "experiments.compare": ("compare",),
    "fitting.train": ("train",),
    "networks": ("DeepProductNetwork", "ProductNetwork", "SumNetwork"),
    "training.losses": ("Loss",),
}


def __getattr__(name: str) -> "Any":
    if name == "trainers":
        return import_module("punn.trainers")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"punn.{module}"), name)
    raise AttributeError(f"module 'punn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
