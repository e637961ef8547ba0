"""From the config to the detector of each Dalitz sample: its maps and its shares."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from argand.analyses.dalitz.build import Dalitz, find_mode, make_region
from argand.analyses.dalitz.cp import CHARGE, with_charges
from argand.analyses.dalitz.maps import DetectorMap, kernel_map, make_map, polynomial_keys
from argand.analyses.dalitz.maps_by_charge import charged_kernel, charged_map
from argand.config.common import Floating
from argand.config.dalitz import CHARGE_KEYS, DalitzSample, Efficiency, Share
from argand.config.dalitz import Map as MapTable
from argand.config.load import dotted
from argand.config.parameters import make_parameter
from argand.config.settings import settings_of
from argand.config.sources import event_files, find_source, source_key
from argand.datasets.dalitz_events import DalitzEvents, read_dalitz_events
from argand.datasets.files import digest
from argand.datasets.samples import labelled, split_label
from argand.errors import ConfigError
from argand.fitting.parameters import Parameter
from argand.stage1_massindep.dalitz.charge_maps import accepted_by_charge, plain_maps
from argand.stage1_massindep.dalitz.detector import (
    Detector,
    MapNoise,
    Mixture,
    fraction_mixture,
    mean_fractions,
    pure_signal,
    signal_fraction_mixture,
    yield_mixture,
)
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.region import Map, Region

Means = Mapping[str, float]  # of the fractions that are given per event, by the parameter's name
_UNREAD_FRACTION = 1e-6  # stands in for such a mean while only the config is checked


class KeyedTable(NamedTuple):
    """A map's table, and its key in the config."""

    key: str
    table: MapTable


class TrueMaps(NamedTuple):
    """The maps of a simulation, which stand in for those whose events are yet to be written."""

    efficiency: KeyedTable
    background: KeyedTable


def sample_names(analysis: Dalitz) -> list[str]:
    """The names of ``[samples]``, or one empty name where there is only ``[events]``."""
    return list(analysis.config.samples) or [""]


def efficiency_table(analysis: Dalitz, name: str) -> KeyedTable:
    """The table of a sample's efficiency: its own, or else the common one.

    Without either, any accepted events give the efficiency, and otherwise it is flat.
    """
    config = analysis.config
    own = config.samples[name].efficiency if name else None
    if own:
        return KeyedTable(dotted("samples", name, "efficiency"), own)
    if config.efficiency:
        return KeyedTable("efficiency", config.efficiency)
    events = config.event_tables.get(name)
    if events and events.accepted:
        return KeyedTable("efficiency", Efficiency(shape="monte_carlo"))
    return KeyedTable("efficiency", Efficiency(shape="polynomial"))


def uses_monte_carlo(analysis: Dalitz, name: str) -> bool:
    """Whether accepted events give the efficiency of this sample."""
    return efficiency_table(analysis, name).table.shape == "monte_carlo"


def background_tables(analysis: Dalitz, name: str) -> dict[str, KeyedTable]:
    """The table of each of a sample's backgrounds, by the background's name."""
    config = analysis.config
    if name:
        return {
            background: KeyedTable(dotted("samples", name, "backgrounds", background), table)
            for background, table in config.samples[name].backgrounds.items()
        }
    if config.background:
        return {"background": KeyedTable("background", config.background)}
    return {}


def map_tables(analysis: Dalitz) -> Iterator[tuple[str, MapTable, bool]]:
    """Each map's key and table, and whether it is a background."""
    for name in sample_names(analysis):
        own = [(*efficiency_table(analysis, name), False)]
        own += [(key, table, True) for key, table in background_tables(analysis, name).values()]
        for key, table, is_background in own:
            yield key, table, is_background
            if table.negative:
                yield f"{key}.negative", table.negative, is_background


def fraction_columns(analysis: Dalitz, name: str) -> dict[str, str]:
    """By the parameter's name, the expression of each fraction that a sample gives per event."""
    config = analysis.config
    if name:
        shares = _shares(config.samples[name])
        fractions = {f"{part}.fraction": share.fraction for part, share in shares.items()}
    elif config.background:
        fractions = {"signal_fraction": config.background.signal_fraction}
    else:
        return {}
    return {labelled(name, x): source for x, source in fractions.items() if isinstance(source, str)}


def _shares(table: DalitzSample) -> dict[str, Share]:
    """The mistag and the backgrounds of a sample, by name."""
    if table.mistag:
        return {"mistag": table.mistag, **table.backgrounds}
    return dict(table.backgrounds)


def _share(name: str, number: Floating | str, highest: float, means: Means) -> Parameter:
    """The parameter of a fraction or a yield, between 0 and `highest`.

    A string names a fraction for each event. The parameter is then fixed at the mean of those.
    """
    if isinstance(number, str):
        return Parameter(name, means.get(name, _UNREAD_FRACTION), free=False, role="share")
    low, high = number.limits or (0.0, highest)
    if not 0 <= number.start <= highest:
        raise ConfigError(f"{name} must lie between 0 and {highest:g}.")
    changes = {"limits": [max(low, 0.0), min(high, highest)], "scatter": [number.start] * 2}
    return make_parameter(name, number.model_copy(update=changes), role="share")


def _share_numbers(
    shares: Mapping[str, Share], key: str, *, instead_of: str
) -> dict[str, Floating | str]:
    """Each share's number at `key`, by the parameter's name. None may have the other key."""
    numbers = {}
    for name, share in shares.items():
        if getattr(share, key) is None or getattr(share, instead_of):
            raise ConfigError(
                "give each background and mistag a fraction; "
                "or give them events, and signal_events."
            )
        numbers[f"{name}.{key}"] = getattr(share, key)
    return numbers


def _mixture_of(name: str, table: DalitzSample, means: Means) -> Mixture:
    """The shares of one of ``[samples]``: yields if it has `signal_events`, or else fractions."""
    if table.mistag and "mistag" in table.backgrounds:
        raise ConfigError('the name "mistag" is taken. Give the background another.')
    others = _shares(table)
    if table.signal_events is None:
        numbers = _share_numbers(others, "fraction", instead_of="events")
        return fraction_mixture(
            [_share(labelled(name, key), number, 1, means) for key, number in numbers.items()]
        )
    numbers = {"signal_events": table.signal_events}
    numbers |= _share_numbers(others, "events", instead_of="fraction")
    return yield_mixture(
        [_share(labelled(name, key), number, np.inf, means) for key, number in numbers.items()]
    )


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
    table = analysis.config.samples[name]
    key = dotted("samples", name)
    modes = [find_mode(analysis, table.mode, f"{key}.mode")]
    if table.mistag:
        modes.append(find_mode(analysis, table.mistag.mode, f"{key}.mistag.mode"))
    return modes


def validate_samples(analysis: Dalitz) -> None:
    """Check the samples, their maps and their shares, as far as that needs no file."""
    config = analysis.config
    if config.samples and config.background:
        raise analysis.error("background", "with [samples], each lists its own backgrounds.")
    if config.modes and not config.samples:
        raise analysis.error("modes", "need [samples], each with its mode.")
    make_region(analysis)
    for key, table, _ in map_tables(analysis):
        polynomial_keys(analysis, key, table)
        of_charges = table.model_fields_set & CHARGE_KEYS
        if of_charges and not config.cp:
            message = "is for a fit of both charges. Add [cp], or remove it."
            raise analysis.error(f"{key}.{min(of_charges)}", message)
    if config.cp and config.stage1.bins:
        raise analysis.error("cp", "needs a fit of the whole plot. Remove it, or [stage1.bins].")
    if config.resolution and config.stage1.bins:
        raise analysis.error("resolution", "is for [components], which mass bins do not have.")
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
    unused = [mode for i, mode in enumerate(config.modes) if i not in seen]
    if unused:
        raise analysis.error(dotted("modes", unused[0]), "no sample has this mode. Remove it.")


def _has_charges(analysis: Dalitz, label: str) -> bool:
    """Whether the charge is read from the events with this label."""
    name, role = split_label(label)
    if role == "accepted":
        return efficiency_table(analysis, name).table.by_charge
    return analysis.config.cp is not None


def read_sample(
    analysis: Dalitz, label: str, extra: Mapping[str, str] | None = None
) -> DalitzEvents:
    """The events with this label that pass the vetoes and the edge cut, with any charges."""
    region = make_region(analysis)
    columns = dict(extra or {})
    has_charges = _has_charges(analysis, label)
    if has_charges:
        columns[CHARGE] = analysis.need(analysis.config.cp, "cp").charge
    files = event_files(analysis, label, columns)
    events = read_dalitz_events(files, region.decay, region.selections)
    return with_charges(events, source_key(label)) if has_charges else events


def _zeros_are_vetoes(efficiency: Map, data: DalitzEvents | None) -> bool:
    """Whether a histogram has empty bins, and the data no event in them, not even of background."""
    has_zeros = any(isinstance(own, Histogram) and own.has_zeros for own in plain_maps(efficiency))
    return data is not None and has_zeros and bool((efficiency(data.points) > 0).all())


class _Maps:
    """Builds the maps of an analysis. Equal tables give one and the same map."""

    def __init__(self, analysis: Dalitz, true_maps: TrueMaps | None) -> None:
        self.analysis = analysis
        self.true_maps = true_maps
        self.built: dict[Hashable, DetectorMap] = {}
        self.accepted: dict[Hashable, DalitzEvents] = {}
        self.production = analysis.config.cp.production_asymmetry if analysis.config.cp else 0.0

    def of_table(self, key: str, table: MapTable, region: Region, *, density: bool) -> DetectorMap:
        """The map of the table at `key`: an efficiency, or a background's `density`."""
        if self.true_maps and table.shape in ("kernel", "monte_carlo"):
            asymmetry = table.asymmetry
            key, table = self.true_maps.background if density else self.true_maps.efficiency
            if table.asymmetry is None:
                table = table.model_copy(update={"asymmetry": asymmetry})
        name = digest(settings_of(table, exclude=set(Share.model_fields))), density, region.mask
        if name not in self.built:
            if region.charged:
                production = 0.0 if density else self.production
                self.built[name] = charged_map(
                    self.analysis, key, table, region.plain, production, density=density
                )
            else:
                self.built[name] = make_map(self.analysis, key, table, region, density=density)
        return self.built[name]

    def of_accepted(self, sample: str, region: Region) -> tuple[DetectorMap, DalitzEvents]:
        """The kernel estimate of a sample's efficiency from accepted events, and those events.

        Beside a background, the likelihood needs the efficiency at each event of the data.
        """
        label = labelled(sample, "accepted")
        key, table = efficiency_table(self.analysis, sample)
        name = find_source(self.analysis, label).model_dump_json(), table.model_dump_json()
        if name not in self.built:
            events = accepted = read_sample(self.analysis, label)
            if region.charged:
                plain = region.plain
                found = charged_kernel(key, table, plain, events, self.production)
                accepted = accepted_by_charge(events, found.function, plain)
            else:
                found = kernel_map(region, events, table.bandwidth)
            self.built[name] = replace(found, events={label: events})
            self.accepted[name] = accepted
        return self.built[name], self.accepted[name]


def _make_detector(
    analysis: Dalitz, name: str, events: DalitzEvents | None, maps: _Maps, region: Region
) -> Detector:
    """The detector of one sample, whose data are `events` unless they are yet to be simulated."""
    accepted = None
    if uses_monte_carlo(analysis, name) and not maps.true_maps:
        efficiency, accepted = maps.of_accepted(name, region)
    else:
        efficiency = maps.of_table(*efficiency_table(analysis, name), region, density=False)
    tables = background_tables(analysis, name)
    remarks = []
    if tables and _zeros_are_vetoes(efficiency.function, events):
        region = replace(region, mask=efficiency.function)
        remarks.append(
            "No event lies where the efficiency is zero, so the backgrounds are left out there."
        )
    backgrounds = {
        background: maps.of_table(key, table, region, density=True)
        for background, (key, table) in tables.items()
    }
    fitted: dict[str, tuple[float, float]] = {}
    map_events: dict[str, DalitzEvents] = {}
    all_maps = efficiency, *backgrounds.values()
    for detector_map in all_maps:
        fitted |= detector_map.fitted
        remarks += detector_map.remarks
        map_events |= detector_map.events
    means = {} if events is None else mean_fractions(events)
    return Detector(
        name=name,
        region=region,
        efficiency=efficiency.function,
        backgrounds={background: own.function for background, own in backgrounds.items()},
        mixture=make_mixture(analysis, name, means),
        modes=sample_modes(analysis, name),
        accepted=accepted,
        fitted=fitted,
        remarks=remarks,
        map_events=map_events,
        noise=MapNoise(
            redraws={own.function: own.redraw for own in all_maps if own.redraw},
            remarks=[remark for own in all_maps for remark in own.noise_remarks],
            exact=[key for own in all_maps for key in own.exact],
        ),
        production_asymmetry=maps.production,
    )


def make_detectors(
    analysis: Dalitz,
    data: Mapping[str, DalitzEvents] | None = None,
    true_maps: TrueMaps | None = None,
    region: Region | None = None,
) -> list[Detector]:
    """The detector of each sample, whose `data` give the means of fractions that come per event.

    A simulation has no data. It passes its `true_maps`, and may set the `region`.
    """
    maps = _Maps(analysis, true_maps)
    region = region or make_region(analysis)
    data = data or {}
    return [
        _make_detector(analysis, name, data.get(name), maps, region)
        for name in sample_names(analysis)
    ]
