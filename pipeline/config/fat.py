"""Tables of a prediction in the factorisation-assisted topological-amplitude approach.

Their docstrings are the text of docs/config.md.
"""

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
    """The constants that all modes share."""

    type: Literal["fat"]
    """Chooses topological amplitudes."""
    ckm: float = 0.94852
    """The product of CKM matrix elements, for each mode that gives none of its own. The default is
    V_cs V_ud."""
    radius: Positive = 4.0
    """The radius of the barrier factor in a vector's mass-dependent width, in 1/GeV."""
    pion_decay_constant: Positive = 0.13
    """f_π in GeV. The E and A amplitudes take a mode's decay constants relative to f_π f_ρ."""
    rho_decay_constant: Positive = 0.216
    """f_ρ in GeV, for the same purpose."""


class Meson(Table):
    """A meson that appears in a mode or in a decay."""

    mass: Positive
    """The mass in GeV."""
    decay_constant: Positive
    """The decay constant in GeV."""
    width: Positive | None = None
    """The width in GeV. A vector needs it, and a pseudoscalar daughter must have none."""
    lifetime: Positive | None = None
    """The lifetime in seconds, which a parent needs."""
    pion: bool = False
    """With `true`, the E and A amplitudes of its modes get the phase `S_pi`."""


class FormFactor(Table):
    """The form factor F(Q²) = `value`/((1 − w)(1 − `alpha` w)), with w = Q²/`pole`².

    It describes how the parent turns into the meson that takes the spectator quark.
    """

    value: float
    """F at Q² = 0."""
    alpha: float
    """The coefficient of w in the second factor, which has no unit."""
    pole: Positive
    """The mass of the pole in GeV. It must lie above every Q that the decay reaches."""


class Topology(Table):
    """The strength χ e^(iφ) of the part of a topology that does not factorise."""

    chi: Number
    """χ, which has no unit and may be negative."""
    phase: Number
    """φ in degrees."""


class ByTopology(Table):
    """A table in which some topologies have two keys, of which only one may be given."""

    def key(self, topology: str) -> str:
        """The key under which this table gives a topology."""
        by_emitted = BY_EMITTED.get(topology, topology)
        return by_emitted if by_emitted in self.model_fields_set else topology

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
    """The parameters that all modes share. Each C, E or A that a mode uses needs its entry."""

    Lambda: Number
    """Λ in GeV, the soft scale that sets where the Wilson coefficients are taken."""
    S_pi: Number
    """The Glauber phase in degrees, which E and A get if the pseudoscalar is a pion."""
    CP: Topology | None = None
    """C, where the pseudoscalar takes the spectator quark. This is χ^C_V of arXiv:2503.18593."""
    CV: Topology | None = None
    """C, where the vector takes the spectator quark. This is χ^C_P of arXiv:2503.18593."""
    C_emitted_V: Topology | None = None
    """Another name for `CP`. Give only one of the two."""
    C_emitted_P: Topology | None = None
    """Another name for `CV`. Give only one of the two."""
    Eq: Topology | None = None
    """W exchange, with a u or d quark pair from the vacuum."""
    Es: Topology | None = None
    """W exchange, with an s quark pair from the vacuum."""
    Aq: Topology | None = None
    """W annihilation, with a u or d quark pair from the vacuum."""
    As: Topology | None = None
    """W annihilation, with an s quark pair from the vacuum."""
    chi_T: Number | None = None
    """The real χ^T in a₁ = C₂ + C₁(1/3 + χ^T); 0 by default. That form is unverified."""


class Mode(ByTopology):
    """A weak decay D → PV, as the coefficient with which each topology enters its amplitude."""

    TP: float = 0.0
    """Of the colour-favoured tree T, where the pseudoscalar takes the spectator quark."""
    TV: float = 0.0
    """Of T, where the vector takes the spectator quark."""
    CP: float = 0.0
    """Of the colour-suppressed tree C, where the pseudoscalar takes the spectator quark."""
    CV: float = 0.0
    """Of C, where the vector takes the spectator quark."""
    T_emitted_V: float | None = None
    """Another name for `TP`. Give only one of the two."""
    T_emitted_P: float | None = None
    """Another name for `TV`. Give only one of the two."""
    C_emitted_V: float | None = None
    """Another name for `CP`. Give only one of the two."""
    C_emitted_P: float | None = None
    """Another name for `CV`. Give only one of the two."""
    Eq: float = 0.0
    """Of W exchange, with a u or d quark pair from the vacuum."""
    Es: float = 0.0
    """Of W exchange, with an s quark pair from the vacuum."""
    Aq: float = 0.0
    """Of W annihilation, with a u or d quark pair from the vacuum."""
    As: float = 0.0
    """Of W annihilation, with an s quark pair from the vacuum."""
    P: str | None = None
    """The entry of `[form_factors]` for D → P, which `TP` and `CP` need."""
    V: str | None = None
    """The entry of `[form_factors]` for D → V, which `TV` and `CV` need."""
    ckm: float | None = None
    """This mode's product of CKM matrix elements, in place of `reaction.ckm`."""


class StrongDecay(Table):
    """A decay V → PP, whose coupling comes from either `branching_fraction` or `like`."""

    branching_fraction: Fraction | None = None
    """The part of the vector's decays that go this way."""
    like: str | None = None
    """The name of another decay, whose coupling this one takes. That serves for a decay below its
    threshold, which has no branching fraction."""
    factor: float = 1.0
    """A factor on the coupling, such as one from flavour symmetry."""


class FatStage2(Table):
    """A fit of the floating `[parameters]` to measured branching fractions."""

    input: str
    """A table with the columns `mode`, `percent` and `error`, the last in per cent too."""
    starts: Starts = 20
    """How many times the fit is run, from different start values. The best fit is kept."""
    start_from: str | None = None
    """A store whose stage 2 gives one more start. Parameters are taken by their names."""


class FatConfig(Common):
    """A prediction of the branching fractions of D mesons to a pseudoscalar P and a vector V.

    It has no events, so `[events]` and `[bootstrap]` are refused.
    """

    reaction: FatReaction
    """The constants that all modes share."""
    mesons: dict[str, Meson]
    """Every meson that a mode or a decay names, by a name with no blanks."""
    form_factors: dict[str, FormFactor] = {}
    """The form factors, by names of your choice."""
    parameters: Parameters
    """The strengths and phases of the topologies."""
    modes: dict[str, Mode]
    """The weak decays, by names like `"D0 -> K- rho+"`: the parent, P, and then V."""
    decays: dict[str, StrongDecay] = {}
    """The vectors' decays, by names like `"rho+ -> pi+ pi0"`. Each is combined with every mode
    that has this vector."""
    stage2: FatStage2 | None = None
    """Refits the parameters to measurements."""

    @property
    def fits_events(self) -> bool:
        """Whether there is a stage 1, which this kind of analysis never has."""
        return False

    @model_validator(mode="before")
    @classmethod
    def _mark_chi_t(cls, content: Any) -> Any:
        """Add χ^T to the `unverified` text, which every printed and exported result repeats."""
        parameters = content.get("parameters")
        has_chi_t = isinstance(parameters, dict) and parameters.get("chi_T")
        note = content.get("unverified") or ""
        if has_chi_t and isinstance(note, str):
            return content | {"unverified": f"{note} {CHI_T_UNVERIFIED}".strip()}
        return content
