"""The coherence of two modes' amplitudes over the plot, as in arXiv:1509.06628.

    R e^{−iδ} = ∫M₁M₂* / √(∫|M₁|² ∫|M₂|²)

Each mode has its own arbitrary scale and phase. So the fit gives R, but δ and the ratio of rates
𝔅 = ∫|M₁|²/∫|M₂|² only relative to their values in a region.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.breaks import ordered
from argand.physics.dalitz.decay import PAIRS, Pair
from argand.physics.dalitz.quadrature import quadrature
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.sparse import apply, intensity

ANGLES = "model_phase", "model_phase_region", "phase_minus_region", "phase", "phase_region"


class Coherence:
    """The coherence of two `modes` as a function of the parameters x.

    A `region` is a pair and a range of its mass in GeV. `areas` has the quadrature's weights over
    the whole plot, and then those over any region.
    """

    def __init__(
        self, model: DalitzModel, modes: Sequence[int], region: tuple[Pair, Sequence[float]] | None
    ) -> None:
        edges = list(model.edges)
        if region:
            pairs = model.decay.combinations(region[0])
            low, high = np.square(region[1])
            for pair in pairs:
                axis = PAIRS.index(ordered(pair))
                edges[axis] = np.union1d(edges[axis], [low, high])
        points, area = quadrature(model.decay, edges, model.order)
        self.model = model.sharp
        self.areas = [area]
        self.matrices = [self.model.matrices(points, mode) for mode in modes]
        if region:
            s = np.array([model.decay.square(points, pair) for pair in pairs])
            self.areas.append(area * ((s > low) & (s < high)).any(axis=0))

    def __call__(
        self, x: Floats, phase: float | None = None, rate_ratio: float | None = None
    ) -> dict[str, float]:
        """The coherence R and what follows from it at x, by name. Phases are in degrees.

        `phase` and `rate_ratio` are δ and 𝔅 from outside the fit.
        """
        table = self.model.table(self.model.tabulate(x))
        first, second = (apply(coherent, table) for coherent, *_ in self.matrices)
        intensities = np.array([intensity(own, table) for own in self.matrices])
        rates = np.array(self.areas) @ intensities.T  # (plot or region, mode)
        overlap = np.array(self.areas) @ (first.conj() * second) / np.sqrt(rates.prod(axis=1))
        out = {"R": abs(overlap[0]), "model_phase": np.angle(overlap[0], deg=True)}
        if len(overlap) > 1:
            out |= {
                "R_region": abs(overlap[1]),
                "model_phase_region": np.angle(overlap[1], deg=True),
                "phase_minus_region": np.angle(overlap[0] / overlap[1], deg=True),
                "region_over_rate_ratio": rates[1, 0] / rates[1, 1] * rates[0, 1] / rates[0, 0],
            }
        if phase is not None:
            out["phase"] = phase
            if len(overlap) > 1:
                out["phase_region"] = phase - out["phase_minus_region"]
            if rate_ratio is not None:
                root = np.sqrt(rate_ratio) / (1 + rate_ratio)
                out["cp_even_fraction"] = 0.5 + out["R"] * np.cos(np.radians(phase)) * root
        return out
