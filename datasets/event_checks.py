"""The checks of a file's events against a reaction that is fitted in cells."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from argand.arrays import Floats
from argand.datasets.cut_flow import CutFlow
from argand.datasets.events import Events, blocks, read_events, require_masses, require_plausible
from argand.datasets.formats.request import EventFile, Particles
from argand.errors import ConfigError, DataError
from argand.physics.lab_frame import other_frame, rest_frame, tilt, why_target_moves
from argand.physics.polarisation import FULL_TURN, look_like_radians
from argand.physics.reaction import FixedTarget, Reaction, Reduced

_LOOKED_AT = 2000  # events of a chunk, for the frame
_FEWEST = 100  # events of a later chunk, for their medians to count
_MOST_TILT = 0.1  # radians; the polarisation's azimuth is then good to 0.15°
_ANGLE_DECIMALS = 3  # polarisation angles that agree in these count as one
_TO_THE_LAB = "Boost them to the lab frame, where the target is at rest."


class NotInTheLab(DataError):
    """The events are in another frame than the lab."""


class RadiansAsDegrees(DataError):
    """The polarisation's angle is in radians, and the config says degrees."""


def particles_of(reaction: Reaction) -> Particles:
    """What a reaction wants to be read from a file."""
    return Particles(reaction.names, reaction.masses, reaction.beam_mass)


def _require_kinematics(file: EventFile, reaction: Reaction, events: Events) -> None:
    """Refuse four-vectors with the wrong masses, units or frame.

    A frame that can be named comes first, because it makes the beam's momentum wrong too.
    """
    if reaction.masses:
        require_masses(file.path, events.final, reaction.masses)
    rows = slice(None, None, len(events.weight) // _LOOKED_AT + 1)
    vectors = reaction.production_vectors(events.beam[rows], events.final[rows])
    if vectors is None:
        return
    beam, system, recoil = vectors
    on_nucleon = reaction.recoil is None or reaction.recoil.has_nucleon_target
    with np.errstate(all="ignore"):
        if frame := (other_frame if on_nucleon else rest_frame)(beam, system):
            raise NotInTheLab(f"{file.path}: the events are in {frame}. {_TO_THE_LAB}")
        if not on_nucleon and recoil is not None:  # its mass would count as energy from the beam
            events = replace(events, final=events.final[:, :-1])
        require_plausible(file.path, events, reaction.beam_momentum)
        if on_nucleon and (reason := why_target_moves(beam, system, recoil)):
            raise NotInTheLab(
                f"{file.path}: the events are not in the lab frame, because {reason}. "
                f"{_TO_THE_LAB} If they are there, check the beam's energy and direction."
            )
    if np.any(events.extra.get("polarisation", 0)) and tilt(beam) > _MOST_TILT:
        raise NotInTheLab(
            f"{file.path}: the beam is {np.degrees(tilt(beam)):.0f}° off the z axis, and the "
            "polarisation's angle needs a lab frame with the beam along z. Rotate the events."
        )


def _with_angles(known: Floats, events: Events) -> Floats:
    """The distinct angles of the polarised events so far. One beyond 2π stands for all others."""
    if "angle" not in events.extra or "polarisation" not in events.extra:
        return known
    angles = np.append(known, events.extra["angle"][events.extra["polarisation"] != 0])
    large = angles[np.abs(angles) > FULL_TURN]
    return large[:1] if len(large) else np.unique(angles.round(_ANGLE_DECIMALS))


def _require_degrees(file: EventFile, angles: Floats, flow: CutFlow) -> None:
    """Refuse polarisation angles that are surely in radians, and warn if they may be."""
    verdict = look_like_radians(angles)
    if verdict == "no":
        return
    values = f"{angles[0]:g}" if len(angles) == 1 else f"{angles[0]:g} to {angles[-1]:g}"
    message = (
        f"{file.path}: the polarisation's angle is {values}, which looks like radians, but angle "
        "is in degrees. Write radians in its place. If these are degrees, add 180 to say so."
    )
    if verdict == "surely":
        raise RadiansAsDegrees(message)
    flow.warnings.append(message)


def _reduce(reaction: Reaction, events: Events) -> Reduced:
    """The reduced events of a chunk. A reaction of the user's own gets it whole."""
    if not isinstance(reaction, FixedTarget):
        return reaction.reduce(events.beam, events.final, events.extra)
    parts = []
    for part in blocks(len(events.weight)):
        extra = {name: values[part] for name, values in events.extra.items()}
        parts.append(reaction.reduce(events.beam[part], events.final[part], extra))
    return Reduced(*map(np.concatenate, zip(*parts, strict=True)))


def reduced_events(
    file: EventFile, reaction: Reaction, flow: CutFlow
) -> Iterator[tuple[Events, Reduced]]:
    """The checked events of a file in chunks, as they are read and as the fit needs them."""
    angles = np.empty(0)
    for events in read_events(file, particles_of(reaction), flow):
        if events.first == 0 or len(events.weight) > _FEWEST:
            _require_kinematics(file, reaction, events)
        if events.first == 0:
            reaction = reaction.settled(events.beam, events.final)
            flow.recoil = reaction.recoil.source if reaction.recoil else None
        if reaction.beam_momentum:  # a plugin's "angle" may be any
            angles = _with_angles(angles, events)
        with np.errstate(invalid="ignore"):
            try:
                reduced = _reduce(reaction, events)
            except ConfigError as error:
                raise file.error(str(error)) from None
            has_mass = np.isfinite(reduced.mass)
            decay = reduced.decay if has_mass.all() else reduced.decay[has_mass]
            if fault := reaction.file_fault(decay):
                raise file.error(fault)
        yield events, reduced
    _require_degrees(file, angles, flow)


def former_kinematics(file: EventFile, reaction: Reaction, *, bins_tprime: bool) -> list[str]:
    """A phrase for each way in which release 0.1.0 got the kinematics of this file wrong."""
    if reaction.recoil is None:
        return []
    phrases = []
    reads_angles = isinstance((file.extra or {}).get("angle"), str)
    with suppress(DataError):  # any other refusal is that release's too, or `former.py` knows it
        try:
            flow = CutFlow()
            for events, reduced in reduced_events(file, reaction, flow):
                if events.first == 0:
                    phrases += reaction.former_faults(
                        events.beam, events.final, reduced, bins_tprime=bins_tprime
                    )
                if not reads_angles:
                    _require_degrees(file, _with_angles(np.empty(0), events), flow)
                    break
        except NotInTheLab:
            phrases.append("events in another frame were taken for events in the lab")
        except RadiansAsDegrees:
            phrases.append("a polarisation angle in radians was taken for degrees")
    return phrases
