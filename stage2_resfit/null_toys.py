"""Toys of a resonance fit's input, in which one model is true and another is tried."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats
from argand.fitting.fit import Seed
from argand.stage2_resfit.fit import ResonanceFit
from argand.stage2_resfit.phase_form import has_valid_chi2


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
        offsets = self.null.toy_offsets(self.x, np.random.default_rng(seed))
        null, rival = self.null.shifted(offsets), self.rival.shifted(offsets)
        true = null.run_from(self.x)
        values = dict(zip(null.parameters.names, true.x, strict=True))
        attempts = [rival.run_from(rival.parameters.start_near(values))]
        for own in self.seeds:
            attempt = rival.run_start(own)
            attempts.append(rival.run_from(attempt.x) if attempt.is_paused else attempt)
        valid = [x.value for x in attempts if has_valid_chi2(" ".join(x.flags))]
        return np.array([true.value - np.nanmin(valid) if valid else np.nan])
