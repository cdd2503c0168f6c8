"""A formula for each target: the user's form, or one that the search discovers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.errors import InputError, listed, unknown
from punn.fitting.dependence import independent_columns
from punn.fitting.forms.fitter import FormFitter
from punn.fitting.inference import infer, predictions_of
from punn.fitting.learner import Choice
from punn.fitting.scoring import regression_scores
from punn.fitting.settings import Settings
from punn.formula.printing import Printer
from punn.kernels.blocks import Array
from punn.kernels.threads import thread_count
from punn.model.law import Candidate, Draft, Law
from punn.model.model import Model
from punn.search.discovery import Discovery, Scope, discover
from punn.trainers import resolve
from punn.training.noise import NoiseChoice
from punn.training.runs import generator
from punn.training.watch import Watch

_CANDIDATE_ROWS = 3000  # that the formulas which were not chosen are fitted to


class _Outcome(NamedTuple):
    law: Law
    warnings: list[str]
    history: list[tuple[int, float]]
    notes: Sequence[str] = ()


_Chosen = tuple[Draft, Callable[[], _Outcome]]  # as `Choice`, for one target


def learn_laws(data: Dataset, rows: Array, settings: Settings, watch: Watch) -> Choice:
    usable, warnings = independent_columns(data) if settings.form is None else ([], [])
    if settings.units:  # a constant or dependent column may be what balances the units
        usable, warnings = list(range(len(data.columns))), []
        for name in settings.units.keys() - {*names_of(data.columns), *data.targets}:
            raise unknown("column", name, [*names_of(data.columns), *data.targets])
    chosen = []
    for k, target in enumerate(data.targets):
        noise = NoiseChoice.named(settings.loss, settings.huber_delta, data.Y[:, k], target)
        if data.error_bars and len(noise.errors) > 1:
            noise = replace(noise, errors=("absolute",))
        own, rng = data.for_target(k, in_logs=noise.errors == ("relative",)), generator(settings.seed, 1, k)
        with watch.share(len(data.targets) - k):
            if settings.form is None:
                chosen.append(
                    _searched(discover(own, rows, _scope(settings, usable), noise, rng, watch), own, settings)
                )
            else:
                chosen.append(_of_form(FormFitter(settings.form, own, noise, settings, rng, watch), rows))

    def on_all_rows() -> Model:
        outcomes = []
        for k, (_, finish) in enumerate(chosen):
            with watch.share(len(chosen) - k):
                outcomes.append(finish())
        return _model(data, settings, outcomes, warnings)

    laws = tuple(Law(draft.expression, draft.parameters) for draft, _ in chosen)
    return Choice(Model(data.columns, data.targets, laws=laws), on_all_rows)


def _scope(settings: Settings, usable: list[int]) -> Scope:
    n_units = None if isinstance(settings.n_units, str) else settings.n_units
    trainer = None if settings.trainer == "auto" else resolve(settings.trainer)
    return Scope(
        usable, n_units, trainer, settings.deep, settings.units, settings.effort, thread_count(settings.n_jobs)
    )


def _searched(found: Discovery, data: Dataset, settings: Settings) -> _Chosen:
    terms, some = settings.candidate or found.chosen, data.take(some_rows(len(data), _CANDIDATE_ROWS))
    if terms not in found.front:
        raise InputError(f"No candidate has {terms} terms. They have {listed(list(found.front), 30)}.")

    def finish() -> _Outcome:
        draft, loss = found.refitted(terms, data)
        law, candidates = infer(draft, data, loss), []
        for size, entry in found.front.items():
            other = None if size == terms else infer((fitted := found.refitted(size, some))[0], some, fitted[1])
            scores = {} if other is None else regression_scores(predictions_of(other, some), some.y, some.precisions)
            text, errors = Printer()((other or law).short), (entry.train_error, entry.validation_error)
            candidates.append(Candidate(size, text, *errors, other is None, other, scores))
        return _Outcome(replace(law, candidates=tuple(candidates)), found.warnings, found.history)

    return found.draft(terms, some)[0], finish


def _of_form(fitter: FormFitter, rows: Array) -> _Chosen:
    fit = fitter.fit()
    return fitter.on_rows(fit.law, rows), lambda: _Outcome(fit.law, fit.warnings, fit.history, fit.notes)


def _model(data: Dataset, settings: Settings, outcomes: list[_Outcome], shared_warnings: list[str]) -> Model:
    notes, warnings = [], list(shared_warnings)
    for target, outcome in zip(data.targets, outcomes, strict=True):
        subject = f"{target}: " if len(data.targets) > 1 else ""
        notes += [subject + text for text in (_noise_note(outcome.law, settings.loss), *outcome.notes)]
        warnings += [subject + text for text in (*outcome.warnings, *_doubts(outcome.law, data))]
    history = tuple((count, loss) for count, loss in outcomes[0].history if np.isfinite(loss))
    laws = tuple(outcome.law for outcome in outcomes)
    return Model(data.columns, data.targets, laws=laws, notes=tuple(notes), warnings=tuple(warnings), history=history)


def _noise_note(law: Law, requested: str) -> str:
    relative = law.loss.error == "relative"
    measure = f"{'relative (log)' if relative else 'absolute'} error"
    measure += {"squared": "", "huber": " with Huber's loss", "student": " with heavy tails"}[law.loss.tails]
    scatter = f"{100 * law.scatter:.3g}%" if relative else f"{law.scatter:.3g}"
    reason = ", which suits these data best" if requested == "auto" else ""
    return f"Fitted by {measure}{reason}. A typical miss is {scatter}."


def _doubts(law: Law, data: Dataset) -> list[str]:
    doubts = []
    if law.distrusted:
        rows = f"{data.rows.noun}{'s' * (len(law.distrusted) > 1)} {listed(law.distrusted, 12)}"
        doubts.append(f"Distrusted as outliers, and given little weight: {rows}.")
    if loose := [parameter.name for parameter in law.parameters if parameter.std_error is None]:
        doubts.append(f"The data do not determine {listed(loose)} separately, so they have no intervals.")
    return doubts
