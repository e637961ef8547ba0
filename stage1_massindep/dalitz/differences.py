"""By how much a term's couplings differ between the charges, and how that is blinded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.parameters import Parameter

# A hidden offset lies in this range, so a blinded number cannot be taken for a result.
_OFFSETS = 100.0, 1000.0


def hidden_offset(key: str, name: str) -> float:
    """The offset that a blinding `key` gives the result of this name."""
    digest = sha256(f"{key}\n{name}".encode()).digest()
    low, high = _OFFSETS
    return low + (high - low) * int.from_bytes(digest[:8]) / 2**64


@dataclass(frozen=True, eq=False)
class Difference:
    """Δ of the couplings c ± Δ, where the sign is the charge.

    Attributes
    ----------
    parameters : Re Δ of each coupling or knot, and then each Im Δ.
    offsets : by which the value of each parameter is above the true one.
    key : the blinding key, if the term is blinded.
    """

    parameters: Sequence[Parameter]
    offsets: Floats
    key: str | None = None

    def at(self, values: Floats) -> Complexes:
        """Δ of each coupling, for these `values` of the parameters."""
        real, imag = (values - self.offsets).reshape(2, -1)
        return real + 1j * imag

    def of_knots(self, knots: slice) -> "Difference":
        """The difference of some of a wave's knots alone."""
        places = np.arange(len(self.parameters)).reshape(2, -1)[:, knots].ravel()
        parameters = [self.parameters[i] for i in places.tolist()]
        return replace(self, parameters=parameters, offsets=self.offsets[places])


def _shifted(parameter: Parameter, offset: float) -> Parameter:
    """The same parameter on a scale that is higher by `offset`."""
    low, high = parameter.limits
    constraint = parameter.constraint
    if constraint:
        mean, sigma = constraint
        constraint = mean + offset, sigma
    scatter = parameter.scatter
    if scatter:
        scatter = scatter[0] + offset, scatter[1] + offset
    return replace(
        parameter,
        start=parameter.start + offset,
        limits=(low + offset, high + offset),
        constraint=constraint,
        scatter=scatter,
    )


def make_difference(parameters: Sequence[Parameter], key: str | None) -> Difference:
    """The difference of these parameters. With a blinding `key`, all that float get an offset."""
    if key is None or not any(p.free for p in parameters):  # a known value would show its offset
        return Difference(parameters, np.zeros(len(parameters)))
    offsets = np.array([hidden_offset(key, p.name) if p.free else 0.0 for p in parameters])
    shifted = [_shifted(p, offset) for p, offset in zip(parameters, offsets, strict=True)]
    return Difference(shifted, offsets, key)


def unblinded(difference: Difference) -> Difference:
    """The same difference with no offsets."""
    pairs = zip(difference.parameters, difference.offsets, strict=True)
    return make_difference([_shifted(p, -offset) for p, offset in pairs], key=None)
