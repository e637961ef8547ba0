"""The parts of what ``argand check`` prints that several kinds of analysis share."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from argand.datasets.cut_flow import CutFlow
from argand.datasets.result_table import Table, text_table
from argand.fitting.parameters import Parameter


def describe_parameters(parameters: Mapping[str, Parameter]) -> str:
    """The start values in one line, with ≈ for those that float."""
    return ", ".join(f"{key} {'≈' if p.free else '='} {p.start:g}" for key, p in parameters.items())


def cut_flow_table(files: Iterable[tuple[str, Path, CutFlow]]) -> Table:
    """The rows left after each step, and the weight, for each (sample, file, cut flow)."""
    rows: list[list[object]] = []
    warnings: list[str] = []
    for sample, path, flow in files:
        for i, (step, left) in enumerate(flow.rows.items()):
            if i == 0:
                rows.append([sample, path.name, step, left, flow.weight])
            else:
                rows.append(["", "", step, left, ""])
        warnings += [f"Warning: {line}" for line in flow.warnings]
    header = ["sample", "file", "step", "rows left", "weight"]
    return text_table("Cut flow", header, rows, list(dict.fromkeys(warnings)))
