"""One toy through all fits of its analysis, and what is kept of it."""

import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import get_ident
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.cell_toys import cell_numbers
from argand.analyses.input_toys import fit_input_toy
from argand.analyses.kind import kind
from argand.analyses.toy import ToyMaker
from argand.config.load import Analysis
from argand.datasets.acceptance import NOT_CORRECTED
from argand.datasets.statuses import failures, is_usable
from argand.execution.executor import Executor
from argand.execution.stored import log
from argand.stage1_massindep.summaries import contested_cells
from argand.studies.nominal import Results
from argand.studies.quantities import Quantity, quantities
from argand.studies.refit import refit_of

NOT_RUN = "not_run"
_UNCONFIRMED = "Only one start found this minimum"


class FitRecord(NamedTuple):
    """What is kept of one fit of one toy. Each of the `numbers` is a value and its error.

    `chi2` and `ndf` are NaN for a fit to events.
    """

    status: str
    message: str
    warnings: list[str]
    numbers: dict[str, tuple[float, float]]
    chi2: float = np.nan
    ndf: float = np.nan


@dataclass(frozen=True)
class ToyJob:
    """What all toys share.

    Attributes
    ----------
    fits : those of "stage1", "stage2" and "refit" that each toy goes through.
    failed_cells : the cells (t′, bin) that the nominal fit has no result for, or else False.
    folder : in which each toy has a folder of its own while it runs.
    """

    maker: ToyMaker
    fits: Sequence[str]
    failed_cells: np.ndarray
    folder: Path


def compared_numbers(result: xr.Dataset) -> dict[str, Quantity]:
    """The numbers of one fit that toys compare with the truth, by name."""
    if result["status"].ndim:
        return {
            x.name: Quantity(float(x.value), float(x.error), x.role, angle=x.role == "phase")
            for x in cell_numbers(result)
        }
    if "fit_fraction" in result:
        return quantities(result, None)
    return quantities(None, result) | quantities(None, result, shapes_only=True)


def _record(job: ToyJob, result: xr.Dataset) -> FitRecord:
    """The status, the warnings and the numbers of a fit.

    Warnings are left out that only tell how a toy is made: those on its files, which may repeat
    events or lack Monte Carlo, and that a short search has not confirmed its minimum.
    """
    of_files = [*result.attrs.get("event_warnings", []), NOT_CORRECTED]
    warnings = [line for line in result.attrs.get("warnings", []) if line not in of_files]
    if not job.maker.full_search:
        warnings = [line for line in warnings if not line.startswith(_UNCONFIRMED)]
    if result["status"].ndim:
        failed = failures(result.assign(status=result["status"].where(~job.failed_cells, "ok")))
        status = "failed_cells" if failed else "ok"
        message = f"{len(failed)} cells failed, the first at {failed[0]}" if failed else ""
        if contested := contested_cells(result):
            warnings.append(f"In {contested} cells another minimum lies close above the best.")
    else:
        status, message = str(result["status"].item()), str(result["message"].item())
    numbers = {name: (x.value, x.error) for name, x in compared_numbers(result).items()}
    chi2, ndf = (float(result.get(name, np.nan)) for name in ("chi2", "ndf"))
    return FitRecord(status, message, warnings, numbers, chi2, ndf)


def _fit_in_turn(job: ToyJob, toy: Analysis, records: dict[str, FitRecord]) -> None:
    """Add the record of each fit as it ends. None follows a fit that has left no result."""
    executor = Executor()
    if "stage1" not in job.fits:
        records["stage2"] = _record(job, fit_input_toy(toy, job.maker.truth, executor))
        return
    waves = kind(toy).stage1(executor)
    records["stage1"] = _record(job, waves)
    if "stage2" not in job.fits or not is_usable(waves):
        return
    fit = kind(toy).stage2(executor, waves)
    records["stage2"] = _record(job, fit)
    if "refit" not in job.fits or not np.isfinite(fit["chi2"]):
        return
    refit = refit_of(toy, Results(waves, fit), executor)
    records["refit"] = _record(job, refit)
    records["stage2"].warnings.extend(refit.attrs["verdict"])


@contextmanager
def _quiet_log() -> Iterator[None]:
    """Drop what this thread logs. It would repeat for every toy, and name deleted files."""
    thread = get_ident()

    def is_of_others(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_of_others)
    try:
        yield
    finally:
        log.removeFilter(is_of_others)


def _fit_toy(job: ToyJob, toy: Analysis) -> dict[str, FitRecord]:
    """The record of each fit. An error makes it a failure, unless the machine is at fault."""
    records: dict[str, FitRecord] = {}
    try:
        _fit_in_turn(job, toy, records)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error.__context__, OSError):
            raise
        message = f"{type(error).__name__}: {error}"
        records[job.fits[len(records)]] = FitRecord("crashed", message, [], {})
    skipped = FitRecord(NOT_RUN, "The fit before it has left no result.", [], {})
    return {fit: records.get(fit, skipped) for fit in job.fits}


def run_toy(job: ToyJob, number: int) -> np.ndarray:
    """Simulate and fit one toy, delete its files, and give its records as the bytes of JSON."""
    folder = job.folder / f"toy-{number}"
    shutil.rmtree(folder, ignore_errors=True)  # what a run that was killed has left
    try:
        with _quiet_log():
            records = _fit_toy(job, job.maker(number, folder))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return np.frombuffer(json.dumps(records).encode(), np.uint8)


def read_records(content: np.ndarray) -> dict[str, FitRecord]:
    """The records that `run_toy` gave, by the name of their fit."""
    return {fit: FitRecord(*fields) for fit, fields in json.loads(content.tobytes()).items()}
