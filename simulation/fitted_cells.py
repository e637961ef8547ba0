"""The truth of toys in cells: the waves of a stage 1, with a resonance model in place of some."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.datasets.grid import Grid
from argand.datasets.statuses import usable_statuses
from argand.fitting.propagation import alignment
from argand.simulation.cells import NODES
from argand.simulation.truth import node_masses
from argand.stage1_massindep.integrals import sector_members
from argand.stage1_massindep.known_cells import containing_bins


def grid_of(waves: xr.Dataset) -> Grid:
    """The cells of a stored stage 1."""
    tprime = np.append(waves["tprime_low"].values, waves["tprime_high"].values[-1])
    return Grid(tprime, np.append(waves["mass_low"].values, waves["mass_high"].values[-1]))


def step_edges(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The lower and upper masses (bin × node,) of the equal steps across bins with these edges."""
    edges = np.linspace(low, high, NODES + 1, axis=1)
    return edges[:, :-1].ravel(), edges[:, 1:].ravel()


def usable_cells(waves: xr.Dataset) -> Bools:
    """Whether each cell (t′, bin) of a stage 1 has amplitudes to simulate from."""
    return np.isin(waves["status"].values, usable_statuses(waves))


class Modelled(NamedTuple):
    """A model's T (t′, bin, node, wave, rank), and where (t′, bin, wave) it is `used`.

    Both run over all cells and waves of stage 1. The mean of T T† over the nodes is a cell's ρ.
    """

    amplitudes: Complexes
    used: Bools


def in_all_cells(
    waves: xr.Dataset, bins: xr.Dataset, names: list[str], in_steps: Complexes, used: Bools
) -> Modelled:
    """A model of the waves `names` in some `bins` of stage 1, placed among all cells and waves.

    `in_steps` (t′, bin × node, wave, rank) is T of the events in each step of `step_edges`.
    """
    rows = np.searchsorted(waves["tprime"].values, bins["tprime"].values)
    columns = np.searchsorted(waves["mass"].values, bins["mass"].values)
    places = [waves["wave"].values.tolist().index(name) for name in names]
    own = np.nan_to_num(in_steps).reshape(len(rows), len(columns), NODES, len(names), -1)
    amplitudes = np.zeros(
        (*waves["status"].shape, NODES, waves.sizes["wave"], own.shape[-1]), complex
    )
    amplitudes[np.ix_(rows, columns, np.arange(NODES), places)] = own * np.sqrt(NODES)
    everywhere = np.zeros(waves["active"].shape, bool)
    everywhere[np.ix_(rows, columns, places)] = used
    return Modelled(amplitudes, everywhere)


def _at_rank(amplitudes: Complexes, rank: int) -> Complexes:
    """The amplitudes, padded with zeros along their last axis."""
    widths = [(0, 0)] * (amplitudes.ndim - 1) + [(0, rank - amplitudes.shape[-1])]
    return np.pad(amplitudes, widths)


def _nearest_solution(
    solutions: Complexes, model: Complexes, used: Bools, sectors: list[Ints]
) -> Complexes:
    """That one of a cell's `solutions` (solution, wave, rank) which lies nearest to the `model`.

    Stage 1 measures no sector's phase, so each is turned to that of the model's `used` waves.
    """
    turned = solutions[np.isfinite(solutions).all(axis=(1, 2))]
    for sector in sectors:
        shared = sector[used[sector]]
        if len(shared):
            turned[:, sector] = turned[:, sector] @ alignment(turned[:, shared], model[shared])
    distances = np.linalg.norm(turned[:, used] - model[used], axis=(1, 2))
    return turned[distances.argmin()]


def true_steps(waves: xr.Dataset, modelled: Modelled | None) -> Complexes:
    """T (t′, bin, node, wave, rank): the model where it is used, and else that of stage 1.

    A cell whose fit failed is empty.
    """
    good = usable_cells(waves)
    fitted = np.where(good[..., None, None], waves["amplitude"].values, 0)
    if modelled is None:
        return np.repeat(fitted[:, :, None], NODES, axis=2)
    rank = max(fitted.shape[-1], modelled.amplitudes.shape[-1])
    model = _at_rank(modelled.amplitudes, rank)
    solutions = fitted[:, :, None]
    if "solution_amplitude" in waves:
        solutions = waves["solution_amplitude"].values
    sectors = list(sector_members(waves["sector"].values).values())
    steps = np.zeros_like(model)
    for t, m in np.argwhere(good):
        used = modelled.used[t, m]
        own = _at_rank(solutions[t, m], rank)
        nearest = _nearest_solution(own, model[t, m].mean(axis=0), used, sectors)
        steps[t, m] = np.where(used[:, None], model[t, m], nearest)
    return steps


@dataclass(frozen=True)
class CellTruth:
    """The true amplitudes of all cells, in steps of mass across each bin.

    Attributes
    ----------
    waves, sectors : the name and the sector of each wave.
    amplitudes : T (t′, bin, node, wave, rank) of the normalised Ψ, so ρ counts corrected events.
    squares : the mean |Ψ|² over phase space (t′, bin, node, wave) that normalises them.
    """

    grid: Grid
    waves: list[str]
    sectors: list[str]
    amplitudes: Complexes
    squares: Floats

    @property
    def factors(self) -> Complexes:
        """The factors (t′, bin, node, wave, rank) of the unnormalised Ψ."""
        roots = np.sqrt(np.where(self.squares > 0, self.squares, np.inf))
        return self.amplitudes / roots[..., None]

    def columns(self) -> tuple[list[str], list[Ints], Complexes]:
        """The waves, the sectors and the factors (t′, bin, node, column) as a `Toy` takes them."""
        rank = self.amplitudes.shape[-1]
        names = [wave for wave in self.waves for _ in range(rank)]
        labels = np.array([f"{sector} {r}" for sector in self.sectors for r in range(rank)])
        factors = self.factors.reshape(*self.grid.shape, NODES, -1)
        return names, list(sector_members(labels).values()), factors


def mean_density(amplitudes: Complexes) -> Complexes:
    """The mean T T† (t′, bin, wave, wave) over the nodes of T (t′, bin, node, wave, rank)."""
    by_wave = np.moveaxis(amplitudes, 3, 2)
    by_wave = by_wave.reshape(*by_wave.shape[:3], -1)
    return by_wave @ by_wave.conj().mT / amplitudes.shape[2]


def on_grid(factors: Complexes, source: Grid, target: Grid) -> Complexes:
    """The `factors` (t′, bin, node, column) of the `source` grid, in the steps of the `target`.

    Each step takes the stored one that holds its centre, and is empty if there is none. An
    intensity counts the events of a cell, so it follows the cell's widths.
    """
    low, high = step_edges(source.mass_edges[:-1], source.mass_edges[1:])
    steps = containing_bins(low, high, node_masses(target, NODES))
    rows = containing_bins(source.tprime_edges[:-1], source.tprime_edges[1:], target.tprime)
    if source.shape[0] == target.shape[0] == 1:  # either may have no limits
        rows[:] = 0
    mass_ratio = np.diff(target.mass_edges)[:, None] / (NODES * (high - low)[steps])
    tprime_ratio = np.diff(target.tprime_edges) / np.diff(source.tprime_edges)[rows]
    ratios = np.multiply.outer(tprime_ratio * (rows >= 0), mass_ratio * (steps >= 0))
    by_step = factors.reshape(source.shape[0], -1, factors.shape[-1])
    return by_step[rows][:, steps] * np.sqrt(ratios)[..., None]
