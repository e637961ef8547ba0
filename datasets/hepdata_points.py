"""The points of one column of a HEPData table, which a config picks by its name."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from argand.datasets.hepdata_tables import Row, Variable
from argand.datasets.points import Bin, Point
from argand.errors import ConfigError, DataError

_UNITS = re.compile(r"(?P<name>.*?) ?[\[(](?P<units>[^\[\]()]*)[\])]")
_MOST_LISTED = 12  # columns in one message


class Column(NamedTuple):
    """The points of a column, remarks on its errors, and the units of its masses and its values."""

    points: list[Point]
    remarks: list[str]
    mass_units: str
    units: str


def _units(name: str) -> str:
    """The units at the end of a header, in lower case; empty if it has none."""
    match = _UNITS.fullmatch(name)
    return match["units"].lower() if match else ""


def _is_called(header: str, name: str) -> bool:
    """Whether a header is this name, with or without its units."""
    match = _UNITS.fullmatch(header)
    return " ".join(name.split()) in (header, match and match["name"])


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def describe_columns(variables: Sequence[Variable]) -> str:
    """The columns' numbers and names, each with those qualifiers that tell it from the others."""
    entries = []
    for number, variable in enumerate(variables[:_MOST_LISTED], 1):
        own = [
            f'{key} = "{value}"'
            for key, value in variable.qualifiers.items()
            if any(other.qualifiers.get(key) != value for other in variables)
        ]
        entries.append(f'{number}: "{variable.name}" {", ".join(own)}'.strip())
    more = "; …" if len(variables) > _MOST_LISTED else ""
    return f"Its columns are {'; '.join(entries)}{more}."


def _has_qualifier(variable: Variable, key: str, value: str) -> bool:
    """Whether a variable has this qualifier. JSON writes its units after the value."""
    wanted = " ".join(value.split())
    for name, own in variable.qualifiers.items():
        number, _, units = own.partition(" ")
        is_number_with_units = units[:1].isalpha() and number[-1:].isdigit() and number == wanted
        if _is_called(name, key) and (own == wanted or is_number_with_units):
            return True
    return False


def pick_variable(
    path: Path, variables: Sequence[Variable], column: str | int | None, wanted: Mapping[str, str]
) -> Variable:
    """The one variable with this name or number, counted from 1, and the `wanted` qualifiers."""
    found = []
    for number, variable in enumerate(variables, 1):
        is_named = column in (None, number) or _is_called(variable.name, str(column))
        if is_named and all(_has_qualifier(variable, *pair) for pair in wanted.items()):
            found.append(variable)
    if len(found) != 1:
        name = "" if column is None else f' as "{column}"'
        raise ConfigError(
            f"{len(found)} columns of {path} match{name}. Pick one by column and qualifiers. "
            + describe_columns(variables)
        )
    return found[0]


def _number(row: Row, text: str) -> float:
    """The number in a field, or NaN if it is empty or a dash."""
    if text in ("", "-"):
        return math.nan
    try:
        return float(text)
    except ValueError:
        raise DataError(f'{row.place}: "{text:.40}" is no number. Mend the row.') from None


def _bin(row: Row, axis: str) -> Bin:
    """The edges of a row's bin, or twice its value if it has none."""
    texts = row.bins[axis]
    has_edges = all(texts.get(edge, "") not in ("", "-") for edge in ("low", "high"))
    low, high = (texts["low"], texts["high"]) if has_edges else [texts.get("value", "")] * 2
    edges = _number(row, low), _number(row, high)
    if not all(map(math.isfinite, edges)):
        raise DataError(f'{row.place}: "{axis}" has no finite value. Mend the row.')
    return edges


def _sides(row: Row, label: str) -> list[float]:
    """The sizes of a row's error upwards and downwards; 0 where it has none."""
    sizes = []
    for text in row.errors.get(label, ("", "")):
        size = abs(_number(row, text.removesuffix("%")))
        if text.endswith("%"):
            size *= abs(_number(row, row.value)) / 100
        sizes.append(0.0 if math.isnan(size) else size)
    return sizes


def _error_labels(path: Path, variable: Variable, wanted: Sequence[str]) -> tuple[list[str], str]:
    """The labels of the errors to add in quadrature, and a remark if others are left out."""
    known = list(dict.fromkeys(label for row in variable.rows for label in row.errors))
    if not known:
        raise DataError(f'{path}: "{variable.name}" has no errors, so there is no χ².')
    chosen = list(dict.fromkeys(wanted))
    if not wanted:
        chosen = known if len(known) == 1 else [x for x in known if x.lower().startswith("stat")]
    if not chosen or set(chosen) - set(known):
        raise ConfigError(f"{path} has the errors {_listed(known)}. List some of these as errors.")
    left_out = [label for label in known if label not in chosen]
    if wanted or not left_out:
        return chosen, ""
    return chosen, f"The input's errors {_listed(left_out)} are left out. Its key errors adds them."


def _axis(path: Path, axes: Sequence[str], name: str | None, key: str) -> str:
    """The one of the independent variables that has this name. Without a name, the only one."""
    found = [axis for axis in axes if name is None or _is_called(axis, name)]
    if len(found) != 1:
        raise ConfigError(f"{path} is binned in {_listed(axes)}. Name one of these as {key}.")
    return found[0]


def column_points(
    path: Path, variable: Variable, errors: Sequence[str], mass: str | None, tprime: str | None
) -> Column:
    """The points of a variable. `mass` and `tprime` name its independent variables."""
    labels, remark = _error_labels(path, variable, errors)
    remarks = [remark] if remark else []
    axes = list(variable.rows[0].bins)
    tprime_axis = _axis(path, axes, tprime, "tprime") if tprime else None
    mass_axis = _axis(path, [axis for axis in axes if axis != tprime_axis], mass, "mass")
    points = []
    for row in variable.rows:
        sides = [_sides(row, label) for label in labels]
        if not all(math.isclose(up, down) for up, down in sides):
            remarks.append("The input has asymmetric errors. The fit takes the mean of both sides.")
        error = math.hypot(*((up + down) / 2 for up, down in sides))
        own_tprime = _bin(row, tprime_axis) if tprime_axis else None
        value = _number(row, row.value)
        points.append(Point(row.place, _bin(row, mass_axis), value, error, own_tprime))
    return Column(points, list(dict.fromkeys(remarks)), _units(mass_axis), _units(variable.name))
