"""Toys of a resonance fit's input, in which one model is true and another is tried."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from argand.arrays import Floats
from argand.fitting.fit import Seed
from argand.stage2_resfit.fit import ResonanceFit


def toy_offsets(fit: ResonanceFit, x: Floats, rng: np.random.Generator) -> Floats:
    """What turns the fit's residuals into those of an input that scatters about the model at x.

    Where the χ² ignores correlations, the noise still has them.
    """
    residuals = fit.residuals(x)
    if fit.resampling is None:
        return rng.normal(size=residuals.shape) - residuals
    redrawn = replace(fit.problem, observation=fit.resampling.form.resampled(rng))
    noise = redrawn.residuals(x).ravel() - residuals
    return noise - residuals


@dataclass(frozen=True)
class NullToys:
    """Two fits of one input, of which the `null` one is true at x.

    Each toy fits both from the truth. The `rival` also gets the `seeds` of the real search, since
    a search that is less thorough would find fewer of the bumps that noise makes.
    """

    null: ResonanceFit
    x: Floats
    rival: ResonanceFit
    seeds: Sequence[Seed]

    def gain(self, seed: Sequence[int]) -> Floats:
        """By how much the rival's χ² is below the null's, in the toy with this seed."""
        offsets = toy_offsets(self.null, self.x, np.random.default_rng(seed))
        null, rival = self.null.shifted(offsets), self.rival.shifted(offsets)
        true = null.run_from(self.x)
        values = dict(zip(null.parameters.names, true.x, strict=True))
        attempts = [rival.run_from(rival.parameters.start_near(values))]
        attempts += [rival.run_start(own) for own in self.seeds]
        return np.array([true.value - np.nanmin([attempt.value for attempt in attempts])])
