"""The events of a Dalitz analysis, checked against their detectors."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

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
from argand.config.sources import describe_events, find_source, source_files, source_key
from argand.datasets.dalitz_events import DalitzEvents, former_parent
from argand.datasets.formats.former import former_misreadings
from argand.datasets.formats.request import Particles
from argand.datasets.samples import labelled, role_of
from argand.errors import ConfigError, DataError
from argand.stage1_massindep.dalitz.consistency import (
    event_factors,
    require_match,
    require_yields,
    without_unknown_bins,
)
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.likelihood import Sample
from argand.stage1_massindep.dalitz.subtraction import subtract_background


def _labels(analysis: Dalitz) -> list[str]:
    """The label of each sample of events that the fit reads."""
    labels = []
    for name, events in analysis.need(analysis.config.event_tables or None, "events").items():
        labels.append(labelled(name, "data"))
        if uses_monte_carlo(analysis, name):
            labels.append(labelled(name, "accepted"))
        if events.background:
            labels.append(labelled(name, "background"))
    return labels


def misreadings(analysis: Dalitz) -> list[str]:
    """How the first release misread those files of events and maps that are still there."""
    sources = {}
    signal = set()  # the keys of the samples that must have the parent's mass
    for label in _labels(analysis):
        sources[source_key(label)] = find_source(analysis, label)
        if role_of(label) != "background":
            signal.add(source_key(label))
    for key, table, is_background in map_tables(analysis):
        if table.sample:
            sources[f"{key}.sample"] = table.sample
            if not is_background:
                signal.add(f"{key}.sample")
    decay = make_decay(analysis)
    found = []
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
    key = efficiency_table(analysis, detector.name).key
    remarks = []
    for events in (data, detector.accepted, detector.map_events.get(f"{key}.sample")):
        if events is None:
            continue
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
    label = labelled(name, "background")
    other = read_sample(analysis, label)
    if other.weights.sum() >= data.weights.sum():
        raise analysis.error(
            source_key(label), "outweighs the data. Scale its weights to the signal region."
        )
    return {"data": data, "background": other}


def _subtracted(roles: dict[str, DalitzEvents]) -> DalitzEvents:
    """The data, and any background sample with its weights negated."""
    if "background" not in roles:
        return roles["data"]
    return subtract_background(roles["data"], roles["background"])


def read_samples(analysis: Dalitz) -> tuple[list[Sample], list[DalitzEvents]]:
    """Each sample as the likelihood takes it, and as it was read."""
    validate_samples(analysis)
    roles = {name: _read_data(analysis, name) for name in sample_names(analysis)}
    read = {name: _subtracted(own) for name, own in roles.items()}
    detectors = make_detectors(analysis, read)
    duplicates = duplicate_remarks(analysis, roles, detectors)
    samples = []
    events = []
    for detector in detectors:
        remarks = _parent_remarks(analysis, detector, roles[detector.name]["data"])
        data = without_unknown_bins(detector, read[detector.name])
        data = replace(data, remarks=[*data.remarks, *remarks, *duplicates])
        with analysis.blame(source_key(labelled(detector.name, "data"))):
            if detector.mixture.extended:
                require_yields(detector, data)
            require_match(detector, data)
            factors = event_factors(detector, data)
        samples.append(Sample(detector, data.points, data.weights, data.event_id, factors))
        events.append(data)
    return samples, events


def _plot_cuts(events: DalitzEvents | None) -> set[str]:
    """The terms of a sample's cut that depend on the place in the Dalitz plot."""
    if events is None:
        return set()
    return {term for _, flow in events.flows for term in flow.plot_cuts}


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
