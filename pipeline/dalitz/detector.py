"""From the config to the detector of each Dalitz sample: its maps and its shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from argand.config.common import Floating
from argand.config.dalitz import DalitzSample, Efficiency, Share
from argand.config.dalitz import Map as MapTable
from argand.config.load import dotted
from argand.dalitz.maps import Built, make_map, polynomial_keys, within_cut
from argand.dalitz.setup import Dalitz, find_mode, make_decay
from argand.datasets.dalitz_events import DalitzEvents, read_dalitz_events
from argand.datasets.files import digest
from argand.errors import ConfigError
from argand.fitting.parameters import Parameter
from argand.inputs import (
    event_files,
    find_source,
    labelled,
    make_parameter,
    settings_of,
    source_key,
)
from argand.stage1_massindep.dalitz.detector import Detector, Mixture
from argand.stage1_massindep.dalitz.maps import smooth

Keyed = tuple[str, MapTable]  # a map's table, after its key in the config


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


def _share(name: str, number: Floating, highest: float) -> Parameter:
    low, high = number.limits or (0.0, highest)
    if not 0 <= number.start <= highest:
        raise ConfigError(f"{name.rsplit('/', 1)[-1]} must lie between 0 and {highest:g}.")
    changes = {"limits": [max(low, 0.0), min(high, highest)], "scatter": [number.start] * 2}
    return make_parameter(name, number.model_copy(update=changes))


def _mixture_of(name: str, table: DalitzSample) -> Mixture:
    others: dict[str, Share] = {
        **({"mistag": table.mistag} if table.mistag else {}),
        **table.backgrounds,
    }
    extended = table.signal_events is not None
    kind, wrong = ("events", "fraction") if extended else ("fraction", "events")
    if any(getattr(x, kind) is None or getattr(x, wrong) for x in others.values()):
        raise ConfigError(
            "give each background and mistag a fraction; or give them events, and signal_events."
        )
    numbers = {f"{x}.{kind}": getattr(share, kind) for x, share in others.items()}
    numbers = ({"signal_events": table.signal_events} if extended else {}) | numbers
    parameters = [
        _share(labelled(name, x), n, np.inf if extended else 1) for x, n in numbers.items()
    ]
    unit = np.eye(len(others) + 1)
    if extended:
        return Mixture(parameters, 0 * unit[0], unit, extended=True)
    return Mixture(parameters, unit[0], unit[:, 1:] - unit[:, :1])


def make_mixture(analysis: Dalitz, name: str) -> Mixture:
    config = analysis.config
    with analysis.blame(dotted("samples", name) if name else "background"):
        if name:
            mixture = _mixture_of(name, config.samples[name])
        elif config.background:
            fraction = _share("signal_fraction", config.background.signal_fraction, 1)
            mixture = Mixture([fraction], np.array([0.0, 1.0]), np.array([[1.0], [-1.0]]))
        else:
            mixture = Mixture(
                [Parameter("signal_fraction", 1.0, free=False)], np.ones(1), np.zeros((1, 1))
            )
        if not mixture.shares()[0] > 0:
            raise ConfigError("leaves no signal. Mend its shares.")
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
    for key, table, _ in map_tables(analysis):
        polynomial_keys(analysis, key, table)
    for name, events in analysis.need(config.event_tables or None, "events").items():
        make_mixture(analysis, name)
        if events.generated or (events.accepted and not uses_monte_carlo(analysis, name)):
            key = source_key(labelled(name, "generated" if events.generated else "accepted"))
            remedy = 'Remove it. Accepted events need efficiency.shape = "monte_carlo".'
            raise analysis.error(key, f"would not be used. {remedy}")
    seen = {sample_modes(analysis, name)[0] for name in config.samples}
    for mode in (mode for i, mode in enumerate(config.modes) if i not in seen):
        raise analysis.error(dotted("modes", mode), "no sample has this mode. Remove it.")


def read_sample(analysis: Dalitz, label: str) -> DalitzEvents:
    return within_cut(
        analysis, read_dalitz_events(event_files(analysis, label), make_decay(analysis))
    )


def make_detectors(analysis: Dalitz, true_maps: dict[bool, Keyed] | None = None) -> list[Detector]:
    """One for each sample. Equal tables give one and the same map.

    `true_maps` has an efficiency under False and a background under True. In a simulation, they
    stand in for maps whose events are yet to be written.
    """
    known: dict[str, Any] = {}

    def build(key: str, table: MapTable, density: bool) -> Built:
        if true_maps and table.shape in ("kernel", "monte_carlo"):
            key, table = true_maps[density]
        name = digest([settings_of(table, exclude=set(Share.model_fields)), density])
        if name not in known:
            known[name] = make_map(analysis, key, table, density=density)
        return known[name]

    detectors = []
    for name in sample_names(analysis):
        accepted = None
        if uses_monte_carlo(analysis, name) and not true_maps:
            source = find_source(analysis, label := labelled(name, "accepted")).model_dump_json()
            accepted = known[source] = known.get(source) or read_sample(analysis, label)
            # Beside a background, the signal's density needs an efficiency at each event too.
            events = make_decay(analysis), accepted.points, accepted.weights
            function = smooth(*events, cut=analysis.config.stage1.edge_cut)
            efficiency = Built(function, remarks=list(accepted.remarks))
        else:
            efficiency = build(*efficiency_table(analysis, name), False)
        others = {x: build(*keyed, True) for x, keyed in background_tables(analysis, name).items()}
        built = [efficiency, *others.values()]
        detectors.append(
            Detector(
                name,
                efficiency.function,
                {x: background.function for x, background in others.items()},
                make_mixture(analysis, name),
                sample_modes(analysis, name),
                accepted,
                {key: pair for x in built for key, pair in x.fitted.items()},
                [remark for x in built for remark in x.remarks],
            )
        )
    return detectors
