"""The ``[reaction]`` of a binned analysis. Its docstrings are the text of docs/config.md."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from argand.config.common import (
    ColumnOrNumber,
    OrWritten,
    Positive,
    Table,
    Written,
    one_message,
    shorthand,
)
from argand.datasets.formats.request import BEAM_VECTOR
from argand.physics.barrier import ONE_FERMI
from argand.physics.three_pion.isobars import IsobarShape

_LARGEST_Q_R = 20  # GeV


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


def _in_gev(q_r: float) -> float:
    if q_r > _LARGEST_Q_R:
        raise ValueError("write it in GeV, not MeV")
    return q_r


InverseRadius = Annotated[Positive, AfterValidator(_in_gev)]


class TreeIsobar(Table):
    """An isobar of a decay tree. All further keys are the constants of its shape, like `width`.

    A table without `decay` names a preset, and gives only the keys that differ from it.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float] = Field(init=False)

    decay: str | None = None
    """Its two daughters and their L, as in `"K pi P"` or `"rho(770) pi S"`. If both have spin,
    their total spin follows, as in `"rho(770) rho(770) S2"`. `"pi pi pi"` is the decay of an ω."""
    spin: Annotated[int, Field(ge=0, le=10)] | None = None
    """Its spin. It may be left out if the decay allows only one."""
    isospin: Annotated[float, Field(ge=0)] | None = None
    """Its isospin: 0, 0.5 or 1. It may be left out if the decay allows only one."""
    shape: str | None = None
    """A shape of the three pions' isobars, any other built-in line shape, one from a plugin, or
    `"narrow"` for a peak that the Monte Carlo already holds."""
    mass: Positive | None = None
    """The mass in GeV. For a shape that has none, give a typical one: nonresonant terms use it."""
    q_r: InverseRadius | None = None
    """1/radius of the barrier factor in its own decay, in GeV. By default it is `reaction.q_r`."""
    particles: list[int] | None = None
    """For a narrow isobar: the places of its particles in `final_state`, counted from 1."""
    nominal_q: bool | None = None
    """For a narrow isobar: with `true`, the barrier factor of its parent's decay takes `mass` for
    it, and not each event's. Its sidebands can only be subtracted so. With negative weights, the
    key must be given."""


def _isobar_tables(value: object) -> object:
    """The tables that a list of presets stands for."""
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return {name: {} for name in value}
    return value


NameOrMass = Annotated[
    str | Positive, one_message("give a PDG name, or a mass in GeV"), Written("name or mass")
]


class DecayTreeReaction(Table):
    """A beam on a target at rest makes three to five mesons, through any isobars."""

    type: Literal["decay_tree"]
    """Chooses this reaction."""
    beam: Literal["pi-", "pi+", "K-", "K+", "gamma"]
    """The beam particle."""
    beam_momentum: Positive
    """The beam's nominal momentum in GeV. The files' median must lie within a factor 2 of it, and
    simulated events have it."""
    final_state: list[str]
    """The PDG names of the mesons, in the order in which your files have them: pions, `"eta"`,
    `"eta'(958)"`, and at most one kaon."""
    masses: dict[str, Annotated[float, Field(ge=0)]] = {}
    """Masses in GeV by the name of a meson, the beam, the target or the recoil, in place of the
    PDG's."""
    target: NameOrMass = "p"
    """The target, like `"n"` or `"Pb208"`."""
    recoil: NameOrMass | None = None
    """The recoil, like `"n"` or `"Delta(1232)++"`. By default it is the target."""
    measured_recoil: bool = False
    """With `true`, the files' recoil is read as a further particle after the mesons. Otherwise it
    balances the momentum."""
    frame: Literal["gottfried_jackson", "helicity"]
    """The axes that M refers to, in the mesons' rest frame. z is along the beam in the first, and
    opposite to the recoil in the second. In both, y is along p_recoil × p_beam."""
    polarisation: BeamPolarisation | None = None
    """A photon beam needs it, here or in each sample. 0 is unpolarised, and `"beam"` reads it from
    the beam's px and py, where AmpTools puts it."""
    q_r: InverseRadius | None = None
    """1/radius of all barrier factors in GeV, but for isobars that give their own. By default it is
    0.1973, and 0.2024 in the decays of the ππ presets."""
    isobars: Annotated[
        dict[str, TreeIsobar], BeforeValidator(_isobar_tables), OrWritten("list of presets")
    ] = {}
    """The isobars, by the names that the waves use. Without this key, they are all presets."""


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
    "decay_tree": "=DecayTreeReaction",
    "precomputed": "=PrecomputedReaction",
}


def _reaction_tag(table: Any) -> str:
    """The tag of the class for a ``[reaction]``, which pydantic passes as a dict or as a table."""
    name = table.get("type") if isinstance(table, dict) else table.type
    return REACTIONS.get(str(name), "=PluginReaction")


AnyReaction = Annotated[
    Annotated[DiffractiveReaction, Tag("=DiffractiveReaction")]
    | Annotated[TwoPseudoscalarReaction, Tag("=TwoPseudoscalarReaction")]
    | Annotated[DecayTreeReaction, Tag("=DecayTreeReaction")]
    | Annotated[PrecomputedReaction, Tag("=PrecomputedReaction")]
    | Annotated[PluginReaction, Tag("=PluginReaction")],
    Discriminator(_reaction_tag),
]
