"""Events from the user's files, in chunks, checked, in GeV and float64."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from argand.arrays import Floats
from argand.datasets.cut_flow import CutFlow
from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import (
    BEAM_DEGREE,
    BEAM_VECTOR,
    METRIC,
    TO_GEV,
    Arrays,
    EventFile,
    Particles,
    mass_square_tolerance,
)
from argand.errors import DataError
from argand.physics.recoil import momentum_size

_OTHER_PARTICLE = 5e-4  # GeV²; the squared masses of π⁺ and π⁰ differ by more, and no two editions
_LOOKED_AT = 2000  # events of a chunk, for a median
_BLOCK = 10_000  # events
_SPATIAL = np.array([0.0, 1, 1, 1])  # sums the squares of a four-vector to p²

# How a photon's px and py show that they are no momentum.
_SAME_AS_ENERGY = 1e-5  # relative, for pz
_LEAST_TILT = 0.01  # pT/E, which leaves pz further below E than that
_ALL_ACROSS = 1e-4  # relative; a pT this close to E is the whole momentum
_LARGEST_DEGREE = 1  # of a polarisation

# What four-vectors may be, given the beam momentum of the config.
_MEDIAN_BEAM_FACTOR = 2  # by which the median beam may be off
_BEAM_FACTOR = 100  # by which a single beam may be off
_CARRIED_FACTOR = 1.5  # the sum of the particles' momenta over the beam's
_CARRIED_SLACK = 3  # GeV, in addition
_ENERGY_SLACK = 2  # GeV between the beam and the final state, for the target and the recoil
_RELATIVE_ENERGY_SLACK = 0.05  # of the beam momentum, in addition


@dataclass(frozen=True)
class Events:
    """A chunk of events: beam (n, 4) and final (n, k, 4) as (E, px, py, pz), and weight (n,).

    `first` counts the events that were kept before these, and `rows` are their rows in the file,
    from 0. `extra` holds what else the reaction asked for. `beam` has no columns if the reaction
    has none. Rows with the same `event_id` belong to one event.
    """

    beam: Floats
    final: Floats
    weight: Floats
    first: int
    extra: Mapping[str, Floats]
    rows: NDArray[np.int64]
    event_id: NDArray[np.uint64] | None = None


def require_finite(path: Path, rows: NDArray[np.int64] | int, arrays: Arrays) -> None:
    """Refuse NaN and infinity, naming the row. `rows` are those in the file, or the first one."""
    for name, values in arrays.items():
        if not np.isfinite(values).all():
            index = np.argwhere(~np.isfinite(values))[0, 0]
            row = rows[index] if isinstance(rows, np.ndarray) else rows + index
            raise DataError(
                f"{path}: {name} is NaN or infinite in row {row} (counted from 0). "
                "Remove or mend that event."
            )


def holds_polarisation(file: EventFile, beam: Floats) -> NDArray[np.bool_]:
    """The photons whose px and py are a polarisation, as in AmpTools, and not a momentum.

    All are, if the config takes the polarisation from there. Else those are whose pz is 0 or E,
    which it cannot be for a photon that is tilted, unless its whole momentum is across z.
    """
    if BEAM_DEGREE in (file.extra or {}).values():
        return np.ones(len(beam), bool)
    energy, px, py, pz = beam.T
    pt = np.hypot(px, py)
    too_tilted = (np.abs(pz - energy) < _SAME_AS_ENERGY * energy) & (pt > _LEAST_TILT * energy)
    across_z = (energy > _LARGEST_DEGREE) & (np.abs(pt - energy) < _ALL_ACROSS * energy)
    return np.asarray((pz == energy) | ((pz == 0) & ~across_z) | too_tilted)


def _take_polarisation(file: EventFile, beam: Floats) -> dict[str, Floats]:
    """The degree and the angle in the beam's px and py. Such a beam is then put along z."""
    along = holds_polarisation(file, beam)
    vector = (beam[:, 1] + 1j * beam[:, 2]) * along
    beam[along] = beam[along, :1] * [1, 0, 0, 1]
    return dict(zip(BEAM_VECTOR, (np.abs(vector), np.angle(vector)), strict=True))


def _extras(file: EventFile, arrays: Arrays, particles: Particles) -> dict[str, Floats]:
    """The further values (n, …) that the reaction asks for, by the reaction's names."""
    columns = {name: arrays[f"extra:{name}"] for name in file.extra_columns}
    if particles.has_photon_beam:
        columns |= _take_polarisation(file, arrays["beam"])
    size = len(arrays["weight"])
    return {
        name: columns[source] if isinstance(source, str) else np.full(size, source)
        for name, source in (file.extra or {}).items()
    }


def read_events(
    file: EventFile, particles: Particles, flow: CutFlow | None = None
) -> Iterator[Events]:
    """The events of a reaction that is fitted in cells. `flow` is filled as they are read."""
    first = 0
    scale = TO_GEV[file.units]
    if scale != 1 and not particles.names:
        raise file.error("units converts four-vectors, and this reaction has none. Write GeV.")
    from_beam = [name for name, source in (file.extra or {}).items() if source == BEAM_DEGREE]
    largest_degree = 0.0
    for arrays in read_arrays(file, particles, flow):
        require_finite(file.path, arrays["row"], arrays)
        extra = _extras(file, arrays, particles)
        size = len(arrays["weight"])
        beam = arrays.get("beam", np.empty((size, 0)))
        final = arrays.get("final", np.empty((size, 0, 4)))
        if scale != 1:
            beam, final = beam * scale, final * scale
        if from_beam:
            largest_degree = max(largest_degree, extra[from_beam[0]].max())
        yield Events(
            beam, final, arrays["weight"], first, extra, arrays["row"], arrays.get("event_id")
        )
        first += size
    if from_beam and first and not largest_degree:
        raise file.error("its beam's px and py hold no polarisation. Give that another way.")


def require_masses(path: Path, final: Floats, masses: Sequence[float]) -> None:
    """Refuse four-vectors (n, k, 4) in GeV whose layout or order cannot be that of the reaction."""
    final = final[:_LOOKED_AT]
    squares = np.median(final**2 @ METRIC, axis=0)
    first_is_largest = np.abs(final).argmax(axis=2) == 0
    if first_is_largest.mean() < 0.5 and squares.max() < 0:
        raise DataError(f"{path}: the first component is not the energy. Write (E, px, py, pz).")
    for i, (square, mass) in enumerate(zip(squares, masses, strict=True)):
        if abs(square - mass**2) > mass_square_tolerance(mass**2):
            raise DataError(
                f"{path}: final-state particle {i + 1} has a mass of {np.sqrt(abs(square)):.3f} "
                f'GeV, not {mass:.3f}. Check the order of reaction.final_state, units = "MeV", '
                "and that the file keeps enough digits."
            )
    quartiles = np.quantile(final**2 @ METRIC, [0.25, 0.75], axis=0)
    for i, j in combinations(range(len(masses)), 2):
        swapped = np.square([masses[j], masses[i]])
        gap = np.ptp(swapped)
        if gap > _OTHER_PARTICLE and np.abs(quartiles[:, [i, j]] - swapped).max() < gap / 10:
            raise DataError(
                f"{path}: final-state particles {i + 1} and {j + 1} have each other's masses. Mend "
                "the order of reaction.final_state."
            )


def blocks(size: int) -> list[slice]:
    """Parts of so many rows, whose intermediate results stay in the processor's cache."""
    return [slice(first, first + _BLOCK) for first in range(0, size, _BLOCK)]


def _require_no_wild_row(path: Path, events: Events, part: slice, beam_momentum: float) -> None:
    """Refuse a single event whose beam is far off, or whose particles have far more momentum."""
    beam, final = events.beam[part], events.final[part]
    with np.errstate(over="ignore", invalid="ignore"):  # a placeholder may be the largest float
        momenta = np.sqrt(beam**2 @ _SPATIAL)
        sizes = np.sqrt(final.reshape(-1, 4) ** 2 @ _SPATIAL).reshape(final.shape[:2])
        carried = sizes @ np.ones(final.shape[1])
    is_beam = (momenta <= _BEAM_FACTOR * beam_momentum) & (momenta >= beam_momentum / _BEAM_FACTOR)
    wild = ~(is_beam & (carried <= _CARRIED_FACTOR * momenta + _CARRIED_SLACK))
    if wild.any():
        row = int(wild.argmax())
        raise DataError(
            f"{path}: row {events.rows[part][row]} (counted from 0) has a beam of "
            f"{momenta[row]:.4g} GeV and particles of {carried[row]:.4g} GeV. Remove placeholders, "
            "and use one unit and the lab frame."
        )


def require_plausible(path: Path, events: Events, beam_momentum: float) -> None:
    """Refuse four-vectors whose units or columns cannot be those of a beam of this momentum."""
    beam, final = events.beam[:_LOOKED_AT], events.final[:_LOOKED_AT]
    momentum = np.median(momentum_size(beam))
    if not 1 / _MEDIAN_BEAM_FACTOR < momentum / beam_momentum < _MEDIAN_BEAM_FACTOR:
        raise DataError(
            f"{path}: the beam has {momentum:.4g} GeV, but reaction.beam_momentum is "
            f"{beam_momentum:g}. The events must be in the lab frame, with the target at rest. "
            'If they are, mend that key, or the file\'s units ("GeV" or "MeV").'
        )
    for part in blocks(len(events.weight)):
        _require_no_wild_row(path, events, part, beam_momentum)
    excess = np.median(final[..., 0].sum(axis=1) - beam[:, 0])
    if abs(excess) > _ENERGY_SLACK + _RELATIVE_ENERGY_SLACK * beam_momentum:
        raise DataError(
            f"{path}: the final state does not have the beam's energy. Check the columns, and "
            "that the events are in the lab frame, with the target at rest."
        )
