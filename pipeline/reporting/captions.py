"""The section, the heading and the caption of each figure, which follow from its file name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

OTHER = "other"  # the section of a figure that is not known here

# By the start of a file name: the section, the heading and the caption.
_FIGURES = {
    "wave_map": ("selection", "Selected waves", "The mass bins in which each wave is on."),
    "overview": (
        "stage1",
        "Overview",
        "The intensities of the main waves. Points are stage 1, and any curves are stage 2.",
    ),
    "spin_totals": (
        "stage1",
        "Spin totals",
        "The coherent sum of all waves that share their quantum numbers.",
    ),
    "intensities": ("stage1", "All waves", "The intensity of every wave, summed over t′."),
    "projections": (
        "stage1",
        "Projections",
        "The data and the fitted model, with the pull of each bin below.",
    ),
    "peaks": ("stage1", "Narrow peaks", "The data and the model, in bins that resolve each peak."),
    "charges": ("stage1", "The two charges", "The data and the model, for each charge."),
    "dalitz_plot": ("stage1", "Dalitz plot", "The data, the fitted model, and their pulls."),
    "wave": (
        "stage1",
        "Binned waves",
        "The amplitude at each knot, with any model of stage 2. The knots are correlated.",
    ),
    "spin_density": (
        "interference",
        "Spin-density matrix",
        "Intensities and relative phases of the waves of stage 2, or else of the strongest.",
    ),
    "argand": ("interference", "Argand diagrams", "Each wave's amplitude as the mass rises."),
    "moments": ("interference", "Angular moments", "The moments of the angular distribution."),
    "isobar_maps": (
        "freed",
        "Maps of the freed waves",
        "The intensity by the mass of the whole system and by that of the isobar.",
    ),
    "isobars": (
        "freed",
        "Isobars in single cells",
        "The intensity, phase and Argand diagram of each freed isobar, in the fullest cells.",
    ),
    "cell_status": (
        "quality",
        "Status of the cells",
        "Good cells are green: the darker, the more starts found the best minimum.",
    ),
    "fit_quality": (
        "quality",
        "Data and Monte Carlo",
        "If the waves describe the data, the fit-weighted Monte Carlo looks like them.",
    ),
    "legendre_moments": (
        "moments",
        "Moments by mass",
        "The moments of the helicity angle, corrected for efficiency and background.",
    ),
    "tprime_spectra": (
        "stage2",
        "Spectra in t′",
        "The yield of each component in each t′ bin, above the phase of its coupling.",
    ),
}
# What a bare number at the end of a file name counts, if it is no page.
_COUNTED = {
    "projections": "sample",
    "peaks": "sample",
    "charges": "sample",
    "dalitz_plot": "sample",
    "legendre_moments": "sample",
    "wave": "wave",
}
_NAME = re.compile(r"(?:channel_(\d+)_)?(.+?)(?:_t(\d+))?(?:_m(\d+))?(?:_(\d+))?")
_MAIN = "overview", "projections", "moments", "spin_density"  # the first that a report has


@dataclass(frozen=True)
class Caption:
    """Where a figure goes, and what is said about it.

    Attributes
    ----------
    kind : its file name without any numbers. The figures of one kind form a series.
    group : its channel and t′ bin, if it has any.
    part : what tells it from the others of its group.
    """

    name: str
    kind: str
    section: str
    heading: str
    text: str
    group: str
    part: str


def caption_of(name: str, tprime_bins: Sequence[str] = ()) -> Caption:
    """The caption of the figure with this file name. `tprime_bins` describes each t′ bin."""
    match = _NAME.fullmatch(name)
    assert match is not None
    channel, kind, t, m, number = match.groups()
    heading = kind.replace("_", " ").capitalize()
    section, text = OTHER, ""
    if kind in _FIGURES:
        section, heading, text = _FIGURES[kind]
    elif kind.startswith("projections"):
        section, _, text = _FIGURES["projections"]
    group = [f"channel {channel}"] if channel else []
    if t:
        group.append(tprime_bins[int(t) - 1] if int(t) <= len(tprime_bins) else f"t′ bin {t}")
    part = [f"mass bin {m}"] if m else []
    if number:
        part.append(f"{_COUNTED.get(kind, 'page')} {number}")
    return Caption(name, kind, section, heading, text, ", ".join(group), ", ".join(part))


def main_figure(captions: Iterable[Caption]) -> Caption | None:
    """The figure that a report opens with; None if it has no figure."""
    captions = list(captions)
    preferred = [x for kind in _MAIN for x in captions if x.kind.startswith(kind)]
    return next(iter(preferred or captions), None)
