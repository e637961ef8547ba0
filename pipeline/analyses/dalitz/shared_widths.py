"""Isobars that `share` a mass and a width, while each width runs with its own daughters."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from argand.physics.lineshapes.pole_positions import has_pole, pole_position
from argand.stage1_massindep.dalitz.terms import IsobarTerm

_MEV = 1000  # in a GeV
_LEAST_DISTANCE = 1.0  # MeV; the daughters' charges alone move a pole by less


def _pole(term: IsobarTerm, values: Mapping[str, float]) -> complex:
    """The pole of an isobar in GeV, at these values of the fit's parameters."""
    own = {key: values[parameter.name] for key, parameter in term.shape.items()}
    return pole_position(term.radial.shape, term.radial.channel, own)


def shared_width_warnings(terms: Sequence[object], values: Mapping[str, float]) -> list[str]:
    """A warning for each two isobars of one mass and width whose poles differ at these `values`."""
    isobars = {
        term.name: term
        for term in terms
        if isinstance(term, IsobarTerm)
        and has_pole(term.radial.shape)
        and {"mass", "width"} <= term.shape.keys()
    }
    warnings = []
    for a, b in combinations(isobars.values(), 2):
        if any(a.shape[key].name != b.shape[key].name for key in ("mass", "width")):
            continue
        distance = _MEV * abs(_pole(a, values) - _pole(b, values))
        if distance > _LEAST_DISTANCE:
            warnings.append(
                f"{a.name} and {b.name} share a mass and a width, but each width runs with its own "
                f"daughters, so their poles lie {distance:.0f} MeV apart. If they are one state, "
                "give both a shape with all its decays."
            )
    return warnings
