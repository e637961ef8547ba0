"""Users' own line shapes and reactions. What goes to a worker is a path, which it loads itself."""

import ast
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import Signature, signature
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats, Value
from argand.config.load import Analysis
from argand.datasets.files import digest
from argand.decorators import MARK
from argand.errors import ConfigError, suggest
from argand.fitting.dual import Dual
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.registry import SHAPES, Shape, shape_keys
from argand.physics.reaction import FLAT, Extra, Reaction, Reduced, TwoBodyPhaseSpace


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Turn an exception of the user's code into a message with its line."""
    try:
        yield
    except Exception as error:
        own = [
            x.lineno for x in traceback.extract_tb(error.__traceback__) if x.filename == str(path)
        ]
        where = f"line {own[-1]}: " if own else ""
        raise ConfigError(
            f"{path}: {where}{type(error).__name__}: {error}. Mend the plugin."
        ) from None


@dataclass(frozen=True)
class Plugin:
    """A file, and a short name for its text. An edited file is another plugin."""

    path: Path
    version: str

    def members(self, kind: str) -> dict[str, Any]:
        return {
            name: x
            for name, x in vars(_load(self)).items()
            if getattr(x, MARK, None) == kind and not name.startswith("_")
        }


@lru_cache(maxsize=32)
def _load(plugin: Plugin) -> ModuleType:
    module = ModuleType(f"argand_plugin_{plugin.version}")
    module.__file__, sys.modules[module.__name__] = str(plugin.path), module
    with _blaming(plugin.path):
        source = plugin.path.read_bytes()
        if digest(source.hex()) != plugin.version:
            raise RuntimeError("it was edited while argand ran")
        # Importing would trust a cached compilation, which misses an edit within one second.
        exec(compile(source, plugin.path, "exec"), vars(module))
    return module


def _plugins(analysis: Analysis) -> list[Plugin]:
    paths = [analysis.existing(name, "plugins") for name in analysis.config.plugins]
    return [Plugin(path, digest(path.read_bytes().hex())) for path in paths]


def plugin_settings(analysis: Analysis, *, shapes: bool) -> dict[str, Any]:
    """A short name for the plugins' code, without comments.

    Without `shapes` it stands for the reaction alone, so that a new shape reruns no stage 1.
    """
    trees: list[str] = []
    for plugin in _plugins(analysis):
        if analysis.config.reaction.type in plugin.members("reaction") or shapes:
            left_out = [] if shapes else plugin.members("lineshape")
            body = ast.parse(plugin.path.read_bytes()).body
            kept = [x for x in body if getattr(x, "name", "") not in left_out]
            for node in kept:  # grows by the shapes that the rest calls, as for an isobar
                called = {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}
                kept += [x for x in body if x not in kept and getattr(x, "name", "") in called]
            trees += map(ast.unparse, kept)
    return {"plugins": digest(trees)} if trees else {}


@dataclass(frozen=True)
class PluginShape:
    plugin: Plugin
    name: str

    @property
    def _function(self) -> Shape:
        return getattr(_load(self.plugin), self.name)

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def __signature__(self) -> Signature:
        return signature(self._function)

    def __call__(self, m: Floats, channel: Channel, **parameters: Value) -> Value:
        if any(isinstance(x, Dual) for x in parameters.values()):  # a failure means differences
            return self._function(m, channel, **parameters)
        with _blaming(self.plugin.path):
            return self._function(m, channel, **parameters) * np.ones(np.shape(m))


def known_shapes(analysis: Analysis) -> dict[str, Shape]:
    """argand's own and the plugins', by name."""
    shapes = dict(SHAPES)
    for plugin in _plugins(analysis):
        for name in plugin.members("lineshape"):
            if name in shapes:
                raise analysis.error("plugins", f'there are two shapes "{name}". Rename one.')
            shapes[name] = PluginShape(plugin, name)
            if len(signature(shapes[name]).parameters) - len(shape_keys(shapes[name])) != 2:
                raise ConfigError(
                    f"{plugin.path}: write {name}(m, channel, *, key, …), with the star."
                )
    return shapes


@dataclass(frozen=True)
class _PhaseSpace:
    reaction: "PluginReaction"
    wave: str

    def __call__(self, m: Value) -> Value:
        if isinstance(m, Dual):
            raise TypeError("the user's function takes plain numbers")
        return self.reaction.call("phase_space", m, self.wave) * np.ones(np.shape(m))


@dataclass(frozen=True)
class PluginReaction(Reaction):
    """The user's class `name`, made with `options`."""

    plugin: Plugin
    name: str
    options: Mapping[str, Any]
    names: tuple[str, ...] = ()
    masses: tuple[float, ...] = ()
    beam_mass: float | None = None

    def instance(self) -> Any:
        key = f"_instance_{digest([self.name, self.options])}"
        if key not in (known := vars(_load(self.plugin))):
            with _blaming(self.plugin.path):
                known[key] = known[self.name](**self.options)
        return known[key]

    def call(self, method: str, *arguments: Any) -> Any:
        if not hasattr(self.instance(), method):
            raise ConfigError(f"{self.plugin.path}: {self.name} needs the method {method}. Add it.")
        with _blaming(self.plugin.path):
            return getattr(self.instance(), method)(*arguments)

    def sector(self, wave: str) -> str:
        known = getattr(self.instance(), "waves", [wave])
        if wave != FLAT and wave not in known:
            raise ConfigError(f'{self.name} has no wave "{wave}". {suggest(wave, known)}')
        own = wave != FLAT and hasattr(self.instance(), "sector")
        return str(self.call("sector", wave)) if own else super().sector(wave)

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        vectors = {"beam": beam} if self.beam_mass is not None else {}
        for energies, masses in ((beam, self.beam_mass or 0.0), (final, self.masses)):
            if energies.size:
                energies[..., 0] = np.sqrt(
                    (energies[..., 1:] ** 2).sum(axis=-1) + np.square(masses)
                )
        found = self.call("reduce", {**vectors, "final": final, **extra})
        with _blaming(self.plugin.path):
            mass, tprime, *decay = np.broadcast_arrays(*found)
            if mass.shape != (len(final),) or not decay:
                raise ValueError("reduce must return mass, t' and the decay's variables, each (n,)")
            return Reduced(
                mass.astype(float), tprime.astype(float), np.column_stack(decay).astype(float)
            )

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        found = [1.0 if x == FLAT else self.call("amplitude", x, *decay.T) for x in waves]
        with _blaming(self.plugin.path):
            rows = [np.atleast_2d(x) * np.ones(len(decay)) for x in found]
            psi = np.zeros((len(waves), max(map(len, rows)), len(decay)), complex)
            for wave, own, values in zip(waves, psi, rows, strict=True):
                own[: len(values)] = values
                if not np.isfinite(values).all():
                    raise ValueError(f'the amplitude of "{wave}" is not finite')
        return psi

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        channels = []
        for wave in waves:
            found = self.call("channel", wave)
            with _blaming(self.plugin.path):
                a, b, L = found
                radius = getattr(self.instance(), "radius", 1 / 0.1973)
                channel = TwoBodyPhaseSpace((float(a), float(b)), int(L), float(radius)).channel
            if hasattr(self.instance(), "phase_space"):
                channel = replace(channel, phase_space=_PhaseSpace(self, wave), running_width=False)
            channels.append(channel)
        return channels


def plugin_reaction(analysis: Analysis, built_in: Sequence[str]) -> tuple[Reaction, list[str]]:
    """The reaction that ``reaction.type`` names, and the columns that it reads."""
    table = analysis.config.reaction
    homes = {name: x for x in _plugins(analysis) for name in x.members("reaction")}
    if table.type not in homes:
        choices = suggest(table.type, [*homes, *built_in])
        raise analysis.error(
            "reaction.type", f'"{table.type}" is unknown. {choices} A class needs @argand.reaction.'
        )
    reaction = PluginReaction(homes[table.type], table.type, table.model_extra or {})
    own = reaction.instance()
    with _blaming(reaction.plugin.path):
        particles, beam = list(getattr(own, "final_state", [])), getattr(own, "beam_mass", None)
        names, masses = tuple(str(x) for x, _ in particles), tuple(float(x) for _, x in particles)
        columns = list(map(str, getattr(own, "columns", [])))
        if not (particles or columns):
            raise ValueError(f"{table.type} needs a final_state or columns")
    return replace(reaction, names=names, masses=masses, beam_mass=beam), columns
