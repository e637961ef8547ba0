"""Dalitz-plot events from the user's files, checked against the boundary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from argand.arrays import Floats
from argand.datasets.events import require_finite, require_masses
from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import TO_GEV, Arrays, EventFile, Particles
from argand.errors import DataError
from argand.physics.dalitz.decay import Decay

_EDGE = 0.02  # of the plot's extent: how far resolution may carry an event out
_FEW = 0.02


@dataclass(frozen=True)
class DalitzEvents:
    """Points (2, n) in GeV², their weights, and a remark on each file that lost some."""

    points: Floats
    weights: Floats
    outside: int
    remarks: Sequence[str]


def _mistakes(decay: Decay, points: Floats) -> Iterator[tuple[str, Floats]]:
    """What the points would be after each common mistake is mended."""
    yield 'The values look like MeV². Set units = "MeV".', points * 1e-6
    yield 'The values look like GeV². Set units = "GeV".', points * 1e6
    yield "The values look like masses in MeV that were not squared. Square them.", points**2 * 1e-6
    for p in list(permutations(range(3)))[1:]:
        order = ", ".join(decay.names[p.index(i)] for i in range(3))
        yield (
            f"The particles seem to be in the order {order}. Mend reaction.final_state.",
            decay.exchange(points, p),
        )


def _points(file: EventFile, decay: Decay, arrays: Arrays, first: int) -> Floats:
    """m12² and m13² in GeV², from four-vectors or from any two of the squared masses."""
    scale = TO_GEV[file.units]
    if "final" in arrays:
        final = scale * arrays["final"]
        if first == 0:
            require_masses(file.path, final, decay.masses)
        final[..., 0] = np.sqrt((final[..., 1:] ** 2).sum(axis=-1) + np.square(decay.masses))
        return np.array([(final[:, 0] + final[:, i]) ** 2 @ [1, -1, -1, -1] for i in (1, 2)])
    if any(values.ndim != 1 for values in arrays.values()):
        raise file.error("m12_sq, m13_sq and weight need the shape (n,).")
    given = {name: scale**2 * x for name, x in arrays.items() if name.endswith("_sq")}
    third = decay.total - sum(given.values())
    return np.array([given.get(name, third) for name in ("m12_sq", "m13_sq")])


def _read_file(file: EventFile, decay: Decay) -> DalitzEvents:
    parts, first = [np.empty((3, 0))], 0
    for arrays in read_arrays(file, Particles(decay.names, decay.masses, dalitz=True)):
        require_finite(file.path, first, arrays)
        parts.append(np.vstack([_points(file, decay, arrays, first), arrays["weight"]]))
        first += len(arrays["weight"])
    rows = np.concatenate(parts, axis=1)
    points = rows[:2]
    inside = decay.inside(points)
    outside = int((~inside).sum())
    # Plain masses near 1 GeV can all lie inside. Their squares then do too, which true m² never do.
    if len(inside) > 50 and decay.inside(points**2).mean() > 1 - _FEW:
        raise DataError(
            f"{file.path}: the values look like masses that were not squared. Square them."
        )
    if not outside:
        return DalitzEvents(points, rows[2], 0, [])
    count = f"{file.path}: {outside} of {len(inside)} events lie outside the Dalitz plot"
    far = ~decay.inside(points, _EDGE * np.ptp(decay.limits((0, 1))))
    if outside > max(_FEW * len(inside), 3) or far.any():
        fits = (
            cause
            for cause, mended in _mistakes(decay, points)
            if decay.inside(mended).mean() > max(1 - _FEW, inside.mean())
        )
        row = np.argmax(far if far.any() else ~inside)
        general = (
            f"Row {row} (counted from 0) is at ({points[0, row]:.4g}, {points[1, row]:.4g}) GeV². "
            "Check the units, the order of the particles, and that the masses are squared."
        )
        raise DataError(f"{count}. {next(fits, general)}")
    return DalitzEvents(
        points[:, inside], rows[2, inside], outside, [f"{count}, at its edge, and are dropped."]
    )


def read_dalitz_events(files: Sequence[EventFile], decay: Decay) -> DalitzEvents:
    """All events. A few just outside the boundary are dropped; more, or far ones, are an error."""
    parts = [_read_file(file, decay) for file in files]
    weights = np.concatenate([part.weights for part in parts])
    if not weights.sum() > 0:
        raise DataError(
            f"{files[0].path}: there are no events, or their weights sum to zero or less."
        )
    points = np.concatenate([part.points for part in parts], axis=1)
    remarks = [remark for part in parts for remark in part.remarks]
    return DalitzEvents(points, weights, sum(part.outside for part in parts), remarks)
