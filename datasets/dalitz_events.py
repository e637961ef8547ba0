"""Dalitz-plot events from the user's files, checked against the boundary."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path

import numpy as np

from argand.arrays import Bools, Floats, Ints
from argand.datasets.cut_flow import CutFlow
from argand.datasets.duplicates import Sketch, make_sketch
from argand.datasets.events import require_finite, require_masses
from argand.datasets.formats.identity import why_ids_are_no_events
from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import METRIC, SQUARES, TO_GEV, Arrays, EventFile, Particles
from argand.datasets.parents import other_parent
from argand.errors import DataError
from argand.physics.dalitz.constraint import candidate_mass, constrain_mass
from argand.physics.dalitz.decay import PAIRS, Decay

_EDGE = 0.02  # of the plot's extent: how far resolution may carry an event out
_FEW = 0.02  # of a file's events
_ALWAYS_FEW = 3  # events outside the plot, however small the file is
_ENOUGH_TO_JUDGE = 50  # events; fewer may lie inside the plot by chance, also when squared
_OFF_MASS = 5e-4  # of the parent's mass: candidates that scatter more are not constrained
_FARTHEST = 1.5  # the largest factor between a candidate's mass and the parent's
_STEP = 1e-5  # of the sum of the squared masses: events that differ less are the same

Selections = Mapping[str, Callable[[Floats], Bools]]  # tests of points, by their step's name


@dataclass(frozen=True)
class DalitzEvents:
    """Points (2, n) in GeV², and their weights (n,).

    Attributes
    ----------
    outside : how many more lay outside the plot, or failed a selection.
    remarks : what a reader of the result must know about the files.
    event_id : (n,), equal for the rows of one event; None if each row is an event.
    extra : further values (n,) by name, as `EventFile.extra` asked for them.
    flows : the cut flow of each file.
    sketches : for each file, what the search for duplicates needs.
    """

    points: Floats
    weights: Floats
    outside: int
    remarks: Sequence[str]
    event_id: np.ndarray | None = None
    extra: Mapping[str, Floats] = field(default_factory=dict)
    flows: Sequence[tuple[Path, CutFlow]] = ()
    sketches: Sequence[Sketch] = ()

    def keep(self, rows: Bools) -> "DalitzEvents":
        """The events in these rows alone. The others count as outside."""
        return replace(
            self,
            points=self.points[:, rows],
            weights=self.weights[rows],
            outside=self.outside + int((~rows).sum()),
            event_id=None if self.event_id is None else self.event_id[rows],
            extra={name: values[rows] for name, values in self.extra.items()},
        )


def join_events(parts: Sequence[DalitzEvents]) -> DalitzEvents:
    """The events of all parts. Where only some have ids, each row of the others gets its own."""
    weights = np.concatenate([part.weights for part in parts])
    event_id = None
    if any(part.event_id is not None for part in parts):
        event_id = np.arange(len(weights), dtype=np.uint64)
        first = 0
        for part in parts:
            if part.event_id is not None:
                event_id[first : first + len(part.weights)] = part.event_id
            first += len(part.weights)
    return DalitzEvents(
        np.concatenate([part.points for part in parts], axis=1),
        weights,
        sum(part.outside for part in parts),
        [remark for part in parts for remark in part.remarks],
        event_id,
        {name: np.concatenate([part.extra[name] for part in parts]) for name in parts[0].extra},
        [flow for part in parts for flow in part.flows],
        [sketch for part in parts for sketch in part.sketches],
    )


def _from_vectors(file: EventFile, decay: Decay, final: Floats) -> Floats:
    """m12², m13² and m23² (3, n) in GeV², from the momenta and the daughters' own masses."""
    if final.shape[1:] != (3, 4):
        raise file.error(f"final has the shape {final.shape}, but needs (n, 3, 4).")
    final = TO_GEV[file.units] * final
    final[..., 0] = np.sqrt((final[..., 1:] ** 2).sum(axis=-1) + np.square(decay.masses))
    return np.array([(final[:, a] + final[:, b]) ** 2 @ METRIC for a, b in PAIRS])


def _squares(file: EventFile, decay: Decay, arrays: Arrays) -> Floats:
    """m12², m13² and m23² (3, n) in GeV², from four-vectors or from two or three of them."""
    if "final" in arrays:
        return _from_vectors(file, decay, arrays["final"])
    if any(values.ndim != 1 for values in arrays.values()):
        raise file.error("m12_sq, m13_sq and weight need the shape (n,).")
    scale = TO_GEV[file.units]
    given = {name: scale**2 * arrays[name] for name in SQUARES if name in arrays}
    total: Floats | float = decay.total
    if file.constrain_mass and "parent_mass" in arrays:
        given = dict(list(given.items())[:2])
        total = (scale * arrays["parent_mass"]) ** 2 + np.square(decay.masses).sum()
    elif file.constrain_mass and len(given) < len(SQUARES):
        raise file.error(
            "constrain_mass needs each candidate's mass. Name its column in columns.parent_mass."
        )
    third = total - sum(given.values())
    return np.array([given.get(name, third) for name in SQUARES])


def _constrained(
    file: EventFile, decay: Decay, squares: Floats, rows: Ints, parent_warning: str
) -> Floats:
    """The points at the parent's mass. A slip of the units must not be constrained away."""
    mass = candidate_mass(decay, squares)
    lowest = max(decay.parent / _FARTHEST, sum(decay.masses))
    wild = (mass <= lowest) | (mass > _FARTHEST * decay.parent)
    if wild.any():
        first = int(wild.argmax())
        raise file.error(
            f"row {rows[first]} (counted from 0) has a mass of {mass[first]:.4g} GeV, too far from "
            f"the parent's {decay.parent:.4g} to be constrained. Check units and "
            f"columns.parent_mass, or remove such rows with a cut. {parent_warning}".rstrip()
        )
    return constrain_mass(decay, squares)


def _off_mass(file: EventFile, decay: Decay, squares: Floats) -> str:
    """A sentence if the candidates lack the parent's mass, and nothing puts them on it."""
    mass = candidate_mass(decay, squares)
    distance = np.median(np.abs(mass / decay.parent - 1))
    if file.constrain_mass or not _OFF_MASS < distance < _FARTHEST - 1:
        return ""
    low, high = np.percentile(mass, [5, 95])
    return (
        f"Most candidates have masses from {low:.4g} to {high:.4g} GeV, and the parent "
        f"{decay.parent:.4g}. Set constrain_mass = true."
    )


def _mistakes(decay: Decay, points: Floats) -> Iterator[tuple[str, Floats]]:
    """What the points would be after each common mistake is mended."""
    yield 'The values look like MeV². Set units = "MeV".', points * 1e-6
    yield 'The values look like GeV². Set units = "GeV".', points * 1e6
    yield "The values look like masses in MeV that were not squared. Square them.", points**2 * 1e-6
    _unchanged, *exchanges = permutations(range(3))
    for exchange in exchanges:
        order = ", ".join(decay.names[exchange.index(i)] for i in range(3))
        yield (
            f"The particles seem to be in the order {order}. Mend reaction.final_state.",
            decay.exchange(points, exchange),
        )


def _require_on_plot(
    file: EventFile, decay: Decay, points: Floats, rows: Ints, off_mass: str
) -> None:
    """Refuse points of which more than a few lie outside the plot, or any far outside."""
    inside = decay.inside(points)
    # Plain masses near 1 GeV can all lie inside. Their squares then do too, which true m² never do.
    if len(inside) > _ENOUGH_TO_JUDGE and decay.inside(points**2).mean() > 1 - _FEW:
        raise file.error("the values look like masses that were not squared. Square them.")
    outside = int((~inside).sum())
    far = ~decay.inside(points, _EDGE * np.ptp(decay.limits((0, 1))))
    if outside <= max(_FEW * len(inside), _ALWAYS_FEW) and not far.any():
        return
    causes = [off_mass] if off_mass else []
    for cause, mended in _mistakes(decay, points):
        if decay.inside(mended).mean() > max(1 - _FEW, inside.mean()):
            causes.append(cause)
    first = np.argmax(far if far.any() else ~inside)
    general = (
        f"Row {rows[first]} (counted from 0) is at ({points[0, first]:.4g}, "
        f"{points[1, first]:.4g}) GeV². Check the units, the parent, the order of the particles, "
        "and that the masses are squared. Candidates of other masses than the parent's need "
        "constrain_mass."
    )
    count = f"{outside} of {len(inside)} events lie outside the Dalitz plot"
    raise file.error(f"{count}. {causes[0] if causes else general}")


def _read_columns(file: EventFile, decay: Decay, flow: CutFlow) -> tuple[Arrays, Floats | None]:
    """All kept rows of a file, and any four-vectors (k, 3, 4) of its first chunk in GeV.

    The columns are "squares" (n, 3) in GeV², and the other numbers (n,) of `read_arrays`. There
    are none if no row is kept.
    """
    chunks: list[Arrays] = []
    final = None
    for arrays in read_arrays(file, Particles(decay.names, decay.masses, dalitz=True), flow):
        require_finite(file.path, arrays["row"], arrays)
        squares = _squares(file, decay, arrays)
        if "final" in arrays and not chunks:
            final = TO_GEV[file.units] * arrays["final"]
            require_masses(file.path, final, decay.masses)
        chunk = {name: x for name, x in arrays.items() if x.ndim == 1 and name not in SQUARES}
        chunks.append(chunk | {"squares": squares.T})
    if not chunks:
        return {}, None
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}, final


def _no_events(file: EventFile, flow: CutFlow) -> DalitzEvents:
    """What a file gives of which no row is kept."""
    return DalitzEvents(
        points=np.empty((2, 0)),
        weights=np.empty(0),
        outside=0,
        remarks=flow.warnings,
        extra=dict.fromkeys(file.extra or {}, np.empty(0)),
        flows=[(file.path, flow)],
        sketches=[make_sketch(np.empty((0, 3)), _STEP, np.empty(0))],
    )


def _checked_points(
    file: EventFile, decay: Decay, columns: Arrays, final: Floats | None, flow: CutFlow
) -> Floats:
    """The points (2, n) in GeV², once they fit the decay. Doubts are noted in the `flow`."""
    squares = columns["squares"].T
    rows = columns["row"]
    parent_warning, flow.is_other_decay = other_parent(decay, squares, columns["weight"], final)
    flow.other_parent = parent_warning
    points = (
        _constrained(file, decay, squares, rows, parent_warning)
        if file.constrain_mass
        else squares[:2]
    )
    off_mass = _off_mass(file, decay, squares)
    if off_mass and parent_warning:
        off_mass = f"{parent_warning} If they are a sideband: {off_mass}"
    _require_on_plot(file, decay, points, rows, off_mass)
    if off_mass:
        flow.warnings.append(f"{file.path}: {off_mass}")
    return points


def _read_file(file: EventFile, decay: Decay, selections: Selections) -> DalitzEvents:
    """The events of one file that lie inside the plot and pass the `selections`."""
    flow = CutFlow()
    columns, final = _read_columns(file, decay, flow)
    if not columns:
        return _no_events(file, flow)
    points = _checked_points(file, decay, columns, final, flow)
    inside = decay.inside(points)
    remarks = list(flow.warnings)
    if not inside.all():
        remarks.append(
            f"{file.path}: {(~inside).sum()} of {len(inside)} events lie outside the Dalitz plot, "
            "at its edge, and are dropped."
        )
    extra = {name: columns[f"extra:{source}"] for name, source in (file.extra or {}).items()}
    ids = columns.get("event_id")
    # Constraining would hide the rounding of the file's numbers, which explains chance matches.
    sketch = make_sketch(columns["squares"], _STEP * decay.total, columns["weight"], ids)
    events = DalitzEvents(
        points,
        columns["weight"],
        outside=0,
        remarks=remarks,
        event_id=ids,
        extra=extra,
        flows=[(file.path, flow)],
        sketches=[sketch],
    )
    events = events.keep(inside)
    flow.count("inside the plot", len(events.weights))
    for step, passes in selections.items():
        events = events.keep(passes(events.points))
        flow.count(step, len(events.weights))
    return events


def former_parent(file: EventFile, decay: Decay) -> list[str]:
    """A phrase if release 0.1.0 fitted this file as the parent's decays, which it does not hold."""
    with suppress(DataError):  # any other refusal is that release's too, or `former.py` knows it
        for arrays in read_arrays(file, Particles(decay.names, decay.masses, dalitz=True)):
            final = TO_GEV[file.units] * arrays["final"] if "final" in arrays else None
            parent_warning, _ = other_parent(
                decay, _squares(file, decay, arrays), arrays["weight"], final
            )
            if parent_warning:
                return ["candidates of another mass were taken for the parent's decays"]
            break
    return []


def read_dalitz_events(
    files: Sequence[EventFile], decay: Decay, selections: Selections | None = None
) -> DalitzEvents:
    """The events that pass the `selections`.

    A few just outside the boundary are dropped; more, or far ones, are an error.
    """
    events = join_events([_read_file(file, decay, selections or {}) for file in files])
    if not len(events.weights):
        _, flow = events.flows[0]
        steps = ", ".join(f"{step}: {left}" for step, left in flow.rows.items())
        raise DataError(f"{files[0].path}: no events are left ({steps}). Check the cuts.")
    if not events.weights.sum() > 0:
        raise DataError(
            f"{files[0].path}: the weights sum to zero or less. Mend them, or set weight = false."
        )
    if events.event_id is not None:
        reason = why_ids_are_no_events(events.event_id)
        if reason:
            raise files[0].error(f"{files[0].full_key('event_id')}: {reason}")
    return events
