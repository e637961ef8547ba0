"""What ``argand check`` prints of a Dalitz analysis: its amplitude, its model and its events."""

from collections.abc import Sequence

from argand.analyses.check_tables import cut_flow_table, describe_parameters
from argand.analyses.dalitz.samples import sample_remarks
from argand.datasets.dalitz_events import DalitzEvents
from argand.datasets.result_table import Table, text_table
from argand.datasets.samples import labelled
from argand.physics.dalitz.isobar import Radial
from argand.stage1_massindep.dalitz.likelihood import Sample
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.terms import BinnedTerm
from argand.stage2_resfit.model import Component


def amplitude_table(model: DalitzModel) -> Table:
    """The terms of stage 1, with the pairs of daughters that each is summed over."""
    rows = []
    for term in model.terms:
        pairs = ""
        if term.symmetrised:
            combinations = model.combinations(term.pair, term.symmetrised)
            pairs = " + ".join(f"{a + 1}{b + 1}" for a, b in combinations)
        if isinstance(term, BinnedTerm):
            parameters = f"{len(term.knots.s)} knots, {term.knots.interpolation}"
        else:
            resolution = {"resolution": term.resolution} if term.resolution else {}
            parameters = describe_parameters(term.by_key | resolution)
        if not term.coherent:
            parameters += "; incoherent"
        if term.difference:
            parameters += "; differs by charge"
        rows.append([term.name, pairs, term.L, parameters])
    title = f"Stage 1: {sum(p.free for p in model.parameters)} free parameters in the amplitude"
    return text_table(title, ["component", "pairs", "spin", "parameters (≈ floats)"], rows)


def components_table(components: Sequence[Component]) -> Table:
    """The components of stage 2. The shape of each is a `Radial` around the config's line shape."""
    rows = []
    for component in components:
        assert isinstance(component.shape, Radial)
        parameters = describe_parameters(component.parameters)
        rows.append([component.name, component.shape.shape.__name__, parameters])
    return text_table("Stage 2", ["component", "shape", "parameters (≈ floats)"], rows)


def event_tables(samples: Sequence[Sample], events: list[DalitzEvents]) -> list[Table]:
    """The cut flow of each file, and the size of each sample."""
    rows = []
    read: dict[str, DalitzEvents] = {}
    for sample, data in zip(samples, events, strict=True):
        detector = sample.detector
        read |= {labelled(detector.name, "data"): data, **detector.map_events}
        for role, own in (("data", data), ("accepted", detector.accepted)):
            if own:
                weight = f"{own.weights.sum():.6g}"
                rows.append([labelled(detector.name, role), len(own.weights), weight, own.outside])
    flows = [(label, path, flow) for label, own in read.items() for path, flow in own.flows]
    shown = {warning for _, _, flow in flows for warning in flow.warnings}
    remarks = [remark for remark in sample_remarks(samples, events) if remark not in shown]
    header = ["sample", "in the plot", "their weight", "outside or cut"]
    return [cut_flow_table(flows), text_table("Events", header, rows, remarks)]
