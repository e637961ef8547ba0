"""Tables of a Dalitz analysis."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from argand.config.common import (
    Bins,
    Common,
    Events,
    Floating,
    Interval,
    Number,
    Pair,
    Positive,
    Rising,
    Sample,
    SampleName,
    Shaped,
    Starts,
    Table,
    _one_of,
    shorthand,
)
from argand.physics.dalitz.conventions import Frame, Normalisation, SpinFactor, VirtualPoles
from argand.physics.dalitz.knots import Ends, Interpolation


def _two_daughters(pair: list[int]) -> list[int]:
    if len(pair) != 2 or pair[0] == pair[1] or not set(pair) <= {1, 2, 3}:
        raise ValueError("give two different places in reaction.final_state, from 1 to 3")
    return pair


Daughters = Annotated[list[int], AfterValidator(_two_daughters)]
Spin = Annotated[int, Field(ge=0, le=3)]


class DalitzReaction(Table):
    type: Literal["dalitz"]
    parent: str
    final_state: Annotated[list[str], Field(min_length=3, max_length=3)]
    masses: dict[str, Positive] = {}
    frame: Frame = "parent"
    spin_factor: SpinFactor = "cleo"
    normalisation: Normalisation = "none"
    parent_radius: Positive = 5.0
    resonance_radius: Positive = 1.5
    virtual_poles: VirtualPoles = "modulus"
    square_pair: Daughters = [1, 2]


class Coupling(Table):
    magnitude: Number | None = None
    phase: Number | None = None
    re: Number | None = None
    im: Number | None = None

    @model_validator(mode="after")
    def _one_coupling(self) -> Self:
        if (self.magnitude or self.phase) and (self.re or self.im):
            raise ValueError("give magnitude and phase, or re and im, not both")
        return self


class Isobar(Coupling, Shaped):
    """`share` names, for a key of the shape, the component whose parameter it takes."""

    model_config = Shaped.model_config

    shape: str = "breit_wigner"
    pair: Daughters | None = None
    spin: Spin = 0
    form_factor: Literal["blatt_weisskopf", "gaussian"] = "blatt_weisskopf"
    share: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_daughters(self) -> Self:
        if self.pair is None and (self.shape != "constant" or self.spin):
            raise ValueError("name the daughters, as in pair = [1, 2]")
        return self


def _even_knots(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    try:
        (low, high), count = value["range"], value["count"]
        if len(value) == 2 and 2 <= count <= 500:
            return np.round(np.linspace(low, high, count), 10).tolist()
    except (KeyError, TypeError, ValueError):
        pass
    raise ValueError("give a list of m², or {range = [first, last], count = 2 to 500}")


KnotStarts = Annotated[
    str | list[Pair], _one_of("give a table's file, or [magnitude, degrees] for each knot")
]


class BinnedWave(Table):
    shape: Literal["binned"]
    pair: Daughters
    spin: Spin = 0
    knots: Annotated[Rising, Field(max_length=500), BeforeValidator(_even_knots)]
    interpolation: Interpolation = "magnitude_phase"
    ends: Ends = "linear"
    range: Interval | None = None
    start: KnotStarts | None = None
    fixed_knots: list[Annotated[int, Field(ge=0)]] = []


def _component_kind(table: Any) -> str:
    shape = table.get("shape") if isinstance(table, dict) else getattr(table, "shape", None)
    return "=BinnedWave" if shape == "binned" else "=Isobar"


Component = Annotated[
    Annotated[Isobar, Tag("=Isobar")] | Annotated[BinnedWave, Tag("=BinnedWave")],
    Discriminator(_component_kind),
]


Axis = Literal["m12_sq", "m13_sq", "m23_sq"]
_MAP_KEYS = {
    "polynomial": {"sample"},
    "monte_carlo": set(),
    "kernel": {"sample", "bandwidth"},
    "histogram": {"file", "name", "values", "axes", "interpolate", "vetoed"},
}


class Map(Shaped):
    """A function of the Dalitz point. Further keys are those of the polynomial."""

    shape: Literal["polynomial", "kernel", "histogram"] = "polynomial"
    sample: Sample | None = None
    bandwidth: Annotated[float, Field(ge=0.005, le=0.5)] = 0.03
    file: str | None = None
    name: str | None = None
    values: (
        Annotated[list[Annotated[list[float], Field(min_length=1)]], Field(min_length=1)] | None
    ) = None
    axes: Annotated[list[Axis], Field(min_length=2, max_length=2)] | None = None
    interpolate: bool = False
    vetoed: bool | None = None

    @model_validator(mode="after")
    def _keys_suit_the_shape(self) -> Self:
        for key in (self.model_fields_set & Map.model_fields.keys()) - {
            "shape",
            *_MAP_KEYS[self.shape],
        }:
            raise ValueError(f'shape = "{self.shape}" has no use for {key}')
        if self.shape == "kernel" and not self.sample:
            raise ValueError("a kernel estimate needs a sample")
        if self.shape == "histogram" and (self.file is None) == (self.values is None):
            raise ValueError("a histogram needs either a file or values")
        if len({len(row) for row in self.values or []}) > 1 or len(set(self.axes or "xy")) < 2:
            raise ValueError("the rows of values need one length, and the two axes must differ")
        return self


class Efficiency(Map):
    shape: Literal["polynomial", "kernel", "histogram", "monte_carlo"] = "polynomial"  # type: ignore[assignment]


def _fraction_kind(value: Any) -> str:
    return "=Expression" if isinstance(value, str) else "=Floating"


# A number or a fit parameter; or an expression of the data's columns, for each event its own.
FractionOrColumn = Annotated[
    Annotated[Number, Tag("=Floating")] | Annotated[str, Tag("=Expression")],
    Discriminator(_fraction_kind),
]


class Background(Map):
    signal_fraction: FractionOrColumn = Floating(start=0.9)


class Share(Table):
    fraction: FractionOrColumn | None = None
    events: Number | None = None


class SharedBackground(Share, Map):
    model_config = Shaped.model_config


class Mistag(Share):
    mode: str


class DalitzSample(Events):
    mode: str | None = None
    efficiency: Efficiency | None = None
    signal_events: Number | None = None
    mistag: Mistag | None = None
    backgrounds: dict[str, SharedBackground] = {}


class MassBins(Table):
    pair: Daughters
    mass: Bins


class DalitzBins(MassBins):
    spins: Annotated[list[Spin], Field(min_length=1), AfterValidator(lambda x: sorted(set(x)))] = [
        0,
        1,
        2,
    ]


class LegendreMoments(MassBins):
    order: Annotated[int, Field(ge=0, le=20)] = 6


class DalitzStage1(Table):
    starts: Starts = 8
    monte_carlo_errors: bool = True
    integration_order: Annotated[int, Field(ge=2, le=20)] = 4
    edge_cut: Annotated[float, Field(ge=0.8, le=1)] = 1.0
    bins: DalitzBins | None = None


class Region(Table):
    pair: Daughters
    mass: Interval


Measured = Annotated[Pair, BeforeValidator(lambda x: x if isinstance(x, list) else [x, 0.0])]


class Coherence(Table):
    """`phase` and `rate_ratio` come from outside, each as a number or [value, error]."""

    modes: Annotated[list[str], Field(min_length=2, max_length=2)]
    region: Region | None = None
    phase: Measured | None = None
    rate_ratio: Measured | None = None


class ModelBuilding(Table):
    threshold: Annotated[float, Field(ge=0)] = 16.0
    interference_limit: Positive = 0.3
    keep: list[str] = []
    starts: Starts = 2


class DalitzResonance(Shaped):
    shape: str = "breit_wigner"
    spin: Spin | None = None


class DalitzStage2(Table):
    input: str | None = None
    covariance: str | None = None
    systematic_errors: bool = False
    wave: str | None = None
    pair: Daughters | None = None
    spin: Spin | None = None
    range: Interval | None = None
    resonances: dict[str, DalitzResonance] = {}
    nonresonant: Annotated[Shaped, shorthand(lambda name: {"shape": name})] | None = None
    starts: Starts = 20


Count = Annotated[int, Field(ge=1, le=10**8)]


class DalitzSimulate(Table):
    """`efficiency` and `background` are the truth of maps that the fit estimates from samples."""

    truth: str | None = None
    events: Annotated[dict[str, Count], shorthand(lambda count: {"": count})] = {}
    accepted: Count | None = None
    map_events: Count = 100_000
    efficiency: Map = Map()
    background: Map = Map()


class DalitzConfig(Common):
    reaction: DalitzReaction
    components: dict[str, Component] = {}
    modes: dict[SampleName, Annotated[dict[str, Coupling], Field(min_length=1)]] = {}
    samples: dict[SampleName, DalitzSample] = {}
    vetoes: dict[str, Region] = {}
    efficiency: Efficiency | None = None
    background: Background | None = None
    coherence: Coherence | None = None
    moments: LegendreMoments | None = None
    model_building: ModelBuilding = ModelBuilding()
    simulate: DalitzSimulate | None = None
    stage1: DalitzStage1 = DalitzStage1()
    stage2: DalitzStage2 | None = None
