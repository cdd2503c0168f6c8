"""The user's form for one target, or the best of several."""

from dataclasses import replace

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_FIT, ROWS_TO_SKETCH, Split, some_rows
from punn.errors import listed
from punn.evidence.noise import NoiseChoice
from punn.fitting.choice import verdict
from punn.fitting.choice.limits import spans_decades
from punn.fitting.forms.comparing import compared, conclusion, criteria
from punn.fitting.forms.fitter import FormFitter
from punn.fitting.learner import Outcome
from punn.fitting.settings import Settings
from punn.fitting.validation import pooled
from punn.formula.expression import input_names, leaves
from punn.inference.residuals import predictions_of
from punn.kernels.blocks import Array
from punn.model.law import Draft
from punn.training.runs import generator
from punn.training.watch import Watch

_SAME = 1e-3  # of a form's scatter, within which another draws the same curve


class Formed:
    def __init__(self, data: Dataset, rows: Array, noise: NoiseChoice, settings: Settings, watch: Watch) -> None:
        self.data, self.rows, self.settings, self.watch, self.texts = data, rows, settings, watch, settings.forms
        if len(self.texts) > 1 and noise.tails == "auto":  # sums of squares can be compared, and heavy tails cannot
            noise = replace(noise, tails="squared")
        self._fit_all(noise)
        if len({each.law.loss.error for each in self.fits}) > 1:
            best = min(zip(self.fitters, self.fits, strict=True), key=lambda each: each[0].score(each[1].law))[1]
            self._fit_all(replace(noise, errors=(best.law.loss.error,)))
        self.loss = self.fits[0].law.loss

    def _fit_all(self, noise: NoiseChoice) -> None:
        self.fitters, self.fits = [self._fitter(text, self.data, noise) for text in self.texts], []
        for given in (self.settings.bounds, self.settings.start):
            FormFitter.require_known(given or {}, self.fitters)
        for k, fitter in enumerate(self.fitters):
            with self.watch.share(len(self.fitters) - k):
                self.fits.append(fitter.fit())

    def _fitter(self, text: str, rows: Dataset, noise: NoiseChoice) -> FormFitter:
        return FormFitter(text, rows, noise, self.settings, generator(self.settings.seed, 1), self.watch)

    def _best_on(self, rows: Array) -> Draft:
        drafts = [fitter.on_rows(fit.law, rows) for fitter, fit in zip(self.fitters, self.fits, strict=True)]
        if len(drafts) == 1:
            return drafts[0]
        is_known = any(fit.law.noise.is_known for fit in self.fits)
        return drafts[int(criteria(drafts, self.data.take(rows), self.loss, is_known).deciding(is_known).argmin())]

    def draft(self) -> Draft:
        """As chosen and fitted without the held-out rows."""
        return self._best_on(self.rows)

    def out_of_fold(self, folds: list[Split]) -> Array:
        return pooled(folds, [predictions_of(self._best_on(rows), self.data.take(held)) for rows, held in folds])

    def finish(self) -> Outcome:
        fit, notes = self.fits[0], []
        if len(self.fits) > 1:
            forms = compared(self.texts, [each.law for each in self.fits], self.data, self._holds)
            fit = next(fit for fit, form in zip(self.fits, forms, strict=True) if form.chosen)
            fit, notes = fit._replace(law=replace(fit.law, forms=forms)), [conclusion(forms)]
            if not all(each.law.noise.is_plain for each in self.fits):
                notes.append(
                    "The weights and tests allow for the noise about the closest form, and AIC and BIC do not."
                )
        if along := verdict.pattern(fit.law, self.data.take(some_rows(len(self.data), ROWS_TO_FIT))):
            notes.append(
                f"The misses have a pattern along {along!r}, so the form leaves something out, or the noise drifts."
            )
        if spans_decades(self.data.y) and predictions_of(fit.law, self.data).min() > 0:
            fit = fit._replace(law=replace(fit.law, target_range=(0.0, None)))
        used = input_names(fit.law.expression)
        if ignored := [each.name for each in self.data.columns if each.levels and each.name not in used]:
            example = f"{leaves('parameter', fit.law.expression)[0].partition('[')[0]}[{ignored[0]}]"
            notes.append(
                f"The form pools the groups of {listed([*map(repr, ignored)])}. {example} would differ by group."
            )
        return fit._replace(notes=[*fit.notes, *notes])

    def _holds(self, outer: int, inner: int) -> bool:
        """Whether one form, fitted to the other's curve, becomes that curve."""
        law, rows = self.fits[inner].law, self.data.take(some_rows(len(self.data), ROWS_TO_SKETCH))
        rows = replace(rows, Y=predictions_of(law, rows)[:, None], input_bars=None)
        curve = self._fitter(self.texts[outer], rows, self.fitters[outer].noise).least_squares()
        scatter = law.scatter * np.abs(law.loss.spread(rows.y))
        return bool((np.abs(predictions_of(curve, rows) - rows.y) <= _SAME * scatter).all())
