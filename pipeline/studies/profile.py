"""The MINOS interval of one parameter, and its profile."""

import xarray as xr

from argand.analyses.corrections import require_current
from argand.analyses.kind import kind
from argand.arrays import Floats
from argand.config.load import Analysis
from argand.config.order import as_fitted
from argand.datasets.acceptance import inherit_caveats
from argand.errors import ArgandError, suggest
from argand.execution.executor import Executor
from argand.execution.multistart import stored_values
from argand.fitting.fit import Fit
from argand.fitting.profile import Profile, profile
from argand.studies.nominal import Results, nominal_results

_FEWEST_POINTS = 3


def _find_parameter(results: Results, name: str) -> tuple[int, xr.Dataset]:
    """The stage in which a parameter floats, and its result. Stage 2 comes before stage 1."""
    known = []
    for stage, result in ((2, results.fit), (1, results.waves)):
        if result is not None and "free" in result:
            free = list(result["parameter"].values[result["free"].values])
            if name in free:
                return stage, result
            known += free
    raise ArgandError(f'"{name}" is no free parameter. {suggest(name, known)}')


def _profile(shared: tuple[Fit, Floats, Floats], item: tuple[str, int]) -> Profile:
    fit, x, covariance = shared
    name, points = item
    return profile(fit.refit, fit.parameters, x, covariance, name, points)


def run_profile(analysis: Analysis, executor: Executor, name: str, points: int) -> xr.Dataset:
    """The interval and the profile of the parameter `name`. Nothing is stored."""
    nominal = nominal_results(analysis, executor)
    require_current(analysis, *nominal)
    stage, result = _find_parameter(nominal, name)
    fit = kind(as_fitted(analysis, *nominal)).fit_to_profile(stage)
    names = fit.parameters.names
    x = stored_values(result, fit.parameters)
    covariance = result["covariance"].sel(parameter=names, parameter_b=names).values
    item = name, max(points, _FEWEST_POINTS)
    (found,) = executor.map("Profile", _profile, (fit, x, covariance), [item])
    own = result.sel(parameter=name)
    scan = xr.Dataset(
        {
            "value": float(own["value"]),
            "error": float(own["error"]),
            "lower": found.lower,
            "upper": found.upper,
            "delta_chi2": ("scan", found.delta_chi2),
        },
        {"scan": found.values, "parameter": name},
    )
    return inherit_caveats(scan, result)
