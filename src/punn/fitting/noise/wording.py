"""The sentences that say how a formula was fitted, what its intervals assume, and why."""

from punn.errors import listed
from punn.model.law import Law
from punn.model.noise import PREDICTION, ROW_ORDER, Noise

_METHODS = {"squared": "least squares", "huber": "Huber's loss", "student": "a loss that resists outliers"}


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


def assumption(law: Law, *, has_looked: bool) -> str:
    noise = law.noise
    given = [f"{noise.groups.count:,} groups whose rows may be alike, as given"] if noise.groups else []
    if shown := _shown(noise):
        given.append(f"{shown}, which the residuals show")
    if given:
        return f"The intervals allow for {', and for '.join(given)}."
    if noise.dispersion and noise.dispersion.chance is not None:
        scatter, reason = "as counting makes them", f"the test finds no clear overdispersion ({_test(noise)})"
    elif noise.dispersion:
        scatter, reason = "as counting makes them", "the counts are too small to test that"
    elif noise.is_known or noise.inputs:
        scatter, reason = "as their error bars say", "those are given"
    else:
        scatter = "evenly" if noise.is_unweighted and law.loss.error == "absolute" else _as_weighted(law)
        reason = "the residuals show nothing else" if has_looked else "the rows are too few to show otherwise"
    return f"The intervals assume independent rows that scatter {scatter}, since {reason}."


def assumption_of_a_named_loss(law: Law, name: str, found: Noise) -> str:
    """`found` is what the residuals show, which such a fit does not allow for."""
    if law.noise.groups:
        return assumption(law, has_looked=False)
    scatter = "evenly" if law.noise.is_unweighted and law.loss.error == "absolute" else _as_weighted(law)
    stated = f"The intervals assume independent rows that scatter {scatter}, as the loss {name!r} says."
    shown = _shown(found)
    return f"{stated} But the residuals show {shown}: without that loss, they allow for it." if shown else stated


def _as_weighted(law: Law) -> str:
    if not law.noise.is_unweighted:
        return "as their weights say"
    kinds = {
        "relative": "in proportion to the target",
        "counts": "as the target's root",
        "shares": "least near 0 and 1",
    }
    return kinds[law.loss.error]


def _shown(noise: Noise) -> str:
    found = []
    if noise.dispersion and not noise.is_known:
        found.append(f"overdispersion ({_test(noise)})")
    if noise.uneven:
        along = "the prediction" if noise.uneven.along == PREDICTION else repr(noise.uneven.along)
        found.append(f"scatter that changes with {along}")
    if noise.drift:
        along = "from row to row" if noise.drift.along == ROW_ORDER else f"along {noise.drift.along!r}"
        found.append(f"noise that drifts {along} (neighbours correlate by {noise.drift.correlation:.2f})")
    return " and ".join(found)


def _test(noise: Noise) -> str:
    assert noise.dispersion
    return f"{noise.dispersion.ratio:.3g} times the variance of counting, p = {noise.dispersion.chance:.2g}"
