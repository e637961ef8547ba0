"""Events of three to five mesons in the lab, from a generator that shares no code with argand."""

import json
from pathlib import Path

import numpy as np

from argand.analyses.binned.reactions import make_reaction
from argand.config.load import from_content
from support.lab_events import PI0, PION, PROTON, boosted, decay, pick
from support.paths import REFERENCE

KAON, OMEGA = 0.493677, 0.78266
CASES = json.loads((REFERENCE / "decay_trees.json").read_text())["cases"]
K_PI_PI = {
    "type": "decay_tree",
    "beam": "K-",
    "beam_momentum": 190,
    "final_state": ["K-", "pi-", "pi+"],
    "frame": "gottfried_jackson",
    "isobars": ["K*(892)", "rho(770)"],
}
OMEGA_PI = {
    "type": "decay_tree",
    "beam": "gamma",
    "beam_momentum": 8.5,
    "final_state": ["pi0", "pi0", "pi+", "pi-"],
    "frame": "helicity",
    "isobars": {"omega(782)": {"shape": "narrow", "particles": [2, 3, 4]}},
}
K_WAVES = ["1+ 0+ K*(892) pi S", "1+ 0+ rho(770) K S"]
K_PHASE = 50  # degrees, of the second wave against the first
OMEGA_WAVES = ["1+- 0+ omega(782) pi S", "1+- 0- omega(782) pi S"]


def reaction_of(table, **changes):
    """The reaction of a ``[reaction]`` table."""
    content = {"reaction": {"type": "decay_tree"} | table | changes}
    return make_reaction(from_content(content, Path("analysis.toml")))


def on_shell(momenta, masses):
    momenta = np.array(momenta)
    energies = np.sqrt((momenta**2).sum(axis=-1) + np.square(masses))
    return np.concatenate([energies[..., None], momenta], axis=-1)


def mass(vector):
    return np.sqrt(vector**2 @ [1, -1, -1, -1])


def momentum(m, first, second):
    return np.sqrt((m**2 - (first + second) ** 2) * (m**2 - (first - second) ** 2)) / (2 * m)


def phase_space(rng, parent, masses):
    """Daughters (n, k, 4) that fill phase space, by hit-or-miss of their nested masses."""
    total, lowest = mass(parent), np.cumsum(masses)
    nested = np.full((len(parent), len(masses)), np.nan)
    while (todo := np.isnan(nested[:, 0])).any():
        excess = total[todo, None] - lowest[-1]
        shares = np.sort(rng.random((todo.sum(), len(masses) - 2)))
        trial = lowest + excess * np.pad(shares, ((0, 0), (1, 1)), constant_values=(0, 1))
        weight = momentum(trial[:, 1:], trial[:, :-1], masses[1:]).prod(axis=1)
        ceiling = momentum(lowest[1:] + excess, lowest[:-1], masses[1:]).prod(axis=1)
        nested[todo] = np.where((rng.random(len(trial)) * ceiling < weight)[:, None], trial, np.nan)
    daughters = []
    for i in range(len(masses) - 1, 0, -1):
        parent, last = decay(rng, parent, nested[:, i - 1], masses[i])
        daughters.append(last)
    return np.stack([parent, *daughters[::-1]], axis=1)


def produce(rng, masses, beam_mass, beam_momentum, target=PROTON, recoil=PROTON):
    """The beam, the system, the recoil and t′, which is uniform from 0.1 to 0.5 GeV²."""
    beam = np.tile([np.hypot(beam_mass, beam_momentum), 0, 0, beam_momentum], (len(masses), 1))
    total = beam + [target, 0, 0, 0]
    tprime = rng.uniform(0.1, 0.5, len(masses))
    scale = 2 * momentum(mass(total), beam_mass, target) * momentum(mass(total), masses, recoil)
    return beam, *decay(rng, total, masses, recoil, 1 - tprime / scale), tprime


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def k_pi_pi(rng, size, low=1.36, high=1.40):
    """K⁻π⁻π⁺ that fill phase space, as the arrays of an npz file."""
    beam, system, _, _ = produce(rng, rng.uniform(low, high, size), KAON, 190.0)
    return {"beam": beam, "final": phase_space(rng, system, np.array([KAON, PION, PION]))}


def _vector_isobar(first, second, axis, m0, width):
    """An S wave of a vector isobar with M = 0: its P-wave decay, along the axis."""
    m, masses = mass(first + second), (mass(first), mass(second))
    q, q0 = momentum(m, *masses), momentum(m0, *masses)
    barrier, barrier0 = (x**2 / (x**2 + 0.1973**2) for x in (q, q0))
    shape = 1 / (m0**2 - m**2 - 1j * m0 * width * m0 / m * q / q0 * barrier / barrier0)
    return shape * np.sqrt(barrier) * (unit(boosted(first, first + second)[:, 1:]) * axis).sum(1)


def k_amplitudes(events):
    """Those of `K_WAVES`, with any positive factors."""
    system = events["final"].sum(axis=1)
    kaon, negative, positive = boosted(events["final"], system).swapaxes(0, 1)
    axis = unit(boosted(events["beam"], system)[:, 1:])
    return (
        _vector_isobar(kaon, positive, axis, 0.89556, 0.0471),
        _vector_isobar(negative, positive, axis, 0.769, 0.1509),
    )


def k1_events(rng, size, **masses):
    """Events of `K_WAVES` with equal intensities, from `size` trials, and that intensity."""
    events = k_pi_pi(rng, size, **masses)
    k_star, rho = (x / np.sqrt(np.mean(np.abs(x) ** 2)) for x in k_amplitudes(events))
    intensity = np.abs(k_star + np.exp(1j * np.radians(K_PHASE)) * rho) ** 2
    return pick(events, rng.random(size) * intensity.max() < intensity), size / intensity.max()


def omega_pi(rng, size, low=1.2, high=1.26, omega_mass=OMEGA):
    """π⁰ and then an ω → π⁰π⁺π⁻ that fill phase space, with the recoil last."""
    beam, system, recoil, _ = produce(rng, rng.uniform(low, high, size), 0.0, 8.5)
    omega, bachelor = decay(rng, system, omega_mass, PI0)
    pions = phase_space(rng, omega, np.array([PI0, PION, PION]))
    return {"beam": beam, "final": np.concatenate([bachelor[:, None], pions, recoil[:, None]], 1)}


def b1_events(rng, size, degree, angle, **masses):
    """Events of an S wave with M = 0 from natural exchange, for a polarisation at this angle.

    A state with J^P = 1⁺ and M = 0 is then produced as 1 − P cos 2Φ.
    """
    events = omega_pi(rng, size, **masses)
    final = boosted(events["final"], events["final"][:, :4].sum(axis=1))
    pions = boosted(final[:, 1:4], final[:, 1:4].sum(axis=1))[..., 1:]
    along_z = (np.cross(pions[:, 1], pions[:, 2]) * unit(final[:, 4, 1:])).sum(axis=1)
    recoil = events["final"][:, 4]
    big_phi = np.arctan2(recoil[:, 2], recoil[:, 1]) - np.radians(angle)
    intensity = along_z**2 * (1 - degree * np.cos(2 * big_phi))
    return pick(events, rng.random(size) * intensity.max() < intensity)
