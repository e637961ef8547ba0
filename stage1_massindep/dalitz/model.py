"""A Dalitz amplitude, M = Σ_terms Σ_combinations Σ_k Z^k g_k(s) f(s).

Every term is a polynomial in Z = 4pq cos θ, with coefficients that depend on its pair's squared
mass s alone. A fit tabulates those on a fine mesh in s and adds the terms up there. One sparse
matrix then takes the table to the events. So a step costs the same for any number of resonances,
and floating a mass costs next to nothing. `exact` evaluates the terms at the points themselves.

The part of a coupling that changes its sign with the charge has rows of its own. So has all that
adds incoherently, and each such part has its own matrix: the intensity is Σ |matrix · table|².
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.dual import differentiate
from argand.fitting.parameters import Parameter
from argand.physics.dalitz.charges import CHARGES, has_charges, with_charge
from argand.physics.dalitz.conventions import Conventions, spin_coefficients
from argand.physics.dalitz.decay import Decay, Pair
from argand.physics.dalitz.quadrature import quadrature
from argand.physics.dalitz.resolution import smeared_shape
from argand.stage1_massindep.dalitz.layout import (
    DEFAULT_ORDER,
    mesh_of,
    panel_edges,
    peak_of,
    resolves,
)
from argand.stage1_massindep.dalitz.sparse import intensity, weighted_square
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    IsobarTerm,
    Term,
    all_parameters,
    complex_number,
)


class Block(NamedTuple):
    """A part of the table: the coefficient of Z^power in some pair.

    Attributes
    ----------
    odd : whether it is multiplied by the charge.
    alone : the index of the term, if this interferes with no other.
    spread : whether it is what a resolution adds, in which even the combinations do not interfere.
    """

    mode: int
    pair: Pair
    symmetrised: bool
    power: int
    odd: bool
    alone: int | None
    spread: bool


class Tabulated(NamedTuple):
    """A term in its rows. Its derivatives are weights[:, j] × slopes[i], or else just slopes[i]."""

    value: Complexes
    slopes: Sequence[Complexes]
    weights: Floats | None = None


class _Shape(NamedTuple):
    """A normalised shape with its spin factor, and below it its derivatives: (1 + parameter, row).

    `scale` is the factor that normalised it, and `log_slopes` are the derivatives of its logarithm.
    """

    rows: Complexes
    scale: float
    log_slopes: Floats


def _with_odd_rows(
    even: Tabulated, value: Complexes, by_shape: Iterable[Complexes], by_real: Complexes
) -> Tabulated:
    """A term, followed by the rows of its difference, whose derivatives by Re Δ are `by_real`."""
    zero = np.zeros(len(value))
    of_even = [*even.slopes, zero, zero]
    of_odd = [zero, zero, *by_shape, by_real, 1j * by_real]
    slopes = [np.concatenate(both) for both in zip(of_even, of_odd, strict=True)]
    return Tabulated(np.concatenate([even.value, value]), slopes, even.weights)


def next_order(order: int) -> int:
    """The order of the quadrature that checks, and may replace, one of this `order`."""
    return max(ceil(1.5 * order), DEFAULT_ORDER + 2)


@dataclass(frozen=True, eq=False)
class DalitzModel:
    """The amplitudes of one or more `modes` over the same plot. x begins with their parameters.

    `order` is that of the quadrature. The grid and the meshes follow the peaks and knots of the
    terms in `layout`, by default its own. Models with one order and layout share their integration.
    A `charged` model describes both charges. At points that have none, it takes the couplings'
    mean. One that is not `smeared` ignores its terms' resolutions. With a `blinding_key`, nothing
    may be shown of a single charge, and the overall asymmetry is hidden.
    """

    decay: Decay
    conventions: Conventions
    terms: Sequence[Term]
    order: int = DEFAULT_ORDER
    modes: Sequence[str] = ("",)
    layout: Sequence[Term] | None = None
    charged: bool = False
    smeared: bool = True
    blinding_key: str | None = None
    _shapes: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def parameters(self) -> list[Parameter]:
        own = [p for term in self.terms for p in term.parameters]
        further = [p for term in self.terms for p in all_parameters(term)]
        return list({p.name: p for p in (*own, *further)}.values())

    def places(self, parameters: Sequence[Parameter]) -> Ints:
        """Where these parameters lie in x."""
        return np.array([self._places[p.name] for p in parameters])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {p.name: i for i, p in enumerate(self.parameters)}

    @cached_property
    def spans(self) -> list[Ints]:
        """Where each term's couplings and shape lie in x."""
        return [self.places(term.parameters) for term in self.terms]

    @cached_property
    def _whole_spans(self) -> list[Ints]:
        """The same, with any resolution and difference."""
        return [self.places(all_parameters(term)) for term in self.terms]

    @property
    def blinded(self) -> list[str]:
        """The names of the terms whose differences have hidden offsets."""
        return [term.name for term in self.terms if term.difference and term.difference.key]

    @property
    def sharp(self) -> "DalitzModel":
        """The model with a perfect resolution, and the same x."""
        return self._unsmeared if any(map(self._is_smeared, self.terms)) else self

    @cached_property
    def _unsmeared(self) -> "DalitzModel":
        return replace(self, smeared=False)

    def _is_smeared(self, term: Term) -> bool:
        return self.smeared and term.resolution is not None

    @property
    def resolved(self) -> Sequence[Term]:
        """The terms that the grid and the meshes are laid out for."""
        return self.terms if self.layout is None else self.layout

    def terms_at(self, x: Floats) -> list[Term]:
        """The terms, with their line shapes starting at x."""
        terms: list[Term] = []
        for term, span in zip(self.terms, self.spans, strict=True):
            if isinstance(term, IsobarTerm):
                values = zip(term.shape.items(), x[span][2:], strict=True)
                shape = {key: replace(p, start=value) for (key, p), value in values}
                resolution = term.resolution
                if resolution:
                    resolution = replace(resolution, start=x[self._places[resolution.name]])
                term = replace(term, shape=shape, resolution=resolution)
            terms.append(term)
        return terms

    def resolving(self, terms: Sequence[Term]) -> "DalitzModel":
        """The model with these terms' peaks in its layout too; itself if they are there."""
        layout = list(self.resolved)
        for term in terms:
            if not any(resolves(known, term) for known in layout):
                layout.append(term)
        return replace(self, layout=layout) if len(layout) > len(self.resolved) else self

    def around(self, x: Floats) -> "DalitzModel":
        """The model with a layout that resolves the peaks at x."""
        return self.resolving(self.terms_at(x))

    def combinations(self, pair: Pair, symmetrised: bool) -> list[Pair]:
        """The pairs that a term acts in: its own, and those that identical daughters make of it."""
        return self.decay.combinations(pair) if symmetrised else [pair]

    @cached_property
    def edges(self) -> list[Floats]:
        """For each of `PAIRS`, the squared masses around which the amplitude changes quickly."""
        return panel_edges(self.decay, self.resolved)

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Quadrature points and weights over the whole plot."""
        return quadrature(self.decay, self.edges, self.order)

    @cached_property
    def meshes(self) -> dict[Pair, Floats]:
        """The nodes in s on which the terms of each pair are tabulated."""
        pairs = dict.fromkeys(term.pair for term in self.terms)
        return {pair: mesh_of(self.decay, pair, self.resolved, self.order) for pair in pairs}

    def _spin(self, term: Term, s: Floats, mass: Any = None) -> dict[int, Any]:
        """The coefficients g_k(s) of a term's spin factor, by the power k of Z."""
        kind = self.conventions.spin_factor
        return spin_coefficients(self.decay, term.pair, term.L, s, kind, mass)

    @cached_property
    def _rows(self) -> tuple[dict[Block, Ints], list[Ints]]:
        """The rows of each block in the table, and those of each term: a mesh for each power."""
        blocks: dict[Block, Ints] = {}
        places = []
        for j, term in enumerate(self.terms):
            mesh = self.meshes[term.pair]
            own = []
            parities = (False, True) if term.difference else (False,)
            spreads = (False, True) if self._is_smeared(term) else (False,)
            for odd, spread, k in product(parities, spreads, self._spin(term, mesh)):
                alone = j if spread or not term.coherent else None
                own.append(Block(term.mode, term.pair, term.symmetrised, k, odd, alone, spread))
            for block in own:
                if block not in blocks:
                    first = sum(len(rows) for rows in blocks.values())
                    blocks[block] = first + np.arange(len(mesh))
            places.append(np.concatenate([blocks[block] for block in own]))
        return blocks, places

    @property
    def _block_rows(self) -> dict[Block, Ints]:
        """The rows of each block in the table."""
        return self._rows[0]

    @property
    def _term_rows(self) -> list[Ints]:
        """The rows of each term in the table."""
        return self._rows[1]

    @property
    def size(self) -> int:
        """The number of rows of the table."""
        return sum(len(rows) for rows in self._block_rows.values())

    def matrices(
        self, points: Floats, mode: int = 0, *, one_combination: bool = False
    ) -> list[Any]:
        """For each incoherent part, the sparse matrix (point, table row) that gives its amplitude.

        It interpolates, and multiplies by Z^k. The first is that of all coherent terms.
        """
        entries: dict[Any, list[tuple[Ints, Floats]]] = {None: []}
        located = {}  # each point's interval of a mesh, and how far along that it lies
        for block, rows in self._block_rows.items():
            if block.mode != mode or (block.odd and not has_charges(points)):
                continue
            mesh = self.meshes[block.pair]
            for pair in self.combinations(block.pair, block.symmetrised and not one_combination):
                if (block.pair, pair) not in located:
                    s = np.clip(self.decay.square(points, pair), mesh[0], mesh[-1])
                    i = np.searchsorted(mesh[1:-1], s)
                    located[block.pair, pair] = i, (s - mesh[i]) / (mesh[i + 1] - mesh[i])
                i, above = located[block.pair, pair]
                factor = self.decay.zemach(points, pair) ** block.power
                if block.odd:
                    factor = factor * points[2]
                own = entries.setdefault((block.alone, pair) if block.spread else block.alone, [])
                own += [(rows[0] + i, factor * (1 - above)), (rows[0] + i + 1, factor * above)]
        return [self._sparse(own, points.shape[1]) for own in entries.values()]

    def _sparse(self, entries: Sequence[tuple[Ints, Floats]], count: int) -> Any:
        """The matrix in which each of `count` points has a column and a value from every entry."""
        columns = np.array([columns for columns, _ in entries], int).T.ravel()
        values = np.array([values for _, values in entries], float).T.ravel()
        pointers = (np.arange(count + 1) * len(entries)).astype(np.int64)
        return sparse.csr_matrix((values, columns, pointers), shape=(count, self.size))

    def intensity(self, table: Complexes, points: Floats, mode: int = 0) -> Floats:
        """|M|² (n,) of a mode at the points, where `table` holds the model at its parameters."""
        return intensity(self.matrices(points, mode), table)

    @cached_property
    def grid_matrices(self) -> list[list[Any]]:
        """For each mode, the `matrices` of the grid's points."""
        return [self.matrices(self.grid[0], mode) for mode in range(len(self.modes))]

    @property
    def charge_grids(self) -> list[Floats]:
        """The grid's points with each of `CHARGES`; or as they are, if the model has none."""
        points, _ = self.grid
        return [with_charge(points, charge) for charge in CHARGES] if self.charged else [points]

    @cached_property
    def charge_matrices(self) -> list[list[list[Any]]]:
        """The `grid_matrices` of each of the `charge_grids`."""
        if not self.charged:
            return [self.grid_matrices]
        modes = range(len(self.modes))
        return [[self.matrices(points, mode) for mode in modes] for points in self.charge_grids]

    def spread(self, j: int, values: Complexes) -> Complexes:
        """Values (row, …) for the first rows of term j, as a whole table (row, …)."""
        table = np.zeros((self.size, *values.shape[1:]), complex)
        table[self._term_rows[j][: len(values)]] = values
        return table

    def _smeared(
        self, term: IsobarTerm, values: Floats, sigma: float, s: Floats
    ) -> tuple[Complexes, Floats]:
        """The term's `smeared_shape` at these `values` of its shape's parameters."""
        peak = peak_of(dict(zip(term.shape, values, strict=True)))
        assert peak is not None
        shape = partial(term.line_shape, values=values)
        return smeared_shape(shape, self.decay, term.pair, term.L, peak, sigma, s)

    def _with_spin(self, term: IsobarTerm, values: Floats, shape: Complexes) -> Complexes:
        """The product g_k f for each power k in turn. Like `shape`, it has derivatives below it."""
        mesh = self.meshes[term.pair]
        keys = list(term.shape)
        mass = values[keys.index("mass")] if "mass" in keys and not term.in_wave else None

        def coefficient(power: int, mass: Any) -> Any:
            return self._spin(term, mesh, mass)[power]

        parts = []
        for power, g in self._spin(term, mesh, mass).items():
            part = shape * g
            if mass and self.conventions.spin_factor == "on_shell" and term.shape["mass"].free:
                # In this convention, g depends on the resonance's mass too.
                _, (change,) = differentiate(partial(coefficient, power), {"mass": mass}, ["mass"])
                part[1 + keys.index("mass")] += change * shape[0]
            parts.append(part)
        return np.hstack(parts)

    def _normalisation(self, j: int, term: IsobarTerm, shape: Complexes) -> tuple[float, Floats]:
        """The factor that gives the sharp `shape` a unit integral, and ∂ ln factor/∂parameter."""
        matrices = self.grid_matrices[term.mode]
        norm, pull = weighted_square(matrices, self.grid[1], self.spread(j, shape[0]))
        own = pull[self._term_rows[j][: shape.shape[1]]]
        return norm**-0.5, -(shape[1:] @ own.conj()).real / norm

    def _evaluate_shape(self, j: int, term: IsobarTerm, values: Floats) -> _Shape:
        """The shape of term j at these `values` of its parameters and of any resolution."""
        mesh = self.meshes[term.pair]
        own = values[: len(term.shape)]
        scale, log_slopes = 1.0, np.zeros(len(values))
        is_unit = self.conventions.normalisation == "unit" and not term.in_wave
        if self._is_smeared(term):
            parts = self._smeared(term, own, values[-1], mesh)
            shape = np.hstack([self._with_spin(term, own, part) for part in parts])
            if is_unit:
                _, scale, log_slopes = self.sharp._line_shape(j, term, values)
        else:
            shape = self._with_spin(term, own, term.line_shape(mesh, own))
            if term.resolution:
                shape = np.vstack([shape, np.zeros(shape.shape[1])])
            if is_unit:
                scale, log_slopes = self._normalisation(j, term, shape)
        if is_unit:
            shape[1:] += np.outer(log_slopes, shape[0])
        return _Shape(scale * shape, scale, log_slopes)

    def _line_shape(self, j: int, term: IsobarTerm, values: Floats) -> _Shape:
        """`_evaluate_shape`, which is kept until the `values` change."""
        # The terms of one component in several modes share their shape.
        key = next(i for i, t in enumerate(self.terms) if getattr(t, "radial", None) is term.radial)
        if key not in self._shapes or not np.array_equal(self._shapes[key][0], values):
            self._shapes[key] = values.copy(), self._evaluate_shape(j, term, values)
        return self._shapes[key][1]

    def _shape_values(self, j: int, x: Floats) -> Floats:
        """The values of an isobar's shape parameters, and of any resolution."""
        count = len(self.spans[j]) + (self.terms[j].resolution is not None)
        return x[self._whole_spans[j][2:count]]

    def _difference(self, term: Term, x: Floats) -> Complexes:
        """Δ of each of the term's couplings."""
        assert term.difference is not None
        return term.difference.at(x[self.places(term.difference.parameters)])

    def _isobar(self, j: int, term: IsobarTerm, x: Floats) -> Tabulated:
        """The isobar j in its rows."""
        rows = self._line_shape(j, term, self._shape_values(j, x)).rows
        shape, changes = rows[0], rows[1:]
        coupling, *by_coupling = complex_number(*x[self.spans[j]][:2], polar=term.polar)
        even = Tabulated(coupling * shape, [*(d * shape for d in by_coupling), *coupling * changes])
        if not term.difference:
            return even
        (delta,) = self._difference(term, x)
        return _with_odd_rows(even, delta * shape, delta * changes, shape)

    def _binned(self, j: int, term: BinnedTerm, x: Floats) -> Tabulated:
        """The binned term j in its rows."""
        if j not in self._shapes:
            mesh = self.meshes[term.pair]
            spin = [g * np.ones(len(mesh)) for g in self._spin(term, mesh).values()]
            copies = len(self._term_rows[j]) // len(mesh)
            self._shapes[j] = np.tile(term.knots.weights(mesh), (copies, 1)), np.hstack(spin)
        weights, spin = self._shapes[j]
        interpolate = weights[: len(spin)].T
        parts = x[self.spans[j]].reshape(2, -1) @ interpolate
        value, *slopes = complex_number(*parts, polar=term.knots.polar)
        even = Tabulated(spin * value, [spin * slope for slope in slopes], weights)
        if not term.difference:
            return even
        return _with_odd_rows(even, spin * (self._difference(term, x) @ interpolate), [], spin)

    def tabulate(self, x: Floats) -> list[Tabulated]:
        """Each term in its rows of the table."""
        return [
            self._binned(j, term, x) if isinstance(term, BinnedTerm) else self._isobar(j, term, x)
            for j, term in enumerate(self.terms)
        ]

    def table(self, terms: Sequence[Tabulated]) -> Complexes:
        """The sum of all terms, which `matrix` takes to M."""
        table = np.zeros(self.size, complex)
        for term, rows in zip(terms, self._term_rows, strict=True):
            table[rows] += term.value
        return table

    def term_tables(self, x: Floats) -> Complexes:
        """A column (row, term) for each term alone."""
        return np.column_stack(
            [self.spread(j, term.value) for j, term in enumerate(self.tabulate(x))]
        )

    def pull_back(self, terms: Sequence[Tabulated], pull: Complexes) -> Floats:
        """Re Σ_row pull* ∂table/∂x, for each parameter."""
        gradient = np.zeros(len(self.parameters))
        for term, rows, span in zip(terms, self._term_rows, self._whole_spans, strict=True):
            parts = (np.array(term.slopes) * pull[rows].conj()).real
            if term.weights is None:
                gradient[span] += parts.sum(axis=1)
            else:
                gradient[span] += (parts @ term.weights).ravel()
        return gradient

    def slopes(self, terms: Sequence[Tabulated]) -> Complexes:
        """∂table/∂x, shape (row, parameter)."""
        out = np.zeros((self.size, len(self.parameters)), complex)
        for term, rows, span in zip(terms, self._term_rows, self._whole_spans, strict=True):
            weights = 1 if term.weights is None else term.weights
            out[np.ix_(rows, span)] += np.hstack([d[:, None] * weights for d in term.slopes])
        return out

    def exact(self, x: Floats, points: Floats) -> Complexes:
        """The symmetrised terms (term, point), with no interpolation and no resolution."""
        out = np.zeros((len(self.terms), points.shape[1]), complex)
        for j, (term, span) in enumerate(zip(self.terms, self.spans, strict=True)):
            is_odd = term.difference is not None and has_charges(points)
            for pair in self.combinations(term.pair, term.symmetrised):
                s = self.decay.square(points, pair)
                z = self.decay.zemach(points, pair)
                mass = None
                if isinstance(term, BinnedTerm):
                    weights = term.knots.weights(s).T
                    parts = x[span].reshape(2, -1) @ weights
                    value = complex_number(*parts, polar=term.knots.polar)[0]
                    if is_odd:
                        value = value + points[2] * (self._difference(term, x) @ weights)
                else:
                    shape = dict(zip(term.shape, x[span][2:], strict=True))
                    value = term.radial(np.sqrt(s), term.radial.channel, **shape)
                    coupling = complex_number(*x[span][:2], polar=term.polar)[0]
                    if is_odd:
                        coupling = coupling + points[2] * self._difference(term, x)
                    scale = self.sharp._line_shape(j, term, self._shape_values(j, x)).scale
                    value = value * coupling * scale
                    mass = None if term.in_wave else shape.get("mass")
                spin = self._spin(term, s, mass)
                out[j] += value * sum(g * z**k for k, g in spin.items())
        return out
