"""The steps of a FAT analysis: predicting branching fractions, and refitting to measured ones."""

from functools import partial

import numpy as np
import xarray as xr

from argand.analyses.check_tables import describe_parameters
from argand.analyses.fat.measurements import read_measured, too_few_points
from argand.analyses.fat.modes import predictions
from argand.analyses.fat.parameters import conventions, make_parameters
from argand.analyses.kind import AnalysisKind, Stage2
from argand.config.fat import CHI_T_UNVERIFIED, FatConfig
from argand.config.settings import settings_of
from argand.datasets.files import digest
from argand.datasets.result_table import Table
from argand.datasets.statuses import unverified
from argand.execution.executor import Executor
from argand.execution.stored import log
from argand.fitting.starts import Starts
from argand.stage2_resfit.branching_fractions import branching_fractions

_FITTED = {"reaction", "mesons", "form_factors", "parameters", "modes", "decays"}


class FatKind(AnalysisKind[FatConfig]):
    """Topological amplitudes. There are no events, and stage 2 fits a table."""

    def predict(self) -> xr.Dataset:
        """The branching fractions at the config's start values, as parts of 1."""
        analysis = self.analysis
        parameters = make_parameters(analysis)
        x = parameters.start
        result = branching_fractions(
            predictions(analysis), parameters, x, np.zeros((len(x), len(x)))
        )
        if not (result["branching_fraction"] <= 1).all():
            raise analysis.error(
                "parameters", "give a branching fraction above 1. Is Lambda too low? Raise it."
            )
        result = result.drop_vars("branching_fraction_error")
        return result.assign_attrs(conventions=conventions(analysis))

    def validate(self) -> list[Table]:
        analysis = self.analysis
        config = analysis.config
        unused = config.model_fields_set & {"events", "bootstrap"}
        if unused:
            raise analysis.error(min(unused), "this analysis has no events. Remove the table.")
        notes = [describe_parameters({p.name: p for p in make_parameters(analysis).members})]
        notes += unverified(config.unverified)
        if config.stage2:
            read_measured(analysis)
        return [
            Table(f"{self.predict().sizes['mode']} modes", notes=notes),
            Table("Conventions", notes=conventions(analysis)),
        ]

    def degeneracies(self) -> list[str]:
        if self.analysis.config.stage2 is None:
            return []
        return too_few_points(read_measured(self.analysis))

    def _plan_stage2(self, waves: xr.Dataset | None) -> Stage2:
        analysis = self.analysis
        config = analysis.config
        fit = read_measured(analysis)
        starts = analysis.need(config.stage2, "stage2").starts
        measured = digest([fit.names, fit.values.tolist(), fit.errors.tolist()])
        settings = settings_of(config, include=_FITTED)
        settings |= {"seed": config.seed, "starts": starts, "input": measured}
        return Stage2(
            fit=fit,
            starts=Starts(config.seed, stage=2, count=starts, first_from_config=True),
            settings=settings,
            derive=partial(branching_fractions, predictions(analysis), fit.parameters),
            attributes={"conventions": conventions(analysis)},
        )

    def stage2(
        self, executor: Executor, waves: xr.Dataset | None = None, *, overwrite: bool = False
    ) -> xr.Dataset:
        self.validate()
        return super().stage2(executor, waves, overwrite=overwrite)

    def _fit_stage2(self, plan: Stage2, executor: Executor) -> xr.Dataset:
        """Fit as usual, but log any known problem first, and put it at the top of the warnings."""
        known = self.degeneracies()
        for line in known:
            log.warning("%s: %s", self.analysis.path, line)
        if CHI_T_UNVERIFIED in (self.analysis.config.unverified or ""):
            known.append(CHI_T_UNVERIFIED)  # as a warning, it reaches the table of variants
        result = super()._fit_stage2(plan, executor)
        return result.assign_attrs(warnings=[*known, *result.attrs["warnings"]])
