"""Finding events that occur twice, in bounded memory.

An event is a few rounded numbers. Of a large sample, only the events are kept whose first number
lies in narrow windows, so that an event and its copy are kept or dropped together.

Rounded numbers also coincide by chance. But then they as often miss each other by one step, and
copies do not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import bdtrc

from argand.arrays import Bools, Floats, Hashes, Ints
from argand.datasets.formats.identity import row_hashes

FALSE_ALARMS = 1e-6  # the probability that chance alone gives a warning
_LEAST_SHARE = 1e-3  # of the events; fewer copies change no result
_MOST_CANDIDATES = 0.005  # of the rows, that repeat one within `_NEAR_ROWS` before them
_MOST_SUBTRACTED = 0.03  # the same, where a background is subtracted
_NEAR_ROWS = 20
_MOST_OF_A_FILE = 50_000  # events in its sketch
MOST_OF_A_SAMPLE = 200_000  # events in its sketch
_PERIOD = 0.0161803399  # of the windows; no multiple of a decimal step
_WINDOW_OFFSET = 0.37  # of a period; it keeps round numbers away from a window's edge
_ROUNDING_OFFSET = 0.318  # of a step; it keeps round numbers away from the edges of rounding
_STEPS = 8  # the near misses that are counted
_ALL_BUT_SIGN = 0x7FFFFFFF  # the bits of a float32
_MOST_NAMED = 3  # files in one message


@dataclass(frozen=True)
class Sketch:
    """The events of one file whose `phase`, between 0 and 1, is below `share`.

    Attributes
    ----------
    keys : (n, k) integers, which are equal for copies of an event.
    ids : (n,) event ids, or 0.
    events : how many there are in all.
    """

    phase: Floats
    keys: Ints
    ids: Hashes
    share: float
    events: int

    def below(self, share: float) -> "Sketch":
        """The smaller sketch with this share."""
        kept = self.phase < share
        keys = self.keys.compress(kept, axis=0)
        return Sketch(self.phase[kept], keys, self.ids[kept], share, self.events)


def _further_candidates(keys: Ints, weights: Floats, rows: Ints) -> Bools:
    """The rows that repeat one just before them, if they are few.

    Reconstruction gives a few events twice. A subtraction by weights gives more, as when one
    tagger counter has a photon in several bunches.
    """
    hashes = row_hashes(keys)
    repeats = np.zeros(len(keys), bool)
    if np.diff(np.sort(hashes)).all():  # the usual case, which a plain sort shows much faster
        return repeats
    order = np.argsort(hashes, kind="stable")
    repeats[order[1:]] = (np.diff(hashes[order]) == 0) & (np.diff(rows[order]) < _NEAR_ROWS)
    most = _MOST_SUBTRACTED if (weights < 0).any() else _MOST_CANDIDATES
    return repeats if repeats.sum() <= most * len(keys) else np.zeros(len(keys), bool)


def make_sketch(
    values: Floats, step: float | None, weights: Floats, ids: Hashes | None = None
) -> Sketch:
    """The sketch of events with these `values` (n, k).

    They are rounded to `step`, or else to single precision. Events with a weight of zero do not
    count.
    """
    return sketch_of_rows(values[:, 0], lambda rows: values[rows], step, weights, ids)


def sketch_of_rows(
    first: Floats,
    values_of: Callable[[Ints], Floats],
    step: float | None,
    weights: Floats,
    ids: Hashes | None,
) -> Sketch:
    """`make_sketch` from the `first` value of every event, and all values of the rows it keeps."""
    phase = first / _PERIOD + _WINDOW_OFFSET
    phase -= np.floor(phase)
    share = _share(phase, 1.0)
    rows = np.flatnonzero((phase < share) & (weights != 0))
    values = values_of(rows)
    if step is None:
        # Neighbouring floats become neighbouring integers.
        bits = values.astype(np.float32).view(np.int32)
        keys = np.where(bits < 0, -(bits & _ALL_BUT_SIGN), bits).astype(np.int64)
    else:
        keys = np.floor(values / step + _ROUNDING_OFFSET).astype(np.int64)
    counted = ~_further_candidates(keys, weights, rows)
    rows, keys = rows[counted], keys.compress(counted, axis=0)
    own_ids = np.zeros(len(keys), np.uint64) if ids is None else ids[rows]
    return Sketch(phase[rows], keys, own_ids, share, len(first))


def _share(phase: Floats, share: float) -> float:
    """The largest share, up to this one, that keeps few enough of a file's events."""
    if len(phase) <= _MOST_OF_A_FILE:
        return share
    return min(share, float(np.partition(phase, _MOST_OF_A_FILE)[_MOST_OF_A_FILE]))


def _concatenate(parts: Sequence[Sketch], share: float) -> Sketch:
    """The rows of all parts in turn, as one sketch that claims this share."""
    return Sketch(
        phase=np.concatenate([part.phase for part in parts]),
        keys=np.concatenate([part.keys for part in parts]),
        ids=np.concatenate([part.ids for part in parts]),
        share=share,
        events=sum(part.events for part in parts),
    )


def join_sketches(first: Sketch, second: Sketch) -> Sketch:
    """The sketch of two parts of one file."""
    share = min(first.share, second.share)
    both = _concatenate([first, second.below(share)], share)
    return both.below(_share(both.phase, both.share))


@dataclass(frozen=True)
class SampleSketch:
    """The sketch of a sample, which is called `key` in the config.

    `files` (n,) are the places of its rows' files in `paths`. If its later columns are `derived`
    from the first one and from unknown others, near misses cannot be counted.
    """

    key: str
    sketch: Sketch
    files: Ints
    paths: Sequence[Path]
    derived: bool = False

    def keep(self, rows: Bools | Ints) -> "SampleSketch":
        """The sketch of these rows alone."""
        old = self.sketch
        new = replace(old, phase=old.phase[rows], keys=old.keys[rows], ids=old.ids[rows])
        return replace(self, sketch=new, files=self.files[rows])


def sample_sketch(
    key: str, paths: Sequence[Path], sketches: Sequence[Sketch], *, derived: bool = False
) -> SampleSketch:
    """Join the sketches of a sample's files, with a share that keeps few enough events."""
    parts: list[Sketch] = []
    share = 1.0
    held = 0
    for sketch in sketches:
        share = min(share, sketch.share)
        parts.append(sketch.below(share))
        held += len(parts[-1].phase)
        if held > MOST_OF_A_SAMPLE:
            share /= 2
            parts = [part.below(share) for part in parts]
            held = sum(len(part.phase) for part in parts)
    parts = [part.below(share) for part in parts]
    files = np.repeat(np.arange(len(parts)), [len(part.phase) for part in parts])
    return SampleSketch(key, _concatenate(parts, share), files, paths, derived)


def mean_repeats(sample: SampleSketch) -> float:
    """How often a row's event occurs, on average over the rows."""
    _, counts = np.unique(row_hashes(sample.sketch.keys), return_counts=True)
    return float((counts**2).sum() / counts.sum()) if len(counts) else 1.0


def _first_occurrences(hashes: Hashes) -> Ints:
    """The row in which each distinct hash first occurs."""
    _, rows = np.unique(hashes, return_index=True)
    return rows


def _near_misses(first: Ints, second: Ints, *, derived: bool) -> tuple[int, int]:
    """How many distinct rows of `first` lie beside one of `second`, in the column with the most.

    Gives those that are one value away, and the sum over one to `_STEPS` values.
    """
    first = first[_first_occurrences(row_hashes(first))]
    second = second[_first_occurrences(row_hashes(second))]
    if derived:
        both = np.unique(np.concatenate([first, second]), axis=0)
        _, counts = np.unique(both[:, 0], return_counts=True)
        shared = int(counts[counts > 1].sum())
        return shared, _STEPS * shared
    occupied = row_hashes(second)
    hits = np.zeros((first.shape[1], _STEPS), int)
    for column in range(first.shape[1]):
        values = np.union1d(first[:, column], second[:, column])
        rank = np.searchsorted(values, first[:, column])
        for step in range(_STEPS):
            has_next = rank + step + 1 < len(values)
            moved = first[has_next]
            moved[:, column] = values[rank[has_next] + step + 1]
            found = np.isin(row_hashes(moved), occupied, assume_unique=True)
            hits[column, step] = found.sum()
    return int(hits[:, 0].max()), int(hits.sum(axis=1).max())


def _beyond_chance(matches: int, first: SampleSketch, second: SampleSketch, least: float) -> bool:
    """Whether so many matches are above the `least` share, and far above what chance gives."""

    def chance(misses: int) -> float:
        """The binomial probability that chance gives this many matches beside these misses."""
        return float(bdtrc(matches - 1, matches + misses, 2 / (2 + _STEPS)))

    smaller = min(len(first.sketch.keys), len(second.sketch.keys))
    if matches <= least * smaller or chance(0) > FALSE_ALARMS:
        return False
    nearest, misses = _near_misses(first.sketch.keys, second.sketch.keys, derived=first.derived)
    return matches > 2 * nearest and chance(misses) < FALSE_ALARMS


def _file_names(sample: SampleSketch, rows: Bools) -> str:
    """The names of the files that hold these rows, for a message."""
    names = [str(sample.paths[i]) for i in np.unique(sample.files[rows])]
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more files"
    return listed


def _with_ids(sketch: Sketch) -> Hashes:
    """A hash (n,) of each row's keys together with its event id."""
    return row_hashes(np.column_stack([sketch.keys, sketch.ids.view(np.int64)]))


def repeated_events(sample: SampleSketch) -> list[str]:
    """A warning if the sample has events more than once that no event id ties together."""
    is_first = sample.sketch.ids == 0
    is_first[_first_occurrences(_with_ids(sample.sketch))] = True
    sample = sample.keep(is_first)
    _, event, counts = np.unique(
        row_hashes(sample.sketch.keys), return_inverse=True, return_counts=True
    )
    if not _beyond_chance(int((counts > 1).sum()), sample, sample, _LEAST_SHARE):
        return []
    files = _file_names(sample, counts[event] > 1)
    return [
        f"{sample.key}: about {100 * (1 - len(counts) / len(event)):.2g} % of the rows are "
        f"duplicates of other events, in {files}. They count twice, "
        "which makes yields wrong and errors too small. Remove the copies, or give event_id if "
        "they are candidates of one event."
    ]


def shared_events(first: SampleSketch, second: SampleSketch, *, subtracted: bool) -> list[str]:
    """A warning if two samples have the same events.

    If one is `subtracted` from the other, they may share a few, and any with the same id.
    """
    share = min(first.sketch.share, second.sketch.share)
    first = first.keep(first.sketch.phase < share)
    second = second.keep(second.sketch.phase < share)
    if first.sketch.keys.shape[1] != second.sketch.keys.shape[1]:
        return []
    hashes = row_hashes(first.sketch.keys)
    shared = np.isin(hashes, row_hashes(second.sketch.keys))
    if subtracted:
        tied = np.isin(_with_ids(first.sketch), _with_ids(second.sketch))
        shared &= ~(tied & (first.sketch.ids != 0))
    least = _MOST_SUBTRACTED / 2 if subtracted else _LEAST_SHARE
    if not _beyond_chance(len(np.unique(hashes[shared])), first, second, least):
        return []
    return [
        f"{first.key}: about {100 * shared.mean():.3g} % of the events have duplicates in "
        f"{second.key}. They are in {_file_names(first, shared)}. The fit takes the two samples as "
        "independent. Mend the paths or the cuts."
    ]
