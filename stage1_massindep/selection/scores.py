"""What each wave of a pool is worth to a fit, estimated without fitting again.

q is 2ΔNLL between the fits with and without a wave, over κ. For a wave that is off it is the score
test gᵀS⁻¹g, with the gradient g at T = 0 and the Hessian S once all fitted amplitudes follow. For
one that is on it is Wald's TᵀC⁻¹T. κ is the variance of g over what plain events and endless Monte
Carlo would give it. Each q becomes the one of equal probability for two degrees of freedom.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln, ndtri_exp

from argand.arrays import Complexes, Floats, Ints, Value
from argand.fitting.propagation import real_matrix
from argand.stage1_massindep.integrals import sector_members
from argand.stage1_massindep.likelihood import intensity_slopes, spans
from argand.stage1_massindep.selection.pool import PoolCell, SetFit

_LEAST_CURVATURE = 1e-3  # of the whitened Hessian, whose typical eigenvalue is 4
_LEAST_SCHUR = 1e-4  # the same for S
_DEPENDENT = 1e-6  # the part of a wave's |Ψ|² that the fitted waves must leave, for it to be new
_FAR_TAIL = 1000.0  # in q, beyond which a probability is too small for a float
_BLOCK = 512  # events
# If only its intensity shows, Wald's test of T gives four times that of |T|².
_WALD_EXCESS = 4


class Scores(NamedTuple):
    """For each wave: q, κ, its degrees of freedom, and the T (wave, rank) to start it from."""

    q: Floats
    inflation: Floats
    freedom: Ints
    starts: Complexes

    def of_change(self, wave: int, change: float) -> float:
        """The q of a wave whose absence costs this `change` of the NLL."""
        return float(for_two_degrees(2 * change / self.inflation[wave], self.freedom[wave]))


def for_two_degrees(q: Value, freedom: Value) -> Floats:
    """−2 ln p of a χ² with so many degrees of freedom, which is q itself for two."""
    q = np.maximum(q, 0)
    far = np.maximum(q, _FAR_TAIL)
    asymptotic = far - (freedom - 2) * np.log(far / 2) + 2 * gammaln(freedom / 2)
    return np.where(
        q < _FAR_TAIL, -2 * np.log(chdtrc(freedom, np.minimum(q, _FAR_TAIL))), asymptotic
    )


def in_sigmas(q: Floats) -> Floats:
    """The two-sided standard deviations of a q for two degrees of freedom. 28.7 gives 5."""
    return -ndtri_exp(-q / 2 - np.log(2)) + 0.0


class _Events(NamedTuple):
    """At a fit: I (event,), ½ ∂I/∂x (event, parameter), and each fitted sector's Σ T Ψ."""

    total: Floats
    slopes: Floats
    sums: list[Complexes]


def _events(fit: SetFit) -> _Events:
    totals, slopes, sums = [], [], []
    for psi, _, total, own in fit.likelihood.terms(fit.minimum.x):
        totals.append(total)
        slopes.append(intensity_slopes(own, psi).astype(np.float32))
        sums.append(own)
    by_sector = [np.concatenate(own, axis=-1) for own in zip(*sums, strict=True)]
    return _Events(np.concatenate(totals), np.concatenate(slopes), by_sector)


def _weighted_squares(pool: PoolCell, weights: Floats) -> Floats:
    """Σ_event weights |Ψ|² of each wave."""
    return (pool.squares @ weights.astype(np.float32)).astype(float)


def _inflation(pool: PoolCell, total: Floats) -> Floats:
    """κ (wave,), as a mean over the events that carry each wave.

    For plain events, and a wave that lies where all others do, it is 1 + N_data/N_accepted. A
    cushion is a part of the accepted events, so its noise cancels some of theirs.
    """
    signal = 1 - pool.floor / total
    of_monte_carlo = pool.monte_carlo_weight * pool.weights * (2 * signal - 1)
    plain = _weighted_squares(pool, signal * pool.weights / total)
    variances = _weighted_squares(pool, signal * (pool.variances / total + of_monte_carlo))
    ratios = variances / np.where(plain > 0, plain, np.nan)
    return np.where(ratios > 0, ratios, np.nanmax(ratios))


def _coherent(
    pool: PoolCell, fit: SetFit, events: _Events, covariance: Floats, number: int, waves: Ints
) -> tuple[Floats, Complexes]:
    """gᵀS⁻¹g and the step −S⁻¹g (wave, rank) of `waves` that may join a fitted sector."""
    sector = fit.prepared.cell.sectors[number]
    members = np.flatnonzero(fit.choice.on)[sector.waves]
    rank, size = sector.rank, len(waves)
    integral = pool.integral(fit.choice.shares)
    pull = (pool.weights / events.total).astype(np.float32)
    sums = events.sums[number].conj().astype(np.complex64)
    products = np.zeros((size, len(members)), complex)
    own = np.zeros((size, 2 * rank, 2 * rank))
    mixed = np.zeros((size * rank * 2, len(covariance)))
    for at in range(0, len(pull), _BLOCK):
        part = slice(at, at + _BLOCK)
        psi = pool.psi[waves, :, part]
        pulled = pool.psi[members, :, part].conj() * pull[part]
        products += psi.reshape(size, -1) @ pulled.reshape(len(members), -1).T
        halves = (psi[:, None] * sums[..., part]).sum(axis=2)
        slopes = np.stack([halves.real, -halves.imag], axis=2).reshape(size, 2 * rank, -1)
        weighted = slopes * (4 * pull[part] / events.total[part]).astype(np.float32)
        own += np.einsum("cie,cje->cij", weighted, slopes)
        mixed += weighted.reshape(len(mixed), -1) @ events.slopes[part]

    excess = (integral[np.ix_(waves, members)] - products).conj()
    gradient = 2 * (excess @ fit.choice.amplitudes[members, :rank]).view(float)
    span = spans(fit.likelihood.shapes)[number]
    whitening = fit.prepared.whitening[number]
    mixed[:, span] += 2 * real_matrix(np.kron(excess @ whitening, np.eye(rank)))
    diagonal = integral[waves, waves].real - _weighted_squares(pool, pull)[waves]
    own += 2 * diagonal[:, None, None] * np.eye(2 * rank)
    by_wave = mixed.reshape(size, 2 * rank, -1)
    curvatures, axes = np.linalg.eigh(
        own - (mixed @ covariance).reshape(by_wave.shape) @ by_wave.mT
    )
    along = np.einsum("cij,ci->cj", axes, gradient)
    steps = along / np.maximum(np.abs(curvatures), _LEAST_SCHUR)
    return (along * steps).sum(axis=1), -np.einsum("cij,cj->ci", axes, steps).view(complex)


def _incoherent(
    pool: PoolCell, events: _Events, covariance: Floats, norms: Floats, waves: Ints
) -> tuple[Floats, Floats]:
    """z² and the intensity of `waves` that are added without interference. No deficit counts."""
    u = pool.squares[waves] / events.total.astype(np.float32)
    weighted = u * pool.weights.astype(np.float32)
    excess = np.maximum(weighted.sum(axis=1, dtype=float) - norms[waves], 0)
    mixed = (weighted * (2 / events.total).astype(np.float32)) @ events.slopes
    whole = np.abs(np.einsum("ce,ce->c", weighted, u))
    variance = np.maximum(whole - ((mixed @ covariance) * mixed).sum(axis=1), _DEPENDENT * whole)
    return excess**2 / variance, excess / variance


def _wald(fit: SetFit, covariance: Floats, number: int) -> Floats:
    """TᵀC⁻¹T of each wave of a fitted sector."""
    sector = fit.prepared.cell.sectors[number]
    span = spans(fit.likelihood.shapes)[number]
    jacobian = real_matrix(np.kron(fit.prepared.whitening[number], np.eye(sector.rank)))
    by_wave = jacobian.reshape(len(sector.waves), 2 * sector.rank, -1)
    inverses = np.linalg.pinv(by_wave @ covariance[span, span] @ by_wave.mT, 1e-9, hermitian=True)
    amplitudes = by_wave @ fit.minimum.x[span]
    return np.einsum("ai,aij,aj->a", amplitudes, inverses, amplitudes)


def _new_waves(integral: Complexes, members: Ints, waves: Ints) -> Ints:
    """Those of the `waves` that are no combination of the `members`."""
    overlaps = integral[np.ix_(members, waves)]
    known = overlaps.conj() * np.linalg.solve(integral[np.ix_(members, members)], overlaps)
    norms = integral[waves, waves].real
    return waves[norms - known.sum(axis=0).real > _DEPENDENT * norms]


def _covariance(fit: SetFit) -> Floats:
    axes = fit.minimum.eigenvectors
    return (axes / np.maximum(fit.minimum.eigenvalues, _LEAST_CURVATURE)) @ axes.T


def excesses(pool: PoolCell, fit: SetFit) -> Floats:
    """The z² (wave,) of each wave that may be added, if it interfered with none."""
    on, _, shares, _ = fit.choice
    waves = np.flatnonzero(pool.allowed & ~on)
    norms = np.diag(pool.integral(shares)).real
    squares = np.zeros(len(on))
    squares[waves], _ = _incoherent(pool, _events(fit), _covariance(fit), norms, waves)
    return squares


def score_waves(pool: PoolCell, fit: SetFit, *, candidates: bool = True) -> Scores:
    """The scores of the waves that are on, and with `candidates` of all that may be.

    A sector that has fewer waves than its rank, or real Ψ, can gain from a wave whose gradient is
    zero. There, a wave is also tried without interference.
    """
    on, amplitudes, shares, _ = fit.choice
    integral = pool.integral(shares)
    norms = np.diag(integral).real
    events = _events(fit)
    covariance = _covariance(fit)
    fitted = list(sector_members(pool.sectors[on]))
    q, freedom, starts = np.zeros(len(on)), np.ones(len(on), int), np.zeros_like(amplitudes)

    for label, waves in sector_members(pool.sectors).items():
        members, rank = waves[on[waves]], pool.ranks[waves[0]]
        others = len(members) - on[waves]
        freedom[waves] = np.minimum(2 * rank, 2 * others + 1)
        has_real_waves = pool.real[waves[0]]
        if len(members):
            q[members] = _wald(fit, covariance, fitted.index(label))
            if has_real_waves or len(members) <= rank:
                q[members] /= _WALD_EXCESS
        waves = waves[pool.allowed[waves] & ~on[waves] & candidates]
        waves = _new_waves(integral, members, waves)
        if not len(waves):
            continue
        if len(members):
            q[waves], steps = _coherent(pool, fit, events, covariance, fitted.index(label), waves)
            starts[waves, : steps.shape[1]] = steps
        if len(members) < rank:
            squares, intensities = _incoherent(pool, events, covariance, norms, waves)
            q[waves] += squares
            starts[waves, len(members)] = np.sqrt(np.maximum(intensities, 1))
        elif has_real_waves:
            squares, intensities = _incoherent(pool, events, covariance, norms, waves)
            strongest = members[np.argmax(np.abs(amplitudes[members, 0]))]
            across = 1j * np.exp(1j * np.angle(amplitudes[strongest, 0]))
            wins = squares > q[waves]
            q[waves[wins]] = squares[wins]
            starts[waves[wins], 0] = across * np.sqrt(intensities[wins])

    inflation = _inflation(pool, events.total)
    starts /= np.maximum(np.linalg.norm(starts, axis=1) / np.sqrt(pool.counts.sum()), 1)[:, None]
    return Scores(for_two_degrees(q / inflation, freedom), inflation, freedom, starts)
