"""How much memory a binned refit takes, known before any event is read."""

from collections.abc import Sequence

from argand.event_fit.cell_waves import MixedSector
from argand.event_fit.mass_mesh import NODES
from argand.stage1_massindep.memory import COMPLEX_BYTES

PROGRAM_BYTES = 400e6  # of Python and its libraries
_FLOAT_BYTES = 8
_NUMBERS_PER_EVENT = NODES + 3  # beside its Ψ: the nodes' shares, the weight, the row and the id
_MATRICES = 5  # of the size of a cell's Hessian
_COPIES = 2  # of all that: a process that sends or receives it holds it twice for a while


def cell_bytes(
    sectors: Sequence[MixedSector], rows: int, events: int, integrals: int, shared: int
) -> float:
    """The bytes that every process of a refit needs for one cell.

    Parameters
    ----------
    rows : of each event's Ψ.
    events : those that are held, which are the data and any cushion.
    integrals : the number of its segments times that of the samples.
    shared : the number of the model's parameters that the cell depends on.
    """
    waves = sum(len(s.modelled) + len(s.free) for s in sectors)
    per_event = COMPLEX_BYTES * waves * rows + _FLOAT_BYTES * _NUMBERS_PER_EVENT
    sums = COMPLEX_BYTES * integrals * sum(s.size**2 for s in sectors)
    parameters = shared + sum(2 * len(s.free) * s.rank for s in sectors)
    return _COPIES * (per_event * events + sums) + _MATRICES * _FLOAT_BYTES * parameters**2
