"""The pole √s = M − iΓ/2 of a line shape, on the sheet next to the physical axis. In GeV."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

import numpy as np

from argand.physics.lineshapes.breit_wigner import a2_two_channel, breit_wigner
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.continuation import continued_phase_space
from argand.physics.lineshapes.flatte import coupled_channels, flatte
from argand.physics.lineshapes.gounaris_sakurai import gounaris_sakurai
from argand.physics.lineshapes.lass import glass, lass
from argand.physics.lineshapes.pole import pole
from argand.physics.lineshapes.registry import Shape

NO_POLE = complex(np.nan, np.nan)
_WIDTH_STEPS = 12  # in which a pole is followed, from a narrow width to the whole one
_MOST_ITERATIONS = 60
_FIRST_STEP = 1e-3  # of the distance from the real axis
_TOLERANCE = 1e-13  # GeV
_LAST_STEP = 1e-5  # GeV: the longest step that can end on the pole to the last bit
_FLATTE_DEPTHS = 0.01, 0.05, 0.2  # GeV below the real axis, where the searches begin


def has_pole(shape: Shape) -> bool:
    """Whether this is a built-in shape of a resonance whose formula holds at a complex mass."""
    return shape in (breit_wigner, a2_two_channel, gounaris_sakurai, flatte, lass, glass, pole)


def _nearest_pole(amplitude: Callable[[complex], complex], start: complex) -> complex:
    """The zero of 1/amplitude that secant steps reach from `start`; NaN if they reach none."""
    previous = np.complex128(start + _FIRST_STEP * abs(start.imag))
    m = np.complex128(start - _FIRST_STEP * abs(start.imag))
    before = 1 / amplitude(previous)
    if not np.isfinite(before):
        return NO_POLE
    for _ in range(_MOST_ITERATIONS):
        value = amplitude(m)
        if not np.isfinite(value):  # as it is if the last step has hit the pole exactly
            return complex(m) if abs(m - previous) < _LAST_STEP else NO_POLE
        step = (m - previous) / (1 - before * value)
        previous = m
        before = 1 / value
        m = m - step
        if abs(step) < _TOLERANCE:
            return complex(m)
    return NO_POLE


def _followed_pole(shape: Shape, channel: Channel, values: Mapping[str, float]) -> complex:
    """The pole that sets out from the mass as the width grows from zero to its value."""
    mass = values["mass"]
    position = complex(mass, -values["width"] / _WIDTH_STEPS / 2)
    for step in range(1, _WIDTH_STEPS + 1):
        narrower = {**values, "width": values["width"] * step / _WIDTH_STEPS}
        position = _nearest_pole(lambda m, own=narrower: shape(m, channel, **own), position)  # type: ignore[misc]
    return position


def _flatte_pole(channel: Channel, values: Mapping[str, float]) -> complex:
    """The pole that is nearest to the stretch of the physical axis that its sheet touches.

    Each stretch between two thresholds has a sheet of its own.
    """
    mass = values["mass"]
    decays = [(values["g"] ** 2, *channel.masses)]
    for i in (2, 3):
        if values.get(f"g{i}"):
            daughters = values.get(f"m{i}a", 0.0), values.get(f"m{i}b", 0.0)
            decays.append((values[f"g{i}"] ** 2, *daughters))
    thresholds = sorted({a + b for _, a, b in decays})
    distances = {}
    for low, high in pairwise([*thresholds, np.inf]):
        on_sheet = partial(continued_phase_space, origin=high)
        amplitude = partial(coupled_channels, mass=mass, channels=decays, phase_space=on_sheet)
        for depth in _FLATTE_DEPTHS:
            position = _nearest_pole(amplitude, complex(np.clip(mass, low, high), -depth))
            if position.imag < 0 and abs(position - mass) < mass / 2:
                distances[position] = abs(position - np.clip(position.real, low, high))
    return min(distances, key=distances.__getitem__, default=NO_POLE)


def pole_position(shape: Shape, channel: Channel, values: Mapping[str, float]) -> complex:
    """The pole of a shape that `has_pole`, at these values of its keys; NaN if none is found.

    That of a LASS shape is the pole of its resonance, and not of its effective-range term.
    """
    if shape is pole:
        return complex(values["real"], values["imag"])
    if shape in (lass, glass):
        shape = breit_wigner
        values = {key: values[key] for key in ("mass", "width")}
    with np.errstate(all="ignore"):
        if shape is flatte:
            return _flatte_pole(channel, values)
        position = _followed_pole(shape, channel, values)
    return position if position.real > 0 and position.imag < 0 else NO_POLE
