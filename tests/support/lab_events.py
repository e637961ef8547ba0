"""Events in the lab from a generator that shares no code with argand, and configs to fit them."""

import numpy as np

import argand
from argand.analyses.binned.events import sort_events
from argand.analyses.binned.file_checks import file_warnings
from argand.execution.executor import Executor

PROTON, PION, PI0, ETA = 0.93827209, 0.13957039, 0.1349768, 0.547862


def decay(rng, parent, first_mass, second_mass, cosine=None):
    """Two daughters (n, 4) of each parent: isotropic, or at this cosine to the z axis."""
    mass = np.sqrt(parent**2 @ [1, -1, -1, -1])
    energy = (mass**2 + first_mass**2 - second_mass**2) / (2 * mass)
    cosine = rng.uniform(-1, 1, len(mass)) if cosine is None else cosine
    sine, azimuth = np.sqrt(1 - cosine**2), rng.uniform(0, 2 * np.pi, len(mass))
    direction = np.column_stack([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])
    momentum = np.sqrt(energy**2 - first_mass**2)[:, None] * direction
    lab_energy = (energy * parent[:, 0] + (momentum * parent[:, 1:]).sum(axis=1)) / mass
    push = (energy + lab_energy) / (parent[:, 0] + mass)
    first = np.column_stack([lab_energy, momentum + push[:, None] * parent[:, 1:]])
    return first, parent - first


def produce(rng, masses, beam_mass, momentum):
    """The beam, a system of these masses that goes forward, and the recoil proton."""
    beam = np.tile([np.hypot(beam_mass, momentum), 0, 0, momentum], (len(masses), 1))
    cosine = 1 - rng.uniform(0.1, 0.8, len(masses)) / (momentum * PROTON)
    return beam, *decay(rng, beam + [PROTON, 0, 0, 0], masses, PROTON, cosine)


def boosted(vectors, frame):
    """Four-vectors (n, …, 4) as they are seen in the rest frame of `frame` (n, 4)."""
    frame = frame.reshape(len(frame), *[1] * (vectors.ndim - 2), 4)
    mass = np.sqrt(frame**2 @ [1, -1, -1, -1])
    energy = (vectors * frame) @ [1, -1, -1, -1] / mass
    push = (vectors[..., 0] + energy) / (frame[..., 0] + mass)
    momenta = vectors[..., 1:] - push[..., None] * frame[..., 1:]
    return np.concatenate([energy[..., None], momenta], axis=-1)


def with_recoil(rng, recoil, daughters, beam_mass, momentum):
    """Events with recoils of these masses (n,) in the last place, and their true t′ (n,)."""
    size = len(recoil)
    beam = np.tile([np.hypot(beam_mass, momentum), 0, 0, momentum], (size, 1))
    total, mass = beam + [PROTON, 0, 0, 0], rng.uniform(1.28, 1.36, size)
    s = total[0] ** 2 @ [1, -1, -1, -1]
    incoming = momentum * PROTON / np.sqrt(s)
    outgoing = np.sqrt((s - (mass + recoil) ** 2) * (s - (mass - recoil) ** 2) / (4 * s))
    tprime = rng.uniform(0, 0.6, size)
    system, other = decay(rng, total, mass, recoil, 1 - tprime / (2 * incoming * outgoing))
    if len(daughters) == 2:
        final = decay(rng, system, *daughters)
    else:
        isobar, bachelor = decay(rng, system, rng.uniform(0.4, 1.0, size), PION)
        final = (bachelor, *decay(rng, isobar, PION, PION))
    return {"beam": beam, "final": np.stack([*final, other], axis=1)}, tprime


def three_pions(rng, masses):
    """Uniform in the Dalitz plot of each mass, as the arrays of an npz file."""
    pair = np.full(len(masses), np.nan)
    while np.isnan(pair).any():
        s12, s13 = rng.uniform(4 * PION**2, (masses - PION) ** 2, (2, len(masses)))
        s23 = masses**2 + 3 * PION**2 - s12 - s13
        inside = s12 * s13 * s23 > PION**2 * (masses**2 - PION**2) ** 2
        pair = np.where(np.isnan(pair) & inside, np.sqrt(s12), pair)
    beam, system, _ = produce(rng, masses, PION, 190.0)
    isobar, bachelor = decay(rng, system, pair, PION)
    return {"beam": beam, "final": np.stack([bachelor, *decay(rng, isobar, PION, PION)], axis=1)}


def eta_pi(rng, size, beam_mass=0.0, low=1.28, high=1.36):
    """Isotropic η π⁰ with the recoil third, as the arrays of an npz file."""
    beam, system, recoil = produce(rng, rng.uniform(low, high, size), beam_mass, 8.5)
    return {"beam": beam, "final": np.stack([*decay(rng, system, ETA, PI0), recoil], axis=1)}


def helicity_cosine(events):
    """Of the η, against the direction opposite to the recoil, both in the η π⁰ rest frame."""
    eta, pi0, recoil = events["final"].swapaxes(0, 1)
    system = eta + pi0

    def product(a, b):
        return (a * b) @ [1, -1, -1, -1]

    def spatial(a, b):
        return product(a, system) * product(b, system) / product(system, system) - product(a, b)

    return -spatial(eta, recoil) / np.sqrt(spatial(eta, eta) * spatial(recoil, recoil))


def s_and_d_wave(rng, size, degree=0.0, beam_mass=0.0, **masses):
    """About `size` events of 3 parts S wave and 1 part D wave with m = 0, 60° apart.

    With a photon of this `degree` of polarisation along x, the reflectivity is positive. The
    degree may be a pair of limits, and is in the column P.
    """
    events = eta_pi(rng, 12 * size, beam_mass, **masses)
    events["P"] = rng.uniform(*np.broadcast_to(degree, 2), 12 * size)
    d_wave = np.sqrt(5) * (1.5 * helicity_cosine(events) ** 2 - 0.5)
    intensity = np.abs(np.sqrt(0.75) + 0.5 * np.exp(1j * np.pi / 3) * d_wave) ** 2
    recoil = events["final"][:, 2]
    intensity *= 1 + events["P"] * np.cos(2 * np.arctan2(recoil[:, 2], recoil[:, 1]))
    return pick(events, rng.uniform(0, 12, 12 * size) < intensity)


def pick(events, rows):
    return {name: values[rows] for name, values in events.items()}


PHOTON = """
[reaction]
type = "two_pseudoscalars"
beam = "gamma"
beam_momentum = 8.5
final_state = ["eta", "pi0", "p"]
frame = "helicity"
polarisation = {degree = 0.4, angle = 0}

[stage1]
mass = {edges = [1.27, 1.37]}
waves = ["S0+", "D0+"]
starts = 4
"""


THREE_PIONS = """
[reaction]
type = "diffractive"

[stage1]
mass = {range = [1.2, 1.5], bins = 3}
waves = ["1++ 0+ rho(770) pi S"]
"""
DATA_ALONE = {"events.data.path": "data.npz", "events.monte_carlo": "phase_space"}


def analysis_of(folder, config, files, overrides):
    """Write the config and each of `files` as NAME.npz into a new folder, and load it."""
    folder.mkdir(exist_ok=True)
    for name, arrays in files.items():
        np.savez(folder / f"{name}.npz", **arrays)
    (folder / "analysis.toml").write_text(config)
    return argand.load(folder / "analysis.toml", overrides)


def sorted_events(analysis):
    with Executor(workers=0) as executor:
        return sort_events(analysis, executor)


def warnings_of(analysis):
    """All that a binned analysis says about its files, as one text."""
    return "\n".join(file_warnings(sorted_events(analysis)))


def intensities(waves):
    """Those of the first cell, and their errors."""
    assert waves["status"].values[0, 0] == "ok"
    return waves["rho"].values[0, 0].diagonal().real, waves["intensity_error"].values[0, 0]
