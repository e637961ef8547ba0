"""What the toys of all analyses in cells share: their true values, and their starts."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.toy import ToyTruth, parameter_start
from argand.arrays import Complexes, Floats
from argand.datasets.spin_density import VETOED
from argand.simulation.fitted_cells import CellTruth, mean_density, usable_cells
from argand.stage2_resfit.model import Model

_BIN_EDGES = "tprime_low", "tprime_high", "mass_low", "mass_high"


class CellNumber(NamedTuple):
    """An intensity, a phase in degrees, or a moment of one cell."""

    name: str
    role: str
    value: float
    error: float


def _numbers(waves: xr.Dataset, rho: Complexes, moments: Floats | None) -> Iterator[CellNumber]:
    """The numbers of each usable cell of `waves`, with their values from `rho` or the `moments`.

    A reaction that has moments may be ambiguous, and only those are the same in all solutions.
    A phase is relative to the first active wave of its sector.
    """
    cells = np.argwhere(usable_cells(waves))
    if moments is not None:
        errors = waves["moment_error"].values
        for k, moment in enumerate(waves["moment"].values):
            for t, m in cells:
                yield CellNumber(f"{moment}[{t}, {m}]", "moment", moments[t, m, k], errors[t, m, k])
        return
    names = waves["wave"].values
    sectors = waves["sector"].values
    active = waves["active"].values
    intensity_errors = waves["intensity_error"].values
    phase_errors = waves["phase_error"].values
    for t, m in cells:
        anchors: dict[str, int] = {}
        for w in np.flatnonzero(active[t, m]).tolist():
            name = f"{names[w]}.intensity[{t}, {m}]"
            yield CellNumber(name, "intensity", rho[t, m, w, w].real, intensity_errors[t, m, w])
            anchor = anchors.setdefault(sectors[w], w)
            if anchor != w:
                element = rho[t, m, w, anchor]
                phase = np.angle(element, deg=True) if element else np.nan
                name = f"{names[w]}.phase[{t}, {m}]"
                yield CellNumber(name, "phase", phase, phase_errors[t, m, w, anchor])


def cell_numbers(waves: xr.Dataset) -> Iterator[CellNumber]:
    """The numbers of a stage 1 in cells that toys compare with the truth."""
    moments = waves["moment_value"].values if "moment" in waves.dims else None
    return _numbers(waves, waves["rho"].values, moments)


def _true_cell_values(waves: xr.Dataset, truth: CellTruth, *, normalised: bool) -> dict[str, float]:
    """The true value of each of the `cell_numbers`, by name."""
    moments = None
    if "moment" in waves.dims:
        matrix = waves["moment_matrix"].values
        own = truth.amplitudes if normalised else truth.factors
        moments = np.einsum("kab,tmab->tmk", matrix, mean_density(own)).real
    numbers = _numbers(waves, mean_density(truth.amplitudes), moments)
    return {number.name: float(number.value) for number in numbers}


def scaled_couplings(model: Model, values: Mapping[str, float], scale: float) -> dict[str, float]:
    """The `values` of the model's parameters, for `scale` times as many events."""
    x = model.parameters.vector(values)
    x[model.shared_size :] *= np.sqrt(scale)
    return dict(zip(model.parameters.names, x.tolist(), strict=True))


def sign_sets(model: Model) -> list[list[str]]:
    """The names of the couplings of each t′ bin, rank and sector, whose common sign is free."""
    names = np.array(model.parameters.names[model.shared_size :])
    sets = []
    for couplings in names.reshape(-1, len(model.leading_terms), 2):
        for sector in model.sectors:
            inside = np.isin([term.wave for term in model.leading_terms], sector)
            sets.append(couplings[inside].ravel().tolist())
    return sets


def cell_toy_truth(
    source: str,
    waves: xr.Dataset,
    truth: CellTruth,
    model: Model | None,
    values: Mapping[str, float],
    *,
    normalised: bool = False,
) -> ToyTruth:
    """The true numbers of the cells, and the `values` of any resonance `model`.

    Moments are those of the reaction's own Ψ, or of the `normalised` ones.
    """
    failed = int((~usable_cells(waves) & (waves["status"].values != VETOED)).sum())
    warnings = []
    if failed and source != "simulate":
        warnings.append(f"{failed} cells of the nominal fit failed, and have no signal in a toy.")
    by_fit = {
        "stage1": _true_cell_values(waves, truth, normalised=normalised),
        "stage2": values,
        "refit": values,
    }
    return ToyTruth(source, by_fit, sign_sets(model) if model else (), warnings)


def cell_starts(
    waves: xr.Dataset, amplitudes: Complexes, values: Mapping[str, float]
) -> dict[str, xr.Dataset]:
    """The starts of a toy: T (t′, bin, wave, rank) in the cells, and any `values` of stage 2."""
    labels = {name: (waves[name].dims, waves[name].values) for name in ("wave", *_BIN_EDGES)}
    starts = {"stage1": xr.Dataset({"amplitude": (waves["amplitude"].dims, amplitudes)}, labels)}
    if values:
        starts["stage2"] = parameter_start(values)
    return starts
