"""The steps of a binned analysis."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import xarray as xr

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.channels import (
    channel_inputs,
    channel_problems,
    joint_problem,
    plan_channels_fit,
)
from argand.analyses.binned.check import check_cells, component_table, model_table, wave_table
from argand.analyses.binned.events import misreadings, sample_extras
from argand.analyses.binned.freed import require_fixed_modes, require_fixed_shapes, with_steps
from argand.analyses.binned.isobars import fits_isobars, plan_isobar_fit, plan_isobars
from argand.analyses.binned.monte_carlo import require_monte_carlo
from argand.analyses.binned.reactions import make_reaction
from argand.analyses.binned.refit import refit_cells
from argand.analyses.binned.resample import resample_cells
from argand.analyses.binned.selected import GROUP, is_stored
from argand.analyses.binned.selection import run_selection
from argand.analyses.binned.settings import selection_settings, stage1_settings
from argand.analyses.binned.simulate import require_generator, run_simulation
from argand.analyses.binned.stage1 import cell_run
from argand.analyses.binned.stage2 import (
    BinnedChi2,
    make_problem,
    model_on_grid,
    plan_resonance_fit,
    stage2_degeneracy,
    stage2_input,
)
from argand.analyses.binned.toys import cell_toy_maker
from argand.analyses.binned.trees import isobar_table
from argand.analyses.binned.truth import true_model
from argand.analyses.binned.wave_sources import fits_selection
from argand.analyses.binned.widths import width_warnings
from argand.analyses.kind import AnalysisKind, EventCheck, Figures, Replicas, Stage2
from argand.analyses.toy import ToyMaker
from argand.config.binned import BinnedConfig
from argand.config.order import with_stored_samples
from argand.config.settings import Settings
from argand.datasets.result_table import Table
from argand.execution.cells import run_cells
from argand.execution.executor import Executor
from argand.execution.stored import require_same
from argand.fitting.fit import Fit
from argand.physics.trees.reaction import DecayTree
from argand.stage2_resfit.channel_curves import of_channel
from argand.stage2_resfit.channels import ChannelsFit
from argand.stage2_resfit.fit import ResonanceFit
from argand.stage2_resfit.forms import ElementForm


def _input_table(channel: str, chi2: BinnedChi2) -> Table:
    """The model of one input or channel, with the warnings about it."""
    size = f"{chi2.problem.size} points"
    table = model_table(chi2.problem.model, f"{size} in {channel}" if channel else size)
    return replace(table, notes=[f"Warning: {line}" for line in chi2.warnings])


class BinnedKind(AnalysisKind[BinnedConfig]):
    """Waves in cells of mass and t′, and a resonance model of them."""

    @property
    def _has_channels(self) -> bool:
        stage2 = self.analysis.config.stage2
        return bool(stage2 and stage2.channels)

    def _problems(self) -> dict[str, BinnedChi2]:
        """The χ² of each channel by its name, or else that of the one input under the name ""."""
        if self._has_channels:
            return channel_problems(self.analysis, channel_inputs(self.analysis))
        return {"": make_problem(self.analysis, stage2_input(self.analysis))}

    def _isobar_table(self, waves: list[str]) -> Table:
        plan = plan_isobars(self.analysis, waves)
        return component_table("Stage 2: isobars of the freed waves", plan.isobars, plan.freed)

    def validate(self) -> list[Table]:
        analysis = self.analysis
        config = analysis.config
        reaction = make_reaction(analysis)
        if not config.fits_events and fits_isobars(analysis):
            return [self._isobar_table(list(stage2_input(analysis)["wave"].values))]
        if not config.fits_events:
            return [_input_table(channel, chi2) for channel, chi2 in self._problems().items()]
        grid = make_grid(analysis)
        waves = make_wave_set(analysis, reaction)
        tables = [isobar_table(reaction.model)] if isinstance(reaction, DecayTree) else []
        fitted = with_steps(analysis, reaction, waves)
        require_fixed_modes(analysis, reaction, fitted)
        tables.append(wave_table(analysis, grid, fitted))
        if config.selection:
            make_wave_set(analysis, reaction, pool=True)
        if fits_isobars(analysis):
            tables.append(self._isobar_table(fitted.names))
        elif config.stage2:
            binned = model_on_grid(analysis)
            table = model_table(binned.model, f"{len(binned.model.waves)} waves")
            notes = [f"Warning: {line}" for line in width_warnings(config.stage2, binned)]
            tables.append(replace(table, notes=notes))
        if config.event_tables:
            sample_extras(analysis)
            require_monte_carlo(analysis)
        if config.simulate:
            require_generator(analysis, config.event_tables)
            true_model(analysis, reaction, grid, waves)
        return tables

    def degeneracies(self) -> list[str]:
        if self.analysis.config.stage2 is None or fits_isobars(self.analysis):
            return []
        if self._has_channels:
            found = ChannelsFit(joint_problem(self._problems())).degeneracy
        else:
            found = stage2_degeneracy(self.analysis)
        return [f"Stage 2: {found}"] if found else []

    def check(self, executor: Executor) -> EventCheck:
        return check_cells(self.analysis, executor)

    def simulate(self, executor: Executor, *, overwrite: bool = False) -> list[Path]:
        return run_simulation(self.analysis, executor, overwrite=overwrite)

    def select(self, executor: Executor, *, overwrite: bool = False) -> xr.Dataset:
        return run_selection(self.analysis, executor, overwrite=overwrite)

    def has_selection(self) -> bool:
        config = self.analysis.config
        if not (config.selection and config.fits_events):
            return False
        settings = selection_settings(self.analysis, may_be_gone=True)
        return is_stored(self.analysis, GROUP, settings)

    def stage1_settings(self, *, may_be_gone: bool = False) -> Settings:
        return stage1_settings(self.analysis, may_be_gone=may_be_gone)

    def stage1(
        self, executor: Executor, *, overwrite: bool = False, cells: str | None = None
    ) -> xr.Dataset:
        analysis = with_stored_samples(self.analysis)
        if fits_selection(analysis) and cells is None:
            settings = stage1_settings(analysis)
            require_same(analysis, "stage1", settings, overwrite=overwrite)  # before any work
            run_selection(analysis, executor)
        run = cell_run(analysis, executor)
        return run_cells(analysis, executor, run, overwrite=overwrite, cells=cells)

    def _plan_stage2(self, waves: xr.Dataset | None) -> Stage2:
        if fits_isobars(self.analysis):
            return plan_isobar_fit(
                self.analysis, stage2_input(self.analysis) if waves is None else waves
            )
        if not self._has_channels:
            return plan_resonance_fit(self.analysis, waves)
        if waves is not None:
            raise self.analysis.error("stage2.channels", "each has its input, so pass no waves.")
        return plan_channels_fit(self.analysis)

    def resample(self, waves: xr.Dataset, count: int, folder: Path, executor: Executor) -> Replicas:
        return resample_cells(self.analysis, waves, count, folder, executor)

    def refit(self, waves: xr.Dataset, fit: xr.Dataset, executor: Executor) -> xr.Dataset:
        require_fixed_shapes(self.analysis, waves, "a refit")
        return refit_cells(self.analysis, waves, fit, executor)

    def toy_maker(self, waves: xr.Dataset, fit: xr.Dataset | None, executor: Executor) -> ToyMaker:
        return cell_toy_maker(self.analysis, waves, fit, executor)

    def misreadings(self) -> list[str]:
        return misreadings(self.analysis)

    def fit_to_profile(self, stage: int) -> Fit:
        if fits_isobars(self.analysis):
            return self.plan_stage2().fit
        parts = self._problems()
        for chi2 in parts.values():
            if isinstance(chi2.form, ElementForm):
                message = f'Δχ² = 1 of "{chi2.name}" is no interval. Set "covariance".'
                raise self.analysis.error("stage2.chi2", message)
        if self._has_channels:
            return ChannelsFit(joint_problem(parts))
        return ResonanceFit(parts[""].problem)

    def figures(self, fit: xr.Dataset | None) -> Figures:
        from argand.plot.pages import binned_figures, titled

        if not self._has_channels:
            return binned_figures(stage2_input(self.analysis), fit)
        figures: Figures = {}
        for number, (channel, own) in enumerate(channel_inputs(self.analysis).items(), 1):
            drawn = binned_figures(own.waves, None if fit is None else of_channel(fit, channel))
            for name, draw in drawn.items():
                figures[f"channel_{number}_{name}"] = partial(titled, draw, channel)
        return figures
