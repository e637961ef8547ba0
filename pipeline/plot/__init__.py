"""Plots. Each takes axes or makes its own, returns the figure, and never shows it."""

from argand.plot.waves import argand_diagram, intensity, phase, spin_density

__all__ = ["argand_diagram", "intensity", "phase", "spin_density"]
