"""The sentences that say how a formula was fitted, what its intervals assume, and why."""

from punn.errors import listed
from punn.model.law import Law
from punn.model.noise import PREDICTION, ROW_ORDER, Dispersion, Noise

_METHODS = {"squared": "least squares", "huber": "Huber's loss", "student": "a loss that resists outliers"}
_SCATTERS = {
    "absolute": "evenly",
    "relative": "in proportion to the target",
    "counts": "as the target's root",
    "shares": "least near 0 and 1",
}
_LEAST_CHANCE = 1e-15  # that is printed


def method(law: Law, requested: str) -> str:
    loss, noise = law.loss, law.noise
    reason = ", which suits these data best" if requested == "auto" and not noise.inputs else ""
    if loss.is_counted:
        kind = "counts do (Poisson)" if loss.error == "counts" else "shares do (binomial)"
        deviance = f" The deviance is {noise.dispersion.deviance:.5g}." if noise.dispersion else ""
        return f"Fitted by maximum likelihood for values that scatter as {kind}{reason}.{deviance}"
    if noise.inputs:
        how = f"orthogonal distances, with the errors in {listed([*map(repr, noise.inputs)])}"
    else:
        how = _METHODS[loss.tails] + (" on relative (log) errors" if loss.error == "relative" else "")
    factors = (min(noise.uneven.factors), max(noise.uneven.factors)) if noise.uneven else (1.0,)
    sizes = [law.scatter * factor for factor in factors]
    scatters = [f"{100 * size:.3g}%" if loss.error == "relative" else f"{size:.3g}" for size in sizes]
    return f"Fitted by {how}{reason}. The scatter is {' to '.join(scatters)}."


def allowances(noise: Noise) -> list[str]:
    """The sentence, if the intervals allow for more than the textbook's do."""
    parts = [f"{noise.groups.count:,} groups whose rows may be alike, as given"] if noise.groups else []
    if shown := _shown(noise):
        parts.append(f"{shown}, which the residuals show")
    return [f"The intervals allow for {', and for '.join(parts)}."] if parts else []


def assumption(law: Law, *, has_looked: bool) -> str:
    noise = law.noise
    if allowed := allowances(noise):
        return allowed[0]
    if noise.dispersion and noise.dispersion.chance is not None:
        rest = f"as counting makes them, since the test finds no clear overdispersion ({_test(noise.dispersion)})"
    elif noise.dispersion:
        rest = "as counting makes them, since these rows could show no overdispersion"
    elif noise.inputs and noise.is_unweighted:
        rest = "by the inputs' given error bars, and evenly on top of that"
    elif noise.is_known or noise.inputs:
        rest = "as their error bars say, since those are given"
    elif has_looked:
        rest = f"{_scatter(law)}, since the residuals show nothing else"
    else:
        rest = f"{_scatter(law)}, since the rows are too few to show otherwise"
    return f"The intervals assume independent rows that scatter {rest}."


def assumption_of_a_named_loss(law: Law, name: str, found: Noise) -> str:
    """`found` is what the residuals show, which such a fit does not allow for."""
    if allowed := allowances(law.noise):
        return allowed[0]
    stated = f"The intervals assume independent rows that scatter {_scatter(law)}, as the loss {name!r} says."
    shown = _shown(found)
    return f"{stated} But the residuals show {shown}: without that loss, they allow for it." if shown else stated


def _scatter(law: Law) -> str:
    return _SCATTERS[law.loss.error] if law.noise.is_unweighted else "as their weights say"


def _shown(noise: Noise) -> str:
    found = []
    if noise.dispersion and noise.dispersion.is_excessive:
        found.append(f"overdispersion ({_test(noise.dispersion)})")
    if noise.uneven:
        along = "the prediction" if noise.uneven.along == PREDICTION else repr(noise.uneven.along)
        found.append(f"scatter that changes with {along}")
    if noise.drift:
        along = "from row to row" if noise.drift.along == ROW_ORDER else f"along {noise.drift.along!r}"
        found.append(f"noise that drifts {along} (neighbours correlate by {noise.drift.correlation:.2f})")
    return " and ".join(found)


def _test(dispersion: Dispersion) -> str:
    chance = dispersion.chance or 0.0
    p = f"p = {chance:.2g}" if chance > _LEAST_CHANCE else f"p < {_LEAST_CHANCE:g}"
    return f"{dispersion.ratio:.3g} times the variance of counting, {p}"
