"""The diffractive production of π⁻π⁻π⁺: its waves, isobars, amplitudes and phase space."""
