"""The mass-independent fit of one (t′, mass) cell, from decay amplitudes to ρ and its errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import alignment, density_covariance, phase_variance
from argand.stage1_massindep.anchor import anchor
from argand.stage1_massindep.covariance import anchored_result, largest_leverage
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.likelihood import Likelihood, join, spans, split
from argand.stage1_massindep.preparation import Cell, Prepared, Unfittable, prepare
from argand.stage1_massindep.search import Search, search

_MOST_LEVERAGE = 0.1


@dataclass(frozen=True)
class CellFit:
    """A status, its reason, and the arrays that were reached, by their names in the store."""

    status: str
    message: str
    arrays: dict[str, Any]


def count_parameters(sectors: Sequence[Sector]) -> int:
    """Real parameters of the anchored form: r(2n − r) in each sector."""
    return sum(s.rank * (2 * len(s.waves) - s.rank) for s in sectors)


def too_many_accepted(accepted: float, generated: float, events: int) -> bool:
    """Whether sums of weights show an acceptance above 1, given the number of generated events."""
    return accepted > generated * (1.02 + 5 * np.sqrt(2 / max(events, 1)))


def shortage(
    parameters: int, counts: Sequence[int], weights: Sequence[float]
) -> tuple[str, str] | None:
    """The status and reason of a cell whose events rule out a fit, else None.

    Both sequences hold data, accepted and generated Monte Carlo: their numbers, and their weights.
    """
    (data, accepted, generated), remedy = counts, "Widen the bins, or drop waves."
    if not accepted or not generated:
        return "no_monte_carlo", f"No {'accepted' if generated else 'generated'} Monte Carlo."
    if too_many_accepted(weights[1], weights[2], generated):
        reason = f"{weights[1]:.0f} events are accepted of {weights[2]:.0f} generated."
        return "acceptance_above_one", f"{reason} Is a file missing, or a weight wrong?"
    if data < parameters:
        return "too_few_events", f"{data} events for {parameters} parameters. {remedy}"
    if (fewer := min(accepted, generated)) < parameters:
        reason = f"{fewer} Monte Carlo events for {parameters} parameters. Generate more."
        return "too_little_monte_carlo", reason
    return None


def _minimum(
    prepared: Prepared,
    seed: Sequence[int],
    starts: int,
    raised: int,
    guesses: Sequence[Floats] = (),
) -> tuple[Likelihood, Search]:
    """The likelihood of the data, with the floor that its best minimum needed, and the search.

    Negative weights make a spike of the NLL wherever the intensity of such an event can vanish.
    So the search runs on a cushioned likelihood. Its minimum is then followed into the plain one,
    and kept there if no single event dominates.
    """
    data = prepared.likelihood()
    searched = prepared.cushioned(data) if data.weights.min() < 0 else data
    found = search(searched, seed, starts, raised, guesses)
    if found is None:
        raise Unfittable("not_converged", "No start reached a finite likelihood.")
    if searched.floor:
        plain = polish(data, data.hessian, found.best.x, directions=data.directions, iterations=8)
        if _verdict(plain, 1.0)[0] == "ok" and largest_leverage(data, plain) < _MOST_LEVERAGE:
            return data, replace(found, best=plain)
    return replace(data, floor=searched.floor), found


def fit_cell(
    cell: Cell,
    *,
    seed: Sequence[int],
    starts: int,
    raised_starts: int,
    monte_carlo_errors: bool | str = False,
) -> CellFit:
    """Maximise the extended likelihood. ρ_aa counts acceptance-corrected events."""
    try:
        prepared = prepare(cell, squares=bool(monte_carlo_errors))
        data, found = _minimum(prepared, seed, starts, raised_starts)
    except Unfittable as failure:
        return CellFit(failure.args[0], failure.args[1], {})
    best = found.best
    observed, expected = data.weights.sum(), best.x @ best.x
    if data.floor:  # the cushion's own events take part in the balance
        observed = expected - prepared.cushioned(replace(data, floor=0.0))(best.x)[1] @ best.x / 2
    arrays = {
        "integral": prepared.integral(prepared.generated),
        "accepted_integral": prepared.integral(prepared.accepted),
        "normalisation": prepared.normalisation,
        "generated_weight": prepared.generated.weight,
        "intensity_floor": data.floor,
        "yield_ratio": expected / observed,
    }
    arrays |= _search_record(found, cell.sectors, prepared.whitening)
    arrays |= _amplitudes_and_errors(
        *anchored_result(prepared, data, best, monte_carlo_errors), cell.sectors
    )
    return CellFit(*_verdict(best, expected / observed), arrays)


def refit_cell(cell: Cell, nominal: Complexes, seed: Sequence[int]) -> Complexes:
    """T (wave, rank) of a resampled cell, in the phases of the `nominal` T; NaN if the fit fails.

    It starts from the nominal solution and from two random points.
    """
    try:
        prepared = prepare(cell)
        own = [nominal[s.waves, : s.rank] for s in cell.sectors]
        guess = join(
            [np.linalg.solve(w, part) for w, part in zip(prepared.whitening, own, strict=True)]
        )
        data, found = _minimum(prepared, seed, 2, 0, [guess])
    except Unfittable:
        return nominal * np.nan
    parts = [
        w @ x for w, x in zip(prepared.whitening, split(found.best.x, data.shapes), strict=True)
    ]
    return _stack([a @ alignment(a, b) for a, b in zip(parts, own, strict=True)], cell.sectors)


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
    parts: Sequence[Complexes], covariance: Floats, sectors: Sequence[Sector]
) -> dict[str, Any]:
    shapes = _shapes(sectors)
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
