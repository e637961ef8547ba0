"""Tables of an analysis in (t′, mass) cells."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from argand.config.common import (
    Bins,
    ColumnOrNumber,
    Common,
    Events,
    Fraction,
    Interval,
    Pair,
    Positive,
    Rank,
    SampleName,
    Shaped,
    Starts,
    Table,
    shorthand,
)
from argand.datasets.formats.request import BEAM_VECTOR
from argand.errors import ConfigError
from argand.physics.three_pion.isobars import IsobarShape
from argand.physics.three_pion.wave_names import standard_name


class IsobarChanges(Table):
    shape: IsobarShape | None = None
    mass: Positive | None = None
    width: Positive | None = None
    q_r: Positive | None = None
    g_pipi: Positive | None = None
    g_ratio: Positive | None = None
    adler: float | None = None


class Isobars(Table):
    """A set of constants. All further keys name isobars, and change theirs."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, IsobarChanges] = Field(init=False)
    base: Literal["compass", "compass-table", "rootpwa"] = "compass"
    q_r: Positive | None = None


class DiffractiveReaction(Table):
    type: Literal["diffractive"]
    beam: Literal["pi-"] = "pi-"
    beam_momentum: Positive = 190.0
    final_state: list[Literal["pi-", "pi+"]] = ["pi-", "pi-", "pi+"]
    isobars: Annotated[Isobars, shorthand(lambda name: {"base": name})] = Isobars()


class Polarisation(Table):
    """The degree, and the angle to the lab's x axis: in degrees, or else in `radians`."""

    degree: ColumnOrNumber
    angle: ColumnOrNumber | None = None
    radians: ColumnOrNumber | None = None

    @model_validator(mode="after")
    def _one_angle(self) -> Self:
        if self.degree and (self.angle is None) == (self.radians is None):
            raise ValueError("give the angle in degrees as angle, or else as radians")
        if isinstance(self.degree, float) and not 0 <= self.degree <= 1:
            raise ValueError("the degree lies between 0 and 1, and is not in per cent")
        return self


def _polarisation(value: Any) -> Any:
    if value == "beam":
        return {"degree": BEAM_VECTOR[0], "radians": BEAM_VECTOR[1]}
    if value != 0 and not isinstance(value, dict):
        raise ValueError('give 0, "beam", or a table like {degree = 0.35, angle = 45}')
    return value or {"degree": 0.0}


BeamPolarisation = Annotated[Polarisation, BeforeValidator(_polarisation)]


class TwoPseudoscalarReaction(Table):
    type: Literal["two_pseudoscalars"]
    beam: Literal["pi-", "pi+", "gamma"]
    beam_momentum: Positive
    final_state: Annotated[list[str], Field(min_length=2, max_length=3)]
    masses: dict[str, Positive] = {}
    frame: Literal["gottfried_jackson", "helicity"]
    polarisation: BeamPolarisation | None = None
    radius: Positive = 1 / 0.1973


class PrecomputedWave(Table):
    name: str
    sector: str = "all"
    daughters: Annotated[list[Positive], Field(min_length=2, max_length=2)] | None = None
    L: Annotated[int, Field(ge=0, le=10)] | None = None

    @model_validator(mode="after")
    def _whole_channel(self) -> Self:
        if (self.daughters is None) != (self.L is None):
            raise ValueError("give daughters together with L")
        return self


class PrecomputedReaction(Table):
    type: Literal["precomputed"]
    waves: Annotated[
        list[Annotated[PrecomputedWave, shorthand(lambda name: {"name": name})]],
        Field(min_length=1),
    ]
    radius: Positive = 1 / 0.1973


class PluginReaction(Table):
    """All further keys go to the user's class."""

    model_config = ConfigDict(extra="allow")

    type: str


REACTIONS = {
    "diffractive": "=DiffractiveReaction",
    "two_pseudoscalars": "=TwoPseudoscalarReaction",
    "precomputed": "=PrecomputedReaction",
}


def _reaction_kind(table: Any) -> str:
    return REACTIONS.get(
        str(table.get("type") if isinstance(table, dict) else table.type), "=PluginReaction"
    )


AnyReaction = Annotated[
    Annotated[DiffractiveReaction, Tag("=DiffractiveReaction")]
    | Annotated[TwoPseudoscalarReaction, Tag("=TwoPseudoscalarReaction")]
    | Annotated[PrecomputedReaction, Tag("=PrecomputedReaction")]
    | Annotated[PluginReaction, Tag("=PluginReaction")],
    Discriminator(_reaction_kind),
]


class BinnedSample(Events):
    luminosity: Positive | None = None
    polarisation: BeamPolarisation | None = None


def _wave_source(value: Any) -> Any:
    if not isinstance(value, str) and not (
        value and isinstance(value, list) and all(isinstance(name, str) for name in value)
    ):
        raise ValueError('give a file, "compass-88", or a list of those and of wave names')
    return value


def _switch(value: Any) -> Any:
    if not isinstance(value, bool) and value != "independent":
        raise ValueError('give true, false or "independent"')
    return value


class Stage1(Table):
    mass: Bins
    tprime: Bins | None = None
    waves: Annotated[str | list[str], BeforeValidator(_wave_source)]
    thresholds: dict[str, float] = {}
    rank: Annotated[dict[str, Rank], shorthand(lambda r: {"all": r})] = {}
    starts: Starts = 30
    raised_fraction: Fraction = 1 / 6
    monte_carlo_errors: Annotated[bool | Literal["independent"], BeforeValidator(_switch)] = True
    phase_space_factor: Annotated[float, Field(ge=1, le=10_000)] = 10.0


class Resonance(Shaped):
    shape: str = "breit_wigner"
    waves: Annotated[list[str], Field(min_length=1)]


class ModelWave(Table):
    range: Interval | None = None
    nonresonant: Annotated[Shaped, shorthand(lambda name: {"shape": name})] | None = None


class ResonanceModel(Table):
    resonances: dict[str, Resonance] = {}
    waves: dict[str, ModelWave] = {}
    production: dict[str, float] = {}
    branching: bool = True
    rank: Rank | None = None

    def respelled(self, spell: Callable[[str], str]) -> Self:
        """The same model, with each wave's name passed through `spell`."""
        resonances = {
            name: table.model_copy(update={"waves": [spell(wave) for wave in table.waves]})
            for name, table in self.resonances.items()
        }
        waves = {spell(wave): table for wave, table in self.waves.items()}
        if len(waves) < len(self.waves):
            raise ConfigError("two tables of waves are one wave in two spellings. Remove one.")
        return self.model_copy(update={"resonances": resonances, "waves": waves})


class Stage2(ResonanceModel):
    input: str | None = None
    assumed_error: Positive | None = None
    starts: Starts = 20
    chi2: Literal["covariance", "moments", "lambda", "2x2"] | None = None
    branch: Literal["continuous"] | None = None
    conjugate: list[str] = []
    bin_average: bool = True
    resamples: Annotated[int, Field(ge=10, le=100_000)] = 100


class Truth(ResonanceModel):
    """A model of fixed numbers. Each coupling is [magnitude, degrees] in each of the t′ bins."""

    tprime: Annotated[list[Interval], Field(min_length=1)]
    couplings: dict[str, dict[str, list[Pair]]]


class Acceptance(Table):
    """peak × Π_particles (1 − exp(−E/soft_energy)) (1 − forward_loss · (E/ΣE)²), in the lab."""

    peak: Annotated[float, Field(gt=0, le=1)] = 1.0
    soft_energy: Positive = 8.0
    forward_loss: Fraction = 0.6


class Simulate(Table):
    truth: str
    events: Annotated[int, Field(ge=1, le=10**10)]
    generated: Annotated[int, Field(ge=1, le=10**10)]
    scale: Annotated[float, Field(gt=0, le=1000)] = 1.0
    flat: Annotated[float, Field(ge=0)] = 0.0
    other_waves: Annotated[float, Field(ge=0)] = 0.0
    least_events: Annotated[int, Field(ge=0)] = 0
    acceptance: Acceptance = Acceptance()


class BinnedConfig(Common):
    cache: Annotated[str, Field(min_length=1)] | None = None
    reaction: AnyReaction
    samples: dict[SampleName, BinnedSample] = {}
    simulate: Simulate | None = None
    stage1: Stage1 | None = None
    stage2: Stage2 | None = None

    @model_validator(mode="after")
    def _standard_wave_names(self) -> Self:
        """A wave of three pions has many spellings. Other reactions' names stay as they are."""
        if not isinstance(self.reaction, DiffractiveReaction):
            return self
        changes: dict[str, Table] = {}
        if self.stage1:
            thresholds = {standard_name(x): mass for x, mass in self.stage1.thresholds.items()}
            changes["stage1"] = self.stage1.model_copy(update={"thresholds": thresholds})
        if self.stage2:
            changes["stage2"] = self.stage2.respelled(standard_name)
        return self.model_copy(update=changes)
