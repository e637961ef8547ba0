"""The numbers of an intensity plot: a wave or a coherent sum, in one t′ bin or summed over t′."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from argand.arrays import Bools, Floats
from argand.datasets.spin_density import OK
from argand.datasets.store import CELL, as_dataset
from argand.errors import ArgandError
from argand.physics.reaction import FLAT
from argand.physics.spin import ORBITALS
from argand.stage1_massindep import observables

_OF_A_SUM = "amplitude", "covariance", "integral", "status"
_TREE_WAVE = re.compile(r"(\d+[+-]{1,2}) (-?\d+[+-]) .+")
_TWO_BODY_WAVE = re.compile(rf"([{ORBITALS}])[+-]?\d[+-]")
_SAME_EDGE = 1e-6  # GeV, or GeV²


@dataclass(frozen=True)
class ModelIntensity:
    """A fit's events in the mass bins from `low` to `high`, and NaN where it was not fitted.

    `components` has the name of each, whether it is resonant, and its own intensity.
    """

    low: Floats
    high: Floats
    total: Floats
    components: Sequence[tuple[str, bool, Floats]] = field(default_factory=list)


@dataclass(frozen=True)
class Intensity:
    """Measured events in the bins from `low` to `high`, NaN where there is no point, and any fit.

    A bin is `incomplete` if its sum is left out because a cell of it is missing.
    """

    low: Floats
    high: Floats
    value: Floats
    error: Floats
    incomplete: Bools
    model: ModelIntensity | None = None


def spin_groups(names: Sequence[str], *, by_projection: bool = False) -> dict[str, list[str]]:
    """The waves of each J^PC, or each J^PC M^ε, in the order of J. The flat wave has none."""
    groups: dict[str, list[str]] = {}
    spins = {}
    for name in names:
        if tree := _TREE_WAVE.fullmatch(name):
            key = f"{tree[1]} {tree[2]}" if by_projection else tree[1]
            spins[key] = int(tree[1].rstrip("+-"))
        elif two_body := _TWO_BODY_WAVE.fullmatch(name):
            key = name if by_projection else f"{two_body[1]} waves"
            spins[key] = ORBITALS.index(two_body[1])
        elif name == FLAT:
            continue
        else:
            raise ArgandError(
                f'The name "{name}" does not give the spin of its wave. Pass the waves of each '
                "total to argand.plot.intensity as a list."
            )
        groups.setdefault(key, []).append(name)
    if not groups:
        raise ArgandError("The selection holds no wave that has a spin.")
    return {key: groups[key] for key in sorted(groups, key=lambda key: (spins[key], key))}


def require_sums(waves: xr.Dataset) -> None:
    """Refuse an input whose waves cannot be added coherently."""
    for name in _OF_A_SUM:
        if name not in waves:
            raise ArgandError(
                f'This input has no "{name}", so its waves cannot be added. A coherent sum needs '
                "the amplitudes, covariance and integral matrix of a stage-1 result."
            )


def _in_cells(waves: xr.Dataset, sums: Mapping[str, Sequence[str]]) -> dict[str, Floats]:
    """The value and the error (2, t′, mass) of each sum of waves. One t′ bin is read at a time."""
    known = list(waves["wave"].values)
    steps = observables.freed_owners(waves)
    stored = [key for key, names in sums.items() if len(names) == 1 and names[0] not in steps]
    needed = ["rho", "intensity_error"] if stored else []
    if len(stored) < len(sums):
        require_sums(waves)
        needed += _OF_A_SUM
    found = {key: np.empty((2, *waves["status"].shape)) for key in sums}
    for t in range(waves.sizes["tprime"]):
        row = waves[needed].isel(tprime=[t]).load()
        for key, names in sums.items():
            if key in stored:
                a = known.index(names[0])
                value = row["rho"].values[0, :, a, a].real
                found[key][:, t] = value, row["intensity_error"].values[0, :, a]
            else:
                total = observables.intensity(row, names)
                found[key][:, t] = total["value"].values[0], total["error"].values[0]
    return found


def _places(wanted: xr.Dataset, among: xr.Dataset, dim: str) -> list[int | None]:
    """For each bin of `wanted` along a dimension, the bin of `among` that has the same edges."""
    same = np.ones((wanted.sizes[dim], among.sizes[dim]), bool)
    for edge in (f"{dim}_low", f"{dim}_high"):
        same &= np.abs(wanted[edge].values[:, None] - among[edge].values) < _SAME_EDGE
    return [int(np.argmax(row)) if row.any() else None for row in same]


def _fit_rows(waves: xr.Dataset, fit: xr.Dataset) -> list[int]:
    """The fit's t′ bin for each of the data's; none at all if it lacks one."""
    rows = _places(waves, fit, "tprime")
    if rows == [None]:
        tprime, low, high = waves["tprime"].item(), fit["tprime_low"], fit["tprime_high"]
        return np.flatnonzero((low <= tprime) & (tprime < high) | (low == tprime))[:1].tolist()
    return [] if None in rows else [row for row in rows if row is not None]


def _model_sum(
    waves: xr.Dataset, fit: xr.Dataset, names: Sequence[str], is_off: Bools
) -> ModelIntensity | None:
    """The fit's sum over the t′ bins of `waves`; None unless it has all the waves and these bins.

    A wave that `is_off` (t′, mass, wave) in a cell adds nothing to the data there, nor to this.
    """
    fitted = list(fit["wave"].values)
    rows = _fit_rows(waves, fit)
    if not rows or not set(names) <= set(fitted):
        return None
    own = [fitted.index(name) for name in names]
    rho = fit["model_rho"].values[rows][:, :, own][..., own]
    off = np.zeros(rho.shape[:3], bool)
    integral = np.full(rho.shape, 1 if len(names) == 1 else np.nan, complex)
    stored = None
    if len(names) > 1:
        stored = waves["integral"].sel(wave=list(names), wave_b=list(names)).values
    for m, place in enumerate(_places(fit, waves, "mass")):
        if place is not None:
            off[:, m] = is_off[:, place]
            if stored is not None:
                integral[:, m] = np.nan_to_num(stored[:, place])
    terms = np.where(off[..., None] | off[..., None, :], 0, rho * integral)
    total = np.where(off.all(axis=(0, 2)), np.nan, terms.sum(axis=(0, 2, 3)).real)
    if not np.isfinite(total).any():
        return None

    components = []
    if len(names) == 1:
        parts = fit["component_intensity"].values[..., own[0]][:, rows]
        for name, resonant, part in zip(
            fit["component"].values, fit["resonant"].values, parts, strict=True
        ):
            if np.isfinite(part).any():
                summed = np.where(off[..., 0], 0, part).sum(axis=0)
                summed[np.isnan(total)] = np.nan
                components.append((str(name), bool(resonant), summed))
    return ModelIntensity(fit["mass_low"].values, fit["mass_high"].values, total, components)


def _is_off(waves: xr.Dataset) -> Bools:
    """Where (t′, mass, wave) stage 1 has set a wave to zero. In a table it may just be missing."""
    is_fit = waves.attrs.get("errors") == "fit"
    off: Bools = ~waves["active"].values & (waves["status"].values == OK)[..., None] & is_fit
    return off


def tprime_bins_overlap(waves: xr.Dataset) -> bool:
    """Whether a sum over the t′ bins would count events twice."""
    order = np.argsort(waves["tprime_low"].values)
    low, high = waves["tprime_low"].values[order], waves["tprime_high"].values[order]
    return bool((low[1:] < high[:-1] - _SAME_EDGE).any())


def _require_disjoint(waves: xr.Dataset) -> None:
    if tprime_bins_overlap(waves):
        raise ArgandError("The t' bins overlap, so they cannot be added. Select some that do not.")


def summed_intensities(
    waves: xr.Dataset, sums: Mapping[str, Sequence[str]], fit: xr.Dataset | None
) -> dict[str, Intensity]:
    """Each coherent sum of waves against the mass, added up over all t′ bins of `waves`.

    The cells are independent, so their errors add in quadrature. A mass bin with a failed or
    unmeasured cell has no point. A wave that stage 1 left out of a cell is zero there.
    """
    known = list(waves["wave"].values)
    ok = waves["status"].values == OK
    active = waves["active"].values
    is_off = _is_off(waves)
    _require_disjoint(waves)
    if fit is not None:
        fit = as_dataset(fit)[["model_rho", "component_intensity"]].compute()
    found = {}
    for key, (value, error) in _in_cells(waves, sums).items():
        own = [known.index(name) for name in sums[key]]
        on = active[..., own].any(axis=-1)
        off = is_off[..., own].all(axis=-1)
        value = np.where(off, 0, np.where(ok & on, value, np.nan)).sum(axis=0)
        error = np.sqrt((np.where(off, 0, error) ** 2).sum(axis=0))
        value[off.all(axis=0)] = np.nan
        incomplete = np.isnan(value) & on.any(axis=0) & (len(ok) > 1)
        model = None if fit is None else _model_sum(waves, fit, sums[key], is_off[..., own])
        low, high = waves["mass_low"].values, waves["mass_high"].values
        found[key] = Intensity(low, high, value, error, incomplete, model)
    return found


def observed_intensity(
    waves: xr.Dataset, names: Sequence[str], *, along: str, relative: bool
) -> Intensity:
    """`observables.intensity` along "mass" or "tprime", summed over the other of the two."""
    if relative or "covariance" not in waves:
        require_sums(waves)
    other = "tprime" if along == "mass" else "mass"
    if other == "tprime":
        _require_disjoint(waves)
    found = observables.intensity(waves, names, sum_over=other, relative=relative)
    own = np.isin(waves["wave"].values, names)
    active = waves["active"].values[..., own]
    axis = CELL.index(other)
    on = active.any(axis=(axis, 2))
    is_whole = (active | _is_off(waves)[..., own]).all(axis=(axis, 2))
    value = np.where(on & is_whole, found["value"].values, np.nan)
    incomplete = np.isnan(value) & on & (waves.sizes[other] > 1)
    low, high = waves[f"{along}_low"].values, waves[f"{along}_high"].values
    return Intensity(low, high, value, found["error"].values, incomplete)
