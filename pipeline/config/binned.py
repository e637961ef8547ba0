"""Tables of an analysis in (t′, mass) cells. Their docstrings are the text of docs/config.md."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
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
    Common,
    Events,
    Fraction,
    Interval,
    OrWritten,
    Polar,
    Positive,
    Rank,
    Rising,
    SampleName,
    Shaped,
    Starts,
    StartsOrAuto,
    Table,
    Written,
    shorthand,
)
from argand.config.inputs import Input
from argand.config.reactions import AnyReaction, BeamPolarisation, DiffractiveReaction
from argand.errors import ConfigError
from argand.physics.three_pion.wave_names import standard_name

_HEAVIEST = 20  # GeV; a larger number is taken to be in MeV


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


def _require_gev(masses: list[float]) -> list[float]:
    if any(_HEAVIEST < mass < math.inf for mass in masses):
        raise ValueError("write the masses in GeV, not MeV")
    return masses


StepWidth = Annotated[float, Field(ge=0.001, le=2)]
IsobarRange = Annotated[Interval, AfterValidator(_require_gev)]


class IsobarSteps(Table):
    """The steps of one freed isobar: either a `width`, or `edges`."""

    width: StepWidth | None = None
    """The width of all its steps, in GeV."""
    edges: Rising | None = None
    """The edges in GeV. If they end over 0.02 GeV short of the threshold or of the kinematic limit,
    one more step fills that gap."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.width and self.edges:
            raise ValueError("give a width or edges, and not both")
        if self.edges and self.edges[-1] > _HEAVIEST:
            raise ValueError("write the edges in GeV, not MeV")
        return self


class Steps(Table):
    """The steps of the freed waves.

    All further keys name an isobar, as in `{width = 0.04, "[1--]" = {width = 0.02}}`.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, IsobarSteps] = Field(init=False)

    width: StepWidth | None = None
    """The width of all steps, in GeV. By default it is 0.04, with finer steps at the ρ(770), the
    f0(980) and the K*(892). A given width replaces those too."""


class Stage1(Table):
    """The fit of the waves to the events of each cell, which is one bin of mass and one of t′."""

    mass: Bins
    """The bins in the mass of the produced system, in GeV."""
    tprime: Bins | None = None
    """The bins in t′, in GeV². That is the squared momentum transfer |t| above its least possible
    value. Without this key, one bin holds all events."""
    waves: Annotated[str | list[str], BeforeValidator(_require_wave_source)]
    """The waves to fit: `"compass-88"`; a file with `name [threshold]` on each line; `"selected"`,
    for the result of `[selection]`; or a list that may mix those with names of waves, like
    `["list.txt", "flat"]`."""
    thresholds: dict[str, float] = {}
    """A mass in GeV by the wave's name, in place of any threshold from a file. The wave is left
    out of the bins whose centre is at or below it."""
    rank: Annotated[dict[str, Rank], shorthand("all"), OrWritten("integer")] = {}
    """How many sets of amplitudes add up without interfering; 1 by default. A number holds for all
    sectors. A table gives it by sector, as in `{positive = 1, negative = 2}`, with `all` for
    those that it does not name."""
    steps: Steps | None = None
    """The steps in the isobar's mass, of freed waves like `"0-+ 0+ [0++] pi S"`."""
    known_isobars: dict[str, IsobarRange] = {}
    """The isobars whose shapes fix the zero modes of freed waves, each with the range of its mass
    in GeV in which the shape holds. The default is `{"rho(770)" = [0, 1.12]}`."""
    starts: StartsOrAuto = 30
    """How many times each cell is fitted, each from other random amplitudes. The best fit is
    kept. With `"auto"`, a cell gets from 6 to 144, [as it needs](methods.md#how-many-starts)."""
    start_from: str | None = None
    """A store whose stage 1 gives each cell one more start. Waves are taken by their names."""
    raised_fraction: Fraction = 1 / 6
    """The share of the starts that first fit at a rank raised by one, which has fewer false
    minima. With `"auto"`, it is rounded up to sixths, and holds for the first 24."""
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


Spin = Annotated[int, Field(ge=0, le=10)]


class Pool(Table):
    """All waves that the reaction allows up to some limits, and the flat wave."""

    max_J: Spin
    """The highest spin."""
    max_L: Spin
    """The highest orbital angular momentum in the first decay."""
    max_M: Spin
    """The highest size of the spin's projection."""
    reflectivities: Annotated[list[Literal["positive", "negative"]], Field(min_length=1)] = [
        "positive",
        "negative",
    ]
    """The reflectivities of the waves."""


def _pool_tag(value: object) -> str:
    return "=Pool" if isinstance(value, dict | Pool) else "=list"


class Selection(Table):
    """The choice of each cell's waves from a pool, which `argand select` makes."""

    pool: Annotated[
        Annotated[Pool, Tag("=Pool")]
        | Annotated[str | list[str], BeforeValidator(_require_wave_source), Tag("=list")],
        Discriminator(_pool_tag),
    ]
    """The waves to choose from: all up to some limits, or a list as for `stage1.waves`."""
    false_waves: Annotated[float, Field(ge=1e-12, le=1)] = 0.05
    """How many waves that are not there may be expected to be chosen, in each t′ bin."""
    input: str | None = None
    """A store with the same cells, whose selection is taken in place of a new one."""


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


class FittedIsobar(Shaped):
    """An isobar that is fitted to freed waves. All further keys are its shape's parameters.

    Those that are left out are fixed at the values of the reaction's isobar of this name.
    """

    shape: str | None = None  # type: ignore[assignment]
    """Its line shape. By default it is that of the reaction's isobar of this name."""
    waves: list[str] = []
    """The freed waves that hold it. By default they are all that can."""
    range: IsobarRange | None = None
    """Its waves are fitted in the steps whose centres lie between these masses of the isobar, in
    GeV, or in the range of another of their isobars. By default they are fitted in all."""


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
    """For `diffractive` and `decay_tree`: the trajectory α = `intercept` − `slope` t′ of the
    exchange, which sets how production falls with the mass. The slope is in 1/GeV². The default is
    the Pomeron's, `{intercept = 1.2, slope = 0.26}`. A decay tree that lacks the charge or the
    strangeness of a meson beam has `{intercept = 0.5, slope = 0}`, and so no fall."""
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
    isobars: dict[str, FittedIsobar] = {}
    """Isobars whose shapes are fitted to freed waves, in place of any resonances."""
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
        others = sorted(
            self.model_fields_set - {"isobars", "waves", "input", "starts", "start_from"}
        )
        if self.isobars and others:
            raise ValueError(
                f"a fit of isobars has no {others[0]}. Fit resonances in another config, with this "
                "one's store as its stage2.input"
            )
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
    """The model that the events follow: `"compass"`; that of an example, like `"eta-pi"`; or the
    path of a truth file. It may also be a store, whose last fit is then the truth."""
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
    selection: Selection | None = None
    """Lets the data choose the waves."""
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
