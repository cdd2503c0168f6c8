"""A formula for each target: the user's form, or one that the search discovers."""

from dataclasses import replace

import numpy as np

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_FIT, Split
from punn.errors import InputError, listed, unknown
from punn.evidence.noise import NoiseChoice
from punn.fitting.choice import verdict
from punn.fitting.choice.chosen import Chosen
from punn.fitting.dependence import independent_columns
from punn.fitting.formed import Formed
from punn.fitting.learner import Choice, Outcome
from punn.fitting.scoring import regression_scores
from punn.fitting.settings import Settings
from punn.formula.parsing import parse_quantity
from punn.inference.intervals import infer
from punn.inference.noise.linearised import FEWEST_DOF
from punn.inference.residuals import predictions_of, trusted_rows
from punn.kernels.blocks import Array
from punn.kernels.threads import thread_count
from punn.model import wording
from punn.model.law import Law
from punn.model.model import Model
from punn.model.uncertainty import derived
from punn.search.discovery import Scope
from punn.search.kinds import kinds_named
from punn.trainers import resolve
from punn.training.watch import Watch


def learn_laws(data: Dataset, rows: Array, settings: Settings, watch: Watch) -> Choice:
    usable, warnings = independent_columns(data) if settings.form is None else ([], [])
    if settings.units:  # a constant or dependent column may be what balances the units
        usable, warnings = list(range(len(data.columns))), []
    if data.trials and settings.loss == "auto":
        settings = replace(settings, loss="binomial")
    _check(data, settings)
    data = replace(data, absolute_bars=settings.absolute_sigma)
    fits: list[Chosen | Formed] = []
    outcomes = list[Outcome]()
    for k in range(len(data.targets)):
        noise = _noise_choice(data, k, settings)
        own = data.for_target(k, in_logs=noise.errors == ("relative",))
        with watch.share(len(data.targets) - k):
            if settings.form is None:
                fits.append(Chosen(own, rows, _scope(settings, usable), noise, settings, watch))
            else:
                fits.append(Formed(own, rows, noise, settings, watch))

    def on_all_rows() -> Model:
        outcomes.clear()
        for k, each in enumerate(fits):
            with watch.share(len(fits) - k):
                outcomes.append(_completed(each.finish(), each.data, settings))
        return _model(data, outcomes, warnings)

    def out_of_fold(folds: list[Split]) -> Array:
        return np.column_stack([each.out_of_fold(folds) for each in fits])

    def with_verdicts(model: Model) -> Model:
        notes = []
        for target, each, outcome in zip(data.targets, fits, outcomes, strict=True):
            verdicts = outcome.verdict(model.scores[target]) if outcome.verdict else []
            notes += _about(
                target, data, [*_noise_notes(outcome.law, each.data, settings.loss), *verdicts, *outcome.notes]
            )
        return replace(model, notes=tuple(notes))

    laws = tuple(Law(draft.expression, draft.parameters) for draft in (each.draft() for each in fits))
    return Choice(Model(data.columns, data.targets, laws=laws), on_all_rows, out_of_fold, with_verdicts)


def _check(data: Dataset, settings: Settings) -> None:
    """Refuse settings that do not suit this table."""
    names, (low, high) = [*names_of(data.columns), *data.targets], settings.ends
    for name in (settings.units or {}).keys() - {*names}:
        raise unknown("column", name, names)
    numbers = [column.name for column in data.columns if not column.levels]
    for name in (settings.monotone or {}).keys() - {*numbers}:
        raise unknown("numeric input", name, numbers)
    if not low <= np.median(data.Y) <= high:
        raise InputError(f"Most of the target's values lie outside its given range, {low:g} to {high:g}.")
    if settings.absolute_sigma and not data.error_bars:
        raise InputError("absolute_sigma (--absolute-sigma) needs error bars: give sigma (--sigma).")
    if settings.absolute_sigma and "huber" in settings.loss:
        raise InputError("absolute_sigma takes the misses to be normal, so it cannot go with Huber's loss.")
    if data.trials and settings.loss != "binomial":
        raise InputError(f"trials (--trials) go with the loss 'binomial', not {settings.loss!r}.")
    if data.error_bars and settings.loss in ("poisson", "binomial"):
        raise InputError(f"The loss {settings.loss!r} sets each row's scatter itself, so it takes no sigma (--sigma).")
    if data.input_bars is not None and settings.loss not in ("auto", "squared"):
        raise InputError(f"input_sigma (--input-sigma) needs least squares, and not the loss {settings.loss!r}.")


def _noise_choice(data: Dataset, target: int, settings: Settings) -> NoiseChoice:
    """Error bars leave less to choose."""
    noise = NoiseChoice.named(settings.loss, settings.huber_delta, data.Y[:, target], data.targets[target])
    if data.input_bars is not None:
        return NoiseChoice(("absolute",), "squared")
    if data.error_bars and settings.loss == "auto":
        noise = replace(noise, errors=("absolute",))
    if settings.absolute_sigma and noise.tails == "auto":
        noise = replace(noise, tails="squared")
    return noise


def _completed(outcome: Outcome, data: Dataset, settings: Settings) -> Outcome:
    law, asked, missing = outcome.law, [], []
    for text in settings.derive:
        try:
            asked.append(derived(law, *parse_quantity(text, list(law.values))))
        except InputError as error:
            if len(settings.forms) == 1:
                raise
            missing.append(f"Could not derive {text!r} from the chosen formula. {error}")  # whose names nobody knew
    kept = [each for each in law.derived if each.name not in [other.name for other in asked]]
    notes, warnings = verdict.against_the_bars(law, data) if data.error_bars else ([], [])
    if law.noise.inputs and not data.error_bars:  # the target's scatter was fitted to χ², unless the bars leave none
        warnings = verdict.against_the_bars(law, data)[1]
    law = replace(law, derived=(*kept, *asked))
    return outcome._replace(law=law, notes=[*outcome.notes, *notes], warnings=[*outcome.warnings, *warnings, *missing])


def _scope(settings: Settings, usable: list[int]) -> Scope:
    n_units = None if isinstance(settings.n_units, str) else settings.n_units
    trainer = None if settings.trainer == "auto" else resolve(settings.trainer)
    kinds = kinds_named(settings.functions) if settings.deep else ()
    return Scope(
        usable,
        n_units,
        trainer,
        kinds,
        settings.units,
        settings.effort,
        thread_count(settings.n_jobs),
        settings.monotone or {},
    )


def _about(target: str, data: Dataset, texts: list[str]) -> list[str]:
    return [f"{target}: {text}" for text in texts] if len(data.targets) > 1 else texts


def _model(data: Dataset, outcomes: list[Outcome], shared_warnings: list[str]) -> Model:
    warnings = list(shared_warnings)
    for place, (target, outcome) in enumerate(zip(data.targets, outcomes, strict=True)):
        warnings += _about(target, data, [*outcome.warnings, *_doubts(outcome.law, data.for_target(place))])
    history = tuple((count, loss) for count, loss in outcomes[0].history if np.isfinite(loss))
    laws = tuple(outcome.law for outcome in outcomes)
    return Model(data.columns, data.targets, laws=laws, warnings=tuple(warnings), history=history)


def _noise_notes(law: Law, data: Dataset, requested: str) -> list[str]:
    if requested == "auto" or law.loss.is_counted or law.noise.is_known or law.noise.inputs:
        assumed = wording.assumption(law, has_looked=law.dof >= FEWEST_DOF)
    else:
        found = infer(law, data.take(slice(ROWS_TO_FIT)), law.loss, adapts=True).noise
        assumed = wording.assumption_of_a_named_loss(law, requested, found)
    return [wording.method(law, requested), assumed]


def _doubts(law: Law, data: Dataset) -> list[str]:
    doubts = []
    if law.distrusted:
        rows = f"{data.rows.noun}{'s' * (len(law.distrusted) > 1)} {listed(law.distrusted, 12)}"
        trusted = data.take(trusted_rows(law, data).nonzero()[0])
        r2 = regression_scores(predictions_of(law, trusted), trusted.y, trusted.precisions)["r2"]
        rest = f" On the other rows R² is {r2:.4g}." if r2 is not None else ""
        doubts.append(f"Distrusted as outliers, and given little weight: {rows}.{rest}")
    if loose := [parameter.name for parameter in law.parameters if parameter.std_error is None]:
        doubts.append(
            f"The data do not determine {listed(loose)} separately, so their values are one choice of many, with "
            "no intervals. In a form, write the number of any that you know."
        )
    return doubts
