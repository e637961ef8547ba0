"""Quantities of a binned stage-1 result. Each is a Dataset of `value` and `error`."""

from argand.stage1_massindep.observables import coherence, intensity, overlap, phase

__all__ = ["coherence", "intensity", "overlap", "phase"]
