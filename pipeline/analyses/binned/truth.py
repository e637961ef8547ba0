"""From the truth file of a binned simulation to its model and parameters."""

from pathlib import Path

import numpy as np

from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.resonances import make_model, model_waves
from argand.arrays import Floats
from argand.config.binned import Truth
from argand.config.load import Analysis, dotted, read_toml, validate
from argand.config.plugins import known_shapes
from argand.datasets.cells import Grid
from argand.datasets.wave_lists import PUBLISHED
from argand.errors import ConfigError, suggest
from argand.examples.catalogue import FOLDER
from argand.physics.reaction import Reaction
from argand.simulation.true_parameters import true_parameters
from argand.simulation.truth import interpolate_coupling
from argand.stage1_massindep.wave_set import WaveSet
from argand.stage2_resfit.binned_model import BinnedModel

TRUTHS = {
    "compass": PUBLISHED / "compass_excerpt_fit.toml",
    "eta-pi": FOLDER / "_eta_pi_truth.toml",
}


def truth_path(analysis: Binned) -> Path:
    """The file that ``simulate.truth`` names: a built-in one, or the user's."""
    name = analysis.need(analysis.config.simulate, "simulate").truth
    return TRUTHS.get(name) or analysis.existing(
        name, "simulate.truth", f"Give a file. {suggest(name, TRUTHS)}"
    )


def read_truth(analysis: Binned) -> Truth:
    """The content of the truth file, checked."""
    path = truth_path(analysis)
    return validate(Truth, read_toml(path), path)


def true_model(
    analysis: Binned, reaction: Reaction, grid: Grid, waves: WaveSet
) -> tuple[BinnedModel, Floats]:
    """The truth as a model with a free coupling for each term, and its parameters on the grid."""
    truth = read_truth(analysis)
    with Analysis(truth_path(analysis), analysis.config).blame():
        centres = np.mean(truth.tprime, axis=1)
        if (truth.rank or 1) > 1 or not (np.diff(centres) > 0).all():
            raise ConfigError("a truth has rank 1, and its tprime bins rise.")
        listed = model_waves(truth, reaction, waves.names, f"stage1.waves of {analysis.path}")
        untied = truth.model_copy(update={"branching": False})
        setup = make_model(
            untied, reaction, known_shapes(analysis), listed, grid.shape[0], grid.mass_edges[-1]
        )
        model = setup.model
        couplings = []
        for term in model.terms:
            component = model.components[term.component]
            wave = model.waves[term.wave]
            name = component.name if component.resonant else "nonresonant"
            polar = truth.couplings.get(wave, {}).get(name, [])
            if len(polar) != len(truth.tprime) or min(pair[0] for pair in polar) < 0:
                key = dotted("couplings", wave, name)
                raise ConfigError(f"{key}: give [magnitude, degrees] for each bin of tprime.")
            couplings.append(interpolate_coupling(np.array(truth.tprime), np.array(polar), grid))
    return setup, true_parameters(model, couplings)
