"""First couplings for given shapes, by linear least squares.

Each cell's overall phase is unknown. So a linear fit of every wave alternates with an update of
those phases.
"""

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import as_real, principal_axes
from argand.stage2_resfit.moment_form import MomentForm
from argand.stage2_resfit.problem import Problem


def _fit_group(bases: list[Complexes], data: Complexes, *, free_phase: bool) -> list[Complexes]:
    """Coefficients of each wave's weighted basis (bin, term), for weighted data (bin, wave)."""
    inverses = [np.linalg.pinv(basis, rcond=1e-6) for basis in bases]
    phases = np.ones(len(data), complex)
    if free_phase:
        fitted = zip(bases, inverses, data.T, strict=True)
        overlap = sum((y.conj()[:, None] * basis) @ (inverse * y) for basis, inverse, y in fitted)
        scale = 1 / np.maximum(np.linalg.norm(data, axis=1), 1e-300)
        phases = np.linalg.eigh(overlap * scale * scale[:, None])[1][:, -1]
        for _ in range(100):
            phases = np.exp(1j * np.angle(overlap @ phases))
    return [inverse @ (y * phases) for inverse, y in zip(inverses, data.T, strict=True)]


def _term_couplings(problem: Problem, x: Floats, rng: np.random.Generator) -> Complexes:
    """A free coupling for every term, shape (t′, rank, term)."""
    model, measured, points = problem.model, problem.measurement, problem.centres
    shapes = model.line_shapes(x, points)
    variance = np.einsum("tmii->tmi", measured.covariance).reshape(*measured.used.shape, -1).sum(-1)
    weights = measured.used / np.sqrt(np.where(variance > 0, variance, np.inf))
    members = [
        [i for i, term in enumerate(model.terms) if term.wave == w] for w in range(len(model.waves))
    ]
    basis = np.array(
        [(points.factor[:, :, w] * shapes[j][0])[..., 0] for j, w, _, _ in model.terms]
    )
    out = np.zeros((model.tprime_bins, model.rank, len(model.terms)), complex)
    if isinstance(problem.form, MomentForm):  # the amplitudes may jump between solutions
        rates = (np.abs(measured.amplitudes) ** 2).sum(axis=(1, 3))[
            :, [term.wave for term in model.terms]
        ]
        norms = (np.abs(basis) ** 2).sum(axis=-1).T * [
            len(members[term.wave]) for term in model.terms
        ]
        turns = np.exp(2j * np.pi * rng.random(out.shape[1:])) * rng.uniform(
            0.5, 1.2, out.shape[1:]
        )
        return np.sqrt(rates / np.where(norms > 0, norms, np.inf))[:, None] * turns
    for t in range(model.tprime_bins):
        for waves in measured.sectors:
            data = measured.amplitudes[t][:, waves]
            data = data @ principal_axes(data) if data.shape[-1] > 1 else data
            bases = [(basis[members[w], t] * weights[t, :, w]).T for w in waves]
            for r in range(model.rank):
                column = data[..., min(r, data.shape[-1] - 1)] * weights[t][:, waves]
                fitted = _fit_group(bases, column, free_phase=bool(model.sectors))
                for w, coefficients in zip(waves, fitted, strict=True):
                    out[t, r, members[w]] = coefficients
    return out


def _fix_phases(couplings: Complexes, members: Ints, references: Ints) -> None:
    """Rotate one sector's couplings (t′, rank, coupling) into the form that `Model` holds."""
    for part in couplings:
        unitary, triangle = np.linalg.qr(part[:, references], mode="complete")
        unitary[:, : len(references)] *= np.exp(1j * np.angle(np.diag(triangle)))
        part[:, members] = unitary.conj().T @ part[:, members]


def seed_couplings(problem: Problem, x: Floats, rng: np.random.Generator) -> Floats:
    """x, with branching amplitudes and couplings that suit its shapes."""
    model = problem.model
    free = _term_couplings(problem, x, rng)
    couplings = free[..., [model.terms.index(term) for term in model.leading_terms]]
    branchings = []
    for i, term in enumerate(model.terms):
        if term.branching >= 0:
            leading = couplings[..., term.coupling]
            branchings.append(np.vdot(leading, free[..., i]) / (np.vdot(leading, leading) or 1))
    for sector in model.sectors:
        members = np.array([term.coupling for term in model.leading_terms if term.wave in sector])
        _fix_phases(couplings, members, np.array([t.coupling for t in model.references(sector)]))
    seeded = np.concatenate(
        [x[: model.shape_size], as_real(np.array(branchings)), as_real(couplings)]
    )
    return np.where(model.parameters.free, seeded, model.parameters.start)
