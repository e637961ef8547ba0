"""The driver of every fit from many starts, and the form in which such a fit is stored."""

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.datasets.roles import is_headline
from argand.execution.executor import Executor
from argand.execution.stored import log
from argand.fitting.fit import Fit, starts_at_best
from argand.fitting.parameters import Parameters
from argand.fitting.standard_errors import standard_errors
from argand.fitting.starts import Starts, search
from argand.fitting.verdict import fit_status, fit_warnings


def parameter_table(parameters: Parameters, values: Floats, covariance: Floats) -> xr.Dataset:
    """Values, errors and covariance by name. A fixed parameter has the error 0."""
    return xr.Dataset(
        {
            "value": ("parameter", values),
            "error": ("parameter", standard_errors(covariance)),
            "free": ("parameter", parameters.free),
            "role": ("parameter", np.array([p.role for p in parameters.members], str)),
            "angle": ("parameter", parameters.angles),
            "covariance": (("parameter", "parameter_b"), covariance),
        },
        {"parameter": parameters.names, "parameter_b": parameters.names},
    )


def stored_values(result: xr.Dataset, parameters: Parameters) -> Floats:
    """The values of a stored fit, in the order of these parameters."""
    by_name = dict(zip(result["parameter"].values, result["value"].values, strict=True))
    return parameters.vector(by_name)


def multistart(fit: Fit, starts: Starts, executor: Executor) -> xr.Dataset:
    """The best minimum of the starts, with its errors, status and warnings, and every start."""
    if fit.degeneracy:
        log.warning("%s: %s", starts.title, fit.degeneracy)
    minimum = fit.conclude(search(fit, starts, executor), executor)
    attempts = minimum.attempts
    table = parameter_table(fit.parameters, minimum.x, minimum.covariance)
    status, message = fit_status(fit, minimum)
    result = table.merge(minimum.statistics, compat="no_conflicts", join="exact").assign(
        {
            "status": status,
            "message": message,
            "starts_at_best": starts_at_best(attempts),
            f"start_{fit.objective}": ("start", [a.value * minimum.unit for a in attempts]),
            "start_flags": ("start", ["; ".join(a.flags) for a in attempts]),
            "start_value": (("start", "parameter"), [a.x for a in attempts]),
        }
    )
    warnings = fit_warnings(fit, minimum, is_headline(table), starts.table)
    return result.assign_attrs(warnings=warnings, error_method=minimum.error_method)
