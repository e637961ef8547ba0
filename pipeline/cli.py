"""The command line. Each command imports what it needs, so that ``--help`` stays quick."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, CycloptsError, Parameter
from rich.console import Console

import argand
from argand.errors import ArgandError
from argand.examples.catalogue import list_examples, write_example

if TYPE_CHECKING:
    import xarray as xr

    from argand.config.load import Analysis
    from argand.datasets.result_table import Table
    from argand.execution.executor import Executor

app = App(
    name="argand",
    help="Two-stage partial-wave analysis. Exit codes: 0 done, 1 a fit failed, 2 bad input.",
    version=lambda: argand.__version__,
    default_parameter=Parameter(negative=()),
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    set: Annotated[list[str], Parameter(json_list=False)] = field(default_factory=list)
    """Override a config key, as in --set stage2.starts=100. May be repeated."""

    def load(self, config: Path) -> "Analysis":
        from argand.config.load import parse_override

        return argand.load(config, dict(map(parse_override, self.set)))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Computing(Reading):
    workers: int | None = None
    """Size of the local Dask cluster; 0 runs in this process. Default: one for each core."""
    scheduler: str | None = None
    """Address of a running Dask scheduler, to use instead of a local cluster."""

    def executor(self, analysis: "Analysis") -> "Executor":
        from argand.execution.batch_cluster import start_batch
        from argand.execution.executor import Executor, available_cores

        if self.scheduler and self.workers is not None:
            raise ArgandError("Give --workers or --scheduler, not both.")
        workers = available_cores() if self.workers is None else self.workers
        batch = analysis.config.cluster and self.workers is None and not self.scheduler
        start = (
            partial(start_batch, analysis.config.cluster, analysis.cache / "jobs")
            if batch
            else None
        )
        return Executor(workers=workers, scheduler=self.scheduler, batch=start, progress=True)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Writing(Computing):
    overwrite: bool = False
    """Replace results and toys that were made with other settings, and refit damaged ones."""


READING, COMPUTING, WRITING = Reading(), Computing(), Writing()


def _console(**options: Any) -> Console:
    width = None if sys.stdout.isatty() else 200
    return Console(markup=False, emoji=False, highlight=False, width=width, **options)


def _say(*lines: str, stderr: bool = False) -> None:
    for line in lines:
        _console(stderr=stderr).print(line, soft_wrap=True)


def _show(*tables: "Table") -> None:
    from argand.reporting.render import print_tables

    print_tables(_console(), tables)


def _complain(title: str, problems: Sequence[str]) -> int:
    """Print the problems, and return the exit code."""
    if problems:
        more = [f"  and {len(problems) - 20} more."] if len(problems) > 20 else []
        _say(f"\n{title}:", *(f"  {line}" for line in problems[:20]), *more, stderr=True)
    return int(bool(problems))


def _remind_of_export(analysis: "Analysis") -> None:
    from argand.reporting.results import export_reminder

    _say(*export_reminder(analysis), stderr=True)


def _show_group(group: str, result: "xr.Dataset", truth: dict[str, float] | None = None) -> int:
    from argand.datasets.statuses import failures
    from argand.reporting.groups import group_tables

    _show(*group_tables(group, result, truth or {}))
    return _complain(f"Failed in {group}", failures(result))


@app.command
def example(name: str | None = None, folder: Path | None = None, /) -> None:
    """List the examples, or write one to FOLDER/analysis.toml."""
    if name is None:
        _say(*(f"{name:20} {about}" for name, about in list_examples().items()))
    else:
        path = write_example(name, folder or Path(name))
        _say(f"Wrote {path}. Next: argand run {path}")


@app.command
def check(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Validate the config and its files. Print the model and the events per cell."""
    from argand.analyses.kind import kind
    from argand.analyses.validation import validate
    from argand.config.sources import first_data

    analysis = options.load(config)
    _show(*validate(analysis))
    code = _complain("These fits will be undetermined", kind(analysis).degeneracies())
    if not analysis.config.fits_events:
        return code
    first = first_data(analysis)
    if analysis.config.simulate and "*" not in str(first) and not first.exists():
        _say('\nThere are no events yet. "argand simulate" or "argand run" writes them.')
        return code
    with options.executor(analysis) as executor:
        tables, problems = kind(analysis).check(executor)
    _show(*tables)
    return code | _complain("These cannot be fitted", problems)


@app.command
def simulate(config: Path, /, *, options: Writing = WRITING) -> None:
    """Write toy data and Monte Carlo from the config's truth."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        paths = argand.simulate(analysis, client=client, overwrite=options.overwrite)
    _say(*(f"Simulated events: {path}" for path in paths))


@app.command(name="stage1")
def stage1(config: Path, /, *, cells: str | None = None, options: Writing = WRITING) -> int:
    """Fit the events. A rerun does only what is missing.

    Parameters
    ----------
    cells
        The share of one job of an array: 7, 0-99, or 3/20 for every 20th cell from 3 on.
    """
    from argand.execution.toy_files import simulated_truth

    analysis = options.load(config)
    with options.executor(analysis) as client:
        waves = argand.fit_waves(analysis, client=client, overwrite=options.overwrite, cells=cells)
    _remind_of_export(analysis)
    return _show_group("stage1", waves, simulated_truth(analysis))


@app.command(name="stage2")
def stage2(config: Path, /, *, options: Writing = WRITING) -> int:
    """Fit the resonance model to stage 1, or to stage2.input."""
    from argand.execution.toy_files import simulated_truth

    analysis = options.load(config)
    with options.executor(analysis) as client:
        fit = argand.fit_resonances(analysis, client=client, overwrite=options.overwrite)
    _remind_of_export(analysis)
    return _show_group("stage2", fit, simulated_truth(analysis))


@app.command
def predict(config: Path, /, *, json: bool = False, options: Reading = READING) -> None:
    """Evaluate a model at its start values: fractions, coherence, branching fractions.

    Parameters
    ----------
    json
        Print JSON, with fractions as parts of 1.
    """
    from argand.reporting.fits import prediction_json
    from argand.reporting.groups import result_tables

    result = argand.predict(options.load(config))
    if json:
        print(dumps(prediction_json(result), indent=1))
    else:
        _show(*result_tables(result))


@app.command
def bootstrap(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Resample the events, and refit both stages. A rerun does only what is missing."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _show_group("bootstrap", argand.bootstrap(analysis, client=client))


@app.command
def variants(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Fit the config's variants, and print the table of systematic shifts."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _show_group("systematics", argand.fit_variants(analysis, client=client))


@app.command
def build_model(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Drop the Dalitz components that gain too little, under a limit on the interference."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _show_group("model_building", argand.build_model(analysis, client=client))


@app.command
def scan_spin(config: Path, component: str, /, *, options: Computing = COMPUTING) -> int:
    """Fit a Dalitz plot with one component at each spin, and without it."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _show_group("spin_scan", argand.scan_spin(analysis, component, client=client))


@app.command
def moments(config: Path, /, *, options: Reading = READING) -> int:
    """Compute the Legendre moments of a Dalitz plot, and its efficiency-corrected yield."""
    return _show_group("moments", argand.legendre_moments(options.load(config)))


@app.command
def profile(config: Path, parameter: str, /, *, options: Computing = COMPUTING) -> int:
    """Print the MINOS interval of one parameter, and its profile of χ² or −2 ln L."""
    from argand.reporting.studies import profile_table

    analysis = options.load(config)
    with options.executor(analysis) as client:
        found = argand.profile(analysis, parameter, client=client)
    _show(profile_table(found))
    if found["lower"] < found["upper"]:
        return 0
    return _complain("No MINOS interval", ["Δχ² = 1 was not reached on both sides."])


@app.command
def report(config: Path, /, *, options: Computing = COMPUTING) -> None:
    """Write one HTML page of the stored results, and each figure as a PDF."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        _say(f"Report: {argand.write_report(analysis, client=client) / 'index.html'}")


@app.command
def export(config: Path, /, *, options: Reading = READING) -> None:
    """Write the stored results as CSV, LaTeX and HEPData tables."""
    _say(f"Tables: {argand.export(options.load(config))}")


def _remake_studies(analysis: "Analysis", client: "Executor") -> int:
    """Make again the studies that were given up as damaged, also those that `run` never starts."""
    from argand.datasets.store import discarded_groups, scanned_component

    studies = {
        "moments": partial(argand.legendre_moments, analysis),
        "bootstrap": partial(argand.bootstrap, analysis, client=client),
        "systematics": partial(argand.fit_variants, analysis, client=client),
        "model_building": partial(argand.build_model, analysis, client=client),
    }
    code, lost = 0, discarded_groups(analysis.output)
    if component := scanned_component(analysis.output):
        studies["spin_scan"] = partial(argand.scan_spin, analysis, component, client=client)
    elif "spin_scan" in lost:
        _say('The component of the spin scan is lost. Run "argand scan-spin".', stderr=True)
    for group, study in studies.items():
        if group in lost:
            try:
                code |= _show_group(group, study())
            except ArgandError as error:
                code |= _complain(f"{group} cannot be made again", [str(error)])
    return code


@app.command
def run(config: Path, /, *, options: Writing = WRITING) -> int:
    """Do all that is missing: simulate, both stages, bootstrap and variants, and the report."""
    from argand.analyses.kind import kind
    from argand.analyses.repair import give_up_damaged, is_sound_fit
    from argand.analyses.validation import validate
    from argand.datasets.statuses import is_usable
    from argand.datasets.store_records import GROUPS
    from argand.execution.toy_files import simulated_truth
    from argand.reporting.groups import result_tables

    analysis, code, usable = options.load(config), 0, True
    validate(analysis)
    _complain("These fits will be undetermined", kind(analysis).degeneracies())
    if not (analysis.config.fits_events or analysis.config.stage2):
        _show(*result_tables(argand.predict(analysis)))
        return 0
    with options.executor(analysis) as client:
        if analysis.config.fits_events and analysis.config.simulate:
            argand.simulate(analysis, client=client, overwrite=options.overwrite)
        overwrite = dict.fromkeys(("stage1", "stage2"), options.overwrite)
        if options.overwrite and give_up_damaged(analysis, GROUPS):  # a repair keeps what is whole
            overwrite = {group: not is_sound_fit(analysis, group) for group in overwrite}
        if analysis.config.fits_events:
            waves = argand.fit_waves(analysis, client=client, overwrite=overwrite["stage1"])
            code |= _show_group("stage1", waves, simulated_truth(analysis))
            usable = is_usable(waves)
            if getattr(analysis.config, "moments", None):
                code |= _show_group("moments", argand.legendre_moments(analysis))
        if analysis.config.stage2 and usable:
            fit = argand.fit_resonances(analysis, client=client, overwrite=overwrite["stage2"])
            code |= _show_group("stage2", fit, simulated_truth(analysis))
            usable = bool(fit["status"] == "ok")
        if analysis.config.bootstrap and usable:
            code |= _show_group("bootstrap", argand.bootstrap(analysis, client=client))
        if analysis.config.variants and usable:
            code |= _show_group("systematics", argand.fit_variants(analysis, client=client))
        if options.overwrite and usable:
            code |= _remake_studies(analysis, client)
        page = argand.write_report(analysis, client=client) / "index.html"
    _say(f"\nResults: {analysis.output}", f"Report and plots: {page}")
    _remind_of_export(analysis)
    return code


@app.command
def status(config: Path, /, *, options: Reading = READING) -> int:
    """Show what the store holds, cell by cell, and name any file that is missing or damaged."""
    from argand.analyses.corrections import marked
    from argand.analyses.repair import unrepaired
    from argand.datasets.store import (
        DamageError,
        earlier_groups,
        has_group,
        open_group,
        reading,
        require_whole,
    )
    from argand.datasets.store_records import GROUPS

    analysis = options.load(config)
    store, code, damage = analysis.output, 0, []
    _say(*unrepaired(analysis), stderr=True)
    for group in (*GROUPS, *earlier_groups(store)):
        try:
            with reading(store):
                if group not in GROUPS:
                    require_whole(store, group)
                elif has_group(store, group):
                    code |= _show_group(group, marked(analysis, group, open_group(store, group)))
                elif group.startswith("stage"):
                    _say(f"\nStage {group[-1]}: nothing is stored.")
        except DamageError as error:
            damage.append(f"Error: {error}")
    if damage:
        _say(*dict.fromkeys(damage), stderr=True)
        return 2
    _remind_of_export(analysis)
    return code


def execute(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        command, bound, _ = app.parse_args(arguments, print_error=True, exit_on_error=False)
        return command(*bound.args, **bound.kwargs) or 0
    except CycloptsError:
        return 2
    except ArgandError as error:
        _say(f"Error: {error}", stderr=True)
        return 2
    except (OSError, MemoryError) as error:
        reason = str(error) or "Out of memory"
        _say(f"Error: {reason}. Finished results are kept; mend this and rerun.", stderr=True)
        return 2
    except KeyboardInterrupt:
        _say("Stopped. Finished results are kept; run the same command to go on.", stderr=True)
        return 130


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    log = logging.getLogger("argand")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    sys.exit(execute(sys.argv[1:]))
