"""Where a table has a particle's four-vector, from the entry that `columns` has for it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from argand.arrays import Floats
from argand.datasets.formats.expressions import Expression, compile_expression, of_column
from argand.datasets.formats.syntax import BadExpression, Node, parse
from argand.datasets.formats.table import Chunk, Jagged, Table
from argand.errors import DataError

_PATTERNS = "{0}_{1}", "{0}{1}", "{1}{0}", "{1}_{0}", "{0}.{1}"
_CARTESIAN = ("px", "fPx", "fX"), ("py", "fPy", "fY"), ("pz", "fPz", "fZ")
_CYLINDRICAL = ("pt", "fPt"), ("eta", "fEta"), ("phi", "fPhi")
_ENERGY = "e", "pe", "en", "energy", "fE", "fT"
_MASS = "m", "mass", "fM"
_SPACELIKE_SLACK = 0.01  # of E²: how far rounding and resolution may carry m² below zero
_LEAST_PHYSICAL = 0.95  # the share of the events that must have a real mass


@dataclass(frozen=True)
class Components:
    """A four-vector from single numbers: px, py and pz, or else pt, eta and phi."""

    momentum: Sequence[Expression]
    energy: Expression | None = None
    mass: Expression | None = None
    cylindrical: bool = False

    @property
    def expressions(self) -> list[Expression]:
        """The expressions of all components that the file has."""
        return [x for x in (*self.momentum, self.energy, self.mass) if x]

    @property
    def columns(self) -> list[str]:
        """The columns that the components read."""
        return [column for expression in self.expressions for column in expression.columns]

    @property
    def sources(self) -> list[Hashable]:
        """What no other particle may be read from. A beam's pz may be its energy."""
        return [x.signature for x in self.momentum if x.columns]

    def read(self, chunk: Chunk) -> Floats:
        """The four-vectors (4, n) as E, px, py, pz. The energy is NaN if the file has none."""
        vector = np.empty((4, len(chunk)))
        for row, component in zip(vector[1:], self.momentum, strict=True):
            row[:] = component.exact(chunk)
        if self.cylindrical:
            pt, eta, phi = vector[1:]
            with np.errstate(over="ignore", invalid="ignore"):
                vector[1:] = pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)
        if self.energy:
            vector[0] = self.energy.exact(chunk)
        elif self.mass:
            vector[0] = np.sqrt((vector[1:] ** 2).sum(axis=0) + self.mass.numbers(chunk) ** 2)
        else:
            vector[0] = np.nan
        return vector


@dataclass(frozen=True)
class Packed:
    """A four-vector that is one column (n, 4), or one `entry` of a column (n, k, 4).

    `energy_first` is None until the events have told the order.
    """

    column: str
    entry: int | None = None
    energy_first: bool | None = True

    @property
    def columns(self) -> list[str]:
        """The one column that is read."""
        return [self.column]

    @property
    def sources(self) -> list[Hashable]:
        """What no other particle may be read from."""
        return [(self.column, self.entry)]

    def read(self, chunk: Chunk) -> Floats:
        """The four-vectors (4, n) as E, px, py, pz."""
        values = regular_array(chunk, self.column)
        has_entry = values.ndim == 3 and (self.entry or 0) < values.shape[1]
        is_single = values.ndim == 2 and self.entry is None
        if values.shape[-1] != 4 or not (has_entry or is_single):
            shape = ", ".join(map(str, ("n", *values.shape[1:])))
            raise DataError(
                f"{chunk.path}: {self.column} has the shape ({shape}), and is no four-vector. "
                'Name the components, as in ["E", "px", "py", "pz"] or ["p[0]", "p[1]", "p[2]"].'
            )
        if has_entry:
            values = values[:, self.entry or 0]
        vector = values.astype(float).T
        if not np.isfinite(vector).all():
            faulty = ~np.isfinite(vector).all(axis=0)
            fault = f"{self.column} is NaN or infinite"
            raise chunk.error(faulty, fault, "Remove or mend that event, or cut it away.")
        return vector[[3, 0, 1, 2]] if self.energy_first is False else vector

    def with_order(self, chunk: Chunk) -> "Packed":
        """The same part, with the energy at the end that makes the mass real in these events."""
        numbers = self.read(chunk)
        squares = numbers**2
        energy_first = bool(np.median(squares[0] - squares[3]) >= 0)
        energy = numbers[0 if energy_first else 3]
        mass_squared = 2 * energy**2 - squares.sum(axis=0)
        physical = (energy >= 0) & (mass_squared >= -_SPACELIKE_SLACK * energy**2)
        if physical.mean() < _LEAST_PHYSICAL:
            name = self.column
            raise DataError(
                f"{chunk.path}: {name} is neither (E, px, py, pz) nor (px, py, pz, E). "
                f'Give its components in the first order, as in ["{name}[3]", "{name}[0]", …].'
            )
        return replace(self, energy_first=energy_first)


Part = Components | Packed
Sum = Sequence[tuple[int, Part]]  # a particle: the parts that add up to it, each with its sign


def _regular(values: Any, path: Path, column: str) -> Any:
    """Values of any depth as one array. `path` and `column` name them in a message."""
    if not isinstance(values, Jagged):
        return values
    if (values.counts != values.counts[0]).any():
        raise DataError(
            f'{path}: its events differ in the length of "{column}". '
            f'Select one final state, with a cut like "len({column}) == {values.counts[0]}".'
        )
    index = values.starts[:, None] + np.arange(values.counts[0])
    inner = _regular(values.values[index.ravel()], path, column) if index.size else np.empty(0)
    return inner.reshape(*index.shape, *inner.shape[1:])


def regular_array(chunk: Chunk, column: str) -> NDArray[Any]:
    """A column as one array (n, …), with NaN for null. Its rows must all have one shape."""
    values = _regular(chunk.columns[column], chunk.path, column)
    if values.dtype.kind not in "fiubc":
        raise DataError(f'{chunk.path}: the column "{column}" does not hold numbers. Name another.')
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float), np.nan)
    return values


def read_sum(particle: Sum, chunk: Chunk) -> Floats:
    """A particle's four-vectors (4, n) as E, px, py, pz. The energy is NaN if a part has none."""
    (sign, first), *others = particle
    total = first.read(chunk) if sign > 0 else -first.read(chunk)
    for sign, part in others:
        total += sign * part.read(chunk)
    return total


def read_particles(particles: Sequence[Sum], chunk: Chunk) -> Floats:
    """The four-vectors (n, k, 4) of several particles, as E, px, py, pz."""
    stored = _as_stored(particles, chunk)
    if stored is not None:
        return stored
    vectors = np.empty((len(chunk), len(particles), 4))
    for i, particle in enumerate(particles):
        vectors[:, i] = read_sum(particle, chunk).T
    return vectors


def _as_stored(particles: Sequence[Sum], chunk: Chunk) -> Floats | None:
    """A copy of the column that holds just these particles in turn, if one does and is finite."""
    (_, first), *_ = particles[0]
    if not isinstance(first, Packed):
        return None
    values = chunk.columns[first.column]
    if type(values) is not np.ndarray or values.dtype.kind != "f":
        return None
    is_single = values.ndim == 2 and len(particles) == 1
    entries = [None] if is_single else range(len(particles))
    in_turn = [[(1, Packed(first.column, entry))] for entry in entries]
    shape = (4,) if is_single else (len(particles), 4)
    if values.shape[1:] != shape or list(map(list, particles)) != in_turn:
        return None
    vectors = np.array(values, float, order="C").reshape(len(chunk), len(particles), 4)
    return vectors if np.isfinite(vectors).all() else None


def with_orders(particle: Sum, chunk: Chunk) -> Sum:
    """The particle, once these events have told the order of any arrays that it is read from."""
    parts = []
    for sign, part in particle:
        if isinstance(part, Packed) and part.energy_first is None:
            part = part.with_order(chunk)
        parts.append((sign, part))
    return parts


def component_column(table: Table, particle: str, spellings: Sequence[str]) -> str | None:
    """The column that joins a particle's name and one of the `spellings`, in any usual way."""
    names = [pattern.format(particle, word) for pattern in _PATTERNS for word in spellings]
    return table.find(*names, part=particle)


def first_or_entry(column: str, key: str, entry: int | None) -> Expression:
    """One entry of a column of arrays. With none given, it is the first, or the column's number."""
    return of_column(column, key, entry or 0, optional=entry is None)


def named_part(table: Table, name: str, key: str, entry: int | None = None) -> Part | None:
    """The columns of the particle with this name, if the table has any."""
    for coordinates in (_CARTESIAN, _CYLINDRICAL):
        for pattern in _PATTERNS:
            if _spelled(table, pattern, name, coordinates[0]):
                return _components(table, pattern, name, coordinates, key, entry)
    if column := table.find(name):
        return Packed(column, entry, energy_first=None)
    return None


def _spelled(table: Table, pattern: str, name: str, words: Sequence[str]) -> str | None:
    """The column that joins a particle's name and one of the `words` in this `pattern`."""
    return table.find(*(pattern.format(name, word) for word in words), part=name)


def _components(
    table: Table,
    pattern: str,
    name: str,
    coordinates: Sequence[Sequence[str]],
    key: str,
    entry: int | None,
) -> Components:
    """The particle whose columns have this `pattern`, in Cartesian or cylindrical `coordinates`."""

    def component(words: Sequence[str]) -> Expression | None:
        column = _spelled(table, pattern, name, words)
        return first_or_entry(column, key, entry) if column else None

    momentum = []
    for words in coordinates:
        found = component(words)
        if found is None:
            raise table.no_column(pattern.format(name, words[0]), key)
        momentum.append(found)
    energy = component(_ENERGY)
    cylindrical = coordinates is _CYLINDRICAL
    mass = component(_MASS) if cylindrical and not energy else None
    return Components(momentum, energy, mass, cylindrical)


def find_particle(
    table: Table, given: int | str | list[Any], key: str, at_place: Callable[[int], Part]
) -> Sum:
    """The particle of an entry of `columns`: a name, a place, a sum of those, or its components.

    `at_place` gives the particle at a place, counted from 1, of a file that lists them.
    """
    if isinstance(given, int):
        return [(1, at_place(given))]
    if isinstance(given, list) and all(isinstance(place, int) for place in given):
        return [(1, at_place(place)) for place in given]
    if isinstance(given, list):
        components = [compile_expression(text, key, table) for text in given]
        energy = components[0] if len(components) == 4 else None
        return [(1, Components(components[-3:], energy))]
    if part := named_part(table, given, key):
        return [(1, part)]
    try:
        terms = list(_terms(parse(given), 1))
        return [(sign, _term(table, node, key, at_place)) for sign, node in terms]
    except BadExpression as error:
        raise DataError(
            f"{table.no_column(f'{given}_px', key)} Nor is it a sum of particles: {error}"
        ) from None


def _terms(node: Node, sign: int) -> Iterator[tuple[int, Node]]:
    """The terms of a sum, each with its sign. `sign` is that of the whole sum."""
    if node.operator in ("+", "-"):
        left, right = node.operands
        yield from _terms(left, sign)
        yield from _terms(right, sign if node.operator == "+" else -sign)
    else:
        yield sign, node


def _term(table: Table, node: Node, key: str, at_place: Callable[[int], Part]) -> Part:
    """The particle of one term of a sum: a place, a name, or a name with an entry."""
    if node.operator == "number" and isinstance(node.value, int):
        return at_place(node.value)
    entry = None
    if node.operator == "index":
        array, index = node.operands
        if isinstance(index.value, int):
            node = array
            entry = index.value
    if node.operator != "column":
        reason = 'this is no particle. Add up names or places, as in "g1 + g2" or "2 + 3".'
        raise BadExpression(node.start, reason)
    if part := named_part(table, node.value, key, entry):
        return part
    raise table.no_column(f"{node.value}_px", key)
