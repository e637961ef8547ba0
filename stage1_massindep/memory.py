"""How much memory the fit of a cell takes, known before it starts."""

from collections.abc import Sequence

from argand.datasets.statuses import TOO_LARGE
from argand.stage1_massindep.descent import BATCH
from argand.stage1_massindep.integrals import Sector

KEPT_BYTES = 400e6  # of one sample's decay amplitudes; more are computed again when needed
COMPLEX_BYTES = 16
_FLOAT_BYTES = 8
_PROGRAM = 350e6  # bytes of Python and its libraries
_COPIES = 1.5  # of the data's amplitudes: one in float64, and one in float32
_POOL_COPIES = 2  # of all amplitudes in float32, and of the chosen ones in several fits
_SPARE_MATRICES = 12  # of the size of the Hessian, besides one for each start of a batch


def cell_bytes(
    sectors: Sequence[Sector], rows: float, events: int, accepted: int, starts: int
) -> float:
    """An upper estimate of the bytes that a fit needs, if Ψ has so many `rows` for each event.

    Only the `events` of the data must be held: Monte Carlo passes through in chunks.
    """
    waves = sum(len(s.waves) for s in sectors)
    parameters = sum(2 * len(s.waves) * (s.rank + 1) for s in sectors)  # at the raised rank
    per_event = COMPLEX_BYTES * waves * rows
    amplitudes = per_event * events
    matrices = _FLOAT_BYTES * parameters**2 * (min(starts, BATCH) + _SPARE_MATRICES)
    kept = min(amplitudes, KEPT_BYTES) + min(per_event * accepted, KEPT_BYTES)
    return _PROGRAM + _COPIES * amplitudes + kept + matrices


def pool_bytes(waves: int, rows: int, events: int) -> float:
    """An upper estimate of the bytes that the selection from a pool of so many waves needs."""
    return _PROGRAM + _POOL_COPIES * COMPLEX_BYTES * waves * rows * events


def grouping_bytes(rows: int, variables: int) -> float:
    """The bytes needed to put rows of so many decay variables in the order of their events."""
    columns = variables + 3  # with the weight, the id and the event's number
    copies = 3  # as read, joined, and sorted
    return copies * _FLOAT_BYTES * columns * rows


def too_large(needed: float, available: float) -> tuple[str, str] | None:
    """The status and reason of a cell that would not fit into a worker, else None."""
    if needed <= available:
        return None
    return TOO_LARGE, (
        f"The fit needs about {needed / 1e9:.1f} GB, and a worker has {available / 1e9:.1f} GB. "
        "Use fewer --workers, more memory, or narrower bins."
    )
