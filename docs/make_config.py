"""Write docs/config.md from the schema of the config: ``python docs/make_config.py``.

The text of a table or a key is its docstring in pipeline/config/. This file holds the outline of
the page, and the text of those keys that are the arguments of a function, such as a line shape.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from argand.config import binned, common, dalitz, dalitz_cp, fat, inputs, reactions
from argand.config.parameters import FLOAT_BY_DEFAULT
from argand.physics.dalitz.polynomial import threshold_polynomial
from argand.physics.lineshapes.registry import SHAPES, shape_keys

PAGE = Path(__file__).with_name("config.md")
NO_DEFAULT = "–"
LONG_INTEGER = 10_000  # from here on, digits are grouped in thousands

INTRODUCTION = """\
<!-- Written by docs/make_config.py from the docstrings in pipeline/config/. Do not edit. -->

# Every key of a config

One [TOML](https://toml.io) file, the config, describes an analysis. This page is for looking its
keys up. To learn what they are for, start with the [tutorial](tutorial.md) and the
[concepts](concepts.md).

- An unknown key is an error. Paths are relative to the config. Units are GeV and degrees.
- `NAME` stands for a name of your choice. Quote it if it has more than letters, digits, `_` and
  `-`, as in `[stage2.resonances."a2(1320)"]`.
- A table can be written under a header, like `[stage1.mass]`, or in one line, like
  `mass = {range = [1, 2], bins = 25}`.
- "Named" values are a table whose keys you choose, like `masses = {eta = 0.548}`.
- A default of – means that you may leave the key out. Its meaning says what happens then.
- An [expression](events.md#expressions) is a string with a column's name or a formula of columns.
  A [particle](events.md#particles) names the columns of one four-momentum. A pair is two places in
  `reaction.final_state`, counted from 1, like `[1, 2]`."""


@dataclass(frozen=True)
class Section:
    """A table of the schema: its heading, what a link to it says, and the page to read on."""

    table: type[BaseModel]
    heading: str
    noun: str = "table"
    manual: str = ""


CHAPTERS: dict[str, list[Section]] = {
    "Every analysis": [
        Section(common.Common, "The top level", manual="usage.md"),
        Section(common.Events, "`[events]`", manual="events.md"),
        Section(common.Bootstrap, "`[bootstrap]`", manual="results.md#bootstrap"),
        Section(common.Systematics, "`[systematics]`", manual="results.md#systematic-studies"),
        Section(common.Refit, "`[refit]`", manual="refit.md"),
        Section(common.Compare, "`[compare]`", manual="compare.md"),
        Section(common.Toys, "`[toys]`", manual="toys.md"),
        Section(common.Cluster, "`[cluster]`", manual="batch.md#slurm-and-htcondor"),
    ],
    "Tables that many keys take": [
        Section(common.Source, "Event source", "event source", "events.md"),
        Section(common.Columns, "Columns", "columns", "events.md#particles"),
        Section(common.Friend, "Friend", "friend", "events.md#friends"),
        Section(common.Floating, "Parameter", "parameter"),
        Section(common.Bins, "Bins", "bins"),
        Section(common.Shaped, "Shape", "shape"),
    ],
    "Binned analyses": [
        Section(binned.BinnedConfig, "Binned: the top level", manual="binned.md"),
        Section(
            reactions.DiffractiveReaction,
            "Binned: `[reaction]` of three pions",
            "three pions",
            "binned.md#reaction",
        ),
        Section(reactions.Isobars, "Binned: `[reaction.isobars]`"),
        Section(reactions.IsobarChanges, "Binned: `[reaction.isobars.NAME]`", "isobar's table"),
        Section(
            reactions.TwoPseudoscalarReaction,
            "Binned: `[reaction]` of two pseudoscalars",
            "two pseudoscalars",
            "reactions.md",
        ),
        Section(
            reactions.DecayTreeReaction,
            "Binned: `[reaction]` of a decay tree",
            "decay tree",
            "trees.md",
        ),
        Section(
            reactions.TreeIsobar, "Binned: an isobar of a decay tree", "isobar", "trees.md#isobars"
        ),
        Section(
            reactions.Polarisation, "Binned: polarisation", manual="checks.md#the-polarisation"
        ),
        Section(
            reactions.PrecomputedReaction,
            "Binned: `[reaction]` with precomputed amplitudes",
            "precomputed",
            "plugins.md#amplitudes-computed-elsewhere",
        ),
        Section(reactions.PrecomputedWave, "Binned: a precomputed wave"),
        Section(
            reactions.PluginReaction, "Binned: `[reaction]` of a plugin", "plugin", "plugins.md"
        ),
        Section(
            binned.BinnedSample,
            "Binned: `[samples.NAME]`",
            "sample",
            "reactions.md#several-samples",
        ),
        Section(binned.Stage1, "Binned: `[stage1]`", manual="binned.md#stage1"),
        Section(binned.Steps, "Binned: `[stage1.steps]`", manual="freed.md#steps"),
        Section(binned.IsobarSteps, "Binned: the steps of one isobar", "isobar's steps"),
        Section(binned.Selection, "Binned: `[selection]`", manual="selection.md"),
        Section(binned.Pool, "Binned: a pool of waves", "pool"),
        Section(binned.Stage2, "Binned: `[stage2]`", manual="binned.md#stage2"),
        Section(binned.Resonance, "Binned: `[stage2.resonances.NAME]`", "resonance"),
        Section(
            binned.FittedIsobar,
            "Binned: `[stage2.isobars.NAME]`",
            "fitted isobar",
            "freed.md#fitting-the-isobars",
        ),
        Section(binned.ModelWave, "Binned: `[stage2.waves.NAME]`"),
        Section(binned.Nonresonant, "Binned: a nonresonant term", "term", "published.md#templates"),
        Section(inputs.Published, "Binned: `[stage2.input]`", manual="published.md"),
        Section(inputs.Series, "Binned: a file or column of the input", "source", "published.md"),
        Section(
            binned.InputChannel,
            "Binned: `[stage2.channels.NAME]`",
            "channel",
            "published.md#several-channels",
        ),
        Section(binned.Simulate, "Binned: `[simulate]`", manual="binned.md#simulate"),
        Section(binned.Acceptance, "Binned: `[simulate.acceptance]`"),
        Section(binned.Truth, "Binned: the truth file", manual="binned.md#simulate"),
    ],
    "Dalitz analyses": [
        Section(dalitz.DalitzConfig, "Dalitz: the top level", manual="dalitz.md"),
        Section(dalitz.DalitzReaction, "Dalitz: `[reaction]`", manual="dalitz.md#reaction"),
        Section(
            dalitz.Isobar,
            "Dalitz: `[components.NAME]` of an isobar",
            "isobar",
            "dalitz.md#componentsname",
        ),
        Section(dalitz.Coupling, "Dalitz: coupling", "coupling"),
        Section(
            dalitz.BinnedWave,
            "Dalitz: `[components.NAME]` of a binned wave",
            "binned wave",
            "dalitz.md#binned-waves",
        ),
        Section(dalitz.Region, "Dalitz: region", "region"),
        Section(dalitz.Map, "Dalitz: map", "map", "dalitz-detector.md#efficiency-and-background"),
        Section(dalitz.Efficiency, "Dalitz: `[efficiency]`"),
        Section(
            dalitz.Background,
            "Dalitz: `[background]`",
            manual="dalitz-detector.md#three-ways-to-treat-a-background",
        ),
        Section(
            dalitz.DalitzSample,
            "Dalitz: `[samples.NAME]`",
            "sample",
            "dalitz-studies.md#samplesname-and-modesname",
        ),
        Section(dalitz.SharedBackground, "Dalitz: `[samples.NAME.backgrounds.NAME]`", "background"),
        Section(dalitz.Mistag, "Dalitz: `[samples.NAME.mistag]`"),
        Section(dalitz.DalitzStage1, "Dalitz: `[stage1]`", manual="dalitz.md#stage1"),
        Section(
            dalitz.DalitzBins, "Dalitz: `[stage1.bins]`", manual="dalitz-studies.md#stage1bins"
        ),
        Section(dalitz.DalitzStage2, "Dalitz: `[stage2]`", manual="dalitz.md#stage2"),
        Section(dalitz.DalitzResonance, "Dalitz: `[stage2.resonances.NAME]`", "resonance"),
        Section(dalitz_cp.Cp, "Dalitz: `[cp]`", manual="dalitz-cp.md"),
        Section(dalitz_cp.Differences, "Dalitz: `[cp.differences.NAME]`"),
        Section(dalitz.Coherence, "Dalitz: `[coherence]`", manual="dalitz-studies.md#coherence"),
        Section(dalitz.LegendreMoments, "Dalitz: `[moments]`", manual="dalitz-studies.md#moments"),
        Section(
            dalitz.ModelBuilding,
            "Dalitz: `[model_building]`",
            manual="dalitz-studies.md#model-building-and-spin",
        ),
        Section(dalitz.DalitzSimulate, "Dalitz: `[simulate]`", manual="dalitz.md#simulate"),
    ],
    "Topological amplitudes": [
        Section(fat.FatConfig, "FAT: the top level", manual="fat.md"),
        Section(fat.FatReaction, "FAT: `[reaction]`"),
        Section(fat.Meson, "FAT: `[mesons.NAME]`", "meson"),
        Section(fat.FormFactor, "FAT: `[form_factors.NAME]`", "form factor"),
        Section(fat.Parameters, "FAT: `[parameters]`", manual="fat.md#which-c-is-which"),
        Section(fat.Topology, "FAT: topology", "topology"),
        Section(fat.Mode, "FAT: `[modes.NAME]`", "mode"),
        Section(fat.StrongDecay, "FAT: `[decays.NAME]`", "decay"),
        Section(fat.FatStage2, "FAT: `[stage2]`", manual="fat.md#refits"),
    ],
}
SECTIONS = {section.table: section for chapter in CHAPTERS.values() for section in chapter}


@dataclass(frozen=True)
class FunctionText:
    """What a function describes, and the meaning of each keyword argument that is a config key."""

    about: str
    keys: Mapping[str, str]


SHAPES_INTRODUCTION = """\
A line shape says how an amplitude depends on the mass m. Each key below is a
[parameter](#parameter), and goes into the table that names the `shape`. An optional one is fixed at
its default, and one marked "floats" is fitted even if you leave it out. m₀ and Γ₀ stand for `mass`
and `width`, and q for the daughters' momentum in their common rest frame. You can
[add shapes of your own](plugins.md#a-line-shape)."""

MASS_AND_WIDTH = {"mass": "The mass m₀ in GeV.", "width": "The width Γ₀ at that mass, in GeV."}
LASS_KEYS = MASS_AND_WIDTH | {
    "a": "The scattering length, in 1/GeV.",
    "r": "The effective range, in 1/GeV.",
}
REFERENCE_MASS = "The mass in GeV at which q̃ equals q. Another value only rescales the `c`'s."

SHAPE_TEXTS = {
    "breit_wigner": FunctionText(
        "The usual resonance, 1/(m₀² − m² − i m₀Γ). In a binned analysis it has the numerator "
        "m₀Γ₀. Γ follows the phase space of two stable daughters, and is constant for an isobar "
        "and a pion.",
        MASS_AND_WIDTH,
    ),
    "bowler": FunctionText(
        "A Breit-Wigner whose width follows the phase space of the first wave that it lists: "
        "COMPASS's a1(1260). For binned analyses only.",
        MASS_AND_WIDTH | {"mass_power": "The width has a further factor m₀/m to this power."},
    ),
    "a2_two_channel": FunctionText(
        "A Breit-Wigner whose width is the sum of D-wave decays to ρπ and ηπ: COMPASS's a2(1320).",
        MASS_AND_WIDTH
        | {
            "eta_fraction": "The part of Γ₀ that goes to ηπ.",
            "rho_mass": "The mass of the ρ in GeV.",
            "eta_mass": "The mass of the η in GeV.",
            "q_r": "1/radius of the barrier factors, in GeV.",
        },
    ),
    "flatte": FunctionText(
        "A resonance near the threshold of another channel, like the f0(980): "
        "1/(m₀² − m² − i Σ g²ρ), with each channel's phase space ρ = 2q/m.",
        {
            "mass": MASS_AND_WIDTH["mass"],
            "g": "The coupling to the observed pair, in GeV.",
            "g2": "The coupling to a second channel, in GeV. Give it with `m2a` and `m2b`.",
            "m2a": "The mass of one daughter of the second channel, in GeV.",
            "m2b": "The mass of its other daughter, in GeV.",
            "g3": "The coupling to a third channel, in GeV. Give it with `m3a` and `m3b`.",
            "m3a": "The mass of one daughter of the third channel, in GeV.",
            "m3b": "The mass of its other daughter, in GeV.",
        },
    ),
    "pipi_isospin2": FunctionText(
        "The ππ S wave of isospin 2, which has no resonance: (η e^(2iδ) − 1)/2i, with the phase "
        "δ = −a q/(1 + b m² + c m⁴ + d m⁶). The inelasticity η falls along half a cosine.",
        {
            "m_min": "The mass in GeV up to which η is 1.",
            "m_max": "The mass in GeV at which η has stopped falling.",
            "delta_eta": "By how much η falls.",
            "a": "The slope of δ at threshold, in degrees/GeV.",
            "b": "The coefficient of m², in 1/GeV².",
            "c": "The coefficient of m⁴, in 1/GeV⁴.",
            "d": "The coefficient of m⁶, in 1/GeV⁶.",
        },
    ),
    "gounaris_sakurai": FunctionText(
        "Gounaris and Sakurai's shape of a broad resonance of spin 1, like the ρ(770). Its "
        "function f has q² as in their paper, where arXiv:1509.06628 prints q₀².",
        MASS_AND_WIDTH,
    ),
    "lass": FunctionText(
        "The Kπ S wave of LASS, for spin 0: a resonance whose phase adds to a slowly rising one. "
        "It has the form factor exp(b1 x + b2 x² + b3 x³), with x = m/m₀.",
        LASS_KEYS
        | {
            "b1": "The form factor's coefficient of x.",
            "b2": "Its coefficient of x².",
            "b3": "Its coefficient of x³.",
        },
    ),
    "glass": FunctionText(
        "The generalised LASS shape, for spin 0. Its resonant and its smooth part each have a "
        "further phase, and there is no form factor.",
        LASS_KEYS
        | {
            "F": "The size of the smooth part.",
            "phase_F": "The further phase of the smooth part, in degrees.",
            "phase_S": "The further phase of the resonant part, in degrees.",
        },
    ),
    "exponential": FunctionText(
        "The nonresonant term exp(−α m²). It has no barrier factors.",
        {"alpha": "The slope α, in 1/GeV²."},
    ),
    "pole": FunctionText(
        "A pole in the complex mass, 1/((`real` + i `imag`)² − m²), for a very broad state like "
        "the κ. It has no barrier factors. A fit that ends at the mirror image (−`real`, −`imag`) "
        "is turned back, and one that otherwise ends with a positive `imag` is flagged.",
        {
            "real": "The real part of the pole in GeV, which is about the mass.",
            "imag": "The imaginary part in GeV. It is negative, and about −Γ/2.",
        },
    ),
    "constant": FunctionText("The number 1 at every mass. It has no keys.", {}),
    "simple": FunctionText(
        "COMPASS's simple nonresonant term, exp(−c0 q̃²). q̃ is m times the wave's phase space, "
        "scaled to equal q at one mass. For binned analyses only.",
        {
            "c0": "How fast the term falls, in 1/GeV². It starts at 2 by default.",
            "reference_mass": REFERENCE_MASS,
        },
    ),
    "full": FunctionText(
        "COMPASS's full nonresonant term, (m − `threshold`)^b exp(−(c0 + c1 t′ + c2 t′²) q̃²), with "
        "q̃ as in `simple`. Its three `c`'s need three t′ bins; with fewer, fix some. Unless "
        "you give them, `c0` starts at 2 and the other floating keys at 0. For binned "
        "analyses only.",
        {
            "b": "The power with which the term rises.",
            "c0": "How fast it falls at t′ = 0, in 1/GeV².",
            "c1": "The coefficient of t′, in 1/GeV⁴.",
            "c2": "The coefficient of t′², in 1/GeV⁶.",
            "threshold": "The mass in GeV from which it rises.",
            "reference_mass": REFERENCE_MASS,
        },
    ),
}

POLYNOMIAL_HEADING = "The polynomial of a map"
POLYNOMIAL_TEXT = FunctionText(
    'A [map](#dalitz-map) with `shape = "polynomial"` is CLEO-c\'s (arXiv:0802.4214, Eqs. (6) and '
    "(7)). It is 1 plus the terms below, in x = m12² − `centre` and y = m13² − `centre`, in GeV². "
    "Each squared mass s may add a factor T(s) = sin(min(π · threshold · (s_max − s), π/2)), which "
    "falls to 0 in a corner of the plot. Each key is a [parameter](#parameter). Those that float "
    "are fitted first, to the map's `sample`.",
    {
        "x1": "The coefficient of x + y.",
        "x2": "The coefficient of x² + y².",
        "x3": "The coefficient of x³ + y³.",
        "xy": "The coefficient of xy.",
        "xyn": "The coefficient of xy (x + y).",
        "threshold_xy": "The threshold in T(m12²) and T(m13²), in 1/GeV². Without it both are 1.",
        "threshold_z": "The threshold in T(m23²), in 1/GeV². Without it that is 1.",
        "centre": "The squared mass from which x and y are counted, in GeV².",
    },
)


class Undescribed(Exception):
    """A table, key or shape has no text for the page."""


def anchor(heading: str) -> str:
    """The name by which a link reaches a Markdown heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def link(words: str, heading: str) -> str:
    """A link to a heading of this page."""
    return f"[{words}](#{anchor(heading)})"


def listed(words: Sequence[str], conjunction: str) -> str:
    """The words joined as in "a, b or c"."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def one_line(text: str) -> str:
    """The text in one line, so that no formula or link is broken."""
    return " ".join(text.split())


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table, with each cell in one line."""

    def line(cells: Sequence[str]) -> str:
        escaped = [one_line(cell).replace("|", r"\|") for cell in cells]
        return f"| {' | '.join(escaped)} |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def section_of(table: type[BaseModel]) -> Section:
    """The section that lists a table's keys."""
    if table not in SECTIONS:
        raise Undescribed(f"The table {table.__name__} has no section. Add one to CHAPTERS.")
    return SECTIONS[table]


def number_words(number: float) -> str:
    """A limit, with blanks between the thousands of a long integer."""
    if isinstance(number, int) and number >= LONG_INTEGER:
        return f"{number:,}".replace(",", "\N{NO-BREAK SPACE}")
    return f"{number:g}"


def constraint(notes: Sequence[object], name: str) -> Any:
    """The last limit of this name among the notes on a type, such as "ge"; or None."""
    limits = [getattr(note, name) for note in notes if hasattr(note, name)]
    return limits[-1] if limits else None


def range_words(notes: Sequence[object]) -> str:
    """The limits of a number, as they follow the word "number"."""
    above = constraint(notes, "gt")
    least = constraint(notes, "ge")
    most = constraint(notes, "le")
    if least is not None and most is not None:
        return f" from {number_words(least)} to {number_words(most)}"
    if least is not None:
        return f" ≥ {number_words(least)}"
    words = "" if above is None else f" > {number_words(above)}"
    return words if most is None else f"{words}, up to {number_words(most)}"


def plural(annotation: object) -> str:
    """A type in the plural. A choice of types goes in brackets, and a TOML form is left alone."""
    words = type_words(annotation)
    if " or " in words:
        return f"entries ({words})"
    if words.startswith("["):  # a link
        return words.replace("]", "s]", 1)
    return re.sub(r"^(number|integer|string|particle|line)", r"\1s", words)


def list_words(entry: object, notes: Sequence[object]) -> str:
    """The words for a list, with its length and the type of its entries."""
    least = constraint(notes, "min_length")
    most = constraint(notes, "max_length")
    if most is None:
        return f"list of {plural(entry)}"
    if least == most:
        return f"list of {most} {plural(entry)}"
    return f"list of {least} to {number_words(most)} {plural(entry)}"


def dict_words(entry: object) -> str:
    """The words for a table whose keys are the user's own."""
    words = plural(entry)
    return f"named tables of {words}" if words.startswith("named") else f"named {words}"


def bare_type_words(annotation: object, notes: Sequence[object]) -> str:
    """A type in plain words, with the limits that its `notes` set."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (Union, UnionType):
        return listed([type_words(member) for member in arguments if member is not NoneType], "or")
    if origin is Literal:
        return listed([f'`"{choice}"`' for choice in arguments], "or")
    if origin is list:
        return list_words(arguments[0], notes)
    if origin is dict:
        return dict_words(arguments[1])
    if annotation is bool:
        return "`true` or `false`"
    if annotation is str:
        return "string"
    if annotation is int:
        return "integer" + range_words(notes)
    if annotation is float:
        return "number" + range_words(notes)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        section = section_of(annotation)
        return link(section.noun, section.heading)
    raise Undescribed(f"There are no words for the type {annotation}. Add them.")


def type_words(annotation: object, notes: Sequence[object] = ()) -> str:
    """How a value of this type is written. `notes` are what `Annotated` adds to the type."""
    if get_origin(annotation) is Annotated:
        inner, *added = get_args(annotation)
        unpacked: list[object] = []
        for note in added:
            unpacked += note.metadata if isinstance(note, FieldInfo) else [note]
        return type_words(inner, [*unpacked, *notes])
    written = [note.words for note in notes if isinstance(note, common.Written)]
    also = [note.words for note in notes if isinstance(note, common.OrWritten)]
    words = written[-1] if written else bare_type_words(annotation, notes)
    return listed([*also, words], "or")


def default_words(value: object) -> str:
    """A default as TOML has it. One that is empty, or is a table of defaults, is not shown."""
    if isinstance(value, BaseModel):
        given = [f"{key} = {entry}" for key, entry in value.model_dump(exclude_unset=True).items()]
        return f"`{{{', '.join(given)}}}`" if given else NO_DEFAULT
    if value in (None, [], {}):
        return NO_DEFAULT
    if isinstance(value, float):
        return f"`{value:g}`"
    return f"`{json.dumps(value)}`"


def key_row(table: type[BaseModel], key: str) -> list[str]:
    """The name, type, default and meaning of one key."""
    field = table.model_fields[key]
    if not field.description:
        raise Undescribed(f"The key {table.__name__}.{key} has no docstring. Write one below it.")
    default = "required" if field.is_required() else default_words(field.default)
    return [f"`{key}`", type_words(field.annotation, field.metadata), default, field.description]


def home_of(table: type[BaseModel], key: str) -> Section:
    """The one section that describes a key, which several tables may inherit.

    That is the section of the class that declares it, or else of the first that inherits from it.
    """
    declarer = next(base for base in table.__mro__ if key in base.__annotations__)
    if declarer in SECTIONS:
        return SECTIONS[declarer]
    return next(section for section in SECTIONS.values() if issubclass(section.table, declarer))


def further_keys_sentence(table: type[BaseModel]) -> str:
    """Where to find the keys that a table takes beside its own, or nothing."""
    if issubclass(table, dalitz.Map):
        return f"They are listed {link('below', POLYNOMIAL_HEADING)}."
    if issubclass(table, common.Shaped):
        return f"The shapes and their keys are listed {link('below', 'Line shapes')}."
    if table is reactions.Isobars:
        changes = section_of(reactions.IsobarChanges)
        return f"Each takes an {link(changes.noun, changes.heading)}."
    return ""


def section_blocks(section: Section) -> list[str]:
    """The heading, the paragraphs and the table of keys of one section."""
    table = section.table
    if not table.__doc__:
        raise Undescribed(f"The table {table.__name__} has no docstring. Write one.")
    rows = []
    inherited: dict[Section, list[str]] = {}
    for key in table.model_fields:
        home = home_of(table, key)
        if home == section:
            rows.append(key_row(table, key))
        else:
            inherited.setdefault(home, []).append(f"`{key}`")

    sentences = [table.__doc__, further_keys_sentence(table)]
    for home, keys in inherited.items():
        sentences.append(
            f"It also takes {listed(keys, 'and')}: see {link(home.heading, home.heading)}."
        )
    if section.manual:
        page, _, _ = section.manual.partition("#")
        sentences.append(f"More in [{page}]({section.manual}).")
    blocks = [f"### {section.heading}", one_line(" ".join(sentences))]
    return [*blocks, markdown_table(["Key", "Type", "Default", "Meaning"], rows)]


def function_blocks(name: str, function: Callable[..., object], text: FunctionText) -> list[str]:
    """The paragraph and the table of keys of a function whose keyword arguments are config keys."""
    keys = shape_keys(function)
    if keys.keys() != text.keys.keys():
        unmatched = ", ".join(sorted(keys.keys() ^ text.keys.keys()))
        raise Undescribed(f"The arguments of {name} and their texts differ in: {unmatched}.")
    rows = []
    for key in keys:
        value = signature(function).parameters[key].default
        if value is not Parameter.empty:
            default = default_words(value)
        elif key in FLOAT_BY_DEFAULT:
            default = "floats"
        else:
            default = "required"
        rows.append([f"`{key}`", default, text.keys[key]])
    if not rows:
        return [one_line(text.about)]
    return [one_line(text.about), markdown_table(["Key", "Default", "Meaning"], rows)]


def shape_blocks() -> list[str]:
    """The chapter on the built-in line shapes."""
    blocks = ["## Line shapes", SHAPES_INTRODUCTION]
    for name in sorted(SHAPES):
        if name not in SHAPE_TEXTS:
            raise Undescribed(f'The shape "{name}" has no text. Add one to SHAPE_TEXTS.')
        blocks += [f"### `{name}`", *function_blocks(name, SHAPES[name], SHAPE_TEXTS[name])]
    return blocks


def contents() -> str:
    """A list of links to every chapter and section."""
    entries = {}
    for chapter, sections in CHAPTERS.items():
        entries[chapter] = [section.heading for section in sections]
    entries["Line shapes"] = [f"`{name}`" for name in sorted(SHAPES)]
    rows = []
    for chapter, headings in entries.items():
        links = [link(heading.split(": ")[-1], heading) for heading in headings]
        rows.append([link(chapter, chapter), ", ".join(links)])
    return markdown_table(["Chapter", "Sections"], rows)


def page() -> str:
    """The whole text of docs/config.md."""
    blocks = [INTRODUCTION, contents()]
    for chapter, sections in CHAPTERS.items():
        blocks.append(f"## {chapter}")
        for section in sections:
            blocks += section_blocks(section)
    blocks += shape_blocks()
    blocks.append(f"## {POLYNOMIAL_HEADING}")
    blocks += function_blocks("the polynomial", threshold_polynomial, POLYNOMIAL_TEXT)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
