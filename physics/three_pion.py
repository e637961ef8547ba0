"""Decay amplitudes of X → π⁻π⁻π⁺ in the reflectivity basis (arXiv:1509.00992, Sec. III).

For one π⁻π⁺ pair,

    A = √((2L+1)(2S+1)) F_L(p) F_S(k) Δ Σ_λ ⟨L 0; S λ | J λ⟩ E_λ(θ, φ) e^{iλφ_H} d^S_λ0(θ_H)
    E_λ = c_M [e^{iMφ} d^J_Mλ(θ) − ε P (−1)^(J−M) e^{−iMφ} d^J_−Mλ(θ)]

with c_0 = 1/2, else 1/√2. The isobar gives (θ, φ), and its π⁻ gives (θ_H, φ_H).
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.jit import vector_kernel
from argand.physics.barrier import barrier_squared
from argand.physics.frames import chain_angles
from argand.physics.isobars import IsobarSet, isobar_amplitude
from argand.physics.kinematics import PION, breakup
from argand.physics.spin import clebsch_gordan, wigner_d_polynomial
from argand.physics.waves import Wave

_BLOCK = 128  # events whose intermediate values stay in the cache
_CHUNK = 8192  # the same for the NumPy part


class _Tables(NamedTuple):
    """The distinct functions cos(Mφ) a(θ) + i sin(Mφ) b(θ) of a wave set, and their products."""

    functions: Ints  # (function, 3): vertex (0 for X, 1 for the isobar), spin, M
    polynomials: Floats  # (function, 2, power): a and b, as in `wigner_d_polynomial`
    terms: Ints  # (term, 2): the function at each vertex
    coefficients: Floats  # (term,)
    waves: Ints  # (wave, 4): first term, end of terms, L, isobar


@lru_cache(maxsize=64)
def _tables(waves: tuple[Wave, ...], isobars: tuple[str, ...]) -> _Tables:
    functions: dict[tuple[int, int, int, int, int], int] = {}
    terms: list[list[int]] = []
    coefficients, rows = [], []
    for w in waves:
        first = len(terms)
        mirror = -w.reflectivity * w.parity * (-1) ** (w.J - w.M)
        norm = math.sqrt((2 * w.L + 1) * (2 * w.S + 1) / (4 if w.M == 0 else 2))
        for helicity in range(-w.S, w.S + 1):
            if coupling := clebsch_gordan(w.L, 0, w.S, helicity, w.J):
                keys = (0, w.J, w.M, helicity, mirror), (1, w.S, helicity, 0, 0)
                terms.append([functions.setdefault(key, len(functions)) for key in keys])
                coefficients.append(norm * coupling)
        rows.append((first, len(terms), w.L, isobars.index(w.isobar)))
    polynomials = np.zeros((len(functions), 2, 2 * max(key[1] for key in functions) + 1))
    for (_, j, m, n, mirror), i in functions.items():
        direct, mirrored = wigner_d_polynomial(j, m, n), mirror * wigner_d_polynomial(j, -m, n)
        polynomials[i, :, : 2 * j + 1] = direct + mirrored, direct - mirrored
    labels = np.array([key[:3] for key in functions])
    return _Tables(labels, polynomials, np.array(terms), np.array(coefficients), np.array(rows))


@vector_kernel
def _fill_powers(direction: Floats, start: int, size: int, powers: Floats) -> None:
    """powers[:, k] = cos(θ/2)^k, sin(θ/2)^k, cos kφ and sin kφ for one block of events."""
    powers[:3, 0], powers[3, 0] = 1.0, 0.0
    for e in range(size):
        powers[0, 1, e] = math.sqrt((1 + direction[0, start + e]) / 2)
        powers[1, 1, e] = math.sqrt((1 - direction[0, start + e]) / 2)
        powers[2, 1, e], powers[3, 1, e] = direction[1, start + e], direction[2, start + e]
    for k in range(2, powers.shape[1]):
        for part in range(2):
            new, old, base = powers[part, k], powers[part, k - 1], powers[part, 1]
            for e in range(_BLOCK):
                new[e] = old[e] * base[e]
        for part in range(2, 4):  # Chebyshev's recurrence
            new, old, older = powers[part, k], powers[part, k - 1], powers[part, k - 2]
            base = powers[2, 1]
            for e in range(_BLOCK):
                new[e] = 2 * base[e] * old[e] - older[e]


@vector_kernel
def _add_chain(
    angles: Floats, barriers: Floats, isobars: Complexes, tables: _Tables, out: Complexes, at: int
) -> None:
    """Add A to out[:, at:], given F_L (L, n) and F_S Δ (isobar, n)."""
    powers = np.zeros((2, 4, max(tables.polynomials.shape[2], 2), _BLOCK))
    values = np.empty((len(tables.functions), 2, _BLOCK))
    re, im = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, angles.shape[1], _BLOCK):
        size = min(_BLOCK, angles.shape[1] - start)
        _fill_powers(angles[2:5], start, size, powers[0])
        _fill_powers(angles[5:8], start, size, powers[1])
        for f in range(len(tables.functions)):
            vertex, j, m = tables.functions[f]
            for part in range(2):
                value, azimuth = values[f, part], powers[vertex, 2 + part, abs(m)]
                value[:] = 0.0
                if part == 1 and m == 0:
                    continue
                for k in range(2 * j + 1):
                    c = tables.polynomials[f, part, k] * (-1 if part == 1 and m < 0 else 1)
                    if c != 0:
                        cosine, sine = powers[vertex, 0, 2 * j - k], powers[vertex, 1, k]
                        for e in range(_BLOCK):
                            value[e] += c * cosine[e] * sine[e] * azimuth[e]
        for w in range(len(tables.waves)):
            first, end, L, isobar = tables.waves[w]
            re[:], im[:] = 0.0, 0.0
            for term in range(first, end):
                c, x, y = tables.coefficients[term], tables.terms[term, 0], tables.terms[term, 1]
                x_re, x_im, y_re, y_im = values[x, 0], values[x, 1], values[y, 0], values[y, 1]
                for e in range(_BLOCK):
                    re[e] += c * (x_re[e] * y_re[e] - x_im[e] * y_im[e])
                    im[e] += c * (x_re[e] * y_im[e] + x_im[e] * y_re[e])
            row, barrier, shape = out[w, at + start :], barriers[L, start:], isobars[isobar, start:]
            for e in range(size):
                row[e] += complex(re[e] * barrier[e], im[e] * barrier[e]) * shape[e]


def decay_amplitudes(
    momenta: Floats,
    waves: Sequence[Wave],
    constants: IsobarSet,
    *,
    chains: Sequence[int] = (0, 1),
) -> Complexes:
    """Ψ̄ = [A(π⁻₁π⁺) + A(π⁻₂π⁺)]/√2, unnormalised, shape (wave, n).

    `momenta` (n, 2, 3) are those of the two π⁻ in the Gottfried-Jackson frame, in GeV.
    `chains` names the π⁻ that may join the isobar.
    """
    names = tuple(dict.fromkeys(wave.isobar for wave in waves))
    tables = _tables(tuple(waves), names)
    orbitals = {wave.L for wave in waves}
    out = np.zeros((len(waves), len(momenta)), complex)
    for at in range(0, len(momenta), _CHUNK):
        pions = np.ascontiguousarray(momenta[at : at + _CHUNK].swapaxes(0, 1))
        for chain in chains:
            angles = chain_angles(pions[chain], pions[1 - chain], PION)
            m, m_isobar = angles[:2]
            p, k = breakup(m, m_isobar, PION), breakup(m_isobar, PION, PION)
            barriers = np.empty((max(orbitals) + 1, len(m)))
            for L in orbitals:
                barriers[L] = np.sqrt(barrier_squared(p, L, 1 / constants.q_r) / 2)
            shapes = [
                np.sqrt(barrier_squared(k, x.spin, 1 / x.q_r)) * isobar_amplitude(x, m_isobar)
                for x in (constants.isobars[name] for name in names)
            ]
            _add_chain(angles, barriers, np.array(shapes), tables, out, at)
    return out
