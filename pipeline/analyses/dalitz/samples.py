"""The events of a Dalitz analysis, checked against their detectors."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from argand.analyses.dalitz.build import Dalitz, make_decay
from argand.analyses.dalitz.detector import (
    efficiency_table,
    fraction_columns,
    make_detectors,
    map_tables,
    read_sample,
    sample_names,
    uses_monte_carlo,
    validate_samples,
)
from argand.analyses.dalitz.duplicates import duplicate_remarks
from argand.analyses.dalitz.maps import describe_map
from argand.arrays import Bools, Floats
from argand.config.sources import (
    describe_events,
    find_source,
    labelled,
    source_files,
    source_key,
)
from argand.datasets.dalitz_events import DalitzEvents, former_parent, join_events
from argand.datasets.formats.former import former_misreadings
from argand.datasets.formats.request import Particles
from argand.errors import ConfigError, DataError
from argand.fitting.weights import weight_unit
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.likelihood import Sample
from argand.stage1_massindep.dalitz.region import NO_EDGES

_ROUNDING = 1e-6  # by which a fraction in single precision may pass 0 or 1
_MOST_LOST = 0.1  # of the data; if more lie in a map's mended bins, it is not theirs


def _labels(analysis: Dalitz) -> list[str]:
    """The label of each sample of events that the fit reads."""
    return [
        labelled(name, role)
        for name, events in analysis.need(analysis.config.event_tables or None, "events").items()
        for role, used in (
            ("data", True),
            ("accepted", uses_monte_carlo(analysis, name)),
            ("background", events.background),
        )
        if used
    ]


def misreadings(analysis: Dalitz) -> list[str]:
    """How the first release misread those files of events and maps that are still there."""
    sources = {source_key(x): find_source(analysis, x) for x in _labels(analysis)}
    sources |= {f"{key}.sample": x.sample for key, x, _ in map_tables(analysis) if x.sample}
    signal = [source_key(x) for x in _labels(analysis) if x.rpartition("/")[2] != "background"]
    signal += [
        f"{key}.sample" for key, _, is_background in map_tables(analysis) if not is_background
    ]
    decay, found = make_decay(analysis), []
    particles = Particles(decay.names, decay.masses, dalitz=True)
    for key, source in sources.items():
        with suppress(ConfigError):
            for file in source_files(analysis, source, key):
                faults = former_misreadings(file, particles)
                if key in signal:
                    faults += former_parent(file, decay)
                found += [f"{file.path}: {fault}" for fault in faults]
    return list(dict.fromkeys(found))


def describe_samples(analysis: Dalitz, *, may_be_gone: bool = False) -> dict[str, Any]:
    """The fingerprints of all events and maps."""
    maps = {
        f"map {key}": describe_map(analysis, key, table) for key, table, _ in map_tables(analysis)
    }
    found = describe_events(analysis, _labels(analysis), may_be_gone=may_be_gone)
    return found | {key: files for key, files in maps.items() if files}


def _parent_remarks(analysis: Dalitz, detector: Detector, data: DalitzEvents) -> list[str]:
    """Refuse signal that is another decay, and remark on any that peaks at another mass.

    A background may have any mass.
    """
    key = efficiency_table(analysis, detector.name)[0]
    remarks = []
    for events in filter(None, [data, detector.accepted, detector.map_events.get(f"{key}.sample")]):
        for path, flow in events.flows:
            if flow.is_other_decay:
                raise DataError(f"{path}: {flow.other_parent}")
            if flow.other_parent and not any(flow.other_parent in x for x in flow.warnings):
                remarks.append(f"{path}: {flow.other_parent}")
    return remarks


def _read_data(analysis: Dalitz, name: str) -> dict[str, DalitzEvents]:
    """The data and any background sample, by their role."""
    fractions = fraction_columns(analysis, name)
    data = read_sample(analysis, labelled(name, "data"), fractions)
    subtracted = analysis.config.event_tables[name].background
    if fractions and (subtracted or data.weights.min() < 0):
        raise analysis.error(
            source_key(labelled(name, "data")),
            "negative weights and a fraction for each event both remove the background. Use one.",
        )
    if not subtracted:
        return {"data": data}
    other = read_sample(analysis, label := labelled(name, "background"))
    if other.weights.sum() >= data.weights.sum():
        raise analysis.error(
            source_key(label), "outweighs the data. Scale its weights to the signal region."
        )
    return {"data": data, "background": other}


def _subtracted(roles: dict[str, DalitzEvents]) -> DalitzEvents:
    """The data, and any background sample with its weights negated."""
    if "background" not in roles:
        return roles["data"]
    other = roles["background"]
    return join_events([roles["data"], replace(other, weights=-other.weights)])


def _event_factors(analysis: Dalitz, detector: Detector, data: DalitzEvents) -> Floats | None:
    """Each event's own shares over those of its sample (share, n), if the data give any."""
    if not data.extra:
        return None
    mixture, ones = detector.mixture, np.ones(len(data.weights))
    values = np.array([data.extra.get(p.name, p.start * ones) for p in mixture.parameters])
    shares = mixture.offset[:, None] + mixture.matrix @ values
    wrong = (shares < -_ROUNDING).any(axis=0)
    if wrong.any():
        example = ", ".join(f"{x:.4g}" for x in values[:, wrong.argmax()])
        raise analysis.error(
            source_key(labelled(detector.name, "data")),
            f"the fractions of {wrong.sum()} events, such as {example}, are not between 0 and 1. "
            "Give probabilities. An sWeight belongs in weight.",
        )
    means = mixture.shares()[:, None]
    return np.maximum(shares, 0) / np.where(means > 0, means, np.inf)


def _unexplained(detector: Detector, points: Floats) -> Bools:
    """Whether the efficiency and all backgrounds vanish at each point."""
    maps = detector.efficiency, *detector.backgrounds.values()
    return np.all([function(points) <= 0 for function in maps], axis=0)


def _without_unknown_bins(detector: Detector, data: DalitzEvents) -> DalitzEvents:
    """The data less the events that nothing explains because their efficiency had to be mended."""
    efficiency = detector.efficiency
    if not isinstance(efficiency, Histogram) or efficiency.mended is None:
        return data
    lost = efficiency.indicator(efficiency.mended)(data.points) > 0
    lost &= _unexplained(detector, data.points)
    if not 0 < lost.mean() <= _MOST_LOST:
        return data
    remark = f"{lost.sum()} events lie in negative or NaN bins of the efficiency, and are dropped."
    return replace(data.keep(~lost), remarks=[*data.remarks, remark])


def _require_yields(analysis: Dalitz, detector: Detector, data: DalitzEvents) -> None:
    """Refuse fixed yields that cannot be those of these events."""
    total, noise = data.weights.sum(), 5 * np.linalg.norm(data.weights)
    free = np.array([p.free for p in detector.mixture.parameters])
    gap = detector.mixture.shares()[~free].sum() - total
    if gap > noise or (gap < -noise and not free.any()):
        raise analysis.error(
            source_key(labelled(detector.name, "data")),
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


def _require_match(analysis: Dalitz, detector: Detector, data: DalitzEvents) -> None:
    """Refuse maps that cannot be those of these events."""
    key, mixture = source_key(labelled(detector.name, "data")), detector.mixture
    unit = weight_unit(data.weights)
    events = mixture.shares() * (1 if mixture.extended else data.weights.sum())
    yields = events[len(detector.modes) :] / unit
    unseen = detector.efficiency(data.points) <= 0
    if not unseen.any():
        return
    found, most = data.weights[unseen].sum() / unit, yields.sum() + 5 * np.sqrt(yields.sum())
    if _unexplained(detector, data.points).any() or found > most:
        raise analysis.error(
            key,
            f"{unseen.sum()} events lie where the efficiency is zero, and no background explains "
            "them. Check the order of the map's axes, widen its bins, or list it in [vetoes].",
        )
    expected = _background_in_zeros(detector, yields)
    if not any(p.free for p in mixture.parameters):
        least = expected / 2 - 5 * np.sqrt(expected)
    else:  # the shares are only start values
        least = expected / 10 - 2 * np.sqrt(expected)
    if found < least:
        raise analysis.error(
            key,
            f"only {unseen.sum()} events lie where the efficiency is zero, and the backgrounds put "
            f"{expected:.0f} there. If those places are vetoed, list them in [vetoes].",
        )


def read_samples(analysis: Dalitz) -> tuple[list[Sample], list[DalitzEvents]]:
    """Each sample as the likelihood takes it, and as it was read."""
    validate_samples(analysis)
    roles = {name: _read_data(analysis, name) for name in sample_names(analysis)}
    read = {name: _subtracted(own) for name, own in roles.items()}
    detectors = make_detectors(analysis, read)
    duplicates = duplicate_remarks(analysis, roles, detectors)
    samples, events = [], []
    for detector in detectors:
        remarks = _parent_remarks(analysis, detector, roles[detector.name]["data"])
        data = _without_unknown_bins(detector, read[detector.name])
        data = replace(data, remarks=[*data.remarks, *remarks, *duplicates])
        if detector.mixture.extended:
            _require_yields(analysis, detector, data)
        _require_match(analysis, detector, data)
        factors = _event_factors(analysis, detector, data)
        samples.append(Sample(detector, data.points, data.weights, data.event_id, factors))
        events.append(data)
    return samples, events


def _plot_cuts(events: DalitzEvents | None) -> set[str]:
    return {term for _, flow in (events.flows if events else []) for term in flow.plot_cuts}


def _unnormalised_cuts(sample: Sample, data: DalitzEvents) -> list[str]:
    """A remark on each cut of the data's Dalitz variables that no accepted events share."""
    return [
        f'The cut "{term}" removes a part of the plot from the data, but not from the '
        "normalisation. Unless the efficiency is zero there, the fit is wrong. Use [vetoes]."
        for term in sorted(_plot_cuts(data) - _plot_cuts(sample.detector.accepted))
    ]


def sample_remarks(samples: Sequence[Sample], events: list[DalitzEvents]) -> list[str]:
    """What a reader of the result must know about the samples, each sentence once."""
    remarks: list[str] = []
    for sample, data in zip(samples, events, strict=True):
        remarks += [*_unnormalised_cuts(sample, data), *data.remarks, *sample.detector.remarks]
    return list(dict.fromkeys(remarks))
