"""What the API and the commands ask of any kind of analysis, and which kind a config is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import xarray as xr

from argand.analyses.known_starts import start_from
from argand.analyses.refit_notes import note_refit
from argand.analyses.toy import ToyMaker
from argand.arrays import Floats
from argand.config.common import Common
from argand.config.load import Analysis, Config
from argand.config.settings import Settings
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.files import digest
from argand.datasets.result_table import Table
from argand.datasets.store import reading
from argand.errors import ConfigError
from argand.execution.executor import Executor
from argand.execution.multistart import multistart
from argand.execution.stored import stored
from argand.execution.writing import writing
from argand.fitting.fit import Fit
from argand.fitting.starts import Starts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from argand.stage2_resfit.isobars import IsobarProblem
    from argand.stage2_resfit.problem import Problem

Derive = Callable[[Floats, Floats], xr.Dataset]  # from the best parameters and their covariance
Figures = dict[str, Callable[[], "Figure"]]  # what draws each figure of the report, by file name


class EventCheck(NamedTuple):
    """What ``argand check`` found in the events: tables to print, and what cannot be fitted."""

    tables: list[Table]
    problems: list[str]


@dataclass(frozen=True)
class Stage2:
    """A fit of stage 2 that is ready to run.

    Attributes
    ----------
    settings : all that its result depends on.
    derive : gives curves and spectra from the best parameters and their covariance, on a worker.
    source : the input, whose caveats the result inherits.
    """

    fit: Fit
    starts: Starts
    settings: Settings
    derive: Derive
    source: xr.Dataset | None = None
    warnings: Sequence[str] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def lacks_correlations(self) -> bool:
        """Whether the errors of the input are assumed, or come without their correlations."""
        attributes = {} if self.source is None else self.source.attrs
        return "measured" in attributes or attributes.get("errors") in ("uncorrelated", "assumed")


@dataclass(frozen=True)
class Replicas:
    """Stage 1, fitted again to resampled events.

    Attributes
    ----------
    values : (replica, quantity), in the order of the nominal stage 1's `quantities`; NaN if failed.
    inputs : for each replica, what stage 2 needs of it.
    problem_of : makes the χ² of stage 2 from one such input, on a worker.
    variables : what else is stored of the replicas.
    settled : the warnings of the nominal fit about noise that these replicas do include.
    """

    values: Floats
    inputs: Sequence[Any]
    problem_of: Callable[[Any], "Problem | IsobarProblem"]
    variables: xr.Dataset = field(default_factory=xr.Dataset)
    warnings: Sequence[str] = ()
    settled: Sequence[str] = ()


def _derive(derive: Derive, best: tuple[Floats, Floats]) -> xr.Dataset:
    return derive(*best)


@dataclass(frozen=True)
class AnalysisKind(ABC, Generic[Config]):
    """The steps of one analysis. A step that a kind lacks raises a `ConfigError`."""

    analysis: Analysis[Config]

    @abstractmethod
    def validate(self) -> list[Table]:
        """Resolve all of the config that needs no events, and describe the model."""

    @abstractmethod
    def degeneracies(self) -> list[str]:
        """A sentence for each part of the model that no data can fix. No events are read."""

    @abstractmethod
    def _plan_stage2(self, waves: xr.Dataset | None) -> Stage2:
        """The kind's own part of `plan_stage2`."""

    def plan_stage2(self, waves: xr.Dataset | None = None) -> Stage2:
        """The fit to `waves`; by default to ``stage2.input``, or else to the stored stage 1."""
        plan = self._plan_stage2(waves)
        if not getattr(getattr(self.analysis.config, "stage2", None), "start_from", None):
            return plan
        known = start_from(self.analysis, "stage2", plan.fit.parameters)
        settings = plan.settings | {"start_from": digest(known)}
        return replace(plan, starts=replace(plan.starts, known=[known]), settings=settings)

    def _without_events(self) -> ConfigError:
        """The error for a step that needs events, in a kind of analysis that has none."""
        return self.analysis.error(
            "reaction.type", 'this analysis has no events. Use "argand predict".'
        )

    def check(self, executor: Executor) -> EventCheck:
        """Read the events, and count them."""
        raise self._without_events()

    def simulate(self, executor: Executor, *, overwrite: bool = False) -> list[Path]:
        """Write the toy events of ``[simulate]``, unless they are there, and return their files."""
        raise self._without_events()

    def select(self, executor: Executor, *, overwrite: bool = False) -> xr.Dataset:
        """Choose the waves of each cell, unless the store has this very selection."""
        raise self.analysis.error("reaction.type", "only a binned analysis has waves to select.")

    def has_selection(self) -> bool:
        """Whether the store has the selection of waves that the config describes."""
        return False

    def stage1_settings(self, *, may_be_gone: bool = False) -> Settings:
        """All that the result of stage 1 depends on.

        With `may_be_gone`, event files that were deleted after the fit are no error.
        """
        raise self._without_events()

    def stage1(
        self, executor: Executor, *, overwrite: bool = False, cells: str | None = None
    ) -> xr.Dataset:
        """Fit what the store lacks of stage 1; with `cells`, the share of one job of an array."""
        raise self._without_events()

    def resample(self, waves: xr.Dataset, count: int, folder: Path, executor: Executor) -> Replicas:
        """Fit `count` replicas of the stage 1 `waves`. Finished ones are kept in `folder`."""
        raise self._without_events()

    @property
    def refits_by_default(self) -> bool:
        """Whether ``argand run`` includes the refit even if the config has no ``[refit]``."""
        return False

    def refit(self, waves: xr.Dataset, fit: xr.Dataset, executor: Executor) -> xr.Dataset:
        """Fit the model of the stage 2 `fit` to the events of the stage 1 `waves`."""
        raise self._without_events()

    def toy_maker(self, waves: xr.Dataset, fit: xr.Dataset | None, executor: Executor) -> ToyMaker:
        """What simulates toys from the stage 2 `fit`, or without one from the stage 1 `waves`."""
        raise self._without_events()

    def misreadings(self) -> list[str]:
        """How the first release misread those event files that are still there."""
        return []

    def fit_to_profile(self, stage: int) -> Fit:
        """The fit of a stage, if a rise of its χ² or −2 ln L by 1 marks an interval."""
        return self.plan_stage2().fit

    def predict(self) -> xr.Dataset:
        """What the model gives at the config's start values."""
        raise self.analysis.error(
            "reaction.type", 'there is nothing to predict here. Use "argand simulate".'
        )

    def figures(self, fit: xr.Dataset | None) -> Figures:
        """The figures of the report, with the stored stage 2 `fit` if there is one."""
        return {}

    def stage2(
        self, executor: Executor, waves: xr.Dataset | None = None, *, overwrite: bool = False
    ) -> xr.Dataset:
        """Run the fit of `plan_stage2`, unless the store has this very fit."""
        analysis = self.analysis
        with writing(analysis), reading(analysis.output):
            plan = self.plan_stage2(waves)
            compute = partial(self._fit_stage2, plan, executor)
            fit = stored(analysis, "stage2", plan.settings, compute, overwrite=overwrite)
            return note_refit(analysis, fit)

    def _fit_stage2(self, plan: Stage2, executor: Executor) -> xr.Dataset:
        """Search for the best minimum, and add the curves and spectra that follow from it."""
        result = multistart(plan.fit, plan.starts, executor)
        result.attrs["warnings"] += plan.warnings
        best = result["value"].values, result["covariance"].values
        (derived,) = executor.map("Stage 2: curves", _derive, plan.derive, [best])
        return inherit_caveats(result, plan.source).merge(derived).assign_attrs(plan.attributes)


def kind(analysis: Analysis) -> AnalysisKind[Common]:
    """The kind of this analysis. Each is imported on demand, since its kernels are slow to load."""
    config = analysis.config
    if config.reaction.type == "fat":
        from argand.analyses.fat.kind import FatKind

        return FatKind(analysis)
    if config.reaction.type != "dalitz":
        from argand.analyses.binned.kind import BinnedKind

        return BinnedKind(analysis)
    if config.stage1.bins:
        from argand.analyses.dalitz_bins import DalitzBinsKind

        return DalitzBinsKind(analysis)
    from argand.analyses.dalitz.kind import DalitzKind

    return DalitzKind(analysis)
