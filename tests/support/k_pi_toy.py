"""X → Kπ with precomputed amplitudes, drawn from formulas that are written out here.

The S wave is constant, the P wave is a Breit-Wigner, and the D wave has no model. The Monte Carlo
rises steeply in mass, and the size of the P wave's Ψ grows with the mass. Neither may matter.
"""

import numpy as np

KAON, PION = 0.494, 0.140
LOW, HIGH = 0.8, 1.0
CONFIG = """
[reaction]
type = "precomputed"
waves = [
    {name = "S", daughters = [0.494, 0.140], L = 0},
    {name = "P", daughters = [0.494, 0.140], L = 1},
    {name = "D"},
]

[stage1]
mass = {range = [0.8, 1.0], bins = 4}
waves = ["S", "P", "D"]
starts = 3

[stage2]
starts = 2

[stage2.waves.S]
nonresonant = "constant"

[stage2.resonances.R]
mass = {start = 0.9}
width = {start = 0.06}
waves = ["P"]

[refit]
starts = 1
"""
FILES = {f"events.{role}": f"{role}.npz" for role in ("data", "accepted", "generated")}
TRUTH = {
    "R.mass": 0.895,
    "R.width": 0.05,
    "R[P].coupling[0].re": 110.0,
    "nonresonant[S].coupling[0].re": 20.0,
    "nonresonant[S].coupling[0].im": 25.0,
}


def spaces(m):
    """The phase space of the S wave and of the P wave."""
    q = np.sqrt((m**2 - (KAON + PION) ** 2) * (m**2 - (KAON - PION) ** 2)) / (2 * m)
    return q / m, q**3 / m / (q**2 + 0.1973**2)


def _harmonics(cosine):
    return np.ones_like(cosine), 3**0.5 * cosine, 5**0.5 * (1.5 * cosine**2 - 0.5)


def density(m, cosine, truth):
    """The events per GeV, as a mean over the cosine."""
    mass, width, p_wave, re, im = truth.values()
    s_space, p_space = spaces(m)
    running = width * p_space / spaces(mass)[1]
    shape = mass * width / (mass**2 - m**2 - 1j * mass * running)
    s, p, d = _harmonics(cosine)
    modelled = (re + 1j * im) * np.sqrt(s_space) * s + p_wave * shape * np.sqrt(p_space) * p
    return np.abs(np.sqrt(m) * modelled + 5j * d) ** 2 / 0.02


def events(m, cosine):
    s, p, d = _harmonics(cosine)
    return {"mass": m, "amplitudes": np.column_stack([3 * s, m**8 * p, d]) + 0j}


def _seen(rng, cosine, slope):
    return rng.random(len(cosine)) < 0.65 + slope * cosine


def data(rng, truth=TRUTH, slope=0.3, share=1.0):
    ceiling = 1.05 * density(np.linspace(LOW, HIGH, 2001), np.array([[-1], [1]]), truth).max()
    size = rng.poisson(share * ceiling * (HIGH - LOW))
    m, cosine = rng.uniform(LOW, HIGH, size), rng.uniform(-1, 1, size)
    kept = (rng.random(size) * ceiling < density(m, cosine, truth)) & _seen(rng, cosine, slope)
    return events(m[kept], cosine[kept])


def monte_carlo(rng, size=20_000, slope=0.3):
    m = LOW + np.log1p(rng.random(size) * np.expm1(10 * (HIGH - LOW))) / 10
    cosine = rng.uniform(-1, 1, size)
    seen = _seen(rng, cosine, slope)
    return {"generated": events(m, cosine), "accepted": events(m[seen], cosine[seen])}


def background(rng, size):
    size = rng.poisson(size)
    return events(rng.uniform(LOW, HIGH, size), rng.uniform(-0.2, 1, size))


def joined(*samples):
    return {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}
