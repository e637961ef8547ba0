"""What a cell knows of its steps before any event is read: whose they are, and their shapes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Complexes, Ints
from argand.physics.trees import freed
from argand.physics.trees.states import IsobarModel
from argand.physics.trees.terms import own_channel, placements

Known = Mapping[str, Sequence[float]]  # isobars that fix the zero modes, with their ranges in GeV
_MODES_PER_WAVE = 3  # for which the store has room; the usual sets have less than one
_REACH = 0.1  # GeV, by which an isobar's mass may exceed what a cell has, for it to give a start


class CellSteps(NamedTuple):
    """The steps among the waves of a cell. A shape is its mean Δ in each step.

    Attributes
    ----------
    places : by the name of each freed wave, those of its steps among the cell's waves.
    shapes : (wave, k), the reaction's own isobars in each freed wave, and each other wave alone.
    known : (wave,), the shape that fixes the zero modes; zero where none does.
    """

    places: dict[str, Ints]
    shapes: Complexes
    known: Complexes


def cell_steps(
    model: IsobarModel, waves: Sequence[str], low: float, high: float, known: Known
) -> CellSteps | None:
    """The steps of a cell between two masses in GeV; None if its `waves` have none."""
    by_wave = freed.steps_by_wave(waves)
    if not by_wave:
        return None
    places = {wave: np.array(list(steps)) for wave, steps in by_wave.items()}
    shapes = list(
        np.delete(np.eye(len(waves), dtype=complex), np.concatenate([*places.values()]), 0)
    )
    known_shape = np.zeros(len(waves), complex)
    for wave, steps in by_wave.items():
        nodes = freed.step_nodes(model, list(steps.values()), low, high)
        channel, bachelor = freed.pair_channel(model, wave)
        isobars = sorted(freed.known_isobars(model, wave), key=lambda isobar: isobar.mass)
        for number, isobar in enumerate(isobars):
            assert isobar.shape is not None
            own = own_channel(placements(isobar, model.particles)[0], model.particles)
            means = np.zeros(len(waves), complex)
            weighted = freed.own_barrier(nodes, channel, own)
            means[places[wave]] = weighted.mean(isobar.shape(nodes.masses, own))
            if number == 0 or isobar.mass < high - bachelor + _REACH:
                shapes.append(means)
            if isobar.name in known and not known_shape[places[wave]].any():
                first, last = known[isobar.name]
                for place, step in steps.items():
                    if first <= (step.low + step.high) / 2 <= last:
                        known_shape[place] = means[place]
    return CellSteps(places, np.transpose(shapes), known_shape)


def step_coordinates(model: IsobarModel, waves: Sequence[str]) -> dict[str, Any]:
    """What the store says of the steps among the `waves`, and its room for zero modes."""
    by_wave = freed.steps_by_wave(waves)
    owners = np.full(len(waves), "", object)
    low, high, bachelor = np.full((3, len(waves)), np.nan)
    for wave, steps in by_wave.items():
        _, bachelor[list(steps)] = freed.pair_channel(model, wave)
        for place, step in steps.items():
            owners[place], low[place], high[place] = step
    return {
        "freed_wave": ("wave", owners.astype(str)),
        "step_low": ("wave", low),
        "step_high": ("wave", high),
        "bachelor_mass": ("wave", bachelor),
        "zero_mode": np.arange(_MODES_PER_WAVE * len(by_wave)),
    }
