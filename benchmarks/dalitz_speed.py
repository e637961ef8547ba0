"""Time one 58-parameter QMIPWA start with its covariance: argand against iminuit, on one thread.

    python benchmarks/dalitz_speed.py

Both start from the published QMIPWA model, on the same toy of 140 793 events. The NumPy likelihood
has its fixed terms precomputed, and gives MIGRAD an analytic gradient.
"""

import tempfile
from pathlib import Path

import numpy as np
from iminuit import Minuit
from scipy import sparse
from threadpoolctl import threadpool_limits
from timing import timed

import argand
from argand.analyses.dalitz.build import make_model
from argand.analyses.dalitz.stage1 import prepare
from argand.examples.catalogue import write_example
from argand.fitting.bounded import finish
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.search import run_start


class NumpyLikelihood:
    """Parameters: magnitudes and phases of three couplings, then of the 26 knots."""

    def __init__(self, likelihood):
        model, (self.data,) = likelihood.model, likelihood.samples
        detector, (grid, area) = self.data.detector, model.grid
        self.efficiency, background = (
            detector.efficiency(self.data.points),
            detector.backgrounds["background"],
        )
        self.background = background(self.data.points) / (background(grid) @ area)
        x, names = likelihood.parameters.start.copy(), likelihood.parameters.names
        terms = [term.name for term in model.terms]
        floating = ["K*(1680)", "K2*(1430)", "I2"]
        self.names = [f"{name}.{key}" for key in ("magnitude", "phase") for name in floating]
        self.names += [name for name in names if name.startswith("S.")]
        self.start = x[[names.index(name) for name in self.names]]
        x[[names.index(name) for name in self.names[:6]]] = [1, 1, 1, 0, 0, 0]
        points = np.hstack([self.data.points, grid])
        exact, self.area, self.fraction = (
            model.exact(x, points),
            area * detector.efficiency(grid),
            x[-1],
        )
        self.fixed = exact[terms.index("K*(892)")] + exact[terms.index("K0*(1430)")]
        self.basis = exact[[terms.index(name) for name in floating]]
        knots = model.terms[terms.index("S")].knots
        self.interpolate = [sparse.csr_matrix(knots.weights(s)) for s in points]

    def forward(self, x):
        turn = np.exp(1j * np.radians(x[3:6]))
        waves = [(w @ x[6:32], np.exp(1j * (w @ np.radians(x[32:])))) for w in self.interpolate]
        total = (
            self.fixed + (x[:3] * turn) @ self.basis + sum(size * phase for size, phase in waves)
        )
        square, n = total.real**2 + total.imag**2, len(self.data.weights)
        norm = square[n:] @ self.area
        signal = self.fraction * self.efficiency / norm
        density = signal * square[:n] + (1 - self.fraction) * self.background
        return density, turn, waves, total, signal, square[:n], norm

    def value(self, x):
        return -np.log(self.forward(x)[0]).sum()

    def gradient(self, x):
        density, turn, waves, total, signal, square, norm = self.forward(x)
        ratio = signal / density
        pull = 2 * total.conj() * np.concatenate([-ratio, (ratio @ square) / norm * self.area])
        couplings, degree = (self.basis @ pull) * turn, np.pi / 180
        pairs = list(zip(self.interpolate, waves, strict=True))
        sizes = sum(w.T @ (pull * phase).real for w, (_, phase) in pairs)
        phases = sum(w.T @ -(size * (pull * phase).imag) for w, (size, phase) in pairs)
        return np.concatenate(
            [couplings.real, -degree * x[:3] * couplings.imag, sizes, degree * phases]
        )


def with_argand(analysis, data):
    likelihood = DalitzLikelihood(make_model(analysis)[0], data)
    return finish(
        likelihood, likelihood.information, likelihood.parameters, run_start(likelihood, None).x
    )


def with_minuit(plain):
    minuit = Minuit(plain.value, plain.start, grad=plain.gradient)
    minuit.errordef, minuit.strategy = Minuit.LIKELIHOOD, 0  # so that HESSE runs only once
    return minuit.migrad().hesse()


def main():
    with tempfile.TemporaryDirectory() as folder:
        analysis = argand.load(write_example("cleo-qmipwa", Path(folder)))
        argand.simulate(analysis)
        likelihood = prepare(analysis)[0]
        data = likelihood.samples
    run_start(likelihood, None)  # compiles
    plain = NumpyLikelihood(likelihood)
    ours, before = timed(with_argand, analysis, data)
    theirs, their_time = timed(with_minuit, plain)
    our_time = (before + timed(with_argand, analysis, data)[1]) / 2
    errors = np.sqrt(np.diag(ours.covariance))[
        [likelihood.parameters.names.index(x) for x in plain.names]
    ]
    print(f"argand          {our_time:6.1f} s, NLL {ours.nll:.3f}")
    print(f"MIGRAD + HESSE  {their_time:6.1f} s, NLL {theirs.fval:.3f}, {theirs.nfcn} calls")
    print(f"ratio {their_time / our_time:.1f}")
    # The valley is nearly flat and curved, so errors are sensitive to where and how they are taken.
    at = ours.x[[likelihood.parameters.names.index(x) for x in plain.names]]
    rows = np.array(
        [plain.gradient(at + h) - plain.gradient(at - h) for h in 1e-4 * np.eye(len(at))]
    )
    checks = {
        "HESSE": theirs.errors,
        "the NumPy gradient": np.sqrt(np.diag(np.linalg.inv(rows / 2e-4))),
    }
    for name, other in checks.items():
        print(f"errors from {name} differ by up to {np.abs(other / errors - 1).max():.1%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
