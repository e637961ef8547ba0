"""Single simulated 3π cells at a fixed mass, for the benchmarks and the tests."""

import numpy as np

from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.isobars import ISOBAR_SETS
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell

REACTION = Diffractive(190.0, ISOBAR_SETS["compass"])
RANKS = {"positive": 1, "negative": 2, "flat": 1}


def sectors_of(waves, ranks=RANKS):
    names = np.array([REACTION.sector(wave) for wave in waves])
    members = {name: np.flatnonzero(names == name) for name in dict.fromkeys(names)}
    return [Sector(indices, min(ranks[name], len(indices))) for name, indices in members.items()]


def random_truth(sectors, rng, weakest=1e-3):
    """Random phases, and intensities log-spaced from 1 down, in random order after the anchor."""
    size = sum(len(s.waves) for s in sectors)
    strengths = np.geomspace(1, weakest, size)
    rng.shuffle(strengths[1:])
    return [
        np.sqrt(strengths[s.waves, None] / s.rank)
        * np.exp(2j * np.pi * rng.random((len(s.waves), s.rank)))
        for s in sectors
    ]


def phase_space(waves, mass, size, rng):
    """Ψ̄ of `size` phase-space events, and whether a detector that loses forward pions saw them."""
    decay = REACTION.generate(np.full(size, mass), rng, {})
    cosine = decay[:, [2, 5]] / np.linalg.norm(decay.reshape(-1, 2, 3), axis=2)
    return REACTION.amplitudes(decay, waves), rng.random(size) < (0.7 - 0.25 * cosine).prod(axis=1)


def intensity(psi, sectors, truth):
    pairs = zip(sectors, truth, strict=True)
    return sum((np.abs(t.T @ psi[s.waves, 0]) ** 2).sum(axis=0) for s, t in pairs)


def toy_cell(waves, mass, events, rng, *, generated=None, ranks=RANKS, weakest=1e-3):
    """A cell of exactly `events` accepted events from a random truth."""
    sectors = sectors_of(waves, ranks)
    mc, seen = phase_space(waves, mass, generated or 4 * events, rng)
    norm = np.sqrt((np.abs(mc[:, 0]) ** 2).mean(axis=1))
    truth = random_truth(sectors, rng, weakest)
    truth = [t / norm[s.waves, None] for s, t in zip(sectors, truth, strict=True)]
    ceiling, kept = 1.2 * intensity(mc, sectors, truth).max(), []
    while sum(part.shape[-1] for part in kept) < events:
        psi, detected = phase_space(waves, mass, 50_000, rng)
        kept.append(
            psi[..., detected & (rng.random(50_000) * ceiling < intensity(psi, sectors, truth))]
        )
    samples = np.concatenate(kept, axis=-1)[..., :events], mc[..., seen], mc
    chunks = [[(np.ascontiguousarray(psi), np.ones(psi.shape[-1]))] for psi in samples]
    return Cell(waves, sectors, *(chunk.copy for chunk in chunks))


WAVES = [
    "1++ 0+ rho(770) pi S",
    "0-+ 0+ [pipi]S pi S",
    "1-+ 0- rho(770) pi P",
    "2++ 1+ rho(770) pi D",
    "2-+ 0+ f2(1270) pi S",
    "1++ 1- rho(770) pi S",
    "2++ 0- rho(770) pi D",
    "flat",
]
