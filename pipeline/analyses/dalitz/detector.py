"""From the config to the detector of each Dalitz sample: its maps and its shares."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from argand.analyses.dalitz.build import Dalitz, find_mode, make_region
from argand.analyses.dalitz.maps import DetectorMap, make_map, polynomial_keys
from argand.config.common import Floating
from argand.config.dalitz import DalitzSample, Efficiency, Share
from argand.config.dalitz import Map as MapTable
from argand.config.load import dotted
from argand.config.parameters import make_parameter
from argand.config.settings import settings_of
from argand.config.sources import event_files, find_source, source_key
from argand.datasets.dalitz_events import DalitzEvents, read_dalitz_events
from argand.datasets.files import digest
from argand.datasets.samples import labelled
from argand.errors import ConfigError
from argand.fitting.parameters import Parameter
from argand.stage1_massindep.dalitz.detector import (
    Detector,
    Mixture,
    fraction_mixture,
    mean_fractions,
    pure_signal,
    signal_fraction_mixture,
    yield_mixture,
)
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.maps import smooth
from argand.stage1_massindep.dalitz.region import Map, Region

Keyed = tuple[str, MapTable]  # a map's table, after its key in the config
Means = Mapping[str, float]  # of the fractions that are given per event, by the parameter's name
_UNREAD_FRACTION = 1e-6  # stands in for such a mean while only the config is checked


def sample_names(analysis: Dalitz) -> list[str]:
    return list(analysis.config.samples) or [""]


def efficiency_table(analysis: Dalitz, name: str) -> Keyed:
    """A sample's own, or the common one. Without either, accepted events are the efficiency."""
    config, events = analysis.config, analysis.config.event_tables.get(name)
    if name and (own := config.samples[name].efficiency):
        return dotted("samples", name, "efficiency"), own
    shape: Any = "monte_carlo" if events and events.accepted else "polynomial"
    return "efficiency", config.efficiency or Efficiency(shape=shape)


def uses_monte_carlo(analysis: Dalitz, name: str) -> bool:
    return efficiency_table(analysis, name)[1].shape == "monte_carlo"


def background_tables(analysis: Dalitz, name: str) -> dict[str, Keyed]:
    config = analysis.config
    if not name:
        return {"background": ("background", config.background)} if config.background else {}
    tables = config.samples[name].backgrounds
    return {x: (dotted("samples", name, "backgrounds", x), table) for x, table in tables.items()}


def map_tables(analysis: Dalitz) -> Iterator[tuple[str, MapTable, bool]]:
    """Each map's key and table, and whether it is a background."""
    for name in sample_names(analysis):
        yield *efficiency_table(analysis, name), False
        yield from ((*keyed, True) for keyed in background_tables(analysis, name).values())


def fraction_columns(analysis: Dalitz, name: str) -> dict[str, str]:
    """By the parameter's name, the expression of each fraction that a sample gives per event."""
    config = analysis.config
    if name:
        fractions = {f"{x}.fraction": y.fraction for x, y in _shares(config.samples[name]).items()}
    elif config.background:
        fractions = {"signal_fraction": config.background.signal_fraction}
    else:
        return {}
    return {labelled(name, x): source for x, source in fractions.items() if isinstance(source, str)}


def _shares(table: DalitzSample) -> dict[str, Share]:
    """The mistag and the backgrounds of a sample, by name."""
    return {**({"mistag": table.mistag} if table.mistag else {}), **table.backgrounds}


def _share(name: str, number: Floating | str, highest: float, means: Means) -> Parameter:
    if isinstance(number, str):
        return Parameter(name, means.get(name, _UNREAD_FRACTION), free=False, role="share")
    low, high = number.limits or (0.0, highest)
    if not 0 <= number.start <= highest:
        raise ConfigError(f"{name} must lie between 0 and {highest:g}.")
    changes = {"limits": [max(low, 0.0), min(high, highest)], "scatter": [number.start] * 2}
    return make_parameter(name, number.model_copy(update=changes), role="share")


def _mixture_of(name: str, table: DalitzSample, means: Means) -> Mixture:
    if table.mistag and "mistag" in table.backgrounds:
        raise ConfigError('the name "mistag" is taken. Give the background another.')
    others = _shares(table)
    extended = table.signal_events is not None
    kind, wrong = ("events", "fraction") if extended else ("fraction", "events")
    if any(getattr(x, kind) is None or getattr(x, wrong) for x in others.values()):
        raise ConfigError(
            "give each background and mistag a fraction; or give them events, and signal_events."
        )
    numbers = {f"{x}.{kind}": getattr(share, kind) for x, share in others.items()}
    numbers = ({"signal_events": table.signal_events} if extended else {}) | numbers
    highest = np.inf if extended else 1
    parameters = [_share(labelled(name, x), n, highest, means) for x, n in numbers.items()]
    return yield_mixture(parameters) if extended else fraction_mixture(parameters)


def make_mixture(analysis: Dalitz, name: str, means: Means) -> Mixture:
    """A sample's shares. A fraction that is given per event is fixed at its entry in `means`."""
    config = analysis.config
    with analysis.blame(dotted("samples", name) if name else "background"):
        if name:
            mixture = _mixture_of(name, config.samples[name], means)
        elif config.background:
            fraction = _share("signal_fraction", config.background.signal_fraction, 1, means)
            mixture = signal_fraction_mixture(fraction)
        else:
            mixture = pure_signal()
        if not mixture.shares()[0] > 0:
            raise ConfigError("leaves no signal. Mend its shares.")
        if fraction_columns(analysis, name) and any(p.free for p in mixture.parameters):
            raise ConfigError("beside a fraction for each event, fix the other fractions.")
    return mixture


def sample_modes(analysis: Dalitz, name: str) -> list[int]:
    """The mode of a sample's signal, and that of its mistags."""
    if not name:
        return [0]
    table, key = analysis.config.samples[name], dotted("samples", name)
    modes = [find_mode(analysis, table.mode, f"{key}.mode")]
    return modes + [find_mode(analysis, x.mode, f"{key}.mistag.mode") for x in [table.mistag] if x]


def validate_samples(analysis: Dalitz) -> None:
    """All that needs no file."""
    config = analysis.config
    if config.samples and config.background:
        raise analysis.error("background", "with [samples], each lists its own backgrounds.")
    if config.modes and not config.samples:
        raise analysis.error("modes", "need [samples], each with its mode.")
    make_region(analysis)
    for key, table, _ in map_tables(analysis):
        polynomial_keys(analysis, key, table)
    for name, events in analysis.need(config.event_tables or None, "events").items():
        make_mixture(analysis, name, {})
        if events.monte_carlo:
            raise analysis.error(
                source_key(labelled(name, "monte_carlo")),
                "is for binned analyses. Remove it: a Dalitz fit's efficiency is flat by default.",
            )
        if events.generated or (events.accepted and not uses_monte_carlo(analysis, name)):
            key = source_key(labelled(name, "generated" if events.generated else "accepted"))
            remedy = 'Remove it. Accepted events need efficiency.shape = "monte_carlo".'
            raise analysis.error(key, f"would not be used. {remedy}")
    seen = {sample_modes(analysis, name)[0] for name in config.samples}
    for mode in (mode for i, mode in enumerate(config.modes) if i not in seen):
        raise analysis.error(dotted("modes", mode), "no sample has this mode. Remove it.")


def read_sample(
    analysis: Dalitz, label: str, extra: Mapping[str, str] | None = None
) -> DalitzEvents:
    """The events with this label that pass the vetoes and the edge cut."""
    region = make_region(analysis)
    return read_dalitz_events(event_files(analysis, label, extra), region.decay, region.selections)


def _zeros_are_vetoes(efficiency: Map, data: DalitzEvents | None) -> bool:
    """Whether a histogram has empty bins, and the data no event in them, not even of background."""
    if data is None or not isinstance(efficiency, Histogram):
        return False
    return efficiency.has_zeros and bool((efficiency(data.points) > 0).all())


class _Maps:
    """Builds the maps of an analysis. Equal tables give one and the same map."""

    def __init__(self, analysis: Dalitz, true_maps: dict[bool, Keyed] | None) -> None:
        self.analysis, self.true_maps = analysis, true_maps
        self.built: dict[Any, DetectorMap] = {}

    def of_table(self, key: str, table: MapTable, region: Region, *, density: bool) -> DetectorMap:
        if self.true_maps and table.shape in ("kernel", "monte_carlo"):
            key, table = self.true_maps[density]
        name = digest(settings_of(table, exclude=set(Share.model_fields))), density, region.mask
        if name not in self.built:
            self.built[name] = make_map(self.analysis, key, table, region, density=density)
        return self.built[name]

    def of_accepted(self, label: str, region: Region) -> tuple[DetectorMap, DalitzEvents]:
        """Beside a background, the efficiency is needed at each event: a kernel estimate."""
        name = find_source(self.analysis, label).model_dump_json()
        if name not in self.built:
            events = read_sample(self.analysis, label)
            function = smooth(region, events.points, events.weights)
            self.built[name] = DetectorMap(function, {}, list(events.remarks), {label: events})
        (events,) = self.built[name].events.values()
        return self.built[name], events


def make_detectors(
    analysis: Dalitz,
    data: Mapping[str, DalitzEvents] | None = None,
    true_maps: dict[bool, Keyed] | None = None,
    region: Region | None = None,
) -> list[Detector]:
    """One for each sample, whose `data` give the means of fractions that come per event.

    A simulation has no data. Its `true_maps` has an efficiency under False and a background under
    True, which stand in for maps whose events are yet to be written. It may set the `region`.
    """
    maps, common, detectors = _Maps(analysis, true_maps), region or make_region(analysis), []
    for name in sample_names(analysis):
        events, accepted, own = (data or {}).get(name), None, common
        if uses_monte_carlo(analysis, name) and not true_maps:
            efficiency, accepted = maps.of_accepted(labelled(name, "accepted"), common)
        else:
            efficiency = maps.of_table(*efficiency_table(analysis, name), common, density=False)
        tables, remarks = background_tables(analysis, name), []
        if tables and _zeros_are_vetoes(efficiency.function, events):
            own = replace(common, mask=efficiency.function)
            remarks.append(
                "No event lies where the efficiency is zero, so the backgrounds are left out there."
            )
        others = {x: maps.of_table(*keyed, own, density=True) for x, keyed in tables.items()}
        means = {}
        if events is not None:
            means = mean_fractions(events)
        built = [efficiency, *others.values()]
        detectors.append(
            Detector(
                name,
                own,
                efficiency.function,
                {x: background.function for x, background in others.items()},
                make_mixture(analysis, name, means),
                sample_modes(analysis, name),
                accepted,
                {key: pair for x in built for key, pair in x.fitted.items()},
                [*remarks, *(remark for x in built for remark in x.remarks)],
                {key: sample for x in built for key, sample in x.events.items()},
            )
        )
    return detectors
