"""All that stage 1 and the selection of a binned analysis depend on."""

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.events import describe_samples
from argand.analyses.binned.monte_carlo import phase_space_of
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.selected import stored_selection
from argand.analyses.binned.wave_sources import fits_selection
from argand.analyses.stage1_starts import start_settings
from argand.config.order import with_stored_samples
from argand.config.plugins import plugin_settings
from argand.config.settings import Settings, settings_of
from argand.datasets.files import digest
from argand.stage1_massindep.wave_set import WaveSet


def _of_cells(analysis: Binned, stage1: Settings, waves: WaveSet, *, may_be_gone: bool) -> Settings:
    """The settings of any fit of these waves in the cells, with these further keys of `stage1`."""
    config = with_stored_samples(analysis).config
    grid = make_grid(analysis)
    stage1 = stage1 | {
        "mass": grid.mass_edges.tolist(),
        "tprime": grid.tprime_edges.tolist(),
        "waves": waves.names,
        "thresholds": list(waves.thresholds.values()),
        "rank": waves.ranks,
    }
    settings = {"reaction": settings_of(config.reaction), "stage1": stage1, "seed": config.seed}
    settings["luminosities"] = [sample.luminosity for sample in config.samples.values()]
    phase_space = phase_space_of(analysis)
    if phase_space.samples:
        settings["phase_space"] = {
            "samples": sorted(phase_space.samples),
            "factor": phase_space.factor,
        }
    settings |= plugin_settings(analysis, shapes=False)
    return settings | {"events": describe_samples(analysis, may_be_gone=may_be_gone)}


def _of_selection(analysis: Binned, pool: WaveSet) -> Settings:
    """What ``[selection]`` adds. A selection from elsewhere counts by its content."""
    config = analysis.need(analysis.config.selection, "selection")
    if config.input:
        selection = stored_selection(analysis)
        chosen = [selection[name].values.tolist() for name in ("wave", "selected")]
        return {"selection": {"input": digest(chosen), "kept": list(pool.kept)}}
    return {"selection": {"false_waves": config.false_waves, "kept": list(pool.kept)}}


def stage1_settings(analysis: Binned, *, may_be_gone: bool = False) -> Settings:
    """All that a stage-1 result depends on. With selected waves, it lists the pool."""
    waves = make_wave_set(analysis, make_reaction(analysis))
    own = settings_of(analysis.config.stage1, exclude={"phase_space_factor", "start_from"})
    settings = _of_cells(analysis, own, waves, may_be_gone=may_be_gone)
    if waves.freed:
        settings["stage1"]["freed"] = waves.freed
    if fits_selection(analysis):
        settings |= _of_selection(analysis, waves)
    return settings | start_settings(analysis, may_be_gone=may_be_gone)


def selection_settings(analysis: Binned, *, may_be_gone: bool = False) -> Settings:
    """All that a selection depends on."""
    pool = make_wave_set(analysis, make_reaction(analysis), pool=True)
    own = settings_of(analysis.config.stage1, include={"monte_carlo_errors"})
    return _of_cells(analysis, own, pool, may_be_gone=may_be_gone) | _of_selection(analysis, pool)
