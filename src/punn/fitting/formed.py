"""The user's form for one target."""

from punn.data.dataset import Dataset
from punn.data.splits import Split, some_rows
from punn.fitting import verdict
from punn.fitting.forms.fitter import FormFitter
from punn.fitting.inference import predictions_of
from punn.fitting.learner import Outcome
from punn.fitting.settings import Settings
from punn.fitting.validation import pooled
from punn.kernels.blocks import Array
from punn.model.law import Draft
from punn.training.noise import NoiseChoice
from punn.training.runs import generator
from punn.training.watch import Watch

_PATTERN_ROWS = 3000


class Formed:
    def __init__(self, data: Dataset, rows: Array, noise: NoiseChoice, settings: Settings, watch: Watch) -> None:
        assert settings.form is not None
        self.data, self.rows = data, rows
        self.fitter = FormFitter(settings.form, data, noise, settings, generator(settings.seed, 1), watch)
        self.fit = self.fitter.fit()

    def draft(self) -> Draft:
        """As fitted without the held-out rows."""
        return self.fit.law if len(self.rows) == len(self.data) else self.fitter.on_rows(self.fit.law, self.rows)

    def out_of_fold(self, folds: list[Split]) -> Array:
        drafts = [(self.fitter.on_rows(self.fit.law, rows), self.data.take(held)) for rows, held in folds]
        return pooled(folds, [predictions_of(*each) for each in drafts])

    def finish(self) -> Outcome:
        along = verdict.pattern(self.fit.law, self.data.take(some_rows(len(self.data), _PATTERN_ROWS)))
        pattern = [f"The misses have a pattern along {along!r}, so the form leaves something out."] * bool(along)
        return self.fit._replace(notes=[*self.fit.notes, *pattern])
