"""Plots. Each takes axes or makes its own, returns the figure, and never shows it."""

from argand.plot.amplitude_plots import argand_diagram
from argand.plot.angular import moments
from argand.plot.dalitz import binned_wave, dalitz_plot, projections
from argand.plot.diagnostics import cell_status, fit_quality, tprime_spectra
from argand.plot.freed import isobar, isobar_map
from argand.plot.intensity_plots import intensities, intensity, local_minima, spin_totals
from argand.plot.phase_plots import phase
from argand.plot.wave_map import wave_map
from argand.plot.waves import spin_density
from argand.stage2_resfit.channel_curves import of_channel

__all__ = [
    "argand_diagram",
    "binned_wave",
    "cell_status",
    "dalitz_plot",
    "fit_quality",
    "intensities",
    "intensity",
    "isobar",
    "isobar_map",
    "local_minima",
    "moments",
    "of_channel",
    "phase",
    "projections",
    "spin_density",
    "spin_totals",
    "tprime_spectra",
    "wave_map",
]
