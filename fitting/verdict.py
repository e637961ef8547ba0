"""Whether the end of a search can be trusted: its status, and the warnings that go with it."""

import numpy as np
from scipy.special import chdtrc

from argand.arrays import Bools, Floats
from argand.fitting.fit import SAME_MINIMUM, Conclusion, Fit, choose, starts_at_best
from argand.fitting.parameters import Parameters

RIVAL = 9  # in χ² or −2 ln L: a second minimum this close to the best is worth a warning
POOR_CHI2 = "χ² is too high for the model to describe the input, so the errors may not hold."
_FAR_APART = 3  # errors, by which a rival must differ in some parameter
_LEAST_PROBABILITY = 1e-4  # of χ²; below it, the model does not describe its input
_MOST_LISTED = 6  # names in one message


def _errors(minimum: Conclusion) -> Floats:
    return np.sqrt(np.diag(minimum.covariance))


def _search_status(parameters: Parameters, minimum: Conclusion) -> tuple[str, str]:
    """The status that follows from the starts' flags and from the errors, and its reason."""
    best = choose(minimum.attempts)
    if best.flags:
        return "flagged", f"Every start is flagged. The best one: {'; '.join(best.flags)}."
    low, high = parameters.limits
    determined = _errors(minimum) < high - low  # which is false for an error that is NaN
    undetermined = [parameters.names[i] for i in np.flatnonzero(~determined)]
    if not undetermined:
        return "ok", ""
    listed = ", ".join(undetermined[:_MOST_LISTED])
    if len(undetermined) > _MOST_LISTED:
        listed += ", …"
    return "undetermined", f"The data do not fix all of {listed}."


def fit_status(fit: Fit, minimum: Conclusion) -> tuple[str, str]:
    """The status "ok", "flagged" or "undetermined", and the reason if it is not ok."""
    status, message = _search_status(fit.parameters, minimum)
    statistics = minimum.statistics
    if fit.degeneracy:
        status, message = "undetermined", fit.degeneracy
    elif status != "ok" and "points" in statistics and statistics["ndf"] < 0:
        message += (
            f" The input has only {int(statistics['points'])} numbers for "
            f"{fit.parameters.free.sum()} parameters. Fit more bins, or fix some parameters."
        )
    elif status == "ok" and minimum.flags:
        status, message = "flagged", f"At the end of the best start: {'; '.join(minimum.flags)}."
    if status != "ok" and minimum.cause:
        message += f" {minimum.cause}"
    return status, message


def _rival_distance(fit: Fit, minimum: Conclusion, headline: Bools) -> float | None:
    """The χ² or −2 ln L, above the best, of the lowest rival; None if there is no rival.

    A rival is a minimum with no flag that is nearly as low, yet far outside the errors.
    """
    best = choose(minimum.attempts)
    compared = headline & fit.parameters.free & ~fit.parameters.angles
    chi2_per_value = 2 if fit.objective == "nll" else 1
    for rival in sorted(minimum.attempts, key=lambda attempt: attempt.value):
        far = np.abs(rival.x - best.x) > _FAR_APART * _errors(minimum)
        higher = chi2_per_value * (rival.value - best.value)
        if far[compared].any() and not rival.flags and higher < RIVAL:
            return higher
    return None


def fit_warnings(fit: Fit, minimum: Conclusion, headline: Bools, table: str) -> list[str]:
    """The warnings on a search: an unconfirmed minimum, a lower or a rival one, or a poor χ².

    Only the parameters that are marked in `headline` (parameter,) tell a rival from the best.
    """
    attempts = minimum.attempts
    warnings = []
    if starts_at_best(attempts) == 1:
        warnings.append(f"Only one start found this minimum. Raise {table}.starts to confirm it.")
    lowest = min(attempts, key=lambda attempt: attempt.value)
    if lowest.value < choose(attempts).value - SAME_MINIMUM:
        warnings.append(
            f"A flagged start is lower, at {lowest.value:.1f}: {'; '.join(lowest.flags)}."
        )
    if minimum.error_method == "hessian":
        higher = _rival_distance(fit, minimum, headline)
        if higher is not None:
            warnings.append(
                f"Another minimum lies only {higher:.1f} higher in χ², far outside these errors. "
                "See start_value."
            )
        ndf = int(minimum.statistics["ndf"])
        if ndf > 0 and chdtrc(ndf, float(minimum.statistics["chi2"])) < _LEAST_PROBABILITY:
            warnings.append(POOR_CHI2)
    return [*warnings, *minimum.warnings]
