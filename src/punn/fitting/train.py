"""`punn.train`: any trainer on any network."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from punn.data import checks
from punn.errors import InputError
from punn.kernels.blocks import Array
from punn.kernels.threads import thread_count
from punn.networks import Network, SumNetwork
from punn.trainers import Auto, Trainer, resolve
from punn.training.loop import Budget, Loop, Result, Validation
from punn.training.losses import SQUARED, Loss
from punn.training.objective import NetworkObjective
from punn.training.runs import Runs

Rows = tuple[ArrayLike, ArrayLike]

DEFAULT_EPOCHS = 1000


def train(
    network: Network,
    X: ArrayLike,
    y: ArrayLike,
    trainer: str | Trainer = "auto",
    *,
    epochs: int | None = None,
    evaluations: int | None = None,
    time_limit: float | None = None,
    goal: float = 0.0,
    runs: int | Sequence[int] = 1,
    seed: int | None = 0,
    n_jobs: int | None = 1,
    start: ArrayLike | None = None,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    solve_outputs: bool | None = None,
    validation: Rows | None = None,
    patience: float = 6,
    test: Rows | None = None,
    loss: str | Loss = "squared",
    loss_scale: float = 1.0,
    sample_weight: ArrayLike | None = None,
) -> list[Result]:
    """Train `network` from several random starts, and return a result per run.

    Args:
        trainer: a name such as "lm" or "pso+leapfrog", or a trainer object.
        epochs, evaluations: the budget of each run. With no budget at all, 1000 epochs.
        time_limit: seconds for the whole call.
        goal: a run stops once its loss is this low.
        runs: how many, or their numbers. Run k depends on `seed` and k alone, and starts from the same
            weights for every trainer.
        start: starting weights, one vector or one per run, in place of random ones.
        bounds: (low, high) for the weights, as numbers or vectors.
        solve_outputs: search the hidden weights alone, with the output weights set by least squares.
            By default only "auto" does so, on product networks.
        validation: (X, y). A run stops after `patience` epochs above its best loss on these rows, and
            returns the weights of that best.
        test: (X, y), only scored, into `Result.test_history`.
        loss: "squared" (the MSE), "log", "huber", "log-huber", "cross-entropy" or a `Loss`.
        loss_scale: multiplies the loss; 0.5 gives the MSE/2 that some papers descend.

    Ctrl-C returns the best weights so far, with the stop reason "interrupted".
    """
    rule, cost = resolve(trainer), Loss.named(loss) if isinstance(loss, str) else loss
    numbers = list(runs if isinstance(runs, Sequence) else range(checks.whole_number("runs", runs)))
    checks.whole_number("The number of runs", len(numbers))
    if seed is not None:
        checks.whole_number("seed", seed, least=0)
    if solve_outputs is None:
        free = bounds is None and cost == SQUARED
        solve_outputs = isinstance(rule, Auto) and free and not isinstance(network, SumNetwork)
    elif solve_outputs and bounds is not None:
        raise InputError("Output weights that are solved for cannot be bounded. Drop solve_outputs or bounds.")
    scale = checks.positive_number("loss_scale", loss_scale)
    objective_on = partial(NetworkObjective, network, loss=cost, scale=scale, threads=thread_count(n_jobs))
    inputs, targets = _checked(network, (X, y))
    precisions = checks.checked_precisions(sample_weight, len(inputs))
    objective = objective_on(inputs, targets, precisions=precisions, solve_outputs=solve_outputs)
    batch = Runs(
        objective, len(numbers), seed, numbers, None if bounds is None else _checked_bounds(bounds, network.size)
    )
    weights = batch.draw(1)[:, 0]
    if start is not None:
        given = checks.finite_matrix("start", np.atleast_2d(start), network.size)
        if len(given) not in (1, len(numbers)):
            raise InputError(f"start has {len(given)} weight vectors for {len(numbers)} runs.")
        weights[...] = given
    loop = Loop(
        batch,
        checked_budget(epochs, evaluations, time_limit, goal),
        validation and Validation(objective_on(*_checked(network, validation)), batch, patience),
        test and objective_on(*_checked(network, test)).losses,
    )
    with suppress(KeyboardInterrupt):
        loop.run(rule, weights if batch.bounds is None else np.clip(weights, *batch.bounds))
    return loop.results()


def checked_budget(epochs: int | None, evaluations: int | None, seconds: float | None, goal: float) -> Budget:
    if epochs is evaluations is seconds is None:
        epochs = DEFAULT_EPOCHS
    return Budget(
        np.inf if epochs is None else checks.whole_number("epochs", epochs, least=0),
        np.inf if evaluations is None else checks.whole_number("evaluations", evaluations),
        np.inf if seconds is None else checks.positive_number("The time limit", seconds),
        goal,
    )


def _checked(network: Network, rows: Rows) -> tuple[Array, Array]:
    X = checks.finite_matrix("X", rows[0], network.inputs)
    return X, checks.finite_matrix("y", rows[1], network.outputs, len(X))


def _checked_bounds(bounds: tuple[ArrayLike, ArrayLike], size: int) -> tuple[Array, Array]:
    try:
        low, high = (np.broadcast_to(np.asarray(end, dtype=float), size) for end in bounds)
    except ValueError:
        raise InputError(f"bounds must be (low, high), each a number or {size} numbers.") from None
    if not (low <= high).all():
        raise InputError("Each lower bound must be at or below its upper bound.")
    return low, high
