"""What the sorted files tell about the user's: their cut flows, and reasons for a warning."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from argand.analyses.check_tables import cut_flow_table
from argand.config.sources import source_key
from argand.datasets.cells import SortedFile, read_ids
from argand.datasets.duplicates import (
    MOST_OF_A_SAMPLE,
    SampleSketch,
    mean_repeats,
    repeated_events,
    sample_sketch,
    shared_events,
)
from argand.datasets.result_table import Table
from argand.datasets.samples import role_of, split_label
from argand.physics.uniformity import Histograms, add_histograms, strongest_ripple
from argand.stage1_massindep.cell_events import Sorted

_MOST_SHARED = 0.01  # of the ids; a few events may well lie across the end of a file
_FEWEST = 30  # events of a file, for its missing masses to count


def _restarting_ids(samples: Sorted) -> list[str]:
    """A warning for each sample whose files share many ids, as seen in its fullest cell."""
    warnings = []
    for label, files in samples.items():
        with_ids = [file for file in files if file.has_ids]
        if len(with_ids) < 2:
            continue
        fullest = int(np.argmax(sum(file.counts for file in with_ids)))
        ids = np.concatenate([np.unique(read_ids(file.slices(fullest))) for file in with_ids])
        _, files_of_each_id = np.unique(ids, return_counts=True)
        if (files_of_each_id > 1).sum() > _MOST_SHARED * len(files_of_each_id):
            warnings.append(
                f"{source_key(label)}.event_id: several files have the same ids, and their rows "
                "count as one event. If the numbers restart in each file, that makes the errors "
                'too large: add the run or job, as in event_id = ["run", "event"].'
            )
    return warnings


def _survey(label: str, files: list[SortedFile]) -> tuple[SampleSketch, Histograms]:
    """The sketch and the histograms of all events of a sample, which has some."""
    filled = [file for file in files if file.counts.any()]
    share = MOST_OF_A_SAMPLE / sum(file.counts.sum() for file in filled)
    histograms: Histograms = {}
    sketches = []
    derived = False
    for file in filled:
        survey = file.survey(share * file.counts.sum())
        histograms = add_histograms(histograms, survey.histograms)
        derived = survey.derived
        if survey.sketch:
            sketches.append(survey.sketch)
    paths = [file.source for file in filled]
    return sample_sketch(source_key(label), paths, sketches, derived=derived), histograms


def _duplicates(sketches: dict[str, SampleSketch]) -> list[str]:
    """The warnings of events that a sample repeats, or that data and background share.

    Monte Carlo may share its events: the accepted with the generated, and among samples.
    """
    warnings = [line for sketch in sketches.values() for line in repeated_events(sketch)]
    for first, second in combinations(sketches, 2):
        sample, role = split_label(first)
        other, other_role = split_label(second)
        if {role, other_role} in ({"data"}, {"data", "background"}):
            warnings += shared_events(sketches[first], sketches[second], subtracted=sample == other)
    return warnings


def _not_uniform(sketch: SampleSketch, histograms: Histograms) -> list[str]:
    """A warning if these generated events are not uniform in phase space."""
    ripple = strongest_ripple(histograms, mean_repeats(sketch))
    if ripple is None:
        return []
    return [
        f"{sketch.key}: the generated events are not uniform in phase space. In {ripple.variable}, "
        f"their density runs from {ripple.lowest:.2f} to {ripple.highest:.2f} of a uniform one, "
        "which makes intensities and phases wrong. Give the events from before the detector and "
        "any cut, or give both Monte Carlo samples the weight 1/density of their generator."
    ]


def _mixed_recoils(samples: Sorted) -> list[str]:
    """A warning if t′ takes the missing mass in some files, and one fixed mass in others."""
    examples = {
        file.flow.recoil: file.source
        for files in samples.values()
        for file in files
        if file.counts.sum() + file.outside >= _FEWEST
    }
    if not examples.keys() >= {"missing", "fixed"}:
        return []
    return [
        f"The missing mass shows a recoil that is not a proton in {examples['missing']}, but not "
        f"in {examples['fixed']}, so their t′ may differ in meaning. Check the beam's energy "
        "and the scale of the momenta. Name the recoil: in reaction.final_state for two "
        "pseudoscalars, and as reaction.recoil for a decay tree."
    ]


def file_warnings(samples: Sorted) -> list[str]:
    """All warnings about the event files, each once."""
    warnings = [line for files in samples.values() for file in files for line in file.flow.warnings]
    warnings += _restarting_ids(samples) + _mixed_recoils(samples)
    surveys = {label: _survey(label, files) for label, files in samples.items()}
    warnings += _duplicates({label: sketch for label, (sketch, _) in surveys.items()})
    for label, survey in surveys.items():
        if role_of(label) == "generated":
            warnings += _not_uniform(*survey)
    return list(dict.fromkeys(warnings))


def files_table(samples: Sorted) -> Table:
    """The table of each file's cut flow and weight, with the warnings about the files."""
    flows = [(label, file.source, file.flow) for label, own in samples.items() for file in own]
    notes = [f"Warning: {line}" for line in file_warnings(samples)]
    if any(flow.recoil == "missing" for _, _, flow in flows):
        notes.append("The recoil is not a proton, so t′ takes each event's missing mass for it.")
    return replace(cut_flow_table(flows), notes=notes)
