"""Fits of a resonance model to the events themselves, where the two stages meet."""
