"""The terms of a Dalitz amplitude as functions of their pair's mass, with derivatives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.dual import differentiate
from argand.fitting.parameters import Parameter
from argand.physics.dalitz.decay import Pair
from argand.physics.dalitz.isobar import Radial
from argand.physics.dalitz.knots import Knots
from argand.stage1_massindep.dalitz.differences import Difference

_DEGREE = np.pi / 180


def complex_number(first: Floats, second: Floats, *, polar: bool) -> tuple[Complexes, ...]:
    """z from magnitude and degrees, or from Re and Im, and its derivatives by the two."""
    if not polar:
        return first + 1j * second, np.ones_like(first), 1j * np.ones_like(first)
    turn = np.exp(1j * _DEGREE * second)
    return first * turn, turn, 1j * _DEGREE * first * turn


def real_pairs(values: Complexes, *, polar: bool) -> Floats:
    """All magnitudes and then all phases, unwrapped and in degrees; or all Re and then all Im."""
    if polar:
        return np.concatenate([np.abs(values), np.degrees(np.unwrap(np.angle(values)))])
    return np.concatenate([values.real, values.imag])


@dataclass(frozen=True, eq=False)
class IsobarTerm:
    """A coupling times a line shape. The parameters are the coupling's two, then the shape's.

    The term belongs to the amplitude of one `mode`. Parameters of one name are the same. A term
    `in_wave` stands in for a binned wave: like that, it is not normalised, and its spin factor has
    no resonance's mass in it. One that is not `coherent` interferes with no other. `resolution`
    is the σ in GeV of its observed mass, and `difference` that of its coupling between the charges.
    """

    name: str
    radial: Radial
    coupling: tuple[Parameter, Parameter]
    polar: bool
    shape: Mapping[str, Parameter]
    symmetrised: bool = True
    mode: int = 0
    in_wave: bool = False
    coherent: bool = True
    resolution: Parameter | None = None
    difference: Difference | None = None

    @property
    def pair(self) -> Pair:
        return self.radial.pair

    @property
    def L(self) -> int:
        return self.radial.L

    @property
    def parameters(self) -> list[Parameter]:
        return [*self.coupling, *self.shape.values()]

    @property
    def by_key(self) -> dict[str, Parameter]:
        """The parameters by their keys in the config."""
        keys = ("magnitude", "phase") if self.polar else ("re", "im")
        return dict(zip(keys, self.coupling, strict=True)) | dict(self.shape)

    def line_shape(self, s: Floats, values: Floats) -> Complexes:
        """The shape, and below it its derivatives, zero for fixed ones: (1 + parameter, point)."""
        function = partial(self.radial, np.sqrt(s), self.radial.channel)
        free = [key for key, p in self.shape.items() if p.free]
        value, slopes = differentiate(function, dict(zip(self.shape, values, strict=True)), free)
        out = np.zeros((1 + len(self.shape), len(s)), complex)
        out[0] = value
        for key, slope in zip(free, slopes, strict=True):
            out[1 + list(self.shape).index(key)] = slope
        return out


@dataclass(frozen=True, eq=False)
class BinnedTerm:
    """A wave that holds its own barriers. The parameters are `real_pairs` of its knots."""

    name: str
    pair: Pair
    L: int
    knots: Knots
    parameters: list[Parameter] = field(repr=False)
    symmetrised: bool = True
    mode: int = 0
    difference: Difference | None = None
    coherent: ClassVar[bool] = True
    resolution: ClassVar[None] = None

    def at_knots(self, values: Floats) -> Complexes:
        """The complex amplitude at each knot, for these `values` of the parameters."""
        return complex_number(*values.reshape(2, -1), polar=self.knots.polar)[0]


Term = IsobarTerm | BinnedTerm


def all_parameters(term: Term) -> list[Parameter]:
    """A term's own parameters, then any resolution, and then those of any difference."""
    resolution = [term.resolution] if term.resolution else []
    difference = term.difference.parameters if term.difference else []
    return [*term.parameters, *resolution, *difference]


def couplings(term: Term) -> tuple[int, bool]:
    """How many complex numbers lead a term's parameters, and whether they are polar."""
    if isinstance(term, IsobarTerm):
        return 1, term.polar
    return len(term.knots.s), term.knots.polar


def turning_part(term: IsobarTerm) -> int:
    """Whether Re Δ (0) or Im Δ (1) does more to turn the term's coupling, as that starts."""
    first, second = (np.array(p.start) for p in term.coupling)
    coupling, *_ = complex_number(first, second, polar=term.polar)
    return int(abs(coupling.real) >= abs(coupling.imag))


def is_reference(term: Term) -> bool:
    """Whether a term fixes the size and the phase of its amplitude, by a fixed coupling or knot."""
    size, _ = couplings(term)
    for first, second in zip(term.parameters[:size], term.parameters[size:], strict=False):
        is_fixed = not first.free and not second.free
        if is_fixed and (first.start != 0 or second.start != 0):
            return True
    return False


def from_polar(magnitude: Floats, degrees: Floats) -> Complexes:
    """The complex numbers with these magnitudes and phases."""
    return magnitude * np.exp(1j * np.radians(degrees))


def interpolate_polar(s: Floats, known_s: Floats, magnitude: Floats, degrees: Floats) -> Complexes:
    """A tabulated wave at other squared masses s, linear in its magnitude and unwrapped phase."""
    phase = np.interp(s, known_s, np.unwrap(np.radians(degrees)))
    return np.interp(s, known_s, magnitude) * np.exp(1j * phase)
