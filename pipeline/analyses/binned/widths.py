"""Which decays the total width of a resonance follows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from argand.config.binned import Resonance, ResonanceModel
from argand.errors import ConfigError, suggest
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.pole_positions import has_pole, pole_position
from argand.stage2_resfit.binned_model import BinnedModel

_MEV = 1000  # in a GeV
_PROBES = np.array([0.9, 1.1])  # of the reference mass: where two line shapes are compared


def total_width_channel(table: Resonance, channels: Mapping[str, Channel], default: str) -> Channel:
    """The channel that a resonance's shape sees: of its `width_shares`, or else of `default`."""
    shares = table.width_shares
    for wave in shares:
        if wave not in channels:
            raise ConfigError(f'width_shares: "{wave}" is not its wave. {suggest(wave, channels)}')
    if len(shares) <= 1:
        return channels[next(iter(shares), default)]
    if table.shape != "breit_wigner":
        raise ConfigError('width_shares: only "breit_wigner" adds several decays. Name one wave.')
    total = sum(shares.values())
    decays = tuple((shares[wave] / total, channels[wave]) for wave in sorted(shares))
    return replace(channels[min(shares)], decays=decays)


def width_warnings(table: ResonanceModel, binned: BinnedModel) -> list[str]:
    """A warning for each resonance whose width would run otherwise with another of its waves."""
    model = binned.model
    warnings = []
    for component in model.components:
        if not component.resonant or table.resonances[component.name].width_shares:
            continue
        own = component.channel
        starts = {key: parameter.start for key, parameter in component.parameters.items()}
        for wave in component.waves[1:]:
            other = binned.channels[wave]
            if not (own.running_width and other.running_width):
                continue
            masses = _PROBES * starts.get("mass", sum(own.masses) + sum(other.masses))
            with np.errstate(all="ignore"):
                first, second = (component.shape(masses, c, **starts) for c in (own, other))
            if np.allclose(first, second):
                continue
            moved = ""
            if has_pole(component.shape):
                poles = [pole_position(component.shape, c, starts) for c in (own, other)]
                distance = _MEV * abs(poles[0] - poles[1])
                moved = f", which moves its pole by {distance:.2g} MeV" if distance >= 0 else ""
            warnings.append(
                f'The width of {component.name} runs with the daughters of its first wave, "'
                f'{model.waves[component.waves[0]]}", in all its waves. With "{model.waves[wave]}" '
                f"first it would run otherwise{moved}. Say which with its key width_shares."
            )
            break
    return warnings
