"""Boosts and rotations between the lab, the Gottfried-Jackson frame and the helicity frame.

Gottfried-Jackson: X at rest, z along the beam, y along p_beam × p_X in the lab, x = y × z.
Every boost is a pure boost. Vectors are 3-tuples inside this file.
"""

import math
from typing import NamedTuple

import numpy as np

from argand.arrays import Floats
from argand.jit import kernel

Vector = tuple[float, float, float]


class ChainAngles(NamedTuple):
    """The rows of `chain_angles` by name, each (n,). Masses are in GeV.

    θ and φ are the isobar's direction, and θ_H and φ_H the analyser's in the helicity frame.
    """

    m: Floats
    m_isobar: Floats
    cos_theta: Floats
    cos_phi: Floats
    sin_phi: Floats
    cos_theta_h: Floats
    cos_phi_h: Floats
    sin_phi_h: Floats

    @property
    def phi(self) -> Floats:
        """φ in radians, from −π to π."""
        return np.arctan2(self.sin_phi, self.cos_phi)

    @property
    def phi_h(self) -> Floats:
        """φ_H in radians, from −π to π."""
        return np.arctan2(self.sin_phi_h, self.cos_phi_h)


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _add(a: Vector, factor: float, b: Vector) -> Vector:
    """a + factor · b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def _scale(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@kernel
def _unit(a: Vector) -> Vector:
    return _scale(1 / math.sqrt(_dot(a, a)), a)


@kernel
def _vector(row: Floats) -> Vector:
    return row[0], row[1], row[2]


@kernel
def _energy(p: Vector, mass: float) -> float:
    return math.sqrt(_dot(p, p) + mass * mass)


@kernel
def _to_rest(p: Vector, mass: float, frame: Vector, frame_mass: float) -> Vector:
    """The momentum p as seen by a system of momentum `frame`."""
    along = _dot(p, frame) / (_energy(frame, frame_mass) + frame_mass)
    return _add(p, (along - _energy(p, mass)) / frame_mass, frame)


@kernel
def _axes(beam: Vector, beam_mass: float, total: Vector, m: float) -> tuple[Vector, Vector, Vector]:
    """The Gottfried-Jackson axes x, y and z, from the lab momenta of the beam and of X."""
    z = _unit(_to_rest(beam, beam_mass, total, m))
    y = _unit(_cross(beam, total))
    return _cross(y, z), y, z


@kernel
def to_gottfried_jackson(
    beam: Floats, final: Floats, beam_mass: float, masses: Floats
) -> tuple[Floats, Floats, Floats]:
    """The mass of X (n,), t = (p_beam − p_X)² (n,), and the momenta (n, k, 3) in its frame.

    `beam` (n, 4) and `final` (n, particle, 4) are lab four-momenta, and X is the first k particles.
    The energies are rebuilt from their `masses` (k,).
    """
    n, k = len(final), len(masses)
    m = np.empty(n)
    t = np.empty(n)
    momenta = np.empty((n, k, 3))
    for i in range(n):
        total = (0.0, 0.0, 0.0)
        energy = 0.0
        for j in range(k):
            p = final[i, j, 1], final[i, j, 2], final[i, j, 3]
            total = _add(total, 1.0, p)
            energy += _energy(p, masses[j])
        mass = math.sqrt(energy * energy - _dot(total, total))
        incoming = beam[i, 1], beam[i, 2], beam[i, 3]
        transfer = _add(incoming, -1.0, total)
        m[i] = mass
        t[i] = (_energy(incoming, beam_mass) - energy) ** 2 - _dot(transfer, transfer)
        x, y, z = _axes(incoming, beam_mass, total, mass)
        for j in range(k):
            p = _to_rest((final[i, j, 1], final[i, j, 2], final[i, j, 3]), masses[j], total, mass)
            momenta[i, j, 0] = _dot(p, x)
            momenta[i, j, 1] = _dot(p, y)
            momenta[i, j, 2] = _dot(p, z)
    return m, t, momenta


@kernel
def to_lab(
    momenta: Floats, masses: Floats, beam: Floats, beam_mass: float, total: Floats, m: Floats
) -> Floats:
    """Lab four-momenta (n, k, 4) from momenta (n, k, 3) in the Gottfried-Jackson frame.

    `beam` and `total` are the lab three-momenta (n, 3) of the beam and of X; m is the mass of X.
    """
    n, k = momenta.shape[:2]
    final = np.empty((n, k, 4))
    for i in range(n):
        system = total[i, 0], total[i, 1], total[i, 2]
        mass = m[i]
        x, y, z = _axes((beam[i, 0], beam[i, 1], beam[i, 2]), beam_mass, system, mass)
        for j in range(k):
            p = _add(_add(_scale(momenta[i, j, 0], x), momenta[i, j, 1], y), momenta[i, j, 2], z)
            p = _to_rest(p, masses[j], _scale(-1.0, system), mass)
            final[i, j, 0] = _energy(p, masses[j])
            final[i, j, 1], final[i, j, 2], final[i, j, 3] = p
    return final


@kernel
def helicity_frame(
    beam: Floats, beam_mass: float, total: Floats, m: Floats, recoil: Floats, recoil_mass: Floats
) -> Floats:
    """The axes (n, axis, 3) of X's helicity frame, in its Gottfried-Jackson frame.

    z is opposite to the recoil, and y is that of the other frame. The momenta (n, 3) are the lab's,
    and each event has its own masses (n,) of X and of the recoil.
    """
    out = np.empty((len(m), 3, 3))
    for i in range(len(m)):
        axes = _axes(_vector(beam[i]), beam_mass, _vector(total[i]), m[i])
        r = _to_rest(_vector(recoil[i]), recoil_mass[i], _vector(total[i]), m[i])
        z = _unit((-_dot(r, axes[0]), -_dot(r, axes[1]), -_dot(r, axes[2])))
        x = _unit(_cross((0.0, 1.0, 0.0), z))
        y = _cross(z, x)
        for k in range(3):
            out[i, 0, k], out[i, 1, k], out[i, 2, k] = x[k], y[k], z[k]
    return out


@kernel
def _helicity_axes(z: Vector) -> tuple[Vector, Vector, Vector]:
    """The helicity axes x, y and z of an isobar that flies along the unit vector z.

    y ∝ z_GJ × z. Along z_GJ itself, the azimuth counts as zero.
    """
    transverse = math.sqrt(z[0] * z[0] + z[1] * z[1])
    y = (-z[1] / transverse, z[0] / transverse, 0.0) if transverse > 0 else (0.0, 1.0, 0.0)
    return _cross(y, z), y, z


@kernel
def _put_direction(out: Floats, row: int, i: int, a: Vector) -> None:
    """Write cos θ, cos φ and sin φ of the unit vector a into column i, from `row` on."""
    transverse = math.sqrt(a[0] * a[0] + a[1] * a[1])
    out[row, i] = min(1.0, max(-1.0, a[2]))
    out[row + 1, i] = a[0] / transverse if transverse > 0 else 1.0
    out[row + 2, i] = a[1] / transverse if transverse > 0 else 0.0


@kernel
def chain_angles(analyser: Floats, bachelor: Floats, mass: float) -> Floats:
    """The masses and angles (8, n) of X → isobar + bachelor, isobar → analyser + partner.

    Takes two Gottfried-Jackson momenta (n, 3), and the `mass` that all three particles have.
    `ChainAngles` names the rows.
    """
    out = np.empty((8, len(analyser)))
    for i in range(len(analyser)):
        a = _vector(analyser[i])
        isobar = _scale(-1.0, _vector(bachelor[i]))
        partner = _add(isobar, -1.0, a)
        energy = _energy(a, mass) + _energy(partner, mass)  # of the isobar
        out[0, i] = energy + _energy(isobar, mass)
        out[1, i] = math.sqrt(energy * energy - _dot(isobar, isobar))
        x, y, z = _helicity_axes(_unit(isobar))
        _put_direction(out, 2, i, z)
        a = _unit(_to_rest(a, mass, isobar, out[1, i]))
        _put_direction(out, 5, i, (_dot(a, x), _dot(a, y), _dot(a, z)))
    return out


@kernel
def _direction(cos_theta: float, phi: float) -> Vector:
    """The unit vector of these polar angles."""
    sin_theta = math.sqrt(1 - cos_theta * cos_theta)
    return sin_theta * math.cos(phi), sin_theta * math.sin(phi), cos_theta


@kernel
def chain_momenta(m_isobar: Floats, p: Floats, k: Floats, angles: Floats, mass: float) -> Floats:
    """The inverse of `chain_angles`: momenta (n, 2, 3) of the analyser and the bachelor.

    p and k are the two breakup momenta; `angles` (4, n) holds cos θ, φ, cos θ_H and φ_H.
    """
    out = np.empty((len(p), 2, 3))
    for i in range(len(p)):
        x, y, z = _helicity_axes(_direction(angles[0, i], angles[1, i]))
        a = _scale(k[i], _direction(angles[2, i], angles[3, i]))
        bachelor = _scale(-p[i], z)
        a = _to_rest(_add(_add(_scale(a[0], x), a[1], y), a[2], z), mass, bachelor, m_isobar[i])
        for axis in range(3):
            out[i, 0, axis], out[i, 1, axis] = a[axis], bachelor[axis]
    return out


@kernel
def to_rest_frame(p: Floats, mass: Floats, frame: Floats, frame_mass: Floats) -> Floats:
    """The momenta p (3, n) as seen by systems of the momenta `frame` (3, n). Masses are (n,)."""
    out = np.empty(p.shape)
    for i in range(len(mass)):
        own = p[0, i], p[1, i], p[2, i]
        system = frame[0, i], frame[1, i], frame[2, i]
        out[0, i], out[1, i], out[2, i] = _to_rest(own, mass[i], system, frame_mass[i])
    return out


@kernel
def unit_vectors(p: Floats) -> Floats:
    """The directions (3, n) of vectors (3, n). One of length zero points along z."""
    out = np.empty(p.shape)
    for i in range(p.shape[1]):
        own = p[0, i], p[1, i], p[2, i]
        out[0, i], out[1, i], out[2, i] = (0.0, 0.0, 1.0) if _dot(own, own) == 0 else _unit(own)
    return out


@kernel
def helicity_angles(flight: Floats, analyser: Floats) -> Floats:
    """cos θ_H and φ_H (2, n) of vectors (3, n) in a system that flies along unit vectors (3, n)."""
    out = np.empty((2, flight.shape[1]))
    for i in range(flight.shape[1]):
        x, y, z = _helicity_axes((flight[0, i], flight[1, i], flight[2, i]))
        a = _unit((analyser[0, i], analyser[1, i], analyser[2, i]))
        out[0, i] = _dot(a, z)
        out[1, i] = math.atan2(_dot(a, y), _dot(a, x))
    return out
