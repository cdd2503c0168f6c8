"""The settings of a fit, shared by the estimators and the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from math import inf
from numbers import Real
from typing import Any

from punn.data import checks
from punn.errors import InputError, unknown
from punn.kernels.threads import thread_count
from punn.trainers import Trainer, resolve

MAX_UNITS, MAX_FORMS = 30, 30

_SEARCH_ONLY = ("n_units", "candidate", "functions", "monotone", "target_range", "units")
_FORMULA_ONLY = (*_SEARCH_ONLY, "form", "bounds", "start", "loss", "huber_delta", "deep", "absolute_sigma", "derive")
_NETWORK_ONLY = ("hidden_layer_sizes", "activation", "epochs", "goal")
_KINDS: dict[str, Any] = {
    "goal": Real,
    "huber_delta": Real | None,
    "bounds": Mapping | None,
    "start": Mapping | None,
    "units": Mapping | None,
    "functions": list | tuple | None,
    "monotone": Mapping | None,
    "target_range": list | tuple | None,
}
_OPTIONS = {"deep": " (--plain)", "n_units": " (--hidden)", "bounds": " (--bound)", "units": " (--unit)"}
_OPTIONS |= {"monotone": " (--increasing, --decreasing)", "target_range": " (--range)"}


@dataclass(frozen=True)
class Settings:
    """The estimators document each of these."""

    network: str = "product"
    trainer: str | Trainer = "auto"
    effort: float = 1.0
    holdout: float | str = "auto"
    seed: int = 0
    time_limit: float | None = None
    n_jobs: int | None = -1

    n_units: int | str = "auto"
    form: str | Sequence[str] | None = None
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None
    start: Mapping[str, float] | None = None
    loss: str = "auto"
    huber_delta: float | None = None
    candidate: int | None = None
    deep: bool = True
    functions: Sequence[str] | None = None
    monotone: Mapping[str, int] | None = None
    target_range: Sequence[float | None] | None = None
    absolute_sigma: bool = False
    derive: Sequence[str] = ()
    units: Mapping[str, str] | None = None

    hidden_layer_sizes: Sequence[int] | int | str = "auto"
    activation: str = "tanh"
    epochs: int | None = None
    goal: float = 0.0

    def check(self, classify: bool) -> None:
        """Refuse a setting that is wrong, or that this kind of fit would ignore."""
        if self.network not in ("product", "mlp"):
            raise unknown("network", self.network, ("product", "mlp"))
        resolve(self.trainer)
        thread_count(self.n_jobs)
        checks.whole_number("The seed", self.seed, least=0)
        if not checks.positive_number("effort", self.effort) <= 1000:
            raise InputError(f"effort is a multiple of the usual work, up to 1000, not {self.effort!r}.")
        if self.holdout != "auto" and not (isinstance(self.holdout, int | float) and 0 <= self.holdout <= 0.5):
            raise InputError(f"holdout is 'auto' or a share of the rows from 0 to 0.5, not {self.holdout!r}.")
        for name, kind in _KINDS.items():
            if not isinstance(getattr(self, name), kind):
                raise InputError(f"{name} cannot be {getattr(self, name)!r}.")
        if self.time_limit is not None:
            checks.positive_number("The time limit", self.time_limit)
        if self.n_units != "auto":
            checks.whole_number("The number of product units", self.n_units, most=MAX_UNITS)
        if self.candidate is not None:
            checks.whole_number("candidate", self.candidate)
        self._check_shape()
        if self.network == "mlp":
            self._refuse(_FORMULA_ONLY, "an MLP")
        else:
            self._refuse(_NETWORK_ONLY, "a product-unit network")
            self._refuse(_FORMULA_ONLY[1:] if classify else (), "classification")
            self._refuse(
                ("bounds", "start") if self.form is None else (*_SEARCH_ONLY, "trainer"),
                "a search" if self.form is None else "a form",
            )

    def _check_shape(self) -> None:
        if self.form is not None and not 0 < len(self.forms) <= MAX_FORMS:
            raise InputError(f"Give from 1 to {MAX_FORMS} forms, not {len(self.forms)}.")
        for name, direction in (self.monotone or {}).items():
            if direction not in (1, -1):
                raise InputError(f"monotone gives {name!r} 1 for rising or -1 for falling, not {direction!r}.")
        ends = self.target_range or (None, None)
        if len(ends) != 2 or not all(isinstance(end, Real | None) for end in ends) or not self.ends[0] < self.ends[1]:
            raise InputError(f"The target's range is a lower and a higher number, or None for one, not {ends!r}.")

    @property
    def forms(self) -> list[str]:
        if isinstance(self.form, list | tuple):
            return list(self.form)
        return [] if self.form is None else [self.form]  # type: ignore[list-item]

    @property
    def ends(self) -> tuple[float, float]:
        low, high = self.target_range or (None, None)
        return -inf if low is None else low, inf if high is None else high

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = {setting.name: (getattr(self, setting.name), setting.default) for setting in fields(self)}
        return {name: value for name, (value, default) in values.items() if repr(value) != repr(default)}

    def _refuse(self, names: Sequence[str], what: str) -> None:
        for name in self.changed().keys() & set(names):
            raise InputError(f"The setting {name}{_OPTIONS.get(name, '')} does not apply to {what}.")
