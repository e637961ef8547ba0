"""From the stored results to what their report says."""

from collections.abc import Iterable, Sequence

import xarray as xr

from argand.config.load import Analysis
from argand.datasets.statuses import failures, is_any_tprime
from argand.reporting.fits import Truth
from argand.reporting.groups import group_tables
from argand.reporting.layout import Report
from argand.reporting.stage1 import cell_notes
from argand.reporting.summary import STEPS, Results, summary_tables, verdict


def _heading(analysis: Analysis) -> tuple[str, str]:
    """The words of the title, and the particles that follow them if the config names any."""
    reaction = analysis.config.reaction
    final_state = " ".join(getattr(reaction, "final_state", None) or [])
    if reaction.type == "fat":
        return "Fit of branching fractions", ""
    if reaction.type != "dalitz":
        return "Partial-wave analysis" + (" of" if final_state else ""), final_state
    return "Dalitz analysis of", f"{getattr(reaction, 'parent', '')} -> {final_state}"


def _tprime_bins(waves: xr.Dataset | None) -> list[str]:
    """The range of each t′ bin of a binned stage 1 as text."""
    if waves is None or "tprime" not in waves.dims:
        return []
    if is_any_tprime(waves["tprime"].values[0]):
        return ["all t′"]
    edges = zip(waves["tprime_low"].values, waves["tprime_high"].values, strict=True)
    return [f"{low:.3g} < t′ < {high:.3g} GeV²" for low, high in edges]


def _with_steps(warnings: Iterable[str]) -> list[str]:
    """Each warning once, after the titles of all the steps whose groups it begins with."""
    steps: dict[str, list[str]] = {}
    for warning in warnings:
        group, _, rest = warning.partition(": ")
        if group in STEPS:
            steps.setdefault(rest, []).append(STEPS[group])
        else:
            steps.setdefault(warning, [])
    return [f"{', '.join(own)}: {line}" if own else line for line, own in steps.items()]


def report_of(
    analysis: Analysis, results: Results, warnings: Sequence[str], truth: Truth
) -> Report:
    """The report of these groups of the store, with these warnings about them."""
    tables = {}
    failed_cells = []
    warnings = list(warnings)
    for group, result in results.items():
        if result["status"].ndim:
            failed_cells += [f"{group}: {line}" for line in failures(result)]
        if group == "stage1" and "tprime" in result.coords:  # a figure maps its cells
            notes = cell_notes(result, mark="")
            warnings += [f"{group}: {line.removeprefix('Warning: ')}" for line in notes]
        else:
            tables[group] = group_tables(group, result, truth, full=True)
    of_cells = set(failed_cells)
    warnings = _with_steps(line for line in warnings if line not in of_cells)

    config = analysis.config
    expected = {"stage1": config.fits_events, "stage2": config.stage2}
    missing = [stage for stage, is_wanted in expected.items() if is_wanted and stage not in results]
    title, reaction = _heading(analysis)
    return Report(
        title=title,
        reaction=reaction,
        source=f"{analysis.path.parent.name}/{analysis.path.name}",
        verdict=verdict(results, warnings, missing),
        warnings=warnings,
        failed_cells=_with_steps(failed_cells),
        summary=summary_tables(results, truth),
        tables=tables,
        tprime_bins=_tprime_bins(results.get("stage1", results.get("selection"))),
    )
