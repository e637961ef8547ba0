"""From a map's table to the efficiency or the background of both charges."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.maps import DetectorMap, kernel_map, make_map, map_sample
from argand.arrays import Floats
from argand.config.dalitz import Map as MapTable
from argand.datasets.dalitz_events import DalitzEvents
from argand.physics.dalitz.charges import CHARGES
from argand.stage1_massindep.dalitz.charge_maps import ByCharge, joined, shares_of
from argand.stage1_massindep.dalitz.map_replicas import redrawn_weights
from argand.stage1_massindep.dalitz.region import Map, Region


def _split(events: DalitzEvents) -> list[DalitzEvents]:
    """The events of each of `CHARGES`, with plain points."""
    parts = [events.keep(events.points[2] == charge) for charge in CHARGES]
    return [replace(part, points=part.points[:2]) for part in parts]


def _both(
    parts: Sequence[DetectorMap],
    region: Region,
    counted: Sequence[DalitzEvents],
    asymmetry: float | None,
    production: float,
    seed: Sequence[int] | None,
) -> ByCharge:
    """The map of both charges; with a `seed`, that of a replica.

    Their ratio is that of any `asymmetry`, or else of any `counted` events, or else their own.
    """
    # The charges may share one map, which is then drawn once.
    redraws = {part.function: part.redraw for part in parts if part.redraw}
    drawn = {function: redraw(seed) for function, redraw in redraws.items()} if seed else {}
    maps: list[Map] = [drawn.get(part.function, part.function) for part in parts]
    sizes: Floats | None = None
    if asymmetry is not None:
        sizes = shares_of(asymmetry)
    elif counted:
        weights = [redrawn_weights(own, seed) if seed else own.weights for own in counted]
        sizes = np.array([own.sum() for own in weights])
    both = joined(maps, region, sizes)
    return replace(both, factors=both.factors * shares_of(production))


def _of_both_charges(
    key: str,
    parts: Sequence[DetectorMap],
    region: Region,
    asymmetry: float | None,
    production: float,
    counted: Sequence[DalitzEvents] = (),
) -> DetectorMap:
    """The map at `key` from that of each of `CHARGES`, with a remark on how the two differ."""
    negative, positive = parts
    seen = _both(parts, region, counted, asymmetry, 0.0, None)
    is_shared = negative is positive and not asymmetry
    if is_shared:
        remark = f"Both charges are taken to have the same {key}."
    else:
        remark = f"Over the plot, the charge asymmetry of {key} is {seen.asymmetry(region):+.4f}."
    remarks = list(dict.fromkeys([*negative.remarks, *positive.remarks, remark]))
    if is_shared and not production:
        return replace(positive, remarks=remarks)
    make = partial(_both, parts, region, counted, asymmetry, production)
    return DetectorMap(
        make(None),
        negative.fitted | positive.fitted,
        remarks,
        negative.events | positive.events,
        redraw=make if negative.redraw or positive.redraw else None,
        noise_remarks=[*negative.noise_remarks, *positive.noise_remarks],
        exact=[*negative.exact, *positive.exact],
    )


def charged_map(
    analysis: Dalitz, key: str, table: MapTable, region: Region, production: float, *, density: bool
) -> DetectorMap:
    """The map of a table for both charges, times the factors of a `production` asymmetry."""
    make = partial(make_map, analysis, region=region, density=density)
    if not table.by_charge:
        positive = make(key, table)
        negative = make(f"{key}.negative", table.negative) if table.negative else positive
        return _of_both_charges(key, [negative, positive], region, table.asymmetry, production)
    sample = map_sample(analysis, key, table, region)
    counted = _split(sample)
    parts = []
    for word, events in zip(("negative", "positive"), counted, strict=True):
        part = make(key, table, sample=events)
        fitted = {f"{name} ({word})": value for name, value in part.fitted.items()}
        parts.append(replace(part, fitted=fitted, events={f"{key}.sample": sample}))
    return _of_both_charges(key, parts, region, table.asymmetry, production, counted)


def charged_kernel(
    key: str, table: MapTable, region: Region, accepted: DalitzEvents, production: float
) -> DetectorMap:
    """The same for the kernel estimate of the efficiency from `accepted` events."""
    if not table.by_charge:
        shared = kernel_map(region, accepted, table.bandwidth)
        return _of_both_charges(key, [shared, shared], region, table.asymmetry, production)
    counted = _split(accepted)
    parts = [kernel_map(region, events, table.bandwidth) for events in counted]
    return _of_both_charges(key, parts, region, table.asymmetry, production, counted)
