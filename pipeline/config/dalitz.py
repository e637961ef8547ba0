"""Tables of a Dalitz analysis. Their docstrings are the text of docs/config.md."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from argand.config.common import (
    GRID_DECIMALS,
    Bins,
    Common,
    Events,
    Floating,
    Interval,
    Number,
    OrWritten,
    Pair,
    Polar,
    Positive,
    Rising,
    Sample,
    SampleName,
    Shaped,
    Starts,
    StartsOrAuto,
    Table,
    Written,
    one_message,
    shorthand,
)
from argand.config.dalitz_cp import Asymmetry, Cp
from argand.physics.dalitz.conventions import Frame, Normalisation, SpinFactor, VirtualPoles
from argand.physics.dalitz.knots import Ends, Interpolation

_MOST_KNOTS = 500


def _require_two_daughters(pair: list[int]) -> list[int]:
    if len(pair) != 2 or pair[0] == pair[1] or not set(pair) <= {1, 2, 3}:
        raise ValueError("give two different places in reaction.final_state, from 1 to 3")
    return pair


Daughters = Annotated[list[int], AfterValidator(_require_two_daughters), Written("pair")]
Spin = Annotated[int, Field(ge=0, le=3)]


class DalitzReaction(Table):
    """The decay of a spinless parent to three spinless daughters, and the amplitude's conventions.

    A resonance decays to a pair of daughters, and the third is the bachelor. In the pair's rest
    frame, q is the momentum of its first daughter, p is the bachelor's, and θ is their angle.
    """

    type: Literal["dalitz"]
    """Chooses a Dalitz analysis."""
    parent: str
    """The PDG name of the particle that decays, like `"D+"`."""
    final_state: Annotated[list[str], Field(min_length=3, max_length=3)]
    """The PDG names of daughters 1, 2 and 3, like `["K-", "pi+", "pi+"]`. Daughters of one name
    are identical particles."""
    masses: dict[str, Positive] = {}
    """Masses in GeV by the particle's name, in place of the PDG's."""
    frame: Frame = "parent"
    """In whose rest frame the parent's barrier factor takes the bachelor's momentum.
    `"covariant"` is the form of Laura++."""
    spin_factor: SpinFactor = "cleo"
    """How a term depends on θ. With Z = 4pq cos θ, `"cleo"` is −Z for spin 1 and Z² − 16p²q²/3 for
    spin 2. `"zemach"` is that over 2^spin, and `"covariant"` is the form of Laura++. `"on_shell"`
    is +Z, has the resonance's m₀² for m² in each denominator, and ends at spin 2."""
    normalisation: Normalisation = "none"
    """`"unit"` scales each isobar's term so that its squared modulus integrates to 1 over the
    plot, before its coupling. `"none"` leaves it as it is."""
    parent_radius: Positive = 5.0
    """The radius of the barrier factor in the parent's decay, in 1/GeV."""
    resonance_radius: Positive = 1.5
    """The radius of the barrier factor in a resonance's decay, in 1/GeV."""
    virtual_poles: VirtualPoles = "modulus"
    """How a resonance whose mass lies outside the plot gets its momenta q₀ and p₀. `"modulus"`
    takes the moduli of their squares. `"effective_mass"` takes them at a mass inside the plot, as
    LHCb does; the width may then be 0."""
    square_pair: Daughters = [1, 2]
    """The pair whose mass and angle are the axes of the square Dalitz plot. If you do not give it,
    a map takes two identical daughters where there are any."""


class Coupling(Table):
    """The complex factor of a component: either `magnitude` and `phase`, or `re` and `im`.

    A part that you leave out floats. One coupling must be fixed, as the reference for all others.
    """

    magnitude: Number | None = None
    """The modulus. By default it floats from 1."""
    phase: Number | None = None
    """The phase in degrees. By default it floats from 0."""
    re: Number | None = None
    """The real part. Beside `im`, it floats from 1 by default."""
    im: Number | None = None
    """The imaginary part. Beside `re`, it floats from 0 by default."""

    @model_validator(mode="after")
    def _one_coupling(self) -> Self:
        if (self.magnitude or self.phase) and (self.re or self.im):
            raise ValueError("give magnitude and phase, or re and im, not both")
        return self


class Radii(Table):
    """The radii of one resonance's barrier factors."""

    resonance_radius: Positive | None = None
    """The radius in its own decay and in its running width, in 1/GeV. By default it is that of
    `[reaction]`."""
    parent_radius: Positive | None = None
    """The radius in the parent's decay to it, in 1/GeV. By default it is that of `[reaction]`."""


class Isobar(Coupling, Radii, Shaped):
    """A component with a line shape, such as a resonance in one pair of daughters.

    All further keys are the parameters of that shape, like `mass`.
    """

    model_config = Shaped.model_config

    shape: str = "breit_wigner"
    """The name of a built-in line shape, or of one from a plugin."""
    pair: Daughters | None = None
    """The daughters that it decays to. θ runs from the first of them to the bachelor. Only a
    `"constant"` of spin 0 may have none."""
    spin: Spin = 0
    """The spin of the pair."""
    form_factor: Literal["blatt_weisskopf", "gaussian"] = "blatt_weisskopf"
    """The barrier factor of the parent's decay. `"gaussian"` is that of CLEO-c's model C, and is
    for a shape of spin 0 that has a `mass`."""
    share: dict[str, str] = {}
    """Takes parameters from other components, as in `{mass = "K*(892)+"}`. Both then have one and
    the same, which only the other component gives."""
    coherent: bool = True
    """With `false`, it interferes with no other component, as a long-lived state does not. Its
    coupling then has no phase."""

    @model_validator(mode="after")
    def _has_daughters(self) -> Self:
        if self.pair is None and (self.shape != "constant" or self.spin):
            raise ValueError("name the daughters, as in pair = [1, 2]")
        return self


def _even_knots(value: object) -> object:
    """The knots that ``{range = [first, last], count = n}`` stands for. A list stays as it is."""
    if not isinstance(value, dict):
        return value
    remedy = f"give a list of m², or {{range = [first, last], count = 2 to {_MOST_KNOTS}}}"
    if value.keys() != {"range", "count"}:
        raise ValueError(remedy)
    try:
        first, last = value["range"]
        if 2 <= value["count"] <= _MOST_KNOTS:
            return np.round(np.linspace(first, last, value["count"]), GRID_DECIMALS).tolist()
    except (TypeError, ValueError):
        pass  # the range is no pair of numbers, or the count no integer
    raise ValueError(remedy)


KnotPlaces = Annotated[
    Rising,
    Field(max_length=_MOST_KNOTS),
    BeforeValidator(_even_knots),
    OrWritten("`{range = [first, last], count = n}`"),
]
KnotStarts = Annotated[
    str | list[Polar], one_message("give a table's file, or [magnitude, degrees] for each knot")
]


class BinnedWave(Table):
    """A component with no line shape: its complex value is fitted at each of a row of knots."""

    shape: Literal["binned"]
    """Makes the component a binned wave."""
    pair: Daughters
    """The daughters on whose squared mass it depends. θ runs from the first of them to the
    bachelor."""
    spin: Spin = 0
    """The spin of the pair."""
    knots: KnotPlaces
    """The squared masses at which the wave is fitted, in GeV² and in rising order. The table gives
    n evenly spaced ones."""
    interpolation: Interpolation = "magnitude_phase"
    """The wave between the knots: linear in magnitude and phase; linear in Re and Im; a natural
    cubic spline in Re and Im; or the value of the nearest knot. Weak waves do better without
    magnitude and phase."""
    ends: Ends = "linear"
    """The wave beyond the outer knots. `"linear"` goes on in a straight line. `"flat"` holds the
    value, and biases stage 2 more."""
    range: Interval | None = None
    """The wave is zero outside these squared masses, in GeV²."""
    start: KnotStarts | None = None
    """The knots' start values: one pair for each, or a table as for `stage2.input`, which is
    interpolated. By default all are 1."""
    fixed_knots: list[Annotated[int, Field(ge=0)]] = []
    """The knots, counted from 0, that stay at their start. Stage 2 leaves them out."""


def _component_tag(table: object) -> str:
    """The tag of the class for a component, which pydantic passes as a dict or as a table."""
    shape = table.get("shape") if isinstance(table, dict) else getattr(table, "shape", None)
    return "=BinnedWave" if shape == "binned" else "=Isobar"


Component = Annotated[
    Annotated[Isobar, Tag("=Isobar")] | Annotated[BinnedWave, Tag("=BinnedWave")],
    Discriminator(_component_tag),
]


Axis = Literal["m12_sq", "m13_sq", "m23_sq"]
HistogramRow = Annotated[list[float], Field(min_length=1)]
CHARGE_KEYS = {"asymmetry", "by_charge", "negative"}
_OF_BOTH_CHARGES = "shape", "axes", "interpolate", "vetoed"
_KEYS_OF_MAP_SHAPE = {
    "polynomial": {"shape", "sample"},
    "monte_carlo": {"shape"},
    "kernel": {"shape", "sample", "bandwidth"},
    "histogram": {"shape", "file", "name", "values", "axes", "interpolate", "vetoed"},
}


class Map(Shaped):
    """A function of the place in the Dalitz plot: an efficiency, or the density of a background.

    With no keys it is flat. All further keys are the coefficients of the polynomial.
    """

    shape: Literal["polynomial", "kernel", "histogram"] = "polynomial"
    """How the map is given: as CLEO-c's polynomial; as a smoothed `sample` of events; or as a
    histogram."""
    sample: Sample | None = None
    """Events that follow the map. A `"kernel"` smooths them, and a `"polynomial"` has its floating
    coefficients fitted to them."""
    bandwidth: Annotated[float, Field(ge=0.005, le=0.5)] = 0.03
    """For a kernel: the width of the smoothing Gaussian, as a part of each axis."""
    file: str | None = None
    """For a histogram: a ROOT file, or an `.npz` file with `values`, `x_edges` and `y_edges`."""
    name: str | None = None
    """The histogram's name, in a ROOT file that has several."""
    values: (
        Annotated[list[HistogramRow], Field(min_length=1), Written("list of lists of numbers")]
        | None
    ) = None
    """In place of `file`: the contents of equal bins, with one row for each bin in x."""
    axes: Annotated[list[Axis], Field(min_length=2, max_length=2)] | None = None
    """The histogram's x and y, in GeV². By default it covers the square Dalitz plot."""
    interpolate: bool = False
    """With `true`, the histogram is linear between the centres of its bins."""
    vetoed: bool | None = None
    """Whether the vetoes and the edge cut were applied when the histogram was filled. With `true`,
    each bin is divided by the part of its area that they leave. By default, a background from a
    file counts as vetoed if the bins that lie wholly in vetoes are empty."""
    asymmetry: Asymmetry | None = None
    """With `[cp]`: the asymmetry of the map's integral between the charges, which is taken as
    exact. By default it is what `by_charge` or `negative` give, and else 0."""
    by_charge: bool = False
    """With `[cp]`, for a map from events: `true` makes one for each charge, from the events'
    column `cp.charge`. Their sizes are in the ratio of those events' summed weights."""
    negative: "Map | None" = None
    """With `[cp]`, for a histogram or a given polynomial: the map of the negative charge. This one
    is then that of the positive charge, and the two keep their relative size. It takes over
    `shape`, `axes`, `interpolate` and `vetoed`."""

    @model_validator(mode="before")
    @classmethod
    def _negative_is_read_alike(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and isinstance(table.get("negative"), dict)):
            return table
        shared = {key: table[key] for key in _OF_BOTH_CHARGES if key in table}
        return table | {"negative": shared | table["negative"]}

    @model_validator(mode="after")
    def _keys_suit_the_shape(self) -> Self:
        given = self.model_fields_set & Map.model_fields.keys()
        unused = given - _KEYS_OF_MAP_SHAPE[self.shape] - CHARGE_KEYS
        if unused:
            raise ValueError(f'shape = "{self.shape}" has no use for {min(unused)}')
        if self.shape == "kernel" and not self.sample:
            raise ValueError("a kernel estimate needs a sample")
        if self.shape == "histogram" and (self.file is None) == (self.values is None):
            raise ValueError("a histogram needs either a file or values")
        row_lengths = {len(row) for row in self.values or []}
        has_one_axis_twice = self.axes is not None and len(set(self.axes)) == 1
        if len(row_lengths) > 1 or has_one_axis_twice:
            raise ValueError("the rows of values need one length, and the two axes must differ")
        return self

    @model_validator(mode="after")
    def _charges_suit_the_shape(self) -> Self:
        is_from_events = self.sample is not None or self.shape == "monte_carlo"
        if self.by_charge and not is_from_events:
            raise ValueError("by_charge is for a map from events. Give the other map as negative")
        other = self.negative
        if other and (is_from_events or other.sample):
            raise ValueError("negative is not for a map from events. Set by_charge = true")
        if other and (other.shape != self.shape or other.model_fields_set & CHARGE_KEYS):
            raise ValueError(f'negative must be a plain map with shape = "{self.shape}" too')
        return self


class Efficiency(Map):
    """The chance that a decay is seen and selected, as a map of the plot.

    A fit does not depend on its scale. All further keys are the coefficients of the polynomial.
    """

    shape: Literal["polynomial", "kernel", "histogram", "monte_carlo"] = "polynomial"  # type: ignore[assignment]
    """As for any map. `"monte_carlo"` uses the `accepted` events themselves, and is what you get
    if there are such events and no table of the efficiency."""


def _fraction_tag(value: object) -> str:
    return "=Expression" if isinstance(value, str) else "=Floating"


# A number or a fit parameter; or an expression of the data's columns, for each event its own.
FractionOrColumn = Annotated[
    Annotated[Number, Tag("=Floating")] | Annotated[str, Tag("=Expression"), Written("expression")],
    Discriminator(_fraction_tag),
]


class Background(Map):
    """The background in `[events]`, as a map of how it is observed, and its amount.

    All further keys are the coefficients of the polynomial.
    """

    signal_fraction: FractionOrColumn = Floating(start=0.9)
    """The part of the events that are signal, from 0 to 1. An expression of the data's columns
    gives each event its own, and must not depend on the place in the plot."""


class Share(Table):
    """How many of a sample's events are of one kind that is not signal."""

    fraction: FractionOrColumn | None = None
    """Its part of the sample's events, from 0 to 1. An expression of the data's columns gives each
    event its own; no other fraction of the sample may then float."""
    events: Number | None = None
    """Its number of events, in place of `fraction`, in a sample that has `signal_events`."""


class SharedBackground(Share, Map):
    """One background of a sample, as a map of how it is observed, and its amount.

    All further keys are the coefficients of the polynomial.
    """

    model_config = Shaped.model_config


class Mistag(Share):
    """The events of a sample that belong to another mode, such as those with a wrong flavour."""

    mode: str
    """The entry of `[modes]` whose amplitude these events follow."""


class DalitzSample(Events):
    """One of several sets of events that are fitted together, such as one trigger category.

    Its fractions and yields count the events that pass the vetoes and the edge cut.
    """

    mode: str | None = None
    """The entry of `[modes]` that its signal follows. It is needed if there are modes."""
    efficiency: Efficiency | None = None
    """Its own efficiency, in place of `[efficiency]`."""
    signal_events: Number | None = None
    """The number of signal events. With it, the fit also describes how many events there are (an
    extended likelihood), and each background and mistag has `events` and no `fraction`."""
    mistag: Mistag | None = None
    """The part of it that follows another mode."""
    backgrounds: dict[str, SharedBackground] = {}
    """Its backgrounds, by names of your choice."""


class MassBins(Table):
    """Bins in the mass of one pair of daughters."""

    pair: Daughters
    """The pair whose mass is binned. Identical daughters must not make a second such pair."""
    mass: Bins
    """The bins of that mass, in GeV and not squared."""


def _sorted_and_distinct(spins: list[int]) -> list[int]:
    return sorted(set(spins))


Spins = Annotated[list[Spin], Field(min_length=1), AfterValidator(_sorted_and_distinct)]


class DalitzBins(MassBins):
    """Makes stage 1 fit each mass bin of one pair by itself, and not the whole plot at once."""

    spins: Spins = [0, 1, 2]
    """The spins of the waves in each bin. 0 to 3 are the S, P, D and F wave."""


class LegendreMoments(MassBins):
    """Sums of the Legendre polynomials P_L(cos θ) over the events of each mass bin of one pair.

    They show which spins are present, with no fit. With this table, `argand run` includes them.
    """

    order: Annotated[int, Field(ge=0, le=20)] = 6
    """The highest L. A resonance of spin J contributes up to L = 2J."""


_PLOT_STARTS = 8


class DalitzStage1(Table):
    """The fit of the components to the events."""

    starts: StartsOrAuto = _PLOT_STARTS
    """How many times the fit is run: first from the config's values, and then from random ones. A
    number that you give is exact. Without one, or with `"auto"`, 8 more follow while only one has
    found the best minimum, up to 40. With `bins`, `"auto"` follows the
    [rule for cells](methods.md#how-many-starts)."""
    start_from: str | None = None
    """A store whose stage 1 gives one more start. Parameters are taken by their names."""
    monte_carlo_errors: bool = True
    """Whether the errors include the noise of the finite sample of `accepted` events, if any."""
    integration_order: Annotated[int, Field(ge=2, le=20)] = 4
    """The nodes along each axis in each panel of the integral over the plot. The fit raises it up
    to 14 where it needs to, but keeps an order below 4 as given."""
    edge_cut: Annotated[float, Field(ge=0.8, le=1)] = 1.0
    """Keeps the events whose |cos θ| is at most this in all three pairs, and so cuts away the rim
    of the plot. 1 keeps all."""
    bins: DalitzBins | None = None
    """Fits independent mass bins in place of `[components]`."""

    @property
    def first_starts(self) -> int:
        """The number of starts with which a fit of the whole plot begins."""
        return _PLOT_STARTS if self.starts == "auto" else self.starts


class Region(Table):
    """A band of the plot. It includes every pair that identical daughters make of its own."""

    pair: Daughters
    """The pair whose mass defines the band."""
    mass: Interval
    """The range of that mass, in GeV and not squared."""


def _with_error(value: object) -> object:
    """[value, 0] in place of a bare number, which has no error."""
    return value if isinstance(value, list) else [value, 0.0]


Measured = Annotated[Pair, BeforeValidator(_with_error), Written("number or `[value, error]`")]


class Coherence(Table):
    """The coherence factor R of two modes, which says how alike their amplitudes M₁ and M₂ are."""

    modes: Annotated[list[str], Field(min_length=2, max_length=2)]
    """The two entries of `[modes]`."""
    region: Region | None = None
    """A band of the plot for which the same quantities are given too."""
    phase: Measured | None = None
    """The mean phase difference δ of the modes in degrees, from another measurement."""
    rate_ratio: Measured | None = None
    """The rate of the first mode over that of the second, from another measurement. It needs
    `phase`, and with it gives the CP-even fraction."""


class ModelBuilding(Table):
    """The rules by which `argand build-model` drops components."""

    threshold: Annotated[float, Field(ge=0)] = 16.0
    """A term is dropped if it improves −2 ln L by less than this."""
    interference_limit: Positive = 0.3
    """The limit on the modulus of a mode's summed interference fractions, as a part of 1. Terms
    are dropped until it holds, and none is dropped that would break it."""
    keep: list[str] = []
    """The terms that are never dropped, beside the reference. With modes, write
    `MODE/COMPONENT`."""
    starts: Starts = 2
    """How many times each smaller model is fitted. The first start is the current fit."""


class DalitzResonance(Radii, Shaped):
    """A resonance in stage 2, whose coupling floats.

    All further keys are the parameters of its line shape, like `mass`.
    """

    model_config = Shaped.model_config

    shape: str = "breit_wigner"
    """The name of a built-in line shape, or of one from a plugin."""
    spin: Spin | None = None
    """The spin of the wave that it is in. It is needed if `[stage1.bins]` has several."""


class DalitzStage2(Table):
    """The fit of resonances to a binned wave.

    After `[stage1.bins]`, it takes only `range`, `resonances`, `nonresonant`, `starts` and
    `start_from`.
    """

    input: str | None = None
    """What to fit in place of this config's own stage 1: another store, an export, a table, or one
    of CLEO-c's tables. Those are `"cleo-table8"` (Kπ S wave), `"cleo-table8-total"` (with the
    K0*(1430)), `"cleo-table9"` (ππ of isospin 2), `"cleo-table10-p"` and `"cleo-table10-d"`
    (Kπ P and D wave)."""
    covariance: str | None = None
    """A file with the covariance or correlation matrix of an `input` table: all magnitudes first,
    and then all phases in degrees."""
    assumed_error: Positive | None = None
    """For an `input` table that has no errors: the error of the real and of the imaginary part at
    each knot, in the unit of the table's magnitudes."""
    systematic_errors: bool = False
    """With `true`, a table's columns `magnitude_syst` and `phase_syst` are added to its errors in
    quadrature."""
    wave: str | None = None
    """The name of the binned component to fit, if stage 1 has several."""
    pair: Daughters | None = None
    """The daughters of the wave in a table of your own; `[1, 2]` by default."""
    spin: Spin | None = None
    """The spin of the wave in a table of your own; 0 by default."""
    range: Interval | None = None
    """Only the knots or bins between these squared masses are fitted, in GeV²."""
    resonances: dict[str, DalitzResonance] = {}
    """The resonances, by names of your choice."""
    nonresonant: Annotated[Shaped, shorthand("shape"), OrWritten("name of a shape")] | None = None
    """A smooth term beside them, like `"constant"`. After `[stage1.bins]`, it is in the wave of
    the lowest spin."""
    starts: Starts = 20
    """How many times the model is fitted, from different start values. The best fit is kept."""
    start_from: str | None = None
    """A store whose stage 2 gives one more start. Parameters are taken by their names."""


Count = Annotated[int, Field(ge=1, le=10**8)]


class DalitzSimulate(Table):
    """Simulated events, which `argand simulate` writes to the files that the config names."""

    truth: str | None = None
    """The name of an example, or an analysis file. Its start values, efficiency and background are
    what the events follow. By default they are this config's own. A store gives only the
    amplitude, which is that of its last fit."""
    events: Annotated[dict[str, Count], shorthand(""), OrWritten("integer")] = {}
    """The exact number of events after any vetoes: one for all samples, or a table by sample. A
    sample with `signal_events` takes none, and has a Poisson number around its yields."""
    accepted: Count | None = None
    """How many Monte Carlo events to write to the file of `accepted` events."""
    map_events: Count = 100_000
    """How many events to write to the `sample` of each `"kernel"` map."""
    efficiency: Map = Map()
    """The true efficiency, where the fit takes its own from events, as a `"kernel"` or as
    `"monte_carlo"`. It is flat by default."""
    background: Map = Map()
    """The true background, where the fit takes its own from events as a `"kernel"`. It is flat by
    default."""


class DalitzConfig(Common):
    """A Dalitz analysis, which fits the decay of one particle to three."""

    reaction: DalitzReaction
    """The decay, and the conventions of its amplitude."""
    components: dict[str, Component] = {}
    """The parts that add up to the amplitude, by names of your choice."""
    modes: dict[SampleName, Annotated[dict[str, Coupling], Field(min_length=1)]] = {}
    """Several amplitudes that share their line shapes, such as those of two charge states. Each
    `[modes.NAME]` lists its components with their couplings, which `[components]` then leaves
    out. Modes need `[samples]`, and cannot have binned waves."""
    samples: dict[SampleName, DalitzSample] = {}
    """Several sets of events that are fitted together, in place of `[events]` and `[background]`.
    The name of a sample or a mode cannot hold a slash or square brackets."""
    vetoes: dict[str, Region] = {}
    """Bands that are cut out of the plot, for the events and the model alike."""
    efficiency: Efficiency | None = None
    """The efficiency. Without this table it comes from any `accepted` events, or else is flat."""
    background: Background | None = None
    """The background. Without this table, all events are signal."""
    resolution: dict[str, Number] = {}
    """The σ in GeV of the Gaussian mass resolution of narrow isobars, by their names. Each may
    float, like any parameter."""
    cp: Cp | None = None
    """Fits both charges of the parent, and gives their asymmetries."""
    coherence: Coherence | None = None
    """Asks for the coherence factor of two modes."""
    moments: LegendreMoments | None = None
    """Asks for Legendre moments."""
    model_building: ModelBuilding = ModelBuilding()
    """The rules of `argand build-model`."""
    simulate: DalitzSimulate | None = None
    """Simulates the events. Leave it out to fit your own."""
    stage1: DalitzStage1 = DalitzStage1()
    """Options of the fit to the events."""
    stage2: DalitzStage2 | None = None
    """Resonances to fit to a binned wave. Without it, the analysis ends after stage 1."""
