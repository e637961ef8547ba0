"""Tables of a Dalitz analysis."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from argand.config.common import (
    Common,
    Floating,
    Interval,
    Number,
    Positive,
    Rising,
    Sample,
    Shaped,
    Starts,
    Table,
    shorthand,
)
from argand.physics.dalitz.conventions import Frame, Normalisation, SpinFactor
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


class Isobar(Shaped):
    shape: str = "breit_wigner"
    pair: Daughters | None = None
    spin: Spin = 0
    form_factor: Literal["blatt_weisskopf", "gaussian"] = "blatt_weisskopf"
    magnitude: Number | None = None
    phase: Number | None = None
    re: Number | None = None
    im: Number | None = None

    @model_validator(mode="after")
    def _one_coupling(self) -> Self:
        if (self.magnitude or self.phase) and (self.re or self.im):
            raise ValueError("give magnitude and phase, or re and im, not both")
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


class BinnedWave(Table):
    shape: Literal["binned"]
    pair: Daughters
    spin: Spin = 0
    knots: Annotated[Rising, Field(max_length=500), BeforeValidator(_even_knots)]
    interpolation: Interpolation = "magnitude_phase"
    ends: Ends = "linear"
    range: Interval | None = None
    start: str | None = None
    fixed_knots: list[Annotated[int, Field(ge=0)]] = []


def _component_kind(table: Any) -> str:
    shape = table.get("shape") if isinstance(table, dict) else getattr(table, "shape", None)
    return "=BinnedWave" if shape == "binned" else "=Isobar"


Component = Annotated[
    Annotated[Isobar, Tag("=Isobar")] | Annotated[BinnedWave, Tag("=BinnedWave")],
    Discriminator(_component_kind),
]


class Efficiency(Shaped):
    """A polynomial, whose floating keys are fitted to `sample`; or ``events.accepted`` itself."""

    shape: Literal["polynomial", "monte_carlo"] = "polynomial"
    sample: Sample | None = None


class Background(Shaped):
    shape: Literal["polynomial"] = "polynomial"
    sample: Sample | None = None
    signal_fraction: Number = Floating(start=0.9)


class DalitzStage1(Table):
    starts: Starts = 8
    monte_carlo_errors: bool = True
    integration_order: Annotated[int, Field(ge=2, le=20)] = 4


class DalitzResonance(Shaped):
    shape: str = "breit_wigner"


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


class DalitzSimulate(Table):
    truth: str | None = None
    events: Annotated[int, Field(ge=1, le=10**8)]
    accepted: Annotated[int, Field(ge=1, le=10**8)] | None = None


class DalitzConfig(Common):
    reaction: DalitzReaction
    components: dict[str, Component] = {}
    efficiency: Efficiency | None = None
    background: Background | None = None
    simulate: DalitzSimulate | None = None
    stage1: DalitzStage1 = DalitzStage1()
    stage2: DalitzStage2 | None = None
