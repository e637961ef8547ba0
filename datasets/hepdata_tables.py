"""Any table that HEPData gives for download, as CSV, YAML or JSON, in one form."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from argand.datasets.tables import is_row, split_fields
from argand.datasets.text_files import text_lines
from argand.errors import DataError

_EDGE_COLUMN = re.compile(r"(?P<axis>.*) (?P<edge>LOW|HIGH)")
_SEPARATORS = ",;\t"
_STRUCTURED = ".yaml", ".yml", ".json"


class Row(NamedTuple):
    """One entry of a variable. Its numbers are still text.

    Attributes
    ----------
    bins : for each independent variable by name, its "value", or its "low" and "high", or all.
    errors : by label, the error upwards and the error downwards.
    """

    place: str
    bins: Mapping[str, Mapping[str, str]]
    value: str
    errors: Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Variable:
    """A dependent variable. Its `name` ends in any units, as in "M [GEV]"."""

    name: str
    qualifiers: Mapping[str, str]
    rows: list[Row] = field(default_factory=list)


def _text(value: object) -> str:
    return "" if value is None else " ".join(str(value).split())


def _with_units(name: object, units: object) -> str:
    return f"{_text(name)} [{_text(units)}]" if units else _text(name)


def _row(place: str, axes: Sequence[str], bins: Sequence[Any], entry: Any) -> Row:
    """The row of an entry of YAML or JSON, which write values and errors alike."""
    errors = {}
    for i, error in enumerate(entry.get("errors") or []):
        label = _text(error.get("label")) or "error"
        if error.get("hide"):  # the website's filler for a value that has no error
            continue
        if label in errors:
            label = f"{label}_{i + 1}"
        sides = error.get("asymerror") or dict.fromkeys(("plus", "minus"), error["symerror"])
        errors[label] = _text(sides["plus"]), _text(sides["minus"])
    texts = [{key: _text(number) for key, number in own.items()} for own in bins]
    return Row(place, dict(zip(axes, texts, strict=True)), _text(entry["value"]), errors)


def _from_submission(path: Path, table: Any) -> list[Variable]:
    """The variables of a table as it is submitted, which is also the download in YAML."""
    independent = table["independent_variables"]
    axes = [_with_units(x["header"]["name"], x["header"].get("units")) for x in independent]
    bins = list(zip(*(x["values"] for x in independent), strict=True))
    variables = []
    for own in table["dependent_variables"]:
        name = _with_units(own["header"]["name"], own["header"].get("units"))
        qualifiers = {_text(q["name"]): _text(q["value"]) for q in own.get("qualifiers") or []}
        rows = [
            _row(f'{path}: "{name}", row {i}', axes, *pair)
            for i, pair in enumerate(zip(bins, own["values"], strict=True), 1)
        ]
        variables.append(Variable(name, qualifiers, rows))
    return variables


def _from_website(path: Path, table: Any) -> list[Variable]:
    """The variables of the download in JSON, where a header or qualifier may span several."""
    names = []
    for header in table["headers"]:
        names += [_text(header["name"])] * int(header.get("colspan", 1))
    count = len(table["values"][0]["x"])
    qualifiers: list[dict[str, str]] = [{} for _ in names[count:]]
    for key, entries in (table.get("qualifiers") or {}).items():
        first = 0
        for entry in entries:
            first = max(first, int(entry.get("group", first)))
            span = int(entry.get("colspan", 1))
            for own in qualifiers[first : first + span]:
                own[_text(key)] = _text(entry["value"])
            first += span
    variables = [Variable(*pair) for pair in zip(names[count:], qualifiers, strict=True)]
    for i, row in enumerate(table["values"], 1):
        for group, entry in enumerate(row["y"]):
            variable = variables[int(entry.get("group", group))]
            place = f'{path}: "{variable.name}", row {i}'
            variable.rows.append(_row(place, names[:count], row["x"], entry))
    return variables


def _header_fields(line: str) -> tuple[list[str], str] | None:
    """The names in a line and their separator, if it is a header with a pair of error columns."""
    for separator in _SEPARATORS:
        names = [name.strip("'") for name in split_fields(line, separator)]
        if any(map(_has_errors, [names] * len(names), range(len(names)))):
            return names, separator
    return None


def _has_errors(names: Sequence[str], column: int) -> bool:
    """Whether the two columns after this one are like "stat +" and "stat -"."""
    pair = names[column + 1 : column + 3]
    return len(pair) == 2 and pair[0].endswith(" +") and pair[1] == pair[0][:-1] + "-"


def _csv_row(place: str, names: Sequence[str], fields: Sequence[str], column: int) -> Row:
    """The row of the variable in one column. The axes come before the first variable."""
    first = next(i for i in range(len(names)) if _has_errors(names, i))
    bins: dict[str, dict[str, str]] = {}
    for name, text in zip(names[:first], fields, strict=False):
        edge = _EDGE_COLUMN.fullmatch(name)
        axis, key = (edge["axis"], edge["edge"].lower()) if edge else (name, "value")
        bins.setdefault(axis, {})[key] = text
    errors: dict[str, tuple[str, str]] = {}
    at = column
    while _has_errors(names, at):
        label = names[at + 1].removesuffix(" +")
        errors[f"{label}_{at}" if label in errors else label] = fields[at + 1], fields[at + 2]
        at += 2
    return Row(place, bins, fields[column], errors)


def _from_csv(path: Path) -> list[Variable]:
    """The variables of the download in CSV, which has a block with a header for each."""
    variables: list[Variable] = []
    qualifiers: dict[str, str] = {}
    block: dict[int, Variable] = {}  # by column
    names: list[str] = []
    separator = ","
    for number, line in enumerate(text_lines(path), 1):
        if line.lstrip('"').startswith("#:"):
            key, *values = max((split_fields(line, own) for own in _SEPARATORS), key=len)
            values = [_text(value) for value in values if value.strip()]
            qualifiers[_text(key[2:])] = ",".join(values)
            block = {}
        elif header := _header_fields(line):
            names, separator = header
            columns = [i for i, name in enumerate(names) if not name.endswith((" +", " -"))]
            for i, name in enumerate(names):
                if name.endswith(" +") and not _has_errors(names, i - 1):
                    raise DataError(f'{path}: line {number}: "{name}" lacks its column of "-".')
            own = {key: value for key, value in qualifiers.items() if value and ": " not in key}
            block = {i: Variable(names[i], own) for i in columns if _has_errors(names, i)}
            variables += block.values()
            qualifiers = {}
        elif block and is_row(line):
            fields = [text.strip("'") for text in split_fields(line, separator)]
            place = f"{path}: line {number}"
            if len(fields) < len(names) or any(fields[len(names) :]):
                raise DataError(f"{place} has {len(fields)} fields, and the header {len(names)}.")
            for column, variable in block.items():
                variable.rows.append(_csv_row(place, names, fields, column))
    return variables


def is_hepdata_table(path: Path) -> bool:
    """Whether a file is YAML or JSON, or has the comments or error columns of HEPData's CSV."""
    if path.suffix.lower() in _STRUCTURED:
        return True
    return any(line.startswith("#: ") or _header_fields(line) for line in text_lines(path))


def read_variables(path: Path) -> list[Variable]:
    """The dependent variables of a HEPData table. In CSV, those are the columns with errors."""
    if path.suffix.lower() not in _STRUCTURED:
        variables = _from_csv(path)
        if not variables:
            raise DataError(f'{path}: the table has no errors, in columns like "stat +", "stat -".')
        return variables
    text = "\n".join(text_lines(path))
    try:
        if path.suffix.lower() == ".json":
            table = json.loads(text)
        else:
            table = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if "dependent_variables" in table:
            return _from_submission(path, table)
        return _from_website(path, table)
    except (
        yaml.YAMLError,
        RecursionError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
    ) as e:
        raise DataError(
            f"{path}: is no whole table of HEPData ({type(e).__name__}: {e}). Name the file of "
            "one table, or download it again."
        ) from None
