"""The mass-independent fit of one (t′, mass) cell, from decay amplitudes to ρ and its errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats
from argand.datasets.spin_density import FLAT_DIRECTION
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import alignment, density_covariance, phase_variance
from argand.fitting.weights import effective_events
from argand.stage1_massindep.anchor import anchor
from argand.stage1_massindep.covariance import anchored_result, largest_leverage
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.likelihood import Likelihood, join, spans
from argand.stage1_massindep.moments import cell_moments
from argand.stage1_massindep.preparation import Cell, Prepared, Unfittable, cushion_events
from argand.stage1_massindep.samples import Samples
from argand.stage1_massindep.search import Search, is_flat, search
from argand.stage1_massindep.units import as_given, in_unit

_MOST_LEVERAGE = 0.1
FEW_EVENTS = 10  # for each parameter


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
        reason = f"{weights[1]:.6g} events are accepted of {weights[2]:.6g} generated."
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
    *,
    complete: bool = False,
) -> tuple[Likelihood, Search]:
    """The likelihood of the data, with the floor that its best minimum needed, and the search.

    Negative weights make a spike of the NLL wherever the intensity of such an event can vanish.
    So the search runs on a cushioned likelihood. Its minimum is then followed into the plain one,
    and kept there if no single event dominates. A `complete` search hops, and lists all solutions.
    """
    data = prepared.likelihood()
    searched = prepared.cushioned(data) if data.weights.min() < 0 else data
    found = search(
        searched,
        seed,
        starts,
        raised,
        guesses,
        prepared.mirrors if complete else None,
        hop=complete,
    )
    if found is None:
        raise Unfittable("not_converged", "No start reached a finite likelihood.")
    if searched.floor:
        follow = partial(polish, data, data.hessian, directions=data.directions, iterations=8)
        plain = follow(found.best.x)
        events = prepared.cell.event_numbers.data
        converged = _verdict(plain, 1.0)[0] == "ok"
        if converged and largest_leverage(data, plain, events) < _MOST_LEVERAGE:
            return data, replace(
                found, solutions=[plain, *(follow(s.x) for s in found.solutions[1:])]
            )
    return replace(data, floor=searched.floor), found


def _settle_luminosities(
    samples: Samples,
    given: Floats | None,
    seed: Sequence[int],
    starts: int,
    guess: Sequence[Complexes] = (),
) -> tuple[Floats, Sequence[Complexes]]:
    """The given ones, or else those of the best fit, found in turns with its amplitudes."""
    if given is not None or len(samples.cells) == 1:
        return np.ones(1) if given is None else given / given.sum(), guess
    luminosities = samples.luminosities()
    for turn in range(60):
        prepared = samples.prepared(luminosities)
        guesses = [prepared.point(guess)] if guess else []
        x = _minimum(prepared, seed, starts * (turn == 0), 0, guesses)[1].best.x
        old, luminosities, guess = (
            luminosities,
            samples.luminosities(prepared, x),
            prepared.amplitudes(x),
        )
        if (
            np.abs(luminosities - old) * np.abs(samples.counts[0])
            <= 0.01 * old * samples.counts[1] ** 0.5
        ).all():
            return luminosities, guess
    raise Unfittable("not_converged", "The samples' luminosities do not settle. Give them.")


def fit_cell(
    *cells: Cell,
    seed: Sequence[int],
    starts: int,
    raised_starts: int,
    monte_carlo_errors: bool | str = False,
    luminosities: Floats | None = None,
    unit: float = 1.0,
) -> CellFit:
    """Maximise the extended likelihood. ρ_aa counts acceptance-corrected events.

    Several `cells` are samples that share their amplitudes. Their `luminosities` are fitted unless
    they are given. `unit` is the typical size of the data's weights.
    """
    samples = Samples([in_unit(cell, unit) for cell in cells], squares=bool(monte_carlo_errors))
    sectors = cells[0].sectors
    try:
        shares, guess = _settle_luminosities(samples, luminosities, seed, starts)
        prepared = samples.prepared(shares)
        guesses = [prepared.point(guess)] if guess else []
        data, found = _minimum(prepared, seed, starts, raised_starts, guesses, complete=True)
    except Unfittable as failure:
        return CellFit(failure.args[0], failure.args[1], {})
    best, results = found.best, []
    observed, expected = data.weights.sum(), best.x @ best.x
    if data.floor:  # the cushion's own events take part in the balance
        observed = expected - prepared.cushioned(replace(data, floor=0.0))(best.x)[1] @ best.x / 2
    for solution in found.solutions if prepared.cell.moments is not None else [best]:
        more = np.zeros((len(best.x),) * 2)
        if guess:
            more = samples.luminosity_covariance(prepared, solution.x, solution.covariance, shares)
        results.append(anchored_result(prepared, data, solution, monte_carlo_errors, more))
    parts, *covariances = results[0]
    arrays = {
        "integral": prepared.integral(prepared.generated),
        "accepted_integral": prepared.integral(prepared.accepted),
        "normalisation": prepared.normalisation,
        "generated_weight": prepared.generated.weight,
        "luminosity": shares,
        "monte_carlo_scale": samples.scales(shares),
        "intensity_floor": data.floor,
        "yield_ratio": expected / observed,
        "solutions": len(found.solutions),
        "solution_amplitude": [_stack(result[0], sectors) for result in results],
        "solution_covariance": [result[1] for result in results],
    }
    arrays |= _search_record(found, prepared, starts)
    arrays |= amplitudes_and_errors(parts, covariances[0], sectors)
    arrays |= cell_moments(prepared, parts, covariances, monte_carlo_errors)
    status, message = _verdict(best, expected / observed)
    events, parameters = effective_events(data.weights), count_parameters(sectors)
    if status != "ok" and events < FEW_EVENTS * parameters:
        message += (
            f" Too few events are the likely cause: the data are worth {events:.0f}, for "
            f"{parameters} parameters. Widen the bins."
        )
    return CellFit(status, message, as_given(arrays, unit, _weight_sums(data)))


def _weight_sums(data: Likelihood) -> dict[str, float]:
    """The sum of weights behind each stored NLL. Negative weights give the search a cushion."""
    plain = searched = data.weights.sum()
    if data.weights.min() < 0:
        searched += cushion_events(data.weights)
    return {
        "nll": searched if data.floor else plain,
        "start_nll": searched,
        "minimum_nll": searched,
    }


def refit_cell(
    cells: Sequence[Cell],
    nominal: Complexes,
    seed: Sequence[int],
    luminosities: Floats | None = None,
    unit: float = 1.0,
) -> tuple[Complexes, Any]:
    """T (wave, rank) of a resampled cell, in the phases of the `nominal` T, and any free moments.

    It starts from the nominal solution and from two random points. Both are NaN if the fit fails.
    """
    samples, sectors = Samples([in_unit(cell, unit) for cell in cells]), cells[0].sectors
    own = [nominal[s.waves, : s.rank] / np.sqrt(unit) for s in sectors]
    try:
        prepared = samples.prepared(_settle_luminosities(samples, luminosities, seed, 0, own)[0])
        found = _minimum(prepared, seed, 2, 0, [prepared.point(own)])[1]
    except Unfittable:
        return nominal * np.nan, np.nan
    # Of equal solutions, the one nearest to the nominal.
    points = [y for s in found.solutions for y in (s.x, *prepared.mirrors(s.x))]
    aligned = [
        [a @ alignment(a, b) for a, b in zip(prepared.amplitudes(x), own, strict=True)]
        for x in points
    ]
    parts = min(aligned, key=lambda parts: np.linalg.norm(join(parts) - join(own)))
    exact = np.zeros((2, len(found.best.x), len(found.best.x)))
    moments = cell_moments(prepared, parts, list(exact), False).get("free_moment", 0.0)
    return _stack(parts, sectors) * np.sqrt(unit), moments * unit


def _shapes(sectors: Sequence[Sector]) -> list[tuple[int, int]]:
    return [(len(s.waves), s.rank) for s in sectors]


def _stack(parts: Sequence[Complexes], sectors: Sequence[Sector]) -> Complexes:
    """The T of all sectors in one array (wave, rank), padded with zeros."""
    shapes = _shapes(sectors)
    out = np.zeros((sum(n for n, _ in shapes), max(r for _, r in shapes)), complex)
    for part, sector in zip(parts, sectors, strict=True):
        out[sector.waves, : sector.rank] = part
    return out


def _search_record(found: Search, prepared: Prepared, starts: int) -> dict[str, Any]:
    def amplitudes(x: Floats) -> Complexes:
        return _stack([anchor(part)[0] for part in prepared.amplitudes(x)], prepared.cell.sectors)

    counts = np.bincount(found.start_minimum[found.start_minimum >= 0])
    equal = np.flatnonzero(
        found.minimum_nll < found.minimum_nll[0] + 0.02 * (len(found.solutions) > 1) + 1e-9
    )
    return {
        "nll": found.best.value,
        "edm": found.best.edm,
        "smallest_eigenvalue": found.best.eigenvalues[0],
        "start_nll": found.start_nll,
        "starts_at_best": np.isin(found.start_minimum[:starts], equal).sum(),
        "minimum_nll": found.minimum_nll,
        "minimum_starts": counts,
        "minimum_amplitude": np.array([amplitudes(x) for x in found.minima]),
    }


def amplitudes_and_errors(
    parts: Sequence[Complexes], covariance: Floats, sectors: Sequence[Sector]
) -> dict[str, Any]:
    """ρ, T and their errors, by their names in the store."""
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
    if is_flat(best):
        return FLAT_DIRECTION, "The data do not fix all of ρ. Lower the rank, or drop waves."
    return "ok", ""
