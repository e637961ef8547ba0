"""The pole positions of a fit's resonances, with their errors."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.fitting.parameters import Parameters
from argand.fitting.propagation import propagate
from argand.physics.dalitz.isobar import Radial
from argand.physics.lineshapes.pole_positions import has_pole, pole_position
from argand.physics.lineshapes.registry import Shape
from argand.stage2_resfit.model import Component


def _line_shape(component: Component) -> Shape:
    """The component's shape, without the barrier factors that a Dalitz plot puts around it."""
    shape = component.shape
    return shape.shape if isinstance(shape, Radial) else shape


def _mass_and_width(component: Component, values: Floats) -> Floats:
    """M and Γ of the pole √s = M − iΓ/2 in GeV, at these values of the component's parameters."""
    by_key = dict(zip(component.parameters, values, strict=True))
    position = pole_position(_line_shape(component), component.channel, by_key)
    return np.array([position.real, -2 * position.imag])


def pole_positions(
    components: Sequence[Component], parameters: Parameters, x: Floats, covariance: Floats
) -> xr.Dataset:
    """`pole_mass` and `pole_width` in GeV, of each resonance whose shape can be continued.

    Both are NaN where no pole is found. The Dataset is empty if there is no such resonance.
    """
    resonances = {c.name: c for c in components if c.resonant and has_pole(_line_shape(c))}
    if not resonances:
        return xr.Dataset()
    values = np.zeros((len(resonances), 2))
    errors = np.zeros((len(resonances), 2))
    for i, component in enumerate(resonances.values()):
        own = [parameters.names.index(p.name) for p in component.parameters.values()]
        of_values = partial(_mass_and_width, component)
        values[i], errors[i] = propagate(of_values, x[own], covariance[np.ix_(own, own)])
    errors[np.isnan(values)] = np.nan
    variables = {}
    for column, name in enumerate(("pole_mass", "pole_width")):
        variables[name] = "resonance", values[:, column]
        variables[f"{name}_error"] = "resonance", errors[:, column]
    return xr.Dataset(variables, {"resonance": list(resonances)})
