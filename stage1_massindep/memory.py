"""How much memory the fit of a cell takes, known before it starts."""

from collections.abc import Sequence

from argand.datasets.statuses import TOO_LARGE
from argand.stage1_massindep.integrals import Sector

KEPT_BYTES = 400e6  # of one sample's decay amplitudes; more are computed again when needed
_PROGRAM = 350e6


def cell_bytes(
    sectors: Sequence[Sector], rows: int, events: int, accepted: int, starts: int
) -> float:
    """An upper estimate. Only the data must be held: Monte Carlo passes through in chunks."""
    waves = sum(len(s.waves) for s in sectors)
    raised = sum(2 * len(s.waves) * (s.rank + 1) for s in sectors)
    amplitudes = 16 * waves * rows * events
    matrices = 8 * raised**2 * (min(starts, 48) + 12)
    kept = min(amplitudes, KEPT_BYTES) + min(16 * waves * rows * accepted, KEPT_BYTES)
    return _PROGRAM + 1.5 * amplitudes + kept + matrices


def grouping_bytes(rows: int, variables: int) -> float:
    """What it takes to put rows of so many decay variables in the order of their events."""
    return 3 * 8 * (variables + 3) * rows


def too_large(needed: float, available: float) -> tuple[str, str] | None:
    """The status and reason of a cell that would not fit into a worker, else None."""
    if needed <= available:
        return None
    return TOO_LARGE, (
        f"The fit needs about {needed / 1e9:.1f} GB, and a worker has {available / 1e9:.1f} GB. "
        "Use fewer --workers, more memory, or narrower bins."
    )
