"""The stored form of a fit from many starts: parameters, status and warnings."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import chdtrc

from argand.arrays import Floats
from argand.datasets.roles import is_headline
from argand.fitting.fit import Attempt, choose
from argand.fitting.parameters import Parameters

SAME_MINIMUM = 0.1  # in χ² or NLL
_RIVAL = 9  # in χ² or −2 ln L: a minimum this close to the best is worth a warning


def parameter_table(parameters: Parameters, values: Floats, covariance: Floats) -> xr.Dataset:
    """Values, errors and covariance by name. A fixed parameter has the error 0."""
    return xr.Dataset(
        {
            "value": ("parameter", values),
            "error": ("parameter", np.sqrt(np.diag(covariance))),
            "free": ("parameter", parameters.free),
            "role": ("parameter", np.array([p.role for p in parameters.members], str)),
            "angle": ("parameter", parameters.angles),
            "covariance": (("parameter", "parameter_b"), covariance),
        },
        {"parameter": parameters.names, "parameter_b": parameters.names},
    )


def stored_values(result: xr.Dataset, parameters: Parameters) -> Floats:
    """The values of a stored fit, in the order of these parameters."""
    names, values = result["parameter"].values, result["value"].values
    return parameters.vector(dict(zip(names, values, strict=True)))


def starts_at_best(attempts: Sequence[Attempt]) -> int:
    """How many starts without a flag found the best minimum."""
    best = choose(attempts)
    return sum(not a.flags and abs(a.value - best.value) < SAME_MINIMUM for a in attempts)


def _verdict(fit: xr.Dataset, parameters: Parameters, best: Attempt) -> tuple[str, str]:
    """The status of a fit, and the reason if that is not ok."""
    if best.flags:
        return "flagged", f"Every start is flagged. The best one: {'; '.join(best.flags)}."
    allowed = parameters.limits[1] - parameters.limits[0]
    loose = [parameters.names[i] for i in np.flatnonzero(~(fit["error"].values < allowed))]
    if loose:
        listed = ", ".join(loose[:6]) + (", …" if len(loose) > 6 else "")
        return "undetermined", f"The data do not fix all of {listed}."
    return "ok", ""


def _rival_remarks(
    fit: xr.Dataset, parameters: Parameters, attempts: Sequence[Attempt], per_chi2: int
) -> list[str]:
    """A remark if a minimum that is nearly as low lies far from the best one."""
    best = choose(attempts)
    compared = is_headline(fit) & parameters.free & ~parameters.angles
    for rival in sorted(attempts, key=lambda a: a.value):
        apart = (np.abs(rival.x - best.x) > 3 * fit["error"].values)[compared].any()
        higher = per_chi2 * (rival.value - best.value)
        if apart and not rival.flags and higher < _RIVAL:
            return [
                f"Another minimum lies only {higher:.1f} higher in χ², far outside these errors. "
                "See start_value."
            ]
    return []


def describe_search(
    fit: xr.Dataset,
    parameters: Parameters,
    attempts: Sequence[Attempt],
    objective: str,
    stage: str,
    *,
    goodness: bool = True,
    degeneracy: str = "",
) -> xr.Dataset:
    """Add every start, the status and the warnings.

    `goodness` says that χ² measures the fit. A `degeneracy` of the model decides the status.
    """
    best, at_best, remarks = choose(attempts), starts_at_best(attempts), []
    status, message = _verdict(fit, parameters, best)
    if degeneracy:
        status, message = "undetermined", degeneracy
    elif status != "ok" and "points" in fit and fit["ndf"] < 0:
        message += (
            f" The input has only {int(fit['points'])} numbers for {parameters.free.sum()} "
            "parameters. Fit more bins, or fix some parameters."
        )
    if at_best == 1:
        remarks.append(f"Only one start found this minimum. Raise {stage}.starts to confirm it.")
    if (lowest := min(attempts, key=lambda a: a.value)).value < best.value - SAME_MINIMUM:
        remarks.append(
            f"A flagged start is lower, at {lowest.value:.1f}: {'; '.join(lowest.flags)}."
        )
    if goodness:
        remarks += _rival_remarks(fit, parameters, attempts, 2 if objective == "nll" else 1)
    if goodness and fit["ndf"] > 0 and chdtrc(int(fit["ndf"]), float(fit["chi2"])) < 1e-4:
        remarks.append(
            "χ² is too high for the model to describe the input, so the errors may not hold."
        )
    return fit.assign({
        "status": status,
        "message": message,
        "starts_at_best": at_best,
        f"start_{objective}": ("start", [a.value for a in attempts]),
        "start_flags": ("start", ["; ".join(a.flags) for a in attempts]),
        "start_value": (("start", "parameter"), [a.x for a in attempts]),
    }).assign_attrs(warnings=remarks)  # fmt: skip


def with_cause(fit: xr.Dataset, cause: str) -> xr.Dataset:
    """A failed fit with its likely `cause` added to its message. A good one stays as it is."""
    if fit["status"] == "ok" or not cause:
        return fit
    return fit.assign(message=f"{fit['message'].item()} {cause}")
