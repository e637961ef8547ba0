"""What the sorted files tell about the user's: their cut flows, and reasons for a warning."""

from dataclasses import replace

import numpy as np

from argand.binned.reactions import Binned
from argand.binned.sorting import Sorted, sample_extras
from argand.check_tables import cut_flow_section
from argand.datasets.cells import read_ids
from argand.inputs import event_files, source_key
from argand.summary import Section

_MOST_SHARED = 0.01  # of the ids; a few events may well lie across the end of a file


def _restarting_ids(samples: Sorted) -> list[str]:
    """A warning for each sample whose files share many ids, as seen in its fullest cell."""
    warnings = []
    for label, files in samples.items():
        with_ids = [file for file in files if file.has_ids]
        if len(with_ids) < 2:
            continue
        fullest = int(np.argmax(sum(file.counts for file in with_ids)))
        ids = np.concatenate([np.unique(read_ids(file.slices(fullest))) for file in with_ids])
        files_of_each_id = np.unique(ids, return_counts=True)[1]
        if (files_of_each_id > 1).sum() > _MOST_SHARED * len(files_of_each_id):
            warnings.append(
                f"{source_key(label)}.event_id: several files have the same ids, and their rows "
                "count as one event. If the numbers restart in each file, that makes the errors "
                'too large: add the run or job, as in event_id = ["run", "event"].'
            )
    return warnings


def file_warnings(samples: Sorted) -> list[str]:
    """All warnings about the event files, each once."""
    warnings = []
    for files in samples.values():
        for file in files:
            if file.flow is not None:
                warnings += file.flow.warnings
    return [*dict.fromkeys(warnings), *_restarting_ids(samples)]


def files_section(analysis: Binned, samples: Sorted) -> Section:
    """The table of each file's cut flow and weight, with those warnings."""
    flows = []
    for label, extras in sample_extras(analysis).items():
        for file, found in zip(event_files(analysis, label, extras), samples[label], strict=True):
            if found.flow is not None:
                flows.append((label, file.path, found.flow))
    notes = [f"Warning: {line}" for line in file_warnings(samples)]
    return replace(cut_flow_section(flows), notes=notes)
