"""The true amplitudes of a simulation, continuous in mass and constant within a t′ bin."""

import numpy as np
from scipy.interpolate import make_interp_spline

from argand.arrays import Complexes, Floats
from argand.datasets.grid import Grid
from argand.stage1_massindep.wave_set import WaveSet
from argand.stage2_resfit.binned_model import BinnedModel

_FADE = 0.15  # GeV: the sigma of the Gaussian with which a wave fades out beyond its range
_TINY = 1e-300  # stands in for a magnitude of zero, whose logarithm is needed


def interpolate_coupling(bins: Floats, polar: Floats, grid: Grid) -> Complexes:
    """A coupling in the grid's t′ bins, from [magnitude, degrees] in the truth's `bins` (t′, 2).

    The logarithm of its magnitude per √t′ is linear in t′. So is its phase, which beyond the
    outer bins is held.
    """
    magnitude, degrees = polar.T
    centres = bins.mean(axis=1)
    logarithm = np.log(np.maximum(magnitude, _TINY) / np.sqrt(bins[:, 1] - bins[:, 0]))
    if len(bins) > 1:
        logarithm = make_interp_spline(centres, logarithm, k=1)(grid.tprime)
    phase = np.interp(grid.tprime, centres, np.unwrap(np.radians(degrees)))
    return np.exp(logarithm + 1j * phase) * np.sqrt(np.diff(grid.tprime_edges))


def node_masses(grid: Grid, nodes: int) -> Floats:
    """Masses in GeV that are evenly spaced in each bin, shape (bin, node)."""
    places = (np.arange(nodes) + 0.5) / nodes
    return grid.mass_edges[:-1, None] + np.outer(np.diff(grid.mass_edges), places)


def true_amplitudes(
    setup: BinnedModel, x: Floats, grid: Grid, waves: WaveSet, nodes: int
) -> Complexes:
    """The factors (t′, bin, node, wave) of the unnormalised Ψ̄, at evenly spaced masses in each bin.

    The intensity, averaged over phase space, is then proportional to events per GeV. A model says
    nothing outside a wave's range, and may explode there. So the wave fades out, in the bins that
    stage 2 leaves out.
    """
    model = setup.model
    mass = node_masses(grid, nodes)
    half_bin = np.diff(grid.mass_edges).max() / 2
    low = setup.ranges[:, 0] - half_bin
    high = setup.ranges[:, 1] + half_bin
    out = np.empty((*grid.shape, nodes, len(model.waves)), complex)
    for w, channel in enumerate(setup.channels):
        held = np.clip(mass, low[w], high[w])
        points = setup.points(grid.tprime, held, np.ones(1))
        with np.errstate(all="ignore"):
            amplitude = model.amplitudes(x, model.line_shapes(x, points), points)[:, :, w]
        space = np.nan_to_num(channel.phase_space_ratio(mass, held))
        fade = np.exp(-(((mass - held) / _FADE) ** 2) / 2) * np.sqrt(np.minimum(space, 1))
        out[..., w] = amplitude * fade / np.sqrt(setup.reaction.mean_square(mass, channel))
    on = waves.active(grid.mass)[:, [waves.names.index(name) for name in model.waves]]
    return out * on[:, None]
