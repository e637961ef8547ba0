"""Reading a ``stage2.input`` of a binned analysis that is no store."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import xarray as xr

from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.wave_sources import known_spelling
from argand.arrays import Complexes
from argand.config.inputs import MAPS, Published, Series
from argand.config.load import dotted
from argand.datasets import covariance_tables
from argand.datasets.amplitude_table import read_amplitude_table
from argand.datasets.hepdata import read_hepdata
from argand.datasets.hepdata_points import column_points, describe_columns, pick_variable
from argand.datasets.hepdata_tables import Variable, is_hepdata_table, read_variables
from argand.datasets.measured_waves import intensity_result, moment_result
from argand.datasets.point_tables import read_named_table, read_plain_points, table_points
from argand.datasets.points import Point, may_be_radians, with_defaults
from argand.datasets.tables import find_columns
from argand.datasets.text_files import is_binary
from argand.errors import ConfigError, DataError
from argand.physics.reaction import Reaction
from argand.stage2_resfit.measurement import with_spin_density

_KEY = "stage2.input"
_AMPLITUDE_COLUMNS = ["wave", "re", "im"]
_INTENSITY_COLUMNS = ["wave", "intensity"]
_MOMENT_COLUMNS = ["moment", "value"]
_GEV = {"gev": 1.0, "mev": 1e-3}  # of each unit of mass
_DEGREES = dict.fromkeys(["rad", "rads", "radian", "radians"], 180 / np.pi) | {"mrad": 0.18 / np.pi}


def _require_text(path: Path) -> None:
    if not path.is_file() or is_binary(path):
        raise DataError(f"{path}: is no text file. Name one table, and unpack an archive first.")


def _completed(
    points: Sequence[Point], table: Published, tprime: object, mass_units: str = ""
) -> list[Point]:
    """The points in GeV, with what the config says of their bins."""
    unit = re.sub(r"/c\W*[2²]?\W*$", "", mass_units.replace(" ", "")).strip("$")
    if unit not in _GEV and re.search("[kmgt]ev", unit):
        raise ConfigError(f'the axis has the unit "{mass_units}". Give a mass in GeV or MeV.')
    return with_defaults(
        points,
        unit=_GEV.get(unit, _GEV[table.units.lower()]),
        bin_width=table.bin_width,
        tprime=(tprime[0], tprime[1]) if isinstance(tprime, list) else None,
    )


def _series_points(
    path: Path, table: Published, series: Series, variables_of: Callable[[Path], list[Variable]]
) -> tuple[list[Point], list[str], str]:
    """The points of one file or column, remarks on them, and the units of their values."""
    _require_text(path)
    tprime = series.tprime or table.tprime
    axis = tprime if isinstance(tprime, str) else None
    if not is_hepdata_table(path):
        if series.column or series.qualifiers or axis:
            raise ConfigError(
                f'{path} is no HEPData table, with errors in columns like "stat +" and "stat -". '
                "A plain file takes columns = [1, 2, 3], and its tprime as [low, high]."
            )
        return _completed(read_plain_points(path, series.columns), table, tprime), [], ""
    if series.columns:
        raise ConfigError(f"{path} is a HEPData table. Give its column, and remove columns.")
    variable = pick_variable(path, variables_of(path), series.column, series.qualifiers)
    column = column_points(path, variable, table.errors, table.mass, axis)
    points = _completed(column.points, table, tprime, column.mass_units)
    return points, column.remarks, column.units


def _mapped_points(analysis: Binned, table: Published) -> tuple[dict[str, list[Point]], list[str]]:
    """The intensities, phases and moments of the files that a table names, and remarks."""
    found: dict[str, list[Point]] = {kind: [] for kind in MAPS}
    remarks = []
    variables_of = cache(read_variables)
    entries = [
        (kind, name, series)
        for kind in MAPS
        for name, listed in getattr(table, kind).items()
        for series in listed
    ]
    for kind, name, series in entries:
        key = dotted("stage2", "input", kind, name)
        path = analysis.existing(analysis.need(series.path or table.path, f"{key}.path"), key)
        with analysis.blame(key):
            points, own_remarks, units = _series_points(path, table, series, variables_of)
        if not any(point.error > 0 for point in points):
            raise DataError(f'{path}: has no errors for "{name}", so there is no χ². Add them.')
        factor = _DEGREES.get(units.strip(), 1.0) if kind == "phases" else 1.0
        reference = series.reference or ""
        found[kind] += [
            replace(
                p, name=name, reference=reference, value=factor * p.value, error=factor * p.error
            )
            for p in points
        ]
        remarks += own_remarks
    return found, remarks


def _tabulated_points(
    analysis: Binned, table: Published, path: Path
) -> tuple[dict[str, list[Point]], list[str], dict[str, object]]:
    """The intensities, phases and moments in one table, remarks, and the attributes of its note."""
    _require_text(path)
    layout = find_columns(path, [_INTENSITY_COLUMNS, _MOMENT_COLUMNS])
    if layout is None and is_hepdata_table(path):
        raise analysis.error(
            _KEY,
            f"{path} is a HEPData table. Say which wave each column is, in the input's "
            f"intensities and phases. {describe_columns(read_variables(path))}",
        )
    if layout is None:
        raise DataError(
            f"{path}: no header line names all of the columns wave, re and im; or wave and "
            "intensity; or moment and value. Add or rename them. A plain file of mass, value and "
            f"error goes into {_KEY}.intensities."
        )
    rows = read_named_table(path, layout)
    found: dict[str, list[Point]] = {kind: [] for kind in MAPS}
    if layout == _MOMENT_COLUMNS:
        found["moments"] = table_points(rows, "moment", "value", "error")
    else:
        found["intensities"] = table_points(rows, "wave", "intensity", "intensity_error")
        if "phase" in rows.columns:
            found["phases"] = table_points(rows, "wave", "phase", "phase_error")
    remarks = []
    if covariance_tables.exported_files(path.parent, covariance_tables.AMPLITUDES):
        remarks.append(
            f"{path.name} has no correlations. To fit with them, give its folder as the input."
        )
    found = {kind: _completed(points, table, table.tprime) for kind, points in found.items()}
    return found, remarks, covariance_tables.caveat_attributes(rows)


def _radians_remarks(phases: Sequence[Point]) -> list[str]:
    """A remark if the phases are all so small that they may be in radians."""
    if may_be_radians([point.value for point in phases if point.error > 0]):
        return ["All phases of the input lie within ±6.3. They must be in degrees, not radians."]
    return []


def _moment_waves(analysis: Binned, reaction: Reaction, table: Published) -> dict[str, str]:
    """The sector of each wave that the moments may hold: the model's, and the listed ones."""
    config = analysis.need(analysis.config.stage2, "stage2")
    modelled = [wave for entry in config.resonances.values() for wave in entry.waves]
    names = [
        known_spelling(analysis, reaction, x) for x in [*config.waves, *modelled, *table.waves]
    ]
    with analysis.blame("stage2"):
        return {name: reaction.sector(name) for name in names}


def _moments_in_any_order(reaction: Reaction, waves: list[str]) -> dict[str, Complexes]:
    """The matrices of these waves' moments. An element of ρ may name its two in either order."""
    if not waves:
        return {}
    backwards = {name: x[::-1, ::-1] for name, x in reaction.moments(waves[::-1]).items()}
    return backwards | reaction.moments(waves)


def read_published(analysis: Binned, table: Published) -> xr.Dataset:
    """The intensities and phases, or the moments, that a table of the config names."""
    reaction = make_reaction(analysis)
    attributes: dict[str, object] = {}
    if table.intensities or table.moments:
        found, remarks = _mapped_points(analysis, table)
    else:
        path = analysis.existing(table.path or "", _KEY)
        found, remarks, attributes = _tabulated_points(analysis, table, path)
    if analysis.need(analysis.config.stage2, "stage2").assumed_error:
        raise analysis.error("stage2.assumed_error", "is for amplitudes. Remove the key.")
    if found["moments"]:
        sectors = _moment_waves(analysis, reaction, table)
        matrices = _moments_in_any_order(reaction, list(sectors))
        if not matrices:
            raise analysis.error(_KEY, "holds moments, and this reaction and model give none.")
        result = moment_result(found["moments"], sectors, matrices)
    else:
        if table.waves:
            raise analysis.error(f"{_KEY}.waves", "is for moments. Remove the key.")
        spell = cache(partial(known_spelling, analysis, reaction))
        intensities = [replace(point, name=spell(point.name)) for point in found["intensities"]]
        phases = [
            replace(p, name=spell(p.name), reference=spell(p.reference or table.reference or ""))
            for p in found["phases"]
        ]
        result = intensity_result(intensities, phases, reaction.sector)
        remarks += _radians_remarks(phases)
    return result.assign_attrs(attributes | {"remarks": list(dict.fromkeys(remarks))})


def _read_export(analysis: Binned, reaction: Reaction, path: Path) -> xr.Dataset:
    """The stage 1 in an export's table of amplitudes, with the moments that lie beside it."""
    config = analysis.need(analysis.config.stage2, "stage2")
    if config.assumed_error:
        message = f"{path} has errors of its own. Remove the key."
        raise analysis.error("stage2.assumed_error", message)
    if config.branch:
        message = "an export holds only one solution of each cell. Give the store as the input."
        raise analysis.error("stage2.branch", message)
    with analysis.blame(_KEY):
        waves = with_spin_density(covariance_tables.read_amplitudes(path, reaction.sector))
    matrices = reaction.moments(list(waves["wave"].values))
    of_moments = path.with_name(f"{covariance_tables.MOMENTS}.csv")
    if matrices and of_moments.is_file():
        return covariance_tables.read_moments(of_moments, waves, matrices)
    return waves


def read_input(analysis: Binned, path: Path) -> xr.Dataset:
    """An export, a table of any kind, or the folder of HEPData record 82958."""
    config = analysis.need(analysis.config.stage2, "stage2")
    reaction = make_reaction(analysis)
    exported = covariance_tables.exported_files(path, covariance_tables.AMPLITUDES)
    if exported:
        return _read_export(analysis, reaction, exported[0])
    if not path.is_file():
        return with_spin_density(read_hepdata(path, reaction.sector, config.assumed_error))
    if not find_columns(path, [_AMPLITUDE_COLUMNS]):
        return read_published(analysis, Published(path=str(path)))
    spell = partial(known_spelling, analysis, reaction)
    table = read_amplitude_table(path, reaction.sector, config.assumed_error, spell)
    return with_spin_density(table)
