"""Published intensities and phases, or moments, in the layout of a stage-1 result.

The attribute `measured` of such a Dataset is `INTENSITIES` or `MOMENTS`.
"""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.amplitude_table import rank_one_result
from argand.datasets.points import Point, grid_of
from argand.datasets.spin_density import OK, coordinates
from argand.datasets.store import CELL
from argand.errors import ConfigError, suggest

INTENSITIES = "intensities"
MOMENTS = "moments"
_SAME = 1e-6  # relative: a number that is given twice must agree to this


def _sectors(points: Sequence[Point], sector: Callable[[str], str]) -> dict[str, str]:
    """The sector of each wave that these points name."""
    sectors = {}
    for point in points:
        if point.name not in sectors:
            try:
                sectors[point.name] = sector(point.name)
            except ConfigError as error:
                raise point.fault(str(error)) from None
    return sectors


def _is_measured(point: Point) -> bool:
    """Whether an intensity or a moment is there. Zero with no error marks one that is off."""
    return not np.isnan(point.value) and (point.value != 0 or point.error > 0)


def _is_phase(point: Point, sectors: Mapping[str, str]) -> bool:
    """Whether a point holds a phase. One that has no meaning is an error."""
    if np.isnan(point.value) or not point.error > 0:
        return False
    wave, reference = point.name, point.reference
    if not reference:
        raise point.fault(f'the phase of "{wave}" has no reference. Name the wave it is against.')
    if reference not in sectors:
        raise point.fault(
            f'the phase of "{wave}" is against "{reference}", which is missing from the input. '
            f"Add its intensity, or remove these phases. {suggest(reference, sectors)}"
        )
    if wave == reference and point.value % 360:
        raise point.fault(f'the phase of "{wave}" against itself is not 0. Mend the reference.')
    if sectors[wave] != sectors[reference]:
        raise point.fault(f'"{wave}" and "{reference}" do not interfere. Remove their phase.')
    return wave != reference


def _enter(
    values: Complexes, errors: Floats, at: tuple[int, ...], value: complex, point: Point
) -> None:
    """Write a number and the point's error, or 0, into the arrays. Only a copy may follow it."""
    error = np.nan_to_num(point.error)
    is_same = np.allclose([values[at], errors[at]], [value, error], rtol=_SAME, atol=0)
    if not (np.isnan(values[at]) or is_same):
        raise point.fault(
            f'"{point.name}" appears twice in this cell, with other numbers. Remove one, or give '
            "each its t' bin."
        )
    values[at] = value
    errors[at] = error


def _require_errors(points: Sequence[Point], what: str) -> None:
    """Refuse points that have values, but not a single error."""
    measured = [point for point in points if _is_measured(point)]
    if measured and not any(point.error > 0 for point in measured):
        raise measured[0].fault(f"the {what} have no errors, so there is no χ². Add them.")


def intensity_result(
    intensities: Sequence[Point], phases: Sequence[Point], sector: Callable[[str], str]
) -> xr.Dataset:
    """The points as `rho`, with the intensities on its diagonal and e^{iφ} beside it.

    What is not measured is NaN. An intensity that lacks its error has the error 0.
    """
    _require_errors(intensities, "intensities")
    _require_errors([point for point in phases if point.name != point.reference], "phases")
    points = [*intensities, *phases]
    tprime, mass, cells = grid_of(points)
    sectors = _sectors(points, sector)
    index = {wave: i for i, wave in enumerate(sectors)}
    rho = np.full((len(tprime), len(mass), len(index), len(index)), np.nan, complex)
    errors = np.full(rho.shape, np.nan)
    is_reference = np.zeros(rho.shape[2:], bool)  # whether any phase of a wave is against wave_b
    for point, cell in zip(intensities, cells, strict=False):
        if _is_measured(point):
            _enter(rho, errors, (*cell, index[point.name], index[point.name]), point.value, point)
    for point, cell in zip(phases, cells[len(intensities) :], strict=True):
        if _is_phase(point, sectors):
            a, b = index[point.name], index[point.reference]
            turn = np.exp(1j * np.radians(point.value))
            _enter(rho, errors, (*cell, a, b), turn, point)
            _enter(rho, errors, (*cell, b, a), turn.conjugate(), point)
            is_reference[a, b] = True
    diagonal = np.eye(len(index), dtype=bool)
    return xr.Dataset(
        {
            "rho": ((*CELL, "wave", "wave_b"), rho),
            "intensity_error": ((*CELL, "wave"), errors[..., diagonal]),
            "phase_error": ((*CELL, "wave", "wave_b"), np.where(diagonal, np.nan, errors)),
            "is_reference": (("wave", "wave_b"), is_reference),
            "active": ((*CELL, "wave"), np.isfinite(rho).any(axis=-1)),
            "status": (CELL, np.full(rho.shape[:2], OK)),
        },
        coordinates(tprime, mass, sectors, dict.fromkeys(sectors.values(), 1)),
        {"measured": INTENSITIES},
    )


def _moment_matrix(point: Point, matrices: Mapping[str, Complexes], size: int) -> Complexes:
    """The matrix of a point's moment. It is zero for an H(L,M) that the waves cannot give."""
    name = "".join(point.name.split())
    for known, matrix in matrices.items():
        if "".join(known.split()) == name:
            return matrix
    match = re.fullmatch(r"(H\d\()(\d+),(\d+)\)", name)
    has_kind = match and any(known.startswith(match[1]) for known in matrices)
    if match and has_kind and int(match[3]) <= int(match[2]):
        return np.zeros((size, size), complex)
    raise point.fault(
        f'"{point.name}" is no moment of these waves. {suggest(name, matrices)} List a wave that '
        "has no model in the input's key waves."
    )


def moment_result(
    points: Sequence[Point], sectors: dict[str, str], matrices: Mapping[str, Complexes]
) -> xr.Dataset:
    """The points as independent moments of the waves in `sectors`, which have these `matrices`.

    The amplitudes are no measurement: they only give the starts of a fit their size.
    """
    _require_errors(points, "moments")
    tprime, mass, cells = grid_of(points)
    examples = {"".join(point.name.split()): point for point in points}
    names = sorted(examples)
    values = np.full((len(tprime), len(mass), len(names)), np.nan)
    errors = np.full(values.shape, np.nan)
    for point, cell in zip(points, cells, strict=True):
        if not _is_measured(point):
            continue
        if not point.error > 0:
            raise point.fault(f'"{point.name}" has no error. Give one, or remove the row.')
        at = *cell, names.index("".join(point.name.split()))
        _enter(values, errors, at, point.value, point)
    events = np.abs(np.nan_to_num(values)).max(axis=-1, keepdims=True)
    amplitude = np.sqrt(events / len(sectors)) * np.ones(len(sectors), complex)
    covariance = np.zeros((*values.shape[:2], 2 * len(sectors), 2 * len(sectors)))
    information = np.nan_to_num(errors**-2)[..., None] * np.eye(len(names))
    matrix = [_moment_matrix(examples[name], matrices, len(sectors)) for name in names]
    result = rank_one_result(tprime, mass, sectors, amplitude, covariance, "uncorrelated")
    result = with_moments(result, names, values, information, np.array(matrix))
    return result.assign(
        moment_value=((*CELL, "moment"), values), moment_error=((*CELL, "moment"), errors)
    ).assign_attrs(measured=MOMENTS)


def with_moments(
    waves: xr.Dataset, names: Sequence[str], values: Floats, information: Floats, matrix: Complexes
) -> xr.Dataset:
    """The result, with the moments (t′, mass, moment) to fit and their inverse covariance."""
    return waves.assign(
        free_moment=((*CELL, "moment"), values),
        free_moment_information=((*CELL, "moment", "moment_b"), information),
        moment_matrix=(("moment", "wave", "wave_b"), matrix),
    ).assign_coords(moment=list(names), moment_b=list(names))
