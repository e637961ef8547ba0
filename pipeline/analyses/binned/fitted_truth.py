"""The true amplitudes of a binned analysis's toys: from its fits, or from ``[simulate]``."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import xarray as xr

from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.resonances import make_model, model_waves
from argand.analyses.binned.stage2 import make_problem
from argand.arrays import Floats
from argand.config.plugins import known_shapes
from argand.physics.reaction import FLAT, Reaction
from argand.simulation.cells import NODES, Toy, ToyCell
from argand.simulation.fitted_cells import (
    CellTruth,
    Modelled,
    grid_of,
    in_all_cells,
    step_edges,
    true_steps,
)
from argand.simulation.truth import node_masses
from argand.stage2_resfit.measurement import in_range


def _modelled(analysis: Binned, waves: xr.Dataset, values: Mapping[str, float]) -> Modelled:
    """The resonance model with these `values`, in the cells that stage 2 fits."""
    config = analysis.need(analysis.config.stage2, "stage2")
    reaction = make_reaction(analysis)
    chi2 = make_problem(analysis, waves)
    model, bins = chi2.problem.model, chi2.waves
    names, ranges = model_waves(config, reaction, list(waves["wave"].values), "stage1.waves")
    low, high = bins["mass_low"].values, bins["mass_high"].values
    shapes = known_shapes(analysis)
    binned = make_model(config, reaction, shapes, (names, ranges), model.tprime_bins, high.max())
    used = in_range(bins, names, ranges)
    step_low, step_high = step_edges(low, high)
    steps = xr.Dataset(
        {"mass_low": ("step", step_low), "mass_high": ("step", step_high)},
        {"tprime": bins["tprime"].values},
    )
    x = model.parameters.vector(values)
    with np.errstate(all="ignore"):  # a bin may begin below threshold
        points = binned.bin_points(steps, np.repeat(used, NODES, axis=1), 1)
        in_steps = model.amplitudes(x, model.line_shapes(x, points), points)
    return in_all_cells(waves, bins, names, in_steps, used)


def _mean_squares(reaction: Reaction, waves: xr.Dataset, wanted: Iterable[str]) -> Floats:
    """The mean |Ψ|² (bin, node, wave) over phase space; 1 for all waves but the `wanted` ones."""
    grid = grid_of(waves)
    mass = node_masses(grid, NODES)
    names = waves["wave"].values.tolist()
    squares = np.ones((*mass.shape, len(names)))
    wanted = [name for name in wanted if name != FLAT]
    channels = reaction.channels(wanted, grid.mass_edges[-1]) if wanted else []
    for name, channel in zip(wanted, channels, strict=True):
        with np.errstate(all="ignore"):
            squares[..., names.index(name)] = np.nan_to_num(reaction.mean_square(mass, channel))
    return squares


def fitted_truth(
    analysis: Binned, waves: xr.Dataset, values: Mapping[str, float], *, exact: bool = False
) -> CellTruth:
    """The truth of stage 1, with the resonance model at its `values` if there are any.

    Each Ψ is normalised as in stage 1, by the generated events. Toys from fresh phase space need
    the `exact` normalisation. A modelled wave's also follows the mass within a bin.
    """
    reaction = make_reaction(analysis)
    names = waves["wave"].values
    modelled = _modelled(analysis, waves, values) if values else None
    used = modelled.used if modelled else np.zeros(waves["active"].shape, bool)
    squares = _mean_squares(reaction, waves, names if exact else names[used.any(axis=(0, 1))])
    means = squares.mean(axis=1)
    normalisation = np.nan_to_num(waves["normalisation"].values)
    if exact:
        normalisation = np.where(names == FLAT, normalisation, means)
    slopes = np.where(used[:, :, None], squares / np.where(means > 0, means, 1)[:, None], 1)
    return CellTruth(
        grid_of(waves),
        names.tolist(),
        waves["sector"].values.tolist(),
        true_steps(waves, modelled),
        normalisation[:, :, None] * slopes,
    )


def simulated_cells(toy: Toy, cells: Sequence[ToyCell], waves: xr.Dataset) -> CellTruth:
    """The truth of a simulation with these `cells`, in those of its waves that stage 1 fits."""
    names = waves["wave"].values.tolist()
    simulated = [name for name in names if name in toy.waves]
    squares = _mean_squares(toy.reaction, waves, simulated)
    ranks = [toy.waves[:column].count(name) for column, name in enumerate(toy.waves)]
    factors = np.zeros((len(cells), NODES, len(names), max(ranks) + 1), complex)
    for cell in cells:
        for column, (name, rank) in enumerate(zip(toy.waves, ranks, strict=True)):
            if name in names:
                factors[cell.number, :, names.index(name), rank] = cell.amplitudes[:, column]
        if FLAT in names:
            flat = factors[cell.number, :, names.index(FLAT), 0]
            flat[:] = np.sqrt(np.abs(flat) ** 2 + cell.flat)
        factors[cell.number] *= np.sqrt(cell.rate)
    factors = factors.reshape(*toy.grid.shape, *factors.shape[1:])
    amplitudes = factors * np.sqrt(squares)[..., None]
    sectors = waves["sector"].values.tolist()
    return CellTruth(
        toy.grid, names, sectors, amplitudes, np.broadcast_to(squares, factors.shape[:-1])
    )
