"""Tables of numbers as CSV, LaTeX and HEPData files. Names stay text in each."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from pathlib import Path
from typing import Any

import yaml

from argand.datasets.files import replacing, sha256

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
} | {c: "\\" + c for c in "&%$#_{}"}


@dataclass(frozen=True)
class NumberTable:
    """`labels` tell the rows apart. `columns` holds values and errors, which may be None.

    A `caveat` is a few words that the numbers must not be read without. Every format shows them.
    """

    name: str
    description: str
    labels: Mapping[str, Sequence[Any]]
    columns: Mapping[str, tuple[Sequence[float], Sequence[float] | None]]
    caveat: str = ""

    @property
    def rows(self) -> range:
        return range(len(next(iter(self.labels.values()))))


def rounded(value: float, error: float) -> tuple[str, str]:
    """A value and its error, to two digits of the error."""
    if not (isfinite(error) and error > 0):
        return f"{value:.6g}", "fixed" if error == 0 else "unknown"
    digits = min(max(0, 1 - floor(log10(error))), 12)
    return f"{value:.{digits}f}", f"{error:.{digits}f}"


def _csv_field(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run these as formulas
        return "'" + value if re.match(r"\s*[=+\-@]|[\t\r]", value) else value
    return repr(float(value)) if isfinite(value) else ""


def write_csv(path: Path, table: NumberTable) -> None:
    """All digits. A missing number is an empty field."""
    columns: dict[str, Any] = dict(table.labels)
    for name, (values, errors) in table.columns.items():
        columns[name] = values
        if errors is not None:
            columns["error" if name == "value" else f"{name}_error"] = errors
    if table.caveat:
        columns["note"] = [table.caveat for _ in table.rows]
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            map(_csv_field, row) for row in [columns, *zip(*columns.values(), strict=True)]
        )


def _latex(text: Any) -> str:
    return "".join(_LATEX.get(c, c) for c in (text if isinstance(text, str) else f"{text:g}"))


def _latex_number(value: float, error: float | None) -> str:
    if not isfinite(value):
        return "--"
    if error is None or not error > 0:
        return f"${value:.4g}$" + (" (fixed)" if error == 0 else "")
    return r"${} \pm {}$".format(*rounded(value, error))


def write_latex(path: Path, table: NumberTable) -> None:
    """A tabular that needs no package."""
    lines = [" & ".join(map(_latex, [*table.labels, *table.columns])) + r" \\ \hline"]
    for i in table.rows:
        numbers = [
            _latex_number(x[i], None if e is None else e[i]) for x, e in table.columns.values()
        ]
        lines.append(
            " & ".join([*(_latex(x[i]) for x in table.labels.values()), *numbers]) + r" \\"
        )
    if table.caveat:
        width = len(table.labels) + len(table.columns)
        lines.append(rf"\hline \multicolumn{{{width}}}{{l}}{{({_latex(table.caveat)})}} \\")
    begin = rf"\begin{{tabular}}{{{'l' * len(table.labels)}{'r' * len(table.columns)}}}"
    with replacing(path) as temporary:
        note = "% " + " ".join(table.description.split())
        temporary.write_text(
            "\n".join([note, begin, *lines, r"\end{tabular}", ""]), encoding="utf-8"
        )


def _hepdata_value(value: float, error: float | None) -> dict[str, Any]:
    if not isfinite(value):
        return {"value": "-"}
    known = error is not None and isfinite(error) and error > 0
    return {"value": float(value)} | (
        {"errors": [{"symerror": float(error or 0), "label": "stat"}]} if known else {}
    )


def write_hepdata(folder: Path, tables: Sequence[NumberTable], comment: str) -> None:
    """A submission: ``submission.yaml``, and a file for each table."""
    documents: list[Any] = [{"comment": comment}]
    files = {"submission.yaml": documents}
    for table in tables:
        labels = [
            {
                "header": {"name": name},
                "values": [{"value": str(x) if isinstance(x, str) else float(x)} for x in values],
            }
            for name, values in table.labels.items()
        ]
        columns = [
            {
                "header": {"name": name},
                "values": [_hepdata_value(x[i], None if e is None else e[i]) for i in table.rows],
            }
            for name, (x, e) in table.columns.items()
        ]
        if table.caveat:
            for column in columns:
                column["qualifiers"] = [{"name": "note", "value": table.caveat}]
        files[f"{table.name}.yaml"] = [
            {"independent_variables": labels, "dependent_variables": columns}
        ]
        keywords = [{"name": "phrases", "values": ["Partial-wave analysis"]}]
        documents.append(
            {
                "name": table.name,
                "description": table.description,
                "keywords": keywords,
                "data_file": f"{table.name}.yaml",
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


def write_tables(folder: Path, tables: Sequence[NumberTable], comment: str) -> None:
    """All tables in all formats. `comment` heads the HEPData submission."""
    for table in tables:
        as_csv, as_latex, _ = table_files(table.name)
        write_csv(folder / as_csv, table)
        write_latex(folder / as_latex, table)
    write_hepdata(folder / "hepdata", tables, comment)


def superseded_tables(folder: Path, checksums: Mapping[str, str]) -> list[str]:
    """The files of an export with no note that show other results than those with `checksums`.

    A refit changes both formats that hold all digits. If only one differs, the user changed it.
    """
    superseded = []
    for name in {Path(file).stem for file in checksums if file.startswith("csv/")}:
        files = [x for x in table_files(name) if (folder / x).is_file()]
        changed = {Path(x).suffix for x in files if sha256(folder / x) != checksums[x]}
        if changed >= {".csv", ".yaml"}:
            superseded += files
    return superseded
