"""The waves of one cell in a refit: those that follow the model, and those that stay free.

A modelled wave counts as one wave for each node of a segment, whose Ψ is its own times the node's
share in the event. With these expanded Ψ, the intensity has the form that it has in stage 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.event_fit.mass_mesh import NODES
from argand.stage1_massindep.integrals import Sector
from argand.stage2_resfit.model import Model


@dataclass(frozen=True)
class MixedSector:
    """Waves that interfere.

    Attributes
    ----------
    modelled, free : places among the cell's waves.
    in_model : the places of the `modelled` ones among the model's waves.
    model_rank : how many of the `rank` columns of T the model fills. Free waves fill them all.
    """

    modelled: Ints
    in_model: Ints
    free: Ints
    model_rank: int
    rank: int

    @property
    def nodes(self) -> int:
        """How many of the expanded waves stand for modelled ones. They come first."""
        return NODES * len(self.modelled)

    @property
    def size(self) -> int:
        """The number of expanded waves."""
        return self.nodes + len(self.free)

    def at_nodes(self, amplitudes: Complexes) -> Complexes:
        """The model's (…, wave, node, rank) as those (…, expanded wave, rank) of this sector.

        The free waves get zeros.
        """
        own = amplitudes[..., self.in_model, :, : self.model_rank]
        leading = own.shape[:-3]
        expanded = np.zeros((*leading, self.size, self.rank), complex)
        shape = *leading, self.nodes, self.model_rank
        expanded[..., : self.nodes, : self.model_rank] = own.reshape(shape)
        return expanded


def mixed_sectors(
    names: Sequence[str], sectors: Sequence[Sector], model: Model, used: Bools
) -> list[MixedSector]:
    """Stage 1's `sectors` of the waves `names`, in a cell where the model's `used` waves hold."""
    places = {name: i for i, name in enumerate(model.waves) if used[i]}
    ranks: dict[int, int] = {}
    for waves, rank in zip(model.sectors, model.ranks, strict=True):
        ranks |= dict.fromkeys(waves.tolist(), rank)
    mixed = []
    for sector in sectors:
        follows = np.array([names[wave] in places for wave in sector.waves])
        modelled = sector.waves[follows]
        free = sector.waves[~follows]
        in_model = np.array([places[names[wave]] for wave in modelled], int)
        model_rank = ranks[in_model[0]] if len(in_model) else 0
        rank = max(model_rank, min(sector.rank, model_rank + len(free)))
        mixed.append(MixedSector(modelled, in_model, free, model_rank, rank))
    return mixed


@dataclass(frozen=True)
class Block:
    """Rows of one sample in one segment of a cell, with both counted from 0.

    Attributes
    ----------
    psi : (wave, row, event), normalised for the modelled waves.
    shares : (node, event), which interpolate from the nodes of the segment to each mass.
    rows : (event,), where the events lie in the chunk that they came from.
    """

    sample: int
    segment: int
    psi: Complexes
    shares: Floats
    weights: Floats
    rows: Ints

    def expanded(self, sectors: Sequence[MixedSector]) -> list[Complexes]:
        """The Ψ (expanded wave, row, event) of each sector."""
        shares = self.shares[:, None].astype(complex)
        parts = []
        for sector in sectors:
            part = np.empty((sector.size, *self.psi.shape[1:]), complex)
            for i, wave in enumerate(sector.modelled):
                np.multiply(shares, self.psi[wave], out=part[NODES * i : NODES * (i + 1)])
            part[sector.nodes :] = self.psi[sector.free]
            parts.append(part)
        return parts
