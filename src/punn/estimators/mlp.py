"""Ordinary feed-forward networks as estimators."""

from collections.abc import Sequence
from typing import Any

from punn.estimators.base import Classifier, Estimator, Regressor
from punn.trainers import Trainer


class _MLP(Estimator):
    _network = "mlp"

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int | str = "auto",
        activation: str = "tanh",
        trainer: str | Trainer = "auto",
        *,
        epochs: int | None = None,
        goal: float = 0.0,
        effort: float = 1.0,
        holdout: float | str = "auto",
        time_limit: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.trainer = trainer
        self.epochs = epochs
        self.goal = goal
        self.effort = effort
        self.holdout = holdout
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state


class MLPRegressor(Regressor, _MLP):
    """A small neural network for raw, unscaled columns.

    Args:
        hidden_layer_sizes: units per hidden layer. "auto" chooses a size and averages several networks.
        activation: "tanh", "logistic" or "linear".
        trainer: "auto" regularises. Any other name (MATLAB's too) or trainer object makes one run that a
            share of the rows stops early.
        epochs: the budget of each network.
        goal: a training mean squared error, in the target's units, at which to stop.
        effort: multiplies the work.
        holdout: the share of rows that only score the model until its last refit.
        time_limit: seconds, after which the best model so far is kept.
        n_jobs: threads. They do not change the result.
        random_state: the seed. None is the same as 0.

    Attributes:
        scores_, warnings_, loss_curve_, stop_reason_, model_.
    """


class MLPClassifier(Classifier, _MLP):
    """A small neural network for classes, with its weight decay chosen by cross-validation.

    It takes the arguments of `MLPRegressor`. The `goal` is a cross-entropy.
    """
