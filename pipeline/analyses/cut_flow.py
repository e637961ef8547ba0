"""The tables that ``argand check`` prints of every kind of analysis."""

from collections.abc import Iterable
from pathlib import Path

from argand.datasets.cut_flow import CutFlow
from argand.reporting.summary import Section


def cut_flow_section(files: Iterable[tuple[str, Path, CutFlow]]) -> Section:
    """The rows left after each step, and the weight, for each (sample, file, cut flow)."""
    rows: list[list[object]] = []
    warnings: list[str] = []
    for sample, path, flow in files:
        first_row = True
        for step, left in flow.rows.items():
            if first_row:
                rows.append([sample, path.name, step, left, flow.weight])
            else:
                rows.append(["", "", step, left, ""])
            first_row = False
        warnings += [f"Warning: {line}" for line in flow.warnings]
    header = ["sample", "file", "step", "rows left", "weight"]
    return Section("Cut flow", header, rows, list(dict.fromkeys(warnings)))
