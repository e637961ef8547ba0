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
from argand.physics.kinematics import PION, breakup
from argand.physics.spin import clebsch_gordan, wigner_d_polynomial
from argand.physics.three_pion.isobars import IsobarSet, isobar_amplitude
from argand.physics.three_pion.waves import Wave

_BLOCK = 128  # events whose intermediate values stay in the cache
_CHUNK = 4096  # the same for the NumPy part


class _Tables(NamedTuple):
    """The distinct functions cos(Mφ) a(θ) + i sin(Mφ) b(θ) of a wave set, and their products."""

    functions: Ints  # (function, 3): vertex (0 for X, 1 for the isobar), spin, M
    polynomials: Floats  # (function, 2, power): a and b, as in `wigner_d_polynomial`
    terms: Ints  # (term, 2): the function at each vertex
    coefficients: Floats  # (term,)
    waves: Ints  # (wave, 5): first term, end of terms, L, isobar, row of the result


@lru_cache(maxsize=64)
def _tables(waves: tuple[Wave | None, ...], isobars: tuple[str, ...]) -> _Tables:
    functions: dict[tuple[int, int, int, int, int], int] = {}
    terms: list[list[int]] = []
    coefficients, rows = [], []
    for row, w in enumerate(waves):
        if w is None:
            continue
        first = len(terms)
        mirror = -w.reflectivity * w.parity * (-1) ** (w.J - w.M)
        norm = math.sqrt((2 * w.L + 1) * (2 * w.S + 1) / (4 if w.M == 0 else 2))
        for helicity in range(-w.S, w.S + 1):
            if coupling := clebsch_gordan(w.L, 0, w.S, helicity, w.J):
                keys = (0, w.J, w.M, helicity, mirror), (1, w.S, helicity, 0, 0)
                terms.append([functions.setdefault(key, len(functions)) for key in keys])
                coefficients.append(norm * coupling)
        rows.append((first, len(terms), w.L, isobars.index(w.isobar), row))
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
def _fill_functions(powers: Floats, tables: _Tables, values: Floats) -> None:
    """Re and Im of every function, (function, 2, event), from the powers of both vertices."""
    for f in range(len(tables.functions)):
        vertex, j, m = tables.functions[f, 0], tables.functions[f, 1], tables.functions[f, 2]
        for part in range(2):
            for e in range(_BLOCK):
                values[f, part, e] = 0.0
            if part == 1 and m == 0:
                continue
            sign, turn = -1 if part == 1 and m < 0 else 1, abs(m)
            for k in range(2 * j + 1):
                c = tables.polynomials[f, part, k] * sign
                if c != 0:
                    for e in range(_BLOCK):
                        polar = powers[vertex, 0, 2 * j - k, e] * powers[vertex, 1, k, e]
                        values[f, part, e] += c * polar * powers[vertex, 2 + part, turn, e]


@vector_kernel
def _sum_chains(
    angles: Floats, barriers: Floats, isobars: Floats, tables: _Tables, out: Complexes, at: int
) -> None:
    """Put ΣA into out[:, at:]. By chain: angles, F_L (L, n), and F_S Δ (isobar, Re or Im, n)."""
    powers = np.zeros((2, 4, max(tables.polynomials.shape[2], 2), _BLOCK))
    values, total = np.empty((len(tables.functions), 2, _BLOCK)), np.empty((len(out), 2, _BLOCK))
    re, im = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, angles.shape[2], _BLOCK):
        size = min(_BLOCK, angles.shape[2] - start)
        total[:] = 0.0
        for chain in range(len(angles)):
            _fill_powers(angles[chain, 2:5], start, size, powers[0])
            _fill_powers(angles[chain, 5:8], start, size, powers[1])
            _fill_functions(powers, tables, values)
            for w in range(len(tables.waves)):
                for e in range(_BLOCK):
                    re[e], im[e] = 0.0, 0.0
                for term in range(tables.waves[w, 0], tables.waves[w, 1]):
                    c, x, y = (
                        tables.coefficients[term],
                        tables.terms[term, 0],
                        tables.terms[term, 1],
                    )
                    for e in range(_BLOCK):
                        re[e] += c * (
                            values[x, 0, e] * values[y, 0, e] - values[x, 1, e] * values[y, 1, e]
                        )
                        im[e] += c * (
                            values[x, 0, e] * values[y, 1, e] + values[x, 1, e] * values[y, 0, e]
                        )
                barrier, shape = (
                    barriers[chain, tables.waves[w, 2], start:],
                    isobars[chain, tables.waves[w, 3]],
                )
                shape_re, shape_im = shape[0, start:], shape[1, start:]
                for e in range(size):
                    total[w, 0, e] += barrier[e] * (re[e] * shape_re[e] - im[e] * shape_im[e])
                    total[w, 1, e] += barrier[e] * (re[e] * shape_im[e] + im[e] * shape_re[e])
        for w in range(len(tables.waves)):
            row = out[tables.waves[w, 4], at + start :]
            for e in range(size):
                row[e] = complex(total[w, 0, e], total[w, 1, e])


def decay_amplitudes(
    momenta: Floats,
    waves: Sequence[Wave | None],
    constants: IsobarSet,
    *,
    chains: Sequence[int] = (0, 1),
) -> Complexes:
    """Ψ̄ = [A(π⁻₁π⁺) + A(π⁻₂π⁺)]/√2, unnormalised, shape (wave, n).

    `momenta` (n, 2, 3) are those of the two π⁻ in the Gottfried-Jackson frame, in GeV.
    `chains` names the π⁻ that may join the isobar. A wave that is None is flat: 1.
    """
    out = np.empty((len(waves), len(momenta)), complex)
    out[[wave is None for wave in waves]] = 1
    if not (names := tuple(dict.fromkeys(wave.isobar for wave in waves if wave))):
        return out
    tables, orbitals = _tables(tuple(waves), names), {wave.L for wave in waves if wave}
    for at in range(0, len(momenta), _CHUNK):
        pions = np.ascontiguousarray(momenta[at : at + _CHUNK].swapaxes(0, 1))
        angles = np.array([chain_angles(pions[i], pions[1 - i], PION) for i in chains])
        m, m_isobar = angles[:, 0], angles[:, 1]
        p, k = breakup(m, m_isobar, PION), breakup(m_isobar, PION, PION)
        barriers = np.empty((len(chains), max(orbitals) + 1, m.shape[1]))
        for L in orbitals:
            barriers[:, L] = (
                np.sqrt(barrier_squared(p, L, 1 / constants.q_r) / 2) if L else 0.5**0.5
            )
        shapes = np.empty((len(chains), len(names), 2, m.shape[1]))
        for i, x in enumerate(constants.isobars[name] for name in names):
            shape = isobar_amplitude(x, m_isobar)
            shape *= np.sqrt(barrier_squared(k, x.spin, 1 / x.q_r)) if x.spin else 1
            shapes[:, i, 0], shapes[:, i, 1] = shape.real, shape.imag
        _sum_chains(angles, barriers, shapes, tables, out, at)
    return out
