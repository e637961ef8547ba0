"""A Dalitz amplitude in which the resonance model of stage 2 takes the place of a binned wave."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from argand.arrays import Bools, Floats, Value
from argand.fitting.parameters import Parameter
from argand.physics.dalitz.isobar import Radial
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.registry import Shape
from argand.stage1_massindep.dalitz.differences import make_difference
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    IsobarTerm,
    Term,
    is_reference,
    turning_part,
)
from argand.stage2_resfit.model import Model


@dataclass(frozen=True)
class _Windowed:
    """A line shape that is zero outside a range of squared masses, in GeV²."""

    shape: Shape
    low: float
    high: float

    def __call__(self, m: Floats, channel: Channel, **parameters: Value) -> Value:
        inside = (m * m >= self.low) & (m * m <= self.high)
        return self.shape(m, channel, **parameters) * inside


def stage1_name(name: str, taken: Collection[str]) -> str:
    """The name of a parameter or term of stage 1, beside the names `taken` by stage 2."""
    return f"stage1.{name}" if name in taken else name


def starting_at(parameter: Parameter, values: Mapping[str, float], name: str = "") -> Parameter:
    """The parameter with its fitted value as its start, and perhaps with another `name`."""
    return replace(parameter, start=values[parameter.name], name=name or parameter.name)


def _as_fitted(term: Term, values: Mapping[str, float], model: Model) -> Term:
    """A term of stage 1 at its fitted `values`, under names that the stage-2 `model` leaves."""

    def moved(parameter: Parameter) -> Parameter:
        return starting_at(parameter, values, stage1_name(parameter.name, model.parameters.names))

    name = stage1_name(term.name, [component.name for component in model.components])
    if term.difference:
        parameters = [moved(p) for p in term.difference.parameters]
        term = replace(term, difference=replace(term.difference, parameters=parameters))
    if isinstance(term, BinnedTerm):
        return replace(term, name=name, parameters=[moved(p) for p in term.parameters])
    first, second = term.coupling
    shape = {key: moved(p) for key, p in term.shape.items()}
    term = replace(term, resolution=moved(term.resolution) if term.resolution else None)
    return replace(term, name=name, coupling=(moved(first), moved(second)), shape=shape)


def _part(wave: BinnedTerm, knots: slice, support: tuple[float, float], label: str) -> BinnedTerm:
    """A wave over some of its knots alone."""
    count = len(wave.knots.s)
    parameters = [*wave.parameters[:count][knots], *wave.parameters[count:][knots]]
    part = replace(wave.knots, s=wave.knots.s[knots], support=support)
    difference = wave.difference.of_knots(knots) if wave.difference else None
    name = f"{wave.name} {label}"
    return replace(wave, name=name, knots=part, parameters=parameters, difference=difference)


def _split(wave: BinnedTerm, in_range: Bools) -> tuple[tuple[float, float], list[BinnedTerm]]:
    """The squared masses that the model covers, and the parts of the wave beyond those."""
    s = wave.knots.s
    first, last = np.flatnonzero(in_range)[[0, -1]]
    low, high = wave.knots.support
    parts = []
    if first > 0 and s[first] > low:
        parts.append(_part(wave, slice(first + 1), (low, s[first]), "below the range"))
        low = s[first]
    if last < len(s) - 1 and s[last] < high:
        parts.append(_part(wave, slice(last, None), (s[last], high), "above the range"))
        high = s[last]
    return (low, high), parts


def _model_terms(
    model: Model, values: Mapping[str, float], wave: BinnedTerm, window: tuple[float, float]
) -> list[Term]:
    """An isobar for each component of the stage-2 `model`, at its fitted `values`.

    If the wave differs between the charges, so does each of these.
    """
    couplings = [starting_at(p, values) for p in model.parameters.members[model.shared_size :]]
    terms: list[Term] = []
    for component, re, im in zip(model.components, couplings[::2], couplings[1::2], strict=True):
        radial = cast(Radial, component.shape)
        if np.isfinite(window).any():
            radial = replace(radial, shape=_Windowed(radial.shape, *window))
        shape = {key: starting_at(p, values) for key, p in component.parameters.items()}
        term = IsobarTerm(component.name, radial, (re, im), False, shape, in_wave=True)
        if wave.difference:
            names = [f"{component.name}.delta_{part}" for part in ("re", "im")]
            parameters = [Parameter(name, 0.0, role="difference") for name in names]
            term = replace(term, difference=make_difference(parameters, wave.difference.key))
        terms.append(term)
    return terms


def _with_reference(amplitude: DalitzModel) -> DalitzModel:
    """The amplitude with its strongest isobar's coupling fixed, if its reference was a knot."""
    terms = list(amplitude.terms)
    if any(is_reference(term) for term in terms):
        return amplitude
    start = np.array([p.start for p in amplitude.parameters])
    fractions = Fractions(amplitude).of_terms(start)
    isobars = {
        i: term for i, term in enumerate(terms) if isinstance(term, IsobarTerm) and term.coherent
    }
    strongest = max(isobars, key=lambda i: fractions[i])
    first, second = (replace(p, free=False) for p in isobars[strongest].coupling)
    reference = replace(isobars[strongest], coupling=(first, second))
    if reference.difference and all(term.difference for term in terms if term.coherent):
        parts = list(reference.difference.parameters)  # nothing else ties the charges' phases
        parts[turning_part(reference)] = replace(parts[turning_part(reference)], free=False)
        reference = replace(reference, difference=replace(reference.difference, parameters=parts))
    terms[strongest] = reference
    return replace(amplitude, terms=terms)


def with_modelled_wave(
    amplitude: DalitzModel,
    stage1: Mapping[str, float],
    model: Model,
    stage2: Mapping[str, float],
    in_range: Bools,
) -> DalitzModel:
    """The `amplitude` with the `model` in place of its wave, starting at both stages' values.

    `in_range` marks the wave's knots that stage 2 covers. The wave stays binned beyond those.
    """
    (name,) = model.waves
    others: list[Term] = []
    for term in amplitude.terms:
        fitted = _as_fitted(term, stage1, model)
        if term.name == name and isinstance(fitted, BinnedTerm):
            wave = fitted
        else:
            others.append(fitted)
    window, parts = _split(wave, in_range)
    terms: Sequence[Term] = [*others, *_model_terms(model, stage2, wave, window), *parts]
    # The integration keeps the wave's breaks, since the model may begin and end at some of them.
    layout = [*terms, wave] if np.isfinite(window).any() else None
    return _with_reference(replace(amplitude, terms=terms, layout=layout))
