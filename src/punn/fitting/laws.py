"""A formula for each target: the user's form, or one that the search discovers."""

from dataclasses import replace

import numpy as np

from punn.arrays import Array
from punn.dataset import Dataset
from punn.discovery.discoverer import Discoverer
from punn.errors import listed
from punn.fitting.dependence import independent_columns
from punn.fitting.forms import FormFitter
from punn.fitting.settings import Settings
from punn.inference import Observations, infer
from punn.law import Law
from punn.model import Model
from punn.noise import NoiseChoice
from punn.runs import generator
from punn.threads import thread_count
from punn.trainers import resolve
from punn.watch import Watch


class LawLearner:
    def __init__(self, data: Dataset, settings: Settings, watch: Watch) -> None:
        self.data, self.settings, self.watch = data, settings, watch
        self.fitters: list[Discoverer | FormFitter] = []
        usable, self.warnings = independent_columns(data) if settings.form is None else ([], [])
        if settings.units:  # a constant or dependent column may be what balances the units
            usable, self.warnings = list(range(len(data.columns))), []
        for k, target in enumerate(data.targets):
            rows, rng = Observations.of(data, k), generator(settings.seed, 1, k)
            noise = NoiseChoice.named(settings.loss, settings.huber_delta, rows.y, target)
            if data.error_bars and noise.errors == ("relative",):  # a bar σ on y is σ / y on ln y
                precisions = data.weights * rows.y**2
                rows = replace(rows, weights=precisions / precisions.mean(), weight_unit=precisions.mean())
            elif data.error_bars:
                noise = replace(noise, errors=("absolute",))
            if settings.form is not None:
                self.fitters.append(
                    FormFitter(settings.form, settings.bounds or {}, target, rows, noise, rng, watch, settings.effort)
                )
                continue
            discoverer = Discoverer(
                rows,
                usable,
                noise,
                rng,
                watch,
                target=target,
                targets=data.targets,
                n_units=None if isinstance(settings.n_units, str) else settings.n_units,
                trainer=None if settings.trainer == "auto" else resolve(settings.trainer),
                candidate=settings.candidate,
                deep=settings.deep,
                units=settings.units,
                effort=settings.effort,
                threads=thread_count(settings.n_jobs),
            )
            self.fitters.append(discoverer)

    def choose(self, rows: Array) -> Model:
        for done, fitter in enumerate(self.fitters):
            with self.watch.share(len(self.fitters) - done):
                fitter.choose(rows)
        drafts = [fitter.draft for fitter in self.fitters]
        return Model(self.data.columns, self.data.targets, laws=tuple(Law(d.expression, d.parameters) for d in drafts))

    def refit(self) -> Model:
        data, laws, notes, warnings = self.data, [], [], list(self.warnings)
        for done, (target, fitter) in enumerate(zip(data.targets, self.fitters, strict=True)):
            with self.watch.share(len(self.fitters) - done):
                fitter.refit()
            law = infer(fitter.draft, fitter.rows, fitter.loss, data.rows.labels)
            laws.append(replace(law, candidates=fitter.candidates(law)))
            subject = f"{target}: " if len(data.targets) > 1 else ""
            notes.append(subject + _noise_note(law, self.settings.loss))
            warnings += [subject + text for text in (*fitter.warnings, *_doubts(law, data))]
        history = tuple((count, loss) for count, loss in self.fitters[0].history if np.isfinite(loss))
        return Model(
            data.columns, data.targets, laws=tuple(laws), notes=tuple(notes), warnings=tuple(warnings), history=history
        )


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
    if unknown := [parameter.name for parameter in law.parameters if parameter.std_error is None]:
        doubts.append(f"The data do not determine {listed(unknown)} separately, so they have no intervals.")
    return doubts
