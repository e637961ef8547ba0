"""The steps of a Dalitz analysis in independent bins of one pair's mass.

Each bin is a cell of the extended likelihood, with a wave for each spin. Stage 2 fits the moments.
"""

from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import make_conventions, make_model, make_region
from argand.analyses.dalitz.check import components_table, event_tables
from argand.analyses.dalitz.detector import sample_names, uses_monte_carlo, validate_samples
from argand.analyses.dalitz.kind import DalitzEventsKind
from argand.analyses.dalitz.mass_bins import bin_edges, make_slices
from argand.analyses.dalitz.samples import read_samples, sample_remarks
from argand.analyses.dalitz.simulate import true_analysis
from argand.analyses.dalitz.stage2 import in_range, make_components, stage2_input
from argand.analyses.kind import EventCheck, Figures, Replicas, Stage2
from argand.analyses.resonance_settings import resonance_settings
from argand.analyses.stage1_starts import known_cells
from argand.arrays import Bools, Floats
from argand.config.dalitz import DalitzBins
from argand.config.order import with_stored_samples
from argand.datasets.grid import ANY_TPRIME, Grid
from argand.datasets.result_table import Table
from argand.datasets.spin_density import FLAT_DIRECTION, OK, VETOED
from argand.datasets.statuses import unfinished
from argand.datasets.store import CELL
from argand.errors import DataError
from argand.execution.cells import CellPlan, CellRun, run_cells
from argand.execution.executor import Executor
from argand.fitting.starts import Starts
from argand.physics.spin import ORBITALS
from argand.stage1_massindep.cell_results import make_layout
from argand.stage1_massindep.dalitz.bin_fit import MassBin, exact_bins, fit_bin
from argand.stage1_massindep.dalitz.slices import legendre_matrix
from argand.stage2_resfit.curves import cell_curves
from argand.stage2_resfit.dalitz_bins import MassBinning
from argand.stage2_resfit.fit import ResonanceFit
from argand.stage2_resfit.forms import CellForm
from argand.stage2_resfit.model import Model
from argand.stage2_resfit.moment_form import moment_form
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.redundancy import model_degeneracy

_NODES = 5  # of the Gauss-Legendre mean over a bin
_STAGE2_KEYS = {"resonances", "nonresonant", "starts", "start_from", "range"}


def _derive(
    problem: Problem, form: CellForm, labels: xr.Dataset, x: Floats, covariance: Floats
) -> xr.Dataset:
    """The model's curves at the parameters x. They have no errors, so need no covariance."""
    return cell_curves(problem, form, x, labels)


class DalitzBinsKind(DalitzEventsKind):
    """A Dalitz plot whose waves are fitted in each bin of ``stage1.bins`` alone."""

    @property
    def _table(self) -> DalitzBins:
        return self.analysis.need(self.analysis.config.stage1.bins, "stage1.bins")

    @property
    def _waves(self) -> list[str]:
        return [ORBITALS[L] for L in self._table.spins]

    def validate(self) -> list[Table]:
        analysis = self.analysis
        table = self._table
        config = analysis.config
        _, edges = bin_edges(analysis, table, "stage1.bins")
        validate_samples(analysis)
        if config.modes or any(uses_monte_carlo(analysis, name) for name in sample_names(analysis)):
            raise analysis.error(
                "stage1.bins", 'takes one mode, and an efficiency map such as "kernel".'
            )
        if config.simulate:
            make_model(true_analysis(analysis))
        tables = [
            Table(f"Stage 1: the waves {', '.join(self._waves)} in {len(edges) - 1} bins of mass")
        ]
        if config.stage2:
            unused = config.stage2.model_fields_set - _STAGE2_KEYS
            if unused:
                raise analysis.error(
                    f"stage2.{min(unused)}", "is for a binned component. Remove it."
                )
            tables.append(components_table(make_components(analysis, table.pair, *table.spins)))
        return tables

    def degeneracies(self) -> list[str]:
        if self.analysis.config.stage2 is None:
            return []
        edges = self._table.mass.array
        centres = (edges[1:] + edges[:-1]) / 2
        inside = in_range(self.analysis, centres**2)
        used = np.repeat(inside[None, :, None], len(self._waves), axis=-1)
        points = self._binning(edges[:-1], edges[1:]).points(used, 1)
        found = model_degeneracy(self._model(self._waves), points)
        return [f"Stage 2: {found}"] if found else []

    def check(self, executor: Executor) -> EventCheck:
        return EventCheck(event_tables(*read_samples(self.analysis)), problems=[])

    def stage1(
        self, executor: Executor, *, overwrite: bool = False, cells: str | None = None
    ) -> xr.Dataset:
        self.validate()
        analysis = with_stored_samples(self.analysis)
        config = analysis.config
        table = self._table
        layout = make_layout(
            Grid(np.array(ANY_TPRIME), table.mass.array),
            sectors=dict.fromkeys(self._waves, "all"),
            ranks={"all": 1},
            active=np.ones(len(table.spins), bool),
            starts=config.stage1.starts,
            samples=sample_names(analysis),
            moments={f"P{L}": matrix for L, matrix in enumerate(legendre_matrix(table.spins))},
        )

        def plan() -> CellPlan[MassBin]:
            slices, events = make_slices(analysis, table, "stage1.bins")
            bins = exact_bins(slices, table.spins)
            warnings = sample_remarks(bins.slices.likelihood.samples, events)
            whole = layout.assign(integration_error=(CELL, bins.integration_errors[None]))
            whole = whole.assign_attrs(warnings=warnings, event_warnings=warnings)
            return CellPlan(whole, {"data": bins.counts}, bins.bin)

        run = CellRun(
            layout=layout,
            settings=DalitzBinsKind(analysis).stage1_settings,
            plan=plan,
            fit=partial(
                fit_bin, config.seed, config.stage1.starts, known=known_cells(analysis, layout)
            ),
            misreadings=self.misreadings,
        )
        return run_cells(analysis, executor, run, overwrite=overwrite, cells=cells)

    def _binning(self, low: Floats, high: Floats) -> MassBinning:
        """The bins with these edges in GeV, as far as the plot and its vetoes leave them."""
        region = make_region(self.analysis)
        pair, _ = bin_edges(self.analysis, self._table, "stage1.bins")
        edges = np.clip(np.column_stack([low, high]), *region.decay.mass_range(pair))
        conventions = make_conventions(self.analysis)
        return MassBinning(
            region.decay, conventions, pair, self._table.spins, edges, region.trimmed(pair, edges)
        )

    def _model(self, waves: list[str]) -> Model:
        """The resonance model of stage 2, in which all waves are coherent."""
        components = make_components(self.analysis, self._table.pair, *self._table.spins)
        return Model(
            waves,
            families=waves,
            sectors=[np.arange(len(waves))],
            components=components,
            tprime_bins=1,
        )

    def _used_bins(self, waves: xr.Dataset) -> Bools:
        """Whether stage 2 fits each (1, bin, wave): in the good bins within ``stage2.range``."""
        analysis = self.analysis
        low, high = analysis.need(analysis.config.stage2, "stage2").range or (0, np.inf)
        missing = unfinished(waves)
        if missing:
            raise DataError(
                f'{len(missing)} bins of stage 1 are not fitted yet. Run "argand stage1".'
            )
        if analysis.config.reaction.spin_factor == "on_shell":
            raise analysis.error(
                "reaction.spin_factor", '"on_shell" mixes the waves. Choose another.'
            )
        s = waves["mass"].values ** 2
        good = np.isin(waves["status"].values, [OK, FLAT_DIRECTION]) & (s > low) & (s < high)
        if not good.any():
            raise analysis.error("stage2.range", "holds no fitted bin. It is in GeV².")
        return np.repeat(good[..., None], waves.sizes["wave"], axis=-1)

    def _plan_stage2(self, waves: xr.Dataset | None) -> Stage2:
        analysis = self.analysis
        config = analysis.need(analysis.config.stage2, "stage2")
        source = stage2_input(analysis) if waves is None else waves
        used = self._used_bins(source)
        names = list(source["wave"].values)
        binning = self._binning(source["mass_low"].values, source["mass_high"].values)
        form = moment_form(source, names, used)
        problem = Problem(
            self._model(names), binning.points(used, _NODES), binning.points(used, 1), form
        )
        failed = ~np.isin(source["status"].values, [OK, FLAT_DIRECTION, VETOED])
        warnings = []
        if failed.any():
            warnings.append(f"{failed.sum()} bins of stage 1 failed, and are left out.")
        return Stage2(
            fit=ResonanceFit(problem),
            starts=Starts(analysis.config.seed, stage=2, count=config.starts),
            settings=resonance_settings(analysis, problem),
            derive=partial(_derive, problem, form, source.coords.to_dataset().load()),
            source=source,
            warnings=warnings,
            attributes={"chi2_form": "moments"},
        )

    def stage2(
        self, executor: Executor, waves: xr.Dataset | None = None, *, overwrite: bool = False
    ) -> xr.Dataset:
        self.validate()
        return super().stage2(executor, waves, overwrite=overwrite)

    def resample(self, waves: xr.Dataset, count: int, folder: Path, executor: Executor) -> Replicas:
        raise self.analysis.error("stage1.bins", "has no bootstrap. Check the errors on toys.")

    def figures(self, fit: xr.Dataset | None) -> Figures:
        from argand.plot.pages import binned_figures

        return binned_figures(stage2_input(self.analysis), fit)
