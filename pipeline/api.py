"""The public functions.

Those that compute take `client`, a `distributed.Client`. Without one they run in this process.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xarray as xr
from numpy.typing import ArrayLike

from argand.analyses.binned.event_weights import checked_event_weights
from argand.analyses.binned.wave_sources import list_allowed_waves
from argand.analyses.corrections import warn_if_outdated
from argand.analyses.dalitz.fitted import component_amplitudes, plot_event_weights, projection
from argand.analyses.kind import kind
from argand.analyses.repair import discard_damaged_groups
from argand.arrays import Floats
from argand.config.load import Analysis
from argand.datasets.store import as_dataset, open_store, reading
from argand.errors import ArgandError
from argand.execution.executor import Executor
from argand.reporting.groups import result_tables
from argand.reporting.render import Description
from argand.reporting.results import run_export, run_report
from argand.stage1_massindep import branches
from argand.studies.bootstrap import run_bootstrap
from argand.studies.comparison import run_comparison
from argand.studies.dalitz import run_model_building, run_moments, run_spin_scan
from argand.studies.profile import run_profile
from argand.studies.refit import run_refit
from argand.studies.systematics import run_variants
from argand.studies.toys import run_toys


def _executor(client: Any) -> Executor:
    """The executor for a Dask client or for None. The commands pass a ready-made one."""
    return client if isinstance(client, Executor) else Executor(client)


def allowed_waves(
    analysis: Analysis,
    *,
    max_J: int,
    max_L: int,
    max_M: int,
    reflectivities: Sequence[str] = ("positive", "negative"),
) -> list[str]:
    """The names of all waves that the reaction allows, up to these J, L and |M|.

    L is the orbital angular momentum in the first decay. The flat wave is not listed.
    """
    return list_allowed_waves(analysis, max_J, max_L, max_M, reflectivities)


def simulate(analysis: Analysis, *, client: Any = None, overwrite: bool = False) -> list[Path]:
    """Write toy events from the ``[simulate]`` table, unless they are there, and return the files.

    `overwrite` replaces a toy of other settings. Any other file is never touched.
    """
    return kind(analysis).simulate(_executor(client), overwrite=overwrite)


def select_waves(analysis: Analysis, *, client: Any = None, overwrite: bool = False) -> xr.Dataset:
    """Choose the waves of each cell from ``selection.pool``, and return the group of the store.

    A stored selection of the same settings is returned as it is, unless `overwrite` is set. An
    interrupted one goes on where it stopped.
    """
    if overwrite:
        discard_damaged_groups(analysis, ["selection"])
    return kind(analysis).select(_executor(client), overwrite=overwrite)


def fit_waves(
    analysis: Analysis, *, client: Any = None, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Run what is missing of stage 1, and return its group of the store.

    A failed fit raises nothing: look at ``status``. A stored result of other events or settings
    is an error, unless `overwrite` replaces it. So is a damaged one, of which `overwrite` refits
    what is lost. `cells`, like "0-99" or "3/20", is the share of one job of an array.
    """
    if overwrite and cells is None:
        discard_damaged_groups(analysis, ["stage1"])
    waves = kind(analysis).stage1(_executor(client), overwrite=overwrite, cells=cells)
    with reading(analysis.output):
        waves = warn_if_outdated(analysis, "stage1", waves)
        if isinstance(client, Executor):  # a command, which needs little more than the status
            return waves
        return waves.load()  # so that a later change of the store does not change the result


def fit_resonances(
    analysis: Analysis,
    waves: xr.Dataset | None = None,
    *,
    client: Any = None,
    overwrite: bool = False,
) -> xr.Dataset:
    """Run stage 2 on `waves`; by default on ``stage2.input``, or else on the stored stage 1.

    A failed fit raises nothing: look at ``status``. A stored fit of the same model and input is
    returned as it is, unless `overwrite` is set. Any other stays in the store under a new name.
    """
    if waves is not None:
        waves = as_dataset(waves)
    if overwrite:
        discard_damaged_groups(analysis, ["stage2"])
    fit = kind(analysis).stage2(_executor(client), waves, overwrite=overwrite)
    return warn_if_outdated(analysis, "stage2", fit)


def refit(analysis: Analysis, *, client: Any = None) -> xr.Dataset:
    """Fit the model of stage 2 to the events themselves, starting from stage 2's result.

    Any missing stage runs first. A failed fit raises nothing: look at ``status``. Where the two
    results disagree, the stored stage 2 gets a warning.
    """
    return run_refit(analysis, _executor(client))


def compare(analysis: Analysis, *, client: Any = None) -> xr.Dataset:
    """Fit the ``[hypotheses]``, and test each against the config's own model."""
    return run_comparison(analysis, _executor(client))


def fit_toys(analysis: Analysis, *, client: Any = None) -> xr.Dataset:
    """Simulate ``toys.count`` experiments from the fit, fit each, and return pulls and coverage.

    Any missing nominal fit runs first. An interrupted study goes on where it stopped.
    """
    return run_toys(analysis, _executor(client))


def predict(analysis: Analysis) -> xr.Dataset:
    """Evaluate a model at its start values: fit fractions and coherence, or branching fractions.

    Fractions are parts of 1.
    """
    prediction = kind(analysis).predict()
    if analysis.config.unverified:
        prediction = prediction.assign_attrs(unverified=analysis.config.unverified)
    return prediction


def build_model(analysis: Analysis, *, client: Any = None) -> xr.Dataset:
    """Drop the Dalitz components that ``[model_building]`` finds too weak, and list them."""
    return run_model_building(analysis, _executor(client))


def scan_spin(analysis: Analysis, component: str, *, client: Any = None) -> xr.Dataset:
    """Fit a Dalitz plot with one component at each spin, and without it. `delta` is Δ(−2 ln L)."""
    return run_spin_scan(analysis, _executor(client), component)


def legendre_moments(analysis: Analysis) -> xr.Dataset:
    """The ``[moments]`` of a Dalitz plot and its yield, corrected for efficiency and background."""
    return run_moments(analysis)


def bootstrap(analysis: Analysis, *, client: Any = None) -> xr.Dataset:
    """Resample the events ``bootstrap.replicas`` times, and refit both stages for each replica.

    Any missing nominal fit runs first. An interrupted bootstrap goes on where it stopped.
    """
    return run_bootstrap(analysis, _executor(client))


def fit_variants(analysis: Analysis, *, client: Any = None) -> xr.Dataset:
    """Fit the ``[variants]``, and return their shifts and the totals of those."""
    return run_variants(analysis, _executor(client))


def profile(
    analysis: Analysis, parameter: str, *, points: int = 11, client: Any = None
) -> xr.Dataset:
    """The MINOS interval of a parameter of stage 2 or of a Dalitz fit, and its profile.

    `lower` and `upper` are offsets from `value`, and NaN where Δχ² = 1 was not reached.
    `delta_chi2` is given at `points` values within ±2.5σ. Nothing is stored.
    """
    return run_profile(analysis, _executor(client), parameter, points)


def event_weights(
    analysis: Analysis,
    waves: xr.Dataset,
    beam: Floats | None = None,
    final: Floats | None = None,
    *,
    sample: str | None = None,
    extra: Mapping[str, Floats] | None = None,
    m12_sq: ArrayLike | None = None,
    m13_sq: ArrayLike | None = None,
    charge: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    accepted: bool = False,
    part: str = "total",
) -> Floats:
    """Weights (n,) that turn Monte Carlo events into the prediction of a fit.

    For a binned stage 1, `beam` (n, 4) and `final` (n, k, 4) are lab four-momenta in GeV. Times
    their own weights, the accepted events of a cell then sum to its data, and the generated ones to
    its corrected yield. The weight is 0 outside the cells, and NaN in a cell that failed. `extra`
    holds what the config reads from columns, such as ``polarisation``. With
    ``monte_carlo = "phase_space"``, the events that you pass stand in for the Monte Carlo, and
    their weights sum to each cell's yield.

    For a Dalitz fit or its refit, the events are `m12_sq` and `m13_sq` in GeV², with any `charge`.
    With any `weight` of their own, which the result includes, they are uniform over the whole plot,
    or else have been `accepted` by the detector. The weights then sum to the fit's `part`: its
    "total", its "signal", its "background", or one component by name.

    With ``[samples]``, name the `sample`.
    """
    if analysis.config.reaction.type == "fat":
        raise analysis.error("reaction.type", "event weights are for fits to events.")
    columns = {"m12_sq": m12_sq, "m13_sq": m13_sq, "charge": charge, "weight": weight}
    if analysis.config.reaction.type == "dalitz":
        if beam is not None or final is not None or extra or m12_sq is None or m13_sq is None:
            raise ArgandError("For a Dalitz fit, give the events as m12_sq=… and m13_sq=….")
        result = as_dataset(waves)
        return plot_event_weights(analysis, result, columns, sample, part, accepted=accepted)
    of_dalitz_fits = accepted or part != "total" or any(x is not None for x in columns.values())
    if beam is None or final is None or of_dalitz_fits:
        raise ArgandError("For a binned analysis, give the events as beam and final alone.")
    return checked_event_weights(analysis, waves, beam, final, sample or "", extra or {})


def dalitz_amplitudes(
    analysis: Analysis,
    result: xr.Dataset,
    m12_sq: ArrayLike,
    m13_sq: ArrayLike,
    *,
    charge: ArrayLike | None = None,
) -> xr.DataArray:
    """The complex amplitude (component, point) of a Dalitz fit or its refit, with its couplings.

    The squared masses are in GeV². Each component is symmetrised, has no resolution, and is NaN
    outside the plot. Those that are `coherent` add up to the amplitude of their `mode`. With
    ``[cp]``, give the `charge`; a blinded fit takes none, and gives the mean of both.
    """
    return component_amplitudes(analysis, as_dataset(result), m12_sq, m13_sq, charge)


def project(
    analysis: Analysis,
    result: xr.Dataset,
    variable: str,
    *,
    range: tuple[float | None, float | None] | None = None,
    bins: int | ArrayLike = 50,
    slice: Mapping[str, tuple[float | None, float | None]] | None = None,
    by_charge: bool = False,
    sample: str | None = None,
) -> xr.Dataset:
    """The data and the model of a Dalitz fit or its refit, as a histogram for `plot.projection`.

    `variable` is a mass like "m12", "m_low" or "m_high" in GeV, its square like "m12_sq" or
    "m_low_sq", or a helicity angle like "cos12" or "cos_low". `bins` is their number, or their
    edges. `slice` gives other variables a range, as in ``{"m_high": (3.5, None)}``.
    """
    cuts = slice or {}
    fit = as_dataset(result)
    return projection(analysis, fit, variable, range, bins, cuts, sample, split=by_charge)


def select_branch(
    waves: xr.Dataset, *, conjugate: Sequence[str] = (), fit: xr.Dataset | None = None
) -> xr.Dataset:
    """`waves`, with that solution of each ambiguous cell which makes ρ smoothest in mass.

    A sector that the data cannot tell from its complex conjugate is oriented so that Im ρ of its
    second strongest wave with its strongest sums to a positive number. `conjugate` names the
    sectors to turn the other way. With a stage-2 `fit`, each cell takes the solution nearest to it.
    That is safer: where a phase passes 0° or 180° within its error, smoothness may turn it back.
    """
    if isinstance(conjugate, str):
        conjugate = [conjugate]
    if fit is not None:
        fit = as_dataset(fit)
    return branches.select_branch(as_dataset(waves), conjugate, fit)


def describe(result: xr.Dataset | xr.DataTree) -> Description:
    """The tables that the commands print of a result. In Jupyter they show as HTML."""
    return Description(result_tables(as_dataset(result)))


def export(analysis: Analysis) -> Path:
    """Write the stored results as CSV, LaTeX and HEPData tables, and return their folder."""
    return run_export(analysis)


def write_report(analysis: Analysis, *, client: Any = None) -> Path:
    """Write ``index.html`` and the figures of the stored results, and return their folder."""
    return run_report(analysis, _executor(client))


def open(path: str | Path) -> xr.DataTree:
    """A store, with the groups ``stage1`` and ``stage2``. Arrays are read when first used.

    Every file is checked first, and one that is missing or damaged is an error.
    """
    return open_store(Path(path))
