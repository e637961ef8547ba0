"""The steps of a Dalitz analysis."""

from functools import partial
from pathlib import Path

import xarray as xr

from argand.analyses.dalitz.build import coherence_request, make_model, require_reference
from argand.analyses.dalitz.check import amplitude_table, components_table, event_tables
from argand.analyses.dalitz.cp import without_blinding
from argand.analyses.dalitz.detector import validate_samples
from argand.analyses.dalitz.refit import refit_plot
from argand.analyses.dalitz.resample import resample_plot
from argand.analyses.dalitz.samples import misreadings, read_samples
from argand.analyses.dalitz.simulate import run_simulation, true_analysis
from argand.analyses.dalitz.stage1 import (
    amplitude_model_degeneracy,
    fitted_likelihood,
    make_fit,
    stage1_settings,
    stored_plot_fit,
)
from argand.analyses.dalitz.stage2 import make_problem, model_at_knots, plan_wave_fit, stage2_input
from argand.analyses.dalitz.toys import plot_toy_maker
from argand.analyses.kind import AnalysisKind, EventCheck, Figures, Replicas, Stage2
from argand.analyses.toy import ToyMaker
from argand.config.dalitz import DalitzConfig
from argand.config.settings import Settings
from argand.datasets.result_table import Table
from argand.execution.executor import Executor
from argand.fitting.fit import Fit
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.redundancy import share_degeneracy
from argand.stage1_massindep.dalitz.results import prediction
from argand.stage2_resfit.redundancy import model_degeneracy


class DalitzEventsKind(AnalysisKind[DalitzConfig]):
    """The steps that do not depend on whether a Dalitz plot is fitted whole or in bins."""

    def simulate(self, executor: Executor, *, overwrite: bool = False) -> list[Path]:
        return run_simulation(self.analysis, overwrite=overwrite)

    def stage1_settings(self, *, may_be_gone: bool = False) -> Settings:
        return stage1_settings(self.analysis, may_be_gone=may_be_gone)

    def refit(self, waves: xr.Dataset, fit: xr.Dataset, executor: Executor) -> xr.Dataset:
        raise self.analysis.error(
            "stage1.bins",
            "mass bins have no refit. To fit these resonances to the events, list them as "
            "[components], and remove this table.",
        )

    def toy_maker(self, waves: xr.Dataset, fit: xr.Dataset | None, executor: Executor) -> ToyMaker:
        return plot_toy_maker(self.analysis, waves, fit)

    def misreadings(self) -> list[str]:
        return misreadings(self.analysis)

    def predict(self) -> xr.Dataset:
        model, start = make_model(without_blinding(self.analysis))
        return prediction(model, coherence_request(self.analysis), start)


class DalitzKind(DalitzEventsKind):
    """One fit of a whole plot, with isobars and binned waves, and a model of one such wave."""

    def validate(self) -> list[Table]:
        analysis = self.analysis
        config = analysis.config
        if not config.fits_events:
            problem = make_problem(analysis, stage2_input(analysis)).problem
            return [components_table(problem.model.components)]
        amplitude, _ = make_model(analysis)
        require_reference(analysis, amplitude)
        validate_samples(analysis)
        coherence_request(analysis)
        if config.simulate:
            make_model(true_analysis(analysis))
        tables = [amplitude_table(amplitude)]
        if config.stage2:
            model, _ = model_at_knots(analysis, amplitude)
            tables.append(components_table(model.components))
        return tables

    def degeneracies(self) -> list[str]:
        analysis = self.analysis
        by_stage = {}
        if analysis.config.fits_events:
            by_stage[1] = amplitude_model_degeneracy(analysis)
            if analysis.config.stage2:
                amplitude, _ = make_model(analysis)
                by_stage[2] = model_degeneracy(*model_at_knots(analysis, amplitude))
        else:
            problem = make_problem(analysis, stage2_input(analysis)).problem
            by_stage[2] = model_degeneracy(problem.model, problem.centres)
        return [f"Stage {stage}: {found}" for stage, found in by_stage.items() if found]

    def check(self, executor: Executor) -> EventCheck:
        samples, events = read_samples(self.analysis)
        amplitude, _ = make_model(self.analysis)
        degeneracy = share_degeneracy(DalitzLikelihood(amplitude, samples, rough=True))
        return EventCheck(event_tables(samples, events), [degeneracy] if degeneracy else [])

    def stage1(
        self, executor: Executor, *, overwrite: bool = False, cells: str | None = None
    ) -> xr.Dataset:
        if cells is not None:
            raise self.analysis.error(
                "reaction.type", "a Dalitz plot is one fit. Leave out --cells."
            )
        return stored_plot_fit(self.analysis, executor, overwrite=overwrite)

    def _plan_stage2(self, waves: xr.Dataset | None) -> Stage2:
        return plan_wave_fit(self.analysis, waves)

    def resample(self, waves: xr.Dataset, count: int, folder: Path, executor: Executor) -> Replicas:
        return resample_plot(self.analysis, waves, count, folder, executor)

    @property
    def refits_by_default(self) -> bool:
        return True

    def refit(self, waves: xr.Dataset, fit: xr.Dataset, executor: Executor) -> xr.Dataset:
        return refit_plot(self.analysis, waves, fit, executor)

    def fit_to_profile(self, stage: int) -> Fit:
        if stage == 2:
            return super().fit_to_profile(stage)
        analysis = self.analysis
        likelihood = fitted_likelihood(analysis, stage2_input(analysis))
        if likelihood.is_weighted:
            raise analysis.error(
                "events", 'with weights, Δ ln L gives no interval. Use "argand bootstrap".'
            )
        return make_fit(analysis, likelihood)

    def figures(self, fit: xr.Dataset | None) -> Figures:
        from argand.plot.dalitz import binned_wave, dalitz_plot
        from argand.plot.dalitz_projections import charges, peaks, projections

        waves = stage2_input(self.analysis).load()
        by_suffix = {}  # a table as input has no plot
        if "dalitz_data" in waves and "sample" in waves.dims:
            by_suffix = {f"_{k + 1}": waves.isel(sample=k) for k in range(waves.sizes["sample"])}
        elif "dalitz_data" in waves:
            by_suffix = {"": waves}
        figures: Figures = {}
        for suffix, sample in by_suffix.items():
            figures[f"projections{suffix}"] = partial(projections, sample)
            if "peak_data" in sample:
                figures[f"peaks{suffix}"] = partial(peaks, sample)
            if "charge_data" in sample:
                figures[f"charges{suffix}"] = partial(charges, sample)
            figures[f"dalitz_plot{suffix}"] = partial(dalitz_plot, sample)
        for i, name in enumerate(dict.fromkeys(waves["knot_wave"].values)):
            model = fit if fit is not None and fit["wave"] == name else None
            figures[f"wave_{i + 1}"] = partial(binned_wave, waves, str(name), fit=model)
        return figures
