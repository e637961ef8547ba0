"""What a resonance model is fitted to: measured numbers, with the form of their χ²."""

from typing import Protocol

import numpy as np

from argand.arrays import Complexes, Floats
from argand.stage2_resfit.model import Model, Points


class Observation(Protocol):
    """Amplitudes, elements of ρ, moments or knots, which turn a model into residuals of unit error.

    The model's amplitudes V have the shape (bin, wave, column), and belong to the t′ bin t. A cell
    is a group of bins that are correlated. Usually each bin is one.
    """

    @property
    def points(self) -> int:
        """The number of residuals that count."""

    def visible(
        self, model: Complexes, slopes: Complexes | None
    ) -> tuple[Complexes, Complexes | None]:
        """The part of V that this measurement can show, and of any ∂V (parameter, …) with it."""

    def residuals(self, t: int, model: Complexes) -> Floats:
        """The residuals (cell, residual) of the visible V."""

    def jacobian(self, t: int, model: Complexes) -> Floats:
        """∂residuals/∂as_real(V) within each cell, shape (cell, residual, real amplitude)."""

    def first_couplings(
        self, model: Model, basis: Complexes, rng: np.random.Generator
    ) -> Complexes:
        """Start values (t′, rank, term) of the couplings. `basis` (term, t′, bin) is each F D."""

    def flags(self, model: Model, x: Floats, points: Points) -> list[str]:
        """The reasons why a minimum at x may come from the form of this χ², and not the data."""
        return []

    def fingerprint(self, points: Points) -> bytes:
        """The measured numbers and their places, by which a stored fit knows its input."""


def content(*arrays: Floats) -> bytes:
    """The bytes of the arrays, one after the other."""
    return b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)
