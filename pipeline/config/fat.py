"""Tables of a prediction in the factorisation-assisted topological-amplitude approach."""

from typing import Literal

from argand.config.common import Common, Fraction, Number, Positive, Starts, Table


class FatReaction(Table):
    type: Literal["fat"]
    ckm: float = 0.94852
    radius: Positive = 4.0
    pion_decay_constant: Positive = 0.13
    rho_decay_constant: Positive = 0.216


class Meson(Table):
    mass: Positive
    decay_constant: Positive
    width: Positive | None = None
    lifetime: Positive | None = None
    pion: bool = False


class FormFactor(Table):
    value: float
    alpha: float
    pole: Positive


class Topology(Table):
    chi: Number
    phase: Number


class Parameters(Table):
    Lambda: Number
    S_pi: Number
    CP: Topology | None = None
    CV: Topology | None = None
    Eq: Topology | None = None
    Es: Topology | None = None
    Aq: Topology | None = None
    As: Topology | None = None


class Mode(Table):
    """The coefficient of each topology. `P` and `V` name the form factors to those mesons."""

    TP: float = 0.0
    TV: float = 0.0
    CP: float = 0.0
    CV: float = 0.0
    Eq: float = 0.0
    Es: float = 0.0
    Aq: float = 0.0
    As: float = 0.0
    P: str | None = None
    V: str | None = None
    ckm: float | None = None


class StrongDecay(Table):
    """A branching fraction; or `factor` times the coupling of the decay `like`."""

    branching_fraction: Fraction | None = None
    like: str | None = None
    factor: float = 1.0


class FatStage2(Table):
    input: str
    starts: Starts = 20


class FatConfig(Common):
    reaction: FatReaction
    mesons: dict[str, Meson]
    form_factors: dict[str, FormFactor] = {}
    parameters: Parameters
    modes: dict[str, Mode]
    decays: dict[str, StrongDecay] = {}
    stage2: FatStage2 | None = None

    @property
    def fits_events(self) -> bool:
        return False
