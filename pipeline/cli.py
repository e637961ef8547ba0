"""The command line. Each command imports what it needs, so that ``--help`` stays quick."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from json import dumps
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter
from rich.console import Console

import argand
from argand.collector import collect_rarely
from argand.errors import ArgandError
from argand.examples.catalogue import list_examples, write_example

if TYPE_CHECKING:
    import xarray as xr

    from argand.config.load import Analysis
    from argand.datasets.result_table import Table
    from argand.execution.executor import Executor

# The exit codes, from the best to the worst.
DONE = 0
FIT_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130  # as a shell reports Ctrl-C

_MOST_PROBLEMS = 20  # that are listed one by one
_PLAIN_WIDTH = 200  # characters in a line, where there is no terminal to set it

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
        batch = None
        if analysis.config.cluster and self.workers is None and not self.scheduler:
            batch = partial(start_batch, analysis.config.cluster, analysis.cache / "jobs")
        return Executor(workers=workers, scheduler=self.scheduler, batch=batch, progress=True)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Writing(Computing):
    overwrite: bool = False
    """Replace results and toys that were made with other settings, and refit damaged ones."""


# The default options of the commands.
READING = Reading()
COMPUTING = Computing()
WRITING = Writing()


def _console(**options: Any) -> Console:
    width = None if sys.stdout.isatty() else _PLAIN_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width, **options)


def _print_lines(*lines: str, stderr: bool = False) -> None:
    for line in lines:
        _console(stderr=stderr).print(line, soft_wrap=True)


def _print_tables(*tables: "Table") -> None:
    from argand.reporting.render import print_tables

    print_tables(_console(), tables)


def _print_problems(title: str, problems: Sequence[str]) -> int:
    """Print any problems under this title, and return the exit code."""
    if not problems:
        return DONE
    lines = [f"  {problem}" for problem in problems[:_MOST_PROBLEMS]]
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"  and {len(problems) - _MOST_PROBLEMS} more.")
    _print_lines(f"\n{title}:", *lines, stderr=True)
    return FIT_FAILED


def _remind_of_export(analysis: "Analysis") -> None:
    from argand.reporting.results import export_reminder

    _print_lines(*export_reminder(analysis), stderr=True)


def _print_group(group: str, result: "xr.Dataset", truth: dict[str, float] | None = None) -> int:
    """Print the tables and the failures of a group of the store, and return the exit code."""
    from argand.datasets.statuses import failures
    from argand.reporting.groups import group_tables

    _print_tables(*group_tables(group, result, truth or {}))
    return _print_problems(f"Failed in {group}", failures(result))


@app.command
def example(name: str | None = None, folder: Path | None = None, /) -> None:
    """List the examples, or write one to FOLDER/analysis.toml."""
    if name is None:
        _print_lines(*(f"{name:20} {about}" for name, about in list_examples().items()))
    else:
        path = write_example(name, folder or Path(name))
        _print_lines(f"Wrote {path}. Next: argand run {path}")


@app.command
def check(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Validate the config and its files. Print the model and the events per cell."""
    from argand.analyses.kind import kind
    from argand.analyses.validation import validate
    from argand.config.sources import first_data

    analysis = options.load(config)
    _print_tables(*validate(analysis))
    code = _print_problems("These fits will be undetermined", kind(analysis).degeneracies())
    if not analysis.config.fits_events:
        return code
    first = first_data(analysis)
    if analysis.config.simulate and "*" not in str(first) and not first.exists():
        _print_lines('\nThere are no events yet. "argand simulate" or "argand run" writes them.')
        return code
    with options.executor(analysis) as executor:
        tables, problems = kind(analysis).check(executor)
    _print_tables(*tables)
    return max(code, _print_problems("These cannot be fitted", problems))


@app.command
def waves(
    config: Path,
    /,
    *,
    max_J: Annotated[int, Parameter(name=["--max-J", "--max-j"])] = 2,
    max_L: Annotated[int, Parameter(name=["--max-L", "--max-l"])] = 2,
    max_M: Annotated[int, Parameter(name=["--max-M", "--max-m"])] = 1,
    reflectivity: Literal["positive", "negative"] | None = None,
    options: Reading = READING,
) -> None:
    """List all waves that the reaction allows, one on each line, as stage1.waves reads them.

    Parameters
    ----------
    max_J
        The highest spin.
    max_L
        The highest orbital angular momentum in the first decay.
    max_M
        The highest size of the spin's projection.
    reflectivity
        List only the waves of this one.
    """
    names = argand.allowed_waves(
        options.load(config),
        max_J=max_J,
        max_L=max_L,
        max_M=max_M,
        reflectivities=[reflectivity] if reflectivity else ["positive", "negative"],
    )
    _print_lines(*names)
    if not names:
        _print_lines("No wave is allowed. Raise the limits, or add isobars.", stderr=True)


@app.command
def simulate(config: Path, /, *, options: Writing = WRITING) -> None:
    """Write toy data and Monte Carlo from the config's truth."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        paths = argand.simulate(analysis, client=client, overwrite=options.overwrite)
    _print_lines(*(f"Simulated events: {path}" for path in paths))


@app.command
def select(config: Path, /, *, options: Writing = WRITING) -> int:
    """Let the data choose the waves of each cell. A rerun does only what is missing."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        selection = argand.select_waves(analysis, client=client, overwrite=options.overwrite)
    _remind_of_export(analysis)
    return _print_group("selection", selection)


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
    return _print_group("stage1", waves, simulated_truth(analysis))


@app.command(name="stage2")
def stage2(config: Path, /, *, options: Writing = WRITING) -> int:
    """Fit the resonance model to stage 1, or to stage2.input."""
    from argand.execution.toy_files import simulated_truth

    analysis = options.load(config)
    with options.executor(analysis) as client:
        fit = argand.fit_resonances(analysis, client=client, overwrite=options.overwrite)
    _remind_of_export(analysis)
    return _print_group("stage2", fit, simulated_truth(analysis))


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
        _print_tables(*result_tables(result))


@app.command
def bootstrap(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Resample the events, and refit both stages. A rerun does only what is missing."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _print_group("bootstrap", argand.bootstrap(analysis, client=client))


@app.command
def variants(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Fit the config's variants, and print the table of systematic shifts."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _print_group("systematics", argand.fit_variants(analysis, client=client))


@app.command
def refit(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Fit the model of stage 2 to the events themselves, and check stage 2 against that."""
    from argand.execution.toy_files import simulated_truth

    analysis = options.load(config)
    with options.executor(analysis) as client:
        result = argand.refit(analysis, client=client)
    _remind_of_export(analysis)
    code = _print_group("refit", result, simulated_truth(analysis))
    if code == DONE:  # elsewhere, stage 2 is printed too, and has this as a warning
        _print_lines(*result.attrs["verdict"])
    return code


@app.command
def compare(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Fit the config's hypotheses, and test each against its own model."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _print_group("comparison", argand.compare(analysis, client=client))


@app.command
def toys(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Simulate from the fit, fit each toy, and print the pulls. A rerun does what is missing."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _print_group("toys", argand.fit_toys(analysis, client=client))


@app.command
def build_model(config: Path, /, *, options: Computing = COMPUTING) -> int:
    """Drop the Dalitz components that gain too little, under a limit on the interference."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _print_group("model_building", argand.build_model(analysis, client=client))


@app.command
def scan_spin(config: Path, component: str, /, *, options: Computing = COMPUTING) -> int:
    """Fit a Dalitz plot with one component at each spin, and without it."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        return _print_group("spin_scan", argand.scan_spin(analysis, component, client=client))


@app.command
def moments(config: Path, /, *, options: Reading = READING) -> int:
    """Compute the Legendre moments of a Dalitz plot, and its efficiency-corrected yield."""
    return _print_group("moments", argand.legendre_moments(options.load(config)))


@app.command
def profile(config: Path, parameter: str, /, *, options: Computing = COMPUTING) -> int:
    """Print the MINOS interval of one parameter, and its profile of χ² or −2 ln L."""
    from argand.reporting.studies import profile_table

    analysis = options.load(config)
    with options.executor(analysis) as client:
        found = argand.profile(analysis, parameter, client=client)
    _print_tables(profile_table(found))
    if found["lower"] < found["upper"]:  # false if either is NaN
        return DONE
    return _print_problems("No MINOS interval", ["Δχ² = 1 was not reached on both sides."])


@app.command
def report(config: Path, /, *, options: Computing = COMPUTING) -> None:
    """Write one HTML page of the stored results, and each figure as a PDF."""
    analysis = options.load(config)
    with options.executor(analysis) as client:
        _print_lines(f"Report: {argand.write_report(analysis, client=client) / 'index.html'}")


@app.command
def export(config: Path, /, *, options: Reading = READING) -> None:
    """Write the stored results as CSV, LaTeX and HEPData tables."""
    _print_lines(f"Tables: {argand.export(options.load(config))}")


def _remake_studies(analysis: "Analysis", client: "Executor") -> int:
    """Run again each study that was discarded as damaged, and return the exit code."""
    from argand.datasets.store import discarded_groups, scanned_component

    studies = {
        "moments": partial(argand.legendre_moments, analysis),
        "refit": partial(argand.refit, analysis, client=client),
        "comparison": partial(argand.compare, analysis, client=client),
        "toys": partial(argand.fit_toys, analysis, client=client),
        "bootstrap": partial(argand.bootstrap, analysis, client=client),
        "systematics": partial(argand.fit_variants, analysis, client=client),
        "model_building": partial(argand.build_model, analysis, client=client),
    }
    discarded = discarded_groups(analysis.output)
    component = scanned_component(analysis.output)
    if component:
        studies["spin_scan"] = partial(argand.scan_spin, analysis, component, client=client)
    elif "spin_scan" in discarded:
        _print_lines('The component of the spin scan is lost. Run "argand scan-spin".', stderr=True)
    codes = [DONE]
    for group, study in studies.items():
        if group in discarded:
            try:
                codes.append(_print_group(group, study()))
            except ArgandError as error:
                codes.append(_print_problems(f"{group} cannot be made again", [str(error)]))
    return max(codes)


def _stages_to_overwrite(analysis: "Analysis") -> list[str]:
    """Discard any damage, and list the stages that ``run --overwrite`` may replace.

    Those are both, unless the store was damaged: a repair keeps the fits that are whole.
    """
    from argand.analyses.repair import discard_damaged_groups, is_reusable_fit
    from argand.datasets.store_records import GROUPS

    stages = ["stage1", "stage2"]
    was_damaged = discard_damaged_groups(analysis, GROUPS)
    if was_damaged:
        return [stage for stage in stages if not is_reusable_fit(analysis, stage)]
    return stages


def _print_with_refit(analysis: "Analysis", fit: "xr.Dataset", client: "Executor") -> int:
    """Print stage 2 and any refit. That is fitted first, since it may add a warning to stage 2."""
    from argand.analyses.corrections import faults_of
    from argand.analyses.refit_notes import note_refit
    from argand.execution.toy_files import simulated_truth
    from argand.execution.writing import writing
    from argand.studies.refit import runs_refit

    truth = simulated_truth(analysis)
    if not runs_refit(analysis) or faults_of(fit) or not isfinite(fit["chi2"]):
        return _print_group("stage2", fit, truth)
    refitted = argand.refit(analysis, client=client)
    with writing(analysis):
        fit = note_refit(analysis, fit)
    return max(_print_group("stage2", fit, truth), _print_group("refit", refitted, truth))


def _run_fits(analysis: "Analysis", client: "Executor", *, overwrite: bool) -> int:
    """Run and print both stages and the studies, and return the exit code.

    A stage that fails stops the steps that rest on it.
    """
    from argand.datasets.statuses import is_usable
    from argand.execution.toy_files import simulated_truth

    config = analysis.config
    replaced = _stages_to_overwrite(analysis) if overwrite else []
    codes = [DONE]
    if config.fits_events:
        if getattr(config, "selection", None):
            codes.append(_print_group("selection", argand.select_waves(analysis, client=client)))
        waves = argand.fit_waves(analysis, client=client, overwrite="stage1" in replaced)
        codes.append(_print_group("stage1", waves, simulated_truth(analysis)))
        usable = is_usable(waves)
        if getattr(config, "moments", None):  # they need no good fit
            codes.append(_print_group("moments", argand.legendre_moments(analysis)))
        if not usable:
            return max(codes)
    if config.stage2:
        fit = argand.fit_resonances(analysis, client=client, overwrite="stage2" in replaced)
        codes.append(_print_with_refit(analysis, fit, client))
        if fit["status"] != "ok":
            return max(codes)
    if config.bootstrap:
        codes.append(_print_group("bootstrap", argand.bootstrap(analysis, client=client)))
    if config.variants:
        codes.append(_print_group("systematics", argand.fit_variants(analysis, client=client)))
    if config.hypotheses:
        codes.append(_print_group("comparison", argand.compare(analysis, client=client)))
    if config.toys:
        codes.append(_print_group("toys", argand.fit_toys(analysis, client=client)))
    if overwrite:
        codes.append(_remake_studies(analysis, client))
    return max(codes)


@app.command
def run(config: Path, /, *, options: Writing = WRITING) -> int:
    """Do all that is missing: simulate, both stages, the config's studies, and the report."""
    from argand.analyses.kind import kind
    from argand.analyses.validation import validate
    from argand.reporting.groups import result_tables

    analysis = options.load(config)
    has_fits = analysis.config.fits_events or analysis.config.stage2
    with options.executor(analysis) as client:
        if has_fits and not analysis.output.exists():  # so there is work for the workers
            client.prepare(type(kind(analysis)).__module__)
        validate(analysis)
        _print_problems("These fits will be undetermined", kind(analysis).degeneracies())
        if not has_fits:
            _print_tables(*result_tables(argand.predict(analysis)))
            return DONE
        if analysis.config.fits_events and analysis.config.simulate:
            argand.simulate(analysis, client=client, overwrite=options.overwrite)
        code = _run_fits(analysis, client, overwrite=options.overwrite)
        page = argand.write_report(analysis, client=client) / "index.html"
    _print_lines(f"\nResults: {analysis.output}", f"Report and plots: {page}")
    _remind_of_export(analysis)
    return code


@app.command
def status(config: Path, /, *, options: Reading = READING) -> int:
    """Show what the store holds, cell by cell, and name any file that is missing or damaged."""
    from argand.analyses.corrections import with_outdated_warning
    from argand.analyses.repair import unrepaired_warnings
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
    store = analysis.output
    code = DONE
    damage = []
    _print_lines(*unrepaired_warnings(analysis), stderr=True)
    for group in (*GROUPS, *earlier_groups(store)):
        try:
            with reading(store):
                if group not in GROUPS:
                    require_whole(store, group)
                elif has_group(store, group):
                    result = with_outdated_warning(analysis, group, open_group(store, group))
                    code = max(code, _print_group(group, result))
                elif group in ("stage1", "stage2"):
                    _print_lines(f"\nStage {group.removeprefix('stage')}: nothing is stored.")
        except DamageError as error:
            damage.append(f"Error: {error}")
    if damage:
        _print_lines(*dict.fromkeys(damage), stderr=True)
        return BAD_INPUT
    _remind_of_export(analysis)
    return code


def execute(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        command, bound, _ = app.parse_args(arguments, print_error=True, exit_on_error=False)
        return command(*bound.args, **bound.kwargs) or DONE
    except CycloptsError:
        return BAD_INPUT
    except ArgandError as error:
        _print_lines(f"Error: {error}", stderr=True)
        return BAD_INPUT
    except (OSError, MemoryError) as error:
        reason = str(error) or "Out of memory"
        _print_lines(
            f"Error: {reason}. Finished results are kept; mend this and rerun.", stderr=True
        )
        return BAD_INPUT
    except KeyboardInterrupt:
        _print_lines(
            "Stopped. Finished results are kept; run the same command to go on.", stderr=True
        )
        return INTERRUPTED


def main() -> None:
    """Run the program ``argand``, with its log on the terminal."""
    collect_rarely()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    log = logging.getLogger("argand")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    sys.exit(execute(sys.argv[1:]))
