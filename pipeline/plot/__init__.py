"""Plots. Each takes axes or makes its own, returns the figure, and never shows it."""

from argand.plot.angular import moments
from argand.plot.dalitz import binned_wave, dalitz_plot
from argand.plot.dalitz_projections import charges, peaks, projection, projections
from argand.plot.diagnostics import cell_status, fit_quality, tprime_spectra
from argand.plot.freed import isobar, isobar_map
from argand.plot.wave_map import wave_map
from argand.plot.waves import argand_diagram, intensity, local_minima, phase, spin_density
from argand.stage2_resfit.channel_curves import of_channel

__all__ = [
    "argand_diagram",
    "binned_wave",
    "cell_status",
    "dalitz_plot",
    "fit_quality",
    "intensity",
    "isobar",
    "isobar_map",
    "local_minima",
    "moments",
    "of_channel",
    "phase",
    "projections",
    "projection",
    "peaks",
    "charges",
    "spin_density",
    "tprime_spectra",
    "wave_map",
]
