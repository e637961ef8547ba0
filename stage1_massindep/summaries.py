"""The few numbers that the tables of a stored stage 1 need beyond what is stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Bools, Floats, Ints
from argand.datasets.samples import labelled
from argand.datasets.spin_density import OK
from argand.fitting.verdict import RIVAL
from argand.stage1_massindep import observables


class ListedWaves(NamedTuple):
    """One entry for each wave that is on in a good cell: its place, and what was measured there.

    `phase` is in degrees against the wave `reference`, and NaN where it has no error.
    """

    tprime: Ints
    mass: Ints
    wave: Ints
    reference: Ints
    intensity: Floats
    intensity_error: Floats
    phase: Floats
    phase_error: Floats


def intensities_in_cells(waves: xr.Dataset, names: Sequence[str]) -> Floats:
    """The value and the error (name, 2, t′, mass) of each name's `observables.intensity`."""
    found = np.empty((len(names), 2, *waves["status"].shape))
    for t in range(waves.sizes["tprime"]):  # the covariance of all at once may not fit in memory
        row = waves[["amplitude", "covariance", "integral", "status"]].isel(tprime=[t]).load()
        for own, name in zip(found, names, strict=True):
            result = observables.intensity(row, name)
            own[:, t] = result["value"].values[0], result["error"].values[0]
    return found


def list_waves(waves: xr.Dataset) -> ListedWaves:
    """The intensities, and the phases against the strongest wave of each sector that is on."""
    rho, sectors = waves["rho"].values, waves["sector"].values
    good = waves["active"].values & (waves["status"].values == OK)[..., None]
    totals = np.where(good, np.einsum("tmaa->tma", rho).real, 0).sum(axis=(0, 1))
    t, m, wave = np.nonzero(good)
    reference = np.where(good[t, m] & (sectors[wave, None] == sectors), totals, -1).argmax(axis=1)
    phase_error = np.where(wave == reference, 0, waves["phase_error"].values[t, m, wave, reference])
    phase = np.angle(rho[t, m, wave, reference], deg=True)
    intensity, error = rho[t, m, wave, wave].real, waves["intensity_error"].values[t, m, wave]
    if steps := list(observables.freed_owners(waves)):
        found = intensities_in_cells(waves, steps)
        for step, own in zip(steps, found, strict=True):
            rows = waves["wave"].values[wave] == step
            intensity[rows], error[rows] = own[:, t[rows], m[rows]]
    return ListedWaves(
        tprime=t,
        mass=m,
        wave=wave,
        reference=reference,
        intensity=intensity,
        intensity_error=error,
        phase=np.where(np.isfinite(phase_error), phase, np.nan),
        phase_error=phase_error,
    )


def contested_cells(waves: xr.Dataset) -> int:
    """How many good cells have a second minimum close to the best, that is no equal solution."""
    if waves.sizes["minimum"] < 2:
        return 0
    nll = waves["minimum_nll"].values
    unit = np.asarray(waves.get("weight_unit", 1.0))
    close = 2 * (nll[..., 1] - nll[..., 0]) < RIVAL * unit
    return int((close & (waves["status"].values == OK) & (waves["solutions"].values == 1)).sum())


def minimum_heights(fit: xr.Dataset) -> Floats:
    """−2 ln L of each minimum of a Dalitz fit, above that of the best."""
    nll = fit["minimum_nll"].values / float(fit.get("weight_unit", 1.0))
    return 2 * (nll - nll[0])


def of_all_combinations(result: xr.Dataset, name: str) -> Floats:
    """A variable that holds for one combination of identical daughters, times their number."""
    return result[name].values * result["combinations"].values


def mode_sums(result: xr.Dataset, fractions: Floats) -> dict[str, float]:
    """For each mode of a Dalitz result, the sum of the `fractions` of its components."""
    modes = result["mode"].values
    return {mode: fractions @ (modes == mode) for mode in dict.fromkeys(modes)}


def named_asymmetries(result: xr.Dataset) -> dict[str, tuple[float, float]]:
    """The value and error of each CP asymmetry that can differ from 0, by its name in a study."""
    differs = result["cp_differs"].values
    names = [f"{name}.cp_asymmetry" for name in result["component"].values[differs]]
    modes = result["cp_mode"].values if "cp_mode" in result.coords else [""]
    names += [labelled(mode, "overall_cp_asymmetry") for mode in modes]
    columns = []
    for suffix in ("", "_error"):
        if f"cp_asymmetry{suffix}" in result:
            own, overall = (result[f"{x}cp_asymmetry{suffix}"].values for x in ("", "overall_"))
            columns.append(np.append(own[differs], overall).tolist())
        else:
            columns.append([np.nan] * len(names))
    return dict(zip(names, zip(*columns, strict=True), strict=True))


def blinded_asymmetries(result: xr.Dataset) -> Bools:
    """Whether each of the `named_asymmetries` has a hidden offset."""
    own = result["cp_blinded"].values[result["cp_differs"].values]
    return np.append(own, result["overall_cp_blinded"].values)


def is_blinded(result: xr.Dataset) -> bool:
    """Whether any CP asymmetry of a Dalitz fit has a hidden offset."""
    return "overall_cp_blinded" in result and bool(result["overall_cp_blinded"].any())


def lowered_ranks(waves: xr.Dataset) -> Ints:
    """The rank (t′, mass, wave) where a good cell has less than its sector and waves allow, else 0.

    It is told from the columns of T that are zero, since not every store has `fitted_rank`.
    """
    active = waves["active"].values & (waves["status"].values == OK)[..., None]
    if waves.attrs.get("errors") != "fit" or waves.sizes.get("rank", 1) == 1:
        return np.zeros(active.shape, int)
    sectors = waves["sector"].values
    together = (sectors[:, None] == sectors).astype(int)
    asked = (waves["parameter_wave"].values == waves["wave"].values[:, None]).sum(axis=1) // 2
    allowed = np.minimum(asked, active @ together)
    filled = (waves["amplitude"].values != 0) & active[..., None]
    fitted = np.maximum((together @ filled > 0).sum(axis=-1), 1)
    return np.where(active & (fitted < allowed), fitted, 0)


def _where(waves: xr.Dataset, marked: Bools) -> tuple[str, str]:
    """In words, the cells and the sectors that are `marked` (t′, mass, wave)."""
    cells = marked.any(axis=-1).sum()
    highest = waves["mass"].values[marked.any(axis=(0, 2))].max()
    sectors = ", ".join(dict.fromkeys(waves["sector"].values[marked.any(axis=(0, 1))]))
    return f"In {cells} cells, up to {highest:g} GeV", sectors


def rank_notes(waves: xr.Dataset) -> list[str]:
    """A remark on the cells whose rank is lowered, and one on those whose phases are loose."""
    notes = []
    lowered = lowered_ranks(waves) > 0
    if lowered.any():
        cells, sectors = _where(waves, lowered)
        notes.append(
            f"{cells}, the events cannot fix the whole rank of a sector ({sectors}), so it is "
            "lowered. That sector's phases and coherences there follow from the lower rank, and "
            "are not measured."
        )
    if "loose_phases" in waves and (loose := waves["loose_phases"].values).any():
        cells, sectors = _where(waves, loose)
        notes.append(
            f"{cells}, the events hardly fix the sign of a sector's phases ({sectors}). The errors "
            "of its phases and coherences there are too small: see loose_phases."
        )
    return notes
