"""Tables of an analysis in (t′, mass) cells. Their docstrings are the text of docs/config.md."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    ValidationInfo,
    model_validator,
)

from argand.config.common import (
    Bins,
    ColumnOrNumber,
    Common,
    Events,
    Fraction,
    Interval,
    OrWritten,
    Polar,
    Positive,
    Rank,
    SampleName,
    Shaped,
    Starts,
    Table,
    Written,
    shorthand,
)
from argand.config.inputs import Input
from argand.datasets.formats.request import BEAM_VECTOR
from argand.errors import ConfigError
from argand.physics.barrier import ONE_FERMI
from argand.physics.three_pion.isobars import IsobarShape
from argand.physics.three_pion.wave_names import standard_name


class IsobarChanges(Table):
    """Changes to one isobar. A key that is left out keeps the value of the `base` set."""

    shape: IsobarShape | None = None
    """The line shape. The first four are Breit-Wigners: with a width that follows the ππ phase
    space; the same without the width's factor m₀/m; with a constant width; and that times √m.
    `"flatte"` couples to ππ and KK̄. The two of Kachaev are the broad ππ S wave, and the second
    averages the phase space of charged and neutral pions."""
    mass: Positive | None = None
    """The mass in GeV. That of `[pipi]S` is nominal: only nonresonant terms use it."""
    width: Positive | None = None
    """The width of a Breit-Wigner, in GeV."""
    q_r: Positive | None = None
    """1/radius of the barrier factor in the isobar's own decay, in GeV."""
    g_pipi: Positive | None = None
    """The coupling to ππ of the `"flatte"` shape, which the f0(980) has, in GeV²."""
    g_ratio: Positive | None = None
    """That shape's coupling to KK̄, over its coupling to ππ."""
    adler: float | None = None
    """Kachaev's shapes vanish at m² = −`adler`, in GeV²."""


class Isobars(Table):
    """The constants of the isobars, which are the π⁻π⁺ resonances that the waves decay through.

    All further keys name an isobar, and change its constants, as in
    `isobars = {base = "compass", "rho(770)" = {mass = 0.775}}`. The isobars are `[pipi]S`,
    `rho(770)`, `f0(980)`, `f2(1270)`, `f0(1500)` and `rho3(1690)`.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, IsobarChanges] = Field(init=False)

    base: Literal["compass", "compass-table", "rootpwa"] = "compass"
    """The set to start from: that of COMPASS's paper; one that reproduces its published
    phase-space integrals; or ROOTPWA's."""
    q_r: Positive | None = None
    """1/radius of the barrier factor in the decay to an isobar and a pion, in GeV. The three sets
    have 0.2024, 0.2 and 0.1973."""


class DiffractiveReaction(Table):
    """The reaction π⁻p → π⁻π⁻π⁺p on a proton at rest, as at COMPASS."""

    type: Literal["diffractive"]
    """Chooses this reaction."""
    beam: Literal["pi-"] = "pi-"
    """The beam particle."""
    beam_momentum: Positive = 190.0
    """The beam's nominal momentum in GeV. The files' median must lie within a factor 2 of it, and
    simulated events have it."""
    final_state: list[Literal["pi-", "pi+"]] = ["pi-", "pi-", "pi+"]
    """Two π⁻ and one π⁺, in the order in which your files have them."""
    isobars: Annotated[Isobars, shorthand("base"), OrWritten("name of a set")] = Isobars()
    """The shapes, masses and widths of the isobars. By default they are the set `"compass"`."""


class Polarisation(Table):
    """The linear polarisation of a photon beam: its degree, and either `angle` or `radians`."""

    degree: ColumnOrNumber
    """The degree of polarisation, from 0 to 1."""
    angle: ColumnOrNumber | None = None
    """The angle between the polarisation and the lab's x axis, in degrees."""
    radians: ColumnOrNumber | None = None
    """The same angle in radians."""

    @model_validator(mode="after")
    def _one_angle(self) -> Self:
        has_one_angle = (self.angle is None) != (self.radians is None)
        if self.degree and not has_one_angle:
            raise ValueError("give the angle in degrees as angle, or else as radians")
        if isinstance(self.degree, float) and not 0 <= self.degree <= 1:
            raise ValueError("the degree lies between 0 and 1, and is not in per cent")
        return self


def _polarisation_table(value: object) -> object:
    """The table that a polarisation stands for, if it is written as 0 or "beam"."""
    if value == "beam":
        degree, radians = BEAM_VECTOR
        return {"degree": degree, "radians": radians}
    if value == 0 or value == {}:
        return {"degree": 0.0}
    if not isinstance(value, dict):
        raise ValueError('give 0, "beam", or a table like {degree = 0.35, angle = 45}')
    return value


BeamPolarisation = Annotated[
    Polarisation, BeforeValidator(_polarisation_table), OrWritten('`0`, `"beam"`')
]


class TwoPseudoscalarReaction(Table):
    """A pion or photon beam on a proton at rest makes two spinless mesons, like ηπ⁰."""

    type: Literal["two_pseudoscalars"]
    """Chooses this reaction."""
    beam: Literal["pi-", "pi+", "gamma"]
    """The beam particle."""
    beam_momentum: Positive
    """The beam's nominal momentum in GeV. The files' median must lie within a factor 2 of it, and
    simulated events have it."""
    final_state: Annotated[list[str], Field(min_length=2, max_length=3)]
    """The PDG names of the two mesons, like `["eta", "pi0"]`. The decay angles are those of the
    first. A third name is the recoil, if your files have it."""
    masses: dict[str, Positive] = {}
    """Masses in GeV by the particle's name, in place of the PDG's."""
    frame: Literal["gottfried_jackson", "helicity"]
    """The axes of the decay angles, in the pair's rest frame. z is along the beam in the first,
    and opposite to the recoil in the second. In both, y is along p_beam × p_pair."""
    polarisation: BeamPolarisation | None = None
    """A photon beam needs it, here or in each sample. 0 is unpolarised, and `"beam"` reads it from
    the beam's px and py, where AmpTools puts it."""
    radius: Positive = ONE_FERMI
    """The radius of the barrier factor in stage 2, in 1/GeV. The default is 1 fm."""


class PrecomputedWave(Table):
    """A wave whose amplitudes the files hold. Stage 2 needs its `daughters` and `L`."""

    name: str
    """The name by which `stage1.waves` and the resonances refer to the wave."""
    sector: str = "all"
    """Any label. Waves with different labels do not interfere."""
    daughters: Annotated[list[Positive], Field(min_length=2, max_length=2)] | None = None
    """The masses in GeV of the two particles that the wave decays to, for its phase space."""
    L: Annotated[int, Field(ge=0, le=10)] | None = None
    """The orbital angular momentum between those two."""

    @model_validator(mode="after")
    def _whole_channel(self) -> Self:
        if (self.daughters is None) != (self.L is None):
            raise ValueError("give daughters together with L")
        return self


class PrecomputedReaction(Table):
    """Any reaction whose decay amplitudes another program has computed for each event."""

    type: Literal["precomputed"]
    """Chooses this reaction."""
    waves: Annotated[
        list[Annotated[PrecomputedWave, shorthand("name"), OrWritten("name")]],
        Field(min_length=1),
    ]
    """The waves, in the order in which the files' array `amplitudes` has them."""
    radius: Positive = ONE_FERMI
    """The radius of the barrier factor in stage 2, in 1/GeV. The default is 1 fm."""


class PluginReaction(Table):
    """A reaction of your own. All further keys go to its class as keyword arguments."""

    model_config = ConfigDict(extra="allow")

    type: str
    """The name of a class that one of the `plugins` marks with `@argand.reaction`."""


# The tag of each built-in reaction. A tag is "=" and the name of a class: see `load._known_keys`.
REACTIONS = {
    "diffractive": "=DiffractiveReaction",
    "two_pseudoscalars": "=TwoPseudoscalarReaction",
    "precomputed": "=PrecomputedReaction",
}


def _reaction_tag(table: Any) -> str:
    """The tag of the class for a ``[reaction]``, which pydantic passes as a dict or as a table."""
    name = table.get("type") if isinstance(table, dict) else table.type
    return REACTIONS.get(str(name), "=PluginReaction")


AnyReaction = Annotated[
    Annotated[DiffractiveReaction, Tag("=DiffractiveReaction")]
    | Annotated[TwoPseudoscalarReaction, Tag("=TwoPseudoscalarReaction")]
    | Annotated[PrecomputedReaction, Tag("=PrecomputedReaction")]
    | Annotated[PluginReaction, Tag("=PluginReaction")],
    Discriminator(_reaction_tag),
]


class BinnedSample(Events):
    """One of several sets of events that share their amplitudes, such as one run period."""

    luminosity: Positive | None = None
    """The sample's luminosity, in any unit that all samples share. Give it for all or for none.
    Without it, each cell fits the samples' relative luminosities."""
    polarisation: BeamPolarisation | None = None
    """The polarisation of this sample's beam, in place of `reaction.polarisation`."""


def _require_wave_source(value: object) -> object:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and all(isinstance(name, str) for name in value):
        return value
    raise ValueError('give a file, "compass-88", or a list of those and of wave names')


def _require_monte_carlo_choice(value: object) -> object:
    if not isinstance(value, bool) and value != "independent":
        raise ValueError('give true, false or "independent"')
    return value


class Stage1(Table):
    """The fit of the waves to the events of each cell, which is one bin of mass and one of t′."""

    mass: Bins
    """The bins in the mass of the produced system, in GeV."""
    tprime: Bins | None = None
    """The bins in t′, in GeV². That is the squared momentum transfer |t| above its least possible
    value. Without this key, one bin holds all events."""
    waves: Annotated[str | list[str], BeforeValidator(_require_wave_source)]
    """The waves to fit: `"compass-88"`; a file with `name [threshold]` on each line; or a list
    that may mix those with names of waves, like `["list.txt", "flat"]`."""
    thresholds: dict[str, float] = {}
    """A mass in GeV by the wave's name, in place of any threshold from a file. The wave is left
    out of the bins whose centre is at or below it."""
    rank: Annotated[dict[str, Rank], shorthand("all"), OrWritten("integer")] = {}
    """How many sets of amplitudes add up without interfering; 1 by default. A number holds for all
    sectors. A table gives it by sector, as in `{positive = 1, negative = 2}`, with `all` for
    those that it does not name."""
    starts: Starts = 30
    """How many times each cell is fitted, each from other random amplitudes. The best fit is
    kept."""
    start_from: str | None = None
    """A store whose stage 1 gives each cell one more start. Waves are taken by their names."""
    raised_fraction: Fraction = 1 / 6
    """The share of the starts that first fit at a rank raised by one, which has fewer false
    minima."""
    monte_carlo_errors: Annotated[
        bool | Literal["independent"],
        BeforeValidator(_require_monte_carlo_choice),
        Written('`true`, `false` or `"independent"`'),
    ] = True
    """Whether the errors include the noise of the finite Monte Carlo. `true` takes the accepted
    events to be a part of the generated ones. `"independent"` is for two separate samples."""
    phase_space_factor: Annotated[float, Field(ge=1, le=10_000)] = 10.0
    """With `monte_carlo = "phase_space"`, how many events a cell draws for each row of its data
    and background. It draws at least as many as for 2000 rows."""


class Resonance(Shaped):
    """A resonance. All further keys are the parameters of its line shape, like `mass`."""

    shape: str = "breit_wigner"
    """The name of a built-in line shape, or of one from a plugin."""
    waves: Annotated[list[str], Field(min_length=1)]
    """The waves in which it appears, all of one spin and parity. Its branching ratios, and any
    width that depends on the mass, refer to the first. With `channels`, `"NAME/D1+"` is the wave
    of one channel, and `"D1+"` that of all which have it."""
    width_shares: dict[str, Positive] = {}
    """The parts of the total width that run with the daughters of each wave, as in
    `{"eta-pi/D1+" = 0.96, "etaprime-pi/D1+" = 0.04}`. They are scaled to a sum of 1. By default
    the whole width runs with the first wave, in the channel with the lightest daughters."""


class Nonresonant(Shaped):
    """A nonresonant term: a line shape with its parameters as further keys, or a template."""

    shape: str
    """The name of a built-in line shape or of one from a plugin, or `"template"`."""
    path: str | None = None
    """For a template: a table of the amplitude against mass, or a store or an export whose stage 1
    has it."""
    wave: str | None = None
    """For a template: its wave in that table or store, if that has another name."""
    reference: str | None = None
    """For a template: the wave there that its phase is taken against. Without it, a store gives
    the root of the intensity, which is real."""
    _folder: Path = PrivateAttr(default=Path())

    @property
    def file(self) -> Path:
        """Where `path` leads: it is relative to the file that holds this table."""
        return self._folder / Path(self.path or "").expanduser()

    @model_validator(mode="after")
    def _whole_template(self, info: ValidationInfo) -> Self:
        if info.context:
            self._folder = info.context["folder"]
        if self.path is None and (self.wave or self.reference):
            raise ValueError('wave and reference are for shape = "template", with a path')
        if self.path is not None and self.shape != "template":
            raise ValueError('a path is for shape = "template"')
        if self.path is not None and self.numbers:
            raise ValueError(
                f"a template has no key {next(iter(self.numbers))}. In a variant, remove the "
                "nominal nonresonant term first"
            )
        return self


class ModelWave(Table):
    """What the model says of one wave, beside the resonances that list it."""

    range: Interval | None = None
    """The wave is fitted in the bins whose centres lie between these masses, in GeV. By default it
    is fitted in all."""
    nonresonant: Annotated[Nonresonant, shorthand("shape"), OrWritten("name of a shape")] | None = (
        None
    )
    """A smooth term that interferes with the wave's resonances: usually `"simple"` or `"full"`, or
    a template."""


class ResonanceModel(Table):
    """The resonances and nonresonant terms of the waves, for a fit or for a simulation."""

    resonances: dict[str, Resonance] = {}
    """The resonances, by names of your choice. Phases are relative to the first."""
    waves: dict[str, ModelWave] = {}
    """The mass range and the nonresonant term of each wave that has any, by the wave's name."""
    production: dict[str, float] = {}
    """For `diffractive` only: the Pomeron trajectory α = `intercept` − `slope` t′, which sets how
    production falls with the mass. The default is `{intercept = 1.2, slope = 0.26}`, with the
    slope in 1/GeV²."""
    branching: bool = True
    """With `true`, a resonance's couplings to waves of equal J^PC Mε have the same complex ratio
    in all t′ bins. With `false`, each is free in each bin."""
    rank: Rank | None = None
    """How many sets of couplings add up without interfering. By default it is the lowest that the
    data allow, or 1 in a fit to moments."""

    def respelled(self, spell: Callable[[str], str]) -> Self:
        """The same model, with each wave's name passed through `spell`."""
        resonances = {
            name: table.model_copy(
                update={
                    "waves": [spell(wave) for wave in table.waves],
                    "width_shares": {spell(wave): x for wave, x in table.width_shares.items()},
                }
            )
            for name, table in self.resonances.items()
        }
        waves = {spell(wave): table for wave, table in self.waves.items()}
        if len(waves) < len(self.waves):
            raise ConfigError("two tables of waves are one wave in two spellings. Remove one.")
        return self.model_copy(update={"resonances": resonances, "waves": waves})


Chi2 = Literal["covariance", "moments", "lambda", "2x2"]


class InputChannel(Table):
    """One of several reactions that stage 2 fits together, with the same resonances.

    A key that it leaves out is that of `[stage2]`.
    """

    reaction: AnyReaction
    """The channel's reaction. If `[reaction]` has the same `type`, or this has none, it needs only
    the keys that differ."""
    input: Input
    """What is measured in this channel, as for `stage2.input`."""
    assumed_error: Positive | None = None
    """As in `[stage2]`, for this channel's input."""
    chi2: Chi2 | None = None
    """As in `[stage2]`, for this channel's input."""
    branch: Literal["continuous"] | None = None
    """As in `[stage2]`, for this channel's input."""
    conjugate: list[str] = []
    """As in `[stage2]`, for this channel's input."""
    production: dict[str, float] = {}
    """As in `[stage2]`, for this channel's reaction."""
    rank: Rank | None = None
    """As in `[stage2]`, for this channel's couplings."""


class Stage2(ResonanceModel):
    """The fit of resonances and nonresonant terms to the result of stage 1, across all cells."""

    input: Input | None = None
    """What to fit in place of this config's own stage 1: another store; an export; a table of
    amplitudes, of intensities and phases, or of moments; the folder of HEPData record 82958; or
    files and columns that a table names."""
    channels: dict[SampleName, InputChannel] = {}
    """Several reactions to fit together, each with its own input. A name cannot hold a slash or
    square brackets."""
    assumed_error: Positive | None = None
    """For an `input` table that has no errors: the error of the real and of the imaginary part of
    each amplitude, in the table's own unit."""
    starts: Starts = 20
    """How many times the model is fitted, from different start values. The best fit is kept."""
    start_from: str | None = None
    """A store whose stage 2 gives one more start. Parameters are taken by their names."""
    chi2: Chi2 | None = None
    """What is compared with the model. `"covariance"` takes the amplitudes with all their
    correlations, and is the default for an input that has those. `"moments"` takes the angular
    moments, and is the default if cells have several solutions. `"lambda"` takes Re and Im of
    each element of the spin-density matrix as independent, as COMPASS did, and is the default for
    all other input. `"2x2"` adds the correlation of each element's Re and Im. Published
    intensities and phases take none of these: they are fitted as they are."""
    branch: Literal["continuous"] | None = None
    """Where cells have several equal solutions, fits those that are smoothest in mass, and not the
    moments. They may be the wrong ones."""
    conjugate: list[str] = []
    """With `branch`: the sectors, like `["positive"]`, whose amplitudes are replaced by their
    complex conjugates."""
    bin_average: bool = True
    """With `true`, the model is averaged over each mass bin. With `false`, it is taken at the
    bin's centre."""
    resamples: Annotated[int, Field(ge=10, le=100_000)] = 100
    """With `"lambda"` and `"2x2"`, the errors are the spread of this many refits, each to the
    input varied within its errors."""

    @model_validator(mode="after")
    def _input_or_channels(self) -> Self:
        if self.input and self.channels:
            raise ValueError("give one input, or channels that each have their own")
        return self


class Truth(ResonanceModel):
    """The model from which events are simulated, in the TOML file that `simulate.truth` names.

    It is written like `[stage2]` without that prefix, and with fixed numbers. Its `rank` is 1, and
    `branching` has no effect.
    """

    tprime: Annotated[list[Interval], Field(min_length=1)]
    """The t′ bins in which the couplings are given, in GeV² and in rising order. They need not be
    those of `[stage1]`."""
    couplings: Annotated[
        dict[str, dict[str, list[Polar]]], Written("lists of `[magnitude, degrees]`")
    ]
    """For each wave, and each of its resonances, a coupling in each bin of `tprime`: as in
    `"S0+"."a0(980)" = [[1.0, 0]]`. A wave's nonresonant term has the name `nonresonant`."""


class Acceptance(Table):
    """The simulated detector, which loses events and does not smear them.

    The chance to see an event is `peak` × Π (1 − exp(−E/`soft_energy`)) (1 − `forward_loss`
    (E/ΣE)²). The product runs over the outgoing particles, with their lab energies E.
    """

    peak: Annotated[float, Field(gt=0, le=1)] = 1.0
    """A common factor on the chance to see any event."""
    soft_energy: Positive = 8.0
    """The energy in GeV below which particles are often lost."""
    forward_loss: Fraction = 0.6
    """The chance to lose a particle that carries all of the energy."""


class Simulate(Table):
    """Simulated events, which `argand simulate` writes to the files that `[events]` names."""

    truth: str
    """The model that the events follow: `"compass"`, `"eta-pi"`, or the path of a truth
    file. It may also be a store, whose last fit is then the truth."""
    events: Annotated[int, Field(ge=1, le=10**10)]
    """About how many data events pass the detector."""
    generated: Annotated[int, Field(ge=1, le=10**10)]
    """How many Monte Carlo events are generated. Half are spread evenly over the cells, and half
    follow the data."""
    scale: Annotated[float, Field(gt=0, le=1000)] = 1.0
    """A factor on both `events` and `generated`."""
    flat: Annotated[float, Field(ge=0)] = 0.0
    """The intensity of the flat wave, relative to that of all others in each cell."""
    other_waves: Annotated[float, Field(ge=0)] = 0.0
    """The summed intensity of the waves of `stage1.waves` that the truth leaves out, relative to
    the truth's own. Their shapes are smooth and invented."""
    least_events: Annotated[int, Field(ge=0)] = 0
    """The flat wave fills up each cell that would expect fewer events than this."""
    acceptance: Acceptance = Acceptance()
    """The simulated detector."""


class BinnedConfig(Common):
    """A binned analysis, which fits waves in cells of mass and t′, and then resonances to those."""

    cache: Annotated[str, Field(min_length=1)] | None = None
    """The folder for the events once they are sorted into cells. Configs that name the same one
    share them. By default it is `results.cache` beside `results.zarr`."""
    reaction: AnyReaction
    """The beam and the final state. Its `type` decides which keys it has."""
    samples: dict[SampleName, BinnedSample] = {}
    """Several sets of events that are fitted together, in place of `[events]`. A name cannot hold
    a slash or square brackets."""
    simulate: Simulate | None = None
    """Simulates the events. Leave it out to fit your own."""
    stage1: Stage1 | None = None
    """The cells and the waves. It is needed unless stage 2 has an `input`."""
    stage2: Stage2 | None = None
    """The resonance model. Without it, the analysis ends after stage 1."""

    @property
    def fits_events(self) -> bool:
        """Whether there is a stage 1. There is none if stage 2 takes its input from elsewhere."""
        return not (self.stage2 and (self.stage2.input or self.stage2.channels))

    @model_validator(mode="before")
    @classmethod
    def _whole_reactions(cls, content: Any) -> Any:
        """Each channel takes the keys of ``[reaction]`` that it lacks, and that one the first's."""
        stage2 = content.get("stage2") if isinstance(content, dict) else None
        channels = stage2.get("channels") if isinstance(stage2, dict) else None
        if not (channels and isinstance(channels, dict)):
            return content
        common = content.get("reaction", {})
        completed = {}
        for name, channel in channels.items():
            own = channel.get("reaction", {}) if isinstance(channel, dict) else None
            if not (isinstance(own, dict) and isinstance(common, dict)):
                return content
            is_alike = own.get("type", common.get("type")) == common.get("type", own.get("type"))
            reaction = common | own if is_alike else own
            if reaction.get("type") in (None, "dalitz", "fat"):
                raise ValueError(f'stage2.channels: "{name}" needs a binned reaction with a type')
            completed[name] = channel | {"reaction": reaction}
        first = completed[min(completed)]["reaction"]
        return content | {"reaction": first, "stage2": content["stage2"] | {"channels": completed}}

    @model_validator(mode="after")
    def _standard_wave_names(self) -> Self:
        """A wave of three pions has many spellings. Other reactions' names stay as they are."""
        if not isinstance(self.reaction, DiffractiveReaction):
            return self
        changes: dict[str, Table] = {}
        if self.stage1:
            thresholds = {
                standard_name(wave): mass for wave, mass in self.stage1.thresholds.items()
            }
            changes["stage1"] = self.stage1.model_copy(update={"thresholds": thresholds})
        if self.stage2 and not self.stage2.channels:
            changes["stage2"] = self.stage2.respelled(standard_name)
        return self.model_copy(update=changes)
