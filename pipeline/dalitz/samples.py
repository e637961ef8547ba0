"""The events of a Dalitz analysis, checked against their detectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from argand.dalitz.detector import (
    make_detectors,
    map_tables,
    read_sample,
    sample_names,
    uses_monte_carlo,
    validate_samples,
)
from argand.dalitz.maps import describe_map
from argand.dalitz.setup import Dalitz
from argand.datasets.dalitz_events import DalitzEvents
from argand.inputs import (
    describe_events,
    labelled,
    source_key,
)
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.likelihood import Sample


def describe_samples(analysis: Dalitz, *, may_be_gone: bool = False) -> dict[str, Any]:
    """The fingerprints of all events and maps."""
    labels = [
        labelled(name, role)
        for name, events in analysis.need(analysis.config.event_tables or None, "events").items()
        for role, used in (
            ("data", True),
            ("accepted", uses_monte_carlo(analysis, name)),
            ("background", events.background),
        )
        if used
    ]
    maps = {
        f"map {key}": describe_map(analysis, key, table) for key, table, _ in map_tables(analysis)
    }
    found = describe_events(analysis, labels, may_be_gone=may_be_gone)
    return found | {key: files for key, files in maps.items() if files}


def _read_data(analysis: Dalitz, name: str) -> DalitzEvents:
    """The data, and any background sample with its weights negated."""
    data = read_sample(analysis, labelled(name, "data"))
    if not analysis.config.event_tables[name].background:
        return data
    other = read_sample(analysis, label := labelled(name, "background"))
    if other.weights.sum() >= data.weights.sum():
        raise analysis.error(
            source_key(label), "outweighs the data. Scale its weights to the signal region."
        )
    points, weights = np.hstack([data.points, other.points]), np.r_[data.weights, -other.weights]
    return DalitzEvents(
        points, weights, data.outside + other.outside, [*data.remarks, *other.remarks]
    )


def _require_match(analysis: Dalitz, detector: Detector, data: DalitzEvents) -> None:
    """Refuse yields and maps that cannot be those of these events."""
    key, mixture = source_key(labelled(detector.name, "data")), detector.mixture
    total, noise = data.weights.sum(), 5 * np.linalg.norm(data.weights)
    events = mixture.shares() * (1 if mixture.extended else total)
    if mixture.extended:
        free = np.array([p.free for p in mixture.parameters])
        if (gap := events[~free].sum() - total) > noise or (gap < -noise and not free.any()):
            raise analysis.error(
                key,
                f"has {total:.0f} events, but fixed yields of {total + gap:.0f}. Mend them.",
            )
    unseen = detector.efficiency(data.points) <= 0
    unexplained = np.all(
        [unseen, *(b(data.points) <= 0 for b in detector.backgrounds.values())], axis=0
    )
    background = events[len(detector.modes) :].sum()
    if unexplained.any() or data.weights[unseen].sum() > background + 5 * np.sqrt(background):
        raise analysis.error(
            key,
            f"{unseen.sum()} events lie where the efficiency is zero, and no background explains "
            "them. Check the order of the map's axes, or widen its bins.",
        )


def read_samples(analysis: Dalitz) -> tuple[list[Sample], list[DalitzEvents]]:
    """Each sample as the likelihood takes it, and as it was read."""
    validate_samples(analysis)
    events = [_read_data(analysis, name) for name in sample_names(analysis)]
    samples = []
    for detector, data in zip(make_detectors(analysis), events, strict=True):
        if not len(data.weights):
            raise analysis.error("stage1.edge_cut", "leaves a sample with no events.")
        _require_match(analysis, detector, data)
        samples.append(Sample(detector, data.points, data.weights))
    return samples, events


def sample_remarks(samples: Sequence[Sample], events: list[DalitzEvents]) -> list[str]:
    lists = [*(data.remarks for data in events), *(s.detector.remarks for s in samples)]
    return list(dict.fromkeys(remark for remarks in lists for remark in remarks))
