"""Tables that say where published numbers are. Their docstrings are the text of docs/config.md."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from argand.config.common import Interval, Positive, Table, Written, one_message, shorthand

MAPS = "intensities", "phases", "moments"
_Place = Annotated[int, Field(ge=1)]
_TPrime = Annotated[
    Interval | str,
    one_message("give [low, high], or the name of an independent variable"),
    Written("`[low, high]` or text"),
]


class Series(Table):
    """One wave's intensities or phases against mass, or one moment: a file, or a column of one.

    A bare text is the `path`, or the `column` if `[stage2.input]` has a `path`. A list of these
    tables gives several t′ bins, or phases against several references.
    """

    path: str | None = None
    """A HEPData table in CSV, YAML or JSON, or a plain file with `mass value error` on each line.
    By default it is the `path` of the input."""
    column: (
        Annotated[
            str | _Place,
            one_message("give the column's name, or its number from 1 on"),
            Written("text or integer"),
        ]
        | None
    ) = None
    """The dependent variable of a HEPData table that has several: its name, with or without its
    units, or its number, counted from 1."""
    qualifiers: dict[str, str] = {}
    """Picks among HEPData's columns of one name, as in `{WAVE = "1-+"}`."""
    columns: Annotated[list[_Place], Field(min_length=3, max_length=3)] | None = None
    """Where a plain file with more than three columns has the mass, the value and the error,
    counted from 1."""
    reference: str | None = None
    """For phases: the wave that they are against, in place of the input's `reference`."""
    tprime: _TPrime | None = None
    """The t′ bin of these numbers, in place of the input's `tprime`."""


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _as_column(entry: object) -> object:
    """The table that a bare name or number of a column stands for, alone or in a list."""
    if isinstance(entry, list):
        return [_as_column(inner) for inner in entry]
    return entry if isinstance(entry, dict) else {"column": entry}


_SeriesList = Annotated[
    list[Annotated[Series, shorthand("path")]], BeforeValidator(_as_list), Field(min_length=1)
]


class Published(Table):
    """Intensities and phases, or moments: in one table, or in the files and columns named here."""

    path: str | None = None
    """A table of intensities and phases, or of moments. With any of the next three keys, it is
    the HEPData table whose columns they name."""
    intensities: dict[str, _SeriesList] = {}
    """Where the intensity of each wave is, by the wave's name."""
    phases: dict[str, _SeriesList] = {}
    """Where the phase of each wave is: arg T(wave) − arg T(reference), in degrees."""
    moments: dict[str, _SeriesList] = {}
    """Where each moment is, by a name like `"H0(2,0)"`. Moments are fitted without intensities
    and phases."""
    reference: str | None = None
    """The wave that the phases are against, where they name none themselves."""
    tprime: _TPrime | None = None
    """The t′ bin in GeV² of numbers that have none, or the name of the independent variable of a
    HEPData table that holds it."""
    mass: str | None = None
    """The name of the mass, in HEPData tables with several independent variables."""
    bin_width: Positive | None = None
    """The width in GeV of mass bins that are given by their centres alone. Without it, the model
    is taken at the centres, which makes a narrow peak come out too wide."""
    units: Literal["GeV", "MeV"] = "GeV"
    """The unit of the files' masses, unless the header of a HEPData table says it."""
    errors: list[str] = []
    """The labels of HEPData's errors that are added in quadrature, like `["stat", "sys"]`. By
    default the fit takes the only one, or else the statistical one."""
    waves: list[str] = []
    """For moments: waves beside those of the model, which may add anything to the moments. All
    other waves are taken to be absent."""

    @model_validator(mode="before")
    @classmethod
    def _names_of_columns(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and "path" in table):
            return table
        maps = {key: table[key] for key in MAPS if isinstance(table.get(key), dict)}
        return table | {
            key: {name: _as_column(entry) for name, entry in entries.items()}
            for key, entries in maps.items()
        }

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.moments and (self.intensities or self.phases):
            raise ValueError("give either moments, or intensities and phases")
        if self.phases and not self.intensities:
            raise ValueError("phases need intensities too")
        if not (self.path or self.intensities or self.moments):
            raise ValueError("give the path of a table, or intensities, or moments")
        return self


def _input_tag(value: object) -> str:
    return "=Published" if isinstance(value, dict | Published) else "=str"


Input = Annotated[
    Annotated[str, Tag("=str"), Written("path")] | Annotated[Published, Tag("=Published")],
    Discriminator(_input_tag),
]
