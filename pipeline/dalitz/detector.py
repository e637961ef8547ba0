"""From the config to the efficiency, the background and the likelihood of a Dalitz analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.config.dalitz import Background, Efficiency
from argand.dalitz.setup import Dalitz, make_decay
from argand.datasets.dalitz_events import DalitzEvents, read_dalitz_events
from argand.errors import suggest
from argand.fitting.parameters import Parameter
from argand.inputs import describe_file, event_files, make_parameter, source_files
from argand.physics.dalitz.polynomial import threshold_polynomial
from argand.physics.dalitz.quadrature import quadrature
from argand.physics.lineshapes.registry import shape_keys
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.maps import Polynomial, fit_polynomial, smooth
from argand.stage1_massindep.dalitz.model import DalitzModel

Map = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Detector:
    """`accepted` is set if it gives the normalisation; `fitted` holds (value, error) by name."""

    efficiency: Map
    background: Map
    signal_fraction: Parameter
    accepted: DalitzEvents | None = None
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def uses_monte_carlo(analysis: Dalitz) -> bool:
    """Accepted events are the efficiency if the config says so, or if it gives no other."""
    table, events = analysis.config.efficiency, analysis.config.events
    return table.shape == "monte_carlo" if table else bool(events and events.accepted)


def polynomial_keys(analysis: Dalitz, name: str) -> dict[str, Parameter]:
    """The checked keys of ``[efficiency]`` or ``[background]``."""
    table: Efficiency | Background | None = getattr(analysis.config, name)
    if table is None:
        return {}
    known = shape_keys(threshold_polynomial) if table.shape == "polynomial" else {}
    for key in table.numbers.keys() - known.keys():
        raise analysis.error(
            f"{name}.{key}", f"unknown key. {suggest(key, [*known, *type(table).model_fields])}"
        )
    keys = {key: make_parameter(f"{name}.{key}", number) for key, number in table.numbers.items()}
    if any(p.free for p in keys.values()) != (table.sample is not None):
        raise analysis.error(name, "floating keys are fitted to a sample. Give both, or neither.")
    return keys


def describe_samples(analysis: Dalitz) -> dict[str, Any]:
    """The fingerprints of the samples that the polynomials are fitted to."""
    tables = {name: getattr(analysis.config, name) for name in ("efficiency", "background")}
    return {
        name: [
            describe_file(analysis, file)
            for file in source_files(analysis, table.sample, f"{name}.sample")
        ]
        for name, table in tables.items()
        if table and table.sample
    }


def _polynomial(analysis: Dalitz, name: str, fitted: dict[str, Any], remarks: list[str]) -> Map:
    decay, keys = make_decay(analysis), polynomial_keys(analysis, name)
    values = {key: p.start for key, p in keys.items()}
    if not Polynomial(decay, values)(quadrature(decay, [np.empty(0)] * 3)[0]).min() > 0:
        raise analysis.error(
            name, "the polynomial is not positive all over the plot. Check its keys."
        )
    if any(p.free for p in keys.values()):
        files = source_files(analysis, getattr(analysis.config, name).sample, f"{name}.sample")
        sample = read_dalitz_events(files, decay)
        found = fit_polynomial(decay, keys, sample.points, sample.weights)
        if not (found.edm < 0.01 and np.isfinite(found.covariance).all()):
            raise analysis.error(
                name, "the sample does not fix all floating keys. Fix some, or mend their starts."
            )
        values = dict(zip(keys, found.x, strict=True))
        errors = np.sqrt(np.diag(found.covariance))
        fitted |= {p.name: (x, e) for p, x, e in zip(keys.values(), found.x, errors, strict=True)}
        remarks += [*sample.remarks, f"The errors leave out those of the fitted {name}."]
    return Polynomial(decay, values)


def make_detector(analysis: Dalitz) -> Detector:
    decay, config = make_decay(analysis), analysis.config
    fitted: dict[str, Any] = {}
    remarks: list[str] = []
    efficiency, background = (
        _polynomial(analysis, x, fitted, remarks) for x in ("efficiency", "background")
    )
    fraction = Parameter("signal_fraction", 1.0, free=False)
    if config.background:
        number = config.background.signal_fraction
        limits = [max(0.0, (number.limits or [0])[0]), min(1.0, (number.limits or [1])[-1])]
        if not 0 < number.start <= 1:
            raise analysis.error(
                "background.signal_fraction", "must lie above 0, and at most at 1."
            )
        whole = number.model_copy(update={"limits": limits, "scatter": [number.start] * 2})
        fraction = make_parameter("signal_fraction", whole)
    accepted = None
    if uses_monte_carlo(analysis):
        accepted = read_dalitz_events(event_files(analysis, "accepted"), decay)
        # Beside a background, the signal's density needs an efficiency at each event too.
        efficiency = smooth(decay, accepted.points, accepted.weights)
        remarks += accepted.remarks
    return Detector(efficiency, background, fraction, accepted, fitted, remarks)


def make_likelihood(
    model: DalitzModel, detector: Detector, points: Floats, weights: Floats
) -> DalitzLikelihood:
    """For events (2, n) with weights (n,)."""
    grid, area = model.grid
    total = detector.background(grid) @ area

    def sample(at: Floats, by: Floats) -> Sample:
        return Sample(at, by, detector.efficiency(at), detector.background(at) / total)

    on_grid, accepted = sample(grid, area), detector.accepted
    normalisation = (
        (accepted.points, accepted.weights) if accepted else (grid, area * on_grid.efficiency)
    )
    return DalitzLikelihood(
        model,
        detector.signal_fraction,
        sample(points, weights),
        on_grid,
        normalisation,
        detector.efficiency,
    )
