"""First couplings for given shapes, by linear least squares.

Each cell's overall phase is unknown. So a linear fit of every wave alternates with an update of
those phases.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import as_real, principal_axes
from argand.stage2_resfit.model import Model
from argand.stage2_resfit.problem import Problem

_RANDOM_SIZES = 0.5, 1.2  # the range of a random coupling, in units of its even share
_LEAST_SINGULAR = 1e-6  # of the largest singular value; weaker combinations of terms are left out
_PHASE_UPDATES = 100
_TINY = 1e-300  # keeps an empty bin from dividing by zero


def _fit_group(bases: list[Complexes], data: Complexes, *, free_phase: bool) -> list[Complexes]:
    """Coefficients of each wave's weighted basis (bin, term), for weighted data (bin, wave)."""
    inverses = [np.linalg.pinv(basis, rcond=_LEAST_SINGULAR) for basis in bases]
    phases = np.ones(len(data), complex)
    if free_phase:
        fitted = zip(bases, inverses, data.T, strict=True)
        overlap = sum((y.conj()[:, None] * basis) @ (inverse * y) for basis, inverse, y in fitted)
        scale = 1 / np.maximum(np.linalg.norm(data, axis=1), _TINY)
        # The best phases p maximise p† overlap p. The leading eigenvector is a first guess.
        _, vectors = np.linalg.eigh(overlap * scale * scale[:, None])
        phases = vectors[:, -1]
        for _ in range(_PHASE_UPDATES):
            phases = np.exp(1j * np.angle(overlap @ phases))
    return [inverse @ (y * phases) for inverse, y in zip(inverses, data.T, strict=True)]


def _terms_of_waves(model: Model) -> list[list[int]]:
    """For each wave, the places of its terms in `model.terms`."""
    return [
        [i for i, term in enumerate(model.terms) if term.wave == wave]
        for wave in range(len(model.waves))
    ]


def linear_couplings(
    model: Model, basis: Complexes, amplitudes: Complexes, weights: Floats, sectors: Sequence[Ints]
) -> Complexes:
    """The couplings (t′, rank, term) of `basis` (term, t′, bin) that come nearest to T.

    T has the shape (t′, bin, wave, rank), and its `weights` (t′, bin, wave) are inverse errors.
    """
    members = _terms_of_waves(model)
    couplings = np.zeros((model.tprime_bins, model.rank, len(model.terms)), complex)
    for t, waves in product(range(model.tprime_bins), sectors):
        data = amplitudes[t][:, waves]
        if data.shape[-1] > 1:
            data = data @ principal_axes(data)
        bases = [(basis[members[w], t] * weights[t, :, w]).T for w in waves]
        for r in range(model.rank):
            column = data[..., min(r, data.shape[-1] - 1)] * weights[t][:, waves]
            fitted = _fit_group(bases, column, free_phase=bool(model.sectors))
            for w, coefficients in zip(waves, fitted, strict=True):
                couplings[t, r, members[w]] = coefficients
    return couplings


def random_couplings(
    model: Model, basis: Complexes, amplitudes: Complexes, rng: np.random.Generator
) -> Complexes:
    """Couplings (t′, rank, term) of random phase, which share a wave's events among its terms."""
    members = _terms_of_waves(model)
    wave_of_term = [term.wave for term in model.terms]
    events = (np.abs(amplitudes) ** 2).sum(axis=(1, 3))[:, wave_of_term]
    sharing = [len(members[wave]) for wave in wave_of_term]
    norms = (np.abs(basis) ** 2).sum(axis=-1).T * sharing
    shape = model.rank, len(model.terms)
    factors = np.exp(2j * np.pi * rng.random(shape)) * rng.uniform(*_RANDOM_SIZES, shape)
    return np.sqrt(events / np.where(norms > 0, norms, np.inf))[:, None] * factors


def _term_couplings(problem: Problem, x: Floats, rng: np.random.Generator) -> Complexes:
    """A free coupling for every term, shape (t′, rank, term)."""
    model = problem.model
    points = problem.centres
    shapes = model.line_shapes(x, points)
    basis = []
    for term in model.terms:
        shape, _ = shapes[term.component]
        basis.append((points.factor[:, :, term.wave] * shape)[..., 0])
    return problem.observation.first_couplings(model, np.array(basis), rng)


def _fix_phases(couplings: Complexes, members: Ints, references: Ints) -> None:
    """Rotate one sector's couplings (t′, rank, coupling), in place, into `Model`'s triangle."""
    for part in couplings:
        unitary, triangle = np.linalg.qr(part[:, references], mode="complete")
        unitary[:, : len(references)] *= np.exp(1j * np.angle(np.diag(triangle)))
        part[:, members] = unitary.conj().T @ part[:, members]


def seed_couplings(problem: Problem, x: Floats, rng: np.random.Generator) -> Floats:
    """A copy of x, with branching amplitudes and couplings that suit its line shapes."""
    model = problem.model
    free = _term_couplings(problem, x, rng)
    couplings = free[..., [model.terms.index(term) for term in model.leading_terms]]
    branchings = []
    for i, term in enumerate(model.terms):
        if term.has_branching:  # the B with which B C comes nearest to the term's own coupling
            leading = couplings[..., term.coupling]
            norm = np.vdot(leading, leading) or 1  # a coupling of zero gives B = 0
            branchings.append(np.vdot(leading, free[..., i]) / norm)
    for sector in model.sectors:
        members = np.array([term.coupling for term in model.leading_terms if term.wave in sector])
        references = np.array([term.coupling for term in model.references(sector)])
        _fix_phases(couplings, members, references)
    seeded = np.concatenate(
        [x[: model.shape_size], as_real(np.array(branchings)), as_real(couplings)]
    )
    return np.where(model.parameters.free, seeded, model.parameters.start)
