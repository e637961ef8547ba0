"""A cell whose events cannot fix all of ρ at its rank gets the highest rank that they can fix.

At threshold the decay amplitudes are almost real, so the events hardly see Im ρ. A rank above 1
then has more parameters than there are numbers to measure.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from argand.arrays import Complexes
from argand.datasets.spin_density import FLAT_DIRECTION, OK
from argand.stage1_massindep.cell import CellFit, count_parameters
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.likelihood_ratio import nll_rise

_REJECTED = 1e-3  # the probability below which the events are taken to need the higher rank

# The fit at the ranks of some sectors, with one more start at a T (wave, rank).
FitAtRanks = Callable[[Sequence[Sector], Complexes], CellFit]


def with_fixable_ranks(
    sectors: Sequence[Sector], fit: CellFit, fit_again: FitAtRanks
) -> tuple[Sequence[Sector], CellFit]:
    """The sectors and their fit, with the rank lowered wherever a flat direction lies.

    They stay as they are if no lower rank mends the fit, or if that rank describes the events
    significantly worse.
    """
    lowered, own = list(sectors), fit
    while own.flat_sector is not None and lowered[own.flat_sector].rank > 1:
        flat = lowered[own.flat_sector]
        lowered[own.flat_sector] = replace(flat, rank=flat.rank - 1)
        own = fit_again(lowered, own.arrays["amplitude"])
    if own is fit or own.status != OK:
        return sectors, fit
    loss = 2 * float(nll_rise(fit.arrays, own.arrays)) / fit.arrays["weight_unit"]
    if loss <= chdtri(count_parameters(sectors) - count_parameters(lowered), _REJECTED):
        return lowered, own
    if fit.status != FLAT_DIRECTION:
        return sectors, fit
    reason = (
        f"The data do not fix all of ρ, but a lower rank is worse by {loss:.0f} in −2 ln L. "
        "Drop waves."
    )
    return sectors, replace(fit, message=reason)


def ranks_of(sectors: Sequence[Sector], amplitude: Complexes) -> list[Sector]:
    """The sectors at the ranks that a stored T (wave, rank) was fitted with."""
    used = [np.count_nonzero(amplitude[sector.waves].any(axis=0)) for sector in sectors]
    return [replace(s, rank=max(int(rank), 1)) for s, rank in zip(sectors, used, strict=True)]
