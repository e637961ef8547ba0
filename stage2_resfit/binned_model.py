"""A resonance model of a binned reaction, and the points of its bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from argand.arrays import Bools, Floats
from argand.physics.lineshapes.channel import Channel
from argand.physics.reaction import Reaction
from argand.stage2_resfit.model import Model, Points

UNIT_WIDTH = 0.02  # GeV: couplings give the events in a bin of this width


@dataclass(frozen=True)
class BinnedModel:
    """A resonance model, with what it needs to know of the reaction.

    Attributes
    ----------
    channels : the decay channel of each wave, which gives its phase space.
    ranges : (wave, 2), the lowest and highest fitted mass of each wave, in GeV.
    production : the keyword arguments of the reaction's production factor.
    """

    model: Model
    channels: Sequence[Channel]
    ranges: Floats
    reaction: Reaction
    production: Mapping[str, float]

    def points(self, tprime: Floats, mass: Floats, weights: Floats) -> Points:
        """The points at `tprime` (t′,) in GeV² and `mass` (bin, node) in GeV.

        The nodes' `weights` have the shape (t′, bin, wave, node), or one that broadcasts to it.
        """
        spaces = np.stack([channel.phase_space(mass) for channel in self.channels], axis=1)  # type: ignore[misc]
        production = self.reaction.production(mass, tprime[:, None, None], **self.production)
        return Points(tprime, mass, production[:, :, None] * np.sqrt(spaces * weights))

    def bin_points(self, bins: xr.Dataset, used: Bools, nodes: int) -> Points:
        """The Gauss-Legendre `nodes` of each of the `bins`, for the waves `used` (t′, bin, wave).

        A cell counts events, so a wider bin holds more of them. A table's points have no width.
        """
        low, high = bins["mass_low"].values, bins["mass_high"].values
        places, weights = np.polynomial.legendre.leggauss(nodes)
        centres = (low + high) / 2
        mass = centres[:, None] + np.outer(high - low, places / 2)
        widths = np.where(high > low, high - low, UNIT_WIDTH)[:, None, None] / UNIT_WIDTH
        return self.points(bins["tprime"].values, mass, used[..., None] * widths * weights / 2)
