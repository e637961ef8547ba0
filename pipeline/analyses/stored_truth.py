"""``simulate.truth`` as a store: the fits in it, and the analysis that describes their model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from argand.analyses.toy import refit_values
from argand.analyses.toy_content import Content
from argand.config.load import Analysis
from argand.datasets.files import digest
from argand.datasets.statuses import failures, is_usable, unfinished
from argand.datasets.store import has_group, open_group
from argand.datasets.store_records import is_store

KEY = "simulate.truth"


class StoredFits(NamedTuple):
    """The stage 1 of a store, any stage 2 of that, and the values of any refit that is ok."""

    waves: xr.Dataset
    fit: xr.Dataset | None
    refit: dict[str, float]

    @property
    def key(self) -> str:
        """A hash of what these fits were made from."""
        stage2 = None if self.fit is None else self.fit.attrs["settings"]
        return digest([self.waves.attrs["settings"], stage2, self.refit])

    def model_content(self, analysis: Analysis, tables: Sequence[str]) -> Content:
        """The stored `tables` of stage 1 and any ``[stage2]``, with the plugins of `analysis`."""
        settings = self.waves.attrs["settings"]
        content = {key: settings[key] for key in tables if key in settings}
        if self.fit is not None:
            content["stage2"] = self.fit.attrs["settings"]["stage2"]
        return content | {"plugins": list(analysis.config.plugins)}


def truth_store(analysis: Analysis) -> Path | None:
    """The store that ``simulate.truth`` names, or None if it names something else."""
    name = analysis.need(analysis.config.simulate, "simulate").truth
    if not name or not is_store(analysis.resolve(name)):
        return None
    return analysis.resolve(name)


def stored_fits(analysis: Analysis, store: Path) -> StoredFits:
    """The fits of the `store` that are the truth. One that has failed is refused."""
    if store.resolve() == analysis.output.resolve():
        raise analysis.error(KEY, "is this analysis's own store. Set another output.")
    if not has_group(store, "stage1"):
        raise analysis.error(KEY, f"{store} has no stage 1. Give the store of a fit to events.")
    waves = open_group(store, "stage1")
    if unfinished(waves) or not is_usable(waves):
        raise analysis.error(KEY, f"the stage 1 of {store} is unfinished or has failed.")
    fit = open_group(store, "stage2") if has_group(store, "stage2") else None
    if fit is not None and fit.attrs["config"]["stage2"].get("input"):
        fit = None  # it describes another input than this stage 1
    refit = refit_values(store, fit)
    if fit is not None and failures(fit) and not refit:
        raise analysis.error(KEY, f"the stage 2 of {store} has failed: {failures(fit)[0]}")
    return StoredFits(waves, fit, refit)
