"""From ``[cp]`` to the differences of the couplings between the charges, and their blinding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from argand.config.common import Floating
from argand.config.dalitz import DalitzConfig
from argand.config.dalitz_cp import Differences
from argand.config.load import Analysis, dotted
from argand.config.parameters import make_parameter
from argand.datasets.dalitz_events import DalitzEvents
from argand.errors import DataError, suggest
from argand.fitting.parameters import Parameter
from argand.physics.dalitz.charges import CHARGES, with_charge
from argand.stage1_massindep.dalitz.differences import make_difference
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    IsobarTerm,
    Term,
    is_reference,
    turning_part,
)

CHARGE = "charge"  # the name of the further column that is read from the events


def _named(
    analysis: Analysis[DalitzConfig], terms: Sequence[Term], names: Sequence[str], key: str
) -> dict[str, str]:
    """For each term that one of the `names` means, that name. A bare one means all modes."""
    modes = list(analysis.config.modes)
    found: dict[str, str] = {}
    for name in sorted(names, key=len):  # so that MODE/COMPONENT has the last word
        spellings = {name, *(f"{mode}/{name}" for mode in modes)}
        meant = [term.name for term in terms if term.name in spellings]
        if not meant:
            known = [term.name for term in terms]
            raise analysis.error(key, f'there is no component "{name}". {suggest(name, known)}')
        found |= dict.fromkeys(meant, name)
    return found


def _of_isobar(term: IsobarTerm, table: Differences, *, has_no_phase: bool) -> list[Parameter]:
    """Δx and Δy. Where the phase between the charges cannot be seen, one is fixed by default."""
    held = ("re", "im")[turning_part(term)] if has_no_phase else None
    parameters = []
    for part in ("re", "im"):
        number = getattr(table, part) or Floating(start=0.0, fixed=part == held)
        parameters.append(make_parameter(f"{term.name}.delta_{part}", number, role="difference"))
    return parameters


def _of_wave(term: BinnedTerm) -> list[Parameter]:
    """Δx and then Δy of each knot, which float from 0 unless the knot is fixed."""
    knots = term.parameters[: len(term.knots.s)]
    return [
        Parameter(f"{term.name}.delta_{part}[{i}]", 0.0, knot.free, role="knot_difference")
        for part, (i, knot) in product(("re", "im"), enumerate(knots))
    ]


def _phase_references(terms: Sequence[Term], differing: Mapping[str, str]) -> set[str]:
    """The name of one reference in each mode in which no shared term ties the charges' phases."""
    found = set()
    for mode in {term.mode for term in terms}:
        own = [term for term in terms if term.mode == mode and term.coherent]
        references = sorted(term.name for term in own if is_reference(term))
        if all(term.name in differing for term in own):
            found.update(references[:1])
    return found


def with_differences(analysis: Analysis[DalitzConfig], terms: Sequence[Term]) -> list[Term]:
    """The terms, with a difference for each that ``cp.components`` lists."""
    table = analysis.config.cp
    if table is None:
        return list(terms)
    differing = _named(analysis, terms, table.components, "cp.components")
    given = _named(analysis, terms, list(table.differences), "cp.differences")
    blind = differing
    if table.blind is not True:
        blind = _named(analysis, terms, table.blind or [], "cp.blind")
    is_varied = analysis.nominal is not None  # a variant may drop a component that is blinded
    for key, names in (("cp.differences", given), ("cp.blind", {} if is_varied else blind)):
        for name in names.keys() - differing.keys():
            raise analysis.error(key, f'"{name}" has one coupling. Add it to cp.components.')
    references = _phase_references(terms, differing)
    out = []
    for term in terms:
        if term.name in differing:
            if isinstance(term, IsobarTerm):
                own = table.differences[given[term.name]] if term.name in given else Differences()
                has_no_phase = term.name in references or not term.coherent
                parameters = _of_isobar(term, own, has_no_phase=has_no_phase)
            elif term.name in given:
                message = "the differences of a wave's knots all float from 0. Remove this table."
                raise analysis.error(dotted("cp", "differences", given[term.name]), message)
            else:
                parameters = _of_wave(term)
            blinding_key = table.blinding_key if term.name in blind else None
            term = replace(term, difference=make_difference(parameters, blinding_key))
        out.append(term)
    return out


def without_blinding(analysis: Analysis[DalitzConfig]) -> Analysis[DalitzConfig]:
    """The analysis for what sees no data. With known values, blinding would show its offsets."""
    table = analysis.config.cp
    if table is None:
        return analysis
    seen = table.model_copy(update={"blind": False, "blinding_key": None})
    return replace(analysis, config=analysis.config.model_copy(update={"cp": seen}))


def cp_warnings(model: DalitzModel) -> list[str]:
    """What goes with every result of a model that is blinded, or that allows no asymmetry."""
    if model.charged and not any(term.difference for term in model.terms):
        return ["The charges share all couplings. To fit an asymmetry, list some in cp.components."]
    if not model.blinded:
        return []
    return [
        f"Blinded: the CP asymmetry and the differences of {', '.join(model.blinded)}, and the "
        "overall asymmetry, have hidden offsets. Their errors and shifts are the true ones."
    ]


def with_charges(events: DalitzEvents, key: str) -> DalitzEvents:
    """The events, with the sign of their column of charges as a third row of their points."""
    extra = dict(events.extra)
    signs = np.sign(extra.pop(CHARGE))
    path, _ = events.flows[0]
    if not signs.all():
        raise DataError(
            f"{path}: cp.charge is 0 in {(signs == 0).sum()} events of {key}. It must be positive "
            'for one charge and negative for the other: for a column q of 0 and 1, write "2*q - 1".'
        )
    for charge, word in zip(CHARGES, ("negative", "positive"), strict=True):
        if not events.weights[signs == charge].sum() > 0:
            raise DataError(
                f"{path}: {key} has no events in which cp.charge is {word}. It must hold both "
                "charges. Check that column, and the cut."
            )
    return replace(events, points=with_charge(events.points, signs), extra=extra)
