"""The line shapes by name. A shape's keyword-only arguments are its config keys."""

from collections.abc import Callable
from inspect import Parameter, signature

from argand.arrays import Value
from argand.physics.lineshapes import (
    breit_wigner,
    flatte,
    gounaris_sakurai,
    isospin2,
    lass,
    nonresonant,
    pole,
)

Shape = Callable[..., Value]

SHAPES: dict[str, Shape] = {
    shape.__name__: shape
    for shape in (
        breit_wigner.breit_wigner,
        breit_wigner.bowler,
        breit_wigner.a2_two_channel,
        flatte.flatte,
        isospin2.pipi_isospin2,
        gounaris_sakurai.gounaris_sakurai,
        lass.lass,
        lass.glass,
        pole.exponential,
        pole.pole,
        pole.constant,
        nonresonant.simple,
        nonresonant.full,
    )
}
# By shape, the keys that are angles in degrees.
ANGLE_KEYS = {"glass": ("phase_F", "phase_S")}
# By shape, the groups of keys that can change their signs together and leave the shape as it is.
# Each key is given with its conventional sign.
SIGNS = {"pole": [{"real": 1, "imag": -1}], "flatte": [{"g": 1}, {"g2": 1}, {"g3": 1}]}


def shape_keys(shape: Shape) -> dict[str, bool]:
    """The parameters of a shape, and whether each must be given."""
    return {
        name: parameter.default is Parameter.empty
        for name, parameter in signature(shape).parameters.items()
        if parameter.kind is Parameter.KEYWORD_ONLY
    }
