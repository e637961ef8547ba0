"""From a ``[reaction]`` of the type "decay_tree" to its `DecayTree`, and to a table of it."""

from argand.config.load import Analysis, dotted
from argand.config.particles import is_narrow, mass_of, require_baryon
from argand.config.plugins import known_shapes
from argand.config.reactions import DecayTreeReaction
from argand.datasets.formats.charges import charge_of
from argand.datasets.result_table import Table, text_table
from argand.errors import suggest
from argand.physics.kinematics import PROTON
from argand.physics.recoil import Recoil, is_proton
from argand.physics.spin import ORBITALS
from argand.physics.trees.isobars import Q_R, make_isobars
from argand.physics.trees.particles import final_state, require_covered
from argand.physics.trees.presets import PRESETS
from argand.physics.trees.reaction import DecayTree
from argand.physics.trees.shapes import NARROW
from argand.physics.trees.states import IsobarModel, State
from argand.physics.trees.terms import placements
from argand.stage1_massindep.cell_events import Sorted, has_subtraction

_HEAVIEST_MESON = 20  # GeV; a larger mass is taken to be in MeV
_HEAVIEST_NUCLEUS = 300


def _require_masses(analysis: Analysis, table: DecayTreeReaction) -> None:
    """Refuse a mass of a particle that is not there, or one that cannot be in GeV."""
    mesons = [*table.final_state, table.beam]
    known = [*mesons, *(x for x in (table.target, table.recoil) if isinstance(x, str))]
    for name, mass in table.masses.items():
        key = dotted("reaction", "masses", name)
        if name not in known:
            raise analysis.error(key, f"is not in this reaction. {suggest(name, known)}")
        if (mass == 0) != (name == "gamma"):
            raise analysis.error(key, "only the photon has the mass 0. Mend it.")
        if name in mesons and mass > _HEAVIEST_MESON:
            raise analysis.error(key, "write the mass in GeV, not MeV.")


def _baryon_mass(
    analysis: Analysis, table: DecayTreeReaction, key: str, given: str | float
) -> float:
    """The mass in GeV of the target or the recoil. Every edition of the proton's is one."""
    with analysis.blame(f"reaction.{key}"):
        if isinstance(given, str) and given not in table.masses:
            require_baryon(given)
        mass = mass_of(given, table.masses) if isinstance(given, str) else given
    if mass > _HEAVIEST_NUCLEUS:
        raise analysis.error(f"reaction.{key}", "write the mass in GeV, not MeV.")
    return PROTON if is_proton(mass) else mass


def _recoil(analysis: Analysis, table: DecayTreeReaction) -> Recoil:
    """The recoil. On a proton, the events show its mass unless it is named and has a sharp one."""
    target = _baryon_mass(analysis, table, "target", table.target)
    if table.recoil is None:
        is_open = target == PROTON and not table.measured_recoil
        return Recoil(target, None if is_open else "fixed", target)
    mass = _baryon_mass(analysis, table, "recoil", table.recoil)
    is_broad = isinstance(table.recoil, str) and not is_narrow(table.recoil)
    return Recoil(mass, None if is_broad and target == PROTON else "fixed", target)


def _is_diffractive(table: DecayTreeReaction) -> bool:
    """Whether the mesons have the charge and the strangeness of the beam, and that is a meson."""
    has_kaon = any(name.startswith("K") for name in table.final_state)
    has_charge = sum(map(charge_of, table.final_state)) == charge_of(table.beam)
    return table.beam != "gamma" and has_charge and has_kaon == table.beam.startswith("K")


def decay_tree(analysis: Analysis, table: DecayTreeReaction) -> DecayTree:
    """The reaction of the table."""
    names = table.final_state
    with analysis.blame("reaction.final_state"):
        require_covered(names, table.beam)
    _require_masses(analysis, table)
    particles = final_state(names, [mass_of(name, table.masses) for name in names], table.beam)
    declared = {name: x.model_dump(exclude_none=True) for name, x in table.isobars.items()}
    shapes = known_shapes(analysis)
    with analysis.blame("reaction.isobars"):
        isobars = make_isobars(declared or dict.fromkeys(PRESETS, {}), particles, table.q_r, shapes)
    has_photon_beam = table.beam == "gamma"
    recoil_name = table.recoil or table.target
    if not isinstance(recoil_name, str):
        recoil_name = "recoil"
    return DecayTree(
        model=IsobarModel(particles, isobars, 1 / (table.q_r or Q_R), has_photon_beam),
        beam_mass=0.0 if has_photon_beam else mass_of(table.beam, table.masses),
        beam_momentum=table.beam_momentum,
        helicity=table.frame == "helicity",
        recoil=_recoil(analysis, table),
        measured_recoil=recoil_name if table.measured_recoil else "",
        is_diffractive=_is_diffractive(table),
    )


def require_sideband_choice(analysis: Analysis, model: IsobarModel, samples: Sorted) -> None:
    """Refuse negative weights beside a narrow isobar, unless the config says how to take its q."""
    tables = analysis.config.reaction.isobars
    undecided = [x.name for x in model.narrow if tables[x.name].nominal_q is None]
    if undecided and has_subtraction(samples):
        raise analysis.error(
            dotted("reaction", "isobars", undecided[0], "nominal_q"),
            "is needed, since some events are subtracted. Write true if those lie in sidebands of "
            "this isobar's mass: with their own masses, they would not cancel. Else write false.",
        )


def _isobar_row(isobar: State) -> list[str]:
    """The name, I and J^P, decay, shape and constants of an isobar."""
    decay = [daughter.name for daughter in isobar.daughters]
    if len(decay) == 2:
        both_have_spin = all(daughter.spin for daughter in isobar.daughters)
        decay.append(ORBITALS[isobar.L] + (str(isobar.S) if both_have_spin else ""))
    constants = {"mass": isobar.mass, **dict(isobar.shape.constants if isobar.shape else ())}
    return [
        isobar.name,
        f"{isobar.isospin:g} ({isobar.spin}{'+' if isobar.parity > 0 else '-'})",
        " ".join(decay),
        isobar.shape.function.__name__ if isobar.shape else NARROW,
        ", ".join(f"{key} = {x:g}" for key, x in (constants | {"q_r": 1 / isobar.radius}).items()),
    ]


def isobar_table(model: IsobarModel) -> Table:
    """The isobars that can be a part of the final state."""
    possible = [x for x in model.isobars if x.size < len(model.particles)]
    rows = [_isobar_row(isobar) for isobar in possible if placements(isobar, model.particles)]
    title = f"Isobars of {' '.join(particle.name for particle in model.particles)}"
    return text_table(title, ["isobar", "I (J^P)", "decay", "shape", "constants [GeV]"], rows)
