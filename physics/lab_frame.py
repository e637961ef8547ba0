"""Recognising events that are not in the lab, where the target proton is at rest.

Files rarely list the target. But with q = beam − X, the recoil has the squared mass (target + q)²,
which makes sense only for the right target. Four-vectors are (n, 4), in GeV.
"""

import numpy as np
import scipy  # loads `optimize` only when it is used, which spares most workers the time

from argand.arrays import Floats
from argand.physics.kinematics import PROTON
from argand.physics.recoil import invariant_square, missing_square, momentum_size, on_shell

_FEWEST = 30  # events from which a spread or a slope says something
_FEWEST_SHARP = 5  # events from which a sharp recoil mass is no accident
_ROUNDING = 1e-3  # GeV²; squared missing masses that scatter less are sharp
_BARYON = 0.7, 4  # GeV²; the squared masses that a recoil may have
_SMEARED_BARYON = 0.3, 4  # GeV²; the same, with room for a poor resolution
_MUCH_SHARPER = 0.1  # the part of its spread that the right target leaves of the missing mass
_FITTED_SHARPER = 0.2  # the same for a target whose momentum is fitted
_SHARPER_THAN_T = 0.05  # and, for that target, the part of the spread of t
_FIT_EVALUATIONS = 30
_AT_REST = 0.02  # the velocity below which a particle counts as at rest
_MOVING_TARGET = 0.02  # GeV; the fitted momentum above which a target counts as moving
_FAST_TARGET = 0.2  # GeV; the same for the momentum that a measured recoil gives it
_LIGHT_CONE = 0.7, 1.4  # E − p of a target at rest over the proton's mass, with resolution
# Surpluses of energy, as parts of the beam's. A clear one needs no second sign.
_CLEAR_SURPLUS = 0.1
_LIKELY_SURPLUS = 0.03
_SLIGHT_SURPLUS = 0.003
_ENERGY_GAIN = 1.0001  # the energy of X over the beam's, beyond rounding


def _median_within(values: Floats, limits: tuple[float, float]) -> bool:
    low, high = limits
    return bool(low < np.median(values) < high)


def _recoil_square(beam: Floats, system: Floats, target: Floats) -> Floats:
    """The squared mass (n,) of the recoil, if the target is a proton with these momenta."""
    return invariant_square(on_shell(target, PROTON) + beam - system)


def _spread(values: Floats) -> float:
    """The width of the central 80 % of the values."""
    return float(np.ptp(np.percentile(values, [10, 90])))


def _surplus(beam: Floats, system: Floats) -> float:
    """How much more energy X has than a proton at rest allows, as a part of the beam's."""
    lacking = PROTON**2 - missing_square(beam, system)
    return float(np.median(lacking / (2 * PROTON * beam[:, 0])))


def _recoil_gains_no_energy(beam: Floats, system: Floats) -> bool:
    """Whether the missing mass falls with the scattering angle, as it does not in the lab.

    An error of the beam's energy shifts that mass alike at all angles.
    """
    if len(beam) < _FEWEST:
        return False
    across = (np.cross(beam[:, 1:], system[:, 1:]) ** 2).sum(axis=1) / momentum_size(system) ** 2
    small, large = np.array_split(np.argsort(across), 2)
    missing = missing_square(beam, system)
    fall = np.median(missing[small]) - np.median(missing[large])
    return bool(fall > 0.5 * (np.median(across[large]) - np.median(across[small])))


def _is_sharper(beam: Floats, system: Floats, target: Floats) -> bool:
    """Whether a target with these momenta gives a much sharper recoil mass than one at rest."""
    at_rest = _spread(missing_square(beam, system))
    recoil = _recoil_square(beam, system, target)
    if len(beam) < _FEWEST_SHARP or not _median_within(recoil, _BARYON):
        return False
    return _ROUNDING + _spread(recoil) < _MUCH_SHARPER * at_rest


def _is_centre_of_mass(beam: Floats, system: Floats) -> bool:
    """Whether a target with the beam's momentum reversed explains what one at rest cannot."""
    if not _median_within(_recoil_square(beam, system, -beam), _SMEARED_BARYON):
        return False
    surplus = _surplus(beam, system)
    if surplus > _CLEAR_SURPLUS or _is_sharper(beam, system, -beam):
        return True
    gains = np.median(system[:, 0] / beam[:, 0]) > _ENERGY_GAIN  # X cannot, even on a nucleus
    return bool(gains and surplus > _SLIGHT_SURPLUS and _recoil_gains_no_energy(beam, system))


def _target_momentum(beam: Floats, system: Floats) -> float:
    """The momentum of a moving target that makes the missing mass sharp; 0 if there is none."""
    transfer = beam - system
    at_rest = _spread(missing_square(beam, system))
    if len(beam) < _FEWEST or at_rest < _ROUNDING:
        return 0.0

    def recoil(momentum: Floats) -> Floats:
        return invariant_square(on_shell(np.append(0, momentum), PROTON) + transfer)

    def scatter(momentum: Floats) -> Floats:
        squares = recoil(momentum)
        return squares - squares.mean()

    sharp = min(_FITTED_SHARPER * at_rest, _SHARPER_THAN_T * _spread(invariant_square(transfer)))
    for start in (np.zeros(3), -np.median(beam[:, 1:], axis=0)):
        momentum = scipy.optimize.least_squares(scatter, start, max_nfev=_FIT_EVALUATIONS).x
        squares = recoil(momentum)
        if _spread(squares) < sharp and _median_within(squares, _BARYON):
            return float(np.linalg.norm(momentum))
    return 0.0


def rest_frame(beam: Floats, system: Floats) -> str:
    """The name of the frame, if the beam or X is at rest; else empty. It holds for any target."""
    if np.median(momentum_size(system) / system[:, 0]) < _AT_REST:
        return "the rest frame of the resonance"
    if np.median(momentum_size(beam) / beam[:, 0]) < _AT_REST:
        return "the rest frame of the beam"
    return ""


def other_frame(beam: Floats, system: Floats) -> str:
    """The name of the frame, if the beam and X show one that is not the lab; else empty."""
    if frame := rest_frame(beam, system):
        return frame
    if _is_centre_of_mass(beam, system):
        return "the centre-of-mass frame"
    if _is_sharper(beam, system, system - beam):
        return "the rest frame of the recoil"
    momentum = _target_momentum(beam, system)
    if momentum > _MOVING_TARGET:
        return f"a frame in which the target has a momentum of {momentum:.2g} GeV"
    return ""


def why_target_moves(beam: Floats, system: Floats, recoil: Floats | None) -> str:
    """What rules out a target at rest, even with resolution and a nominal beam; or empty."""
    if recoil is not None:
        target = system + recoil - beam
        along = (target[:, 1:] * beam[:, 1:]).sum(axis=1) / momentum_size(beam)
        # An error of the beam's energy cancels in E − p along the beam.
        light_cone = np.median(target[:, 0] - along) / PROTON
        low, high = _LIGHT_CONE
        if abs(np.median(along)) > _FAST_TARGET and not low < light_cone < high:
            return f"the target has a momentum of {np.median(along):.2g} GeV along the beam"
    surplus = _surplus(beam, system)
    if surplus > _CLEAR_SURPLUS or (
        surplus > _LIKELY_SURPLUS and _recoil_gains_no_energy(beam, system)
    ):
        square = np.median(missing_square(beam, system))
        return f"a proton at rest leaves a squared missing mass of {square:.2g} GeV²"
    return ""


def tilt(beam: Floats) -> float:
    """The median angle in radians between the beam and the z axis."""
    return float(np.median(np.arctan2(np.hypot(beam[:, 1], beam[:, 2]), beam[:, 3])))
