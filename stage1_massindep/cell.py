"""The mass-independent fit of one (t′, mass) cell, from decay amplitudes to ρ and its errors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Complexes, Floats
from argand.fitting.newton import Minimum
from argand.fitting.propagation import density_covariance, phase_variance
from argand.stage1_massindep.anchor import anchor, anchor_jacobian
from argand.stage1_massindep.integrals import Chunk, Sector, sum_products, whiten
from argand.stage1_massindep.likelihood import Likelihood, spans, split
from argand.stage1_massindep.search import Search, search

_BLOCK = 1024


@dataclass(frozen=True)
class Cell:
    """The waves that are active in a cell, and its events. Each sample can be read many times."""

    waves: Sequence[str]
    sectors: Sequence[Sector]
    data: Callable[[], Iterable[Chunk]]
    accepted: Callable[[], Iterable[Chunk]]
    generated: Callable[[], Iterable[Chunk]]


@dataclass(frozen=True)
class CellFit:
    """A status, its reason, and the arrays that were reached, by their names in the store."""

    status: str
    message: str
    arrays: dict[str, Any]


def count_parameters(sectors: Sequence[Sector]) -> int:
    """Real parameters of the anchored form: r(2n − r) in each sector."""
    return sum(s.rank * (2 * len(s.waves) - s.rank) for s in sectors)


def shortage(parameters: int, data: int, accepted: int, generated: int) -> tuple[str, str] | None:
    """The status and reason of a cell whose numbers of events rule out a fit, else None."""
    remedy = "Widen the bins, or drop waves."
    if not accepted or not generated:
        return "no_monte_carlo", f"No {'accepted' if generated else 'generated'} Monte Carlo."
    if accepted > generated + 5 * np.sqrt(2 * generated):
        reason = f"{accepted} events accepted of {generated} generated. Is a file missing?"
        return "acceptance_above_one", reason
    if data < parameters:
        return "too_few_events", f"{data} events for {parameters} parameters. {remedy}"
    if (fewer := min(accepted, generated)) < parameters:
        reason = f"{fewer} Monte Carlo events for {parameters} parameters. Generate more."
        return "too_little_monte_carlo", reason
    return None


def whitened_blocks(
    chunks: Iterable[Chunk], sectors: Sequence[Sector], transforms: Sequence[Complexes]
) -> Iterator[tuple[list[Complexes], Floats]]:
    """Blocks of events for a `Likelihood`, given each sector's map (wave, k) to whitened waves."""
    for psi, weights in chunks:
        for at in range(0, len(weights), _BLOCK):
            part = psi[..., at : at + _BLOCK]
            pairs = zip(sectors, transforms, strict=True)
            yield [np.tensordot(w.T, part[s.waves], 1) for s, w in pairs], weights[at : at + _BLOCK]


class Unfittable(Exception):
    """A cell whose Monte Carlo does not define its waves."""


@dataclass(frozen=True)
class Prepared:
    """A cell's likelihood, its W with T = W x for each sector, and its integrals."""

    likelihood: Likelihood
    whitening: Sequence[Complexes]
    integrals: dict[str, Any]


def prepare(cell: Cell) -> Prepared:
    """Integrate the Monte Carlo, and whiten the data with it."""
    sectors = cell.sectors
    generated, generated_weight, _ = sum_products(cell.generated(), sectors)
    accepted, _, _ = sum_products(cell.accepted(), sectors)
    norm = np.sqrt(np.diag(generated).real / generated_weight)
    if not (norm > 0).all():
        raise Unfittable(
            f'"{cell.waves[int(np.argmin(norm > 0))]}" vanishes here. Set a threshold.'
        )
    generated, accepted = (
        x / generated_weight / np.outer(norm, norm) for x in (generated, accepted)
    )
    whitening = [whiten(accepted[np.ix_(s.waves, s.waves)]) for s in sectors]
    for sector, w in zip(sectors, whitening, strict=True):
        if w.shape[1] < len(w):
            unseen = 1 - np.diag(w @ np.linalg.pinv(w)).real
            names = ", ".join(
                f'"{cell.waves[i]}"' for i in sector.waves[unseen > unseen.max() / 10]
            )
            raise Unfittable(
                f"The accepted Monte Carlo cannot tell {names} apart. Set a threshold."
            )
    transforms = [w / norm[s.waves, None] for s, w in zip(sectors, whitening, strict=True)]
    blocks = list(whitened_blocks(cell.data(), sectors, transforms))
    integrals = {"integral": generated, "accepted_integral": accepted, "normalisation": norm**2}
    return Prepared(Likelihood(blocks, [s.rank for s in sectors]), whitening, integrals)


def fit_cell(cell: Cell, *, seed: Sequence[int], starts: int, raised_starts: int) -> CellFit:
    """Maximise the extended likelihood. ρ_aa counts acceptance-corrected events."""
    try:
        prepared = prepare(cell)
    except Unfittable as reason:
        return CellFit("degenerate", str(reason), {})
    sectors, likelihood, whitening = cell.sectors, prepared.likelihood, prepared.whitening
    arrays = dict(prepared.integrals)
    found = search(likelihood, seed, starts, raised_starts)
    if found is None:
        return CellFit("not_converged", "No start reached a finite likelihood.", arrays)

    best = found.best
    arrays |= _search_record(found, sectors, whitening)
    arrays |= _amplitudes_and_errors(best.x, best.covariance, sectors, whitening)
    arrays["yield_ratio"] = best.x @ best.x / likelihood.weights.sum()
    return CellFit(*_verdict(best, arrays["yield_ratio"]), arrays)


def _shapes(sectors: Sequence[Sector]) -> list[tuple[int, int]]:
    return [(len(s.waves), s.rank) for s in sectors]


def _stack(parts: Sequence[Complexes], sectors: Sequence[Sector]) -> Complexes:
    """The T of all sectors in one array (wave, rank), padded with zeros."""
    shapes = _shapes(sectors)
    out = np.zeros((sum(n for n, _ in shapes), max(r for _, r in shapes)), complex)
    for part, sector in zip(parts, sectors, strict=True):
        out[sector.waves, : sector.rank] = part
    return out


def _search_record(
    found: Search, sectors: Sequence[Sector], whitening: Sequence[Complexes]
) -> dict[str, Any]:
    def amplitudes(x: Floats) -> Complexes:
        pairs = zip(whitening, split(x, _shapes(sectors)), strict=True)
        return _stack([anchor(w @ part)[0] for w, part in pairs], sectors)

    counts = np.bincount(found.start_minimum[found.start_minimum >= 0])
    return {
        "nll": found.best.value,
        "edm": found.best.edm,
        "smallest_eigenvalue": found.best.eigenvalues[0],
        "start_nll": found.start_nll,
        "starts_at_best": counts[0],
        "minimum_nll": found.minimum_nll,
        "minimum_starts": counts,
        "minimum_amplitude": np.array([amplitudes(x) for x in found.minima]),
    }


def _amplitudes_and_errors(
    x: Floats, covariance: Floats, sectors: Sequence[Sector], whitening: Sequence[Complexes]
) -> dict[str, Any]:
    shapes = _shapes(sectors)
    parts, jacobians = zip(*map(anchor_jacobian, whitening, split(x, shapes)), strict=True)
    jacobian = block_diag(*jacobians)
    covariance = jacobian @ covariance @ jacobian.T
    size = sum(n for n, _ in shapes)
    rho, intensity_error = np.zeros((size, size), complex), np.zeros(size)
    phase_error = np.full((size, size), np.nan)
    for sector, part, span in zip(sectors, parts, spans(shapes), strict=True):
        block = np.ix_(sector.waves, sector.waves)
        rho[block] = part @ part.conj().T
        variances = density_covariance(part, covariance[span, span])
        intensity_error[sector.waves] = np.sqrt(np.diag(variances[0]))
        phase_error[block] = np.degrees(np.sqrt(phase_variance(rho[block], *variances)))
    return {
        "rho": rho,
        "amplitude": _stack(parts, sectors),
        "covariance": covariance,
        "intensity_error": intensity_error,
        "phase_error": phase_error,
    }


def _verdict(best: Minimum, yield_ratio: float) -> tuple[str, str]:
    if not (best.edm < 1e-4 and abs(yield_ratio - 1) < 1e-3):
        reason = (
            f"The fit stopped {best.edm:.2g} above a minimum, at {yield_ratio:.4f} of the yield."
        )
        return "not_converged", reason
    if not best.eigenvalues[0] > 1e-7:
        return "flat_direction", "The data do not fix all of ρ. Lower the rank, or drop waves."
    return "ok", ""
