"""From the numbers of a config to parameters, and from its tables to line shapes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from argand.config.common import Floating, Shaped
from argand.errors import ConfigError, suggest
from argand.fitting.parameters import Parameter, Role
from argand.physics.lineshapes.registry import ANGLE_KEYS, SIGNS, Shape, shape_keys

# Parameters of the nonresonant terms float even if the config does not name them.
FLOAT_BY_DEFAULT = {
    "b": Floating(start=0.0, scatter=[-1.0, 1.0]),
    "c0": Floating(start=2.0, scatter=[0.0, 4.0]),
    "c1": Floating(start=0.0, scatter=[-1.0, 1.0]),
    "c2": Floating(start=0.0, scatter=[-1.0, 1.0]),
}
# By default, random starts lie in these ranges about the config's start.
_RELATIVE_SCATTER = 0.3
_MASS_SCATTER = 0.08  # GeV
_LOWEST_WIDTH_FACTOR = 0.6
_HIGHEST_WIDTH_FACTOR = 1.5
_LIMIT_FACTOR = 20  # by which a mass or a width may differ from its start, by default


def make_parameter(
    name: str, number: Floating, *, key: str = "", role: Role = "shape", angle: bool = False
) -> Parameter:
    """A parameter. If it is a line shape's `key` "mass" or "width", it gets default limits."""
    start = number.start
    limits = -np.inf, np.inf
    reach = _RELATIVE_SCATTER * abs(start)
    scatter = start - reach, start + reach
    is_zero_width = key == "width" and start == 0 and number.fixed
    if key in ("mass", "width") and not is_zero_width:
        if start <= 0:
            raise ConfigError(f"{key} must be positive.")
        limits = start / _LIMIT_FACTOR, start * _LIMIT_FACTOR
        if key == "mass":
            scatter = start - _MASS_SCATTER, start + _MASS_SCATTER
        else:
            scatter = _LOWEST_WIDTH_FACTOR * start, _HIGHEST_WIDTH_FACTOR * start
    return Parameter(
        name,
        start,
        free=not number.fixed,
        limits=_pair(number.limits) or limits,
        constraint=_pair(number.constraint),
        scatter=_pair(number.scatter) or scatter,
        role=role,
        angle=angle,
    )


def _pair(values: list[float] | None) -> tuple[float, float] | None:
    return (values[0], values[1]) if values else None


def make_shape(
    shapes: Mapping[str, Shape],
    name: str,
    table: Shaped,
    shared: Mapping[str, Parameter] | None = None,
    role: Role = "shape",
) -> tuple[Shape, dict[str, Parameter]]:
    """The function that a table names, and its parameters, called ``name.key``.

    Those that are `shared` belong to another component.
    """
    if table.shape not in shapes:
        raise ConfigError(f'the shape "{table.shape}" is unknown. {suggest(table.shape, shapes)}')
    keys = shape_keys(shapes[table.shape])
    shared = shared or {}
    for key in [*table.numbers, *shared]:
        if key not in keys:
            choices = [*keys, *type(table).model_fields]
            raise ConfigError(f'"{table.shape}" has no key "{key}". {suggest(key, choices)}')
    parameters = {}
    for key, required in keys.items():
        number = table.numbers.get(key)
        if number is None and required:
            number = FLOAT_BY_DEFAULT.get(key)
        if key in shared:
            parameters[key] = shared[key]
        elif number:
            angle = key in ANGLE_KEYS.get(table.shape, ())
            parameters[key] = make_parameter(
                f"{name}.{key}", number, key=key, role=role, angle=angle
            )
        elif required:
            raise ConfigError(f'"{table.shape}" needs the key "{key}". Add it.')
    return shapes[table.shape], parameters | _with_signs(table.shape, parameters)


def _with_signs(shape: str, parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """The parameters whose sign the shape cannot tell, each with its conventional sign."""
    signed = {}
    for signs in SIGNS.get(shape, []):
        if not any(key in parameters and parameters[key].free for key in signs):
            continue
        for key, sign in signs.items():
            partner = next((parameters[other].name for other in signs if other != key), None)
            if partner is None and parameters[key].start < 0:  # either sign is physical
                sign = -sign
            signed[key] = replace(parameters[key], sign=sign, partner=partner)
    return signed
