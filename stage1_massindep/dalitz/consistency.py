"""Whether a sample's events can be those of its detector: its maps, yields and fractions."""

from dataclasses import replace

import numpy as np

from argand.arrays import Bools, Floats
from argand.datasets.dalitz_events import DalitzEvents
from argand.errors import ConfigError
from argand.fitting.weights import weight_unit
from argand.stage1_massindep.dalitz.charge_maps import plain_maps
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.region import NO_EDGES

_ROUNDING = 1e-6  # by which a fraction in single precision may pass 0 or 1
_MOST_LOST = 0.1  # of the data; if more lie in a map's mended bins, it is not theirs
_SIGMAS = 5  # by which a number of events may differ from what the detector expects


def event_factors(detector: Detector, data: DalitzEvents) -> Floats | None:
    """Each event's own shares over those of its sample (share, n), if the data give any."""
    if not data.extra:
        return None
    mixture = detector.mixture
    ones = np.ones(len(data.weights))
    values = np.array([data.extra.get(p.name, p.start * ones) for p in mixture.parameters])
    shares = mixture.offset[:, None] + mixture.matrix @ values
    wrong = (shares < -_ROUNDING).any(axis=0)
    if wrong.any():
        example = ", ".join(f"{x:.4g}" for x in values[:, wrong.argmax()])
        raise ConfigError(
            f"the fractions of {wrong.sum()} events, such as {example}, are not between 0 and 1. "
            "Give probabilities. An sWeight belongs in weight.",
        )
    means = mixture.shares()[:, None]
    return np.maximum(shares, 0) / np.where(means > 0, means, np.inf)


def _unexplained(detector: Detector, points: Floats) -> Bools:
    """Whether the efficiency and all backgrounds vanish at each point."""
    maps = detector.efficiency, *detector.backgrounds.values()
    return np.all([function(points) <= 0 for function in maps], axis=0)


def without_unknown_bins(detector: Detector, data: DalitzEvents) -> DalitzEvents:
    """The data less the events that nothing explains because their efficiency had to be mended."""
    lost = np.zeros(len(data.weights), bool)
    for efficiency in plain_maps(detector.efficiency):
        if isinstance(efficiency, Histogram) and efficiency.mended is not None:
            lost |= efficiency.indicator(efficiency.mended)(data.points) > 0
    if not lost.any():
        return data
    lost &= _unexplained(detector, data.points)
    if not 0 < lost.mean() <= _MOST_LOST:
        return data
    remark = f"{lost.sum()} events lie in negative or NaN bins of the efficiency, and are dropped."
    return replace(data.keep(~lost), remarks=[*data.remarks, remark])


def require_yields(detector: Detector, data: DalitzEvents) -> None:
    """Refuse fixed yields that cannot be those of these events."""
    total = data.weights.sum()
    noise = _SIGMAS * np.linalg.norm(data.weights)
    free = np.array([p.free for p in detector.mixture.parameters])
    gap = detector.mixture.shares()[~free].sum() - total
    if gap > noise or (gap < -noise and not free.any()):
        raise ConfigError(
            f"has {total:.6g} events, but fixed yields of {total + gap:.6g}. Mend them.",
        )


def _background_in_zeros(detector: Detector, yields: Floats) -> float:
    """How many events the backgrounds, with these `yields`, put where the efficiency is zero."""
    expected = 0.0
    for events, background in zip(yields, detector.backgrounds.values(), strict=True):
        points, areas = detector.region.nodes(NO_EDGES, 2, detector.efficiency, background)
        weights = areas * background(points)
        expected += events * weights[detector.efficiency(points) <= 0].sum() / weights.sum()
    return expected


def require_match(detector: Detector, data: DalitzEvents) -> None:
    """Refuse maps that cannot be those of these events."""
    mixture = detector.mixture
    unit = weight_unit(data.weights)
    events = mixture.shares() * (1 if mixture.extended else data.weights.sum())
    yields = events[len(detector.modes) :] / unit
    unseen = detector.efficiency(data.points) <= 0
    if not unseen.any():
        return
    found = data.weights[unseen].sum() / unit
    most = yields.sum() + _SIGMAS * np.sqrt(yields.sum())
    if _unexplained(detector, data.points).any() or found > most:
        raise ConfigError(
            f"{unseen.sum()} events lie where the efficiency is zero, and no background explains "
            "them. Check the order of the map's axes, widen its bins, or list it in [vetoes].",
        )
    expected = _background_in_zeros(detector, yields)
    # The backgrounds' shapes are rough, so only a shortfall by a large factor is refused.
    if not any(p.free for p in mixture.parameters):
        least = expected / 2 - _SIGMAS * np.sqrt(expected)
    else:  # the shares are only start values
        least = expected / 10 - 2 * np.sqrt(expected)
    if found < least:
        raise ConfigError(
            f"only {unseen.sum()} events lie where the efficiency is zero, and the backgrounds put "
            f"{expected:.0f} there. If those places are vetoed, list them in [vetoes].",
        )
