"""A resonance model of a binned reaction, and the points of its bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from argand.arrays import Bools, Floats
from argand.physics.lineshapes.channel import Channel
from argand.physics.reaction import Reaction
from argand.stage2_resfit.model import Model, Points

_UNIT_WIDTH = 0.02  # GeV: couplings give the events in a bin of this width


@dataclass(frozen=True)
class BinnedModel:
    """A model, with each wave's channel and mass range (wave, 2), and its production's keys."""

    model: Model
    channels: Sequence[Channel]
    ranges: Floats
    reaction: Reaction
    production: Mapping[str, float]

    def points(self, tprime: Floats, mass: Floats, weights: Floats) -> Points:
        """The points at masses (bin, node), with weights (t′, bin, wave, node) or one for all."""
        spaces = np.stack([channel.phase_space(mass) for channel in self.channels], axis=1)  # type: ignore[misc]
        production = self.reaction.production(mass, tprime[:, None, None], **self.production)
        return Points(tprime, mass, production[:, :, None] * np.sqrt(spaces * weights))

    def bin_points(self, bins: xr.Dataset, used: Bools, nodes: int) -> Points:
        """The Gauss-Legendre `nodes` of each of the `bins`, for the waves `used` (t′, bin, wave).

        A cell counts events, so a wider bin holds more of them. A table's points have no width.
        """
        low, high = bins["mass_low"].values, bins["mass_high"].values
        places, weights = np.polynomial.legendre.leggauss(nodes)
        mass = (low + high)[:, None] / 2 + np.outer(high - low, places / 2)
        widths = np.where(high > low, high - low, _UNIT_WIDTH)[:, None, None] / _UNIT_WIDTH
        return self.points(bins["tprime"].values, mass, used[..., None] * widths * weights / 2)
