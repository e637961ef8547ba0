"""Checking the arguments of `argand.event_weights`."""

import numpy as np
import xarray as xr

from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.arrays import Floats
from argand.datasets.store import as_dataset
from argand.errors import DataError, suggest
from argand.physics.reaction import Extra
from argand.stage1_massindep.fit_quality import predicted_weights


def checked_event_weights(
    analysis: Binned, waves: xr.Dataset, beam: Floats, final: Floats, sample: str, extra: Extra
) -> Floats:
    """Check the arguments of `argand.event_weights`, and return the weights.

    `sample` is empty where the config has only ``[events]``.
    """
    waves = as_dataset(waves)
    reaction = make_reaction(analysis)
    beam = np.array(beam, float)  # a copy, since `reduce` may change it
    final = np.array(final, float)
    particles = len(reaction.masses)
    if beam.shape[1:] != (4,) or final.shape != (len(beam), particles, 4):
        raise DataError(f"beam needs the shape (n, 4), and final (n, {particles}, 4).")
    known = list(analysis.config.samples) or [""]
    if sample not in known:
        raise DataError(f"sample must name one of [samples]. {suggest(sample, known)}")
    given = {**extra_sources(analysis, sample), **extra}
    columns = [name for name, source in given.items() if isinstance(source, str)]
    if columns:
        name = columns[0]
        raise DataError(
            f'The reaction needs each event\'s {name}. Pass it as extra={{"{name}": …}}.'
        )
    events = reaction.reduce(beam, final, {name: np.asarray(x) for name, x in given.items()})
    drawn = [name for name, table in analysis.config.event_tables.items() if table.monte_carlo]
    return predicted_weights(reaction, waves, events, sample, stand_in=sample in drawn)
