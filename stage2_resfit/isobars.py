"""The fit of isobar shapes to the steps of freed waves, in any number of cells.

    δ_k = T_k − √I_kk Σ_j c_j Δ̄_jk(θ) − Σ_i z_i Z_ik,    χ² = Σ_cell δᵀ C⁻¹ δ

T and C are raw. Δ̄_jk is the mean of shape j over step k. The cells share the shapes' parameters θ.
Each has its own couplings c and its own z for the zero modes Z, from linear least squares.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy.linalg import null_space

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.dual import differentiate
from argand.fitting.fit import Attempt, Conclusion, Seed
from argand.fitting.levenberg import Linear, Solution
from argand.fitting.parameters import Parameters
from argand.fitting.propagation import as_real, whitener
from argand.fitting.resampling import redrawn_constraints
from argand.fitting.tasks import Tasks
from argand.fitting.zero_modes import mode_remover, on_parameters
from argand.physics.trees.freed import StepNodes
from argand.stage2_resfit.fit import best_minimum, with_poles
from argand.stage2_resfit.model import Component
from argand.stage2_resfit.observation import content
from argand.stage2_resfit.problem import LeastSquares
from argand.stage2_resfit.search import NOT_FINITE, REPLICA_TOLERANCE, judge_components

_NEGLIGIBLE = 1e-9  # of the largest singular value
_MOST_UNRESOLVED = 0.015  # of an isobar's |Δ|², that may vary within its steps
_FAR_APART = 3  # errors, by which a shape may differ from the fixed waves', and χ² from ndf
_FEW_EVENTS = 25  # of a step, below which its error is often not Gaussian


class IsobarTerm(NamedTuple):
    """One isobar in one freed wave: its number, the places of that wave's steps, and their nodes.

    The weights of the nodes include √I_kk.
    """

    isobar: int
    steps: Ints
    nodes: StepNodes


@dataclass(frozen=True)
class StepCell:
    """The fitted steps of one cell. An *entry* is the complex T of one step in one rank.

    Attributes
    ----------
    index : the cell's t′ bin and mass bin.
    steps : (step,), their places among all steps that the fit has.
    entry_steps, entry_ranks : (entry,), places among the cell's `steps`, and ranks.
    amplitudes, covariance : raw, with the covariance over their `as_real`.
    modes : (step, mode).
    """

    index: tuple[int, int]
    steps: Ints
    entry_steps: Ints
    entry_ranks: Ints
    amplitudes: Complexes
    covariance: Floats
    modes: Floats
    terms: Sequence[IsobarTerm]

    def real(self, columns: Complexes) -> Floats:
        """Columns (step, k), each with a free complex factor in each rank, as a real matrix."""
        return on_parameters(columns, self.entry_steps, self.entry_ranks)

    @cached_property
    def whitening(self) -> Floats:
        """W (residual, 2 × entry) with χ² = |W δ|², which is blind to the modes."""
        whitening = whitener(self.covariance)
        whitening = whitening[whitening.any(axis=1)]
        if not self.modes.size:
            return whitening
        return null_space((whitening @ self.real(self.modes)).T, _NEGLIGIBLE).T @ whitening


class _Solved(NamedTuple):
    """A cell at the best couplings: its real `shapes`, those, and the part of W δ that is left.

    `axes` are orthonormal, and span what the couplings can describe.
    """

    shapes: Floats
    couplings: Floats
    axes: Floats
    residuals: Floats


@dataclass(frozen=True)
class IsobarProblem(LeastSquares):
    """The χ² as a function of θ alone."""

    isobars: Sequence[Component]
    cells: Sequence[StepCell]

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters([p for isobar in self.isobars for p in isobar.parameters.values()])

    @property
    def components(self) -> Sequence[Component]:
        return self.isobars

    @cached_property
    def size(self) -> int:
        """The measured numbers, less the couplings and the modes."""
        solved = self._solved(self.parameters.start)
        return sum(len(own.residuals) - own.axes.shape[1] for own in solved)

    @property
    def fingerprint(self) -> bytes:
        return b"".join(content(cell.amplitudes, cell.covariance) for cell in self.cells)

    def _shapes(self, cell: StepCell, x: Floats, *, slopes: bool = False) -> Complexes:
        """√I_kk Δ̄_jk (1, step, term), and with `slopes` its derivative by each parameter too."""
        out = np.zeros((1 + slopes * len(x), len(cell.steps), len(cell.terms)), complex)
        for j, term in enumerate(cell.terms):
            isobar = self.isobars[term.isobar]
            places = {
                key: self.parameters.names.index(p.name) for key, p in isobar.parameters.items()
            }
            free = [key for key, p in isobar.parameters.items() if p.free and slopes]
            shape = partial(isobar.shape, term.nodes.masses, isobar.channel)
            value, derivatives = differentiate(shape, {k: x[i] for k, i in places.items()}, free)
            out[0, term.steps, j] = term.nodes.mean(value)
            for key, derivative in zip(free, derivatives, strict=True):
                out[1 + places[key], term.steps, j] = term.nodes.mean(derivative)
        return out

    def _solved(self, x: Floats) -> Iterator[_Solved]:
        for cell in self.cells:
            shapes = cell.real(self._shapes(cell, x)[0])
            design = np.nan_to_num(cell.whitening @ shapes, posinf=0, neginf=0)
            sizes = np.linalg.norm(design, axis=0)
            sizes[sizes == 0] = 1
            axes, singular, mixtures = np.linalg.svd(design / sizes, full_matrices=False)
            kept = singular > _NEGLIGIBLE * singular.max(initial=0)
            measured = cell.whitening @ as_real(cell.amplitudes)
            along = measured @ axes[:, kept]
            couplings = (along / singular[kept]) @ mixtures[kept] / sizes
            residuals = measured - cell.whitening @ (shapes @ couplings)
            yield _Solved(shapes, couplings, axes[:, kept], residuals)

    def _residuals(self, x: Floats) -> Floats:
        return np.concatenate([solved.residuals for solved in self._solved(x)])

    def chi2(self, x: Floats) -> float:
        residuals = self._residuals(x)
        return float(residuals @ residuals + self.parameters.penalty(x)[0])

    def linearise(self, x: Floats) -> Linear:
        """The Jacobian is that at fixed couplings, less what the couplings can make up for."""
        blocks = []
        for cell, solved in zip(self.cells, self._solved(x), strict=True):
            _, *slopes = self._shapes(cell, x, slopes=True)
            moved = [cell.whitening @ (cell.real(slope) @ solved.couplings) for slope in slopes]
            block = np.reshape(moved, (len(x), len(solved.residuals)))
            blocks.append(block @ solved.axes @ solved.axes.T - block)
        jacobian = np.hstack(blocks)
        penalty = self.parameters.penalty

        def project(y: Floats) -> Floats:
            return jacobian @ self._residuals(y) + penalty(y)[1]

        normal = jacobian @ jacobian.T + np.diag(penalty(x)[2])
        return Linear(self.chi2(x), project(x), normal, project)

    def attempt(self, x: Floats, **options: float) -> Attempt:
        """The minimum next to x, with a flag for each reason to distrust it."""
        with np.errstate(all="ignore"):
            solution = Solution(x, self.chi2(x), 0.0, True, 0)
        if not np.isfinite(solution.chi2):
            return Attempt(x, np.inf, (NOT_FINITE,))
        if self.parameters.free.any():
            solution = self.minimise(x, None, **options)
        return judge_components(self.isobars, self.parameters, solution)

    def refit_replica(self, x: Floats, seed: Sequence[int]) -> Attempt:
        """Fit a replica from the nominal solution x. Its constraints are drawn with the `seed`."""
        redrawn = redrawn_constraints(self.parameters.members, x, seed)
        isobars = [isobar.with_parameters(redrawn) for isobar in self.isobars]
        return replace(self, isobars=isobars).attempt(x, tolerance=REPLICA_TOLERANCE)

    def unresolved(self, x: Floats) -> Floats:
        """For each isobar, the share of its |Δ|² that varies within steps, and is lost to them."""
        means, squares = np.zeros((2, len(self.isobars)))
        values = dict(zip(self.parameters.names, x, strict=True))
        for term in (term for cell in self.cells for term in cell.terms):
            isobar = self.isobars[term.isobar]
            own = {key: values[p.name] for key, p in isobar.parameters.items()}
            shape = isobar.shape(term.nodes.masses, isobar.channel, **own)
            sizes = term.nodes.weights.sum(axis=1)
            means[term.isobar] += (np.abs(term.nodes.mean(shape)) ** 2).sum()
            squares[term.isobar] += sizes @ term.nodes.mean(np.abs(shape) ** 2).real
        return 1 - means / squares

    def results(self, x: Floats) -> Iterator[tuple[Complexes, Complexes, Floats, float]]:
        """For each cell: the model's entries, the measured ones, their covariance, and the χ².

        The measured ones have their modes fixed by this model.
        """
        for cell, solved in zip(self.cells, self._solved(x), strict=True):
            everywhere = np.ones(len(cell.covariance), bool)
            matrix = mode_remover(cell.covariance, solved.shapes, cell.real(cell.modes), everywhere)
            yield (
                (solved.shapes @ solved.couplings).view(complex),
                (matrix @ as_real(cell.amplitudes)).view(complex),
                matrix @ cell.covariance @ matrix.T,
                float(solved.residuals @ solved.residuals),
            )


@dataclass(frozen=True)
class IsobarFit:
    """The `Fit` of an `IsobarProblem`.

    `assumed` has, by the names of parameters, the values that waves of fixed shape had in stage 1.
    """

    problem: IsobarProblem
    assumed: Mapping[str, float] = field(default_factory=dict)
    objective: ClassVar[Literal["chi2"]] = "chi2"
    degeneracy: ClassVar[str] = ""

    @property
    def parameters(self) -> Parameters:
        return self.problem.parameters

    def run_start(self, seed: Seed) -> Attempt:
        if seed is None:
            return self.run_from(self.parameters.start)
        return self.run_from(self.parameters.draw(np.random.default_rng(seed)))

    def run_from(self, x: Floats) -> Attempt:
        return self.problem.attempt(x)

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        if not parameters.free.any():
            return x, self.problem.chi2(x)
        solution = self.problem.minimise(x, parameters.free)
        return solution.x, solution.chi2

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        minimum = best_minimum(self.problem, attempts, "")
        warnings = self._of_other_shapes(minimum) + self._of_wide_steps(minimum)
        warnings += self._of_weak_steps(minimum)
        return with_poles(replace(minimum, warnings=warnings), self.problem)

    def _of_other_shapes(self, minimum: Conclusion) -> list[str]:
        """A warning if the waves of fixed shape have an isobar that this fit contradicts."""
        errors = np.sqrt(np.diag(minimum.covariance))
        apart = [
            f"{name} = {self.assumed[name]:.4g} (here {value:.4g})"
            for name, value, error in zip(self.parameters.names, minimum.x, errors, strict=True)
            if abs(self.assumed.get(name, value) - value) > _FAR_APART * error
        ]
        if not apart:
            return []
        return [
            f"Stage 1's waves of fixed shape have {', '.join(apart)}. What they miss goes into "
            "the steps, and biases all isobars. Put the values of this fit into reaction.isobars "
            "and repeat both stages, or free those waves."
        ]

    def _of_wide_steps(self, minimum: Conclusion) -> list[str]:
        """A warning for each isobar that its steps do not resolve."""
        with np.errstate(all="ignore"):
            shares = self.problem.unresolved(minimum.x)
        return [
            f"The steps are too wide for {isobar.name}: {share:.1%} of its intensity varies within "
            "them. That raises χ² and biases its parameters. Narrow stage1.steps at its peak."
            for isobar, share in zip(self.problem.isobars, shares, strict=True)
            if share > _MOST_UNRESOLVED
        ]

    def _of_weak_steps(self, minimum: Conclusion) -> list[str]:
        """A warning if χ² is high, and weak steps may be the cause."""
        chi2, ndf = (float(minimum.statistics[name]) for name in ("chi2", "ndf"))
        if not (ndf > 0 and ndf + _FAR_APART * np.sqrt(2 * ndf) < chi2 < np.inf):
            return []
        weak = 0
        for cell, (model, *_) in zip(
            self.problem.cells, self.problem.results(minimum.x), strict=True
        ):
            weak += (np.bincount(cell.entry_steps, np.abs(model) ** 2) < _FEW_EVENTS).sum()
        if not weak:
            return []
        return [
            f"χ² is high, and {weak} steps hold fewer than {_FEW_EVENTS} events. Their errors may "
            "not be Gaussian. To tell that from a wrong model, give each isobar a narrower range."
        ]
