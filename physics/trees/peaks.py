"""Whether the peaks in a file's events lie where the final state and its isobars say they must."""

from itertools import combinations

import numpy as np

from argand.arrays import Floats
from argand.physics.trees.rest_frames import RestFrames
from argand.physics.trees.states import IsobarModel, Places, State
from argand.physics.trees.terms import placements
from argand.physics.trees.variables import NARROW_WINDOW, group_label

_CHECKED_EVENTS = 50_000  # that are enough to show the peaks
_FEWEST = 100  # events from which a share says something
_LEAST_NEAR = 0.7  # of the events within the window of a narrow isobar, which holds sidebands too
_CORE = 0.03  # GeV to either side of its mass
_PEAKED = 0.4  # the share in that core which no accidental combination reaches
_RIVAL = 0.75  # of the share that the right particles have there
_WIDEST = 0.2  # GeV; a wider isobar makes no clear peak
_CONTRAST = 2  # of a peak's events over those beside it; a bare Breit-Wigner has 5
_SIGNIFICANT = 6  # standard deviations of an excess that is no accident


def _written(places: Places) -> list[int]:
    return [place + 1 for place in places]


def _narrow_fault(model: IsobarModel, frames: RestFrames, isobar: State) -> str:
    """A complaint unless the isobar's own particles, and no others, show its peak."""

    def share(places: Places, distance: float) -> float:
        return float((np.abs(frames.mass(places) - isobar.mass) < distance).mean())

    def names(places: Places) -> list[str]:
        return sorted(model.particles[place].name for place in places)

    key = f'reaction.isobars."{isobar.name}".particles'
    for other in combinations(model.places, isobar.size):
        is_rival = other != isobar.places and names(other) == names(isobar.places)
        if is_rival and share(other, _CORE) > max(_PEAKED, _RIVAL * share(isobar.places, _CORE)):
            return (
                f"the peak of {isobar.name} shows in the particles {_written(other)}, but {key} is "
                f"{_written(isobar.places)}. Mend that. If the places vary from event to event, "
                "sort them, or give the isobar a shape with a width."
            )
    near = share(isobar.places, NARROW_WINDOW)
    if near < _LEAST_NEAR:
        return (
            f"only {100 * near:.0f} % of the events have the particles {_written(isobar.places)} "
            f"within {NARROW_WINDOW} GeV of the mass of {isobar.name}. A narrow isobar needs data "
            f"and Monte Carlo that hold its peak. Check {key}, cut on that mass, or give the "
            "isobar a shape with a width."
        )
    return ""


def _peak_counts(mass: Floats, centre: float, width: float) -> tuple[int, int]:
    """The events in a peak, and twice those in the fuller of two sidebands of half its width."""
    distance = (mass - centre) / width
    sides = [((side * distance > 1) & (side * distance < 1.5)).sum() for side in (1, -1)]
    return int((np.abs(distance) < 0.5).sum()), 2 * int(max(sides))


def _charge_fault(model: IsobarModel, frames: RestFrames, isobar: State) -> str:
    """A complaint if a pair whose charges forbid the isobar has its peak, and a right pair not."""
    width = dict(isobar.shape.constants).get("width", np.inf) if isobar.shape else np.inf
    allowed = {branch.places for branch in placements(isobar, model.particles)}
    if isobar.size != 2 or width > _WIDEST or not allowed:
        return ""
    daughters = sorted(daughter.name for daughter in isobar.daughters)
    least = min(_peak_counts(frames.mass(pair), isobar.mass, width)[0] for pair in allowed)
    for pair in combinations(model.places, 2):
        own = [model.particles[place] for place in pair]
        is_exotic = abs(sum(particle.isospin_3 for particle in own)) > 1
        if not (is_exotic and sorted(particle.multiplet for particle in own) == daughters):
            continue
        inside, beside = _peak_counts(frames.mass(pair), isobar.mass, width)
        expected = max(_CONTRAST * beside, least)
        if inside - expected > _SIGNIFICANT * np.sqrt(inside + _CONTRAST * expected):
            return (
                f"{isobar.name} shows in the {group_label(model, pair)} pair of the particles "
                f"{_written(pair)}, whose charges forbid it. Mend the order of "
                "reaction.final_state."
            )
    return ""


def peak_fault(model: IsobarModel, decay: Floats) -> str:
    """Why the peaks of these decays suggest a fault of the file or the config; else empty."""
    if len(decay) < _FEWEST:
        return ""
    frames = RestFrames.of_decays(decay[:_CHECKED_EVENTS], model.masses)
    faults = [_narrow_fault(model, frames, isobar) for isobar in model.narrow]
    faults += [_charge_fault(model, frames, isobar) for isobar in model.isobars]
    return next(filter(None, faults), "")
