"""Tables that every kind of analysis has.

The docstrings of the tables and of their keys are the text of docs/config.md. After a change to
one, run ``python docs/make_config.py``.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from argand.arrays import Floats
from argand.datasets.formats.request import EventArrays
from argand.datasets.formats.syntax import BadExpression, check_syntax

GRID_DECIMALS = 10  # evenly spaced edges are rounded, so that they equal the same edges typed out
_MOST_BINS = 10_000
_LARGEST_EXACT_FLOAT = 2**53  # a float holds every integer up to this one
_INTEGER_LIMIT = 2**64  # no column holds an integer of this size


class Table(BaseModel):
    """A table of a config. Unknown keys, NaN, and text in place of a number are errors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


@dataclass(frozen=True)
class Written:
    """Tells docs/config.md how a type is written, where its annotation does not show that."""

    words: str


@dataclass(frozen=True)
class OrWritten:
    """Tells docs/config.md of a further way to write a type, such as a `shorthand`."""

    words: str


def shorthand(key: str, **other_keys: object) -> BeforeValidator:
    """A validator that lets a bare value stand for the table ``{key = value}``."""

    def as_table(value: object) -> object:
        return value if isinstance(value, dict) else {key: value, **other_keys}

    return BeforeValidator(as_table)


def one_message(remedy: str) -> WrapValidator:
    """A validator that gives one message, not one for each member, if a value fits no union."""

    def check(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(remedy) from None

    return WrapValidator(check)


def _require_rising(values: list[float]) -> list[float]:
    if not all(low < high for low, high in pairwise(values)):
        raise ValueError("the numbers must rise")
    return values


_RISING = AfterValidator(_require_rising)
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Interval = Annotated[Pair, _RISING, Written("`[low, high]`")]
Limit = Annotated[float, Field(allow_inf_nan=True)]
Limits = Annotated[
    list[Limit], Field(min_length=2, max_length=2), _RISING, Written("`[low, high]`")
]
Rising = Annotated[list[float], Field(min_length=2, max_length=_MOST_BINS + 1), _RISING]
Polar = Annotated[Pair, Written("`[magnitude, degrees]`")]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Starts = Annotated[int, Field(ge=1, le=10_000)]
StartsOrAuto = Annotated[
    Starts | Literal["auto"],
    one_message('give a whole number from 1 to 10000, or "auto"'),
    Written('integer from 1 to 10000, or `"auto"`'),
]
Rank = Annotated[int, Field(ge=1, le=20)]


class Floating(Table):
    """A number that a fit may vary.

    A bare number, as in `mass = 1.318`, is fixed. A table, as in `mass = {start = 1.3}`, floats:
    the fit finds its value. All its numbers are in the parameter's own unit.
    """

    start: float
    """The value from which the fit sets out."""
    fixed: bool = False
    """With `true`, the parameter stays at `start`."""
    limits: Limits | None = None
    """The range that the fit may not leave. Either end may be `inf` or `-inf`. By default, a
    `mass` or `width` stays within a factor 20 of its start."""
    constraint: Annotated[Pair, Written("`[mean, sigma]`")] | None = None
    """What is known from elsewhere. It adds ((value − mean)/sigma)² to χ², or to −2 ln L."""
    scatter: Interval | None = None
    """The range from which random starts are drawn. By default that is ±0.08 GeV around the start
    for a `mass`, 0.6 to 1.5 times the start for a `width`, and ±30 % for most others. In stage 1
    of a Dalitz fit, a line shape's parameter scatters only if it has this key."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.limits:
            low, high = self.limits
            if not low <= self.start <= high:
                raise ValueError(f"start = {self.start} lies outside the limits {self.limits}")
        if self.constraint:
            _, sigma = self.constraint
            if sigma <= 0:
                raise ValueError("constraint is [mean, sigma], with a positive sigma")
        return self


Number = Annotated[Floating, shorthand("start", fixed=True)]


class Shaped(Table):
    """A line shape, which is a complex function of the mass. All further keys are its parameters.

    An example is `{shape = "full", b = 0, c0 = {start = 5}}`.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number] = Field(init=False)

    shape: str
    """The name of a built-in line shape, or of one from a plugin."""

    @property
    def numbers(self) -> dict[str, Floating]:
        """The parameters that the table gives, by key."""
        return self.__pydantic_extra__


class Bins(Table):
    """The bins of one variable: either `edges`, or `range` and `bins`.

    A bin includes its lower edge, and not its upper one.
    """

    range: Interval | None = None
    """The lower edge of the first bin, and the upper edge of the last."""
    bins: Annotated[int, Field(ge=1, le=_MOST_BINS)] | None = None
    """The number of equal bins in `range`."""
    edges: Rising | None = None
    """All edges in rising order, for bins of any widths."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        given = [self.range is not None, self.bins is not None]
        only_edges = self.edges is not None and not any(given)
        only_range_and_bins = self.edges is None and all(given)
        if not (only_edges or only_range_and_bins):
            raise ValueError("give either edges, or range and bins")
        return self

    @property
    def array(self) -> Floats:
        """The edges, of which there is one more than there are bins."""
        if self.range and self.bins:
            low, high = self.range
            return np.round(np.linspace(low, high, self.bins + 1), GRID_DECIMALS)
        return np.array(self.edges, float)


Format = Literal[
    "npz",
    "root",
    "parquet",
    "csv",
    "amptools",
    "rootpwa",
    "evt",
    "gamp",
    "tfpwa",
    "laura",
    "goofit",
]


def _as_list(value: object) -> object:
    """A list of one text in place of a bare text. Any other value stays as it is."""
    return [value] if isinstance(value, str) else value


def _keep_arrays(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    """Let events in memory pass as a path. Pydantic would keep only their text."""
    return value if isinstance(value, EventArrays) else handler(value)


def _require_valid_expressions(value: object) -> object:
    """Refuse an expression with bad syntax, alone or in a list."""
    entries = value if isinstance(value, list) else [value]
    for entry in entries:
        if isinstance(entry, str):
            try:
                check_syntax(entry)
            except BadExpression as error:
                raise ValueError(str(error).removesuffix(".")) from None
    return value


def _select_value(value: object, handler: ValidatorFunctionWrapHandler) -> float | int:
    """A value of `select` as a float, with 1 and 0 for true and false.

    An integer that a float would round, such as a long event number, stays an integer.
    """
    if isinstance(value, int) and _LARGEST_EXACT_FLOAT < abs(value) < _INTEGER_LIMIT:
        return value
    if isinstance(value, bool):
        value = int(value)
    return float(handler(value))


def _refuse_true(weight: object) -> object:
    if weight is True:
        raise ValueError("give a column's name or an expression, or false for no weights")
    return weight


_EXPRESSIONS = AfterValidator(_require_valid_expressions)
Expression = Annotated[str, _EXPRESSIONS, Written("expression")]
Particle = Annotated[
    str
    | int
    | Annotated[list[str], Field(min_length=3, max_length=4)]
    | Annotated[list[int], Field(min_length=1)],
    one_message(
        'give a particle\'s name or place, a sum like "g1 + g2", '
        "or its columns as [E, px, py, pz] or [px, py, pz]"
    ),
    _EXPRESSIONS,
    Written("particle"),
]
ColumnOrNumber = Annotated[
    str | float,
    one_message("give a column's name, an expression, or a number"),
    _EXPRESSIONS,
    Written("expression or number"),
]
Weight = Annotated[
    str | bool | float,
    one_message("give a column's name, an expression, a number, or false"),
    AfterValidator(_refuse_true),
    _EXPRESSIONS,
    Written("expression, number or `false`"),
]
EventId = Annotated[
    str | Annotated[list[str], Field(min_length=1)],
    one_message('give a column\'s name or an expression, or a list of them like ["run", "event"]'),
    _EXPRESSIONS,
    Written("expression, or list of them"),
]
Paths = Annotated[
    list[Annotated[str, WrapValidator(_keep_arrays)]],
    BeforeValidator(_as_list),
    Field(min_length=1),
    Written("path, or list of them"),
]
SelectValue = Annotated[
    float | int,
    WrapValidator(_select_value),
    one_message("give a number, or true or false"),
    Written("number, `true` or `false`"),
]


class Columns(Table):
    """Where an event file holds the kinematics, if its format does not tell.

    A Dalitz plot needs either `final`, or two of the three squared masses.
    """

    beam: Particle | None = None
    """The beam particle."""
    final: list[Particle] | None = None
    """The outgoing particles, in the order of `reaction.final_state`."""
    charge: list[ColumnOrNumber] | None = None
    """The charge of each entry of `final`, for tracks that come in any order. Each event's tracks
    are then sorted by charge into the order of `reaction.final_state`."""
    m12_sq: Expression | None = None
    """The squared mass of daughters 1 and 2 of a Dalitz plot, in the square of the `units`."""
    m13_sq: Expression | None = None
    """The same for daughters 1 and 3."""
    m23_sq: Expression | None = None
    """The same for daughters 2 and 3."""
    parent_mass: Expression | None = None
    """Each candidate's own mass, which `constrain_mass` needs beside two squared masses. For
    Dalitz plots only."""


class Friend(Table):
    """Files with further columns for the same rows, in the same order."""

    path: Paths | None = None
    """One file for each event file. Without it, the friend is a `tree` of the event file itself."""
    format: Format | None = None
    """The friend's format. By default its suffix decides."""
    tree: str | None = None
    """The ROOT tree that holds the columns."""

    @model_validator(mode="after")
    def _has_path_or_tree(self) -> Self:
        if not (self.path or self.tree):
            raise ValueError("give the friend's path, or its tree in the same file")
        return self


class Source(Table):
    """A set of event files, and how to read them.

    A bare path or a list of paths, as in `data = "run*.root"`, stands for `{path = …}`.
    """

    path: Paths
    """The files. A pattern like `"run*.root"` stands for all that match, in sorted order. From
    Python, [arrays](api.md#events-in-memory) may stand in place of a file."""
    format: Format | None = None
    """How the files are laid out. By default the suffix decides, and a ROOT file's branches."""
    tree: str | None = None
    """The tree to read, in a ROOT file that has several."""
    columns: Columns | None = None
    """Which columns hold the momenta, or the squared masses of a Dalitz plot."""
    weight: Weight | None = None
    """Each event's weight, of either sign. By default it is the column `weight`, `weights` or
    `evtWeight`, or 1 if there is none. A number multiplies that default, and `false` ignores
    such a column."""
    weight_file: str | None = None
    """A text file with one more factor of the weight on each line, as tf-pwa has it. It goes with
    a single event file, and has a line for each row before the `cut`, or for each row that
    `select` keeps."""
    select: dict[str, SelectValue] | None = None
    """Keeps the rows whose columns have these values, as in `{iExpt = 0, matched = true}`."""
    cut: Expression | None = None
    """Keeps the rows in which this is true, as in `"chi2 < 10 && !isMuon"`."""
    friend: Annotated[Friend, shorthand("path"), OrWritten("paths")] | None = None
    """Files with further columns for the same rows, such as weights that were computed later."""
    event_id: EventId | None = None
    """Rows that agree in this, like `["run", "event"]`, belong to one event. The errors and the
    bootstrap then count them together. By default each row is an event."""
    extra: dict[str, ColumnOrNumber] | None = None
    """Where these files have the reaction's further inputs, if not where the reaction says: as in
    `{polarisation = 0.35, angle = 90}`, or `{mass = "M_Kpi"}` for a plugin's column."""
    units: Literal["GeV", "MeV"] = "GeV"
    """The unit of the files' momenta and masses. Expressions see the files' own numbers."""
    constrain_mass: bool | None = None
    """With `true`, each candidate's momenta are scaled until it has the parent's mass, which puts
    it inside the Dalitz plot. For Dalitz plots only."""


Sample = Annotated[Source, shorthand("path"), OrWritten("paths")]


class Events(Table):
    """The events to fit, and the simulated events (Monte Carlo) that describe the detector."""

    data: Sample
    """The measured events."""
    accepted: Sample | None = None
    """Monte Carlo that was generated uniformly in phase space, and has passed the detector and
    your selection. A binned analysis needs it. In a Dalitz fit it is one way to give the
    efficiency."""
    generated: Sample | None = None
    """The same Monte Carlo before the detector. A binned analysis needs it, and a Dalitz fit
    refuses it."""
    background: Sample | None = None
    """Events to subtract from the data, such as a sideband. Scale their weights so that they add
    up to the background under the signal."""
    monte_carlo: Literal["phase_space"] | None = None
    """In place of `accepted` and `generated`: argand draws the Monte Carlo itself, as if the
    detector saw every event. The results are then not acceptance-corrected. Not for plugins
    or precomputed amplitudes."""


class Bootstrap(Table):
    """A second estimate of the errors, from refits of randomly reweighted events.

    With this table, `argand run` includes the bootstrap.
    """

    replicas: Annotated[int, Field(ge=2, le=100_000)] = 100
    """How many times the events are reweighted, and both stages refitted."""
    maps: bool = False
    """With `true`, each replica of a Dalitz fit has its own efficiency and backgrounds: the samples
    of kernel estimates and polynomials are reweighted too, and histograms vary by their errors."""


class Refit(Table):
    """The fit of stage 2's model to the events themselves, which `argand refit` makes.

    With this table, `argand run` includes it. For a binned Dalitz wave it does so anyway.
    """

    run: bool = True
    """With `false`, `argand run` leaves the refit out."""
    starts: Starts = 4
    """How many times it is fitted: first from the result of stage 2, then from random values."""


class Compare(Table):
    """How `argand compare` tests the `[hypotheses]`."""

    toys: Annotated[int, Field(ge=0, le=100_000)] = 0
    """How many toys of the simpler model calibrate each test. With 0, the significance is that of
    Wilks's theorem, and a warning says where that does not hold."""


class Toys(Table):
    """The study of `argand toys`, which simulates from the fit and fits each toy again.

    With this table, `argand run` includes it.
    """

    count: Annotated[int, Field(ge=2, le=100_000)] = 100
    """The number of toys. If you raise it, only the further ones are fitted."""
    truth: Literal["fit", "simulate"] = "fit"
    """What the toys follow. `"fit"` is the last of stage 1, stage 2 and the refit that the analysis
    has. With `"simulate"`, each toy is a new run of `[simulate]`, with its truth and detector."""
    events: Annotated[int, Field(ge=1, le=10**10)] | None = None
    """About how many events a toy has, in all samples together. By default it has as many as the
    data. The Monte Carlo keeps its size."""
    search: Literal["truth", "full"] = "truth"
    """With `"truth"`, each fit of a toy starts from the truth, and from at most two other points.
    `"full"` gives it the config's own starts, and so also tests whether those find the minimum."""


class Systematics(Table):
    """How the shifts that the variants cause are combined into a systematic error."""

    total: Literal["envelope", "rms", "quadrature"] = "envelope"
    """The total that the printed table shows; the store has all. `"envelope"` is the largest
    shift down and the largest up, as at COMPASS. `"rms"` is the shifts' mean and their spread
    about it, as at CLEO-c. `"quadrature"` is the root of their summed squares, as at LHCb."""


Word = Annotated[str, Field(pattern=r"^[\w.:+@/-]+$"), Written("one word")]  # safe in a job script
Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$"), Written("line")]


class Cluster(Table):
    """A batch system, to which the commands submit their workers as jobs.

    A key that is not given comes from your site's `jobqueue.yaml`, and only then from the default.
    """

    type: Literal["slurm", "htcondor"]
    """The batch system."""
    interface: Word | None = None
    """The network interface on which the scheduler and the workers listen, like `"ib0"`. It is
    needed unless the site's settings give one."""
    jobs: Annotated[int, Field(ge=1, le=10_000)]
    """How many jobs to keep in the queue or running."""
    cores: Annotated[int, Field(ge=1, le=1024)] = 1
    """The cores of each job, which runs one worker on each."""
    memory: Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[MGT]i?B$")] = "4GB"
    """The memory of each whole job, in MB, GB or TB, or in MiB, GiB or TiB."""
    walltime: Annotated[str, Field(pattern=r"^(\d+-)?\d+:\d\d:\d\d$")] = "04:00:00"
    """The longest run time of each job, as `[days-]hours:minutes:seconds`. HTCondor is asked for
    one only if you give this key."""
    queue: Word | None = None
    """SLURM's partition. It is refused for HTCondor."""
    account: Word | None = None
    """SLURM's account, or HTCondor's accounting group."""
    tls: bool = True
    """Whether the connections are encrypted and authenticated, with temporary keys."""
    prologue: list[Line] = []
    """Shell commands that each job runs before its workers, exactly as written."""
    directives: list[Line] = []
    """Further requests to the batch system, like `"--qos=short"` for SLURM, or `"getenv = true"`
    for HTCondor."""


SampleName = Annotated[str, Field(pattern=r"^[^/\[\]]+$")]


class Common(Table):
    """The keys and tables that any config may have. Keys go before the file's first table."""

    plugins: list[str] = []
    """Python files that add reactions or line shapes. argand runs them, so read them first."""
    unverified: str | None = None
    """A note on inputs that you have not checked. Printed results, the report, and LaTeX and
    HEPData tables repeat it."""
    plot_style: str | None = None
    """The style of the report's figures: one of mplhep's, like `"LHCb2"`, `"CMS"` or `"ATLAS"`, or
    one of Matplotlib's. Install mplhep yourself."""
    output: Annotated[str, Field(min_length=1)] = "results.zarr"
    """The store, which is the folder that holds all results. The cache, the report and the
    exported tables go beside it."""
    seed: Annotated[int, Field(ge=0)] = 1
    """Decides every random number: those of the fits' starts, of the bootstrap and of simulated
    events."""
    events: Events | None = None
    """The event files. Several samples go into `[samples.NAME]` instead."""
    cluster: Cluster | None = None
    """Runs the fits on SLURM or HTCondor, and not on this machine."""
    bootstrap: Bootstrap | None = None
    """Checks the errors by resampling the events."""
    variants: Annotated[
        dict[str, dict[str, Any]], Field(max_length=1000), Written("up to 1000 named tables")
    ] = {}
    """Each `[variants.NAME]` is the analysis again with some keys changed, as in
    `stage1.rank = 2`. Its key `remove` lists dotted keys to delete. A variant cannot change
    `output`, `simulate`, `cluster`, or the tables of the studies."""
    hypotheses: Annotated[
        dict[str, dict[str, Any]], Field(max_length=1000), Written("up to 1000 named tables")
    ] = {}
    """Each `[hypotheses.NAME]` is written like a variant. `argand compare` tests it against the
    config's own model, and it is no part of the systematic error."""
    compare: Compare = Compare()
    """How the hypotheses are tested."""
    refit: Refit | None = None
    """Fits the model of stage 2 to the events themselves."""
    toys: Toys | None = None
    """Checks the values and errors on simulated copies of the experiment."""
    systematics: Systematics = Systematics()
    """How the variants' shifts are combined."""

    @property
    def fits_events(self) -> bool:
        """Whether there is a stage 1. There is none if stage 2 takes its input from elsewhere."""
        stage2 = getattr(self, "stage2", None)
        return stage2 is None or not stage2.input

    @property
    def event_tables(self) -> dict[str, Events]:
        """The tables of ``[samples]`` by name, or else ``[events]`` under the name ""."""
        samples = getattr(self, "samples", None)
        if samples:
            return samples
        return {"": self.events} if self.events else {}

    @model_validator(mode="after")
    def _events_or_samples(self) -> Self:
        if self.events and getattr(self, "samples", None):
            raise ValueError("give [events] for one sample, or [samples.NAME] for several")
        return self
