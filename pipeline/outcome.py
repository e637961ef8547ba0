"""The stored form of a fit from many starts: parameters, status and warnings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc

from argand.arrays import Floats
from argand.fitting.attempts import Attempt, choose
from argand.fitting.parameters import Parameters


def parameter_table(
    names: Sequence[str], values: Floats, covariance: Floats, free: Any
) -> xr.Dataset:
    """Values, errors and covariance by name. A fixed parameter has the error 0."""
    return xr.Dataset(
        {
            "value": ("parameter", values),
            "error": ("parameter", np.sqrt(np.diag(covariance))),
            "free": ("parameter", free),
            "covariance": (("parameter", "parameter_b"), covariance),
        },
        {"parameter": list(names), "parameter_b": list(names)},
    )


def describe_search(
    fit: xr.Dataset,
    parameters: Parameters,
    attempts: Sequence[Attempt],
    objective: str,
    stage: str,
    *,
    goodness: bool = True,
) -> xr.Dataset:
    """Add every start, the status and the warnings. `goodness` says that χ² measures the fit."""
    best, allowed = choose(attempts), parameters.limits[1] - parameters.limits[0]
    loose = [parameters.names[i] for i in np.flatnonzero(~(fit["error"].values < allowed))]
    status, message, remarks = "ok", "", []
    if best.flags:
        status, message = (
            "flagged",
            f"Every start is flagged. The best one: {'; '.join(best.flags)}.",
        )
    elif loose:
        status, message = (
            "undetermined",
            f"The data do not fix all of {', '.join(loose[:6])}{', …' * (len(loose) > 6)}.",
        )
    at_best = sum(not a.flags and abs(a.value - best.value) < 0.1 for a in attempts)
    if at_best == 1:
        remarks.append(f"Only one start found this minimum. Raise {stage}.starts to confirm it.")
    if (lowest := min(attempts, key=lambda a: a.value)).value < best.value - 0.1:
        remarks.append(
            f"A flagged start is lower, at {lowest.value:.1f}: {'; '.join(lowest.flags)}."
        )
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
