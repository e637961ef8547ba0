"""A toy: one more simulated run of the experiment that an analysis has fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import xarray as xr

from argand.analyses.known_starts import values_by_name
from argand.analyses.toy_content import (
    Content,
    own_content,
    redraw_constraints,
    scale_yields,
    shorten_search,
)
from argand.arrays import Floats
from argand.config.load import Analysis, from_content
from argand.config.sources import source_key
from argand.datasets.files import digest
from argand.datasets.samples import labelled
from argand.datasets.store import open_group, write_group
from argand.datasets.store_records import sound_attributes
from argand.errors import ConfigError
from argand.fitting import streams

# The second number of a seed within one toy.
_CONSTRAINT_STREAM = 0
DATA_STREAM = 1
MONTE_CARLO_STREAM = 2
_SAME_WEIGHT = 1e-6  # relative, which allows for single precision


@dataclass(frozen=True)
class ToyTruth:
    """What toys are simulated from.

    Attributes
    ----------
    source : "stage1", "stage2", "refit" or "simulate".
    values : for each of the fits "stage1", "stage2" and "refit", the true values by name.
    signs : sets of couplings whose common sign no fit can tell.
    """

    source: str
    values: Mapping[str, Mapping[str, float]]
    signs: Sequence[Sequence[str]] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class ToyMaker:
    """Writes the events of the toy with some number into a folder, and gives its analysis.

    That has its store in the same folder. A maker can be sent to a worker.

    Attributes
    ----------
    write_events : writes the events of a seed into a folder, and names them in a toy's content.
    starts : what "stage1" and "stage2" of a toy start from.
    scale : the size of a toy over that of the data.
    full_search : whether the fits get the config's starts, and none from the truth.
    """

    analysis: Analysis
    truth: ToyTruth
    write_events: Callable[[Content, int, Path], None] | None
    starts: Mapping[str, xr.Dataset] = field(default_factory=dict)
    scale: float = 1.0
    full_search: bool = False

    def __call__(self, number: int, folder: Path) -> Analysis:
        analysis = self.analysis
        folder = folder.absolute()
        folder.mkdir(parents=True, exist_ok=True)
        entropy = np.random.SeedSequence((analysis.config.seed, streams.STUDY_TOYS, number))
        seed = int(entropy.generate_state(1, np.uint64)[0] >> np.uint64(1))  # TOML has 63 bits
        content = own_content(analysis)
        content.update(seed=seed, output=str(folder / "toy.zarr"))
        scale_yields(content, self.scale)
        if self.write_events:
            self.write_events(content, seed, folder)
        content.pop("simulate", None)
        rng = toy_generator(seed, _CONSTRAINT_STREAM)
        redraw_constraints(analysis, content, self.truth.values, rng)
        if not self.full_search:
            shorten_search(analysis, content)
            for group, start in self.starts.items():
                write_group(folder / "start.zarr", group, start)
                content[group]["start_from"] = str(folder / "start.zarr")
        # The toy keeps the config's path, so that the other files that it names are still found.
        return from_content(content, analysis.path)


def toy_generator(seed: int, stream: int, *more: int) -> np.random.Generator:
    """The random numbers of one use within the toy that has this `seed`."""
    return np.random.default_rng((seed, streams.STUDY_TOYS, stream, *more))


def parameter_start(values: Mapping[str, float]) -> xr.Dataset:
    """Values by name, in the form of a stored fit that ``start_from`` reads."""
    numbers = np.array(list(values.values()), float)
    return xr.Dataset({"value": ("parameter", numbers)}, {"parameter": np.array(list(values), str)})


def refit_values(store: Path, fit: xr.Dataset | None) -> dict[str, float]:
    """The values of a store's refit, if that is ok and belongs to the stage 2 `fit`; else none."""
    attributes = sound_attributes(store / "refit")
    if fit is None or attributes is None or attributes["stage2"] != digest(fit.attrs["settings"]):
        return {}
    refit = open_group(store, "refit")
    return values_by_name(refit) if refit["status"] == "ok" else {}


def truth_source(fit: xr.Dataset | None, refit: Mapping[str, float]) -> str:
    """The last of the fits that are there, which is the truth of the toys."""
    if fit is None:
        return "stage1"
    return "refit" if refit else "stage2"


def cannot_simulate(analysis: Analysis, label: str, what: str) -> ConfigError:
    """The error for data of which the fit describes only a part."""
    return analysis.error(
        source_key(label),
        f"toys cannot be simulated for {what}: the fit has no model of them, and plain toys would "
        'understate the errors. Use "argand bootstrap".',
    )


def refuse_subtraction(analysis: Analysis) -> None:
    """Refuse a sample whose background is subtracted, and so is not described."""
    for name, table in analysis.config.event_tables.items():
        if table.background:
            raise cannot_simulate(analysis, labelled(name, "background"), "subtracted events")


def common_weight(analysis: Analysis, label: str, weights: Floats, ids: np.ndarray | None) -> float:
    """The one weight that all data have. Data with other weights, or shared `ids`, are refused."""
    counted = weights[weights != 0]
    if not np.allclose(counted, counted[:1], rtol=_SAME_WEIGHT, atol=0):
        raise cannot_simulate(analysis, label, "weights that differ between events")
    if ids is not None and len(np.unique(ids)) < len(ids):
        raise cannot_simulate(analysis, label, "several rows of one event_id")
    return float(counted[0]) if len(counted) else 1.0


def require_drawable(analysis: Analysis, label: str, weights: Floats) -> None:
    """Refuse accepted Monte Carlo whose weights are no probabilities."""
    if (weights < 0).any():
        raise analysis.error(
            source_key(label),
            'has negative weights, so no toy can be drawn from it. Use "argand bootstrap".',
        )
