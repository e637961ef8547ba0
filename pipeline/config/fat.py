"""Tables of a prediction in the factorisation-assisted topological-amplitude approach."""

from typing import Any, Literal, Self

from pydantic import model_validator

from argand.config.common import Common, Fraction, Number, Positive, Starts, Table

# The second key of each topology that has two. It names the emitted meson, as the paper does for
# χ^C, while the first names the meson that takes the spectator quark.
BY_EMITTED = {"TP": "T_emitted_V", "TV": "T_emitted_P", "CP": "C_emitted_V", "CV": "C_emitted_P"}
CHI_T_UNVERIFIED = (
    "chi_T enters as a1 = C2 + C1 (1/3 + chi_T). That form is argand's own, by analogy with C, "
    "and is unverified."
)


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


class ByTopology(Table):
    """A table in which some topologies have two keys, of which only one may be given."""

    def key(self, topology: str) -> str:
        """The key under which this table gives a topology."""
        second = BY_EMITTED.get(topology, topology)
        return second if second in self.model_fields_set else topology

    @model_validator(mode="after")
    def _one_key_each(self) -> Self:
        for first, second in BY_EMITTED.items():
            if {first, second} <= self.model_fields_set:
                raise ValueError(
                    f"{first} and {second} are the same topology, because {first} names the meson "
                    "that takes the spectator quark. Give one of them"
                )
        return self


class Parameters(ByTopology):
    Lambda: Number
    S_pi: Number
    CP: Topology | None = None
    CV: Topology | None = None
    C_emitted_V: Topology | None = None
    C_emitted_P: Topology | None = None
    Eq: Topology | None = None
    Es: Topology | None = None
    Aq: Topology | None = None
    As: Topology | None = None
    chi_T: Number | None = None


class Mode(ByTopology):
    """The coefficient of each topology. `P` and `V` name the form factors to those mesons."""

    TP: float = 0.0
    TV: float = 0.0
    CP: float = 0.0
    CV: float = 0.0
    T_emitted_V: float | None = None
    T_emitted_P: float | None = None
    C_emitted_V: float | None = None
    C_emitted_P: float | None = None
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

    @model_validator(mode="before")
    @classmethod
    def _mark_chi_t(cls, content: Any) -> Any:
        """Adds χ^T to the `unverified` text, which every printed and exported result repeats."""
        parameters, label = content.get("parameters"), content.get("unverified") or ""
        if isinstance(parameters, dict) and parameters.get("chi_T") and isinstance(label, str):
            return content | {"unverified": f"{label} {CHI_T_UNVERIFIED}".strip()}
        return content
