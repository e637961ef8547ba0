"""All that the result of a resonance fit depends on, for every kind of analysis."""

import hashlib

import numpy as np
import xarray as xr

from argand.config.load import Analysis
from argand.config.plugins import plugin_settings
from argand.config.settings import Settings, differences, settings_of
from argand.datasets.store import group_attributes, open_group
from argand.stage2_resfit.problem import LeastSquares
from argand.stage2_resfit.template import Template

_ROUNDING = 1e-9  # of χ², relative
# The keys of [stage2] that only say where a file is.
_PLACES = {
    "input": True,
    "covariance": True,
    "start_from": True,
    "channels": {"__all__": {"input"}},
    "waves": {"__all__": {"nonresonant": {"path"}}},
}


def resonance_settings(
    analysis: Analysis, problem: LeastSquares, widths: Settings | None = None
) -> Settings:
    """The settings of stage 2. Its input counts by content, and not by where it came from.

    With several channels, `widths` says which decay each resonance's width runs with.
    """
    config = analysis.config
    settings = {
        "reaction": settings_of(config.reaction),
        "stage2": settings_of(config.stage2, exclude=_PLACES),
        "seed": config.seed,
        "input": hashlib.sha256(problem.fingerprint).hexdigest(),
    }
    if widths:
        settings["widths"] = widths
    templates = {
        component.name: hashlib.sha256(component.shape.fingerprint).hexdigest()
        for component in problem.components
        if isinstance(component.shape, Template)
    }
    if templates:
        settings["templates"] = templates
    settings |= plugin_settings(analysis, shapes=True)
    attributes = group_attributes(analysis.output, "stage2")
    if attributes is not None:
        changed = {key.partition(".")[0] for key in differences(attributes["settings"], settings)}
        only_input_differs = bool(changed) and changed <= {"input", "templates"}
        if only_input_differs and _is_same_fit(open_group(analysis.output, "stage2"), problem):
            return attributes["settings"]
    return settings


def _is_same_fit(fit: xr.Dataset, problem: LeastSquares) -> bool:
    """Whether this problem gives the stored fit's χ² at its values.

    It does if the two inputs differ only by the rounding of another processor.
    """
    if list(fit["parameter"].values) != problem.parameters.names:
        return False
    with np.errstate(all="ignore"):
        chi2 = problem.chi2(fit["value"].values)
    same_points = fit["points"] == problem.size
    return bool(same_points and abs(chi2 - fit["chi2"]) < _ROUNDING * chi2)


def assumed_error_warning(error: float | None) -> str:
    """The label of a fit whose input has the errors of ``stage2.assumed_error``."""
    return f"The input's errors are assumed: {error:g} on Re T and Im T."
