"""What the refit says of stage 2, kept among that group's own warnings so that none is missed."""

import xarray as xr

from argand.config.load import Analysis
from argand.datasets.files import digest
from argand.datasets.store_records import amend_attributes, sound_attributes


def note_refit(analysis: Analysis, fit: xr.Dataset) -> xr.Dataset:
    """The stored stage 2 `fit` with the verdict of its refit, which is also written to the store.

    That replaces the verdict of any earlier refit. The caller must be `writing`.
    """
    refit = sound_attributes(analysis.output / "refit")
    if refit is None or refit["stage2"] != digest(fit.attrs["settings"]):
        return fit
    earlier, verdict = fit.attrs.get("refit_verdict", []), refit["verdict"]
    if verdict == earlier:
        return fit
    others = [line for line in fit.attrs["warnings"] if line not in earlier]
    changes = {"warnings": [*verdict, *others], "refit_verdict": verdict}
    amend_attributes(analysis.output / "stage2", changes)
    return fit.assign_attrs(changes)
