"""Simulated 3π cells with given amplitudes, as the arrays of event files."""

import csv
from dataclasses import replace

import numpy as np

from argand.physics.reaction import Reduced
from argand.physics.three_pion.diffractive import Diffractive
from argand.simulation.unweighting import thin
from support.paths import REFERENCE
from support.toy_cells import REACTION

with (REFERENCE / "selection_truth.csv").open() as _file:
    _ROWS = list(csv.DictReader(_file))
# 18 waves from the strongest down, and the mean 2ΔNLL of each in 15 000 events.
SELECTION_TRUTH = {row["wave"]: complex(float(row["re"]), float(row["im"])) for row in _ROWS}
MEAN_Q = {row["wave"]: float(row["mean_q"]) for row in _ROWS}


def _uniform(rng, edges, size):
    """Masses, decays, and whether a detector that loses forward pions sees each: 68 % do."""
    mass = rng.uniform(*edges, size)
    decay = REACTION.generate(mass, rng, {})
    cosine = decay[:, [2, 5]] / np.linalg.norm(decay.reshape(-1, 2, 3), axis=2)
    return mass, decay, rng.random(size) < (0.83 - 0.17 * cosine).prod(axis=1)


def _in_lab(rng, mass, decay, tprime):
    beam, final = REACTION.to_lab(Reduced(mass, np.full(len(mass), tprime), decay), rng, {})
    return {"beam": beam, "final": final}


def monte_carlo(rng, edges, size, tprime=0.2):
    """The accepted and the generated events of a cell."""
    mass, decay, seen = _uniform(rng, edges, size)
    generated = _in_lab(rng, mass, decay, tprime)
    return {"accepted": {key: x[seen] for key, x in generated.items()}, "generated": generated}


def data(rng, edges, truth, size, *, flat=0.03, tprime=0.2, reaction=REACTION):
    """About `size` accepted events, and the factor between `truth` and the T that they have.

    `truth` has T (or one for each rank) by wave, for amplitudes that are normalised at the centre.
    """
    waves = list(truth)
    centre = np.array([np.mean(edges)])
    norms = [reaction.mean_square(centre, x) for x in reaction.channels(waves, edges[1])]
    amplitudes = np.array([np.atleast_1d(truth[wave]) for wave in waves])
    constant = flat * (np.abs(amplitudes) ** 2).sum()
    sectors = np.array([reaction.sector(wave) for wave in waves])

    def propose(count):
        mass, decay, seen = _uniform(rng, edges, count)
        psi = reaction.amplitudes(decay, waves)[:, 0] / np.sqrt(norms)
        sums = [amplitudes[sectors == x].T @ psi[sectors == x] for x in set(sectors)]
        intensity = constant + (np.abs(np.concatenate(sums)) ** 2).sum(axis=0)
        return np.column_stack([mass, decay]), seen * intensity

    rate = size / propose(20_000)[1].mean()
    events = thin(propose, rate, rng)
    return _in_lab(rng, events[:, 0].copy(), events[:, 1:].copy(), tprime), np.sqrt(rate)


def joined(samples):
    return {key: np.concatenate([sample[key] for sample in samples]) for key in samples[0]}


def write_monte_carlo(folder, cells):
    for role in ("accepted", "generated"):
        np.savez(folder / f"{role}.npz", **joined([cell[role] for cell in cells]))


FILES = {role: f"{role}.npz" for role in ("data", "accepted", "generated")}


FIXED_F2 = ["2-+ 0+ f2(1270) pi S", "2-+ 1+ f2(1270) pi S", "2++ 1+ f2(1270) pi P"]
FREED = [
    "0-+ 0+ [0++] pi S",
    "0-+ 0+ [1--] pi P",
    "1++ 0+ [0++] pi P",
    "1++ 0+ [1--] pi S",
    "1-+ 1+ [1--] pi P",
]
FREED_TRUTH = dict(zip(FIXED_F2, [155, 34 + 2j, -17 + 2j], strict=True)) | {
    "0-+ 0+ [pipi]S pi S": 86 + 12j,
    "0-+ 0+ f0(980) pi S": -56 + 32j,
    "0-+ 0+ rho(770) pi P": 14 + 111j,
    "1++ 0+ [pipi]S pi P": 85 + 8j,
    "1++ 0+ f0(980) pi P": -11 + 27j,
    "1++ 0+ rho(770) pi S": 66 + 111j,
    "1-+ 1+ rho(770) pi P": 33 - 16j,
}
# Isobars that differ from the defaults, and a fit of them that starts at the defaults.
OTHER_ISOBARS = {
    "rho(770)": {"mass": 0.75, "width": 0.17},
    "f0(980)": {"mass": 0.95, "g_pipi": 0.2},
}
TRUE_SHAPES = {f"{name}.{key}": x for name, own in OTHER_ISOBARS.items() for key, x in own.items()}
FITTED_ISOBARS = {
    "rho(770)": {"mass": {"start": 0.7685}, "width": {"start": 0.1507}},
    "f0(980)": {"mass": {"start": 0.965}, "g_pipi": {"start": 0.165}},
    "[pipi]S": {},
}
OTHER_REACTION = Diffractive(
    190.0,
    replace(
        REACTION.constants,
        isobars={
            name: replace(isobar, **OTHER_ISOBARS.get(name, {}))
            for name, isobar in REACTION.constants.isobars.items()
        },
    ),
)
