"""Tables that every kind of analysis has."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from argand.arrays import Floats
from argand.datasets.formats.syntax import BadExpression, check_syntax


class Table(BaseModel):
    """Unknown keys, NaN, and text in place of a number are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def shorthand(expand: Callable[[Any], dict[str, Any]]) -> BeforeValidator:
    """Lets a bare value stand for a table."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else expand(value))


def _rising(values: list[float]) -> list[float]:
    if not all(a < b for a, b in zip(values, values[1:], strict=False)):
        raise ValueError("the numbers must rise")
    return values


Limit = Annotated[float, Field(allow_inf_nan=True)]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Interval = Annotated[Pair, AfterValidator(_rising)]
Rising = Annotated[list[float], Field(min_length=2, max_length=10_001), AfterValidator(_rising)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Starts = Annotated[int, Field(ge=1, le=10_000)]
Rank = Annotated[int, Field(ge=1, le=20)]


class Floating(Table):
    """A fit parameter. `constraint` is [mean, sigma]; random starts come from `scatter`."""

    start: float
    fixed: bool = False
    limits: (
        Annotated[list[Limit], Field(min_length=2, max_length=2), AfterValidator(_rising)] | None
    ) = None
    constraint: Pair | None = None
    scatter: Interval | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.limits and not self.limits[0] <= self.start <= self.limits[1]:
            raise ValueError(f"start = {self.start} lies outside the limits {self.limits}")
        if self.constraint and self.constraint[1] <= 0:
            raise ValueError("constraint is [mean, sigma], with a positive sigma")
        return self


Number = Annotated[Floating, shorthand(lambda value: {"start": value, "fixed": True})]


class Shaped(Table):
    """A line shape by name. All further keys are its parameters."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number] = Field(init=False)
    shape: str

    @property
    def numbers(self) -> dict[str, Floating]:
        return self.__pydantic_extra__


class Bins(Table):
    """Either `edges`, or `range` and `bins`."""

    range: Interval | None = None
    bins: Annotated[int, Field(ge=1, le=10_000)] | None = None
    edges: Rising | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if not (self.range is None) == (self.bins is None) != (self.edges is None):
            raise ValueError("give either edges, or range and bins")
        return self

    @property
    def array(self) -> Floats:
        if self.range and self.bins:
            return np.round(np.linspace(self.range[0], self.range[1], self.bins + 1), 10)
        return np.array(self.edges, float)


def _one_of(remedy: str) -> WrapValidator:
    """One message for a value that fits no member of a union."""

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(remedy) from None

    return WrapValidator(check)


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


def _check_expressions(value: Any) -> Any:
    """Refuses a bad expression, alone or in a list."""
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str):
            try:
                check_syntax(text)
            except BadExpression as error:
                raise ValueError(str(error).removesuffix(".")) from None
    return value


def _select_value(value: Any, handler: Callable[[Any], Any]) -> Any:
    """True and false are 1 and 0. An integer becomes a float, unless that would round it."""
    if isinstance(value, int) and 2**53 < abs(value) < 2**64:
        return value
    return float(handler(int(value) if isinstance(value, bool) else value))


def _not_true(value: Any) -> Any:
    if value is True:
        raise ValueError("give a column's name or an expression, or false for no weights")
    return value


_EXPRESSIONS = AfterValidator(_check_expressions)
Expression = Annotated[str, _EXPRESSIONS]
Particle = Annotated[
    str
    | int
    | Annotated[list[str], Field(min_length=3, max_length=4)]
    | Annotated[list[int], Field(min_length=1)],
    _one_of(
        'give a particle\'s name or place, a sum like "g1 + g2", '
        "or its columns as [E, px, py, pz] or [px, py, pz]"
    ),
    _EXPRESSIONS,
]
ColumnOrNumber = Annotated[
    str | float, _one_of("give a column's name, an expression, or a number"), _EXPRESSIONS
]
Weight = Annotated[
    str | bool | float,
    _one_of("give a column's name, an expression, a number, or false"),
    AfterValidator(_not_true),
    _EXPRESSIONS,
]
EventId = Annotated[
    str | Annotated[list[str], Field(min_length=1)],
    _one_of('give a column\'s name or an expression, or a list of them like ["run", "event"]'),
    _EXPRESSIONS,
]
Paths = Annotated[
    list[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
SelectValue = Annotated[
    float | int, WrapValidator(_select_value), _one_of("give a number, or true or false")
]


class Columns(Table):
    beam: Particle | None = None
    final: list[Particle] | None = None
    charge: list[ColumnOrNumber] | None = None
    m12_sq: Expression | None = None
    m13_sq: Expression | None = None
    m23_sq: Expression | None = None
    parent_mass: Expression | None = None


class Friend(Table):
    """Files with further columns for the same rows. With no `path`, it is another tree."""

    path: Paths | None = None
    format: Format | None = None
    tree: str | None = None

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if not (self.path or self.tree):
            raise ValueError("give the friend's path, or its tree in the same file")
        return self


class Source(Table):
    """Event files: paths or globs, and how to read them."""

    path: Paths
    format: Format | None = None
    tree: str | None = None
    columns: Columns | None = None
    weight: Weight | None = None
    weight_file: str | None = None
    select: dict[str, SelectValue] | None = None
    cut: Expression | None = None
    friend: Annotated[Friend, shorthand(lambda value: {"path": value})] | None = None
    event_id: EventId | None = None
    extra: dict[str, ColumnOrNumber] | None = None
    units: Literal["GeV", "MeV"] = "GeV"
    constrain_mass: bool | None = None


Sample = Annotated[Source, shorthand(lambda value: {"path": value})]


class Events(Table):
    data: Sample
    accepted: Sample | None = None
    generated: Sample | None = None
    background: Sample | None = None
    monte_carlo: Literal["phase_space"] | None = None


class Bootstrap(Table):
    replicas: Annotated[int, Field(ge=2, le=100_000)] = 100


class Systematics(Table):
    total: Literal["envelope", "rms", "quadrature"] = "envelope"


Word = Annotated[str, Field(pattern=r"^[\w.:+@/-]+$")]  # safe in a job script
Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class Cluster(Table):
    """A key that is not given comes from the site's jobqueue.yaml, and only then from here."""

    type: Literal["slurm", "htcondor"]
    interface: Word | None = None
    jobs: Annotated[int, Field(ge=1, le=10_000)]
    cores: Annotated[int, Field(ge=1, le=1024)] = 1
    memory: Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[MGT]i?B$")] = "4GB"
    walltime: Annotated[str, Field(pattern=r"^(\d+-)?\d+:\d\d:\d\d$")] = "04:00:00"
    queue: Word | None = None
    account: Word | None = None
    tls: bool = True
    prologue: list[Line] = []
    directives: list[Line] = []


SampleName = Annotated[str, Field(pattern=r"^[^/\[\]]+$")]


class Common(Table):
    plugins: list[str] = []
    unverified: str | None = None
    output: Annotated[str, Field(min_length=1)] = "results.zarr"
    seed: Annotated[int, Field(ge=0)] = 1
    events: Events | None = None
    cluster: Cluster | None = None
    bootstrap: Bootstrap | None = None
    variants: Annotated[dict[str, dict[str, Any]], Field(max_length=1000)] = {}
    systematics: Systematics = Systematics()

    @property
    def fits_events(self) -> bool:
        """False if stage 2 takes its input from elsewhere."""
        return not getattr(getattr(self, "stage2", None), "input", None)

    @property
    def event_tables(self) -> dict[str, Events]:
        """The tables of ``[samples]`` by name, or else ``[events]`` under the name ""."""
        return getattr(self, "samples", None) or ({"": self.events} if self.events else {})

    @model_validator(mode="after")
    def _events_or_samples(self) -> Self:
        if self.events and getattr(self, "samples", None):
            raise ValueError("give [events] for one sample, or [samples.NAME] for several")
        return self
