"""Tables of numbers as CSV, LaTeX and HEPData files. Names stay text in each."""

import csv
import re
from collections.abc import Mapping, Sequence
from math import isfinite
from numbers import Integral
from pathlib import Path
from typing import Any

import yaml

from argand.datasets.files import replacing, sha256
from argand.datasets.markup import column_heading, latex, latex_number, latex_text
from argand.datasets.result_table import Table, rounded

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # a spreadsheet would run text that begins like this


def _csv_field(value: Any) -> Any:
    """Text as it is, and a number with all its digits; empty if it is not finite."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return repr(float(value)) if isfinite(value) else ""


def error_name(name: str) -> str:
    """The name of a variable's error, in the store and in an export."""
    return "error" if name == "value" else f"{name}_error"


def write_csv(path: Path, table: Table) -> None:
    """Write a table as CSV, with all digits. A missing number is an empty field."""
    columns = {column.header: column.values for column in table.labels}
    for column in table.numbers:
        columns[column.header] = column.values
        if column.errors is not None:
            columns[error_name(column.header)] = column.errors
    if table.caveat:
        columns["note"] = [table.caveat for _ in table.rows]
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([_csv_field(header) for header in columns])
        for row in zip(*columns.values(), strict=True):
            writer.writerow([_csv_field(value) for value in row])


def _latex_label(label: Any) -> str:
    """A name, or the edge of a bin."""
    return latex(label) if isinstance(label, str) else f"${latex_number(f'{label:g}')}$"


def _latex_value(value: float, error: float | None) -> str:
    """A value with its error, rounded to suit that. An error of 0 marks a fixed parameter."""
    if not isfinite(value):
        return "--"
    if error is not None and error > 0:
        return r"${} \pm {}$".format(*map(latex_number, rounded(value, error)))
    number = latex_number(str(value) if isinstance(value, Integral) else f"{value:.4g}")
    return f"${number}$ (fixed)" if error == 0 else f"${number}$"


def _has_value(table: Table, row: int) -> bool:
    """Whether a row has a finite number, or the table has no numbers at all."""
    return not table.numbers or any(isfinite(column.values[row]) for column in table.numbers)


def write_latex(path: Path, table: Table) -> None:
    """Write a table as a LaTeX tabular that needs no package. Rows with no value are left out."""
    labels = table.labels
    numbers = table.numbers
    header = [column.header for column in labels] + [column.header for column in numbers]
    header = [column_heading(word).replace("_", " ") for word in header]
    lines = [" & ".join(map(latex_text, header)) + r" \\ \hline"]
    rows = [row for row in table.rows if _has_value(table, row)]
    for row in rows:
        entries = [_latex_label(column.values[row]) for column in labels]
        entries += [_latex_value(column.values[row], column.error(row)) for column in numbers]
        lines.append(" & ".join(entries) + r" \\")
    across = rf"\multicolumn{{{len(header)}}}{{l}}"
    if not rows:
        lines.append(rf"{across}{{(no values)}} \\")
    if table.caveat:
        lines.append(rf"\hline {across}{{({latex_text(table.caveat)})}} \\")
    comments = ["% " + " ".join(table.title.split())]
    if len(rows) < len(table.rows):
        comments.append(f"% Rows with no value, which are left out: {len(table.rows) - len(rows)}.")
    alignment = "l" * len(labels) + "r" * len(numbers)
    begin = rf"\begin{{tabular}}{{{alignment}}}"
    with replacing(path) as temporary:
        temporary.write_text(
            "\n".join([*comments, begin, *lines, r"\end{tabular}", ""]), encoding="utf-8"
        )


def _hepdata_value(value: float, error: float | None) -> dict[str, Any]:
    """HEPData's entry for a value, with its error if that is positive and finite."""
    if not isfinite(value):
        return {"value": "-"}
    entry: dict[str, Any] = {"value": float(value)}
    if error is not None and isfinite(error) and error > 0:
        entry["errors"] = [{"symerror": float(error), "label": "stat"}]
    return entry


def _hepdata_variables(table: Table) -> dict[str, Any]:
    """The content of a table's own file."""
    independent = []
    for labels in table.labels:
        values = [{"value": str(x) if isinstance(x, str) else float(x)} for x in labels.values]
        independent.append({"header": {"name": labels.header}, "values": values})
    dependent = []
    for numbers in table.numbers:
        values = [_hepdata_value(numbers.values[row], numbers.error(row)) for row in table.rows]
        variable: dict[str, Any] = {"header": {"name": numbers.header}, "values": values}
        if table.caveat:
            variable["qualifiers"] = [{"name": "note", "value": table.caveat}]
        dependent.append(variable)
    return {"independent_variables": independent, "dependent_variables": dependent}


def write_hepdata(folder: Path, tables: Sequence[Table], comment: str) -> None:
    """Write a submission: ``submission.yaml``, and a file for each table."""
    submission: list[Any] = [{"comment": comment}]
    files = {"submission.yaml": submission}
    for table in tables:
        data_file = f"{table.name}.yaml"
        files[data_file] = [_hepdata_variables(table)]
        submission.append(
            {
                "name": table.name,
                "description": table.title,
                "keywords": [{"name": "phrases", "values": ["Partial-wave analysis"]}],
                "data_file": data_file,
            }
        )
    for name, content in files.items():
        with replacing(folder / name) as temporary, temporary.open("w", encoding="utf-8") as file:
            yaml.dump_all(
                content,
                file,
                getattr(yaml, "CSafeDumper", yaml.SafeDumper),
                sort_keys=False,
                default_flow_style=None,
            )


def table_files(name: str) -> list[str]:
    """Where a table lies in an export: as CSV, as LaTeX and for HEPData."""
    return [f"csv/{name}.csv", f"latex/{name}.tex", f"hepdata/{name}.yaml"]


def write_tables(folder: Path, tables: Sequence[Table], comment: str) -> None:
    """Write all tables in all formats. `comment` heads the HEPData submission."""
    for table in tables:
        as_csv, as_latex, _ = table_files(table.name)
        write_csv(folder / as_csv, table)
        if not table.csv_only:
            write_latex(folder / as_latex, table)
    write_hepdata(folder / "hepdata", [table for table in tables if not table.csv_only], comment)


def superseded_tables(folder: Path, checksums: Mapping[str, str]) -> list[str]:
    """The files of an export with no note that show other results than those with `checksums`.

    A refit changes both formats that hold all digits. If only one differs, the user changed it.
    """
    superseded = []
    for name in {Path(file).stem for file in checksums if file.startswith("csv/")}:
        files = [x for x in table_files(name) if (folder / x).is_file()]
        changed = {Path(x).suffix for x in files if sha256(folder / x) != checksums[x]}
        if ".csv" in changed and ".yaml" in changed:
            superseded += files
    return superseded
