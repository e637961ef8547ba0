"""Events from the user's files, in chunks, checked, in GeV and float64."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import BEAM_VECTOR, TO_GEV, EventFile, Particles
from argand.errors import DataError


@dataclass(frozen=True)
class Events:
    """beam (n, 4) and final (n, k, 4) as (E, px, py, pz), and weight (n,).

    `first` is the row of the first event in its file, counted from 0. `extra` holds what else
    the reaction asked for. `beam` has no columns if the reaction has none.
    """

    beam: Floats
    final: Floats
    weight: Floats
    first: int
    extra: Mapping[str, Floats]


def require_finite(path: Path, first: int, arrays: dict[str, Floats]) -> None:
    """Refuse NaN and infinity, naming the row."""
    for name, values in arrays.items():
        if not np.isfinite(values).all():
            row = first + np.argwhere(~np.isfinite(values))[0, 0]
            raise DataError(
                f"{path}: {name} is NaN or infinite in row {row} (counted from 0). "
                "Remove or mend that event."
            )


def _take_polarisation(beam: Floats) -> dict[str, Floats]:
    """A photon's px and py may hold its polarisation, as in AmpTools. The beam is then along z."""
    along = (beam[:, 3] == beam[:, 0]) | (beam[:, 3] == 0)
    vector = (beam[:, 1] + 1j * beam[:, 2]) * along
    beam[along] = beam[along, :1] * [1, 0, 0, 1]
    return dict(zip(BEAM_VECTOR, (np.abs(vector), np.angle(vector)), strict=True))


def _extras(file: EventFile, arrays: dict[str, Floats], particles: Particles) -> dict[str, Floats]:
    columns = {name: arrays[f"extra:{name}"] for name in file.extra_columns}
    columns |= _take_polarisation(arrays["beam"]) if particles.beam == 0 else {}
    sources, size = file.extra or {}, len(arrays["weight"])
    if BEAM_VECTOR[0] in sources.values() and not columns[BEAM_VECTOR[0]].any():
        raise file.error("its beam's px and py hold no polarisation. Give that another way.")
    return {k: columns[x] if isinstance(x, str) else np.full(size, x) for k, x in sources.items()}


def read_events(file: EventFile, particles: Particles) -> Iterator[Events]:
    """The events of a reaction that is fitted in cells."""
    first, scale = 0, TO_GEV[file.units]
    if scale != 1 and not particles.names:
        raise file.error("units converts four-vectors, and this reaction has none. Write GeV.")
    shapes = {"beam": (4,), "final": (len(particles.names), 4), "weight": ()}
    for arrays in read_arrays(file, particles):
        for name, values in arrays.items():
            if name in shapes and values.shape[1:] != shapes[name]:
                found, needed = (
                    ", ".join(map(str, ("n", *s))) for s in (values.shape[1:], shapes[name])
                )
                raise DataError(
                    f"{file.path}: {name} has the shape ({found}), but needs ({needed})."
                )
        require_finite(file.path, first, arrays)
        extra, size = _extras(file, arrays, particles), len(arrays["weight"])
        beam, final = (
            arrays.get("beam", np.empty((size, 0))),
            arrays.get("final", np.empty((size, 0, 4))),
        )
        if scale != 1:
            beam, final = beam * scale, final * scale
        yield Events(beam, final, arrays["weight"], first, extra)
        first += size


def require_masses(path: Path, final: Floats, masses: Sequence[float]) -> None:
    """Refuse four-vectors (n, k, 4) in GeV whose layout or order cannot be that of the reaction."""
    final = final[:2000]
    squares = np.median(final**2 @ [1, -1, -1, -1], axis=0)
    if (np.abs(final).argmax(axis=2) == 0).mean() < 0.5 and squares.max() < 0:
        raise DataError(f"{path}: the first component is not the energy. Write (E, px, py, pz).")
    for i, (square, mass) in enumerate(zip(squares, masses, strict=True)):
        if abs(square - mass**2) > 0.01 + 0.2 * mass**2:
            raise DataError(
                f"{path}: final-state particle {i + 1} has a mass of {np.sqrt(abs(square)):.3f} "
                f'GeV, not {mass:.3f}. Check the order of reaction.final_state, units = "MeV", '
                "and that the file keeps enough digits."
            )


def require_plausible(
    path: Path, events: Events, beam_momentum: float, masses: Sequence[float]
) -> None:
    """Refuse four-vectors whose units or order cannot be those of the reaction."""
    if masses:
        require_masses(path, events.final, masses)
    if not beam_momentum:
        return
    beam, final = events.beam[:2000], events.final[:2000]
    momentum = np.median(np.linalg.norm(beam[:, 1:], axis=1))
    if not 0.5 < momentum / beam_momentum < 2:
        raise DataError(
            f"{path}: the beam has {momentum:.4g} GeV, but reaction.beam_momentum is "
            f'{beam_momentum:g}. Mend that key, or the file\'s units ("GeV" or "MeV").'
        )
    momenta = np.linalg.norm(events.beam[:, 1:], axis=1)
    carried = np.linalg.norm(events.final[..., 1:], axis=2).sum(axis=1)
    if (
        wild := (np.abs(np.log10(momenta / beam_momentum + 1e-9)) > 2)
        | (carried > 1.5 * momenta + 3)
    ).any():
        row = int(wild.argmax())
        raise DataError(
            f"{path}: row {events.first + row} (counted from 0) has a beam of {momenta[row]:.4g} "
            f"GeV and particles of {carried[row]:.4g} GeV. Remove placeholders, and use one unit."
        )
    if abs(np.median(final[..., 0].sum(axis=1) - beam[:, 0])) > 2 + 0.05 * beam_momentum:
        raise DataError(
            f"{path}: the final state does not have the beam's energy. Check the columns."
        )
