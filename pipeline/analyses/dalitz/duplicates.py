"""Which samples of a Dalitz analysis must not repeat or share their events."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.detector import background_tables
from argand.config.sources import source_key
from argand.datasets.dalitz_events import DalitzEvents
from argand.datasets.duplicates import SampleSketch, repeated_events, sample_sketch, shared_events
from argand.datasets.samples import labelled, role_of
from argand.stage1_massindep.dalitz.detector import Detector


def _sketches(samples: Mapping[str, DalitzEvents]) -> dict[str, SampleSketch]:
    """By key, the sketch of each sample in two of its three squared masses.

    The third follows from the others. The two with the fewest values are those of the files.
    """
    whole = {
        key: sample_sketch(key, [path for path, _ in events.flows], events.sketches)
        for key, events in samples.items()
    }
    keys = np.concatenate([sample.sketch.keys for sample in whole.values()])
    distinct_values = [len(np.unique(column)) for column in keys.T]
    columns = np.argsort(distinct_values, kind="stable")[:2]
    reduced = {}
    for key, sample in whole.items():
        sketch = replace(sample.sketch, keys=sample.sketch.keys[:, columns])
        reduced[key] = replace(sample, sketch=sketch)
    return reduced


def duplicate_remarks(
    analysis: Dalitz, roles: Mapping[str, Mapping[str, DalitzEvents]], detectors: Sequence[Detector]
) -> list[str]:
    """The warnings of duplicates. `roles` has each sample's data and any subtracted background."""
    samples: dict[str, DalitzEvents] = {}
    data = [source_key(labelled(name, "data")) for name in roles]
    # The samples to compare, and whether the second is subtracted from the first.
    pairs = [(first, second, False) for first, second in combinations(data, 2)]
    for detector, data_key in zip(detectors, data, strict=True):
        name = detector.name
        samples |= {source_key(labelled(name, role)): x for role, x in roles[name].items()}
        if "background" in roles[name]:
            pairs.append((data_key, source_key(labelled(name, "background")), True))
        for key, events in detector.map_events.items():
            is_accepted = role_of(key) == "accepted"
            samples[source_key(key) if is_accepted else key] = events
        for key, _ in background_tables(analysis, name).values():
            sideband = samples.get(f"{key}.sample")
            # The data themselves make a background's map if their weights take the signal out.
            if sideband and np.ptp(sideband.weights) == 0:
                pairs.append((data_key, f"{key}.sample", False))
    sketches = _sketches(samples)
    remarks = [line for sketch in sketches.values() for line in repeated_events(sketch)]
    for first, second, subtracted in pairs:
        remarks += shared_events(sketches[first], sketches[second], subtracted=subtracted)
    return remarks
