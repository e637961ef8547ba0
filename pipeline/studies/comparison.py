"""The tests of hypotheses: each is fitted, and compared with the config's own model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from argand.analyses.corrections import require_current
from argand.analyses.study_settings import study_settings
from argand.analyses.wave_order import with_wave_order
from argand.arrays import Floats
from argand.config.load import Analysis
from argand.config.variants import hypothesis_analysis, without_path
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.statuses import failures
from argand.datasets.store import CELL
from argand.errors import ArgandError, ConfigError
from argand.execution.executor import Executor
from argand.execution.stored import log, require_whole_variants, stored
from argand.execution.writing import writing
from argand.fitting.fit import SAME_MINIMUM
from argand.fitting.significance import (
    log_tail,
    sigmas,
    toy_probability,
    toy_threshold,
    wilks_threshold,
)
from argand.studies.calibration import Model, stage1_gains, stage2_gains
from argand.studies.changed import fit_changed, in_own_store, shares_stage1
from argand.studies.contrast import Contrast, of_stage1, of_stage2
from argand.studies.nominal import LEAST_GOOD, Results, fit_both_stages

_FAILED = Contrast(0, np.nan, 0, is_nested=False)


@dataclass(frozen=True)
class _Test:
    """A contrast, the gains (toy, 1 + cells) of any toys, and why the test has failed, if so."""

    contrast: Contrast = _FAILED
    gains: Floats | None = None
    remarks: tuple[str, ...] = ()
    failure: str = ""

    @property
    def method(self) -> str:
        """Where the probability comes from."""
        if self.gains is not None:
            return "toys"
        if not self.contrast.is_nested:
            return "none"
        return "wilks, which fails" if self.contrast.against_wilks else "wilks"

    def log_probability(self, delta: Floats, delta_ndf: Floats, columns: slice) -> Floats:
        """ln p of differences, for which the toys have these `columns`."""
        sign = self.contrast.sign
        if self.gains is not None:
            toys = self.gains[:, columns].reshape(-1, *np.shape(delta))
            return np.log(toy_probability(sign * delta, toys))
        if not self.contrast.is_nested:
            return np.full(np.shape(delta), np.nan)
        return log_tail(sign * delta, sign * delta_ndf)

    @property
    def threshold(self) -> float:
        """The gain of the other model above which the tested one is rejected at 95 %."""
        if self.gains is not None:
            return toy_threshold(self.gains[:, 0])
        return float(
            wilks_threshold(np.array(abs(self.contrast.delta_ndf) * self.contrast.is_nested))
        )


def _models(
    analysis: Analysis, other: Analysis, nominal: Results, executor: Executor
) -> tuple[int, Model, Model]:
    """The first stage in which a hypothesis differs, and both models as they are fitted in it."""
    other = in_own_store(analysis, other)
    if nominal.waves is not None and not shares_stage1(other, nominal.waves):
        alone = replace(other, config=other.config.model_copy(update={"stage2": None}))
        waves, _ = fit_changed(alone, nominal.waves, executor)
        if waves is None:
            raise ConfigError("it fits no events, so the two cannot be compared.")
        return 1, Model(analysis, nominal.waves, nominal.waves), Model(alone, waves, waves)
    other = with_wave_order(other, analysis)
    _, fit = fit_changed(other, nominal.waves, executor)
    if fit is None or nominal.fit is None:
        raise ConfigError("stage 1 is the same, and one of the two has no stage 2.")
    return 2, Model(analysis, nominal.waves, nominal.fit), Model(other, nominal.waves, fit)


def _search_remarks(first: xr.Dataset, second: xr.Dataset) -> list[str]:
    """What is wrong with the hypothesis's fit. A wrong model often ends at a limit."""
    if second["status"].ndim:
        return []
    remarks = [f"Its fit is {line}" for line in failures(second)]
    return remarks + [x for x in second.attrs["warnings"] if x not in first.attrs["warnings"]]


def _test(analysis: Analysis, other: Analysis, nominal: Results, executor: Executor) -> _Test:
    stage, first, second = _models(analysis, other, nominal, executor)
    contrast = (of_stage1 if stage == 1 else of_stage2)(first.fit, second.fit)
    remarks = (*_search_remarks(first.fit, second.fit), *contrast.warnings)
    if not np.isfinite(contrast.delta):
        return _Test(remarks=remarks, failure="One of the two fits has found no minimum.")
    if contrast.is_nested and contrast.sign * contrast.delta < -2 * SAME_MINIMUM:
        failure = (
            "The larger model fits worse than its own special case, so it has missed its minimum. "
            f"Raise stage{stage}.starts."
        )
        return _Test(contrast, remarks=remarks, failure=failure)
    count = analysis.config.compare.toys
    if not count:
        return _Test(contrast, remarks=remarks)
    null, rival = (second, first) if contrast.sign > 0 else (first, second)
    gains = (stage1_gains if stage == 1 else stage2_gains)(null, rival, count, executor)
    lost = int(np.isnan(gains[:, 0]).sum())
    about_lost = f"{lost} of {count} toys failed, and are left out."
    if count - lost < LEAST_GOOD * count:
        return _Test(contrast, gains, remarks, failure=about_lost)
    return _Test(contrast, gains, (*remarks, about_lost) if lost else remarks)


def _warnings(test: _Test) -> list[str]:
    contrast = test.contrast
    warnings = list(test.remarks)
    if contrast.against_wilks and test.gains is None:
        outcome = "is only a rough guide" if contrast.is_nested else "cannot be given"
        warnings.append(
            f"Wilks's theorem does not hold, since {', and '.join(contrast.against_wilks)}. "
            f"So the significance {outcome}. Set compare.toys to calibrate it."
        )
    if test.gains is not None and not (test.gains[:, 0] >= contrast.sign * contrast.delta).any():
        warnings.append("No toy differs as much, so the significance is a lower limit.")
    return warnings


def _cell_table(tests: Mapping[str, _Test], waves: xr.Dataset) -> xr.Dataset:
    """The tests cell by cell; NaN for a hypothesis that has the nominal stage 1."""
    shape = len(tests), *waves["status"].shape
    delta, delta_ndf, significance = np.full((3, *shape), np.nan)
    for i, test in enumerate(tests.values()):
        cells = test.contrast.cells
        if cells is not None:
            delta[i], delta_ndf[i] = cells.delta, cells.fewer_parameters
            log_p = test.log_probability(delta[i], delta_ndf[i], slice(1, None))
            significance[i] = sigmas(log_p)
    dims = "hypothesis", *CELL
    return xr.Dataset(
        {
            "cell_delta": (dims, delta),
            "cell_delta_ndf": (dims, delta_ndf),
            "cell_significance": (dims, significance),
        },
        {dim: waves[dim].values for dim in CELL},
    )


def _row(test: _Test) -> dict[str, object]:
    contrast = test.contrast
    delta, delta_ndf = np.array(contrast.delta), np.array(contrast.delta_ndf)
    log_p = np.array(np.nan) if test.failure else test.log_probability(delta, delta_ndf, slice(1))
    tested = "hypothesis" if contrast.sign > 0 else "nominal"
    return {
        "stage": contrast.stage,
        "delta": contrast.delta,
        "delta_ndf": contrast.delta_ndf,
        "tested": "neither" if test.failure else tested,
        "threshold": test.threshold,
        "p_value": float(np.exp(log_p)),
        "significance": float(sigmas(log_p)),
        "method": "failed" if test.failure else test.method,
    }


def _table(tests: Mapping[str, _Test], nominal: Results, toys: int) -> xr.Dataset:
    rows = [_row(test) for test in tests.values()]
    columns = {key: ("hypothesis", np.array([row[key] for row in rows])) for key in rows[0]}
    failed = [f"{name}: {test.failure}" for name, test in tests.items() if test.failure]
    table = xr.Dataset(columns, {"hypothesis": list(tests)})
    table = table.assign(status="failed" if failed else "ok", message=" ".join(failed))
    if toys:
        gains = [
            np.full(toys, np.nan) if x.gains is None else x.gains[:, 0] for x in tests.values()
        ]
        table["toy_gain"] = ("hypothesis", "toy"), np.array(gains)
    if nominal.waves is not None and any(test.contrast.cells for test in tests.values()):
        table = table.merge(_cell_table(tests, nominal.waves))
    warnings = []
    for stage in sorted({test.contrast.stage for test in tests.values()} - {0}):
        own = nominal[stage - 1]
        if own is not None and not own["status"].ndim:
            lines = [*failures(own), *own.attrs["warnings"]]
            warnings += [f"The nominal stage {stage}: {line}" for line in lines]
    for name, test in tests.items():
        warnings += [f"{name}: {line}" for line in _warnings(test)]
    return table.assign_attrs(warnings=warnings)


def run_comparison(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """Fit what each hypothesis changes, and store the table of the tests.

    The nominal fit may be flagged, as that of a resonance which is not there often is.
    """
    require_whole_variants(analysis)
    names = analysis.need(analysis.config.hypotheses or None, "hypotheses")
    hypotheses = {name: hypothesis_analysis(analysis, name) for name in names}
    nominal = fit_both_stages(analysis, executor)
    require_current(analysis, *nominal)
    tests = {}
    for name, other in hypotheses.items():
        log.info("Hypothesis %s", name)
        try:
            tests[name] = _test(analysis, other, nominal, executor)
        except ArgandError as error:
            tests[name] = _Test(failure=without_path(analysis, error))
    table = inherit_caveats(_table(tests, nominal, analysis.config.compare.toys), *nominal)
    with writing(analysis):  # a hypothesis that failed before may succeed now, so the table is new
        settings = study_settings(analysis, "comparison", *nominal)
        return stored(analysis, "comparison", settings, lambda: table, overwrite=True)
