"""The decay amplitudes of isobar trees, in the reflectivity basis.

For R(J) → a(s_a) b(s_b), in the rest frame of R,

    A^R_M = Δ_R(m_R) F_L(q) Σ ⟨L m_L; S m_S|J M⟩ ⟨s_a m_a; s_b m_b|S m_S⟩
            √(4π) Y_L^{m_L}(direction of a) A^a_{m_a} A^b_{m_b}

This is the canonical form of Chung, CERN 71-8. A particle has A = 1, and X has Δ = 1. Each
daughter's frame is reached by a pure boost from its parent's. An ω has A_m = Δ |n| √(4π) Y₁^m(n̂),
with n = p(π⁺) × p(π⁻) in its frame. ψ_M is the symmetrised A of X, and ψ̃_M = P (−1)^(J−M) ψ_−M.

    π or K beam:   Ψ = c_M (ψ_M − ε ψ̃_M), with c_0 = ½, else 1/√2
    photon:        the two rows Ψ± = ½ √(1 ± εP_γ) (e^{−iΦ} ψ_M ± e^{iΦ} ψ̃_M)

The product of all Δ and F_L is called a tree's radial part here, and the rest its angular part.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.physics.barrier import barrier_squared
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.channel import Channel
from argand.physics.reaction import FLAT
from argand.physics.spin import clebsch_gordan
from argand.physics.trees.program import ONE, ZERO, Complex, Program, Writer, run
from argand.physics.trees.rest_frames import Path, RestFrames
from argand.physics.trees.states import IsobarModel, LineShape, Particle, Places, Wave
from argand.physics.trees.terms import Branch, Term, own_channel, symmetrised
from argand.physics.trees.waves import parse_wave

_CHUNK = 8192  # events whose inputs are held at one time


@dataclass(frozen=True)
class _Direction:
    """The input x, y, z of a group's unit vector."""

    path: Path
    places: Places


@dataclass(frozen=True)
class _Normal:
    """The input x, y, z of an ω's vector n."""

    path: Path
    positive: int
    negative: int


@dataclass(frozen=True)
class _Barrier:
    """The input F_L(q) between two groups. `masses` that are not 0 replace the event's."""

    a: Places
    b: Places
    masses: tuple[float, ...]
    L: int
    radius: float


@dataclass(frozen=True)
class _Shape:
    """The input Re Δ and Im Δ at a group's mass."""

    places: Places
    shape: LineShape
    channel: Channel


@dataclass(frozen=True)
class _Polarisation:
    """The input Re and Im of √(1 + sign · P_γ) e^{−iΦ}."""

    sign: int


class _TreeWriter:
    """Writes the amplitudes of trees as sums of products."""

    def __init__(self, particles: Sequence[Particle]) -> None:
        self.writer = Writer()
        self._particles = particles
        self.angular = cache(self._angular)
        self.radial = cache(self._radial)
        self.harmonic = cache(self._harmonic)
        self.total_spin = cache(self._total_spin)

    def _harmonic(self, vector: _Direction | _Normal, L: int, m: int) -> Complex:
        """√(4π) |v|^L Y_L^m of a vector v. Each order is the last one coupled to Y₁."""
        if L == 0:
            return ONE
        if L == 1:
            x, y, z = self.writer.inputs(vector, 3)
            if m == 0:
                return Complex(z.times(math.sqrt(3)))
            return Complex(x.times(-m * math.sqrt(1.5)), y.times(-math.sqrt(1.5)))
        norm = math.sqrt((2 * L + 1) / (3 * (2 * L - 1))) / clebsch_gordan(L - 1, 0, 1, 0, L)
        return self.writer.sum(
            (norm * c, self.harmonic(vector, L - 1, m_1), self.harmonic(vector, 1, m_2))
            for c, m_1, m_2 in _couplings(L - 1, 1, L, m)
        )

    def _of_daughter(self, daughter: Branch, path: Path, m: int) -> Complex:
        """The angular part of a daughter, whose parent's frame lies at the end of the path."""
        return self.angular(daughter, (*path, daughter.places), m) if daughter.daughters else ONE

    def _total_spin(self, a: Branch, b: Branch, path: Path, S: int, m: int) -> Complex:
        """The angular parts of two daughters, coupled to the spin S."""
        return self.writer.sum(
            (c, self._of_daughter(a, path, m_a), self._of_daughter(b, path, m_b))
            for c, m_a, m_b in _couplings(a.state.spin, b.state.spin, S, m)
        )

    def _angular(self, branch: Branch, path: Path, M: int) -> Complex:
        """The angular part of A_M, for a state whose own frame lies at the end of the path."""
        state = branch.state
        if len(branch.daughters) == 3:
            positive, negative, _ = branch.leaves
            return self.harmonic(_Normal(path, positive, negative), 1, M)
        a, b = branch.daughters
        direction = _Direction(path, a.places)
        return self.writer.sum(
            (c, self.harmonic(direction, state.L, m_L), self.total_spin(a, b, path, state.S, m_S))
            for c, m_L, m_S in _couplings(state.L, state.S, state.spin, M)
        )

    def _radial(self, branch: Branch) -> Complex:
        """The product of Δ and F_L over a state and all its descendants."""
        state = branch.state
        total = ONE
        if state.shape:
            key = _Shape(branch.places, state.shape, own_channel(branch, self._particles))
            total = Complex(*self.writer.inputs(key, 2))
        if len(branch.daughters) == 2:
            a, b = branch.daughters
            total = self.writer.product(total, self.writer.product(self.radial(a), self.radial(b)))
            if state.L > 0:
                masses = tuple(x.state.mass * x.state.has_nominal_q for x in (a, b))
                barrier = _Barrier(a.places, b.places, masses, state.L, state.radius)
                total = self.writer.product(total, Complex(*self.writer.inputs(barrier, 1)))
        return total

    def combination(
        self, terms: Sequence[Term], parts: list[tuple[float, Complex, int]]
    ) -> Complex:
        """Σ c z ψ_M over the `parts` (c, z, M), where ψ is the sum of these terms."""

        def angular(tree: Branch) -> Complex:
            return self.writer.sum((c, z, self.angular(tree, (), M)) for c, z, M in parts)

        return self.writer.sum((w, self.radial(tree), angular(tree)) for w, tree in terms)

    def rows(self, wave: Wave, terms: Sequence[Term], *, photon: bool) -> list[Complex]:
        """The rows of a wave's Ψ."""
        M, reflectivity = wave.M, wave.reflectivity
        mirror = wave.state.parity * (-1) ** ((wave.state.spin - M) % 2)  # ψ̃_M over ψ_−M
        if not photon:
            c = 0.5 if M == 0 else math.sqrt(0.5)
            return [self.combination(terms, [(c, ONE, M), (-c * reflectivity * mirror, ONE, -M)])]
        rows = []
        for sign in (1, -1):
            beam = Complex(*self.writer.inputs(_Polarisation(sign * reflectivity), 2))
            parts = [(0.5, beam, M), (0.5 * sign * mirror, beam.conjugate(), -M)]
            rows.append(self.combination(terms, parts))
        return rows


@cache
def _couplings(j1: int, j2: int, j: int, m: int) -> list[tuple[float, int, int]]:
    """Each ⟨j1 m1; j2 m2|j m⟩ that is not zero, with its m1 and m2."""
    found = [(clebsch_gordan(j1, m1, j2, m - m1, j), m1, m - m1) for m1 in range(-j1, j1 + 1)]
    return [(c, m1, m2) for c, m1, m2 in found if c]


@lru_cache(maxsize=128)
def _wave_program(model: IsobarModel, waves: tuple[str, ...]) -> Program:
    """The program for all rows of all waves."""
    trees = _TreeWriter(model.particles)
    results = []
    for name in waves:
        if name == FLAT:
            results += [ONE, Complex(ZERO)] if model.has_photon_beam else [ONE]
        else:
            wave = parse_wave(model, name)
            terms = symmetrised(wave.state, model.particles)
            results += trees.rows(wave, terms, photon=model.has_photon_beam)
    return trees.writer.program(results)


def spin_program(particles: Sequence[Particle], sums: Sequence[Sequence[Term]]) -> Program:
    """The program for ψ_M of each of these sums of terms, from M = −J to J."""
    trees = _TreeWriter(particles)
    results = []
    for terms in sums:
        J = terms[0].tree.state.spin
        results += [trees.combination(terms, [(1.0, ONE, M)]) for M in range(-J, J + 1)]
    return trees.writer.program(results)


def _input(key: Hashable, frames: RestFrames, polarisation: Floats | None) -> Sequence[Floats]:
    """The real arrays (n,) of one input. `polarisation` (2, n) holds Φ and P_γ."""
    match key:
        case _Direction(path, places):
            return list(frames.direction(path, places))
        case _Normal(path, positive, negative):
            return list(frames.normal(path, positive, negative))
        case _Barrier(a, b, masses, L, radius):
            q = frames.breakup(a, b)
            if any(masses):
                first, second = masses[0] or frames.mass(a), masses[1] or frames.mass(b)
                q = breakup(frames.mass(tuple(sorted(a + b))), first, second)
            return [np.sqrt(barrier_squared(q, L, radius))]
        case _Shape(places, shape, channel):
            values = shape(frames.mass(places), channel)
            return [values.real, values.imag]
        case _Polarisation(sign) if polarisation is not None:
            big_phi, degree = polarisation
            size = np.sqrt(1 + sign * degree)
            return [size * np.cos(big_phi), -size * np.sin(big_phi)]
    raise ValueError(f"{key} is no input")


def _inputs(program: Program, frames: RestFrames, polarisation: Floats | None = None) -> Floats:
    """All inputs of a program, shape (row, n)."""
    rows = [row for key in program.inputs for row in _input(key, frames, polarisation)]
    return np.array(rows, float).reshape(len(rows), frames.count)


def spin_amplitudes(program: Program, frames: RestFrames) -> Complexes:
    """The results (sum and M, n) of a `spin_program`."""
    out = np.empty((len(program.steps.results), frames.count), complex)
    run(program.steps, _inputs(program, frames), out, 0)
    return out


def _run_program(
    program: Program, model: IsobarModel, decay: Floats, groups: Sequence[Places] = ()
) -> tuple[Complexes, Floats]:
    """The results (sum, row, n) of a program, and the masses (group, n) of some groups."""
    out = np.empty((len(program.steps.results), len(decay)), complex)
    masses = np.empty((len(groups), len(decay)))
    for at in range(0, len(decay), _CHUNK):
        part = decay[at : at + _CHUNK]
        polarisation = part[:, -2:].T if model.has_photon_beam else None
        frames = RestFrames.of_decays(part, model.masses)
        run(program.steps, _inputs(program, frames, polarisation), out, at)
        for own, group in zip(masses, groups, strict=True):
            own[at : at + _CHUNK] = frames.mass(group)
    rows = 2 if model.has_photon_beam else 1
    return out.reshape(len(out) // rows, rows, len(decay)), masses


def decay_amplitudes(model: IsobarModel, waves: Sequence[str], decay: Floats) -> Complexes:
    """The unnormalised Ψ, shape (wave, row, n). The first row of the flat wave is 1.

    `decay` (n, k) has the momenta of all particles but the last, in GeV and in the frame of X. For
    a photon beam, Φ in radians and P_γ follow.
    """
    return _run_program(_wave_program(model, tuple(waves)), model, decay)[0]


@lru_cache(maxsize=32)
def _term_program(
    model: IsobarModel, waves: tuple[Wave, ...]
) -> tuple[Program, list[Places], Ints]:
    """The program for each term by itself, with the places of its first isobar, and its wave."""
    trees = _TreeWriter(model.particles)
    results, groups, owners = [], [], []
    for number, wave in enumerate(waves):
        for term in symmetrised(wave.state, model.particles):
            results += trees.rows(wave, [term], photon=model.has_photon_beam)
            groups.append(term.tree.daughters[0].places)
            owners.append(number)
    return trees.writer.program(results), groups, np.array(owners)


def term_amplitudes(
    model: IsobarModel, waves: Sequence[Wave], decay: Floats
) -> tuple[Complexes, Floats, Ints]:
    """Ψ (term, row, n) of each term of the waves, its isobar's mass (term, n), and its wave."""
    program, groups, owners = _term_program(model, tuple(waves))
    return *_run_program(program, model, decay, groups), owners
