"""The mass-independent fit of one (t′, mass) cell, from decay amplitudes to ρ and its errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.spin_density import FLAT_DIRECTION
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import alignment, density_covariance, phase_variance
from argand.fitting.weights import effective_events
from argand.stage1_massindep.anchor import anchor
from argand.stage1_massindep.covariance import anchored_result, largest_leverage
from argand.stage1_massindep.freed.likelihood import SparseLikelihood
from argand.stage1_massindep.freed.starts import search_steps
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.known_cells import known_start
from argand.stage1_massindep.likelihood import Likelihood, Shapes, join, spans
from argand.stage1_massindep.loose_phases import loose_phases
from argand.stage1_massindep.minima import is_flat
from argand.stage1_massindep.moments import cell_moments
from argand.stage1_massindep.preparation import Cell, Prepared, Unfittable, cushion_events
from argand.stage1_massindep.samples import Samples
from argand.stage1_massindep.search import Search, search
from argand.stage1_massindep.start_count import StartCount
from argand.stage1_massindep.units import as_given, in_unit

FEW_EVENTS = 10  # for each parameter
_MOST_LEVERAGE = 0.1  # by which an event of negative weight may move its own ln I
_PLAIN_ITERATIONS = 8  # Newton steps from a cushioned minimum to the plain one
_HIGHEST_ACCEPTANCE = 1.02  # that passes, before noise is allowed for
_ACCEPTANCE_SIGMAS = 5  # the noise of separate accepted and generated samples that passes
_LUMINOSITY_ROUNDS = 60
_LUMINOSITY_TOLERANCE = 0.01  # in statistical errors of a sample's size
REPLICA_STARTS = 2  # random ones, besides the start at the nominal solution
_LARGEST_EDM = 1e-4  # in NLL: a minimum that may lie further away has not converged
_YIELD_TOLERANCE = 1e-3  # of expected over observed events, which is 1 at a minimum
EQUAL_SOLUTIONS = 0.02  # in NLL: minima this close to the best count as it in an ambiguous cell
_ROUNDING = 1e-9  # in NLL


@dataclass(frozen=True)
class CellFit:
    """A status, its reason, and the arrays that were reached, by their names in the store.

    `flat_sector` is the number of the sector in which most of a flat direction lies, if any.
    """

    status: str
    message: str
    arrays: dict[str, Any]
    flat_sector: int | None = None


def count_parameters(sectors: Sequence[Sector]) -> int:
    """The number of real parameters of the anchored form: r(2n − r) for n waves at rank r."""
    return sum(s.rank * (2 * len(s.waves) - s.rank) for s in sectors)


def too_many_accepted(accepted: float, generated: float, events: int) -> bool:
    """Whether sums of weights show an acceptance above 1, given the number of generated events."""
    noise = np.sqrt(2 / max(events, 1))
    return accepted > generated * (_HIGHEST_ACCEPTANCE + _ACCEPTANCE_SIGMAS * noise)


def shortage(
    parameters: int, counts: Sequence[int], weights: Sequence[float]
) -> tuple[str, str] | None:
    """The status and reason of a cell whose events rule out a fit, else None.

    Both sequences hold data, accepted and generated Monte Carlo: their numbers, and their weights.
    """
    data, accepted, generated = counts
    _, accepted_weight, generated_weight = weights
    if not accepted or not generated:
        return "no_monte_carlo", f"No {'accepted' if generated else 'generated'} Monte Carlo."
    if too_many_accepted(accepted_weight, generated_weight, generated):
        reason = f"{accepted_weight:.6g} events are accepted of {generated_weight:.6g} generated."
        return "acceptance_above_one", f"{reason} Is a file missing, or a weight wrong?"
    if data < parameters:
        reason = f"{data} events for {parameters} parameters. Widen the bins, or drop waves."
        return "too_few_events", reason
    fewer = min(accepted, generated)
    if fewer < parameters:
        reason = f"{fewer} Monte Carlo events for {parameters} parameters. Generate more."
        return "too_little_monte_carlo", reason
    return None


def _minimum(
    prepared: Prepared,
    seed: Sequence[int],
    starts: StartCount,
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
    mirrors = prepared.mirrors if complete else None
    if prepared.cell.steps and isinstance(searched, SparseLikelihood):
        found = search_steps(searched, prepared.cell.steps, seed, starts, raised, guesses)
    else:
        ambiguous = prepared.cell.moments is not None
        found = search(
            searched, seed, starts, raised, guesses, mirrors, hop=complete, ambiguous=ambiguous
        )
    if found is None:
        raise Unfittable("not_converged", "No start reached a finite likelihood.")
    if searched.floor:
        follow = partial(
            polish, data, data.hessian, directions=data.directions, iterations=_PLAIN_ITERATIONS
        )
        plain = follow(found.best.x)
        events = prepared.cell.event_numbers.data
        status, _ = _verdict(plain, yield_ratio=1.0)
        if status == "ok" and largest_leverage(data, plain, events) < _MOST_LEVERAGE:
            others = [follow(solution.x) for solution in found.solutions[1:]]
            return data, replace(found, solutions=[plain, *others])
    return replace(data, floor=searched.floor), found


def _settle_luminosities(
    samples: Samples,
    given: Floats | None,
    seed: Sequence[int],
    starts: StartCount,
    guess: Sequence[Complexes] = (),
) -> tuple[Floats, Sequence[Complexes]]:
    """The samples' luminosities, which sum to 1, and a guess of each sector's T to go with them.

    Unless they are `given`, luminosities and amplitudes are fitted in turns until they settle.
    """
    if given is not None:
        return given / given.sum(), guess
    if len(samples.cells) == 1:
        return np.ones(1), guess
    luminosities = samples.luminosities()
    events, variances = samples.counts
    for turn in range(_LUMINOSITY_ROUNDS):
        prepared = samples.prepared(luminosities)
        guesses = [prepared.point(guess)] if guess else []
        random_starts = starts if turn == 0 else 0
        _, found = _minimum(prepared, seed, random_starts, 0, guesses)
        old = luminosities
        luminosities = samples.luminosities(prepared, found.best.x)
        guess = prepared.amplitudes(found.best.x)
        change = np.abs(luminosities - old) * np.abs(events)
        if (change <= _LUMINOSITY_TOLERANCE * old * variances**0.5).all():
            return luminosities, guess
    raise Unfittable("not_converged", "The samples' luminosities do not settle. Give them.")


def fit_cell(
    *cells: Cell,
    seed: Sequence[int],
    starts: StartCount,
    raised_starts: int,
    monte_carlo_errors: bool | str = False,
    luminosities: Floats | None = None,
    unit: float = 1.0,
    known: Complexes | None = None,
) -> CellFit:
    """Maximise the extended likelihood. ρ_aa counts acceptance-corrected events.

    Several `cells` are samples that share their amplitudes. Their `luminosities` are fitted unless
    they are given. `unit` is the typical size of the data's weights. A `known` T (wave, rank) of
    another fit is one more start, unless it is zero.
    """
    samples = Samples([in_unit(cell, unit) for cell in cells], squares=bool(monte_carlo_errors))
    sectors = cells[0].sectors
    try:
        shares, guess = _settle_luminosities(samples, luminosities, seed, starts)
        prepared = samples.prepared(shares)
        guesses = [prepared.point(guess)] if guess else []
        has_known = known is not None and bool(known.any())
        if known is not None and has_known:
            sums, _ = samples.counts
            guesses.insert(0, known_start(prepared, known, sums.sum(), seed))
        data, found = _minimum(prepared, seed, starts, raised_starts, guesses, complete=True)
    except Unfittable as failure:
        status, reason = failure.args
        return CellFit(status, reason, {})
    best = found.best
    observed = data.weights.sum()
    expected = best.x @ best.x
    minimised = data
    if data.floor:  # the cushion's own events take part in the balance
        minimised = prepared.cushioned(replace(data, floor=0.0))
        _, gradient = minimised(best.x)
        observed = expected - gradient @ best.x / 2
    # Only a reaction with moments has room in the store for all solutions.
    solutions = found.solutions if prepared.cell.moments is not None else [best]
    results = []
    for solution in solutions:
        more = np.zeros((len(best.x), len(best.x)))
        if guess:  # the luminosities were fitted
            more = samples.luminosity_covariance(prepared, solution.x, solution.covariance, shares)
        results.append(anchored_result(prepared, data, solution, monte_carlo_errors, more))
    parts, covariance, from_luminosities = results[0]
    arrays = {
        "integral": prepared.integral(prepared.generated),
        "accepted_integral": prepared.integral(prepared.accepted),
        "normalisation": prepared.normalisation,
        "generated_weight": prepared.generated.weight,
        "luminosity": shares,
        "monte_carlo_scale": samples.scales(shares),
        "intensity_floor": data.floor,
        "fitted_rank": _ranks_by_wave(sectors),
        "yield_ratio": expected / observed,
        "solutions": len(found.solutions),
        "solution_amplitude": [stack(result[0], sectors) for result in results],
        "solution_covariance": [result[1] for result in results],
    }
    # A guess from the luminosities is no start of its own.
    arrays |= _search_record(found, prepared, found.starts + has_known)
    arrays |= amplitudes_and_errors(parts, covariance, sectors)
    arrays |= cell_moments(prepared, parts, [covariance, from_luminosities], monte_carlo_errors)
    status, message = _verdict(best, expected / observed)
    if status == "ok" and not prepared.cell.steps:
        arrays["loose_phases"] = loose_phases(prepared, minimised, best, arrays["phase_error"])
    events = effective_events(data.weights)
    parameters = count_parameters(sectors)
    if status != "ok" and events < FEW_EVENTS * parameters:
        message += (
            f" Too few events are the likely cause: the data are worth {events:.0f}, for "
            f"{parameters} parameters. Widen the bins."
        )
    arrays = as_given(arrays, unit, _weight_sums(data))
    return CellFit(status, message, arrays, _flat_sector(best, data.shapes))


def _flat_sector(best: Minimum, shapes: Shapes) -> int | None:
    if not is_flat(best):
        return None
    return int(np.argmax([np.linalg.norm(best.eigenvectors[span, 0]) for span in spans(shapes)]))


def _ranks_by_wave(sectors: Sequence[Sector]) -> Ints:
    ranks = np.zeros(sum(len(sector.waves) for sector in sectors), int)
    for sector in sectors:
        ranks[sector.waves] = sector.rank
    return ranks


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
    samples = Samples([in_unit(cell, unit) for cell in cells])
    sectors = cells[0].sectors
    own = [nominal[s.waves, : s.rank] / np.sqrt(unit) for s in sectors]
    try:
        shares, _ = _settle_luminosities(samples, luminosities, seed, 0, own)
        prepared = samples.prepared(shares)
        _, found = _minimum(prepared, seed, REPLICA_STARTS, 0, [prepared.point(own)])
    except Unfittable:
        return nominal * np.nan, np.nan
    # Of equal solutions, take the one nearest to the nominal.
    aligned = []
    for solution in found.solutions:
        for x in (solution.x, *prepared.mirrors(solution.x)):
            pairs = zip(prepared.amplitudes(x), own, strict=True)
            aligned.append([part @ alignment(part, target) for part, target in pairs])
    parts = min(aligned, key=lambda parts: np.linalg.norm(join(parts) - join(own)))
    no_errors = np.zeros((len(found.best.x), len(found.best.x)))
    arrays = cell_moments(prepared, parts, [no_errors, no_errors], monte_carlo=False)
    moments = arrays.get("free_moment", 0.0)
    return stack(parts, sectors) * np.sqrt(unit), moments * unit


def _shapes(sectors: Sequence[Sector]) -> list[tuple[int, int]]:
    return [(len(s.waves), s.rank) for s in sectors]


def stack(parts: Sequence[Complexes], sectors: Sequence[Sector]) -> Complexes:
    """The T of all sectors in one array (wave, rank), padded with zeros."""
    shapes = _shapes(sectors)
    out = np.zeros((sum(n for n, _ in shapes), max(r for _, r in shapes)), complex)
    for part, sector in zip(parts, sectors, strict=True):
        out[sector.waves, : sector.rank] = part
    return out


def _search_record(found: Search, prepared: Prepared, starts: int) -> dict[str, Any]:
    """What the store keeps of the starts and their minima, by its names."""

    def amplitudes(x: Floats) -> Complexes:
        return stack([anchor(part)[0] for part in prepared.amplitudes(x)], prepared.cell.sectors)

    counts = np.bincount(found.start_minimum[found.start_minimum >= 0], minlength=len(found.minima))
    margin = EQUAL_SOLUTIONS if len(found.solutions) > 1 else 0.0
    equal = np.flatnonzero(found.minimum_nll < found.minimum_nll[0] + margin + _ROUNDING)
    return {
        "nll": found.best.value,
        "edm": found.best.edm,
        "smallest_eigenvalue": found.best.eigenvalues[0],
        "start_nll": found.start_nll,
        "start_count": starts,
        "starts_at_best": np.isin(found.start_minimum[:starts], equal).sum(),
        "minimum_nll": found.minimum_nll,
        "minimum_starts": counts,
        "minimum_amplitude": np.array([amplitudes(x) for x in found.minima[:starts]]),
    }


def amplitudes_and_errors(
    parts: Sequence[Complexes], covariance: Floats, sectors: Sequence[Sector]
) -> dict[str, Any]:
    """ρ, T and their errors, by their names in the store."""
    shapes = _shapes(sectors)
    size = sum(n for n, _ in shapes)
    rho = np.zeros((size, size), complex)
    intensity_error = np.zeros(size)
    phase_error = np.full((size, size), np.nan)
    for sector, part, span in zip(sectors, parts, spans(shapes), strict=True):
        block = np.ix_(sector.waves, sector.waves)
        rho[block] = part @ part.conj().T
        variances = density_covariance(part, covariance[span, span])
        intensity_error[sector.waves] = np.sqrt(np.diag(variances[0]))
        phase_error[block] = np.degrees(np.sqrt(phase_variance(rho[block], *variances)))
    return {
        "rho": rho,
        "amplitude": stack(parts, sectors),
        "covariance": covariance,
        "intensity_error": intensity_error,
        "phase_error": phase_error,
    }


def _verdict(best: Minimum, yield_ratio: float) -> tuple[str, str]:
    """The status of a minimum, and the reason if it is not ok."""
    if not (best.edm < _LARGEST_EDM and abs(yield_ratio - 1) < _YIELD_TOLERANCE):
        reason = (
            f"The fit stopped {best.edm:.2g} above a minimum, at {yield_ratio:.4f} of the yield."
        )
        return "not_converged", reason
    if is_flat(best):
        return FLAT_DIRECTION, "The data do not fix all of ρ. Lower the rank, or drop waves."
    return "ok", ""
