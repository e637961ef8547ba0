"""All that the result of a resonance fit depends on, for every kind of analysis."""

import hashlib

import numpy as np
import xarray as xr

from argand.config.load import Analysis
from argand.config.plugins import plugin_settings
from argand.config.settings import Settings, differences, settings_of
from argand.datasets.store import group_attributes, open_group
from argand.stage2_resfit.problem import Problem

_ROUNDING = 1e-9  # of χ², relative


def resonance_settings(analysis: Analysis, problem: Problem) -> Settings:
    """The settings of stage 2. Its input counts by content, and not by where it came from."""
    config = analysis.config
    settings = {
        "reaction": settings_of(config.reaction),
        "stage2": settings_of(config.stage2, exclude={"input", "covariance", "start_from"}),
        "seed": config.seed,
        "input": hashlib.sha256(problem.observation.fingerprint(problem.points)).hexdigest(),
    }
    settings |= plugin_settings(analysis, shapes=True)
    attributes = group_attributes(analysis.output, "stage2")
    if attributes is not None:
        only_input_differs = list(differences(attributes["settings"], settings)) == ["input"]
        if only_input_differs and _is_same_fit(open_group(analysis.output, "stage2"), problem):
            return attributes["settings"]
    return settings


def _is_same_fit(fit: xr.Dataset, problem: Problem) -> bool:
    """Whether this problem gives the stored fit's χ² at its values.

    It does if the two inputs differ only by the rounding of another processor.
    """
    if list(fit["parameter"].values) != problem.model.parameters.names:
        return False
    with np.errstate(all="ignore"):
        chi2 = problem.chi2(fit["value"].values)
    same_points = fit["points"] == problem.observation.points
    return bool(same_points and abs(chi2 - fit["chi2"]) < _ROUNDING * chi2)
