"""From the truth of a binned simulation, a file or a store, to its model and parameters."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from argand.analyses.binned.fitted_truth import fitted_truth
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.resonances import make_model, model_waves
from argand.analyses.known_starts import values_by_name
from argand.analyses.stored_truth import KEY, StoredFits, stored_fits, truth_store
from argand.arrays import Floats
from argand.config.binned import Truth
from argand.config.load import Analysis, dotted, from_content, read_toml, validate
from argand.config.plugins import known_shapes
from argand.config.settings import Settings, settings_of
from argand.datasets.grid import Grid
from argand.datasets.roles import roles_of
from argand.datasets.wave_lists import PUBLISHED
from argand.errors import ConfigError, suggest
from argand.examples.catalogue import FOLDER
from argand.execution.stored import open_stage1
from argand.physics.reaction import Reaction
from argand.physics.trees.reaction import IsobarReaction
from argand.simulation.fitted_cells import CellTruth
from argand.simulation.true_parameters import true_parameters
from argand.simulation.truth import interpolate_coupling
from argand.stage1_massindep.wave_set import WaveSet
from argand.stage2_resfit.binned_model import BinnedModel

TRUTHS = {
    "compass": PUBLISHED / "compass_excerpt_fit.toml",
    "compass-freed": FOLDER / "_compass_freed_truth.toml",
    "eta-pi": FOLDER / "_eta_pi_truth.toml",
    "k-pi-pi": FOLDER / "_k_pi_pi_truth.toml",
    "omega-pi": FOLDER / "_omega_pi_truth.toml",
}


def truth_path(analysis: Binned) -> Path:
    """The file that ``simulate.truth`` names: a built-in one, or the user's."""
    name = analysis.need(analysis.config.simulate, "simulate").truth
    return TRUTHS.get(name) or analysis.existing(
        name, "simulate.truth", f"Give a file or a store. {suggest(name, TRUTHS)}"
    )


def read_truth(analysis: Binned) -> Truth:
    """The content of the truth file, checked."""
    path = truth_path(analysis)
    return validate(Truth, read_toml(path), path)


class TruthSummary(NamedTuple):
    """What identifies a truth, the waves that it has, and its resonances' and isobars' values."""

    settings: Settings
    waves: list[str]
    values: dict[str, float]


def _stored_values(fits: StoredFits) -> dict[str, float]:
    """The parameters of the resonance model of some stored fits; none if they have no stage 2."""
    return {} if fits.fit is None else values_by_name(fits.fit) | fits.refit


def describe_truth(analysis: Binned) -> TruthSummary:
    """The summary of the truth file, or of the fits in the store that ``simulate.truth`` names."""
    values = {}
    store = truth_store(analysis)
    if store:
        fits = stored_fits(analysis, store)
        if fits.fit is not None:
            stored = _stored_values(fits)
            shapes = fits.fit["parameter"].values[roles_of(fits.fit) != "wave_coupling"]
            values = {str(name): stored[name] for name in shapes}
        return TruthSummary({"store": fits.key}, [], values)
    truth = read_truth(analysis)
    reaction = make_reaction(analysis)
    if isinstance(reaction, IsobarReaction):
        for isobar in reaction.model.isobars:
            constants = isobar.shape.constants if isobar.shape else ()
            values |= {f"{isobar.name}.{key}": value for key, value in constants}
    for name, resonance in truth.resonances.items():
        for key, number in resonance.numbers.items():
            values[f"{name}.{key}"] = number.start
    return TruthSummary(settings_of(truth), list(truth.couplings), values)


def stored_cells(analysis: Binned, store: Path) -> CellTruth:
    """The truth that the fits in another analysis's `store` give, in that one's own cells."""
    fits = stored_fits(analysis, store)
    if "raw_amplitude" in open_stage1(analysis, store):  # which refuses another reaction
        raise analysis.error(KEY, f"{store} has freed waves, which cannot be simulated.")
    fitted = from_content(fits.model_content(analysis, ["reaction"]), analysis.path)
    with analysis.blame(KEY):
        return fitted_truth(fitted, fits.waves, _stored_values(fits), exact=True)


def true_model(
    analysis: Binned, reaction: Reaction, grid: Grid, waves: WaveSet
) -> tuple[BinnedModel, Floats] | CellTruth:
    """The truth as a model with a free coupling for each term, and its parameters on the grid.

    That of a store is a table of amplitudes, since it may have waves with no model.
    """
    store = truth_store(analysis)
    if store:
        if analysis.need(analysis.config.simulate, "simulate").other_waves:
            raise analysis.error("simulate.other_waves", "a stored fit has its own. Remove it.")
        return stored_cells(analysis, store)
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
