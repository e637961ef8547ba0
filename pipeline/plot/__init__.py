"""Plots. Each takes axes or makes its own, returns the figure, and never shows it."""

from argand.plot.dalitz import binned_wave, dalitz_plot, projections
from argand.plot.waves import argand_diagram, intensity, phase, spin_density

__all__ = [
    "argand_diagram",
    "binned_wave",
    "dalitz_plot",
    "intensity",
    "phase",
    "projections",
    "spin_density",
]
