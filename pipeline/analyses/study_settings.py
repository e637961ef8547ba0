"""All that a stored study depends on. A study and the report must agree on it."""

import xarray as xr

from argand.analyses.kind import kind
from argand.analyses.toy import refit_values
from argand.config.common import Refit, Toys
from argand.config.load import Analysis
from argand.config.settings import Settings, settings_of
from argand.config.variants import hypothesis_analysis, variant_analysis
from argand.datasets.files import digest
from argand.errors import ArgandError


def result_key(result: xr.Dataset | None) -> str:
    """A hash of all that a stored result depends on, including the corrections that it has."""
    if result is None:
        return ""
    if "revision" not in result.attrs:
        return digest(result.attrs["settings"])
    # The number of starts counts too, since the settings do not tell how long a search went on.
    return digest([result.attrs["settings"], result.attrs["revision"], result.sizes.get("start")])


def study_settings(
    analysis: Analysis, group: str, waves: xr.Dataset | None, fit: xr.Dataset | None
) -> Settings:
    """The settings of the study that is stored as `group`, on top of these two stages."""
    config = analysis.config
    if group == "moments":
        events = digest(kind(analysis).stage1_settings(may_be_gone=True))
        return settings_of(config, include={group}) | {"fits": [result_key(waves), events]}
    if group == "spin_scan":  # it rests on the settings of stage 1, and not on its result
        return {"fits": ["" if waves is None else digest(waves.attrs["settings"])]}
    if group == "model_building":
        return settings_of(config, include={group}) | {"fits": [result_key(waves)]}
    fits = {"fits": [result_key(waves), result_key(fit)]}
    if group == "bootstrap":
        return settings_of(config, include={group}) | fits
    if group == "refit":
        return settings_of(config.refit or Refit(), exclude={"run"}) | fits
    if group == "toys":
        follows_fit = (config.toys or Toys()).truth == "fit"
        truth = {"follows_refit": follows_fit and bool(refit_values(analysis.output, fit))}
        return settings_of(config, include={"toys", "refit"}) | fits | truth
    if group == "comparison":
        inputs = [_input_key(hypothesis_analysis(analysis, name)) for name in config.hypotheses]
        return settings_of(config, include={"hypotheses", "compare"}) | fits | {"inputs": inputs}
    inputs = [_input_key(variant_analysis(analysis, name)) for name in config.variants]
    return settings_of(config, include={"variants"}) | fits | {"inputs": inputs}


def _input_key(variant: Analysis) -> str:
    """A hash of the settings and the files of a variant, or "missing" if a file is."""
    try:
        if variant.config.fits_events:
            return digest(kind(variant).stage1_settings())
        return digest(kind(variant).plan_stage2().settings)
    except ArgandError:
        return "missing"
