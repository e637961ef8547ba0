"""The true amplitudes of a simulation, continuous in mass and constant within a t′ bin."""

from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from argand.analyses.binned.build import WaveSet
from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.resonances import ModelSetup, make_model, model_waves
from argand.arrays import Complexes, Floats
from argand.config.binned import Truth
from argand.config.load import Analysis, dotted, read_toml, validate
from argand.config.plugins import known_shapes
from argand.datasets.cells import Grid
from argand.datasets.wave_lists import PUBLISHED
from argand.errors import ConfigError, suggest
from argand.examples.catalogue import FOLDER
from argand.physics.reaction import Reaction

TRUTHS = {
    "compass": PUBLISHED / "compass_excerpt_fit.toml",
    "eta-pi": FOLDER / "_eta_pi_truth.toml",
}
_FADE = 0.15  # GeV


def truth_path(analysis: Binned) -> Path:
    name = analysis.need(analysis.config.simulate, "simulate").truth
    return TRUTHS.get(name) or analysis.existing(
        name, "simulate.truth", f"Give a file. {suggest(name, TRUTHS)}"
    )


def read_truth(analysis: Binned) -> Truth:
    path = truth_path(analysis)
    return validate(Truth, read_toml(path), path)


def _interpolate(truth: Truth, polar: list[list[float]], grid: Grid) -> Complexes:
    """A coupling in the grid's t′ bins.

    The logarithm of its magnitude per √t′ is linear in t′. So is its phase, which beyond the
    outer bins is held.
    """
    bins, (magnitude, degrees) = np.array(truth.tprime), np.array(polar).T
    centres = bins.mean(axis=1)
    logarithm = np.log(np.maximum(magnitude, 1e-300) / np.sqrt(bins[:, 1] - bins[:, 0]))
    if len(bins) > 1:
        logarithm = make_interp_spline(centres, logarithm, k=1)(grid.tprime)
    phase = np.interp(grid.tprime, centres, np.unwrap(np.radians(degrees)))
    return np.exp(logarithm + 1j * phase) * np.sqrt(np.diff(grid.tprime_edges))


def true_model(
    analysis: Binned, reaction: Reaction, grid: Grid, waves: WaveSet
) -> tuple[ModelSetup, Floats]:
    """The truth as a model with a free coupling for each term, and its parameters on the grid."""
    truth = read_truth(analysis)
    with Analysis(truth_path(analysis), analysis.config).blame():
        if (truth.rank or 1) > 1 or not (np.diff(np.mean(truth.tprime, axis=1)) > 0).all():
            raise ConfigError("a truth has rank 1, and its tprime bins rise.")
        listed = model_waves(truth, reaction, waves.names, f"stage1.waves of {analysis.path}")
        untied = truth.model_copy(update={"branching": False})
        setup = make_model(
            untied, reaction, known_shapes(analysis), listed, grid.shape[0], grid.mass_edges[-1]
        )
        model, couplings = setup.model, []
        for term in model.terms:
            component, wave = model.components[term.component], model.waves[term.wave]
            name = component.name if component.resonant else "nonresonant"
            polar = truth.couplings.get(wave, {}).get(name, [])
            if len(polar) != len(truth.tprime) or min(pair[0] for pair in polar) < 0:
                key = dotted("couplings", wave, name)
                raise ConfigError(f"{key}: give [magnitude, degrees] for each bin of tprime.")
            couplings.append(_interpolate(truth, polar, grid))
    by_bin = np.ascontiguousarray(np.transpose(couplings)).view(float).ravel()
    return setup, np.concatenate([model.parameters.start[: model.shape_size], by_bin])


def node_masses(grid: Grid, nodes: int) -> Floats:
    """Evenly spaced in each bin, shape (bin, node)."""
    return grid.mass_edges[:-1, None] + np.outer(
        np.diff(grid.mass_edges), (np.arange(nodes) + 0.5) / nodes
    )


def true_amplitudes(
    setup: ModelSetup, x: Floats, grid: Grid, waves: WaveSet, nodes: int
) -> Complexes:
    """The factors (t′, bin, node, wave) of the unnormalised Ψ̄, at evenly spaced masses in each bin.

    The intensity, averaged over phase space, is then proportional to events per GeV. A model says
    nothing outside a wave's range, and may explode there. So the wave fades out, in the bins that
    stage 2 leaves out.
    """
    model, edges = setup.model, grid.mass_edges
    mass = node_masses(grid, nodes)
    half = np.diff(edges).max() / 2
    low, high = setup.ranges[:, 0] - half, setup.ranges[:, 1] + half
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
