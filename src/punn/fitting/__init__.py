"""From a dataset to a finished model. The estimators and the command line both call `fit`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import msgspec
import numpy as np

from punn.arrays import Array
from punn.columns import names_of
from punn.dataset import Dataset
from punn.fitting.scoring import doubts, scores
from punn.fitting.settings import Settings
from punn.model import Model, Signature
from punn.runs import generator
from punn.watch import Watch

__all__ = ["Settings", "fit"]

_MOST_HELD_OUT, _FEW_ROWS = 20_000, 6


class Learner(Protocol):
    def choose(self, rows: Array) -> Model:
        """Make every choice, and fit, on these rows alone."""

    def refit(self) -> Model:
        """Fit the constants of what was chosen to all the rows."""


def fit(data: Dataset, settings: Settings, tell: Callable[[str], object] | None = None) -> Model:
    """Choose a model without the held-out rows, score it on them, and then let them refine its constants."""
    settings.check(classify=bool(data.classes))
    watch = Watch(settings.time_limit, tell)
    learner, held = _learner(data, settings, watch), _held_out(data, settings)
    first = learner.choose((~held).nonzero()[0])

    def finish() -> tuple[Model, dict[str, dict[str, Any]]]:
        held_scores = scores(first, data.take(held), "held_out_") if held.any() else {}
        model = learner.refit()
        return model, {name: held_scores.get(name, {}) | each for name, each in scores(model, data).items()}

    model, both = watch.insist(finish)
    warnings = [*data.notices, *model.warnings, *doubts(both, len(data.classes))]
    if len(data) < _FEW_ROWS and model.laws and settings.form is None:
        warnings.append(f"{len(data)} rows say little about a formula's form. If you know it, give it as a form.")
    if watch.outcome:
        cause = "The time limit ended" if watch.outcome == "time" else "An interruption ended"
        warnings.insert(0, f"{cause} the fit, so this model is unfinished: it is the best so far.")
    return replace(
        model,
        scores=both,
        warnings=tuple(dict.fromkeys(warnings)),
        stop_reason=str(watch.outcome or model.stop_reason),
        settings=_plain(settings),
        signature=Signature(tuple(names_of(data.columns)), width=data.width),
    )


def _plain(settings: Settings) -> dict[str, object]:
    plain = settings.changed()
    if not isinstance(settings.trainer, str):
        plain["trainer"] = repr(settings.trainer)
    return dict(msgspec.json.decode(msgspec.json.encode(plain, enc_hook=lambda array: array.tolist())))


def _learner(data: Dataset, settings: Settings, watch: Watch) -> Learner:
    if settings.network == "mlp":
        from punn.fitting.mlp import MLPLearner

        return MLPLearner(data, settings, watch)
    if data.classes:
        from punn.fitting.product_classes import ProductClassLearner

        return ProductClassLearner(data, settings, watch)
    from punn.fitting.laws import LawLearner

    return LawLearner(data, settings, watch)


def _held_out(data: Dataset, settings: Settings) -> Array:
    """Every so-manyth row in the order of the target, from a random start, so that they span its range."""
    rng, held = generator(settings.seed, 0), np.zeros(len(data), bool)
    count = min(round(settings.holdout * len(data)), _MOST_HELD_OUT) if len(data) >= _FEW_ROWS else 0
    if count:
        shuffled, key = rng.permutation(len(data)), data.Y.argmax(axis=1) if data.classes else data.Y[:, 0]
        ordered = shuffled[np.argsort(key[shuffled], kind="stable")]
        held[ordered[((np.arange(count) + rng.random()) * len(data) / count).astype(int)]] = True
    groups = [data.X[:, k] for k, c in enumerate(data.columns) if c.levels or (c.low, c.high) == (0, 1)]
    for values in [*groups, *([data.Y.argmax(axis=1)] if data.classes else [])]:
        if (values % 1 == 0).all():  # a level or a class must be seen to be learnt
            held &= np.isin(values, values[~held])
    return held
