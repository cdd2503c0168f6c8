"""From a dataset to a finished model. The estimators and the command line both call `fit`."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.errors import InputError
from punn.fitting.learner import Learner
from punn.fitting.scoring import Scores, doubts, scores
from punn.fitting.settings import Settings
from punn.fitting.validation import FEWEST_ROWS, plan, pooled
from punn.model.model import Model, Signature
from punn.training.watch import Watch


def fit(
    data: Dataset, settings: Settings, tell: Callable[[str], object] | None = None, signature: Signature | None = None
) -> Model:
    """Choose a model, score it on rows that took no part in that, and then let every row refine its constants."""
    settings.check(classify=bool(data.classes))
    if (data.trials or data.input_bars is not None) and (settings.network == "mlp" or data.classes):
        raise InputError("--trials and --input-sigma apply only to a regression formula.")
    watch, learner = Watch(settings.time_limit, tell), _learner(data, settings)
    rows, held, folds = plan(data, settings)
    choice = learner(data, rows, settings, watch)

    def unseen_scores() -> Scores:
        if len(held):
            return scores(choice.model, data.take(held), "held_out_")
        if not folds or watch.outcome:
            return {}
        if choice.out_of_fold:
            outputs = choice.out_of_fold(folds)
        else:
            outputs = pooled(
                folds, [learner(data, own, settings, watch).model.outputs(data.X[others]) for own, others in folds]
            )
        each = scores(choice.model, data, "held_out_", outputs)
        return {} if watch.outcome else {name: own | {"held_out_folds": len(folds)} for name, own in each.items()}

    def finish() -> tuple[Model, Scores]:
        model, unseen = choice.on_all_rows(), unseen_scores()
        return model, {name: unseen.get(name, {}) | each for name, each in scores(model, data).items()}

    model, both = watch.finish_anyway(finish)
    warnings = [*data.notices, *model.warnings, *doubts(both, len(data.classes))]
    if len(data) < FEWEST_ROWS and model.laws and settings.form is None:
        warnings.append(f"{len(data)} rows say little about a formula's form. If you know it, give it as a form.")
    if watch.outcome:
        cause = "The time limit ended" if watch.outcome == "time" else "An interruption ended"
        warnings.insert(0, f"{cause} the fit, so this model is unfinished: it is the best so far.")
    model = replace(model, scores=both)
    signature = signature or Signature(tuple(names_of(data.columns)), width=data.width, target_unit=data.target_unit)
    return replace(
        choice.with_verdicts(model) if choice.with_verdicts else model,
        warnings=tuple(dict.fromkeys(warnings)),
        stop_reason=str(watch.outcome or model.stop_reason),
        settings=_plain(settings),
        signature=replace(signature, trials=data.trials),
    )


def _plain(settings: Settings) -> dict[str, object]:
    plain = settings.changed()
    if not isinstance(settings.trainer, str):
        plain["trainer"] = repr(settings.trainer)
    return dict(msgspec.json.decode(msgspec.json.encode(plain, enc_hook=lambda array: array.tolist())))


def _learner(data: Dataset, settings: Settings) -> Learner:
    """Each is imported when it is wanted, since loading all of them would slow a small fit."""
    if settings.network == "mlp":
        from punn.fitting.mlp import learn_mlp

        return learn_mlp
    if data.classes:
        from punn.fitting.product_classes import learn_class_scores

        return learn_class_scores
    from punn.fitting.laws import learn_laws

    return learn_laws
