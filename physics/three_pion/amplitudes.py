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
from argand.physics.three_pion.isobars import Isobar, IsobarSet, isobar_amplitude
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


class _Function(NamedTuple):
    """e^{imφ} d^j_mn(θ) + mirror · e^{−imφ} d^j_−mn(θ), in the angles of one vertex."""

    vertex: int  # 0 for X, 1 for the isobar
    j: int
    m: int
    n: int
    mirror: int


def _polynomials(functions: Sequence[_Function]) -> Floats:
    """The coefficients (function, 2, power) of a(θ) and b(θ)."""
    highest = max(function.j for function in functions)
    polynomials = np.zeros((len(functions), 2, 2 * highest + 1))
    for i, (_, j, m, n, mirror) in enumerate(functions):
        direct = wigner_d_polynomial(j, m, n)
        mirrored = mirror * wigner_d_polynomial(j, -m, n)
        polynomials[i, 0, : 2 * j + 1] = direct + mirrored
        polynomials[i, 1, : 2 * j + 1] = direct - mirrored
    return polynomials


@lru_cache(maxsize=64)
def _tables(waves: tuple[Wave | None, ...], isobars: tuple[str, ...]) -> _Tables:
    """The sum over λ of each wave, as terms that share their angular functions."""
    indices: dict[_Function, int] = {}
    terms: list[list[int]] = []
    coefficients = []
    rows = []
    for row, wave in enumerate(waves):
        if wave is None:
            continue
        first = len(terms)
        mirror = -wave.reflectivity * wave.parity * (-1) ** (wave.J - wave.M)
        norm = math.sqrt((2 * wave.L + 1) * (2 * wave.S + 1) / (4 if wave.M == 0 else 2))
        for helicity in range(-wave.S, wave.S + 1):
            coupling = clebsch_gordan(wave.L, 0, wave.S, helicity, wave.J)
            if coupling == 0:
                continue
            of_x = _Function(vertex=0, j=wave.J, m=wave.M, n=helicity, mirror=mirror)
            of_isobar = _Function(vertex=1, j=wave.S, m=helicity, n=0, mirror=0)
            indices.setdefault(of_x, len(indices))
            indices.setdefault(of_isobar, len(indices))
            terms.append([indices[of_x], indices[of_isobar]])
            coefficients.append(norm * coupling)
        rows.append((first, len(terms), wave.L, isobars.index(wave.isobar), row))
    functions = list(indices)
    return _Tables(
        functions=np.array([(f.vertex, f.j, f.m) for f in functions]),
        polynomials=_polynomials(functions),
        terms=np.array(terms),
        coefficients=np.array(coefficients),
        waves=np.array(rows),
    )


@vector_kernel
def _fill_powers(direction: Floats, start: int, size: int, powers: Floats) -> None:
    """powers[:, k] = cos(θ/2)^k, sin(θ/2)^k, cos kφ and sin kφ for one block of events."""
    powers[:3, 0] = 1.0
    powers[3, 0] = 0.0
    for e in range(size):
        powers[0, 1, e] = math.sqrt((1 + direction[0, start + e]) / 2)
        powers[1, 1, e] = math.sqrt((1 - direction[0, start + e]) / 2)
        powers[2, 1, e], powers[3, 1, e] = direction[1, start + e], direction[2, start + e]  # of φ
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
            sign = -1 if part == 1 and m < 0 else 1  # sin mφ is odd in m
            abs_m = abs(m)
            for k in range(2 * j + 1):
                c = tables.polynomials[f, part, k] * sign
                if c != 0:
                    for e in range(_BLOCK):
                        polar = powers[vertex, 0, 2 * j - k, e] * powers[vertex, 1, k, e]
                        values[f, part, e] += c * polar * powers[vertex, 2 + part, abs_m, e]


@vector_kernel
def _sum_chains(
    angles: Floats, barriers: Floats, isobars: Floats, tables: _Tables, out: Complexes, at: int
) -> None:
    """Put the sum of A over the decay chains into out[:, at:].

    Parameters
    ----------
    angles : the rows of `chain_angles`, shape (chain, 8, n).
    barriers : F_L/√2, shape (chain, L, n).
    isobars : F_S Δ, shape (chain, isobar, Re or Im, n).
    """
    powers = np.zeros((2, 4, max(tables.polynomials.shape[2], 2), _BLOCK))
    values = np.empty((len(tables.functions), 2, _BLOCK))
    total = np.empty((len(out), 2, _BLOCK))
    re, im = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, angles.shape[2], _BLOCK):
        size = min(_BLOCK, angles.shape[2] - start)
        total[:] = 0.0
        for chain in range(len(angles)):
            _fill_powers(angles[chain, 2:5], start, size, powers[0])
            _fill_powers(angles[chain, 5:8], start, size, powers[1])
            _fill_functions(powers, tables, values)
            for w in range(len(tables.waves)):
                # re + i im = Σ_λ coefficient · (function x of X) · (function y of the isobar)
                for e in range(_BLOCK):
                    re[e], im[e] = 0.0, 0.0
                for term in range(tables.waves[w, 0], tables.waves[w, 1]):
                    c = tables.coefficients[term]
                    x, y = tables.terms[term, 0], tables.terms[term, 1]
                    for e in range(_BLOCK):
                        re[e] += c * (
                            values[x, 0, e] * values[y, 0, e] - values[x, 1, e] * values[y, 1, e]
                        )
                        im[e] += c * (
                            values[x, 0, e] * values[y, 1, e] + values[x, 1, e] * values[y, 0, e]
                        )
                barrier = barriers[chain, tables.waves[w, 2], start:]
                shape = isobars[chain, tables.waves[w, 3]]
                shape_re, shape_im = shape[0, start:], shape[1, start:]
                for e in range(size):
                    total[w, 0, e] += barrier[e] * (re[e] * shape_re[e] - im[e] * shape_im[e])
                    total[w, 1, e] += barrier[e] * (re[e] * shape_im[e] + im[e] * shape_re[e])
        for w in range(len(tables.waves)):
            row = out[tables.waves[w, 4], at + start :]
            for e in range(size):
                row[e] = complex(total[w, 0, e], total[w, 1, e])


def _barriers(m: Floats, m_isobar: Floats, orbitals: set[int], q_r: float) -> Floats:
    """F_L(p)/√2, shape (chain, L, n), from masses (chain, n). Only the `orbitals` are filled."""
    chains, events = m.shape
    p = breakup(m, m_isobar, PION)
    barriers = np.empty((chains, max(orbitals) + 1, events))
    for L in orbitals:
        if L == 0:
            barriers[:, L] = 0.5**0.5
        else:
            barriers[:, L] = np.sqrt(barrier_squared(p, L, 1 / q_r) / 2)
    return barriers


def _isobar_shapes(m_isobar: Floats, isobars: Sequence[Isobar]) -> Floats:
    """F_S(k) Δ, shape (chain, isobar, Re or Im, n), at the masses (chain, n)."""
    chains, events = m_isobar.shape
    k = breakup(m_isobar, PION, PION)
    shapes = np.empty((chains, len(isobars), 2, events))
    for i, isobar in enumerate(isobars):
        shape = isobar_amplitude(isobar, m_isobar)
        if isobar.spin > 0:
            shape *= np.sqrt(barrier_squared(k, isobar.spin, 1 / isobar.q_r))
        shapes[:, i, 0] = shape.real
        shapes[:, i, 1] = shape.imag
    return shapes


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
    names = tuple(dict.fromkeys(wave.isobar for wave in waves if wave))
    if not names:
        return out
    tables = _tables(tuple(waves), names)
    orbitals = {wave.L for wave in waves if wave}
    isobars = [constants.isobars[name] for name in names]
    for at in range(0, len(momenta), _CHUNK):
        pions = np.ascontiguousarray(momenta[at : at + _CHUNK].swapaxes(0, 1))
        angles = np.array([chain_angles(pions[i], pions[1 - i], PION) for i in chains])
        m, m_isobar = angles[:, 0], angles[:, 1]
        barriers = _barriers(m, m_isobar, orbitals, constants.q_r)
        shapes = _isobar_shapes(m_isobar, isobars)
        _sum_chains(angles, barriers, shapes, tables, out, at)
    return out
