"""The events of one cell with all waves of a pool, and the fit of any set of those."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import principal_axes
from argand.stage1_massindep.integrals import Sector, is_real, sector_members
from argand.stage1_massindep.likelihood import Likelihood
from argand.stage1_massindep.preparation import Cell, Prepared, Sums, Unfittable, prepare
from argand.stage1_massindep.search import search

_BLOCK = 4096  # events
_TOLERANCE = 1e-3  # in NLL
_ITERATIONS = 30
_SHARE_ROUNDS = 20  # in which amplitudes and luminosities are fitted in turns
_RANDOM_STARTS = 8
_RAISED_STARTS = 3  # of those, that begin at a higher rank


@dataclass(frozen=True)
class PoolCell:
    """The data of a cell, and the acceptance of its samples. Weights are in their own unit.

    Attributes
    ----------
    psi : (wave, row, event), scaled to a mean square of about 1 over the accepted events.
    variances : (event,), each row's part in the variance of the sum of the `weights`.
    floor : the constant that is added to I, if a cushion has joined the data.
    integrals : (sample, wave, wave), Σ_accepted w Ψ_a Ψ_b* for each generated event.
    counts : (sample,), the sums of the data's weights.
    shares : (sample,), the luminosities. If they are `fitted`, they only start there.
    monte_carlo_weight : the typical part of one accepted event in the integrals.
    sectors, ranks : (wave,), the number of each wave's sector, and that one's rank.
    allowed, kept : (wave,), whether a wave may be on, and whether it must be.
    seed : of all random starts.
    effective_events : how many unweighted events are as precise as the data.
    """

    psi: Complexes
    weights: Floats
    variances: Floats
    floor: float
    integrals: Complexes
    counts: Floats
    shares: Floats
    fitted: bool
    monte_carlo_weight: float
    sectors: Ints
    ranks: Ints
    allowed: Bools
    kept: Bools
    seed: Ints
    effective_events: float

    @cached_property
    def squares(self) -> Floats:
        """Σ_row |Ψ|², shape (wave, event)."""
        return (self.psi.real**2 + self.psi.imag**2).sum(axis=1)

    @cached_property
    def real(self) -> Bools:
        """Whether each wave's sector has real Ψ, and so can be ambiguous."""
        integral = self.integral(self.shares)
        real = np.zeros(len(integral), bool)
        for waves in sector_members(self.sectors).values():
            real[waves] = is_real(integral[np.ix_(waves, waves)])
        return real

    def integral(self, shares: Floats) -> Complexes:
        """The integrals (wave, wave) of all samples together."""
        return np.tensordot(shares, self.integrals, 1)

    def yields(self, amplitudes: Complexes) -> Floats:
        """The events (sample,) that T (wave, rank) gives each sample at a luminosity of 1."""
        return np.einsum("sab,ab->s", self.integrals, amplitudes @ amplitudes.conj().T).real


class Choice(NamedTuple):
    """The waves that are `on` (wave,), their T (wave, rank), the luminosities and the NLL."""

    on: Bools
    amplitudes: Complexes
    shares: Floats
    nll: float


class SetFit(NamedTuple):
    """A fitted `choice`, with its likelihood and the minimum of that."""

    choice: Choice
    prepared: Prepared
    likelihood: Likelihood
    minimum: Minimum


def _likelihood(pool: PoolCell, on: Bools, shares: Floats) -> tuple[Prepared, Likelihood]:
    """The whitened likelihood of the waves that are `on`, in the order of the pool."""
    members = sector_members(pool.sectors[on]).values()
    sectors = [Sector(waves, min(pool.ranks[on][waves[0]], len(waves))) for waves in members]
    cell = Cell([str(wave) for wave in np.flatnonzero(on)], sectors, list, list, list)
    accepted = Sums(pool.integral(shares)[np.ix_(on, on)], 1.0, np.empty(0), None)
    prepared = prepare(cell, (accepted, replace(accepted, products=np.eye(on.sum()) + 0j)))
    blocks = [
        (prepared.whitened(pool.psi[on, :, at : at + _BLOCK]), pool.weights[at : at + _BLOCK])
        for at in range(0, len(pool.weights), _BLOCK)
    ]
    return prepared, Likelihood(blocks, [sector.rank for sector in sectors], pool.floor)


def _point(prepared: Prepared, amplitudes: Complexes) -> Floats:
    """The point of T (wave, rank). A sector that has lost a rank keeps its strongest columns."""
    parts = []
    for sector in prepared.cell.sectors:
        own = amplitudes[sector.waves]
        if own[:, sector.rank :].any():
            own = own @ principal_axes(own)
        parts.append(own[:, : sector.rank])
    return prepared.point(parts)


def in_pool(pool: PoolCell, on: Bools, prepared: Prepared, x: Floats) -> Complexes:
    """The T (wave, rank) of all waves of the pool, at the point x of those that are `on`."""
    amplitudes = np.zeros((len(on), pool.ranks.max()), complex)
    for sector, part in zip(prepared.cell.sectors, prepared.amplitudes(x), strict=True):
        amplitudes[np.flatnonzero(on)[sector.waves], : sector.rank] = part
    return amplitudes


def fit_set(pool: PoolCell, start: Choice) -> SetFit | None:
    """The minimum next to a start. None if its waves are degenerate, or leave an event no I."""
    on, amplitudes, shares, _ = start
    for _ in range(_SHARE_ROUNDS):
        try:
            prepared, likelihood = _likelihood(pool, on, shares)
        except Unfittable:
            return None
        x = _point(prepared, amplitudes[on])
        if not np.isfinite(likelihood(x)[0]):
            return None
        minimum = polish(
            likelihood,
            likelihood.hessian,
            x,
            directions=likelihood.directions,
            tolerance=_TOLERANCE,
            iterations=_ITERATIONS,
        )
        amplitudes = in_pool(pool, on, prepared, minimum.x)
        seen = pool.counts > 0
        nll = minimum.value - pool.counts[seen] @ np.log(shares[seen])
        fit = SetFit(Choice(on, amplitudes, shares, nll), prepared, likelihood, minimum)
        if not pool.fitted:
            break
        factors = pool.counts[seen] / (shares * pool.yields(amplitudes))[seen]
        factors /= np.average(factors, weights=pool.counts[seen])
        if pool.counts[seen] @ (factors - 1) ** 2 < _TOLERANCE:
            break
        shares = shares.copy()
        shares[seen] *= factors
    return fit


def from_random_starts(pool: PoolCell, on: Bools, shares: Floats) -> SetFit | None:
    """The best minimum that some random starts find for the waves that are `on`."""
    try:
        prepared, likelihood = _likelihood(pool, on, shares)
    except Unfittable:
        return None
    found = search(likelihood, pool.seed.tolist(), _RANDOM_STARTS, _RAISED_STARTS)
    if found is None:
        return None
    return fit_set(pool, Choice(on, in_pool(pool, on, prepared, found.best.x), shares, np.inf))


def fit_without(pool: PoolCell, choice: Choice, wave: int) -> SetFit | None:
    """The fit without a wave. In an ambiguous sector, another solution may need it less."""
    start = switched(choice, wave, choice.amplitudes[wave])
    if not start.on.any():
        return None
    fits = [fit_set(pool, start)]
    if pool.real[wave]:
        fits.append(from_random_starts(pool, start.on, start.shares))
    return min(filter(None, fits), key=lambda fit: fit.choice.nll, default=None)


def switched(choice: Choice, wave: int, start: Complexes) -> Choice:
    """The choice without a wave that is on, or with one that is off at this `start` (rank,)."""
    on, amplitudes = choice.on.copy(), choice.amplitudes.copy()
    on[wave] = not on[wave]
    amplitudes[wave] = start if on[wave] else 0
    return choice._replace(on=on, amplitudes=amplitudes)
