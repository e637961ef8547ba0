"""The stage-1 likelihood in plain NumPy, minimised by SciPy. It shares no code with argand.

It is the baseline of the speed figures, and the reference that the tests compare argand with.
"""

import numpy as np
from scipy.optimize import minimize


class Baseline:
    """complex128, a precomputed integral matrix, an analytic gradient, the anchored form.

    `sectors` holds (Ψ (wave, event), accepted integral, rank), with normalised Ψ.
    """

    def __init__(self, sectors, weights=None):
        self.sectors = [(np.ascontiguousarray(psi), n, rank) for psi, n, rank in sectors]
        self.weights = np.ones(sectors[0][0].shape[1]) if weights is None else weights
        self.masks = [
            np.stack([np.tri(len(n), rank, 0, bool), np.tri(len(n), rank, -1, bool)], axis=-1)
            for _, n, rank in sectors
        ]
        self.size = sum(mask.sum() for mask in self.masks)

    def unpack(self, x):
        parts, at = [], 0
        for mask in self.masks:
            part = np.zeros(mask.shape)
            part[mask] = x[at : at + mask.sum()]
            parts.append(part @ [1, 1j])
            at += mask.sum()
        return parts

    def pack(self, parts):
        pairs = zip(parts, self.masks, strict=True)
        return np.concatenate([np.stack([t.real, t.imag], axis=-1)[mask] for t, mask in pairs])

    def __call__(self, x):
        parts = self.unpack(x)
        sums = [t.T @ psi for t, (psi, _, _) in zip(parts, self.sectors, strict=True)]
        intensity = sum((a.real**2 + a.imag**2).sum(axis=0) for a in sums)
        value, gradients = -self.weights @ np.log(intensity), []
        for t, a, (psi, integral, _) in zip(parts, sums, self.sectors, strict=True):
            expected = integral.T @ t
            value += np.vdot(t, expected).real
            gradients.append(
                2 * (expected - (psi @ (a.conj() * (self.weights / intensity)).T).conj())
            )
        return value, self.pack(gradients)

    def random_start(self, rng):
        x = rng.normal(size=self.size)
        pairs = zip(self.unpack(x), self.sectors, strict=True)
        expected = sum(np.vdot(t, integral.T @ t).real for t, (_, integral, _) in pairs)
        return x * np.sqrt(self.weights.sum() / expected)

    def minimise(self, x, ftol=1e-10):
        """The default tolerance ends no closer to the minimum than argand's float32 search."""
        options = {"ftol": ftol, "gtol": 1e-8, "maxcor": 30, "maxiter": 10_000}
        return minimize(self, x, jac=True, method="L-BFGS-B", options=options)

    def covariance(self, x, step=1e-3):
        """The inverse of a Hessian from central differences of the gradient."""
        rows = [self(x + h)[1] - self(x - h)[1] for h in step * np.eye(len(x))]
        return np.linalg.inv((np.array(rows) + np.array(rows).T) / (4 * step))


def from_cell(cell):
    """The baseline for the events of an argand `Cell` with one row."""

    def read(sample):
        psi, weights = zip(*sample(), strict=True)
        return np.concatenate(psi, axis=-1)[:, 0], np.concatenate(weights)

    generated, generated_weights = read(cell.generated)
    norm = np.sqrt(np.average(np.abs(generated) ** 2, axis=1, weights=generated_weights))[:, None]
    (data, weights), (accepted, accepted_weights) = read(cell.data), read(cell.accepted)
    data, accepted = data / norm, accepted / norm
    integral = (accepted * accepted_weights) @ accepted.conj().T / generated_weights.sum()
    return Baseline(
        [(data[s.waves], integral[np.ix_(s.waves, s.waves)], s.rank) for s in cell.sectors], weights
    )


def slopes(function, x, step=1e-4):
    return np.array(
        [(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(len(x))]
    )
