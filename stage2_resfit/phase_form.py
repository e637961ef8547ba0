"""The χ² of published intensities and relative phases, each with an error of its own.

    χ² = Σ [(ρ̂_aa − I_a)/σ]² + Σ [(arg ρ̂_ab − φ_ab)/σ]², with each phase difference within ±180°

A wave that has no model in a cell has a free phase there. So n phases against it give only the
n − 1 differences between them, which share the error of the one that is subtracted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import block_diag
from scipy.sparse.csgraph import breadth_first_order, connected_components

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.stage2_resfit.forms import CellForm
from argand.stage2_resfit.measurement import Measurement, used_cells
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.observation import content
from argand.stage2_resfit.seeding import random_couplings

_RANDOM_STARTS = 0.25  # the share of starts whose couplings do not come from the measured phases
_VANISHING = 1e-4  # of the size that ρ_ab would have if the terms of each wave did not cancel
_ANY_PHASE = "where it matches any phase"


def has_valid_chi2(flags: str) -> bool:
    """Whether a start with these flags has a χ² to compare. One that escapes a phase has not."""
    return _ANY_PHASE not in flags


class _Phases(NamedTuple):
    """The fitted phases of one cell: arg ρ of the waves `first` and `second`, as e^{iφ}.

    `whitening` turns their residuals in radians into those of unit error.
    """

    first: list[int]
    second: list[int]
    values: list[complex]
    whitening: Floats


@dataclass(frozen=True)
class PhaseForm(CellForm):
    """An `Observation` of the model's whole ρ. Its `measurement` serves only for the starts.

    Attributes
    ----------
    weights : (t′, bin, residual, wave + phase), which whiten the intensities and then the phases.
    intensities : (t′, bin, wave).
    first, second, phases : (t′, bin, phase), the waves a and b, and e^{iφ_ab}.
    identity : the fitted numbers, in an order that does not depend on the model.
    """

    intensities: Floats
    first: Ints
    second: Ints
    phases: Complexes
    identity: bytes

    def visible(
        self, model: Complexes, slopes: Complexes | None
    ) -> tuple[Complexes, Complexes | None]:
        """The whole model, since intensities and phases say nothing of a rank."""
        return model, slopes

    def first_couplings(
        self, model: Model, basis: Complexes, rng: np.random.Generator
    ) -> Complexes:
        """Couplings that suit the measured phases, or at times random ones: phases have gaps."""
        if model.rank > 1 or rng.random() < _RANDOM_STARTS:
            return random_couplings(model, basis, self.measurement.amplitudes, rng)
        return super().first_couplings(model, basis, rng)

    def fingerprint(self, points: Points) -> bytes:
        return self.identity

    def flags(self, model: Model, x: Floats, points: Points) -> list[str]:
        """A remark on each fitted phase where the model vanishes, and so matches any phase."""
        shapes = model.line_shapes(x, points)
        sizes = np.zeros(self.intensities.shape)  # what each wave would be without interference
        for term, part in zip(model.terms, model.term_amplitudes(x, shapes, points), strict=True):
            sizes[..., term.wave] += (np.abs(part) ** 2).sum(axis=(-2, -1))
        fitted = self.weights[..., len(model.waves) :].max(axis=-2) > 0
        bins = np.arange(len(points.mass))[:, None]
        remarks = []
        for t, amplitudes in enumerate(model.amplitudes(x, shapes, points)):
            _, _, rho = self._pairs(t, amplitudes)
            scale = np.sqrt(sizes[t][bins, self.first[t]] * sizes[t][bins, self.second[t]])
            for m, k in np.argwhere(fitted[t] & (np.abs(rho) < _VANISHING * scale)):
                a, b = (model.wave_label(waves[t, m, k]) for waves in (self.first, self.second))
                remarks.append(
                    f"the interference of {a} and {b} vanishes at {points.mass[m].mean():.4g} GeV, "
                    f"{_ANY_PHASE}"
                )
        return remarks

    def shifted(self, offsets: Floats) -> tuple["PhaseForm", Floats]:
        """The form whose phases take their part of the residuals' `offsets`, and the other part.

        An offset that is added to a phase's residual would leave its jump by 360° where it was.
        """
        size = self.intensities.shape[-1]
        radians = np.linalg.pinv(self.weights[..., size:, size:]) @ offsets[..., size:, None]
        of_intensities = offsets * (np.arange(offsets.shape[-1]) < size)
        return replace(self, phases=self.phases * np.exp(-1j * radians[..., 0])), of_intensities

    def _pairs(self, t: int, model: Complexes) -> tuple[Complexes, Complexes, Complexes]:
        """V_a and V_b (bin, phase, column) of each phase, and their ρ_ab (bin, phase)."""
        bins = np.arange(len(model))[:, None]
        first = model[bins, self.first[t]]
        second = model[bins, self.second[t]]
        return first, second, (first * second.conj()).sum(axis=-1)

    def residuals(self, t: int, model: Complexes) -> Floats:
        _, _, rho = self._pairs(t, model)
        of_intensities = (model.real**2 + model.imag**2).sum(axis=-1) - self.intensities[t]
        of_phases = np.angle(rho * self.phases[t].conj())
        delta = np.concatenate([of_intensities, of_phases], axis=-1)
        return (self.weights[t] @ delta[..., None])[..., 0]

    def jacobian(self, t: int, model: Complexes) -> Floats:
        # δ arg ρ = Re(w* δρ) with w = i/ρ*, so its gradient is w V_b for V_a, and w* V_a for V_b.
        first, second, rho = self._pairs(t, model)
        w = np.divide(1j, rho.conj(), out=np.zeros_like(rho), where=rho != 0)[..., None]
        bins = np.arange(len(model))[:, None]
        waves = np.arange(model.shape[1])
        rows = len(waves) + np.arange(rho.shape[1])
        out = np.zeros((len(model), len(waves) + len(rows), *model.shape[1:]), complex)
        out[:, waves, waves] = 2 * model
        out[bins, rows, self.first[t]] = w * second
        out[bins, rows, self.second[t]] += w.conj() * first
        return self.weights[t] @ out.reshape(*out.shape[:2], -1).view(float)


def _cell_phases(rho: Complexes, errors: Floats, places: Ints, used: Bools) -> _Phases:
    """The phases to fit, of all the input's ρ and errors (wave, wave) in radians in one cell.

    `places` says where each wave of the model is in the input, and `used` whether it is fitted.
    """
    fitted = np.flatnonzero(used)
    known = np.isfinite(errors)
    pairs = []
    values = []
    blocks = [np.zeros((0, 0))]
    for a, b in np.argwhere(np.triu(known[np.ix_(places, places)] & np.outer(used, used))):
        pairs.append((a, b))
        values.append(rho[places[a], places[b]])
        blocks.append(np.array([[1 / errors[places[a], places[b]]]]))
    for free in np.setdiff1d(np.arange(len(rho)), places[fitted]):
        linked = fitted[known[places[fitted], free]]
        if len(linked) < 2:
            continue
        best, *others = linked[np.argsort(errors[places[linked], free], kind="stable")]
        pairs += [(a, best) for a in others]
        values += list(rho[places[others], free] * rho[places[best], free].conj())
        covariance = np.diag(errors[places[others], free] ** 2) + errors[places[best], free] ** 2
        blocks.append(np.linalg.inv(np.linalg.cholesky(covariance)))
    return _Phases([a for a, _ in pairs], [b for _, b in pairs], values, block_diag(*blocks))


def _start_amplitudes(
    intensities: Floats, errors: Floats, phases: _Phases, sectors: Sequence[Ints]
) -> tuple[Complexes, Floats]:
    """Rough amplitudes (wave,) of one cell and their variances, for the first couplings.

    In each sector, only the largest group of waves that phases connect there gets a variance.
    """
    size = len(intensities)
    turns = np.zeros((size, size), complex)
    turns[phases.first, phases.second] = phases.values
    turns[phases.second, phases.first] = np.conj(phases.values)
    amplitudes = np.sqrt(np.maximum(intensities, 0)) + 0j
    rough = errors**2 / np.where(errors > 0, np.maximum(intensities, 0) + errors, 1)
    variances = np.zeros(size)
    _, groups = connected_components(turns != 0)
    for sector in sectors:
        root = max(sector, key=lambda wave: ((groups == groups[wave]).sum(), intensities[wave]))
        order, parents = breadth_first_order(turns != 0, root)
        directions = np.ones(size, complex)
        for wave in order[1:]:
            directions[wave] = turns[wave, parents[wave]] * directions[parents[wave]]
        amplitudes *= directions
        variances[order] = rough[order]
    return amplitudes, variances


def _identity(waves: xr.Dataset, names: Sequence[str], used: Bools) -> bytes:
    """The bins, and all numbers of the fitted waves, with those in the order of their names."""
    ordered = waves.sel(wave=sorted(names)).sortby("wave_b")
    used = used[..., np.argsort(names)]
    edges = [
        waves[f"{axis}_{end}"].values for axis in ("tprime", "mass") for end in ("low", "high")
    ]
    numbers = [ordered[name].values[used] for name in ("rho", "intensity_error", "phase_error")]
    return content(*edges, used.astype(float), *map(np.nan_to_num, numbers))


def phase_form(waves: xr.Dataset, names: Sequence[str], used: Bools) -> PhaseForm:
    """The χ² for a model of the waves `names`, where they are `used` (t′, bin, wave).

    The sectors of its measurement are the groups of waves that fitted phases connect.
    """
    all_names = list(waves["wave"].values)
    places = np.array([all_names.index(name) for name in names])
    rho = waves["rho"].values
    phase_errors = np.radians(waves["phase_error"].values)
    errors = np.nan_to_num(waves["intensity_error"].values[..., places]) * used
    intensities = np.nan_to_num(rho[..., places, places].real) * used
    cells = {
        cell: _cell_phases(rho[cell], phase_errors[cell], places, used[cell])
        for cell in used_cells(used)
    }
    size = len(names)
    connected = np.zeros((size, size), bool)
    for own in cells.values():
        connected[own.first, own.second] = True
    count, groups = connected_components(connected, directed=False)
    sectors = [np.flatnonzero(groups == group) for group in range(count)]

    most = max(len(own.values) for own in cells.values())
    first = np.zeros((*used.shape[:2], most), int)
    second = np.zeros_like(first)
    phases = np.ones(first.shape, complex)
    weights = np.zeros((*used.shape[:2], size + most, size + most))
    amplitudes = np.zeros(used.shape, complex)
    variances = np.zeros(used.shape)
    for cell, own in cells.items():
        count = len(own.values)
        first[cell][:count] = own.first
        second[cell][:count] = own.second
        phases[cell][:count] = own.values
        inverse_errors = 1 / np.where(errors[cell] > 0, errors[cell], np.inf)
        weights[cell][:size, :size] = np.diag(inverse_errors)
        weights[cell][size : size + count, size : size + count] = own.whitening
        amplitudes[cell], variances[cell] = _start_amplitudes(
            intensities[cell], errors[cell], own, sectors
        )
    covariance = np.repeat(variances, 2, axis=-1)[..., None] * np.eye(2 * size)
    rough = Measurement(amplitudes[..., None], covariance, used, sectors, [1] * len(sectors))
    return PhaseForm(
        rough, weights, intensities, first, second, phases, _identity(waves, names, used)
    )


def dependent_phases(form: PhaseForm) -> int:
    """How many fitted phases follow from the others of their cell, as a − c does from a − b − c."""
    size = form.intensities.shape[-1]
    dependent = 0
    for cell in used_cells(form.measurement.used):
        fitted = form.weights[cell][size:].any(axis=-1)
        connected = np.zeros((size, size), bool)
        connected[form.first[cell][fitted], form.second[cell][fitted]] = True
        groups, _ = connected_components(connected, directed=False)
        dependent += int(connected.sum()) - (size - groups)
    return dependent
